//! Pods are deleted, and their controllers decide whether to replace them.

use std::rc::Rc;

use super::{
    slot::{ReadyOrdinals, ReplicaSlot, SlotId, SlotState, WorkloadState, variant_for},
    state::{Event, Run, Transition},
    variation::Assumption,
};
use crate::api::Fate;
use crate::cluster::PodId;
use crate::forecast::{
    admission::quota,
    eviction::termination,
    notes::Notes,
    scenario::GroupId,
    scheduler::Lifecycle,
    workloads::{
        self, AfterEviction, FailureEffect, Replacement, Trigger, Workload, WorkloadKind,
        garbage_collector,
    },
};

impl<'a> Run<'_, 'a> {
    /// Controllers also make up for the pods that they already lack.
    pub(super) fn open_vacancies(&mut self) {
        for (workload, group) in &self.scenario.workloads {
            for (number, vacancy) in workload.vacancies.iter().enumerate() {
                let (namespace, kind, name) = workload.key;
                let seed = self.variation.draw(((namespace, kind), (name, number)));
                let slot = self.add_slot(workload, vacancy.clone(), None, Some(*group), seed);
                self.after(0, Event::Fill(slot));
            }
        }
    }

    /// Pods that were already terminating on other nodes give their quota back as they go.
    pub(super) fn end_shutdowns(&mut self) {
        let elsewhere = self.cache.shutting_down.clone().into_iter();
        for id in elsewhere.filter(|&id| self.scenario.drained(id).is_none()) {
            if let Assumption::Shutdowns(lifecycle) = self.variation.assumption {
                self.cache.set_lifecycle(id, lifecycle);
            }
            if self.cache.lifecycle(id) != Lifecycle::Terminating {
                let charges = quota::charges_of(self.context, self.context.pod(id));
                self.quota_usage.refund(&charges);
            }
        }
    }

    fn add_slot(
        &mut self,
        workload: &Rc<Workload<'a>>,
        replacement: Replacement<'a>,
        origin: Option<PodId>,
        group: Option<GroupId>,
        seed: u64,
    ) -> SlotId {
        let (id, state) = (self.slots.len(), SlotState::Vacant);
        self.slots.push(ReplicaSlot {
            workload: workload.clone(),
            replacement,
            origin,
            group,
            seed,
            state,
            delayed_by: None,
            victims: Vec::new(),
            new_node: None,
            setback: None,
        });
        self.slot_of.extend(origin.map(|pod| (pod, id)));
        self.workload_state(workload).slots.push(id);
        id
    }

    pub(super) fn workload_state(&mut self, workload: &Rc<Workload<'a>>) -> &mut WorkloadState {
        self.workload_states
            .entry(Rc::as_ptr(workload))
            .or_insert_with(|| WorkloadState {
                surplus: workload.surplus,
                failures: match workload.kind {
                    WorkloadKind::Job(failures) => Some(failures),
                    _ => None,
                },
                slots: Vec::new(),
                ready_ordinals: ReadyOrdinals::default(),
            })
    }

    /// The pod gets its deletion timestamp, by eviction or otherwise.
    pub(super) fn delete(&mut self, pod: PodId) {
        let existing = self.context.existing(pod);
        match self.cache.lifecycle(pod) {
            Lifecycle::Terminating | Lifecycle::Gone => return,
            Lifecycle::Ended => {}
            Lifecycle::Active => {
                let was_ready = self.is_healthy(pod);
                self.note(pod, Transition::Deleted { was_ready });
                self.cache.set_lifecycle(pod, Lifecycle::Terminating);
                self.deletions += 1;
                if was_ready {
                    self.note_outages(pod);
                }
                if let Some(slot) = self
                    .vacate(pod)
                    .filter(|_| was_ready && !self.hands_over(pod))
                {
                    self.check_for_outage(slot);
                }
            }
        }
        let hangs = match self.scenario.drained(pod) {
            Some(drained) => drained.hangs,
            None => existing.is_some_and(|pod| termination::hangs(self.context, pod)),
        };
        if !hangs {
            let delay = self.variation.shutdown_delay(self.seed(pod));
            self.after(delay, Event::Gone(pod));
        }
    }

    /// The pod's object goes.
    pub(super) fn remove(&mut self, pod: PodId) {
        if self.cache.lifecycle(pod) == Lifecycle::Gone {
            return;
        }
        self.cache.set_lifecycle(pod, Lifecycle::Gone);
        if self.scenario.drained(pod).is_some() {
            self.last_gone = Some(pod);
        }
        let slot = self.slot_of.get(&pod).copied();
        if let Some(existing) = self.context.existing(pod) {
            let charges = quota::charges_of(self.context, existing);
            self.quota_usage.refund(&charges);
            self.collect_garbage(pod);
        } else if let Some(slot) = slot
            && let variants = &self.slots[slot].replacement.variants
            && let Ok(built) = variant_for(variants, self.variation.assumption)
        {
            self.quota_usage.refund(&built.charges);
        }
        if let Some(slot) = slot {
            self.notify_controller(slot, Trigger::Gone);
        }
        self.changed();
    }

    fn vacate(&mut self, pod: PodId) -> Option<SlotId> {
        let slot = self
            .slot_for(pod)
            .filter(|&slot| !self.slots[slot].state.is_closed())?;
        self.slots[slot].state = SlotState::Vacant;
        self.notify_controller(slot, Trigger::Terminating);
        Some(slot)
    }

    /// The slot that the pod has, or a new one if its controller would replace it.
    fn slot_for(&mut self, pod: PodId) -> Option<SlotId> {
        if let Some(&slot) = self.slot_of.get(&pod) {
            return Some(slot);
        }
        let undrained;
        let (plan, group) = match self.scenario.drained(pod) {
            Some(drained) => (&drained.plan, Some(drained.group)),
            None => {
                undrained =
                    workloads::plan(self.context, self.context.pod(pod), &mut Notes::default());
                (&undrained, None)
            }
        };
        let replacement = match &plan.after_eviction {
            AfterEviction::Replaced(replacement) => replacement,
            AfterEviction::Unknown(copy)
                if self.variation.assumption == Assumption::UnknownOwnersFirst =>
            {
                copy
            }
            AfterEviction::Unknown(_) | AfterEviction::Settled(_) => return None,
        };
        let workload = plan.workload.as_ref()?;
        let seed = self.seed(pod);
        Some(self.add_slot(workload, replacement.clone(), Some(pod), group, seed))
    }

    /// If this is when the controller misses the pod, it decides whether to replace it.
    fn notify_controller(&mut self, id: SlotId, trigger: Trigger) {
        let slot = &self.slots[id];
        if slot.replacement.trigger != trigger || !matches!(slot.state, SlotState::Vacant) {
            return;
        }
        let (workload, failure_effect) = (slot.workload.clone(), slot.replacement.failure_effect);
        let delay = self.variation.creation_delay(slot.seed);
        let workload_state = self.workload_state(&workload);
        if let Some(failures) = &mut workload_state.failures
            && !failures.job_has_failed()
        {
            failures.record(failure_effect);
            if failures.job_has_failed() {
                return self.fail_job(&workload);
            }
        }
        let failures = workload_state.failures;
        if failure_effect == FailureEffect::FailsIndex
            || failures.is_some_and(|failures| failures.job_has_failed())
        {
            self.slots[id].state = SlotState::JobFailed;
        } else if workload_state.surplus > 0 {
            workload_state.surplus -= 1;
            self.slots[id].state = SlotState::Unwanted;
        } else {
            let backoff = failures.map_or(0, |failures| failures.backoff_seconds() * 1_000);
            self.after(backoff + delay, Event::Fill(id));
        }
    }

    fn close(&mut self, slot: SlotId, state: SlotState<'a>) {
        if let SlotState::Filled(pod) = std::mem::replace(&mut self.slots[slot].state, state) {
            self.after(0, Event::Deleted(pod));
        }
    }

    /// A failed Job deletes its other pods, on any node.
    fn fail_job(&mut self, workload: &Rc<Workload<'a>>) {
        for slot in self.workload_state(workload).slots.clone() {
            self.close(slot, SlotState::JobFailed);
        }
        for &member in &workload.members {
            self.after(0, Event::Deleted(member));
        }
    }

    fn collect_garbage(&mut self, owner: PodId) {
        let meta = &self.context.pod(owner).meta;
        if !garbage_collector::has_dependents(self.context, meta) {
            return;
        }
        self.gone_owners.insert(&meta.uid);
        for pod in
            garbage_collector::dependents(self.context, meta, |uid| self.gone_owners.contains(uid))
        {
            // It only serves its owner on this node, and is not missed.
            let plan = self.scenario.drained(pod).map(|it| &it.plan.after_eviction);
            if matches!(plan, Some(AfterEviction::Settled(Fate::Stays))) {
                continue;
            }
            if let Some(slot) = self.slot_for(pod) {
                self.close(slot, SlotState::Collected);
            }
            if self.collected.iter().all(|&(earlier, _)| earlier != pod) {
                self.collected.push((pod, owner));
                self.after(0, Event::Deleted(pod));
            }
        }
    }

    /// Whether its operator lets it go only once a new pod serves in its place.
    pub(super) fn hands_over(&self, pod: PodId) -> bool {
        (self.scenario.drained(pod)).is_some_and(|drained| drained.notes.must_migrate)
    }

    fn check_for_outage(&mut self, slot: SlotId) {
        let (workload, group) = (&self.slots[slot].workload, self.slots[slot].group);
        let Some(group) = group else { return };
        let shares_fate = |other: &_| *other == group || !workload.has_primary;
        let groups = || self.scenario.with_other_sets(group).filter(shares_fate);
        let new_pods = groups().flat_map(|group| &self.groups[group].new_pods);
        let is_down = matches!(
            workload.kind,
            WorkloadKind::Replicas | WorkloadKind::Ordered(_)
        ) && !(workload.stand_ins().chain(new_pods)).any(|&pod| self.is_healthy(pod));
        if is_down {
            for group in groups() {
                self.groups[group].had_outage = true;
            }
        }
    }
}
