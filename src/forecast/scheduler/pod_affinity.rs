//! InterPodAffinity: required terms, in both directions. Terminating pods still count.

use std::rc::Rc;

use super::{
    ledger::Ledger,
    newcomer::Newcomer,
    nodes::{Domain, NodeTable, Topology},
};
use crate::cluster::{AffinityTerm, Labels, NodeId, PodId, Text};
use crate::forecast::world::World;

/// A pod whose domain is closed to the newcomer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Repulsion {
    domain: Domain,
    /// Whether the term is the other pod's.
    pub(super) theirs: bool,
    pub(super) pod: PodId,
}

/// The pods that a newcomer must be near, and must not.
pub(super) struct Neighbours {
    /// For each affinity term, the sorted domains that satisfy it.
    wanted: Vec<(Rc<Topology>, Vec<Domain>)>,
    pub(super) companions: Vec<PodId>,
    /// The first of a group that wants to be together can go anywhere.
    is_first: bool,
    barred: Vec<(Rc<Topology>, Vec<Repulsion>)>,
}

impl Neighbours {
    pub(super) fn new(ledger: &Ledger, pod: &Newcomer) -> Self {
        let (world, terms) = (&*ledger.world, pod.spec().affinity_terms());
        let matches_all = |(namespace, labels)| {
            terms
                .iter()
                .all(|term| matches(world, term, pod.namespace, namespace, labels))
        };
        let mut companions = terms
            .first()
            .map(|term| selected(ledger, term, pod.namespace))
            .unwrap_or_default();
        companions.retain(|&(other, _)| matches_all(ledger.identity(other)));
        let wanted: Vec<_> = terms
            .iter()
            .map(|term| {
                let topology = ledger.nodes.topology(&term.topology_key);
                let mut domains: Vec<_> = companions
                    .iter()
                    .filter_map(|&(_, node)| topology.domain_of[node])
                    .collect();
                domains.sort_unstable();
                domains.dedup();
                (topology, domains)
            })
            .collect();
        let mut neighbours = Self {
            is_first: wanted.iter().all(|(_, domains)| domains.is_empty())
                && matches_all((pod.namespace, &pod.labels)),
            companions: companions.into_iter().map(|(other, _)| other).collect(),
            wanted,
            barred: Vec::new(),
        };
        for term in pod.spec().anti_affinity_terms() {
            let placed = selected(ledger, term, pod.namespace);
            neighbours.bar(&ledger.nodes, &term.topology_key, placed.into_iter(), false);
        }
        let existing = ledger.repellers.candidates(pod.namespace, &pod.labels);
        let existing = existing.map(|cohort| world.snapshot.pods_of(cohort));
        let new = ledger
            .changes
            .repellers
            .candidates(pod.namespace, &pod.labels);
        for others in existing.chain(new.map(|other| other..other + 1)) {
            let (home, _) = ledger.identity(others.start);
            for term in ledger.shape(others.start).spec.anti_affinity_terms() {
                if matches(world, term, home, pod.namespace, &pod.labels) {
                    let placed = others
                        .clone()
                        .filter_map(|other| Some((other, ledger.node_of(other)?)));
                    neighbours.bar(&ledger.nodes, &term.topology_key, placed, true);
                }
            }
        }
        neighbours
            .barred
            .iter_mut()
            .for_each(|(_, repulsions)| repulsions.sort_unstable());
        neighbours
    }

    fn bar(
        &mut self,
        nodes: &NodeTable,
        key: &Text,
        pods: impl Iterator<Item = (PodId, NodeId)>,
        theirs: bool,
    ) {
        let mut pods = pods.peekable();
        if pods.peek().is_none() {
            return;
        }
        let place = self
            .barred
            .iter()
            .position(|(topology, _)| topology.key == *key)
            .unwrap_or_else(|| {
                self.barred.push((nodes.topology(key), Vec::new()));
                self.barred.len() - 1
            });
        let (topology, repulsions) = &mut self.barred[place];
        repulsions.extend(pods.filter_map(|(pod, node)| {
            let domain = topology.domain_of[node]?;
            Some(Repulsion {
                domain,
                theirs,
                pod,
            })
        }));
    }

    pub(super) fn attract(&self, node: NodeId) -> bool {
        self.wanted.iter().all(|(topology, domains)| {
            topology.domain_of[node]
                .is_some_and(|domain| self.is_first || domains.binary_search(&domain).is_ok())
        })
    }

    /// The topology key and the pod that close this node's domain.
    pub(super) fn repeller(&self, node: NodeId) -> Option<(&Text, Repulsion)> {
        self.barred.iter().find_map(|(topology, repulsions)| {
            let domain = topology.domain_of[node]?;
            let first = repulsions
                .get(repulsions.partition_point(|repulsion| repulsion.domain < domain))?;
            (first.domain == domain).then_some((&topology.key, *first))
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
        !self.wanted.is_empty() || !self.barred.is_empty()
    }

    pub(super) fn repulsions(&self) -> impl Iterator<Item = &Repulsion> {
        self.barred.iter().flat_map(|(_, repulsions)| repulsions)
    }

    pub(super) fn counted(&self) -> impl Iterator<Item = PodId> {
        self.repulsions()
            .map(|repulsion| repulsion.pod)
            .chain(self.companions.iter().copied())
    }
}

/// Whether a term of a pod in `home` selects a pod with that namespace and those labels.
fn matches(
    world: &World,
    term: &AffinityTerm,
    home: &str,
    namespace: &str,
    labels: &Labels,
) -> bool {
    reaches(world, term, home, namespace)
        && term
            .label_selector
            .as_ref()
            .is_some_and(|selector| selector.matches(labels))
}

fn reaches(world: &World, term: &AffinityTerm, home: &str, namespace: &str) -> bool {
    if !term.crosses_namespaces() {
        return namespace == home;
    }
    term.namespaces.iter().any(|listed| listed == namespace)
        || term.namespace_selector.as_ref().is_some_and(|selector| {
            selector.is_empty()
                || world
                    .namespace(namespace)
                    .is_some_and(|meta| selector.matches(&meta.labels))
        })
}

fn selected(ledger: &Ledger, term: &AffinityTerm, home: &str) -> Vec<(PodId, NodeId)> {
    let Some(selector) = &term.label_selector else {
        return Vec::new();
    };
    if !term.crosses_namespaces() {
        return ledger.placed(home, selector).collect();
    }
    let namespaces = ledger
        .world
        .snapshot
        .pod_namespaces()
        .filter(|namespace| reaches(&ledger.world, term, home, namespace));
    let mut pods: Vec<_> = namespaces
        .flat_map(|namespace| ledger.placed(namespace, selector))
        .collect();
    pods.sort_unstable();
    pods
}
