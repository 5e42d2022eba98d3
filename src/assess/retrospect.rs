//! The record of a drain that has ended tells what happened, and gives no orders.

use crate::api::{DrainReportStatus, Finding, Outcome, Phase, Reason};

/// Empties each remedy that was advice for the drain. A replacement that is still stranded keeps its
/// own, and a lost pod is given one when it is judged.
pub(crate) fn withdraw_advice(status: &mut DrainReportStatus) {
    if status.phase != Phase::Ended {
        return;
    }
    for finding in &mut status.findings {
        withdraw(finding);
    }
    for pod in &mut status.pods {
        let is_waiting = pod.outcome == Outcome::AwaitingReplacement;
        for finding in &mut pod.findings {
            if !is_waiting || finding.reason != Reason::ReplacementStranded {
                withdraw(finding);
            }
        }
    }
}

pub(super) fn withdraw(finding: &mut Finding) {
    finding.remedy.clear();
    finding.commands.clear();
}
