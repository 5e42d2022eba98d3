//! The nodes, arranged for scanning.

use std::{borrow::Cow, cell::OnceCell, collections::BTreeSet, rc::Rc, sync::Arc};

use foldhash::HashMap;

use super::{
    devices::DeviceTables,
    pod_info::{Column, PodInfo},
};
use crate::cluster::label_index::ByLabels;
use crate::cluster::{
    DeviceClass, Extent, Labels, List, Node, NodeId, NodeSelector, PodSpec, Shared, Snapshot, Text,
    Toleration,
};
use crate::forecast::memo::Memo;

/// Numbers the values of one topology key.
pub(super) type Domain = u32;

pub(in crate::forecast) struct NodeTable {
    nodes: Vec<Arc<Node>>,
    /// Sorted. The column after the last stands for every resource that no node has.
    resources: Vec<Text>,
    /// The extended resources that a DeviceClass serves.
    served: BTreeSet<Text>,
    pub(super) devices: DeviceTables,
    /// By column, then node.
    pub(super) allocatable: Vec<Vec<i64>>,
    /// Whether each node has a taint, so that most scans need not read the node itself.
    pub(super) tainted: Vec<bool>,
    /// Whether each node is one that the simulation has added, for the same reason.
    pub(in crate::forecast) is_new: Vec<bool>,
    /// CPU and memory.
    pub(super) scored_columns: [Column; 2],
    by_labels: OnceCell<ByLabels>,
    topologies: Memo<Text, Rc<Topology>>,
    /// By the address of the spec, which its `PodInfo` keeps alive.
    pod_infos: Memo<*const PodSpec, Rc<PodInfo>>,
    /// How many domains a spread constraint ranges over, before any node is drained.
    pub(super) domain_counts: Memo<SpreadEligibility, usize>,
    pub(super) autoscalers: OnceCell<Vec<&'static str>>,
}

/// Everything that decides which nodes count for a spread constraint. The key of a cache, so that
/// similar workloads share one count of domains.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct SpreadEligibility {
    pub(super) key: Text,
    pub(super) other_keys: Vec<Text>,
    pub(super) affinity: Option<(Labels, Option<Shared<NodeSelector>>)>,
    pub(super) tolerations: Option<List<Toleration>>,
}

/// The nodes, grouped by their value of one label.
#[derive(Clone, Default)]
pub(super) struct Topology {
    pub(super) key: Text,
    pub(super) domain_of: Vec<Option<Domain>>,
    /// No domain is empty.
    pub(super) nodes_in: Vec<Vec<NodeId>>,
    values: Vec<Text>,
    domains: HashMap<Text, Domain>,
}

impl NodeTable {
    pub(in crate::forecast) fn new(snapshot: &Snapshot) -> Self {
        let nodes = snapshot.nodes();
        let names = nodes
            .iter()
            .flat_map(|node| node.status.allocatable.iter().map(|(name, _)| name));
        let served = served_by_classes(snapshot);
        let names = names.chain(&served);
        let resources = Vec::from_iter(names.collect::<BTreeSet<_>>().into_iter().cloned());
        let column = |name: &str| {
            nodes
                .iter()
                .map(|node| units_of(node, name, &served))
                .collect()
        };
        let mut allocatable = Vec::from_iter(resources.iter().map(|name| column(name)));
        allocatable.push(vec![0; nodes.len()]);
        Self {
            nodes: nodes.to_vec(),
            scored_columns: ["cpu", "memory"].map(|name| column_of(&resources, name)),
            resources,
            served,
            devices: DeviceTables::default(),
            allocatable,
            tainted: nodes.iter().map(|it| !it.spec.taints.is_empty()).collect(),
            is_new: nodes.iter().map(|node| is_new(node)).collect(),
            by_labels: OnceCell::new(),
            topologies: Memo::default(),
            pod_infos: Memo::default(),
            domain_counts: Memo::default(),
            autoscalers: OnceCell::new(),
        }
    }

    /// Reads the edited nodes again. Fails if one brings a resource that has no column.
    pub(super) fn refresh(&mut self, snapshot: &Snapshot, edited: &[NodeId]) -> bool {
        if self.served != served_by_classes(snapshot) {
            return false;
        }
        self.devices.refresh(snapshot, edited);
        let count = snapshot.nodes().len();
        self.tainted.resize(count, false);
        self.is_new.resize(count, false);
        (self.allocatable.iter_mut()).for_each(|column| column.resize(count, 0));
        for &id in edited {
            let (old, new) = (self.nodes.get(id).cloned(), snapshot.nodes().get(id));
            if old.as_ref().map(Arc::as_ptr) == new.map(Arc::as_ptr) {
                continue;
            }
            self.domain_counts = Memo::default();
            let [was, is] = [old.as_ref(), new].map(|node| node.map(|node| &node.meta.labels));
            if was != is {
                self.relabel(id, was, is);
            }
            let Some(node) = new else { continue };
            if !(node.status.allocatable.iter()).all(|(name, _)| self.lists(name)) {
                return false;
            }
            self.tainted[id] = !node.spec.taints.is_empty();
            self.is_new[id] = is_new(node);
            for (column, name) in self.allocatable.iter_mut().zip(&self.resources) {
                column[id] = units_of(node, name, &self.served);
            }
            match self.nodes.get_mut(id) {
                Some(known) => *known = node.clone(),
                None => self.nodes.push(node.clone()),
            }
        }
        self.nodes.truncate(count);
        true
    }

