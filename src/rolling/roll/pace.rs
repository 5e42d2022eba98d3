//! How long a step is expected to take, and when its pods leave and are replaced.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::Roller;
use crate::cluster::{Pod, StatefulSet};
use crate::forecast::Effects;
use crate::rolling::timing::{self, Estimate, Move};
use crate::rolling::{ReplicaGroup, Seconds};

/// Both count from the start of the step's drain.
#[derive(Clone, Copy, Default)]
pub(super) struct Pace {
    /// What the drainer and the nodes' own work have taken so far.
    pub(super) spent: Estimate,
    /// When the replacements so far are Ready.
    ready_by: Estimate,
}

impl Pace {
    pub(super) fn total(self) -> Estimate {
        self.spent.max(self.ready_by)
    }
}

/// The moves of one group's pods, in the order in which they leave.
#[derive(Default)]
struct Queue {
    moves: VecDeque<Move>,
    last_ready: Estimate,
}

impl Roller<'_> {
    /// Without its wait to begin.
    pub(super) fn step_seconds(&self) -> Seconds {
        self.baseline.range_of(self.pace.total())
    }

    /// For one try at the nodes. A further try is made once the last one's replacements are Ready.
    pub(super) fn time_drain(&mut self, effects: &Effects, moves: &[(ReplicaGroup, Move)]) {
        self.pace.spent = self.pace.total();
        self.time_effects(effects, moves);
        let gone = moves.iter().map(|(_, each)| each.wait + each.stop);
        self.pace.spent += gone.fold(Estimate::default(), Estimate::max);
    }

    /// At best the nodes' work begins as soon as they are drained. At worst it waits for the
    /// replacements.
    pub(super) fn time_node_work(&mut self) {
        let node_time = &self.baseline.observations.node_time;
        self.pace.spent = Estimate {
            least: self.pace.spent.least,
            ..self.pace.total()
        };
        self.pace.spent += node_time.seconds.into();
        self.drained_for += node_time.bounds();
    }

    /// The drainer asks until that many seconds have passed.
    pub(super) fn outwait(&mut self, seconds: i64) {
        let patience = Seconds::exactly(seconds);
        self.pace.spent = self.pace.spent.max(patience.into());
        self.drained_for = self.drained_for.max(patience);
    }

    /// Call it once the tracker has taken the effects. `moves` are those of the evicted pods.
    pub(super) fn time_effects(&mut self, effects: &Effects, moves: &[(ReplicaGroup, Move)]) {
        let mut queues = HashMap::<&ReplicaGroup, Queue>::default();
        for (group, each) in moves {
            queues.entry(group).or_default().moves.push_back(*each);
        }
        for (pod, _) in effects.readiness.iter().filter(|(_, is_ready)| *is_ready) {
            let group = self.roll.tracker.group_of(pod);
            let start = timing::start(&pod.spec, self.baseline.observations.of(&group));
            let mut ready = start;
            if let Some(queue) = queues.get_mut(&group)
                && let Some(each) = queue.moves.pop_front()
            {
                ready = each.wait + each.replacement;
                if self.starts_in_order(pod) {
                    ready = ready.max(queue.last_ready + start);
                }
                queue.last_ready = ready;
            }
            self.pace.ready_by = self.pace.ready_by.max(self.pace.spent + ready);
        }
        self.note_turns(effects, moves);
    }

    /// Whether its controller makes it only once the pods before it are Ready.
    fn starts_in_order(&self, pod: &Pod) -> bool {
        let (snapshot, namespace) = (self.baseline.snapshot, &pod.meta.namespace);
        let owner = pod.meta.controller().filter(|it| it.kind == "StatefulSet");
        let set = owner.and_then(|owner| snapshot.get::<StatefulSet>(namespace, &owner.name));
        set.is_some_and(StatefulSet::is_ordered)
    }
}
