//! VolumeRestrictions: volumes that two pods cannot use at once.

use super::{cache::SchedulerCache, new_pod::NewPod};
use crate::api::Reason;
use crate::cluster::{Claim, Disk, NodeId, PodId, PodSpec, Volume};
use crate::forecast::{eviction::termination, notes::Notes};

fn uses(spec: &PodSpec, claim: &Claim) -> bool {
    spec.volumes
        .iter()
        .any(|volume| volume.claim_name() == Some(&claim.meta.name))
}

/// The placed pods that use the claim.
fn users(cache: &SchedulerCache, claim: &Claim) -> impl Iterator<Item = PodId> {
    let existing = cache.context.pods_claiming(claim);
    let new = cache.new_pod_ids().filter(|&pod| {
        uses(&cache.pod_info(pod).spec, claim) && cache.identity(pod).0 == claim.meta.namespace
    });
    existing
        .chain(new)
        .filter(|&pod| cache.node_of(pod).is_some())
}

/// A ReadWriteOncePod claim in use anywhere rules out every node.
pub(super) fn exclusive_holder(cache: &SchedulerCache, pod: &NewPod) -> Option<PodId> {
    let claims = pod.volumes.bound.iter().map(|(claim, _)| claim);
    let mut exclusive = claims.filter(|claim| claim.spec.has_mode("ReadWriteOncePod"));
    exclusive.find_map(|claim| users(cache, claim).next())
}

/// A pod on the node that has one of the new pod's inline disks.
pub(super) fn disk_holder(cache: &SchedulerCache, pod: &NewPod, node: NodeId) -> Option<PodId> {
    let mut disks = pod.spec().volumes.iter().filter(|it| it.is_inline_disk());
    disks.find_map(|wanted| {
        cache.pods_on(node).iter().copied().find(|&other| {
            let mut held = cache.pod_info(other).spec.volumes.iter();
            held.any(|held| conflict(wanted, held))
        })
    })
}

fn conflict(a: &Volume, b: &Volume) -> bool {
    let both = |disk: fn(&Volume) -> &Option<Box<Disk>>| disk(a).as_deref().zip(disk(b).as_deref());
    let written = |(a, b): &(&Disk, &Disk)| !(a.read_only && b.read_only);
    both(|v| &v.aws_elastic_block_store).is_some_and(|(a, b)| a.volume_id == b.volume_id)
        || both(|v| &v.gce_persistent_disk)
            .filter(written)
            .is_some_and(|(a, b)| a.pd_name == b.pd_name)
        || both(|v| &v.iscsi)
            .filter(written)
            .is_some_and(|(a, b)| a.iqn == b.iqn)
        || both(|v| &v.rbd).filter(written).is_some_and(|(a, b)| {
            a.pool == b.pool
                && a.image == b.image
                && a.monitors
                    .iter()
                    .any(|monitor| b.monitors.contains(monitor))
        })
}

/// The scheduler does not check plain ReadWriteOnce: sharing across nodes fails only at attach.
pub(in crate::forecast) fn explain_shared_volumes(
    cache: &SchedulerCache,
    replaced: PodId,
    pod: &NewPod,
    notes: &mut Notes,
) {
    let single_node = pod.volumes.bound.iter().filter(|(_, volume)| {
        let mut modes = volume.spec.access_modes.iter();
        volume.driver().is_some() && modes.all(|mode| mode == "ReadWriteOnce")
    });
    for (claim, _) in single_node {
        if termination::hangs(&cache.context, cache.context.pod(replaced)) {
            notes.add_uncertain(
                Reason::MultiAttach,
                format!(
                    "Claim {} is ReadWriteOnce and stays attached to the dead node, so the \
                     replacement cannot start at once.",
                    claim.meta.name
                ),
                "Once the node is surely powered off, taint it node.kubernetes.io/out-of-service \
                 to detach the volume.",
            );
        }
        let users = cache.context.pods_claiming(claim);
        let sharers = users.filter(|&id| id != replaced);
        let mut sharers = sharers.map(|id| cache.context.pod(id));
        if let Some(other) = sharers.find(|other| other.is_active() && !other.node.is_empty()) {
            let message = format!(
                "Claim {} is ReadWriteOnce, and {} uses it too. If they end up on different \
                     nodes, one cannot start.",
                claim.meta.name, other.meta.name
            );
            notes.doubt(Reason::MultiAttach, message);
        }
    }
}

/// For a replacement on another node. A hostPath volume is a different folder on each node.
pub(in crate::forecast) fn explain_host_path_volumes(
    pod: &NewPod,
    old_node: &str,
    notes: &mut Notes,
) {
    for (claim, volume) in &pod.volumes.bound {
        if volume.spec.host_path.is_some() {
            notes.add(
                Reason::VolumeDataLeftBehind,
                format!(
                    "Claim {} is bound to hostPath volume {}, which does not tie the pod to \
                     {old_node}. The replacement starts on another node, without the data.",
                    claim.meta.name, volume.meta.name
                ),
                "Copy the data first, unless every node mounts the same storage at that path.",
            );
        }
    }
}
