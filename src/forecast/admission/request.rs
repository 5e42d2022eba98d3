//! What every admission plugin is given, and how it refuses.

use crate::api::{Finding, Reason};
use crate::cluster::{Labels, PodSpec};

/// A pod that is being admitted.
pub(in crate::forecast) struct AdmissionRequest<'p> {
    pub(in crate::forecast) namespace: &'p str,
    pub(in crate::forecast) labels: &'p Labels,
    pub(in crate::forecast) spec: PodSpec,
    /// The spec of the pod that it replaces, to stand in for a class that was not read.
    pub(in crate::forecast) predecessor: &'p PodSpec,
}

pub(super) fn rejection(why: impl std::fmt::Display, remedy: impl Into<String>) -> Finding {
    Finding::new(
        Reason::AdmissionRejected,
        format!("The API server refuses the replacement: {why}."),
        remedy,
    )
}
