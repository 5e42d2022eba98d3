//! One scheduling cycle: what the filters work out about a pod, then ask of each node.

use std::borrow::Cow;

use strum::{EnumIter, IntoEnumIterator};

use super::{
    cache::SchedulerCache,
    devices::DeviceFit,
    host_ports,
    new_pod::NewPod,
    node_affinity,
    pod_affinity::{self, InterPodAffinity},
    resources,
    site::Site,
    storage_capacity, taints,
    topology_spread::Skew,
    volume_limits, volume_restrictions,
};
use crate::cluster::{NodeId, PodId};

/// In the scheduler's order. A node is counted under the first that it fails.
#[derive(Clone, Copy, Debug, EnumIter, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Filter {
    Cordon,
    Taints,
    NodeAffinity,
    HostPorts,
    Resources,
    VolumeConflict,
    VolumeDriver,
    AttachLimit,
    VolumeAffinity,
    VolumeBinding,
    StorageCapacity,
    VolumeZone,
    TopologySpread,
    PodAffinity,
    PodAntiAffinity,
    AllocatedClaims,
    Devices,
}

impl Filter {
    /// Whether taking pods off the node can make it pass.
    pub(super) fn yields_to_preemption(self) -> bool {
        use Filter::{
            AttachLimit, HostPorts, PodAntiAffinity, Resources, TopologySpread, VolumeConflict,
        };
        matches!(
            self,
            HostPorts | Resources | VolumeConflict | AttachLimit | TopologySpread | PodAntiAffinity
        )
    }
}

pub(in crate::forecast) struct Attempt<'l, 'a> {
    pub(super) cache: &'l SchedulerCache<'a>,
    pub(super) pod: &'l NewPod<'a>,
    pub(super) skews: Vec<Skew<'l>>,
    pub(super) affinity: InterPodAffinity,
    /// A pod that uses one of its ReadWriteOncePod claims.
    pub(super) claim_holder: Option<PodId>,
    pub(super) devices: DeviceFit<'l, 'a>,
    /// The filters that this pod can fail, in order.
    pub(super) filters: Vec<Filter>,
    /// Whether those are only the cordon, taints and resources, as for most pods.
    is_plain: bool,
}

impl<'l, 'a> Attempt<'l, 'a> {
    pub(in crate::forecast) fn new(cache: &'l SchedulerCache<'a>, pod: &'l NewPod<'a>) -> Self {
        let skew = |constraint| Skew::new(cache, pod, constraint);
        let mut attempt = Self {
            cache,
            pod,
            skews: pod.spec().hard_spread().map(skew).collect(),
            affinity: InterPodAffinity::new(cache, pod),
            claim_holder: volume_restrictions::exclusive_holder(cache, pod),
            devices: DeviceFit::new(cache, pod),
            filters: Vec::new(),
            is_plain: false,
        };
        let mut filters = Vec::with_capacity(Filter::iter().len());
        filters.extend(Filter::iter().filter(|&filter| attempt.can_fail(filter)));
        attempt.is_plain = filters == [Filter::Cordon, Filter::Taints, Filter::Resources];
        attempt.filters = filters;
        attempt.devices.fatal = attempt.devices.sure_failure(|node| {
            let mut earlier = attempt.filters.iter().filter(|&&it| it < Filter::Devices);
            earlier.all(|&filter| attempt.passes(filter, node))
        });
        attempt
    }

