//! Which pods are on which node, and the room that is left, like kube-scheduler's cache. A
//! simulation changes it and then reverts it.

mod tables;

use std::{cell::OnceCell, cmp::Reverse, collections::BTreeSet, rc::Rc};

use foldhash::{HashMap, HashSet};

use super::{
    anti_affinity_index::AntiAffinityIndex,
    attachments::Attachments,
    created_pods::CreatedPods,
    devices::{self, Allocations, DeviceAnswers},
    failed_attempts::FailedAttempts,
    full_nodes::FullNodes,
    new_pod::NewPod,
    nodes::{NodeTable, SpreadEligibility},
    pod_info::{Column, PodInfo},
    site::Site,
    storage_capacity::{self, Provisioned},
};
use crate::api::Finding;
use crate::cluster::{Labels, Node, NodeId, PodId, Selector, Text};
use crate::forecast::{autoscalers::Offer, context::Context, memo::Memo};

pub(in crate::forecast) use tables::Tables;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::forecast) enum Lifecycle {
    Active,
    /// Being deleted. It still takes its room.
    Terminating,
    /// Its object exists and takes no room: it has finished, or is about to be gone anyway.
    Ended,
    Gone,
}

#[derive(Clone, Copy)]
struct Placement {
    node: Option<u32>,
    lifecycle: Lifecycle,
}

impl Placement {
    const UNPLACED: Self = Self {
        node: None,
        lifecycle: Lifecycle::Active,
    };

    fn on(self, node: NodeId) -> Self {
        let node = Some(node as u32);
        Self { node, ..self }
    }

    fn with(self, lifecycle: Lifecycle) -> Self {
        Self { lifecycle, ..self }
    }

    fn occupies(self) -> Option<NodeId> {
        self.node
            .filter(|_| matches!(self.lifecycle, Lifecycle::Active | Lifecycle::Terminating))
            .map(|node| node as NodeId)
    }
}

/// Pods keep their ids from the snapshot, and new pods are numbered after them.
pub(in crate::forecast) struct SchedulerCache<'a> {
    pub(in crate::forecast) context: Rc<Context<'a>>,
    pub(super) nodes: Rc<NodeTable>,
    placements: Vec<Placement>,
    pod_infos: Vec<Rc<PodInfo>>,
    /// Made on first use, since only host ports, volumes and preemption ask who is on a node.
    pods_on: OnceCell<Vec<Vec<PodId>>>,
    /// By column, then node.
    free: Vec<Vec<i64>>,
    /// By column: the nodes and their free room in the snapshot, the node with the most first.
    room_at_start: Vec<(Vec<i64>, OnceCell<Vec<NodeId>>)>,
    /// By cohort.
    pub(super) anti_affinity: AntiAffinityIndex,
    pub(super) attachments: OnceCell<Attachments>,
    /// Pods in their grace period, which will go at a time that we can only guess.
    pub(in crate::forecast) shutting_down: Vec<PodId>,
    lowest_priority: i32,
    cordoned: Vec<bool>,
    drained: Vec<NodeId>,
    open: OnceCell<Vec<NodeId>>,
    /// How many of a spread constraint's domains the cordons take away.
    pub(super) lost_domains: Memo<SpreadEligibility, usize>,
    pub(super) device_answers: DeviceAnswers,
    pub(super) changes: Changes<'a>,
}

/// All that one simulation has done.
#[derive(Default)]
pub(super) struct Changes<'a> {
    undo: Vec<(PodId, Placement)>,
    pub(super) created: CreatedPods<'a>,
    pub(super) volumes_taken: HashSet<&'a str>,
    /// For each pod, the claims that it bound to existing volumes, and those volumes.
    bindings: Vec<(PodId, Text, &'a str)>,
    pub(super) allocations: Allocations<'a>,
    pub(super) provisioned: Provisioned,
    /// Why a pod that was placed may find no node after all.
    doubts: HashMap<PodId, Finding>,
    lowest_priority: Option<i32>,
    room_freed: bool,
    pub(super) full_nodes: FullNodes,
    failed_attempts: FailedAttempts<'a>,
}

