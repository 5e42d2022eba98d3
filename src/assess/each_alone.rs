//! Each node's answer, were it drained alone.

use super::{Assessment, Evidence, Policy};
use crate::api::{Finding, Summary};
use crate::forecast::{Disruption, Forecaster, NodeForecast, Request};

pub(crate) struct NodeAssessment {
    pub(crate) node: String,
    pub(crate) drainer: Option<String>,
    pub(crate) summary: Summary,
    /// What concerns the node, and none of its pods.
    pub(crate) findings: Vec<Finding>,
    pub(crate) assessment: Assessment,
}

/// Also gives the evidence of all of them, for an answer about the whole.
pub(crate) fn each_alone<'a>(
    forecaster: &mut Forecaster<'a>,
    nodes: &[&str],
    disruption: Disruption<'a>,
    policy: Policy,
) -> (Vec<NodeAssessment>, Evidence) {
    let (mut each, mut all) = (Vec::new(), Evidence::default());
    for node in nodes.chunks(1) {
        for forecast in forecaster.forecast(&Request::new(node, disruption)) {
            let evidence = Evidence::of_forecasts([&forecast]);
            let NodeForecast {
                node,
                drainer,
                findings,
                pods,
                ..
            } = forecast;
            each.push(NodeAssessment {
                node,
                drainer,
                summary: Summary::of(&pods),
                findings,
                assessment: Assessment {
                    notes: Vec::new(),
                    ..evidence.judge(policy)
                },
            });
            all.append(evidence);
        }
    }
    (each, all)
}
