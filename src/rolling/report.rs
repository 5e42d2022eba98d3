//! What a rehearsal finds, as it is printed. `docs/upgrades.md` describes each field.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Seconds, Workload};
use crate::api::{Confidence, Finding, Gap, Reason, Verdict};
use crate::cluster::Text;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Rehearsal {
    /// `auto` where the pools have several.
    pub(crate) drainer: String,
    /// Of `stops_at`, and of the workloads that are not listed.
    pub(crate) confidence: Confidence,
    pub(crate) stops_at: Option<Text>,
    pub(crate) pools: Vec<PoolReport>,
    /// Up to where it stops.
    #[serde(flatten)]
    pub(crate) course: Course,
    pub(crate) fix_first: Vec<Fix>,
    /// For a roll that stops: its other steps and the harm that they add, and the verdict and the
    /// time of it all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) after_fixes: Option<Course>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) room_needed: Option<RoomNeeded>,
    /// What concerns a node, and none of its pods.
    pub(crate) findings: Vec<NodeFinding>,
    pub(crate) assumptions: Vec<String>,
    pub(crate) gaps: BTreeSet<Gap>,
}

#[derive(Serialize)]
pub(crate) struct Course {
    #[serde(flatten)]
    pub(crate) verdicts: Verdicts,
    pub(crate) seconds: Seconds,
    pub(crate) steps: Vec<StepReport>,
    /// Worst first.
    pub(crate) workloads: Vec<WorkloadReport>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Verdicts {
    pub(crate) verdict: Verdict,
    /// As `--fail-on` sees it: without the fates of disposable pods.
    #[serde(skip)]
    pub(crate) at_gate: Verdict,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PoolReport {
    pub(crate) drainer: String,
    pub(crate) nodes: usize,
    pub(crate) max_surge: usize,
    pub(crate) max_unavailable: usize,
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct StepReport {
    pub(crate) nodes: Vec<Text>,
    pub(crate) added: Vec<Text>,
    #[serde(flatten)]
    pub(crate) verdicts: Verdicts,
    pub(crate) seconds: Seconds,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) meanwhile: Vec<Meanwhile>,
    /// The main cause of a verdict other than `Safe`, and what has it.
    #[serde(skip)]
    pub(crate) cause: Option<(Reason, String)>,
}

/// A workload that is down, or short of replicas, during one step.
#[derive(Clone, Serialize)]
pub(crate) struct Meanwhile {
    #[serde(flatten)]
    pub(crate) workload: Workload,
    /// How many of its pods have nowhere to run while the step's nodes are away.
    pub(crate) waiting: usize,
    pub(crate) outage: bool,
    /// Whether it is as it was by the end of the step.
    pub(crate) recovers: bool,
}

#[derive(Clone, Serialize)]
pub(crate) struct WorkloadReport {
    #[serde(flatten)]
    pub(crate) workload: Workload,
    pub(crate) evictions: usize,
    #[serde(flatten)]
    pub(crate) outcome: Outcome,
    #[serde(flatten)]
    pub(crate) verdicts: Verdicts,
    pub(crate) confidence: Confidence,
    /// The node whose drain does the worst to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) node: Option<Text>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) disposable: bool,
    /// The one behind its verdict is first.
    pub(crate) findings: Vec<Finding>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Outcome {
    pub(crate) end: End,
    /// Whether it has no Ready replica at some moment.
    pub(crate) outage: bool,
}

/// A worse one compares greater.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
pub(crate) enum End {
    /// As many replicas are Ready as before.
    #[default]
    Running,
    /// Fewer are.
    Stranded,
    /// It is gone, or has failed for good.
    Lost,
}

/// One cause that would stop the roll.
#[derive(Clone, Serialize)]
pub(crate) struct Fix {
    /// Where it would.
    pub(crate) nodes: Vec<Text>,
    /// `None` where the cause is the Node itself.
    #[serde(flatten)]
    pub(crate) workload: Option<Workload>,
    pub(crate) confidence: Confidence,
    pub(crate) findings: Vec<Finding>,
}

/// Either of these clears what want of room stops or strands.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RoomNeeded {
    /// With no node unavailable.
    pub(crate) max_surge: Option<usize>,
    pub(crate) nodes: Vec<MoreNodes>,
    /// The workloads that it is for.
    pub(crate) workloads: BTreeSet<Workload>,
}

#[derive(Serialize)]
pub(crate) struct MoreNodes {
    pub(crate) count: usize,
    pub(crate) like: Text,
}

#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct NodeFinding {
    pub(crate) node: Text,
    #[serde(flatten)]
    pub(crate) finding: Finding,
}

impl Verdicts {
    pub(super) const SAFE: Self = Self::both(Verdict::Safe);

    pub(super) const fn both(verdict: Verdict) -> Self {
        Self {
            verdict,
            at_gate: verdict,
        }
    }

    /// For what becomes of a pod, which no gate counts if it is disposable.
    pub(super) fn of_fate(verdict: Verdict, is_disposable: bool) -> Self {
        Self {
            verdict,
            at_gate: if is_disposable {
                Verdict::Safe
            } else {
                verdict
            },
        }
    }

    pub(super) fn raise(&mut self, other: Self) {
        self.verdict = self.verdict.max(other.verdict);
        self.at_gate = self.at_gate.max(other.at_gate);
    }

    /// What harm in only some other roll makes of these.
    pub(super) fn as_risk(self) -> Self {
        Self {
            verdict: self.verdict.min(Verdict::Unknown),
            at_gate: self.at_gate.min(Verdict::Unknown),
        }
    }

    /// Orders by what a gate sees first.
    pub(super) fn rank(self) -> (Verdict, Verdict) {
        (self.at_gate, self.verdict)
    }
}