impl<'a> SchedulerCache<'a> {
    /// Cordons these nodes, in place of those drained before. They must be sorted.
    pub(in crate::forecast) fn drain(&mut self, nodes: &[NodeId]) {
        for node in std::mem::replace(&mut self.drained, nodes.to_vec()) {
            self.cordoned[node] = self.node(node).spec.unschedulable;
        }
        for &node in nodes {
            self.cordoned[node] = true;
        }
        self.open = OnceCell::new();
        self.lost_domains = Memo::default();
    }

    /// Undoes everything but the cordons.
    pub(in crate::forecast) fn revert(&mut self) {
        for (pod, placement) in std::mem::take(&mut self.changes).undo.into_iter().rev() {
            self.set(pod, placement);
        }
        self.placements.truncate(self.context.snapshot.pods().len());
        self.pod_infos.truncate(self.placements.len());
    }

    /// Adds a pod that has no node yet.
    pub(in crate::forecast) fn create(&mut self, pod: &Rc<NewPod<'a>>) -> PodId {
        let id = self.placements.len();
        self.placements.push(Placement::UNPLACED);
        self.pod_infos.push(pod.pod_info.clone());
        let changes = &mut self.changes;
        changes.created.add(id, pod);
        let lowest = changes.lowest_priority.get_or_insert(i32::MAX);
        *lowest = pod.priority().min(*lowest);
        id
    }

    pub(in crate::forecast) fn bind(&mut self, id: PodId, pod: &NewPod<'a>, node: NodeId) {
        self.reserve(id, pod, &Site::existing(self.node(node)));
        let taken = &self.changes.volumes_taken;
        let volumes = pod.volumes.volumes_to_bind(self.node(node), taken);
        for (claim, volume) in volumes.unwrap_or_default() {
            self.changes.volumes_taken.insert(volume);
            self.changes.bindings.push((id, claim.clone(), volume));
        }
        self.change(id, self.placements[id].on(node));
    }

    /// The pod goes to the run's new node of that number. It has no place in the cache's tables.
    pub(in crate::forecast) fn bind_to_new(
        &mut self,
        id: PodId,
        pod: &NewPod<'a>,
        offer: &Offer,
        number: usize,
    ) {
        if !pod.devices.is_empty() || pod.volumes.needs_capacity() {
            self.changes.failed_attempts.clear();
            self.reserve(id, pod, &Site::new_node(offer, number));
        }
    }

    fn reserve(&mut self, id: PodId, pod: &NewPod<'a>, site: &Site) {
        let of_devices = devices::reserve(self, (id, pod), site);
        let of_storage = storage_capacity::reserve(self, pod, site);
        (self.changes.doubts).extend(of_devices.or(of_storage).map(|doubt| (id, doubt)));
    }

    /// Why the pod may not get the devices or the storage that it was given.
    pub(in crate::forecast) fn doubt_about(&self, pod: PodId) -> Option<&Finding> {
        self.changes.doubts.get(&pod)
    }

    pub(in crate::forecast) fn set_lifecycle(&mut self, pod: PodId, lifecycle: Lifecycle) {
        let before = self.placements[pod];
        if let Some(node) = before.occupies().filter(|_| lifecycle == Lifecycle::Gone) {
            storage_capacity::release(self, pod, self.node(node));
        }
        self.changes.room_freed |= lifecycle == Lifecycle::Gone
            && before.occupies().is_some_and(|node| !self.cordoned[node]);
        self.change(pod, before.with(lifecycle));
    }

    /// Takes an active pod off its node or puts it back, to try a preemption out.
    pub(super) fn set_aside(&mut self, pod: PodId, aside: bool) {
        let lifecycle = if aside {
            Lifecycle::Ended
        } else {
            Lifecycle::Active
        };
        self.set(pod, self.placements[pod].with(lifecycle));
    }

