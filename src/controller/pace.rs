//! Throttles a piece of work: at once after a quiet time, then within a share of one core.

use std::time::{Duration, Instant};

pub(super) struct Pace {
    least_gap: Duration,
    /// It rests this many times as long as it worked.
    rest: u32,
    wanted: bool,
    urgent: bool,
    running: Option<Instant>,
    next: Instant,
}

impl Pace {
    pub(super) fn new(least_gap: Duration, rest: u32) -> Self {
        Self {
            least_gap,
            rest,
            wanted: true,
            urgent: false,
            running: None,
            next: Instant::now(),
        }
    }

    pub(super) fn want(&mut self) {
        self.wanted = true;
    }

    /// Gives way to more urgent work that the same change has set off.
    pub(super) fn want_after(&mut self, delay: Duration) {
        if !std::mem::replace(&mut self.wanted, true) {
            self.next = self.next.max(Instant::now() + delay);
        }
    }

    pub(super) fn hurry(&mut self) {
        (self.wanted, self.urgent) = (true, true);
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.wanted
    }

    pub(super) fn due(&self) -> Option<Instant> {
        let at = if self.urgent {
            self.next.min(Instant::now())
        } else {
            self.next
        };
        (self.wanted && self.running.is_none()).then_some(at)
    }

    /// Returns whether to do the work now. If so, `finish` must follow.
    pub(super) fn start(&mut self) -> bool {
        let due = self.due().is_some_and(|at| at <= Instant::now());
        if due {
            (self.wanted, self.urgent, self.running) = (false, false, Some(Instant::now()));
        }
        due
    }

    /// Gives the time that the work took.
    pub(super) fn finish(&mut self) -> Duration {
        let took = self
            .running
            .take()
            .map(|started| started.elapsed())
            .unwrap_or_default();
        self.next = Instant::now() + self.least_gap.max(took * self.rest);
        took
    }
}
