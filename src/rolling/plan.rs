//! Sorts nodes into batches, none of which does worse than its nodes do alone, and then rehearses
//! those in turn. Batches that were made earlier are rehearsed in the same way.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::dependence::{self, Replays};
use super::held::{HeldNode, hold_nodes_that_do_not_recover, holds_node};
use super::rehearsal::{self, Played};
use super::report::{Dependence, Needs, Rehearsal, StepReport, Trouble};
use super::schedule::{Schedule, Upgrade};
use super::trial::{Limit, Trials};
use super::{Baseline, batches};
use crate::assess::{Assessment, Evidence, NodeAssessment, Policy};
use crate::cluster::Node;
use crate::forecast::{Drainer, DrainerChoice, Forecaster, OldNode};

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
    /// The batches to play, in place of packing any. Each has nodes of one drainer.
    pub(crate) given: Option<&'a [Vec<&'a str>]>,
}

pub(crate) struct Plan<'a> {
    /// In the order in which to drain them.
    pub(crate) batches: Vec<Batch<'a>>,
    /// Worst first.
    pub(crate) needs_action: Vec<HeldNode<'a>>,
    /// The nodes of given batches that would be left out today.
    pub(crate) no_longer_fit: Vec<&'a str>,
    /// The nodes in batches that are cordoned already, and are taken to be uncordoned afterwards.
    pub(crate) cordoned: Vec<&'a str>,
    pub(crate) in_place: bool,
    /// Whether the first batches are control-plane nodes, one in each.
    has_control_plane: bool,
    /// It has a step for each batch. Its evidence is also of the nodes that are in none.
    pub(crate) rehearsal: Rehearsal,
}

impl<'a> Plan<'a> {
    pub(crate) fn assumptions(&self) -> &'static [&'static str] {
        &ASSUMPTIONS[..if self.has_control_plane { 3 } else { 2 }]
    }

    pub(crate) fn steps(&self) -> impl Iterator<Item = (&Batch<'a>, &StepReport)> {
        self.batches.iter().zip(self.rehearsal.steps())
    }
}

pub(crate) struct Batch<'a> {
    pub(crate) nodes: Vec<&'a str>,
    /// Of its nodes alone, and after what earlier batches moved.
    pub(crate) assessment: Assessment,
    /// Why it has fewer nodes than it may, although more are left.
    pub(crate) limited_by: Option<Limit<'a>>,
}

type Packed<'a> = Vec<(Vec<&'a str>, Option<Limit<'a>>)>;
type Held<'a> = BTreeMap<&'a str, HeldNode<'a>>;

