//! A roll hangs on many choices, so it is played many times. The usual one is the answer, and the
//! others say how sure that is.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::comparison::{self, Summary};
use super::dependence::Replays;
use super::report::{AfterFixes, PoolReport, Rehearsal, RollReport, StepReport, WorkloadReport};
use super::roll::{Roll, RollVariation, WhatIf};
use super::schedule::{NoProgress, Schedule, Upgrade};
use super::times::Times;
use super::{Baseline, Seconds, room, timing};
use crate::api::{Confidence, Effect, Reason, Verdict, Workload};
use crate::assess::{Evidence, Harm, When};
use crate::forecast::{OldNode, Probing, StepVariation};
use crate::parallel;

/// Limits the other rolls. Counted in pods played.
const WORK: usize = 15_000;
const MOST_ROLLS: usize = 64;
/// With fewer other rolls than this, their agreement proves too little.
const CONVINCING_ROLLS: usize = 16;
/// Copying this many pods of the cluster costs about as much as playing one.
const COPIED_PER_PLAYED: usize = 100;
const ROOM_TRIALS: std::ops::RangeInclusive<usize> = 3..=24;

/// The rolls of one schedule.
pub(super) struct Played<'a> {
    pub(super) schedule: Schedule<'a>,
    /// The usual one.
    pub(super) roll: Roll<'a>,
    /// How to play that again.
    pub(super) variation: RollVariation,
    pub(super) others: Vec<Summary>,
    /// Whether it has every node that was asked about.
    pub(super) is_whole: bool,
}

pub(crate) fn rehearse(baseline: &Baseline, upgrade: &Upgrade) -> Result<Rehearsal, NoProgress> {
    let schedule = Schedule::of(upgrade, &baseline.context())?;
    let (mut rehearsal, played) = play(baseline, &schedule);
    played.explain(baseline, upgrade, &mut rehearsal);
    Ok(rehearsal)
}

impl<'a> Played<'a> {
    /// Whether it is cheap enough to be played in many ways.
    pub(super) fn is_small(&self, baseline: &Baseline) -> bool {
        affordable_rolls(baseline, &self.schedule) >= CONVINCING_ROLLS
    }

    /// Plays it again to find the room that it lacks, and what it depends on.
    pub(super) fn explain(
        &self,
        baseline: &'a Baseline<'a>,
        upgrade: &Upgrade,
        rehearsal: &mut Rehearsal,
    ) {
        let schedule = &self.schedule;
        let trials =
            affordable_rolls(baseline, schedule).clamp(*ROOM_TRIALS.start(), *ROOM_TRIALS.end());
        let usual = (&self.roll, self.variation);
        rehearsal.room_needed = room::needed(baseline, schedule, usual, trials);

        let mut replays = Replays::of(baseline, self);
        if let Some(found) = replays.on_order(upgrade) {
            rehearsal.depends_on.push(found.dependence);
            let is_new = |risk: &Harm| {
                let mut known = rehearsal.evidence.harms.iter();
                !known.any(|it| {
                    it.effect == risk.effect && it.subject.workload == risk.subject.workload
                })
            };
            if let Some(risk) = found.risk.filter(is_new) {
                let mut evidence = Evidence::default();
                evidence.harms.push(risk);
                rehearsal.include(evidence);
                rehearsal.confidence = Confidence::Likely;
            }
        }
        rehearsal.depends_on.extend(replays.on_cordons());
        rehearsal.depends_on.extend(replays.on_losses(|_| true));
    }
}

/// What one roll costs, counted in pods played.
pub(super) fn work(baseline: &Baseline, schedule: &Schedule) -> usize {
    let snapshot = baseline.snapshot;
    let nodes = schedule.pools.iter().flat_map(|pool| &pool.nodes);
    let ids = nodes.filter_map(|node| snapshot.node_id(&node.meta.name));
    let played: usize = ids.map(|id| snapshot.pods_on(id).len() + 1).sum();
    (played + snapshot.pods().len() / COPIED_PER_PLAYED).max(1)
}

fn affordable_rolls(baseline: &Baseline, schedule: &Schedule) -> usize {
    (WORK / work(baseline, schedule)).min(MOST_ROLLS)
}

