//! The cluster at one moment, with its pods and nodes numbered and indexed.

mod capacities;
mod devices;
mod edit;
mod groups;
mod namespaces;

use std::{
    ops::{Deref, Range},
    sync::{Arc, OnceLock},
};

use foldhash::HashMap;

use self::{capacities::CapacityIndex, devices::DeviceIndex, namespaces::Namespace};
use super::{Cluster, Fact, Kind, Node, Pod, Text, volume_servers::VolumeServers};

/// A node's place in [`Snapshot::nodes`].
pub(crate) type NodeId = usize;
/// A pod's place in [`Snapshot::pods`].
pub(crate) type PodId = usize;
/// Numbers the cohorts: runs of neighbouring pods with one namespace, labels, owners and spec.
/// Replicas mostly form one, and are then indexed and matched as one.
pub(crate) type CohortId = usize;

/// Ordered by name when it is made, so the order in which objects arrived changes no answer.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    cluster: Cluster,
    nodes: Vec<Arc<Node>>,
    node_ids: HashMap<Text, NodeId>,
    pods: Vec<Arc<Pod>>,
    pods_by_node: Vec<Vec<PodId>>,
    /// Each cohort's pods. Edits may leave vacant places between one and the next.
    cohorts: Vec<Range<PodId>>,
    /// Copied on write, so that clones share the indexes that any of them makes.
    namespaces: HashMap<Text, Arc<Namespace>>,
    unbound: Vec<PodId>,
    inactive: Vec<PodId>,
    unready: Vec<PodId>,
    edited_nodes: Vec<NodeId>,
    /// These three are made on first use.
    devices: OnceLock<DeviceIndex>,
    capacities: OnceLock<CapacityIndex>,
    volume_servers: OnceLock<Arc<VolumeServers>>,
}

impl Snapshot {
    pub(super) fn new(cluster: Cluster) -> Self {
        let nodes = Vec::from_iter(cluster.objects(Kind::Node).filter_map(Node::of).cloned());
        let names = nodes.iter().map(|node| node.meta.name.clone());
        let node_ids: HashMap<_, NodeId> = names.zip(0..).collect();
        let mut pods: Vec<Arc<Pod>> = Vec::with_capacity(cluster.count(Kind::Pod));
        let usual = pods.capacity().div_ceil(nodes.len().max(1));
        let mut pods_by_node: Vec<_> = nodes.iter().map(|_| Vec::with_capacity(usual)).collect();
        let mut cohorts: Vec<Range<PodId>> = Vec::new();
        let mut namespaces = HashMap::default();
        let (mut unbound, mut inactive, mut unready) = (Vec::new(), Vec::new(), Vec::new());
        // The one visit that a forecast pays to every pod.
        for namespace in cluster.namespaces_with(Kind::Pod) {
            let here = cluster.objects_in(Kind::Pod, namespace).filter_map(Pod::of);
            let (here, first_cohort) = (Vec::from_iter(here), cohorts.len());
            for (place, pod) in here.iter().enumerate() {
                let id = pods.len() + place;
                match cohorts.last_mut() {
                    Some(cohort) if place > 0 && are_alike(here[place - 1], pod) => cohort.end += 1,
                    _ => cohorts.push(id..id + 1),
                }
                if !pod.is_active() {
                    inactive.push(id);
                } else if is_placed_and_unready(pod) {
                    unready.push(id);
                }
                match node_ids.get(&pod.node) {
                    Some(&node) => pods_by_node[node].push(id),
                    None => unbound.push(id),
                }
            }
            // Not in the loop above, where each atomic count would wait out a cache miss.
            pods.extend(here.into_iter().cloned());
            let own = Vec::from_iter(first_cohort..cohorts.len());
            namespaces.insert(namespace.clone(), Arc::new(Namespace::with_cohorts(own)));
        }
        let indexed = Kind::ALL
            .iter()
            .filter(|&&kind| namespaces::is_indexed(kind));
        for namespace in indexed.flat_map(|&kind| cluster.namespaces_with(kind)) {
            namespaces.entry(namespace.clone()).or_default();
        }
        Self {
            cluster,
            nodes,
            node_ids,
            pods,
            pods_by_node,
            cohorts,
            namespaces,
            unbound,
            inactive,
            unready,
            edited_nodes: Vec::new(),
            devices: OnceLock::new(),
            capacities: OnceLock::new(),
            volume_servers: OnceLock::new(),
        }
    }

