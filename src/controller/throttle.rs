//! Limits how often a piece of work runs: at once after a quiet time, then within a share of one core.

use std::time::{Duration, Instant};

/// The longest wait, in shortest ones. A run in which the process was paused says nothing of its cost.
const MAX_INTERVALS: u32 = 100;

pub(super) struct Throttle {
    min_interval: Duration,
    /// After a run, it waits this many times as long as the run took.
    idle_ratio: u32,
    request: Option<Request>,
    running_since: Option<Instant>,
    next: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum Request {
    Routine,
    Urgent,
}

impl Throttle {
    pub(super) fn new(min_interval: Duration, idle_ratio: u32, now: Instant) -> Self {
        Self {
            min_interval,
            idle_ratio,
            request: Some(Request::Routine),
            running_since: None,
            next: now,
        }
    }

    pub(super) fn request(&mut self) {
        self.request.get_or_insert(Request::Routine);
    }

    /// Gives way to more urgent work that the same change has set off.
    pub(super) fn request_from(&mut self, earliest: Instant) {
        if self.request.is_none() {
            self.next = self.next.max(earliest);
        }
        self.request();
    }

    /// Asks for a run, but not before then, unless `request_now` follows.
    pub(super) fn postpone(&mut self, until: Instant) {
        (self.request, self.next) = (Some(Request::Routine), self.next.max(until));
    }

    /// Skips the wait, though not a run that is under way.
    pub(super) fn request_now(&mut self) {
        self.request = Some(Request::Urgent);
    }

    pub(super) fn is_requested(&self) -> bool {
        self.request.is_some()
    }

    pub(super) fn due_at(&self, now: Instant) -> Option<Instant> {
        match self.request.filter(|_| self.running_since.is_none())? {
            Request::Routine => Some(self.next),
            Request::Urgent => Some(self.next.min(now)),
        }
    }

    /// Returns whether to do the work now. If so, `finish` must follow.
    pub(super) fn start(&mut self, now: Instant) -> bool {
        let is_due = self.due_at(now).is_some_and(|at| at <= now);
        if is_due {
            (self.request, self.running_since) = (None, Some(now));
        }
        is_due
    }

    /// Gives the time that the work took.
    pub(super) fn finish(&mut self, now: Instant) -> Duration {
        let took = now - self.running_since.take().unwrap_or(now);
        let longest = self.min_interval * MAX_INTERVALS;
        self.next = now + (took * self.idle_ratio).clamp(self.min_interval, longest);
        took
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_grows_with_the_work_up_to_a_limit() {
        let (start, interval) = (Instant::now(), Duration::from_millis(100));
        for (took, wait) in [(1, 100), (200, 800), (3_600_000, 10_000)] {
            let mut throttle = Throttle::new(interval, 4, start);
            let end = start + Duration::from_millis(took);
            assert!(throttle.start(start));
            throttle.finish(end);
            throttle.request();
            assert_eq!(
                throttle.due_at(end),
                Some(end + Duration::from_millis(wait))
            );
        }
    }
}
