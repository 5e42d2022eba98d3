//! From a template to the pod that the API server would store: defaulting, then admission.

mod classes;
mod defaults;
mod limit_range;
mod pod_security;
pub(super) mod quota;
pub(super) mod webhooks;

pub(super) use defaults::merge_label_keys;

use super::{notes::Notes, world::World};
use crate::api::{Finding, Reason};
use crate::cluster::{Labels, PodSpec};

/// A pod on its way through admission.
pub(super) struct Applicant<'p> {
    pub(super) namespace: &'p str,
    pub(super) labels: &'p Labels,
    pub(super) spec: PodSpec,
    /// The spec of the pod that it replaces, to stand in for a class that was not read.
    pub(super) predecessor: &'p PodSpec,
}

/// Quota is left to the simulation, since it depends on what has gone before.
pub(super) fn admit(
    world: &World,
    mut pod: Applicant,
    notes: &mut Notes,
) -> Result<PodSpec, Finding> {
    defaults::apply(&mut pod.spec);
    limit_range::apply(world, &mut pod, notes)?;
    pod_security::check(world, &pod, notes)?;
    classes::apply_priority(world, &mut pod, notes)?;
    defaults::tolerate_brief_outages(&mut pod.spec);
    classes::apply_runtime(world, &mut pod, notes)?;
    merge_label_keys(&mut pod.spec, pod.labels);
    quota::check_declared(world, &pod)?;
    Ok(pod.spec)
}

fn rejection(why: impl std::fmt::Display, remedy: impl Into<String>) -> Finding {
    Finding::new(
        Reason::AdmissionRejected,
        format!("The API server refuses the replacement: {why}."),
        remedy,
    )
}
