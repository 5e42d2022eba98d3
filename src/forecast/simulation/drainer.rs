//! A drain is played as by a drainer that asks again for ever. This is where the real one differs.

use std::rc::Rc;

use super::{slot::SlotState, state::Run};
use crate::api::{Eviction, Finding, Reason};
use crate::forecast::{context::grouped, notes::Notes, scenario::DrainedPod};

impl Run<'_, '_> {
    /// The pod's eviction under its own drainer.
    pub(super) fn eviction(&self, index: usize) -> Eviction {
        let drained = &self.scenario.drained_pods[index];
        match drained.drain() {
            _ if drained.is_held => Eviction::Blocked,
            _ if self.behind.contains(&index) => Eviction::Waits,
            Some(drain) if self.keeps_returning(drained) => {
                drain.eviction(drained.pod, Eviction::Blocked)
            }
            Some(drain) => drain.eviction(drained.pod, self.evictions[index]),
            None => self.evictions[index],
        }
    }

    /// Whether its replacement lands on a drained node, where the drainer finds it and evicts it.
    pub(super) fn keeps_returning(&self, drained: &DrainedPod) -> bool {
        let returns = |state| match state {
            SlotState::Filled(pod) => self.cache.node_of(pod),
            _ => None,
        };
        let node = || self.slot(drained.id).and_then(|slot| returns(slot.state));
        (drained.drain()).is_some_and(|drain| drain.drainer.lists_again)
            && node().is_some_and(|node| self.cache.is_drained(node))
    }

    pub(super) fn explain_drainer(&self, notes: &mut [Notes]) {
        let pods = || self.scenario.drained_pods.iter().zip(&self.evictions);
        let waiting = pods().filter(|(_, eviction)| **eviction == Eviction::Waits);
        let waiting =
            grouped(waiting.filter_map(|(drained, _)| Some((Rc::as_ptr(drained.budget()?), ()))));
        for (index, ((drained, &patient), notes)) in pods().zip(notes).enumerate() {
            let Some(drain) = drained.drain().filter(|_| !drained.is_held) else {
                continue;
            };
            if self.behind.contains(&index) {
                notes.findings.push(Finding::general(Reason::EvictedLast));
            } else if self.keeps_returning(drained) {
                drain.explain_return(drained.pod, notes);
            } else if matches!(patient, Eviction::Waits | Eviction::Blocked) {
                let turns = drained.budget().and_then(|model| {
                    let at_once = model.initial.allowed.max(1) as usize;
                    Some(waiting.get(&Rc::as_ptr(model))?.len().div_ceil(at_once))
                });
                drain.explain_refused(drained.pod, patient, turns.unwrap_or(1), notes);
            }
        }
    }
}
