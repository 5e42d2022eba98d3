//! Shows on standard error that a long read or rehearsal is getting somewhere.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

const CLEAR_LINE: &str = "\r\x1b[K";

/// Runs `read`, which counts objects.
pub(super) fn while_reading<T>(read: impl FnOnce(&AtomicUsize) -> T) -> T {
    let count = AtomicUsize::new(0);
    while_counting("Reading", "objects", &count, || read(&count))
}

/// Runs `rehearse`, which counts in `drains`. Only a terminal is told.
pub(super) fn while_rehearsing<T>(drains: &AtomicUsize, rehearse: impl FnOnce() -> T) -> T {
    match io::stderr().is_terminal() {
        true => while_counting("Rehearsing", "drains", drains, rehearse),
        false => rehearse(),
    }
}

/// A terminal gets one line that goes away, a log a line now and then, and quick work nothing.
fn while_counting<T>(
    doing: &str,
    things: &str,
    count: &AtomicUsize,
    work: impl FnOnce() -> T,
) -> T {
    let (working, finished) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let is_terminal = io::stderr().is_terminal();
            let (pause, start, end) = match is_terminal {
                true => (Duration::from_millis(500), CLEAR_LINE, ""),
                false => (Duration::from_secs(5), "", "\n"),
            };
            let mut shown = false;
            while finished.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let done = count.load(Ordering::Relaxed);
                shown = write!(io::stderr(), "{start}{doing}: {done} {things} so far{end}").is_ok();
            }
            if shown {
                let _ = write!(io::stderr(), "{start}");
            }
        });
        let result = work();
        drop(working);
        result
    })
}
