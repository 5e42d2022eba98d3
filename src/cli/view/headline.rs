//! The first lines of every answer: whether it finishes, what it costs, and what a gate counts.

use std::collections::BTreeSet;

use super::Page;
use super::hindsight::Hindsight;
use crate::api::{Effect, Reason};
use crate::assess::{Assessment, Problem, WaivedBy};
use crate::wording::{counted, some_of};

/// `Does not finish: 4 blockers. Loses 7 pods. 17 workloads go down.`
pub(super) fn of(assessment: &Assessment, page: &Page) -> String {
    let stops = || {
        assessment
            .problems
            .iter()
            .filter(|it| it.effect == Effect::Stops)
    };
    // A node that a plan leaves out is no blocker, though what holds it back may be.
    let blockers = stops().filter(|it| it.stops_drain() && it.finding.reason != Reason::NotInPlan);
    let (known, new): (Vec<_>, Vec<_>) = blockers.partition(|it| it.is_in_baseline());
    let is_blocked_as_before = new.is_empty() && !known.is_empty();
    let ending = match page.ending.as_deref() {
        Some(ending) => ending,
        None if is_blocked_as_before => "Still does not finish",
        None if !assessment.finishes() => "Does not finish",
        None if !assessment.is_complete() => "Not known to finish",
        None if stops().next().is_some() => "May not finish",
        None => "Finishes",
    };
    let mut sentences = Vec::from_iter(page.has_baseline.then(|| news(assessment)));
    sentences.push(match (new.len(), known.len()) {
        (0, 0) => format!("{ending}."),
        (new, 0) => format!("{ending}: {}.", counted(new, "blocker")),
        (0, known) => format!("{ending}: {}.", counted(known, "known blocker")),
        (new, known) => format!(
            "{ending}: {}, and {known} known.",
            counted(new, "new blocker")
        ),
    });
    sentences.extend(costs(assessment, page.hindsight.as_ref()));
    if assessment.problems.is_empty() && assessment.is_complete() {
        sentences.push("No harm.".to_owned());
    }
    sentences.extend(page.time.clone());
    sentences.join(" ")
}

/// `2 new problems.`
fn news(assessment: &Assessment) -> String {
    match assessment.counted().count() {
        0 if assessment.is_complete() => "No new problem.".to_owned(),
        0 => "No new problem in what was read.".to_owned(),
        new => format!("{}.", counted(new, "new problem")),
    }
}

/// Of what is not waived. Each workload counts once, under the worst that it suffers.
fn costs(assessment: &Assessment, hindsight: Option<&Hindsight>) -> Vec<String> {
    let (only_forecast, problems): (Vec<_>, Vec<_>) = assessment
        .counted()
        .partition(|problem| hindsight.is_some_and(|it| it.was_only_forecast(problem)));
    let tense = |present, past| if hindsight.is_some() { past } else { present };
    let is_coming = |problem: &&Problem| !problem.possible || problem.once_fixed;
    let coming = |effect| {
        problems
            .iter()
            .copied()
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
    let loses = tense("Loses", "Lost");
    let mut sentences =
        Vec::from_iter((!losses.is_empty()).then(|| format!("{loses} {}.", some_of(losses))));

    let mut told = BTreeSet::from_iter(coming(Effect::Lost).map(|problem| &problem.workload));
    let losses = sentences.len();
    let mut tell = |number: usize, one: &str, many: &str, state: &str| {
        // The first count says what is counted.
        let has_noun = sentences.len() > losses;
        let subject = if has_noun {
            number.to_string()
        } else {
            counted(number, "workload")
        };
        let verb = if number == 1 { one } else { many };
        sentences.extend((number > 0).then(|| format!("{subject} {verb} {state}.")));
    };
    let (is, are) = (tense("is", "was"), tense("are", "were"));
    let (goes, go) = (tense("goes", "went"), tense("go", "went"));
    for (effect, one, many, state) in [
        (Effect::Stranded, is, are, "stranded"),
        (Effect::Down, goes, go, "down"),
        (Effect::Disrupted, is, are, "disrupted"),
    ] {
        tell(
            coming(effect)
                .filter(|problem| told.insert(&problem.workload))
                .count(),
            one,
            many,
            state,
        );
    }
    told.extend(coming(Effect::Stops).map(|problem| &problem.workload));
    let at_risk = problems
        .iter()
        .filter(|problem| told.insert(&problem.workload));
    tell(at_risk.count(), is, are, "at risk");
    if let number @ 1.. = only_forecast.len() {
        let verb = if number == 1 { "was" } else { "were" };
        let problems = counted(number, "problem");
        sentences.push(format!("{problems} {verb} only forecast."));
    }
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
    if let known @ 1.. = count(WaivedBy::Baseline) {
        waived.push(format!("{} of the baseline", counted(known, "problem")));
    }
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