/// `alone` and `evidence` are of each node to plan, were it drained alone.
pub(crate) fn plan<'a, 'f: 'a>(
    baseline: &Baseline<'f>,
    forecaster: &mut Forecaster<'f>,
    (alone, mut evidence): (&'a [NodeAssessment], Evidence),
    policy: Policy,
    options: PlanOptions<'f>,
) -> Plan<'a> {
    let mut planner = Planner {
        baseline,
        options,
        trials: Trials::new(forecaster, options.drainer, policy),
    };
    let held = alone.iter().filter_map(|node| {
        let comes_back = planner.drainer(&node.node).old_node == OldNode::Returns;
        Some((node.node.as_str(), HeldNode::of(node, comes_back)?))
    });
    let mut held = Held::from_iter(held);
    let (packed, (mut rehearsal, mut played)) = match options.given {
        Some(batches) => planner.follow(batches, &mut held),
        None => planner.make(alone, &mut held),
    };
    held.retain(|_, node| !options.lets_wait(node));

    let in_order = Vec::from_iter(packed.iter().flat_map(|(nodes, _)| nodes).copied());
    let batched = BTreeSet::from_iter(in_order.iter().copied());
    let left_out = alone
        .iter()
        .filter(|it| !batched.contains(it.node.as_str()));
    let needs_action =
        left_out.map(|it| (held.remove(it.node.as_str())).unwrap_or_else(|| HeldNode::cleared(it)));
    let mut needs_action = Vec::from_iter(needs_action);
    needs_action.sort_by_key(|node| Reverse(node.alone.assessment.verdict()));
    // Earlier batches may clear what holds a node back today, so only the rehearsal speaks for it.
    (evidence.harms).retain(|harm| !held.contains_key(harm.node.as_str()));
    for node in &needs_action {
        if !node.problems.iter().any(|problem| problem.stops_drain()) {
            evidence.add_node(&node.alone.node, &[node.left_out()]);
        }
    }

    played.is_whole = needs_action.is_empty();
    let upgrade = Upgrade {
        nodes: &in_order,
        keeps_order: true,
        drainer: options.drainer,
        max_surge: None,
        max_unavailable: None,
    };
    played.explain(baseline, &upgrade, &mut rehearsal);
    if !packed.is_empty() && rehearsal.stops_at.is_none() {
        (rehearsal.depends_on).extend(planner.nodes_that_can_follow(&packed, &needs_action));
    }
    rehearsal.include(evidence);

    let is_cordoned = |name: &&str| {
        planner.node(name).spec.unschedulable && planner.drainer(name).old_node != OldNode::Deleted
    };
    Plan {
        batches: judge_batches(packed, &mut rehearsal, policy),
        needs_action,
        in_place: options.in_place,
        no_longer_fit: held.into_keys().collect(),
        cordoned: batched.into_iter().filter(is_cordoned).collect(),
        has_control_plane: (in_order.first()).is_some_and(|it| planner.node(it).is_control_plane()),
        rehearsal,
    }
}

fn judge_batches<'a>(
    packed: Packed<'a>,
    rehearsal: &mut Rehearsal,
    policy: Policy,
) -> Vec<Batch<'a>> {
    let by_node = rehearsal.evidence.by_node();
    let batches = Vec::from_iter(packed.into_iter().map(|(nodes, limited_by)| {
        let harms = nodes.iter().filter_map(|node| by_node.get(node)).flatten();
        Batch {
            assessment: rehearsal.evidence.with_only(harms.copied()).judge(policy),
            nodes,
            limited_by,
        }
    }));
    for (step, batch) in rehearsal.steps_mut().zip(&batches) {
        step.gate_verdict = Some(batch.assessment.gate_verdict());
    }
    batches
}

impl PlanOptions<'_> {
    fn lets_wait(&self, node: &HeldNode) -> bool {
        self.in_place && node.only_waits
    }
}

struct Planner<'p, 't, 'f> {
    baseline: &'p Baseline<'f>,
    options: PlanOptions<'f>,
    trials: Trials<'t, 'f>,
}

