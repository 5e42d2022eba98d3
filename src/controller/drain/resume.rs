//! Picks a record up from the API server, after a restart or from another replica.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::gaps::{self, HistoryGaps};
use super::lifecycle::{Cause, End, Stage};
use super::record::{Record, RecordId};
use super::row::{Left, Row, needed_gaps};
use super::{timeline, trigger};
use crate::api::{Drain, DrainReportStatus, Fate, Outcome, PodReport, Reason};
use crate::assess;
use crate::cluster::{Cluster, Node};
use crate::controller::cache::{ClusterCache, Span};
use crate::controller::clock::Now;

/// Whether two cordon times show that the node was uncordoned in between.
pub(super) fn is_recordoned(earlier: &Drain, cordoned_at: Option<&Time>) -> bool {
    (earlier.cordoned_at.as_ref().zip(cordoned_at)).is_some_and(|(then, now)| then != now)
}

/// Whether a stored record is of this drain. Replicas that saw the cordon itself agree on its
/// version; one that found the node cordoned knows only a span in which the drain began.
pub(super) fn is_same_drain(record: &Record, stored: &Drain) -> bool {
    let could_be = (record.began.after + 1..record.until()).contains(&stored.version())
        // A replica that has just started cannot rule out an earlier drain by versions.
        && (record.began.after > 0 || stored.ended_at.is_none() || is_same_cordon(record, stored))
        && !is_recordoned(stored, record.drain.cordoned_at.as_ref());
    let is_reopened = stored.ended_at.is_none() && follows_flap(record, stored);
    stored.node_uid == record.drain.node_uid
        && stored.without_cordon == record.drain.without_cordon
        && (stored.version() == record.drain.version() || could_be || is_reopened)
}

/// Whether the record's taint may be a stored drain's, back again. This replica then missed the
/// false start that the stored record began with.
pub(super) fn follows_flap(record: &Record, stored: &Drain) -> bool {
    stored.node_uid == record.drain.node_uid
        && stored.mark().is_some()
        && stored.mark() == record.drain.mark()
        && stored.version() < record.drain.version()
        && (record.is_open() || record.is_false_start() && stored.first_eviction_at.is_none())
}

/// Whether the record is of flaps that a stored record has too, under another version. Stored times
/// are cut to whole seconds.
pub(super) fn is_false_start_within(record: &Record, stored: &Drain) -> bool {
    let began = record.drain.started_at.0.as_second();
    let ended = stored.ended_at.as_ref().map(|end| end.0.as_second() + 1);
    record.is_false_start() && follows_flap(record, stored) && Some(began) <= ended
}

/// Whether a stored record that has ended is surely of this drain, under another version.
pub(super) fn is_unmerged_copy(record: &Record, stored: &Drain) -> bool {
    stored.version() != record.drain.version()
        && is_same_drain(record, stored)
        && is_same_cordon(record, stored)
}

/// Cordon times are whole seconds, so an equal one is proof only if the stored drain outlasted it.
/// A drain that is known by a taint alone has no such time.
fn is_same_cordon(record: &Record, stored: &Drain) -> bool {
    let times = stored.cordoned_at.as_ref().zip(stored.ended_at.as_ref());
    stored.cordoned_at == record.drain.cordoned_at
        && times.is_some_and(|(start, end)| end.0.duration_since(start.0).as_secs() > 1)
}

/// An empty record for a stored drain that was over before this replica watched.
pub(super) fn adopt(id: RecordId, stored: &Drain, cache: &ClusterCache, now: Now) -> Record {
    let version = cache.nodes_version;
    let node = cache.cluster.get::<Node>("", &stored.node);
    let is_deleted = match stored.ended_at {
        Some(_) => stored.node_deleted,
        None => node.is_none_or(|node| node.meta.uid != stored.node_uid),
    };
    let name_reused_at = node.map(|_| version);
    let cause = match is_deleted {
        true => Cause::NodeDeleted { name_reused_at },
        false => Cause::Uncordoned,
    };
    let mut record = Record::new(id, stored.clone(), Span::at(stored.version()), now.instant);
    (record.stage, record.history_gaps) = (Stage::Open, HistoryGaps::inherited());
    record.end(End { version, cause }, now.wall);
    record
}

