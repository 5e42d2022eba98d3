//! Each pod's eviction and fate, once a run has no events left.

use super::{effects::Effects, explain::Detail, harm::Harm, slot::SlotState, state::Run};
use crate::api::{Eviction, Fate, Finding};
use crate::forecast::{
    notes::Notes,
    scenario::{DrainedPod, GroupId},
    workloads::AfterEviction,
};

pub(in crate::forecast) struct RunResult {
    /// By drained pod.
    pub(in crate::forecast) results: Vec<(Eviction, Fate)>,
    /// By drained pod. Empty without detail.
    pub(in crate::forecast) notes: Vec<Notes>,
    /// By drained pod.
    pub(super) harms: Vec<Vec<Harm>>,
    /// Why a replacement in each of these workloads does not start, told as a risk.
    pub(super) failed_starts: Vec<(GroupId, Finding)>,
    pub(super) contended: Vec<GroupId>,
    /// With detail, where the scenario carries on. Blocked pods have stayed.
    pub(in crate::forecast) effects: Option<Effects>,
}

impl Run<'_, '_> {
    /// Blocked pods get the fate that forcing them out would have. That is played after the other
    /// fates are known, so that it cannot take room from those pods.
    pub(super) fn conclude(mut self, blocked: &[usize], detail: Detail) -> RunResult {
        self.mark_undeletable();
        let drained_pods = &self.scenario.drained_pods;
        let mut results = Vec::with_capacity(drained_pods.len());
        let mut harms = Vec::with_capacity(drained_pods.len());
        for (index, drained) in drained_pods.iter().enumerate() {
            let result = (self.eviction(index), self.fate(drained));
            results.push(result);
            harms.push(self.harms(drained, result));
        }
        let failed_starts = self.failed_starts();
        let mut notes = Vec::new();
        if detail != Detail::None {
            notes.resize_with(drained_pods.len(), Notes::default);
            for (index, (drained, notes)) in drained_pods.iter().zip(&mut notes).enumerate() {
                match self.evictions[index] {
                    Eviction::Blocked => {}
                    Eviction::Skipped => self.explain_outages(drained, notes),
                    _ => self.explain_fate(drained, detail, notes),
                }
            }
            self.explain_budgets(&mut notes);
        }
        let roll_step = (self.scenario.roll_step.as_ref()).filter(|_| detail != Detail::None);
        let effects = roll_step.map(|roll_step| self.effects(roll_step));
        self.force_out(blocked);
        self.explanations.bound(0);
        for &index in blocked {
            results[index] = (self.eviction(index), self.fate(&drained_pods[index]));
            if let Some(notes) = notes.get_mut(index) {
                self.explain_fate(&drained_pods[index], detail, notes);
            }
        }
        self.explain_drainer(&mut notes);
        // Where pods leave in turn and do not all fare alike, it matters which goes first.
        for (members, state) in self.scenario.groups.iter().zip(&mut self.groups) {
            let mut pairs = members
                .iter()
                .map(|&index| (results[index], results[members[0]]));
            let took_turns = pairs.clone().any(|(own, first)| own.0 != first.0);
            state.contended |= took_turns && pairs.any(|(own, first)| own.1 != first.1);
        }
        let contended = (0..self.groups.len())
            .filter(|&group| self.groups[group].contended)
            .collect();
        RunResult {
            results,
            notes,
            harms,
            failed_starts,
            contended,
            effects,
        }
    }

    fn fate(&self, drained: &DrainedPod) -> Fate {
        let slot = self.slot(drained.id);
        match (&drained.plan.after_eviction, slot.map(|slot| slot.state)) {
            _ if self.collected_with(drained).is_some() => Fate::Lost,
            (AfterEviction::Settled(fate), _) => *fate,
            (AfterEviction::Unknown(_), _) => Fate::Unknown,
            (_, Some(state)) if state.is_closed() => Fate::Lost,
            (_, Some(SlotState::Filled(pod))) => match self.cache.node_of(pod) {
                Some(node) if self.cache.is_drained(node) => Fate::Returns,
                Some(_) => Fate::Moves,
                None if slot.is_some_and(|slot| self.gets_new_node(slot)) => Fate::Moves,
                None => Fate::Stranded,
            },
            _ => Fate::Stranded,
        }
    }
}
