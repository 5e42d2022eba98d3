//! Why Karpenter takes a node, and whether it has begun, from the node's NodeClaim.
//!
//! For drift and consolidation Karpenter taints the Node, gives the claim the condition
//! `DisruptionReason`, and deletes the claim once any new node is ready. Until then it may give up,
//! and come back for another reason. Expiry and deletion start with the claim's deletion. Nodes and
//! claims come on separate watches, so either may be seen first.

use jiff::Timestamp;

use super::record::Record;
use crate::api::{Drain, Phase};
use crate::cluster::{Node, NodeClaim, NodePool, Object};
use crate::controller::cache::ClusterCache;

pub(super) fn follow_claim(record: &mut Record, cache: &ClusterCache, now: Timestamp) {
    // The watch of claims may be so late that the Node has gone by then.
    let is_awaited = record.drain.node_deleted && !record.is_trigger_settled;
    let node = (record.node.as_ref()).filter(|_| record.is_open() || is_awaited);
    let Some(claim) = node.and_then(|node| claim_of(node, cache)) else {
        return;
    };
    record.traces.note_deletion(&claim.meta);
    if record.is_trigger_settled {
        return;
    }
    record.is_trigger_settled = claim.meta.is_deleting();
    // A claim that has merely drifted may yet be taken for any reason.
    if claim.meta.is_deleting() || claim.is("DisruptionReason") {
        record.drain.trigger = claim.trigger(now.into());
    } else if record.drain.taint.is_none() {
        // Karpenter has given up, and what is left is somebody else's drain.
        record.drain.trigger = None;
    }
}

/// The claim of an empty node can come and go between two passes.
fn claim_of<'a>(node: &Node, cache: &'a ClusterCache) -> Option<&'a NodeClaim> {
    if !node.meta.labels.has(NodePool::LABEL) {
        return None;
    }
    NodeClaim::of(&cache.cluster, node).or_else(|| {
        let mut states = cache.history.earlier_states();
        states.find_map(|(object, _)| match object {
            Object::NodeClaim(claim) if claim.status.node_name == node.meta.name => Some(&**claim),
            _ => None,
        })
    })
}

/// What was stored of a drain that had begun stands. Before that, this replica may know better.
pub(super) fn merge(record: &mut Record, stored: &Drain, phase: Phase) {
    let is_final = phase == Phase::Draining || stored.drained_at.is_some() || stored.node_deleted;
    if stored.trigger.is_some() && stored.taint.is_some() && is_final {
        (record.drain.trigger, record.is_trigger_settled) = (stored.trigger, true);
    } else {
        record.drain.trigger = record.drain.trigger.or(stored.trigger);
    }
}
