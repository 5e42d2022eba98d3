//! Which drain a pod's departure belongs to, if any. The watch of nodes or of pods may run ahead
//! of the other, so this goes by versions, and not by the order of arrival.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::forcing;
use super::lifecycle::{Cause, End};
use super::record::Record;
use super::row::Left;
use super::unseen::replicas;
use crate::api::{Eviction, Outcome};
use crate::cluster::{Cluster, Kind, Meta, Object, Uid};
use crate::controller::cache::{ClusterCache, Departure, History};
use crate::controller::clock::Now;
use crate::forecast::owners;
use crate::source::watch::Version;

/// An eviction or a kill this shortly before the cordon belongs to the drain.
pub(super) const EARLY_EVICTION: Duration = Duration::from_secs(5);
/// How far the watch of nodes is taken to lag behind that of pods, at worst, without a fault.
const CORDON_DELAY: Duration = Duration::from_secs(2);
/// The scale-down that explains a deletion comes on another watch, and may come second.
pub(super) const OWNER_DELAY: Duration = Duration::from_millis(100);

/// The index of the record that a departure belongs in: the drain during which it happened, the one
/// that it came just before or, if it was only seen after the cordon, one that has a row to correct.
pub(super) fn record_for(
    departure: &Departure,
    records: &[Record],
    history: &History,
) -> Option<usize> {
    let of_node = (0..records.len()).filter(|&i| records[i].drain.node == departure.pod.node);
    let mut covering = (of_node.clone()).filter(|&i| covers(&records[i], departure, history));
    let has_row = |&i: &usize| {
        departure.span.after < records[i].until() && records[i].has_pod(&departure.uid())
    };
    (covering.clone())
        .rfind(|&i| departure.span.by > records[i].began.after)
        .or_else(|| covering.next())
        .or_else(|| of_node.clone().rfind(has_row))
}

/// Whether the pod left during this drain.
fn covers(record: &Record, departure: &Departure, history: &History) -> bool {
    let lead = record.noticed_at.saturating_duration_since(departure.seen);
    let is_early = departure.is_marked() && lead < EARLY_EVICTION;
    (departure.span.by > record.began.after || is_early) && !is_after(record, departure, history)
}

/// Whether the pod left after this drain was over. The pods of a deleted Node are collected after
/// it has gone, and are still the drain's. Those of a new Node with its name are not.
fn is_after(record: &Record, departure: &Departure, history: &History) -> bool {
    let (pod, span) = (&departure.pod, departure.span);
    match record.stage.end() {
        Some(End { version, cause }) if span.after >= version => match cause {
            Cause::Uncordoned => true,
            Cause::NodeDeleted { name_reused_at } => {
                let created = pod.meta.creation_timestamp.map(|time| Time(time.into()));
                let is_newer = (history.birth(&pod.meta.uid))
                    .map_or(created > record.drain.ended_at, |born| born > version);
                let is_collected =
                    departure.disruption == "DeletionByPodGC" && record.has_pod(&departure.uid());
                is_newer || name_reused_at.is_some_and(|at| span.after >= at) && !is_collected
            }
        },
        _ => false,
    }
}

/// Whether to wait a moment before judging a departure.
pub(super) fn must_wait(departure: &Departure, now: Instant) -> bool {
    !departure.is_marked()
        && departure.pod.meta.controller().is_some()
        && now - departure.seen < OWNER_DELAY
}

/// Whether a departure that no record has claimed may be part of a drain whose cordon is yet to come.
pub(super) fn may_precede_cordon(
    departure: &Departure,
    cache: &ClusterCache,
    now: Instant,
) -> bool {
    let window = match departure.is_marked() {
        true => EARLY_EVICTION,
        false => CORDON_DELAY,
    };
    now - departure.seen < window && !has_own_reason(departure, cache)
}

/// Enters a departure in its record, as an eviction, a kill, or no business of the drain's.
pub(super) fn enter(record: &mut Record, departure: &Departure, cache: &ClusterCache, now: Now) {
    let is_covered = covers(record, departure, &cache.history);
    let is_before_end = departure.span.is_exact() && departure.span.by < record.until();
    let Some(row) = record.rows.get_mut(&departure.uid()) else {
        return;
    };
    if !row.is_evicted() {
        if departure.pod.is_finished() {
            row.finish(&departure.pod);
        }
        let belongs_to_node = row.stays_unprotected() && !row.is_skipped_workload();
        // A static pod that is killed comes back as the same object.
        if belongs_to_node && departure.is_kill() {
            return;
        }
        // Some drainers evict the pods of DaemonSets. Any other deletion of one is its own affair.
        let is_own_affair = belongs_to_node && !departure.is_eviction();
        if !is_covered || is_own_affair || has_own_reason(departure, cache) {
            return row.withdraw();
        }
        if row.is_skipped_workload() {
            row.leave_unexpectedly("It left although the drainer skips it.");
        }
        if row.report.eviction == Eviction::Skipped && !departure.is_kill() {
            row.report.eviction = Eviction::Allowed;
        }
        if let Some(finding) = forcing::finding(&row.report, departure, cache) {
            row.mark_forced(finding);
        } else if !departure.is_marked() && !departure.span.is_exact() {
            record.history_gaps.note_unseen_departure(&row.report);
        }
        record.drain.last_progress_at = Some(Time(now.wall));
        row.was_ready = departure.pod.is_ready() || departure.is_kill();
    }
    row.note_workload(&departure.pod, &cache.cluster);
    row.keep_manifest(departure.manifest.as_ref());
    row.evict(Left::After(departure.last_intact), departure.time(now));
    if departure.is_kill() {
        row.mark_killed(&departure.disruption);
    } else if is_before_end && !row.may_hang() {
        row.unmark_killed();
    }
}

