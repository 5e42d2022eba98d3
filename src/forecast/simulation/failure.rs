//! Where nodes fail, their pods are deleted as their tolerations run out, and no budget is asked.

use super::{
    state::{Event, Run},
    variation::Millis,
};
use crate::api::{Eviction, Reason};
use crate::forecast::{eviction::termination, notes::Notes, scheduler::Attempt};

impl Run<'_, '_> {
    pub(super) fn fail(&mut self) {
        for (index, drained) in self.scenario.drained_pods.iter().enumerate() {
            let (Some(failure), Some(_)) = (drained.failure(), &drained.eviction_check) else {
                continue;
            };
            self.evictions[index] = Eviction::Allowed;
            let turn = self.variation.draw(&drained.pod.node);
            if let Some(seconds) = failure.deletion(drained.pod, turn) {
                let delay = seconds as Millis * 1_000 + self.eviction_delay(drained);
                self.after(delay, Event::Deleted(drained.id));
            }
        }
        self.settle();
    }

    /// The scheduler still counts a pod on a failed node, so removing that pod is the cure.
    pub(super) fn explain_dead_pod_in_the_way(&self, attempt: &Attempt, notes: &mut Notes) {
        if !self.scenario.is_failure() {
            return;
        }
        let mut in_the_way = attempt.pods_in_the_way();
        if let Some(dead) = in_the_way.find_map(|pod| self.scenario.drained(pod)) {
            notes.add(
                Reason::PredecessorRemains,
                format!(
                    "Pod {} is dead but is never removed, and the replacement finds no node until it is.",
                    dead.pod.meta
                ),
                termination::once_powered_off(),
            );
        }
    }
}
