//! All that changes during one run of a drain.

use std::{cmp::Reverse, collections::BinaryHeap, rc::Rc};

use foldhash::{HashMap, HashSet};

use super::{
    slot::{Crew, Seat, SeatId},
    style::{Millis, Style},
};
use crate::api::Eviction;
use crate::cluster::{PodId, Uid};
use crate::forecast::{
    admission::quota::Accounts,
    memo::Memo,
    notes::Notes,
    scenario::{GroupId, Scenario},
    scheduler::{Ledger, Life, Newcomer},
    workloads::{Prospect, Workload, WorkloadContext},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Event {
    Deleted(PodId),
    Gone(PodId),
    Fill(SeatId),
    Ready(PodId),
    /// Something has changed, so all that waits is tried again.
    Retry,
}

pub(super) struct Run<'r, 'a> {
    pub(super) world: &'r WorkloadContext<'a>,
    pub(super) ledger: &'r mut Ledger<'a>,
    pub(super) scenario: &'r Scenario<'a>,
    pub(super) style: Style,
    pub(super) now: Millis,
    pub(super) events: BinaryHeap<Reverse<(Millis, Event)>>,
    pub(super) retry_is_due: bool,
    /// By subject. Blocked until it has been evicted.
    pub(super) evictions: Vec<Eviction>,
    pub(super) seats: Vec<Seat<'a>>,
    /// The seat that a pod has left, or sits in.
    pub(super) seat_of: HashMap<PodId, SeatId>,
    pub(super) crews: HashMap<*const Workload<'a>, Crew>,
    pub(super) held: Vec<SeatId>,
    pub(super) unscheduled: Vec<Queued<'a>>,
    pub(super) turned_ready: HashSet<PodId>,
    pub(super) accounts: Accounts<'a>,
    /// Pods that the garbage collector took, each with the pod that it went with.
    pub(super) collected: Vec<(PodId, PodId)>,
    pub(super) gone_owners: HashSet<&'a Uid>,
    pub(super) groups: Vec<GroupState>,
    /// Why no node takes a pod, shared between like pods while the ledger is at rest.
    pub(super) explanations: Memo<*const (), Rc<Notes>>,
    /// So many nodes that the other replacements cannot spoil them all.
    pub(super) ample: usize,
}

#[derive(Clone, Default)]
pub(super) struct GroupState {
    pub(super) newcomers: Vec<PodId>,
    pub(super) went_down: bool,
    /// Whether it met something scarce, so that another run might go otherwise.
    pub(super) contended: bool,
}

impl Run<'_, '_> {
    pub(super) fn after(&mut self, delay: Millis, event: Event) {
        self.events.push(Reverse((self.now + delay, event)));
    }

    pub(super) fn changed(&mut self) {
        let waiting = self.unscheduled.len() + self.held.len();
        if waiting > 0 && !std::mem::replace(&mut self.retry_is_due, true) {
            // A long queue takes long to go round, which also bounds the number of rounds.
            self.after(
                self.style.backoff(self.now) + waiting as Millis,
                Event::Retry,
            );
        }
    }

    pub(super) fn is_healthy(&self, pod: PodId) -> bool {
        let was_ready = || {
            self.world
                .snapshot
                .pods()
                .get(pod)
                .is_some_and(|pod| pod.is_ready())
        };
        self.ledger.life(pod) == Life::Active && (was_ready() || self.turned_ready.contains(&pod))
    }

    /// What a pod's draws depend on.
    pub(super) fn luck(&self, pod: PodId) -> u64 {
        match self.world.snapshot.pods().get(pod) {
            Some(pod) => self.style.draw((&pod.meta.namespace, &pod.meta.name)),
            None => self.seats[self.seat_of[&pod]].luck,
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
    pub(super) pod: Rc<Newcomer<'a>>,
    pub(super) group: Option<GroupId>,
    pub(super) luck: u64,
    pub(super) prospect: Prospect,
    /// Whether it failed in a way that only new room can mend.
    pub(super) needs_room: bool,
    /// Whether it failed in a way that no deletion wakes it from.
    pub(super) overlooked: bool,
}

impl<'a> Queued<'a> {
    pub(super) fn new(
        id: PodId,
        pod: Rc<Newcomer<'a>>,
        group: Option<GroupId>,
        luck: u64,
        prospect: Prospect,
    ) -> Self {
        Self {
            id,
            pod,
            group,
            luck,
            prospect,
            needs_room: false,
            overlooked: false,
        }
    }
}
