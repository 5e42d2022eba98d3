//! The order in which harm is shown.

use std::cmp::Reverse;

use super::{Eviction, PodReport, Reason, Verdict};

/// Greater is more at stake. The fields are compared in turn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stake {
    counts_at_gate: bool,
    verdict: Verdict,
    dependent: Option<Reverse<Reason>>,
    priority: i32,
    has_data: bool,
    goes_down: bool,
}

impl PodReport {
    pub(crate) fn stake(&self) -> Stake {
        Stake {
            counts_at_gate: !self.disposable || self.eviction.stops_drain(),
            verdict: self.verdict(),
            // A pod that is refused takes nothing down.
            dependent: (self.dependent()).filter(|_| self.eviction != Eviction::Blocked),
            priority: self.priority.unwrap_or_default(),
            has_data: self.owners.iter().any(|owner| owner.kind == "StatefulSet"),
            goes_down: self.has_finding(Reason::NoReadyReplica),
        }
    }
}
