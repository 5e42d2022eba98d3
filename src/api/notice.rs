//! The `DrainNotice`, which the chart's admission policies read.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

// The maps are atomic, or managedFields would list each key and double the object's size.
/// The nodes and the pods to warn of. What is accepted or disposable is left out.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "drainsight.io",
    version = "v1alpha1",
    kind = "DrainNotice",
    derive = "PartialEq",
    doc = "What kubectl is told when it cordons a node or evicts a pod. The operator keeps one, \
           named cluster.",
    printcolumn(name = "Changed", type_ = "date", json_path = ".spec.asOf")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DrainNoticeSpec {
    /// When the operator last changed the notice. It is not written while nothing changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_of: Option<Time>,
    /// For each node that is not safe to drain, by name: its verdict and its worst problem, on one
    /// line.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub nodes: BTreeMap<String, String>,
    /// For each pod that its eviction would lose, by namespace/name: the reason.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub pods: BTreeMap<String, String>,
    /// How many nodes, the mildest, were left out to keep the notice small enough to store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub omitted_nodes: Option<i32>,
    /// How many pods were left out to keep the notice small enough to store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub omitted_pods: Option<i32>,
}

impl DrainNotice {
    /// The name of the one notice.
    pub const NAME: &str = "cluster";
}
