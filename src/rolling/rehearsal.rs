//! A roll hangs on many choices, so it is played many times: to find the usual one, and to see
//! which of its results the others do not share.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::report::{
    Course, End, Fix, Outcome, PoolReport, Rehearsal, StepReport, Verdicts, WorkloadReport,
};
use super::roll::{Roll, Stage, Take};
use super::schedule::{NoProgress, Schedule, Upgrade};
use super::{Seconds, Workload, room, timing};
use crate::api::{Confidence, Finding, Reason, Verdict};
use crate::cluster::Text;
use crate::forecast::{Chance, OldNode, Scrutiny};

/// Limits the other rolls. Counted in pods played.
const WORK: usize = 15_000;
const MOST_ROLLS: usize = 64;
/// With fewer other rolls than this, their agreement proves too little.
const CONVINCING_ROLLS: usize = 16;
/// Copying this many pods of the cluster costs about as much as playing one.
const COPIED_PER_PLAYED: usize = 100;
const ROOM_TRIALS: std::ops::RangeInclusive<usize> = 3..=24;

/// What is compared between rolls.
struct Summary {
    take: Take,
    stops_at: Option<Text>,
    /// As the roll leaves them.
    workloads: BTreeMap<Workload, WorkloadReport>,
    verdicts: Verdicts,
    /// Those after the stop too.
    steps: Vec<StepReport>,
    fixes: Vec<Fix>,
}

impl Summary {
    fn of(roll: &Roll, take: Take) -> Self {
        let (steps, workloads) = match &roll.stop {
            Some(stop) => (&stop.steps, stop.workloads.clone()),
            None => (&roll.steps, roll.ledger.reports()),
        };
        Self {
            take,
            stops_at: roll.stop.as_ref().map(|stop| stop.node.clone()),
            verdicts: worst(steps, workloads.values()),
            workloads,
            steps: roll.steps.clone(),
            fixes: roll.fixes.0.clone(),
        }
    }

    fn outcome(&self, workload: &Workload) -> Outcome {
        (self.workloads.get(workload)).map_or_else(Outcome::default, |report| report.outcome)
    }
}

pub(crate) fn rehearse(stage: &Stage, upgrade: &Upgrade) -> Result<Rehearsal, NoProgress> {
    let schedule = Schedule::of(upgrade, stage.snapshot, &stage.rules.drainers)?;
    let (mut rehearsal, roll, take) = play(stage, &schedule);
    let trials = affordable_rolls(stage, &schedule).clamp(*ROOM_TRIALS.start(), *ROOM_TRIALS.end());
    rehearsal.room_needed = room::needed(stage, &schedule, (&roll, take), trials);
    Ok(rehearsal)
}

fn affordable_rolls(stage: &Stage, schedule: &Schedule) -> usize {
    let snapshot = stage.snapshot;
    let nodes = schedule.pools.iter().flat_map(|pool| &pool.nodes);
    let ids = nodes.filter_map(|node| snapshot.node_id(&node.meta.name));
    let played: usize = ids.map(|id| snapshot.pods_on(id).len() + 1).sum();
    (WORK / (played + snapshot.pods().len() / COPIED_PER_PLAYED).max(1)).min(MOST_ROLLS)
}

/// Also gives the usual roll, and how to play it again.
pub(super) fn play<'a>(stage: &'a Stage, schedule: &Schedule) -> (Rehearsal, Roll<'a>, Take) {
    let count = affordable_rolls(stage, schedule);
    let take = |seed: usize| Take {
        chance: Chance {
            seed,
            is_unusual: seed % 2 == 1,
            scrutiny: Scrutiny::None,
        },
        shuffles_nodes: seed % 4 >= 2 && schedule.has_free_order(),
    };
    let takes = (0..count).map(take);
    let others = takes.map(|take| Summary::of(&Roll::play(stage, schedule, take, &[]), take));
    let others = Vec::from_iter(others);
    let usual = most_typical(&others).unwrap_or(take(0));
    let mut examined = usual;
    examined.chance.scrutiny = match count {
        CONVINCING_ROLLS.. => Scrutiny::Assumptions,
        _ => Scrutiny::AssumptionsAndRaces,
    };
    let roll = Roll::play(stage, schedule, examined, &[]);
    let mut answer = Summary::of(&roll, usual);
    note_differences(&mut answer, &others);
    if count < CONVINCING_ROLLS {
        note_pile_ups(&mut answer, &roll, schedule);
    }
    (report(stage, schedule, &roll, answer, &others), roll, usual)
}

