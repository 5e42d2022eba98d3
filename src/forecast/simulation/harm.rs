//! What went wrong for a pod in one run, in a form that is cheap to compare between runs.

use super::{
    slot::{ReplicaSlot, SlotState},
    state::Run,
};
use crate::api::{Eviction, Fate, Reason};
use crate::cluster::PodId;
use crate::forecast::{dependencies::outage, scenario::DrainedPod};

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
            (Fate::Moves, SlotState::Filled(_)) => self.harm_on_new_node(drained, slot),
            _ => None,
        }
    }

    fn harm_on_new_node(&self, drained: &DrainedPod, slot: &ReplicaSlot) -> Option<Reason> {
        let setback = self.setback(drained).map(|setback| setback.obstacle.reason);
        setback.or_else(|| {
            let fails = self.never_turns_ready(drained, slot)
                || self.replacement_refusal(drained).is_some();
            fails.then_some(Reason::ReplacementNotReady)
        })
    }

    /// Whether a Ready pod is exchanged for one that fails.
    pub(super) fn never_turns_ready(&self, drained: &DrainedPod, slot: &ReplicaSlot) -> bool {
        drained.pod.is_ready() && !self.variation.turns_ready(slot.replacement.readiness)
    }
}
