//! Controllers create replacements, once admission, quota and a StatefulSet's order allow it.

use super::{
    slot::{SlotId, SlotState, variant_for},
    state::{Queued, Run},
};
use crate::forecast::scheduler::Lifecycle;

impl Run<'_, '_> {
    /// The controller tries to create the replacement.
    pub(super) fn fill(&mut self, id: SlotId) {
        let slot = &self.slots[id];
        if slot.state.is_closed() {
            return;
        }
        let (group, seed, readiness) = (slot.group, slot.seed, slot.replacement.readiness);
        let variants = slot.replacement.variants.clone();
        let Ok(admitted) = variant_for(&variants, self.variation.assumption) else {
            self.slots[id].state = SlotState::Refused;
            return;
        };
        let errors = &self.slots[id].workload.sync_errors;
        // An error that starts or ends with a pod makes the order of evictions matter.
        self.contend(group.filter(|_| !errors.is_empty()));
        if let Some(ordinal) = self.held_predecessor(id) {
            self.slots[id].state = SlotState::AwaitsOrdinal(ordinal);
            return self.held.extend_line(id..id + 1);
        }
        self.slots[id].state = if let Some(error) = self.sync_error(id) {
            SlotState::SyncFails(error)
        } else if let Some(ordinal) = self.unready_lower_ordinal(id) {
            SlotState::AwaitsOrdinal(ordinal)
        } else if let Some(refusal) = self.webhook_refuses_creation(admitted, group) {
            SlotState::AwaitsWebhook(refusal)
        } else if let Some(charge) = self.quota_usage.exceeded(&admitted.charges) {
            self.slots[id].delayed_by = Some(charge);
            self.contend(group);
            SlotState::OverQuota(charge)
        } else {
            self.quota_usage.take(&admitted.charges);
            let pod = self.cache.create(&admitted.pod);
            self.slots[id].state = SlotState::Filled(pod);
            self.slot_of.insert(pod, id);
            if let Some(group) = group {
                self.groups[group].new_pods.push(pod);
            }
            return self.schedule(Queued::new(pod, &admitted.pod, group, seed, readiness));
        };
        self.held.push(id);
    }

    /// Slots of evicted pods go first: a controller does not tell its missing pods apart, so the
    /// first pod that it creates counts as the evicted one's replacement.
    pub(super) fn retry_held(&mut self) {
        let mut lines = self.held.take_lines();
        lines.sort_by_key(|line| self.slots[line.start].origin.is_none());
        for mut line in lines {
            while let Some(slot) = line.next() {
                self.fill(slot);
                if self.held.last() == Some(slot) {
                    self.held.extend_line(line);
                    break;
                }
            }
        }
    }

    fn sync_error(&self, id: SlotId) -> Option<usize> {
        let slot = &self.slots[id];
        let ordinal = slot.replacement.ordinal?;
        let is_gone = |pod| self.cache.lifecycle(pod) == Lifecycle::Gone;
        slot.workload.sync_errors.iter().position(|error| {
            error.stops(ordinal)
                && !error.until_gone.is_some_and(is_gone)
                && error.once_gone.is_none_or(is_gone)
        })
    }
}