/// Of the rolls with usual timing and order, the one that agrees most with all the others.
fn most_typical(rolls: &[Summary]) -> Option<Take> {
    let harmed = rolls.iter().flat_map(|roll| roll.workloads.values());
    let harmed = harmed.filter(|report| report.outcome != Outcome::default());
    let harmed = BTreeSet::from_iter(harmed.map(|report| &report.workload));
    let outcomes = |roll: &Summary| Vec::from_iter(harmed.iter().map(|each| roll.outcome(each)));
    let usual = rolls.iter().filter(|roll| !roll.take.chance.is_unusual);
    let usual = Vec::from_iter(usual.map(|roll| (roll, outcomes(roll))));
    let agreement = |(roll, own): &&(&Summary, Vec<Outcome>)| -> usize {
        let with = |(other, theirs): &(&Summary, Vec<Outcome>)| {
            let same = own.iter().zip(theirs).filter(|(a, b)| a == b).count();
            same + usize::from(roll.stops_at == other.stops_at)
        };
        usual.iter().map(with).sum()
    };
    let in_order = usual.iter().filter(|(roll, _)| !roll.take.shuffles_nodes);
    in_order
        .rev()
        .max_by_key(agreement)
        .map(|(roll, _)| roll.take)
}

/// Marks each workload that fares otherwise in another roll.
fn note_differences(answer: &mut Summary, others: &[Summary]) {
    let all = others
        .iter()
        .chain([&*answer])
        .flat_map(|roll| roll.workloads.keys());
    for workload in BTreeSet::from_iter(all.cloned()) {
        let expected = answer.outcome(&workload);
        let differing = || {
            others
                .iter()
                .filter(|other| other.outcome(&workload) != expected)
        };
        let instead = differing().map(|other| other.outcome(&workload)).max();
        let theirs = others
            .iter()
            .filter_map(|other| other.workloads.get(&workload));
        let worst = theirs.max_by_key(|report| (report.outcome, report.verdicts.rank()));
        let harm = worst.filter(|report| report.verdicts.verdict > Verdict::Unknown);
        if instead.is_none() && harm.is_none() {
            continue;
        }
        let report = answer.workloads.entry(workload.clone());
        let report = report.or_insert_with(|| WorkloadReport::untouched(&workload));
        let condition = match differing().next().is_some()
            && differing().all(|other| other.take.shuffles_nodes)
        {
            true => "In another order of nodes",
            false => "With other choices by the scheduler",
        };
        if let Some(harm) = harm.filter(|_| report.verdicts.verdict <= Verdict::Unknown) {
            let cause = harm.findings.first();
            let what = if harm.outcome == expected {
                "is disrupted"
            } else {
                harm.outcome.in_words()
            };
            let why = cause.map_or("", |cause| &cause.message);
            let finding = Finding::new(
                Reason::HarmPossible,
                format!("{condition}, it {what}. {why}").trim_end(),
                cause.map_or("Add room first.", |cause| &cause.remedy),
            );
            report
                .findings
                .retain(|known| known.reason != Reason::HarmPossible);
            report.findings.insert(0, finding);
            report.verdicts.raise(harm.verdicts.as_risk());
            report.disposable = harm.disposable;
        } else if let Some(instead) = instead {
            report
                .findings
                .retain(|known| known.reason != Reason::OrderDependent);
            report.findings.push(Finding::new(
                Reason::OrderDependent,
                format!("{condition}, it {} instead.", instead.in_words()),
                "Allow for either.",
            ));
        }
        if instead.is_some() {
            report.confidence = Confidence::Likely;
        }
    }
}

/// Without many rolls to go by, replicas that one step could take all at once are in doubt.
fn note_pile_ups(answer: &mut Summary, roll: &Roll, schedule: &Schedule) {
    let width = schedule.pools.iter().map(|pool| pool.width()).max();
    for (workload, entry) in roll.ledger.entries() {
        if let Some(report) = answer.workloads.get_mut(workload)
            && entry.budget.is_none()
            && (2..=width.unwrap_or(0)).contains(&entry.ready_before)
            && report.evictions >= entry.ready_before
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
            report.findings.insert(place, finding);
            report.confidence = Confidence::Likely;
            (report.verdicts).raise(Verdicts::of_fate(Verdict::Unknown, report.disposable));
        }
    }
}

