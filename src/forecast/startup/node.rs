//! What the Node itself, or a volume, shows.

use super::{Arrival, Force, Obstacle};
use crate::api::Reason;
use crate::cluster::Node;
use crate::forecast::eviction::termination;

const OS: &str = "kubernetes.io/os";

pub(in crate::forecast) fn dead_kubelet(node: &Node) -> Option<Obstacle> {
    termination::kubelet_is_down(node).then(|| {
        let reason = Reason::LandsOnDeadNode;
        let why =
            "whose taints it tolerates. The kubelet there does not answer, so it never starts";
        Obstacle::new(reason, Force::Stops, node, why, reason.meaning().advice)
    })
}

/// The scheduler looks at neither `spec.os` nor the image.
pub(super) fn other_os(arrival: &Arrival, node: &Node) -> Option<Obstacle> {
    let spec = arrival.pod.spec();
    let wanted = Some(&spec.os.name)
        .filter(|name| !name.is_empty())
        .or_else(|| spec.node_selector.get(OS))
        .or_else(|| arrival.old_node?.meta.labels.get(OS))?;
    let os = node.meta.labels.get(OS).filter(|os| *os != wanted)?;
    Some(Obstacle::new(
        Reason::LandsOnOtherOs,
        Force::Stops,
        node,
        format!(
            "a {os} node, where it cannot start. The scheduler looks at neither spec.os nor the \
             image"
        ),
        format!("Add a nodeSelector for kubernetes.io/os, or taint the {os} nodes."),
    ))
}

pub(super) fn expiring_toleration(arrival: &Arrival, node: &Node) -> Option<Obstacle> {
    let taints = node.spec.taints.iter();
    let (seconds, taint) = termination::shortest_toleration(arrival.pod.spec(), taints)?;
    Some(Obstacle::new(
        Reason::HarmPossible,
        Force::Threatens,
        node,
        format!("where taint {taint} deletes it after {seconds} s"),
        "Cordon that node, or remove the taint's cause.",
    ))
}

pub(super) fn deleted_volume(arrival: &Arrival, node: &Node) -> Option<Obstacle> {
    let mut volumes = arrival.pod.bound_volumes();
    let volume = volumes.find(|it| it.meta.is_deleting() && it.driver().is_some())?;
    Some(Obstacle::new(
        Reason::HarmPossible,
        Force::Threatens,
        node,
        format!(
            "and wait for its volume. Volume {} is being deleted, so a CSI attacher refuses to \
             attach it there",
            volume.meta.name
        ),
        "Save its data, or bind a new PersistentVolume to the same disk, before draining.",
    ))
}
