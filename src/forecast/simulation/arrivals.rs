//! A pod that has got a node starts there, unless the cluster shows why it will not.

use super::{
    slot::Setback,
    state::{Outlook, Queued, Run},
    variation::NodeChoice,
};
use crate::api::{Finding, Reason};
use crate::cluster::{Health, Node, NodeId, PodId};
use crate::forecast::{
    eviction::termination,
    notes::Notes,
    scenario::{DrainedPod, GroupId},
    scheduler::Attempt,
    startup::{self, Arrival, Force},
};

impl<'a> Run<'_, 'a> {
    fn arrival<'q>(&'q self, queued: &'q Queued<'a>) -> Arrival<'q, 'a> {
        let origin = self.slot(queued.id).and_then(|slot| slot.origin);
        let was_placed = |&pod: &PodId| {
            self.context
                .existing(pod)
                .is_some_and(|it| !it.node.is_empty())
        };
        let old_node = (origin.filter(was_placed)).and_then(|pod| self.cache.last_node_of(pod));
        Arrival {
            context: self.context,
            cache: &self.context.startup,
            pod: &queued.pod,
            old_node: old_node.map(|node| self.cache.node(node)),
        }
    }

    /// Whether this run takes every doubt about a pod's start to come true.
    fn is_unlucky(&self) -> bool {
        matches!(
            self.variation.choice,
            NodeChoice::Random | NodeChoice::NearBest
        )
    }

    /// Narrows the nodes to choose from, where the pod would start on only some. Chance would miss
    /// one bad node among many, so the usual runs keep off it and tell of the risk, and the unlucky
    /// ones go there to see what follows.
    pub(super) fn steer(
        &self,
        attempt: &Attempt,
        queued: &Queued<'a>,
        nodes: &mut Vec<NodeId>,
    ) -> Outlook {
        let (arrival, mut outlook) = (self.arrival(queued), Outlook::default());
        let node = |id| self.cache.node(id);
        let (is_uniform, is_new) = (arrival.has_one_architecture(), &self.cache.table().is_new);
        let is_tried = |id: NodeId| (is_uniform && !is_new[id]) || !arrival.is_untried(node(id));
        if !nodes.iter().all(|&id| is_tried(id)) {
            let tried = fitting(attempt, nodes, is_tried);
            outlook.has_tried_architecture = !tried.is_empty();
            // This shows whether those nodes have room for all who may need them.
            if !tried.is_empty() && self.variation.choice == NodeChoice::Random {
                *nodes = tried;
            }
        }
        if nodes.is_empty() {
            return outlook;
        }
        let suspects = arrival.suspects();
        let is_open = |&id: &NodeId| !self.cache.is_drained(id) && attempt.fits(id);
        let Some(bad) = suspects.iter().find(is_open) else {
            return outlook;
        };
        let good = fitting(attempt, nodes, |id| !suspects.contains(id));
        if !good.is_empty() {
            outlook.risk = arrival.obstacle_on(node(bad)).map(Box::new);
            if self.is_unlucky() {
                *nodes = vec![bad];
            } else if self.variation.choice == NodeChoice::Scored {
                *nodes = good;
            }
        }
        outlook
    }

    /// `is_drained` is for a pod that lands on a node of this very drain.
    pub(super) fn arrive(&mut self, queued: &Queued<'a>, node: &Node, is_drained: bool) {
        let (arrival, outlook) = (self.arrival(queued), &queued.outlook);
        let has_no_choice = || !outlook.has_tried_architecture && arrival.is_untried(node);
        let met = match arrival.obstacle_on(node) {
            _ if is_drained => startup::dead_kubelet(node),
            None if has_no_choice() => arrival.untried_architecture(node),
            met => met,
        };
        let has_stopped = met.as_ref().is_some_and(|obstacle| match obstacle.force {
            Force::Stops => true,
            Force::MayStop => self.is_unlucky(),
            Force::Threatens => false,
        });
        if !has_stopped {
            self.start(queued.id, queued.readiness);
        }
        let is_told = !is_drained || self.scenario.is_failure();
        let obstacle = met.map(Box::new).or_else(|| outlook.risk.clone());
        if let Some(&slot) = self.slot_of.get(&queued.id) {
            self.slots[slot].setback = obstacle.filter(|_| is_told).map(|obstacle| Setback {
                obstacle,
                has_stopped,
            });
        }
    }

    /// What the pod's replacement met, or might have. A pod that fails already loses nothing by it.
    pub(super) fn setback(&self, drained: &DrainedPod) -> Option<&Setback> {
        let slot = *self.slot_of.get(&drained.id)?;
        let fails = drained.pod.state.health == Health::Failing
            && (self.scenario.is_failure()
                || termination::has_live_kubelet(self.context, drained.pod));
        let setback = self.slots[slot].setback.as_ref()?;
        (!fails || setback.obstacle.reason == Reason::LandsOnDeadNode).then_some(setback)
    }

    pub(super) fn failed_starts(&self) -> Vec<(GroupId, Finding)> {
        let failed = self.scenario.drained_pods.iter().filter_map(|drained| {
            let setback = self.setback(drained).filter(|it| it.has_stopped)?;
            Some((drained.group, setback.obstacle.finding(false)))
        });
        failed.collect()
    }

    pub(super) fn explain_start(&self, drained: &DrainedPod, notes: &mut Notes) {
        if let Some(setback) = self.setback(drained) {
            let obstacle = &setback.obstacle;
            notes.findings.push(obstacle.finding(setback.has_stopped));
            notes.uncertain |=
                obstacle.reason != Reason::LandsOnDeadNode && obstacle.force != Force::Threatens;
        }
    }
}

/// Those of the sampled nodes that are wanted, or else the first other such node that fits.
fn fitting(
    attempt: &Attempt,
    sample: &[NodeId],
    is_wanted: impl Fn(NodeId) -> bool,
) -> Vec<NodeId> {
    let mut wanted = Vec::from_iter(sample.iter().copied().filter(|&id| is_wanted(id)));
    if wanted.is_empty() {
        let others = attempt.candidates();
        wanted.extend(others.iter().find(|&&id| is_wanted(id) && attempt.fits(id)));
    }
    wanted
}
