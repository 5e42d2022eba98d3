//! What one roll has done to one group of replicas so far.

use std::sync::Arc;

use super::report::{End, Outcome, WorkloadReport};
use crate::api::{Confidence, Finding};
use crate::cluster::{Key, Pod, Text};

#[derive(Default)]
pub(super) struct GroupState {
    pub(super) ready_before: usize,
    pub(super) ready: usize,
    /// How many were Ready when the last step that touched it began.
    pub(super) ready_before_step: usize,
    last_step: usize,
    pub(super) evictions: usize,
    pub(super) had_outage: bool,
    pub(super) is_lost: bool,
    pub(super) is_disposable: bool,
    pub(super) is_likely: bool,
    /// The budget of its evicted pods.
    pub(super) budget: Option<Key>,
    /// Why its replacement last found no node, and at which drain.
    pub(super) stranded_by: Option<(Vec<Finding>, Text)>,
    /// The last of its pods that stopped being Ready, and the drain in which it did.
    pub(super) last_down: Option<(Arc<Pod>, Text)>,
    /// One for each reason.
    pub(super) findings: Vec<Finding>,
}

impl GroupState {
    pub(super) fn new(ready: usize) -> Self {
        Self {
            ready_before: ready,
            ready,
            ..Self::default()
        }
    }

    /// Steps count from 1.
    pub(super) fn touch_in(&mut self, step: usize) {
        if self.last_step != step {
            (self.last_step, self.ready_before_step) = (step, self.ready);
        }
    }

    pub(super) fn add(&mut self, finding: &Finding) {
        if self
            .findings
            .iter()
            .all(|known| known.reason != finding.reason)
        {
            self.findings.push(finding.clone());
        }
    }

    /// Whether it has fewer Ready replicas than before the roll.
    pub(super) fn is_short(&self) -> bool {
        self.ready < self.ready_before
    }

    pub(super) fn is_touched(&self) -> bool {
        self.evictions > 0 || self.is_likely || self.is_short() || !self.findings.is_empty()
    }

    pub(super) fn end(&self) -> End {
        if self.is_lost && (self.is_short() || self.ready == 0) {
            End::Lost
        } else if self.is_short() {
            End::Stranded
        } else {
            End::Running
        }
    }

    /// Adds its share to the report on its workload.
    pub(super) fn add_to(&self, report: &mut WorkloadReport) {
        report.evictions += self.evictions;
        report.outcome = Outcome {
            end: report.outcome.end.max(self.end()),
            outage: report.outcome.outage || self.had_outage,
        };
        report.disposable |= self.is_disposable;
        if self.is_likely {
            report.confidence = Confidence::Likely;
        }
        report.findings.extend(self.findings.iter().cloned());
        report.findings.sort();
        report.findings.dedup_by_key(|finding| finding.reason);
    }
}
