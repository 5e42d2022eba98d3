//! One run of a drain, from the cordon until nothing more happens.

use std::collections::{BTreeSet, BinaryHeap};

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::{
    explain::Detail,
    held::Held,
    placement,
    results::RunResult,
    state::{Event, GroupState, Run},
    variation::{self, Variation},
};
use crate::api::Eviction;
use crate::forecast::{
    admission::quota::QuotaUsage,
    memo::Memo,
    scenario::{DrainedPod, Scenario},
    scheduler::SchedulerCache,
};

/// Leaves the cache as it found it.
pub(super) fn play<'a>(
    cache: &mut SchedulerCache<'a>,
    scenario: &Scenario<'a>,
    variation: Variation,
    detail: Detail,
) -> RunResult {
    let at_first = |drained: &DrainedPod| match drained.eviction_check {
        Some(_) => Eviction::Blocked,
        None => Eviction::Skipped,
    };
    let pods = scenario.drained_pods.len();
    let mut run = Run {
        context: &scenario.context,
        cache,
        scenario,
        variation,
        now: 0,
        events: BinaryHeap::with_capacity(2 * pods),
        retry_is_due: false,
        evictions: scenario.drained_pods.iter().map(at_first).collect(),
        behind: BTreeSet::new(),
        slots: Vec::with_capacity(pods),
        slot_of: HashMap::with_capacity(2 * pods),
        workload_states: HashMap::with_capacity(scenario.workloads.len()),
        held: Held::default(),
        deletions: 0,
        unscheduled: Vec::new(),
        added: scenario.launched.clone(),
        preferred_nodes: (scenario.roll_step.as_ref())
            .map_or_else(Vec::new, |roll_step| roll_step.preferred_nodes.clone()),
        turned_ready: HashSet::with_capacity(pods),
        transitions: Vec::new(),
        quota_usage: QuotaUsage::default(),
        collected: Vec::new(),
        gone_owners: HashSet::default(),
        last_gone: None,
        knock_on_victims: HashMap::default(),
        groups: vec![GroupState::default(); scenario.groups.len()],
        outages: Default::default(),
        refusals: Default::default(),
        explanations: Memo::default(),
        enough_nodes: placement::enough_nodes(scenario),
    };
    run.end_shutdowns();
    run.admit_pending();
    run.open_vacancies();
    for &pod in scenario
        .roll_step
        .iter()
        .flat_map(|roll_step| &roll_step.deleted)
    {
        run.after(0, Event::Deleted(pod));
    }
    run.advance(variation::HEAD_START);
    let blocked = if scenario.is_failure() {
        run.fail();
        Vec::new()
    } else {
        run.drain()
    };
    let run_result = run.conclude(&blocked, detail);
    cache.revert();
    run_result
}
