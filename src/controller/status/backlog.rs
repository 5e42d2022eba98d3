//! A report that has fallen behind the cluster says so, and opens no gate.

use std::time::Duration;

use jiff::Timestamp;

use super::conditions;
use crate::api::{DrainReportStatus, Gap, Phase, Verdict};
use crate::controller::cache::doubt;

/// Reports have fallen behind once a single forecast of the drains takes this long.
pub(crate) const LONGEST_PASS: Duration = Duration::from_secs(5);

const KIND: &str = "Backlog";

pub(super) fn gap() -> Gap {
    let message = "The operator's forecasts are too slow to keep up with the cluster.";
    doubt(KIND, message, "Recent changes may be missing")
}

/// For a new cordon that has only been forecast alone.
pub(super) fn first_look_gap() -> Gap {
    let message = "This node has yet to be forecast together with the other draining nodes.";
    doubt(
        KIND,
        message,
        "Their claims on room and budgets are missing",
    )
}

pub(crate) fn is_first_look(status: &DrainReportStatus) -> bool {
    let mut backlogs = status.gaps.iter().filter(|gap| is_backlog(gap));
    backlogs.any(|gap| *gap == first_look_gap())
}

pub(super) fn is_backlog(gap: &Gap) -> bool {
    gap.kind == KIND
}

/// For a stored status, while the loop is too busy to build a new one. Returns whether it changed.
pub(crate) fn mark_behind(status: &mut DrainReportStatus, now: Timestamp) -> bool {
    if status.phase == Phase::Ended || status.gaps.iter().any(is_backlog) {
        return false;
    }
    conditions::shut_all(&mut status.conditions, &gap(), now);
    status.verdict = status.verdict.max(Verdict::Unknown);
    status.gaps.push(gap());
    true
}