    #[inline(always)]
    fn can_fail(&self, filter: Filter) -> bool {
        let (pod, spec) = (self.pod, self.pod.spec());
        match filter {
            Filter::Cordon | Filter::Taints | Filter::Resources => true,
            Filter::NodeAffinity => node_affinity::constrains(spec),
            Filter::HostPorts => !pod.pod_info.host_ports.is_empty(),
            Filter::VolumeConflict
            | Filter::AttachLimit
            | Filter::VolumeAffinity
            | Filter::VolumeBinding
            | Filter::VolumeZone => !spec.volumes.is_empty(),
            Filter::VolumeDriver => !pod.volumes.required_drivers.is_empty(),
            Filter::StorageCapacity => pod.volumes.needs_capacity(),
            Filter::AllocatedClaims => self.devices.has_allocated_claims(),
            Filter::Devices => self.devices.prospects().is_some(),
            Filter::TopologySpread => !self.skews.is_empty(),
            Filter::PodAffinity | Filter::PodAntiAffinity => self.affinity.constrain(),
        }
    }

    #[inline(always)]
    pub(super) fn passes(&self, filter: Filter, node: NodeId) -> bool {
        let (cache, pod) = (self.cache, self.pod);
        match filter {
            Filter::Cordon => !cache.is_cordoned(node) || pod.tolerates_cordon,
            Filter::Taints => {
                !cache.nodes.tainted[node]
                    || taints::untolerated(pod.spec(), cache.node(node)).is_none()
            }
            Filter::NodeAffinity => node_affinity::matches(pod.spec(), cache.node(node)),
            Filter::HostPorts => {
                host_ports::conflict(cache, &pod.pod_info.host_ports, node).is_none()
            }
            Filter::Resources => resources::lacking(cache, &pod.pod_info, node)
                .next()
                .is_none(),
            Filter::VolumeConflict => {
                self.claim_holder.is_none()
                    && volume_restrictions::disk_holder(cache, pod, node).is_none()
            }
            Filter::VolumeDriver => {
                volume_limits::missing_driver(cache, pod, &cache.node(node).meta.name).is_none()
            }
            Filter::AttachLimit => volume_limits::exceeded(cache, pod, node).is_none(),
            Filter::VolumeAffinity => pod.volumes.out_of_reach(cache.node(node)).is_none(),
            Filter::VolumeBinding => pod
                .volumes
                .volumes_to_bind(cache.node(node), &cache.changes.volumes_taken)
                .is_ok(),
            Filter::StorageCapacity => {
                storage_capacity::provision(cache, pod, &Site::existing(cache.node(node))).is_ok()
            }
            Filter::VolumeZone => pod.volumes.in_other_zone(cache.node(node)).is_none(),
            Filter::TopologySpread => self.skews.iter().all(|skew| skew.allows(node)),
            Filter::PodAffinity => self.affinity.satisfies_affinity(node),
            Filter::PodAntiAffinity => self.affinity.anti_affinity_conflict(node).is_none(),
            Filter::AllocatedClaims => self
                .devices
                .reaches_allocated(&Site::existing(cache.node(node))),
            Filter::Devices => self.devices.can_allocate_on(node),
        }
    }

    pub(super) fn first_failure(&self, node: NodeId) -> Option<Filter> {
        self.filters
            .iter()
            .copied()
            .find(|&filter| !self.passes(filter, node))
    }

    pub(in crate::forecast) fn fits(&self, node: NodeId) -> bool {
        self.has_room(node) && self.passes_other_filters(node)
    }

    /// For each node that nothing else rules out, the pod that holds a claim or repels this one.
    pub(in crate::forecast) fn pods_in_the_way(&self) -> impl Iterator<Item = PodId> {
        let by_a_pod = |filter: &Filter| {
            matches!(
                filter,
                Filter::VolumeConflict | Filter::PodAntiAffinity | Filter::AllocatedClaims
            )
        };
        let may_have_one = self.filters.iter().any(by_a_pod);
        let nodes = may_have_one.then(|| self.cache.node_ids());
        nodes.into_iter().flatten().filter_map(move |node| {
            let repels = || Some(self.affinity.anti_affinity_conflict(node)?.1.pod);
            let reserves = || {
                self.devices
                    .holder()
                    .filter(|_| !self.passes(Filter::AllocatedClaims, node))
            };
            let other = self.claim_holder.or_else(repels).or_else(reserves)?;
            let mut rest = self.filters.iter().filter(|filter| !by_a_pod(filter));
            rest.all(|&filter| self.passes(filter, node))
                .then_some(other)
        })
    }

