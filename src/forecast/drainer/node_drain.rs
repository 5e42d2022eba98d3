//! One drainer on one node.

use super::policy::{AtClosedBudget, Drainer, EvictionOrder, OldNode};
use crate::api::{Finding, Gap, Reason};
use crate::cluster::{Node, Pod};
use crate::forecast::context::Context;

#[derive(Clone, Copy)]
pub(in crate::forecast) struct NodeDrain<'a> {
    pub(in crate::forecast) drainer: &'a Drainer,
    pub(in crate::forecast) node: &'a Node,
    /// Once it has, it is past refusing, and any surge node is already there.
    pub(super) has_started: bool,
    may_add_nodes: bool,
}

impl<'a> NodeDrain<'a> {
    pub(in crate::forecast) fn new(
        drainer: &'a Drainer,
        node: &'a Node,
        may_add_nodes: bool,
    ) -> Self {
        let has_cordoned = drainer.taints.is_empty() && node.spec.unschedulable;
        Self {
            drainer,
            node,
            has_started: has_cordoned || drainer.is_at_work_on(node) || node.meta.is_deleting(),
            may_add_nodes,
        }
    }

    /// Whether it adds one node like this one first.
    pub(in crate::forecast) fn surges(self) -> bool {
        self.may_add_nodes && !self.has_started && !self.drainer.max_surge.is_zero()
    }

    /// Whether it adds as many nodes of the pool as the replacements need.
    pub(in crate::forecast) fn provisions(self) -> bool {
        self.may_add_nodes && self.drainer.provisions_nodes
    }

    pub(in crate::forecast) fn wipes_node(self) -> bool {
        self.drainer.old_node != OldNode::Returns
    }

    /// Whether a pod that stays Terminating holds it up. If not, the pod goes with the Node.
    pub(in crate::forecast) fn waits_for_stuck_pods(self) -> bool {
        let forces = self.drainer.at_closed_budget == AtClosedBudget::Forces;
        !(self.wipes_node() && (forces || self.drainer.ignores_stuck_pods))
    }

    pub(in crate::forecast) fn evicts_one_by_one(self) -> bool {
        self.drainer.eviction_order == EvictionOrder::OneByOne
    }

    /// Whether the pod is evicted only once the others are gone.
    pub(in crate::forecast) fn evicts_last(self, pod: &Pod) -> bool {
        let class = pod.spec.priority_class_name.as_str();
        self.drainer.eviction_order == EvictionOrder::CriticalLast
            && matches!(class, "system-cluster-critical" | "system-node-critical")
    }

    /// Says so if the node's labels show a drainer other than the one that was asked about.
    pub(in crate::forecast) fn other_drainer(self, context: &Context) -> Option<Finding> {
        let (own, other) = (self.drainer, context.rules.drainers.managing(self.node)?);
        // An autoscaler or a spot interruption takes nodes that something else manages.
        let could_manage = own.is_kubectl() || !own.recognised_by.is_empty();
        (could_manage && !own.manages(self.node)).then(|| {
            Finding::new(
                Reason::OtherDrainer,
                format!("Managed by {}, which drains differently.", other.title),
                format!("Try --drainer {}.", other.name),
            )
        })
    }

    /// The drainer's settings that the cluster does not show.
    pub(in crate::forecast) fn gap(self) -> Option<Gap> {
        let (title, not_read) = (&self.drainer.title, self.drainer.not_read.as_ref()?);
        Some(Gap {
            kind: format!("Drainer/{}", self.drainer.name),
            message: format!("For {title}, this does not read {not_read}."),
            effect: "It is taken to go ahead, with its defaults.".to_owned(),
            affects_verdict: false,
        })
    }
}