/// Whether something other than a drain explains a deletion. `kubectl drain --disable-eviction`
/// leaves no mark on a pod, so a deletion that nothing explains counts as an eviction.
///
/// The cause must come first: an eviction can itself end a Job.
pub(super) fn has_own_reason(departure: &Departure, cache: &ClusterCache) -> bool {
    if departure.is_marked() {
        return false;
    }
    let (meta, history, version) = (&departure.pod.meta, &cache.history, departure.span.after);
    let namespace = cache.cluster.object(Kind::Namespace, "", &meta.namespace);
    let namespace = namespace.map(|now| history.state_at(&now.meta().uid, version).unwrap_or(now));
    let dismissed_it = |link: &owners::Link| {
        let then = history.state_at(&link.reference.uid, version);
        match then.or(link.object()) {
            // At its deadline, a Job deletes its pods before it says why.
            Some(owner) => {
                link.object().is_some_and(is_past_deadline)
                    || dismisses_pods(owner, history, version)
            }
            None => link.is_dangling() && !may_be_yet_to_come(&link.reference.uid, meta, history),
        }
    };
    departure.pod.is_finished()
        || departure.is_preemption()
        || namespace.is_some_and(|namespace| namespace.meta().is_deleting())
        || (owners::chain(&cache.cluster, meta).iter()).any(dismissed_it)
}

/// Whether a missing owner may only be late. A new pod can reach us before its new owner does.
fn may_be_yet_to_come(owner: &Uid, pod: &Meta, history: &History) -> bool {
    history.birth(&pod.uid).is_some()
        && (history.earlier_states()).all(|(object, _)| object.meta().uid != *owner)
}

fn is_past_deadline(owner: &Object) -> bool {
    matches!(owner, Object::Job(job) if job.status.conditions.iter().any(|it| it.reason == "DeadlineExceeded"))
}

/// `owner` is as it was at `version`.
fn dismisses_pods(owner: &Object, history: &History, version: Version) -> bool {
    let was_larger = |(earlier, last): (&Object, Version)| {
        last < version
            && earlier.meta().uid == owner.meta().uid
            && replicas(earlier) > replicas(owner)
    };
    owner.meta().is_deleting()
        || matches!(owner, Object::Job(job) if job.has_ended() || job.spec.suspend)
        || history.earlier_states().any(was_larger)
}

/// Once a drain has ended, gives back the departures that came after that, for the next drain.
pub(super) fn release_later_departures(record: &mut Record, cache: &mut ClusterCache) {
    if !has_known_end(record) {
        return;
    }
    let (departures, history) = (&mut cache.departures, &cache.history);
    let is_later = |departure: &mut Departure| {
        departure.pod.node == record.drain.node && is_after(record, departure, history)
    };
    (departures.unclaimed).extend(departures.claimed.extract_if(.., is_later));
    remove_later_pods(record, cache);
}

/// Corrects a record's row for a pod whose departure belongs to another record.
pub(super) fn correct(record: &mut Record, departure: &Departure, cache: &ClusterCache) {
    if record.drain.node != departure.pod.node {
        return;
    }
    let is_later = is_after(record, departure, &cache.history);
    let is_earlier = departure.span.by <= record.began.after;
    match record.rows.get_mut(&departure.uid()) {
        Some(row) if is_later && row.is_evicted() => remove_later_pods(record, cache),
        Some(row) if is_earlier && row.report.outcome == Outcome::Present => row.withdraw(),
        _ => {}
    }
}

/// Takes out the arrivals and evictions that the history shows to be from after the drain's end.
pub(super) fn remove_later_pods(record: &mut Record, cache: &ClusterCache) {
    if !has_known_end(record) {
        return;
    }
    let (departures, history, until) = (&cache.departures, &cache.history, record.until());
    let left_later: HashMap<_, _> = (departures.unclaimed.iter().chain(&departures.claimed))
        .filter(|departure| departure.pod.node == record.drain.node)
        .map(|departure| (departure.uid(), is_after(record, departure, history)))
        .collect();
    let at_end = (history.reaches(until)).then(|| history.rewind(&cache.cluster, until));
    record.rows.retain(|uid, row| {
        let is_present = row.report.outcome == Outcome::Present;
        match left_later.get(uid) {
            Some(true) => row.unevict(),
            None if is_present && row.pod(&cache.cluster).is_some() => {}
            _ => return true,
        }
        let is_on_node =
            |cluster: &Cluster| (row.pod(cluster)).is_some_and(|pod| pod.node == record.drain.node);
        at_end.as_ref().is_none_or(is_on_node)
    });
}

/// A stored record can be resumed before this replica has seen its cordon, let alone its end.
fn has_known_end(record: &Record) -> bool {
    !record.is_open() && record.began.by < record.until()
}