    /// No labels stand for no node.
    fn relabel(&mut self, id: NodeId, was: Option<&Labels>, is: Option<&Labels>) {
        if let Some(by_labels) = self.by_labels.get_mut() {
            by_labels.replace("", was, is, id);
        }
        for topology in self.topologies.values_mut().map(Rc::make_mut) {
            topology.take_out(id);
            topology.put(id, is.and_then(|labels| labels.get(&topology.key)));
        }
    }

    /// How much of the resource pods can request on a node that need not be in the table.
    pub(super) fn allocatable_on(&self, node: &Node, resource: &str) -> i64 {
        units_of(node, resource, &self.served)
    }

    /// Whether a DeviceClass serves the resource, or a node has it as allocatable, if only as zero.
    pub(super) fn lists(&self, resource: &str) -> bool {
        self.column(resource) < self.resources.len()
    }

    pub(super) fn column(&self, resource: &str) -> Column {
        column_of(&self.resources, resource)
    }

    pub(super) fn pod_info(&self, spec: &Shared<PodSpec>) -> Rc<PodInfo> {
        self.pod_infos.get_or(std::ptr::from_ref(&**spec), || {
            Rc::new(PodInfo::new(spec, |resource| self.column(resource)))
        })
    }

    /// A superset of the nodes that satisfy every anchor.
    pub(super) fn labelled<'t>(
        &self,
        anchors: impl Iterator<Item = (&'t Text, &'t [Text])>,
    ) -> Cow<'_, [NodeId]> {
        let by_labels = self.by_labels.get_or_init(|| {
            let mut by_labels = ByLabels::default();
            for (id, node) in self.nodes.iter().enumerate() {
                by_labels.add("", &node.meta.labels, id);
            }
            by_labels
        });
        by_labels.candidates("", anchors)
    }

    pub(super) fn topology(&self, key: &Text) -> Rc<Topology> {
        self.topologies.get_or(key.clone(), || {
            let mut topology = Topology {
                key: key.clone(),
                ..Topology::default()
            };
            for (id, node) in self.nodes.iter().enumerate() {
                topology.put(id, node.meta.labels.get(key));
            }
            Rc::new(topology)
        })
    }
}

impl Topology {
    /// The domain of a node with these labels, unless no node is in it yet.
    pub(super) fn domain_at(&self, labels: &Labels) -> Option<Domain> {
        self.domains.get(labels.get(&self.key)?).copied()
    }

    fn put(&mut self, node: NodeId, value: Option<&Text>) {
        self.domain_of
            .resize(self.domain_of.len().max(node + 1), None);
        let Some(value) = value else { return };
        let domain = *self.domains.entry(value.clone()).or_insert_with(|| {
            self.values.push(value.clone());
            self.nodes_in.push(Vec::new());
            self.nodes_in.len() as Domain - 1
        });
        self.domain_of[node] = Some(domain);
        let nodes = &mut self.nodes_in[domain as usize];
        nodes.insert(nodes.partition_point(|&other| other < node), node);
    }

    /// The last domain takes the number of one that this empties.
    fn take_out(&mut self, node: NodeId) {
        let Some(domain) = self.domain_of.get_mut(node).and_then(Option::take) else {
            return;
        };
        let nodes = &mut self.nodes_in[domain as usize];
        nodes.remove(nodes.partition_point(|&other| other < node));
        if !nodes.is_empty() {
            return;
        }
        self.nodes_in.swap_remove(domain as usize);
        self.domains
            .remove(&self.values.swap_remove(domain as usize));
        if let Some(moved) = self.values.get(domain as usize) {
            self.domains.insert(moved.clone(), domain);
            for &member in &self.nodes_in[domain as usize] {
                self.domain_of[member] = Some(domain);
            }
        }
    }
}

fn is_new(node: &Node) -> bool {
    node.status.images.extent == Extent::NewNode
}

fn served_by_classes(snapshot: &Snapshot) -> BTreeSet<Text> {
    let classes = snapshot.all::<DeviceClass>();
    classes.flat_map(DeviceClass::resource_names).collect()
}

/// Where a node has none of a `served` resource, NodeResourcesFit leaves it to DynamicResources.
fn units_of(node: &Node, resource: &str, served: &BTreeSet<Text>) -> i64 {
    const UNLIMITED: i64 = 1 << 62;
    match node.status.allocatable.amount(resource).units(resource) {
        0 if served.contains(resource) => UNLIMITED,
        units => units,
    }
}

fn column_of(resources: &[Text], name: &str) -> Column {
    let found = resources.binary_search_by(|listed| listed.as_str().cmp(name));
    found.unwrap_or(resources.len())
}
