//! Kubernetes Events, on transitions only. They follow what has been written to a report, so
//! neither a restart nor a change of leader repeats one.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::ObjectReference;
use tracing::info;

use crate::api::{
    DrainReportStatus, Eviction, Fate, Outcome, Phase, PodReport, Reason, Verdict, Workload,
};
use crate::assess;
use crate::controller::drain::Record;
use crate::controller::metrics::{CountedDurations, Metrics};
use crate::controller::status::is_first_look;

/// An Event, before it is given a name and a time.
#[derive(Debug)]
pub(crate) struct NewEvent {
    pub(crate) regarding: ObjectReference,
    pub(crate) type_: &'static str,
    pub(crate) reason: &'static str,
    pub(crate) note: String,
}

/// What has been said of one drain.
#[derive(Debug, Default)]
pub(super) struct EmittedEvents {
    /// Each phase, with whether a pod had been evicted by then. A taint that flaps is told of once.
    phases: HashSet<(Phase, bool)>,
    is_stuck: bool,
    /// Each pod's UID with each reason given for it. A forecast that flaps is announced once.
    pods: HashSet<(String, &'static str)>,
    workloads: HashSet<(Workload, &'static str)>,
    /// The UIDs of the pods that `drainsight_forecast_outcomes_total` has counted.
    counted: HashSet<String>,
    durations: CountedDurations,
}

impl EmittedEvents {
    /// For a status that this replica has stored: gives the Events for what is new in it, and
    /// counts the forecasts that it newly confirms or refutes.
    pub(super) fn announce(
        &mut self,
        name: &str,
        status: &DrainReportStatus,
        record: &Record,
        metrics: &Metrics,
    ) -> Vec<NewEvent> {
        if let Some(drain) = &status.drain
            && !is_first_look(status)
            && !self.phases.contains(&stage_of(status))
        {
            info!(node = drain.node, phase = %status.phase, verdict = %status.verdict, "Wrote {name}");
        }
        let observed = self.newly_observed(status);
        for pod in observed.filter(|pod| pod.fate != Fate::Unknown && pod.was_evicted()) {
            let has_agreed = pod.observed_fate == Some(pod.fate);
            let result = if has_agreed { "agreed" } else { "disagreed" };
            let labels = [&pod.confidence.to_string(), result];
            metrics.forecast_outcomes.with_label_values(&labels).inc();
        }
        self.durations.count(status, Some(metrics));
        self.new_events(name, status, Some(record))
    }

    /// For a status that another replica has stored and announced.
    pub(super) fn assume(&mut self, status: &DrainReportStatus) {
        self.newly_observed(status).for_each(drop);
        self.durations.count(status, None);
        self.new_events("", status, None);
    }

    fn newly_observed<'a>(
        &mut self,
        status: &'a DrainReportStatus,
    ) -> impl Iterator<Item = &'a PodReport> {
        let observed = status.pods.iter().filter(|pod| pod.observed_fate.is_some());
        observed.filter(|pod| self.counted.insert(pod.uid.clone()))
    }

