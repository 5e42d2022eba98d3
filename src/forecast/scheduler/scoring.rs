//! The default scoring plugins, closely enough to tell which of a few nodes usually wins.
//!
//! Only a `Likely` answer rests on a score. Image locality and preferred pod affinity are left out.

use super::{attempt::Attempt, topology_spread};
use crate::cluster::{Node, NodeId, Selector, Text};

/// The nodes within `margin` of the best score, among which the scheduler picks at random.
pub(in crate::forecast) fn best(attempt: &Attempt, nodes: &[NodeId], margin: i64) -> Vec<NodeId> {
    let (cache, spec) = (attempt.cache, attempt.pod.spec());
    let soft_taints = scaled(nodes, |node| {
        if !cache.nodes.tainted[node] {
            return 0.0;
        }
        let taints = cache.node(node).spec.taints.iter();
        taints
            .filter(|taint| taint.effect == "PreferNoSchedule" && !spec.tolerates(taint))
            .count() as f64
    });
    let preferences = scaled(nodes, |node| {
        let node = &cache.node(node).meta;
        let terms = spec
            .affinity
            .iter()
            .flat_map(|affinity| affinity.node_affinity.preferred.iter());
        terms
            .filter(|term| term.preference.matches(&node.labels, Some(&node.name)))
            .map(|term| f64::from(term.weight))
            .sum()
    });
    let (room, crowding) = (room(attempt), crowding(attempt, nodes));
    let score =
        |i: usize| room(nodes[i]) - 3 * soft_taints[i] + 2 * preferences[i] - 2 * crowding[i];
    let scores = Vec::from_iter((0..nodes.len()).map(score));
    let top = scores.iter().copied().max().unwrap_or_default();
    let best = (0..nodes.len()).filter(|&i| scores[i] >= top - margin);
    best.map(|i| nodes[i]).collect()
}

/// LeastAllocated plus BalancedAllocation, each out of 100.
pub(in crate::forecast) fn room(attempt: &Attempt) -> impl Fn(NodeId) -> i64 {
    let (cache, pod_info) = (attempt.cache, &attempt.pod.pod_info);
    let [cpu, memory] = cache.nodes.scored_columns.map(|column| {
        let (wanted, allocatable) = (pod_info.units(column), &cache.nodes.allocatable[column]);
        move |node: NodeId| {
            let left = cache.free(column, node).saturating_sub(wanted);
            (left as f64 / allocatable[node].max(1) as f64).clamp(0.0, 1.0)
        }
    });
    move |node| {
        let (cpu, memory) = (cpu(node), memory(node));
        (50.0 * (cpu + memory)) as i64 + (100.0 - 50.0 * (cpu - memory).abs()) as i64
    }
}

/// Soft topology spread. A pod with no constraints of its own is spread by host and by zone.
fn crowding(attempt: &Attempt, nodes: &[NodeId]) -> Vec<i64> {
    static DEFAULTS: [(Text, i32); 2] = [
        (Text::new_static(Node::HOSTNAME), 3),
        (Text::new_static(Node::ZONE), 5),
    ];
    let (cache, pod) = (attempt.cache, attempt.pod);
    let own = &pod.spec().topology_spread_constraints;
    let soft = own
        .iter()
        .filter(|constraint| constraint.when_unsatisfiable == "ScheduleAnyway");
    let soft = soft.map(|c| (&c.topology_key, c.max_skew, c.label_selector.as_deref()));
    let defaults = DEFAULTS
        .iter()
        .filter(|_| own.is_empty())
        .map(|(key, skew)| (key, *skew, pod.siblings));
    let weigh = |(key, skew, selector): (&Text, i32, Option<&Selector>)| {
        let topology = cache.nodes.topology(key);
        let occupied: Vec<_> = topology_spread::counted(cache, pod, selector)
            .map(|(_, node)| node)
            .collect();
        let counts = topology_spread::by_domain(&topology, &occupied);
        let weight = (topology_spread::by_domain(&topology, nodes).len() as f64 + 2.0).ln();
        move |node: NodeId| {
            topology.domain_of[node].map_or(0.0, |domain| {
                f64::from(topology_spread::count_in(&counts, domain)) * weight + f64::from(skew)
                    - 1.0
            })
        }
    };
    let constraints: Vec<_> = soft.chain(defaults).map(weigh).collect();
    let total = |node| constraints.iter().map(|crowd| crowd(node)).sum::<f64>();
    scaled(nodes, |node| total(node).round())
}

/// Each node's value as a percentage of the highest.
fn scaled(nodes: &[NodeId], value: impl Fn(NodeId) -> f64) -> Vec<i64> {
    let values: Vec<_> = nodes.iter().map(|&node| value(node)).collect();
    let highest = values.iter().copied().fold(1.0, f64::max);
    values
        .iter()
        .map(|value| (100.0 * value / highest) as i64)
        .collect()
}
