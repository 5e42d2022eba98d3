//! One harm as the report states it, as people are shown it, and as a gate counts it.

use serde::Serialize;

use crate::api::{PodReport, Verdict};

/// Ordered by what a gate sees first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Verdicts {
    /// Without accepted risks and the fates of disposable pods.
    #[serde(skip)]
    pub(crate) at_gate: Verdict,
    /// Without accepted risks.
    #[serde(skip)]
    pub(crate) unaccepted: Verdict,
    pub(crate) verdict: Verdict,
}

impl Verdicts {
    pub(super) const SAFE: Self = Self::all(Verdict::Safe);

    pub(super) const fn all(verdict: Verdict) -> Self {
        Self {
            at_gate: verdict,
            unaccepted: verdict,
            verdict,
        }
    }

    pub(super) fn of_row(row: &PodReport) -> Self {
        let verdict = row.verdict();
        Self {
            at_gate: row.gate_verdict(),
            unaccepted: row.unaccepted().verdict().min(verdict),
            verdict,
        }
    }

    /// For what becomes of a pod, which no gate counts if it is disposable.
    pub(super) fn of_fate(verdict: Verdict, is_disposable: bool) -> Self {
        Self {
            at_gate: if is_disposable {
                Verdict::Safe
            } else {
                verdict
            },
            ..Self::all(verdict)
        }
    }

    pub(super) fn accepted_if(self, is_accepted: bool) -> Self {
        Self {
            verdict: self.verdict,
            ..if is_accepted { Self::SAFE } else { self }
        }
    }

    pub(super) fn raise(&mut self, other: Self) {
        self.at_gate = self.at_gate.max(other.at_gate);
        self.unaccepted = self.unaccepted.max(other.unaccepted);
        self.verdict = self.verdict.max(other.verdict);
    }

    /// What harm in only some other roll makes of these.
    pub(super) fn as_risk(self) -> Self {
        Self {
            at_gate: self.at_gate.min(Verdict::Unknown),
            unaccepted: self.unaccepted.min(Verdict::Unknown),
            verdict: self.verdict.min(Verdict::Unknown),
        }
    }
}
