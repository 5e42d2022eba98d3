//! Operators that hold a pod back, with a budget or a webhook, and when they let it go.

use super::{disruption_controller::BudgetModel, eviction_api::EvictionCheck};
use crate::api::{Finding, Reason};
use crate::cluster::{OwnerRef, Pod, PodId};
use crate::forecast::{
    context::Context,
    notes::Notes,
    rules::{Circumstances, Decision, Interception, OpensBudget, Subject},
};

/// The rules of the `extra` owners, of the pod's own chain, and those that pick it by its labels.
fn subjects<'s, 'a>(
    context: &'s Context<'a>,
    pod: &'a Pod,
    extra: &'a [OwnerRef],
    circumstances: Circumstances<'s>,
) -> impl Iterator<Item = Subject<'s, 'a>> {
    let chain = context.owners_of(pod);
    let own = (0..chain.len()).map(move |place| chain[place].reference);
    let owners = extra.iter().chain(own);
    Subject::all(context, pod, owners, circumstances)
}

/// What the rules of the pod's owners and labels say of a webhook, before any budget is asked.
pub(super) fn interception<'a>(
    context: &Context<'a>,
    pod: &'a Pod,
    circumstances: Circumstances,
    notes: &mut Notes,
) -> Option<Interception> {
    subjects(context, pod, &[], circumstances).find_map(|subject| intercepts(&subject, true, notes))
}

/// What one rule's answer comes to under this drainer: `ForGood`, `UntilMoved` or nothing.
pub(super) fn intercepts(
    subject: &Subject,
    is_surely_up: bool,
    notes: &mut Notes,
) -> Option<Interception> {
    let decision = (subject.decide(|case| case.intercepts_eviction, notes)).ok()?;
    let gives_up = subject
        .circumstances
        .drainer
        .filter(|it| !it.retries_errors);
    let (answer, end) = match (decision.answer?, gives_up) {
        (Interception::Never, _) => return None,
        (Interception::UntilMoved, _) | (Interception::WithError, None) => {
            notes.uncertain = true;
            return Some(Interception::UntilMoved);
        }
        (Interception::WithError, Some(drainer)) => {
            let end = format!(
                " with an error, after which {} does not keep asking",
                drainer.title
            );
            (Interception::ForGood, end)
        }
        (answer @ Interception::UntilReplaced, _) => (
            answer,
            " for good, if a pod that goes before it is stranded".to_owned(),
        ),
        (answer, _) => (answer, String::new()),
    };
    let is_denied = answer == Interception::ForGood && is_surely_up;
    let (reason, verb, remedy) = if is_denied {
        let remedy = "Stop it through its operator before the drain.";
        (Reason::EvictionDenied, "is", remedy)
    } else {
        let remedy = "Check with its operator that the pod may go now.";
        (Reason::EvictionMayBeDenied, "may be", remedy)
    };
    let (name, operator) = (&subject.pod.meta.name, subject.operator());
    let message = format!("The eviction of {name} {verb} denied by {operator}{end}.");
    let finding = Finding::new(
        reason,
        decision.annotate(message),
        decision.remedy_or(remedy),
    );
    if answer == Interception::UntilReplaced {
        (notes.unless_replaced).push((subject.siblings_in(decision.case), finding));
    } else {
        notes.add_risk(finding);
    }
    is_denied.then_some(Interception::ForGood)
}

