//! The eviction subresource, rule by rule (`pkg/registry/core/pod/storage/eviction.go`).

use std::rc::Rc;

use super::disruption_controller::{BudgetCache, BudgetModel, BudgetStatus};
use super::{live_webhooks, operators};
use crate::api::Reason;
use crate::cluster::{Kind, Meta, Pod, PodId};
use crate::forecast::{
    admission::{ApiCall, Call, policy},
    context::Context,
    drainer::Drainer,
    notes::Notes,
    rules::{Circumstances, Interception},
};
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
    drainer: &Drainer,
    stays_up: impl Fn(PodId) -> bool,
    notes: &mut Notes,
) -> EvictionCheck<'a> {
    let namespace = &pod.meta.namespace;
    notes.consulted(Kind::Namespace);
    // kubectl only waits for a pod that it found already terminating.
    if context.namespace(namespace).is_some_and(Meta::is_deleting) && !pod.meta.is_deleting() {
        let message = format!(
            "Namespace {namespace} is being deleted. The Eviction API refuses requests there, \
                 and kubectl retries even after the pod has gone."
        );
        notes.doubt(Reason::NamespaceTerminating, message);
        return EvictionCheck::Refused;
    }
    if pod.meta.is_deleting() {
        return EvictionCheck::Allowed;
    }
    let eviction = ApiCall::about_pod(Call::Evict, pod);
    if let Some(refusal) = policy::findings::refusal(context, &eviction, notes) {
        notes.findings.push(refusal);
        return EvictionCheck::Refused;
    }
    let circumstances = Circumstances {
        stays_up: &stays_up,
        drainer: Some(drainer),
        ..Circumstances::ANY
    };
    // Admission comes first, and is asked about a pod in any phase.
    let is_running = pod.is_active() && !pod.is_pending();
    let mut interception = live_webhooks::interception(context, pod, circumstances, notes);
    if is_running {
        interception =
            interception.max(operators::interception(context, pod, circumstances, notes));
    }
    if interception == Some(Interception::ForGood) {
        return EvictionCheck::Refused;
    }
    if !is_running {
        return EvictionCheck::Allowed;
    }
    notes.consulted(Kind::PodDisruptionBudget);
    match context.snapshot.budgets_selecting(pod)[..] {
        [] if interception.is_some() => EvictionCheck::AwaitsOperator,
        [] => EvictionCheck::Allowed,
        [budget] => {
            let model = budgets.model(context, budget);
            operators::under_budget(context, pod, &model, circumstances, notes)
                .unwrap_or(EvictionCheck::Budget(model))
        }
        ref several => {
            let names = some_of(several.iter().map(|budget| &budget.meta.name));
            let message = format!(
                "PodDisruptionBudgets {names} select it. The Eviction API refuses a pod under \
                     more than one, whatever they allow."
            );
            notes.tell(Reason::MultipleBudgets, message);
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

    pub(in crate::forecast) fn refuses_now(&self, pod: &Pod) -> bool {
        !self.admits(&mut self.initial.clone(), pod.is_ready())
    }
}
