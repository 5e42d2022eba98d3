//! NodePorts.

use super::Ledger;
use crate::cluster::{NodeId, PodId, PodSpec, Port};

/// Of containers and sidecars: a plain init container holds none while the pod runs.
pub(super) fn of(spec: &PodSpec) -> Vec<Port> {
    let running = spec
        .init_containers
        .iter()
        .filter(|c| c.is_sidecar())
        .chain(&spec.containers);
    running
        .flat_map(|container| &container.ports)
        .filter(|port| port.host_port > 0)
        .cloned()
        .collect()
}

pub(super) fn protocol(port: &Port) -> &str {
    if port.protocol.is_empty() {
        "TCP"
    } else {
        &port.protocol
    }
}

/// A wanted port that is taken on the node, and the pod that has it.
pub(super) fn conflict<'p>(
    ledger: &Ledger,
    wanted: &'p [Port],
    node: NodeId,
) -> Option<(&'p Port, PodId)> {
    let everywhere = |port: &Port| matches!(port.host_ip.as_str(), "" | "0.0.0.0");
    wanted.iter().find_map(|port| {
        let clashes = |other: &Port| {
            port.host_port == other.host_port
                && protocol(port) == protocol(other)
                && (port.host_ip == other.host_ip || everywhere(port) || everywhere(other))
        };
        let holder = ledger
            .residents(node)
            .iter()
            .find(|&&pod| ledger.shape(pod).host_ports.iter().any(clashes));
        holder.map(|&pod| (port, pod))
    })
}
