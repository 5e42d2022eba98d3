//! What a run leaves behind, as facts that can be put into the cluster.

use std::{collections::BTreeMap, rc::Rc, sync::Arc};

use foldhash::{HashMap, HashSet};

use super::{
    slot::SlotState,
    state::{Run, Transition},
    variation::{HEAD_START, RETRY_INTERVAL},
};
use crate::api::{Eviction, Fate};
use crate::cluster::{Claim, Health, Key, Kind, Object, Pod, PodId, Text, Uid};
use crate::forecast::{
    autoscalers::Offer,
    eviction::termination,
    notes::Notes,
    scenario::RollStep,
    scheduler::Lifecycle,
    workloads::{self, AfterEviction, Trigger, WorkloadKind},
};

#[derive(Default)]
pub(crate) struct Effects {
    /// Every pod that turned Ready (true) or stopped being so (false), in order of time.
    pub(crate) readiness: Vec<(Arc<Pod>, bool)>,
    /// The running pods that were evicted, preempted or deleted.
    pub(crate) departures: Vec<Departure>,
    pub(in crate::forecast) new_nodes: Vec<Offer>,
    /// The pods that are gone or have changed, as they were.
    pub(in crate::forecast) before: Vec<Arc<Pod>>,
    /// The pods that are new or have changed.
    pub(in crate::forecast) after: Vec<Arc<Pod>>,
    pub(in crate::forecast) pods_made: usize,
    /// Jobs, ReplicaSets, claims and volumes that have changed.
    pub(in crate::forecast) objects: Vec<Object>,
    /// The controllers that are left wanting a pod which they could not create.
    pub(in crate::forecast) short_of_pods: Vec<(Kind, Key)>,
    /// The owners that have used up a restart. Pods that go in one step share one.
    pub(in crate::forecast) restarted_owners: HashSet<Uid>,
}

pub(crate) struct Departure {
    pub(crate) pod: Arc<Pod>,
    /// Whether nothing will ever replace it.
    pub(crate) is_lost: bool,
    /// Whether its replacement is made only once it has ended.
    pub(crate) is_awaited: bool,
    /// Its budget, and how many rounds of evictions that budget had allowed before this one.
    pub(crate) turn: Option<(Key, usize)>,
}

/// What follows when a pod of the snapshot goes.
#[derive(Clone, Copy, PartialEq)]
enum AfterLeaving {
    /// The run has played its replacement.
    Played,
    Lost,
    /// Its controller is not known, and is taken to make a copy.
    Copied,
    /// It comes back with its node, so it is left in place.
    Stays,
}

impl Effects {
    pub(crate) fn new_node_names(&self) -> impl Iterator<Item = &Text> {
        self.new_nodes.iter().map(|offer| &offer.node.meta.name)
    }
}

impl Run<'_, '_> {
    pub(super) fn effects(&self, roll_step: &RollStep) -> Effects {
        let mut effects = Effects {
            new_nodes: self.named_new_nodes(),
            ..Effects::default()
        };
        let made = self.made_pods(roll_step, &mut effects);
        let left = self.changed_pods(roll_step, &mut effects);
        self.note_transitions(&made, &left, &mut effects);
        let gone = left.keys().filter_map(|&id| self.scenario.drained(id));
        (effects.restarted_owners).extend(gone.filter_map(|it| it.notes.uses_restart_of.clone()));
        self.note_controllers(&mut effects);
        self.note_bindings(&mut effects);
        let pod_of = |id| self.context.snapshot.pods().get(id).or(made.get(&id));
        let claims = self.cache.reserved_claims(pod_of, &effects.new_nodes);
        effects.objects.extend(claims);
        effects
    }

    /// Returns what follows for each pod that has left.
    fn changed_pods(
        &self,
        roll_step: &RollStep,
        effects: &mut Effects,
    ) -> HashMap<PodId, AfterLeaving> {
        let pods = self.context.snapshot.pods();
        // The run does not wait for a pod that was already shutting down, but the drain does.
        let granted = (self.scenario.drained_pods.iter().zip(&self.evictions))
            .filter(|(_, eviction)| !eviction.stops_drain() && **eviction != Eviction::Skipped)
            .map(|(drained, _)| drained.id);
        let ended = (self.cache.shutting_down.iter().copied())
            .filter(|&id| self.cache.lifecycle(id) == Lifecycle::Ended);
        let gone = granted
            .chain(ended)
            .chain(roll_step.deleted.iter().copied());
        let mut is_gone = BTreeMap::from_iter(gone.map(|id| (id, true)));
        let changed = self.cache.changed_pods().into_iter();
        for id in changed.chain(self.turned_ready.iter().copied()) {
            *is_gone.entry(id).or_default() |= self.cache.lifecycle(id) == Lifecycle::Gone;
        }

        let mut left = HashMap::default();
        for (&id, &is_gone) in is_gone.range(..pods.len()) {
            let pod = &pods[id];
            if !is_gone && self.cache.lifecycle(id) == Lifecycle::Active {
                effects.before.push(pod.clone());
                effects.after.push(self.placed(id, pod, pod.state.health));
                continue;
            }
            let after_leaving = self.after_leaving(id);
            if after_leaving == AfterLeaving::Stays && !roll_step.deleted.contains(&id) {
                continue;
            }
            effects.before.push(pod.clone());
            left.insert(id, after_leaving);
            if !is_gone {
                let mut hanging = Pod::clone(pod);
                (hanging.meta.deletion_timestamp).get_or_insert(self.context.now);
                effects.after.push(Arc::new(hanging));
            } else if after_leaving == AfterLeaving::Copied {
                let health = if pod.is_ready() {
                    Health::Starting
                } else {
                    pod.state.health
                };
                let copy = pod.placed(&Text::default(), health);
                effects.after.push(Arc::new(copy));
            }
        }
        left
    }

