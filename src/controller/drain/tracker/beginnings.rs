//! When a drain begins and ends: with a cordon or a mark, or with evictions that nothing announced.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::Tracker;
use crate::api::Drain;
use crate::cluster::{Cluster, Node};
use crate::controller::cache::{ClusterCache, NodeUpdate, Span};
use crate::controller::clock::Now;
use crate::controller::drain::lifecycle::{Cause, End};
use crate::controller::drain::record::Record;
use crate::controller::drain::{resume, without_cordon};
use crate::forecast::Sign;

impl Tracker {
    /// Returns whether a drain began or ended, or its record must be written again at once.
    pub(crate) fn node_changed(&mut self, update: NodeUpdate, cluster: &Cluster, now: Now) -> bool {
        let node = update.node.as_deref();
        let sign = node.and_then(|node| self.signs.on(node));
        let name_reused_at = node.map(|_| update.span.after + 1);
        let deleted_for_good = Cause::NodeDeleted {
            name_reused_at: None,
        };
        let (mut has_ended, mut is_recordoned) = (false, false);
        for record in (self.records.iter_mut()).filter(|record| record.drain.node == update.name) {
            let is_same_node = node.is_some_and(|node| node.meta.uid == record.drain.node_uid);
            let is_name_reused = node.is_some() && !is_same_node;
            let (version, cause) = match record.stage.end() {
                Some(end) if is_name_reused && end.cause == deleted_for_good => {
                    (end.version, Cause::NodeDeleted { name_reused_at })
                }
                Some(_) => continue,
                None if !is_same_node => (update.span.by, Cause::NodeDeleted { name_reused_at }),
                None => {
                    is_recordoned = !update.span.is_exact()
                        && resume::is_recordoned(&record.drain, update.cordoned_at.as_ref());
                    if is_recordoned {
                        record.history_gaps.note_unseen_uncordon();
                    } else if sign.is_some() {
                        return record.follow_node(&update) || has_ended;
                    }
                    (update.span.by, Cause::Uncordoned)
                }
            };
            record.end(End { version, cause }, now.wall);
            has_ended = true;
        }
        let Some((node, sign)) = node.zip(sign) else {
            return has_ended;
        };
        let started_at = update.cordoned_at.clone().unwrap_or(Time(now.wall));
        let mut drain = new_drain(node, update.span, started_at);
        match sign {
            Sign::Cordon => {}
            Sign::Taint(key) => drain.taint = Some(key.to_owned()),
            Sign::Condition(name) => drain.condition = Some(name.to_owned()),
        }
        let mut of_node = self.records.iter_mut();
        if let Some(last) = of_node.rfind(|record| node.meta.uid == record.drain.node_uid)
            && last.is_false_start()
            && last.drain.mark() == drain.mark()
        {
            last.reopen(update.span, cluster, now.instant);
            last.follow_node(&update);
            return true;
        }
        let mut record = Record::new(self.next_id(), drain, update.span, now.instant);
        record.follow_node(&update);
        if is_recordoned {
            record.history_gaps.note_unseen_uncordon();
        }
        self.records.push(record);
        true
    }

    /// Gives a record to the evictions that amount to a drain of a node that is not cordoned. It
    /// ends with the last of them. Returns whether there were any.
    pub(crate) fn find_drains_without_cordon(&mut self, cache: &ClusterCache, now: Now) -> bool {
        let mut has_found = false;
        for evictions in without_cordon::unexplained(&self.records, cache, now.instant) {
            let (first, last) = (evictions.first, evictions.last);
            let end = End {
                version: last.span.by + 1,
                cause: Cause::Uncordoned,
            };
            let mut records = self.records.iter_mut();
            let latest = records.rfind(|record| record.drain.node == evictions.node.meta.name);
            if let Some(record) = latest.filter(|record| evictions.continue_drain(record)) {
                record.drain.ended_at = None;
                record.end(end, last.time(now));
            } else if evictions.amount_to_drain(cache) {
                let drain = Drain {
                    without_cordon: true,
                    ..new_drain(evictions.node, first.span, Time(first.time(now)))
                };
                let mut record = Record::new(self.next_id(), drain, first.span, first.seen);
                record.end(end, last.time(now));
                self.insert(record);
            } else {
                continue;
            }
            has_found = true;
        }
        has_found
    }
}

fn new_drain(node: &Node, began: Span, started_at: Time) -> Drain {
    Drain {
        node: node.meta.name.to_string(),
        node_uid: node.meta.uid.to_string(),
        node_resource_version: began.by.to_string(),
        node_labels: (node.meta.labels.iter())
            .map(|(key, value)| (key.to_string(), value.to_string()))
            .collect(),
        taint: None,
        condition: None,
        trigger: None,
        without_cordon: false,
        phase_since: started_at.clone(),
        started_at,
        cordoned_at: None,
        last_progress_at: None,
        ended_at: None,
        node_deleted: false,
        first_eviction_at: None,
        drained_at: None,
        stalls: Vec::new(),
        outages: Vec::new(),
    }
}
