//! PodTopologySpread. A cordoned node still forms a domain, unless the constraint honours taints.

use std::rc::Rc;

use super::{
    cache::{Lifecycle, SchedulerCache},
    new_pod::NewPod,
    node_affinity,
    nodes::{Domain, SpreadEligibility, Topology},
    taints,
};
use crate::cluster::{Labels, NodeId, PodId, Selector, SpreadConstraint, Taint, Text};
use crate::forecast::release;

/// One constraint, and the number of matching pods in each domain now.
pub(super) struct Skew<'l> {
    pub(super) constraint: &'l SpreadConstraint,
    pub(super) counted: Vec<PodId>,
    topology: Rc<Topology>,
    /// Sorted, and without the empty domains.
    counts: Vec<(Domain, i32)>,
    /// The most that a domain may hold and still take the pod.
    ceiling: i32,
}

impl<'l> Skew<'l> {
    pub(super) fn new(
        cache: &SchedulerCache,
        pod: &NewPod,
        constraint: &'l SpreadConstraint,
    ) -> Self {
        let topology = cache.nodes.topology(&constraint.topology_key);
        let scope = Scope {
            cache,
            pod,
            constraint,
        };
        let selector = constraint.label_selector.as_deref();
        let placed = counted(cache, pod, selector);
        let (counted, nodes): (Vec<_>, Vec<_>) =
            placed.filter(|&(_, node)| scope.includes(node)).unzip();
        let counts = by_domain(&topology, &nodes);
        let domains = scope.domains(&topology);
        let least = match counts.len() < domains
            || domains < constraint.min_domains.unwrap_or(1) as usize
        {
            true => 0,
            false => counts.iter().map(|(_, count)| *count).min().unwrap_or(0),
        };
        let counts_itself = selector.is_some_and(|selector| selector.matches(&pod.labels));
        let ceiling = least.saturating_add(constraint.max_skew) - i32::from(counts_itself);
        Self {
            constraint,
            counted,
            topology,
            counts,
            ceiling,
        }
    }

    pub(super) fn allows(&self, node: NodeId) -> bool {
        self.topology.domain_of[node]
            .is_some_and(|domain| count_in(&self.counts, domain) <= self.ceiling)
    }

    /// As [`Self::allows`], for a new node with these labels. `None` if it opens a new domain.
    pub(super) fn allows_at(&self, labels: &Labels) -> Option<bool> {
        Some(count_in(&self.counts, self.topology.domain_at(labels)?) <= self.ceiling)
    }

    /// The nodes of the only domain that can take the pod, if it has come to that.
    pub(super) fn sole_open_domain(&self) -> Option<&[NodeId]> {
        let (all, counts) = (&self.topology.nodes_in, self.counts.iter());
        let full = counts.filter(|(_, count)| *count > self.ceiling).count();
        let mut open = all.iter().filter(|nodes| self.allows(nodes[0]));
        (all.len() <= full + 1).then(|| open.next().map_or(&[][..], Vec::as_slice))
    }

    /// A drained node whose domain has few enough pods, and so keeps the global minimum low.
    pub(super) fn emptied_node(&self, cache: &SchedulerCache) -> Option<NodeId> {
        let mut drained = cache.drained().iter().copied();
        drained.find(|&node| self.constraint.node_taints_policy != "Honor" && self.allows(node))
    }
}

/// Matching pods of the pod's namespace that are not terminating. Before 1.38 an empty selector counts none.
pub(super) fn counted(
    cache: &SchedulerCache,
    pod: &NewPod,
    selector: Option<&Selector>,
) -> impl Iterator<Item = (PodId, NodeId)> {
    let placed = selector
        .filter(|selector| !selector.is_empty() || release::minor(cache.context.snapshot) >= 38)
        .map(|selector| cache.placed(pod, pod.namespace, selector));
    placed
        .into_iter()
        .flatten()
        .filter(|&(pod, _)| cache.lifecycle(pod) == Lifecycle::Active)
}

pub(super) fn by_domain(topology: &Topology, nodes: &[NodeId]) -> Vec<(Domain, i32)> {
    let mut domains = Vec::from_iter(nodes.iter().filter_map(|&node| topology.domain_of[node]));
    domains.sort_unstable();
    let runs = domains.chunk_by(|a, b| a == b);
    runs.map(|same| (same[0], same.len() as i32)).collect()
}

pub(super) fn count_in(counts: &[(Domain, i32)], domain: Domain) -> i32 {
    counts
        .binary_search_by_key(&domain, |(domain, _)| *domain)
        .map_or(0, |place| counts[place].1)
}

/// The nodes that take part in one constraint of one pod.
struct Scope<'s, 'a, 'p> {
    cache: &'s SchedulerCache<'a>,
    pod: &'s NewPod<'p>,
    constraint: &'s SpreadConstraint,
}

impl Scope<'_, '_, '_> {
    fn honours_affinity(&self) -> bool {
        self.constraint.node_affinity_policy != "Ignore"
    }

    fn honours_taints(&self) -> bool {
        self.constraint.node_taints_policy == "Honor"
    }

    /// The taint that follows a cordon is what takes a drained node out.
    fn loses_drained_nodes(&self) -> bool {
        self.honours_taints() && !self.pod.spec().tolerates(&Taint::CORDON)
    }

    /// Does not check for this constraint's own topology key, which `Topology` answers faster.
    fn included_before_drain(&self, id: NodeId) -> bool {
        let (spec, node) = (self.pod.spec(), self.cache.node(id));
        let has_node_affinity = self.honours_affinity() && node_affinity::constrains(spec);
        self.other_keys().all(|key| node.meta.labels.has(key))
            && (!has_node_affinity || node_affinity::matches(spec, node))
            && (!self.honours_taints() || taints::untolerated(spec, node).is_none())
            // A node that has just been cordoned is about to get the taint.
            && !(node.spec.unschedulable && self.loses_drained_nodes())
    }

    fn other_keys(&self) -> impl Iterator<Item = &Text> {
        let keys = self.pod.spec().hard_spread().map(|it| &it.topology_key);
        keys.filter(|key| **key != self.constraint.topology_key)
    }

    fn includes(&self, node: NodeId) -> bool {
        self.included_before_drain(node)
            && !(self.loses_drained_nodes() && self.cache.is_drained(node))
    }

    fn domains(&self, topology: &Topology) -> usize {
        let spec = self.pod.spec();
        let eligibility = SpreadEligibility {
            key: topology.key.clone(),
            other_keys: self.other_keys().cloned().collect(),
            affinity: self
                .honours_affinity()
                .then(|| (spec.node_selector.clone(), spec.required_nodes().cloned())),
            tolerations: self.honours_taints().then(|| spec.tolerations.clone()),
        };
        let existed =
            |nodes: &Vec<NodeId>| nodes.iter().any(|&node| self.included_before_drain(node));
        let lost = || {
            let touched = by_domain(topology, self.cache.drained());
            let touched = touched
                .iter()
                .map(|&(domain, _)| &topology.nodes_in[domain as usize]);
            touched
                .filter(|nodes| existed(nodes) && !nodes.iter().any(|&node| self.includes(node)))
                .count()
        };
        let lost = if self.loses_drained_nodes() {
            self.cache.lost_domains.get_or(eligibility.clone(), lost)
        } else {
            0
        };
        let before = || topology.nodes_in.iter().filter(|it| existed(it)).count();
        self.cache.nodes.domain_counts.get_or(eligibility, before) - lost
    }
}
