//! Sorts nodes into batches, none of which does worse than its nodes do alone.

use std::collections::BTreeMap;

use serde::Serialize;

use super::batches;
use crate::api::{Fate, Finding, PodReport, Verdict};
use crate::cluster::Snapshot;
use crate::forecast::{Forecaster, NodeForecast, NodeOutline, etcd_quorum_loss};

const CONTROL_PLANE_LABELS: [&str; 3] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/etcd",
];

pub(crate) struct Plan<'a> {
    /// In the order in which to drain them.
    pub(crate) batches: Vec<Batch<'a>>,
    /// Worst first.
    pub(crate) needs_action: Vec<HeldNode<'a>>,
    /// Whether the first batches are control-plane nodes, one in each.
    pub(crate) has_control_plane: bool,
}

#[derive(Serialize)]
pub(crate) struct Batch<'a> {
    pub(crate) nodes: Vec<&'a str>,
    /// As `--fail-on` sees it: without the fates of disposable pods.
    pub(crate) verdict: Verdict,
    /// The node that gives the batch its verdict.
    #[serde(skip)]
    pub(crate) worst: Option<&'a NodeOutline>,
}

/// A node that is in no batch, because its drain would lose, strand or block these pods, or
/// cost etcd its quorum.
#[derive(Serialize)]
pub(crate) struct HeldNode<'a> {
    pub(crate) name: &'a str,
    pub(crate) verdict: Verdict,
    pub(crate) pods: Vec<HeldPod>,
}

#[derive(Serialize)]
pub(crate) struct HeldPod {
    pub(crate) namespace: String,
    pub(crate) name: String,
    #[serde(flatten)]
    pub(crate) finding: Option<Finding>,
}

/// `alone` holds, for each node to plan, the outline of draining only that node.
pub(crate) fn plan<'a>(
    forecaster: &mut Forecaster,
    snapshot: &Snapshot,
    alone: &'a [NodeOutline],
    max_unavailable: usize,
) -> Plan<'a> {
    let mut planner = Planner {
        forecaster,
        disrupted_alone: BTreeMap::new(),
    };
    planner.plan(snapshot, alone, max_unavailable)
}

struct Planner<'f, 'a> {
    forecaster: &'f mut Forecaster<'a>,
    /// For the nodes that are disruptive alone, how many of their pods make them so.
    disrupted_alone: BTreeMap<String, usize>,
}

