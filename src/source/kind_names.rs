//! What people and collectors call the kinds, in arguments and in paths.

use std::path::Path;

use crate::cluster::Kind;

const SHORT_NAMES: &[(&str, Kind)] = &[
    ("cj", Kind::CronJob),
    ("deploy", Kind::Deployment),
    ("ds", Kind::DaemonSet),
    ("hpa", Kind::HorizontalPodAutoscaler),
    ("limits", Kind::LimitRange),
    ("no", Kind::Node),
    ("ns", Kind::Namespace),
    ("pc", Kind::PriorityClass),
    ("pdb", Kind::PodDisruptionBudget),
    ("po", Kind::Pod),
    ("pv", Kind::PersistentVolume),
    ("pvc", Kind::PersistentVolumeClaim),
    ("quota", Kind::ResourceQuota),
    ("rc", Kind::ReplicationController),
    ("rs", Kind::ReplicaSet),
    ("sa", Kind::ServiceAccount),
    ("sc", Kind::StorageClass),
    ("sts", Kind::StatefulSet),
    ("svc", Kind::Service),
];

/// Reads `Pod`, `pods`, `pvcs`, `storage-classes` or `replicasets.apps`.
pub(crate) fn kind_called(word: &str) -> Option<Kind> {
    let (name, group) = word
        .split_once('.')
        .map_or((word, None), |(name, group)| (name, Some(group)));
    let name = name.replace(['-', '_'], "").to_ascii_lowercase();
    let short = SHORT_NAMES
        .iter()
        .find(|(short, _)| matches!(name.strip_prefix(short), Some("" | "s")));
    let full = || {
        Kind::ALL
            .iter()
            .find(|kind| name == kind.plural() || name.eq_ignore_ascii_case(kind.name()))
    };
    let kind = *short.map(|(_, kind)| kind).or_else(full)?;
    group
        .is_none_or(|group| group == kind.group())
        .then_some(kind)
}

/// The kind in `pods/NAMESPACE.json` or `NAMESPACE/pods.json`.
pub(super) fn kind_filed_at(path: &Path) -> Option<Kind> {
    let folder = path.parent().and_then(Path::file_name);
    [folder, path.file_stem()]
        .into_iter()
        .find_map(|name| kind_called(name?.to_str()?))
}

/// Every kind that a path within a bundle hints at.
pub(super) fn kinds_mentioned_in(path: &Path) -> Vec<Kind> {
    let folders: Vec<&str> = path
        .parent()
        .into_iter()
        .flatten()
        .filter_map(|name| name.to_str())
        .collect();
    if folders.contains(&"logs") {
        return Vec::new();
    }
    let stem = path
        .file_stem()
        .and_then(|stem| stem.to_str())
        .unwrap_or_default();
    // Collectors sort every kind under `namespaces/NAME`.
    let folders = folders.into_iter().filter(|name| *name != "namespaces");
    let words = stem
        .split(['-', '_'])
        .filter(|word| word.len() > 2 && kind_called(stem).is_none());
    folders
        .chain([stem])
        .chain(words)
        .filter_map(kind_called)
        .collect()
}
