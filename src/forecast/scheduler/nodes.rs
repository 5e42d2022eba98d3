//! The nodes, arranged for scanning.

use std::{borrow::Cow, cell::OnceCell, collections::BTreeSet, rc::Rc};

use foldhash::HashMap;

use super::pod_info::{Column, PodInfo};
use crate::cluster::{
    Labels, List, NodeId, NodeSelector, PodSpec, Shared, Snapshot, Text, Toleration,
};
use crate::forecast::{index::ByLabels, memo::Memo};

/// Numbers the values of one topology key.
pub(super) type Domain = u32;

pub(in crate::forecast) struct NodeTable<'a> {
    snapshot: &'a Snapshot,
    /// Sorted. The column after the last stands for every resource that no node has.
    resources: Vec<&'a str>,
    /// By column, then node.
    pub(super) allocatable: Vec<Vec<i64>>,
    /// Whether each node has a taint, so that most scans need not read the node itself.
    pub(super) tainted: Vec<bool>,
    /// CPU and memory.
    pub(super) scored_columns: [Column; 2],
    by_labels: OnceCell<ByLabels>,
    topologies: Memo<Text, Rc<Topology>>,
    /// By the address of the spec, which its `PodInfo` keeps alive.
    pod_infos: Memo<*const PodSpec, Rc<PodInfo>>,
    /// How many domains a spread constraint ranges over, before any node is drained.
    pub(super) domain_counts: Memo<SpreadEligibility, usize>,
    pub(super) autoscaler: OnceCell<Option<&'static str>>,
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
pub(super) struct Topology {
    pub(super) key: Text,
    pub(super) domain_of: Vec<Option<Domain>>,
    pub(super) nodes_in: Vec<Vec<NodeId>>,
}

impl<'a> NodeTable<'a> {
    pub(in crate::forecast) fn new(snapshot: &'a Snapshot) -> Self {
        let nodes = snapshot.nodes();
        let names = nodes.iter().flat_map(|node| {
            node.status
                .allocatable
                .iter()
                .map(|(name, _)| name.as_str())
        });
        let resources = Vec::from_iter(names.collect::<BTreeSet<_>>());
        let column = |name: &str| {
            let amounts = nodes.iter().map(|node| node.status.allocatable.get(name));
            amounts
                .map(|amount| amount.map_or(0, |amount| amount.units(name)))
                .collect()
        };
        let allocatable = resources
            .iter()
            .map(|name| column(name))
            .chain([vec![0; nodes.len()]])
            .collect();
        Self {
            snapshot,
            scored_columns: ["cpu", "memory"].map(|name| column_of(&resources, name)),
            resources,
            allocatable,
            tainted: nodes
                .iter()
                .map(|node| !node.spec.taints.is_empty())
                .collect(),
            by_labels: OnceCell::new(),
            topologies: Memo::default(),
            pod_infos: Memo::default(),
            domain_counts: Memo::default(),
            autoscaler: OnceCell::new(),
        }
    }

    /// Whether any node has the resource among its allocatable ones, if only as zero.
    pub(super) fn lists(&self, resource: &str) -> bool {
        self.resources.binary_search(&resource).is_ok()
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
            for (id, node) in self.snapshot.nodes().iter().enumerate() {
                by_labels.add("", &node.meta.labels, id);
            }
            by_labels
        });
        by_labels.candidates("", anchors)
    }

    pub(super) fn topology(&self, key: &Text) -> Rc<Topology> {
        self.topologies.get_or(key.clone(), || {
            let mut domains = HashMap::default();
            let mut nodes_in = Vec::new();
            let nodes = self.snapshot.nodes().iter().enumerate();
            let domain_of = nodes
                .map(|(id, node)| {
                    let domain = *domains
                        .entry(node.meta.labels.get(key)?)
                        .or_insert_with(|| {
                            nodes_in.push(Vec::new());
                            nodes_in.len() - 1
                        });
                    nodes_in[domain].push(id);
                    Some(domain as Domain)
                })
                .collect();
            Rc::new(Topology {
                key: key.clone(),
                domain_of,
                nodes_in,
            })
        })
    }
}

fn column_of(resources: &[&str], name: &str) -> Column {
    resources.binary_search(&name).unwrap_or(resources.len())
}
