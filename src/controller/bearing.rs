//! How much a change bears on a pod's forecast.
//!
//! A forecast plays out the drain's own effects: evictions, replacements and the statuses that
//! follow them. Those must not void it, or a drain would cost one forecast for each pod.

use crate::api::{Owner, PodReport};
use crate::cluster::{Kind, Object, Pod};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Bearing {
    None,
    /// Without it a forecast errs on the safe side, or in a way that the replacement will show.
    Slight,
    /// Without it a loss or an outage could pass for `Safe`.
    Grave,
}

/// A change, as far as it can be judged without knowing whose forecast is in question.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    Routine,
    /// A pod started, ended without having been Ready, or turned Ready.
    Progress,
    /// A pod began to be deleted.
    Departure,
    /// A pod ceased to be Ready, or an object came, went or was edited.
    Shift,
}

impl Change {
    /// One of the two may be absent.
    pub(super) fn between(before: Option<&Object>, after: Option<&Object>) -> Self {
        let shift_if = |differs| if differs { Self::Shift } else { Self::Routine };
        match (before, after) {
            (None, Some(Object::Pod(_))) => Self::Routine,
            (Some(Object::Pod(old)), _) if old.meta.is_deleting() => Self::Routine,
            (Some(Object::Pod(old)), Some(Object::Pod(new)))
                if old.meta.uid == new.meta.uid && !new.meta.is_deleting() =>
            {
                let stage = |pod: &Pod| (pod.is_ready(), pod.state.phase.clone());
                match old.meta != new.meta || old.is_ready() && !new.is_ready() {
                    false if stage(old) != stage(new) => Self::Progress,
                    differs => shift_if(differs),
                }
            }
            (Some(Object::Pod(_)), _) => Self::Departure,
            (Some(Object::Node(old)), Some(Object::Node(new))) => {
                shift_if(old.meta != new.meta || old.spec != new.spec)
            }
            // The metadata holds the generation, which counts changes of the spec.
            _ => shift_if(before.map(Object::meta) != after.map(Object::meta)),
        }
    }

    /// For a change to a pod, which was `before` until then.
    pub(super) fn of_pod(
        self,
        before: &Pod,
        row: &PodReport,
        is_drained: impl Fn(&str) -> bool,
    ) -> Bearing {
        let is_own = before.meta.uid == row.uid;
        match self {
            Self::Routine => Bearing::None,
            _ if !is_own && !is_sibling(before, row) => Bearing::None,
            Self::Departure if is_drained(&before.node) => Bearing::None,
            Self::Progress if !is_own => Bearing::Slight,
            _ => Bearing::Grave,
        }
    }

    /// For a change to any other kind. A late one is older than others that the forecast did see.
    pub(super) fn of_other(
        self,
        kind: Kind,
        namespace: &str,
        is_late: bool,
        row: &PodReport,
    ) -> Bearing {
        match (self, kind) {
            (Self::Shift, Kind::Node) => Bearing::Slight,
            _ if namespace != row.namespace => Bearing::None,
            (Self::Shift, _) => Bearing::Grave,
            _ if is_late => Bearing::Slight,
            _ => Bearing::None,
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
