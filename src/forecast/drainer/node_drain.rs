//! One drainer on one node.

use super::policy::{AtClosedBudget, Drainer, EvictionOrder, OldNode};
use super::terms::{Stance, Terms};
use crate::api::{Finding, Gap, Reason};
use crate::cluster::{Kind, Node, Pod};
use crate::forecast::{autoscalers, context::Context, eviction::termination};

#[derive(Clone, Copy)]
pub(in crate::forecast) struct NodeDrain<'a> {
    pub(in crate::forecast) drainer: &'a Drainer,
    pub(in crate::forecast) node: &'a Node,
    pub(in crate::forecast) terms: Terms,
    /// A roll adds the twins itself.
    may_add_twins: bool,
}

impl<'a> NodeDrain<'a> {
    pub(in crate::forecast) fn new(
        context: &Context<'a>,
        drainer: &'a Drainer,
        node: &'a Node,
        may_add_twins: bool,
    ) -> Self {
        Self {
            drainer,
            node,
            terms: autoscalers::terms(context, drainer, node),
            may_add_twins,
        }
    }

    /// Everything that it makes of the node itself.
    pub(in crate::forecast) fn stance(self, context: &Context<'a>) -> Stance {
        let mut stance = autoscalers::stance(context, self);
        let is_left_alone = stance.notes.has(Reason::NodeNotManaged);
        let findings = &mut stance.notes.findings;
        findings.extend(self.node_opt_out());
        findings.extend(self.other_drainer(context));
        if !is_left_alone {
            findings.extend(self.explain_local_data(context));
        }
        if self.data_hangs_on_node_pool(context) {
            stance.notes.missed(Kind::NodePool);
        }
        stance.notes.missing_evidence.extend(self.gap());
        stance
    }

    fn adds_twins(self) -> bool {
        self.may_add_twins && !self.terms.has_templates
    }

    /// Whether it adds one node like this one first.
    pub(in crate::forecast) fn surges(self) -> bool {
        self.adds_twins() && !self.terms.has_started && !self.drainer.max_surge.is_zero()
    }

    /// Whether it adds as many nodes like those of the pool as the replacements need.
    pub(in crate::forecast) fn provisions(self) -> bool {
        self.adds_twins() && self.drainer.provisions_nodes
    }

    pub(in crate::forecast) fn wipes_node(self) -> bool {
        self.drainer.old_node != OldNode::Returns
    }

    /// Whether a pod that stays Terminating holds it up. If not, the pod goes with the Node.
    pub(in crate::forecast) fn waits_for_stuck_pods(self) -> bool {
        let drainer = self.drainer;
        let goes_on = self.terms.at_closed_budget == AtClosedBudget::Forces
            || drainer.ignores_stuck_pods
            || (drainer.ignores_dead_kubelet && termination::kubelet_is_down(self.node));
        !(self.wipes_node() && goes_on)
    }

    pub(in crate::forecast) fn evicts_one_by_one(self) -> bool {
        self.drainer.eviction_order == EvictionOrder::OneByOne
    }

    /// Whether the pod is evicted only once the others are gone.
    pub(in crate::forecast) fn evicts_last(self, pod: &Pod) -> bool {
        let class = pod.spec.priority_class_name.as_str();
        self.drainer.eviction_order == EvictionOrder::CriticalLast
            && (pod.belongs_to_node()
                || matches!(class, "system-cluster-critical" | "system-node-critical"))
    }

    /// Says so if the node's labels show a drainer other than the one that was asked about.
    fn other_drainer(self, context: &Context) -> Option<Finding> {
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
    fn gap(self) -> Option<Gap> {
        let (title, not_read) = (&self.drainer.title, self.drainer.not_read.as_ref()?);
        Some(Gap {
            kind: format!("Drainer/{}", self.drainer.name),
            message: format!("For {title}, this does not read {not_read}."),
            effect: "It is taken to go ahead, with its defaults.".to_owned(),
            affects_verdict: false,
        })
    }
}
