//! One run of a drain, from the cordon until nothing more happens.

use std::collections::BinaryHeap;

use foldhash::{HashMap, HashSet};

use super::{
    placement,
    results::{Detail, Playout},
    state::{GroupState, Run},
    style::{self, Style},
};
use crate::api::Eviction;
use crate::forecast::{
    admission::quota::Accounts, memo::Memo, scenario::Scenario, scheduler::Ledger,
};

/// Leaves the ledger as it found it.
pub(super) fn play<'a>(
    ledger: &mut Ledger<'a>,
    scenario: &Scenario<'a>,
    style: Style,
    detail: Detail,
) -> Playout {
    let skipped_or_blocked = |gated| {
        if gated {
            Eviction::Blocked
        } else {
            Eviction::Skipped
        }
    };
    let mut run = Run {
        world: &scenario.world,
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
