//! Where nodes fail, their pods are deleted as their tolerations run out, and no budget is asked.

use super::{
    state::{Event, Run},
    variation::Millis,
};
use crate::api::Eviction;

impl Run<'_, '_> {
    pub(super) fn fail(&mut self) {
        for (index, drained) in self.scenario.drained_pods.iter().enumerate() {
            let (Some(failure), Some(_)) = (drained.failure(), &drained.eviction_check) else {
                continue;
            };
            self.evictions[index] = Eviction::Allowed;
            let turn = self.variation.draw(&drained.pod.node);
            if let Some(seconds) = failure.deletion(drained.pod, turn) {
                let jitter = (self.variation).eviction_delay(self.seed(drained.id), drained.group);
                self.after(
                    seconds as Millis * 1_000 + jitter,
                    Event::Deleted(drained.id),
                );
            }
        }
        self.settle();
    }
}
