//! The eviction subresource, rule by rule (`pkg/registry/core/pod/storage/eviction.go`).

use std::rc::Rc;

use super::disruption_controller::{BudgetCache, BudgetModel, BudgetStatus};
use crate::api::Reason;
use crate::cluster::{Kind, Meta, Pod, PodId};
use crate::forecast::{context::Context, notes::Notes, owners, rules::OpensBudget};
use crate::wording::some_of;

/// How the Eviction API answers a request for a pod.
pub(in crate::forecast) enum EvictionCheck<'a> {
    Allowed,
    /// Refused, whatever else happens.
    Refused,
    /// Refused until the pod's operator lifts its budget.
    AwaitsOperator,
    Budget(Rc<BudgetModel<'a>>),
}

/// `stays_up` tells whether a pod is on a node that is not being drained.
pub(in crate::forecast) fn check<'a>(
    context: &Context<'a>,
    budgets: &BudgetCache<'a>,
    pod: &'a Pod,
    stays_up: impl Fn(PodId) -> bool,
    notes: &mut Notes,
) -> EvictionCheck<'a> {
    let namespace = &pod.meta.namespace;
    notes.consulted(Kind::Namespace);
    // kubectl only waits for a pod that it found already terminating.
    if context.namespace(namespace).is_some_and(Meta::is_deleting) && !pod.meta.is_deleting() {
        notes.add_uncertain(
            Reason::NamespaceTerminating,
            format!(
                "Namespace {namespace} is being deleted. The Eviction API refuses requests there, \
                 and kubectl retries even after the pod has gone."
            ),
            "Wait until the namespace's pods are deleted, then drain.",
        );
        return EvictionCheck::Refused;
    }
    if !pod.is_active() || pod.is_pending() {
        return EvictionCheck::Allowed;
    }
    notes.consulted(Kind::PodDisruptionBudget);
    match context.budgets_selecting(pod)[..] {
        [] => EvictionCheck::Allowed,
        [budget] => {
            let model = budgets.model(context, budget);
            match operator_opens(context, pod, &model, stays_up, notes) {
                true => EvictionCheck::AwaitsOperator,
                false => EvictionCheck::Budget(model),
            }
        }
        ref several => {
            let names = some_of(several.iter().map(|budget| &budget.meta.name));
            notes.add(
                Reason::MultipleBudgets,
                format!(
                    "PodDisruptionBudgets {names} select it. The Eviction API refuses a pod under \
                     more than one, whatever they allow."
                ),
                "Narrow the selectors, or delete all but one of the budgets.",
            );
            EvictionCheck::Refused
        }
    }
}

impl EvictionCheck<'_> {
    pub(in crate::forecast) fn refuses_now(&self, pod: &Pod) -> bool {
        match self {
            Self::Allowed => false,
            Self::Refused | Self::AwaitsOperator => true,
            Self::Budget(model) => model.refuses_now(pod),
        }
    }
}

impl BudgetModel<'_> {
    /// Whether a request to evict the pod passes, which may spend from `tally`.
    pub(in crate::forecast) fn admits(&self, tally: &mut BudgetStatus, ready: bool) -> bool {
        let lenient = self.budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow";
        if !ready && (lenient || (tally.healthy >= tally.desired && tally.desired > 0)) {
            return true;
        }
        let open = tally.allowed > 0;
        tally.allowed -= i32::from(open);
        open
    }

    /// Whether the pod's eviction has just passed, and only its deletion is yet to be seen.
    pub(in crate::forecast) fn has_granted(&self, pod: &Pod) -> bool {
        self.budget.status.disrupted_pods.has(&pod.meta.name)
    }

    fn refuses_now(&self, pod: &Pod) -> bool {
        !self.admits(&mut self.initial.clone(), pod.is_ready())
    }
}

/// Some operators hold a budget at zero on purpose, and lift it when they see a drain.
fn operator_opens(
    context: &Context,
    pod: &Pod,
    model: &BudgetModel,
    stays_up: impl Fn(PodId) -> bool,
    notes: &mut Notes,
) -> bool {
    if !model.refuses_now(pod) || !(model.never_opens() || model.budget.sync_failed()) {
        return false;
    }
    let chain = owners::chain(context.snapshot, &pod.meta);
    let mut owners = model
        .budget
        .meta
        .owner_references
        .iter()
        .chain(chain.iter().map(|link| link.reference));
    let has_ready_peer = || {
        let siblings = pod
            .meta
            .controller()
            .into_iter()
            .flat_map(|owner| context.pods_controlled_by(&pod.meta.namespace, owner));
        let mut peers = siblings.chain(model.members.iter().copied());
        peers.any(|id| context.pod(id).is_ready() && context.pod(id).is_active() && stays_up(id))
    };
    let opener = owners.find_map(|owner| {
        let rule = context.rules.for_owner(owner)?;
        let opens = match rule.opens_budget {
            OpensBudget::Never => false,
            OpensBudget::Always => true,
            OpensBudget::WithReadyPeer => has_ready_peer(),
        };
        opens.then_some((owner, rule))
    });
    let Some((owner, rule)) = opener else {
        return false;
    };
    let message = format!(
        "PodDisruptionBudget {} allows nothing, and the operator of {owner} is expected to step \
         aside.",
        model.budget.meta.name
    );
    notes.add_uncertain(
        Reason::BudgetOpenedByOperator,
        rule.annotate(message),
        "None needed: leave the budget alone. If the drain stalls, read the operator's log.",
    );
    true
}
