//! Which changes put a pod's forecast out of date.
//!
//! A forecast plays out the drain's own effects: evictions, replacements and the statuses that
//! follow them. Those leave it standing, or a drain would cost one forecast for each pod.

use crate::api::PodReport;
use crate::cluster::{Kind, Object, Pod};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    Routine,
    /// A pod began to be deleted.
    Departure,
    /// Something that a drain does not cause by itself.
    Shift,
}

impl Change {
    /// One of the two may be absent.
    pub(super) fn between(before: Option<&Object>, after: Option<&Object>) -> Self {
        let shifted = match (before, after) {
            (None, Some(Object::Pod(_))) => false,
            (Some(Object::Pod(old)), _) if old.meta.is_deleting() => false,
            (Some(Object::Pod(old)), Some(Object::Pod(new)))
                if old.meta.uid == new.meta.uid && !new.meta.is_deleting() =>
            {
                old.is_ready() != new.is_ready()
                    || old.state.phase != new.state.phase
                    || old.meta != new.meta
            }
            (Some(Object::Pod(_)), _) => return Self::Departure,
            (Some(Object::Node(old)), Some(Object::Node(new))) => {
                old.meta != new.meta || old.spec != new.spec
            }
            // The metadata holds the generation, which counts changes of the spec.
            _ => before.map(Object::meta) != after.map(Object::meta),
        };
        if shifted { Self::Shift } else { Self::Routine }
    }

    /// For a change to another pod, or to the row's own, which was `before` until then.
    pub(super) fn of_pod_bears_on(self, before: &Pod, row: &PodReport, drained: &[String]) -> bool {
        let is_sibling = || {
            let owners = before.meta.controller().zip(row.owners.first());
            before.meta.namespace == row.namespace
                && owners
                    .is_some_and(|(own, other)| own.kind == other.kind && own.name == other.name)
        };
        match self {
            Self::Routine => false,
            Self::Departure => is_sibling() && !drained.iter().any(|node| before.node == *node),
            Self::Shift => before.meta.uid == row.uid || is_sibling(),
        }
    }

    /// For a change to any other kind. A late one is older than others that the forecast did see.
    pub(super) fn bears_on(
        self,
        kind: Kind,
        namespace: &str,
        is_late: bool,
        row: &PodReport,
    ) -> bool {
        match kind {
            Kind::Node => is_late || self == Self::Shift,
            // Volumes are made, attached and detached all through a drain.
            _ if !kind.is_namespaced() => is_late,
            _ => namespace == row.namespace && (is_late || self == Self::Shift),
        }
    }
}
