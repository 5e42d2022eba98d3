//! TaintToleration. Node conditions count only through the taints that follow them.

use crate::cluster::{Node, PodSpec, Taint};

pub(super) fn untolerated<'n>(spec: &PodSpec, node: &'n Node) -> Option<&'n Taint> {
    node.spec
        .taints
        .iter()
        .find(|taint| taint.effect != "PreferNoSchedule" && !spec.tolerates(taint))
}