impl Planner<'_, '_> {
    fn plan<'a>(
        &mut self,
        snapshot: &Snapshot,
        alone: &'a [NodeOutline],
        max_unavailable: usize,
    ) -> Plan<'a> {
        let (mut needs_action, mut control_plane, mut workers) =
            (Vec::new(), Vec::new(), Vec::new());
        for node in alone {
            let mut pods = Vec::from_iter(etcd_member_that_holds(snapshot, &node.node));
            pods.extend(self.pods_that_hold(node));
            let labels = snapshot
                .node_id(&node.node)
                .map(|id| &snapshot.nodes()[id].meta.labels);
            if !pods.is_empty() {
                needs_action.push(HeldNode {
                    name: &node.node,
                    verdict: node.verdict,
                    pods,
                });
            } else if labels
                .is_some_and(|labels| CONTROL_PLANE_LABELS.iter().any(|role| labels.has(role)))
            {
                control_plane.push(vec![node]);
            } else {
                workers.push(node);
            }
        }
        needs_action.sort_by_key(|node| std::cmp::Reverse(node.verdict));

        let packed = batches::pack(&workers, max_unavailable, |batch| self.trial(batch));
        Plan {
            has_control_plane: !control_plane.is_empty(),
            batches: control_plane
                .into_iter()
                .chain(packed)
                .map(Batch::of)
                .collect(),
            needs_action,
        }
    }

    /// The pods that the node's drain would lose, strand or never get rid of.
    fn pods_that_hold(&mut self, node: &NodeOutline) -> Vec<HeldPod> {
        if node.summary.lost + node.summary.stranded + node.summary.blocked == 0 {
            return Vec::new();
        }
        let holds = |pod: &PodReport| {
            pod.eviction.stops_drain()
                || (!pod.disposable && matches!(pod.fate, Fate::Lost | Fate::Stranded))
        };
        let pods = self
            .forecaster
            .drain(&[&node.node])
            .into_iter()
            .flat_map(|forecast| forecast.pods);
        let held = |pod: PodReport| HeldPod {
            finding: pod.main_finding().cloned(),
            namespace: pod.namespace,
            name: pod.name,
        };
        pods.filter(holds).map(held).collect()
    }

    /// For each node, whether it does no worse in the batch than alone.
    fn trial(&mut self, batch: &[&NodeOutline]) -> Vec<bool> {
        let mut names: Vec<&str> = batch.iter().map(|node| node.node.as_str()).collect();
        names.sort_unstable();
        // Forecasts come in name order.
        let place = |node: &NodeOutline| names.partition_point(|name| *name < node.node.as_str());

        let together = self.forecaster.outline(&names);
        let fine: Vec<bool> = batch
            .iter()
            .map(|alone| is_no_worse(&together[place(alone)], alone))
            .collect();
        if fine.contains(&false)
            || batch
                .iter()
                .all(|node| node.verdict_ignoring_disposable < Verdict::Disruptive)
        {
            return fine;
        }

        // A verdict that was Disruptive already hides a further outage, so look at the pods.
        let together = self.forecaster.drain(&names);
        let disrupts_no_more = |alone: &&NodeOutline| match disrupted_pods(&together[place(alone)])
        {
            0 => true,
            pods => pods <= self.disrupted_alone(&alone.node),
        };
        batch.iter().map(disrupts_no_more).collect()
    }

    fn disrupted_alone(&mut self, node: &str) -> usize {
        let count = || {
            self.forecaster
                .drain(&[node])
                .iter()
                .map(disrupted_pods)
                .sum()
        };
        *self
            .disrupted_alone
            .entry(node.to_owned())
            .or_insert_with(count)
    }
}

/// The node's etcd member, if the quorum needs it.
fn etcd_member_that_holds(snapshot: &Snapshot, node: &str) -> Option<HeldPod> {
    let loss = etcd_quorum_loss(snapshot, &[snapshot.node_id(node)?])?;
    let pod = loss.members[0].1.map(|id| &snapshot.pods()[id].meta);
    Some(HeldPod {
        namespace: pod.map_or("", |pod| &pod.namespace).to_owned(),
        name: pod.map_or("etcd", |pod| &pod.name).to_owned(),
        finding: Some(loss.finding),
    })
}

fn is_no_worse(together: &NodeOutline, alone: &NodeOutline) -> bool {
    let harm = |NodeOutline { summary, .. }: &NodeOutline| {
        [
            summary.lost,
            summary.stranded,
            summary.returns,
            summary.blocked,
        ]
    };
    together.verdict_ignoring_disposable <= alone.verdict_ignoring_disposable
        && harm(together)
            .into_iter()
            .zip(harm(alone))
            .all(|(together, alone)| together <= alone)
}

fn disrupted_pods(forecast: &NodeForecast) -> usize {
    forecast
        .pods
        .iter()
        .filter(|pod| !pod.disposable && pod.verdict() >= Verdict::Disruptive)
        .count()
}

impl<'a> Batch<'a> {
    fn of(mut nodes: Vec<&'a NodeOutline>) -> Self {
        nodes.sort_unstable_by_key(|node| &node.node);
        let worst = nodes
            .iter()
            .rev()
            .max_by_key(|node| (node.verdict_ignoring_disposable, node.verdict));
        Self {
            verdict: worst.map_or(Verdict::Safe, |node| node.verdict_ignoring_disposable),
            worst: worst.copied(),
            nodes: nodes.iter().map(|node| node.node.as_str()).collect(),
        }
    }
}
