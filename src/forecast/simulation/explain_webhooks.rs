//! The findings for a pod that a webhook held up, or that it failed to change.

use super::{
    slot::SlotState,
    state::{Event, Run},
    webhooks::Refusal,
};
use crate::api::{Eviction, Finding, Reason};
use crate::cluster::Text;
use crate::forecast::{
    admission::{ApiCall, Call},
    dependencies::{Endpoints, ExposedWebhook},
    notes::Notes,
    scenario::DrainedPod,
    workloads::{Replacement, Trigger},
};
use crate::wording::some_of;

impl Run<'_, '_> {
    fn endpoints_of(&self, webhook: &ExposedWebhook) -> &Endpoints<'_> {
        &self.scenario.dependencies.services[webhook.service]
    }
    /// What keeps the pod's replacement from being made, bound or seen to be Ready.
    pub(super) fn replacement_refusal(&self, drained: &DrainedPod) -> Option<Refusal> {
        drained.replacement()?;
        match self.slot(drained.id)?.state {
            SlotState::AwaitsWebhook(refusal) => Some(refusal),
            SlotState::Filled(pod) => (self.refusals.bindings.get(&pod))
                .or_else(|| self.refusals.events.get(&Event::Ready(pod)))
                .copied(),
            _ => None,
        }
    }

    /// The webhook that this drain takes down, and that then refuses the replacement of a pod
    /// which a webhook needs to come back. That may be its own pod, or another webhook's.
    pub(super) fn lockout(&self, drained: &DrainedPod) -> Option<&ExposedWebhook<'_>> {
        let dependencies = &self.scenario.dependencies;
        let refusing = &dependencies.webhooks[self.replacement_refusal(drained)?.webhook];
        let stays_down_without_it = |webhook: &ExposedWebhook| {
            let pods = &dependencies.services[webhook.service].pods;
            webhook.fails_closed()
                && pods.contains(&drained.id)
                && !self.is_serving(webhook.service)
        };
        let is_locked_out = dependencies.services[refusing.service].was_serving
            && dependencies.webhooks.iter().any(stays_down_without_it);
        is_locked_out.then_some(refusing)
    }

    pub(super) fn explain_webhooks(&self, drained: &DrainedPod, notes: &mut Notes) {
        let webhooks = &self.scenario.dependencies.webhooks;
        if webhooks.is_empty() || drained.eviction_check.is_none() {
            return;
        }
        let eviction = self.refusals.evictions.get(&drained.id).copied();
        let deletion = [Event::Deleted(drained.id), Event::Gone(drained.id)]
            .iter()
            .find_map(|event| self.refusals.events.get(event).copied());
        let replacement = self.replacement_refusal(drained);
        for (reason, refusal) in [
            (Reason::WebhookRefusesEviction, eviction),
            (Reason::WebhookRefusesDeletion, deletion),
            (Reason::WebhookRefusesReplacement, replacement),
        ] {
            if let Some(refusal) = refusal {
                self.explain_refusal(drained, reason, refusal, notes);
            }
        }
        if let Some(webhook) = self.lockout(drained) {
            notes.add(
                Reason::WebhookLockout,
                format!(
                    "Webhook {} goes down, and then refuses this pod's replacement. It stays down \
                     until somebody changes its configuration.",
                    webhook.name
                ),
                webhook.remedy(self.endpoints_of(webhook)),
            );
        }
        if replacement.is_some_and(|refusal| refusal.call == Call::ReportStatus) {
            notes.add(
                Reason::ReplacementNotReady,
                "The replacement is never seen to be Ready, so no Service sends it traffic.",
                "Bring the webhook back first.",
            );
        }
        if eviction.or(deletion).or(replacement).is_some() {
            return;
        }
        for webhook in webhooks.iter().filter(|each| self.was_down(each.service)) {
            match drained.replacement() {
                _ if webhook.fails_closed() => self.explain_delay(drained, webhook, notes),
                Some(replacement) if webhook.mutates() => {
                    self.explain_skipped(drained, replacement, webhook, notes);
                }
                _ => {}
            }
        }
    }

    fn explain_refusal(
        &self,
        drained: &DrainedPod,
        reason: Reason,
        Refusal { webhook, call }: Refusal,
        notes: &mut Notes,
    ) {
        let webhook = &self.scenario.dependencies.webhooks[webhook];
        let endpoints = self.endpoints_of(webhook);
        let is_own = endpoints.pods.contains(&drained.id);
        let effect = match call {
            Call::Cordon => "It refuses the cordon, so the drainer does not go on",
            Call::Evict => "It refuses the eviction with an error",
            Call::SpendBudget => {
                "It refuses the update of the pod's budget, so the eviction fails with an error"
            }
            Call::Delete | Call::ReportStatus
                if reason == Reason::WebhookRefusesDeletion && self.scenario.is_failure() =>
            {
                "It refuses to let the pod be deleted, so nothing replaces it"
            }
            Call::Delete => "It refuses the kubelet's last DELETE, so the pod stays Terminating",
            Call::RemoveFinalizer => {
                "It refuses to let a finalizer go, so the pod stays Terminating"
            }
            Call::Create if is_own => "It refuses its own replacement, so it never comes back",
            Call::Create => "It refuses the replacement",
            Call::CreateClaim => "It refuses the replacement's new claim, so that pod cannot start",
            Call::BindClaim | Call::BindVolume => {
                "It refuses to let the replacement's claim be bound, so that pod stays Pending"
            }
            Call::ChargeQuota => {
                "It refuses the update of a ResourceQuota, and with it the replacement"
            }
            Call::CountJobPod => {
                "It refuses the update of the Job's status, so the pod stays Terminating"
            }
            Call::Preempt => {
                "It refuses to let another pod be preempted, so the replacement stays Pending"
            }
            Call::Bind => "It refuses the replacement's binding, so that stays Pending",
            Call::ReportStatus if reason == Reason::WebhookRefusesDeletion => {
                "It refuses the kubelet's reports, so the pod stays Terminating"
            }
            Call::ReportStatus => "It refuses the kubelet's reports, so no new pod turns Ready",
        };
        let mut message = format!(
            "Webhook {} {}. {effect}.",
            webhook.name,
            webhook.cause(endpoints)
        );
        let follows_last_pod =
            is_own && (drained.replacement()).is_some_and(|each| each.trigger == Trigger::Gone);
        let is_race = endpoints.was_serving && !follows_last_pod && !self.scenario.is_failure();
        let race = "A request may still get through while its last pod shuts down.";
        let doubt = webhook
            .doubt(
                self.context,
                &call_of(drained, reason == Reason::WebhookRefusesReplacement, call),
            )
            .or_else(|| endpoints.doubt())
            .or_else(|| is_race.then(|| race.to_owned()));
        if let Some(doubt) = &doubt {
            message = format!("{message} {doubt}");
        }
        notes.uncertain |= doubt.is_some() || self.is_return_uncertain(webhook);
        notes.add(reason, message, webhook.remedy(endpoints));
    }

    /// Whether the forecast for one of the webhook's own pods is in doubt.
    fn is_return_uncertain(&self, webhook: &ExposedWebhook) -> bool {
        let pods = self.endpoints_of(webhook).pods.iter();
        pods.filter_map(|&pod| self.scenario.drained(pod))
            .any(|pod| pod.notes.uncertain || pod.has_unknown_replacement())
    }

    /// For a webhook that was down for a while, and refused nothing for good.
    fn explain_delay(&self, drained: &DrainedPod, webhook: &ExposedWebhook, notes: &mut Notes) {
        let matches =
            |call| webhook.matches(self.context, &call_of(drained, call != Call::Evict, call));
        let endpoints = self.endpoints_of(webhook);
        let sees_eviction = matches(Call::Evict)
            || drained.budget_to_spend().is_some_and(|budget| {
                let call = ApiCall::about(Call::SpendBudget, &budget.namespace, &budget.labels);
                webhook.matches(self.context, &call)
            });
        let admitted = drained
            .replacement()
            .and_then(|each| each.variants.expected.as_ref().ok());
        let sees_replacement = [Call::Create, Call::Bind].into_iter().any(matches)
            || admitted.is_some_and(|admitted| {
                admitted.pod.calls_to_place().into_iter().any(matches)
                    || (!admitted.charges.is_empty() && matches(Call::ChargeQuota))
            });
        let cause = webhook.cause(endpoints);
        let effect = if sees_eviction && endpoints.was_serving && drained.drain().is_some() {
            notes.uncertain = true;
            // The webhook's own pod is evicted before it goes down, unless a budget holds it back.
            let index = self.scenario.index_of(drained.id);
            let may_come_late =
                !endpoints.pods.contains(&drained.id) || self.evictions[index] == Eviction::Waits;
            if may_come_late && drained.drain().is_some_and(|it| it.drainer.is_kubectl()) {
                let message = format!(
                    "Webhook {} {cause}. If this eviction is sent while it is down, kubectl gives \
                     up and the drain fails.",
                    webhook.name
                );
                let risk = Finding::new(Reason::HarmPossible, message, webhook.remedy(endpoints));
                notes.add_risk(risk.leading_to(Reason::WebhookRefusesEviction));
            }
            "An eviction that is sent while it is down fails"
        } else if drained.pod.is_active() && sees_replacement {
            notes.uncertain |= self.is_return_uncertain(webhook);
            "No replacement starts while it is down, and a controller's retries can lag by as \
             long again"
        } else {
            return;
        };
        notes.add(
            Reason::WebhookDelays,
            format!("Webhook {} {cause}. {effect}.", webhook.name),
            webhook.remedy(endpoints),
        );
    }

    /// Only the containers that admission added can be seen, and not which webhook added them.
    fn explain_skipped(
        &self,
        drained: &DrainedPod,
        replacement: &Replacement,
        webhook: &ExposedWebhook,
        notes: &mut Notes,
    ) {
        let Ok(expected) = &replacement.variants.expected else {
            return;
        };
        let (pod, name) = (&expected.pod, webhook.name);
        let endpoints = self.endpoints_of(webhook);
        if !webhook.matches(self.context, &pod.api_call(Call::Create))
            || endpoints.pods.contains(&drained.id)
        {
            return;
        }
        let is_injected = |name: &&Text| {
            let mut others = replacement.variants.alternatives.iter().flatten();
            others.any(|other| other.pod.spec().all_containers().all(|c| c.name != **name))
        };
        let names = pod.spec().all_containers().map(|container| &container.name);
        let injected = some_of(names.filter(is_injected));
        let lead = format!("Webhook {name} fails open, and its {endpoints} is down in this drain");
        let remedy = format!(
            "Keep a pod of {endpoints} Ready on another node, or restart the replacement once it \
             is back."
        );
        if injected.is_empty() {
            let message = format!("{lead}. A replacement made then lacks whatever it would add.");
            notes.add(Reason::WebhookSkipped, message, remedy);
        } else {
            let message = format!(
                "{lead}. The replacement may start without container {injected}, which admission \
                 added to this pod."
            );
            notes.add_uncertain(Reason::InjectionMissed, message, remedy);
        }
    }
}

/// The request about a drained pod, or about its replacement.
fn call_of<'r>(drained: &'r DrainedPod, is_for_replacement: bool, call: Call) -> ApiCall<'r> {
    let replacement = drained.replacement().filter(|_| is_for_replacement);
    match replacement.and_then(|each| each.variants.expected.as_ref().ok()) {
        Some(admitted) => admitted.pod.api_call(call),
        None => ApiCall::about_pod(call, drained.pod),
    }
}
