//! Finds the drains that no cordon announces. When its cordon is refused, `kubectl drain` prints the
//! error and evicts every pod all the same.
//!
//! A descheduler or a vertical autoscaler evicts too, so evictions count as a drain only where they
//! have taken every pod that could go.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::attribution::{self, EARLY_EVICTION};
use super::forcing;
use super::record::Record;
use crate::cluster::{Node, Pod};
use crate::controller::cache::{ClusterCache, Departure};

/// By then a watch of nodes that is holding a cordon back has been found stalled.
const LONGEST_STALL: Duration = Duration::from_secs(16);

/// The evictions from one node that belong to no record, in order.
pub(super) struct Evictions<'a> {
    pub(super) node: &'a Node,
    pub(super) first: &'a Departure,
    pub(super) last: &'a Departure,
    all: Vec<&'a Departure>,
}

/// Those for which it is plain by now that no cordon is on its way.
pub(super) fn unexplained<'a>(
    records: &[Record],
    cache: &'a ClusterCache,
    now: Instant,
) -> Vec<Evictions<'a>> {
    let mut by_node: BTreeMap<&str, Vec<&Departure>> = BTreeMap::new();
    for departure in &cache.departures.unclaimed {
        if departure.is_eviction()
            && !departure.pod.belongs_to_node()
            && attribution::record_for(departure, records, &cache.history).is_none()
        {
            by_node
                .entry(&departure.pod.node)
                .or_default()
                .push(departure);
        }
    }
    let is_plain = |first: &Departure| {
        let has_nodes_caught_up = cache.nodes_version > first.span.by;
        let wait = if has_nodes_caught_up {
            EARLY_EVICTION
        } else {
            LONGEST_STALL
        };
        cache.sees_drains() && now - first.seen >= wait
    };
    let of_node = |(name, mut all): (&str, Vec<&'a Departure>)| {
        all.sort_by_key(|departure| departure.span.by);
        Some(Evictions {
            node: cache.cluster.get::<Node>("", name)?,
            first: all.first().filter(|first| is_plain(first))?,
            last: all.last()?,
            all,
        })
    };
    by_node.into_iter().filter_map(of_node).collect()
}

impl Evictions<'_> {
    /// Whether they are of pods that the record's drain had yet to evict.
    pub(super) fn continue_drain(&self, record: &Record) -> bool {
        let mut all = self.all.iter();
        record.drain.without_cordon && all.any(|departure| record.has_pod(&departure.uid()))
    }

    /// One eviction of a pod that is replaced tells too little, and costs too little.
    pub(super) fn amount_to_drain(&self, cache: &ClusterCache) -> bool {
        let cluster = &cache.cluster;
        let could_have_gone = |pod: &Pod| {
            pod.node == self.node.meta.name
                && pod.is_active()
                && !pod.belongs_to_node()
                && cache.history.birth(&pod.meta.uid) < Some(self.first.span.by)
                && forcing::budgets_of(pod, cluster).all(|it| it.status.disruptions_allowed > 0)
        };
        (self.all.len() > 1 || self.first.pod.is_bare()) && !cluster.all().any(could_have_gone)
    }
}
