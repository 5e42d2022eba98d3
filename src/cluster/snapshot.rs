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

/// Immutable, and ordered by name, so the order in which objects arrived changes no answer.
#[derive(Debug)]
pub(crate) struct Snapshot {
    cluster: Cluster,
    nodes: Vec<Arc<Node>>,
    node_ids: HashMap<Text, NodeId>,
    pods: Vec<Arc<Pod>>,
    pods_by_node: Vec<Vec<PodId>>,
    pods_by_namespace: HashMap<Text, Range<PodId>>,
    homeless: Vec<PodId>,
}

impl Snapshot {
    pub(super) fn new(cluster: Cluster) -> Self {
        let nodes: Vec<_> = cluster
            .objects(Kind::Node)
            .filter_map(Node::of)
            .cloned()
            .collect();
        let node_ids: HashMap<_, _> = nodes
            .iter()
            .map(|node| node.meta.name.clone())
            .zip(0..)
            .collect();
        let mut pods = Vec::with_capacity(cluster.count(Kind::Pod));
        let mut pods_by_namespace = HashMap::default();
        for namespace in cluster.namespaces_with(Kind::Pod) {
            let first = pods.len();
            pods.extend(
                cluster
                    .objects_in(Kind::Pod, namespace)
                    .filter_map(Pod::of)
                    .cloned(),
            );
            pods_by_namespace.insert(namespace.clone(), first..pods.len());
        }
        let usual = pods.len().div_ceil(nodes.len().max(1));
        let mut pods_by_node: Vec<_> = nodes.iter().map(|_| Vec::with_capacity(usual)).collect();
        let mut homeless = Vec::new();
        for (id, pod) in pods.iter().enumerate() {
            node_ids
                .get(&pod.node)
                .map_or(&mut homeless, |&node| &mut pods_by_node[node])
                .push(id);
        }
        Self {
            cluster,
            nodes,
            node_ids,
            pods,
            pods_by_node,
            pods_by_namespace,
            homeless,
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
        self.pods_by_namespace
            .get(namespace)
            .cloned()
            .unwrap_or_default()
    }

    /// The namespaces that have pods, in no order.
    pub(crate) fn pod_namespaces(&self) -> impl Iterator<Item = &Text> {
        self.pods_by_namespace.keys()
    }

    /// Pods that are not scheduled, or whose Node is not here.
    pub(crate) fn homeless_pods(&self) -> &[PodId] {
        &self.homeless
    }

    /// Whether the pod or its namespace says that losing it is fine.
    pub(crate) fn is_disposable(&self, pod: &Pod) -> bool {
        let namespace = self.object(Kind::Namespace, "", &pod.meta.namespace);
        let own = pod.meta.annotations.get(annotation::DISPOSABLE);
        let inherited = || namespace?.meta().annotations.get(annotation::DISPOSABLE);
        own.or_else(inherited).is_some_and(|value| value == "true")
    }
}

impl Deref for Snapshot {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}
