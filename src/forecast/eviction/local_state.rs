//! Tells a workload's state from its scratch space, among the volumes that live on its node.
//!
//! Nothing in a pod says which is which, so this goes by the words in a volume's name and paths.

use std::path::Path;

use crate::api::Reason;
use crate::cluster::{HostPath, Pod, ReplicaSet, Snapshot, Volume, annotation};
use crate::forecast::notes::Notes;
use crate::wording::some_of;

/// What is under these belongs to the node, or is rebuilt at each start.
const SYSTEM_PATHS: [&str; 22] = [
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
/// Istio's sidecar names its scratch space `istio-data`, and Bitnami's charts name theirs `empty-dir`.
const SCRATCH_WORDS: [&str; 33] = [
    "bin", "empty", "cache", "cert", "certs", "cfg", "conf", "config", "configs", "etc", "istio",
    "keys", "log", "logs", "pid", "plugin", "plugins", "rules", "run", "scratch", "secret",
    "secrets", "shm", "sock", "socket", "sockets", "ssl", "temp", "tls", "tmp", "token", "tokens",
    "wrapper",
];
/// These name a store, whoever mounts it.
const STORE_WORDS: [&str; 8] = [
    "database", "datadir", "db", "journal", "pgdata", "tsdb", "uploads", "wal",
];
/// Stateless programs call their working folders by these too.
const STATE_WORDS: [&str; 6] = [
    "data",
    "persistence",
    "persistent",
    "state",
    "storage",
    "store",
];
const STATE_PATHS: [&str; 2] = ["/srv", "/var/lib"];
/// Where a node's data disks are mounted.
const DISK_PATHS: [&str; 4] = ["/data", "/media", "/mnt", "/srv"];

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

fn names_state(texts: &[&str]) -> bool {
    (has_word(texts, &STATE_WORDS) || has_word(texts, &STORE_WORDS))
        && !has_word(texts, &SCRATCH_WORDS)
}

fn is_scratch_mount(volume: &Volume, path: &str) -> bool {
    is_under(path, &SYSTEM_PATHS) || has_word(&[&volume.name, path], &SCRATCH_WORDS)
}

fn host_path_holds_state(pod: &Pod, volume: &Volume, host: &HostPath, path: &str) -> bool {
    let is_folder = matches!(&*host.r#type, "" | "Directory" | "DirectoryOrCreate");
    // People keep real data under the node's /tmp too, so the mount decides there.
    let is_system = host.path == "/"
        || is_under(&host.path, &["/usr"])
        || (is_under(&host.path, &SYSTEM_PATHS) && !is_under(&host.path, &["/tmp"]));
    let is_on_data_disk =
        is_under(&host.path, &DISK_PATHS) && !has_word(&[&volume.name, &host.path], &SCRATCH_WORDS);
    let is_state = match controller_kind(pod) {
        // Most of what an agent keeps is about its node, and is of no use without it.
        Some("DaemonSet") => is_on_data_disk && names_state(&[&volume.name, path, &host.path]),
        _ => names_state(&[&volume.name]) || is_on_data_disk || !is_scratch_mount(volume, path),
    };
    is_folder && !is_system && is_state
}

fn empty_dir_holds_state(snapshot: &Snapshot, pod: &Pod, volume: &Volume, path: &str) -> bool {
    let texts = [&volume.name, path];
    let is_plain_folder = !path.contains("/.") && !is_scratch_mount(volume, path);
    // A service's home folder is scratch space. A folder within a home is somebody's work.
    let depth_in_home = Path::new(path)
        .strip_prefix("/home")
        .ok()
        .map(|rest| rest.iter().count());
    let is_store =
        has_word(&texts, &STORE_WORDS) || (is_under(path, &STATE_PATHS) && names_state(&texts));
    let looks_like_state = names_state(&texts)
        || is_under(path, &STATE_PATHS)
        || depth_in_home.is_some_and(|depth| depth > 1);
    let mut mounts_at_start = pod
        .spec
        .init_containers
        .iter()
        .flat_map(|it| &it.volume_mounts);
    let is_filled_at_start = mounts_at_start.any(|mount| mount.name == volume.name);
    match controller_kind(pod) {
        None => is_plain_folder,
        Some("DaemonSet") => false,
        Some("StatefulSet") => {
            let has_claim = pod.spec.volumes.iter().any(|it| it.claim_name().is_some());
            let is_only_disk = !(has_claim || is_filled_at_start || depth_in_home.is_some());
            let is_named_as_state = names_state(&[&volume.name]) && !path.ends_with("/etc");
            is_named_as_state || (is_plain_folder && (looks_like_state || is_only_disk))
        }
        Some(_) => {
            // Replicas that stand in for each other seldom keep anything of their own.
            let set = pod
                .meta
                .controller()
                .and_then(|owner| snapshot.get::<ReplicaSet>(&pod.meta.namespace, &owner.name));
            let is_alone = set.is_none_or(|set| set.replicas() < 2);
            is_plain_folder && (is_store || (looks_like_state && is_alone && !is_filled_at_start))
        }
    }
}

fn holds_state(snapshot: &Snapshot, pod: &Pod, volume: &Volume, path: &str) -> bool {
    match (&volume.host_path, &volume.empty_dir) {
        (Some(host), _) => host_path_holds_state(pod, volume, host, path),
        (_, Some(dir)) => {
            dir.medium != "Memory" && empty_dir_holds_state(snapshot, pod, volume, path)
        }
        _ => false,
    }
}

fn controller_kind(pod: &Pod) -> Option<&str> {
    pod.meta.controller().map(|owner| owner.kind.as_str())
}

/// The pod's emptyDir and hostPath volumes that hold state.
pub(crate) fn of<'a>(snapshot: &Snapshot, pod: &'a Pod) -> Vec<LocalState<'a>> {
    // A Job's files are its work in progress, which starts over in any case.
    if controller_kind(pod) == Some("Job") {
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
                    && holds_state(snapshot, pod, volume, &mount.mount_path)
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
pub(in crate::forecast) fn explain(
    snapshot: &Snapshot,
    pod: &Pod,
    wipes_node: bool,
    notes: &mut Notes,
) {
    let (on_host, in_pod): (Vec<_>, Vec<_>) = of(snapshot, pod)
        .into_iter()
        .partition(|state| state.volume.host_path.is_some());
    if !in_pod.is_empty() {
        let paths = some_of(in_pod.iter().map(|state| state.path));
        notes.tell(
            Reason::EmptyDirState,
            format!("Its files in {paths} are in an emptyDir, and are deleted with the pod."),
        );
    }
    if !on_host.is_empty() {
        let hosts = on_host.iter().flat_map(|state| &state.volume.host_path);
        let (paths, node) = (some_of(hosts.map(|host| &host.path)), &pod.node);
        if wipes_node {
            notes.tell(
                Reason::HostPathStateLost,
                format!("Its data in hostPath {paths} is destroyed with {node}."),
            );
        } else {
            notes.tell(
                Reason::HostPathState,
                format!(
                    "Its data in hostPath {paths} stays on {node}, so a replacement starts without it."
                ),
            );
        }
    }
}
