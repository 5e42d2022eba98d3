//! The five conditions. All but `Current` are gates: people wait on them before they go on.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::backlog;
use super::power_off::{self, BeyondRows};
use crate::api::{CURRENT, DrainReportStatus, Gap, Phase, PodReport, Verdict};
use crate::assess::{Assessment, Policy};
use crate::cluster::{Cluster, Kind};
use crate::controller::cache::Staleness;
use crate::controller::drain::Holdup;
use crate::wording::some_of;

const BEHIND: &str = "Behind";

/// What the conditions depend on, besides the status itself.
pub(super) struct Context<'a> {
    pub(super) assessment: &'a Assessment,
    pub(super) cluster: &'a Cluster,
    pub(super) staleness: &'a Staleness,
    pub(super) nodes: &'a [String],
    pub(super) holdup: Option<&'a Holdup>,
    pub(super) beyond_rows: &'a BeyondRows,
    pub(super) policy: Policy<'a>,
    /// For a preview that has the name of a node that it does not select: that name.
    pub(super) misleading_name: Option<&'a str>,
}

/// A condition's reason and message: `Ok` where it is True.
pub(super) type State = Result<(&'static str, String), (&'static str, String)>;

/// The rows must be sorted, and not yet cut to size.
pub(super) fn all(status: &DrainReportStatus, context: &Context, now: Timestamp) -> Vec<Condition> {
    let drained = drained(status, context);
    let power_off = drained
        .clone()
        .and_then(|_| power_off::safe_to_power_off(status, context));
    let reboot = drained
        .clone()
        .and_then(|_| power_off::safe_to_reboot(status, context));
    let gate = |state: State| match context.misleading_name {
        Some(node) => {
            let message = format!(
                "This preview is named after node {node}, which it does not select, so it opens no \
                 gate. Give it another name."
            );
            Err(("NamedAfterAnotherNode", message))
        }
        None => state,
    };
    let states = [
        (CURRENT, current(status, context)),
        ("Drained", gate(drained)),
        ("Safe", gate(safe(status, context))),
        ("SafeToPowerOff", gate(power_off)),
        ("SafeToReboot", gate(reboot)),
    ];
    let condition = |(name, state): (&str, State)| {
        let holds = if state.is_ok() { "True" } else { "False" };
        let (Ok((reason, message)) | Err((reason, message))) = state;
        Condition {
            type_: name.to_owned(),
            status: holds.to_owned(),
            reason: reason.to_owned(),
            message,
            last_transition_time: Time(now),
            observed_generation: None,
        }
    };
    states.map(condition).into()
}

/// The gates that are True.
pub(super) fn open_gates(conditions: &[Condition]) -> impl Iterator<Item = &str> {
    let open = (conditions.iter()).filter(|c| c.type_ != CURRENT && c.status == "True");
    open.map(|condition| condition.type_.as_str())
}

pub(crate) fn opens_gate(status: &DrainReportStatus) -> bool {
    open_gates(&status.conditions).next().is_some()
}

/// Whether a gate that is open in `before` is not open in `after`.
pub(crate) fn shuts_gate(before: &[Condition], after: &[Condition]) -> bool {
    open_gates(before).any(|gate| open_gates(after).all(|open| open != gate))
}

pub(crate) fn only_shuts_gates(before: &[Condition], after: &[Condition]) -> bool {
    shuts_gate(before, after) && !shuts_gate(after, before)
}

/// A condition that is as it was stored keeps its time.
pub(crate) fn keep_transition_times(status: &mut DrainReportStatus, stored: &[Condition]) {
    for condition in &mut status.conditions {
        let is_same =
            |old: &&Condition| (&old.type_, &old.status) == (&condition.type_, &condition.status);
        if let Some(old) = stored.iter().find(is_same) {
            condition.last_transition_time = old.last_transition_time.clone();
        }
    }
}

fn ended() -> State {
    let message = "This drain is over, and says nothing about the node now.";
    Err(("Ended", message.to_owned()))
}

