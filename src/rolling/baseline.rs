//! What every roll of a rehearsal starts from.

use std::sync::atomic::AtomicUsize;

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
    pub(super) ready_replicas: HashMap<ReplicaGroup, usize>,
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
            drains_played: AtomicUsize::new(0),
        }
    }

    pub(super) fn context(&self) -> Context<'a> {
        Context::new(self.snapshot, self.rules, self.now.into())
    }
}
