//! What went wrong for a pod in one run, in a form that is cheap to compare between runs.

use super::{
    slot::{ReplicaSlot, SlotState},
    state::Run,
};
use crate::api::{Eviction, Fate, Finding};
use crate::cluster::PodId;
use crate::forecast::{
    context::Context, eviction::termination, scenario::DrainedPod, scheduler::hazards,
};

/// Anything that keeps a verdict from being `Safe` and can differ between runs. Worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Harm {
    Lost,
    StopsDrain,
    Forced,
    Stranded,
    Returns,
    Preempts(PodId),
    MakesWayToPreempt(PodId),
    LandsOnDeadNode,
    LandsOnOtherOs,
    MayNotRunThere,
    NeverReady,
    Outage,
    ServiceDown,
}

impl Harm {
    pub(super) fn describe(self, context: &Context) -> String {
        let text = match self {
            Self::Lost => "nothing replaces it",
            Self::StopsDrain => "it does not leave, and the drain never ends",
            Self::Forced => "it is removed in spite of its budget",
            Self::Stranded => "its replacement cannot be made, or finds no node",
            Self::Returns => "its replacement lands on a drained node",
            Self::Preempts(victim) => {
                return format!("its replacement preempts {}", context.pod(victim).meta);
            }
            Self::MakesWayToPreempt(victim) => {
                return format!(
                    "a pod that is waiting preempts {}",
                    context.pod(victim).meta
                );
            }
            Self::MayNotRunThere => {
                "its replacement lands on a node that lacks its volume's driver, or that has a \
                 taint which will delete it"
            }
            Self::LandsOnDeadNode => "its replacement lands on a dead node",
            Self::LandsOnOtherOs => "its replacement lands on a node with another operating system",
            Self::ServiceDown => "a Service that selects it loses its last endpoint",
            Self::NeverReady => "its replacement never turns Ready",
            Self::Outage => "its workload drops to no ready replica",
        };
        text.to_owned()
    }
}

impl Run<'_, '_> {
    pub(super) fn harm(&self, drained: &DrainedPod, result: (Eviction, Fate)) -> Option<Harm> {
        match result {
            (Eviction::Blocked | Eviction::Hangs, _) => return Some(Harm::StopsDrain),
            (_, Fate::Lost) => return Some(Harm::Lost),
            (Eviction::Forced, _) => return Some(Harm::Forced),
            (_, Fate::Stranded) => return Some(Harm::Stranded),
            (_, Fate::Returns) => return Some(Harm::Returns),
            _ if let Some(&victim) = self.knock_on_victims.get(&drained.id) => {
                return Some(Harm::MakesWayToPreempt(victim));
            }
            (_, Fate::Moves) => {}
            _ => return None,
        }
        let slot = self.slot(drained.id)?;
        let node = match slot.state {
            SlotState::Filled(pod) => self.cache.node_of(pod),
            _ => None,
        };
        if let Some(victim) = self.running_victims(slot).next() {
            Some(Harm::Preempts(victim))
        } else if node.is_some_and(|node| termination::kubelet_is_down(self.cache.node(node))) {
            Some(Harm::LandsOnDeadNode)
        } else if matches!(slot.state, SlotState::Filled(pod) if self.lands_on_other_os(drained, pod).is_some())
        {
            Some(Harm::LandsOnOtherOs)
        } else if self.hazard(drained, slot).is_some() {
            Some(Harm::MayNotRunThere)
        } else if self.never_turns_ready(drained, slot)
            || self.replacement_refusal(drained).is_some()
        {
            Some(Harm::NeverReady)
        } else if !self.services_lost_with(drained).is_empty() {
            Some(Harm::ServiceDown)
        } else {
            (drained.pod.is_ready() && self.groups[drained.group].had_outage)
                .then_some(Harm::Outage)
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

    /// The pods that the replacement preempted, of those that had a node before the drain.
    pub(super) fn running_victims(&self, slot: &ReplicaSlot) -> impl Iterator<Item = PodId> {
        let pods = self.context.snapshot.pods();
        let was_running = move |&id: &PodId| pods.get(id).is_some_and(|pod| !pod.node.is_empty());
        slot.victims.iter().copied().filter(was_running)
    }
}
