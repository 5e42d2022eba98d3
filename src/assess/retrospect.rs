//! The record of a drain that has ended tells what happened, and gives no orders.

use std::collections::BTreeSet;

use super::{Evidence, Harm, Subject, When, row};
use crate::api::{
    Drain, DrainReportStatus, Effect, Eviction, Finding, Outage, Outcome, Phase, PodReport, Reason,
    Verdict, Workload,
};
use crate::wording::some_of;

/// The pods that a drain has yet to take off its node, or never did. A replacement that came back to
/// the node is not among them, since no drainer goes round again.
pub(crate) fn pods_left<'s>(status: &'s DrainReportStatus, drain: &Drain) -> Vec<&'s PodReport> {
    if drain.drained_at.is_some() || drain.node_deleted {
        return Vec::new();
    }
    let replacements = status.pods.iter().flat_map(|pod| &pod.replacement);
    let replacements = BTreeSet::from_iter(replacements.map(|new| &new.uid));
    let is_left = |pod: &&PodReport| {
        let is_going = status.phase == Phase::Ended
            && pod.evicted_at.is_some()
            && pod.eviction != Eviction::Hangs;
        pod.remains() && !is_going && !replacements.contains(&pod.uid)
    };
    status.pods.iter().filter(is_left).collect()
}

/// What a record shows to have happened, without what was forecast for pods that have not left.
/// What holds the drain up counts only where it `is_held_up`: it is stuck, or nobody tried again.
pub(crate) fn what_happened(
    status: &DrainReportStatus,
    drain: &Drain,
    is_held_up: bool,
) -> Evidence {
    let (node, left) = (&drain.node, pods_left(status, drain));
    let mut past = status.clone();
    withdraw_advice(&mut past);
    // A drained node is taken to go down, with the pods that stay.
    let has_gone = |pod: &PodReport| {
        let goes_with_node = left.is_empty() && pod.eviction == Eviction::Skipped;
        pod.evicted_at.is_some() || drain.node_deleted || goes_with_node
    };
    let stayed = Vec::from_iter(past.pods.extract_if(.., |pod| !has_gone(pod)));
    let of_node = std::mem::take(&mut past.findings);
    let mut evidence = Evidence::of_status(node, &past);

    let mut rest = Evidence::default();
    rest.add_node(node, &of_node);
    if left.is_empty() {
        evidence.append(std::mem::take(&mut rest));
    } else {
        let holding = stayed.iter().filter(|pod| pod.remains());
        rest.harms.extend(holding.flat_map(row::harms));
    }
    let holds_up =
        |harm: &Harm| is_held_up && harm.effect == Effect::Stops && harm.when == When::Now;
    evidence
        .harms
        .extend(rest.harms.into_iter().filter(holds_up));

    let of_rows = Evidence::of_status(node, status);
    let explained = of_rows.harms.len();
    let beyond_rows = of_rows
        .with_stored_verdict(node, status)
        .harms
        .split_off(explained);
    let counts = |harm: &Harm| harm.effect != Effect::Stops || is_held_up || left.is_empty();
    evidence
        .harms
        .extend(beyond_rows.into_iter().filter(counts));

    let has_stop = (evidence.harms.iter()).any(|harm| harm.verdict() == Verdict::Blocked);
    let has_begun = status.pods.iter().any(PodReport::was_evicted);
    if is_held_up && has_begun && !has_stop && !left.is_empty() && status.phase == Phase::Ended {
        let pods = some_of(left.iter().map(|pod| pod.full_name()));
        let message = format!("Its drain was given up, with {pods} still to leave.");
        let finding = Finding::new(Reason::DrainStuck, message, "");
        let subject = Subject::object(Workload::node(node));
        (evidence.harms).push(Harm::with_effect(Effect::Stops, subject, node, finding));
    }
    add_outages(&mut evidence, status, drain);
    evidence.drop_passing_notes();
    evidence
}

/// An outage counts even where its row was left out of the record.
fn add_outages(evidence: &mut Evidence, status: &DrainReportStatus, drain: &Drain) {
    for workload in drain.outages.iter().map(Outage::subject) {
        let tells_of_it = |harm: &Harm| {
            harm.subject.workload == workload
                && !harm.possible
                && matches!(harm.effect, Effect::Lost | Effect::Stranded | Effect::Down)
        };
        if evidence.harms.iter().any(tells_of_it) {
            continue;
        }
        let message = format!("{workload} was left with no Ready replica.");
        let finding = Finding::new(Reason::NoReadyReplica, message, "");
        let pod = status.pods.iter().find(|pod| pod.workload() == workload);
        let subject = pod.map_or_else(|| Subject::object(workload), Subject::of_row);
        (evidence.harms).extend(Harm::new(subject, &drain.node, finding));
    }
}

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
