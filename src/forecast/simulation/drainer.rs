//! A drain is played as by a drainer that asks again for ever. This is where the real one differs.

use std::rc::Rc;

use super::{
    slot::{ReplicaSlot, SlotState},
    state::Run,
};
use crate::api::Eviction;
use crate::forecast::{context::grouped, notes::Notes, scenario::DrainedPod};

impl Run<'_, '_> {
    /// The pod's eviction under its own drainer.
    pub(super) fn eviction(&self, index: usize) -> Eviction {
        let drained = &self.scenario.drained_pods[index];
        match drained.drain() {
            _ if drained.is_held || self.is_refused_for_room(drained) => Eviction::Blocked,
            Some(drain) => drain.eviction(self.evictions[index]),
            None => self.evictions[index],
        }
    }

    pub(super) fn is_refused_for_room(&self, drained: &DrainedPod) -> bool {
        let finds_no_node = |slot: &ReplicaSlot| match slot.state {
            SlotState::Filled(pod) => {
                self.cache.node_of(pod).is_none() && !self.gets_new_node(slot)
            }
            _ => false,
        };
        (drained.drain()).is_some_and(|drain| drain.needs_room_first())
            && self.slot(drained.id).is_some_and(finds_no_node)
    }

    pub(super) fn explain_drainer(&self, notes: &mut [Notes]) {
        let pods = || self.scenario.drained_pods.iter().zip(&self.evictions);
        let waiting = pods().filter(|(_, eviction)| **eviction == Eviction::Waits);
        let waiting =
            grouped(waiting.filter_map(|(drained, _)| Some((Rc::as_ptr(drained.budget()?), ()))));
        for ((drained, &patient), notes) in pods().zip(notes) {
            let Some(drain) = drained.drain() else {
                continue;
            };
            if self.is_refused_for_room(drained) {
                notes.findings.push(drain.objection_to_no_room());
            } else if !drained.is_held && matches!(patient, Eviction::Waits | Eviction::Blocked) {
                let turns = drained.budget().and_then(|model| {
                    let at_once = model.initial.allowed.max(1) as usize;
                    Some(waiting.get(&Rc::as_ptr(model))?.len().div_ceil(at_once))
                });
                drain.explain_refused(patient, turns.unwrap_or(1), notes);
            }
        }
    }
}
