//! Stands in for the rows of pods that left while no replica watched. Nothing tells which pods those
//! were, so any workload that has been short of a Ready pod since the cordon may be missing one.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};

use crate::api::Workload;
use crate::cluster::{Cluster, Kind, Meta, Object, Pod, Uid};
use crate::forecast::owners;

/// An eviction can come just before its cordon, and times are whole seconds.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);

/// The controllers that were short of a Ready pod when the node was first seen drained, and have
/// been ever since. In a busy cluster, some other one is always starting a pod.
#[derive(Default)]
pub(super) struct ShortWorkloads(Option<BTreeMap<String, String>>);

impl ShortWorkloads {
    /// Each as `Deployment shop/web`.
    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(BTreeMap::values)
    }

    /// Without a time of the cordon, a pod of any age counts.
    pub(super) fn update(&mut self, cluster: &Cluster, cordoned_at: Option<Timestamp>) {
        let find = || short_workloads(cluster, cordoned_at.map(|time| time - MARGIN));
        match &mut self.0 {
            None => self.0 = Some(find()),
            Some(known) if known.is_empty() => {}
            Some(known) => {
                let still_short = find();
                known.retain(|uid, _| still_short.contains_key(uid));
            }
        }
    }
}

/// By the UID of the controller.
fn short_workloads(cluster: &Cluster, since: Option<Timestamp>) -> BTreeMap<String, String> {
    let mut short = BTreeMap::new();
    let mut note = |controller: &Uid, kind: Kind, meta: &Meta| {
        let owners = owners::list(cluster, meta);
        let workload = Workload::of(kind.name(), &meta.namespace, &meta.name, &owners);
        short.insert(controller.to_string(), workload.to_string());
    };
    let mut active: HashMap<&Uid, usize> = HashMap::default();
    for pod in cluster.all::<Pod>().filter(|pod| pod.is_active()) {
        let Some(controller) = pod.meta.controller() else {
            continue;
        };
        *active.entry(&controller.uid).or_default() += 1;
        let created = pod.meta.creation_timestamp.map(Timestamp::from);
        if !pod.is_ready()
            && !pod.belongs_to_node()
            && created >= since
            && !cluster.is_disposable(&pod.meta)
        {
            note(&controller.uid, Kind::Pod, &pod.meta);
        }
    }
    let sets = [
        Kind::ReplicaSet,
        Kind::ReplicationController,
        Kind::StatefulSet,
    ];
    for set in sets.into_iter().flat_map(|kind| cluster.objects(kind)) {
        let meta = set.meta();
        let wanted = replicas(set).unwrap_or_default() as usize;
        let has = active.get(&meta.uid).copied().unwrap_or_default();
        if has < wanted && !meta.is_deleting() && !cluster.is_disposable(meta) {
            note(&meta.uid, set.kind(), meta);
        }
    }
    short
}

/// How many pods a set wants.
pub(super) fn replicas(owner: &Object) -> Option<i32> {
    match owner {
        Object::ReplicaSet(set) | Object::ReplicationController(set) => Some(set.replicas()),
        Object::StatefulSet(set) => Some(set.replicas()),
        _ => None,
    }
}
