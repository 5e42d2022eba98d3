//! The fields of `plan`.

use serde::Serialize;

use crate::api::{Finding, Verdict};
use crate::assess::Assessment;
use crate::rolling::{self, Limit, PlanOptions, Seconds, report::Unavailable};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Plan<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a str>,
    max_unavailable: usize,
    in_place: bool,
    batches: Vec<Batch<'a>>,
    needs_action: Vec<HeldNode<'a>>,
    assumptions: &'static [&'static str],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Batch<'a> {
    nodes: &'a [&'a str],
    /// Without what is waived.
    verdict: Verdict,
    seconds: Seconds,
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
        options: PlanOptions,
        whole: &Assessment,
    ) -> Self {
        let batch = |batch: &'a rolling::Batch| Batch {
            nodes: &batch.nodes,
            verdict: batch.assessment.gate_verdict(),
            seconds: batch.seconds,
            meanwhile: &batch.meanwhile,
            limited_by: &batch.limited_by,
        };
        Self {
            cluster,
            max_unavailable: options.max_unavailable,
            in_place: options.in_place,
            batches: plan.batches.iter().map(batch).collect(),
            needs_action: plan
                .needs_action
                .iter()
                .map(|node| HeldNode::new(node, whole))
                .collect(),
            assumptions: plan.assumptions(),
        }
    }
}

impl<'a> HeldNode<'a> {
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
        }
    }
}
