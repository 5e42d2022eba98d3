//! The fields of `nodes`.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::api::{Finding, Gap, Reason, Summary, Verdict};
use crate::assess::NodeAssessment;
use crate::forecast::Expiry;

#[derive(Serialize)]
pub(crate) struct Nodes<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a str>,
    nodes: Vec<Node<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Node<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    drainer: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expiry: Option<&'a Expiry>,
    verdict: Verdict,
    gate_verdict: Verdict,
    finishes: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pod: Option<String>,
    summary: Summary,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    findings: &'a [Finding],
    gaps: &'a BTreeSet<Gap>,
}

impl<'a> Nodes<'a> {
    pub(crate) fn new(cluster: Option<&'a str>, nodes: &'a [NodeAssessment]) -> Self {
        let node = |node: &'a NodeAssessment| {
            let assessment = &node.assessment;
            let main = assessment.main_problem();
            Node {
                name: &node.node,
                drainer: node.drainer.as_deref(),
                expiry: node.expiry.as_deref(),
                verdict: assessment.verdict(),
                gate_verdict: assessment.gate_verdict(),
                finishes: assessment.finishes(),
                reason: main.map(|problem| problem.finding.reason),
                pod: main.and_then(|problem| problem.first_pod()),
                summary: node.summary,
                findings: &node.findings,
                gaps: &assessment.gaps,
            }
        };
        let nodes = nodes.iter().map(node).collect();
        Self { cluster, nodes }
    }
}
