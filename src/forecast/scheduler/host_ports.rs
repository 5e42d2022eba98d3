//! NodePorts.

use super::cache::SchedulerCache;
use crate::cluster::{NodeId, PodId, Port};

pub(super) fn protocol(port: &Port) -> &str {
    if port.protocol.is_empty() {
        "TCP"
    } else {
        &port.protocol
    }
}

/// A wanted port that is taken on the node, and the pod that has it.
pub(super) fn conflict<'p>(
    cache: &SchedulerCache,
    wanted: &'p [Port],
    node: NodeId,
) -> Option<(&'p Port, PodId)> {
    wanted.iter().find_map(|port| {
        let holds = |&&pod: &&PodId| {
            let mut taken = cache.pod_info(pod).host_ports.iter();
            taken.any(|other| clash(port, other))
        };
        Some((port, *cache.pods_on(node).iter().find(holds)?))
    })
}

pub(super) fn clash(port: &Port, other: &Port) -> bool {
    let everywhere = |port: &Port| matches!(port.host_ip.as_str(), "" | "0.0.0.0");
    port.host_port == other.host_port
        && protocol(port) == protocol(other)
        && (port.host_ip == other.host_ip || everywhere(port) || everywhere(other))
}
