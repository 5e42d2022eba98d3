//! What an eviction costs beyond the pod itself.

use std::collections::BTreeSet;

use super::{local_state, termination};
use crate::api::Reason;
use crate::cluster::{Pod, Volume};
use crate::forecast::{context::Context, drainer::NodeDrain, notes::Notes};
use crate::wording::some_of;

/// For a running pod that is evicted.
pub(in crate::forecast) fn explain(
    context: &Context,
    pod: &Pod,
    drain: NodeDrain,
    notes: &mut Notes,
) {
    data_on_node(pod, drain, notes);
    local_state::explain(context.snapshot, pod, drain.wipes_node(), notes);
    expiring_toleration(context, pod, notes);
}

fn data_on_node(pod: &Pod, drain: NodeDrain, notes: &mut Notes) {
    let mounted = |name: &str, volume: &Volume| {
        let containers = pod.spec.all_containers();
        let mounts = containers.flat_map(|container| &container.volume_mounts);
        let own = mounts.filter(|mount| mount.name == volume.name);
        let paths = BTreeSet::from_iter(own.map(|mount| &mount.mount_path));
        if paths.is_empty() {
            name.to_owned()
        } else {
            format!("{name} (mounted at {})", some_of(paths))
        }
    };
    let volumes = || pod.spec.volumes.iter();
    let scratch = volumes().filter(|volume| volume.empty_dir.is_some());
    let scratch = some_of(scratch.map(|volume| mounted(&volume.name, volume)));
    if !scratch.is_empty() {
        notes.add(
            Reason::EmptyDirData,
            format!("The data in emptyDir {scratch} is deleted with the pod."),
            match drain.drainer.is_kubectl() {
                true => "Copy out anything that matters first, then pass --delete-emptydir-data.",
                false => "Copy out anything that matters first.",
            },
        );
    }
    let left = some_of(volumes().filter_map(|volume| {
        let host = volume.host_path.as_ref()?;
        let holds_data = !matches!(host.r#type.as_str(), "Socket" | "CharDevice");
        holds_data.then(|| mounted(&host.path, volume))
    }));
    if !left.is_empty() {
        let fate = if drain.wipes_node() {
            "is lost with"
        } else {
            "stays on"
        };
        let (node, title) = (&pod.node, &drain.drainer.title);
        let message =
            format!("The data in hostPath {left} {fate} {node}; {title} does not warn of it.");
        notes.tell(Reason::HostPathData, message);
    }
}

fn expiring_toleration(context: &Context, pod: &Pod, notes: &mut Notes) {
    let taints = context.node_of(pod).into_iter();
    let taints = taints.flat_map(|node| node.spec.taints.iter());
    if let Some((seconds, taint)) = termination::shortest_toleration(&pod.spec, taints) {
        let message = format!(
            "It is deleted {seconds} s after taint {taint} was set, drain or no drain, \
                 whatever its budget says."
        );
        notes.tell(Reason::TolerationExpires, message);
    }
}
