//! What people and collectors call the kinds, in arguments and in paths.

use std::path::Path;

use super::unpack::plain_name;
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
    let mut parts = word.splitn(2, '.');
    let name = parts.next()?.replace(['-', '_'], "").to_ascii_lowercase();
    let is_short = |(short, _): &&(&str, Kind)| matches!(name.strip_prefix(short), Some("" | "s"));
    let is_full = |kind: &&Kind| name == kind.plural() || name.eq_ignore_ascii_case(kind.name());
    let short = SHORT_NAMES.iter().find(is_short).map(|(_, kind)| kind);
    let kind = *short.or_else(|| Kind::ALL.iter().find(is_full))?;
    // A file of ConfigMaps says nothing of the one that is read.
    (kind.sole_object().is_none() && parts.all(|group| group == kind.group())).then_some(kind)
}

/// The file's name without its extensions, and then its folders' names from the nearest up.
pub(super) fn names_in(path: &Path) -> impl Iterator<Item = &str> {
    let folders = path.parent().into_iter().flat_map(|it| it.iter().rev());
    let stem = plain_name(path).file_stem().unwrap_or_default();
    (std::iter::once(stem).chain(folders)).map(|name| name.to_str().unwrap_or_default())
}

/// The kind of an object in `pods/NAMESPACE.json`, `NAMESPACE/pods.json` or
/// `pod/NAMESPACE/NAME.json`. Its own namespace and name are no hints, even if they are `jobs`.
pub(super) fn kind_filed_at(path: &Path, namespace: &str, name: &str) -> Option<Kind> {
    let mut names = names_in(path).peekable();
    let stem = names.next()?;
    let own_stem = Some(stem).filter(|stem| ![namespace, name].contains(stem));
    // Insights saves a pod that it takes an interest in as `pods/NAME/NAME.json`, beside its logs.
    names.next_if(|folder| *folder == name && stem == name && name != namespace);
    let hints = match names.next() {
        Some(folder) if folder == namespace => {
            names.next_if_eq(&"namespaces");
            [
                own_stem,
                names.next(),
                Some(folder).filter(|it| *it == stem),
            ]
        }
        folder => [folder, own_stem, None],
    };
    (hints.into_iter().flatten().filter_map(kind_called))
        .find(|kind| kind.is_namespaced() || namespace.is_empty())
}

pub(super) fn is_among_logs(path: &Path) -> bool {
    names_in(path).skip(1).any(|folder| folder == "logs")
}

/// Insights saves each key of a ConfigMap as a file, which may hold any text.
pub(super) fn is_among_config_maps(path: &Path) -> bool {
    names_in(path).skip(1).any(|folder| folder == "configmaps")
}

/// Every kind that a path within a bundle hints at.
pub(super) fn kinds_mentioned_in(path: &Path) -> Vec<Kind> {
    if is_among_logs(path) {
        return Vec::new();
    }
    let mut names = names_in(path);
    let stem = names.next().unwrap_or_default();
    // Collectors sort every kind under `namespaces/NAME`.
    let folders = names.filter(|name| *name != "namespaces");
    let words = stem
        .split(['-', '_'])
        .filter(|word| word.len() > 2 && kind_called(stem).is_none());
    folders
        .chain([stem])
        .chain(words)
        .filter_map(kind_called)
        .collect()
}
