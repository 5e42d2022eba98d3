//! Plays one drain out, event by event, in one of the ways that it could go.
//!
//! Each pod that leaves vacates a *seat*, which its controller may fill. The pod's fate is what has
//! become of that seat when nothing more happens.

mod controllers;
mod evictions;
mod placement;
mod results;
mod style;

use std::{cmp::Reverse, collections::BinaryHeap, rc::Rc};

use foldhash::{HashMap, HashSet};

pub(super) use results::{Detail, Playout};
pub(super) use style::{Style, Twist};

use self::{
    controllers::{Crew, Seat},
    placement::Queued,
    style::Millis,
};
use super::{
    admission::quota::Accounts,
    notes::Notes,
    scenario::{GroupId, Scenario},
    scheduler::{Ledger, Life},
    workloads::Workload,
    world::{Memo, World},
};
use crate::api::Eviction;
use crate::cluster::{PodId, Uid};

type SeatId = usize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Deleted(PodId),
    Gone(PodId),
    Fill(SeatId),
    Ready(PodId),
    /// Something has changed, so all that waits is tried again.
    Retry,
}

struct Run<'r, 'a> {
    world: &'r World<'a>,
    ledger: &'r mut Ledger<'a>,
    scenario: &'r Scenario<'a>,
    style: Style,
    now: Millis,
    events: BinaryHeap<Reverse<(Millis, Event)>>,
    retry_is_due: bool,
    /// By subject. Blocked until it has been evicted.
    evictions: Vec<Eviction>,
    seats: Vec<Seat<'a>>,
    /// The seat that a pod has left, or sits in.
    seat_of: HashMap<PodId, SeatId>,
    crews: HashMap<*const Workload<'a>, Crew>,
    held: Vec<SeatId>,
    unscheduled: Vec<Queued<'a>>,
    turned_ready: HashSet<PodId>,
    accounts: Accounts<'a>,
    /// Pods that the garbage collector took, each with the pod that it went with.
    collected: Vec<(PodId, PodId)>,
    gone_owners: HashSet<&'a Uid>,
    groups: Vec<GroupState>,
    /// Why no node takes a pod, shared between like pods while the ledger is at rest.
    explanations: Memo<*const (), Rc<Notes>>,
    /// So many nodes that the other replacements cannot spoil them all.
    ample: usize,
}

#[derive(Clone, Default)]
struct GroupState {
    newcomers: Vec<PodId>,
    went_down: bool,
    /// Whether it met something scarce, so that another run might go otherwise.
    contended: bool,
}

/// Leaves the ledger as it found it.
pub(super) fn play<'a>(
    ledger: &mut Ledger<'a>,
    scenario: &Scenario<'a>,
    style: Style,
    detail: Detail,
) -> Playout {
    let world = Rc::clone(&ledger.world);
    let skipped_or_blocked = |gated| {
        if gated {
            Eviction::Blocked
        } else {
            Eviction::Skipped
        }
    };
    let mut run = Run {
        world: &world,
        ledger,
        scenario,
        style,
        now: 0,
        events: BinaryHeap::new(),
        retry_is_due: false,
        evictions: scenario
            .subjects
            .iter()
            .map(|subject| skipped_or_blocked(subject.gate.is_some()))
            .collect(),
        seats: Vec::with_capacity(scenario.subjects.len()),
        seat_of: HashMap::default(),
        crews: HashMap::default(),
        held: Vec::new(),
        unscheduled: Vec::new(),
        turned_ready: HashSet::default(),
        accounts: Accounts::default(),
        collected: Vec::new(),
        gone_owners: HashSet::default(),
        groups: vec![GroupState::default(); scenario.groups.len()],
        explanations: Memo::default(),
        ample: placement::ample(scenario),
    };
    run.end_shutdowns();
    run.admit_pending();
    run.open_vacancies();
    run.advance(style::HEAD_START);
    let blocked = run.drain();
    let playout = run.conclude(&blocked, detail);
    ledger.revert();
    playout
}

impl Run<'_, '_> {
    fn after(&mut self, delay: Millis, event: Event) {
        self.events.push(Reverse((self.now + delay, event)));
    }

    /// Runs the events up to that time, and says whether there were any.
    fn advance(&mut self, until: Millis) -> bool {
        let mut eventful = false;
        while let Some(&Reverse((at, event))) = self.events.peek().filter(|next| next.0.0 <= until)
        {
            self.events.pop();
            (self.now, eventful) = (at, true);
            match event {
                Event::Deleted(pod) => self.delete(pod),
                Event::Gone(pod) => self.remove(pod),
                Event::Fill(seat) => self.fill(seat),
                Event::Ready(pod) => {
                    self.turned_ready.insert(pod);
                    self.changed();
                }
                Event::Retry => {
                    self.retry_is_due = false;
                    self.retry_unscheduled();
                    self.retry_held();
                }
            }
        }
        self.now = until;
        eventful
    }

    fn settle(&mut self) {
        while let Some(&Reverse((at, _))) = self.events.peek() {
            self.advance(at);
        }
    }

    fn changed(&mut self) {
        let waiting = self.unscheduled.len() + self.held.len();
        if waiting > 0 && !std::mem::replace(&mut self.retry_is_due, true) {
            // A long queue takes long to go round, which also bounds the number of rounds.
            self.after(
                self.style.backoff(self.now) + waiting as Millis,
                Event::Retry,
            );
        }
    }

    fn is_healthy(&self, pod: PodId) -> bool {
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
    fn luck(&self, pod: PodId) -> u64 {
        match self.world.snapshot.pods().get(pod) {
            Some(pod) => self.style.draw((&pod.meta.namespace, &pod.meta.name)),
            None => self.seats[self.seat_of[&pod]].luck,
        }
    }

    fn contend(&mut self, group: Option<GroupId>) {
        if let Some(group) = group {
            self.groups[group].contended = true;
        }
    }
}
