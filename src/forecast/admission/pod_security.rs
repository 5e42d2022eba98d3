//! Pod Security admission: a level enforced after a pod started refuses its replacement.

use super::request::{AdmissionRequest, rejection};
use crate::api::Finding;
use crate::cluster::{Container, PodSpec, Profile, Security, Volume};
use crate::forecast::{context::Context, notes::Notes, release};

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

/// Each with the minor version from which the baseline allows it.
const SAFE_SYSCTLS: [(&str, u32); 14] = [
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
    ("net.ipv4.tcp_notsent_lowat", 37),
    ("net.ipv4.tcp_slow_start_after_idle", 37),
];

const SELINUX_TYPES: [(&str, u32); 5] = [
    ("", 0),
    ("container_t", 0),
    ("container_init_t", 0),
    ("container_kvm_t", 0),
    ("container_engine_t", 31),
];

pub(super) fn check(
    context: &Context,
    pod: &AdmissionRequest,
    notes: &mut Notes,
) -> Result<(), Finding> {
    let label = |key| context.namespace(pod.namespace)?.labels.get(key);
    let Some(level) = label("pod-security.kubernetes.io/enforce") else {
        return Ok(());
    };
    // A server enforces no policy that is newer than itself.
    let latest = release::minor(context.snapshot);
    let minor = label("pod-security.kubernetes.io/enforce-version")
        .and_then(|version| version.strip_prefix("v1.")?.parse().ok())
        .map_or(latest, |pinned: u32| pinned.min(latest));
    let broken = match level.as_str() {
        "baseline" => baseline(&pod.spec, minor),
        "restricted" => baseline(&pod.spec, minor).or_else(|| restricted(&pod.spec, minor)),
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

fn adds_beyond(spec: &PodSpec, allowed: &[&str]) -> bool {
    contexts(spec)
        .flatten()
        .flat_map(|c| &c.capabilities.add)
        .any(|name| !allowed.contains(&name.as_str()))
}

/// Whether the pod's security context or any container's is like this.
fn any_context(spec: &PodSpec, test: impl Fn(&Security) -> bool) -> bool {
    contexts(spec)
        .chain([spec.security_context.as_deref()])
        .flatten()
        .any(test)
}

/// Root in a user namespace of its own is not the host's root, which relaxes some controls.
fn has_own_users(spec: &PodSpec, minor: u32) -> bool {
    minor >= 35 && spec.host_users == Some(false)
}

fn unmasks_proc(spec: &PodSpec) -> bool {
    any_context(spec, |c| !matches!(c.proc_mount.as_str(), "" | "Default"))
}

fn reaches_other_host(container: &Container) -> bool {
    let hooks = &container.lifecycle;
    [
        &container.liveness_probe,
        &hooks.post_start,
        &hooks.pre_stop,
    ]
    .into_iter()
    .chain(&container.readiness_probe)
    .chain(&container.startup_probe)
    .any(|handler| handler.names_host())
}

fn baseline(spec: &PodSpec, minor: u32) -> Option<&'static str> {
    let allows = |list: &[(&str, u32)], name: &str| {
        list.iter()
            .any(|&(allowed, since)| allowed == name && minor >= since)
    };
    let mut ports = spec.all_containers().flat_map(|c| &c.ports);
    let is_off = |profile: &Option<Profile>| profile.iter().any(|it| it.r#type == "Unconfined");
    let sets_se_linux = |context: &Security| {
        let options = &context.se_linux_options;
        options.user.0 || options.role.0 || !allows(&SELINUX_TYPES, &options.r#type)
    };
    let is_safe = |c: &Security| c.sysctls.iter().all(|it| allows(&SAFE_SYSCTLS, &it.name));
    if spec.host_network || spec.host_pid || spec.host_ipc {
        Some("shares a namespace with the host")
    } else if contexts(spec).flatten().any(|c| c.privileged) {
        Some("has a privileged container")
    } else if adds_beyond(spec, &BASELINE_CAPABILITIES) {
        Some("adds a capability")
    } else if spec.volumes.iter().any(|volume| volume.host_path.is_some()) {
        Some("has a hostPath volume")
    } else if ports.any(|port| port.host_port > 0) {
        Some("has a host port")
    } else if any_context(spec, |c| c.windows_options.host_process) {
        Some("runs a Windows host process")
    } else if minor >= 19 && any_context(spec, |c| is_off(&c.seccomp_profile)) {
        Some("turns seccomp off")
    } else if any_context(spec, |c| is_off(&c.app_armor_profile)) {
        Some("turns AppArmor off")
    } else if any_context(spec, sets_se_linux) {
        Some("sets an SELinux user, role or type")
    } else if unmasks_proc(spec) && !has_own_users(spec, minor) {
        Some("unmasks /proc")
    } else if any_context(spec, |c| !is_safe(c)) {
        Some("sets an unsafe sysctl")
    } else if minor >= 34 && spec.all_containers().any(reaches_other_host) {
        Some("names a host in a probe or a lifecycle hook")
    } else {
        None
    }
}

fn restricted(spec: &PodSpec, minor: u32) -> Option<&'static str> {
    // Windows pods are spared the controls that only Linux has.
    let on_linux_since = |since| minor >= since && (minor < 25 || spec.os.name != "windows");
    let is_restricted = |volume: &Volume| {
        volume.is_inline_disk() || volume.nfs.is_some() || !volume.unknown_fields.is_empty()
    };
    let may_be_root = has_own_users(spec, minor);
    let pod = spec.security_context.as_deref();
    let lacks = |has: fn(&Security) -> bool| !contexts(spec).all(|c| c.is_some_and(has));
    let lacks_inherited = |has: fn(&Security) -> Option<bool>| {
        !contexts(spec).all(|c| c.and_then(has).or_else(|| pod.and_then(has)) == Some(true))
    };
    let drops_all = |c: &Security| c.capabilities.drop.iter().any(|name| name == "ALL");
    let is_confined = |c: &Security| Some(c.seccomp_profile.as_ref()?.r#type != "Unconfined");
    let allows_root = lacks_inherited(|c| c.run_as_non_root)
        || any_context(spec, |c| c.run_as_non_root == Some(false));
    if on_linux_since(8) && lacks(|c| c.allow_privilege_escalation == Some(false)) {
        Some("allows privilege escalation")
    } else if on_linux_since(22) && lacks(drops_all) {
        Some("does not drop all capabilities")
    } else if on_linux_since(22) && adds_beyond(spec, &["NET_BIND_SERVICE"]) {
        Some("adds a capability")
    } else if !may_be_root && allows_root {
        Some("does not set runAsNonRoot")
    } else if on_linux_since(19) && lacks_inherited(is_confined) {
        Some("sets no seccomp profile")
    } else if minor >= 23 && !may_be_root && any_context(spec, |c| c.run_as_user == Some(0)) {
        Some("runs as user 0")
    } else if unmasks_proc(spec) {
        Some("unmasks /proc")
    } else if spec.volumes.iter().any(is_restricted) {
        Some("has a volume of a restricted type")
    } else {
        None
    }
}
