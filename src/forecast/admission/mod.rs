//! From a template to the pod that the API server would store: defaulting, then admission.

mod classes;
mod defaults;
mod limit_range;
mod pod_security;
pub(super) mod quota;
mod request;
pub(super) mod webhooks;

pub(super) use defaults::merge_label_keys;
pub(super) use request::AdmissionRequest;

use super::{context::Context, notes::Notes};
use crate::api::Finding;
use crate::cluster::PodSpec;

/// Quota is left to the simulation, since it depends on what has gone before.
pub(super) fn admit(
    context: &Context,
    mut pod: AdmissionRequest,
    notes: &mut Notes,
) -> Result<PodSpec, Finding> {
    defaults::apply(&mut pod.spec);
    limit_range::apply(context, &mut pod, notes)?;
    pod_security::check(context, &pod, notes)?;
    classes::apply_priority(context, &mut pod, notes)?;
    defaults::tolerate_brief_outages(&mut pod.spec);
    classes::apply_runtime(context, &mut pod, notes)?;
    merge_label_keys(&mut pod.spec, pod.labels);
    quota::check_declared(context, &pod)?;
    Ok(pod.spec)
}
