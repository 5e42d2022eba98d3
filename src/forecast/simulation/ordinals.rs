//! Under OrderedReady a pod is created only once every lower ordinal is Ready, wherever it runs.

use std::rc::Rc;

use super::{
    slot::{ReadyOrdinals, SlotId, SlotState},
    state::Run,
};
use crate::cluster::PodId;
use crate::forecast::workloads::WorkloadKind;

impl Run<'_, '_> {
    /// The ordinal of the slot that was held last, if this slot is the next vacancy of its set.
    pub(super) fn held_predecessor(&self, id: SlotId) -> Option<i64> {
        let previous = self.held.last().filter(|last| last + 1 == id)?;
        let (previous, slot) = (&self.slots[previous], &self.slots[id]);
        let is_next = slot.origin.is_none()
            && Rc::ptr_eq(&previous.workload, &slot.workload)
            && matches!(slot.workload.kind, WorkloadKind::Ordered(_));
        previous.replacement.ordinal.filter(|_| is_next)
    }

    /// The lowest ordinal that the slot must wait for.
    pub(super) fn unready_lower_ordinal(&mut self, id: SlotId) -> Option<i64> {
        let own = self.slots[id].replacement.ordinal?;
        let workload = self.slots[id].workload.clone();
        let WorkloadKind::Ordered(order) = &workload.kind else {
            return None;
        };
        // A member that has left is judged by its slot.
        let is_member_ready = |(_, pod): &&(i64, PodId)| {
            self.slot_of.contains_key(pod)
                || (self.is_healthy(*pod) && !order.not_yet_available.contains(pod))
        };
        let is_slot_ready = |slot: &&SlotId| {
            !order.has_long_min_ready
                && matches!(self.slots[**slot].state, SlotState::Filled(pod) if self.is_healthy(pod))
        };

        let state = &self.workload_states[&Rc::as_ptr(&workload)];
        // Vacancies are opened first, and in the order of their ordinals.
        let vacancies = (state.slots).partition_point(|&slot| self.slots[slot].origin.is_none());
        let (vacancies, vacated) = state.slots.split_at(vacancies);
        let mut ready = state.ready_ordinals;
        if ready.deletions != self.deletions {
            ready = ReadyOrdinals {
                deletions: self.deletions,
                ..ReadyOrdinals::default()
            };
        }
        let members = order.members[ready.members..].iter();
        ready.members += members.take_while(is_member_ready).count();
        let slots = vacancies[ready.vacancies..].iter();
        ready.vacancies += slots.take_while(is_slot_ready).count();

        let member = order.members.get(ready.members).map(|member| member.0);
        let lowest = (vacated.iter().filter(|slot| !is_slot_ready(slot)))
            .chain(vacancies.get(ready.vacancies))
            .filter_map(|&slot| self.slots[slot].replacement.ordinal)
            .chain(member)
            .min();
        self.workload_state(&workload).ready_ordinals = ready;
        lowest.filter(|&ordinal| ordinal < own)
    }
}
