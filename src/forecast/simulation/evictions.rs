//! The drainer's part: it asks to evict every pod at once, and asks again for those that are refused.

use std::{collections::BTreeSet, rc::Rc};

use foldhash::HashMap;

use super::{
    slot::SlotState,
    state::{Event, Run},
    variation::{Assumption, HEAD_START, Millis, RETRY_INTERVAL},
};
use crate::api::Eviction;
use crate::cluster::PodId;
use crate::forecast::{
    eviction::{BudgetModel, BudgetStatus, EvictionCheck},
    scenario::DrainedPod,
    scheduler::Lifecycle,
    workloads::Workload,
};

/// A budget during one round of requests.
struct Round<'r, 'a> {
    tally: BudgetStatus,
    first_asker: &'r DrainedPod<'a>,
    /// Whether the requests came from pods that are not interchangeable, so that their order
    /// matters.
    mixed: bool,
}

impl<'r, 'a> Run<'r, 'a> {
    /// Returns the drained pods whose eviction was never granted.
    pub(super) fn drain(&mut self) -> Vec<usize> {
        let mut blocked = self.evict(false);
        self.behind = self.pods_behind(&blocked);
        blocked.extend(self.evict(true));
        blocked.extend(&self.behind);
        blocked
    }

    /// The pods that the drainer keeps for last, on a node where it waits for another for ever.
    fn pods_behind(&self, blocked: &[usize]) -> BTreeSet<usize> {
        let pods = &self.scenario.drained_pods;
        let stays = |&&index: &&usize| {
            !pods[index].keeps_drainer_away && self.eviction(index) == Eviction::Blocked
        };
        let stuck = BTreeSet::from_iter(blocked.iter().filter(stays).map(|&it| &pods[it].pod.node));
        let is_behind = |&index: &usize| {
            let DrainedPod { pod, is_held, .. } = &pods[index];
            stuck.contains(&pod.node)
                && pods[index].goes_last()
                && !(*is_held || pod.belongs_to_node())
        };
        (0..pods.len()).filter(is_behind).collect()
    }

    /// Evicts the pods that the drainer keeps for last, or else the others.
    fn evict(&mut self, last: bool) -> Vec<usize> {
        let drained_pods = &self.scenario.drained_pods;
        let delay = |index: usize, drained: &DrainedPod| {
            if (drained.drain()).is_some_and(|drain| drain.evicts_one_by_one()) {
                return (index as Millis * 10).min(HEAD_START);
            }
            let gives_way = self.variation.assumption == Assumption::UnknownOwnersFirst
                && !drained.has_unknown_replacement();
            self.eviction_delay(drained) + if gives_way { 200 } else { 0 }
        };
        let mut waiting = Vec::new();
        for (index, drained) in drained_pods.iter().enumerate() {
            let is_asked = drained.eviction_check.is_some() && !self.behind.contains(&index);
            if is_asked && drained.goes_last() == last {
                waiting.push((delay(index, drained), index));
            }
        }
        waiting.sort_unstable();
        let mut is_retry = false;
        while !waiting.is_empty() {
            self.send_evictions_to_webhooks(waiting.iter().map(|&(_, index)| index));
            let mut rounds = HashMap::default();
            waiting.retain(|&(delay, index)| {
                let granted = self.request(&drained_pods[index], is_retry, &mut rounds);
                if granted {
                    self.after(delay, Event::Deleted(drained_pods[index].id));
                    self.evictions[index] = match (drained_pods[index].hangs, is_retry) {
                        (true, _) => Eviction::Hangs,
                        (false, true) => Eviction::Waits,
                        (false, false) => Eviction::Allowed,
                    };
                }
                !granted
            });
            for drained in waiting.iter().map(|&(_, index)| &drained_pods[index]) {
                let mixed = drained
                    .budget()
                    .and_then(|model| rounds.get(&Rc::as_ptr(model)))
                    .is_some_and(|round| round.mixed);
                self.contend(mixed.then_some(drained.group));
            }
            let eventful = self.advance(self.now + RETRY_INTERVAL);
            if is_retry && !eventful && self.events.is_empty() {
                break;
            }
            is_retry = true;
        }
        self.settle();
        waiting.into_iter().map(|(_, index)| index).collect()
    }

