//! Controllers that are not modelled here: a rule says what they do, or nothing does.

use std::rc::Rc;

use super::{
    cache::WorkloadContext,
    variants::PodVariants,
    workload::{
        AfterEviction, Readiness, Replacement, ReplacementPlan, SAVE_IT, Trigger, Workload,
        WorkloadKind,
    },
};
use crate::api::{Confidence, Fate, Reason};
use crate::cluster::{OwnerRef, Pod};
use crate::forecast::{context::owner_key, notes::Notes, rules::OwnerResponse};

/// The groups that Kubernetes itself serves. Many custom groups also end in `k8s.io`.
const BUILT_IN_GROUPS: [&str; 22] = [
    "",
    "apps",
    "autoscaling",
    "batch",
    "extensions",
    "policy",
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "apiregistration.k8s.io",
    "authentication.k8s.io",
    "authorization.k8s.io",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

pub(super) fn plan<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    owner: &'a OwnerRef,
    notes: &mut Notes,
) -> ReplacementPlan<'a> {
    let Some((rule, after)) = context
        .rules
        .for_owner(owner)
        .and_then(|rule| Some((rule, rule.after_eviction?)))
    else {
        return without_rule(context, pod, owner, notes);
    };
    let (effect, remedy) = match after {
        OwnerResponse::Recreated | OwnerResponse::Restarted => ("recreates it", "None needed."),
        OwnerResponse::Migrated => ("moves its work to a new pod", "None needed."),
        OwnerResponse::Returns => (
            "recreates it on the same node",
            "Expect it to restart in place.",
        ),
        OwnerResponse::Stays => (
            "keeps it for this node alone",
            "None needed: it comes back with the node.",
        ),
        OwnerResponse::Lost => ("does not replace it", "Let its work finish first."),
    };
    notes.uncertain |= rule.confidence != Some(Confidence::Certain);
    notes.add(
        Reason::ControllerRule,
        rule.annotate(format!("{owner} {effect}.")),
        rule.remedy.as_deref().unwrap_or(remedy),
    );
    let kind = match after {
        OwnerResponse::Lost => return ReplacementPlan::settled(Fate::Lost),
        OwnerResponse::Stays => return ReplacementPlan::settled(Fate::Stays),
        OwnerResponse::Recreated => WorkloadKind::Replicas,
        OwnerResponse::Restarted => WorkloadKind::Restarts,
        OwnerResponse::Migrated | OwnerResponse::Returns => WorkloadKind::Other,
    };
    let namespace = pod.meta.namespace.as_str();
    let identity = (namespace, owner.api_version.as_str(), &owner.uid);
    let workload = context.third_party_workloads.get_or(identity, || {
        let members = context.pods_owned_by(namespace, &owner.uid);
        let members = members.filter(|&id| context.pod(id).is_active()).collect();
        Rc::new(Workload::new(owner_key(&pod.meta, owner), members, kind))
    });
    let variants = Rc::new(PodVariants::copy_of(
        context,
        &context.nodes,
        pod,
        after == OwnerResponse::Returns,
    ));
    let trigger = if after == OwnerResponse::Migrated {
        Trigger::Terminating
    } else {
        Trigger::Gone
    };
    let replacement = Replacement::new(variants, trigger, workload.readiness(context, pod));
    ReplacementPlan::replaced(workload, replacement, notes)
}

fn without_rule<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    owner: &'a OwnerRef,
    notes: &mut Notes,
) -> ReplacementPlan<'a> {
    if BUILT_IN_GROUPS.contains(&owner.group()) {
        notes.add(
            Reason::OwnerMakesNoPods,
            format!(
                "Its controller is {owner}, a kind that makes no pods, so nothing recreates it."
            ),
            SAVE_IT,
        );
        return ReplacementPlan::settled(Fate::Lost);
    }
    notes.add_uncertain(
        Reason::UnknownController,
        format!(
            "No rule says what {owner} ({}) does with an evicted pod. Having an owner is no proof \
             of surviving.",
            owner.group()
        ),
        "Look it up in that operator's documentation, and add a rule with --rules or the chart's \
         rules value.",
    );
    unknown(context, pod, owner)
}

/// Nothing is known of the pod's controller, which may well make a like pod.
pub(super) fn unknown<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    owner: &'a OwnerRef,
) -> ReplacementPlan<'a> {
    let workload = Workload::new(owner_key(&pod.meta, owner), Vec::new(), WorkloadKind::Other);
    let copy = Replacement::new(
        Rc::new(PodVariants::copy_of(context, &context.nodes, pod, false)),
        Trigger::Terminating,
        Readiness::Ready,
    );
    ReplacementPlan {
        workload: Some(Rc::new(workload)),
        after_eviction: AfterEviction::Unknown(copy),
    }
}
