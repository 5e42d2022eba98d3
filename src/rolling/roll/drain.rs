//! One try at draining a step's nodes: what it does, and whether it stops the roll.

use super::Roller;
use crate::api::{Confidence, Eviction, Fate, PodReport, Reason};
use crate::cluster::{Key, Text};
use crate::forecast::{AtClosedBudget, Attempted, Drainer, Effects, Terms};
use crate::rolling::schedule::Step;
use crate::wording::duration;

impl Roller<'_> {
    /// Leaves the node as it was.
    pub(super) fn pass_over(&mut self, attempt: &Attempted) -> Text {
        let forecast = &attempt.forecast;
        let name = Text::from(&forecast.node);
        self.note_doubts(attempt, &Effects::default());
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
        attempts: &[Attempted],
        effects: &Effects,
        is_in_lockstep: bool,
    ) -> Vec<Text> {
        let drainer = step.drainer;
        let forecasts = Vec::from_iter(attempts.iter().map(|attempt| &attempt.forecast));
        self.cluster.apply(effects);
        self.step.added.extend(effects.new_node_names().cloned());
        for attempt in attempts {
            (self.cluster).begin_drain(&attempt.forecast.node, drainer, attempt.terms);
            self.roll.tracker.note_node(&attempt.forecast, true);
            self.note_doubts(attempt, effects);
        }
        let rows = || forecasts.iter().flat_map(|forecast| &forecast.pods);
        let is_held =
            |row: &PodReport| matches!(row.eviction, Eviction::Blocked | Eviction::Forced);
        for row in rows().filter(|row| !is_held(row)) {
            self.roll.tracker.note_row(row, self.cluster.snapshot());
        }
        self.note_effects(effects);
        let overdue = self.add_drain_time(effects, drainer, attempts);
        // A pod that keeps coming back turns Ready after every try, and opens nothing.
        let held_pods = rows().filter(|row| is_held(row)).count();
        let has_progressed = held_pods < std::mem::replace(&mut self.held_pods, held_pods);
        let has_recovered = self.settle(&[]) && has_progressed;

        // A budget may open when a slow pod turns Ready, or when another node is back.
        let (held, done): (Vec<_>, Vec<_>) =
            (forecasts.iter().copied()).partition(|node| node.pods.iter().any(is_held));
        let done = if is_in_lockstep { &[] } else { &done[..] };
        let hangs = rows().any(|row| row.eviction == Eviction::Hangs);
        let asks_again = drainer.timeout_seconds != Some(0) && !hangs && overdue.is_none();
        if asks_again && !held.is_empty() && (has_recovered || !done.is_empty()) {
            self.note_room_left(effects);
            self.finish(step, done);
            let rest = forecasts
                .iter()
                .filter(|node| done.iter().all(|done| done.node != node.node));
            return rest.map(|node| Text::from(&node.node)).collect();
        }

        for row in rows().filter(|row| is_held(row)) {
            self.roll.tracker.note_row(row, self.cluster.snapshot());
        }
        let forced = || rows().filter(|row| row.eviction == Eviction::Forced);
        if forced().next().is_some() {
            let timeouts = attempts.iter().filter_map(|it| it.terms.timeout_seconds);
            self.outwait(timeouts.max().unwrap_or(0).into());
            self.force_out(forced());
        }
        let stuck = forecasts.iter().filter(|node| {
            node.pods.iter().any(|row| row.eviction.stops_drain())
                || node.findings.iter().any(|finding| finding.reason.blocks())
        });
        let stuck = Vec::from_iter(stuck.map(|node| Text::from(&node.node)));
        let first = self.step.nodes.iter().find(|&name| stuck.contains(name));
        if let Some(node) = first.cloned().or(overdue) {
            let stuck = attempts.iter().find(|it| it.forecast.node == node);
            let then = stuck.and_then(|attempt| when_stuck(drainer, attempt.terms));
            self.stop_at(&node, Some(self.report_step()), then);
            for row in rows().filter(|row| row.eviction == Eviction::Blocked) {
                self.roll.tracker.note_fate(row);
            }
            self.roll.tracker.is_forcing = true;
            self.force_out(rows().filter(|row| row.eviction.stops_drain()));
            self.roll.tracker.is_forcing = false;
        }
        self.note_room_left(effects);
        self.finish(step, &forecasts);
        Vec::new()
    }

    fn note_doubts(&mut self, attempt: &Attempted, effects: &Effects) {
        if self.roll.stop.is_some() {
            return;
        }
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
        let forecast = &attempt.forecast;
        let rows = forecast.pods.iter();
        let mut unsure = rows
            .filter(|row| row.confidence == Confidence::Likely)
            .peekable();
        self.roll.has_likely_step |= forecast.gaps.iter().any(|gap| gap.affects_verdict);
        self.roll.may_stop_otherwise |= attempt.is_guess;
        // Nothing happens to the pods of a node that is refused.
        if !attempt.is_refused {
            self.roll.has_likely_step |= unsure.peek().is_some();
            self.roll.may_stop_otherwise |= unsure.any(|row| {
                !matches!(row.eviction, Eviction::Allowed | Eviction::Skipped)
                    || may_hang(row)
                    || has_budget(row)
            });
        }
    }

    fn force_out<'r>(&mut self, rows: impl Iterator<Item = &'r PodReport>) {
        // A pod that belongs to its node goes when that does.
        let rows = rows.filter(|row| row.fate != Fate::Stays);
        let pods = Vec::from_iter(rows.map(|row| Key {
            namespace: (&row.namespace).into(),
            name: (&row.name).into(),
        }));
        if !pods.is_empty() {
            self.settle(&pods);
        }
    }
}

/// What the drainer does about a node that it cannot finish.
fn when_stuck(drainer: &Drainer, terms: Terms) -> Option<String> {
    let then = match (terms.at_closed_budget, terms.timeout_seconds) {
        (AtClosedBudget::Forces, _) => return None,
        (_, None) => "then waits for ever".to_owned(),
        (_, Some(0)) => "gives up at the first refusal".to_owned(),
        (_, Some(seconds)) => format!("gives up after {}", duration(seconds.into())),
    };
    let title = drainer.title_at_start();
    Some(format!(
        "{title} {then}, and the pods that have left stay evicted."
    ))
}
