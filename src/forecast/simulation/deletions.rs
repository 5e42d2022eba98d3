//! Pods are deleted, and their controllers decide whether to replace them.

use std::rc::Rc;

use super::{
    slot::{Crew, Seat, SeatId, SeatState, blueprint},
    state::{Event, Run},
    style::Twist,
};
use crate::cluster::PodId;
use crate::forecast::{
    admission::quota,
    eviction::termination,
    notes::Notes,
    scenario::GroupId,
    scheduler::Life,
    workloads::{
        self, Manner, Penalty, Replacement, Succession, Trigger, Workload, garbage_collector,
    },
};

impl<'a> Run<'_, 'a> {
    /// Controllers also make up for the pods that they already lack.
    pub(super) fn open_vacancies(&mut self) {
        for (workload, group) in &self.scenario.workloads {
            for (number, vacancy) in workload.vacancies.iter().enumerate() {
                let luck = self.style.draw((workload.key, number));
                let seat = self.add_seat(workload, vacancy.clone(), None, Some(*group), luck);
                self.after(0, Event::Fill(seat));
            }
        }
    }

    /// Pods that were already terminating on other nodes give their quota back as they go.
    pub(super) fn end_shutdowns(&mut self) {
        let elsewhere = self.ledger.shutting_down.clone().into_iter();
        for id in elsewhere.filter(|&id| self.scenario.subject(id).is_none()) {
            if let Twist::Shutdowns(life) = self.style.twist {
                self.ledger.set_life(id, life);
            }
            if self.ledger.life(id) != Life::Terminating {
                let pod = self.world.pod(id);
                self.accounts.refund(&quota::charges(
                    self.world,
                    &pod.meta.namespace,
                    &pod.spec,
                    false,
                ));
            }
        }
    }

    fn add_seat(
        &mut self,
        workload: &Rc<Workload<'a>>,
        replacement: Replacement<'a>,
        origin: Option<PodId>,
        group: Option<GroupId>,
        luck: u64,
    ) -> SeatId {
        let (id, state) = (self.seats.len(), SeatState::Vacant);
        self.seats.push(Seat {
            workload: workload.clone(),
            replacement,
            origin,
            group,
            luck,
            state,
            delayed_by: None,
            victims: Vec::new(),
        });
        self.seat_of.extend(origin.map(|pod| (pod, id)));
        self.crew(workload).seats.push(id);
        id
    }

    pub(super) fn crew(&mut self, workload: &Rc<Workload<'a>>) -> &mut Crew {
        self.crews
            .entry(Rc::as_ptr(workload))
            .or_insert_with(|| Crew {
                surplus: workload.surplus,
                allowance: if let Manner::Job(allowance) = workload.manner {
                    Some(allowance)
                } else {
                    None
                },
                seats: Vec::new(),
            })
    }

    /// The pod gets its deletion timestamp, by eviction or otherwise.
    pub(super) fn delete(&mut self, pod: PodId) {
        let existing = self.world.snapshot.pods().get(pod);
        match self.ledger.life(pod) {
            Life::Terminating | Life::Gone => return,
            Life::Ended => {}
            Life::Active => {
                let was_healthy = self.is_healthy(pod);
                self.ledger.set_life(pod, Life::Terminating);
                if let Some(seat) = self.vacate(pod).filter(|_| was_healthy) {
                    self.check_for_outage(seat);
                }
            }
        }
        if !existing.is_some_and(|pod| termination::hangs(self.world, pod)) {
            self.after(self.style.shutdown_delay(self.luck(pod)), Event::Gone(pod));
        }
    }

    /// The pod's object goes.
    pub(super) fn remove(&mut self, pod: PodId) {
        if self.ledger.life(pod) == Life::Gone {
            return;
        }
        self.ledger.set_life(pod, Life::Gone);
        let seat = self.seat_of.get(&pod).copied();
        if let Some(existing) = self.world.snapshot.pods().get(pod) {
            self.accounts.refund(&quota::charges(
                self.world,
                &existing.meta.namespace,
                &existing.spec,
                existing.is_finished(),
            ));
            self.collect_garbage(pod);
        } else if let Some(Ok(built)) =
            seat.map(|seat| blueprint(&self.seats[seat].replacement.design, self.style.twist))
        {
            self.accounts.refund(&built.charges);
        }
        if let Some(seat) = seat {
            self.cue(seat, Trigger::Gone);
        }
        self.changed();
    }

    fn vacate(&mut self, pod: PodId) -> Option<SeatId> {
        let seat = self
            .seat_for(pod)
            .filter(|&seat| !self.seats[seat].state.is_closed())?;
        self.seats[seat].state = SeatState::Vacant;
        self.cue(seat, Trigger::Terminating);
        Some(seat)
    }

    /// The seat that the pod has, or a new one if its controller would replace it.
    fn seat_for(&mut self, pod: PodId) -> Option<SeatId> {
        if let Some(&seat) = self.seat_of.get(&pod) {
            return Some(seat);
        }
        let bystander;
        let (plan, group) = match self.scenario.subject(pod) {
            Some(subject) => (&subject.plan, Some(subject.group)),
            None => {
                bystander = workloads::plan(self.world, self.world.pod(pod), &mut Notes::default());
                (&bystander, None)
            }
        };
        let replacement = match &plan.succession {
            Succession::Replaced(replacement) => replacement,
            Succession::Unknown(copy) if self.style.twist == Twist::StrangersFirst => copy,
            Succession::Unknown(_) | Succession::Settled(_) => return None,
        };
        let workload = plan.workload.as_ref()?;
        Some(self.add_seat(
            workload,
            replacement.clone(),
            Some(pod),
            group,
            self.luck(pod),
        ))
    }

    /// If this is when the controller misses the pod, it decides whether to replace it.
    fn cue(&mut self, id: SeatId, trigger: Trigger) {
        let seat = &self.seats[id];
        if seat.replacement.trigger != trigger || !matches!(seat.state, SeatState::Vacant) {
            return;
        }
        let (workload, penalty, luck) =
            (seat.workload.clone(), seat.replacement.penalty, seat.luck);
        let crew = self.crew(&workload);
        if let Some(allowance) = crew
            .allowance
            .as_mut()
            .filter(|allowance| !allowance.is_spent())
        {
            allowance.spend(penalty);
            if allowance.is_spent() {
                return self.fail_job(&workload);
            }
        }
        if penalty == Penalty::FailsIndex
            || crew.allowance.is_some_and(|allowance| allowance.is_spent())
        {
            self.seats[id].state = SeatState::JobFailed;
        } else if crew.surplus > 0 {
            crew.surplus -= 1;
            self.seats[id].state = SeatState::Unwanted;
        } else {
            let backoff = crew
                .allowance
                .map_or(0, |allowance| allowance.backoff_seconds() * 1_000);
            self.after(backoff + self.style.creation_delay(luck), Event::Fill(id));
        }
    }

    fn close(&mut self, seat: SeatId, state: SeatState<'a>) {
        if let SeatState::Filled(pod) = std::mem::replace(&mut self.seats[seat].state, state) {
            self.after(0, Event::Deleted(pod));
        }
    }

    /// A failed Job deletes its other pods, on any node.
    fn fail_job(&mut self, workload: &Rc<Workload<'a>>) {
        for seat in self.crew(workload).seats.clone() {
            self.close(seat, SeatState::JobFailed);
        }
        for &member in &workload.members {
            self.after(0, Event::Deleted(member));
        }
    }

    fn collect_garbage(&mut self, owner: PodId) {
        let meta = &self.world.pod(owner).meta;
        if !garbage_collector::has_dependents(self.world, meta) {
            return;
        }
        self.gone_owners.insert(&meta.uid);
        for pod in
            garbage_collector::dependents(self.world, meta, |uid| self.gone_owners.contains(uid))
        {
            if let Some(seat) = self.seat_for(pod) {
                self.close(seat, SeatState::Collected);
            }
            if self.collected.iter().all(|&(earlier, _)| earlier != pod) {
                self.collected.push((pod, owner));
                self.after(0, Event::Deleted(pod));
            }
        }
    }

    fn check_for_outage(&mut self, seat: SeatId) {
        let Seat {
            workload,
            group: Some(group),
            ..
        } = &self.seats[seat]
        else {
            return;
        };
        let mut pods = workload.peers.iter().chain(&self.groups[*group].newcomers);
        if matches!(workload.manner, Manner::Replicas | Manner::Ordered(_))
            && !pods.any(|&pod| self.is_healthy(pod))
        {
            self.groups[*group].went_down = true;
        }
    }
}
