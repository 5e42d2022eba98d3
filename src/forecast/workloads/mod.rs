//! Is a replacement made? One file for each controller, and `by_owner` picks among them.

mod by_owner;
mod cache;
mod demand;
mod design;
pub(super) mod garbage_collector;
mod job;
mod job_failures;
mod replica_set;
mod stateful_set;
mod third_party;
mod workload;

pub(super) use by_owner::plan;
pub(super) use cache::WorkloadContext;
pub(super) use demand::short_of_pods;
pub(crate) use demand::wants_replacement;
pub(super) use design::{Blueprint, Design};
pub(super) use job_failures::{Allowance, Penalty};
pub(super) use workload::{Manner, Plan, Prospect, Replacement, Succession, Trigger, Workload};
