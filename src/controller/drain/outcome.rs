//! What became of the pods that left: whether each was replaced, and whether its forecast held.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::job;
use super::lifecycle::{Cause, End};
use super::replacement::{self, Matcher};
use super::row::{Row, set_finding};
use crate::api::{Fate, Finding, Outcome, PodReport, Reason};
use crate::cluster::{Cluster, Coverage, Kind, Pod, Taint};
use crate::controller::cache::ClusterCache;
use crate::forecast::wants_replacement;

/// How long a replacement may go unmade or unscheduled before it counts as stranded.
const PATIENCE: SignedDuration = SignedDuration::from_secs(60);
/// How long an unknown controller, or a Job that is backing off, may take to make one.
const LONG_PATIENCE: SignedDuration = SignedDuration::from_mins(11);
/// How long a replacement that has restarted must stay Ready before it counts.
pub(super) const STEADILY_READY: SignedDuration = SignedDuration::from_secs(15);
/// Once a replacement has been Ready for this long, its troubles are no longer the drain's.
pub(super) const PROBATION: SignedDuration = SignedDuration::from_mins(10);

/// An evicted pod, and the end of its drain.
pub(super) struct Evicted<'a> {
    pub(super) row: &'a mut Row,
    pub(super) end: Option<End>,
}

/// Takes the rows of all records at once. `draining` are the nodes that are being drained.
pub(super) fn track(
    mut evicted: Vec<Evicted>,
    cache: &ClusterCache,
    draining: &[String],
    now: Timestamp,
) {
    for Evicted { row, .. } in &mut evicted {
        reopen_if_relapsed(row, &cache.cluster, now);
    }
    let mut matcher = Matcher::new(evicted.iter().map(|each| &*each.row), cache);
    evicted.retain(|each| is_pending(each.row, now));
    evicted.sort_by_key(|each| each.row.left);
    for Evicted { row, .. } in &mut evicted {
        matcher.assign(row);
    }

    let observe = |each: &mut Evicted| observe(each, cache, draining, now);
    for index in 0..evicted.len() {
        let mut observed = observe(&mut evicted[index]);
        if let Some(other) = observed.and_then(|fate| better_match(&evicted, index, fate))
            && let Ok([a, b]) = evicted.get_disjoint_mut([index, other])
        {
            std::mem::swap(&mut a.row.report.replacement, &mut b.row.report.replacement);
            b.row.report.observed_fate = observe(b).or(b.row.report.observed_fate);
            observed = observe(a);
        }
        let report = &mut evicted[index].row.report;
        // A replacement that finds another node in the end was only late.
        if (report.observed_fate, observed) == (Some(Fate::Stranded), Some(Fate::Moves)) {
            report.observed_fate = None;
            report
                .findings
                .retain(|finding| finding.reason != Reason::ReplacementStranded);
        }
        report.observed_fate = report.observed_fate.or(observed);
    }
    for Evicted { row, .. } in &mut evicted {
        explain_if_stranded(&mut row.report, &cache.cluster);
    }
}

/// Says why, once. The scheduler's message changes with every node that comes or goes.
fn explain_if_stranded(pod: &mut PodReport, cluster: &Cluster) {
    let is_waiting = pod.outcome == Outcome::AwaitingReplacement;
    if !is_waiting
        || pod.observed_fate != Some(Fate::Stranded)
        || pod.has_finding(Reason::ReplacementStranded)
    {
        return;
    }
    let (message, subject) = match replacement::current(pod, cluster) {
        Some(successor) if !successor.node.is_empty() => return,
        Some(successor) => {
            let name = &successor.meta.name;
            let message = match successor.state.scheduler_message.as_str() {
                "" => format!("Its replacement {name} was not scheduled."),
                why => format!("Its replacement {name} was not scheduled. The scheduler: {why}"),
            };
            (message, format!("Pod {name}"))
        }
        None => {
            let Some(owner) = pod.owners.first() else {
                return;
            };
            let owner = format!("{} {}", owner.kind, owner.name);
            (format!("{owner} made no replacement."), owner)
        }
    };
    let remedy = format!("Supply what it lacks. The Events of {subject} have the latest.");
    let finding = Finding::new(Reason::ReplacementStranded, message, remedy);
    set_finding(pod, finding);
}

