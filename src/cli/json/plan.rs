//! The fields of `plan`.

use serde::{Deserialize, Serialize};

use crate::api::{Finding, Trigger, Verdict};
use crate::assess::Assessment;
use crate::cluster::Time;
use crate::forecast::OldNode;
use crate::rolling::report::{Between, Dependence, RoomLeft, RoomNeeded, StepReport, Unavailable};
use crate::rolling::{self, Limit, Seconds};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Plan<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a str>,
    max_unavailable: usize,
    #[serde(flatten)]
    terms: &'a Terms,
    seconds: Seconds,
    batches: Vec<Batch<'a>>,
    needs_action: Vec<HeldNode<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    cordoned: &'a [&'a str],
    #[serde(skip_serializing_if = "Option::is_none")]
    room_left: &'a Option<RoomLeft>,
    #[serde(skip_serializing_if = "Option::is_none")]
    room_needed: &'a Option<RoomNeeded>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    depends_on: &'a [Dependence],
    assumptions: &'static [&'static str],
}

/// The flags that a plan was made with, which `rehearse --plan` reads back.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Terms {
    pub(crate) in_place: bool,
    /// Empty for every node. Named nodes have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) selector: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) drainer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) trigger: Option<Trigger>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) old_node: Option<OldNode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) node_seconds: Option<i64>,
}

/// What `rehearse --plan` adds to a rehearsal.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Followed<'a, T> {
    #[serde(flatten)]
    rehearsal: T,
    needs_action: Vec<HeldNode<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    cordoned: &'a [&'a str],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    no_longer_fit: &'a [&'a str],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    unplanned: &'a [&'a str],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Batch<'a> {
    nodes: &'a [&'a str],
    /// Without what is waived.
    verdict: Verdict,
    seconds: Seconds,
    #[serde(skip_serializing_if = "Option::is_none")]
    starts_at: Option<Between>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    meanwhile: &'a [Unavailable],
    #[serde(skip_serializing_if = "Option::is_none")]
    limited_by: &'a Option<Limit<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HeldNode<'a> {
    name: &'a str,
    verdict: Verdict,
    pods: Vec<HeldPod<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    only_waits: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cleared: bool,
}

/// Where the cause is no pod's, this names the Node or the claim that has it.
#[derive(Serialize)]
struct HeldPod<'a> {
    namespace: &'a str,
    name: &'a str,
    #[serde(flatten)]
    finding: Finding,
}

impl<'a> Plan<'a> {
    pub(crate) fn new(
        cluster: Option<&'a str>,
        plan: &'a rolling::Plan,
        max_unavailable: usize,
        terms: &'a Terms,
        whole: &Assessment,
    ) -> Self {
        let batch = |(batch, step): (&'a rolling::Batch, &'a StepReport)| Batch {
            nodes: &batch.nodes,
            verdict: batch.assessment.gate_verdict(),
            seconds: step.seconds,
            starts_at: step.starts_at,
            meanwhile: &step.meanwhile,
            limited_by: &batch.limited_by,
        };
        let rehearsal = &plan.rehearsal;
        Self {
            cluster,
            max_unavailable,
            terms,
            seconds: rehearsal.seconds(),
            batches: plan.steps().map(batch).collect(),
            needs_action: HeldNode::all(plan, whole),
            cordoned: &plan.cordoned,
            room_left: &rehearsal.room_left,
            room_needed: &rehearsal.room_needed,
            depends_on: &rehearsal.depends_on,
            assumptions: plan.assumptions(),
        }
    }
}

impl<'a, T> Followed<'a, T> {
    pub(crate) fn new(
        rehearsal: T,
        plan: &'a rolling::Plan,
        unplanned: &'a [&'a str],
        whole: &Assessment,
    ) -> Self {
        Self {
            rehearsal,
            needs_action: HeldNode::all(plan, whole),
            cordoned: &plan.cordoned,
            no_longer_fit: &plan.no_longer_fit,
            unplanned,
        }
    }
}

impl<'a> HeldNode<'a> {
    fn all(plan: &'a rolling::Plan, whole: &Assessment) -> Vec<Self> {
        let nodes = plan.needs_action.iter();
        nodes.map(|node| Self::new(node, whole)).collect()
    }

    fn new(node: &'a rolling::HeldNode, whole: &Assessment) -> Self {
        let mut pods = Vec::new();
        for problem in &node.problems {
            let (workload, mut finding) = (&problem.workload, problem.finding.clone());
            whole.advise(workload, &mut finding);
            let own_name = problem.pods.is_empty().then_some(&workload.name);
            pods.extend(problem.pods.iter().chain(own_name).map(|name| HeldPod {
                namespace: &workload.namespace,
                name,
                finding: finding.clone(),
            }));
        }
        Self {
            name: &node.alone.node,
            verdict: node.alone.assessment.verdict(),
            pods,
            only_waits: node.only_waits,
            cleared: node.is_cleared(),
        }
    }
}
