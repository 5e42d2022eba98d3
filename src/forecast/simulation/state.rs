//! All that changes during one run of a drain.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap},
    rc::Rc,
};

use foldhash::{HashMap, HashSet};

use super::{
    endpoints::Outages,
    held::Held,
    slot::{ReplicaSlot, SlotId, SlotState, WorkloadState},
    variation::{Millis, STARTUP, Variation},
    webhooks::Refusals,
};
use crate::api::Eviction;
use crate::cluster::{NodeId, Pod, PodId, Uid};
use crate::forecast::{
    added_nodes::AddedNodes,
    admission::quota::QuotaUsage,
    memo::Memo,
    notes::Notes,
    scenario::{DrainedPod, GroupId, Scenario},
    scheduler::{Lifecycle, NewPod, SchedulerCache},
    startup::Obstacle,
    workloads::{Readiness, Workload, WorkloadContext},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Event {
    Deleted(PodId),
    Gone(PodId),
    Fill(SlotId),
    Ready(PodId),
    /// Something has changed, so all that waits is tried again.
    Retry,
}

#[derive(Clone, Copy)]
pub(super) enum Transition {
    Ready,
    Deleted { was_ready: bool },
}

pub(super) struct Run<'r, 'a> {
    pub(super) context: &'r WorkloadContext<'a>,
    pub(super) cache: &'r mut SchedulerCache<'a>,
    pub(super) scenario: &'r Scenario<'a>,
    pub(super) variation: Variation,
    pub(super) now: Millis,
    pub(super) events: BinaryHeap<Reverse<(Millis, Event)>>,
    pub(super) retry_is_due: bool,
    /// By drained pod. Blocked until it has been evicted.
    pub(super) evictions: Vec<Eviction>,
    /// The drained pods whose turn never comes, since one before them does not leave.
    pub(super) behind: BTreeSet<usize>,
    pub(super) slots: Vec<ReplicaSlot<'a>>,
    /// The slot that a pod has left, or now fills.
    pub(super) slot_of: HashMap<PodId, SlotId>,
    pub(super) workload_states: HashMap<*const Workload<'a>, WorkloadState>,
    pub(super) held: Held,
    /// How many active pods have been deleted.
    pub(super) deletions: usize,
    pub(super) unscheduled: Vec<Queued<'a>>,
    pub(super) added: AddedNodes,
    /// The roll step's preferred nodes that no pod has taken yet.
    pub(super) preferred_nodes: Vec<NodeId>,
    pub(super) turned_ready: HashSet<PodId>,
    /// In order of time. Kept only where the run's effects are wanted.
    pub(super) transitions: Vec<(Millis, PodId, Transition)>,
    pub(super) quota_usage: QuotaUsage<'a>,
    /// Pods that the garbage collector took, each with the pod that it went with.
    pub(super) collected: Vec<(PodId, PodId)>,
    pub(super) gone_owners: HashSet<&'a Uid>,
    /// The drained pod that went last.
    pub(super) last_gone: Option<PodId>,
    /// For a drained pod, those that were preempted by a pod that it made way for.
    pub(super) knock_on_victims: HashMap<PodId, Vec<PodId>>,
    pub(super) groups: Vec<GroupState>,
    pub(super) outages: Outages,
    pub(super) refusals: Refusals,
    /// Why no node takes a pod. Shared between identical pods, and valid only while no pod moves.
    pub(super) explanations: Memo<*const (), Rc<Notes>>,
    /// With this many feasible nodes, the other replacements cannot fill them all.
    pub(super) enough_nodes: usize,
}

#[derive(Clone, Default)]
pub(super) struct GroupState {
    pub(super) new_pods: Vec<PodId>,
    pub(super) had_outage: bool,
    /// Whether it competed for room, quota or budget, so that another run might end differently.
    pub(super) contended: bool,
}

impl<'a> Run<'_, 'a> {
    pub(super) fn slot(&self, pod: PodId) -> Option<&ReplicaSlot<'a>> {
        self.slot_of.get(&pod).map(|&slot| &self.slots[slot])
    }

    /// The pod with which the garbage collector took this one.
    pub(super) fn collected_with(&self, drained: &DrainedPod) -> Option<PodId> {
        let found = self.collected.iter().find(|(pod, _)| *pod == drained.id);
        found
            .filter(|_| drained.pod.is_active() && drained.eviction_check.is_some())
            .map(|(_, owner)| *owner)
    }

    pub(super) fn after(&mut self, delay: Millis, event: Event) {
        self.events.push(Reverse((self.now + delay, event)));
    }

    pub(super) fn note(&mut self, pod: PodId, transition: Transition) {
        if self.scenario.roll_step.is_some() {
            self.transitions.push((self.now, pod, transition));
        }
    }

    pub(super) fn changed(&mut self) {
        let waiting = self.unscheduled.len() + self.held.len();
        if waiting > 0 && !std::mem::replace(&mut self.retry_is_due, true) {
            // A longer queue takes longer to retry, which also limits the number of retries.
            let delay = self.variation.backoff(self.now) + waiting as Millis;
            self.after(delay, Event::Retry);
        }
    }

    pub(super) fn is_healthy(&self, pod: PodId) -> bool {
        let was_ready = || self.context.existing(pod).is_some_and(Pod::is_ready);
        self.cache.lifecycle(pod) == Lifecycle::Active
            && (was_ready() || self.turned_ready.contains(&pod))
            && !(self.scenario.is_failure() && self.scenario.drained(pod).is_some())
    }

    /// Whether the slot's pod goes to a node that is not in the snapshot.
    pub(super) fn gets_new_node(&self, slot: &ReplicaSlot) -> bool {
        let gets_own_node = |pod| self.cache.new_pod(pod).is_some_and(|it| it.gets_own_node());
        slot.new_node.is_some()
            || matches!(slot.state, SlotState::Filled(pod) if gets_own_node(pod))
    }

    /// The seed of the random draws for this pod.
    pub(super) fn seed(&self, pod: PodId) -> u64 {
        match self.context.existing(pod) {
            Some(pod) => self.variation.draw((&pod.meta.namespace, &pod.meta.name)),
            None => self.slots[self.slot_of[&pod]].seed,
        }
    }

    pub(super) fn eviction_delay(&self, drained: &DrainedPod) -> Millis {
        let seed = self.seed(drained.id);
        self.variation.eviction_delay(seed, drained.group)
    }

    /// The pod turns Ready in a while, if it does at all in this run.
    pub(super) fn start(&mut self, pod: PodId, readiness: Readiness) {
        if self.variation.turns_ready(readiness) {
            self.after(STARTUP, Event::Ready(pod));
        }
    }

    pub(super) fn contend(&mut self, group: Option<GroupId>) {
        if let Some(group) = group {
            self.groups[group].contended = true;
        }
    }
}

