//! The scheduler's part: a queue of pods, each bound, or parked until something changes.

use std::{cmp::Reverse, rc::Rc};

use super::{
    state::{Queued, Run},
    variation::{Assumption, NodeChoice},
};
use crate::cluster::{Health, NodeId, PodId};
use crate::forecast::{
    scenario::Scenario,
    scheduler::{
        Attempt, FailedAttempt, Lifecycle,
        preemption::{self, Preemption},
        scoring,
    },
    workloads::Readiness,
};

/// Like the scheduler on a large cluster, we score only a sample of the nodes that fit.
const SAMPLE: std::ops::RangeInclusive<usize> = 12..=32;

/// Up to this many nodes the scheduler scores them all. So do we, where a later drain hangs on it.
const ALL_ARE_SCORED: usize = 100;
/// The points by which a node may trail and still win, as through an image that it has.
const NEAR_BEST: i64 = 20;

/// One node more than there are pods to place, up to the size of a sample.
pub(super) fn enough_nodes(scenario: &Scenario) -> usize {
    (scenario.replacements().count() + scenario.pending.len() + 1).min(*SAMPLE.end())
}

impl<'a> Run<'_, 'a> {
    pub(super) fn admit_pending(&mut self) {
        let scenario = self.scenario;
        for pending in &scenario.pending {
            // Only in a simulated cluster is a pod known to fail before it has run.
            let readiness = match self.context.pod(pending.id).state.health {
                Health::Failing => Readiness::ProbablyNot,
                _ => Readiness::ProbablyReady,
            };
            let seed = self.seed(pending.id);
            let queued = Queued::new(pending.id, &pending.pod, None, seed, readiness);
            match pending.nominated {
                Some(node) if !self.cache.is_drained(node) => self.bind(&queued, node),
                _ => self.unscheduled.push(queued),
            }
        }
        self.changed();
        for &pod in &scenario.starting {
            self.start(pod, Readiness::ProbablyReady);
        }
    }

    pub(super) fn retry_unscheduled(&mut self) {
        let mut queue = std::mem::take(&mut self.unscheduled);
        // By priority, then by age, unless backoff has shuffled them.
        let shuffled = self.variation.choice != NodeChoice::Scored;
        queue.sort_by_key(|queued| {
            let luck = shuffled.then_some(queued.seed);
            (Reverse(queued.pod.priority()), luck)
        });
        for queued in queue {
            let was_refused = self.refusals.bindings.contains_key(&queued.id);
            match queued.needs_room && !was_refused && !self.cache.room_was_freed() {
                true => self.unscheduled.push(queued),
                false => self.schedule(queued),
            }
        }
    }

    pub(super) fn schedule(&mut self, mut queued: Queued<'a>) {
        let spec = queued.pod.spec();
        let is_gated = !spec.scheduling_gates.is_empty()
            && self.variation.assumption != Assumption::UnknownOwnersFirst;
        if self.cache.lifecycle(queued.id) != Lifecycle::Active || is_gated {
            return;
        }
        if queued.pod.gets_own_node() {
            return self.start(queued.id, queued.readiness);
        }
        if let Some(node) = self.context.snapshot.node_id(&spec.node_name) {
            return self.bind(&queued, node);
        }
        if self.webhook_refuses_binding(queued.id) {
            return self.unscheduled.push(queued);
        }
        let address = Rc::as_ptr(&queued.pod);
        if let Some(&failed) = self.cache.failed_attempts().get(&address) {
            return self.fail_again(queued, failed);
        }
        let attempt = Attempt::new(self.cache, &queued.pod);
        if queued.not_requeued && !attempt.is_woken_by_affinity() {
            return self.unscheduled.push(queued);
        }
        let is_preferred =
            |&node: &NodeId| self.slot_of.contains_key(&queued.id) && attempt.fits(node);
        if let Some(index) = self.preferred_nodes.iter().position(is_preferred) {
            let preferred = self.preferred_nodes.swap_remove(index);
            return self.bind(&queued, preferred);
        }
        let mut feasible = attempt.feasible(self.variation.draw(queued.seed), self.sample_size());
        queued.needs_room = !attempt.depends_on_other_pods() && !queued.pod.tolerates_cordon;
        queued.not_requeued = feasible.is_empty()
            && self.variation.choice == NodeChoice::Scored
            && attempt.lacks_queueing_hint();
        let is_woken = attempt.is_woken_by_affinity();
        let never_fits = feasible.is_empty() && queued.needs_room && attempt.could_never_fit();
        let scarce = (feasible.len() < self.enough_nodes && !never_fits)
            || queued.pod.tolerates_cordon
            || attempt.depends_on_other_workloads();
        queued.outlook = self.steer(&attempt, &queued, &mut feasible);
        let choice = self.choose(&attempt, feasible, &queued);
        self.contend(queued.group.filter(|_| scarce));
        if let Some(node) = choice {
            return self.bind(&queued, node);
        }
        if self.place_on_drainers_node(&queued) {
            return;
        }
        let options = preemption::options(self.cache, &queued.pod);
        if options.is_empty() {
            if self.place_on_autoscalers_node(&queued) {
                return;
            }
            let failed = FailedAttempt {
                needs_room: queued.needs_room,
                not_requeued: queued.not_requeued,
                is_contended: scarce,
                is_woken,
            };
            self.cache.failed_attempts().insert(address, failed);
        }
        match self.preempt(&queued, options) {
            Some(node) if is_woken || !queued.not_requeued => self.bind(&queued, node),
            _ => self.unscheduled.push(queued),
        }
    }

    /// What `schedule` comes to for a pod like one that has just found no node.
    fn fail_again(&mut self, mut queued: Queued<'a>, failed: FailedAttempt) {
        if failed.is_woken || !queued.not_requeued {
            (queued.needs_room, queued.not_requeued) = (failed.needs_room, failed.not_requeued);
            self.contend(queued.group.filter(|_| failed.is_contended));
            if self.place_on_drainers_node(&queued) || self.place_on_autoscalers_node(&queued) {
                return;
            }
        }
        self.unscheduled.push(queued);
    }

    fn sample_size(&self) -> usize {
        let nodes = self.context.snapshot.nodes().len();
        match self.scenario.roll_step {
            Some(_) if nodes <= ALL_ARE_SCORED => nodes,
            Some(_) => *SAMPLE.end(),
            None => self.enough_nodes.max(*SAMPLE.start()),
        }
    }

    fn choose(&self, attempt: &Attempt, mut nodes: Vec<NodeId>, queued: &Queued) -> Option<NodeId> {
        let room = scoring::room(attempt);
        let room = |node: &NodeId| room(*node);
        match self.variation.choice {
            NodeChoice::Fullest => return nodes.into_iter().min_by_key(room),
            NodeChoice::Emptiest => return nodes.into_iter().max_by_key(room),
            // With this many to choose from, which one wins changes nothing in this drain.
            NodeChoice::Scored
                if nodes.len() >= self.enough_nodes.max(*SAMPLE.start())
                    && !queued.pod.tolerates_cordon
                    && self.scenario.roll_step.is_none() =>
            {
                return nodes.into_iter().max_by_key(room);
            }
            NodeChoice::Scored if nodes.len() > 1 => nodes = scoring::best(attempt, &nodes, 0),
            NodeChoice::NearBest => nodes = scoring::best(attempt, &nodes, NEAR_BEST),
            NodeChoice::Against(group) if queued.group != Some(group) => {
                let mut rivals = self.scenario.pods_in_group(group);
                let rival = rivals.find_map(|it| it.replacement()?.variants.expected.as_ref().ok());
                if let Some(rival) = rival.map(|rival| Attempt::new(self.cache, &rival.pod))
                    && nodes.iter().any(|&node| rival.fits(node))
                {
                    nodes.retain(|&node| rival.fits(node));
                }
            }
            _ => {}
        }
        nodes
            .into_iter()
            .min_by_key(|node| self.variation.draw((queued.seed, node)))
    }

    /// The victims are removed at once, since the scheduler reserves the node while they terminate.
    fn preempt(&mut self, queued: &Queued<'a>, options: Vec<Preemption>) -> Option<NodeId> {
        let pick = match self.variation.choice {
            NodeChoice::Scored => 0,
            _ => (queued.seed % options.len().max(1) as u64) as usize,
        };
        let option = options.into_iter().nth(pick)?;
        if self.webhook_refuses_preemption(queued.id, &option.victims) {
            return None;
        }
        self.note_knock_on(queued.id, &option.victims);
        for &victim in &option.victims {
            self.delete(victim);
            self.remove(victim);
        }
        if let Some(&slot) = self.slot_of.get(&queued.id) {
            self.slots[slot].victims.extend(option.victims);
        }
        self.contend(queued.group);
        Some(option.node)
    }

    /// A pod that replaces none may yet preempt because of the drain, which made way for it.
    fn note_knock_on(&mut self, pod: PodId, victims: &[PodId]) {
        let first_evicted = || {
            let mut pods = self.scenario.drained_pods.iter();
            Some(pods.find(|drained| drained.eviction_check.is_some())?.id)
        };
        let cause = match self.slot(pod) {
            // Before any pod has gone, only the cordon has changed.
            None => self.last_gone.or_else(first_evicted),
            Some(slot) => self.last_gone.filter(|_| slot.origin.is_none()),
        };
        if let Some(cause) = cause {
            let known = self.knock_on_victims.entry(cause).or_default();
            known.extend(victims);
        }
    }

    fn bind(&mut self, queued: &Queued<'a>, node: NodeId) {
        self.cache.bind(queued.id, &queued.pod, node);
        self.arrive(queued, self.cache.node(node), self.cache.is_drained(node));
        self.changed();
    }
}
