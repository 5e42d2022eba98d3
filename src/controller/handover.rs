//! Picks a record up from the API server, after a restart or from another replica.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::journal::Span;
use super::record::Record;
use super::row::{Left, Row};
use super::status;
use crate::api::{Drain, DrainReportStatus, Fate, Outcome, PodReport, Summary};
use crate::cluster::Cluster;
use crate::source::watch::Version;

pub(super) fn version(drain: &Drain) -> Version {
    drain.node_resource_version.parse().unwrap_or_default()
}

/// Whether two cordon times show that the node was uncordoned in between.
pub(super) fn is_recordoned(earlier: &Drain, cordoned_at: Option<&Time>) -> bool {
    earlier
        .cordoned_at
        .as_ref()
        .zip(cordoned_at)
        .is_some_and(|(a, b)| b != a)
}

impl Record {
    /// Whether a stored record is of this drain. Replicas that saw the cordon itself agree on its
    /// version; one that found the node cordoned knows only a span in which the drain began.
    pub(super) fn is_same_drain(&self, stored: &Drain) -> bool {
        let could_be = (self.began.after + 1..self.until).contains(&version(stored))
            && (stored.ended_at.is_none() || self.began.after > 0)
            && !is_recordoned(stored, self.drain.cordoned_at.as_ref());
        stored.node_uid == self.drain.node_uid
            && (version(stored) == version(&self.drain) || could_be)
    }

    /// For a drain that this replica never saw open.
    pub(super) fn adopt(
        stored: &Drain,
        node_deleted: bool,
        until: Version,
        now: Timestamp,
    ) -> Self {
        let mut record = Self::new(stored.clone(), Span::at(version(stored)));
        record.unseen.inherited = true;
        record.is_forecast = true;
        record.until = until;
        if stored.ended_at.is_none() {
            record.end(until, node_deleted, now);
        }
        record
    }

    /// Merges a stored status in, so that no row that was written is lost.
    pub(super) fn absorb(&mut self, stored: DrainReportStatus, cluster: &Cluster, now: Timestamp) {
        let Some(drain) = &stored.drain else { return };
        self.told.update("", &stored, None);
        let knows_every_pod = self.unseen.knows_every_pod();
        self.unseen.absorb(&stored.gaps);
        self.flags.extend(stored.required_flags.iter().cloned());
        self.drain.node_resource_version = drain.node_resource_version.clone();
        self.drain.started_at = drain.started_at.clone();
        self.drain.phase_since = drain.phase_since.clone();
        self.drain.last_progress_at = drain
            .last_progress_at
            .clone()
            .or(self.drain.last_progress_at.take());
        if !self.is_open() && drain.ended_at.is_some() {
            self.drain.ended_at = drain.ended_at.clone();
        }
        (self.head.phase, self.head.conditions) = (stored.phase, stored.conditions);

        // Whether a pod that the stored record shows as present may have been evicted unseen.
        let was_exposed = drain.ended_at.is_none() || drain.node_deleted;
        let unseen_since = drain
            .last_progress_at
            .as_ref()
            .unwrap_or(&drain.started_at)
            .0;
        for report in stored.pods {
            let known = self.rows.remove(&report.uid);
            let row = match (known, &report.evicted_at) {
                (Some(mut known), None) => {
                    known.report.rescue_secret =
                        known.report.rescue_secret.or(report.rescue_secret);
                    known
                }
                (Some(known), Some(_)) if known.left.is_some() => merge(known, report),
                (known, Some(time)) => {
                    // A creation time is the server's, and may be a little behind ours.
                    let left = Some(Left::Unseen(time.0 - SignedDuration::from_secs(1)));
                    let present = known
                        .as_ref()
                        .filter(|k| k.report.outcome == Outcome::Present);
                    let row = graver(present, report);
                    let manifest = known.and_then(|known| known.manifest);
                    Row {
                        left,
                        manifest,
                        ..row
                    }
                }
                (None, None) if knows_every_pod => continue,
                (None, None) => {
                    let mut row = Row::new(report);
                    let stays = row.pod(cluster).is_some_and(|pod| !pod.meta.is_deleting());
                    let leaves =
                        row.report.outcome == Outcome::Present && row.report.fate != Fate::Stays;
                    if was_exposed && leaves && !stays {
                        row.evict(Left::Unseen(unseen_since), now);
                        self.drain.last_progress_at = row.report.evicted_at.clone();
                    }
                    row
                }
            };
            self.rows.insert(row.report.uid.clone(), row);
        }
        self.stored_summary = stored.omitted_pods.map(|_| stored.summary);
    }

    /// Keeps counting the pods whose rows the stored record had left out, and that are gone.
    pub(super) fn count_omitted(&mut self) {
        if let Some(stored) = self.stored_summary.take() {
            let held: Vec<_> = self.rows.values().map(|row| row.report.clone()).collect();
            self.shed = status::combine(stored, Summary::of(&held), |a, b| (a - b).max(0));
        }
    }
}

/// The forecast that was published stands, unless this replica has cause for a worse one: the
/// leader may die before the news reaches it.
fn graver(known: Option<&Row>, stored: PodReport) -> Row {
    let mut row = Row::new(stored.clone());
    if let Some(known) = known.filter(|known| known.basis.is_some()) {
        row.revise(known.report.clone());
        if row.report.verdict() <= stored.verdict() {
            row.report = stored;
        }
        row.basis = known.basis;
    }
    row
}

/// What followed the eviction is taken from whoever knows more.
fn merge(known: Row, stored: PodReport) -> Row {
    let mut report = graver(Some(&known), stored).report;
    let own = known.report;
    if report.outcome != Outcome::Replaced {
        report.outcome = own.outcome;
        report.replacement = own.replacement.or(report.replacement);
    }
    report.observed_fate = report.observed_fate.or(own.observed_fate);
    report.rescue_secret = report.rescue_secret.or(own.rescue_secret);
    Row { report, ..known }
}
