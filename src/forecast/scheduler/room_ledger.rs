//! The free room on the nodes that can take a pod. Nodes that no pod can tell apart are summed as
//! one group, so that a question visits only the nodes that have changed since the last one.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashMap;

use super::{cache::SchedulerCache, node_affinity, taints};
use crate::cluster::{
    Claim, Labels, List, Node, NodeId, NodeSelector, PersistentVolume, Pod, Shared, Snapshot,
    Taint, Text, Toleration,
};

const RESOURCES: [&str; 3] = ["cpu", "memory", "pods"];

/// The CPU, memory and pod slots of some nodes, in the scheduler's units.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Room {
    pub(crate) nodes: i128,
    pub(crate) free: [i128; 3],
    allocatable: [i128; 3],
}

/// The room for the one of some pods that has the least.
pub(crate) struct LeastRoom {
    pub(crate) room: Room,
    /// That pod, unless the others can go to the same nodes.
    pub(crate) pod: Option<Arc<Pod>>,
    /// Whether a pod asks for more than its nodes have free on average, or for a device.
    pub(crate) is_tight: bool,
}

/// All that decides which nodes a pod can go to, whichever pods run there.
#[derive(PartialEq, Eq, Hash)]
struct Reach {
    tolerations: List<Toleration>,
    node_selector: Labels,
    node_affinity: Option<Shared<NodeSelector>>,
    volume_affinities: Vec<Shared<NodeSelector>>,
}

struct Group {
    /// It has only the taints and the selected labels that the group's nodes share.
    like: Node,
    room: Room,
}

/// What one node adds to its group.
struct Entry {
    node: Arc<Node>,
    group: usize,
    room: Room,
}

#[derive(Default)]
pub(in crate::forecast) struct RoomLedger {
    /// The labels by which some pod or volume selects nodes.
    selected_keys: BTreeSet<Text>,
    groups: Vec<Group>,
    group_ids: HashMap<(Labels, Vec<Taint>), usize>,
    /// By node.
    entries: Vec<Option<Entry>>,
    /// The nodes whose entries are out of date.
    stale: Vec<NodeId>,
    /// How many groups have been tried for each, and those that passed.
    reached: HashMap<Reach, (usize, Vec<usize>)>,
}

impl Room {
    fn add(&mut self, other: &Self, times: i128) {
        self.nodes += times * other.nodes;
        for index in 0..RESOURCES.len() {
            self.free[index] += times * other.free[index];
            self.allocatable[index] += times * other.allocatable[index];
        }
    }

    /// How much is free of the resource that is scarcest, from 0 to 1.
    pub(crate) fn free_share(&self) -> f64 {
        let listed = (self.free.iter().zip(&self.allocatable)).filter(|(_, all)| **all > 0);
        let shares = listed.map(|(&free, &all)| free as f64 / all as f64);
        shares.fold(1.0, f64::min)
    }

    fn is_tight_for(&self, cache: &SchedulerCache, pod: &Pod) -> bool {
        let pod_info = cache.nodes.pod_info(&pod.spec);
        let asks_much = pod_info.amounts.iter().any(|amount| {
            match RESOURCES.iter().position(|name| amount.resource == *name) {
                Some(index) => i128::from(amount.units) * self.nodes > self.free[index],
                None => amount.resource != "ephemeral-storage",
            }
        });
        asks_much || !pod.spec.resource_claims.is_empty()
    }
}

impl RoomLedger {
    pub(in crate::forecast) fn new(cache: &SchedulerCache) -> Self {
        Self {
            selected_keys: selected_keys(cache.context.snapshot),
            stale: cache.node_ids().collect(),
            ..Self::default()
        }
    }

    pub(in crate::forecast) fn note_edits(&mut self, nodes: &[NodeId]) {
        self.stale.extend(nodes);
    }

    /// Ids past the last node are no longer in use.
    fn read_stale_nodes(&mut self, cache: &SchedulerCache) {
        let nodes = cache.context.snapshot.nodes();
        let columns = RESOURCES.map(|name| cache.nodes.column(name));
        if self.entries.len() < nodes.len() {
            self.entries.resize_with(nodes.len(), || None);
        }
        for id in std::mem::take(&mut self.stale) {
            let earlier = self.entries.get_mut(id).and_then(Option::take);
            if let Some(earlier) = &earlier {
                self.groups[earlier.group].room.add(&earlier.room, -1);
            }
            let Some(node) = nodes.get(id).filter(|node| !node.spec.unschedulable) else {
                continue;
            };
            let group = match earlier.filter(|earlier| Arc::ptr_eq(&earlier.node, node)) {
                Some(unchanged) => unchanged.group,
                None => self.group_of(node),
            };
            let room = Room {
                nodes: 1,
                free: columns.map(|column| cache.free(column, id).max(0).into()),
                allocatable: columns.map(|column| cache.nodes.allocatable[column][id].into()),
            };
            self.groups[group].room.add(&room, 1);
            let node = node.clone();
            self.entries[id] = Some(Entry { node, group, room });
        }
    }

