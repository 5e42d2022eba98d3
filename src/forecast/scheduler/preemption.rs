//! DefaultPreemption: with no node to go to, a pod may evict pods of lower priority.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::{
    attempt::{Attempt, Filter},
    ledger::{Ledger, Life},
    newcomer::Newcomer,
    resources,
};
use crate::cluster::{NodeId, PodId};

/// The scheduler also stops looking once it has enough.
const ENOUGH_CANDIDATES: usize = 10;

pub(in crate::forecast) struct Preemption {
    pub(in crate::forecast) node: NodeId,
    pub(in crate::forecast) victims: Vec<PodId>,
}

/// The nodes on which preemption makes the pod fit, the scheduler's favourite first.
pub(in crate::forecast) fn options<'a>(
    ledger: &mut Ledger<'a>,
    pod: &Newcomer<'a>,
) -> Vec<Preemption> {
    let has_nominees = || {
        ledger
            .world
            .snapshot
            .homeless_pods()
            .iter()
            .any(|&other| is_nominee(ledger, other))
    };
    if pod.priority() <= ledger.lowest_priority() || !(may_preempt(pod) || has_nominees()) {
        return Vec::new();
    }
    let nodes = plausible_nodes(ledger, pod).into_iter();
    let mut options: Vec<_> = nodes
        .filter_map(|node| on_node(ledger, pod, node))
        .take(ENOUGH_CANDIDATES)
        .collect();
    options.sort_by_cached_key(|option| {
        let priorities = || {
            option
                .victims
                .iter()
                .map(|&victim| i64::from(ledger.shape(victim).priority))
        };
        let violations = option
            .victims
            .iter()
            .filter(|&&victim| is_protected(ledger, victim))
            .count();
        (
            violations,
            priorities().max(),
            priorities().map(|p| p - i64::from(i32::MIN)).sum::<i64>(),
        )
    });
    options
}

fn may_preempt(pod: &Newcomer) -> bool {
    pod.spec().preemption_policy != "Never"
}

/// A node that is only promised to a pod is not kept from any pod of higher priority.
fn is_nominee(ledger: &Ledger, pod: PodId) -> bool {
    let existing = ledger.world.snapshot.pods().get(pod);
    existing.is_some_and(|pod| pod.node.is_empty() && !pod.state.nominated_node.is_empty())
}

fn outranked(ledger: &Ledger, pod: &Newcomer, other: PodId) -> bool {
    ledger.shape(other).priority < pod.priority()
        && ledger.life(other) == Life::Active
        && (may_preempt(pod) || is_nominee(ledger, other))
}

/// Spares the trial on nodes where it cannot succeed.
fn plausible_nodes<'a>(ledger: &Ledger<'a>, pod: &Newcomer<'a>) -> Vec<NodeId> {
    let attempt = Attempt::new(ledger, pod);
    let obstacles = attempt
        .counted_pods()
        .filter(|&other| outranked(ledger, pod, other));
    let hosts_obstacle: HashSet<_> = obstacles
        .filter_map(|other| ledger.node_of(other))
        .collect();
    let may_pass = |filter: Filter, node| match filter {
        Filter::TopologySpread | Filter::PodAntiAffinity => {
            hosts_obstacle.contains(&node) || attempt.passes(filter, node)
        }
        _ => filter.yields_to_preemption() || attempt.passes(filter, node),
    };
    let could_make_room = |node| {
        let victims = || {
            ledger
                .residents(node)
                .iter()
                .filter(|&&other| outranked(ledger, pod, other))
        };
        resources::lacking(ledger, &pod.shape, node).all(|amount| {
            let freed: i64 = victims()
                .map(|&victim| ledger.shape(victim).units(amount.column))
                .sum();
            amount.units <= ledger.free(amount.column, node) + freed
        })
    };
    let nodes = attempt.within_reach();
    nodes
        .iter()
        .copied()
        .filter(|&node| {
            attempt.filters.iter().all(|&filter| may_pass(filter, node)) && could_make_room(node)
        })
        .collect()
}

/// Removes every pod of lower priority, then puts back as many as it can: first those that a
/// budget protects, then the most important.
fn on_node<'a>(ledger: &mut Ledger<'a>, pod: &Newcomer<'a>, node: NodeId) -> Option<Preemption> {
    let mut lower: Vec<_> = ledger
        .residents(node)
        .iter()
        .copied()
        .filter(|&other| outranked(ledger, pod, other))
        .collect();
    lower.sort_by_cached_key(|&other| {
        (
            !is_protected(ledger, other),
            Reverse(ledger.shape(other).priority),
        )
    });
    let fits = |ledger: &Ledger<'a>| Attempt::new(ledger, pod).fits(node);
    lower
        .iter()
        .for_each(|&other| ledger.set_aside(other, true));
    let helps = fits(ledger);
    let mut victims = Vec::new();
    for &other in &lower {
        ledger.set_aside(other, false);
        if helps && !fits(ledger) {
            ledger.set_aside(other, true);
            victims.push(other);
        }
    }
    victims
        .iter()
        .for_each(|&victim| ledger.set_aside(victim, false));
    helps.then_some(Preemption { node, victims })
}

/// To preemption a budget is only a preference.
fn is_protected(ledger: &Ledger, pod: PodId) -> bool {
    let budgets = ledger
        .world
        .snapshot
        .pods()
        .get(pod)
        .map(|pod| ledger.world.budgets_selecting(pod));
    budgets
        .into_iter()
        .flatten()
        .any(|budget| budget.status.disruptions_allowed <= 0)
}
