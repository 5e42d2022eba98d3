//! The controllers' part: pods end, seats fall vacant, and replacements are created.

use std::rc::Rc;

use super::{Event, Run, SeatId, Twist, placement::Queued};
use crate::api::Finding;
use crate::cluster::PodId;
use crate::forecast::{
    admission::quota::{self, Charge},
    garbage,
    notes::Notes,
    scenario::GroupId,
    scheduler::Life,
    termination,
    workloads::{
        self, Allowance, Blueprint, Design, Manner, Penalty, Replacement, Succession, Trigger,
        Workload,
    },
};

pub(super) struct Seat<'a> {
    pub(super) workload: Rc<Workload<'a>>,
    pub(super) replacement: Replacement<'a>,
    /// The pod that left it, unless it was vacant from the start.
    pub(super) origin: Option<PodId>,
    /// None for a workload that has no pod on the drained nodes.
    pub(super) group: Option<GroupId>,
    pub(super) luck: u64,
    pub(super) state: SeatState<'a>,
    pub(super) delayed_by: Option<Charge<'a>>,
    pub(super) victims: Vec<PodId>,
}

#[derive(Clone, Copy)]
pub(super) enum SeatState<'a> {
    /// Its controller has not had its cue.
    Vacant,
    /// Its blueprint says why.
    Refused,
    AwaitsOrdinal(i64),
    OverQuota(Charge<'a>),
    Filled(PodId),
    Unwanted,
    JobFailed,
    /// The garbage collector took the pod's owner.
    Collected,
}

impl SeatState<'_> {
    fn is_closed(self) -> bool {
        matches!(self, Self::Unwanted | Self::JobFailed | Self::Collected)
    }
}

/// A workload as it changes during a run.
pub(super) struct Crew {
    surplus: usize,
    pub(super) allowance: Option<Allowance>,
    seats: Vec<SeatId>,
}

/// The blueprint that this run builds to.
pub(super) fn blueprint<'d, 'a>(
    design: &'d Design<'a>,
    twist: Twist,
) -> &'d Result<Blueprint<'a>, Finding> {
    match twist {
        Twist::Blueprint(number) => design.alternatives.get(number).unwrap_or(&design.blueprint),
        _ => &design.blueprint,
    }
}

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
        if !garbage::has_dependents(self.world, meta) {
            return;
        }
        self.gone_owners.insert(&meta.uid);
        for pod in garbage::dependents(self.world, meta, |uid| self.gone_owners.contains(uid)) {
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

    /// The controller tries to create the replacement.
    pub(super) fn fill(&mut self, id: SeatId) {
        let Seat {
            state, group, luck, ..
        } = self.seats[id];
        if state.is_closed() {
            return;
        }
        let Replacement {
            design, prospect, ..
        } = self.seats[id].replacement.clone();
        let Ok(blueprint) = blueprint(&design, self.style.twist) else {
            self.seats[id].state = SeatState::Refused;
            return;
        };
        if let Some(ordinal) = self.unready_lower_ordinal(id) {
            self.seats[id].state = SeatState::AwaitsOrdinal(ordinal);
            self.held.push(id);
        } else if let Some(charge) = self.accounts.exceeded(&blueprint.charges) {
            self.seats[id].state = SeatState::OverQuota(charge);
            self.seats[id].delayed_by = Some(charge);
            self.held.push(id);
            self.contend(group);
        } else {
            self.accounts.take(&blueprint.charges);
            let pod = self.ledger.create(&blueprint.pod);
            self.seats[id].state = SeatState::Filled(pod);
            self.seat_of.insert(pod, id);
            group
                .into_iter()
                .for_each(|group| self.groups[group].newcomers.push(pod));
            self.schedule(Queued::new(
                pod,
                blueprint.pod.clone(),
                group,
                luck,
                prospect,
            ));
        }
    }

    /// A controller does not tell its missing pods apart, so a pod made now stands for the evicted one.
    pub(super) fn retry_held(&mut self) {
        let mut held = std::mem::take(&mut self.held);
        held.sort_by_key(|&seat| self.seats[seat].origin.is_none());
        held.into_iter().for_each(|seat| self.fill(seat));
    }

    /// Under OrderedReady every lower ordinal must be Ready, wherever it runs.
    fn unready_lower_ordinal(&self, id: SeatId) -> Option<i64> {
        let Seat {
            workload,
            replacement: Replacement {
                ordinal: Some(own), ..
            },
            ..
        } = &self.seats[id]
        else {
            return None;
        };
        let Manner::Ordered(order) = &workload.manner else {
            return None;
        };
        let lower = order
            .members
            .iter()
            .take_while(|(ordinal, _)| ordinal < own);
        let in_place = lower.filter(|(_, pod)| {
            !self.seat_of.contains_key(pod)
                && (!self.is_healthy(*pod) || order.on_probation.contains(pod))
        });
        let seats = self.crews[&Rc::as_ptr(workload)]
            .seats
            .iter()
            .map(|&seat| &self.seats[seat]);
        let replaced = seats.filter(|seat| {
            order.long_probation
                || !matches!(seat.state, SeatState::Filled(pod) if self.is_healthy(pod))
        });
        let unready = in_place
            .map(|(ordinal, _)| *ordinal)
            .chain(replaced.filter_map(|seat| seat.replacement.ordinal));
        unready.filter(|ordinal| ordinal < own).min()
    }
}
