//! What the readings of a Lease show about the operator behind it.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use crate::cli::lease::Renewal;

/// A standby takes over within 20 s of the leader's death.
pub(super) const LONGEST_FAILOVER: Duration = Duration::from_secs(30);
/// A leader renews twice in this time.
const NOTICEABLE_SILENCE: Duration = Duration::from_secs(5);
/// Renewals come every 2 s. With more than this between two, the holder was away or held up.
const LONGEST_INTERVAL: Duration = Duration::from_secs(3);
/// By this long after a restart or a hold-up, the holder has caught up with its watches or has
/// said that they are stale.
const CATCH_UP: SignedDuration = SignedDuration::from_secs(6);

/// A time in which an operator should have acted, and has not.
#[derive(Clone, Copy)]
pub(super) struct Silence {
    first_seen: Instant,
    /// How long it had lasted by then, by the cluster's clocks.
    earlier: Duration,
}

impl Silence {
    pub(super) fn starting(now: Instant) -> Self {
        Self::since(None, None, now)
    }

    /// One that began at `start`, where the API server's clock now shows `server_time`.
    pub(super) fn since(
        start: Option<Timestamp>,
        server_time: Option<Timestamp>,
        now: Instant,
    ) -> Self {
        let earlier = server_time.zip(start);
        let earlier = earlier.and_then(|(now, start)| now.duration_since(start).try_into().ok());
        Self {
            first_seen: now,
            earlier: earlier.unwrap_or_default(),
        }
    }

    pub(super) fn length(self, now: Instant) -> Duration {
        self.earlier + (now - self.first_seen)
    }

    pub(super) fn is_noticeable(self, now: Instant) -> bool {
        self.length(now) >= NOTICEABLE_SILENCE
    }

    /// Whether no failover explains it. Clocks may differ, so some of it must have been watched.
    pub(super) fn is_final(self, now: Instant) -> bool {
        self.length(now) >= LONGEST_FAILOVER && self.was_watched(now)
    }

    /// Whether it is noticeable without a look at any clock of the cluster.
    pub(super) fn was_watched(self, now: Instant) -> bool {
        now - self.first_seen >= NOTICEABLE_SILENCE
    }
}

pub(super) struct Pulse {
    last: Option<Renewal>,
    read_at: Instant,
    pub(super) silence: Silence,
    /// The first of the renewals that one holder has since been seen to keep up. The Lease's own
    /// `acquireTime` would not do: a container that restarts keeps the Lease, and that time.
    steady_since: Option<Timestamp>,
    /// Counts the renewals by a holder that had caught up.
    pub(super) proofs: u64,
}

impl Pulse {
    pub(super) fn new(
        renewal: Option<Renewal>,
        server_time: Option<Timestamp>,
        now: Instant,
    ) -> Self {
        let renewed_at = renewal.as_ref().map(|renewal| renewal.at);
        Self {
            last: renewal,
            read_at: now,
            silence: Silence::since(renewed_at, server_time, now),
            steady_since: renewed_at,
            proofs: 0,
        }
    }

    pub(super) fn read(&mut self, renewal: Option<Renewal>, now: Instant) {
        let unwatched = now - std::mem::replace(&mut self.read_at, now);
        let last = std::mem::replace(&mut self.last, renewal);
        let Some(new) = self.last.as_ref().filter(|_| self.last != last) else {
            return;
        };
        self.silence = Silence::starting(now);
        // Renewals may have come and gone between two readings.
        let follows = |last: Renewal| {
            let interval = Duration::try_from(new.at.duration_since(last.at));
            last.holder == new.holder && interval.is_ok_and(|it| it <= LONGEST_INTERVAL + unwatched)
        };
        match self.steady_since.filter(|_| last.is_some_and(follows)) {
            Some(since) => self.proofs += u64::from(new.at.duration_since(since) >= CATCH_UP),
            None => self.steady_since = Some(new.at),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cluster's clocks are decades behind this machine's.
    fn renewal(holder: &str, second: i64) -> Option<Renewal> {
        Some(Renewal {
            holder: holder.to_owned(),
            at: Timestamp::from_second(second).unwrap(),
        })
    }

    /// Reads every half second a Lease that is renewed at those seconds. Gives the proofs.
    fn proofs(renewals: &[(&str, i64)]) -> u64 {
        let start = Instant::now();
        let mut pulse = Pulse::new(renewal(renewals[0].0, 0), None, start);
        for half in 1..100 {
            let latest = renewals.iter().rfind(|(_, second)| second * 2 <= half);
            let &(holder, second) = latest.unwrap();
            let now = start + Duration::from_millis(500 * half.unsigned_abs());
            pulse.read(renewal(holder, second), now);
        }
        pulse.proofs
    }

    #[test]
    fn only_a_holder_that_has_renewed_steadily_proves_anything() {
        assert_eq!(proofs(&[("a", 0)]), 0);
        assert_eq!(proofs(&[("a", 0), ("a", 2), ("a", 4)]), 0);
        assert_eq!(proofs(&[("a", 0), ("a", 2), ("a", 4), ("a", 6)]), 1);
    }

    #[test]
    fn a_restart_or_another_holder_starts_afresh() {
        assert_eq!(proofs(&[("a", 0), ("a", 2), ("a", 9), ("a", 11)]), 0);
        assert_eq!(proofs(&[("a", 0), ("a", 2), ("a", 4), ("b", 6)]), 0);
        let failover = [("a", 0), ("b", 18), ("b", 20), ("b", 22), ("b", 24)];
        assert_eq!(proofs(&failover), 1);
    }

    #[test]
    fn a_silence_is_final_once_it_has_outlasted_a_failover_and_been_watched() {
        let start = Instant::now();
        let is_final = |age, watched| {
            let pulse = Pulse::new(renewal("a", 0), Timestamp::from_second(age).ok(), start);
            pulse.silence.is_final(start + Duration::from_secs(watched))
        };
        assert!(!is_final(1, 20) && is_final(1, 30));
        assert!(!is_final(3600, 2) && is_final(3600, 5));
        assert!(!is_final(-3600, 20) && is_final(-3600, 30));
    }
}
