//! Kubernetes Events, on transitions only. They follow what has been written to a report, so
//! neither a restart nor a change of leader repeats one.

use std::collections::HashSet;

use tracing::info;

use crate::api::{DrainReportStatus, Eviction, Fate, Outcome, Phase, PodReport, Verdict};
use crate::assess;
use crate::controller::metrics::{CountedDurations, Metrics};

/// An Event, before it is given a name and a time.
#[derive(Debug)]
pub(crate) struct NewEvent {
    /// A pod's namespace. A Node has none.
    pub(crate) namespace: Option<String>,
    pub(crate) name: String,
    pub(crate) uid: String,
    pub(crate) type_: &'static str,
    pub(crate) reason: &'static str,
    pub(crate) note: String,
}

/// What has been said of one drain.
#[derive(Debug, Default)]
pub(super) struct EmittedEvents {
    phase: Option<Phase>,
    is_stuck: bool,
    /// Each pod's UID with each reason given for it. A forecast that flaps is announced once.
    pods: HashSet<(String, &'static str)>,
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
        metrics: &Metrics,
    ) -> Vec<NewEvent> {
        if let Some(drain) = &status.drain
            && self.phase != Some(status.phase)
        {
            info!(node = drain.node, phase = %status.phase, verdict = %status.verdict, "Wrote {name}");
        }
        let observed = self.newly_observed(status);
        for pod in observed.filter(|pod| pod.fate != Fate::Unknown) {
            let has_agreed = pod.observed_fate == Some(pod.fate);
            let result = if has_agreed { "agreed" } else { "disagreed" };
            let labels = [&pod.confidence.to_string(), result];
            metrics.forecast_outcomes.with_label_values(&labels).inc();
        }
        self.durations.count(status, Some(metrics));
        self.new_events(name, status)
    }

    /// For a status that another replica has stored and announced.
    pub(super) fn assume(&mut self, status: &DrainReportStatus) {
        self.newly_observed(status).for_each(drop);
        self.durations.count(status, None);
        self.new_events("", status);
    }

    fn newly_observed<'a>(
        &mut self,
        status: &'a DrainReportStatus,
    ) -> impl Iterator<Item = &'a PodReport> {
        let observed = status.pods.iter().filter(|pod| pod.observed_fate.is_some());
        observed.filter(|pod| self.counted.insert(pod.uid.clone()))
    }

    fn new_events(&mut self, name: &str, status: &DrainReportStatus) -> Vec<NewEvent> {
        let Some(drain) = &status.drain else {
            return Vec::new();
        };
        let verdict = status.verdict;
        let on_node = |type_, reason, message: &str| NewEvent {
            namespace: None,
            name: drain.node.clone(),
            uid: drain.node_uid.clone(),
            type_,
            reason,
            note: format!(
                "Verdict: {verdict}. {message} See kubectl get drainreport {name} -o yaml."
            ),
        };
        let mut events = Vec::new();
        if self.phase.replace(status.phase) != Some(status.phase) {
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
            if let Some((reason, what)) = harm(pod, status.phase)
                && self.pods.insert((pod.uid.clone(), reason))
            {
                events.push(on_pod(pod, reason, what));
            }
        }
        events
    }
}

fn on_pod(pod: &PodReport, reason: &'static str, what: &str) -> NewEvent {
    let cause = assess::row::main_finding(pod).map(|it| format!(" {} {}", it.message, it.remedy));
    let (node, cause) = (&pod.node, cause.unwrap_or_default());
    NewEvent {
        namespace: Some(pod.namespace.clone()),
        name: pod.name.clone(),
        uid: pod.uid.clone(),
        type_: "Warning",
        reason,
        note: format!("The drain of node {node} {what}.{cause}"),
    }
}

/// The Event's reason, and what the drain does to the pod.
fn harm(pod: &PodReport, phase: Phase) -> Option<(&'static str, &'static str)> {
    let is_evicted = pod.evicted_at.is_some();
    let leaves = is_evicted || pod.outcome == Outcome::Present && phase != Phase::Ended;
    let at_risk = |what| Some(("PodAtRisk", what));
    match pod.observed_fate.unwrap_or(pod.fate) {
        _ if !leaves => None,
        _ if pod.eviction == Eviction::Blocked && !is_evicted => {
            Some(("EvictionBlocked", "cannot evict this pod"))
        }
        _ if pod.disposable => None,
        _ if pod.is_lost() => Some(("PodLost", "evicted this pod, and nothing replaces it")),
        Fate::Lost if is_evicted => None,
        Fate::Lost => at_risk("will evict this pod, and nothing will replace it"),
        Fate::Stranded => at_risk("leaves this pod without a replacement that can run"),
        Fate::Returns => at_risk("sends this pod's replacement to a draining node"),
        _ => None,
    }
}