pub(super) fn play<'a>(baseline: &'a Baseline, schedule: &Schedule<'a>) -> (Rehearsal, Played<'a>) {
    // One step is one drain, whose forecast tries all its variations itself.
    let is_one_drain = schedule.steps(None).len() <= 1;
    let count = if is_one_drain {
        0
    } else {
        affordable_rolls(baseline, schedule)
    };
    let variation = |seed: u64| RollVariation {
        step: StepVariation {
            seed,
            is_unusual: seed % 2 == 1,
            probing: Probing::None,
        },
        shuffles_nodes: seed % 4 >= 2 && schedule.has_free_order(),
        is_examined: false,
    };
    let play = |each| Roll::play(baseline, schedule, each, &WhatIf::default());
    let summary = |&each: &RollVariation| Summary::of(play(each), each);
    let (variations, mut others) = (Vec::from_iter((0..count as u64).map(variation)), Vec::new());
    let keep = |_, summary| others.push(summary);
    parallel::map_in_order(&variations, parallel::cores(), || summary, keep);
    let usual = comparison::most_typical(&others).unwrap_or(variation(0));
    let mut examined = usual;
    examined.is_examined = true;
    examined.step.probing = match count {
        _ if is_one_drain => Probing::AsForecast,
        CONVINCING_ROLLS.. => Probing::Assumptions,
        _ => Probing::AssumptionsAndRaces,
    };
    let roll = play(examined);
    let mut risks = comparison::risks(&roll.tracker.evidence.harms, &others);
    let has_few_rolls = examined.step.probing == Probing::AssumptionsAndRaces;
    if has_few_rolls {
        risks.extend(comparison::pile_ups(baseline, &roll, schedule));
    }
    let mut rehearsal = report(schedule, &roll, risks, &others, Times::of(baseline, &roll));
    rehearsal.assumptions = assumptions(baseline, schedule, has_few_rolls);
    let played = Played {
        schedule: schedule.clone(),
        roll,
        variation: usual,
        others,
        is_whole: true,
    };
    (rehearsal, played)
}

fn report(
    schedule: &Schedule,
    roll: &Roll,
    risks: Vec<Harm>,
    others: &[Summary],
    times: Times,
) -> Rehearsal {
    let stops_at = roll.stop.as_ref().map(|stop| stop.node.clone());
    let stops_otherwise = others.iter().any(|other| other.stops_at != stops_at);
    let mut workloads = roll.workloads_until_stop();
    comparison::note_differences(&mut workloads, others);
    for risk in risks
        .iter()
        .filter(|risk| risk.when == When::Now && risk.subject.pod.is_some())
    {
        let report = WorkloadReport::within(&mut workloads, &risk.subject.workload);
        report.add(risk);
        if risk.finding.reason == Reason::TooFewRuns {
            report.confidence = Confidence::Likely;
        }
    }
    let mut evidence = roll.tracker.evidence.clone();
    comparison::doubt_stops(&mut evidence.harms, others);
    evidence.harms.extend(risks);
    let after_fixes = after_fixes(roll, &evidence, &mut workloads);
    let steps = roll.stop.as_ref().map_or(&roll.steps, |stop| &stop.steps);
    let steps = with_verdicts(steps, &evidence, |harm| harm.when == When::Now);
    let pools = Vec::from_iter(schedule.pools.iter().map(|pool| PoolReport {
        drainer: pool.drainer.name.clone(),
        nodes: pool.nodes.len(),
        max_surge: pool.surge,
        max_unavailable: pool.unavailable,
    }));
    let drainers = Vec::from_iter(BTreeSet::from_iter(pools.iter().map(|pool| &pool.drainer)));
    Rehearsal {
        drainer: match drainers[..] {
            [only] => only.clone(),
            _ => "auto".to_owned(),
        },
        confidence: if stops_otherwise || roll.may_stop_otherwise || roll.has_likely_step {
            Confidence::Likely
        } else {
            Confidence::Certain
        },
        stops_at,
        after_stop: roll.stop.as_ref().and_then(|stop| stop.then.clone()),
        pools,
        roll: RollReport::new(steps, workloads.into_values().collect()),
        after_fixes,
        room_needed: None,
        room_left: roll.room_left.clone(),
        depends_on: Vec::new(),
        assumptions: Vec::new(),
        times,
        evidence,
    }
}

impl Rehearsal {
    /// Adds what was found beside the roll. The harms of each node count for its step.
    pub(super) fn include(&mut self, mut found: Evidence) {
        let by_node = found.by_node();
        let until_stop = self.roll.steps.len();
        for (index, step) in self.steps_mut().enumerate() {
            let harms = (step.nodes.iter()).filter_map(|node| by_node.get(node.as_str()));
            let comes = |harm: &&Harm| {
                harm.when == When::Now || (index >= until_stop && harm.comes_once_fixed())
            };
            let verdict = verdict_of(&found, harms.flatten().copied().filter(comes));
            step.verdict = step.verdict.max(verdict);
        }
        found.append(std::mem::take(&mut self.evidence));
        self.evidence = found;
    }
}

