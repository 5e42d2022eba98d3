//! What a drainer's patience does to a pod that is refused, has to wait, or is slow to stop.

use jiff::{SignedDuration, Timestamp};

use super::{Deadline, NodeDrain, policy::AtClosedBudget};
use crate::api::{Eviction, Finding, Reason};
use crate::cluster::Pod;
use crate::forecast::{context::LONGEST_WAIT_SECONDS, notes::Notes};
use crate::wording::{clock, duration};

impl NodeDrain<'_> {
    /// How long it asks to evict the pod.
    fn timeout(self, pod: &Pod) -> Option<i64> {
        let grace = self.terms.deadline.map_or(0, |_| pod.spec.grace_seconds());
        Some(
            i64::from(self.terms.timeout_seconds?)
                .saturating_sub(grace)
                .max(0),
        )
    }

    /// Whether the pod's own deadline has passed when the drain starts, so that it is not evicted.
    pub(in crate::forecast) fn deletes_at_once(self, pod: &Pod) -> bool {
        self.terms.deadline.is_some()
            && !self.terms.has_started
            && pod.is_active()
            && self.timeout(pod) == Some(0)
    }

    /// `patient` is the eviction under a drainer that asks again for ever.
    pub(in crate::forecast) fn eviction(self, pod: &Pod, patient: Eviction) -> Eviction {
        let is_refused = patient == Eviction::Blocked
            || (patient == Eviction::Waits && self.timeout(pod) == Some(0));
        match self.terms.at_closed_budget {
            AtClosedBudget::Forces if is_refused => Eviction::Forced,
            AtClosedBudget::GivesUp if is_refused => Eviction::Blocked,
            _ => patient,
        }
    }

    /// For a pod that the Eviction API refuses. Its budget lets it go in `turns` turns at most,
    /// where it does at all.
    pub(in crate::forecast) fn explain_refused(
        self,
        pod: &Pod,
        patient: Eviction,
        turns: usize,
        notes: &mut Notes,
    ) {
        let title = &self.drainer.title;
        let mut paced = format!("None needed: {title} asks again.");
        let when = self.timeout(pod).map(|seconds| match self.terms.deadline {
            Some(Deadline::At(end)) => {
                let grace = SignedDuration::from_secs(pod.spec.grace_seconds());
                let when = Timestamp::from(end).saturating_sub(grace);
                format!("at {}", clock(when.unwrap_or_default()))
            }
            _ if seconds == 0 => "at the first refusal".to_owned(),
            _ => format!("after {}", duration(seconds)),
        });
        match (when, self.eviction(pod, patient)) {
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
            (Some(_), Eviction::Waits) => self.explain_wait(pod, turns, notes),
            _ => {}
        }
        let findings = notes.findings.iter_mut();
        for finding in findings.filter(|finding| finding.reason == Reason::BudgetPaces) {
            if !self.drainer.is_kubectl() {
                finding.remedy.clone_from(&paced);
            }
        }
    }

    /// For a pod whose replacement lands on the node again, under a drainer that looks again.
    pub(in crate::forecast) fn explain_return(self, pod: &Pod, notes: &mut Notes) {
        let end = match (self.timeout(pod), self.terms.at_closed_budget) {
            (Some(seconds), AtClosedBudget::Forces) => {
                format!("until it goes on after {}", duration(seconds))
            }
            (Some(seconds), _) => format!("until it gives up after {}", duration(seconds)),
            (None, _) => "for ever".to_owned(),
        };
        let message = format!(
            "Each replacement lands on the node again, and {} evicts one after another {end}.",
            self.drainer.title
        );
        notes.tell(Reason::KeepsReturning, message);
    }

    /// How long a replacement takes to turn Ready is not known, so a slow one is allowed for.
    fn explain_wait(self, pod: &Pod, turns: usize, notes: &mut Notes) {
        let longest = LONGEST_WAIT_SECONDS.saturating_mul(turns as i64);
        let Some(timeout) = self.timeout(pod).filter(|&timeout| longest >= timeout) else {
            return;
        };
        let (then, harm) = match self.terms.at_closed_budget {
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
        let (reason, limit, then) = match (
            self.terms.max_grace_seconds,
            self.terms.timeout_seconds.map(i64::from),
        ) {
            (Some(cap), _) => (Reason::GraceCut, i64::from(cap), "kills it"),
            (None, Some(timeout @ 1..)) => match self.terms.at_closed_budget {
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
