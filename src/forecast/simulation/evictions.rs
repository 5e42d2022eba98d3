//! kubectl's part: it asks to evict every pod at once, and asks again for those that are refused.

use std::rc::Rc;

use foldhash::HashMap;

use super::{
    slot::SeatState,
    state::{Event, Run},
    style::{RETRY_INTERVAL, Twist},
};
use crate::api::Eviction;
use crate::cluster::PodId;
use crate::forecast::{
    eviction::{BudgetModel, Gate, Tally},
    scenario::Subject,
    scheduler::Life,
};

/// A budget during one round of requests.
struct Round<'r, 'a> {
    tally: Tally,
    first_asker: &'r Subject<'a>,
    /// Whether pods that are not interchangeable have asked.
    mixed: bool,
}

impl<'r, 'a> Run<'r, 'a> {
    /// Returns the subjects that were never let go.
    pub(super) fn drain(&mut self) -> Vec<usize> {
        let subjects = &self.scenario.subjects;
        let delay = |subject: &Subject| {
            let gives_way = self.style.twist == Twist::StrangersFirst && !subject.is_stranger();
            self.style
                .eviction_delay(self.luck(subject.id), subject.group)
                + if gives_way { 200 } else { 0 }
        };
        let evictable = subjects
            .iter()
            .enumerate()
            .filter(|(_, subject)| subject.gate.is_some());
        let mut waiting: Vec<_> = evictable
            .map(|(index, subject)| (delay(subject), index))
            .collect();
        waiting.sort_unstable();
        let mut is_retry = false;
        while !waiting.is_empty() {
            let mut rounds = HashMap::default();
            waiting.retain(|&(delay, index)| {
                let granted = self.request(&subjects[index], is_retry, &mut rounds);
                if granted {
                    self.after(delay, Event::Deleted(subjects[index].id));
                    self.evictions[index] = match (subjects[index].hangs, is_retry) {
                        (true, _) => Eviction::Hangs,
                        (false, true) => Eviction::Waits,
                        (false, false) => Eviction::Allowed,
                    };
                }
                !granted
            });
            for subject in waiting.iter().map(|&(_, index)| &subjects[index]) {
                let mixed = subject
                    .budget()
                    .and_then(|model| rounds.get(&Rc::as_ptr(model)))
                    .is_some_and(|round| round.mixed);
                self.contend(mixed.then_some(subject.group));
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
        subject: &'r Subject<'a>,
        is_retry: bool,
        rounds: &mut HashMap<*const BudgetModel<'a>, Round<'r, 'a>>,
    ) -> bool {
        let deleted_meanwhile = is_retry && self.ledger.life(subject.id) != Life::Active;
        match &subject.gate {
            _ if deleted_meanwhile => true,
            Some(Gate::Open) => true,
            Some(Gate::Shut) | None => false,
            Some(Gate::Operator) => is_retry,
            Some(Gate::Budget(model)) => {
                let round = rounds.entry(Rc::as_ptr(model)).or_insert_with(|| {
                    let tally = if is_retry {
                        self.sync(model)
                    } else {
                        model.initial
                    };
                    Round {
                        tally,
                        first_asker: subject,
                        mixed: false,
                    }
                });
                round.mixed |= round.first_asker.group != subject.group
                    || round.first_asker.pod.is_ready() != subject.pod.is_ready();
                model.has_granted(subject.pod)
                    || model.admits(&mut round.tally, self.is_healthy(subject.id))
            }
        }
    }

    fn sync(&self, model: &BudgetModel) -> Tally {
        let budget = model.budget;
        let newcomers = budget.spec.selector.iter().flat_map(|selector| {
            self.ledger
                .newcomers_matching(&budget.meta.namespace, selector)
        });
        let (mut healthy, mut fails) = (
            0,
            model
                .unscalable
                .iter()
                .any(|&pod| self.ledger.life(pod) != Life::Gone),
        );
        for pod in model.members.iter().copied() {
            healthy += i32::from(self.is_healthy(self.rejoining(model, pod).unwrap_or(pod)));
        }
        for pod in newcomers {
            healthy += i32::from(self.is_healthy(pod));
            fails |= self.seats[self.seat_of[&pod]]
                .origin
                .is_some_and(|origin| model.unscalable.contains(&origin));
        }
        model.sync(healthy, fails)
    }

    /// The member's replacement, if the budget misses it only for labels that the member was given
    /// after its template. Whoever added those will probably do so again.
    pub(super) fn rejoining(&self, model: &BudgetModel, member: PodId) -> Option<PodId> {
        let SeatState::Filled(pod) = self.seats[*self.seat_of.get(&member)?].state else {
            return None;
        };
        let labels = &self.ledger.newcomer(pod)?.labels;
        (!model.budget.selects(labels) && self.world.pod(member).meta.labels.includes(labels))
            .then_some(pod)
    }

    /// Deletes the pods whose eviction was refused, to learn what forcing them out would do.
    pub(super) fn force_out(&mut self, blocked: &[usize]) {
        for subject in blocked.iter().map(|&index| &self.scenario.subjects[index]) {
            self.after(
                self.style
                    .eviction_delay(self.luck(subject.id), subject.group),
                Event::Deleted(subject.id),
            );
        }
        self.settle();
    }
}
