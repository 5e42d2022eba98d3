//! Drains that follow one another, as in a rolling upgrade. Built on `forecast`, with no I/O.
//!
//! `schedule` says which nodes go when. `roll` plays that once, while `tracker` follows the
//! workloads and `fixes` collects what stops it. `rehearsal` plays many rolls for `comparison`, and
//! `plan` rehearses the `batches` that it has packed by `trial`.

mod baseline;
mod batches;
mod comparison;
mod fixes;
mod plan;
mod rehearsal;
pub(crate) mod report;
mod roll;
mod room;
mod schedule;
mod timing;
mod tracker;
mod trial;
mod verdicts;
mod workload;
mod workload_state;

pub(crate) use baseline::Baseline;
pub(crate) use plan::{Batch, BatchCause, HeldNode, HeldPod, PlanOptions, plan};
pub(crate) use rehearsal::rehearse;
pub(crate) use schedule::Upgrade;
pub(crate) use timing::Seconds;
use verdicts::Verdicts;
pub(crate) use workload::Workload;
