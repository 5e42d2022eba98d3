//! A drain is a race, so it is played many times: first with the usual timing, to find the answer,
//! then with unusual timing and scheduler choices, to see whether the answer could change.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    comparison::{active_pods, differences, most_typical},
    effort::{CONVINCING_PROBES, Effort, UNCONTENDED_PROBES},
    explain::Detail,
    play::play,
    results::RunResult,
    risks::Risks,
    variation::{Assumption, Probing, StepVariation, Variation},
};
use crate::api::{Eviction, Fate, Finding, Reason};
use crate::forecast::{
    scenario::{DrainedPod, GroupId, Scenario},
    scheduler::{Lifecycle, SchedulerCache},
};

/// The most typical way that the drain goes. It also notes what is in doubt.
pub(in crate::forecast) fn forecast<'a>(
    cache: &mut SchedulerCache<'a>,
    scenario: &Scenario<'a>,
    detail: Detail,
    effort: &mut Effort,
) -> RunResult {
    let mut variation = Variation::typical(0);
    let mut answer = play(cache, scenario, variation, detail);
    let mut others = Vec::new();
    let runs = effort.typical_runs(scenario.drained_pods.len());
    if !answer.contended.is_empty() && runs > 2 {
        others = (0..runs)
            .map(|seed| play(cache, scenario, Variation::typical(seed), Detail::None))
            .collect();
        if let seed @ 1.. = most_typical(scenario, &others) {
            variation = Variation::typical(seed);
            answer = play(cache, scenario, variation, detail);
        }
    }
    note_races(cache, scenario, others, effort, &mut answer);
    note_assumptions(cache, scenario, variation, &mut answer);
    if detail == Detail::Full {
        let stranded = answer
            .results
            .iter()
            .filter(|(_, fate)| *fate == Fate::Stranded);
        effort.spend_on_explaining(stranded.count(), cache.context.snapshot.nodes().len());
    }
    answer
}

/// The first run of [`forecast`] alone. Unless pods compete in it, that is the run which `forecast`
/// answers with, and the others could only add doubts to it.
pub(in crate::forecast) fn first_run<'a>(
    cache: &mut SchedulerCache<'a>,
    scenario: &Scenario<'a>,
    detail: Detail,
) -> Option<RunResult> {
    let run_result = play(cache, scenario, Variation::typical(0), detail);
    run_result.contended.is_empty().then_some(run_result)
}

/// One run, whose effects the next drain starts from.
pub(in crate::forecast) fn play_on<'a>(
    cache: &mut SchedulerCache<'a>,
    scenario: &Scenario<'a>,
    step_variation: StepVariation,
    effort: &mut Effort,
) -> RunResult {
    match step_variation.probing {
        Probing::None => return play(cache, scenario, step_variation.into(), Detail::Causes),
        Probing::AsForecast => return forecast(cache, scenario, Detail::Full, effort),
        Probing::Assumptions | Probing::AssumptionsAndRaces => {}
    }
    let mut answer = play(cache, scenario, step_variation.into(), Detail::Full);
    if step_variation.probing == Probing::AssumptionsAndRaces {
        note_races(cache, scenario, Vec::new(), effort, &mut answer);
    }
    note_assumptions(cache, scenario, step_variation.into(), &mut answer);
    answer
}

fn note_races<'a>(
    cache: &mut SchedulerCache<'a>,
    scenario: &Scenario<'a>,
    typical: Vec<RunResult>,
    effort: &mut Effort,
    answer: &mut RunResult,
) {
    let affordable = effort.probes(scenario.drained_pods.len());
    effort.spend_on_runs(typical.len());
    let mut risks = Risks::default();
    let mut suspects = BTreeSet::from_iter(answer.contended.iter().copied());
    let mut varying = BTreeMap::new();
    let mut typical = typical.into_iter();
    let mut probes = 0;
    while probes < affordable && (probes < UNCONTENDED_PROBES || !suspects.is_empty()) {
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
        risks.collect(scenario, answer, &run_result);
    }
    effort.spend_on_runs(probes.saturating_sub(UNCONTENDED_PROBES));
    risks.note(
        scenario,
        answer,
        "In another order of evictions, or with other choices by the scheduler",
        "Check that the other nodes have room to spare, or move the pods that matter most before \
         the drain.",
    );
    if probes < CONVINCING_PROBES {
        for &group in &suspects {
            note_too_few_runs(scenario, answer, group);
        }
    }
    for (group, difference) in varying {
        let words = difference.either_alternative();
        let mut workloads = scenario.workloads.iter().filter(|(_, own)| *own == group);
        let is_pending = |id| scenario.pending.iter().any(|pending| pending.id == id);
        let sibling = workloads
            .find_map(|(workload, _)| workload.peers.iter().copied().find(|&id| is_pending(id)));
        difference.note(scenario, answer, group, |notes| match sibling {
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

/// A workload that competes may find no node in a run that was not played. Its budget would then
/// stop the drain, if it has a second pod to evict.
fn note_too_few_runs(scenario: &Scenario, answer: &mut RunResult, group: GroupId) {
    let members = &scenario.groups[group];
    let is_paced = members
        .iter()
        .any(|&index| answer.results[index].0 == Eviction::Waits);
    let finding = Finding::new(
        Reason::TooFewRuns,
        "It competes for room or budget, and the question is too large to try that in many orders.",
        "Forecast fewer nodes at a time.",
    )
    .leading_to(if is_paced {
        Reason::BudgetDeadlock
    } else {
        Reason::Unschedulable
    });
    for index in active_pods(scenario, group) {
        answer.notes[index].add_risk(finding.clone());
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
                risks.collect(scenario, answer, &run_result);
            }
            risks.note(scenario, answer, otherwise, remedy);
            for (group, difference) in varying {
                let message = format!(
                    "{assumption} Otherwise the result for this workload may be {}.",
                    difference.either_alternative()
                );
                difference.note(scenario, answer, group, |notes| {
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
        "A running pod differs from its template. The replacement is assumed to get the same injected \
         containers, and its template's resources.",
        "If admission treats new pods otherwise than expected",
        "Compare the pod with its template, and check your mutating webhooks.",
    );
    // The pod's own finding names the policy. This run shows what a refusal does to its budget.
    if scenario
        .replacements()
        .any(|each| each.variants.if_refused.is_some())
    {
        let refused = play(
            cache,
            scenario,
            variation.with(Assumption::PoliciesRefuse),
            Detail::None,
        );
        let mut risks = Risks::default();
        risks.collect(scenario, answer, &refused);
        let condition = "If an admission policy that cannot be evaluated refuses replacements";
        risks.note(
            scenario,
            answer,
            condition,
            Reason::PolicyNotEvaluated.meaning().advice,
        );
    }
}
