//! Pod Security admission: a level enforced after a pod started refuses its replacement.
//!
//! Only the controls that workloads commonly break are checked.

use super::request::{AdmissionRequest, rejection};
use crate::api::Finding;
use crate::cluster::{PodSpec, Security};
use crate::forecast::{context::Context, notes::Notes};

const BASELINE_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

pub(super) fn check(
    context: &Context,
    pod: &AdmissionRequest,
    notes: &mut Notes,
) -> Result<(), Finding> {
    let namespace = context.namespace(pod.namespace);
    let Some(level) =
        namespace.and_then(|meta| meta.labels.get("pod-security.kubernetes.io/enforce"))
    else {
        return Ok(());
    };
    let broken = match level.as_str() {
        "baseline" => baseline(&pod.spec),
        "restricted" => baseline(&pod.spec).or_else(|| restricted(&pod.spec)),
        _ => None,
    };
    let Some(control) = broken else { return Ok(()) };
    // Exemptions are in the API server's own configuration, and a webhook may mend the pod.
    notes.uncertain = true;
    Err(rejection(
        format!(
            "namespace {} enforces Pod Security {level}, and the template {control}, unless it is \
             exempt or a webhook mends it",
            pod.namespace
        ),
        "Fix the template, or lower the namespace's pod-security.kubernetes.io/enforce label.",
    ))
}

fn contexts(spec: &PodSpec) -> impl Iterator<Item = Option<&Security>> {
    spec.all_containers()
        .map(|container| container.security_context.as_deref())
}

fn first_broken<const N: usize>(controls: [(bool, &'static str); N]) -> Option<&'static str> {
    controls
        .into_iter()
        .find_map(|(broken, control)| broken.then_some(control))
}

fn adds_beyond(spec: &PodSpec, allowed: &[&str]) -> bool {
    contexts(spec)
        .flatten()
        .flat_map(|c| &c.capabilities.add)
        .any(|name| !allowed.contains(&name.as_str()))
}

fn baseline(spec: &PodSpec) -> Option<&'static str> {
    first_broken([
        (
            spec.host_network || spec.host_pid || spec.host_ipc,
            "shares a namespace with the host",
        ),
        (
            contexts(spec).flatten().any(|c| c.privileged),
            "has a privileged container",
        ),
        (
            adds_beyond(spec, &BASELINE_CAPABILITIES),
            "adds a capability",
        ),
        (
            spec.volumes.iter().any(|volume| volume.host_path.is_some()),
            "has a hostPath volume",
        ),
        (
            spec.all_containers()
                .flat_map(|c| &c.ports)
                .any(|port| port.host_port > 0),
            "has a host port",
        ),
    ])
}

fn restricted(spec: &PodSpec) -> Option<&'static str> {
    let pod = spec.security_context.as_deref();
    let lacks = |has: fn(&Security) -> bool| !contexts(spec).all(|c| c.is_some_and(has));
    let lacks_inherited = |has: fn(&Security) -> Option<bool>| {
        !contexts(spec).all(|c| c.and_then(has).or_else(|| pod.and_then(has)) == Some(true))
    };
    first_broken([
        (
            lacks(|c| c.allow_privilege_escalation == Some(false)),
            "allows privilege escalation",
        ),
        (
            lacks(|c| c.capabilities.drop.iter().any(|name| name == "ALL")),
            "does not drop all capabilities",
        ),
        (
            adds_beyond(spec, &["NET_BIND_SERVICE"]),
            "adds a capability",
        ),
        (
            lacks_inherited(|c| c.run_as_non_root),
            "does not set runAsNonRoot",
        ),
        (
            lacks_inherited(|c| c.seccomp_profile.as_ref().map(|p| p.r#type != "Unconfined")),
            "sets no seccomp profile",
        ),
    ])
}