/// Whether an evicted pod's outcome is still to come. One that was forecast `Lost` and is `Gone` is
/// watched a little longer, in case its owner replaces it after all.
pub(super) fn is_pending(row: &Row, now: Timestamp) -> bool {
    match row.report.outcome {
        Outcome::Replaced => false,
        Outcome::Gone => {
            let is_recent = (row.gone_at).is_some_and(|at| now.duration_since(at) < PATIENCE * 2);
            let may_change = row.report.fate == Fate::Lost || row.report.job().is_some();
            is_recent && may_change && row.report.observed_fate.is_none()
        }
        _ => true,
    }
}

/// A replacement that was Ready and no longer is must be waited for again. One that is deleted is
/// the business of whoever deleted it.
fn reopen_if_relapsed(row: &mut Row, cluster: &Cluster, now: Timestamp) {
    let evicted_at = row.report.evicted_at.as_ref().map(|at| at.0);
    let since = row.ready_since.or(evicted_at);
    if row.report.outcome == Outcome::Replaced
        && since.is_some_and(|since| now.duration_since(since) < PROBATION)
        && let Some(pod) = replacement::named(&row.report, cluster)
        && !pod.meta.is_deleting()
        && !is_working(pod)
    {
        (row.report.outcome, row.ready_since) = (Outcome::AwaitingReplacement, None);
        (row.report.replacement.iter_mut()).for_each(|known| known.ready_at = None);
    }
}

fn is_working(pod: &Pod) -> bool {
    pod.is_ready() || pod.state.phase == "Succeeded" && !pod.was_killed()
}

/// Replicas are interchangeable. Where one was to move and another to be stranded, the pod that
/// moved is credited to the one that was to move.
fn better_match(evicted: &[Evicted], index: usize, observed: Fate) -> Option<usize> {
    let report = &evicted[index].row.report;
    let has_identity = (report.owners.first()).is_none_or(|owner| owner.kind == "StatefulSet");
    if has_identity || observed == report.fate || report.observed_fate.is_some() {
        return None;
    }
    let mut reports = evicted.iter().map(|each| &each.row.report);
    reports.position(|other| {
        (other.fate, other.observed_fate) == (observed, None)
            && (&other.namespace, &other.owners) == (&report.namespace, &report.owners)
    })
}

