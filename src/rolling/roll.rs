//! One roll, played step by step on one evolving cluster.
//!
//! Where it would stop, what stands in the way is noted and forced out, so that one roll finds
//! every such cause.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::HashMap;
use jiff::Timestamp;

use super::fixes::Fixes;
use super::ledger::Ledger;
use super::report::{NodeFinding, StepReport, WorkloadReport};
use super::schedule::{Schedule, Step};
use super::timing::Move;
use super::{Seconds, Workload};
use crate::api::{Confidence, Eviction, Fate, Finding, Gap, PodReport, Reason, Verdict};
use crate::cluster::{Key, Snapshot, Text};
use crate::forecast::{
    AtClosedBudget, Chance, Drainer, Effects, NodeForecast, OldNode, Refusal, Rules,
    SimulatedCluster,
};
use crate::wording::duration;

/// What every roll of a rehearsal starts from.
pub(crate) struct Stage<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) rules: &'a Rules,
    now: Timestamp,
    pub(super) node_work: Seconds,
    ready_before: HashMap<Workload, usize>,
    progress: AtomicUsize,
}

impl<'a> Stage<'a> {
    pub(crate) fn new(
        (snapshot, rules, now): (&'a Snapshot, &'a Rules, Timestamp),
        node_work: Seconds,
    ) -> Self {
        Self {
            snapshot,
            rules,
            now,
            node_work,
            ready_before: Workload::count_ready(snapshot),
            progress: AtomicUsize::new(0),
        }
    }

    /// Counts the nodes that have been drained so far, in all rolls.
    pub(crate) fn drains_played(&self) -> &AtomicUsize {
        &self.progress
    }
}

/// Everything that differs between two rolls of one schedule.
#[derive(Clone, Copy)]
pub(super) struct Take {
    pub(super) chance: Chance,
    pub(super) shuffles_nodes: bool,
}

pub(super) struct Roll<'a> {
    /// Those after the stop too.
    pub(super) steps: Vec<StepReport>,
    pub(super) stop: Option<Stop>,
    /// After the last step.
    pub(super) ledger: Ledger<'a>,
    pub(super) fixes: Fixes,
    /// Whether a budget or a finalizer hangs on an answer that is only `Likely`.
    pub(super) may_stop_otherwise: bool,
    pub(super) findings: Vec<NodeFinding>,
    pub(super) gaps: BTreeSet<Gap>,
}

/// How things stand where the roll stops.
pub(super) struct Stop {
    pub(super) node: Text,
    pub(super) steps: Vec<StepReport>,
    pub(super) workloads: BTreeMap<Workload, WorkloadReport>,
}

struct Player<'a> {
    stage: &'a Stage<'a>,
    cluster: SimulatedCluster<'a>,
    chance: Chance,
    roll: Roll<'a>,
    /// By old node.
    twins: HashMap<Text, Text>,
    /// The step that is being played.
    step: StepReport,
}

impl<'a> Roll<'a> {
    /// `more_nodes` names nodes that get a twin before the roll begins.
    pub(super) fn play(
        stage: &'a Stage<'a>,
        schedule: &Schedule,
        take: Take,
        more_nodes: &[Text],
    ) -> Self {
        let mut player = Player {
            stage,
            cluster: SimulatedCluster::new(stage.snapshot.clone(), stage.rules, stage.now),
            chance: take.chance,
            roll: Roll {
                steps: Vec::new(),
                stop: None,
                ledger: Ledger::new(stage.snapshot, &stage.ready_before),
                fixes: Fixes::default(),
                may_stop_otherwise: false,
                findings: Vec::new(),
                gaps: BTreeSet::new(),
            },
            twins: HashMap::default(),
            step: StepReport::default(),
        };
        for like in more_nodes {
            (player.cluster).add_twin(like, stage.rules.drainers.kubectl());
        }
        let steps = schedule.steps(take.shuffles_nodes.then_some(take.chance.seed as u64));
        let mut passed_over = Vec::new();
        for step in &steps {
            let refused = player.play_step(step, schedule.is_in_lockstep, !schedule.is_in_lockstep);
            passed_over.extend(refused.into_iter().map(|name| (step, name)));
        }
        // A drainer that will not start on a node goes on with the others.
        for (step, name) in passed_over {
            player.stop_at(&name, None);
            let node = Vec::from_iter(stage.snapshot.get("", &name));
            let again = Step {
                nodes: node.clone(),
                add_first: node
                    .into_iter()
                    .filter(|_| !step.add_first.is_empty())
                    .collect(),
                cordon_first: Vec::new(),
                ..*step
            };
            player.play_step(&again, false, false);
        }
        player.roll
    }
}

