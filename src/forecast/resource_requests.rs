//! The arithmetic of a pod's requests and limits (component-helpers, `PodRequests`).

use crate::cluster::{Container, PodSpec, Quantities, Quantity, Resources};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Requests,
    Limits,
}

impl Side {
    pub(super) fn of(self, resources: &Resources) -> &Quantities {
        match self {
            Self::Requests => &resources.requests,
            Self::Limits => &resources.limits,
        }
    }
}

/// Containers and sidecars add up. A plain init container runs beside earlier sidecars only.
pub(super) fn of_containers(spec: &PodSpec, resource: &str, side: Side) -> Quantity {
    let amount = |container: &Container| side.of(&container.resources).amount(resource);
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
pub(super) fn without_overhead(spec: &PodSpec, resource: &str, side: Side) -> Quantity {
    let pod_level = side.of(&spec.resources).get(resource).copied();
    pod_level.unwrap_or_else(|| of_containers(spec, resource, side))
}

pub(super) fn total(spec: &PodSpec, resource: &str, side: Side) -> Quantity {
    match without_overhead(spec, resource, side) {
        Quantity::ZERO if side == Side::Limits => Quantity::ZERO,
        amount => amount + spec.overhead.amount(resource),
    }
}
