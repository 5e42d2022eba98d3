//! One roll, played step by step on one evolving cluster.
//!
//! Where it would stop, what stands in the way is noted and forced out, so that one roll finds
//! every such cause.

mod drain;
mod nodes;
mod timeout;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use foldhash::HashMap;

use super::Baseline;
use super::report::{StepReport, WorkloadReport};
use super::schedule::{Schedule, Step};
use super::tracker::WorkloadTracker;
use crate::api::Workload;
use crate::assess::When;
use crate::cluster::{Key, Text};
use crate::forecast::{SimulatedCluster, StepVariation};

/// Everything that differs between two rolls of one schedule.
#[derive(Clone, Copy)]
pub(super) struct RollVariation {
    /// For its first step. Each later one draws a new seed from it.
    pub(super) step: StepVariation,
    pub(super) shuffles_nodes: bool,
}

pub(super) struct Roll<'a> {
    /// Those after the stop too.
    pub(super) steps: Vec<StepReport>,
    pub(super) stop: Option<Stop>,
    /// After the last step.
    pub(super) tracker: WorkloadTracker<'a>,
    /// Whether a budget or a finalizer hangs on an answer that is only `Likely`.
    pub(super) may_stop_otherwise: bool,
}

/// How things stand where the roll stops.
pub(super) struct Stop {
    pub(super) node: Text,
    pub(super) steps: Vec<StepReport>,
    pub(super) workloads: BTreeMap<Workload, WorkloadReport>,
}

struct Roller<'a> {
    baseline: &'a Baseline<'a>,
    cluster: SimulatedCluster<'a>,
    step_variation: StepVariation,
    roll: Roll<'a>,
    /// By old node.
    twins: HashMap<Text, Text>,
    /// The step that is being played.
    step: StepReport,
    /// How many pods were refused in its last try.
    held_pods: usize,
}

impl<'a> Roll<'a> {
    /// `more_nodes` names nodes that get a twin before the roll begins.
    pub(super) fn play(
        baseline: &'a Baseline<'a>,
        schedule: &Schedule,
        variation: RollVariation,
        more_nodes: &[Text],
    ) -> Self {
        let mut roller = Roller {
            baseline,
            cluster: SimulatedCluster::new(baseline.snapshot.clone(), baseline.rules, baseline.now),
            step_variation: variation.step,
            roll: Roll {
                steps: Vec::new(),
                stop: None,
                tracker: WorkloadTracker::new(baseline),
                may_stop_otherwise: false,
            },
            twins: HashMap::default(),
            step: StepReport::default(),
            held_pods: 0,
        };
        for like in more_nodes {
            roller
                .cluster
                .add_twin(like, baseline.rules.drainers.kubectl());
        }
        let steps = schedule.steps(
            variation
                .shuffles_nodes
                .then_some(variation.step.seed as u64),
        );
        let mut passed_over = Vec::new();
        for step in &steps {
            let refused = roller.play_step(step, schedule.is_in_lockstep, !schedule.is_in_lockstep);
            passed_over.extend(refused.into_iter().map(|name| (step, name)));
        }
        // A drainer that will not start on a node goes on with the others.
        for (step, name) in passed_over {
            roller.stop_at(&name, None);
            let node = Vec::from_iter(baseline.snapshot.get("", &name));
            let again = Step {
                nodes: node.clone(),
                add_first: node
                    .into_iter()
                    .filter(|_| !step.add_first.is_empty())
                    .collect(),
                cordon_first: Vec::new(),
                ..*step
            };
            roller.play_step(&again, false, false);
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
    /// Returns the nodes on which the drainer will not start, if it `may_pass_over` them.
    fn play_step(&mut self, step: &Step, is_in_lockstep: bool, may_pass_over: bool) -> Vec<Text> {
        let drainer = step.drainer;
        let mut draining = Vec::from_iter(step.nodes.iter().map(|node| node.meta.name.clone()));
        self.step = StepReport {
            nodes: draining.clone(),
            ..StepReport::default()
        };
        self.roll.tracker.begin_step(&draining[0]);
        self.held_pods = usize::MAX;
        self.prepare(step);
        let mut passed_over = Vec::new();
        while !draining.is_empty() {
            self.step_variation.seed = self.step_variation.seed.wrapping_mul(31).wrapping_add(1);
            let (forecasts, effects) =
                self.cluster
                    .try_drain(&draining, drainer, self.step_variation);
            let refused = forecasts
                .iter()
                .filter(|node| may_pass_over && self.is_refused(node, drainer));
            let refused = Vec::from_iter(refused);
            if refused.is_empty() {
                draining = self.drain(step, &forecasts, &effects, is_in_lockstep);
            }
            for forecast in refused {
                passed_over.push(self.pass_over(forecast));
                draining.retain(|name| *name != forecast.node);
            }
        }
        let report = self.report_step();
        self.roll.steps.push(report);
        self.baseline
            .drains_played
            .fetch_add(step.nodes.len(), Ordering::Relaxed);
        passed_over
    }

    /// Says whether a pod has turned Ready.
    fn settle(&mut self, deleted: &[Key]) -> bool {
        let rounds = self.cluster.settle(deleted, self.step_variation);
        for effects in &rounds {
            self.roll.tracker.note_effects(effects);
        }
        let mut changes = rounds.iter().flat_map(|effects| &effects.readiness);
        changes.any(|&(_, is_ready)| is_ready)
    }

    fn report_step(&self) -> StepReport {
        self.roll.tracker.sum_up(self.step.clone())
    }

    /// Only the first stop counts. `last` is the step that it cuts short.
    fn stop_at(&mut self, node: &Text, last: Option<StepReport>) {
        let roll = &mut self.roll;
        if roll.stop.is_none() {
            roll.tracker.close();
            roll.stop = Some(Stop {
                node: node.clone(),
                steps: roll.steps.iter().cloned().chain(last).collect(),
                workloads: roll.workloads_until_stop(),
            });
        }
    }
}