/// The verdict of some of its harms, as if each came now.
fn verdict_of<'h>(evidence: &Evidence, harms: impl Iterator<Item = &'h Harm>) -> Verdict {
    let of_gaps = evidence.with_only(std::iter::empty()).verdict();
    harms.map(Harm::verdict).fold(of_gaps, Verdict::max)
}

fn with_verdicts(
    steps: &[StepReport],
    evidence: &Evidence,
    counts: impl Fn(&Harm) -> bool,
) -> Vec<StepReport> {
    let by_node = evidence.by_node();
    let judged = |step: &StepReport| {
        let harms = step
            .nodes
            .iter()
            .filter_map(|node| by_node.get(node.as_str()))
            .flatten();
        StepReport {
            verdict: verdict_of(evidence, harms.copied().filter(|harm| counts(harm))),
            ..step.clone()
        }
    };
    steps.iter().map(judged).collect()
}

/// The rest of a roll that stops.
fn after_fixes(
    roll: &Roll,
    evidence: &Evidence,
    until_stop: &mut BTreeMap<Workload, WorkloadReport>,
) -> Option<AfterFixes> {
    let stop = roll.stop.as_ref()?;
    let stops = evidence
        .harms
        .iter()
        .filter(|harm| harm.effect == Effect::Stops);
    let fixed = BTreeSet::from_iter(stops.map(|harm| &harm.subject.workload));
    let remains = |harm: &Harm| harm.effect != Effect::Stops && harm.comes_once_fixed();
    // Those that stopped it were forced out, which their fix spares them.
    let fares_worse = |report: &WorkloadReport| {
        let before = until_stop.get(&report.workload);
        let (verdict, outcome) = before.map_or((Verdict::Safe, Default::default()), |it| {
            (it.verdict, it.outcome)
        });
        if fixed.contains(&report.workload) {
            report.verdict == Verdict::Lossy && verdict != Verdict::Lossy
        } else {
            report.outcome > outcome || report.verdict > verdict
        }
    };
    let later = Vec::from_iter(
        roll.tracker
            .reports(remains)
            .into_values()
            .filter(fares_worse),
    );
    for report in later.iter().filter(|_| roll.may_stop_otherwise) {
        if let Some(earlier) = until_stop.get_mut(&report.workload) {
            earlier.confidence = Confidence::Likely;
        }
    }
    let mut rest = RollReport::new(
        with_verdicts(&roll.steps, evidence, Harm::comes_once_fixed),
        later,
    );
    rest.steps.drain(..stop.steps.len());
    Some(AfterFixes {
        verdict: verdict_of(evidence, evidence.harms.iter().filter(|harm| remains(harm))),
        rest,
    })
}

fn assumptions(baseline: &Baseline, schedule: &Schedule, has_few_rolls: bool) -> Vec<String> {
    let mut all = vec![timing::assumption(&baseline.observations.node_time)];
    let pools = || schedule.pools.iter();
    if pools().any(|pool| pool.drainer.old_node == OldNode::Deleted && !pool.adds_on_demand) {
        all.push("Each new node comes up, and is like its old one but for its name.".to_owned());
    }
    if pools().any(|pool| pool.adds_on_demand) {
        all.push(
            "Each new node comes up, from its NodePool's template and of an instance type like \
             the old one's. The pool's budget stays as wide as it is when the roll starts."
                .to_owned(),
        );
    }
    if schedule.has_free_order() {
        all.push("The drainer chooses the order of nodes, and may choose another.".to_owned());
    }
    if has_few_rolls {
        all.push(
            "The roll is too large to play in many ways. Rehearse fewer nodes to see more of what \
             hangs on the scheduler."
                .to_owned(),
        );
    }
    all
}

impl RollReport {
    fn new(steps: Vec<StepReport>, mut workloads: Vec<WorkloadReport>) -> Self {
        workloads.sort_by_key(|report| Reverse((report.verdict, report.outcome)));
        let seconds = steps.iter().map(|step| step.seconds);
        Self {
            seconds: seconds.fold(Seconds::default(), |sum, step| sum + step),
            steps,
            workloads,
        }
    }
}