    fn change(&mut self, pod: PodId, placement: Placement) {
        self.changes.failed_attempts.clear();
        self.changes.undo.push((pod, self.placements[pod]));
        self.set(pod, placement);
    }

    fn set(&mut self, pod: PodId, placement: Placement) {
        let (from, to) = (self.placements[pod].occupies(), placement.occupies());
        self.placements[pod] = placement;
        if from == to {
            return;
        }
        if let Some(node) = from {
            self.charge(pod, node, -1);
        }
        if let Some(node) = to {
            self.charge(pod, node, 1);
        }
        let Some(pods_on) = self.pods_on.get_mut() else {
            return;
        };
        // Kept sorted, so that a revert restores the order too.
        if let Some(node) = from {
            pods_on[node].retain(|&other_pod| other_pod != pod);
        }
        if let Some(node) = to {
            let place = pods_on[node].partition_point(|&other_pod| other_pod < pod);
            pods_on[node].insert(place, pod);
        }
    }

    /// Subtracts the pod's requests from the node's free room, or adds them back if `times` is -1.
    fn charge(&mut self, pod: PodId, node: NodeId, times: i64) {
        for amount in self.pod_infos[pod].amounts.iter() {
            let free = &mut self.free[amount.column][node];
            *free = free.wrapping_sub(times * amount.units);
        }
    }

