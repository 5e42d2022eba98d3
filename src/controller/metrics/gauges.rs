//! Fills in the metrics that describe the cluster and its drains.

use jiff::{SignedDuration, Timestamp};

use super::registry::{Metrics, Series, labels};
use crate::api::{Fate, Outcome, Verdict};
use crate::cluster::{Cluster, Kind};
use crate::controller::cache::{ClusterCache, ReportCache, last_losses};
use crate::controller::drain::Tracker;
use crate::controller::status::RecordStatuses;
use crate::forecast::{Forecaster, Rules};

const LOSS_SHOWN_FOR: SignedDuration = SignedDuration::from_hours(24);

/// A forecast of every node, each drained alone, with a copy of all that it takes. It is slow, so
/// it runs on another thread, and not often.
pub(crate) struct Survey {
    cluster: Cluster,
    has_outage: bool,
    now: Timestamp,
}

impl Survey {
    pub(crate) fn new(cache: &ClusterCache, now: Timestamp) -> Self {
        Self {
            cluster: cache.cluster.clone(),
            has_outage: !cache.staleness().outages.is_empty(),
            now,
        }
    }

    pub(crate) fn run(self, rules: &Rules, metrics: &Metrics) {
        let snapshot = self.cluster.snapshot();
        let mut forecaster = Forecaster::new(&snapshot, rules, self.now);
        let mut bare = Series::new();
        for pod in forecaster.unprotected_bare_pods() {
            let series = labels([&pod.meta.namespace, &pod.node]);
            *bare.entry(series).or_default() += 1;
        }
        metrics.unprotected_bare_pods.replace(bare);

        let best = match self.has_outage {
            true => Verdict::Unknown,
            false => Verdict::Safe,
        };
        let verdicts = (snapshot.nodes().iter())
            .flat_map(|node| forecaster.outline(&[&node.meta.name]))
            .map(|outline| (labels([&outline.node, &outline.verdict.max(best)]), 1));
        metrics.node_verdict.replace(verdicts.collect());
    }
}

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
    metrics: &Metrics,
    now: Timestamp,
) {
    show_open_records(tracker, statuses, metrics);
    (metrics.replacement_pending_since).replace(pending_replacements(tracker));
    metrics.pod_lost.replace(losses(tracker, reports, now));
}

fn show_open_records(tracker: &Tracker, statuses: &RecordStatuses, metrics: &Metrics) {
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
        blocked.insert(labels([node]), record.blocked_count() as i64);
        phase_since.insert(labels([node]), record.drain().phase_since.0.as_second());
        if let Some(stuck) = &head.stuck {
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

fn pending_replacements(tracker: &Tracker) -> Series {
    let mut pending = Series::new();
    for pod in tracker.records().iter().flat_map(|record| record.pods()) {
        if let Some(time) = pod.evicted_at.as_ref().filter(|_| !pod.disposable)
            && pod.outcome == Outcome::AwaitingReplacement
        {
            let oldest = (pending.entry(labels([&pod.namespace, &pod.node]))).or_insert(i64::MAX);
            *oldest = time.0.as_second().min(*oldest);
        }
    }
    pending
}

fn losses(tracker: &Tracker, reports: &ReportCache, now: Timestamp) -> Series {
    let tracked = (tracker.records().iter()).map(|each| (each.drain(), last_losses(each.pods())));
    let stored = (reports.iter())
        .filter_map(|(_, each)| Some((each.drain()?, each.status.as_ref()?.last_losses.clone())));
    let mut lost = Series::new();
    for (drain, losses) in tracked.chain(stored) {
        for (namespace, time) in losses {
            if now.duration_since(time) < LOSS_SHOWN_FOR {
                let last = lost.entry(labels([&namespace, &drain.node])).or_default();
                *last = time.as_second().max(*last);
            }
        }
    }
    lost
}
