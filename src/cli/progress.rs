//! Shows on a terminal that a long read or rehearsal is getting somewhere.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::output;
use crate::client;

/// Work that ends within this time shows nothing.
const REFRESH_INTERVAL: Duration = Duration::from_millis(500);

/// Runs `read`, which counts objects.
pub(super) fn while_reading<T>(read: impl FnOnce(&AtomicUsize) -> T) -> T {
    let count = AtomicUsize::new(0);
    while_counting("Reading: {pos} objects so far", &count, || read(&count))
}

/// Runs `rehearse`, which counts in `drains`.
pub(super) fn while_rehearsing<T>(drains: &AtomicUsize, rehearse: impl FnOnce() -> T) -> T {
    while_counting("Rehearsing: {pos} drains so far", drains, rehearse)
}

/// Runs `ask`, which counts in `answered` the clusters of a fleet.
pub(super) fn while_asking<T>(total: usize, answered: &AtomicUsize, ask: impl FnOnce() -> T) -> T {
    while_counting(&format!("Clusters: {{pos}} of {total} done"), answered, ask)
}

fn while_counting<T>(template: &str, count: &AtomicUsize, work: impl FnOnce() -> T) -> T {
    // A fleet has one line for all of its clusters.
    if output::is_held_back() {
        return work();
    }
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let line = ProgressBar::no_length().with_style(style);
    let (working, finished) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            while finished.recv_timeout(REFRESH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if !client::is_prompting() {
                    line.set_position(count.load(Ordering::Relaxed) as u64);
                }
            }
            line.finish_and_clear();
        });
        let result = work();
        drop(working);
        result
    })
}
