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
        self.cluster.clock = self.after(if is_slow { most } else { least });
        let occasion = self.baseline.rules.occasion;
        let has_times = occasion.at.is_some() || occasion.trigger == Some(Trigger::Expiry);
        self.step.starts_at = has_times.then(|| Between {
            earliest: self.after(least),
            latest: self.after(most),
        });
    }

    /// Time that passes in the step, once its drain has begun.
    pub(super) fn spend(&mut self, seconds: Seconds) {
        self.step.seconds += seconds;
        self.drained_for += seconds;
    }

    /// The step begins with a wait until that time.
    pub(super) fn wait_until(&mut self, time: Time) {
        self.step.seconds += Seconds::exactly(time.seconds_since(self.cluster.clock));
        self.set_clock();
    }

    /// Moves on to when the nodes expire, which is no part of the roll's length.
    pub(super) fn skip_to_start(&mut self, attempts: &[Attempted]) {
        let starts = attempts.iter().map(|attempt| attempt.terms.starts_at);
        if let Some(start) = starts.min().filter(|&start| start > self.cluster.clock) {
            (self.start, self.elapsed) = (start, Seconds::default());
            self.set_clock();
        }
    }
}