    /// A label that names the node is left out, so a pod that is pinned to one reaches no group.
    fn group_of(&mut self, node: &Node) -> usize {
        let labels = (node.meta.labels.iter()).filter(|(key, value)| {
            self.selected_keys.contains(key) && !node.is_named_by(key, value)
        });
        let taints = node.spec.taints.iter().map(|taint| Taint {
            time_added: None,
            ..taint.clone()
        });
        let key = (labels.cloned().collect(), taints.collect());
        *self
            .group_ids
            .entry(key)
            .or_insert_with_key(|(labels, taints)| {
                let mut like = Node::default();
                like.meta.labels = labels.clone();
                like.spec.taints = taints.iter().cloned().collect();
                let room = Room::default();
                self.groups.push(Group { like, room });
                self.groups.len() - 1
            })
    }

    fn room_for(&mut self, snapshot: &Snapshot, pod: &Pod) -> Room {
        let spec = &*pod.spec;
        let reach = Reach {
            tolerations: spec.tolerations.clone(),
            node_selector: spec.node_selector.clone(),
            node_affinity: spec.required_nodes().cloned(),
            volume_affinities: volume_affinities(snapshot, pod).cloned().collect(),
        };
        let (tried, reached) = self.reached.entry(reach).or_default();
        for (id, Group { like, .. }) in self.groups.iter().enumerate().skip(*tried) {
            if taints::untolerated(spec, like).is_none()
                && node_affinity::matches(spec, like)
                && volume_affinities(snapshot, pod).all(|it| it.matches(&like.meta.labels, None))
            {
                reached.push(id);
            }
        }
        *tried = self.groups.len();
        let mut room = Room::default();
        for &id in &*reached {
            room.add(&self.groups[id].room, 1);
        }
        room
    }

    /// Pods that no open node can take are left out, since more room would not help them.
    pub(in crate::forecast) fn least_for<'p>(
        &mut self,
        cache: &SchedulerCache,
        pods: impl Iterator<Item = &'p Arc<Pod>>,
    ) -> Option<LeastRoom> {
        self.read_stale_nodes(cache);
        let rooms = pods.map(|pod| (self.room_for(cache.context.snapshot, pod), pod));
        let rooms = Vec::from_iter(rooms.filter(|(room, _)| room.nodes > 0));
        let &(room, pod) =
            (rooms.iter()).min_by(|(a, _), (b, _)| a.free_share().total_cmp(&b.free_share()))?;
        let is_for_all = rooms.iter().all(|(other, _)| *other == room);
        Some(LeastRoom {
            room,
            pod: (!is_for_all).then(|| pod.clone()),
            is_tight: (rooms.iter()).any(|(room, pod)| room.is_tight_for(cache, pod)),
        })
    }
}

fn volume_affinities<'s>(
    snapshot: &'s Snapshot,
    pod: &'s Pod,
) -> impl Iterator<Item = &'s Shared<NodeSelector>> {
    pod.spec.volumes.iter().filter_map(|volume| {
        let claim = snapshot.get::<Claim>(&pod.meta.namespace, volume.claim_name()?)?;
        let volume = snapshot.get::<PersistentVolume>("", claim.bound_volume()?)?;
        volume.spec.node_affinity.required.as_ref()
    })
}

fn selected_keys(snapshot: &Snapshot) -> BTreeSet<Text> {
    let specs = || (snapshot.cohorts()).map(|cohort| &snapshot.sample_of(cohort).spec);
    let of_pods = specs().filter_map(|spec| spec.required_nodes().map(|it| &**it));
    let of_volumes = (snapshot.all()).filter_map(PersistentVolume::required_nodes);
    let terms = (of_pods.chain(of_volumes)).flat_map(|it| &it.node_selector_terms);
    let required = terms.flat_map(|term| &term.match_expressions);
    let selected = specs().flat_map(|spec| spec.node_selector.iter().map(|(key, _)| key));
    let mut keys = BTreeSet::new();
    keys.extend(selected.chain(required.map(|it| &it.key)).cloned());
    keys
}
