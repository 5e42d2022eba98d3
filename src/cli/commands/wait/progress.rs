//! How far one node is, in a line.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;

use super::Condition;
use super::records::Found;
use crate::api::{
    CURRENT, DrainReport, DrainReportStatus, Eviction, HARM_TO_COME, NOTHING_ELSE_AWAITED, Outcome,
    Phase, PodReport,
};
use crate::assess::{Evidence, Policy, row};
use crate::cli::freshness;
use crate::cli::view::root_cause::{RootCause, stranding};
use crate::wording::some_of;

pub(super) struct Progress {
    /// Whether the record says that the condition holds, and that it is current.
    pub(super) holds: bool,
    pub(super) message: String,
}

impl Progress {
    pub(super) fn of(found: &Found, condition: Condition, policy: Option<Policy>) -> Self {
        let state = match found {
            Found::NoDrain if condition == Condition::Recovered => {
                Err("No drain of it is on record.".to_owned())
            }
            Found::NoDrain => Err("It is neither cordoned nor marked for a drain.".to_owned()),
            Found::NoRecord(_) => Err("The operator has yet to record this drain.".to_owned()),
            Found::Record(report) => of_record(report, condition, policy),
        };
        let holds = state.is_ok();
        let (Ok(message) | Err(message)) = state;
        Self { holds, message }
    }
}

fn of_record(
    report: &DrainReport,
    condition: Condition,
    policy: Option<Policy>,
) -> Result<String, String> {
    if let Some(doubt) = freshness::own_doubt(report) {
        return Err(doubt);
    }
    let no_status = DrainReportStatus::default();
    let status = report.status.as_ref().unwrap_or(&no_status);
    if condition == Condition::Recovered {
        return recovery(status);
    }
    let find = |name: &str| {
        let found = status.conditions.iter().find(|it| it.type_ == name);
        found.ok_or_else(|| format!("Its record has no condition {name}."))
    };
    find(CURRENT)?;
    let wanted = find(&condition.to_string())?;
    if wanted.status == "True" {
        return Ok(wanted.message.clone());
    }
    if let Some(harmed) = policy.and_then(|policy| accepted_harm(wanted, status, policy)) {
        return Ok(format!(
            "Drained. Turning the node off harms {harmed}, which is accepted."
        ));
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

/// Who is harmed by turning the node off, where only that keeps the gate shut and all of it is
/// accepted.
fn accepted_harm(
    gate: &meta::Condition,
    status: &DrainReportStatus,
    policy: Policy,
) -> Option<String> {
    let is_only_harm = gate.reason == HARM_TO_COME && gate.message.ends_with(NOTHING_ELSE_AWAITED);
    // A row that was left out may hold a harm too.
    if !is_only_harm || status.omitted_pods.is_some_and(|count| count > 0) {
        return None;
    }
    let to_come = Evidence::of_power_off(&status.drain.as_ref()?.node, status).judge(policy);
    let harmed = BTreeSet::from_iter(to_come.problems.iter().map(|it| &it.workload));
    let is_accepted = !harmed.is_empty() && to_come.counted().next().is_none();
    is_accepted.then(|| some_of(harmed))
}

/// Whether the drain has ended, and no pod that it evicted is still without a Ready replacement.
fn recovery(status: &DrainReportStatus) -> Result<String, String> {
    let ended_at = status.drain.as_ref().and_then(|it| it.ended_at.as_ref());
    let Some(ended_at) = ended_at.filter(|_| status.phase == Phase::Ended) else {
        return Err(format!(
            "{}. Its drain ends with an uncordon.",
            status.phase
        ));
    };
    let ended = format!(
        "Its last drain ended at {}.",
        ended_at.0.strftime("%F %T UTC")
    );
    let is_awaited = |pod: &&PodReport| {
        pod.holds_power_off() || (pod.evicted_at.is_some() && pod.outcome == Outcome::Terminating)
    };
    let awaited = Vec::from_iter(status.pods.iter().filter(is_awaited));
    if awaited.is_empty() {
        return Ok(format!("{ended} Every replacement is Ready."));
    }
    let names = some_of(awaited.iter().map(|pod| pod.full_name()));
    Err(format!("{ended} No Ready replacement yet for {names}."))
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
