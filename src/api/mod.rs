//! The `DrainReport` resource. `crds/` is generated from these types, and their comments are what
//! `kubectl explain` prints.

mod drain;
mod gate;
mod pod;
mod reason;
mod report;
mod stake;
mod verdict;

pub use drain::{Drain, Outage, Replacement, Stall, Stuck};
pub use pod::{Confidence, Eviction, Fate, Finding, Outcome, Owner, PodReport};
pub use reason::Reason;
pub use report::{DrainReport, DrainReportSpec, DrainReportStatus, Gap, Phase, Summary};
pub(crate) use stake::Stake;
pub use verdict::Verdict;
