//! Is a replacement made? One file for each controller, and `by_owner` picks among them.

mod by_owner;
mod cache;
mod claims;
mod demand;
mod gangs;
pub(super) mod garbage_collector;
mod job;
mod job_failures;
mod replica_set;
mod stateful_set;
mod sync_errors;
mod third_party;
mod variants;
mod workload;

pub(super) use by_owner::{of_controller, plan};
pub(super) use cache::WorkloadContext;
pub(super) use demand::short_of_pods;
pub(crate) use demand::wants_replacement;
pub(super) use job_failures::{FailureEffect, JobFailures};
pub(super) use variants::{AdmittedPod, PodVariants};
pub(super) use workload::{
    AfterEviction, MOST_VACANCIES, Readiness, Replacement, ReplacementPlan, Trigger, Workload,
    WorkloadKind,
};
