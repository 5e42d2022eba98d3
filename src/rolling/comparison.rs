//! Compares rolls of one schedule: which is the usual one, and which of its results the others do
//! not share.

use std::collections::{BTreeMap, BTreeSet};

use super::Baseline;
use super::group_state::GroupState;
use super::report::{End, Outcome, WorkloadReport};
use super::roll::{Roll, RollVariation};
use super::schedule::Schedule;
use crate::api::{Confidence, Effect, Finding, Reason, Topic, Workload};
use crate::assess::{Harm, Subject, When};
use crate::cluster::Text;

/// The scheduler spreads replicas, so more than this many are not taken to share a node by chance.
const MOST_REPLICAS_ON_ONE_NODE: usize = 3;

/// What is compared between rolls.
pub(super) struct Summary {
    pub(super) variation: RollVariation,
    pub(super) stops_at: Option<Text>,
    /// As the roll leaves them.
    outcomes: BTreeMap<Workload, Outcome>,
    /// Those after the stop too.
    harms: Vec<Harm>,
}

impl Summary {
    pub(super) fn of(roll: Roll, variation: RollVariation) -> Self {
        let workloads = roll.workloads_until_stop().into_iter();
        Self {
            variation,
            stops_at: roll.stop.map(|stop| stop.node),
            outcomes: workloads
                .map(|(workload, report)| (workload, report.outcome))
                .collect(),
            harms: roll.tracker.evidence.harms,
        }
    }

    /// Whether it has the usual timing and order.
    pub(super) fn is_ordinary(&self) -> bool {
        !self.variation.step.is_unusual && !self.variation.shuffles_nodes
    }

    pub(super) fn harms(&self) -> &[Harm] {
        &self.harms
    }

    fn outcome(&self, workload: &Workload) -> Outcome {
        self.outcomes.get(workload).copied().unwrap_or_default()
    }
}

/// Of the rolls with usual timing and order, the one that agrees most with all the others.
pub(super) fn most_typical(rolls: &[Summary]) -> Option<RollVariation> {
    let outcomes = rolls.iter().flat_map(|roll| &roll.outcomes);
    let harmed = outcomes.filter(|(_, outcome)| **outcome != Outcome::default());
    let harmed = BTreeSet::from_iter(harmed.map(|(workload, _)| workload));
    let outcomes = |roll: &Summary| Vec::from_iter(harmed.iter().map(|each| roll.outcome(each)));
    let usual = rolls.iter().filter(|roll| !roll.variation.step.is_unusual);
    let usual = Vec::from_iter(usual.map(|roll| (roll, outcomes(roll))));
    let agreement = |(roll, own): &&(&Summary, Vec<Outcome>)| -> usize {
        let with = |(other, theirs): &(&Summary, Vec<Outcome>)| {
            let same = own.iter().zip(theirs).filter(|(a, b)| a == b).count();
            same + usize::from(roll.stops_at == other.stops_at)
        };
        usual.iter().map(with).sum()
    };
    let in_order = usual
        .iter()
        .filter(|(roll, _)| !roll.variation.shuffles_nodes);
    let (roll, _) = in_order.rev().max_by_key(agreement)?;
    Some(roll.variation)
}

/// How the rolls differ from the usual one, to start a sentence.
fn condition(is_by_order: bool) -> &'static str {
    if is_by_order {
        "In another order of nodes"
    } else {
        "With other choices by the scheduler"
    }
}

/// Marks each workload that fares otherwise in another roll.
pub(super) fn note_differences(
    reports: &mut BTreeMap<Workload, WorkloadReport>,
    others: &[Summary],
) {
    let theirs = others.iter().flat_map(|roll| roll.outcomes.keys());
    for workload in BTreeSet::from_iter(theirs.chain(reports.keys()).cloned()) {
        let expected = reports
            .get(&workload)
            .map_or_else(Outcome::default, |it| it.outcome);
        let differing = || {
            others
                .iter()
                .filter(|other| other.outcome(&workload) != expected)
        };
        let Some(instead) = differing().map(|other| other.outcome(&workload)).max() else {
            continue;
        };
        let condition = condition(differing().all(|other| other.variation.shuffles_nodes));
        let report = WorkloadReport::within(reports, &workload);
        report.confidence = Confidence::Likely;
        report
            .findings
            .retain(|known| known.reason != Reason::OrderDependent);
        report.findings.push(Finding::new(
            Reason::OrderDependent,
            format!("{condition}, it {} instead.", instead.in_words()),
            "Allow for either.",
        ));
    }
}

