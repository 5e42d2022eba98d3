//! What a drainer's patience does to a pod that is refused, has to wait, or is slow to stop.

use super::{NodeDrain, policy::AtClosedBudget};
use crate::api::{Eviction, Finding, Reason};
use crate::cluster::Pod;
use crate::forecast::{context::LONGEST_WAIT_SECONDS, notes::Notes};
use crate::wording::duration;

impl NodeDrain<'_> {
    fn timeout(self) -> Option<i64> {
        self.drainer.timeout_seconds.map(i64::from)
    }

    /// `patient` is the eviction under a drainer that asks again for ever.
    pub(in crate::forecast) fn eviction(self, patient: Eviction) -> Eviction {
        let is_refused = patient == Eviction::Blocked
            || (patient == Eviction::Waits && self.timeout() == Some(0));
        match self.drainer.at_closed_budget {
            AtClosedBudget::Forces if is_refused => Eviction::Forced,
            AtClosedBudget::GivesUp if is_refused => Eviction::Blocked,
            _ => patient,
        }
    }

    /// For a pod that the Eviction API refuses. Its budget lets it go in `turns` turns at most,
    /// where it does at all.
    pub(in crate::forecast) fn explain_refused(
        self,
        patient: Eviction,
        turns: usize,
        notes: &mut Notes,
    ) {
        let title = &self.drainer.title;
        let mut paced = format!("None needed: {title} asks again.");
        let when = self.timeout().map(|seconds| match seconds {
            0 => "at the first refusal".to_owned(),
            _ => format!("after {}", duration(seconds)),
        });
        match (when, self.eviction(patient)) {
            (Some(when), Eviction::Forced) => notes.tell(
                Reason::DrainerForces,
                format!("Its eviction is refused, and {when} {title} removes it regardless."),
            ),
            (Some(when), Eviction::Blocked) => {
                let remedy = match patient {
                    Eviction::Waits => "Repeat the drain until it succeeds, or use kubectl drain.",
                    _ => "Clear what refuses it first.",
                };
                let message = format!("The drain fails halfway: {title} gives up {when}.");
                notes.add(Reason::DrainerGivesUp, message, remedy);
                paced = remedy.to_owned();
            }
            (Some(_), Eviction::Waits) => self.explain_wait(turns, notes),
            _ => {}
        }
        let findings = notes.findings.iter_mut();
        for finding in findings.filter(|finding| finding.reason == Reason::BudgetPaces) {
            if !self.drainer.is_kubectl() {
                finding.remedy.clone_from(&paced);
            }
        }
    }

    /// How long a replacement takes to turn Ready is not known, so a slow one is allowed for.
    fn explain_wait(self, turns: usize, notes: &mut Notes) {
        let longest = LONGEST_WAIT_SECONDS.saturating_mul(turns as i64);
        let Some(timeout) = self.timeout().filter(|&timeout| longest >= timeout) else {
            return;
        };
        let (then, harm) = match self.drainer.at_closed_budget {
            AtClosedBudget::Forces => ("removes it regardless", Reason::DrainerForces),
            _ => ("gives up", Reason::DrainerGivesUp),
        };
        let risk = Finding::new(
            Reason::DrainerTimeout,
            format!(
                "It waits until {} Ready, and after {} {} {then}.",
                match turns {
                    1 => "a replacement is".to_owned(),
                    _ => format!("up to {turns} replacements in turn are"),
                },
                duration(timeout),
                self.drainer.title
            ),
            format!(
                "Check that a replacement is Ready within {}, or widen the budget.",
                duration(timeout / turns.max(1) as i64)
            ),
        );
        notes.add_risk(risk.leading_to(harm));
    }

    /// For a running pod that is evicted.
    pub(in crate::forecast) fn explain_grace(self, pod: &Pod, notes: &mut Notes) {
        let Some(grace) = pod.spec.termination_grace_period_seconds else {
            return;
        };
        let (reason, limit, then) = match (self.drainer.max_grace_seconds, self.timeout()) {
            (Some(cap), _) => (Reason::GraceCut, i64::from(cap), "kills it"),
            (None, Some(timeout @ 1..)) => match self.drainer.at_closed_budget {
                AtClosedBudget::Forces => (Reason::GraceCut, timeout, "kills it"),
                _ => (Reason::DrainerTimeout, timeout, "gives up"),
            },
            _ => return,
        };
        if grace > limit {
            let (grace, limit, title) = (duration(grace), duration(limit), &self.drainer.title);
            notes.retract(Reason::LongGracePeriod);
            // An eviction that is cut short is still certain to happen.
            notes.uncertain |= reason == Reason::DrainerTimeout;
            notes.add(
                reason,
                format!("It may take {grace} to shut down, and {title} {then} after {limit}."),
                format!("Check that it stops within {limit}, or let its work finish first."),
            );
        }
    }
}
