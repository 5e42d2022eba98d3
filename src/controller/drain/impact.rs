//! How much a change that a pod's forecast did not see could matter to it.
//!
//! A forecast plays out the drain's own effects: evictions, replacements and the statuses that
//! follow them. Those do not count, or a drain would cost one forecast for each pod.

use crate::api::{Owner, PodReport};
use crate::cluster::{Object, Pod};
use crate::controller::cache::{Change, Difference};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Impact {
    None,
    /// Without it the forecast errs on the safe side, or in a way that the replacement will show.
    Minor,
    /// Without it a loss or an outage could pass for `Safe`.
    Major,
}

impl Impact {
    pub(super) fn of(
        difference: &Difference,
        row: &PodReport,
        is_draining: impl Fn(&str) -> bool,
    ) -> Self {
        match (difference.object, difference.change) {
            (Object::Pod(pod), change) => Self::of_pod(pod, change, row, is_draining),
            (object, Change::Substantial) => Self::of_edit(object, row),
            (object, _) if difference.is_late && object.meta().namespace == row.namespace => {
                Self::Minor
            }
            _ => Self::None,
        }
    }

    fn of_pod(
        pod: &Pod,
        change: Change,
        row: &PodReport,
        is_draining: impl Fn(&str) -> bool,
    ) -> Self {
        let is_own = pod.meta.uid == row.uid;
        match change {
            Change::Routine => Self::None,
            _ if !is_own && !is_sibling(pod, row) => Self::None,
            Change::PodLeft if is_draining(&pod.node) => Self::None,
            Change::PodProgressed if !is_own => Self::Minor,
            _ => Self::Major,
        }
    }

    /// For an object that came, went or was edited.
    fn of_edit(object: &Object, row: &PodReport) -> Self {
        let within = |namespace: &str, otherwise| match namespace == row.namespace {
            true => Self::Major,
            false => otherwise,
        };
        match object {
            // These only change where there is room.
            Object::Node(_) | Object::CSINode(_) => Self::Minor,
            Object::ResourceSlice(_) | Object::CSIStorageCapacity(_) => Self::Minor,
            // These change which nodes are added, and when a pod is forced out. Both are seen.
            Object::NodePool(_) | Object::NodeClaim(_) | Object::ConfigMap(_) => Self::Minor,
            // These follow the pods that move.
            Object::VolumeAttachment(_) => Self::None,
            // Another namespace's labels can only bear on pod affinity.
            Object::Namespace(namespace) => within(&namespace.meta.name, Self::Minor),
            Object::PersistentVolume(volume) => match &volume.spec.claim_ref {
                Some(claim) => within(&claim.namespace, Self::None),
                None => Self::Minor,
            },
            _ if object.kind().is_namespaced() => within(&object.meta().namespace, Self::None),
            // Any pod may use a class.
            _ => Self::Major,
        }
    }
}

/// A Deployment's ReplicaSets are named after it, and in a rollout their pods serve side by side.
fn is_sibling(pod: &Pod, row: &PodReport) -> bool {
    let Some((own, theirs)) = row.owners.first().zip(pod.meta.controller()) else {
        return false;
    };
    let is_named_after =
        |top: &Owner| top.kind == "Deployment" && theirs.name.starts_with(&top.name);
    pod.meta.namespace == row.namespace
        && theirs.kind == own.kind
        && (theirs.name == own.name || row.owners.get(1).is_some_and(is_named_after))
}
