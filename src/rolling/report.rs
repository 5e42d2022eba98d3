//! What a rehearsal finds, as it is printed. `docs/upgrades.md` describes each field.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Seconds, Verdicts, Workload};
use crate::api::{Confidence, Finding, Gap, Reason, Stake, Verdict};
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
    pub(crate) roll: RollReport,
    /// What `--fail-on` judges.
    pub(crate) gate_verdict: Verdict,
    pub(crate) fix_first: Vec<Fix>,
    /// For a roll that stops: its other steps and the harm that they add, and the verdict and the
    /// time of it all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) after_fixes: Option<RollReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) room_needed: Option<RoomNeeded>,
    /// What concerns a node, and none of its pods.
    pub(crate) findings: Vec<NodeFinding>,
    pub(crate) assumptions: Vec<String>,
    pub(crate) gaps: BTreeSet<Gap>,
    #[serde(skip)]
    pub(crate) timeline: Timeline,
}

impl Rehearsal {
    /// Those after the stop too.
    pub(crate) fn steps(&self) -> impl Iterator<Item = &StepReport> {
        let later = self.after_fixes.iter().flat_map(|rest| &rest.steps);
        self.roll.steps.iter().chain(later)
    }

    /// As the roll leaves them, and then those that fare worse after the stop.
    pub(crate) fn workloads(&self) -> impl Iterator<Item = &WorkloadReport> {
        let later = self.after_fixes.iter().flat_map(|rest| &rest.workloads);
        self.roll.workloads.iter().chain(later)
    }
}

/// How each workload fares in each step that touches it, those after the stop too.
pub(crate) type Timeline = BTreeMap<Workload, WorkloadTimeline>;

pub(crate) struct WorkloadTimeline {
    /// Each step's index, and its verdict on the workload without what is accepted.
    pub(crate) steps: Vec<(usize, Verdict)>,
    /// Whether it is short of replicas from its last harm on.
    pub(crate) stays_short: bool,
    pub(crate) stake: Option<Stake>,
}

#[derive(Serialize)]
pub(crate) struct RollReport {
    #[serde(flatten)]
    pub(crate) verdicts: Verdicts,
    pub(crate) seconds: Seconds,
    pub(crate) steps: Vec<StepReport>,
    /// Worst first.
    pub(crate) workloads: Vec<WorkloadReport>,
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
    pub(crate) meanwhile: Vec<Unavailable>,
    /// The main cause of a verdict other than `Safe`, and what has it.
    #[serde(skip)]
    pub(crate) cause: Option<(Reason, String)>,
}

/// A workload that is down, or short of replicas, during one step.
#[derive(Clone, Serialize)]
pub(crate) struct Unavailable {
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
    #[serde(skip)]
    pub(crate) accepted: BTreeSet<Reason>,
    #[serde(skip)]
    pub(crate) unaccepted: Unaccepted,
}

/// What is left of a workload's harm without the accepted risks.
#[derive(Clone, Default)]
pub(crate) struct Unaccepted {
    pub(crate) outcome: Outcome,
    pub(crate) cause: Option<Cause>,
    /// `None` if none of its pods was on a drained node.
    pub(crate) stake: Option<Stake>,
}

#[derive(Clone)]
pub(crate) struct Cause {
    pub(crate) finding: Finding,
    /// The node in whose drain it arises, where that is known.
    pub(crate) node: Option<Text>,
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
    #[serde(skip)]
    pub(crate) is_accepted: bool,
    #[serde(skip)]
    pub(crate) stake: Option<Stake>,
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
