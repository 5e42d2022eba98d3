//! Where a run has found no room, so that a drain that strands thousands of pods does not ask
//! thousands of nodes about each. It holds only until room is freed.

use std::{cell::RefCell, ops::Range, rc::Rc};

use foldhash::HashMap;

use super::pod_info::Shape;
use crate::cluster::NodeId;

/// For lists of nodes that outlive the run, each known by its place in memory, the smallest
/// requests for which none of its open nodes has room.
#[derive(Default)]
pub(super) struct FullNodes(RefCell<HashMap<Place, Vec<Rc<Shape>>>>);

type Place = Range<*const NodeId>;

impl FullNodes {
    pub(super) fn rules_out(&self, nodes: &[NodeId], shape: &Shape) -> bool {
        let known = self.0.borrow();
        let refused = known.get(&nodes.as_ptr_range());
        refused.is_some_and(|refused| refused.iter().any(|other| covers(shape, other)))
    }

    pub(super) fn note(&self, nodes: &[NodeId], shape: &Rc<Shape>) {
        let mut known = self.0.borrow_mut();
        let refused = known.entry(nodes.as_ptr_range()).or_default();
        refused.retain(|other| !covers(other, shape));
        refused.push(shape.clone());
    }
}

/// Whether `large` asks for at least as much of everything as `small`.
fn covers(large: &Shape, small: &Shape) -> bool {
    let mut amounts = small.amounts.iter();
    amounts.all(|amount| large.units(amount.column) >= amount.units)
}
