//! InterPodAffinity: required terms, in both directions. Terminating pods still count.

use std::rc::Rc;

use super::{
    cache::SchedulerCache,
    new_pod::NewPod,
    nodes::{Domain, NodeTable, Topology},
    topology_spread,
};
use crate::cluster::{AffinityTerm, Labels, NodeId, PodId, PodSpec, Text};
use crate::forecast::context::Context;

/// A pod whose topology domain anti-affinity keeps the new pod out of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct AntiAffinityConflict {
    domain: Domain,
    /// Whether the term is the other pod's.
    pub(super) is_their_term: bool,
    pub(super) pod: PodId,
}

/// The pods that a new pod must be near, and must not.
pub(super) struct InterPodAffinity {
    /// For each affinity term, the sorted domains that satisfy it.
    wanted: Vec<(Rc<Topology>, Vec<Domain>)>,
    pub(super) affinity_matches: Vec<PodId>,
    /// The first pod of a group with affinity to itself can go anywhere.
    is_first: bool,
    forbidden: Vec<(Rc<Topology>, Vec<AntiAffinityConflict>)>,
}

impl InterPodAffinity {
    pub(super) fn new(cache: &SchedulerCache, pod: &NewPod) -> Self {
        let (context, terms) = (&*cache.context, pod.spec().affinity_terms());
        let matches_all = |(namespace, labels)| {
            terms
                .iter()
                .all(|term| matches(context, term, pod.namespace, namespace, labels))
        };
        let selected_by = |term| selected(cache, pod, term);
        let mut affinity_matches = terms.first().map(selected_by).unwrap_or_default();
        affinity_matches.retain(|&(other, _)| matches_all(cache.identity(other)));
        let (affinity_matches, nodes): (Vec<_>, Vec<_>) = affinity_matches.into_iter().unzip();
        let wanted = Vec::from_iter(terms.iter().map(|term| {
            let topology = cache.nodes.topology(&term.topology_key);
            let counts = topology_spread::by_domain(&topology, &nodes);
            (
                topology,
                Vec::from_iter(counts.iter().map(|&(domain, _)| domain)),
            )
        }));
        let mut affinity = Self {
            is_first: wanted.iter().all(|(_, domains)| domains.is_empty())
                && matches_all((pod.namespace, &pod.labels)),
            affinity_matches,
            wanted,
            forbidden: Vec::new(),
        };
        for term in pod.spec().anti_affinity_terms() {
            let placed = selected_by(term).into_iter();
            affinity.forbid(&cache.nodes, &term.topology_key, placed, false);
        }
        let mut repel = |namespace: &str,
                         spec: &PodSpec,
                         others: &mut dyn Iterator<Item = PodId>| {
            let terms = spec.anti_affinity_terms().iter();
            let mut terms = terms
                .filter(|term| matches(context, term, namespace, pod.namespace, &pod.labels))
                .peekable();
            if terms.peek().is_some() {
                let placed = Vec::from_iter(others.filter_map(|it| Some((it, cache.node_of(it)?))));
                for term in terms {
                    let placed = placed.iter().copied();
                    affinity.forbid(&cache.nodes, &term.topology_key, placed, true);
                }
            }
        };
        let find = || Vec::from_iter(cache.anti_affinity.candidates(pod.namespace, &pod.labels));
        for &cohort in pod.may_be_repelled_by.get_or_init(find) {
            let sample = context.snapshot.sample_of(cohort);
            let mut others = context.snapshot.pods_of(cohort);
            repel(&sample.meta.namespace, &sample.spec, &mut others);
        }
        for (other, pods) in cache.changes.created.may_repel(pod.namespace, &pod.labels) {
            repel(other.namespace, other.spec(), &mut pods.iter().copied());
        }
        for (_, conflicts) in &mut affinity.forbidden {
            conflicts.sort_unstable();
        }
        affinity
    }

    fn forbid(
        &mut self,
        nodes: &NodeTable,
        key: &Text,
        pods: impl Iterator<Item = (PodId, NodeId)>,
        is_their_term: bool,
    ) {
        let mut pods = pods.peekable();
        if pods.peek().is_none() {
            return;
        }
        let known = self.forbidden.iter().position(|(it, _)| it.key == *key);
        let place = known.unwrap_or_else(|| {
            self.forbidden.push((nodes.topology(key), Vec::new()));
            self.forbidden.len() - 1
        });
        let (topology, conflicts) = &mut self.forbidden[place];
        conflicts.extend(pods.filter_map(|(pod, node)| {
            let domain = topology.domain_of[node]?;
            Some(AntiAffinityConflict {
                domain,
                is_their_term,
                pod,
            })
        }));
    }

