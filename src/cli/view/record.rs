//! What a stored report adds to a forecast: how far the drain is, and what became of each pod.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::api::{DrainReportStatus, Eviction, Fate, Outcome, Phase, PodReport, Reason};
use crate::assess::row;
use crate::cli::emit::screen::{Cell, style_of};
use crate::cli::teams::Teams;
use crate::wording::counted;

pub(super) const OUTCOME_HEADER: &[&str] = &["POD", "FORECAST", "OUTCOME"];

/// The state of the drain, a line each. `is_cause_told` leaves out why it is stuck.
pub(super) fn progress(status: &DrainReportStatus, is_cause_told: bool) -> Vec<String> {
    let when = |time: &Time| time.0.strftime("%F %T UTC").to_string();
    let since = status
        .drain
        .as_ref()
        .map(|drain| format!(" since {}", when(&drain.phase_since)));
    let state = format!(
        "{}{}. {}",
        status.phase,
        since.unwrap_or_default(),
        status.message
    );
    let mut lines = vec![state.trim_end().to_owned()];
    lines.extend(
        status
            .stuck
            .iter()
            .filter(|_| !is_cause_told)
            .map(|stuck| format!("Stuck since {}: {}", when(&stuck.since), stuck.message)),
    );
    for condition in &status.conditions {
        let label = match (condition.type_.as_str(), condition.status.as_str()) {
            ("SafeToPowerOff", "True") => "Safe to power off",
            ("SafeToPowerOff", "False") if status.phase == Phase::Drained => {
                "Not yet safe to power off"
            }
            ("SafeToPowerOff", "Unknown") => {
                lines.push("Not known to be safe to power off.".to_owned());
                continue;
            }
            ("SafeToReboot", "True") if condition.reason == "PodsWaitForNode" => "Safe to reboot",
            _ => continue,
        };
        lines.push(format!("{label}. {}", condition.message));
    }
    if let Some(omitted @ 1..) = status.omitted_pods {
        lines.push(format!(
            "The report was too large, and leaves out its {}.",
            counted(omitted.unsigned_abs() as usize, "most harmless row")
        ));
    }
    lines
}

/// The forecast beside the outcome, once there is a drain.
pub(super) fn outcome_rows(status: &DrainReportStatus, teams: &Teams, all: bool) -> Vec<Vec<Cell>> {
    let row = |pod: &PodReport| {
        let forecast = match pod.eviction {
            // A pod of another node had no forecast of its own.
            _ if pod.preempted_by.is_some() => "-".to_owned(),
            Eviction::Allowed | Eviction::Skipped => pod.fate.to_string(),
            eviction => format!("{eviction}, {}", pod.fate),
        };
        vec![
            format!("{}/{}", pod.namespace, pod.name).into(),
            Cell(style_of(row::verdict(pod)), forecast),
            outcome(pod).into(),
        ]
    };
    let is_shown = |pod: &&PodReport| {
        let has_stayed = pod.outcome == Outcome::Present && pod.evicted_at.is_none();
        all || pod.eviction != Eviction::Skipped || !has_stayed
    };
    status
        .pods
        .iter()
        .filter(|pod| status.phase != Phase::Preview && teams.shows(&pod.namespace))
        .filter(is_shown)
        .map(row)
        .collect()
}

fn outcome(pod: &PodReport) -> String {
    let mut text = pod.outcome.to_string();
    if let Some(node) = pod
        .replacement
        .as_ref()
        .and_then(|replacement| replacement.node.as_ref())
    {
        text += &format!(" on {node}");
    }
    if let Some(preemptor) = &pod.preempted_by {
        text += &format!("; preempted on {} by {preemptor}", pod.node);
    } else if pod.has_finding(Reason::ForcedOut) {
        text += "; forced through its budget";
    } else if pod.fate == Fate::Stays && pod.evicted_at.is_some() {
        text += "; evicted all the same";
    }
    if let Some(observed) = pod.observed_fate.filter(|observed| *observed != pod.fate) {
        text += &format!("; not as forecast: {observed}");
    }
    if pod.rescue_secret.is_some() {
        text += "; saved for `restore`";
    }
    text
}
