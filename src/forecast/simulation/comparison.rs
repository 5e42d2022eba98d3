//! Compares the runs of one drain: which is the most typical, and how the others differ from it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::results::RunResult;
use crate::api::{Eviction, Fate};
use crate::forecast::{
    notes::Notes,
    scenario::{GroupId, Scenario},
};

/// A workload's results, in no order, since its replicas are interchangeable.
fn tally(scenario: &Scenario, run_result: &RunResult, group: GroupId) -> Vec<(Eviction, Fate)> {
    let mut results: Vec<_> = scenario.groups[group]
        .iter()
        .map(|&drained| run_result.results[drained])
        .collect();
    results.sort_unstable();
    results
}

/// The run that agrees most with the others. Taking one whole run, and not each workload's
/// commonest result, keeps the answer consistent: no room is given out twice.
///
/// Where the vote is too close for so few runs to call, the worse result is the answer, so that
/// the dice do not decide it.
pub(super) fn most_typical(scenario: &Scenario, run_results: &[RunResult]) -> usize {
    let runs = 0..run_results.len();
    // For each two runs, the number of pods on whose results they disagree.
    let mut distances = vec![vec![0; runs.len()]; runs.len()];
    for group in 0..scenario.groups.len() {
        let tallies = Vec::from_iter(run_results.iter().map(|run| tally(scenario, run, group)));
        for (row, own) in distances.iter_mut().zip(&tallies) {
            for (distance, other) in row.iter_mut().zip(&tallies) {
                *distance += unmatched(own, other).count();
            }
        }
    }
    let dissent = |run: usize| distances[run].iter().sum::<usize>();
    let Some(leader) = runs.clone().min_by_key(|&run| dissent(run)) else {
        return 0;
    };
    // In an even vote on one pod, this is the standard deviation of the lead.
    let chance_lead = runs.len().isqrt();
    let is_close =
        |&run: &usize| dissent(run) - dissent(leader) <= chance_lead * distances[leader][run];
    let harmed_pods = |run: usize| {
        let results = run_results[run].results.iter();
        results
            .filter(|(eviction, fate)| eviction.stops_drain() || *fate == Fate::Stranded)
            .count()
    };
    (runs.filter(is_close))
        .min_by_key(|&run| (Reverse(harmed_pods(run)), dissent(run)))
        .unwrap_or(leader)
}

/// The items of one sorted list that have no partner in another.
fn unmatched<'l, T: Ord>(items: &'l [T], partners: &'l [T]) -> impl Iterator<Item = &'l T> {
    let mut partners = partners.iter().peekable();
    items.iter().filter(move |item| {
        while partners.next_if(|partner| partner < item).is_some() {}
        partners.next_if_eq(item).is_none()
    })
}

/// How a workload's results differ in other runs.
#[derive(Default)]
pub(super) struct Difference {
    /// The results in the answer that some other run lacks.
    doubtful: BTreeSet<(Eviction, Fate)>,
    /// The evictions and fates that those runs have instead.
    alternatives: BTreeSet<String>,
}

impl Difference {
    pub(super) fn either_alternative(&self) -> String {
        Vec::from_iter(self.alternatives.iter().map(String::as_str)).join(" or ")
    }

    /// A replica whose result is there in every run is not in doubt.
    pub(super) fn note(
        &self,
        scenario: &Scenario,
        answer: &mut RunResult,
        group: GroupId,
        note: impl Fn(&mut Notes),
    ) {
        for index in active_pods(scenario, group) {
            if self.doubtful.contains(&answer.results[index]) {
                note(&mut answer.notes[index]);
            }
        }
    }
}

/// Adds to `found` each workload whose results in `other` differ from the answer's.
pub(super) fn differences(
    scenario: &Scenario,
    answer: &RunResult,
    other: &RunResult,
    found: &mut BTreeMap<GroupId, Difference>,
) {
    let may_differ = |&group: &GroupId| {
        scenario.groups[group]
            .iter()
            .any(|&drained| answer.results[drained] != other.results[drained])
    };
    for group in (0..scenario.groups.len()).filter(may_differ) {
        let (expected, seen) = (
            tally(scenario, answer, group),
            tally(scenario, other, group),
        );
        for ((was_eviction, was_fate), (eviction, fate)) in
            unmatched(&expected, &seen).zip(unmatched(&seen, &expected))
        {
            let difference = found.entry(group).or_default();
            difference.doubtful.insert((*was_eviction, *was_fate));
            let words = &mut difference.alternatives;
            words.extend((eviction != was_eviction).then(|| eviction.to_string()));
            words.extend((fate != was_fate).then(|| fate.to_string()));
        }
    }
}

pub(super) fn active_pods(scenario: &Scenario, group: GroupId) -> impl Iterator<Item = usize> {
    let members = scenario.groups[group].iter().copied();
    members.filter(|&index| scenario.drained_pods[index].pod.is_active())
}
