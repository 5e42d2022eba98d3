//! Keeps a panic in one forecast from ending the operator. Every replica would meet the same input,
//! so the panic would otherwise end them all, again and again.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use super::cache::doubt;
use crate::api::Gap;
use crate::forecast::NodeForecast;

const KIND: &str = "Forecast";

thread_local! {
    static IS_CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// Any other panic ends the process, so that no task is found missing later.
pub(super) fn abort_on_other_panics() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        print(info);
        if !IS_CONTAINED.get() {
            std::process::abort();
        }
    }));
}

/// After a panic, whatever `work` was changing must be thrown away.
pub(super) fn contain<T>(work: impl FnOnce() -> T) -> Result<T, Gap> {
    let was_contained = IS_CONTAINED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    IS_CONTAINED.set(was_contained);
    result.map_err(|_| {
        let message = "The forecast failed on a bug in Drainsight. Please report it, with the \
                       operator's log.";
        doubt(KIND, message, "Pods and problems may be missing")
    })
}

/// The forecasts of `nodes` or, after a panic, one for each node that holds only the gap.
pub(super) fn forecasts_or_gap(
    nodes: &[impl ToString],
    forecast: impl FnOnce() -> Vec<NodeForecast>,
) -> Vec<NodeForecast> {
    contain(forecast).unwrap_or_else(|gap| {
        let failed = nodes.iter().map(|node| NodeForecast {
            node: node.to_string(),
            drainer: None,
            findings: Vec::new(),
            pods: Vec::new(),
            required_flags: Vec::new(),
            gaps: vec![gap.clone()],
        });
        failed.collect()
    })
}

/// Whether the gap stands for a forecast that panicked.
pub(super) fn is_failure(gap: &Gap) -> bool {
    gap.kind == KIND
}