    fn new_events(
        &mut self,
        name: &str,
        status: &DrainReportStatus,
        record: Option<&Record>,
    ) -> Vec<NewEvent> {
        // An Event cannot be taken back, so it waits for the whole forecast.
        let Some(drain) = status.drain.as_ref().filter(|_| !is_first_look(status)) else {
            return Vec::new();
        };
        let verdict = status.verdict;
        let on_node = |type_, reason, message: &str| NewEvent {
            regarding: reference("v1", "Node", &drain.node, drain.node_uid.clone()),
            type_,
            reason,
            note: format!(
                "Verdict: {verdict}. {message} See kubectl get drainreport {name} -o yaml."
            ),
        };
        let mut events = Vec::new();
        if self.phases.insert(stage_of(status)) {
            let reason = match status.phase {
                Phase::Preview | Phase::Cordoned => "DrainForecast",
                Phase::Draining => "DrainStarted",
                Phase::Drained => "DrainCompleted",
                Phase::Ended => "DrainEnded",
            };
            let is_warning = verdict > Verdict::Unknown && status.phase != Phase::Ended;
            let type_ = if is_warning { "Warning" } else { "Normal" };
            events.push(on_node(type_, reason, &status.message));
        }
        let was_stuck = std::mem::replace(&mut self.is_stuck, status.stuck.is_some());
        if let Some(stuck) = status.stuck.as_ref().filter(|_| !was_stuck) {
            events.push(on_node("Warning", "DrainStuck", &stuck.message));
        }

        let listed: HashSet<_> = status.pods.iter().map(|pod| &pod.uid).collect();
        self.pods.retain(|(uid, _)| listed.contains(uid));
        self.counted.retain(|uid| listed.contains(uid));
        for pod in &status.pods {
            let Some((reason, what)) = harm(pod, status.phase) else {
                continue;
            };
            let warning = |regarding, whom: &str| {
                let cause = assess::row::main_finding(pod);
                let cause = cause.map(|it| format!(" {} {}", it.message, it.remedy));
                let (what, cause) = (what.replace("{pod}", whom), cause.unwrap_or_default());
                NewEvent {
                    regarding: ObjectReference {
                        namespace: Some(pod.namespace.clone()),
                        ..regarding
                    },
                    type_: "Warning",
                    reason,
                    note: format!(
                        "The drain of node {} {what}.{}",
                        drain.node,
                        cause.trim_end()
                    ),
                }
            };
            if self.pods.insert((pod.uid.clone(), reason)) {
                let regarding = reference("v1", "Pod", &pod.name, pod.uid.clone());
                events.push(warning(regarding, "this pod"));
            }
            // The pod will be gone, and its team looks at the workload. `kubectl describe` finds an
            // Event only by the object's UID.
            if let Some(owner) = pod.owners.last().filter(|owner| owner.kind != "Node")
                && self.workloads.insert((pod.workload(), reason))
            {
                let uid = record.and_then(|record| record.workload_uid(&pod.uid));
                let uid = uid.map(ToString::to_string).unwrap_or_default();
                let regarding = reference(&owner.api_version, &owner.kind, &owner.name, uid);
                events.push(warning(regarding, &format!("pod {}", pod.name)));
            }
        }
        events
    }
}

fn stage_of(status: &DrainReportStatus) -> (Phase, bool) {
    (status.phase, status.pods.iter().any(PodReport::was_evicted))
}

fn reference(api_version: &str, kind: &str, name: &str, uid: String) -> ObjectReference {
    ObjectReference {
        api_version: Some(api_version.to_owned()),
        kind: Some(kind.to_owned()),
        name: Some(name.to_owned()),
        uid: Some(uid),
        ..ObjectReference::default()
    }
}

/// The Event's reason, and what the drain does to the `{pod}`.
fn harm(pod: &PodReport, phase: Phase) -> Option<(&'static str, &'static str)> {
    let is_evicted = pod.evicted_at.is_some();
    let is_preempted = pod.preempted_by.is_some();
    let leaves = is_evicted || pod.outcome == Outcome::Present && phase != Phase::Ended;
    let at_risk = |what| Some(("PodAtRisk", what));
    let lost = |what| Some(("PodLost", what));
    match pod.observed_fate.unwrap_or(pod.fate) {
        _ if !leaves => None,
        _ if pod.eviction == Eviction::Blocked && !is_evicted => {
            Some(("EvictionBlocked", "cannot evict {pod}"))
        }
        _ if pod.disposable => None,
        _ if pod.is_lost() && is_preempted => lost("had {pod} preempted, and nothing replaces it"),
        _ if pod.is_lost() => lost("evicted {pod}, and nothing replaces it"),
        Fate::Lost if is_evicted => None,
        Fate::Lost => at_risk("will evict {pod}, and nothing will replace it"),
        Fate::Stranded => at_risk("leaves {pod} without a replacement that can run"),
        Fate::Returns => at_risk("sends the replacement of {pod} to a draining node"),
        _ if is_preempted => Some(("PodPreempted", "had {pod} preempted")),
        _ if pod.has_finding(Reason::ForcedOut) => Some(("PodForcedOut", "forced {pod} out")),
        _ => None,
    }
}
