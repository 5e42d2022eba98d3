//! A drain is a race, so it is played many times: first with the usual timing, to find the answer,
//! then with unusual timing and scheduler choices, to see whether the answer could change.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    explain::Detail,
    play::play,
    results::RunResult,
    risks::Risks,
    variation::{Assumption, Probing, StepVariation, Variation},
};
use crate::api::{Eviction, Fate, Reason};
use crate::forecast::{
    notes::Notes,
    scenario::{DrainedPod, GroupId, Scenario},
    scheduler::{Lifecycle, SchedulerCache},
};
use crate::wording::some_of;

/// Limits the runs with usual timing, where pods compete for room or budget. There are fewer as the
/// cluster or the drain grows, so that forecasting every node takes about this many runs in all.
const TYPICAL_WORK: usize = 3_200;
const MOST_TYPICAL_RUNS: usize = 32;
/// Limits the probes, which are runs with unusual timing and choices. Counted in pods played.
const PROBE_WORK: usize = 12_000;
const MOST_PROBES: usize = 160;
/// Limits the probes where every node is forecast in turn. Up to 100 nodes it takes none away.
const OUTLINE_PROBE_WORK: usize = 100 * MOST_PROBES;
/// Where no pods competed, a few probes check that they do not in another order either.
const UNCONTENDED_PROBES: usize = 2;
/// With fewer probes than this, agreement proves too little about a contended workload.
const CONVINCING_PROBES: usize = 32;

/// The most typical way that the drain goes. It also notes what is in doubt.
pub(in crate::forecast) fn forecast<'a>(
    cache: &mut SchedulerCache<'a>,
    scenario: &Scenario<'a>,
    detail: Detail,
) -> RunResult {
    let mut variation = Variation::typical(0);
    let mut answer = play(cache, scenario, variation, detail);
    let mut others = Vec::new();
    let size = scenario
        .drained_pods
        .len()
        .max(cache.context.snapshot.nodes().len());
    let runs = (TYPICAL_WORK / size.max(1)).min(MOST_TYPICAL_RUNS);
    if !answer.contended.is_empty() && runs > 2 {
        others = (0..runs)
            .map(|seed| play(cache, scenario, Variation::typical(seed), Detail::None))
            .collect();
        if let seed @ 1.. = most_typical(scenario, &others) {
            variation = Variation::typical(seed);
            answer = play(cache, scenario, variation, detail);
        }
    }
    if detail == Detail::Full || may_be_safe(scenario, &answer) {
        note_races(cache, scenario, others, detail, &mut answer);
        note_assumptions(cache, scenario, variation, &mut answer);
    }
    answer
}

/// One run, whose effects the next drain starts from. Every node may be drained in turn, so it
/// is examined only as far as an outline is.
pub(in crate::forecast) fn play_on<'a>(
    cache: &mut SchedulerCache<'a>,
    scenario: &Scenario<'a>,
    step_variation: StepVariation,
) -> RunResult {
    if step_variation.probing == Probing::None {
        return play(cache, scenario, step_variation.into(), Detail::Causes);
    }
    let mut answer = play(cache, scenario, step_variation.into(), Detail::Full);
    if step_variation.probing == Probing::AssumptionsAndRaces {
        note_races(cache, scenario, Vec::new(), Detail::Causes, &mut answer);
    }
    note_assumptions(cache, scenario, step_variation.into(), &mut answer);
    answer
}

