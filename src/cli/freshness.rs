//! Whether a stored report still tells how things stand, and how it is shown if it does not.

use jiff::{SignedDuration, Timestamp};

use super::lease;
use crate::api::{CURRENT, DrainReport, DrainReportStatus, Gap, Phase};
use crate::assess::Evidence;
use crate::source::live::Live;

/// A leader stops writing this long after its last renewal.
const LONGEST_RENEWAL: SignedDuration = SignedDuration::from_secs(10);
const OUT_OF_DATE: &str = "OutOfDate";
const KIND: &str = "DrainReport";
const EFFECT: &str = "No gate counts as open, and the answer is not Safe.";

/// An ended drain is history, which cannot go out of date.
fn open_status(report: &DrainReport) -> Option<&DrainReportStatus> {
    (report.status.as_ref()).filter(|status| status.phase != Phase::Ended)
}

/// Whether the report's own condition says that it is out of date.
pub(super) fn is_out_of_date(status: &DrainReportStatus) -> bool {
    let mut conditions = status.conditions.iter();
    status.phase != Phase::Ended && conditions.any(|it| it.type_ == CURRENT && it.status != "True")
}

/// Why the report is out of date, as far as the report alone can tell.
pub(super) fn own_doubt(report: &DrainReport) -> Option<String> {
    let status = open_status(report)?;
    if let (Some(described), Some(latest)) =
        (status.observed_generation, report.metadata.generation)
        && described != latest
    {
        return Some(format!(
            "The report is of an earlier spec: it describes generation {described}, and the spec \
             is at {latest}."
        ));
    }
    let current = status.conditions.iter().find(|it| it.type_ == CURRENT)?;
    match current.reason.as_str() {
        _ if current.status == "True" => None,
        OUT_OF_DATE => Some(current.message.clone()),
        reason => Some(format!(
            "The report is out of date ({reason}). {}",
            current.message
        )),
    }
}

/// Why the report may be out of date whatever it says, by one look at its operator's Lease.
pub(super) async fn operator_doubt(live: &Live, report: &DrainReport) -> Option<String> {
    let reference = open_status(report)?.lease.as_ref()?;
    let (renewal, now) = tokio::join!(lease::last_renewal(live, reference), live.server_time());
    let now = now.unwrap_or_else(Timestamp::now);
    let silence = match renewal {
        Err(error) => return Some(format!("The report may be out of date: {error}.")),
        Ok(None) => "has no holder".to_owned(),
        Ok(Some(renewal)) if now.duration_since(renewal.at) <= LONGEST_RENEWAL => return None,
        Ok(Some(renewal)) => format!("was last renewed at {}", renewal.at.strftime("%F %T UTC")),
    };
    Some(format!(
        "The report is out of date: no operator is keeping it current. Lease {} {silence}.",
        lease::name_of(reference)
    ))
}

/// Makes a copy of a report say what is known of it: it has a gap, it is not `Current`, and nobody
/// knows whether the gates that were open still are.
pub(super) fn mark_out_of_date(nodes: &str, status: &mut DrainReportStatus, doubt: String) {
    let gap = Gap::new(KIND, &doubt, EFFECT);
    if !status.gaps.contains(&gap) {
        status.gaps.push(gap);
    }
    let open = status.conditions.iter_mut();
    for condition in open.filter(|it| it.status == "True") {
        let is_gate = condition.type_ != CURRENT;
        condition.status = if is_gate { "Unknown" } else { "False" }.to_owned();
        condition.reason = OUT_OF_DATE.to_owned();
        condition.message.clone_from(&doubt);
    }
    let with_gap = Evidence::of_status(nodes, status).verdict();
    status.verdict = status.verdict.max(with_gap);
}
