//! Fills in the metrics that tell what a drain of each node would do.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::readings::{Gauge, Readings, Series};
use super::registry::Metrics;
use crate::api::{Effect, Reason, Verdict};
use crate::assess::{Assessment, Policy, Problem, Subject};
use crate::cluster::{Pod, Snapshot, Text, Time};

/// A gauge counts further workloads as `other`, so that its series stay few.
const NAMED_WORKLOADS: usize = 500;

/// The readings of one survey, which replace those of the last as a set.
pub(crate) struct SurveyReadings {
    readings: Readings,
    has_outage: bool,
}

impl SurveyReadings {
    pub(crate) fn new(has_outage: bool) -> Self {
        Self {
            readings: Readings::default(),
            has_outage,
        }
    }

    /// An alert that pages reads these, so they do not wait for the rest of the survey.
    pub(crate) fn show_bare_pods(
        pods: &[&Pod],
        snapshot: &Snapshot,
        policy: Policy,
        metrics: &Metrics,
    ) {
        let mut bare = Readings::default();
        for pod in pods {
            let subject = Subject::of_pod(snapshot, pod);
            if policy.acceptance(&subject, Reason::BarePod).is_none() {
                *bare.of(Gauge::UnprotectedBarePods, [&pod.meta.namespace, &pod.node]) += 1;
            }
        }
        *metrics.bare_pods.lock() = bare;
    }

    pub(crate) fn add_node(&mut self, node: &Text, assessment: &Assessment) {
        count(assessment, &mut self.readings);
        if assessment.counted().any(is_blocker_to_fix) {
            *self.readings.of(Gauge::NodeBlocked, [node]) = 1;
        }
        let unaccepted = assessment.problems.iter().filter(|it| !it.is_accepted());
        let mut verdict = assessment.verdict_of(unaccepted);
        if self.has_outage {
            verdict = verdict.max(Verdict::Unknown);
        }
        *self.readings.of(Gauge::NodeVerdict, [node, &verdict]) = 1;
    }

    /// `assessment` is of the node's drain when it expires.
    pub(crate) fn add_expiry(&mut self, node: &str, at: Time, assessment: &Assessment) {
        let is_loss = |problem: &&Problem| problem.effect == Effect::Lost && !problem.possible;
        for problem in assessment.counted().filter(is_loss) {
            let (namespace, workload) = (&problem.workload.namespace, workload_label(problem));
            let reason = problem.finding.reason;
            let gauge = Gauge::ExpiryLossTimestampSeconds;
            *self
                .readings
                .of(gauge, [namespace, &workload, &node, &reason]) =
                Timestamp::from(at).as_second();
        }
    }

    pub(crate) fn show(mut self, metrics: &Metrics) {
        bound(
            self.readings.series(Gauge::DrainBlockers),
            i64::saturating_add,
        );
        bound(
            self.readings.series(Gauge::WebhookAtRisk),
            i64::saturating_add,
        );
        bound(
            self.readings.series(Gauge::ExpiryLossTimestampSeconds),
            i64::min,
        );
        *metrics.survey.lock() = self.readings;
    }

    /// Turns each `Safe` that is shown into `Unknown`, for data that has just gone stale.
    pub(crate) fn withdraw_safe(metrics: &Metrics) {
        let mut readings = metrics.survey.lock();
        for (labels, _) in std::mem::take(readings.series(Gauge::NodeVerdict)) {
            let verdict = labels[1].replace("Safe", "Unknown");
            *readings.of(Gauge::NodeVerdict, [&labels[0], &verdict]) = 1;
        }
    }
}

/// A cluster with one control-plane node is built that way, so an alert about it would never end.
fn is_blocker_to_fix(problem: &Problem) -> bool {
    problem.stops_drain() && problem.finding.reason != Reason::ControlPlaneDown
}

fn count(assessment: &Assessment, readings: &mut Readings) {
    let is_of_pods = |problem: &&Problem| !problem.possible && !problem.pods.is_empty();
    // A problem of the Node has no pods, and is no fault of a workload.
    for problem in assessment.counted().filter(is_of_pods) {
        let (namespace, pods) = (&problem.workload.namespace, problem.pods.len() as i64);
        let workload = workload_label(problem);
        for finding in problem.findings() {
            let reason = finding.reason;
            if problem.effect == Effect::Stops && reason.blocks() && !reason.keeps_node() {
                *readings.of(Gauge::DrainBlockers, [namespace, &workload, &reason]) += pods;
            }
            if reason == Reason::WebhookDown {
                *readings.of(Gauge::WebhookAtRisk, [namespace, &workload]) += pods;
            }
        }
    }
}

/// Bare pods come and go under new names, so they share one.
fn workload_label(problem: &Problem) -> String {
    match problem.workload.kind.as_str() {
        "Pod" => "Pod".to_owned(),
        _ => problem.workload.kind_and_name(),
    }
}

/// Takes series whose first labels are a namespace and a workload. `combine` makes one value of two.
fn bound(series: &mut Series, combine: fn(i64, i64) -> i64) {
    let mut named = BTreeSet::new();
    for (mut labels, value) in std::mem::take(series) {
        let workload = labels[..2].to_vec();
        if named.len() < NAMED_WORKLOADS || named.contains(&workload) {
            named.insert(workload);
        } else {
            labels[1] = "other".to_owned();
        }
        let entry = series.entry(labels);
        entry
            .and_modify(|known| *known = combine(*known, value))
            .or_insert(value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controller::metrics::readings::labels;

    #[test]
    fn workloads_past_the_limit_are_counted_as_other() {
        let series = (0..600).map(|n| (labels([&"shop", &format!("Job/{n:03}"), &"Why"]), 2));
        let mut kept = series.collect();
        bound(&mut kept, i64::saturating_add);
        assert_eq!(kept.len(), NAMED_WORKLOADS + 1);
        assert_eq!(kept[&labels([&"shop", &"other", &"Why"])], 200);
    }
}
