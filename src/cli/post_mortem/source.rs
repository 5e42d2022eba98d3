//! What there is to tell a roll from: every stored report, and what is known of the nodes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::api::ObjectMeta;

use super::Record;
use crate::api::DrainReport;
use crate::cluster::Labels;

#[derive(Default)]
pub(crate) struct Source {
    /// To follow "in".
    pub(crate) origin: String,
    /// The kubeconfig context. Saved reports do not say.
    pub(crate) cluster: Option<String>,
    pub(crate) reports: Vec<DrainReport>,
    /// By name.
    pub(crate) nodes: BTreeMap<String, KnownNode>,
    /// What is wrong with each file that may hold more reports.
    pub(crate) unreadable: Vec<String>,
    /// When the cluster was read. Saved reports do not say.
    pub(crate) now: Option<Timestamp>,
}

pub(crate) struct KnownNode {
    pub(super) uid: Option<String>,
    pub(super) labels: Labels,
    pub(super) created_at: Option<Timestamp>,
}

pub(super) fn as_labels(labels: &BTreeMap<String, String>) -> Labels {
    let pairs = labels.iter();
    pairs
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

impl Source {
    pub(crate) fn add_node(&mut self, meta: ObjectMeta) {
        let node = KnownNode {
            uid: meta.uid,
            labels: as_labels(&meta.labels.unwrap_or_default()),
            created_at: meta.creation_timestamp.map(|time| time.0),
        };
        self.nodes.extend(meta.name.map(|name| (name, node)));
    }

    pub(crate) fn report_names(&self) -> impl Iterator<Item = &str> {
        let reports = self.reports.iter();
        reports.filter_map(|report| report.metadata.name.as_deref())
    }

    /// Each drain once, in the order in which they began. A drain is stored twice while its record
    /// moves to a dated name, and files may hold it as it was at several times.
    pub(super) fn records(&self) -> Vec<Record<'_>> {
        let mut copies = Vec::from_iter(self.reports.iter().filter_map(Record::of));
        copies.sort_by_key(|record| {
            let version = record.report.metadata.resource_version.as_ref();
            let version = version.and_then(|it| it.parse::<u64>().ok());
            (record.last_change(), !record.is_open(), version)
        });
        let latest = BTreeMap::from_iter(copies.into_iter().map(|it| (it.identity(), it)));
        let mut records = Vec::from_iter(latest.into_values());
        records.sort_by_key(|it| (it.began(), it.drain.version()));
        records
    }
}
