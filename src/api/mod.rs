//! The `DrainReport` resource. `crds/` is generated from these types, and their comments are what
//! `kubectl explain` prints.

mod drain;
mod meaning;
mod pod;
mod reason;
mod report;
mod verdict;
mod workload;

pub use drain::{Drain, Outage, Replacement, Stall, Stuck};
pub(crate) use meaning::{Effect, Topic, Weight};
pub use pod::{Confidence, Eviction, Fate, Finding, Outcome, Owner, PodReport, Victim};
pub use reason::Reason;
pub use report::{DrainReport, DrainReportSpec, DrainReportStatus, Gap, Phase, Summary};
pub use verdict::Verdict;
pub(crate) use workload::Workload;
