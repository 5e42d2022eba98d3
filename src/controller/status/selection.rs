//! The nodes that a preview asks about, and their drains.

use std::collections::BTreeSet;

use crate::api::{DrainReportSpec, Gap};
use crate::cluster::{Cluster, Node, Selector};
use crate::controller::cache::doubt;
use crate::controller::drain::{Record, Tracker};
use crate::wording::some_of;

pub(super) struct Selection {
    /// Sorted.
    pub(super) nodes: Vec<String>,
    /// Some do not exist, or none is selected.
    pub(super) gap: Option<Gap>,
    selector: Option<Selector>,
    pub(super) drainer: Option<String>,
    pub(super) is_failure: bool,
}

impl Selection {
    pub(super) fn new(spec: &DrainReportSpec, cluster: &Cluster) -> Self {
        let (nodes, gap, selector);
        if let Some(names) = &spec.node_names {
            let exists = |name: &String| cluster.get::<Node>("", name).is_some();
            let unknown: Vec<_>;
            (nodes, unknown) = BTreeSet::from_iter(names.clone())
                .into_iter()
                .partition(exists);
            let message = format!("There is no node named {}.", some_of(&unknown));
            gap =
                (!unknown.is_empty()).then(|| doubt("Node", message, "Its pods are not forecast"));
            selector = None;
        } else {
            let json = serde_json::to_value(&spec.node_selector);
            selector = json.and_then(serde_json::from_value::<Selector>).ok();
            let selects = |node: &&Node| selector.iter().any(|it| it.matches(&node.meta.labels));
            let selected = cluster.all::<Node>().filter(selects);
            nodes = Vec::from_iter(selected.map(|node| node.meta.name.to_string()));
            let message = "The nodeSelector selects no node.";
            gap = nodes
                .is_empty()
                .then(|| doubt("Node", message, "Nothing is forecast"));
        }
        Self {
            nodes,
            gap,
            selector,
            drainer: spec.drainer.clone(),
            is_failure: spec.failure,
        }
    }
    /// The open records of its nodes. A Node that is deleted drops out of a selector, and must not
    /// take its losses along: its record counts while it awaits pods, or the pool is being drained.
    /// A failure has none.
    pub(super) fn records<'a>(&self, tracker: &'a Tracker) -> Vec<&'a Record> {
        if self.is_failure {
            return Vec::new();
        }
        let is_selected = |record: &&Record| self.nodes.binary_search(&record.drain.node).is_ok();
        let open = Vec::from_iter(tracker.open().filter(is_selected));
        let deleted = tracker.records().iter().filter(|record| {
            let labels = self.selector.as_ref().zip(record.deleted_node_labels());
            labels.is_some_and(|(selector, labels)| selector.matches(labels))
                && (record.awaits_pods() || open.iter().any(|other| record.overlaps(other)))
        });
        open.iter().copied().chain(deleted).collect()
    }
}
