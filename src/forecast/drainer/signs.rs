//! How to tell that a node is being drained.

use crate::cluster::Node;

/// The taints that drainers set in place of a cordon, or before one.
pub(crate) const DEFAULT_DRAIN_TAINTS: [&str; 9] = [
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "ToBeDeletedByClusterAutoscaler",
    "medik8s.io/drain",
    "aws-node-termination-handler/spot-itn",
    "aws-node-termination-handler/scheduled-maintenance",
    "aws-node-termination-handler/asg-lifecycle-termination",
    "aws-node-termination-handler/rebalance-recommendation",
    "cloud.google.com/impending-node-termination",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sign<'a> {
    Cordon,
    /// Holds the taint's key.
    Taint(&'a str),
}

/// A cordon, and the taint keys that count as one.
#[derive(Clone, Debug)]
pub(crate) struct DrainSigns {
    taints: Vec<String>,
}

impl DrainSigns {
    pub(crate) fn new(taints: Vec<String>) -> Self {
        Self { taints }
    }

    pub(crate) fn on<'a>(&self, node: &'a Node) -> Option<Sign<'a>> {
        if node.spec.unschedulable {
            return Some(Sign::Cordon);
        }
        let mut keys = node.spec.taints.iter().map(|taint| taint.key.as_str());
        keys.find(|key| self.taints.iter().any(|listed| listed == key))
            .map(Sign::Taint)
    }
}

impl Default for DrainSigns {
    fn default() -> Self {
        Self::new(DEFAULT_DRAIN_TAINTS.map(String::from).into())
    }
}
