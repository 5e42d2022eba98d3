//! Gathers the writes that are wanted, and takes in how each went.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use tracing::info;

use super::events::{EmittedEvents, NewEvent};
use super::queue::{Priority, Queue, Wanted};
use super::rescue::Rescue;
use super::retention::Retention;
use super::write::{Done, Target, Write, WriteError};
use super::{diff, naming};
use crate::api::{Drain, DrainReportStatus};
use crate::controller::cache::{ReportCache, StoredReport, digest};
use crate::controller::clock::Now;
use crate::controller::drain::{Record, RecordId, Tracker};
use crate::controller::metrics::Metrics;
use crate::controller::notice::NoticeKeeper;
use crate::controller::status::{
    Previews, RecordStatuses, only_shuts_gates, opens_gate, shuts_gate,
};

/// By then a standby knows that the leader has not simply died before writing a record.
const STANDBY_KEEPS: SignedDuration = SignedDuration::from_mins(10);

pub(crate) struct Publisher {
    queue: Queue,
    pub(crate) notice: NoticeKeeper,
    retention: Retention,
    metrics: Arc<Metrics>,
    is_rescue_on: bool,
    is_leader: bool,
    /// Whether a stored report has a gate open that should be shut, and cannot be written.
    pub(crate) cannot_shut_gate: bool,
    /// Only while it leads.
    rescue: Option<Rescue>,
    emitted: BTreeMap<RecordId, EmittedEvents>,
    /// The records that this replica has written during its present term, and so knows best.
    written: BTreeSet<RecordId>,
}

