//! What only the record of a real drain has.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{Reason, Workload};

/// Which drain of which node a report records. A preview has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Drain {
    /// The node's name.
    pub node: String,
    /// The Node's UID.
    pub node_uid: String,
    /// The Node's resourceVersion when it was first seen cordoned or marked. It tells one drain of
    /// a node from the next.
    pub node_resource_version: String,
    /// The Node's labels when the drain began, by which a selector finds the record once the Node
    /// is gone. Absent from the records of earlier releases.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub node_labels: BTreeMap<String, String>,
    /// The key of the taint that marked the node, where the drain did not begin with a cordon.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub taint: Option<String>,
    /// The type of the Node condition that marked the node, where the drain began with neither a
    /// cordon nor a taint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// Why Karpenter took the node: Drift, Consolidation, Expiry or Delete. Absent for other
    /// drainers, and until the NodeClaim shows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trigger: Option<Trigger>,
    /// Whether the node's pods were evicted although it was neither cordoned nor marked, as kubectl
    /// drain does when its cordon is refused. The record then runs from the first eviction to the last.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub without_cordon: bool,
    /// When the node was cordoned or marked or, where that is not known, first seen so.
    pub started_at: Time,
    /// The time that the Node's managedFields give for its cordon. If it differs after a time in
    /// which nobody watched, the node was cordoned anew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cordoned_at: Option<Time>,
    /// When the report entered its phase.
    pub phase_since: Time,
    /// When a pod was last evicted or finished terminating.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_progress_at: Option<Time>,
    /// When the node was uncordoned, unmarked or deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Time>,
    /// Whether the drain ended because the Node was deleted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub node_deleted: bool,
    /// When the first pod was evicted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_eviction_at: Option<Time>,
    /// When the node first held only skipped pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drained_at: Option<Time>,
    /// Each time that the drain was stuck, in order. Past 20, the shortest are left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stalls: Vec<Stall>,
    /// Each time that an eviction left a workload with no Ready replica, in order. Past 50, the
    /// shortest are left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outages: Vec<Outage>,
}

impl Drain {
    /// A record is frozen this long after its end, whatever it still waits for.
    pub(crate) const SETTLE_LIMIT: SignedDuration = SignedDuration::from_hours(1);
    /// The most stalls that a record keeps.
    pub(crate) const MAX_STALLS: usize = 20;
    /// The most outages that a record keeps.
    pub(crate) const MAX_OUTAGES: usize = 50;

    /// The operator writes the labels once and never reads them, so it need not hold or compare them.
    pub(crate) fn without_node_labels(&self) -> Self {
        Self {
            node_labels: BTreeMap::new(),
            ..self.clone()
        }
    }

    /// `node_resource_version` as a number, which orders the drains of a node.
    pub(crate) fn version(&self) -> u64 {
        self.node_resource_version.parse().unwrap_or_default()
    }

    /// The taint or the condition with which it began, in place of a cordon.
    pub(crate) fn mark(&self) -> Option<&str> {
        self.taint.as_deref().or(self.condition.as_deref())
    }

    pub(crate) fn time_since_end(&self, now: Timestamp) -> Option<SignedDuration> {
        Some(now.duration_since(self.ended_at.as_ref()?.0))
    }

    /// The value of `cordoned_at` for a cordoned Node with that metadata.
    pub(crate) fn cordon_time(node: &ObjectMeta) -> Option<Time> {
        let time_if_cordoning = |manager: &ManagedFieldsEntry| {
            manager.fields_v1.as_ref()?.0["f:spec"].get("f:unschedulable")?;
            manager.time.clone()
        };
        let managers = node.managed_fields.iter().flatten();
        managers.filter_map(time_if_cordoning).min()
    }
}

/// Why Karpenter takes a node.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Trigger {
    /// The node no longer matches its NodePool.
    Drift,
    /// The node is empty, or its pods would cost less elsewhere.
    Consolidation,
    /// The node has passed its expireAfter.
    Expiry,
    /// Somebody deleted the Node or its NodeClaim.
    Delete,
}

impl Trigger {
    /// The sentence that tells of it in a record.
    pub(crate) fn cause(self) -> &'static str {
        match self {
            Self::Drift => "Karpenter chose it because it had drifted from its NodePool.",
            Self::Consolidation => "Karpenter chose it for consolidation, as empty or underused.",
            Self::Expiry => "Karpenter chose it because it had expired.",
            Self::Delete => "Its Node or NodeClaim was deleted, which has Karpenter drain it.",
        }
    }
}

/// Why a drain does not finish.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Stuck {
    /// When it last made progress.
    pub since: Time,
    /// The pods that hold it up, and why.
    pub message: String,
}

/// A time in which a drain was stuck on one cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Stall {
    /// When the drain last made progress, or when the stall before this one ended.
    pub since: Time,
    /// When it stopped being stuck on this. Absent while it still is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    /// The pod that held it up, as namespace/name.
    pub pod: String,
    /// The cause. Absent where nothing in the cluster held the pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// The cause, with its names and numbers.
    pub message: String,
}

/// A time in which a workload had no Ready replica, after an eviction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Outage {
    /// The workload's namespace.
    pub namespace: String,
    /// Its kind and name, such as Deployment/web.
    pub workload: String,
    /// When its last Ready replica was evicted.
    pub since: Time,
    /// When a replica was Ready again, or none was wanted any more. Absent until then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

impl Outage {
    /// The workload, under the name that its problems have.
    pub(crate) fn subject(&self) -> Workload {
        let (kind, name) = self.workload.split_once('/').unwrap_or_default();
        Workload::new(kind, &self.namespace, name)
    }
}

/// The pod that took an evicted pod's place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Replacement {
    /// Its name, in the evicted pod's namespace.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// Its node. Absent until it is scheduled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// When it was seen to turn Ready. Absent until the outcome is Replaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready_at: Option<Time>,
}
