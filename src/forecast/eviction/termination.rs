//! Whether a deleted pod really goes: that takes a kubelet, and no finalizer.

use crate::api::Reason;
use crate::cluster::{Job, Kind, Node, Pod, PodSpec, Taint, Text};
use crate::forecast::{
    context::{Context, LONGEST_WAIT_SECONDS},
    notes::Notes,
};
use crate::wording::{duration, some_of};

/// Finalizers that Kubernetes' own controllers remove unasked.
const SELF_CLEARING: [&str; 2] = ["foregroundDeletion", "orphan"];
/// The Job controller removes it too, unless another kind controls the pod.
const JOB_TRACKING: &str = "batch.kubernetes.io/job-tracking";
/// Far longer than a sound kubelet takes to remove a pod that it has killed.
const OVERDUE_SECONDS: i64 = 300;
const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";

/// Whether the pod stays Terminating once it is deleted.
pub(in crate::forecast) fn hangs(context: &Context, pod: &Pod) -> bool {
    waits_for_dead_kubelet(context, pod)
        || is_held(context, pod)
        || has_stray_job_finalizer(pod)
        || is_overdue(context, pod)
}

/// Whether a pod that is already terminating may keep its room for long.
pub(in crate::forecast) fn terminates_slowly(context: &Context, pod: &Pod) -> bool {
    let slow = pod.spec.termination_grace_period_seconds > Some(LONGEST_WAIT_SECONDS);
    !pod.is_finished() && (slow || hangs(context, pod))
}

pub(in crate::forecast) fn kubelet_is_down(node: &Node) -> bool {
    node.readiness() == Some("Unknown")
}

/// A pod with no node has neither a live kubelet nor a dead one.
pub(in crate::forecast) fn has_live_kubelet(context: &Context, pod: &Pod) -> bool {
    context.node_of(pod).is_some() && !has_dead_kubelet(context, pod)
}

pub(in crate::forecast) fn has_dead_kubelet(context: &Context, pod: &Pod) -> bool {
    context.node_of(pod).is_some_and(kubelet_is_down)
}

/// The taint-eviction controller deletes a pod after its shortest toleration, budgets or not. Gives
/// the seconds and the taint, or `None` if it tolerates them all for ever.
pub(in crate::forecast) fn shortest_toleration<'t>(
    spec: &PodSpec,
    taints: impl Iterator<Item = &'t Taint>,
) -> Option<(i64, &'t Taint)> {
    let timer = |taint| match spec.tolerations.iter().find(|t| t.tolerates(taint)) {
        Some(toleration) => Some((toleration.toleration_seconds?, taint)),
        None => Some((0, taint)),
    };
    let evicting = taints.filter(|taint| taint.effect == "NoExecute");
    evicting
        .filter_map(timer)
        .min_by_key(|(seconds, _)| *seconds)
}

/// The remedy for the pods of a node that has failed.
pub(in crate::forecast) fn once_powered_off() -> String {
    format!(
        "Once the node is surely powered off, taint it {OUT_OF_SERVICE}=nodeshutdown:NoExecute, or \
         delete the Node."
    )
}

pub(in crate::forecast) fn needs_kubelet(pod: &Pod) -> bool {
    !pod.is_finished() && pod.spec.termination_grace_period_seconds != Some(0)
}

/// The pod collector force-deletes terminating pods on an unready node that is out of service.
fn waits_for_dead_kubelet(context: &Context, pod: &Pod) -> bool {
    let is_dead = |node| kubelet_is_down(node) && !node.has_taint(OUT_OF_SERVICE);
    context.node_of(pod).is_some_and(is_dead)
        && (needs_kubelet(pod) || job_awaits_end(context, pod))
}

/// Such a Job keeps its finalizer on the pod until a kubelet reports the end, whatever the grace.
fn job_awaits_end(context: &Context, pod: &Pod) -> bool {
    let owner = pod.meta.controller().filter(|owner| owner.kind == "Job");
    let job = owner.and_then(|owner| context.snapshot.get(&pod.meta.namespace, &owner.name));
    !pod.is_finished() && job.is_some_and(Job::waits_for_pods_to_end)
}

pub(in crate::forecast) fn finalizers(pod: &Pod) -> impl Iterator<Item = &Text> {
    let is_left_to_jobs =
        pod.meta.controller().is_none() || pod.meta.controller_kind() == Some(Kind::Job);
    pod.meta.finalizers.iter().filter(move |name| {
        !(SELF_CLEARING.contains(&name.as_str()) || (is_left_to_jobs && *name == JOB_TRACKING))
    })
}

/// No other built-in controller knows a Job's finalizer.
fn has_stray_job_finalizer(pod: &Pod) -> bool {
    let is_workload = |kind| Kind::WORKLOADS.contains(&kind);
    finalizers(pod).any(|name| name == JOB_TRACKING)
        && pod.meta.controller_kind().is_some_and(is_workload)
}

/// Deleted, done with its grace period, and still here.
fn is_held(context: &Context, pod: &Pod) -> bool {
    let over = |deadline| pod.is_finished() || context.now > deadline;
    finalizers(pod).next().is_some() && pod.meta.deletion_timestamp.is_some_and(over)
}

/// Its deletion time already allows for its grace period.
fn is_overdue(context: &Context, pod: &Pod) -> bool {
    let is_long_past = |time| context.observed_at().seconds_since(time) > OVERDUE_SECONDS;
    pod.meta.deletion_timestamp.is_some_and(is_long_past)
}

pub(in crate::forecast) fn explain(context: &Context, pod: &Pod, notes: &mut Notes) {
    let node = &pod.node;
    if waits_for_dead_kubelet(context, pod) {
        notes.add(
            Reason::KubeletDown,
            format!(
                "The kubelet on {node} does not answer, so the pod stays Terminating and the \
                 drain cannot finish."
            ),
            format!(
                "Bring the kubelet back or, once {node} is surely powered off, taint it \
                 {OUT_OF_SERVICE}=nodeshutdown:NoExecute."
            ),
        );
    } else if is_overdue(context, pod) && !is_held(context, pod) {
        notes.add_uncertain(
            Reason::TerminationOverdue,
            format!(
                "It is still Terminating more than {} after its grace period ended, and the drain \
                 waits for it.",
                duration(OVERDUE_SECONDS)
            ),
            format!(
                "Read the kubelet's log on {node} for a container that will not stop or a volume \
                 that will not unmount. Force-delete the pod only once it has surely stopped."
            ),
        );
    } else if needs_kubelet(pod)
        && context
            .node_of(pod)
            .is_some_and(|n| n.readiness() == Some("False") && !n.has_taint(OUT_OF_SERVICE))
    {
        let message = format!(
            "{node} is NotReady. Its kubelet still answers, but may be unable to stop the pod."
        );
        notes.doubt(Reason::NodeNotReady, message);
    }
    if finalizers(pod).next().is_none() {
        return;
    }
    let names = some_of(finalizers(pod));
    if is_held(context, pod) {
        let message = format!(
            "It is already deleted, and finalizer {names} keeps it, so the drain cannot \
                 finish."
        );
        notes.tell(Reason::HeldByFinalizer, message);
    } else if has_stray_job_finalizer(pod) {
        let message = format!(
            "It has finalizer {JOB_TRACKING}, which nothing removes from a pod that is not a Job's."
        );
        let remedy = "Take the finalizer out of its template, and off the pod.";
        notes.add(Reason::HeldByFinalizer, message, remedy);
    } else {
        let message = format!("The drain waits until finalizer {names} is removed.");
        notes.doubt(Reason::FinalizerPending, message);
    }
}