impl Publisher {
    pub(crate) fn new(retention: Retention, is_rescue_on: bool, metrics: Arc<Metrics>) -> Self {
        Self {
            queue: Queue::default(),
            notice: NoticeKeeper::default(),
            retention,
            metrics,
            is_rescue_on,
            is_leader: false,
            cannot_shut_gate: false,
            rescue: None,
            emitted: BTreeMap::new(),
            written: BTreeSet::new(),
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.queue.in_flight.is_empty()
    }

    pub(crate) fn is_writing(&self, report: &str) -> bool {
        let target = Target::Report(report.to_owned());
        self.queue.in_flight.contains(&target)
    }

    pub(crate) fn has_written(&self, record: &Record) -> bool {
        self.written.contains(&record.id)
    }

    /// When this replica starts or stops leading: another may write anything meanwhile.
    pub(crate) fn set_leader(&mut self, is_leader: bool) {
        self.is_leader = is_leader;
        self.cannot_shut_gate = false;
        self.written.clear();
        self.notice.forget_warnings();
        self.rescue = (is_leader && self.is_rescue_on).then(Rescue::default);
    }

    /// Gives the writes that start now, and whether any is left waiting. Unless `is_steady`, a
    /// status with an open gate is written only to shut another.
    pub(crate) fn start_writes(
        &mut self,
        tracker: &Tracker,
        statuses: &RecordStatuses,
        previews: &Previews,
        reports: &ReportCache,
        is_steady: bool,
        now: Now,
    ) -> (Vec<(Target, Write)>, bool) {
        let records = naming::records(tracker, reports);
        let of_records = records.iter().filter_map(|(name, record)| {
            let status = statuses.get(record)?;
            Some((diff::record(name, record, status, reports)?, &status.head))
        });
        let of_previews = previews
            .unwritten()
            .filter(|(name, _)| records.iter().all(|(taken, _)| taken != *name))
            .map(|(name, status)| (diff::preview(name, status, reports), status));
        let of_reports = Vec::from_iter(of_records.chain(of_previews));
        self.cannot_shut_gate = of_reports.iter().any(|(wanted, status)| {
            self.queue.keeps_failing(&wanted.target)
                && shuts_gate(stored_conditions(wanted, reports), &status.conditions)
        });
        let (allowed, held): (Vec<_>, Vec<_>) = of_reports
            .into_iter()
            .partition(|(wanted, status)| is_steady || is_cautious(status, wanted, reports));

        let mut wanted = Vec::from_iter(allowed.into_iter().map(|(wanted, _)| wanted));
        if let Some(rescue) = &mut self.rescue {
            wanted.extend(rescue.wanted(tracker, reports, now.instant));
        }
        for (name, version) in self.retention.expired(reports, now.wall) {
            let target = Target::Report(name.clone());
            let write = move || Write::Expire(version);
            if wanted.iter().all(|other| other.target != target) {
                wanted.push(Wanted::new(target, Priority::Routine, write));
            }
        }
        if let Some((make_spec, version)) = self.notice.unwritten() {
            let write = move || {
                let mut spec = make_spec();
                spec.as_of = Some(Time(now.wall));
                Write::Notice { spec, version }
            };
            wanted.push(Wanted::new(Target::Notice, Priority::Routine, write));
        }
        let count = wanted.len() + held.len();
        let started = self.queue.start(wanted, now.instant);
        let is_any_waiting = started.len() < count;
        (started, is_any_waiting)
    }

    /// Takes in how a write went. Gives the Events that follow from it.
    pub(crate) fn finish_write(
        &mut self,
        target: &Target,
        result: Result<Done, WriteError>,
        tracker: &mut Tracker,
        reports: &mut ReportCache,
        now: Instant,
    ) -> Vec<NewEvent> {
        self.queue.finish(target, result.as_ref().err(), now);
        let (name, mut events) = (target.name(), Vec::new());
        match (result, &mut self.rescue) {
            (Ok(Done::Status { mut stored, status }), _) => {
                // An older CRD prunes fields. Writing them again and again would not help.
                if let Some(kept) = &mut stored.status {
                    kept.digest = digest(&status);
                }
                if let Some(record) = tracker.record_in(&stored) {
                    self.written.insert(record.id);
                    let emitted = self.emitted.entry(record.id).or_default();
                    events = emitted.announce(name, &status, record, &self.metrics);
                }
                reports.written(name, stored);
            }
            (Ok(Done::Archived { to, stored }), _) => {
                info!("Moved the earlier drain of {name} to {to}");
                reports.written(&to, stored);
            }
            (Ok(Done::Expired), _) => {
                info!("Deleted the old record {name}");
                if let Some(stored) = reports.deleted(name) {
                    self.report_deleted(&stored, tracker, reports, now);
                }
            }
            (Ok(Done::Notice(stored)), _) => self.notice.written(stored),
            (Ok(Done::OwnerSecret(owner)), Some(rescue)) => rescue.owner_written(name, owner),
            (Ok(Done::RescueSecret(pod)), Some(rescue)) => {
                tracker.set_rescue_secret(&pod.uid, name);
                rescue.saved(pod);
            }
            (Ok(Done::SecretDeleted), Some(rescue)) => rescue.deleted(name),
            _ => {}
        }
        events
    }

    /// Takes note of a status that another replica wrote, so that its Events are not sent again.
    pub(crate) fn resumed(&mut self, record: RecordId, status: &DrainReportStatus) {
        self.emitted.entry(record).or_default().assume(status);
    }

    /// A record that is deleted after its end stays deleted. An open one is written again.
    pub(crate) fn report_deleted(
        &mut self,
        deleted: &StoredReport,
        tracker: &mut Tracker,
        reports: &ReportCache,
        now: Instant,
    ) {
        let Some((drain, record)) = deleted.drain().zip(tracker.record_in(deleted)) else {
            return;
        };
        if reports.iter().any(|(_, other)| other.is_record_of(drain)) {
            return;
        }
        let id = record.id;
        if !record.is_open() && drain.ended_at.is_some() {
            tracker.forget(id);
        } else {
            tracker.clear_rescue_secrets(id);
        }
        if let Some(rescue) = &mut self.rescue {
            rescue.report_deleted(id, now);
        }
    }

    /// Freezes the records that are settled and stored, by forgetting them.
    pub(crate) fn forget_settled(
        &mut self,
        tracker: &mut Tracker,
        statuses: &RecordStatuses,
        reports: &ReportCache,
        now: Timestamp,
    ) {
        let is_stored = |name: &str, record: &Record| {
            let stored = reports.record(name, &record.drain);
            let age = record.drain.time_since_end(now);
            if !self.is_leader {
                return age > Some(STANDBY_KEEPS) || stored.is_some_and(StoredReport::is_settled);
            }
            let is_rescuing = self.rescue.iter().any(|each| each.has_unsaved(record));
            (stored.zip(statuses.get(record)))
                .is_some_and(|(each, own)| each.has_status(own.digest))
                && (!is_rescuing || age > Some(Drain::SETTLE_LIMIT))
        };
        let mut settled = naming::records(tracker, reports);
        settled.retain(|(name, record)| tracker.is_settled(record, now) && is_stored(name, record));
        for id in Vec::from_iter(settled.into_iter().map(|(_, record)| record.id)) {
            tracker.forget(id);
        }
        self.emitted.retain(|id, _| tracker.get(*id).is_some());
        self.written.retain(|id| tracker.get(*id).is_some());
    }
}

fn stored_conditions<'a>(wanted: &Wanted, reports: &'a ReportCache) -> &'a [Condition] {
    let stored = reports.get(wanted.target.name());
    let status = stored.and_then(|stored| stored.status.as_ref());
    status.map_or(&[], |status| &status.conditions)
}

fn is_cautious(status: &DrainReportStatus, wanted: &Wanted, reports: &ReportCache) -> bool {
    !opens_gate(status) || only_shuts_gates(stored_conditions(wanted, reports), &status.conditions)
}
