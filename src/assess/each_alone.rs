//! Each node's answer, were it drained alone.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Assessment, Evidence, Policy};
use crate::api::{Finding, Summary};
use crate::forecast::{Disruption, Expiry, Forecaster, NodeForecast, Request};

pub(crate) struct NodeAssessment {
    pub(crate) node: String,
    pub(crate) drainer: Option<String>,
    /// Where the question is its expiry: when that is, and the nodes that go with it.
    pub(crate) expiry: Option<Arc<Expiry>>,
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
    each_with(forecaster, nodes, &[], disruption, policy)
}

/// As [`each_alone`], but a node that has one of the `expiries` goes with the others of that.
pub(crate) fn each_with<'a>(
    forecaster: &mut Forecaster<'a>,
    nodes: &[&str],
    expiries: &[Expiry],
    disruption: Disruption<'a>,
    policy: Policy,
) -> (Vec<NodeAssessment>, Evidence) {
    let mut expiry_of = HashMap::default();
    for expiry in expiries {
        let shared = Arc::new(expiry.clone());
        expiry_of.extend(
            expiry
                .nodes
                .iter()
                .map(|node| (node.as_str(), shared.clone())),
        );
    }
    // Each question is about a node's expiry if it has one, and is otherwise about the node.
    let (wanted, mut asked) = (HashSet::from_iter(nodes), HashSet::default());
    let mut questions = Vec::new();
    for &node in nodes {
        let expiry = expiry_of.get(node);
        if asked.insert(node) {
            asked.extend(expiry.iter().flat_map(|it| &it.nodes).map(|it| it.as_str()));
            questions.push((node, expiry));
        }
    }
    let (mut each, mut all) = (Vec::new(), Evidence::default());
    forecaster.answer_each(
        &questions,
        |forecaster, &(node, expiry)| {
            let mut forecasts = match expiry {
                Some(expiry) => forecaster.forecast(&Request::new(&expiry.nodes, disruption)),
                None => forecaster.forecast(&Request::new(&[node], disruption)),
            };
            forecasts.retain(|forecast| wanted.contains(&forecast.node.as_str()));
            Vec::from_iter(forecasts.into_iter().map(|it| assess(it, expiry, policy)))
        },
        |answers| {
            for (node, evidence) in answers {
                each.push(node);
                all.append(evidence);
            }
        },
    );
    (each, all)
}

fn assess(
    forecast: NodeForecast,
    expiry: Option<&Arc<Expiry>>,
    policy: Policy,
) -> (NodeAssessment, Evidence) {
    let evidence = Evidence::of_forecasts([&forecast]);
    let node = NodeAssessment {
        node: forecast.node,
        drainer: forecast.drainer,
        expiry: expiry.cloned(),
        summary: Summary::of(&forecast.pods),
        findings: forecast.findings,
        assessment: Assessment {
            notes: Vec::new(),
            ..evidence.judge(policy)
        },
    };
    (node, evidence)
}
