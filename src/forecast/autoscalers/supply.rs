//! The new node that an autoscaler adds for a pod, or why it adds none.

use std::fmt;

use smol_str::format_smolstr;

use super::{node_groups, node_pools};
use crate::cluster::{
    AutoscalerConfigMap, Kind, Labels, Node, NodeClaim, PodSpec, Quantities, Requirement, Text,
};
use crate::forecast::context::Context;

/// A pod that no node takes.
pub(in crate::forecast) struct NodeRequest<'r> {
    pub(in crate::forecast) spec: &'r PodSpec,
    pub(in crate::forecast) labels: &'r Labels,
    /// What it and its volumes ask of a node's labels. Any one of the sets will do.
    pub(in crate::forecast) needs: &'r [Vec<Requirement>],
    /// The node that it leaves.
    pub(in crate::forecast) old: Option<&'r Node>,
    /// The nodes that have been added already.
    pub(in crate::forecast) added: &'r [&'r Offer],
    /// The nodes that their autoscaler is about to delete.
    pub(in crate::forecast) leaving: &'r [&'r Node],
    /// Whether it is Karpenter that asks, before it evicts and while those nodes still count.
    pub(in crate::forecast) launches_first: bool,
}

/// A node that does not exist yet.
#[derive(Clone)]
pub(crate) struct Offer {
    pub(in crate::forecast) node: Node,
    /// The node from which it has its size and its storage drivers.
    pub(in crate::forecast) like: Text,
    /// What it counts for against its pool's limits.
    pub(super) capacity: Quantities,
    pub(in crate::forecast) supplier: Supplier,
    pub(in crate::forecast) certainty: Certainty,
}

#[derive(Clone, PartialEq)]
pub(in crate::forecast) enum Supplier {
    /// The drainer itself adds a twin.
    Drainer,
    NodePool(Text),
    NodeGroup(Text),
}

/// How much is known of an offer's instance type.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::forecast) enum Certainty {
    /// A node of the cluster has it.
    Seen,
    /// The pool leaves its size open, and is taken to have one as large as the old node.
    Assumed,
    SizeGuessed,
}

/// Why one pool or group adds no node for a pod.
#[derive(Clone)]
pub(in crate::forecast) struct Denial {
    why: String,
    pub(in crate::forecast) is_at_limit: bool,
    pub(in crate::forecast) is_guess: bool,
}

impl Offer {
    /// Its name, and the value of each label that holds its name. No real node or zone can have it.
    pub(in crate::forecast) const NAME: Text = Text::new_static("(new)");

    /// A node like that one, without the taints that pass.
    pub(in crate::forecast) fn twin(like: &Node, passing: &[String], supplier: Supplier) -> Self {
        Self {
            node: like.twin(Self::NAME, passing),
            like: like.meta.name.clone(),
            capacity: Quantities::default(),
            supplier,
            certainty: Certainty::Seen,
        }
    }

    /// The names to try for a node like that one.
    pub(in crate::forecast) fn names_after(like: &str) -> impl Iterator<Item = Text> {
        (1..).map(move |number| match number {
            1 => format_smolstr!("{like}-new"),
            _ => format_smolstr!("{like}-new{number}"),
        })
    }

    pub(in crate::forecast) fn named(mut self, name: Text) -> Self {
        self.node = self.node.relabelled(&name, |_, value| value == Self::NAME);
        if matches!(self.supplier, Supplier::NodePool(_)) {
            self.node.meta.owner_references = vec![NodeClaim::reference(&name)].into();
        }
        self.node.meta.name = name;
        self
    }
}

impl Denial {
    pub(super) fn because(why: String) -> Self {
        Self {
            why,
            is_at_limit: false,
            is_guess: false,
        }
    }

    pub(super) fn at_limit(why: String) -> Self {
        Self {
            is_at_limit: true,
            ..Self::because(why)
        }
    }

    pub(super) fn guessed(self) -> Self {
        Self {
            is_guess: true,
            ..self
        }
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.why)
    }
}

/// Whether the settings of any autoscaler were read.
pub(in crate::forecast) fn may_add_nodes(context: &Context) -> bool {
    let snapshot = context.snapshot;
    !context.rules.occasion.is_in_general
        && (snapshot.count(Kind::NodePool) > 0 || AutoscalerConfigMap::of(snapshot).is_some())
}

/// Offers the nodes that the autoscalers would add, until one is `taken`. There is no denial where
/// no autoscaler's settings were read.
pub(in crate::forecast) fn find_node<T>(
    context: &Context,
    request: &NodeRequest,
    mut taken: impl FnMut(Offer) -> Option<T>,
) -> Result<T, Vec<Denial>> {
    let mut denials = Vec::new();
    if !may_add_nodes(context) {
        return Err(denials);
    }
    // An autoscaler whose own pod has no node may not be there to add one.
    let runs = |name: &str| {
        request
            .labels
            .iter()
            .any(|(_, value)| value.ends_with(name))
    };
    let mut found = None;
    if !runs("karpenter") {
        found = node_pools::offer(context, request, &mut taken, &mut denials);
    }
    if found.is_none() && !request.launches_first && !runs("cluster-autoscaler") {
        found = node_groups::offer(context, request, &mut taken, &mut denials);
    }
    found.ok_or(denials)
}
