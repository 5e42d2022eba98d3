//! The cluster at one moment, with its pods and nodes numbered and indexed.

use std::{
    ops::{Deref, Range},
    sync::Arc,
};

use foldhash::HashMap;

use super::{Cluster, Fact, Kind, Node, Pod, Text, annotation};

/// A node's place in [`Snapshot::nodes`].
pub(crate) type NodeId = usize;
/// A pod's place in [`Snapshot::pods`].
pub(crate) type PodId = usize;
/// Numbers the cohorts: runs of neighbouring pods with one namespace, labels, owners and spec.
/// Replicas mostly form one, and are then indexed and matched as one.
pub(crate) type CohortId = usize;

/// Immutable, and ordered by name, so the order in which objects arrived changes no answer.
#[derive(Debug)]
pub(crate) struct Snapshot {
    cluster: Cluster,
    nodes: Vec<Arc<Node>>,
    node_ids: HashMap<Text, NodeId>,
    pods: Vec<Arc<Pod>>,
    pods_by_node: Vec<Vec<PodId>>,
    /// Each cohort's first pod, and then the number of pods.
    cohort_starts: Vec<PodId>,
    cohorts_by_namespace: HashMap<Text, Range<CohortId>>,
    unbound: Vec<PodId>,
    inactive: Vec<PodId>,
}

impl Snapshot {
    pub(super) fn new(cluster: Cluster) -> Self {
        let nodes: Vec<_> = cluster
            .objects(Kind::Node)
            .filter_map(Node::of)
            .cloned()
            .collect();
        let node_ids: HashMap<_, NodeId> = nodes
            .iter()
            .map(|node| node.meta.name.clone())
            .zip(0..)
            .collect();
        let mut pods: Vec<Arc<Pod>> = Vec::with_capacity(cluster.count(Kind::Pod));
        let usual = pods.capacity().div_ceil(nodes.len().max(1));
        let mut pods_by_node: Vec<_> = nodes.iter().map(|_| Vec::with_capacity(usual)).collect();
        let (mut cohort_starts, mut cohorts_by_namespace) = (Vec::new(), HashMap::default());
        let (mut unbound, mut inactive) = (Vec::new(), Vec::new());
        // The one visit that a forecast pays to every pod.
        for namespace in cluster.namespaces_with(Kind::Pod) {
            let here = cluster.objects_in(Kind::Pod, namespace).filter_map(Pod::of);
            let (here, first_cohort) = (Vec::from_iter(here), cohort_starts.len());
            for (place, pod) in here.iter().enumerate() {
                let id = pods.len() + place;
                if place == 0 || !are_alike(here[place - 1], pod) {
                    cohort_starts.push(id);
                }
                if !pod.is_active() {
                    inactive.push(id);
                }
                match node_ids.get(&pod.node) {
                    Some(&node) => pods_by_node[node].push(id),
                    None => unbound.push(id),
                }
            }
            // Not in the loop above, where each atomic count would wait out a cache miss.
            pods.extend(here.into_iter().cloned());
            cohorts_by_namespace.insert(namespace.clone(), first_cohort..cohort_starts.len());
        }
        cohort_starts.push(pods.len());
        Self {
            cluster,
            nodes,
            node_ids,
            pods,
            pods_by_node,
            cohort_starts,
            cohorts_by_namespace,
            unbound,
            inactive,
        }
    }

    pub(crate) fn nodes(&self) -> &[Arc<Node>] {
        &self.nodes
    }

    pub(crate) fn node_id(&self, name: &str) -> Option<NodeId> {
        self.node_ids.get(name).copied()
    }

    pub(crate) fn pods(&self) -> &[Arc<Pod>] {
        &self.pods
    }

    pub(crate) fn pods_on(&self, node: NodeId) -> &[PodId] {
        &self.pods_by_node[node]
    }

    pub(crate) fn pods_in(&self, namespace: &str) -> Range<PodId> {
        let cohorts = self.cohorts_in(namespace);
        self.cohort_starts[cohorts.start]..self.cohort_starts[cohorts.end]
    }

    pub(crate) fn cohorts(&self) -> Range<CohortId> {
        0..self.cohort_starts.len() - 1
    }

    pub(crate) fn cohorts_in(&self, namespace: &str) -> Range<CohortId> {
        self.cohorts_by_namespace
            .get(namespace)
            .cloned()
            .unwrap_or_default()
    }

    pub(crate) fn pods_of(&self, cohort: CohortId) -> Range<PodId> {
        self.cohort_starts[cohort]..self.cohort_starts[cohort + 1]
    }

    /// A pod that stands for its cohort.
    pub(crate) fn sample_of(&self, cohort: CohortId) -> &Pod {
        &self.pods[self.cohort_starts[cohort]]
    }

    /// The namespaces that have pods, in no order.
    pub(crate) fn pod_namespaces(&self) -> impl Iterator<Item = &Text> {
        self.cohorts_by_namespace.keys()
    }

    /// Pods that are not scheduled, or whose Node is not here.
    pub(crate) fn unbound_pods(&self) -> &[PodId] {
        &self.unbound
    }

    /// Pods that have finished or are being deleted.
    pub(crate) fn inactive_pods(&self) -> &[PodId] {
        &self.inactive
    }

    /// Whether the pod or its namespace says that losing it is fine.
    pub(crate) fn is_disposable(&self, pod: &Pod) -> bool {
        let namespace = self.object(Kind::Namespace, "", &pod.meta.namespace);
        let own = pod.meta.annotations.get(annotation::DISPOSABLE);
        let inherited = || namespace?.meta().annotations.get(annotation::DISPOSABLE);
        own.or_else(inherited).is_some_and(|value| value == "true")
    }
}

fn are_alike(a: &Pod, b: &Pod) -> bool {
    a.spec == b.spec
        && a.meta.labels == b.meta.labels
        && a.meta.owner_references == b.meta.owner_references
}

impl Deref for Snapshot {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}