fn report(
    stage: &Stage,
    schedule: &Schedule,
    roll: &Roll,
    mut answer: Summary,
    others: &[Summary],
) -> Rehearsal {
    let stops_otherwise = others.iter().any(|other| other.stops_at != answer.stops_at);
    let with_risks = |steps: &[StepReport]| {
        let mut steps = steps.to_vec();
        for other in others.iter().filter(|other| !other.take.shuffles_nodes) {
            for (step, theirs) in steps.iter_mut().zip(&other.steps) {
                let risk = theirs.verdicts.as_risk();
                if risk.rank() > step.verdicts.rank() {
                    let subject = theirs.cause.clone().map(|(_, subject)| subject);
                    step.cause = subject.map(|subject| (Reason::HarmPossible, subject));
                }
                step.verdicts.raise(risk);
            }
        }
        steps
    };
    let (all_steps, fix_first) = (with_risks(&roll.steps), all_fixes(&answer, others));
    let mut steps = all_steps.clone();
    let mut after_fixes = None;
    if let Some(stop) = &roll.stop {
        steps = with_risks(&stop.steps);
        let later = added_harm(&answer, roll, &fix_first);
        for report in later.iter().filter(|_| roll.may_stop_otherwise) {
            if let Some(earlier) = answer.workloads.get_mut(&report.workload) {
                earlier.confidence = Confidence::Likely;
            }
        }
        let is_unblocked = |report: &&WorkloadReport| report.verdicts.verdict != Verdict::Blocked;
        let harms = later
            .iter()
            .chain(answer.workloads.values().filter(is_unblocked));
        let verdicts = worst(&[], harms);
        let whole = Course::new(all_steps, later);
        after_fixes = Some(Course {
            verdicts,
            steps: whole.steps[steps.len()..].to_vec(),
            ..whole
        });
    }
    let mut course = Course::new(steps, answer.workloads.into_values().collect());
    (others.iter()).for_each(|other| course.verdicts.raise(other.verdicts.as_risk()));
    let pools = Vec::from_iter(schedule.pools.iter().map(|pool| PoolReport {
        drainer: pool.drainer.name.clone(),
        nodes: pool.nodes.len(),
        max_surge: pool.surge,
        max_unavailable: pool.unavailable,
    }));
    let drainer =
        match Vec::from_iter(BTreeSet::from_iter(pools.iter().map(|pool| &pool.drainer)))[..] {
            [only] => only.clone(),
            _ => "auto".to_owned(),
        };
    Rehearsal {
        drainer,
        confidence: match stops_otherwise || roll.may_stop_otherwise {
            true => Confidence::Likely,
            false => Confidence::Certain,
        },
        stops_at: answer.stops_at,
        pools,
        course,
        fix_first,
        after_fixes,
        room_needed: None,
        findings: roll.findings.clone(),
        assumptions: assumptions(stage, schedule, others.len() + 1),
        gaps: roll.gaps.clone(),
    }
}

/// The usual roll's, then those that only other rolls meet.
fn all_fixes(answer: &Summary, others: &[Summary]) -> Vec<Fix> {
    let mut fixes = answer.fixes.clone();
    for fix in others.iter().flat_map(|other| &other.fixes) {
        if fixes.iter().all(|known| known.workload != fix.workload) {
            let confidence = Confidence::Likely;
            fixes.push(Fix {
                confidence,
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

/// The workloads that fare worse once the roll goes on. Those that stopped it were forced out,
/// which their fix spares them, so they count only if they do not come back.
fn added_harm(answer: &Summary, roll: &Roll, fixes: &[Fix]) -> Vec<WorkloadReport> {
    let worse = roll.ledger.reports().into_values().filter(|report| {
        let workload = Some(&report.workload);
        let before = answer.workloads.get(&report.workload);
        let was = before.map_or(Verdict::Safe, |before| before.verdicts.verdict);
        let (verdict, outcome) = (report.verdicts.verdict, answer.outcome(&report.workload));
        match fixes.iter().any(|fix| fix.workload.as_ref() == workload) {
            true => verdict == Verdict::Lossy && was != Verdict::Lossy,
            false => report.outcome > outcome || verdict > was,
        }
    });
    worse.collect()
}

fn worst<'r>(
    steps: &[StepReport],
    workloads: impl Iterator<Item = &'r WorkloadReport>,
) -> Verdicts {
    let mut verdicts = Verdicts::SAFE;
    (steps.iter()).for_each(|step| verdicts.raise(step.verdicts));
    workloads.for_each(|report| verdicts.raise(report.verdicts));
    verdicts
}

fn assumptions(stage: &Stage, schedule: &Schedule, rolls: usize) -> Vec<String> {
    let mut all = vec![timing::assumption(stage.node_work)];
    let mut drainers = schedule.pools.iter().map(|pool| &pool.drainer);
    if drainers.any(|drainer| drainer.old_node == OldNode::Deleted) {
        all.push("Each new node comes up, and is like its old one but for its name.".to_owned());
    }
    if schedule.has_free_order() {
        all.push(
            "The drainer chooses the order of nodes, so the steps are one of several.".to_owned(),
        );
    }
    if rolls <= CONVINCING_ROLLS {
        all.push(
            "The roll is too large to play in many ways. Rehearse fewer nodes to see more of what \
             hangs on the scheduler."
                .to_owned(),
        );
    }
    all
}

impl Course {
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