    pub(in crate::forecast) fn failed_attempts(&mut self) -> &mut FailedAttempts<'a> {
        &mut self.changes.failed_attempts
    }

    pub(in crate::forecast) fn lifecycle(&self, pod: PodId) -> Lifecycle {
        self.placements[pod].lifecycle
    }

    /// The pods that this simulation has made, placed or deleted, in order of id.
    pub(in crate::forecast) fn changed_pods(&self) -> BTreeSet<PodId> {
        let changed = self.changes.undo.iter().map(|(pod, _)| *pod);
        changed.chain(self.new_pod_ids()).collect()
    }

    /// The namespace and name of each claim that this simulation has bound, and its volume.
    pub(in crate::forecast) fn bindings(&self) -> impl Iterator<Item = (&'a str, &Text, &'a str)> {
        let bindings = self.changes.bindings.iter();
        bindings.map(|(pod, claim, volume)| (self.identity(*pod).0, claim, *volume))
    }

    /// The node on which the pod takes room.
    pub(in crate::forecast) fn node_of(&self, pod: PodId) -> Option<NodeId> {
        self.placements[pod].occupies()
    }

    /// The node that the pod is on, or was on until it went.
    pub(in crate::forecast) fn last_node_of(&self, pod: PodId) -> Option<NodeId> {
        self.placements[pod].node.map(|node| node as NodeId)
    }

    /// What the pod was made from, if this simulation made it.
    pub(in crate::forecast) fn new_pod(&self, pod: PodId) -> Option<&Rc<NewPod<'a>>> {
        self.changes
            .created
            .sources
            .get(pod.checked_sub(self.context.snapshot.pods().len())?)
    }

    /// The pod's namespace and labels.
    pub(in crate::forecast) fn identity(&self, pod: PodId) -> (&'a str, &Labels) {
        if let Some(new_pod) = self.new_pod(pod) {
            return (new_pod.namespace, &new_pod.labels);
        }
        let meta = &self.context.pod(pod).meta;
        (&meta.namespace, &meta.labels)
    }

    pub(super) fn describe(&self, pod: PodId) -> String {
        match self.new_pod(pod) {
            Some(new_pod) => format!("another replacement in {}", new_pod.namespace),
            None => self.context.pod(pod).meta.to_string(),
        }
    }

    pub(super) fn pod_info(&self, pod: PodId) -> &PodInfo {
        &self.pod_infos[pod]
    }

    pub(in crate::forecast) fn new_pods_matching(
        &self,
        namespace: &str,
        selector: &Selector,
    ) -> Vec<PodId> {
        self.changes.created.matching(namespace, selector)
    }

    /// The pods of a namespace that take room, each with its node. `selector` is one of `pod`'s.
    pub(super) fn placed(
        &self,
        pod: &NewPod,
        namespace: &str,
        selector: &Selector,
    ) -> Vec<(PodId, NodeId)> {
        let existing = if namespace == pod.namespace {
            pod.selected_by(&self.context, selector)
        } else {
            let snapshot = self.context.snapshot;
            snapshot.pods_matching(namespace, selector).into()
        };
        let new = self.new_pods_matching(namespace, selector);
        let mut placed = Vec::with_capacity(existing.len() + new.len());
        let pods = existing.iter().chain(&new);
        placed.extend(pods.filter_map(|&pod| Some((pod, self.node_of(pod)?))));
        placed
    }

    pub(super) fn new_pod_ids(&self) -> std::ops::Range<PodId> {
        self.context.snapshot.pods().len()..self.placements.len()
    }

    pub(in crate::forecast) fn node(&self, node: NodeId) -> &'a Node {
        &self.context.snapshot.nodes()[node]
    }

    pub(in crate::forecast) fn table(&self) -> &NodeTable {
        &self.nodes
    }

    pub(in crate::forecast) fn node_ids(&self) -> std::ops::Range<NodeId> {
        0..self.cordoned.len()
    }

    pub(super) fn pods_on(&self, node: NodeId) -> &[PodId] {
        let list_all = || {
            let snapshot = self.context.snapshot;
            let mut pods_on = vec![Vec::new(); snapshot.nodes().len()];
            let at_start = self.node_ids().flat_map(|node| snapshot.pods_on(node));
            for pod in at_start.copied().chain(self.changed_pods()) {
                if let Some(node) = self.node_of(pod) {
                    pods_on[node].push(pod);
                }
            }
            for pods in &mut pods_on {
                pods.sort_unstable();
                pods.dedup();
            }
            pods_on
        };
        &self.pods_on.get_or_init(list_all)[node]
    }

    #[inline(always)]
    pub(super) fn free(&self, column: Column, node: NodeId) -> i64 {
        self.free[column][node]
    }

    #[inline(always)]
    pub(super) fn is_cordoned(&self, node: NodeId) -> bool {
        self.cordoned[node]
    }

    /// The nodes that are not cordoned.
    pub(super) fn schedulable_nodes(&self) -> &[NodeId] {
        let open = || self.node_ids().filter(|&node| !self.cordoned[node]);
        self.open.get_or_init(|| open().collect())
    }

    pub(in crate::forecast) fn drained(&self) -> &[NodeId] {
        &self.drained
    }

    pub(in crate::forecast) fn is_drained(&self, node: NodeId) -> bool {
        self.cordoned[node] && self.drained.binary_search(&node).is_ok()
    }

    pub(super) fn lowest_priority(&self) -> i32 {
        self.lowest_priority
            .min(self.changes.lowest_priority.unwrap_or(i32::MAX))
    }

    /// Whether a node that is not cordoned has gained room.
    pub(in crate::forecast) fn room_was_freed(&self) -> bool {
        self.changes.room_freed
    }

    /// Whether the node has another number of pods than in the snapshot.
    pub(super) fn has_changed(&self, node: NodeId) -> bool {
        let slots = self.nodes.column("pods");
        self.free[slots][node] != self.room_at_start[slots].0[node]
    }

    /// The nodes that had `units` free in the snapshot.
    pub(super) fn had_room(&self, column: Column, units: i64) -> &[NodeId] {
        let (free, order) = &self.room_at_start[column];
        let order = order.get_or_init(|| {
            let mut order = Vec::from_iter(self.node_ids());
            order.sort_by_key(|&node| Reverse(free[node]));
            order
        });
        match order.last() {
            Some(&fullest) if free[fullest] >= units => order,
            _ => &order[..order.partition_point(|&node| free[node] >= units)],
        }
    }
}
