//! Stands in for the rows of pods that left while no replica watched. Nothing tells which pods those
//! were, so any workload that has been short of a Ready pod since the cordon may be missing one.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};

use super::outcome::{PROBATION, STEADILY_READY};
use crate::api::Workload;
use crate::cluster::{Cluster, Kind, Meta, Object, Pod, Uid};
use crate::forecast::owners;

/// The time of a cordon is that of its drainer's last write to the Node, which may be a later one.
const MARGIN: SignedDuration = SignedDuration::from_mins(10);

/// A workload that falls short later than this after the node was seen drained has its own reasons.
/// In a busy cluster, some workload is always starting a pod.
const SUSPICION: SignedDuration = SignedDuration::from_secs(60);

/// The controllers that were short of a Ready pod when the node was first seen drained. Each is
/// followed as a replacement would be, until it has been whole for long enough.
#[derive(Default)]
pub(super) struct ShortWorkloads {
    began: Option<Timestamp>,
    /// By the controller's UID.
    suspects: BTreeMap<String, Suspect>,
}

struct Suspect {
    /// As `Deployment shop/web`.
    name: String,
    last_short: Timestamp,
    is_awaited: bool,
}

impl ShortWorkloads {
    pub(super) fn awaited(&self) -> impl Iterator<Item = &String> {
        let awaited = self.suspects.values().filter(|suspect| suspect.is_awaited);
        awaited.map(|suspect| &suspect.name)
    }

    pub(super) fn has_suspects(&self) -> bool {
        !self.suspects.is_empty()
    }

    /// Without a time of the cordon, a pod of any age counts.
    pub(super) fn update(
        &mut self,
        cluster: &Cluster,
        cordoned_at: Option<Timestamp>,
        now: Timestamp,
    ) {
        let admits_more = now.duration_since(*self.began.get_or_insert(now)) < SUSPICION;
        if !admits_more && self.suspects.is_empty() {
            return;
        }
        for (uid, name) in short_workloads(cluster, cordoned_at.map(|time| time - MARGIN)) {
            if admits_more || self.suspects.contains_key(&uid) {
                let suspect = Suspect {
                    name,
                    last_short: now,
                    is_awaited: true,
                };
                self.suspects.insert(uid, suspect);
            }
        }
        self.suspects.retain(|_, suspect| {
            let whole_for = now.duration_since(suspect.last_short);
            suspect.is_awaited = whole_for < STEADILY_READY;
            whole_for < PROBATION
        });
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