    /// These two filters read only dense tables, and turn most nodes of a full cluster away.
    #[inline(always)]
    fn has_room(&self, node: NodeId) -> bool {
        self.passes(Filter::Cordon, node) && self.passes(Filter::Resources, node)
    }

    /// For a node that [`Self::has_room`].
    #[inline(always)]
    fn passes_other_filters(&self, node: NodeId) -> bool {
        if self.is_plain {
            return self.passes(Filter::Taints, node);
        }
        self.filters.iter().all(|&filter| {
            matches!(filter, Filter::Cordon | Filter::Resources) || self.passes(filter, node)
        })
    }

    /// A superset of the nodes that its node selector, node affinity and volumes allow.
    pub(super) fn allowed_by_labels(&self) -> Cow<'l, [NodeId]> {
        let anchors = node_affinity::anchors(self.pod.spec()).chain(self.pod.volumes.anchors());
        self.cache.nodes.labelled(anchors)
    }

    /// The shortest ready-made list of nodes that includes every node that fits.
    pub(in crate::forecast) fn candidates(&self) -> Cow<'_, [NodeId]> {
        let mut shortest: Cow<[NodeId]> = self.allowed_by_labels();
        if !self.pod.tolerates_cordon && !self.cache.room_was_freed() {
            for amount in self.pod.pod_info.amounts.iter() {
                let with_room = self.cache.had_room(amount.column, amount.units);
                if with_room.len() < shortest.len() {
                    shortest = with_room.into();
                }
            }
            if let Some(nodes) = self
                .devices
                .prospects()
                .filter(|it| it.len() < shortest.len())
            {
                shortest = nodes.into();
            }
        }
        let only_domains = self.skews.iter().filter_map(Skew::sole_open_domain);
        for nodes in only_domains.chain(self.affinity.sole_domains()) {
            if nodes.len() < shortest.len() {
                shortest = nodes.into();
            }
        }
        shortest
    }

    /// Up to `enough` nodes that fit, found from a place in the list that `start` picks.
    pub(in crate::forecast) fn feasible(&self, start: u64, enough: usize) -> Vec<NodeId> {
        let candidates = self.candidates();
        let (full_nodes, pod_info) = (&self.cache.changes.full_nodes, &self.pod.pod_info);
        let only_fills = !self.pod.tolerates_cordon && !self.cache.room_was_freed();
        let is_remembered = only_fills && matches!(candidates, Cow::Borrowed(_));
        if is_remembered && full_nodes.rules_out(&candidates, pod_info) {
            return Vec::new();
        }
        let (head, tail) = candidates.split_at((start % candidates.len().max(1) as u64) as usize);
        let mut saw_room = false;
        let mut feasible = Vec::with_capacity(enough.min(candidates.len()));
        for &node in tail.iter().chain(head) {
            if feasible.len() == enough {
                break;
            }
            if self.has_room(node) {
                saw_room = true;
                if self.passes_other_filters(node) {
                    feasible.push(node);
                }
            }
        }
        if is_remembered && !saw_room {
            full_nodes.note(&candidates, pod_info);
        }
        feasible
    }

    /// The nodes that are not cordoned, or all of them if it tolerates a cordon. Sorted.
    pub(super) fn schedulable_nodes(&self) -> Cow<'l, [NodeId]> {
        match self.pod.tolerates_cordon {
            true => self.cache.node_ids().collect(),
            false => self.cache.schedulable_nodes().into(),
        }
    }

    /// Asked when no node fits: whether none would have, even with no other pod placed first.
    pub(in crate::forecast) fn could_never_fit(&self) -> bool {
        let fixed = [
            Filter::Cordon,
            Filter::Taints,
            Filter::NodeAffinity,
            Filter::VolumeAffinity,
            Filter::VolumeZone,
        ];
        let could_fit = |&node: &NodeId| {
            fixed.iter().all(|&filter| self.passes(filter, node)) && self.cache.has_changed(node)
        };
        !self.cache.room_was_freed()
            && (self.schedulable_nodes().is_empty() || !self.candidates().iter().any(could_fit))
    }

    /// Whether there is a pod that its affinity asks for, and for which the scheduler retries it.
    pub(in crate::forecast) fn is_woken_by_affinity(&self) -> bool {
        let terms = self.pod.spec().affinity_terms();
        let mut matches = self.affinity.affinity_matches.iter();
        matches.any(|&other| pod_affinity::hint_selects(self.cache, self.pod, terms, other))
    }

    /// Asked when no node fits: whether the scheduler leaves it unschedulable, until its five-
    /// minute flush, after the pod in its way is deleted. InterPodAffinity's queueing hint requeues
    /// a pod only for a deleted pod that all its anti-affinity terms select. Queueing hints are
    /// on from 1.32, and this one is mended in 1.37.
    pub(in crate::forecast) fn lacks_queueing_hint(&self) -> bool {
        let (cache, affinity) = (self.cache, &self.affinity);
        let repels = self.pod.spec().anti_affinity_terms();
        let may_leave = |pod| {
            cache.pod_info(pod).priority < self.pod.priority()
                || cache
                    .node_of(pod)
                    .is_some_and(|node| cache.is_drained(node))
        };
        // Another filter wakes it when a pod goes, which may be before the pod that it needs has come.
        let mut attracts = self.pod.spec().affinity_terms().iter();
        let sees_arrivals = attracts.all(pod_affinity::hint_reaches_all);
        let wakes = |filter: Filter| {
            sees_arrivals && filter.yields_to_preemption() && filter != Filter::PodAntiAffinity
        };
        (32..37).contains(&crate::forecast::release::minor(cache.context.snapshot))
            && affinity.constrain()
            && !affinity.conflicts().any(|conflict| {
                !conflict.is_their_term
                    && may_leave(conflict.pod)
                    && pod_affinity::hint_selects(cache, self.pod, repels, conflict.pod)
            })
            && !self
                .schedulable_nodes()
                .iter()
                .filter_map(|&node| self.first_failure(node))
                .any(wakes)
    }

    /// Whether pods coming or going elsewhere in a domain could change the answer.
    pub(in crate::forecast) fn depends_on_other_pods(&self) -> bool {
        !self.skews.is_empty()
            || self.affinity.constrain()
            || self.claim_holder.is_some()
            || self.pod.volumes.needs_capacity()
            || self.pod.devices.reach_beyond_node(&self.cache.context)
    }

    /// A cache key that is equal for two pods that every filter treats alike.
    pub(in crate::forecast) fn equivalence_key(&self) -> *const () {
        let has_claims = !self.pod.spec().volumes.is_empty() || !self.pod.devices.is_empty();
        match self.depends_on_other_pods() || has_claims {
            true => std::ptr::from_ref(self.pod).cast(),
            false => std::rc::Rc::as_ptr(&self.pod.pod_info).cast(),
        }
    }

    /// The pods that its spread, affinity and claims were weighed against.
    pub(super) fn counted_pods(&self) -> impl Iterator<Item = PodId> {
        let spread = self.skews.iter().flat_map(|skew| &skew.counted);
        let others = self
            .affinity
            .counted()
            .chain(self.claim_holder)
            .chain(self.devices.holder());
        spread.copied().chain(others)
    }

    /// Whether its feasible nodes depend on where another workload's pods are placed.
    pub(in crate::forecast) fn depends_on_other_workloads(&self) -> bool {
        let mut new_pods = self.counted_pods().filter_map(|id| self.cache.new_pod(id));
        !self.pod.spec().affinity_terms().is_empty()
            || new_pods.any(|other| !other.is_sibling_of(self.pod))
    }
}
