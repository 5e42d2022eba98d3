//! Fills in the metrics that describe the cluster and its drains.

use jiff::{SignedDuration, Timestamp};

use super::metrics::{Metrics, Series, labels};
use super::records::Records;
use super::reports::Reports;
use super::stored::losses;
use crate::api::{Fate, Outcome, Verdict};
use crate::cluster::Cluster;
use crate::forecast::{Forecaster, Rules};

const LOSS_SHOWN_FOR: SignedDuration = SignedDuration::from_hours(24);

/// Asks about every node, so it runs on a thread of its own, and not often.
pub(super) fn survey(cluster: &Cluster, rules: &Rules, is_current: bool, metrics: &Metrics) {
    let snapshot = cluster.snapshot();
    let mut forecaster = Forecaster::new(&snapshot, rules, Timestamp::now());
    let mut bare = Series::new();
    for pod in forecaster.unprotected_bare_pods() {
        *bare
            .entry(labels([&pod.meta.namespace, &pod.node]))
            .or_default() += 1;
    }
    metrics.unprotected_bare_pods.replace(bare);

    let best = if is_current {
        Verdict::Safe
    } else {
        Verdict::Unknown
    };
    let alone = snapshot
        .nodes()
        .iter()
        .flat_map(|node| forecaster.outline(&[&node.meta.name]));
    let verdicts = alone.map(|outline| (labels([&outline.node, &outline.verdict.max(best)]), 1));
    metrics.node_verdict.replace(verdicts.collect());
}

pub(super) fn show_drains(records: &Records, reports: &Reports, metrics: &Metrics, now: Timestamp) {
    let [
        mut draining,
        mut info,
        mut pods,
        mut blocked,
        mut phase_since,
        mut stuck_since,
    ] = [const { Series::new() }; 6];
    for record in records.open() {
        let (node, head, summary) = (&record.drain.node, &record.head, record.head.summary);
        draining.insert(labels([node]), 1);
        info.insert(labels([node, &head.phase, &head.verdict]), 1);
        let fates = [
            (Fate::Stays, summary.stays),
            (Fate::Moves, summary.moves),
            (Fate::Returns, summary.returns),
            (Fate::Stranded, summary.stranded),
            (Fate::Lost, summary.lost),
            (Fate::Finished, summary.finished),
            (Fate::Leaving, summary.leaving),
            (Fate::Unknown, summary.unknown),
        ];
        pods.extend(fates.map(|(fate, count)| (labels([node, &fate]), count.into())));
        let remaining = record.rows.values().filter(|row| row.remains());
        let held = remaining.filter(|row| row.report.eviction.stops_drain() || row.hangs.is_some());
        blocked.insert(labels([node]), held.count() as i64);
        phase_since.insert(labels([node]), record.drain.phase_since.0.as_second());
        stuck_since.extend(
            head.stuck
                .as_ref()
                .map(|stuck| (labels([node]), stuck.since.0.as_second())),
        );
    }
    metrics.node_draining.replace(draining);
    metrics.report_info.replace(info);
    metrics.report_pods.replace(pods);
    metrics.report_blocked_pods.replace(blocked);
    metrics.report_phase_since.replace(phase_since);
    metrics.report_stuck_since.replace(stuck_since);

    let mut pending = Series::new();
    for pod in records
        .all
        .iter()
        .flat_map(|record| record.rows.values())
        .map(|row| &row.report)
    {
        if let Some(time) = pod.evicted_at.as_ref().filter(|_| !pod.disposable)
            && pod.outcome == Outcome::AwaitingReplacement
        {
            let oldest = pending
                .entry(labels([&pod.namespace, &pod.node]))
                .or_insert(i64::MAX);
            *oldest = time.0.as_second().min(*oldest);
        }
    }
    metrics.replacement_pending_since.replace(pending);

    let followed = records.all.iter().map(|record| {
        (
            &record.drain.node,
            losses(record.rows.values().map(|row| &row.report)),
        )
    });
    let stored = reports.by_name.values();
    let stored = stored.filter_map(|s| Some((&s.drain()?.node, s.status.as_ref()?.losses.clone())));
    let mut lost = Series::new();
    for (node, losses) in followed.chain(stored) {
        for (namespace, time) in losses
            .iter()
            .filter(|(_, time)| now.duration_since(**time) < LOSS_SHOWN_FOR)
        {
            let last = lost.entry(labels([namespace, node])).or_default();
            *last = time.as_second().max(*last);
        }
    }
    metrics.pod_lost.replace(lost);
}
