//! Compares rolls of one schedule: which is the usual one, and which of its results the others do
//! not share.

use std::collections::{BTreeMap, BTreeSet};

use super::report::{Cause, End, Fix, Outcome, StepReport, Unaccepted, WorkloadReport};
use super::roll::{Roll, RollVariation};
use super::schedule::Schedule;
use super::{Verdicts, Workload};
use crate::api::{Confidence, Finding, Reason, Verdict};
use crate::cluster::Text;

/// What is compared between rolls.
pub(super) struct Summary {
    variation: RollVariation,
    pub(super) stops_at: Option<Text>,
    /// As the roll leaves them.
    pub(super) workloads: BTreeMap<Workload, WorkloadReport>,
    pub(super) verdicts: Verdicts,
    /// Those after the stop too.
    steps: Vec<StepReport>,
    fixes: Vec<Fix>,
}

impl Summary {
    pub(super) fn of(roll: &Roll, variation: RollVariation) -> Self {
        let (steps, workloads) = match &roll.stop {
            Some(stop) => (&stop.steps, stop.workloads.clone()),
            None => (&roll.steps, roll.tracker.reports()),
        };
        Self {
            variation,
            stops_at: roll.stop.as_ref().map(|stop| stop.node.clone()),
            verdicts: worst(steps, workloads.values()),
            workloads,
            steps: roll.steps.clone(),
            fixes: roll.fixes.0.clone(),
        }
    }

    pub(super) fn outcome(&self, workload: &Workload) -> Outcome {
        (self.workloads.get(workload)).map_or_else(Outcome::default, |report| report.outcome)
    }
}

pub(super) fn worst<'r>(
    steps: &[StepReport],
    workloads: impl Iterator<Item = &'r WorkloadReport>,
) -> Verdicts {
    let mut verdicts = Verdicts::SAFE;
    (steps.iter()).for_each(|step| verdicts.raise(step.verdicts));
    workloads.for_each(|report| verdicts.raise(report.verdicts));
    verdicts
}