pub(super) fn stale(gap: &Gap) -> State {
    Err((stale_reason(gap), gap.message.clone()))
}

fn stale_reason(gap: &Gap) -> &'static str {
    if backlog::is_backlog(gap) {
        BEHIND
    } else {
        "Stale"
    }
}

/// Turns every condition that is True to False, because of the gap.
pub(super) fn shut_all(conditions: &mut [Condition], gap: &Gap, now: Timestamp) {
    for condition in conditions.iter_mut().filter(|it| it.status == "True") {
        condition.status = "False".to_owned();
        condition.reason = stale_reason(gap).to_owned();
        condition.message.clone_from(&gap.message);
        condition.last_transition_time = Time(now);
    }
}

pub(super) fn names<'a>(pods: impl Iterator<Item = &'a PodReport>) -> Option<String> {
    Some(some_of(pods.map(PodReport::full_name))).filter(|names| !names.is_empty())
}

fn current(status: &DrainReportStatus, Context { staleness, .. }: &Context) -> State {
    let denial = || status.gaps.iter().find(|gap| staleness.is_denial(gap));
    match staleness.outages.first().or_else(denial) {
        Some(gap) => stale(gap),
        None => {
            let message = "Every kind that this report needs is listed and watched.";
            Ok(("Watching", message.to_owned()))
        }
    }
}

fn safe(status: &DrainReportStatus, context: &Context) -> State {
    let reason = match status.verdict {
        _ if status.phase == Phase::Ended => return ended(),
        Verdict::Safe => return Ok(("Safe", "No pod is lost, blocked or disrupted.".to_owned())),
        Verdict::Unknown => "Unknown",
        Verdict::Disruptive => "Disruptive",
        Verdict::Blocked => "Blocked",
        Verdict::Lossy => "Lossy",
    };
    let problems = context.assessment.problems.iter();
    let worst = Vec::from_iter(problems.filter(|problem| problem.verdict() == status.verdict));
    let mut pods = BTreeSet::new();
    for problem in &worst {
        let namespace = &problem.workload.namespace;
        pods.extend(problem.pods.iter().map(|pod| format!("{namespace}/{pod}")));
    }
    let holdup = context.holdup.filter(|each| each.verdict == status.verdict);
    let message = match (worst.first(), holdup, context.assessment.missing().next()) {
        _ if !pods.is_empty() => format!("Because of {}.", some_of(pods)),
        (Some(problem), ..) => problem.finding.message.clone(),
        (_, Some(holdup), _) => holdup.message.clone(),
        (.., Some(gap)) => gap.message.clone(),
        _ => "Because of a pod whose row was left out.".to_owned(),
    };
    Err((reason, message))
}

fn drained(status: &DrainReportStatus, context: &Context) -> State {
    let hides_drains = |gap: &&Gap| {
        gap.kind == Kind::Node.name() || gap.kind == Kind::Pod.name() || backlog::is_backlog(gap)
    };
    let blind = context.staleness.outages.iter().find(hides_drains);
    match (status.phase, &status.stuck, blind) {
        (Phase::Ended, ..) => ended(),
        (Phase::Preview, ..) => Err(("Preview", "The nodes are not being drained.".to_owned())),
        (Phase::Drained, _, Some(gap)) => stale(gap),
        (Phase::Drained, ..) => Ok(("Drained", "Only skipped pods remain.".to_owned())),
        (_, Some(stuck), _) => Err(("Stuck", stuck.message.clone())),
        _ => {
            let pods = names(status.pods.iter().filter(|pod| pod.remains()));
            let pods = pods.unwrap_or_else(|| "pods that could not be forecast".to_owned());
            Err(("PodsRemain", format!("Still to leave: {pods}.")))
        }
    }
}

/// Whether they say that the forecast has not kept up with the cluster.
pub(crate) fn is_behind(conditions: &[Condition]) -> bool {
    conditions.iter().any(|each| each.reason == BEHIND)
}