    pub(crate) fn volume_servers(&self) -> &VolumeServers {
        (self.volume_servers).get_or_init(|| Arc::new(VolumeServers::new(self)))
    }

    pub(crate) fn nodes(&self) -> &[Arc<Node>] {
        &self.nodes
    }

    pub(crate) fn node_id(&self, name: &str) -> Option<NodeId> {
        self.node_ids.get(name).copied()
    }

    /// By id. After edits it has vacant places too, which no other method leads to.
    pub(crate) fn pods(&self) -> &[Arc<Pod>] {
        &self.pods
    }

    pub(crate) fn pods_on(&self, node: NodeId) -> &[PodId] {
        &self.pods_by_node[node]
    }

    pub(crate) fn pods_in(&self, namespace: &str) -> impl Iterator<Item = PodId> + Clone + use<'_> {
        self.cohorts_in(namespace)
            .flat_map(|cohort| self.pods_of(cohort))
    }

    /// Those too that edits have emptied.
    pub(crate) fn cohorts(&self) -> Range<CohortId> {
        0..self.cohorts.len()
    }

    pub(crate) fn cohorts_in(
        &self,
        namespace: &str,
    ) -> impl Iterator<Item = CohortId> + Clone + use<'_> {
        let known = self.namespaces.get(namespace);
        let cohorts = known.into_iter().flat_map(|it| &it.cohorts).copied();
        cohorts.filter(|&cohort| !self.cohorts[cohort].is_empty())
    }

    pub(crate) fn pods_of(&self, cohort: CohortId) -> Range<PodId> {
        self.cohorts[cohort].clone()
    }

    /// The ids of the cohort's pods, and those that it keeps for more.
    pub(crate) fn places_of(&self, cohort: CohortId) -> Range<PodId> {
        let next = self.cohorts.get(cohort + 1);
        self.cohorts[cohort].start..next.map_or(self.pods.len(), |next| next.start)
    }

    /// A pod that stands for its cohort.
    pub(crate) fn sample_of(&self, cohort: CohortId) -> &Pod {
        &self.pods[self.cohorts[cohort].start]
    }

    /// The namespaces that have pods, in no order.
    pub(crate) fn pod_namespaces(&self) -> impl Iterator<Item = &Text> {
        let with_pods = self
            .namespaces
            .iter()
            .filter(|(_, it)| !it.cohorts.is_empty());
        with_pods.map(|(name, _)| name)
    }

    /// The snapshot's own copy of a namespace's name, if the namespace has pods.
    pub(crate) fn pod_namespace(&self, name: &str) -> Option<&Text> {
        let (name, namespace) = self.namespaces.get_key_value(name)?;
        (!namespace.cohorts.is_empty()).then_some(name)
    }

    /// Pods that are not scheduled, or whose Node is not here.
    pub(crate) fn unbound_pods(&self) -> &[PodId] {
        &self.unbound
    }

    /// Pods that have finished or are being deleted.
    pub(crate) fn inactive_pods(&self) -> &[PodId] {
        &self.inactive
    }

    /// Active pods that have a node, and are not Ready.
    pub(crate) fn unready_pods(&self) -> &[PodId] {
        &self.unready
    }
}

fn is_placed_and_unready(pod: &Pod) -> bool {
    !pod.is_ready() && !pod.node.is_empty()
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
