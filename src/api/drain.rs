//! What only the record of a real drain has.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    /// The key of the taint that marked the node, where the drain did not begin with a cordon.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub taint: Option<String>,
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
}

impl Drain {
    /// `node_resource_version` as a number, which orders the drains of a node.
    pub(crate) fn version(&self) -> u64 {
        self.node_resource_version.parse().unwrap_or_default()
    }
}

/// Why a drain that has begun to evict does not finish.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Stuck {
    /// When it last made progress.
    pub since: Time,
    /// The pods that hold it up, and why.
    pub message: String,
}

/// The pod that took an evicted pod's place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Replacement {
    /// Its name, in the evicted pod's namespace.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// Its node. Absent until it is scheduled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
}
