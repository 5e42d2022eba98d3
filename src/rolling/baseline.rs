//! What every roll of a rehearsal starts from.

use std::sync::{Arc, atomic::AtomicUsize};

use foldhash::HashMap;
use jiff::Timestamp;

use super::{ReplicaGroup, Seconds};
use crate::cluster::Snapshot;
use crate::forecast::{Context, Rules};

pub(crate) struct Baseline<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) rules: &'a Rules,
    pub(super) now: Timestamp,
    /// How long a drained node takes to be patched or replaced.
    pub(super) node_work: Seconds,
    ready_replicas: HashMap<ReplicaGroup, usize>,
    stateful_groups: HashMap<ReplicaGroup, Arc<[ReplicaGroup]>>,
    /// Counts the nodes that have been drained so far, in all rolls.
    pub(crate) drains_played: AtomicUsize,
}

impl<'a> Baseline<'a> {
    pub(crate) fn new(
        (snapshot, rules, now): (&'a Snapshot, &'a Rules, Timestamp),
        node_work: Seconds,
    ) -> Self {
        Self {
            snapshot,
            rules,
            now,
            node_work,
            ready_replicas: ReplicaGroup::count_ready(snapshot),
            stateful_groups: ReplicaGroup::stateful_groups(snapshot),
            drains_played: AtomicUsize::new(0),
        }
    }

    /// The group, with the StatefulSets that stand in for it.
    pub(super) fn with_other_sets<'g>(&'g self, group: &'g ReplicaGroup) -> &'g [ReplicaGroup] {
        let all = self.stateful_groups.get(group);
        all.map_or(std::slice::from_ref(group), |all| all)
    }

    pub(super) fn ready_before(&self, group: &ReplicaGroup) -> usize {
        self.ready_replicas.get(group).copied().unwrap_or(0)
    }

    pub(super) fn context(&self) -> Context<'a> {
        Context::new(self.snapshot, self.rules, self.now.into())
    }
}
