//! Which report each record goes in. A record has its node's name, unless a later drain or a
//! user's preview has that.

use std::collections::BTreeSet;

use crate::api::Drain;
use crate::controller::cache::{ReportCache, StoredReport};
use crate::controller::drain::{Record, Tracker};

const MAX_NAME_BYTES: usize = 253;

/// Each record with the name of its report, the latest first.
pub(super) fn records<'a>(
    tracker: &'a Tracker,
    reports: &ReportCache,
) -> Vec<(String, &'a Record)> {
    let mut nodes = BTreeSet::new();
    let name = |record: &'a Record| {
        let drain = &record.drain;
        let is_latest = nodes.insert(&drain.node);
        let is_later =
            |other: &Drain| drain.ended_at.is_some() && other.version() > drain.version();
        let is_taken = (reports.get(&drain.node))
            .is_some_and(|stored| !stored.is_ours() || stored.drain().is_some_and(is_later));
        match is_latest && !is_taken && archived(drain, reports).is_none() {
            true => (drain.node.clone(), record),
            false => (archive_name(drain, reports), record),
        }
    };
    tracker.records().iter().rev().map(name).collect()
}

/// The reports that are not records, and are not about to be.
pub(crate) fn previews<'a>(
    tracker: &Tracker,
    reports: &'a ReportCache,
) -> impl Iterator<Item = (&'a String, &'a StoredReport)> + use<'a> {
    let taken = BTreeSet::from_iter(records(tracker, reports).into_iter().map(|(name, _)| name));
    reports.iter().filter(move |(name, stored)| {
        stored.drain().is_none() && !stored.is_deleting && !taken.contains(*name)
    })
}

/// The report that holds a drain under another name than its node's.
pub(super) fn archived<'a>(drain: &Drain, reports: &'a ReportCache) -> Option<&'a String> {
    let mut copies = reports.iter().filter(|(_, each)| each.is_record_of(drain));
    copies.find_map(|(name, _)| (*name != drain.node).then_some(name))
}

/// Whether a report has a node's name, and its record has been copied to a dated one.
pub(super) fn is_superseded(name: &str, drain: &Drain, reports: &ReportCache) -> bool {
    name == drain.node && archived(drain, reports).is_some()
}

/// `worker-1-20261225-48213` or, if somebody else's report has that name, the same with `-2`.
pub(super) fn archive_name(drain: &Drain, reports: &ReportCache) -> String {
    if let Some(name) = archived(drain, reports) {
        return name.clone();
    }
    let day = drain.started_at.0.strftime("%Y%m%d");
    let dated = format!("-{day}-{}", drain.node_resource_version);
    let suffixes = std::iter::once(dated.clone()).chain((2..).map(|n: u32| format!("{dated}-{n}")));
    // A record is created first, and given its status second.
    let is_free = |stored: &StoredReport| stored.is_labelled && stored.drain().is_none();
    (suffixes.map(|suffix| with_suffix(&drain.node, &suffix)))
        .find(|name| reports.get(name).is_none_or(is_free))
        .expect("there are more names than reports")
}

/// A valid object name, however long `name` is.
pub(crate) fn with_suffix(name: &str, suffix: &str) -> String {
    let kept = &name[..name.floor_char_boundary(MAX_NAME_BYTES.saturating_sub(suffix.len()))];
    format!("{}{suffix}", kept.trim_end_matches(['.', '-']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suffix_fits_and_never_follows_a_dot() {
        assert_eq!(with_suffix("worker-1", "-7"), "worker-1-7");
        let long = format!("{}.bb", "a".repeat(250));
        assert_eq!(with_suffix(&long, "-7"), format!("{}-7", "a".repeat(250)));
    }
}