impl<'p, 'f> Planner<'p, '_, 'f> {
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

    fn make<'a>(
        &mut self,
        alone: &'a [NodeAssessment],
        held: &mut Held<'a>,
    ) -> (Packed<'a>, (Rehearsal, Played<'p>)) {
        loop {
            let options = self.options;
            let is_free = |node: &&NodeAssessment| {
                (held.get(node.node.as_str())).is_none_or(|node| options.lets_wait(node))
            };
            let packed = self.pack(alone.iter().filter(is_free).collect());
            let rehearsed = rehearsal::play(self.baseline, &self.schedule(&packed, &[]));
            if !hold_nodes_that_do_not_recover(held, &rehearsed.0) {
                return (packed, rehearsed);
            }
        }
    }

    fn follow<'a>(
        &self,
        batches: &[Vec<&'a str>],
        held: &mut Held,
    ) -> (Packed<'a>, (Rehearsal, Played<'p>)) {
        let packed = Packed::from_iter(batches.iter().map(|nodes| (nodes.clone(), None)));
        let batched = BTreeSet::from_iter(batches.iter().flatten());
        let waiting = (held.iter())
            .filter(|(name, node)| self.options.lets_wait(node) && !batched.contains(name));
        let waiting = Vec::from_iter(waiting.map(|(name, _)| *name));
        // A node that is left out, although its pods only wait, may be one whose pods never return.
        if !waiting.is_empty() {
            let (longer, _) = rehearsal::play(self.baseline, &self.schedule(&packed, &waiting));
            hold_nodes_that_do_not_recover(held, &longer);
        }
        let rehearsed = rehearsal::play(self.baseline, &self.schedule(&packed, &[]));
        hold_nodes_that_do_not_recover(held, &rehearsed.0);
        (packed, rehearsed)
    }

    /// The nodes that cannot go today and can after the batches, and any loss that makes it so.
    fn nodes_that_can_follow(&self, packed: &Packed, left_out: &[HeldNode]) -> Vec<Dependence> {
        let mut hopeful = Vec::from_iter(left_out.iter().filter_map(HeldNode::passing_trouble));
        // One that does not get through may have cleared the way for the others, so they get one
        // more try without it.
        for _ in 0..2 {
            let names = Vec::from_iter(hopeful.iter().map(|it| it.node.as_str()));
            let schedule = self.schedule(packed, &names);
            if names.is_empty() || dependence::affordable_replays(self.baseline, &schedule) < 2 {
                break;
            }
            let (longer, mut played) = rehearsal::play(self.baseline, &schedule);
            let (by_node, tried) = (longer.evidence.by_node(), hopeful.len());
            hopeful.retain(|today| {
                let harms = by_node.get(today.node.as_str()).into_iter().flatten();
                let evidence = longer.evidence.with_only(harms.copied());
                let assessment = evidence.judge(self.trials.policy);
                assessment.finishes() && !assessment.counted().any(holds_node)
            });
            if hopeful.len() == tried {
                played.is_whole = false;
                let losses = Replays::of(self.baseline, &played)
                    .on_losses(|harm| hopeful.iter().any(|it| it.node == harm.node));
                return hopeful.into_iter().map(can_follow).chain(losses).collect();
            }
        }
        Vec::new()
    }

    fn pack<'a>(&mut self, nodes: Vec<&'a NodeAssessment>) -> Packed<'a> {
        let most = self.options.max_unavailable;
        let is_limited = most > 1 && nodes.len() > 1;
        let mut packed = Packed::new();
        let mut by_drainer: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for node in nodes {
            if self.node(&node.node).is_control_plane() {
                let limit = is_limited.then(|| Limit::because("A control-plane node goes alone."));
                packed.push((vec![node.node.as_str()], limit));
            } else {
                by_drainer.entry(&node.drainer).or_default().push(node);
            }
        }
        for workers in by_drainer.into_values() {
            let batches = batches::pack(&workers, most, |it| self.trials.fare_as_alone(it));
            for (index, batch) in batches.iter().enumerate() {
                let next = batches.get(index + 1).filter(|_| batch.len() < most);
                let limit = next.map(|next| self.trials.limit(batch, next[0]));
                let mut batch = Vec::from_iter(batch.iter().map(|node| node.node.as_str()));
                batch.sort_unstable();
                packed.push((batch, limit));
            }
        }
        packed
    }

    /// The batches, and then the `later` nodes one at a time.
    fn schedule(&self, packed: &Packed, later: &[&str]) -> Schedule<'f> {
        let batches = packed.iter().map(|(batch, _)| &batch[..]);
        Schedule::of_batches(
            &self.baseline.context(),
            batches.chain(later.chunks(1)).map(|batch| {
                let nodes = batch.iter().map(|name| self.node(name));
                (self.drainer(batch[0]), nodes.collect())
            }),
        )
    }
}

fn can_follow(today: Trouble) -> Dependence {
    let Trouble {
        node,
        workload,
        reason,
        ..
    } = &today;
    Dependence {
        needs: Needs::Batches,
        message: format!(
            "The order matters. {workload} holds {node} back today ({reason}), but not after the \
             last batch. Plan again then."
        ),
        otherwise: today,
    }
}
