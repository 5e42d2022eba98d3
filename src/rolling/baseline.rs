//! What every roll of a rehearsal starts from.

use std::sync::{Arc, atomic::AtomicUsize};

use foldhash::HashMap;
use jiff::Timestamp;

use super::observed::Observations;
use super::timing::Estimate;
use super::{ReplicaGroup, Seconds};
use crate::cluster::Snapshot;
use crate::forecast::{Context, Rules};
use crate::source::PastDrains;

pub(crate) struct Baseline<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) rules: &'a Rules,
    pub(super) now: Timestamp,
    pub(super) observations: Observations,
    ready_replicas: HashMap<ReplicaGroup, usize>,
    stateful_groups: HashMap<ReplicaGroup, Arc<[ReplicaGroup]>>,
    /// Counts the nodes that have been drained so far, in all rolls.
    pub(crate) drains_played: AtomicUsize,
}

impl<'a> Baseline<'a> {
    /// `node_seconds` is how long a drained node takes to be patched or replaced, if the user says.
    pub(crate) fn new(
        (snapshot, rules, now): (&'a Snapshot, &'a Rules, Timestamp),
        past_drains: &PastDrains,
        node_seconds: Option<i64>,
    ) -> Self {
        Self {
            snapshot,
            rules,
            now,
            observations: Observations::new(
                snapshot,
                past_drains,
                node_seconds.map(Seconds::exactly),
            ),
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

    pub(super) fn range_of(&self, estimate: Estimate) -> Seconds {
        let node_time = self.observations.node_time.seconds;
        estimate.range(node_time.most - node_time.least)
    }

    pub(super) fn context(&self) -> Context<'a> {
        Context::new(self.snapshot, self.rules, self.now.into())
    }
}
