//! The first lines of every answer: whether it finishes, what it costs, and what a gate counts.

use std::collections::BTreeSet;

use crate::api::{Effect, Reason};
use crate::assess::{Assessment, Problem, WaivedBy};
use crate::wording::{counted, some_of};

/// `Does not finish: 4 blockers. Loses 7 pods. 17 workloads go down.`
pub(super) fn of(assessment: &Assessment, ending: Option<&str>, time: Option<&str>) -> String {
    let stops = || {
        assessment
            .problems
            .iter()
            .filter(|it| it.effect == Effect::Stops)
    };
    // A node that a plan leaves out is no blocker, though what holds it back may be.
    let blockers = stops().filter(|it| it.stops_drain() && it.finding.reason != Reason::NotInPlan);
    let ending = match ending {
        Some(ending) => ending,
        None if !assessment.finishes() => "Does not finish",
        None if !assessment.is_complete() => "Not known to finish",
        None if stops().next().is_some() => "May not finish",
        None => "Finishes",
    };
    let mut sentences = vec![match blockers.count() {
        0 => format!("{ending}."),
        blockers => format!("{ending}: {}.", counted(blockers, "blocker")),
    }];
    sentences.extend(costs(assessment));
    if assessment.problems.is_empty() && assessment.is_complete() {
        sentences.push("No harm.".to_owned());
    }
    sentences.extend(time.map(str::to_owned));
    sentences.join(" ")
}

/// Of what is not waived. Each workload counts once, under the worst that it suffers.
fn costs(assessment: &Assessment) -> Vec<String> {
    let is_coming = |problem: &&Problem| !problem.possible || problem.once_fixed;
    let coming = |effect| {
        assessment
            .counted()
            .filter(is_coming)
            .filter(move |it| it.effect == effect)
    };
    let loses_only_data = |problem: &&Problem| {
        matches!(
            problem.finding.reason,
            Reason::VolumeLost | Reason::HostPathStateLost
        )
    };
    let (data, pods): (Vec<_>, Vec<_>) = coming(Effect::Lost).partition(loses_only_data);
    let pods: usize = pods.iter().map(|problem| problem.pods.len().max(1)).sum();
    let mut losses = Vec::from_iter((pods > 0).then(|| counted(pods, "pod")));
    losses.extend(
        (!data.is_empty()).then(|| format!("the data of {}", counted(data.len(), "workload"))),
    );
    let mut sentences =
        Vec::from_iter((!losses.is_empty()).then(|| format!("Loses {}.", some_of(losses))));

    let mut told = BTreeSet::from_iter(coming(Effect::Lost).map(|problem| &problem.workload));
    let losses = sentences.len();
    let mut tell = |number: usize, one: &str, many: &str| {
        // The first count says what is counted.
        let has_noun = sentences.len() > losses;
        let subject = if has_noun {
            number.to_string()
        } else {
            counted(number, "workload")
        };
        let verb = if number == 1 { one } else { many };
        sentences.extend((number > 0).then(|| format!("{subject} {verb}.")));
    };
    for (effect, one, many) in [
        (Effect::Stranded, "is stranded", "are stranded"),
        (Effect::Down, "goes down", "go down"),
        (Effect::Disrupted, "is disrupted", "are disrupted"),
    ] {
        tell(
            coming(effect)
                .filter(|problem| told.insert(&problem.workload))
                .count(),
            one,
            many,
        );
    }
    told.extend(coming(Effect::Stops).map(|problem| &problem.workload));
    let at_risk = assessment
        .counted()
        .filter(|problem| told.insert(&problem.workload));
    tell(at_risk.count(), "is at risk", "are at risk");
    sentences
}

/// `Without 3 accepted problems: Blocked.`
pub(super) fn of_waivers(assessment: &Assessment) -> Option<String> {
    let count = |by: WaivedBy| {
        let waivers = assessment
            .problems
            .iter()
            .flat_map(|problem| &problem.waiver);
        waivers.filter(|waiver| waiver.by == by).count()
    };
    let mut waived = Vec::new();
    if let accepted @ 1.. = count(WaivedBy::Accepted) {
        waived.push(counted(accepted, "accepted risk"));
    }
    if let disposable @ 1.. = count(WaivedBy::Disposable) {
        waived.push(format!(
            "{} of disposable pods",
            counted(disposable, "problem")
        ));
    }
    let (waived, gate) = (some_of(waived), assessment.gate_verdict());
    (!waived.is_empty()).then(|| format!("Without {waived}: {gate}."))
}
