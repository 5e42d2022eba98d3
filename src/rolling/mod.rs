//! Drains that follow one another, as in a rolling upgrade. Built on `forecast`, with no I/O.
//!
//! `schedule` says which nodes go when, and `roll` plays that once, keeping a `ledger` of the
//! workloads and a list of `fixes`. `rehearsal` compares many rolls, and `plan` rehearses the
//! `batches` that it has packed by `trial`.

mod batches;
mod fixes;
mod ledger;
mod plan;
mod rehearsal;
pub(crate) mod report;
mod roll;
mod room;
mod schedule;
mod timing;
mod trial;
mod workload;

pub(crate) use plan::{Batch, Cause, HeldNode, HeldPod, PlanOptions, plan};
pub(crate) use rehearsal::rehearse;
pub(crate) use roll::Stage;
pub(crate) use schedule::Upgrade;
pub(crate) use timing::Seconds;
pub(crate) use workload::Workload;
