//! One roll, played step by step on one evolving cluster.
//!
//! Where it would stop, what stands in the way is noted and forced out, so that one roll finds
//! every such cause.

mod clock;
mod drain;
mod nodes;
mod pace;
mod room_left;
mod timeout;
mod turns;
mod what_if;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use foldhash::HashMap;

use self::pace::Pace;
use self::turns::TurnLog;
use super::report::{Casualty, RoomLeft, StepReport, WorkloadReport};
use super::schedule::{Schedule, Step};
use super::tracker::WorkloadTracker;
use super::{Baseline, Seconds};
use crate::api::Workload;
use crate::assess::When;
use crate::cluster::{Key, Text, Time};
use crate::forecast::{Effects, SimulatedCluster, StepVariation};
use crate::wording;

pub(super) use what_if::WhatIf;

/// Everything that differs between two rolls of one schedule.
#[derive(Clone, Copy)]
pub(super) struct RollVariation {
    /// For its first step. Each later one draws a new seed from it.
    pub(super) step: StepVariation,
    pub(super) shuffles_nodes: bool,
    /// Whether it is the roll that is reported, which alone notes room and preemptions.
    pub(super) is_examined: bool,
}

pub(super) struct Roll<'a> {
    /// Those after the stop too.
    pub(super) steps: Vec<StepReport>,
    pub(super) stop: Option<Stop>,
    /// After the last step.
    pub(super) tracker: WorkloadTracker<'a>,
    pub(super) turns: TurnLog,
    /// Whether a budget or a finalizer hangs on an answer that is only `Likely`.
    pub(super) may_stop_otherwise: bool,
    /// Whether any answer before the stop is only `Likely`.
    pub(super) has_likely_step: bool,
    pub(super) room_left: Option<RoomLeft>,
    /// Whether some pod may have fitted only because of where the others were.
    pub(super) is_tight: bool,
    preempted: Vec<Casualty>,
}

/// How things stand where the roll stops.
pub(super) struct Stop {
    pub(super) node: Text,
    /// What the drainer does there.
    pub(super) then: Option<String>,
    pub(super) steps: Vec<StepReport>,
    pub(super) workloads: BTreeMap<Workload, WorkloadReport>,
}

struct Roller<'a> {
    baseline: &'a Baseline<'a>,
    cluster: SimulatedCluster<'a>,
    step_variation: StepVariation,
    is_examined: bool,
    what_if: WhatIf,
    roll: Roll<'a>,
    /// By old node.
    twins: HashMap<Text, Text>,
    /// The step that is being played. Its `seconds` are only its wait to begin.
    step: StepReport,
    /// How many pods were refused in its last try.
    held_pods: usize,
    /// How long its drain has lasted, at the limits.
    drained_for: Seconds,
    pace: Pace,
    start: Time,
    /// From the start until the step.
    elapsed: Seconds,
    /// The same, if everything is as slow as it can be.
    elapsed_at_most: i64,
}

/// The nodes of a step on which the drainer will not start.
#[derive(Default)]
struct Refused {
    nodes: Vec<Text>,
    /// When the refusals that pass by themselves have passed.
    opens_at: Option<Time>,
}

impl<'a> Roll<'a> {
    pub(super) fn play(
        baseline: &'a Baseline<'a>,
        schedule: &Schedule,
        variation: RollVariation,
        what_if: &WhatIf,
    ) -> Self {
        let cluster =
            SimulatedCluster::new(baseline.snapshot.clone(), baseline.rules, baseline.now);
        let mut roller = Roller {
            baseline,
            start: cluster.clock,
            elapsed: Seconds::default(),
            elapsed_at_most: 0,
            drained_for: Seconds::default(),
            pace: Pace::default(),
            cluster,
            step_variation: variation.step,
            is_examined: variation.is_examined,
            what_if: what_if.clone(),
            roll: Roll {
                steps: Vec::new(),
                stop: None,
                tracker: WorkloadTracker::new(baseline),
                turns: TurnLog::default(),
                may_stop_otherwise: false,
                has_likely_step: false,
                room_left: None,
                is_tight: false,
                preempted: Vec::new(),
            },
            twins: HashMap::default(),
            step: StepReport::default(),
            held_pods: 0,
        };
        for like in &what_if.more_nodes {
            roller
                .cluster
                .add_twin(like, baseline.rules.drainers.kubectl());
        }
        let steps = schedule.steps(variation.shuffles_nodes.then_some(variation.step.seed));
        let mut passed_over = Vec::new();
        for step in &steps {
            roller.begin_step(step);
            let refused = roller.play_step(step, schedule.is_in_lockstep, !schedule.is_in_lockstep);
            passed_over.extend((!refused.nodes.is_empty()).then_some((step, refused)));
        }
        // A drainer that will not start on a node goes on with the others.
        for (step, refused) in passed_over {
            roller.come_back_to(step, &refused);
        }
        roller.roll.tracker.close();
        roller.roll
    }