/// Brings a row's outcome up to date, and gives its real fate if that is plain by now.
fn observe(
    each: &mut Evicted,
    cache: &ClusterCache,
    draining: &[String],
    now: Timestamp,
) -> Option<Fate> {
    let successor = replacement::current(&each.row.report, &cache.cluster);
    let placed = successor.and_then(|pod| placement(each, pod, draining));
    let row = &mut *each.row;
    if let (Some(known), Some(pod)) = (&mut row.report.replacement, successor) {
        known.node = Some(pod.node.to_string()).filter(|node| !node.is_empty());
    }
    row.ready_since = (successor.filter(|pod| is_working(pod))).and(row.ready_since.or(Some(now)));
    if row.pod(&cache.cluster).is_some() {
        return placed;
    }

    let waited = now.duration_since(*row.gone_at.get_or_insert(now));
    let report = &mut row.report;
    let has_proved_itself = |pod: &Pod| {
        let is_steady = |since| now.duration_since(since) >= STEADILY_READY;
        (row.ready_since)
            .is_some_and(|since| pod.state.restarts == 0 || pod.is_finished() || is_steady(since))
    };
    let (outcome, observed) = match (successor, report.fate) {
        (Some(pod), _) if has_proved_itself(pod) => (Outcome::Replaced, placed),
        (Some(pod), _) if pod.node.is_empty() => {
            // A Job that is backing off makes it late, and the wait for a node begins only then.
            let age = pod
                .meta
                .creation_timestamp
                .map(|time| now.duration_since(time.into()));
            let unscheduled_for = age.map_or(waited, |age| age.min(waited));
            let stranded = (unscheduled_for > PATIENCE).then_some(Fate::Stranded);
            (Outcome::AwaitingReplacement, stranded)
        }
        (Some(_), _) => (Outcome::AwaitingReplacement, placed),
        // Its replacement was evicted in turn, and that one's is awaited.
        _ if report.replacement.is_some() => (Outcome::AwaitingReplacement, None),
        (None, Fate::Finished | Fate::Leaving | Fate::Stays) => (Outcome::Gone, None),
        _ if job::settle(report, cache, waited) => return None,
        _ => without_replacement(report, &cache.cluster, waited),
    };
    report.outcome = outcome;
    if let Some(known) = &mut report.replacement {
        let since = row.ready_since.filter(|_| outcome == Outcome::Replaced);
        known.ready_at = since.map(Time);
    }
    // Stale data shows no replacement even where there is one.
    observed.filter(|_| placed.is_some() || cache.sees_drains())
}

/// The fate that the node of a replacement shows, once it has one.
fn placement(each: &Evicted, successor: &Pod, draining: &[String]) -> Option<Fate> {
    let (report, node) = (&each.row.report, &successor.node);
    let is_uncordoned = each.end.is_some_and(|end| end.cause == Cause::Uncordoned);
    let is_same_node = *node == report.node && (each.end.is_none() || is_uncordoned);
    let may_return = report.fate == Fate::Returns || successor.spec.tolerates(&Taint::CORDON);
    if node.is_empty() {
        None
    } else if may_return && draining.iter().any(|each| each == node) {
        Some(Fate::Returns)
    } else if report.fate == Fate::Stranded && (is_same_node || is_uncordoned) {
        // An uncordon lets a stranded replacement in, which does not refute the forecast.
        Some(Fate::Stranded)
    } else {
        (!is_same_node).then_some(Fate::Moves)
    }
}

/// For a pod that has been gone for `waited`, and of which no replacement has been seen.
fn without_replacement(
    pod: &PodReport,
    cluster: &Cluster,
    waited: SignedDuration,
) -> (Outcome, Option<Fate>) {
    let after = |patience, fate| (waited > patience).then_some(fate);
    let awaited = |limit| (Outcome::AwaitingReplacement, after(limit, Fate::Stranded));
    match (is_wanted(pod, cluster), pod.fate) {
        (Some(true), _) if pod.job().is_some() => awaited(LONG_PATIENCE),
        (Some(false), Fate::Lost) if pod.job().is_none() => (Outcome::Gone, Some(Fate::Lost)),
        (_, Fate::Lost) => (Outcome::Gone, after(PATIENCE, Fate::Lost)),
        (Some(false), _) => (Outcome::Gone, None),
        (Some(true), _) => awaited(PATIENCE),
        (None, Fate::Unknown) if waited > LONG_PATIENCE => (Outcome::Gone, None),
        (None, _) => awaited(LONG_PATIENCE),
    }
}

/// Whether its owner still means to make a replacement, if that can be told.
fn is_wanted(pod: &PodReport, cluster: &Cluster) -> Option<bool> {
    let Some(owner) = pod.owners.first() else {
        return Some(false);
    };
    let kind = Kind::find(&owner.api_version, &owner.kind)?;
    match cluster.object(kind, &pod.namespace, &owner.name) {
        Some(owner) => wants_replacement(cluster, owner, &pod.name),
        None => (*cluster.coverage(kind) == Coverage::Complete).then_some(false),
    }
}