/// Of the rolls with usual timing and order, the one that agrees most with all the others.
pub(super) fn most_typical(rolls: &[Summary]) -> Option<RollVariation> {
    let harmed = rolls.iter().flat_map(|roll| roll.workloads.values());
    let harmed = harmed.filter(|report| report.outcome != Outcome::default());
    let harmed = BTreeSet::from_iter(harmed.map(|report| &report.workload));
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

/// Marks each workload that fares otherwise in another roll.
pub(super) fn note_differences(answer: &mut Summary, others: &[Summary]) {
    let all = (others.iter().chain([&*answer])).flat_map(|roll| roll.workloads.keys());
    for workload in BTreeSet::from_iter(all.cloned()) {
        let expected = answer.outcome(&workload);
        let differing = || (others.iter()).filter(|other| other.outcome(&workload) != expected);
        let instead = differing().map(|other| other.outcome(&workload)).max();
        let theirs = || (others.iter()).filter_map(|other| other.workloads.get(&workload));
        let harmed = theirs().filter(|report| report.verdicts.verdict > Verdict::Unknown);
        let harm = harmed.max_by_key(|report| (report.outcome, report.verdicts.verdict));
        if instead.is_none() && harm.is_none() {
            continue;
        }
        let report = answer.workloads.entry(workload.clone());
        let report = report.or_insert_with(|| WorkloadReport::untouched(&workload));
        let is_by_order = differing().all(|other| other.variation.shuffles_nodes);
        let condition = match instead.is_some() && is_by_order {
            true => "In another order of nodes",
            false => "With other choices by the scheduler",
        };
        let possibly = |harm: &WorkloadReport, cause: Option<&Finding>| {
            let what = match harm.verdicts.verdict {
                Verdict::Blocked => "stops the roll",
                _ if harm.outcome == expected => "is disrupted",
                _ => harm.outcome.in_words(),
            };
            let why = cause.filter(|cause| cause.reason != Reason::NoReadyReplica);
            let why = why.map_or("", |cause| &cause.message);
            Finding::new(
                Reason::HarmPossible,
                format!("{condition}, it {what}. {why}").trim_end(),
                cause.map_or("Add room first.", |cause| &cause.remedy),
            )
        };
        if let Some(harm) = harm.filter(|_| report.verdicts.verdict <= Verdict::Unknown) {
            (report.findings).retain(|known| known.reason != Reason::HarmPossible);
            (report.findings).insert(0, possibly(harm, harm.findings.first()));
            report.disposable = harm.disposable;
        } else if let Some(instead) = instead {
            (report.findings).retain(|known| known.reason != Reason::OrderDependent);
            report.findings.push(Finding::new(
                Reason::OrderDependent,
                format!("{condition}, it {} instead.", instead.in_words()),
                "Allow for either.",
            ));
        }
        if report.verdicts.unaccepted <= Verdict::Unknown {
            let open = theirs().filter(|other| other.verdicts.unaccepted > Verdict::Unknown);
            match open.max_by_key(|other| (other.unaccepted.outcome, other.verdicts)) {
                Some(harm) => {
                    let cause = harm.unaccepted.cause.as_ref().map(|cause| &cause.finding);
                    report.unaccepted.stake = harm.unaccepted.stake;
                    report.unaccepted.cause = Some(Cause {
                        finding: possibly(harm, cause),
                        node: None,
                    });
                }
                None if report.accepted.is_empty() && harm.is_some() => {
                    report.accepted.insert(Reason::HarmPossible);
                }
                None => {}
            }
        }
        theirs().for_each(|other| report.verdicts.raise(other.verdicts.as_risk()));
        if instead.is_some() {
            report.confidence = Confidence::Likely;
        }
    }
}

/// Without many rolls to go by, replicas that one step could take all at once are in doubt.
pub(super) fn note_pile_ups(answer: &mut Summary, roll: &Roll, schedule: &Schedule) {
    let width = schedule.pools.iter().map(|pool| pool.width()).max();
    for (workload, state) in roll.tracker.states() {
        if let Some(report) = answer.workloads.get_mut(workload)
            && state.budget.is_none()
            && (2..=width.unwrap_or(0)).contains(&state.ready_before)
            && report.evictions >= state.ready_before
            && roll.steps.len() > 1
            && !report.outcome.outage
        {
            let finding = Finding::new(
                Reason::HarmPossible,
                "It has no budget, and one step takes as many nodes as it has replicas. They may \
                 come to be on the nodes of one step.",
                "Give it a PodDisruptionBudget.",
            );
            let is_main = report.verdicts.verdict == Verdict::Safe;
            let place = if is_main { 0 } else { report.findings.len() };
            report.findings.insert(place, finding.clone());
            report.confidence = Confidence::Likely;
            let is_accepted = [Reason::NoReadyReplica, Reason::HarmPossible]
                .into_iter()
                .any(|reason| roll.tracker.accepts_of(workload, reason));
            if is_accepted {
                report.accepted.insert(Reason::HarmPossible);
            } else if report.verdicts.unaccepted == Verdict::Safe {
                let node = None;
                report.unaccepted.cause = Some(Cause { finding, node });
            }
            let risk = Verdicts::of_fate(Verdict::Unknown, report.disposable);
            report.verdicts.raise(risk.accepted_if(is_accepted));
        }
    }
}

/// The steps, each at risk if it does harm in another roll with the same order of nodes.
pub(super) fn with_risks(steps: &[StepReport], others: &[Summary]) -> Vec<StepReport> {
    let mut steps = steps.to_vec();
    for other in (others.iter()).filter(|other| !other.variation.shuffles_nodes) {
        for (step, theirs) in steps.iter_mut().zip(&other.steps) {
            let risk = theirs.verdicts.as_risk();
            if risk > step.verdicts {
                let subject = theirs.cause.clone().map(|(_, subject)| subject);
                step.cause = subject.map(|subject| (Reason::HarmPossible, subject));
            }
            step.verdicts.raise(risk);
        }
    }
    steps
}

/// The usual roll's, then those that only other rolls meet.
pub(super) fn all_fixes(answer: &Summary, others: &[Summary]) -> Vec<Fix> {
    let mut fixes = answer.fixes.clone();
    for fix in others.iter().flat_map(|other| &other.fixes) {
        if fixes.iter().all(|known| known.workload != fix.workload) {
            fixes.push(Fix {
                confidence: Confidence::Likely,
                ..fix.clone()
            });
        }
    }
    for fix in &mut fixes {
        let has_it = |roll: &Summary| roll.fixes.iter().any(|own| own.workload == fix.workload);
        if !others.iter().all(has_it) {
            fix.confidence = Confidence::Likely;
        }
    }
    fixes
}

impl WorkloadReport {
    fn untouched(workload: &Workload) -> Self {
        Self {
            workload: workload.clone(),
            evictions: 0,
            outcome: Outcome::default(),
            verdicts: Verdicts::SAFE,
            confidence: Confidence::Certain,
            node: None,
            disposable: false,
            findings: Vec::new(),
            accepted: BTreeSet::new(),
            unaccepted: Unaccepted::default(),
        }
    }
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
