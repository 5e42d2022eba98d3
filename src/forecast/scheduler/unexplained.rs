//! A running pod that by our rules would not fit where it is shows that the rules miss something.
//!
//! Taints, selectors, affinity and spread are ignored once a pod runs, so they show nothing.

use super::{new_pod::NewPod, nodes::NodeTable, pod_info::Column};
use crate::api::Reason;
use crate::cluster::{NodeId, Pod};
use crate::forecast::{context::Context, notes::Notes};
use crate::wording::some_of;

/// What a node's running pods ask of it.
pub(in crate::forecast) struct NodeLoad {
    node: NodeId,
    requested: Vec<i64>,
}

impl NodeLoad {
    pub(in crate::forecast) fn new(context: &Context, nodes: &NodeTable, node: NodeId) -> Self {
        let mut requested = vec![0_i64; nodes.allocatable.len()];
        let pods = context.snapshot.pods_on(node).iter();
        let pods = pods.map(|&id| context.pod(id));
        // The kubelet may yet turn a Pending pod away.
        for pod in pods.filter(|pod| pod.is_active() && !pod.is_pending()) {
            for amount in nodes.pod_info(&pod.spec).amounts.iter() {
                requested[amount.column] = requested[amount.column].saturating_add(amount.units);
            }
        }
        Self { node, requested }
    }

    /// For one of the node's pods, and what replaces it.
    pub(in crate::forecast) fn explain(
        &self,
        context: &Context,
        nodes: &NodeTable,
        (pod, replacement): (&Pod, &NewPod),
        notes: &mut Notes,
    ) {
        if pod.is_pending() {
            return;
        }
        let is_short =
            |column: Column| self.requested[column] > nodes.allocatable[column][self.node];
        let pod_info = nodes.pod_info(&pod.spec);
        let short = pod_info
            .amounts
            .iter()
            .filter(|amount| is_short(amount.column))
            // An extended resource that no node lists has a finding of its own.
            .filter(|amount| nodes.lists(&amount.resource) || !amount.resource.contains('/'));
        let short = some_of(short.map(|amount| &amount.resource));
        let node = &context.snapshot.nodes()[self.node];
        let why = match replacement.volumes.out_of_reach(node) {
            _ if !short.is_empty() => format!("has less {short} than its pods request"),
            Some(volume) => format!(
                "does not match the node affinity of volume {}",
                volume.meta.name
            ),
            None => return,
        };
        let message = format!(
            "It runs on {}, which {why}. Other rules than ours may place it.",
            pod.node
        );
        notes.doubt(Reason::UnexplainedPod, message);
    }
}