/// Merges a stored status in, so that no row that was written is lost.
pub(super) fn merge(
    record: &mut Record,
    stored: &DrainReportStatus,
    cluster: &Cluster,
    now: Timestamp,
) {
    let Some(drain) = &stored.drain else { return };
    let knows_every_pod = record.history_gaps.knows_every_pod();
    record.history_gaps.merge_stored(&stored.gaps);
    record.flags.extend(stored.required_flags.iter().cloned());
    if record.drainer.is_none() {
        (record.drainer, record.findings) = (stored.drainer.clone(), stored.findings.clone());
    }
    record.phase = stored.phase;
    record.stored_summary = stored.omitted_pods.map(|_| stored.summary);
    merge_drain(&mut record.drain, drain);
    trigger::merge(record, drain, stored.phase);

    // Whether a pod that the stored record shows as present may have left unseen.
    let was_exposed = drain.ended_at.is_none() || drain.node_deleted;
    let has_yet_to_leave =
        |pod: &PodReport| pod.outcome == Outcome::Present && pod.fate != Fate::Stays;
    if !was_exposed && !stored.pods.iter().any(has_yet_to_leave) {
        record.history_gaps.note_complete();
    }
    let unseen_since = drain.last_progress_at.as_ref().unwrap_or(&drain.started_at);
    for report in &stored.pods {
        let from_store = || {
            let mut row = Row::new(report.clone());
            let gaps = stored.gaps.iter().filter(|gap| gap.kind != gaps::KIND);
            row.gaps = needed_gaps(report, gaps);
            row
        };
        // This replica first saw it dead, so its own forecast is of a pod that had finished.
        let saw_it_only_after_its_kill = |known: &Row| {
            let is_killed = known.pod(cluster).is_some_and(|pod| pod.was_killed());
            is_killed && known.report.fate == Fate::Finished && report.fate != Fate::Finished
        };
        let known = record.rows.remove(&report.uid);
        let must_have = !knows_every_pod || known.is_some();
        let known = known.filter(|known| !saw_it_only_after_its_kill(known));
        let row = match (known, &report.evicted_at) {
            (Some(mut known), None) => {
                let secret = &mut known.report.rescue_secret;
                *secret = secret.take().or(report.rescue_secret.clone());
                known
            }
            (Some(known), Some(_)) if known.left.is_some() => merge_evicted(known, report),
            (known, Some(evicted_at)) => {
                let mut row = from_store();
                // A creation time is the server's, and may be a little behind ours.
                row.left = Some(Left::Unseen(evicted_at.0 - SignedDuration::from_secs(1)));
                if let Some(known) = known {
                    if known.report.outcome == Outcome::Present {
                        row.report = worse_of(&known, report);
                        row.checkpoint = known.checkpoint;
                    }
                    row.manifest = known.manifest;
                }
                row
            }
            (None, None) if !must_have => continue,
            (None, None) => {
                let mut row = from_store();
                if was_exposed && evict_if_gone(&mut row, cluster, unseen_since.0, now) {
                    record.drain.last_progress_at = Some(Time(now));
                    record.history_gaps.note_unseen_departure(&row.report);
                }
                row
            }
        };
        record.rows.insert(report.uid.clone(), row);
    }
}

fn merge_drain(own: &mut Drain, stored: &Drain) {
    own.node_resource_version = stored.node_resource_version.clone();
    if !stored.node_labels.is_empty() {
        own.node_labels.clone_from(&stored.node_labels);
    }
    own.started_at = stored.started_at.clone();
    own.phase_since = stored.phase_since.clone();
    own.last_progress_at = (stored.last_progress_at.clone()).or(own.last_progress_at.take());
    if own.ended_at.is_some() && stored.ended_at.is_some() {
        own.ended_at = stored.ended_at.clone();
    }
    timeline::merge(own, stored);
}

/// For a pod that was present when its record was stored. Returns whether it has left since.
fn evict_if_gone(row: &mut Row, cluster: &Cluster, since: Timestamp, now: Timestamp) -> bool {
    let pod = row.pod(cluster);
    let killed = pod.filter(|pod| pod.was_killed() && row.report.fate != Fate::Finished);
    let has_left = killed.is_some() || pod.is_none_or(|pod| pod.meta.is_deleting());
    if !has_left || row.report.outcome != Outcome::Present || row.stays_unprotected() {
        return false;
    }
    row.evict(Left::Unseen(since), now);
    if let Some(pod) = killed {
        row.mark_killed(&pod.state.disruption);
    }
    true
}

/// The forecast that was published stands, unless this replica has cause for a worse one: the
/// leader may die before the cause reaches it.
fn worse_of(known: &Row, stored: &PodReport) -> PodReport {
    let mut revised = Row::new(stored.clone());
    if known.checkpoint.is_some() || known.report.has_finding(Reason::KilledWithNode) {
        revised.revise_report(known.report.clone());
    }
    match assess::row::verdict(&revised.report) > assess::row::verdict(stored) {
        true => revised.report,
        false => stored.clone(),
    }
}

/// Both replicas saw it leave. What followed is taken from whoever knows more.
fn merge_evicted(mut known: Row, stored: &PodReport) -> Row {
    if known.has_job_result() {
        return known;
    }
    let merged = worse_of(&known, stored);
    let own = std::mem::replace(&mut known.report, merged);
    let report = &mut known.report;
    if report.outcome != Outcome::Replaced {
        report.outcome = own.outcome;
        report.replacement = own.replacement.or(report.replacement.take());
    }
    report.observed_fate = report.observed_fate.or(own.observed_fate);
    report.rescue_secret = report.rescue_secret.take().or(own.rescue_secret);
    known
}
