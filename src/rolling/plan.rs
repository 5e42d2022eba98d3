//! Sorts nodes into batches, none of which does worse than its nodes do alone, and then rehearses
//! those in turn.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::report::{Rehearsal, Unavailable};
use super::schedule::Schedule;
use super::trial::{Limit, Trials};
use super::{Baseline, Seconds, batches, rehearsal};
use crate::api::{Effect, Finding, Reason, Workload};
use crate::assess::{Assessment, Evidence, NodeAssessment, Policy, Problem};
use crate::cluster::Node;
use crate::forecast::{Disruption, Drainer, DrainerChoice, Forecaster, OldNode};

const ASSUMPTIONS: [&str; 3] = [
    "Before the next batch, every node of this one is uncordoned and Ready, or replaced by an \
     equal node, and every evicted pod's replacement is Ready.",
    "The batches were rehearsed in turn. The scheduler may choose other nodes, so gate each batch \
     with `forecast --fail-on` when its turn comes.",
    "Control-plane nodes go first and one at a time, since their static pods go down with them.",
];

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
    has_control_plane: bool,
    /// Of the batches in turn, and of the nodes that are in none.
    pub(crate) evidence: Evidence,
}

impl Plan<'_> {
    pub(crate) fn assumptions(&self) -> &'static [&'static str] {
        &ASSUMPTIONS[..if self.has_control_plane { 3 } else { 2 }]
    }
}

pub(crate) struct Batch<'a> {
    pub(crate) nodes: Vec<&'a str>,
    /// Of its nodes alone, and after what earlier batches moved.
    pub(crate) assessment: Assessment,
    pub(crate) seconds: Seconds,
    pub(crate) meanwhile: Vec<Unavailable>,
    /// Why it has fewer nodes than it may, although more are left.
    pub(crate) limited_by: Option<Limit<'a>>,
}

/// A node that is in no batch, because its drain would not finish, or would lose or strand a pod.
pub(crate) struct HeldNode<'a> {
    pub(crate) alone: &'a NodeAssessment,
    /// The problems that hold it back.
    pub(crate) problems: Vec<&'a Problem>,
    /// Whether its pods only want their node back, so that `--in-place` would batch it.
    pub(crate) only_waits: bool,
}

type Packed<'a> = Vec<(Vec<&'a NodeAssessment>, Option<Limit<'a>>)>;

/// `alone` and `evidence` are of each node to plan, were it drained alone.
pub(crate) fn plan<'a, 'f>(
    baseline: &Baseline<'f>,
    forecaster: &mut Forecaster<'f>,
    (alone, mut evidence): (&'a [NodeAssessment], Evidence),
    policy: Policy,
    options: PlanOptions<'f>,
) -> Plan<'a> {
    let drain = Disruption::Drain(options.drainer);
    let mut planner = Planner {
        baseline,
        options,
        trials: Trials {
            forecaster,
            drain,
            policy,
        },
    };
    let held = alone
        .iter()
        .filter_map(|node| Some((node.node.as_str(), planner.held(node)?)));
    let mut held = BTreeMap::from_iter(held);
    let may_wait = |node: &HeldNode| options.in_place && node.only_waits;
    let (packed, rehearsed) = loop {
        let free = alone
            .iter()
            .filter(|node| held.get(node.node.as_str()).is_none_or(may_wait));
        let packed = planner.pack(free.collect());
        let rehearsed = planner.rehearse(&packed);
        if !hold_nodes_that_do_not_recover(&mut held, &rehearsed) {
            break (packed, rehearsed);
        }
    };
    let mut needs_action = Vec::from_iter(held.into_values().filter(|node| !may_wait(node)));
    needs_action.sort_by_key(|node| Reverse(node.alone.assessment.verdict()));

    let steps = Vec::from_iter(rehearsed.steps().cloned());
    evidence.append(rehearsed.evidence);
    let by_node = evidence.by_node();
    let batches = packed
        .into_iter()
        .zip(steps)
        .map(|((nodes, limited_by), step)| {
            let nodes = Vec::from_iter(nodes.iter().map(|node| node.node.as_str()));
            let harms = nodes.iter().filter_map(|node| by_node.get(node)).flatten();
            Batch {
                assessment: evidence.with_only(harms.copied()).judge(policy),
                nodes,
                seconds: step.seconds,
                meanwhile: step.meanwhile,
                limited_by,
            }
        });
    let batches = Vec::from_iter(batches);
    for node in &needs_action {
        if !node.problems.iter().any(|problem| problem.stops_drain()) {
            evidence.add_node(&node.alone.node, &[node.left_out()]);
        }
    }
    let first = batches.first().map(|batch| planner.node(batch.nodes[0]));
    Plan {
        has_control_plane: first.is_some_and(Node::is_control_plane),
        batches,
        needs_action,
        evidence,
    }
}

