//! What `check` points out though no drain suffers by it, so that it trips no gate.

use super::Question;
use super::at_rest::AtRest;
use super::declared::Declared;
use crate::api::{Finding, Reason, Workload};
use crate::assess::Subject;
use crate::cluster::{Autoscaler, Coverage, Kind, Pod, PodSpec};
use crate::forecast::{BudgetCache, Context, is_placeholder, owners};

/// The built-in kinds that have a scale subresource.
const SCALED: [Kind; 4] = [
    Kind::Deployment,
    Kind::StatefulSet,
    Kind::ReplicaSet,
    Kind::ReplicationController,
];

/// An autoscaler whose target is of a built-in kind, and does not exist. The workload that it was
/// meant for is then judged, and runs, at its own number of replicas.
pub(super) fn missing_target(
    question: &Question,
    autoscaler: &Autoscaler,
) -> Option<(Subject, Finding)> {
    let (input, meta) = (question.snapshot, &autoscaler.meta);
    let target = &autoscaler.spec.scale_target_ref;
    let group = target.api_version.rsplit_once('/');
    let is_built_in = group.is_none_or(|(group, _)| matches!(group, "apps" | "extensions"));
    let kind = SCALED.into_iter().find(|kind| kind.name() == target.kind);
    let kind = kind.filter(|_| is_built_in && !meta.is_deleting())?;
    if input.object(kind, &meta.namespace, &target.name).is_some()
        || may_be_unseen(question, autoscaler, kind)
    {
        return None;
    }
    let workload = match meta.owner_references.first() {
        None => Workload::new(
            Kind::HorizontalPodAutoscaler.name(),
            &meta.namespace,
            &meta.name,
        ),
        Some(owner) if owner.kind == "ScaledObject" => {
            Workload::new(&owner.kind, &meta.namespace, &owner.name)
        }
        // An operator may keep an autoscaler ready for a workload that it makes later.
        Some(_) => return None,
    };
    let (name, namespace) = (&target.name, &meta.namespace);
    let message = if question.is_cluster {
        format!("Its target, {kind} {namespace}/{name}, does not exist, so it scales nothing.")
    } else {
        format!("Its target, {kind} {namespace}/{name}, is not among these manifests.")
    };
    let finding = Finding::of(Reason::AutoscalerTargetMissing, message);
    Some((Subject::object(workload), finding))
}

/// Whether the target may exist although the input lacks it.
fn may_be_unseen(question: &Question, autoscaler: &Autoscaler, kind: Kind) -> bool {
    let (input, manifests) = (question.snapshot, question.manifests);
    let namespace = &autoscaler.meta.namespace;
    if question.is_cluster {
        return match input.coverage(kind) {
            Coverage::Complete => false,
            Coverage::Unseen => !input.unseen_kinds_are_empty,
            Coverage::Incomplete(_) => true,
        };
    }
    let mut custom = manifests.custom_workloads.keys();
    let may_be_made = custom.any(|(_, key)| key.namespace == *namespace);
    let has_no_workload = SCALED.into_iter().all(|kind| input.count(kind) == 0);
    // One of the two names no namespace, and they may well be installed in the same.
    let is_torn_apart = manifests.has_guessed_namespace()
        && input.objects(kind).map(|it| it.meta()).any(|other| {
            other.name == autoscaler.spec.scale_target_ref.name
                && (other.namespace == "default" || namespace == "default")
        });
    let is_partly_read = question.unread.iter().any(|gap| gap.affects_verdict);
    may_be_made || has_no_workload || is_torn_apart || is_partly_read
}

/// A budget that paces its workload's evictions by a readiness that says nothing.
pub(super) fn missing_probe<'a>(
    question: &Question,
    declared: &Declared,
    at_rest: &'a AtRest,
    (context, budgets): (&Context<'a>, &BudgetCache<'a>),
) -> Option<(Subject, Finding)> {
    let (input, workload) = (question.snapshot, declared.name());
    let pod = at_rest.first_pod(&workload)?;
    let is_replicated = declared.object.replicas().is_some();
    if !is_replicated || !question.shows_readiness_gates || may_delay_readiness(&pod.spec) {
        return None;
    }
    let [budget] = context.snapshot.budgets_selecting(pod)[..] else {
        return None;
    };
    // A budget that never opens, or never closes, has a finding that matters more.
    let model = budgets.model(context, budget);
    if !usize::try_from(model.slack()).is_ok_and(|slack| (1..model.members.len()).contains(&slack))
    {
        return None;
    }
    // Nobody waits for a pod that serves nothing. Only a cluster shows that no Service exists.
    let services = context
        .snapshot
        .services_selecting(&pod.meta.namespace, &pod.meta.labels);
    if question.is_cluster && services.is_empty() {
        return None;
    }
    // Admission may add a readiness gate, or a sidecar with a probe.
    let cohorts = input.cohorts_in(&workload.namespace);
    let mut running = cohorts.map(|cohort| input.sample_of(cohort));
    let is_delayed = |other: &Pod| {
        budget.selects(&other.meta.labels)
            && may_delay_readiness(&other.spec)
            && owners::workload_of(input, other) == workload
    };
    if running.any(is_delayed) {
        return None;
    }
    let finding = Finding::of(
        Reason::NoReadinessProbe,
        "Its pods have no readiness probe. Their budget counts a replacement as Ready once it \
         starts, and lets the next pod go before that one serves.",
    );
    Some((Subject::of_pod(&at_rest.snapshot, pod), finding))
}

/// The kubelet calls a running container ready unless a readiness or a startup probe says otherwise
/// (`prober_manager.go`), and a pod once its containers, sidecars and gates are (`generate.go`).
/// A sidecar's startup probe has passed before the other containers start.
fn may_delay_readiness(spec: &PodSpec) -> bool {
    let mut sidecars = (spec.init_containers.iter()).filter(|it| it.restart_policy == "Always");
    !spec.readiness_gates.is_empty()
        || sidecars.any(|sidecar| sidecar.readiness_probe.is_some())
        || spec.containers.iter().any(|container| {
            let is_probed =
                container.readiness_probe.is_some() || container.startup_probe.is_some();
            is_probed || is_placeholder(container)
        })
}
