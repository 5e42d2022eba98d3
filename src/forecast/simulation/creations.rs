//! Controllers create replacements, once admission, quota and a StatefulSet's order allow it.

use std::rc::Rc;

use super::{
    slot::{Seat, SeatId, SeatState, blueprint},
    state::{Queued, Run},
};
use crate::forecast::workloads::{Manner, Replacement};

impl Run<'_, '_> {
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
