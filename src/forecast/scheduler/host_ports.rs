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
    conflict_among(cache, wanted, cache.pods_on(node))
}

pub(super) fn conflict_among<'p>(
    cache: &SchedulerCache,
    wanted: &'p [Port],
    pods: &[PodId],
) -> Option<(&'p Port, PodId)> {
    let everywhere = |port: &Port| matches!(port.host_ip.as_str(), "" | "0.0.0.0");
    wanted.iter().find_map(|port| {
        let clashes = |other: &Port| {
            port.host_port == other.host_port
                && protocol(port) == protocol(other)
                && (port.host_ip == other.host_ip || everywhere(port) || everywhere(other))
        };
        let holder = pods
            .iter()
            .find(|&&pod| cache.pod_info(pod).host_ports.iter().any(clashes));
        holder.map(|&pod| (port, pod))
    })
}
