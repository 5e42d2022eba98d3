//! Whether turning a drained node off now does no further harm, and enough was seen to know.

use super::conditions::{Context, State, names, stale};
use crate::api::{
    DrainReportStatus, Fate, HARM_TO_COME, NOTHING_ELSE_AWAITED, Outcome, PodReport, Reason,
};
use crate::assess::Evidence;
use crate::cluster::{Cluster, Pod};
use crate::forecast::volumes;
use crate::wording::some_of;

/// What the records know beyond their rows.
#[derive(Default)]
pub(super) struct BeyondRows {
    /// The pods that earlier drains of these nodes evicted, and that have no Ready replacement.
    pub(super) earlier_pods: Vec<PodReport>,
    /// The workloads that may be missing a pod because of an eviction that was not seen.
    pub(super) short_workloads: Vec<String>,
    pub(super) has_unseen_evictions: bool,
    /// Why the forecast of the pods that stay is incomplete.
    pub(super) unread: Option<String>,
}

pub(super) fn safe_to_power_off(status: &DrainReportStatus, context: &Context) -> State {
    settled(status, context, |_| false)
}

/// For a node that comes back, so that a pod which can run nowhere else may wait for it.
pub(super) fn safe_to_reboot(status: &DrainReportStatus, context: &Context) -> State {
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
    if let Some(gap) = context.staleness.outages.first() {
        return stale(gap);
    }
    if let Some(why) = volumes::unreadable(context.cluster) {
        return Err(("Stale", why.to_owned()));
    }
    if let Some(why) = &context.beyond_rows.unread {
        return Err(("Stale", why.clone()));
    }
    let to_come = Evidence::of_power_off(&some_of(context.nodes), status).judge(context.policy);
    let rest = nothing_awaited(&status.pods, context, excused);
    let Some(problem) = to_come.counted().next() else {
        return rest;
    };
    let (workload, finding) = (&problem.workload, &problem.finding);
    let (cause, remedy) = (&finding.message, &finding.remedy);
    let rest = match &rest {
        Ok(_) => NOTHING_ELSE_AWAITED,
        Err((_, awaited)) => awaited,
    };
    let message = format!("Turning the node off would harm {workload}. {cause} {remedy} {rest}");
    Err((HARM_TO_COME, message))
}

/// Whether every replacement is Ready, but those that are `excused`, and every volume detached.
fn nothing_awaited(
    pods: &[PodReport],
    context: &Context,
    excused: impl Fn(&PodReport) -> bool,
) -> State {
    let cluster = context.cluster;
    let is_awaited = |pod: &&PodReport| pod.holds_power_off() && !excused(pod);
    if let Some(pods) = names(
        pods.iter()
            .chain(&context.beyond_rows.earlier_pods)
            .filter(is_awaited),
    ) {
        let message = format!("No Ready replacement yet for {pods}.");
        return Err(("AwaitingReplacements", message));
    }
    if !context.beyond_rows.short_workloads.is_empty() {
        let message = format!(
            "Not every eviction was seen, and these workloads may be missing a pod because of one: {}.",
            some_of(&context.beyond_rows.short_workloads)
        );
        return Err(("AwaitingReplacements", message));
    }
    let attached = (context.nodes.iter()).flat_map(|node| volumes::attached(node, pods, cluster));
    match some_of(attached).as_str() {
        "" if context.beyond_rows.has_unseen_evictions => {
            let message = "Drained, with every volume detached. Not every eviction was seen, but no \
                           workload that may have lost a pod is short of one.";
            Ok(("Settled", message.to_owned()))
        }
        "" => {
            let message = "Drained, with every replacement Ready and every volume detached.";
            Ok(("Settled", message.to_owned()))
        }
        volumes => Err(("VolumesAttached", format!("Still attached: {volumes}."))),
    }
}
