//! Drains that follow one another, as in a rolling upgrade. It gathers evidence, and judges nothing.
//!
//! `schedule` says which nodes go when. `roll` plays that once, while `tracker` follows the
//! workloads. `rehearsal` plays many rolls for `comparison`, and a few more for `room` and
//! `dependence`. `plan` rehearses the `batches` that it is given, or has packed by `trial`.

mod baseline;
mod batches;
mod comparison;
mod dependence;
mod group_state;
mod held;
mod observed;
mod plan;
mod rehearsal;
mod replica_group;
pub(crate) mod report;
mod roll;
mod room;
mod schedule;
pub(crate) mod times;
mod timing;
mod tracker;
mod trial;

pub(crate) use baseline::Baseline;
pub(crate) use held::HeldNode;
pub(crate) use plan::{Batch, Plan, PlanOptions, plan};
pub(crate) use rehearsal::rehearse;
use replica_group::ReplicaGroup;
pub(crate) use schedule::Upgrade;
pub(crate) use timing::Seconds;
pub(crate) use trial::Limit;
