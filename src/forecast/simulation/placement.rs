//! The scheduler's part: a queue of pods, each bound, or parked until something changes.

use std::cmp::Reverse;

use super::{
    state::{Event, Queued, Run},
    style::{Choice, STARTUP, Twist},
};
use crate::cluster::NodeId;
use crate::forecast::{
    eviction::termination,
    scenario::Scenario,
    scheduler::{Attempt, Life, preemption, scoring},
    workloads::Prospect,
};

/// Like the scheduler on a large cluster, we score only a sample of the nodes that fit.
const SAMPLE: std::ops::RangeInclusive<usize> = 12..=32;

/// One node more than there are pods to place, up to the size of a sample.
pub(super) fn ample(scenario: &Scenario) -> usize {
    (scenario.replacements().count() + scenario.pending.len() + 1).min(*SAMPLE.end())
}

impl<'a> Run<'_, 'a> {
    pub(super) fn admit_pending(&mut self) {
        let scenario = self.scenario;
        for pending in &scenario.pending {
            let queued = Queued::new(
                pending.id,
                pending.pod.clone(),
                None,
                self.luck(pending.id),
                Prospect::ProbablyReady,
            );
            match pending
                .nominated
                .filter(|&node| !self.ledger.is_drained(node))
            {
                Some(node) => self.bind(&queued, node),
                None => self.unscheduled.push(queued),
            }
        }
        self.changed();
        if self.style.turns_ready(Prospect::ProbablyReady) {
            scenario
                .starting
                .iter()
                .for_each(|&pod| self.after(STARTUP, Event::Ready(pod)));
        }
    }

    pub(super) fn retry_unscheduled(&mut self) {
        let mut queue = std::mem::take(&mut self.unscheduled);
        // By priority, then by age, unless backoff has shuffled them.
        let shuffled = self.style.choice != Choice::Scored;
        queue.sort_by_key(|queued| {
            (
                Reverse(queued.pod.priority()),
                shuffled.then_some(queued.luck),
            )
        });
        for queued in queue {
            match queued.needs_room && !self.ledger.room_was_freed() {
                true => self.unscheduled.push(queued),
                false => self.schedule(queued),
            }
        }
    }

    pub(super) fn schedule(&mut self, mut queued: Queued<'a>) {
        let spec = queued.pod.spec();
        let is_gated =
            !spec.scheduling_gates.is_empty() && self.style.twist != Twist::StrangersFirst;
        if self.ledger.life(queued.id) != Life::Active || is_gated {
            return;
        }
        if let Some(node) = self.world.snapshot.node_id(&spec.node_name) {
            return self.bind(&queued, node);
        }
        let attempt = Attempt::new(self.ledger, &queued.pod);
        if queued.overlooked && !attempt.has_company() {
            return self.unscheduled.push(queued);
        }
        let feasible = attempt.feasible(
            self.style.draw(queued.luck),
            self.ample.max(*SAMPLE.start()),
        );
        queued.needs_room = !attempt.depends_on_other_pods() && !queued.pod.tolerates_cordon;
        queued.overlooked = feasible.is_empty()
            && self.style.choice == Choice::Scored
            && attempt.is_deaf_to_deletions();
        let stays_parked = queued.overlooked && !attempt.has_company();
        let hopeless = feasible.is_empty() && queued.needs_room && attempt.is_hopeless();
        let scarce = (feasible.len() < self.ample && !hopeless)
            || queued.pod.tolerates_cordon
            || attempt.is_entangled();
        let choice = self.choose(&attempt, feasible, &queued);
        self.contend(queued.group.filter(|_| scarce));
        match choice.or_else(|| self.preempt(&queued).filter(|_| !stays_parked)) {
            Some(node) => self.bind(&queued, node),
            None => self.unscheduled.push(queued),
        }
    }

    fn choose(&self, attempt: &Attempt, mut nodes: Vec<NodeId>, queued: &Queued) -> Option<NodeId> {
        let room = |node: &NodeId| scoring::room(attempt, *node);
        match self.style.choice {
            Choice::Fullest => return nodes.into_iter().min_by_key(room),
            Choice::Emptiest => return nodes.into_iter().max_by_key(room),
            // With this many to choose from, which one wins changes nothing.
            Choice::Scored
                if nodes.len() >= self.ample.max(*SAMPLE.start())
                    && !queued.pod.tolerates_cordon =>
            {
                return nodes.into_iter().max_by_key(room);
            }
            Choice::Scored if nodes.len() > 1 => nodes = scoring::best(attempt, &nodes),
            Choice::Against(group) if queued.group != Some(group) => {
                let subjects = self.scenario.groups[group]
                    .iter()
                    .map(|&index| &self.scenario.subjects[index]);
                if let Some(rival) = subjects
                    .filter_map(|subject| subject.replacement()?.design.blueprint.as_ref().ok())
                    .next()
                {
                    let rival = Attempt::new(self.ledger, &rival.pod);
                    let coveted: Vec<_> = nodes
                        .iter()
                        .copied()
                        .filter(|&node| rival.fits(node))
                        .collect();
                    nodes = if coveted.is_empty() { nodes } else { coveted };
                }
            }
            _ => {}
        }
        nodes
            .into_iter()
            .min_by_key(|node| self.style.draw((queued.luck, node)))
    }

    /// The victims go at once: meanwhile the node would be kept for the pod anyway.
    fn preempt(&mut self, queued: &Queued<'a>) -> Option<NodeId> {
        let options = preemption::options(self.ledger, &queued.pod);
        let pick = if self.style.choice == Choice::Scored {
            0
        } else {
            queued.luck as usize % options.len().max(1)
        };
        let option = options.into_iter().nth(pick)?;
        for &victim in &option.victims {
            self.delete(victim);
            self.remove(victim);
        }
        if let Some(&seat) = self.seat_of.get(&queued.id) {
            self.seats[seat].victims.extend(option.victims);
        }
        self.contend(queued.group);
        Some(option.node)
    }

    fn bind(&mut self, queued: &Queued<'a>, node: NodeId) {
        self.ledger.bind(queued.id, &queued.pod, node);
        if self.style.turns_ready(queued.prospect)
            && !termination::kubelet_is_down(self.ledger.node(node))
        {
            self.after(STARTUP, Event::Ready(queued.id));
        }
        self.changed();
    }
}
