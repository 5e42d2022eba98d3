//! DefaultPreemption: with no node to go to, a pod may evict pods of lower priority.

use std::cmp::Reverse;

use foldhash::HashSet;

use super::{
    attempt::{Attempt, Filter},
    cache::{Lifecycle, SchedulerCache},
    new_pod::NewPod,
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
    cache: &mut SchedulerCache<'a>,
    pod: &NewPod<'a>,
) -> Vec<Preemption> {
    let unbound = cache.context.snapshot.unbound_pods();
    let any_is_nominated = || unbound.iter().any(|&other| is_nominated(cache, other));
    if pod.priority() <= cache.lowest_priority() || !(may_preempt(pod) || any_is_nominated()) {
        return Vec::new();
    }
    let nodes = plausible_nodes(cache, pod).into_iter();
    let mut options: Vec<_> = nodes
        .filter_map(|node| on_node(cache, pod, node))
        .take(ENOUGH_CANDIDATES)
        .collect();
    options.sort_by_cached_key(|option| {
        let victims = || option.victims.iter().copied();
        let priorities = || victims().map(|victim| i64::from(cache.pod_info(victim).priority));
        let violations = victims().filter(|&it| is_protected(cache, it)).count();
        let sum: i64 = priorities().map(|p| p - i64::from(i32::MIN)).sum();
        (violations, priorities().max(), sum)
    });
    options
}

fn may_preempt(pod: &NewPod) -> bool {
    pod.spec().preemption_policy != "Never"
}

/// Whether it is Pending with a nominatedNodeName. Any pod of higher priority may take that room.
fn is_nominated(cache: &SchedulerCache, pod: PodId) -> bool {
    let existing = cache.context.existing(pod);
    existing.is_some_and(|pod| pod.node.is_empty() && !pod.state.nominated_node.is_empty())
}

fn can_displace(cache: &SchedulerCache, pod: &NewPod, other: PodId) -> bool {
    cache.pod_info(other).priority < pod.priority()
        && cache.lifecycle(other) == Lifecycle::Active
        && (may_preempt(pod) || is_nominated(cache, other))
}

fn displaceable(cache: &SchedulerCache, pod: &NewPod, node: NodeId) -> impl Iterator<Item = PodId> {
    let residents = cache.pods_on(node).iter().copied();
    residents.filter(move |&other| can_displace(cache, pod, other))
}

/// Leaves out the nodes where preemption cannot help, since trying one is costly.
fn plausible_nodes<'a>(cache: &SchedulerCache<'a>, pod: &NewPod<'a>) -> Vec<NodeId> {
    let attempt = Attempt::new(cache, pod);
    let obstacles = attempt
        .counted_pods()
        .filter(|&other| can_displace(cache, pod, other));
    let hosts_obstacle: HashSet<_> = obstacles.filter_map(|other| cache.node_of(other)).collect();
    let may_pass = |filter: Filter, node| match filter {
        Filter::TopologySpread | Filter::PodAntiAffinity => {
            hosts_obstacle.contains(&node) || attempt.passes(filter, node)
        }
        _ => filter.yields_to_preemption() || attempt.passes(filter, node),
    };
    let could_make_room = |node| {
        resources::lacking(cache, &pod.pod_info, node).all(|amount| {
            let units = |victim| cache.pod_info(victim).units(amount.column);
            let freed: i64 = displaceable(cache, pod, node).map(units).sum();
            amount.units <= cache.free(amount.column, node) + freed
        })
    };
    let mut nodes = attempt.allowed_by_labels().into_owned();
    nodes.retain(|&node| {
        attempt.filters.iter().all(|&filter| may_pass(filter, node)) && could_make_room(node)
    });
    nodes
}

/// Removes every pod of lower priority, then puts back as many as it can: first those that a
/// budget protects, then the most important.
fn on_node<'a>(
    cache: &mut SchedulerCache<'a>,
    pod: &NewPod<'a>,
    node: NodeId,
) -> Option<Preemption> {
    let mut lower = Vec::from_iter(displaceable(cache, pod, node));
    lower.sort_by_cached_key(|&other| {
        let priority = cache.pod_info(other).priority;
        (!is_protected(cache, other), Reverse(priority))
    });
    let fits = |cache: &SchedulerCache<'a>| Attempt::new(cache, pod).fits(node);
    lower.iter().for_each(|&other| cache.set_aside(other, true));
    let helps = fits(cache);
    let mut victims = Vec::new();
    for &other in &lower {
        cache.set_aside(other, false);
        if helps && !fits(cache) {
            cache.set_aside(other, true);
            victims.push(other);
        }
    }
    victims
        .iter()
        .for_each(|&victim| cache.set_aside(victim, false));
    helps.then_some(Preemption { node, victims })
}

/// To preemption a budget is only a preference.
fn is_protected(cache: &SchedulerCache, pod: PodId) -> bool {
    let existing = cache.context.existing(pod).into_iter();
    let mut budgets = existing.flat_map(|pod| cache.context.snapshot.budgets_selecting(pod));
    budgets.any(|budget| budget.status.disruptions_allowed <= 0)
}
