//! One try at draining a step's nodes: what it does, and whether it stops the roll.

use super::Roller;
use crate::api::{Confidence, Eviction, PodReport, Reason, Verdict};
use crate::cluster::{Key, Text};
use crate::forecast::{Drainer, Effects, NodeForecast};
use crate::rolling::Seconds;
use crate::rolling::report::NodeFinding;
use crate::rolling::schedule::Step;

impl Roller<'_> {
    pub(super) fn is_refused(&self, forecast: &NodeForecast, drainer: &Drainer) -> bool {
        let mut findings =
            (forecast.pods.iter().flat_map(|row| &row.findings)).chain(&forecast.findings);
        !drainer.refuses_over.is_empty()
            && !drainer.is_at_work_on(self.cluster.node(&forecast.node))
            && findings.any(|finding| finding.reason.is_refusal())
    }

    /// Leaves the node as it was.
    pub(super) fn pass_over(&mut self, forecast: &NodeForecast) -> Text {
        let name = Text::from(&forecast.node);
        self.note_node(forecast, false);
        for row in forecast
            .pods
            .iter()
            .filter(|row| row.eviction == Eviction::Blocked)
        {
            self.roll.tracker.note_row(row);
        }
        (self.roll.fixes).note_node(forecast, self.cluster.snapshot(), &self.roll.tracker);
        if let Some(twin) = self.twins.remove(&name) {
            self.cluster.delete_node(&twin, &[]);
            self.step.added.retain(|added| *added != twin);
        }
        name
    }

    /// Keeps what one try at the nodes does. Returns those that are worth another.
    pub(super) fn drain(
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
            .for_each(|row| self.roll.tracker.note_row(row));
        self.note_doubts(forecasts, effects);
        self.roll.tracker.note_effects(effects);
        let overdue = self.add_drain_time(effects, drainer);
        // A pod that keeps coming back turns Ready after every try, and opens nothing.
        let held_pods = rows().filter(|row| is_held(row)).count();
        let has_progressed = held_pods < std::mem::replace(&mut self.held_pods, held_pods);
        let has_recovered = self.settle(&[]) && has_progressed;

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

        for row in rows().filter(|row| is_held(row)) {
            // After the stop, what has stopped the roll before is taken to be fixed.
            if self.roll.stop.is_none() || !self.roll.fixes.covers(row) {
                self.roll.tracker.note_row(row);
            }
        }
        let patience = Seconds::exactly(drainer.timeout_seconds.unwrap_or(0).into());
        if self.force_out(rows().filter(|row| row.eviction == Eviction::Forced)) {
            self.step.seconds = self.step.seconds.max(patience);
        }
        let stuck = forecasts.iter().filter(|node| {
            (self.roll.fixes).note_node(node, self.cluster.snapshot(), &self.roll.tracker)
        });
        let stuck = Vec::from_iter(stuck.map(|node| Text::from(&node.node)));
        let first = self.step.nodes.iter().find(|&name| stuck.contains(name));
        if let Some(node) = first.cloned().or(overdue) {
            self.stop_at(&node, Some(self.report_step()));
            for row in rows().filter(|row| row.eviction == Eviction::Blocked) {
                let eviction = Eviction::Allowed;
                self.roll.tracker.note_row(&PodReport {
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
            (roll.tracker).raise_step(verdict, finding.reason, &forecast.node);
            let (node, finding) = (Text::from(&forecast.node), finding.clone());
            let found = NodeFinding { node, finding };
            if verdict != Verdict::Blocked && roll.stop.is_none() && !roll.findings.contains(&found)
            {
                roll.findings.push(found);
            }
        }
        for gap in &forecast.gaps {
            if gap.affects_verdict {
                (roll.tracker).raise_step(Verdict::Unknown, Reason::DataMissing, &gap.kind);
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
}
