//! What sort of change a watch event brought.

use crate::cluster::{Object, Pod};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Change {
    /// A new pod, or a status that follows from other changes.
    Routine,
    /// A pod started, turned Ready, or ended without having been Ready.
    PodProgressed,
    /// A pod began to be deleted, or was killed.
    PodLeft,
    /// An object came, went or was edited, or a pod stopped being Ready.
    Substantial,
}

impl Change {
    /// One of the two may be absent.
    pub(super) fn between(before: Option<&Object>, after: Option<&Object>) -> Self {
        match (before, after) {
            (None, Some(Object::Pod(_))) => Self::Routine,
            (Some(Object::Pod(old)), Some(Object::Pod(new))) => Self::of_pod(old, Some(new)),
            (Some(Object::Pod(old)), _) => Self::of_pod(old, None),
            // Such a claim comes and goes with its pod.
            (Some(Object::ResourceClaim(claim)), _) | (_, Some(Object::ResourceClaim(claim)))
                if claim.belongs_to_pod() =>
            {
                Self::Routine
            }
            (Some(old), Some(new)) if !is_edited(old, new) => Self::Routine,
            _ => Self::Substantial,
        }
    }

    fn of_pod(old: &Pod, new: Option<&Pod>) -> Self {
        let has_left = |pod: &Pod| pod.meta.is_deleting() || pod.was_killed();
        let stage = |pod: &Pod| (pod.is_ready(), pod.state.phase.clone());
        match new.filter(|new| new.meta.uid == old.meta.uid && !has_left(new)) {
            _ if has_left(old) => Self::Routine,
            None => Self::PodLeft,
            Some(new) if old.meta != new.meta => Self::Substantial,
            Some(new) if old.is_ready() && !new.is_ready() => Self::Substantial,
            Some(new) if stage(old) != stage(new) => Self::PodProgressed,
            Some(_) => Self::Routine,
        }
    }
}

/// Whether more than the status differs. Workloads and budgets count their edits in
/// `metadata.generation`; the other kinds do not.
fn is_edited(old: &Object, new: &Object) -> bool {
    use Object::*;
    // A claim gains and loses a finalizer with each allocation, and its spec cannot change.
    if let (ResourceClaim(old), ResourceClaim(new)) = (old, new) {
        return old.meta.uid != new.meta.uid || old.meta.is_deleting() != new.meta.is_deleting();
    }
    old.meta() != new.meta()
        || match (old, new) {
            (Node(old), Node(new)) => old.spec != new.spec,
            (PersistentVolume(old), PersistentVolume(new)) => old.spec != new.spec,
            (PersistentVolumeClaim(old), PersistentVolumeClaim(new)) => old.spec != new.spec,
            (ResourceQuota(old), ResourceQuota(new)) => old.spec != new.spec,
            (LimitRange(_) | PriorityClass(_) | RuntimeClass(_), _) => old != new,
            (StorageClass(_) | CSINode(_), _) => old != new,
            (CSIDriver(_) | DeviceClass(_) | DeviceTaintRule(_) | ResourceSlice(_), _) => {
                old != new
            }
            (Service(_) | APIService(_), _) => old != new,
            _ => false,
        }
}
