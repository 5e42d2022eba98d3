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

/// The Node condition by which a drainer announces itself, alpha in Kubernetes 1.37.
const DRAIN_CONDITION: &str = "DrainInProgress";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sign<'a> {
    Cordon,
    /// Holds the taint's key.
    Taint(&'a str),
    /// Holds the condition's type.
    Condition(&'a str),
}

/// A cordon, and the condition and the taint keys that count as one.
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
        let taints = node.spec.taints.iter().map(|taint| taint.key.as_str());
        let conditions = node.status.conditions.iter();
        self.mark_among(taints, conditions.map(|it| (&*it.r#type, &*it.status)))
    }

    /// The sign other than a cordon. Takes the keys of a node's taints, and the type and status of
    /// each of its conditions.
    pub(crate) fn mark_among<'a>(
        &self,
        mut taints: impl Iterator<Item = &'a str>,
        mut conditions: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Option<Sign<'a>> {
        let taint = taints.find(|key| self.taints.iter().any(|listed| listed == key));
        let has_condition = conditions.any(|condition| condition == (DRAIN_CONDITION, "True"));
        (taint.map(Sign::Taint)).or(has_condition.then_some(Sign::Condition(DRAIN_CONDITION)))
    }
}

impl Default for DrainSigns {
    fn default() -> Self {
        Self::new(DEFAULT_DRAIN_TAINTS.map(String::from).into())
    }
}