/// Only the rehearsal shows whether a pod that waits does come back with its node. Says whether
/// one does not.
fn hold_nodes_that_do_not_recover(
    held: &mut BTreeMap<&str, HeldNode>,
    rehearsed: &Rehearsal,
) -> bool {
    let mut has_held_more = false;
    for step in rehearsed.steps() {
        let stays_down = |workload: &Workload| {
            step.meanwhile
                .iter()
                .any(|each| !each.recovers && each.workload == *workload)
        };
        for name in &step.nodes {
            if let Some(node) = held.get_mut(name.as_str())
                && node
                    .problems
                    .iter()
                    .any(|problem| stays_down(&problem.workload))
            {
                (node.only_waits, has_held_more) = (false, true);
            }
        }
    }
    has_held_more
}

impl HeldNode<'_> {
    fn left_out(&self) -> Finding {
        let reason = Reason::NotInPlan;
        if self.only_waits {
            let message = "It is in no batch, as some of its pods can run nowhere else.";
            let remedy = "If the node comes back, plan with --in-place. If a new one replaces it, use rehearse.";
            Finding::new(reason, message, remedy)
        } else {
            let message = "It is in no batch, as its drain would lose or strand a pod.";
            Finding::of(reason, message)
        }
    }
}

struct Planner<'p, 'f> {
    baseline: &'p Baseline<'f>,
    options: PlanOptions<'f>,
    trials: Trials<'p, 'f>,
}

impl<'f> Planner<'_, 'f> {
    fn node(&self, name: &str) -> &'f Node {
        self.baseline
            .snapshot
            .get("", name)
            .expect("a forecast is of a node that exists")
    }

    fn drainer(&self, node: &str) -> &'f Drainer {
        self.baseline
            .rules
            .drainers
            .for_node(self.options.drainer, self.node(node))
    }

    /// What the node's drain would lose, strand or never get past, if anything.
    fn held<'a>(&self, alone: &'a NodeAssessment) -> Option<HeldNode<'a>> {
        let holds = |problem: &&Problem| {
            problem.effect <= Effect::Stranded && (!problem.possible || problem.once_fixed)
        };
        let problems = Vec::from_iter(alone.assessment.counted().filter(holds));
        let only_lacks_node = |problem: &&Problem| {
            let lacks_node = [
                Reason::Unschedulable,
                Reason::EarlierOrdinalNotReady,
                Reason::SchedulerRetriesLate,
            ];
            problem.effect == Effect::Stranded
                && lacks_node.into_iter().any(|it| problem.has_finding(it))
        };
        let comes_back = self.drainer(&alone.node).old_node == OldNode::Returns;
        (!problems.is_empty()).then(|| HeldNode {
            alone,
            only_waits: comes_back && problems.iter().all(only_lacks_node),
            problems,
        })
    }

    fn pack<'a>(&mut self, nodes: Vec<&'a NodeAssessment>) -> Packed<'a> {
        let most = self.options.max_unavailable;
        let is_limited = most > 1 && nodes.len() > 1;
        let mut packed = Packed::new();
        let mut by_drainer: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for node in nodes {
            if self.node(&node.node).is_control_plane() {
                let limit = is_limited.then(|| Limit::because("A control-plane node goes alone."));
                packed.push((vec![node], limit));
            } else {
                by_drainer.entry(&node.drainer).or_default().push(node);
            }
        }
        for workers in by_drainer.into_values() {
            let batches = batches::pack(&workers, most, |batch| {
                self.trials
                    .new_problems(batch)
                    .iter()
                    .map(Option::is_none)
                    .collect()
            });
            for (index, batch) in batches.iter().enumerate() {
                let next = batches.get(index + 1).filter(|_| batch.len() < most);
                let limit = next.map(|next| self.trials.limit(batch, next[0]));
                let mut batch = batch.clone();
                batch.sort_unstable_by_key(|node| &node.node);
                packed.push((batch, limit));
            }
        }
        packed
    }

    fn rehearse(&self, packed: &Packed) -> Rehearsal {
        let schedule = Schedule::of_batches(
            &self.baseline.context(),
            packed.iter().map(|(batch, _)| {
                let nodes = batch.iter().map(|node| self.node(&node.node));
                (self.drainer(&batch[0].node), nodes.collect())
            }),
        );
        rehearsal::play(self.baseline, &schedule).0
    }
}
