//! Waiting for a cluster to catch up.

use std::fmt::Display;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Generous, because it only ever runs out in a test that fails, and machines get busy.
pub const DEADLINE: Duration = Duration::from_secs(180);

/// Polls until `check` gives `Ok`. Its `Err` says what it saw instead.
#[track_caller]
pub fn eventually<T, E: Display>(what: &str, check: impl FnMut() -> Result<T, E>) -> T {
    eventually_within(DEADLINE, what, check)
}

#[track_caller]
pub fn eventually_within<T, E: Display>(
    deadline: Duration,
    what: &str,
    mut check: impl FnMut() -> Result<T, E>,
) -> T {
    let start = Instant::now();
    loop {
        match check() {
            Ok(found) => return found,
            Err(seen) if start.elapsed() > deadline => {
                panic!("waited {deadline:?} for {what}; last saw: {seen:#}")
            }
            Err(_) => sleep((start.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)),
        }
    }
}

const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Polls `look` until what it sees is `wanted`, and returns that.
#[track_caller]
pub fn until<T: Display>(
    what: &str,
    mut look: impl FnMut() -> T,
    wanted: impl Fn(&T) -> bool,
) -> T {
    eventually(what, || {
        let seen = look();
        if wanted(&seen) { Ok(seen) } else { Err(seen) }
    })
}
