//! What an eviction costs beyond the pod itself, and the protection that does not stop it.

use crate::api::Reason;
use crate::cluster::{Pod, Volume, annotation};
use crate::forecast::{context::Context, notes::Notes};
use crate::wording::some_of;

/// For a running pod that kubectl evicts.
pub(in crate::forecast) fn explain(context: &Context, pod: &Pod, notes: &mut Notes) {
    data_on_node(pod, notes);
    ignored_protection(pod, notes);
    expiring_toleration(context, pod, notes);
}

fn data_on_node(pod: &Pod, notes: &mut Notes) {
    let mounted = |name: &str, volume: &Volume| {
        let mounts = pod
            .spec
            .all_containers()
            .flat_map(|container| &container.volume_mounts);
        let mut paths: Vec<_> = mounts
            .filter(|m| m.name == volume.name)
            .map(|m| &m.mount_path)
            .collect();
        paths.sort();
        paths.dedup();
        if paths.is_empty() {
            name.to_owned()
        } else {
            format!("{name} (mounted at {})", some_of(paths))
        }
    };
    let volumes = || pod.spec.volumes.iter();
    let scratch = some_of(
        volumes()
            .filter(|v| v.empty_dir.is_some())
            .map(|v| mounted(&v.name, v)),
    );
    if !scratch.is_empty() {
        notes.add(
            Reason::EmptyDirData,
            format!("The data in emptyDir {scratch} is deleted with the pod."),
            "Copy out anything that matters first, then pass --delete-emptydir-data.",
        );
    }
    let left = some_of(volumes().filter_map(|volume| {
        let host = volume.host_path.as_ref()?;
        let holds_data = !matches!(host.r#type.as_str(), "Socket" | "CharDevice");
        holds_data.then(|| mounted(&host.path, volume))
    }));
    if !left.is_empty() {
        notes.add(
            Reason::HostPathData,
            format!(
                "The data in hostPath {left} stays on {}; kubectl does not warn of it.",
                pod.node
            ),
            "If a replacement needs that data, copy it or move it to a PersistentVolume first.",
        );
    }
}

fn ignored_protection(pod: &Pod, notes: &mut Notes) {
    let (annotations, labels) = (&*pod.meta.annotations, &pod.meta.labels);
    // Each annotation or label, the tool that obeys it, and the value that allows an eviction.
    let marks = [
        (
            annotations,
            annotation::DO_NOT_DISRUPT,
            "Karpenter",
            "false",
        ),
        (
            annotations,
            annotation::SAFE_TO_EVICT,
            "the cluster autoscaler",
            "true",
        ),
        (labels, "cluster.x-k8s.io/drain", "Cluster API", ""),
    ];
    for (place, key, tool, allows) in marks {
        if place.get(key).is_some_and(|value| value != allows) {
            notes.add(
                Reason::ProtectionIgnored,
                format!("It is marked {key}, which binds only {tool}; kubectl ignores it."),
                "Ask its team before draining. Only a PodDisruptionBudget holds kubectl back.",
            );
        }
    }
}

/// The taint-eviction controller deletes a pod after its shortest toleration, budgets or not.
fn expiring_toleration(context: &Context, pod: &Pod, notes: &mut Notes) {
    let Some(node) = context.node_of(pod) else {
        return;
    };
    let timers = node
        .spec
        .taints
        .iter()
        .filter(|taint| taint.effect == "NoExecute")
        .filter_map(|taint| {
            match pod
                .spec
                .tolerations
                .iter()
                .find(|toleration| toleration.tolerates(taint))
            {
                Some(toleration) => Some((toleration.toleration_seconds?, taint)),
                None => Some((0, taint)),
            }
        });
    if let Some((seconds, taint)) = timers.min_by_key(|(seconds, _)| *seconds) {
        notes.add(
            Reason::TolerationExpires,
            format!(
                "It is deleted {seconds} s after taint {taint} was set, drain or no drain, \
                 whatever its budget says."
            ),
            "Remove the taint's cause if the pod should stay.",
        );
    }
}
