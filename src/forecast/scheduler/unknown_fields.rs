//! Fields and values in a pod's spec that Kubernetes 1.34 does not have. Any may rule a node out.

use std::{collections::BTreeSet, slice::from_ref};

use crate::api::Reason;
use crate::cluster::{Container, PodSpec, Text};
use crate::forecast::notes::Notes;
use crate::wording::some_of;

/// Volume sources that are not read, and that the scheduler does not filter on. The disks that count
/// towards a node's attach limit when they are inline, such as `azureDisk`, are not among them.
const HARMLESS_VOLUMES: [&str; 13] = [
    "azureFile",
    "cephfs",
    "fc",
    "flexVolume",
    "flocker",
    "gitRepo",
    "glusterfs",
    "nfs",
    "photonPersistentDisk",
    "quobyte",
    "scaleIO",
    "storageos",
    "vsphereVolume",
];

pub(super) fn explain(spec: &PodSpec, notes: &mut Notes) {
    let mut paths = BTreeSet::new();
    let mut add = |prefix: &str, names: &[Text]| {
        paths.extend(names.iter().map(|name| format!("spec.{prefix}{name}")));
    };
    add("", &spec.unknown_fields);
    add("resources.", &spec.resources.unknown_fields);
    for Container { resources, .. } in spec.all_containers() {
        add("containers[].resources.", &resources.unknown_fields);
    }
    for source in spec.volumes.iter().flat_map(|it| &*it.unknown_fields) {
        if !HARMLESS_VOLUMES.contains(&source.as_str()) {
            add("volumes[].", from_ref(source));
        }
    }
    for toleration in spec.tolerations.iter() {
        add("tolerations[].", &toleration.unknown_fields);
        if !matches!(toleration.operator.as_str(), "" | "Equal" | "Exists") {
            add("tolerations[].operator ", from_ref(&toleration.operator));
        }
    }
    for constraint in spec.hard_spread() {
        add("topologySpreadConstraints[].", &constraint.unknown_fields);
    }
    if let Some(affinity) = &spec.affinity {
        add("affinity.", &affinity.unknown_fields);
        add(
            "affinity.nodeAffinity.",
            &affinity.node_affinity.unknown_fields,
        );
        for (prefix, rules) in [
            ("affinity.podAffinity.", &affinity.pod_affinity),
            ("affinity.podAntiAffinity.", &affinity.pod_anti_affinity),
        ] {
            add(prefix, &rules.unknown_fields);
            for term in rules.required.iter() {
                add(&format!("{prefix}required[]."), &term.unknown_fields);
            }
        }
    }
    if !paths.is_empty() {
        let message = format!(
            "The replacement has {}, which this forecast does not model.",
            some_of(paths)
        );
        notes.doubt(Reason::UnknownField, message);
    }
}
