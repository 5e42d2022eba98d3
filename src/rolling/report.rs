//! What a rehearsal finds beside its problems. `docs/upgrades.md` describes each field.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Seconds;
use crate::api::{Confidence, Finding, Verdict, Workload};
use crate::assess::{Evidence, Harm};
use crate::cluster::{Text, Time};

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
    pub(crate) assumptions: Vec<String>,
    #[serde(skip)]
    pub(crate) evidence: Evidence,
}

impl Rehearsal {
    /// Those after the stop too.
    pub(crate) fn steps(&self) -> impl Iterator<Item = &StepReport> {
        let later = self.after_fixes.iter().flat_map(|it| &it.rest.steps);
        self.roll.steps.iter().chain(later)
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
