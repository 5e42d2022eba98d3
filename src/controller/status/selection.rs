//! The nodes that a preview asks about, and their drains.

use std::collections::BTreeSet;

use crate::api::{DrainReportSpec, Gap};
use crate::cluster::{Cluster, Node, Selector};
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

pub(super) fn gap(kind: &str, message: String, effect: &str) -> Gap {
    Gap {
        kind: kind.to_owned(),
        message,
        effect: format!("{effect}, so the verdict is not Safe."),
        affects_verdict: true,
    }
}

impl Selection {
    pub(super) fn new(spec: &DrainReportSpec, cluster: &Cluster) -> Self {
        if let Some(names) = &spec.node_names {
            let (nodes, unknown): (Vec<_>, Vec<_>) = (BTreeSet::from_iter(names.clone())
                .into_iter())
            .partition(|name| cluster.get::<Node>("", name).is_some());
            let message = format!("There is no node named {}.", some_of(&unknown));
            return Self {
                nodes,
                gap: (!unknown.is_empty())
                    .then(|| gap("Node", message, "Its pods are not forecast")),
                selector: None,
                drainer: spec.drainer.clone(),
                is_failure: spec.failure,
            };
        }
        let selector = serde_json::to_value(&spec.node_selector).and_then(serde_json::from_value);
        let selector: Option<Selector> = selector.ok();
        let selects = |node: &&Node| {
            selector
                .as_ref()
                .is_some_and(|s| s.matches(&node.meta.labels))
        };
        let selected = cluster.all::<Node>().filter(selects);
        let nodes = Vec::from_iter(selected.map(|node| node.meta.name.to_string()));
        let message = "The nodeSelector selects no node.".to_owned();
        Self {
            gap: (nodes.is_empty()).then(|| gap("Node", message, "Nothing is forecast")),
            nodes,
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
        let is_selected = |record: &&Record| self.nodes.binary_search(&record.drain().node).is_ok();
        let open = Vec::from_iter(tracker.open().filter(is_selected));
        let deleted = tracker.records().iter().filter(|record| {
            let labels = self.selector.as_ref().zip(record.deleted_node_labels());
            labels.is_some_and(|(selector, labels)| selector.matches(labels))
                && (record.awaits_pods() || open.iter().any(|other| record.overlaps(other)))
        });
        open.iter().copied().chain(deleted).collect()
    }
}
