//! Remembers which nodes had no room, so that a drain that strands thousands of pods does not try
//! thousands of nodes for each. Valid only until room is freed.

use std::{cell::RefCell, ops::Range, rc::Rc};

use foldhash::HashMap;

use super::pod_info::PodInfo;
use crate::cluster::NodeId;

/// For each list of nodes, the smallest requests that fit on none of its schedulable nodes. A list
/// is keyed by its address, so it must outlive the run.
#[derive(Default)]
pub(super) struct FullNodes(RefCell<HashMap<Place, Vec<Rc<PodInfo>>>>);

type Place = Range<*const NodeId>;

impl FullNodes {
    pub(super) fn rules_out(&self, nodes: &[NodeId], pod_info: &PodInfo) -> bool {
        let known = self.0.borrow();
        let refused = known.get(&nodes.as_ptr_range());
        refused.is_some_and(|refused| refused.iter().any(|other| covers(pod_info, other)))
    }

    pub(super) fn note(&self, nodes: &[NodeId], pod_info: &Rc<PodInfo>) {
        let mut known = self.0.borrow_mut();
        let refused = known.entry(nodes.as_ptr_range()).or_default();
        refused.retain(|other| !covers(other, pod_info));
        refused.push(pod_info.clone());
    }
}

/// Whether `large` asks for at least as much of everything as `small`.
fn covers(large: &PodInfo, small: &PodInfo) -> bool {
    let mut amounts = small.amounts.iter();
    amounts.all(|amount| large.units(amount.column) >= amount.units)
}
