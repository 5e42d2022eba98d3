//! From a template to the pod that the API server would store: defaulting, then admission.

mod call;
mod classes;
mod defaults;
mod draft;
mod limit_range;
pub(super) mod mutations;
mod pod_security;
pub(super) mod policy;
pub(super) mod quota;
mod request;
pub(super) mod server;
mod service_account;
mod validation;

pub(super) use call::{ApiCall, Call, Subject};
pub(super) use defaults::merge_label_keys;
pub(super) use draft::PodDraft;
pub(super) use limit_range::admit_claim;
pub(super) use request::AdmissionRequest;

use super::{context::Context, notes::Notes};
use crate::api::{Finding, Reason};
use crate::cluster::{Pod, PodSpec};

/// Quota is left to the simulation, since it depends on what has gone before.
pub(super) fn admit(
    context: &Context,
    mut pod: AdmissionRequest,
    notes: &mut Notes,
) -> Result<PodSpec, Finding> {
    defaults::apply(&mut pod.spec);
    limit_range::apply(context, &mut pod, notes)?;
    service_account::check(context, &pod, notes)?;
    pod_security::check(context, &pod, notes)?;
    classes::apply_priority(context, &mut pod, notes)?;
    defaults::tolerate_brief_outages(&mut pod.spec);
    mutations::tolerate_extended_resources(&mut pod.spec, pod.predecessor);
    classes::apply_runtime(context, &mut pod, notes)?;
    merge_label_keys(&mut pod.spec, pod.labels);
    validation::check_pod_level_resources(&pod.spec)?;
    quota::check_declared(context, &pod)?;
    Ok(pod.spec)
}

/// A pod that got past a policy which should have refused it shows that we misread the policy.
pub(super) fn explain_running(context: &Context, pod: &Pod, notes: &mut Notes) {
    let policy = limit_range::broken_by(context, pod).or_else(|| quota::broken_by(context, pod));
    if let Some(policy) = policy {
        notes.add_uncertain(
            Reason::UnexplainedPod,
            format!("It runs, although {policy} is older and would refuse it today."),
            format!("Check whether {policy} was changed after the pod started."),
        );
    }
}
