//! Tells a workload's state from its scratch space, among the volumes that live on its node.
//!
//! Nothing in a pod says which is which, so this goes by the words in a volume's name and paths.

use std::path::Path;

use crate::api::Reason;
use crate::cluster::{Pod, Volume, annotation};
use crate::forecast::notes::Notes;
use crate::wording::some_of;

/// What is under these belongs to the node, or is rebuilt at each start.
const SYSTEM_PATHS: [&str; 24] = [
    "/boot",
    "/dev",
    "/etc",
    "/host",
    "/lib",
    "/proc",
    "/rootfs",
    "/run",
    "/sys",
    "/tmp",
    "/opt/cni",
    "/usr/lib",
    "/usr/src",
    "/var/cache",
    "/var/lock",
    "/var/log",
    "/var/run",
    "/var/tmp",
    "/var/lib/calico",
    "/var/lib/cni",
    "/var/lib/containerd",
    "/var/lib/containers",
    "/var/lib/docker",
    "/var/lib/kubelet",
];
/// Istio's sidecar names its scratch space `istio-data`.
const SCRATCH_WORDS: [&str; 32] = [
    "bin", "cache", "cert", "certs", "cfg", "conf", "config", "configs", "etc", "istio", "keys",
    "log", "logs", "pid", "plugin", "plugins", "rules", "run", "scratch", "secret", "secrets",
    "shm", "sock", "socket", "sockets", "ssl", "temp", "tls", "tmp", "token", "tokens", "wrapper",
];
const STATE_WORDS: [&str; 14] = [
    "data",
    "database",
    "datadir",
    "db",
    "journal",
    "persistence",
    "persistent",
    "pgdata",
    "state",
    "storage",
    "store",
    "tsdb",
    "uploads",
    "wal",
];
const STATE_PATHS: [&str; 2] = ["/srv", "/var/lib"];

/// A volume that holds state, and where a container writes to it.
pub(crate) struct LocalState<'a> {
    pub(crate) volume: &'a Volume,
    pub(crate) container: &'a str,
    pub(crate) path: &'a str,
}

fn has_word(texts: &[&str], words: &[&str]) -> bool {
    let mut own = texts
        .iter()
        .flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric()));
    own.any(|word| words.contains(&word))
}

fn is_under(path: &str, roots: &[&str]) -> bool {
    roots.iter().any(|root| Path::new(path).starts_with(root))
}

fn holds_state(pod: &Pod, volume: &Volume, path: &str) -> bool {
    if let Some(host) = &volume.host_path {
        let is_folder = matches!(&*host.r#type, "" | "Directory" | "DirectoryOrCreate");
        let texts = [&volume.name, path, &host.path];
        // People keep real data under the node's /tmp too, so the mount decides there.
        let is_system = host.path == "/"
            || (is_under(&host.path, &SYSTEM_PATHS) && !is_under(&host.path, &["/tmp"]));
        return is_folder
            && !is_system
            && !is_under(path, &SYSTEM_PATHS)
            && !has_word(&texts[..2], &SCRATCH_WORDS);
    }
    let texts = [&volume.name, path];
    let is_on_disk = volume
        .empty_dir
        .as_ref()
        .is_some_and(|dir| dir.medium != "Memory");
    let is_hidden = path.contains("/.");
    if !is_on_disk || is_hidden || is_under(path, &SYSTEM_PATHS) || has_word(&texts, &SCRATCH_WORDS)
    {
        return false;
    }
    // A service's home folder is scratch space. A folder within a home is somebody's work.
    let depth_in_home = Path::new(path)
        .strip_prefix("/home")
        .ok()
        .map(|rest| rest.iter().count());
    let is_named_as_state = has_word(&texts, &STATE_WORDS)
        || is_under(path, &STATE_PATHS)
        || depth_in_home.is_some_and(|depth| depth > 1);
    let has_claim = pod
        .spec
        .volumes
        .iter()
        .any(|other| other.claim_name().is_some());
    let is_filled_at_start = pod.spec.init_containers.iter().any(|container| {
        container
            .volume_mounts
            .iter()
            .any(|mount| mount.name == volume.name)
    });
    match pod.meta.controller().map(|owner| owner.kind.as_str()) {
        None => true,
        Some("StatefulSet") => {
            is_named_as_state || !(has_claim || is_filled_at_start || depth_in_home.is_some())
        }
        Some(_) => is_named_as_state && !is_filled_at_start,
    }
}

/// The pod's emptyDir and hostPath volumes that hold state.
pub(crate) fn of(pod: &Pod) -> Vec<LocalState<'_>> {
    // A Job's files are its work in progress, which starts over in any case.
    if pod
        .meta
        .controller()
        .is_some_and(|owner| owner.kind == "Job")
    {
        return Vec::new();
    }
    let declared_scratch = pod.meta.annotations.get(annotation::SAFE_TO_EVICT_VOLUMES);
    let is_declared_scratch = |volume: &Volume| {
        declared_scratch.is_some_and(|names| names.split(',').any(|name| name == volume.name))
    };
    let mut found = Vec::new();
    for volume in &pod.spec.volumes {
        let is_local = volume.empty_dir.is_some() || volume.host_path.is_some();
        if !is_local || is_declared_scratch(volume) {
            continue;
        }
        found.extend(pod.spec.containers.iter().find_map(|container| {
            let mount = container.volume_mounts.iter().find(|mount| {
                mount.name == volume.name
                    && !mount.read_only
                    && holds_state(pod, volume, &mount.mount_path)
            })?;
            Some(LocalState {
                volume,
                container: &container.name,
                path: &mount.mount_path,
            })
        }));
    }
    found
}

/// For a pod that leaves its node. `wipes_node` says that the node's disks are destroyed.
pub(in crate::forecast) fn explain(pod: &Pod, wipes_node: bool, notes: &mut Notes) {
    let (on_host, in_pod): (Vec<_>, Vec<_>) = of(pod)
        .into_iter()
        .partition(|state| state.volume.host_path.is_some());
    let mut add = |reason: Reason, message| notes.add(reason, message, reason.meaning().advice);
    if !in_pod.is_empty() {
        let paths = some_of(in_pod.iter().map(|state| state.path));
        add(
            Reason::EmptyDirState,
            format!("Its files in {paths} are in an emptyDir, and are deleted with the pod."),
        );
    }
    if !on_host.is_empty() {
        let hosts = on_host.iter().flat_map(|state| &state.volume.host_path);
        let (paths, node) = (some_of(hosts.map(|host| &host.path)), &pod.node);
        if wipes_node {
            add(
                Reason::HostPathStateLost,
                format!("Its data in hostPath {paths} is destroyed with {node}."),
            );
        } else {
            add(
                Reason::HostPathState,
                format!(
                    "Its data in hostPath {paths} stays on {node}, so a replacement starts without it."
                ),
            );
        }
    }
}
