//! Drains that follow one another, as in a rolling upgrade. It gathers evidence, and judges nothing.
//!
//! `schedule` says which nodes go when. `roll` plays that once, while `tracker` follows the
//! workloads. `rehearsal` plays many rolls for `comparison`, and `plan` rehearses the `batches` that
//! it has packed by `trial`.

mod baseline;
mod batches;
mod comparison;
mod group_state;
mod plan;
mod rehearsal;
mod replica_group;
pub(crate) mod report;
mod roll;
mod room;
mod schedule;
mod timing;
mod tracker;
mod trial;

pub(crate) use baseline::Baseline;
pub(crate) use plan::{Batch, HeldNode, Plan, PlanOptions, plan};
pub(crate) use rehearsal::rehearse;
use replica_group::ReplicaGroup;
pub(crate) use schedule::Upgrade;
pub(crate) use timing::Seconds;
pub(crate) use trial::Limit;
