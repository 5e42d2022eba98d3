//! Holds the time that a drain takes against the drainer's timeout.

use foldhash::HashMap;

use super::Roller;
use crate::api::{Finding, Reason};
use crate::cluster::Text;
use crate::forecast::{AtClosedBudget, Attempted, Drainer, Effects};
use crate::rolling::Seconds;
use crate::rolling::timing::{Move, MoveBounds};
use crate::wording::duration;

impl Roller<'_> {
    /// Adds the drain's time to the step's, and holds it against the drainer's timeout. Returns a
    /// node at which the drainer gives up even if all goes fast.
    pub(super) fn add_drain_time(
        &mut self,
        effects: &Effects,
        drainer: &Drainer,
        attempts: &[Attempted],
    ) -> Option<Text> {
        let by_node = attempts
            .iter()
            .map(|it| (it.forecast.node.as_str(), it.terms));
        let by_node = HashMap::from_iter(by_node);
        let (mut drain, mut startup, mut overdue) = (Seconds::default(), Seconds::default(), None);
        let mut moves = Vec::with_capacity(effects.departures.len());
        for departure in &effects.departures {
            let pod = &departure.pod;
            // A pod that is preempted elsewhere has no terms of its own.
            let terms = *by_node.get(pod.node.as_str()).unwrap_or(&attempts[0].terms);
            let timeout = terms.timeout_seconds.filter(|&it| it > 0).map(i64::from);
            let gives_up = terms.at_closed_budget == AtClosedBudget::GivesUp;
            let group = self.roll.tracker.group_of(pod);
            let observed = self.baseline.observations.of(&group);
            let expected = Move::of(departure, terms, observed);
            let wait = expected.wait.at_most(timeout.unwrap_or(i64::MAX));
            moves.push((group, Move { wait, ..expected }));
            let times = MoveBounds::of(departure, terms, observed);
            drain = drain.max(times.wait.at_most(timeout.unwrap_or(i64::MAX)) + times.shutdown);
            startup = startup.max(times.startup);
            // It may have waited for other nodes of the step already.
            let wait = times.wait + self.drained_for;
            let Some(timeout) =
                timeout.filter(|&timeout| wait.most > timeout && departure.turn.is_some())
            else {
                continue;
            };
            let (harm, then) = if gives_up {
                (Reason::DrainerGivesUp, "gives up")
            } else {
                (Reason::DrainerForces, "removes it regardless")
            };
            let likely = Seconds {
                least: wait.least.max(expected.wait.least).min(wait.most),
                ..wait
            };
            let message = format!(
                "Its budget lets it go after {likely}, and after {} {} {then}.",
                duration(timeout),
                drainer.title
            );
            let remedy = "Widen the budget, spread its pods over more nodes, or have them turn Ready sooner.";
            let is_sure = wait.least > timeout;
            let finding = if is_sure {
                Finding::new(harm, message, remedy)
            } else {
                Finding::new(Reason::DrainerTimeout, message, remedy).leading_to(harm)
            };
            self.roll.tracker.note(pod, &pod.node, finding);
            if gives_up && is_sure {
                overdue.get_or_insert_with(|| pod.node.clone());
            }
            self.roll.may_stop_otherwise |= gives_up && !is_sure && self.roll.stop.is_none();
        }
        self.drained_for += drain + startup;
        self.time_drain(effects, &moves);
        overdue
    }
}
