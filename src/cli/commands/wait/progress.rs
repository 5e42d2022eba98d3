//! How far one node is, in a line.

use super::Condition;
use super::records::Found;
use crate::api::{CURRENT, DrainReport, DrainReportStatus, Eviction, Outcome, PodReport};
use crate::assess::row;
use crate::cli::freshness;
use crate::cli::view::root_cause::{RootCause, stranding};

pub(super) struct Progress {
    /// Whether the record says that the condition holds, and that it is current.
    pub(super) holds: bool,
    pub(super) message: String,
}

impl Progress {
    pub(super) fn of(found: &Found, condition: Condition) -> Self {
        let state = match found {
            Found::NoDrain => Err("It is neither cordoned nor marked for a drain.".to_owned()),
            Found::NoRecord(_) => Err("The operator has yet to record this drain.".to_owned()),
            Found::Record(report) => of_record(report, condition),
        };
        let holds = state.is_ok();
        let (Ok(message) | Err(message)) = state;
        Self { holds, message }
    }
}

fn of_record(report: &DrainReport, condition: Condition) -> Result<String, String> {
    if let Some(doubt) = freshness::own_doubt(report) {
        return Err(doubt);
    }
    let no_status = DrainReportStatus::default();
    let status = report.status.as_ref().unwrap_or(&no_status);
    let find = |name: &str| {
        let found = status.conditions.iter().find(|it| it.type_ == name);
        found.ok_or_else(|| format!("Its record has no condition {name}."))
    };
    find(CURRENT)?;
    let wanted = find(&condition.to_string())?;
    if wanted.status == "True" {
        return Ok(wanted.message.clone());
    }
    if let Some(root_cause) = RootCause::of(status) {
        return Err(format!("Stuck. {}", root_cause.causes().join(" ")));
    }
    let mut message = format!("{}. {}", status.phase, wanted.message);
    // A pod that the condition does not name, such as one that may wait for its node, is no cause.
    let is_named = |pod: &&PodReport| pod.remains() || wanted.message.contains(&pod.full_name());
    if let Some(obstacle) = status.pods.iter().filter(is_named).find_map(obstacle) {
        message += &format!(" {obstacle}");
    }
    Err(message)
}

/// What will keep the pod from leaving, or its replacement from running.
fn obstacle(pod: &PodReport) -> Option<String> {
    let name = pod.full_name();
    match (pod.outcome, pod.eviction) {
        (Outcome::Present, Eviction::Blocked) | (Outcome::Terminating, Eviction::Hangs) => {
            let why = row::main_finding(pod)?.message;
            Some(format!("{name} cannot leave. {why}"))
        }
        (Outcome::AwaitingReplacement, _) => {
            let why = stranding(pod)?.message;
            Some(format!("The replacement of {name} cannot run. {why}"))
        }
        _ => None,
    }
}
