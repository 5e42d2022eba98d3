//! When a resumed watch has caught up. It first replays what it missed, and nothing marks the end
//! of that.

use std::time::Duration;

use tokio::time::Instant;

use super::event::Version;

/// The least that a replay is given, and the silence that ends one.
pub(super) const CATCH_UP: Duration = Duration::from_millis(300);
/// A kind that has an etcd to itself never draws level with the others.
const LONGEST: Duration = Duration::from_secs(5);

pub(super) struct Replay {
    /// When the API server accepted the watch.
    pub(super) began: Instant,
    /// How far the other watches had come when the least time was over.
    goal: Version,
    /// Unless more arrives before then.
    pub(super) ends: Instant,
}

impl Replay {
    pub(super) fn new(newest: Version, now: Instant) -> Self {
        Self {
            began: now,
            goal: newest,
            ends: now + CATCH_UP,
        }
    }

    /// Follows an event, given the furthest that any watch has come.
    pub(super) fn note(&mut self, version: Version, newest: Version, now: Instant) {
        let earliest = self.began + CATCH_UP;
        if now <= earliest {
            self.goal = newest;
        }
        self.ends = match version >= self.goal {
            true => earliest,
            false => (now + CATCH_UP).min(self.began + LONGEST),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When a replay ends, in ms, if every 100 ms an event arrives and the others advance by one.
    fn end_of(versions: impl IntoIterator<Item = Version>) -> u128 {
        let began = Instant::now();
        let mut replay = Replay::new(1000, began);
        for (step, version) in (1..).zip(versions) {
            let now = began + Duration::from_millis(100 * step);
            replay.note(version, 1000 + step, now);
            if now >= replay.ends {
                return (now - began).as_millis();
            }
        }
        (replay.ends - began).as_millis()
    }

    #[test]
    fn a_replay_lasts_until_it_is_level_or_silent_but_not_for_ever() {
        assert_eq!(end_of([]), 300);
        assert_eq!(end_of(2000..), 300);
        assert_eq!(end_of(994..), 1000);
        assert_eq!(end_of(1..=10), 1300);
        assert_eq!(end_of(1..), 5000);
    }

    #[test]
    fn a_first_event_that_was_held_up_does_not_end_it() {
        let began = Instant::now();
        let mut replay = Replay::new(1000, began);
        replay.note(1, 1000, began + 2 * CATCH_UP);
        assert_eq!(replay.ends, began + 3 * CATCH_UP);
    }
}