/// What becomes of the request if an operator manages the budget, or `None` for an ordinary one.
pub(super) fn under_budget<'a>(
    context: &Context<'a>,
    pod: &'a Pod,
    model: &BudgetModel<'a>,
    circumstances: Circumstances,
    notes: &mut Notes,
) -> Option<EvictionCheck<'a>> {
    let stays_up = circumstances.stays_up;
    let is_shut = model.refuses_now(pod) && (model.never_opens() || model.budget.sync_failed());
    // The disruption controller alone opens a budget that has no owner and is not shut.
    let budget_owners = &model.budget.meta.owner_references;
    if !is_shut && (budget_owners.is_empty() || !follows_first(context, pod, model, stays_up)) {
        return None;
    }
    let has_ready_peer = || {
        let siblings = pod.meta.controller().into_iter().flat_map(|owner| {
            let is_it = |other: &OwnerRef| other.names_same(owner);
            let owned = context
                .snapshot
                .pods_owned_by(&pod.meta.namespace, &owner.uid);
            owned.filter(move |&id| context.pod(id).meta.controller().is_some_and(is_it))
        });
        let mut peers = siblings.chain(model.members.iter().copied());
        peers.any(|id| context.pod(id).is_ready() && context.pod(id).is_active() && stays_up(id))
    };
    let of_budget = context.rules.for_budget(&model.budget.meta);
    let of_budget = of_budget.map(|rule| Subject::new(context, rule, pod, circumstances));
    let mut subjects = of_budget.chain(subjects(context, pod, budget_owners, circumstances));
    subjects.find_map(|subject| {
        let outcome = |opens| match (opens, is_shut) {
            (OpensBudget::Always, true) | (OpensBudget::AfterFirstEviction, false) => {
                Budget::Opened
            }
            (OpensBudget::BySurge, true) => Budget::OpenedBySurge,
            (OpensBudget::WithReadyPeer, true) if has_ready_peer() => Budget::Opened,
            (OpensBudget::NotForDrain | OpensBudget::AfterFirstEviction, true) => Budget::Held,
            _ => Budget::Ordinary,
        };
        let mut trial = Notes::default();
        let decision = subject.decide(
            |case| match outcome(case.opens_budget?) {
                Budget::Opened if case.outage => Some(Budget::OpenedDespiteOutage),
                outcome => Some(outcome),
            },
            &mut trial,
        );
        let Ok(decision) = decision else {
            // Without evidence it may well wait for good, and its notes rule out Safe.
            return is_shut.then(|| {
                notes.include(&trial);
                EvictionCheck::AwaitsOperator
            });
        };
        notes.include(&trial);
        explain(&subject, model, &decision, notes)
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Budget {
    Ordinary,
    Held,
    Opened,
    OpenedBySurge,
    OpenedDespiteOutage,
}

/// Whether the budget lets another pod of the same node go first, and has no room for this one.
fn follows_first(
    context: &Context,
    pod: &Pod,
    model: &BudgetModel,
    stays_up: &dyn Fn(PodId) -> bool,
) -> bool {
    let drained = model.members.iter().filter(|&&id| !stays_up(id));
    let ready = drained
        .map(|&id| context.pod(id))
        .filter(|other| other.is_ready() && other.is_active());
    let ahead = Vec::from_iter(ready.take_while(|other| other.meta.name != pod.meta.name));
    let allowed = usize::try_from(model.initial.allowed).unwrap_or(0);
    pod.is_ready() && (1..=ahead.len()).contains(&allowed) && ahead[0].node == pod.node
}

fn explain<'a>(
    subject: &Subject,
    model: &BudgetModel,
    decision: &Decision<Budget>,
    notes: &mut Notes,
) -> Option<EvictionCheck<'a>> {
    let (name, operator) = (&model.budget.meta.name, subject.operator());
    match decision.answer? {
        Budget::Ordinary => return None,
        Budget::Held => {
            notes.add_uncertain(
                Reason::BudgetNeverOpens,
                decision.annotate(format!(
                    "PodDisruptionBudget {name} allows nothing, and {operator} does not open it \
                     for this drain."
                )),
                decision.remedy_or("Read the operator's log for what it is waiting for."),
            );
            return Some(EvictionCheck::Refused);
        }
        Budget::Opened => notes.doubt(
            Reason::BudgetOpenedByOperator,
            decision.annotate(format!(
                "PodDisruptionBudget {name} holds it back, and {operator} is expected to step \
                 aside."
            )),
        ),
        Budget::OpenedBySurge => {
            notes.must_migrate = true;
            notes.doubt(
                Reason::BudgetOpenedByOperator,
                decision.annotate(format!(
                    "PodDisruptionBudget {name} holds it back until {operator} has added a Ready \
                     replica."
                )),
            );
        }
        Budget::OpenedDespiteOutage => notes.add_uncertain(
            Reason::NoReadyReplica,
            decision.annotate(format!(
                "PodDisruptionBudget {name} is lifted by {operator}, at the cost of an outage."
            )),
            decision.remedy_or("Add a replica on another node first."),
        ),
    }
    Some(EvictionCheck::AwaitsOperator)
}
