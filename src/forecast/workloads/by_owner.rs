//! Follows a pod's owners to the controller whose rules decide what becomes of it.

use std::rc::Rc;

use super::{
    cache::WorkloadContext,
    claims, job, replica_set, stateful_set, third_party,
    workload::{AfterEviction, ReplacementPlan, Workload, save_it},
};
use crate::api::{Fate, Reason};
use crate::cluster::{Kind, Meta, Object, OwnerRef, Pod};
use crate::forecast::{
    context::{Context, owner_key},
    notes::Notes,
    owners::{self, Link, Target},
};

pub(in crate::forecast) fn plan<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    notes: &mut Notes,
) -> ReplacementPlan<'a> {
    let mut plan = if pod.is_active() {
        by_owner(context, pod, notes)
    } else {
        by_owner(context, pod, &mut Notes::default())
    };
    if pod.meta.is_deleting() {
        notes.tell(Reason::AlreadyTerminating, "It was already being deleted.");
        plan.after_eviction = AfterEviction::Settled(Fate::Leaving);
    } else if pod.is_finished() {
        let ended = if pod.state.phase == "Failed" {
            "failed"
        } else {
            "succeeded"
        };
        let message =
            format!("It has already {ended}. The drain deletes it, and its logs with it.");
        notes.tell(Reason::AlreadyFinished, message);
        plan.after_eviction = AfterEviction::Settled(Fate::Finished);
    } else if let (Some(workload), AfterEviction::Replaced(replacement)) =
        (&plan.workload, &plan.after_eviction)
    {
        workload.explain_failing_newcomer(context, pod, notes);
        claims::explain(context, pod, replacement.ordinal.is_some(), notes);
    }
    plan
}

/// The workload of a controller that makes up for missing pods by its own count.
pub(in crate::forecast) fn of_controller<'a>(
    context: &WorkloadContext<'a>,
    controller: &'a Object,
) -> Option<Rc<Workload<'a>>> {
    let meta = controller.meta();
    let key = (&*meta.namespace, controller.kind().name(), &*meta.name);
    match controller {
        _ if meta.is_deleting() => None,
        Object::ReplicaSet(set) | Object::ReplicationController(set) => {
            Some(replica_set::workload_of(context, set, key))
        }
        Object::StatefulSet(set) => Some(stateful_set::workload_of(context, set)),
        _ => None,
    }
}

fn by_owner<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    notes: &mut Notes,
) -> ReplacementPlan<'a> {
    let chain = context.owners_of(pod);
    let namespace = context.namespace(&pod.meta.namespace);
    if namespace.is_some_and(Meta::is_deleting) {
        notes.tell(
            Reason::OwnerDeleting,
            "Its namespace is being deleted, so no replacement can be made.",
        );
        return ReplacementPlan::settled(Fate::Lost);
    }
    let Some(link) = chain.first() else {
        return without_controller(context, pod, notes);
    };
    for link in chain.iter() {
        match (link.reference.known_kind(), link.target) {
            (Some(kind), Target::NotCollected) => notes.missed(kind),
            (Some(kind), _) => notes.consulted(kind),
            (None, _) => {}
        }
    }
    if owner_is_going(context, pod, &chain, notes) {
        return ReplacementPlan::settled(Fate::Lost);
    }
    if chain.len() == owners::MAX_LINKS {
        notes.add_uncertain(
            Reason::OwnerNotCollected,
            format!(
                "Only the nearest {} owners above it were followed.",
                chain.len()
            ),
            "Check what made so long a chain of ownerReferences.",
        );
    }
    let circumstances = third_party::circumstances(context, pod, &chain);
    let mut plan = third_party::after_failed_job(context, pod, &chain, circumstances, notes)
        .unwrap_or_else(|| by_controller(context, pod, link, notes));
    third_party::amend(context, pod, &chain, circumstances, &mut plan, notes);
    plan
}

fn by_controller<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    link: &Link<'a>,
    notes: &mut Notes,
) -> ReplacementPlan<'a> {
    let reference = link.reference;
    match link.object() {
        Some(Object::ReplicaSet(set) | Object::ReplicationController(set)) => {
            replica_set::plan(context, pod, set, owner_key(&pod.meta, reference), notes)
        }
        Some(Object::StatefulSet(set)) => stateful_set::plan(context, pod, set, notes),
        Some(Object::Job(job)) => job::plan(context, pod, job, notes),
        Some(Object::DaemonSet(_)) => ReplacementPlan::settled(Fate::Stays),
        None if matches!(link.target, Target::NotCollected) && makes_pods(reference) => {
            let message = format!("{reference} was not read, so what it does is not known.");
            notes.doubt(Reason::OwnerNotCollected, message);
            third_party::unknown(context, pod, reference)
        }
        _ => third_party::plan(context, pod, reference, notes),
    }
}

fn makes_pods(owner: &OwnerRef) -> bool {
    use Kind::{DaemonSet, Job, ReplicaSet, ReplicationController, StatefulSet};
    matches!(
        owner.known_kind(),
        Some(ReplicaSet | ReplicationController | StatefulSet | DaemonSet | Job)
    )
}

fn without_controller<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    notes: &mut Notes,
) -> ReplacementPlan<'a> {
    if let Some(plan) = replica_set::adoption(context, pod, notes)
        .or_else(|| stateful_set::adoption(context, pod, notes))
        .or_else(|| third_party::without_controller(context, pod, notes))
    {
        return plan;
    }
    let owners = &pod.meta.owner_references;
    let message = match owners.first() {
        Some(owner) => {
            format!("{owner} owns it but is not its controller, so nothing recreates it.")
        }
        None => "It has no controller, so nothing recreates it.".to_owned(),
    };
    notes.add(Reason::BarePod, message, save_it(pod));
    ReplacementPlan::settled(Fate::Lost)
}

/// Whether its controller is deleted or being deleted, or soon will be because one further up is.
fn owner_is_going(context: &Context, pod: &Pod, chain: &[Link], notes: &mut Notes) -> bool {
    let mut dependent = &pod.meta;
    for link in chain {
        let (owner, is_nearest) = (link.reference, std::ptr::eq(dependent, &pod.meta));
        // One live owner saves an object from the garbage collector.
        let is_live =
            |other| !Link::follow(context.snapshot, &pod.meta.namespace, other).is_dangling();
        let mut owners = dependent.owner_references.iter();
        let saved = !is_nearest && owners.any(|other| other != owner && is_live(other));
        let cascades = |meta: &Meta| meta.finalizers.iter().any(|it| it == "foregroundDeletion");
        let (reason, state) = match link.target {
            _ if saved => return false,
            Target::Gone => (Reason::OwnerGone, "no longer exists"),
            Target::Recreated => (
                Reason::OwnerGone,
                "was deleted, and the one of that name now is another object",
            ),
            Target::Found(object)
                if object.meta().is_deleting() && (is_nearest || cascades(object.meta())) =>
            {
                (Reason::OwnerDeleting, "is being deleted")
            }
            Target::Found(object) => {
                dependent = object.meta();
                continue;
            }
            Target::NotCollected | Target::Foreign => return false,
        };
        // Further up, a replacement may be made before the garbage collector gets there.
        notes.uncertain |= !is_nearest;
        notes.add(
            reason,
            format!("{owner} {state}, so no lasting replacement is made."),
            format!("Check that this is meant. {}", save_it(pod)),
        );
        return true;
    }
    false
}
