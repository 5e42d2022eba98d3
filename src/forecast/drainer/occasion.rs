//! What a user may say of a drain that the cluster does not.

use super::OldNode;
use crate::api::Trigger;
use crate::cluster::Time;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Occasion {
    /// Why Karpenter takes a node, in place of what its NodeClaim shows.
    pub(crate) trigger: Option<Trigger>,
    /// Why it takes a node whose NodeClaim shows no reason, if not for drift.
    pub(crate) fallback_trigger: Option<Trigger>,
    /// When the drain starts, if not now.
    pub(crate) at: Option<Time>,
    /// What becomes of the node's disks, in place of the drainer's default.
    pub(crate) old_node: Option<OldNode>,
    /// Whether the question is about any drain of a workload, so that what an autoscaler makes of
    /// one node at one time does not count.
    pub(crate) is_in_general: bool,
}

impl Occasion {
    pub(crate) const IN_GENERAL: Self = Self {
        trigger: None,
        fallback_trigger: None,
        at: None,
        old_node: None,
        is_in_general: true,
    };
}
