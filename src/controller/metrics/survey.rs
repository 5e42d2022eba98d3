//! Fills in the metrics that tell what a drain of each node would do.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::registry::{Metrics, Series, labels};
use crate::api::{Effect, Reason, Verdict};
use crate::assess::{Accepted, Assessment, Evidence, Problem, Subject};
use crate::cluster::Cluster;
use crate::controller::cache::ClusterCache;
use crate::forecast::{Disruption, Forecaster, Request, Rules};

/// A gauge counts further workloads as `other`, so that its series stay few.
const NAMED_WORKLOADS: usize = 500;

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

    pub(crate) fn run(self, rules: &Rules, accepted: &Accepted, metrics: &Metrics) {
        let snapshot = self.cluster.snapshot();
        let policy = accepted.in_cluster(&snapshot, self.now);
        let mut forecaster = Forecaster::new(&snapshot, rules, self.now);
        let [
            mut bare,
            mut verdicts,
            mut blocked,
            mut blockers,
            mut webhooks,
        ] = [const { Series::new() }; 5];
        for pod in forecaster.unprotected_bare_pods() {
            if policy
                .acceptance(&Subject::of_pod(&snapshot, pod), Reason::BarePod)
                .is_none()
            {
                *bare
                    .entry(labels([&pod.meta.namespace, &pod.node]))
                    .or_default() += 1;
            }
        }
        metrics.unprotected_bare_pods.replace(bare);

        let renewal = snapshot.nodes().len().div_ceil(12).max(50);
        for (done, node) in snapshot.nodes().iter().enumerate() {
            // What a forecaster remembers grows with each node, and would set the operator's peak.
            if done > 0 && done % renewal == 0 {
                forecaster.forget();
            }
            let name = [&node.meta.name];
            let forecasts = forecaster.forecast(&Request::new(&name, Disruption::default()));
            let assessment = Evidence::of_forecasts(&forecasts).judge(policy);
            count(&assessment, &mut blockers, &mut webhooks);
            if assessment.counted().any(is_blocker_to_fix) {
                blocked.insert(labels([&node.meta.name]), 1);
            }
            let stale = self.has_outage.then_some(Verdict::Unknown);
            let unaccepted = assessment
                .problems
                .iter()
                .filter(|problem| !problem.is_accepted());
            let verdict = assessment
                .verdict_of(unaccepted)
                .max(stale.unwrap_or(Verdict::Safe));
            verdicts.insert(labels([&node.meta.name, &verdict]), 1);
        }
        metrics.node_verdict.replace(verdicts);
        metrics.node_blocked.replace(blocked);
        metrics.drain_blockers.replace(bounded(blockers));
        metrics.webhook_at_risk.replace(bounded(webhooks));
    }
}

/// Turns each `Safe` into `Unknown`, for data that has just gone stale.
pub(crate) fn withdraw_safe(metrics: &Metrics) {
    let lowered = metrics.node_verdict.shown().into_iter().map(|mut labels| {
        if labels[1] == Verdict::Safe.to_string() {
            labels[1] = Verdict::Unknown.to_string();
        }
        (labels, 1)
    });
    metrics.node_verdict.replace(lowered.collect());
}

/// A cluster with one control-plane node is built that way, so an alert about it would never end.
fn is_blocker_to_fix(problem: &Problem) -> bool {
    problem.stops_drain() && problem.finding.reason != Reason::ControlPlaneDown
}

fn count(assessment: &Assessment, blockers: &mut Series, webhooks: &mut Series) {
    // A problem of the Node has no pods, and is no fault of a workload.
    for problem in assessment
        .counted()
        .filter(|it| !it.possible && !it.pods.is_empty())
    {
        let (namespace, pods) = (&problem.workload.namespace, problem.pods.len() as i64);
        // Bare pods come and go under new names.
        let workload = match problem.workload.kind.as_str() {
            "Pod" => "Pod".to_owned(),
            _ => problem.workload.kind_and_name(),
        };
        for finding in problem.findings() {
            let reason = finding.reason;
            if problem.effect == Effect::Stops && reason.blocks() && reason != Reason::NodeOptedOut
            {
                *blockers
                    .entry(labels([namespace, &workload, &reason]))
                    .or_default() += pods;
            }
            if reason == Reason::WebhookDown {
                *webhooks.entry(labels([namespace, &workload])).or_default() += pods;
            }
        }
    }
}

/// Takes series whose first labels are a namespace and a workload.
fn bounded(series: Series) -> Series {
    let (mut named, mut kept) = (BTreeSet::new(), Series::new());
    for (mut labels, count) in series {
        let workload = labels[..2].to_vec();
        if named.len() < NAMED_WORKLOADS || named.contains(&workload) {
            named.insert(workload);
        } else {
            labels[1] = "other".to_owned();
        }
        *kept.entry(labels).or_default() += count;
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workloads_past_the_limit_are_counted_as_other() {
        let series = (0..600).map(|n| (labels([&"shop", &format!("Job/{n:03}"), &"Why"]), 2));
        let kept = bounded(series.collect());
        assert_eq!(kept.len(), NAMED_WORKLOADS + 1);
        assert_eq!(kept[&labels([&"shop", &"other", &"Why"])], 200);
    }
}
