//! A roll hangs on many choices, so it is played many times. The usual one is the answer, and the
//! others say how sure that is.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::comparison::{self, Summary, worst};
use super::report::{Fix, PoolReport, Rehearsal, RollReport, StepReport, WorkloadReport};
use super::roll::{Roll, RollVariation};
use super::schedule::{NoProgress, Schedule, Upgrade};
use super::{Baseline, Seconds, room, timing};
use crate::api::{Confidence, Verdict};
use crate::forecast::{OldNode, Probing, StepVariation};

/// Limits the other rolls. Counted in pods played.
const WORK: usize = 15_000;
const MOST_ROLLS: usize = 64;
/// With fewer other rolls than this, their agreement proves too little.
const CONVINCING_ROLLS: usize = 16;
/// Copying this many pods of the cluster costs about as much as playing one.
const COPIED_PER_PLAYED: usize = 100;
const ROOM_TRIALS: std::ops::RangeInclusive<usize> = 3..=24;

pub(crate) fn rehearse(baseline: &Baseline, upgrade: &Upgrade) -> Result<Rehearsal, NoProgress> {
    let schedule = Schedule::of(upgrade, baseline.snapshot, &baseline.rules.drainers)?;
    let (mut rehearsal, roll, variation) = play(baseline, &schedule);
    let trials =
        affordable_rolls(baseline, &schedule).clamp(*ROOM_TRIALS.start(), *ROOM_TRIALS.end());
    rehearsal.room_needed = room::needed(baseline, &schedule, (&roll, variation), trials);
    Ok(rehearsal)
}

fn affordable_rolls(baseline: &Baseline, schedule: &Schedule) -> usize {
    let snapshot = baseline.snapshot;
    let nodes = schedule.pools.iter().flat_map(|pool| &pool.nodes);
    let ids = nodes.filter_map(|node| snapshot.node_id(&node.meta.name));
    let played: usize = ids.map(|id| snapshot.pods_on(id).len() + 1).sum();
    (WORK / (played + snapshot.pods().len() / COPIED_PER_PLAYED).max(1)).min(MOST_ROLLS)
}

/// Also gives the usual roll, and how to play it again.
pub(super) fn play<'a>(
    baseline: &'a Baseline,
    schedule: &Schedule,
) -> (Rehearsal, Roll<'a>, RollVariation) {
    let count = affordable_rolls(baseline, schedule);
    let variation = |seed: usize| RollVariation {
        step: StepVariation {
            seed,
            is_unusual: seed % 2 == 1,
            probing: Probing::None,
        },
        shuffles_nodes: seed % 4 >= 2 && schedule.has_free_order(),
    };
    let summary = |each| Summary::of(&Roll::play(baseline, schedule, each, &[]), each);
    let others = Vec::from_iter((0..count).map(variation).map(summary));
    let usual = comparison::most_typical(&others).unwrap_or(variation(0));
    let mut examined = usual;
    examined.step.probing = match count {
        CONVINCING_ROLLS.. => Probing::Assumptions,
        _ => Probing::AssumptionsAndRaces,
    };
    let roll = Roll::play(baseline, schedule, examined, &[]);
    let mut answer = Summary::of(&roll, usual);
    comparison::note_differences(&mut answer, &others);
    if count < CONVINCING_ROLLS {
        comparison::note_pile_ups(&mut answer, &roll, schedule);
    }
    (
        report(baseline, schedule, &roll, answer, &others),
        roll,
        usual,
    )
}

