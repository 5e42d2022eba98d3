//! The durations that the records of past drains hold. Records are optional: where there are none,
//! or they may not be read, nothing is missing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::text::Item;
use crate::api::Owner;
use crate::cluster::{Text, Time};

pub(super) const API_VERSION: &str = "drainsight.io/v1alpha1";
pub(super) const PLURAL: &str = "drainreports";
/// Older records say less of the cluster as it is now.
const MOST_DRAINS: usize = 100;

/// The latest drains, oldest first. A snapshot stores them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct PastDrains(Vec<PastDrain>);

/// Its durations are in seconds.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PastDrain {
    started_at: Time,
    node: Text,
    /// From the end of the drain until the node was uncordoned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) node_away: Option<u32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) evicted: Vec<EvictedPods>,
}

/// The pods of one controller that one drain evicted.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EvictedPods {
    pub(crate) namespace: Text,
    pub(crate) owners: Vec<Owner>,
    /// From the last one's eviction until the node was drained. A record does not say when each
    /// pod was gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) gone_within: Option<u32>,
    /// From each one's eviction until its replacement was Ready on another node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) replaced_in: Vec<u32>,
}

/// The few fields that are read of a DrainReport, so that one of any release can be.
#[derive(Deserialize)]
struct Report {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    drain: Drain,
    omitted_pods: Option<u32>,
    #[serde(default)]
    pods: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Drain {
    node: Text,
    started_at: Time,
    drained_at: Option<Time>,
    ended_at: Option<Time>,
    #[serde(default)]
    node_deleted: bool,
    #[serde(default)]
    without_cordon: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Row {
    namespace: Text,
    owners: Vec<Owner>,
    fate: Text,
    observed_fate: Option<Text>,
    evicted_at: Option<Time>,
    preempted_by: Option<Text>,
    replacement: Option<Replacement>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Replacement {
    node: Option<Text>,
    ready_at: Option<Time>,
}

fn seconds_between(earlier: Option<Time>, later: Option<Time>) -> Option<u32> {
    later?.seconds_since(earlier?).try_into().ok()
}

impl Row {
    /// A pod that waited for room or for its own node says nothing of how long a start takes.
    fn replaced_in(&self, node: &Text) -> Option<u32> {
        let replacement = self.replacement.as_ref()?;
        let has_waited = self.fate == "Stranded"
            || self.observed_fate.as_deref() == Some("Stranded")
            || replacement.node.as_ref() == Some(node);
        seconds_between(self.evicted_at, replacement.ready_at).filter(|_| !has_waited)
    }
}

impl PastDrain {
    /// `None` for a preview, and for a report that cannot be read.
    pub(super) fn of_report(json: &[u8]) -> Option<Self> {
        let status = serde_json::from_slice::<Report>(json).ok()?.status;
        let drain = status.drain;
        // A row that was left out may be of the pod that the drain waited for.
        let has_every_row = status.omitted_pods.unwrap_or(0) == 0;
        let drained_at = drain.drained_at.filter(|_| has_every_row);
        let mut evicted = BTreeMap::new();
        let rows = status.pods.iter();
        for row in rows.filter(|row| row.evicted_at.is_some() && row.preempted_by.is_none()) {
            let pods = evicted.entry((&row.namespace, &row.owners));
            let pods = pods.or_insert_with(|| EvictedPods {
                namespace: row.namespace.clone(),
                owners: row.owners.clone(),
                ..EvictedPods::default()
            });
            let gone_within = seconds_between(row.evicted_at, drained_at);
            pods.gone_within = pods.gone_within.into_iter().chain(gone_within).min();
            pods.replaced_in.extend(row.replaced_in(&drain.node));
        }
        // The record of a node that was deleted does not show how long its successor took.
        let came_back = !drain.node_deleted && !drain.without_cordon;
        Some(Self {
            started_at: drain.started_at,
            node_away: seconds_between(drain.drained_at, drain.ended_at).filter(|_| came_back),
            evicted: evicted.into_values().collect(),
            node: drain.node,
        })
    }
}

impl PastDrains {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &PastDrain> {
        self.0.iter()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes a saved object, if it is a record.
    pub(super) fn note(&mut self, item: &Item<'_>) {
        let type_name = item.type_name;
        if type_name.kind.as_deref() == Some("DrainReport")
            && type_name.api_version.as_deref() == Some(API_VERSION)
            && let Some(drain) = PastDrain::of_report(item.json)
        {
            self.add(drain);
        }
    }

    /// Of two copies of a record, the one that is added last counts.
    pub(super) fn add(&mut self, drain: PastDrain) {
        let key = (drain.started_at, &drain.node);
        match (self.0).binary_search_by(|each| (each.started_at, &each.node).cmp(&key)) {
            Ok(place) => self.0[place] = drain,
            Err(place) => self.0.insert(place, drain),
        }
        if self.0.len() > MOST_DRAINS {
            self.0.remove(0);
        }
    }
}
