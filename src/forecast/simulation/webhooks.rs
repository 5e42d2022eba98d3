//! A webhook that fails closed refuses what it matches, for as long as it has no Ready pod.

use foldhash::HashMap;

use super::state::{Event, Run};
use crate::api::Eviction;
use crate::cluster::{Job, Kind, Pod, PodId};
use crate::forecast::{
    admission::{ApiCall, Call},
    dependencies::WebhookId,
    eviction::termination,
    scenario::GroupId,
    scheduler::Lifecycle,
    workloads::AdmittedPod,
};

#[derive(Clone, Copy)]
pub(super) struct Refusal {
    pub(super) webhook: WebhookId,
    pub(super) call: Call,
}

/// The requests that stand refused, by pod.
#[derive(Default)]
pub(super) struct Refusals {
    /// kubectl does not ask again after an error, so under it these are for good.
    pub(super) evictions: HashMap<PodId, Refusal>,
    /// What keeps a pod from a node: its claim, its preemption of another, or the binding itself.
    pub(super) bindings: HashMap<PodId, Refusal>,
    /// A pod's deletion, its going or its turning Ready, which is tried again when any pod turns Ready.
    pub(super) events: HashMap<Event, Refusal>,
}

impl Run<'_, '_> {
    fn call_webhooks(&mut self, call: &ApiCall, group: Option<GroupId>) -> Option<Refusal> {
        let dependencies = &self.scenario.dependencies;
        for (id, webhook) in dependencies.webhooks.iter().enumerate() {
            if webhook.fails_closed() && webhook.matches(self.context, call) {
                // It is a race between this request and the eviction of the webhook's last pod.
                self.contend(group.filter(|_| dependencies.services[webhook.service].was_serving));
                if !self.is_serving(webhook.service) {
                    return Some(Refusal {
                        webhook: id,
                        call: call.call,
                    });
                }
            }
        }
        None
    }

    /// The first refusal among these requests about a pod.
    fn call_webhooks_for(&mut self, pod: PodId, calls: &[Call]) -> Option<Refusal> {
        if self.scenario.dependencies.webhooks.is_empty() {
            return None;
        }
        let group = self.slot(pod).and_then(|slot| slot.group);
        let (existing, new) = (self.context.existing(pod), self.cache.new_pod(pod).cloned());
        calls.iter().find_map(|&call| {
            let of_existing = existing.map(|pod| ApiCall::about_pod(call, pod));
            self.call_webhooks(
                &of_existing.or_else(|| Some(new.as_ref()?.api_call(call)))?,
                group,
            )
        })
    }

    /// Call it before each round of evictions, with the drained pods that have yet to leave.
    pub(super) fn send_evictions_to_webhooks(&mut self, waiting: impl Iterator<Item = usize>) {
        if self.scenario.dependencies.webhooks.is_empty() {
            return;
        }
        for drained in waiting.map(|index| &self.scenario.drained_pods[index]) {
            // kubectl goes on when its cordon is refused. Other drainers do not.
            let drain = drained.drain().filter(|drain| !drain.drainer.is_kubectl());
            let dependencies = &self.scenario.dependencies;
            let cordon = drain.and_then(|drain| dependencies.refuses_cordon(self.context, drain));
            let call = Call::Cordon;
            let cordon = cordon.map(|webhook| Refusal { webhook, call });
            let refusal = cordon
                .or_else(|| self.call_webhooks_for(drained.id, &[Call::Evict]))
                .or_else(|| {
                    let budget = drained.budget_to_spend()?;
                    let call = ApiCall::about(Call::SpendBudget, &budget.namespace, &budget.labels);
                    self.call_webhooks(&call, Some(drained.group))
                });
            if let Some(refusal) = refusal.filter(|_| !drained.pod.meta.is_deleting()) {
                self.refusals.evictions.entry(drained.id).or_insert(refusal);
            } else if drain.is_some() {
                self.refusals.evictions.remove(&drained.id);
            }
        }
    }

