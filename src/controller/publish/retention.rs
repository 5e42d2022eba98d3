//! Which records are deleted, by age and by count. Past the count the mildest go first, so that an
//! autoscaler's harmless drains do not push out the one that lost a pod.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};

use super::naming;
use crate::api::{Drain, Verdict};
use crate::controller::cache::{ReportCache, StoredReport};
use crate::source::watch::Version;

#[derive(Clone, Copy)]
pub(crate) struct Retention {
    pub(crate) age: SignedDuration,
    pub(crate) count: usize,
}

impl Retention {
    /// Never one that may yet change.
    pub(super) fn expired(self, reports: &ReportCache, now: Timestamp) -> Vec<(&String, Version)> {
        let frozen = reports.iter().filter_map(|(name, stored)| {
            let drain = stored.drain()?;
            let age = drain.time_since_end(now)?;
            let is_frozen = stored.is_settled() || age > Drain::SETTLE_LIMIT;
            (is_frozen && !stored.is_deleting).then_some((age, drain, name, stored))
        });
        let mut frozen = Vec::from_iter(frozen);
        frozen.sort_by_key(|(age, drain, _, stored)| {
            (Reverse(harm_done(stored)), *age, Reverse(drain.version()))
        });
        let mut kept = 0;
        frozen.retain(|(age, drain, name, _)| {
            // While a record is being archived it is stored twice, and counts once.
            let counts = *age <= self.age && !naming::is_superseded(name, drain, reports);
            kept += usize::from(counts);
            *age > self.age || counts && kept > self.count
        });
        let expired = frozen.into_iter();
        expired
            .map(|(.., name, stored)| (name, stored.version))
            .collect()
    }
}

/// Whether it lost a pod that mattered, and then its verdict. With nothing evicted, that was only a
/// forecast.
fn harm_done(stored: &StoredReport) -> (bool, Verdict) {
    match stored.status.as_ref().filter(|status| status.has_evicted) {
        Some(status) => (
            status.lost.iter().any(|pod| !pod.disposable),
            status.verdict,
        ),
        None => (false, Verdict::Safe),
    }
}
