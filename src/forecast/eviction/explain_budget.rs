//! Why a budget made a pod wait, or never let it go.

use super::disruption_controller::BudgetModel;
use crate::api::Reason;
use crate::cluster::{Pod, PodId};
use crate::forecast::{context::Context, notes::Notes, owners};
use crate::wording::{capitalised, counted, some_of};

/// `PodDisruptionBudget web (maxUnavailable: 1)`.
fn title(model: &BudgetModel) -> String {
    let (name, spec) = (&model.budget.meta.name, &model.budget.spec);
    match (&spec.max_unavailable, &spec.min_available) {
        (Some(most), _) => format!("PodDisruptionBudget {name} (maxUnavailable: {most})"),
        (None, Some(least)) => format!("PodDisruptionBudget {name} (minAvailable: {least})"),
        (None, None) => {
            format!("PodDisruptionBudget {name} (with neither minAvailable nor maxUnavailable)")
        }
    }
}

pub(in crate::forecast) fn waits(context: &Context, model: &BudgetModel, notes: &mut Notes) {
    let title = title(model);
    let message = match model.initial.allowed {
        ..=0 => format!(
            "{title} allows nothing now{}. It reopens as pods turn Ready.",
            used_up_by(context, model)
        ),
        allowed => format!(
            "{title} allows {} now, so this pod waits until an earlier replacement is Ready.",
            counted(allowed, "eviction")
        ),
    };
    notes.add(
        Reason::BudgetPaces,
        message,
        "None needed: kubectl retries every 5 s. Allow for it in --timeout.",
    );
}

/// `unreplaced` are the healthy pods that the drain took from the budget and did not give back.
pub(in crate::forecast) fn blocked<'a>(
    context: &Context<'a>,
    model: &BudgetModel<'a>,
    pod: &'a Pod,
    unreplaced: &[PodId],
    notes: &mut Notes,
) {
    let title = title(model);
    let or_lenient = match pod.is_ready() {
        true => "",
        false => {
            " This pod is not Ready, so unhealthyPodEvictionPolicy: AlwaysAllow would also let it \
             go."
        }
    };
    if let Some(&culprit) = model.unscalable.first() {
        let culprit = &context.pod(culprit).meta;
        let owner = some_of(culprit.controller());
        notes.add(
            Reason::BudgetSyncFailed,
            format!(
                "{title} cannot be computed, and so allows nothing: it selects {}, whose \
                 controller, {owner}, is missing or has no scale.",
                culprit.name
            ),
            format!(
                "Use an integer minAvailable, or narrow the selector to pods of scalable \
                 workloads.{or_lenient}"
            ),
        );
    } else if model.expected <= 0 {
        notes.add(
            Reason::BudgetNeverOpens,
            format!(
                "{title} can never open: it expects 0 pods, as it does when it sets no limit or \
                 its pods have no controller."
            ),
            match pod.is_bare() {
                true => format!("{LET_IT_FINISH}{or_lenient}"),
                false => format!(
                    "Give the budget an integer minAvailable below the number of its pods, or \
                     delete it.{or_lenient}"
                ),
            },
        );
    } else if model.never_opens() {
        let remedy = how_to_open(context, model, pod);
        notes.add(
            Reason::BudgetNeverOpens,
            format!(
                "{title} can never open: it needs {} healthy, and covers {}.",
                model.desired,
                counted(model.healthy_at_most, "pod")
            ),
            remedy + or_lenient,
        );
    } else if unreplaced.is_empty() {
        notes.add(
            Reason::BudgetExhausted,
            format!(
                "{title} needs {} healthy and has {}, so it allows nothing{}.",
                model.desired,
                model.initial.healthy,
                used_up_by(context, model)
            ),
            format!("Get those pods Ready first.{or_lenient}"),
        );
    } else {
        let names = some_of(unreplaced.iter().map(|&id| &context.pod(id).meta.name));
        notes.add(
            Reason::BudgetDeadlock,
            format!(
                "{title} lets {names} go and never reopens, as no Ready replacement follows. The \
                 drain stops halfway."
            ),
            format!("Before draining, fix what holds back the replacement of {names}."),
        );
    }
}

const LET_IT_FINISH: &str = "Let it finish, or have its team delete it. Nothing recreates it, so a \
     budget that opened would lose it.";

fn how_to_open<'a>(context: &Context<'a>, model: &BudgetModel<'a>, pod: &'a Pod) -> String {
    let relax = match (
        model.budget.meta.controller(),
        &model.budget.spec.max_unavailable,
    ) {
        _ if pod.is_bare() => return LET_IT_FINISH.to_owned(),
        (Some(owner), _) => format!("open the budget by one pod through {owner}, which owns it."),
        (None, Some(_)) => "raise maxUnavailable by one.".to_owned(),
        (None, None) => "lower minAvailable to let one pod go.".to_owned(),
    };
    let Some(replicas) = model.replicas_to_open(context, pod) else {
        return capitalised(&relax);
    };
    let top = owners::chain(context.snapshot, &pod.meta).pop();
    let autoscaler = top.and_then(|top| context.snapshot.autoscaler_of(top.object()?));
    let by = match autoscaler.map(|it| (&it.meta.name, it.meta.controller())) {
        Some((_, Some(owner))) => format!(" through the minimum of {owner}"),
        Some((name, None)) => format!(" through minReplicas of HorizontalPodAutoscaler {name}"),
        None => String::new(),
    };
    format!("Run {replicas} replicas{by}, or {relax}")
}

pub(in crate::forecast) fn widened(model: &BudgetModel, workload: &str, notes: &mut Notes) {
    notes.add_uncertain(
        Reason::BudgetDeadlock,
        format!(
            "{} selects a replacement of {workload}, and not its old pods. It then expects all of \
             that workload's replicas, and shuts.",
            title(model)
        ),
        format!("Bring every pod of {workload} up to its template first, or narrow the selector."),
    );
}

/// Names the selected pods that are not healthy.
fn used_up_by(context: &Context, model: &BudgetModel) -> String {
    let members = model.members.iter().map(|&id| context.pod(id));
    let unhealthy = members.filter(|pod| !pod.is_finished() && !pod.is_healthy());
    let names = some_of(unhealthy.map(|pod| {
        let state = pod.unready_state();
        match pod.node.as_str() {
            "" => format!("{} ({state})", pod.meta.name),
            node => format!("{} ({state}, on {node})", pod.meta.name),
        }
    }));
    match model.healthy_at_most - model.initial.healthy {
        _ if !names.is_empty() => format!(": it is used up by {names}"),
        missing @ 1.. => format!(": it is short of {}", counted(missing, "pod")),
        _ => String::new(),
    }
}
