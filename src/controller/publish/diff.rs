//! The write that would make a stored report say what it should.

use super::naming;
use super::queue::{Priority, Wanted};
use super::write::{Target, Write};
use crate::api::{DrainReportStatus, Phase, Verdict};
use crate::controller::cache::{ReportCache, StoredReport};
use crate::controller::drain::Record;
use crate::controller::status::{RecordStatus, is_behind, keep_transition_times, shuts_gate};

pub(super) fn record<'a>(
    name: &str,
    record: &'a Record,
    status: &'a RecordStatus,
    reports: &'a ReportCache,
) -> Option<Wanted<'a>> {
    let (target, stored) = (Target::Report(name.to_owned()), reports.get(name));
    let own = reports.record(name, &record.drain);
    if own.is_none()
        && let Some(earlier) = stored.and_then(StoredReport::drain)
        && naming::archived(earlier, reports).is_none()
    {
        return Some(Wanted::new(target, Priority::First, || {
            let to = naming::archive_name(earlier, reports);
            Write::Archive {
                version: earlier.version(),
                stored: reports.get(&to).cloned(),
                to,
            }
        }));
    }
    if stored.is_some_and(|stored| stored.is_labelled && stored.has_status(status.digest)) {
        return None;
    }
    let write = move || put(status.with_rows(record), stored, own);
    Some(Wanted::new(target, priority(stored, &status.head), write))
}

pub(super) fn preview<'a>(
    name: &str,
    status: &'a DrainReportStatus,
    reports: &'a ReportCache,
) -> Wanted<'a> {
    let stored = reports.get(name);
    let priority = priority(stored, status).max(Priority::High);
    let write = move || put(status.clone(), stored, stored);
    Wanted::new(Target::Report(name.to_owned()), priority, write)
}

/// `previous` is the stored report, if it is about the same thing.
fn put(
    mut status: DrainReportStatus,
    stored: Option<&StoredReport>,
    previous: Option<&StoredReport>,
) -> Write {
    if let Some(previous) = previous.and_then(|stored| stored.status.as_ref()) {
        keep_transition_times(&mut status, &previous.conditions);
    }
    Write::Status {
        stored: stored.cloned(),
        status: Box::new(status),
    }
}

fn priority(stored: Option<&StoredReport>, new: &DrainReportStatus) -> Priority {
    let Some(old) = stored.and_then(|stored| stored.status.as_ref()) else {
        return Priority::First;
    };
    let is_no_longer_safe = old.verdict == Verdict::Safe && new.verdict != Verdict::Safe;
    let is_gate_shut = shuts_gate(&old.conditions, &new.conditions);
    let has_caught_up = is_behind(&old.conditions) && !is_behind(&new.conditions);
    if old.phase == Phase::Ended && new.phase != Phase::Ended {
        Priority::First
    } else if old.phase != new.phase || is_no_longer_safe || is_gate_shut || has_caught_up {
        Priority::High
    } else {
        Priority::Routine
    }
}
