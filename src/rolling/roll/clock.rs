//! The time of day in a roll, by which budgets open and nodes expire.

use super::Roller;
use crate::api::Trigger;
use crate::cluster::Time;
use crate::forecast::Attempted;
use crate::rolling::{Seconds, report::Between};

impl Roller<'_> {
    fn after(&self, seconds: i64) -> Time {
        self.start.later(usize::try_from(seconds).unwrap_or(0))
    }

    /// Sets the cluster's clock for the next drain. The usual roll goes as fast as it can, and an
    /// unusual one as slowly.
    pub(super) fn set_clock(&mut self) {
        let Seconds { least, most } = self.elapsed + self.step.seconds;
        let is_slow = self.step_variation.is_unusual;
        let at_most = self.elapsed_at_most + self.step.seconds.most;
        self.cluster.clock = self.after(if is_slow { at_most } else { least });
        let occasion = self.baseline.rules.occasion;
        let has_times = occasion.at.is_some() || occasion.trigger == Some(Trigger::Expiry);
        self.step.starts_at = has_times.then(|| Between {
            earliest: self.after(least),
            latest: self.after(most),
        });
    }

    /// At the end of a step.
    pub(super) fn advance_clock(&mut self) {
        let (wait, work) = (self.step.seconds, self.step_seconds());
        self.elapsed += wait + work;
        self.elapsed_at_most += wait.most + work.most.max(self.drained_for.most);
    }

    /// The step begins with a wait until that time.
    pub(super) fn wait_until(&mut self, time: Time) {
        let wait = Seconds::exactly(time.seconds_since(self.cluster.clock));
        self.step.seconds += wait;
        self.roll.turns.pass(wait);
        self.set_clock();
    }

    /// Moves on to when the nodes expire, which is no part of the roll's length.
    pub(super) fn skip_to_start(&mut self, attempts: &[Attempted]) {
        let starts = attempts.iter().map(|attempt| attempt.terms.starts_at);
        if let Some(start) = starts.min().filter(|&start| start > self.cluster.clock) {
            let skipped = Seconds::exactly(start.seconds_since(self.cluster.clock));
            self.roll.turns.pass(skipped);
            (self.start, self.elapsed, self.elapsed_at_most) = (start, Seconds::default(), 0);
            self.set_clock();
        }
    }
}
