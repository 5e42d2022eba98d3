//! Karpenter's NodePools and NodeClaims, at `karpenter.sh/v1`.

mod validation;

use jiff::SignedDuration;

use super::{
    Cluster, Labels, Meta, Node, Quantities, Requirement, Taint, Text, Time,
    fields::{Condition, holding},
    shared::List,
};
use crate::api::Trigger;

fields! {
    struct NodePool: Meta {
        spec: NodePoolSpec,
        status: NodePoolStatus,
    }

    struct NodePoolSpec {
        template: NodeClaimTemplate,
        disruption: NodePoolDisruption,
        limits: Quantities,
        weight: i32,
        /// Only a static pool has it.
        replicas: Option<i64>,
    }

    struct NodeClaimTemplate {
        metadata: NodeClaimTemplateMeta,
        spec: NodeClaimSpec,
    }

    struct NodeClaimTemplateMeta {
        labels: Labels,
        annotations: super::Annotations,
    }

    struct NodePoolDisruption {
        consolidation_policy: Text,
        /// A duration, or `Never`.
        consolidate_after: Text,
        budgets: Option<Vec<NodePoolBudget>>,
    }

    struct NodePoolBudget {
        /// A number or a percentage.
        nodes: Text,
        reasons: Option<Vec<Text>>,
        schedule: Text,
        duration: Text,
    }

    struct NodePoolStatus {
        conditions: List<Condition>,
        /// The capacity of its nodes, without those that are being deleted.
        resources: Quantities,
    }

    struct NodeClaim: Meta {
        spec: NodeClaimSpec,
        status: NodeClaimStatus,
    }

    struct NodeClaimSpec {
        requirements: List<Requirement>,
        taints: List<Taint>,
        startup_taints: List<Taint>,
        node_class_ref: NodeClassRef,
        /// A duration, or `Never`.
        expire_after: Text,
        termination_grace_period: Text,
    }

    struct NodeClassRef {
        group: Text,
        kind: Text,
        name: Text,
    }

    struct NodeClaimStatus {
        node_name: Text,
        capacity: Quantities,
        conditions: List<Condition>,
        last_pod_event_time: Option<Time>,
    }
}

impl NodePool {
    /// The label by which a Node and a NodeClaim name their pool.
    pub(crate) const LABEL: &str = "karpenter.sh/nodepool";

    /// One that has no status yet, as in a manifest, is taken to turn Ready.
    pub(crate) fn is_ready(&self) -> bool {
        let conditions = &self.status.conditions;
        !self.meta.is_deleting()
            && (conditions.is_empty() || holding(conditions, "Ready").is_some())
    }
}

impl NodeClaim {
    /// The claim that owns the node.
    pub(crate) fn of<'c>(cluster: &'c Cluster, node: &Node) -> Option<&'c Self> {
        let mut owners = node.meta.owner_references.iter();
        match owners.find(|owner| owner.kind == "NodeClaim") {
            Some(owner) => cluster.get("", &owner.name),
            None if node.meta.labels.has(NodePool::LABEL) => {
                (cluster.all::<Self>()).find(|claim| claim.status.node_name == node.meta.name)
            }
            None => None,
        }
    }

    /// Whether the condition of that type is True.
    pub(crate) fn is(&self, condition: &str) -> bool {
        holding(&self.status.conditions, condition).is_some()
    }

    /// Makes its Drifted condition True, as Karpenter does.
    pub(crate) fn mark_drifted(&mut self, reason: &str) {
        let others = (self.status.conditions.iter()).filter(|it| it.r#type != "Drifted");
        let drifted = Condition {
            r#type: "Drifted".into(),
            status: "True".into(),
            reason: reason.into(),
        };
        self.status.conditions = others.cloned().chain([drifted]).collect();
    }

    /// `None` if it never expires.
    pub(crate) fn expires_at(&self) -> Option<Time> {
        let lifetime = self.spec.expire_after.parse::<SignedDuration>().ok()?;
        let lifetime = usize::try_from(lifetime.as_secs()).ok()?;
        Some(self.meta.creation_timestamp?.later(lifetime))
    }

    /// Why Karpenter is taking the node at that time, or is about to, as far as the claim shows.
    pub(crate) fn trigger(&self, now: Time) -> Option<Trigger> {
        let disruption = holding(&self.status.conditions, "DisruptionReason");
        let when = self.meta.deletion_timestamp.unwrap_or(now);
        match disruption.map(|condition| condition.reason.as_str()) {
            Some("Drifted") => Some(Trigger::Drift),
            Some("Empty" | "Underutilized") => Some(Trigger::Consolidation),
            _ if self.expires_at().is_some_and(|expiry| expiry <= when) => Some(Trigger::Expiry),
            _ if self.meta.is_deleting() => Some(Trigger::Delete),
            _ if self.is("Drifted") => Some(Trigger::Drift),
            _ => None,
        }
    }
}
