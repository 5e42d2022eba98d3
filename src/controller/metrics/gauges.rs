//! Fills in the metrics that describe drains, and the count of objects.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::registry::{Metrics, Series, labels};
use crate::api::{Effect, Fate, Outcome, PodReport};
use crate::assess::Policy;
use crate::cluster::{Cluster, Kind};
use crate::controller::cache::ReportCache;
use crate::controller::drain::Tracker;
use crate::controller::status::RecordStatuses;

const LOSS_SHOWN_FOR: SignedDuration = SignedDuration::from_hours(24);

pub(crate) fn show_objects(cluster: &Cluster, reports: &ReportCache, metrics: &Metrics) {
    let counts = (Kind::ALL
        .iter()
        .map(|&kind| (kind.name(), cluster.count(kind))))
    .chain([("DrainReport", reports.iter().len())]);
    let series = counts.map(|(kind, count)| (labels([&kind]), count as i64));
    metrics.objects.replace(series.collect());
}

pub(crate) fn show_drains(
    tracker: &Tracker,
    statuses: &RecordStatuses,
    reports: &ReportCache,
    policy: Policy,
    metrics: &Metrics,
    now: Timestamp,
) {
    show_open_records(tracker, statuses, policy, metrics);
    (metrics.replacement_pending_since).replace(pending_replacements(tracker, policy));
    metrics
        .pod_lost
        .replace(losses(tracker, reports, policy, now));
}

fn show_open_records(
    tracker: &Tracker,
    statuses: &RecordStatuses,
    policy: Policy,
    metrics: &Metrics,
) {
    let [mut draining, mut info, mut pods] = [const { Series::new() }; 3];
    let [mut blocked, mut phase_since, mut stuck_since] = [const { Series::new() }; 3];
    for record in tracker.open() {
        let node = &record.drain().node;
        draining.insert(labels([node]), 1);
        let Some(head) = statuses.get(record).map(|status| &status.head) else {
            continue;
        };
        info.insert(labels([node, &head.phase, &head.verdict]), 1);
        let fates = [
            (Fate::Stays, head.summary.stays),
            (Fate::Moves, head.summary.moves),
            (Fate::Returns, head.summary.returns),
            (Fate::Stranded, head.summary.stranded),
            (Fate::Lost, head.summary.lost),
            (Fate::Finished, head.summary.finished),
            (Fate::Leaving, head.summary.leaving),
            (Fate::Unknown, head.summary.unknown),
        ];
        pods.extend(fates.map(|(fate, count)| (labels([node, &fate]), count.into())));
        let is_accepted = |pod: &&PodReport| policy.waives(pod, Effect::Stops);
        let (accepted, others): (Vec<_>, Vec<_>) = record.blocked_pods().partition(is_accepted);
        blocked.insert(labels([node]), others.len() as i64);
        phase_since.insert(labels([node]), record.drain().phase_since.0.as_second());
        if let Some(stuck) = &head.stuck
            && (accepted.is_empty() || !others.is_empty())
        {
            stuck_since.insert(labels([node]), stuck.since.0.as_second());
        }
    }
    metrics.node_draining.replace(draining);
    metrics.report_info.replace(info);
    metrics.report_pods.replace(pods);
    metrics.report_blocked_pods.replace(blocked);
    metrics.report_phase_since.replace(phase_since);
    metrics.report_stuck_since.replace(stuck_since);
}

fn pending_replacements(tracker: &Tracker, policy: Policy) -> Series {
    let mut pending = Series::new();
    for pod in tracker.records().iter().flat_map(|record| record.pods()) {
        if let Some(time) = &pod.evicted_at
            && pod.outcome == Outcome::AwaitingReplacement
            && !pod.disposable
            && !policy.waives(pod, Effect::Stranded)
        {
            let oldest = (pending.entry(labels([&pod.namespace, &pod.node]))).or_insert(i64::MAX);
            *oldest = time.0.as_second().min(*oldest);
        }
    }
    pending
}

fn losses(tracker: &Tracker, reports: &ReportCache, policy: Policy, now: Timestamp) -> Series {
    let tracked = tracker.records().iter().flat_map(|record| record.pods());
    let stored = reports
        .iter()
        .filter_map(|(_, each)| each.drain().and(each.status.as_ref()));
    let mut lost = Series::new();
    for pod in tracked.chain(stored.flat_map(|status| &status.lost)) {
        if let Some(Time(time)) = pod.evicted_at
            && now.duration_since(time) < LOSS_SHOWN_FOR
            && pod.is_lost()
            && !policy.waives(pod, Effect::Lost)
        {
            let last = lost.entry(labels([&pod.namespace, &pod.node])).or_default();
            *last = time.as_second().max(*last);
        }
    }
    lost
}
