//! What went wrong for a pod in one run, in a form that is cheap to compare between runs.

use super::{
    slot::{ReplicaSlot, SlotState},
    state::Run,
};
use crate::api::{Eviction, Fate, Finding, Reason};
use crate::cluster::PodId;
use crate::forecast::{
    dependencies::outage, eviction::termination, scenario::DrainedPod, scheduler::hazards,
};

/// Something that goes wrong in one run, and that can differ between runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Harm {
    /// The finding that a full explanation of the run would have.
    pub(super) reason: Reason,
    /// The pod that is preempted, and what becomes of it.
    pub(super) victim: Option<(PodId, Fate)>,
}

impl Run<'_, '_> {
    /// All that goes wrong for the pod, or because of it.
    pub(super) fn harms(&self, drained: &DrainedPod, result: (Eviction, Fate)) -> Vec<Harm> {
        let mut reasons = Vec::from_iter(self.harm_of_eviction(drained, result.0));
        let mut victims = Vec::new();
        if result.0 != Eviction::Blocked {
            reasons.extend(self.harm_of_fate(drained, result.1));
            for service in self.services_lost_with(drained) {
                reasons.extend(outage::reasons(
                    self.context,
                    &self.scenario.dependencies,
                    service,
                ));
            }
            if drained.pod.is_ready() && self.groups[drained.group].had_outage {
                reasons.push(Reason::NoReadyReplica);
            }
            if self.lockout(drained).is_some() {
                reasons.push(Reason::WebhookLockout);
            }
            victims = self.preempted_for(drained);
        }
        let own = reasons.into_iter().map(|reason| Harm {
            reason,
            victim: None,
        });
        let preemptions = victims.into_iter().map(|victim| Harm {
            reason: Reason::PreemptsPods,
            victim: Some((victim, self.fate_of_victim(victim))),
        });
        own.chain(preemptions).collect()
    }

    fn harm_of_eviction(&self, drained: &DrainedPod, eviction: Eviction) -> Option<Reason> {
        Some(match eviction {
            Eviction::Blocked if self.refusals.evictions.contains_key(&drained.id) => {
                Reason::WebhookRefusesEviction
            }
            Eviction::Blocked if self.keeps_returning(drained) => Reason::KeepsReturning,
            Eviction::Blocked => Reason::BudgetDeadlock,
            Eviction::Hangs => Reason::WebhookRefusesDeletion,
            Eviction::Forced => Reason::DrainerForces,
            Eviction::Skipped | Eviction::Allowed | Eviction::Waits => return None,
        })
    }

    fn harm_of_fate(&self, drained: &DrainedPod, fate: Fate) -> Option<Reason> {
        let slot = self.slot(drained.id)?;
        match (fate, slot.state) {
            (Fate::Lost, SlotState::JobFailed) => Some(Reason::JobFails),
            (Fate::Lost, SlotState::Collected) => Some(Reason::OwnerGone),
            (Fate::Lost, _) => Some(Reason::NotWanted),
            (Fate::Stranded, _) => Some(Reason::Unschedulable),
            (Fate::Returns, _) => Some(Reason::ToleratesCordon),
            (Fate::Moves, SlotState::Filled(pod)) if self.cache.doubt_about(pod).is_some() => {
                Some(Reason::Unschedulable)
            }
            (Fate::Moves, SlotState::Filled(pod)) => self.harm_on_new_node(drained, slot, pod),
            _ => None,
        }
    }

    fn harm_on_new_node(
        &self,
        drained: &DrainedPod,
        slot: &ReplicaSlot,
        pod: PodId,
    ) -> Option<Reason> {
        let node = self.cache.node_of(pod).map(|node| self.cache.node(node));
        if node.is_some_and(termination::kubelet_is_down) {
            Some(Reason::LandsOnDeadNode)
        } else if self.lands_on_other_os(drained, pod).is_some() {
            Some(Reason::LandsOnOtherOs)
        } else if self.hazard(drained, slot).is_some() {
            Some(Reason::HarmPossible)
        } else if self.never_turns_ready(drained, slot)
            || self.replacement_refusal(drained).is_some()
        {
            Some(Reason::ReplacementNotReady)
        } else {
            None
        }
    }

    /// What may keep the replacement from running on the node that it got.
    pub(super) fn hazard(&self, drained: &DrainedPod, slot: &ReplicaSlot) -> Option<Finding> {
        let SlotState::Filled(pod) = slot.state else {
            return None;
        };
        let node = self
            .cache
            .node_of(pod)
            .filter(|&node| !self.cache.is_drained(node))?;
        hazards::on_node(
            self.context,
            self.cache.new_pod(pod)?,
            &drained.pod.node,
            self.cache.node(node),
        )
    }

    /// The replacement's node and its system, if that is not the one that the pod was made for.
    pub(super) fn lands_on_other_os(
        &self,
        drained: &DrainedPod,
        pod: PodId,
    ) -> Option<(&str, &str)> {
        const OS: &str = "kubernetes.io/os";
        let (node, spec) = (
            self.cache.node(self.cache.node_of(pod)?),
            self.cache.new_pod(pod)?.spec(),
        );
        let wanted = Some(&spec.os.name)
            .filter(|name| !name.is_empty())
            .or_else(|| spec.node_selector.get(OS))
            .or_else(|| self.context.node_of(drained.pod)?.meta.labels.get(OS))?;
        let os = node.meta.labels.get(OS).filter(|os| *os != wanted)?;
        Some((&node.meta.name, os))
    }

    /// Whether a Ready pod is exchanged for one that fails.
    pub(super) fn never_turns_ready(&self, drained: &DrainedPod, slot: &ReplicaSlot) -> bool {
        drained.pod.is_ready() && !self.variation.turns_ready(slot.replacement.readiness)
    }
}
