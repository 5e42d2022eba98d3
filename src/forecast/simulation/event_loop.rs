//! Takes events off the queue in order of time, and hands each to the part that acts on it.

use std::cmp::Reverse;

use super::{
    state::{Event, Run, Transition},
    variation::Millis,
};

impl Run<'_, '_> {
    /// Runs the events up to that time, and says whether there were any.
    pub(super) fn advance(&mut self, until: Millis) -> bool {
        let mut eventful = false;
        while let Some(&Reverse((at, event))) = self.events.peek().filter(|next| next.0.0 <= until)
        {
            self.events.pop();
            (self.now, eventful) = (at, true);
            match event {
                _ if self.webhook_defers(event) => {}
                Event::Deleted(pod) => self.delete(pod),
                Event::Gone(pod) => self.remove(pod),
                Event::Fill(slot) => self.fill(slot),
                Event::Ready(pod) => {
                    if self.turned_ready.insert(pod) && self.is_healthy(pod) {
                        self.note(pod, Transition::Ready);
                    }
                    self.retry_deferred();
                    self.changed();
                }
                Event::Retry => {
                    self.retry_is_due = false;
                    self.retry_unscheduled();
                    self.retry_held();
                }
            }
        }
        self.now = until;
        eventful
    }

    pub(super) fn settle(&mut self) {
        while let Some(&Reverse((at, _))) = self.events.peek() {
            self.advance(at);
        }
    }
}
