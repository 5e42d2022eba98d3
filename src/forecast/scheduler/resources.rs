//! NodeResourcesFit, and the arithmetic of a pod's requests (component-helpers, `PodRequests`).

use std::collections::BTreeSet;

use super::{Ledger, NodeTable, host_ports, nodes::Column};
use crate::cluster::{
    Container, NodeId, PodSpec, Port, Quantities, Quantity, Resources, Shared, Text,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::forecast) enum Side {
    Requests,
    Limits,
}

impl Side {
    pub(in crate::forecast) fn of(self, resources: &Resources) -> &Quantities {
        match self {
            Self::Requests => &resources.requests,
            Self::Limits => &resources.limits,
        }
    }
}

/// Containers and sidecars add up. A plain init container runs beside earlier sidecars only.
pub(in crate::forecast) fn of_containers(spec: &PodSpec, resource: &str, side: Side) -> Quantity {
    let amount = |container: &Container| {
        side.of(&container.resources)
            .get(resource)
            .copied()
            .unwrap_or_default()
    };
    let (mut sidecars, mut peak) = (Quantity::ZERO, Quantity::ZERO);
    for container in &spec.init_containers {
        peak = peak.max(sidecars + amount(container));
        if container.is_sidecar() {
            sidecars = sidecars + amount(container);
        }
    }
    peak.max(sidecars + spec.containers.iter().map(amount).sum())
}

/// A pod-level entry replaces the containers' sum.
pub(in crate::forecast) fn without_overhead(
    spec: &PodSpec,
    resource: &str,
    side: Side,
) -> Quantity {
    let pod_level = side.of(&spec.resources).get(resource).copied();
    pod_level.unwrap_or_else(|| of_containers(spec, resource, side))
}

pub(in crate::forecast) fn total(spec: &PodSpec, resource: &str, side: Side) -> Quantity {
    match without_overhead(spec, resource, side) {
        Quantity::ZERO if side == Side::Limits => Quantity::ZERO,
        amount => amount + spec.overhead.get(resource).copied().unwrap_or_default(),
    }
}

/// What a pod takes up on a node.
pub(in crate::forecast) struct Shape {
    pub(in crate::forecast) spec: Shared<PodSpec>,
    /// Every request above zero, and one of `pods`.
    pub(super) amounts: Vec<Amount>,
    pub(super) host_ports: Vec<Port>,
    pub(super) priority: i32,
}

pub(super) struct Amount {
    pub(super) resource: Text,
    pub(super) column: Column,
    pub(super) units: i64,
}

/// Far above any node's room, and small enough that a node's worth of pods cannot overflow.
const MOST_UNITS: i64 = 1 << 50;

impl Shape {
    pub(super) fn new(nodes: &NodeTable, spec: &Shared<PodSpec>) -> Self {
        let lists = spec
            .all_containers()
            .map(|c| &c.resources.requests)
            .chain([&spec.resources.requests, &spec.overhead]);
        let names: BTreeSet<_> = lists
            .flat_map(|list| list.iter().map(|(name, _)| name))
            .collect();
        let requested = names
            .into_iter()
            .map(|name| (name.clone(), total(spec, name, Side::Requests).units(name)));
        let amounts = requested
            .chain([(Text::new_static("pods"), 1)])
            .filter(|(_, units)| *units > 0)
            .map(|(resource, units)| Amount {
                column: nodes.column(&resource),
                resource,
                units: units.min(MOST_UNITS),
            });
        Self {
            spec: spec.clone(),
            amounts: amounts.collect(),
            host_ports: host_ports::of(spec),
            priority: spec.priority.unwrap_or(0),
        }
    }

    pub(super) fn units(&self, column: Column) -> i64 {
        self.amounts
            .iter()
            .find(|amount| amount.column == column)
            .map_or(0, |amount| amount.units)
    }
}

/// The requests that the node has no room for.
pub(super) fn lacking<'s>(
    ledger: &Ledger,
    shape: &'s Shape,
    node: NodeId,
) -> impl Iterator<Item = &'s Amount> {
    shape
        .amounts
        .iter()
        .filter(move |amount| amount.units > ledger.free(amount.column, node))
}
