//! What a gate or an alert counts of a pod: not what is accepted, nor what becomes of a disposable one.

use std::borrow::Cow;

use super::{Eviction, Fate, PodReport, Reason, Verdict};

impl PodReport {
    /// This pod's share of the verdict that `--fail-on` judges. A disposable pod that will not leave
    /// still hangs the drain.
    pub(crate) fn gate_verdict(&self) -> Verdict {
        let rest = self.unaccepted();
        match self.disposable {
            true => Verdict::of_eviction(rest.hindrance()),
            // Accepting a block makes the pod's fate count, but never trips a gate that was open.
            false => rest.verdict().min(self.verdict()),
        }
    }

    pub(crate) fn unaccepted(&self) -> Cow<'_, Self> {
        self.without(&self.accepted)
    }

    /// The row without some findings, nor the eviction or the fate that they caused.
    pub(crate) fn without(&self, accepted: &[Reason]) -> Cow<'_, Self> {
        if accepted.is_empty() {
            return Cow::Borrowed(self);
        }
        let reasons = || self.findings.iter().map(|finding| finding.reason);
        let is_accepted = |reason: Reason| accepted.contains(&reason);
        let all_accepted = |of: fn(Reason) -> bool| {
            let mut some = reasons().filter(|&reason| of(reason)).peekable();
            some.peek().is_some() && some.all(is_accepted)
        };
        let mut rest = self.clone();
        rest.findings.retain(|each| !is_accepted(each.reason));

        // Whoever accepts a block means to force the pod out.
        let is_forced = self.eviction == Eviction::Forced && is_accepted(Reason::DrainerForces);
        let is_unblocked = self.eviction.stops_drain()
            && accepted.iter().any(|reason| reason.is_about_eviction())
            && !rest.findings.iter().any(|each| each.reason.blocks());
        if is_forced || is_unblocked || all_accepted(Reason::blocks) {
            rest.eviction = Eviction::Allowed;
            rest.findings
                .retain(|each| !each.reason.is_about_eviction());
        }

        // The first cause decides. Those after it tell why the other nodes will not do either.
        let first = reasons().find(|reason| reason.is_about_fate());
        let any_cause = [Reason::Unschedulable, Reason::ReplacementStranded];
        if self.counted_fate() < Fate::Moves && first.into_iter().chain(any_cause).any(is_accepted)
        {
            (rest.fate, rest.observed_fate) = (Fate::Moves, None);
            rest.findings.retain(|each| !each.reason.is_about_fate());
        }

        // An outage and the Services that it takes down are one risk, under either name.
        if is_accepted(Reason::NoReadyReplica) || all_accepted(Reason::is_endpoint_loss) {
            let is_outage =
                |reason: Reason| reason == Reason::NoReadyReplica || reason.is_endpoint_loss();
            rest.findings.retain(|each| !is_outage(each.reason));
        }
        Cow::Owned(rest)
    }
}