impl Player<'_> {
    /// Returns the nodes on which the drainer will not start, if it `may_pass_over` them.
    fn play_step(&mut self, step: &Step, is_in_lockstep: bool, may_pass_over: bool) -> Vec<Text> {
        let drainer = step.drainer;
        let mut draining = Vec::from_iter(step.nodes.iter().map(|node| node.meta.name.clone()));
        self.step = StepReport {
            nodes: draining.clone(),
            ..StepReport::default()
        };
        self.roll.ledger.begin_step(&draining[0]);
        self.prepare(step);
        let mut passed_over = Vec::new();
        while !draining.is_empty() {
            self.chance.seed = self.chance.seed.wrapping_mul(31).wrapping_add(1);
            let (forecasts, effects) = self.cluster.try_drain(&draining, drainer, self.chance);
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
        (self.stage.progress).fetch_add(step.nodes.len(), Ordering::Relaxed);
        passed_over
    }

    fn prepare(&mut self, step: &Step) {
        for node in &step.add_first {
            let twin = self.add_twin(&node.meta.name, step.drainer);
            if let Some(zone) = step.stray_zone.filter(|_| self.chance.is_unusual) {
                self.cluster.move_to_zone(&twin, zone);
            }
        }
        // A drainer that may yet refuse has added nothing, so nothing may land there yet.
        if !step.add_first.is_empty() && step.drainer.refuses_over.is_empty() {
            self.settle(&[]);
        }
        for node in &step.cordon_first {
            self.cluster.cordon(&node.meta.name);
        }
    }

    fn add_twin(&mut self, old: &Text, drainer: &Drainer) -> Text {
        let twin = self.cluster.add_twin(old, drainer);
        self.twins.insert(old.clone(), twin.clone());
        self.step.added.push(twin.clone());
        twin
    }

    fn is_refused(&self, forecast: &NodeForecast, drainer: &Drainer) -> bool {
        let mut findings =
            (forecast.pods.iter().flat_map(|row| &row.findings)).chain(&forecast.findings);
        !drainer.refuses_over.is_empty()
            && !drainer.is_at_work_on(self.cluster.node(&forecast.node))
            && findings.any(|finding| finding.reason.is_refusal())
    }

    /// Leaves the node as it was.
    fn pass_over(&mut self, forecast: &NodeForecast) -> Text {
        let name = Text::from(&forecast.node);
        self.note_node(forecast, false);
        for row in forecast
            .pods
            .iter()
            .filter(|row| row.eviction == Eviction::Blocked)
        {
            self.roll.ledger.note_row(row);
        }
        (self.roll.fixes).note_node(forecast, self.cluster.snapshot(), &self.roll.ledger);
        if let Some(twin) = self.twins.remove(&name) {
            self.cluster.delete_node(&twin, &[]);
            self.step.added.retain(|added| *added != twin);
        }
        name
    }

    /// Keeps what one try at the nodes does. Returns those that are worth another.
    fn drain(
        &mut self,
        step: &Step,
        forecasts: &[NodeForecast],
        effects: &Effects,
        is_in_lockstep: bool,
    ) -> Vec<Text> {
        let drainer = step.drainer;
        self.cluster.apply(effects);
        for forecast in forecasts {
            self.cluster.cordon(&forecast.node);
            self.note_node(forecast, true);
        }
        let rows = || forecasts.iter().flat_map(|forecast| &forecast.pods);
        let is_held =
            |row: &PodReport| matches!(row.eviction, Eviction::Blocked | Eviction::Forced);
        rows()
            .filter(|row| !is_held(row))
            .for_each(|row| self.roll.ledger.note_row(row));
        self.note_doubts(forecasts, effects);
        self.roll.ledger.note_effects(effects);
        let overdue = self.take_time(effects, drainer);
        let has_recovered = self.settle(&[]);

        // A budget may open when a slow pod turns Ready, or when another node is back.
        let (held, done): (Vec<_>, Vec<_>) =
            (forecasts.iter()).partition(|node| node.pods.iter().any(is_held));
        let done = if is_in_lockstep { &[] } else { &done[..] };
        let hangs = rows().any(|row| row.eviction == Eviction::Hangs);
        let asks_again = drainer.timeout_seconds != Some(0) && !hangs && overdue.is_none();
        if asks_again && !held.is_empty() && (has_recovered || !done.is_empty()) {
            self.finish(step, done);
            let rest = forecasts
                .iter()
                .filter(|node| done.iter().all(|done| done.node != node.node));
            return rest.map(|node| Text::from(&node.node)).collect();
        }

        rows()
            .filter(|row| is_held(row))
            .for_each(|row| self.roll.ledger.note_row(row));
        let patience = Seconds::exactly(drainer.timeout_seconds.unwrap_or(0).into());
        if self.force_out(rows().filter(|row| row.eviction == Eviction::Forced)) {
            self.step.seconds = self.step.seconds.max(patience);
        }
        let stuck = forecasts.iter().filter(|node| {
            (self.roll.fixes).note_node(node, self.cluster.snapshot(), &self.roll.ledger)
        });
        let stuck = Vec::from_iter(stuck.map(|node| Text::from(&node.node)));
        let first = self.step.nodes.iter().find(|&name| stuck.contains(name));
        if let Some(node) = first.cloned().or(overdue) {
            self.stop_at(&node, Some(self.report_step()));
            for row in rows().filter(|row| row.eviction == Eviction::Blocked) {
                let eviction = Eviction::Allowed;
                self.roll.ledger.note_row(&PodReport {
                    eviction,
                    ..row.clone()
                });
            }
            self.force_out(rows().filter(|row| row.eviction.stops_drain()));
        }
        self.finish(step, &Vec::from_iter(forecasts));
        Vec::new()
    }

    fn note_node(&mut self, forecast: &NodeForecast, has_started: bool) {
        let roll = &mut self.roll;
        for finding in &forecast.findings {
            let verdict = Verdict::of_nodes(std::slice::from_ref(finding));
            if verdict == Verdict::Safe || !(has_started || verdict == Verdict::Blocked) {
                continue;
            }
            (roll.ledger).raise_step(verdict, finding.reason, &forecast.node);
            let (node, finding) = (Text::from(&forecast.node), finding.clone());
            let found = NodeFinding { node, finding };
            if verdict != Verdict::Blocked && roll.stop.is_none() && !roll.findings.contains(&found)
            {
                roll.findings.push(found);
            }
        }
        for gap in &forecast.gaps {
            if gap.affects_verdict {
                (roll.ledger).raise_step(Verdict::Unknown, Reason::DataMissing, &gap.kind);
            }
            if !roll.gaps.contains(gap) {
                roll.gaps.insert(gap.clone());
            }
        }
    }

    fn note_doubts(&mut self, forecasts: &[NodeForecast], effects: &Effects) {
        let has_budget = |row: &PodReport| {
            effects.departures.iter().any(|departure| {
                let meta = &departure.pod.meta;
                departure.turn.is_some() && meta.name == row.name && meta.namespace == row.namespace
            })
        };
        let may_hang = |row: &PodReport| {
            let reasons = [
                Reason::FinalizerPending,
                Reason::NodeNotReady,
                Reason::DrainerTimeout,
            ];
            reasons.into_iter().any(|reason| row.has_finding(reason))
        };
        let rows = forecasts.iter().flat_map(|forecast| &forecast.pods);
        let mut unsure = rows.filter(|row| row.confidence == Confidence::Likely);
        self.roll.may_stop_otherwise |= self.roll.stop.is_none()
            && unsure.any(|row| {
                !matches!(row.eviction, Eviction::Allowed | Eviction::Skipped)
                    || may_hang(row)
                    || has_budget(row)
            });
    }

    /// Adds the drain's time to the step's, and holds it against the drainer's timeout. Returns a
    /// node at which the drainer gives up even if all goes fast.
    fn take_time(&mut self, effects: &Effects, drainer: &Drainer) -> Option<Text> {
        let timeout = drainer
            .timeout_seconds
            .filter(|&seconds| seconds > 0)
            .map(i64::from);
        let gives_up = drainer.at_closed_budget == AtClosedBudget::GivesUp;
        let (mut drain, mut startup, mut overdue) = (Seconds::default(), Seconds::default(), None);
        for departure in &effects.departures {
            let (pod, times) = (&departure.pod, Move::of(departure, drainer));
            drain = drain.max(times.wait.at_most(timeout.unwrap_or(i64::MAX)) + times.shutdown);
            startup = startup.max(times.startup);
            // It may have waited for other nodes of the step already.
            let wait = times.wait + self.step.seconds;
            let Some(timeout) =
                timeout.filter(|&timeout| wait.most > timeout && departure.turn.is_some())
            else {
                continue;
            };
            let (verdict, reason) = match (wait.least > timeout, gives_up) {
                (true, true) => (Verdict::Blocked, Reason::DrainerGivesUp),
                (true, false) => (Verdict::Disruptive, Reason::DrainerForces),
                (false, _) => (Verdict::Unknown, Reason::DrainerTimeout),
            };
            let finding = Finding::new(
                reason,
                format!(
                    "Its budget lets it go after {wait}, and after {} {} {}.",
                    duration(timeout),
                    drainer.title,
                    if gives_up {
                        "gives up"
                    } else {
                        "removes it regardless"
                    }
                ),
                "Widen the budget, spread its pods over more nodes, or have them turn Ready sooner.",
            );
            if verdict == Verdict::Blocked {
                let workload = Workload::of_pod(self.stage.snapshot, pod);
                self.roll
                    .fixes
                    .note(&pod.node, Some(workload), vec![finding.clone()]);
                overdue.get_or_insert_with(|| pod.node.clone());
            }
            self.roll.may_stop_otherwise |=
                gives_up && verdict == Verdict::Unknown && self.roll.stop.is_none();
            self.roll.ledger.note(pod, verdict, finding);
        }
        self.step.seconds += drain + startup;
        overdue
    }

    /// Takes the drained nodes down, and brings each back or replaces it.
    fn finish(&mut self, step: &Step, nodes: &[&NodeForecast]) {
        let drainer = step.drainer;
        let only_shrinks =
            drainer.refuses_over.contains(&Refusal::NoRoom) && !drainer.provisions_nodes;
        let (mut displaced, mut rebooted) = (Vec::new(), Vec::new());
        for forecast in nodes {
            let name = Text::from(&forecast.node);
            let has_own_place = |pod: &str| {
                let mut rows = forecast.pods.iter().filter(|row| row.name == pod);
                rows.any(|row| row.fate == Fate::Stays && !row.has_finding(Reason::DrainerSkips))
            };
            let left = (self.cluster.pods_on(&name)).filter(|pod| {
                pod.is_active() && !pod.belongs_to_node() && !has_own_place(&pod.meta.name)
            });
            if drainer.old_node != OldNode::Deleted {
                rebooted.extend(left.filter(|pod| pod.is_ready()).cloned());
                self.cluster.bring_back(&name, drainer);
                continue;
            }
            displaced.extend(left.map(|pod| pod.meta.key()));
            match self.twins.get(&name) {
                Some(twin) if step.stray_zone.is_some() => {
                    // The zone has its node again once the old one is reimaged.
                    if let Some(zone) = self.cluster.node(&name).zone().cloned() {
                        self.cluster.move_to_zone(twin, &zone);
                    }
                }
                None if !only_shrinks => drop(self.add_twin(&name, drainer)),
                _ => {}
            }
            self.cluster.delete_node(&name, &displaced);
        }
        for is_ready in [false, true] {
            (rebooted.iter()).for_each(|pod| self.roll.ledger.note_readiness(pod, is_ready));
        }
        if !nodes.is_empty() {
            self.step.seconds += self.stage.node_work;
            self.settle(&displaced);
        }
    }

    /// Says whether there were any.
    fn force_out<'r>(&mut self, rows: impl Iterator<Item = &'r PodReport>) -> bool {
        let pods = Vec::from_iter(rows.map(|row| Key {
            namespace: (&row.namespace).into(),
            name: (&row.name).into(),
        }));
        if !pods.is_empty() {
            self.settle(&pods);
        }
        !pods.is_empty()
    }

    /// Says whether a pod has turned Ready.
    fn settle(&mut self, deleted: &[Key]) -> bool {
        let rounds = self.cluster.settle(deleted, self.chance);
        (rounds.iter()).for_each(|effects| self.roll.ledger.note_effects(effects));
        let mut changes = rounds.iter().flat_map(|effects| &effects.readiness);
        changes.any(|&(_, is_ready)| is_ready)
    }

    fn report_step(&self) -> StepReport {
        self.roll.ledger.sum_up(self.step.clone())
    }

    /// Only the first stop counts. `last` is the step that it cuts short.
    fn stop_at(&mut self, node: &Text, last: Option<StepReport>) {
        let roll = &mut self.roll;
        roll.stop.get_or_insert_with(|| Stop {
            node: node.clone(),
            steps: roll.steps.iter().cloned().chain(last).collect(),
            workloads: roll.ledger.reports(),
        });
    }
}