/// Harms with the same key are the same to a reader and to an accept file. Which filter strands a
/// pod differs from node to node, so that is left out.
fn key(harm: &Harm) -> (&Workload, Effect, Option<Reason>) {
    let reason = Some(harm.finding.harm()).filter(|it| it.topic() != Topic::Placement);
    (&harm.subject.workload, harm.effect, reason)
}

/// The harms that only other rolls do, each as a risk.
pub(super) fn risks(expected: &[Harm], others: &[Summary]) -> Vec<Harm> {
    let comes = |harm: &&Harm| harm.when != When::IfForced;
    let mut known = BTreeSet::from_iter(expected.iter().filter(comes).map(key));
    // A harm that needs no other order of nodes is told by a roll that has none.
    let mut others = Vec::from_iter(others);
    others.sort_by_key(|other| other.variation.shuffles_nodes);
    let mut risks = Vec::new();
    for other in others {
        let failed_starts = (other.harms.iter().rev()).filter(|it| it.finding.reason.stops_start());
        let causes = failed_starts.map(|it| (&it.subject.workload, &it.finding.message));
        let causes = BTreeMap::from_iter(causes);
        for harm in other.harms.iter().filter(comes) {
            let cause = causes.get(&harm.subject.workload);
            // The pod that did not start is this roll's own making, and no evidence of its own.
            let is_echo = cause.is_some() && harm.finding.reason == Reason::ControllerFailing;
            if !is_echo && known.insert(key(harm)) {
                let condition = condition(other.variation.shuffles_nodes);
                let message = &harm.finding.message;
                risks.push(harm.as_risk(match cause {
                    Some(&cause) if !message.contains(cause) => {
                        format!("{condition}: {cause} {message}")
                    }
                    _ => format!("{condition}: {message}"),
                }));
            }
        }
    }
    risks
}

/// What stops the usual roll is only `Likely` unless it stops all the others too.
pub(super) fn doubt_stops(expected: &mut [Harm], others: &[Summary]) {
    for other in others {
        let stops = other
            .harms
            .iter()
            .filter(|harm| harm.effect == Effect::Stops);
        let stopping = BTreeSet::from_iter(stops.map(|harm| &harm.subject.workload));
        for harm in expected
            .iter_mut()
            .filter(|harm| harm.effect == Effect::Stops)
        {
            harm.is_likely |= !stopping.contains(&harm.subject.workload);
        }
    }
}

/// Without many rolls to go by, nothing rules out that a few replicas with no budget come to be on
/// the nodes of one step.
pub(super) fn pile_ups(baseline: &Baseline, roll: &Roll, schedule: &Schedule) -> Vec<Harm> {
    let width = schedule
        .pools
        .iter()
        .map(|pool| pool.width())
        .max()
        .unwrap_or(0);
    let mut states = Vec::from_iter(roll.tracker.states());
    states.sort_by_key(|(group, _)| *group);
    let risk = |(group, state): (_, &GroupState)| {
        let (pod, node) = state.last_down.as_ref()?;
        let keeps_apart = pod
            .spec
            .affinity
            .as_ref()
            .is_some_and(|it| !it.pod_anti_affinity.required.is_empty());
        let most = if keeps_apart {
            width
        } else {
            width.max(MOST_REPLICAS_ON_ONE_NODE)
        };
        let sets = baseline.with_other_sets(group);
        let replicas = sets.iter().map(|set| baseline.ready_before(set)).sum();
        let may_pile_up = state.budget.is_none()
            && (2..=most).contains(&replicas)
            && state.ready_before > 0
            && state.evictions >= state.ready_before
            && (!state.had_outage || sets.len() > 1);
        let finding = Finding::new(
            Reason::TooFewRuns,
            "It has no budget, and the roll is too large to rule out that one step takes all its replicas.",
            "Give it a PodDisruptionBudget.",
        );
        let subject = Subject::of_pod(baseline.snapshot, pod);
        Harm::new(subject, node, finding.leading_to(Reason::NoReadyReplica)).filter(|_| may_pile_up)
    };
    states.into_iter().filter_map(risk).collect()
}

impl Outcome {
    /// To follow "it".
    fn in_words(self) -> &'static str {
        match (self.end, self.outage) {
            (End::Lost, _) => "is lost",
            (End::Stranded, true) => "goes down, and ends short of replicas",
            (End::Stranded, false) => "ends short of replicas",
            (End::Running, true) => "is down for a while",
            (End::Running, false) => "keeps running",
        }
    }
}