    pub(super) fn webhook_refuses_creation(
        &mut self,
        admitted: &AdmittedPod,
        group: Option<GroupId>,
    ) -> Option<Refusal> {
        let quotas = admitted.charges.iter().map(|charge| {
            ApiCall::about(
                Call::ChargeQuota,
                admitted.pod.namespace,
                &charge.quota.meta.labels,
            )
        });
        let mut calls = std::iter::once(admitted.pod.api_call(Call::Create)).chain(quotas);
        calls.find_map(|call| self.call_webhooks(&call, group))
    }

    fn webhook_refuses_job_status(&mut self, pod: &Pod) -> Option<Refusal> {
        let owner = pod.meta.controller().filter(|owner| {
            owner.known_kind() == Some(Kind::Job) && !pod.meta.finalizers.is_empty()
        })?;
        let snapshot = self.context.snapshot;
        let job = &snapshot.get::<Job>(&pod.meta.namespace, &owner.name)?.meta;
        self.call_webhooks(
            &ApiCall::about(Call::CountJobPod, &job.namespace, &job.labels),
            None,
        )
    }

    pub(super) fn webhook_refuses_binding(&mut self, pod: PodId) -> bool {
        if self.scenario.dependencies.webhooks.is_empty() {
            return false;
        }
        let new_pod = self.cache.new_pod(pod);
        let calls = new_pod.map_or(vec![Call::Bind], |pod| pod.calls_to_place());
        match self.call_webhooks_for(pod, &calls) {
            Some(refusal) => self.refusals.bindings.insert(pod, refusal),
            None => self.refusals.bindings.remove(&pod),
        };
        self.refusals.bindings.contains_key(&pod)
    }

    pub(super) fn webhook_refuses_preemption(&mut self, pod: PodId, victims: &[PodId]) -> bool {
        let refusal =
            (victims.iter()).find_map(|&victim| self.call_webhooks_for(victim, &[Call::Preempt]));
        (self.refusals.bindings).extend(refusal.map(|refusal| (pod, refusal)));
        refusal.is_some()
    }

    /// Whether the event cannot happen yet. It is then kept for later.
    pub(super) fn webhook_defers(&mut self, event: Event) -> bool {
        if self.scenario.dependencies.webhooks.is_empty() {
            return false;
        }
        let refusal = match event {
            Event::Ready(pod) => self.call_webhooks_for(pod, &[Call::ReportStatus]),
            // Unlike an eviction, the taint controller's deletion goes through admission.
            Event::Deleted(pod) if self.scenario.is_failure() => {
                self.call_webhooks_for(pod, &[Call::ReportStatus, Call::Delete])
            }
            Event::Gone(id) if self.cache.lifecycle(id) != Lifecycle::Gone => {
                let (pod, mut calls) = (self.context.existing(id), Vec::new());
                if pod.is_none_or(termination::needs_kubelet) {
                    calls.extend([Call::ReportStatus, Call::Delete]);
                }
                if pod.is_some_and(|pod| !pod.meta.finalizers.is_empty()) {
                    calls.push(Call::RemoveFinalizer);
                }
                self.call_webhooks_for(id, &calls)
                    .or_else(|| self.webhook_refuses_job_status(pod?))
            }
            _ => None,
        };
        (self.refusals.events).extend(refusal.map(|refusal| (event, refusal)));
        refusal.is_some()
    }

    /// Call it when a pod has turned Ready, since it may be a webhook's.
    pub(super) fn retry_deferred(&mut self) {
        for event in std::mem::take(&mut self.refusals.events).into_keys() {
            self.after(0, event);
        }
    }

    /// Call it once no events are left: a pod whose removal is still refused hangs.
    pub(super) fn mark_undeletable(&mut self) {
        for (drained, eviction) in self.scenario.drained_pods.iter().zip(&mut self.evictions) {
            if drained.drain().is_some()
                && matches!(eviction, Eviction::Allowed | Eviction::Waits)
                && self.refusals.events.contains_key(&Event::Gone(drained.id))
            {
                *eviction = Eviction::Hangs;
            }
        }
    }
}
