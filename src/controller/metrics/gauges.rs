//! Fills in the metrics that describe drains, and the count of objects.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::readings::{Gauge, Readings, labels};
use super::registry::Metrics;
use crate::api::{DrainReportStatus, Effect, Fate, Outcome, PodReport};
use crate::assess::Policy;
use crate::cluster::{Cluster, Kind};
use crate::controller::cache::ReportCache;
use crate::controller::drain::{Record, Tracker};
use crate::controller::status::RecordStatuses;

const LOSS_SHOWN_FOR: SignedDuration = SignedDuration::from_hours(24);

pub(crate) fn show_objects(cluster: &Cluster, reports: &ReportCache, metrics: &Metrics) {
    let show = |kind, count| metrics.objects.with_label_values(&[kind]).set(count as i64);
    for &kind in Kind::ALL {
        show(kind.name(), cluster.count(kind));
    }
    show("DrainReport", reports.iter().len());
}

pub(crate) fn show_drains(
    tracker: &Tracker,
    statuses: &RecordStatuses,
    reports: &ReportCache,
    policy: Policy,
    metrics: &Metrics,
    now: Timestamp,
) {
    let mut readings = Readings::default();
    for record in tracker.open() {
        *readings.of(Gauge::NodeDraining, [&record.drain.node]) = 1;
        if let Some(status) = statuses.get(record) {
            read_open(record, &status.head, policy, &mut readings);
        }
    }
    for record in tracker.records() {
        for pod in record.pods() {
            read_pending_replacement(pod, &record.drain.node, policy, &mut readings);
            read_loss(pod, &record.drain.node, policy, now, &mut readings);
        }
    }
    for (_, stored) in reports.iter() {
        if let Some((drain, status)) = stored.drain().zip(stored.status.as_ref()) {
            for pod in &status.lost {
                read_loss(pod, &drain.node, policy, now, &mut readings);
            }
        }
    }
    *metrics.drains.lock() = readings;
}

fn read_open(record: &Record, head: &DrainReportStatus, policy: Policy, readings: &mut Readings) {
    let node = &record.drain.node;
    *readings.of(Gauge::ReportInfo, [node, &head.phase, &head.verdict]) = 1;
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
    for (fate, count) in fates {
        *readings.of(Gauge::ReportPods, [node, &fate]) = count.into();
    }
    let is_accepted = |pod: &&PodReport| policy.waives(pod, Effect::Stops);
    let (accepted, others): (Vec<_>, Vec<_>) = record.blocked_pods().partition(is_accepted);
    *readings.of(Gauge::ReportBlockedPods, [node]) = others.len() as i64;
    let phase_since = record.drain.phase_since.0;
    *readings.of(Gauge::ReportPhaseSinceTimestampSeconds, [node]) = phase_since.as_second();
    if let Some(stuck) = &head.stuck
        && (accepted.is_empty() || !others.is_empty())
    {
        *readings.of(Gauge::ReportStuckSinceTimestampSeconds, [node]) = stuck.since.0.as_second();
    }
}

/// `node` is the one that was drained. A pod that was preempted was on another.
fn read_pending_replacement(pod: &PodReport, node: &str, policy: Policy, readings: &mut Readings) {
    if let Some(Time(time)) = pod.evicted_at
        && pod.outcome == Outcome::AwaitingReplacement
        && !pod.disposable
        && !policy.waives(pod, Effect::Stranded)
    {
        let series = readings.series(Gauge::ReplacementPendingSinceTimestampSeconds);
        let oldest = series.entry(labels([&pod.namespace, &node]));
        let oldest = oldest.or_insert(i64::MAX);
        *oldest = time.as_second().min(*oldest);
    }
}

fn read_loss(pod: &PodReport, node: &str, policy: Policy, now: Timestamp, readings: &mut Readings) {
    if let Some(Time(time)) = pod.evicted_at
        && now.duration_since(time) < LOSS_SHOWN_FOR
        && pod.is_lost()
        && !policy.waives(pod, Effect::Lost)
    {
        let last = readings.of(Gauge::PodLostTimestampSeconds, [&pod.namespace, &node]);
        *last = time.as_second().max(*last);
    }
}
