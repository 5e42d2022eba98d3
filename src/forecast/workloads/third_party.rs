//! Controllers that are not modelled here: a rule says what they do, or nothing does.

use std::rc::Rc;

use super::{
    cache::WorkloadContext,
    gangs, job,
    variants::PodVariants,
    workload::{
        AfterEviction, Readiness, Replacement, ReplacementPlan, Trigger, Workload, WorkloadKind,
        save_it,
    },
};
use crate::api::{Confidence, Fate, Reason};
use crate::cluster::{Kind, Object, OwnerRef, Pod, Selector};
use crate::forecast::{
    context::{Context, owner_key},
    notes::Notes,
    owners::Link,
    rules::{Circumstances, OwnerResponse, Peers, Subject},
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

/// Whether the pod's Job fails is worked out only where a rule asks.
pub(super) fn circumstances(
    context: &Context,
    pod: &Pod,
    chain: &[Link],
) -> Circumstances<'static> {
    let job_failure = || {
        let [job, above, ..] = chain else {
            return None;
        };
        let Object::Job(job) = job.object()? else {
            return None;
        };
        let rule = context.rules.for_owner(above.reference)?;
        rule.handles_failed_jobs()
            .then(|| job::failure_reason(context, job, pod))?
    };
    Circumstances {
        job_failure: job_failure(),
        ..Circumstances::ANY
    }
}

/// Once a Job has failed, what becomes of its pods is up to the Job's own controller.
pub(super) fn after_failed_job<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    chain: &[Link<'a>],
    circumstances: Circumstances,
    notes: &mut Notes,
) -> Option<ReplacementPlan<'a>> {
    circumstances.job_failure?;
    let subject = Subject::all(context, pod, [chain.get(1)?.reference], circumstances).next()?;
    by_rule(context, &subject, notes)
}

/// What rules add to the plan of any controller: a group that goes with the pod, and a replacement
/// that does not turn Ready by itself.
pub(super) fn amend<'a>(
    context: &Context<'a>,
    pod: &'a Pod,
    chain: &[Link<'a>],
    circumstances: Circumstances,
    plan: &mut ReplacementPlan<'a>,
    notes: &mut Notes,
) {
    if !notes.missing_evidence.is_empty()
        && matches!(plan.after_eviction, AfterEviction::Unknown(_))
    {
        return;
    }
    let is_lost = matches!(plan.after_eviction, AfterEviction::Settled(Fate::Lost));
    let owners = chain.iter().map(|link| link.reference);
    let mut has_group = false;
    for subject in Subject::all(context, pod, owners, circumstances) {
        has_group = has_group || gangs::explain(&subject, is_lost, notes);
        if let AfterEviction::Replaced(replacement) = &mut plan.after_eviction
            && pod.is_ready()
            && let Ok(decision) = subject.decide(|case| case.turns_ready, notes)
        {
            notes.uncertain |= decision.case.guess;
            if decision.answer != Some(false) {
                continue;
            }
            let (reason, verb) = if decision.case.guess {
                (Reason::ReplacementMayNotBeReady, "may")
            } else {
                replacement.readiness = Readiness::ProbablyNot;
                (Reason::ReplacementNotReady, "does")
            };
            notes.add_uncertain(
                reason,
                decision.annotate(format!("Its replacement {verb} not turn Ready by itself.")),
                decision.remedy_or("Have its team at hand for the drain."),
            );
        }
    }
}

fn by_rules<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    owners: impl IntoIterator<Item = &'a OwnerRef>,
    notes: &mut Notes,
) -> Option<ReplacementPlan<'a>> {
    Subject::all(context, pod, owners, Circumstances::ANY)
        .find_map(|it| by_rule(context, &it, notes))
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
    if decision.case.uses_restart {
        notes.uses_restart_of = owner.map(|owner| owner.uid.clone());
    }
    let who = owner.map_or("Its operator".to_owned(), ToString::to_string);
    // What holds the pod back has been said, and its remedy comes first.
    let remedy = match notes.findings.last() {
        Some(held) if !notes.missing_evidence.is_empty() || held.reason.blocks() => {
            held.remedy.clone()
        }
        _ => decision.remedy_or(remedy),
    };
    let message = decision.annotate(format!("{who} {effect}."));
    notes.add(Reason::ControllerRule, message, remedy);
    if rule.is_outage() && pod.is_ready() {
        let message =
            "It has no replica, so what it serves is down until its replacement is Ready.";
        notes.add(
            Reason::NoReadyReplica,
            decision.annotate(message.to_owned()),
            decision.remedy_or("Drain at a time when it may be down, or accept the outage."),
        );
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
        let jobs = context
            .snapshot
            .workloads_owned_by(namespace, &owner.uid)
            .iter();
        let jobs = jobs.filter(|workload| matches!(workload, Object::Job(_)));
        let of_jobs = jobs.filter(|_| pod.meta.controller_kind() == Some(Kind::Job));
        let of_jobs = of_jobs.flat_map(|job| context.pods_of(job.meta()));
        let members = context
            .snapshot
            .pods_owned_by(namespace, &owner.uid)
            .chain(of_jobs);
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
    let mut members = context.snapshot.pods_matching(namespace, &selector);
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