    fn request(
        &self,
        drained: &'r DrainedPod<'a>,
        is_retry: bool,
        rounds: &mut HashMap<*const BudgetModel<'a>, Round<'r, 'a>>,
    ) -> bool {
        let deleted_meanwhile = is_retry && self.cache.lifecycle(drained.id) != Lifecycle::Active;
        match &drained.eviction_check {
            _ if deleted_meanwhile => true,
            _ if self.refusals.evictions.contains_key(&drained.id) => false,
            Some(EvictionCheck::Allowed) => true,
            Some(EvictionCheck::Refused) | None => false,
            Some(EvictionCheck::AwaitsOperator) => is_retry,
            Some(EvictionCheck::Budget(model)) => {
                let round = rounds.entry(Rc::as_ptr(model)).or_insert_with(|| {
                    let tally = if self.now > HEAD_START {
                        self.sync(model)
                    } else {
                        model.initial
                    };
                    Round {
                        tally,
                        first_asker: drained,
                        mixed: is_retry && !self.gained_by(model).is_empty(),
                    }
                });
                round.mixed |= round.first_asker.group != drained.group
                    || round.first_asker.pod.is_ready() != drained.pod.is_ready();
                model.has_granted(drained.pod)
                    || model.admits(&mut round.tally, self.is_healthy(drained.id))
            }
        }
    }

    fn sync(&self, model: &BudgetModel) -> BudgetStatus {
        let is_gone = |&pod: &PodId| self.cache.lifecycle(pod) == Lifecycle::Gone;
        let (mut healthy, mut fails) = (0, !model.unscalable.iter().all(is_gone));
        for &member in &model.members {
            let pod = self.replacement_missing_labels(model, member);
            healthy += i32::from(self.is_healthy(pod.unwrap_or(member)));
        }
        let mut with_new_pods = Vec::new();
        for pod in self.new_pods_under(model) {
            let slot = &self.slots[self.slot_of[&pod]];
            with_new_pods.extend([slot.workload.key, slot.workload.top_owner]);
            healthy += i32::from(self.is_healthy(pod));
            fails |= slot.origin.is_some_and(|it| model.unscalable.contains(&it));
        }
        let forgotten = model.controllers.iter().filter(|(key, counted)| {
            counted.members.iter().all(is_gone) && !with_new_pods.contains(key)
        });
        let forgotten = forgotten
            .map(|(_, counted)| counted.replicas)
            .fold(0, i32::saturating_add);
        let gained = self
            .gained_by(model)
            .into_iter()
            .map(|workload| i32::try_from(workload.scale()).unwrap_or(i32::MAX));
        model.sync(healthy, gained.fold(forgotten, i32::saturating_sub), fails)
    }

    fn new_pods_under(&self, model: &BudgetModel) -> Vec<PodId> {
        let (namespace, selector) = (&model.budget.meta.namespace, &model.budget.spec.selector);
        match selector {
            Some(selector) => self.cache.new_pods_matching(namespace, selector),
            None => Vec::new(),
        }
    }

    /// The workloads whose whole scale the budget has come to expect, for selecting a replacement.
    pub(super) fn gained_by(&self, model: &BudgetModel) -> Vec<&Workload<'a>> {
        if model.controllers.is_empty() {
            return Vec::new();
        }
        let new_pods = self.new_pods_under(model).into_iter();
        let mut workloads =
            Vec::from_iter(new_pods.map(|pod| &*self.slots[self.slot_of[&pod]].workload));
        workloads.sort_by_key(|workload| workload.top_owner);
        workloads.dedup_by_key(|workload| workload.top_owner);
        workloads.retain(|workload| {
            !model.controllers.contains_key(&workload.top_owner)
                && !workload.peers.iter().any(|pod| model.members.contains(pod))
        });
        workloads
    }

    /// The member's replacement, if the budget misses it only for labels that the member was given
    /// after its template. Whoever added those will probably do so again.
    pub(super) fn replacement_missing_labels(
        &self,
        model: &BudgetModel,
        member: PodId,
    ) -> Option<PodId> {
        let SlotState::Filled(pod) = self.slots[*self.slot_of.get(&member)?].state else {
            return None;
        };
        let labels = &self.cache.new_pod(pod)?.labels;
        (!model.budget.selects(labels) && self.context.pod(member).meta.labels.includes(labels))
            .then_some(pod)
    }

    /// Deletes the pods whose eviction was refused, to learn what forcing them out would do.
    pub(super) fn force_out(&mut self, blocked: &[usize]) {
        for &index in blocked {
            let drained = &self.scenario.drained_pods[index];
            self.after(self.eviction_delay(drained), Event::Deleted(drained.id));
        }
        self.settle();
    }
}
