//! Sorts nodes into batches, none of which does worse than its nodes do alone, and then rehearses
//! those in turn.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::report::{StepReport, Timeline, Unavailable};
use super::schedule::Schedule;
use super::trial::{Limit, Trials};
use super::{Baseline, Seconds, Workload, batches, rehearsal};
use crate::api::{Fate, Finding, PodReport, Reason, Verdict};
use crate::cluster::{Node, Snapshot};
use crate::forecast::{Drainer, DrainerChoice, Forecaster, NodeOutline, OldNode, etcd_quorum_loss};

#[derive(Clone, Copy)]
pub(crate) struct PlanOptions<'a> {
    pub(crate) max_unavailable: usize,
    /// Whether pods may wait for their node to come back.
    pub(crate) in_place: bool,
    pub(crate) drainer: DrainerChoice<'a>,
}

pub(crate) struct Plan<'a> {
    /// In the order in which to drain them.
    pub(crate) batches: Vec<Batch<'a>>,
    /// Worst first.
    pub(crate) needs_action: Vec<HeldNode<'a>>,
    /// Whether the first batches are control-plane nodes, one in each.
    pub(crate) has_control_plane: bool,
    pub(crate) timeline: Timeline,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Batch<'a> {
    pub(crate) nodes: Vec<&'a str>,
    /// As `--fail-on` sees it: without the fates of disposable pods.
    pub(crate) verdict: Verdict,
    pub(crate) seconds: Seconds,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) meanwhile: Vec<Unavailable>,
    /// Why it has fewer nodes than it may, although more are left.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) limited_by: Option<Limit<'a>>,
    #[serde(skip)]
    pub(crate) cause: BatchCause<'a>,
}

/// What gives a batch its verdict.
pub(crate) enum BatchCause<'a> {
    /// This node has it alone too.
    Node(&'a NodeOutline),
    /// It comes of what earlier batches moved.
    Earlier(Reason, String),
}

/// A node that is in no batch, because its drain would lose, strand or block these pods, or
/// cost etcd its quorum.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HeldNode<'a> {
    pub(crate) name: &'a str,
    pub(crate) verdict: Verdict,
    pub(crate) pods: Vec<HeldPod>,
    /// Whether its pods only want their node back, so that `--in-place` would batch it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) only_waits: bool,
}

/// It has no namespace where the cause is the node's own.
#[derive(Serialize)]
pub(crate) struct HeldPod {
    pub(crate) namespace: String,
    pub(crate) name: String,
    #[serde(flatten)]
    pub(crate) finding: Option<Finding>,
    /// Set if it is only stranded, by something that its node's return may end.
    #[serde(skip)]
    waits: Option<Workload>,
}

/// `alone` holds, for each node to plan, the outline of draining only that node.
pub(crate) fn plan<'a, 'f>(
    baseline: &Baseline<'f>,
    forecaster: &mut Forecaster<'f>,
    alone: &'a [NodeOutline],
    options: PlanOptions<'f>,
) -> Plan<'a> {
    let mut planner = Planner {
        baseline,
        options,
        trials: Trials::new(forecaster, baseline.snapshot, options.drainer),
    };
    let mut held: BTreeMap<_, _> = (alone.iter())
        .filter_map(|node| Some((node.node.as_str(), planner.held(node)?)))
        .collect();
    let is_free = |node: &str, held: &BTreeMap<&str, HeldNode>| {
        (held.get(node)).is_none_or(|held| options.in_place && held.only_waits)
    };
    let (batches, timeline) = loop {
        let free = alone.iter().filter(|node| is_free(&node.node, &held));
        let (batches, timeline) = planner.batches(free.collect());
        // Only the rehearsal shows whether a pod that waits does come back with its node.
        let mut is_settled = true;
        for batch in &batches {
            let stays_down = |pod: &HeldPod| {
                let mut waiting = batch.meanwhile.iter();
                waiting.any(|each| !each.recovers && Some(&each.workload) == pod.waits.as_ref())
            };
            for name in &batch.nodes {
                if let Some(node) = held
                    .get_mut(name)
                    .filter(|node| node.pods.iter().any(stays_down))
                {
                    (node.only_waits, is_settled) = (false, false);
                }
            }
        }
        if is_settled {
            break (batches, timeline);
        }
    };
    held.retain(|_, node| !(options.in_place && node.only_waits));
    let mut needs_action = Vec::from_iter(held.into_values());
    needs_action.sort_by_key(|node| Reverse(node.verdict));
    Plan {
        has_control_plane: (batches.first())
            .is_some_and(|first| planner.node(first.nodes[0]).is_control_plane()),
        batches,
        needs_action,
        timeline,
    }
}

struct Planner<'p, 'f> {
    baseline: &'p Baseline<'f>,
    options: PlanOptions<'f>,
    trials: Trials<'p, 'f>,
}

