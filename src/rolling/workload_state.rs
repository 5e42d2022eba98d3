//! What one roll has done to one workload so far.

use std::collections::BTreeSet;

use super::report::{Cause, End, Outcome, Unaccepted, WorkloadReport, WorkloadTimeline};
use super::{Verdicts, Workload};
use crate::api::{Confidence, Finding, Reason, Stake, Verdict};
use crate::cluster::{Key, Text};

pub(super) struct WorkloadState {
    pub(super) ready_before: usize,
    pub(super) ready: usize,
    /// How many were Ready when the last step that touched it began.
    pub(super) ready_before_step: usize,
    pub(super) evictions: usize,
    pub(super) had_outage: bool,
    pub(super) is_lost: bool,
    pub(super) is_disposable: bool,
    pub(super) is_likely: bool,
    /// The budget of its evicted pods.
    pub(super) budget: Option<Key>,
    /// Why its replacement last found no node, and at which drain.
    pub(super) stranded_by: Option<(Vec<Finding>, Text)>,
    pub(super) accepted: BTreeSet<Reason>,
    pub(super) outage_is_accepted: bool,
    pub(super) stranding_is_accepted: bool,
    pub(super) stake: Option<Stake>,
    pub(super) verdicts: Verdicts,
    /// The first cause of its verdict.
    cause: Option<Cause>,
    /// The same, of what is not accepted.
    unaccepted_cause: Option<Cause>,
    /// One for each reason.
    findings: Vec<Finding>,
    /// As in [`WorkloadTimeline`].
    steps: Vec<(usize, Verdict)>,
}

impl WorkloadState {
    pub(super) fn new(ready: usize) -> Self {
        Self {
            ready_before: ready,
            ready,
            ready_before_step: ready,
            evictions: 0,
            had_outage: false,
            is_lost: false,
            is_disposable: false,
            is_likely: false,
            budget: None,
            stranded_by: None,
            accepted: BTreeSet::new(),
            outage_is_accepted: false,
            stranding_is_accepted: false,
            stake: None,
            verdicts: Verdicts::SAFE,
            cause: None,
            unaccepted_cause: None,
            findings: Vec::new(),
            steps: Vec::new(),
        }
    }

    pub(super) fn touch_in(&mut self, step: usize) {
        if self.steps.last().is_none_or(|&(last, _)| last != step) {
            self.steps.push((step, Verdict::Safe));
            self.ready_before_step = self.ready;
        }
    }

    /// Takes some harm, with its main finding and the main one that is not accepted.
    pub(super) fn raise(&mut self, verdicts: Verdicts, main: [Option<&Finding>; 2], node: &str) {
        let cause = |finding: &Finding| Cause {
            finding: finding.clone(),
            node: Some(node.into()),
        };
        if verdicts.verdict > self.verdicts.verdict {
            self.cause = main[0].map(cause);
        }
        if verdicts.unaccepted > self.verdicts.unaccepted {
            self.unaccepted_cause = main[1].map(cause);
        }
        self.verdicts.raise(verdicts);
        if let Some((_, in_step)) = self.steps.last_mut() {
            *in_step = verdicts.unaccepted.max(*in_step);
        }
    }

    pub(super) fn add(&mut self, finding: &Finding) {
        if (self.findings.iter()).all(|known| known.reason != finding.reason) {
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
        match self.is_lost {
            true if self.is_short() || self.ready == 0 => End::Lost,
            _ if self.is_short() => End::Stranded,
            _ => End::Running,
        }
    }

    pub(super) fn timeline(&self) -> WorkloadTimeline {
        WorkloadTimeline {
            steps: self.steps.clone(),
            stays_short: self.is_short(),
            stake: self.stake,
        }
    }

    /// `end_is_accepted` says whether it may end short of replicas.
    pub(super) fn report(&self, workload: &Workload, end_is_accepted: bool) -> WorkloadReport {
        let (end, mut verdicts) = (self.end(), self.verdicts);
        let (mut cause, mut unaccepted_cause) = (self.cause.clone(), self.unaccepted_cause.clone());
        if end == End::Stranded {
            if verdicts.verdict <= Verdict::Disruptive {
                cause = self.why_short().or(cause);
            }
            if verdicts.unaccepted <= Verdict::Disruptive && !end_is_accepted {
                unaccepted_cause = self.why_short().or(unaccepted_cause);
            }
            let short = Verdicts::of_fate(Verdict::Disruptive, self.is_disposable);
            verdicts.raise(short.accepted_if(end_is_accepted));
        }
        let mut findings = self.findings.clone();
        findings.sort();
        if let Some(Cause { finding, .. }) = &cause {
            findings.retain(|other| other.reason != finding.reason);
            findings.insert(0, finding.clone());
        }
        let outage = self.had_outage;
        WorkloadReport {
            workload: workload.clone(),
            evictions: self.evictions,
            outcome: Outcome { end, outage },
            verdicts,
            confidence: match self.is_likely {
                true => Confidence::Likely,
                false => Confidence::Certain,
            },
            node: cause.and_then(|cause| cause.node),
            disposable: self.is_disposable,
            findings,
            accepted: self.accepted.clone(),
            unaccepted: Unaccepted {
                outcome: Outcome {
                    end: match end {
                        End::Stranded if end_is_accepted => End::Running,
                        End::Lost if verdicts.unaccepted < Verdict::Lossy => End::Running,
                        _ => end,
                    },
                    outage: outage && !self.outage_is_accepted,
                },
                cause: unaccepted_cause,
                stake: self.stake,
            },
        }
    }

    /// `None` where the cause of its verdict says so already.
    pub(super) fn why_short(&self) -> Option<Cause> {
        if let Some((findings, node)) = &self.stranded_by {
            return Some(Cause {
                finding: findings.first()?.clone(),
                node: Some(node.clone()),
            });
        }
        // It comes back to its node in the drain, and is stranded once the node is deleted.
        let is_pin = |finding: &&Finding| finding.reason == Reason::PinnedByNodeName;
        if let Some(finding) = self.findings.iter().find(is_pin).cloned() {
            let node = None;
            return Some(Cause { finding, node });
        }
        let reason = self.cause.as_ref().map(|cause| cause.finding.reason);
        let is_explained = reason.is_some_and(|it| it.disrupts() && it != Reason::NoReadyReplica);
        (!is_explained).then(|| Cause {
            finding: Finding::new(
                Reason::Unschedulable,
                "Some of its pods are preempted or go down with a node, and their replacements \
                 do not turn Ready.",
                "Add room first, or raise its priority.",
            ),
            node: None,
        })
    }
}
