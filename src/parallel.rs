//! Work on several cores whose result does not depend on how many there are.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

/// As large as the main thread's, since a forecast may evaluate deeply nested expressions.
const STACK_BYTES: usize = 8 << 20;

pub(crate) fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// Works on the items in so many threads, and gives `take` the results in the items' order. Each
/// thread calls `new_worker` once, for the function with which it works on one item after another.
pub(crate) fn map_in_order<'i, I: Sync, T: Send, W: FnMut(&'i I) -> T>(
    items: &'i [I],
    threads: usize,
    new_worker: impl Fn() -> W + Sync,
    mut take: impl FnMut(&'i I, T),
) {
    let next = AtomicUsize::new(0);
    let (sender, results) = mpsc::channel();
    thread::scope(|scope| {
        for sender in vec![sender; threads.min(items.len())] {
            let (next, new_worker) = (&next, &new_worker);
            let work = move || {
                let mut worker = new_worker();
                loop {
                    let index = next.fetch_add(1, Ordering::Relaxed);
                    let Some(item) = items.get(index) else { return };
                    if sender.send((index, worker(item))).is_err() {
                        return;
                    }
                }
            };
            let builder = thread::Builder::new().stack_size(STACK_BYTES);
            builder.spawn_scoped(scope, work).expect("a thread starts");
        }
        let (mut early, mut due) = (BTreeMap::new(), 0);
        for (index, result) in results {
            early.insert(index, result);
            while let Some(result) = early.remove(&due) {
                take(&items[due], result);
                due += 1;
            }
        }
    });
}