fn report(
    baseline: &Baseline,
    schedule: &Schedule,
    roll: &Roll,
    mut answer: Summary,
    others: &[Summary],
) -> Rehearsal {
    let stops_otherwise = others.iter().any(|other| other.stops_at != answer.stops_at);
    let fix_first = comparison::all_fixes(&answer, others);
    let after_fixes = after_fixes(roll, &mut answer, others, &fix_first);
    let steps = roll.stop.as_ref().map_or(&roll.steps, |stop| &stop.steps);
    let steps = comparison::with_risks(steps, others);
    let mut until_stop = RollReport::new(steps, answer.workloads.into_values().collect());
    (others.iter()).for_each(|other| until_stop.verdicts.raise(other.verdicts.as_risk()));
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
        confidence: match stops_otherwise || roll.may_stop_otherwise {
            true => Confidence::Likely,
            false => Confidence::Certain,
        },
        stops_at: answer.stops_at,
        pools,
        gate_verdict: gate_verdict(&until_stop, roll),
        roll: until_stop,
        fix_first,
        after_fixes,
        room_needed: None,
        findings: roll.findings.clone(),
        assumptions: assumptions(baseline, schedule, others.len()),
        gaps: roll.gaps.clone(),
        timeline: roll.tracker.timeline(),
    }
}

/// Whoever accepts what stops the roll means to go on, so the rest of it counts. As for a pod,
/// that never trips a gate that was open.
fn gate_verdict(until_stop: &RollReport, roll: &Roll) -> Verdict {
    let verdicts = until_stop.verdicts;
    if roll.stop.is_none() || verdicts.at_gate >= Verdict::Blocked {
        return verdicts.at_gate;
    }
    let whole = worst(&roll.steps, roll.tracker.reports().values());
    whole.at_gate.clamp(verdicts.at_gate, verdicts.verdict)
}

/// The rest of a roll that stops.
fn after_fixes(
    roll: &Roll,
    answer: &mut Summary,
    others: &[Summary],
    fixes: &[Fix],
) -> Option<RollReport> {
    let stop = roll.stop.as_ref()?;
    let later = added_harm(answer, roll, fixes);
    for report in later.iter().filter(|_| roll.may_stop_otherwise) {
        if let Some(earlier) = answer.workloads.get_mut(&report.workload) {
            earlier.confidence = Confidence::Likely;
        }
    }
    let is_unblocked = |report: &&WorkloadReport| report.verdicts.verdict != Verdict::Blocked;
    let earlier = answer.workloads.values().filter(is_unblocked);
    let verdicts = worst(&[], later.iter().chain(earlier));
    let mut whole = RollReport::new(comparison::with_risks(&roll.steps, others), later);
    whole.steps.drain(..stop.steps.len());
    Some(RollReport { verdicts, ..whole })
}

/// The workloads that fare worse once the roll goes on. Those that stopped it were forced out,
/// which their fix spares them, so they count only if they do not come back.
fn added_harm(answer: &Summary, roll: &Roll, fixes: &[Fix]) -> Vec<WorkloadReport> {
    let to_fix = BTreeSet::from_iter(fixes.iter().filter_map(|fix| fix.workload.as_ref()));
    let worse = roll.tracker.reports().into_values().filter(|report| {
        let before = answer.workloads.get(&report.workload);
        let was = before.map_or(Verdict::Safe, |before| before.verdicts.verdict);
        let (verdict, outcome) = (report.verdicts.verdict, answer.outcome(&report.workload));
        match to_fix.contains(&report.workload) {
            true => verdict == Verdict::Lossy && was != Verdict::Lossy,
            false => report.outcome > outcome || verdict > was,
        }
    });
    worse.collect()
}

fn assumptions(baseline: &Baseline, schedule: &Schedule, other_rolls: usize) -> Vec<String> {
    let mut all = vec![timing::assumption(baseline.node_work)];
    let mut drainers = schedule.pools.iter().map(|pool| &pool.drainer);
    if drainers.any(|drainer| drainer.old_node == OldNode::Deleted) {
        all.push("Each new node comes up, and is like its old one but for its name.".to_owned());
    }
    if schedule.has_free_order() {
        all.push("The drainer chooses the order of nodes, and may choose another.".to_owned());
    }
    if other_rolls < CONVINCING_ROLLS {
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
        workloads.sort_by_key(|report| Reverse((report.verdicts.verdict, report.outcome)));
        let seconds = steps.iter().map(|step| step.seconds);
        Self {
            verdicts: worst(&steps, workloads.iter()),
            seconds: seconds.fold(Seconds::default(), |sum, step| sum + step),
            steps,
            workloads,
        }
    }
}
