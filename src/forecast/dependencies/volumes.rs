//! The volumes that a drained node must let go of before it is powered off.

use crate::api::{Finding, Outcome, PodReport, Reason};
use crate::cluster::{Claim, Cluster, Coverage, Kind, Node, Pod, Text, Volume, VolumeAttachment};
use crate::wording::some_of;

/// Why it cannot be told what is attached. A cluster without volumes has no attachments to miss.
pub(crate) fn unreadable(cluster: &Cluster) -> Option<&str> {
    let has_no_volumes = cluster.count(Kind::PersistentVolume) == 0
        && *cluster.coverage(Kind::PersistentVolume) == Coverage::Complete;
    match cluster.coverage(Kind::VolumeAttachment) {
        Coverage::Incomplete(why) if !has_no_volumes => Some(why),
        _ => None,
    }
}

/// The volumes on a node, but for those of the pods that stay, which never detach.
pub(crate) fn attached<'a>(node: &str, pods: &[PodReport], cluster: &'a Cluster) -> Vec<&'a str> {
    let staying = (pods.iter()).filter(|pod| pod.node == node && pod.outcome == Outcome::Present);
    let kept: Vec<_> = staying
        .filter_map(|pod| cluster.get::<Pod>(&pod.namespace, &pod.name))
        .flat_map(|pod| (pod.spec.volumes.iter()).filter_map(|each| bound_to(pod, each, cluster)))
        .collect();
    let mut volumes: Vec<_> = (cluster.all::<VolumeAttachment>())
        .filter(|each| each.spec.node_name == node)
        .filter_map(|each| match &each.spec.source.persistent_volume_name {
            volume if volume.is_empty() => Some(each.meta.name.as_str()),
            volume => (!kept.contains(&volume)).then_some(volume.as_str()),
        })
        .collect();
    // Volumes that no CSI driver handles have no VolumeAttachment; only the Node lists them.
    if volumes.is_empty()
        && kept.is_empty()
        && let Some(node) = cluster.get::<Node>("", node)
    {
        volumes.extend((node.status.volumes_attached.iter()).map(|each| each.name.as_str()));
    }
    volumes
}

/// A node that has no pod left to evict looks done, and may not be.
pub(in crate::forecast) fn explain(
    cluster: &Cluster,
    node: &str,
    pods: &[PodReport],
) -> Option<Finding> {
    if pods.iter().any(PodReport::remains) {
        return None;
    }
    let volumes = some_of(attached(node, pods, cluster));
    (!volumes.is_empty()).then(|| {
        Finding::new(
            Reason::VolumeStillAttached,
            format!("No pod is left to evict, but volume {volumes} is still attached."),
            "Wait for it to detach before powering the node off, or its pod cannot start elsewhere. \
             If it does not, read its CSI driver's log.",
        )
    })
}

/// The name of the PersistentVolume behind one of a pod's volumes.
fn bound_to<'a>(pod: &Pod, volume: &Volume, cluster: &'a Cluster) -> Option<&'a Text> {
    let name = volume.claim_name_in(&pod.meta.name)?;
    let claim = cluster.get::<Claim>(&pod.meta.namespace, &name)?;
    Some(&claim.spec.volume_name)
}