/// A pod in the scheduling queue.
pub(super) struct Queued<'a> {
    pub(super) id: PodId,
    pub(super) pod: Rc<NewPod<'a>>,
    pub(super) group: Option<GroupId>,
    pub(super) seed: u64,
    pub(super) readiness: Readiness,
    /// Whether it can be scheduled only once room is freed.
    pub(super) needs_room: bool,
    /// Whether the scheduler will not retry it when the pod in its way is deleted.
    pub(super) not_requeued: bool,
    pub(super) outlook: Outlook,
}

/// What the nodes that fit a pod would do to its start.
#[derive(Default)]
pub(super) struct Outlook {
    /// What one of them puts in its way, where another puts nothing.
    pub(super) risk: Option<Box<Obstacle>>,
    /// Whether one has an architecture on which it is known to run, where another has not.
    pub(super) has_tried_architecture: bool,
}

impl<'a> Queued<'a> {
    pub(super) fn new(
        id: PodId,
        pod: &Rc<NewPod<'a>>,
        group: Option<GroupId>,
        seed: u64,
        readiness: Readiness,
    ) -> Self {
        Self {
            id,
            pod: pod.clone(),
            group,
            seed,
            readiness,
            needs_room: false,
            not_requeued: false,
            outlook: Outlook::default(),
        }
    }
}