    /// As the roll leaves them where it stops, or else at its end.
    pub(super) fn workloads_until_stop(&self) -> BTreeMap<Workload, WorkloadReport> {
        match &self.stop {
            Some(stop) => stop.workloads.clone(),
            None => self.tracker.reports(|harm| harm.when == When::Now),
        }
    }
}

impl Roller<'_> {
    fn begin_step(&mut self, step: &Step) {
        self.step = StepReport {
            nodes: step.nodes.iter().map(|it| it.meta.name.clone()).collect(),
            ..StepReport::default()
        };
        self.roll.tracker.begin_step(&self.step.nodes[0]);
        (self.held_pods, self.drained_for) = (usize::MAX, Seconds::default());
        self.set_clock();
        self.begin_turns(!step.add_first.is_empty() || step.adds_on_demand);
    }

    /// Returns the nodes on which the drainer will not start, if it `may_pass_over` them.
    fn play_step(&mut self, step: &Step, is_in_lockstep: bool, may_pass_over: bool) -> Refused {
        let (mut draining, mut passed_over) = (self.step.nodes.clone(), Refused::default());
        self.shield_rescued();
        self.pace = Pace::default();
        self.prepare(step);
        // No drain waits for the pending pods that take a new node's room.
        self.pace = Pace::default();
        while !draining.is_empty() {
            self.step_variation.seed = self.step_variation.seed.wrapping_mul(31).wrapping_add(1);
            let (attempts, effects) =
                (self.cluster).try_drain(&draining, step.drainer, self.step_variation);
            let refused =
                Vec::from_iter(attempts.iter().filter(|it| may_pass_over && it.is_refused));
            if refused.is_empty() {
                self.skip_to_start(&attempts);
                draining = self.drain(step, &attempts, &effects, is_in_lockstep);
            }
            for attempt in refused {
                passed_over.nodes.push(self.pass_over(attempt));
                passed_over.opens_at = passed_over.opens_at.max(attempt.opens_at);
                draining.retain(|name| *name != attempt.forecast.node);
            }
        }
        let report = self.report_step();
        self.end_turns();
        self.advance_clock();
        self.roll.steps.push(report);
        self.baseline
            .drains_played
            .fetch_add(step.nodes.len(), Ordering::Relaxed);
        passed_over
    }

    /// The roll stops at nodes that were passed over. It plays them to find what comes after.
    fn come_back_to(&mut self, step: &Step, refused: &Refused) {
        let until = match refused.opens_at {
            Some(time) => format!("before {}", wording::clock(time)),
            None => "until the cause is cleared".to_owned(),
        };
        let title = step.drainer.title_at_start();
        let then = format!("{title} evicts nothing there {until}, and goes on with other nodes.");
        self.stop_at(&refused.nodes[0], None, Some(then));
        let mut nodes = step.nodes.clone();
        nodes.retain(|node| refused.nodes.contains(&node.meta.name));
        let again = Step {
            add_first: if step.add_first.is_empty() {
                Vec::new()
            } else {
                nodes.clone()
            },
            nodes,
            cordon_first: Vec::new(),
            shun_first: Vec::new(),
            ..*step
        };
        self.begin_step(&again);
        if let Some(time) = refused.opens_at {
            self.wait_until(time);
        }
        self.play_step(&again, false, false);
    }

    /// Says whether a pod has turned Ready.
    fn settle(&mut self, deleted: &[Key]) -> bool {
        let rounds = self.cluster.settle(deleted, self.step_variation);
        for effects in &rounds {
            self.note_effects(effects);
            self.time_effects(effects, &[]);
            self.step.added.extend(effects.new_node_names().cloned());
        }
        let mut changes = rounds.iter().flat_map(|effects| &effects.readiness);
        changes.any(|&(_, is_ready)| is_ready)
    }

    fn note_effects(&mut self, effects: &Effects) {
        self.roll.tracker.note_effects(effects);
        if self.is_examined {
            self.note_preemptions(effects);
        }
        self.revive_rescued(effects);
    }

    fn report_step(&self) -> StepReport {
        self.roll.tracker.sum_up(StepReport {
            seconds: self.step.seconds + self.step_seconds(),
            ..self.step.clone()
        })
    }

    /// Only the first stop counts. `last` is the step that it cuts short.
    fn stop_at(&mut self, node: &Text, last: Option<StepReport>, then: Option<String>) {
        let roll = &mut self.roll;
        if roll.stop.is_none() {
            roll.tracker.close();
            roll.stop = Some(Stop {
                node: node.clone(),
                then,
                steps: roll.steps.iter().cloned().chain(last).collect(),
                workloads: roll.workloads_until_stop(),
            });
        }
    }
}
