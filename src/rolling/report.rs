//! What a rehearsal finds beside its problems. `docs/reference/json.md` describes each field.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Seconds;
use super::times::Times;
use crate::api::{Confidence, Effect, Finding, Reason, Verdict, Workload};
use crate::assess::{Evidence, Harm};
use crate::cluster::{Key, Text, Time};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Rehearsal {
    /// `auto` where the pools have several.
    pub(crate) drainer: String,
    /// Of `stops_at`, and of the workloads that are not listed.
    pub(crate) confidence: Confidence,
    pub(crate) stops_at: Option<Text>,
    /// What the drainer does where it stops, and after how long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) after_stop: Option<String>,
    pub(crate) pools: Vec<PoolReport>,
    /// Up to where it stops.
    #[serde(flatten)]
    pub(crate) roll: RollReport,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) after_fixes: Option<AfterFixes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) room_needed: Option<RoomNeeded>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) room_left: Option<RoomLeft>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) depends_on: Vec<Dependence>,
    pub(crate) assumptions: Vec<String>,
    #[serde(skip)]
    pub(crate) times: Times,
    #[serde(skip)]
    pub(crate) evidence: Evidence,
}

impl Rehearsal {
    /// Those after the stop too.
    pub(crate) fn steps(&self) -> impl Iterator<Item = &StepReport> {
        let later = self.after_fixes.iter().flat_map(|it| &it.rest.steps);
        self.roll.steps.iter().chain(later)
    }

    pub(super) fn steps_mut(&mut self) -> impl Iterator<Item = &mut StepReport> {
        let later = self
            .after_fixes
            .iter_mut()
            .flat_map(|it| &mut it.rest.steps);
        self.roll.steps.iter_mut().chain(later)
    }

    /// Of all its steps.
    pub(crate) fn seconds(&self) -> Seconds {
        let whole = self.after_fixes.as_ref().map_or(&self.roll, |it| &it.rest);
        whole.seconds
    }

    /// The index of the step in which each node is drained.
    pub(crate) fn step_of_each_node(&self) -> BTreeMap<&str, usize> {
        let steps = self.steps().enumerate();
        steps
            .flat_map(|(index, step)| step.nodes.iter().map(move |node| (node.as_str(), index)))
            .collect()
    }
}

/// For a roll that stops: its other steps and the harm that they add, and the verdict and the time
/// of it all.
#[derive(Serialize)]
pub(crate) struct AfterFixes {
    pub(crate) verdict: Verdict,
    #[serde(flatten)]
    pub(crate) rest: RollReport,
}

#[derive(Serialize)]
pub(crate) struct RollReport {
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
#[serde(rename_all = "camelCase")]
pub(crate) struct StepReport {
    pub(crate) nodes: Vec<Text>,
    pub(crate) added: Vec<Text>,
    pub(crate) verdict: Verdict,
    /// For a plan's batch: without what is waived.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) gate_verdict: Option<Verdict>,
    pub(crate) seconds: Seconds,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) starts_at: Option<Between>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) meanwhile: Vec<Unavailable>,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Between {
    pub(crate) earliest: Time,
    pub(crate) latest: Time,
}

impl Between {
    pub(super) fn later(self, seconds: Seconds) -> Self {
        let after = |time: Time, seconds: i64| time.later(seconds.try_into().unwrap_or(0));
        Self {
            earliest: after(self.earliest, seconds.least),
            latest: after(self.latest, seconds.most),
        }
    }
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
    pub(crate) verdict: Verdict,
    pub(crate) confidence: Confidence,
    /// The node whose drain does the worst to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) node: Option<Text>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) disposable: bool,
    /// The one behind its verdict is first.
    pub(crate) findings: Vec<Finding>,
}

impl WorkloadReport {
    /// The workload's report, which is added if it has none yet.
    pub(super) fn within<'r>(
        reports: &'r mut BTreeMap<Workload, Self>,
        workload: &Workload,
    ) -> &'r mut Self {
        reports.entry(workload.clone()).or_insert_with(|| Self {
            workload: workload.clone(),
            evictions: 0,
            outcome: Outcome::default(),
            verdict: Verdict::Safe,
            confidence: Confidence::Certain,
            node: None,
            disposable: false,
            findings: Vec::new(),
        })
    }

    /// The first of its worst harms leads.
    pub(super) fn add(&mut self, harm: &Harm) {
        if harm.verdict() > self.verdict {
            (self.verdict, self.node) = (harm.verdict(), Some(harm.node.clone()));
            self.disposable = harm.subject.is_disposable;
            self.findings
                .retain(|known| known.reason != harm.finding.reason);
            self.findings.insert(0, harm.finding.clone());
        }
    }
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

/// What is free at the tightest step once its pods have moved, on the nodes that can take them.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RoomLeft {
    /// Counted from 1.
    pub(crate) step: usize,
    pub(crate) cpu_millis: i64,
    pub(crate) memory_bytes: i64,
    pub(crate) pod_slots: i64,
    pub(crate) open_nodes: usize,
    /// The one that has the least room, unless all the step's pods can go to the same nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) workload: Option<Workload>,
    /// Of the resource that is scarcest there.
    #[serde(skip)]
    pub(super) free_share: f64,
}

/// Something without which the roll would not get through.
#[derive(Serialize)]
pub(crate) struct Dependence {
    #[serde(flatten)]
    pub(crate) needs: Needs,
    pub(crate) message: String,
    pub(crate) otherwise: Trouble,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
pub(crate) enum Needs {
    /// Each has the nodes of each step.
    Order {
        finishes_in: Vec<Vec<Text>>,
        stops_in: Vec<Vec<Text>>,
    },
    /// A node that a plan leaves out can go once the batches have.
    Batches,
    Loss {
        casualties: Vec<Casualty>,
    },
    Uncordon {
        nodes: Vec<Text>,
    },
}

/// A workload that stops a roll, or that the roll strands.
#[derive(Serialize)]
pub(crate) struct Trouble {
    pub(crate) effect: Effect,
    #[serde(flatten)]
    pub(crate) workload: Workload,
    pub(crate) node: Text,
    pub(crate) reason: Reason,
    pub(crate) message: String,
}

/// A workload whose pods give up their room in a roll.
#[derive(Clone, Serialize)]
pub(crate) struct Casualty {
    #[serde(flatten)]
    pub(crate) workload: Workload,
    pub(crate) fate: CasualtyFate,
    /// The node whose drain does it.
    pub(crate) node: Text,
    #[serde(skip)]
    pub(super) pods: Vec<Key>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub(crate) enum CasualtyFate {
    Lost,
    Preempted,
    Stranded,
}
