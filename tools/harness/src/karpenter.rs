//! Karpenter's kinds, without its controllers: a test plays their part.

use serde_json::{Value, json};

use crate::objects::object;
use crate::plane::Plane;
use crate::wait::eventually;

const API_VERSION: &str = "karpenter.sh/v1";
const POOL_LABEL: &str = "karpenter.sh/nodepool";

impl Plane {
    /// Serves NodePools and NodeClaims at that version, with any fields.
    pub fn serve_karpenter(&self, version: &str) {
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        for (kind, plural) in [("NodePool", "nodepools"), ("NodeClaim", "nodeclaims")] {
            let name = format!("{plural}.karpenter.sh");
            let crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name);
            self.create(crd.spec(json!({
                "group": "karpenter.sh", "scope": "Cluster", "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
            })));
            let path = format!("/apis/karpenter.sh/{version}/{plural}");
            eventually(&name, || self.api().try_get(&path));
        }
    }

    /// Serves them at `v1`, and makes the pool `default`.
    pub fn install_karpenter(&self) {
        self.serve_karpenter("v1");
        self.create(object(API_VERSION, "NodePool", "default").spec(json!({"weight": 1})));
    }

    /// Puts a node in the pool, and returns its NodeClaim. A finalizer holds that once it is deleted.
    pub fn claim_node(&self, node: &str, expire_after: &str) -> Value {
        let labels = json!({"metadata": {"labels": {POOL_LABEL: "default"}}});
        self.api().patch(&format!("/api/v1/nodes/{node}"), &labels);
        let claim = object(API_VERSION, "NodeClaim", node).with(labels);
        self.create(claim.with(json!({
            "metadata": {"finalizers": ["karpenter.sh/termination"]},
            "spec": {"expireAfter": expire_after},
            "status": {"nodeName": node, "conditions": [{"type": "Initialized", "status": "True"}]},
        })))
    }
}