impl<'f> Planner<'_, 'f> {
    fn node(&self, name: &str) -> &'f Node {
        (self.baseline.snapshot.get("", name)).expect("an outline is of a node that exists")
    }

    fn drainer(&self, node: &str) -> &'f Drainer {
        (self.baseline.rules.drainers).for_node(self.options.drainer, self.node(node))
    }

    /// What the node's drain would lose, strand or never get rid of, if anything.
    fn held<'a>(&mut self, node: &'a NodeOutline) -> Option<HeldNode<'a>> {
        let mut pods = Vec::from_iter(etcd_member_that_holds(self.baseline.snapshot, &node.node));
        let is_grave = |finding: &&Finding| {
            Verdict::of_nodes(std::slice::from_ref(finding)) >= Verdict::Blocked
        };
        pods.extend(
            node.findings
                .iter()
                .filter(is_grave)
                .map(|finding| HeldPod {
                    namespace: String::new(),
                    name: node.node.clone(),
                    finding: Some(finding.clone()),
                    waits: None,
                }),
        );
        let summary = &node.summary;
        if summary.lost + summary.stranded + summary.blocked > 0 || node.verdict == Verdict::Lossy {
            let alone = self.trials.forecast(&[&node.node]).into_iter();
            let mut rows = Vec::from_iter(alone.flat_map(|forecast| forecast.pods));
            rows.sort_by_cached_key(|row| Reverse(row.unaccepted().stake()));
            pods.extend(rows.iter().filter_map(HeldPod::of));
        }
        let comes_back = self.drainer(&node.node).old_node == OldNode::Returns;
        (!pods.is_empty()).then(|| HeldNode {
            name: &node.node,
            verdict: node.verdict,
            only_waits: comes_back && pods.iter().all(|pod| pod.waits.is_some()),
            pods,
        })
    }

    fn batches<'a>(&mut self, nodes: Vec<&'a NodeOutline>) -> (Vec<Batch<'a>>, Timeline) {
        let most = self.options.max_unavailable;
        let (control_plane, workers): (Vec<_>, Vec<_>) =
            (nodes.into_iter()).partition(|node| self.node(&node.node).is_control_plane());
        let is_alone = most > 1 && control_plane.len() + workers.len() > 1;
        let one_by_one = control_plane.into_iter();
        let mut packed = Vec::from_iter(
            one_by_one.map(|node| (vec![node], is_alone.then(Limit::control_plane))),
        );
        let mut by_drainer: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for node in workers {
            by_drainer.entry(&node.drainer).or_default().push(node);
        }
        for workers in by_drainer.into_values() {
            let batches = batches::pack(&workers, most, |batch| self.trials.fares_as_alone(batch));
            for (index, batch) in batches.iter().enumerate() {
                let next = batches.get(index + 1).filter(|_| batch.len() < most);
                packed.push((
                    batch.clone(),
                    next.map(|next| self.trials.limit(batch, next[0])),
                ));
            }
        }
        (packed.iter_mut()).for_each(|(batch, _)| batch.sort_unstable_by_key(|node| &node.node));

        let schedule = Schedule::of_batches(packed.iter().map(|(batch, _)| {
            let nodes = batch.iter().map(|node| self.node(&node.node));
            (self.drainer(&batch[0].node), nodes.collect())
        }));
        let (rehearsed, ..) = rehearsal::play(self.baseline, &schedule);
        let steps = packed.into_iter().zip(rehearsed.steps());
        let batches = steps.map(|((nodes, limit), step)| Batch::new(&nodes, limit, step.clone()));
        (batches.collect(), rehearsed.timeline)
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
        waits: None,
    })
}

impl HeldPod {
    fn of(row: &PodReport) -> Option<Self> {
        let row = row.unaccepted();
        let is_harmed =
            matches!(row.fate, Fate::Lost | Fate::Stranded) || row.verdict() == Verdict::Lossy;
        let finds_no_node = [
            Reason::Unschedulable,
            Reason::EarlierOrdinalNotReady,
            Reason::SchedulerRetriesLate,
        ]
        .into_iter()
        .any(|reason| row.has_finding(reason));
        let waits = finds_no_node && row.verdict() == Verdict::Disruptive;
        (row.eviction.stops_drain() || (is_harmed && !row.disposable)).then(|| Self {
            finding: row.main_finding().cloned(),
            waits: waits.then(|| Workload::of_row(&row)),
            namespace: row.namespace.clone(),
            name: row.name.clone(),
        })
    }
}

impl<'a> Batch<'a> {
    fn new(nodes: &[&'a NodeOutline], limited_by: Option<Limit<'a>>, step: StepReport) -> Self {
        let by_verdict = |node: &&&NodeOutline| (node.gate_verdict, node.verdict);
        let worst = *(nodes.iter().rev().max_by_key(by_verdict)).expect("no batch is empty");
        let (alone, in_turn) = (worst.gate_verdict, step.verdicts.at_gate);
        Self {
            nodes: nodes.iter().map(|node| node.node.as_str()).collect(),
            verdict: alone.max(in_turn),
            seconds: step.seconds,
            meanwhile: step.meanwhile,
            limited_by,
            cause: match step.cause {
                Some((reason, subject)) if in_turn > alone => BatchCause::Earlier(reason, subject),
                _ => BatchCause::Node(worst),
            },
        }
    }
}
