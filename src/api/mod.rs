//! The `DrainReport` and `DrainNotice` resources. `crds/` is generated from these types, and their
//! comments are what `kubectl explain` prints.

/// Declares the values of a report's field. They are written by name, and compare in this order.
macro_rules! field_values {
    ($values:item) => {
        #[derive(
            Clone,
            Copy,
            Debug,
            PartialEq,
            Eq,
            PartialOrd,
            Ord,
            Hash,
            strum::Display,
            strum::EnumIter,
            serde::Serialize,
            serde::Deserialize,
            schemars::JsonSchema,
        )]
        #[non_exhaustive]
        $values
    };
}

mod drain;
mod meaning;
mod notice;
mod pod;
mod reason;
mod report;
mod verdict;
mod workload;

pub use drain::{Drain, Outage, Replacement, Stall, Stuck, Trigger};
pub(crate) use meaning::{Effect, Topic, Weight};
pub use notice::{DrainNotice, DrainNoticeSpec};
pub use pod::{Confidence, Eviction, Fate, Finding, Outcome, Owner, PodReport, Victim};
pub use reason::Reason;
pub(crate) use report::{CURRENT, HARM_TO_COME, NOTHING_ELSE_AWAITED};
pub use report::{
    DrainReport, DrainReportSpec, DrainReportStatus, Gap, LeaseReference, Phase, Summary,
};
pub use verdict::Verdict;
pub(crate) use workload::Workload;