/// Whether a node has no harm that counts at a gate, so that other runs can change its verdict.
fn may_be_safe(scenario: &Scenario, answer: &RunResult) -> bool {
    let pods = || scenario.drained_pods.iter().map(|drained| drained.pod);
    let harmed: BTreeSet<_> = pods()
        .zip(&answer.harms)
        .filter(|(pod, harm)| harm.is_some() && !scenario.context.snapshot.is_disposable(pod))
        .map(|(pod, _)| &pod.node)
        .collect();
    pods().any(|pod| !harmed.contains(&pod.node))
}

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
fn most_typical(scenario: &Scenario, run_results: &[RunResult]) -> usize {
    let mut agreement = vec![0; run_results.len()];
    for group in 0..scenario.groups.len() {
        let tallies: Vec<_> = run_results
            .iter()
            .map(|run_result| tally(scenario, run_result, group))
            .collect();
        for (score, own) in agreement.iter_mut().zip(&tallies) {
            *score += tallies
                .iter()
                .map(|other| own.len() - unmatched(own, other).count())
                .sum::<usize>();
        }
    }
    (0..run_results.len())
        .rev()
        .max_by_key(|&run| agreement[run])
        .unwrap_or(0)
}

/// The items of one sorted list that have no partner in another.
fn unmatched<'l, T: Ord>(items: &'l [T], partners: &'l [T]) -> impl Iterator<Item = &'l T> {
    let mut partners = partners.iter().peekable();
    items.iter().filter(move |item| {
        while partners.next_if(|partner| partner < item).is_some() {}
        partners.next_if_eq(item).is_none()
    })
}

/// For each workload whose result differs, the evictions and fates that it has only in `other`.
fn differences(
    scenario: &Scenario,
    answer: &RunResult,
    other: &RunResult,
    found: &mut BTreeMap<GroupId, BTreeSet<String>>,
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
            let words = found.entry(group).or_default();
            words.extend((eviction != was_eviction).then(|| eviction.to_string()));
            words.extend((fate != was_fate).then(|| fate.to_string()));
        }
    }
}

fn note_on_group(
    scenario: &Scenario,
    answer: &mut RunResult,
    group: GroupId,
    note: impl Fn(&mut Notes),
) {
    let in_play = scenario.groups[group]
        .iter()
        .filter(|&&drained| scenario.drained_pods[drained].pod.is_active());
    in_play.for_each(|&drained| note(&mut answer.notes[drained]));
}

fn note_races<'a>(
    cache: &mut SchedulerCache<'a>,
    scenario: &Scenario<'a>,
    typical: Vec<RunResult>,
    detail: Detail,
    answer: &mut RunResult,
) {
    let mut affordable = (PROBE_WORK / scenario.drained_pods.len().max(1)).clamp(1, MOST_PROBES);
    let mut uncontended = UNCONTENDED_PROBES;
    if detail != Detail::Full {
        let share = OUTLINE_PROBE_WORK / cache.context.snapshot.nodes().len().max(1);
        affordable = affordable.min(share.max(1));
        uncontended = if share < CONVINCING_PROBES {
            0
        } else {
            uncontended
        };
    }
    let mut risks = Risks::default();
    let mut suspects = BTreeSet::from_iter(answer.contended.iter().copied());
    let mut varying = BTreeMap::new();
    let mut typical = typical.into_iter();
    let mut probes = 0;
    while probes < affordable && (probes < uncontended || !suspects.is_empty()) {
        let run_result = typical.next().unwrap_or_else(|| {
            let undecided: Vec<_> = suspects
                .iter()
                .copied()
                .filter(|group| !varying.contains_key(group))
                .collect();
            probes += 1;
            play(
                cache,
                scenario,
                Variation::probe(probes - 1, &undecided),
                Detail::None,
            )
        });
        suspects.extend(&run_result.contended);
        differences(scenario, answer, &run_result, &mut varying);
        risks.collect(answer, &run_result);
    }
    risks.note(
        scenario,
        answer,
        "In another order of evictions, or with other choices by the scheduler",
        "Check that the other nodes have room to spare, or move the pods that matter most before \
         the drain.",
    );
    for &group in suspects
        .iter()
        .filter(|group| probes < CONVINCING_PROBES && !varying.contains_key(group))
    {
        note_on_group(scenario, answer, group, |notes| {
            notes.add_uncertain(
                Reason::OrderDependent,
                "Its workload competes for room or budget, in a drain too large to try in many \
                 orders.",
                "Forecast fewer nodes at a time.",
            );
        });
    }
    for (group, words) in varying {
        let words = some_of(words).replace(" and ", " or ");
        let mut workloads = scenario.workloads.iter().filter(|(_, own)| *own == group);
        let is_pending = |id| scenario.pending.iter().any(|pending| pending.id == id);
        let sibling = workloads
            .find_map(|(workload, _)| workload.peers.iter().copied().find(|&id| is_pending(id)));
        note_on_group(scenario, answer, group, |notes| match sibling {
            Some(sibling) => notes.add_uncertain(
                Reason::PendingSibling,
                format!(
                    "{} is already Pending and competes with the replacement. The result for this \
                     workload may instead be {words}.",
                    cache.context.pod(sibling).meta.name
                ),
                "Make room for the Pending pod first.",
            ),
            None => notes.add_uncertain(
                Reason::OrderDependent,
                format!(
                    "In another order of evictions, or with other choices by the scheduler, the \
                     result for this workload may instead be {words}."
                ),
                "Add room first, or move the pods that matter most before the drain.",
            ),
        });
    }
}

