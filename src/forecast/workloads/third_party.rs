//! Controllers that are not modelled here: a rule says what they do, or nothing does.

use std::rc::Rc;

use super::{
    cache::WorkloadContext,
    variants::PodVariants,
    workload::{
        AfterEviction, Readiness, Replacement, ReplacementPlan, Trigger, Workload, WorkloadKind,
        save_it,
    },
};
use crate::api::{Confidence, Fate, Reason};
use crate::cluster::{OwnerRef, Pod, Selector};
use crate::forecast::{
    context::{Context, owner_key},
    notes::Notes,
    owners::Link,
    rules::{OwnerResponse, Peers, Subject},
};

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
    by_rules(context, pod, [owner], notes)
        .unwrap_or_else(|| without_rule(context, pod, owner, notes))
}

/// For a pod with no controller. Some operators recreate pods that they do not mark as controlled.
pub(super) fn without_controller<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    notes: &mut Notes,
) -> Option<ReplacementPlan<'a>> {
    let owners = pod.meta.owner_references.iter();
    let custom = owners.filter(|owner| !owner.group().is_empty());
    by_rules(context, pod, custom, notes)
}

/// Some operators restart a whole group of pods when one of them goes.
pub(super) fn explain_group<'a>(
    context: &Context<'a>,
    pod: &'a Pod,
    chain: &[Link<'a>],
    notes: &mut Notes,
) {
    let owners = chain.iter().map(|link| link.reference);
    for subject in Subject::all(context, pod, owners, &|_| true) {
        if let Ok(decision) = subject.decide(|case| case.restarts_group, notes)
            && decision.answer == Some(true)
        {
            let message = format!("Its whole group is restarted by {}.", subject.operator());
            notes.add_uncertain(
                Reason::WorkRestarts,
                decision.annotate(message),
                decision.remedy_or("Drain at a time when the group can start over."),
            );
            return;
        }
    }
}

/// A plan serves any drain, so of the other nodes none is taken to be drained.
fn by_rules<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    owners: impl IntoIterator<Item = &'a OwnerRef>,
    notes: &mut Notes,
) -> Option<ReplacementPlan<'a>> {
    Subject::all(context, pod, owners, &|_| true).find_map(|it| by_rule(context, &it, notes))
}

/// `None` if the rule does not say what becomes of this pod.
fn by_rule<'a>(
    context: &WorkloadContext<'a>,
    subject: &Subject<'_, 'a>,
    notes: &mut Notes,
) -> Option<ReplacementPlan<'a>> {
    let (pod, rule, owner) = (subject.pod, subject.rule, subject.owner);
    let unknown = || match owner {
        Some(owner) => unknown(context, pod, owner),
        None => ReplacementPlan::settled(Fate::Unknown),
    };
    let Ok(decision) = subject.decide(|case| case.after_eviction, notes) else {
        return Some(unknown());
    };
    let after = decision.answer?;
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
        OwnerResponse::Unknown => (
            "leaves it to another program",
            "Look that program up in the operator's documentation.",
        ),
    };
    notes.uncertain |=
        rule.confidence != Some(Confidence::Certain) || after == OwnerResponse::Unknown;
    notes.must_migrate |= after == OwnerResponse::Migrated;
    let who = owner.map_or("Its operator".to_owned(), ToString::to_string);
    // What holds the pod back has been said, and its remedy comes first.
    let earlier = notes.findings.last();
    let remedy = match earlier {
        Some(held)
            if !notes.missing_evidence.is_empty() || held.reason == Reason::BudgetNeverOpens =>
        {
            held.remedy.clone()
        }
        _ => decision.remedy_or(remedy),
    };
    if earlier.is_none_or(|refusal| refusal.reason != Reason::ControllerRule) {
        let message = decision.annotate(format!("{who} {effect}."));
        notes.add(Reason::ControllerRule, message, remedy);
    }
    let kind = match after {
        OwnerResponse::Unknown => return Some(unknown()),
        OwnerResponse::Lost => return Some(ReplacementPlan::settled(Fate::Lost)),
        OwnerResponse::Stays => return Some(ReplacementPlan::settled(Fate::Stays)),
        OwnerResponse::Recreated => WorkloadKind::Replicas,
        OwnerResponse::Restarted => WorkloadKind::Restarts,
        OwnerResponse::Migrated | OwnerResponse::Returns => WorkloadKind::Other,
    };
    let workload = match owner.filter(|_| rule.peers == Peers::SameOwner) {
        Some(owner) => workload_of_owner(context, pod, owner, kind),
        None => workload_of_labels(context, pod, kind),
    };
    let is_pinned = after == OwnerResponse::Returns;
    let variants = Rc::new(PodVariants::copy_of(context, pod, is_pinned));
    let trigger = if after == OwnerResponse::Migrated {
        Trigger::Terminating
    } else {
        Trigger::Gone
    };
    let replacement = Replacement::new(variants, trigger, workload.readiness(context, pod));
    Some(ReplacementPlan::replaced(workload, replacement, notes))
}

fn workload_of_owner<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    owner: &'a OwnerRef,
    kind: WorkloadKind,
) -> Rc<Workload<'a>> {
    let namespace = pod.meta.namespace.as_str();
    let identity = (namespace, owner.api_version.as_str(), &owner.uid);
    context.third_party_workloads.get_or(identity, || {
        let members = context.pods_owned_by(namespace, &owner.uid);
        let members = members.filter(|&id| context.pod(id).is_active()).collect();
        Rc::new(Workload::new(owner_key(&pod.meta, owner), members, kind))
    })
}

/// The pods with the same labels and owners. They go by the name of the first.
fn workload_of_labels<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    kind: WorkloadKind,
) -> Rc<Workload<'a>> {
    let namespace = pod.meta.namespace.as_str();
    let selector = Selector::of(pod.meta.labels.clone());
    let mut members = context.pods_matching(namespace, &selector);
    members.retain(|&id| {
        let other = context.pod(id);
        other.is_active()
            && other.meta.labels == pod.meta.labels
            && other.meta.owner_references == pod.meta.owner_references
    });
    let first = &members.first().map_or(pod, |&id| context.pod(id)).meta;
    let key = (namespace, "The group of pod", first.name.as_str());
    let workloads = &context.third_party_workloads;
    workloads.get_or((namespace, "", &first.uid), || {
        Rc::new(Workload::new(key, members, kind))
    })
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
            save_it(pod),
        );
        return ReplacementPlan::settled(Fate::Lost);
    }
    let message = format!(
        "No rule says what {owner} ({}) does with an evicted pod. Having an owner is no proof \
             of surviving.",
        owner.group()
    );
    notes.doubt(Reason::UnknownController, message);
    unknown(context, pod, owner)
}

/// Nothing is known of the pod's controller, which may well make a like pod.
pub(super) fn unknown<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    owner: &'a OwnerRef,
) -> ReplacementPlan<'a> {
    let workload = Workload::new(owner_key(&pod.meta, owner), Vec::new(), WorkloadKind::Other);
    let variants = Rc::new(PodVariants::copy_of(context, pod, false));
    let copy = Replacement::new(variants, Trigger::Terminating, Readiness::Ready);
    ReplacementPlan {
        workload: Some(Rc::new(workload)),
        after_eviction: AfterEviction::Unknown(copy),
    }
}
