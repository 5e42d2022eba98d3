//! What the scheduler does not check, and may keep a pod from running where it was placed.

use super::new_pod::NewPod;
use crate::api::{Finding, Reason};
use crate::cluster::{CsiNode, Node};
use crate::forecast::{context::Context, eviction::termination};

/// For the replacement of a pod on `old_node`.
pub(in crate::forecast) fn on_node(
    context: &Context,
    pod: &NewPod,
    old_node: &str,
    node: &Node,
) -> Option<Finding> {
    let name = &node.meta.name;
    let risk = |message, remedy| Some(Finding::new(Reason::HarmPossible, message, remedy));
    let taints = node.spec.taints.iter();
    if let Some((seconds, taint)) = termination::shortest_toleration(pod.spec(), taints) {
        let message = format!(
            "The replacement may land on {name}, where taint {taint} deletes it after {seconds} s."
        );
        return risk(message, "Cordon that node, or remove the taint's cause.");
    }
    pod.volumes.bound.iter().find_map(|(_, volume)| {
        let driver = volume.driver()?;
        let has_driver = |node: &str| {
            let node = context.snapshot.get::<CsiNode>("", node)?;
            Some(node.spec.drivers.iter().any(|each| each.name == driver))
        };
        if volume.meta.is_deleting() {
            risk(
                format!(
                    "Volume {} is being deleted, so a CSI attacher refuses to attach it elsewhere.",
                    volume.meta.name
                ),
                "Save its data, or bind a new PersistentVolume to the same disk, before draining.",
            )
        } else if has_driver(name) == Some(false) && has_driver(old_node) == Some(true) {
            let message = format!(
                "The replacement may land on {name}, where driver {driver} is not registered."
            );
            risk(
                message,
                "Run the driver on that node, or keep the pod off it.",
            )
        } else {
            None
        }
    })
}
