//! The five conditions. All but `Current` are gates: people wait on them before they go on.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::backlog;
use crate::api::{DrainReportStatus, Fate, Gap, Outcome, Phase, PodReport, Reason, Verdict};
use crate::assess::Assessment;
use crate::cluster::{Cluster, Kind, Pod};
use crate::controller::cache::Staleness;
use crate::controller::drain::Holdup;
use crate::forecast::volumes;
use crate::wording::some_of;

const CURRENT: &str = "Current";

/// What the conditions depend on, besides the status itself.
pub(super) struct Context<'a> {
    pub(super) assessment: &'a Assessment,
    pub(super) cluster: &'a Cluster,
    pub(super) staleness: &'a Staleness,
    pub(super) nodes: &'a [String],
    pub(super) holdup: Option<&'a Holdup>,
}

/// A condition's reason and message: `Ok` where it is True.
type State = Result<(&'static str, String), (&'static str, String)>;

/// The rows must be sorted, and not yet cut to size.
pub(super) fn all(status: &DrainReportStatus, context: &Context, now: Timestamp) -> Vec<Condition> {
    let drained = drained(status, context);
    let power_off = (drained.clone()).and_then(|_| settled(status, context, |_| false));
    let reboot = (drained.clone()).and_then(|_| reboot(status, context));
    let states = [
        (CURRENT, current(status, context)),
        ("Drained", drained),
        ("Safe", safe(status, context)),
        ("SafeToPowerOff", power_off),
        ("SafeToReboot", reboot),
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

fn stale(gap: &Gap) -> State {
    Err((stale_reason(gap), gap.message.clone()))
}

fn stale_reason(gap: &Gap) -> &'static str {
    if backlog::is_backlog(gap) {
        "Behind"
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

fn names<'a>(pods: impl Iterator<Item = &'a PodReport>) -> Option<String> {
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
            let pods = names(status.pods.iter().filter(|pod| pod.remains())).unwrap_or_default();
            Err(("PodsRemain", format!("Still to leave: {pods}.")))
        }
    }
}

/// For a node that comes back, so that a pod which can run nowhere else may wait for it.
fn reboot(status: &DrainReportStatus, context: &Context) -> State {
    let waits = |pod: &PodReport| waits_for_node(pod, &status.pods, context.cluster);
    let state = settled(status, context, waits)?;
    Ok(match names(status.pods.iter().filter(|pod| waits(pod))) {
        Some(pods) => (
            "PodsWaitForNode",
            format!("Drained. Down until the node is back: {pods}."),
        ),
        None => state,
    })
}

/// Whether only a node is lacking for its replacement. One that was never made, or that has a node
/// and is not Ready, is not helped by the node's return.
fn waits_for_node(pod: &PodReport, all: &[PodReport], cluster: &Cluster) -> bool {
    let is_unschedulable = |pod: &PodReport| {
        let known = pod.replacement.as_ref();
        let successor = known.and_then(|known| cluster.get::<Pod>(&pod.namespace, &known.name));
        successor.is_some_and(|pod| pod.node.is_empty() && !pod.state.scheduler_message.is_empty())
    };
    let follows_one_that_is = || {
        let mut peers = all.iter().filter(|peer| peer.namespace == pod.namespace);
        pod.replacement.is_none()
            && pod.has_finding(Reason::EarlierOrdinalNotReady)
            && peers.any(|peer| peer.owners == pod.owners && is_unschedulable(peer))
    };
    pod.outcome == Outcome::AwaitingReplacement
        && pod.observed_fate.unwrap_or(pod.fate) == Fate::Stranded
        && !pod.has_finding(Reason::VolumeLost)
        && (is_unschedulable(pod) || follows_one_that_is())
}

/// Whether nothing is left to wait for, but the pods that are `excused`.
fn settled(
    status: &DrainReportStatus,
    context: &Context,
    excused: impl Fn(&PodReport) -> bool,
) -> State {
    let (cluster, pods) = (context.cluster, &status.pods);
    if let Some(gap) = context.staleness.outages.first() {
        return stale(gap);
    }
    if let Some(why) = volumes::unreadable(cluster) {
        return Err(("Stale", why.to_owned()));
    }
    let is_awaited =
        |pod: &&PodReport| pod.outcome == Outcome::AwaitingReplacement && !excused(pod);
    if let Some(pods) = names(pods.iter().filter(is_awaited)) {
        let message = format!("No Ready replacement yet for {pods}.");
        return Err(("AwaitingReplacements", message));
    }
    let attached = (context.nodes.iter()).flat_map(|node| volumes::attached(node, pods, cluster));
    match some_of(attached).as_str() {
        "" => {
            let message = "Drained, with every replacement Ready and every volume detached.";
            Ok(("Settled", message.to_owned()))
        }
        volumes => Err(("VolumesAttached", format!("Still attached: {volumes}."))),
    }
}