/// Replays the chosen run with one assumption reversed at a time.
fn note_assumptions<'a>(
    cache: &mut SchedulerCache<'a>,
    scenario: &Scenario<'a>,
    variation: Variation,
    answer: &mut RunResult,
) {
    let has_shutdowns = !cache.shutting_down.is_empty();
    let mut try_out =
        |reversed: Vec<Assumption>, reason, assumption: &str, otherwise: &str, remedy: &str| {
            let (mut varying, mut risks) = (BTreeMap::new(), Risks::default());
            for assumption in reversed {
                let run_result = play(cache, scenario, variation.with(assumption), Detail::None);
                differences(scenario, answer, &run_result, &mut varying);
                risks.collect(answer, &run_result);
            }
            risks.note(scenario, answer, otherwise, remedy);
            for (group, words) in varying {
                let message = format!(
                    "{assumption} Otherwise the result for this workload may be {}.",
                    some_of(words).replace(" and ", " or ")
                );
                note_on_group(scenario, answer, group, |notes| {
                    notes.add_uncertain(reason, &message, remedy)
                });
            }
        };
    if scenario.has_unsure_pods() {
        try_out(
            vec![Assumption::UnsurePodsFail, Assumption::UnsurePodsSucceed],
            Reason::ReadinessUncertain,
            "Pods that are starting are taken to turn Ready, and copies of a workload's failing \
             pods to fail too.",
            "If pods that are not yet seen to be Ready turn out otherwise than expected",
            "Wait until its pods are Ready, and forecast again.",
        );
    }
    if scenario
        .drained_pods
        .iter()
        .any(DrainedPod::has_unknown_replacement)
    {
        try_out(
            vec![Assumption::UnknownOwnersFirst],
            Reason::OrderDependent,
            "Pods with an unknown controller or a scheduling gate are taken to need no room.",
            "If pods with an unknown controller or a scheduling gate take room first",
            "Add room for those pods too, or a rule for their controller.",
        );
    }
    if has_shutdowns {
        try_out(
            vec![
                Assumption::Shutdowns(Lifecycle::Terminating),
                Assumption::Shutdowns(Lifecycle::Gone),
            ],
            Reason::SlowShutdown,
            "Pods on other nodes are terminating, and are taken to free their room soon unless \
             their grace period is long.",
            "If terminating pods on other nodes go sooner or later than expected",
            "Wait until those pods are gone, and forecast again.",
        );
    }
    let alternatives = scenario
        .replacements()
        .map(|replacement| replacement.variants.alternatives.len())
        .max();
    try_out(
        (0..alternatives.unwrap_or(0))
            .map(Assumption::Variant)
            .collect(),
        Reason::InjectedAtAdmission,
        "A running pod differs from its template. What admission did to it is taken to be done \
         again, and a resize or an older template's settings not.",
        "If admission treats new pods otherwise than expected",
        "Compare the pod with its template, and check your mutating webhooks.",
    );
}
