//! The fields of `rehearse`.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::api::{Confidence, Effect, Finding, Reason, Workload};
use crate::assess::{Assessment, Problem, When};
use crate::cluster::Text;
use crate::rolling::report;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Rehearsal<'a> {
    cluster: Option<&'a str>,
    #[serde(flatten)]
    rehearsal: &'a report::Rehearsal,
    fix_first: Vec<Fix<'a>>,
    findings: Vec<NodeFinding<'a>>,
}

/// One cause that would stop the roll.
#[derive(Serialize)]
struct Fix<'a> {
    /// In the order in which the roll meets them.
    nodes: Vec<&'a Text>,
    /// `None` where the cause is the Node itself.
    #[serde(flatten)]
    workload: Option<&'a Workload>,
    confidence: Confidence,
    findings: Vec<&'a Finding>,
}

/// What concerns a node, and none of its pods.
#[derive(Serialize)]
struct NodeFinding<'a> {
    node: &'a str,
    #[serde(flatten)]
    finding: &'a Finding,
}

impl<'a> Rehearsal<'a> {
    pub(crate) fn new(
        cluster: Option<&'a str>,
        rehearsal: &'a report::Rehearsal,
        assessment: &'a Assessment,
    ) -> Self {
        let steps = rehearsal.step_of_each_node();
        let step_of = |node: &Text| steps.get(node.as_str()).copied();
        let mut fix_first = Vec::new();
        for problem in assessment
            .problems
            .iter()
            .filter(|it| it.effect == Effect::Stops)
        {
            // A risk that no roll showed is a problem, but there is nothing yet to fix.
            if problem.possible && problem.finding.reason != Reason::HarmPossible {
                continue;
            }
            let mut nodes = Vec::from_iter(&problem.nodes);
            nodes.sort_by_key(|node| step_of(node));
            fix_first.push(Fix {
                nodes,
                workload: Some(&problem.workload).filter(|it| it.kind != "Node"),
                confidence: if problem.possible || problem.is_likely {
                    Confidence::Likely
                } else {
                    Confidence::Certain
                },
                findings: causes(problem),
            });
        }
        fix_first.sort_by_key(|fix| fix.nodes.first().and_then(|node| step_of(node)));
        let harms = rehearsal.evidence.harms.iter();
        let of_nodes = harms.filter(|harm| {
            harm.subject.pod.is_none()
                && harm.when == When::Now
                && !harm.possible
                && !harm.finding.reason.blocks()
        });
        let mut findings = Vec::from_iter(of_nodes.map(|harm| NodeFinding {
            node: &harm.node,
            finding: &harm.finding,
        }));
        let mut told = BTreeSet::new();
        findings.retain(|it| told.insert((it.node, it.finding)));
        Self {
            cluster,
            rehearsal,
            fix_first,
            findings,
        }
    }
}

/// Where only another roll stops, what stops it comes before the finding that says so.
fn causes(problem: &Problem) -> Vec<&Finding> {
    let mut findings = Vec::from_iter(problem.findings());
    findings.sort_by_key(|finding| finding.reason == Reason::HarmPossible);
    findings
}