    pub(super) fn satisfies_affinity(&self, node: NodeId) -> bool {
        self.wanted.iter().all(|(topology, domains)| {
            topology.domain_of[node]
                .is_some_and(|domain| self.is_first || domains.binary_search(&domain).is_ok())
        })
    }

    /// The topology key and the pod by which anti-affinity rules this node out.
    pub(super) fn anti_affinity_conflict(
        &self,
        node: NodeId,
    ) -> Option<(&Text, AntiAffinityConflict)> {
        self.forbidden.iter().find_map(|(topology, conflicts)| {
            let domain = topology.domain_of[node]?;
            let first =
                conflicts.get(conflicts.partition_point(|conflict| conflict.domain < domain))?;
            (first.domain == domain).then_some((&topology.key, *first))
        })
    }

    /// Whether affinity is satisfied on a new node with these labels.
    pub(super) fn holds_at(&self, labels: &Labels) -> bool {
        self.wanted.iter().all(|(topology, domains)| {
            let domain = topology.domain_at(labels);
            (self.is_first && labels.has(&topology.key))
                || domain.is_some_and(|domain| domains.binary_search(&domain).is_ok())
        })
    }

    /// Whether anti-affinity rules such a node out.
    pub(super) fn repels_from(&self, labels: &Labels) -> bool {
        self.forbidden.iter().any(|(topology, conflicts)| {
            let domain = topology.domain_at(labels);
            conflicts.iter().any(|it| Some(it.domain) == domain)
        })
    }

    /// The nodes of each term that at most one domain satisfies.
    pub(super) fn sole_domains(&self) -> impl Iterator<Item = &[NodeId]> {
        self.wanted.iter().filter(|_| !self.is_first).filter_map(
            |(topology, domains)| match domains[..] {
                [] => Some(&[][..]),
                [only] => Some(&topology.nodes_in[only as usize][..]),
                _ => None,
            },
        )
    }

    pub(super) fn constrain(&self) -> bool {
        !self.wanted.is_empty() || !self.forbidden.is_empty()
    }

    pub(super) fn conflicts(&self) -> impl Iterator<Item = &AntiAffinityConflict> {
        self.forbidden.iter().flat_map(|(_, conflicts)| conflicts)
    }

    pub(super) fn counted(&self) -> impl Iterator<Item = PodId> {
        self.conflicts()
            .map(|conflict| conflict.pod)
            .chain(self.affinity_matches.iter().copied())
    }
}

/// Whether the queueing hint finds that all these terms of the pod select the other pod. Unlike the
/// filter, it takes every namespace to have no labels.
pub(super) fn hint_selects(
    cache: &SchedulerCache,
    pod: &NewPod,
    terms: &[AffinityTerm],
    other: PodId,
) -> bool {
    let (namespace, labels) = cache.identity(other);
    terms.iter().all(|term| {
        matches(&cache.context, term, pod.namespace, namespace, labels)
            && (term.namespaces.iter().any(|listed| listed == namespace) || hint_reaches_all(term))
    })
}

/// Whether the hint sees into every namespace that the term reaches.
pub(super) fn hint_reaches_all(term: &AffinityTerm) -> bool {
    term.namespace_selector
        .iter()
        .all(|selector| selector.matches(&Labels::default()))
}

/// Whether a term of a pod in `own_namespace` selects a pod with that namespace and those labels.
pub(super) fn matches(
    context: &Context,
    term: &AffinityTerm,
    own_namespace: &str,
    namespace: &str,
    labels: &Labels,
) -> bool {
    let selector = term.label_selector.as_ref();
    reaches(context, term, own_namespace, namespace)
        && selector.is_some_and(|selector| selector.matches(labels))
}

fn reaches(context: &Context, term: &AffinityTerm, own_namespace: &str, namespace: &str) -> bool {
    if !term.crosses_namespaces() {
        return namespace == own_namespace;
    }
    term.namespaces.iter().any(|listed| listed == namespace)
        || term.namespace_selector.as_ref().is_some_and(|selector| {
            selector.is_empty()
                || context
                    .namespace(namespace)
                    .is_some_and(|meta| selector.matches(&meta.labels))
        })
}

fn selected(cache: &SchedulerCache, pod: &NewPod, term: &AffinityTerm) -> Vec<(PodId, NodeId)> {
    let Some(selector) = &term.label_selector else {
        return Vec::new();
    };
    if !term.crosses_namespaces() {
        return cache.placed(pod, pod.namespace, selector);
    }
    let all = cache.context.snapshot.pod_namespaces();
    let reached = all.filter(|namespace| reaches(&cache.context, term, pod.namespace, namespace));
    let mut pods =
        Vec::from_iter(reached.flat_map(|namespace| cache.placed(pod, namespace, selector)));
    pods.sort_unstable();
    pods
}