    fn after_leaving(&self, id: PodId) -> AfterLeaving {
        if let Some(slot) = self.slot(id) {
            return if slot.state.is_closed() {
                AfterLeaving::Lost
            } else {
                AfterLeaving::Played
            };
        }
        let of = |after: &AfterEviction| match after {
            AfterEviction::Unknown(_) | AfterEviction::Settled(Fate::Unknown) => {
                AfterLeaving::Copied
            }
            AfterEviction::Settled(Fate::Stays) => AfterLeaving::Stays,
            AfterEviction::Settled(_) | AfterEviction::Replaced(_) => AfterLeaving::Lost,
        };
        match self.scenario.drained(id) {
            Some(drained) => of(&drained.plan.after_eviction),
            None => {
                let plan =
                    workloads::plan(self.context, self.context.pod(id), &mut Notes::default());
                of(&plan.after_eviction)
            }
        }
    }

    /// The pod where the run leaves it. `waiting` is its health for as long as it has not started.
    pub(super) fn placed(&self, id: PodId, pod: &Pod, waiting: Health) -> Arc<Pod> {
        let node = self.cache.node_of(id).map(|node| self.cache.node(node));
        let health = match node {
            _ if self.is_healthy(id) => Health::Ready,
            Some(node) if !termination::kubelet_is_down(node) => Health::Failing,
            _ => waiting,
        };
        let name = node.map(|node| node.meta.name.clone());
        Arc::new(pod.placed(&name.unwrap_or_default(), health))
    }

    fn note_transitions(
        &self,
        made: &HashMap<PodId, Arc<Pod>>,
        left: &HashMap<PodId, AfterLeaving>,
        effects: &mut Effects,
    ) {
        let mut rounds: HashMap<_, Vec<_>> = HashMap::default();
        let mut handed_over = Vec::new();
        for &(at, id, transition) in &self.transitions {
            let existing = self.context.snapshot.pods().get(id);
            let pod = existing.unwrap_or_else(|| &made[&id]);
            let Transition::Deleted { was_ready } = transition else {
                effects.readiness.push((pod.clone(), true));
                continue;
            };
            let after_leaving = match left.get(&id) {
                Some(&after_leaving) => after_leaving,
                None if existing.is_some() => continue,
                None => self.after_leaving(id),
            };
            let slot = self.slot(id);
            match slot.map(|slot| &slot.workload.kind) {
                _ if !was_ready => {}
                _ if self.hands_over(id) => handed_over.push((pod.clone(), false)),
                Some(WorkloadKind::Other) => handed_over.push((pod.clone(), false)),
                _ => effects.readiness.push((pod.clone(), false)),
            }
            let budget = self.scenario.drained(id).and_then(|pod| pod.budget());
            let turn = budget.map(|model| {
                let rounds = rounds.entry(Rc::as_ptr(model)).or_default();
                rounds.push(at.saturating_sub(HEAD_START) / RETRY_INTERVAL);
                rounds.dedup();
                (model.budget.meta.key(), rounds.len() - 1)
            });
            if existing.is_some_and(|pod| !pod.node.is_empty()) {
                effects.departures.push(Departure {
                    pod: pod.clone(),
                    is_lost: after_leaving == AfterLeaving::Lost,
                    is_awaited: slot.is_some_and(|slot| slot.replacement.trigger == Trigger::Gone),
                    turn,
                });
            }
        }
        // Work that moves first is served until its new pod is.
        effects.readiness.append(&mut handed_over);
    }

    fn note_controllers(&self, effects: &mut Effects) {
        for (id, slot) in self.slots.iter().enumerate() {
            let Some(controller) = self.controller_of(slot) else {
                continue;
            };
            let state = &self.workload_states[&Rc::as_ptr(&slot.workload)];
            if let (Object::Job(job), Some(failures)) = (controller, state.failures)
                && state.slots[0] == id
            {
                let job = failures.written_to(job);
                effects.objects.push(Object::Job(Arc::new(job)));
            }
            if !slot.state.is_closed() && !matches!(slot.state, SlotState::Filled(_)) {
                let key = controller.meta().key();
                effects.short_of_pods.push((controller.kind(), key));
            }
        }
    }

    fn note_bindings(&self, effects: &mut Effects) {
        let snapshot = self.context.snapshot;
        for (namespace, claim, volume) in self.cache.bindings() {
            // The claim of an ephemeral volume goes with its pod, and binds nothing for long.
            if let Some(claim) = snapshot.get::<Claim>(namespace, claim)
                && let Some(volume) = snapshot.get("", volume)
            {
                effects.objects.extend(claim.bound_to(volume));
            }
        }
    }
}
