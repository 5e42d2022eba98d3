//! Signs that a plain dump holds only part of its cluster.

use std::collections::BTreeSet;
use std::path::Path;

use foldhash::HashSet;

use super::Loaded;
use super::files::dump_command;
use super::kind_names::names_in;
use crate::cluster::{
    Cluster, Coverage, Key, Kind, Node, PersistentVolume, Pod, ReplicaSet, StatefulSet, Text,
};
use crate::wording::some_of;

/// Every cluster has them, often with nothing in them.
const BUILT_IN_NAMESPACES: [&str; 4] = ["default", "kube-node-lease", "kube-public", "kube-system"];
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
    let doubted: BTreeSet<Kind> = owners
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

    if *cluster.coverage(Kind::Pod) == Coverage::Complete
        && let Some(set) = set_without_pods(cluster)
    {
        let why =
            format!("The input holds no pods of {set}, though its status says that it has some.");
        cluster.set_coverage(Kind::Pod, Coverage::Incomplete(why));
    }
}

/// So does every node, when the pods are those of other nodes, or a collector has masked the names.
pub(super) fn doubt_missing_nodes(loaded: &mut Loaded) {
    let cluster = &mut loaded.cluster;
    let running = cluster.all::<Pod>().filter(|pod| pod.is_active());
    let mut unsaved = BTreeSet::new();
    for name in running.map(|pod| &pod.node).filter(|it| !it.is_empty()) {
        if cluster.get::<Node>("", name).is_some() {
            return;
        }
        unsaved.insert(name);
    }
    if !unsaved.is_empty() {
        let why = format!(
            "Every pod in the input is on a node that was not saved ({}), so the saved nodes only \
             look empty.",
            some_of(unsaved)
        );
        cluster.set_coverage(Kind::Pod, Coverage::Incomplete(why));
    }
}

fn set_without_pods(cluster: &Cluster) -> Option<Key> {
    let controllers = cluster
        .all::<Pod>()
        .filter_map(|pod| Some((&pod.meta.namespace, &pod.meta.controller()?.name)));
    let controllers = HashSet::from_iter(controllers);
    let sets = cluster
        .all::<ReplicaSet>()
        .filter(|set| set.status.replicas > 0 && set.replicas() > 0);
    let stateful = cluster
        .all::<StatefulSet>()
        .filter(|set| set.status.ready_replicas > 0);
    let with_pods = Vec::from_iter(
        sets.map(|set| &set.meta)
            .chain(stateful.map(|set| &set.meta)),
    );
    let left_out = with_pods
        .iter()
        .filter(|set| !controllers.contains(&(&set.namespace, &set.name)));
    // kubectl lists pods before their owners, so on a busy cluster a few sets begin in between.
    let are_many = left_out.clone().count() * 20 > with_pods.len();
    let has_no_pod = |namespace| cluster.objects_in(Kind::Pod, namespace).next().is_none();
    let mut telling = left_out.filter(|set| are_many || has_no_pod(&set.namespace));
    Some(telling.next()?.key())
}

/// The files that hold pods alone.
#[derive(Default)]
pub(super) struct PodFiles {
    /// The parts of their paths that may be a namespace's name.
    names: BTreeSet<Text>,
    has_list: bool,
    has_empty: bool,
}

impl PodFiles {
    pub(super) fn add(&mut self, path: &Path, is_list: bool, has_items: bool) {
        self.names.extend(names_in(path).take(3).map(Text::from));
        self.has_list |= is_list || !has_items;
        self.has_empty |= !has_items;
    }
}

/// Looks for namespaces that the input refers to, and whose contents were not collected.
pub(super) fn doubt_missing_namespaces(loaded: &mut Loaded, files: &PodFiles) {
    let cluster = &loaded.cluster;
    if *cluster.coverage(Kind::Pod) != Coverage::Complete {
        return;
    }
    let has = |kind, namespace: &str| cluster.objects_in(kind, namespace).next().is_some();
    let is_bare = |name: &&Text| !Kind::ALL.iter().any(|&kind| has(kind, name));
    let listed = cluster.objects(Kind::Namespace).map(|it| it.meta());
    let listed = Vec::from_iter(listed.filter(|it| !it.is_deleting()).map(|it| &it.name));
    let listed = listed.iter().copied();

    let with_pods = namespaces_with_pods(cluster);
    let is_filed = |name: &str| files.names.contains(name);
    let is_by_namespace = files.has_list && with_pods.iter().all(|name| is_filed(name));
    let unfiled = listed
        .clone()
        .filter(|name| is_by_namespace && !is_filed(name));

    let volumes = cluster.all::<PersistentVolume>();
    let claimed = (volumes.filter(|volume| volume.status.phase == "Bound"))
        .filter_map(|volume| Some(&volume.spec.claim_ref.as_ref()?.namespace))
        .filter(|name| !name.is_empty())
        .filter(is_bare);

    // A collector that saves empty lists would have saved one for each namespace that it visited.
    // Of any other, only a namespace with nothing at all in it was surely left out.
    let is_in_use = |name: &&Text| !BUILT_IN_NAMESPACES.contains(&name.as_str());
    let unvisited = unfiled.filter(|name| files.has_empty || (is_bare(name) && is_in_use(name)));
    let mut left_out = BTreeSet::from_iter(unvisited);
    left_out.extend(claimed);
    if is_narrow(&with_pods) {
        left_out.extend(listed.filter(is_bare).filter(is_in_use));
    }
    if !left_out.is_empty() {
        let why = format!(
            "The input refers to namespaces whose pods were not collected: {}.",
            some_of(left_out)
        );
        loaded
            .cluster
            .set_coverage(Kind::Pod, Coverage::Incomplete(why));
    }
}

/// No API server takes such a name, so it was mistyped, and its objects meet none of their own.
pub(super) fn warn_of_invalid_namespaces(loaded: &mut Loaded) {
    let is_of_label = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    let names = (Kind::ALL.iter()).flat_map(|&kind| loaded.cluster.namespaces_with(kind));
    let invalid = BTreeSet::from_iter(names.filter(|name| !name.bytes().all(is_of_label)));
    if !invalid.is_empty() {
        loaded.warnings.push(format!(
            "a namespace's name has only a-z, 0-9 and dashes, so objects in {} may be missing from \
             the namespace that was meant",
            some_of(invalid.iter().map(|name| format!("{name:?}")))
        ));
    }
}

fn namespaces_with_pods(cluster: &Cluster) -> Vec<&str> {
    let namespaces = cluster.namespaces_with(Kind::Pod);
    namespaces.map(Text::as_str).collect()
}

/// Without -A, kubectl get saves one namespace, and cluster-info dump adds kube-system.
fn is_narrow(namespaces: &[&str]) -> bool {
    let others = namespaces.iter().filter(|name| **name != "kube-system");
    !namespaces.is_empty() && others.count() <= 1
}
