//! A node as the filters of devices and storage see it, whether it exists or is yet to be added.

use smol_str::format_smolstr;

use crate::cluster::{Node, NodeSelector, Text};
use crate::forecast::autoscalers::Offer;

pub(super) struct Site<'s> {
    pub(super) node: &'s Node,
    /// Unlike the name of its offer, this tells one new node from another.
    pub(super) name: Text,
    pub(super) offer: Option<&'s Offer>,
    /// Its place among the new nodes of a run.
    pub(super) number: Option<usize>,
}

impl<'s> Site<'s> {
    pub(super) fn existing(node: &'s Node) -> Self {
        Self {
            node,
            name: node.meta.name.clone(),
            offer: None,
            number: None,
        }
    }

    pub(super) fn new_node(offer: &'s Offer, number: usize) -> Self {
        Self {
            node: &offer.node,
            name: Self::name_of_new(number),
            offer: Some(offer),
            number: Some(number),
        }
    }

    /// No real node has a space in its name.
    pub(super) fn name_of_new(number: usize) -> Text {
        format_smolstr!("new node {}", number + 1)
    }

    pub(super) fn matches(&self, selector: &NodeSelector) -> bool {
        selector.matches(&self.node.meta.labels, Some(&self.name))
    }
}
