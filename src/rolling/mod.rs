//! Drains that follow one another, as in a rolling upgrade. Built on `forecast`, with no I/O.

mod batches;
mod plan;

pub(crate) use plan::{Batch, HeldNode, HeldPod, plan};
