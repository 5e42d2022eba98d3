//! The latest status of each record.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::builder::{StatusBuilder, StatusSettings};
use super::{backlog, conditions, message, size};
use crate::api::{DrainReportStatus, Phase, Verdict};
use crate::assess;
use crate::controller::cache::{ClusterCache, Staleness, digest};
use crate::controller::drain::{Record, RecordId, Tracker};

pub(crate) struct RecordStatus {
    /// Without the rows, which the record itself holds.
    pub(crate) head: DrainReportStatus,
    pub(crate) digest: u64,
}

impl RecordStatus {
    pub(crate) fn with_rows(&self, record: &Record) -> DrainReportStatus {
        let mut status = self.head.clone();
        status.pods = record.pods().cloned().collect();
        assess::row::sort(&mut status.pods);
        assess::retrospect::withdraw_advice(&mut status);
        size::fit(&mut status);
        status
    }
}

/// What people act on, of one record.
#[derive(PartialEq)]
pub(super) struct Headline {
    record: RecordId,
    phase: Phase,
    verdict: Verdict,
    open_gates: Vec<String>,
}

/// The most that is different after a rebuild.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rebuilt {
    Same,
    Details,
    /// A phase, a verdict or a gate.
    Headline,
}

pub(crate) struct RecordStatuses {
    pub(super) settings: StatusSettings,
    /// Whether the last pass was so slow that the cluster may have moved on.
    pub(crate) is_behind: bool,
    by_record: BTreeMap<RecordId, RecordStatus>,
}

impl RecordStatuses {
    pub(crate) fn new(settings: StatusSettings) -> Self {
        Self {
            settings,
            is_behind: false,
            by_record: BTreeMap::new(),
        }
    }

    /// Why what is said of a drain in progress may be out of date.
    pub(super) fn staleness(&self, cache: &ClusterCache) -> Staleness {
        let mut staleness = cache.staleness();
        staleness.outages.extend(self.is_behind.then(backlog::gap));
        staleness
    }

    /// `None` until the record has been forecast.
    pub(crate) fn get(&self, record: &Record) -> Option<&RecordStatus> {
        self.by_record.get(&record.id)
    }

    pub(super) fn headline(&self, record: &Record) -> Option<Headline> {
        let head = &self.get(record)?.head;
        Some(Headline {
            record: record.id,
            phase: head.phase,
            verdict: head.verdict,
            open_gates: conditions::open_gates(&head.conditions)
                .map(String::from)
                .collect(),
        })
    }

    /// Builds the status of each record that `has_changed`.
    pub(crate) fn rebuild(
        &mut self,
        tracker: &Tracker,
        has_changed: impl Fn(RecordId) -> bool,
        cache: &ClusterCache,
        now: Timestamp,
    ) -> Rebuilt {
        self.by_record.retain(|id, _| tracker.get(*id).is_some());
        let (if_open, if_ended) = (self.staleness(cache), cache.staleness());
        let mut if_alone = self.staleness(cache);
        if_alone.outages.push(backlog::first_look_gap());
        let is_due = |record: &&Record| record.is_forecast() && has_changed(record.id);
        let mut rebuilt = Rebuilt::Same;
        for record in tracker.records().iter().filter(is_due) {
            let nodes = vec![record.drain.node.clone()];
            let mut builder = StatusBuilder::new(nodes, record.phase, message::of(record));
            builder.drain = Some(record.drain.clone());
            builder.add_record(record);
            let staleness = if record.is_forecast_alone() {
                &if_alone
            } else if record.is_open() {
                &if_open
            } else {
                &if_ended
            };
            let mut head = builder.build(&cache.cluster, staleness, &self.settings, now);
            let (digest, before) = (digest(&head), self.headline(record));
            head.pods = Vec::new();
            let old = self
                .by_record
                .insert(record.id, RecordStatus { head, digest });
            if before != self.headline(record) {
                rebuilt = Rebuilt::Headline;
            } else if old.is_some_and(|old| old.digest != digest) {
                rebuilt = rebuilt.max(Rebuilt::Details);
            }
        }
        rebuilt
    }
}
