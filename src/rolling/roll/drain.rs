//! One try at draining a step's nodes: what it does, and whether it stops the roll.

use super::Roller;
use crate::api::{Confidence, Eviction, PodReport, Reason, Topic};
use crate::cluster::{Key, Text};
use crate::forecast::{Drainer, Effects, NodeForecast};
use crate::rolling::Seconds;
use crate::rolling::schedule::Step;

impl Roller<'_> {
    pub(super) fn is_refused(&self, forecast: &NodeForecast, drainer: &Drainer) -> bool {
        let mut findings =
            (forecast.pods.iter().flat_map(|row| &row.findings)).chain(&forecast.findings);
        !drainer.refuses_over.is_empty()
            && !drainer.is_at_work_on(self.cluster.node(&forecast.node))
            && findings.any(|finding| finding.reason.topic() == Topic::Refusal)
    }

    /// Leaves the node as it was.
    pub(super) fn pass_over(&mut self, forecast: &NodeForecast) -> Text {
        let name = Text::from(&forecast.node);
        self.roll.tracker.note_node(forecast, false);
        for row in forecast
            .pods
            .iter()
            .filter(|row| row.eviction == Eviction::Blocked)
        {
            self.roll.tracker.note_row(row, self.cluster.snapshot());
        }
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
            self.roll.tracker.note_node(forecast, true);
        }
        let rows = || forecasts.iter().flat_map(|forecast| &forecast.pods);
        let is_held =
            |row: &PodReport| matches!(row.eviction, Eviction::Blocked | Eviction::Forced);
        for row in rows().filter(|row| !is_held(row)) {
            self.roll.tracker.note_row(row, self.cluster.snapshot());
        }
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
            self.roll.tracker.note_row(row, self.cluster.snapshot());
        }
        let patience = Seconds::exactly(drainer.timeout_seconds.unwrap_or(0).into());
        if self.force_out(rows().filter(|row| row.eviction == Eviction::Forced)) {
            self.step.seconds = self.step.seconds.max(patience);
        }
        let stuck = forecasts.iter().filter(|node| {
            node.pods.iter().any(|row| row.eviction.stops_drain())
                || node.findings.iter().any(|finding| finding.reason.blocks())
        });
        let stuck = Vec::from_iter(stuck.map(|node| Text::from(&node.node)));
        let first = self.step.nodes.iter().find(|&name| stuck.contains(name));
        if let Some(node) = first.cloned().or(overdue) {
            self.stop_at(&node, Some(self.report_step()));
            for row in rows().filter(|row| row.eviction == Eviction::Blocked) {
                self.roll.tracker.note_fate(row);
            }
            self.roll.tracker.is_forcing = true;
            self.force_out(rows().filter(|row| row.eviction.stops_drain()));
            self.roll.tracker.is_forcing = false;
        }
        self.finish(step, &Vec::from_iter(forecasts));
        Vec::new()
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
