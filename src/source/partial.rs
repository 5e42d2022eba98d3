//! Signs that a plain dump holds only part of its cluster.

use super::Loaded;
use super::files::dump_command;
use crate::cluster::{Cluster, Coverage, Kind, Pod, ReplicaSet, StatefulSet};

const OWNED_KINDS: [Kind; 3] = [Kind::Pod, Kind::ReplicaSet, Kind::Job];

/// Outputs of several commands may cover different namespaces. Where a namespace refers to a kind
/// of which it has nothing at all, what is missing was more likely left out than deleted.
pub(super) fn doubt_uneven_namespaces(cluster: &mut Cluster) {
    let objects = OWNED_KINDS.iter().flat_map(|&kind| cluster.objects(kind));
    let owners = objects.filter_map(|object| {
        Some((
            object.meta().controller()?.known_kind()?,
            &object.meta().namespace,
        ))
    });
    let claimants = cluster
        .all::<Pod>()
        .filter(|pod| !pod.node.is_empty() && pod.is_active());
    let claims = claimants
        .filter(|pod| {
            pod.spec
                .volumes
                .iter()
                .any(|volume| volume.persistent_volume_claim.is_some())
        })
        .map(|pod| (Kind::PersistentVolumeClaim, &pod.meta.namespace));
    let doubted: std::collections::BTreeSet<Kind> = owners
        .chain(claims)
        .filter(|&(kind, _)| kind.is_namespaced() && *cluster.coverage(kind) == Coverage::Complete)
        .filter(|(kind, namespace)| cluster.objects_in(*kind, namespace).next().is_none())
        .map(|(kind, _)| kind)
        .collect();
    for kind in doubted {
        cluster.set_coverage(kind, Coverage::Unseen);
    }
}

/// A node looks safe to drain when its pods were not saved.
pub(super) fn doubt_missing_pods(loaded: &mut Loaded) {
    let cluster = &mut loaded.cluster;
    if *cluster.coverage(Kind::Pod) == Coverage::Unseen {
        loaded.warnings.push(format!(
            "the input holds no pods, so every node looks empty; make a dump with\n  {}",
            dump_command()
        ));
        if cluster.all::<ReplicaSet>().any(|set| set.replicas() > 0)
            || cluster.all::<StatefulSet>().any(|set| set.replicas() > 0)
        {
            cluster.set_coverage(
                Kind::Pod,
                Coverage::Incomplete("The input holds workloads but no pods.".into()),
            );
        }
        return;
    }

    let sets = cluster
        .all::<ReplicaSet>()
        .filter(|set| set.status.replicas > 0)
        .map(|set| &set.meta);
    let stateful = cluster
        .all::<StatefulSet>()
        .filter(|set| set.status.ready_replicas > 0)
        .map(|set| &set.meta);
    let left_out = sets.chain(stateful).find(|set| {
        cluster
            .objects_in(Kind::Pod, &set.namespace)
            .next()
            .is_none()
    });
    if let Some(set) = left_out.filter(|_| *cluster.coverage(Kind::Pod) == Coverage::Complete) {
        let why = format!(
            "The input holds no pods of namespace {}, though {} has some.",
            set.namespace, set.name
        );
        cluster.set_coverage(Kind::Pod, Coverage::Incomplete(why));
    }
}

/// A dump cannot show that other namespaces exist, so this is only a warning.
pub(super) fn warn_of_one_namespace(loaded: &mut Loaded) {
    let cluster = &loaded.cluster;
    // Without -A, kubectl get saves one namespace, and cluster-info dump adds kube-system.
    let mut namespaces: Vec<&str> = Vec::new();
    for pod in cluster.all::<Pod>() {
        if namespaces.last() != Some(&pod.meta.namespace.as_str()) {
            namespaces.push(&pod.meta.namespace);
        }
    }
    let is_narrow = namespaces
        .iter()
        .filter(|name| **name != "kube-system")
        .count()
        <= 1;
    if is_narrow && !namespaces.is_empty() {
        loaded.warnings.push(format!(
            "the input holds pods of {} only; if it was saved without --all-namespaces, the other pods are missing from this answer",
            namespaces.join(" and ")
        ));
    }
}
