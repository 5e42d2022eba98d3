//! Will it start? What the scheduler does not check on the node that it picks.
//!
//! There is one file for each kind of evidence. Each speaks only of trouble that the cluster
//! already shows, so a healthy one hears nothing.

mod architecture;
mod image;
pub(super) mod injector;
mod node;
pub(super) mod node_plugin;
mod stuck_pods;

use std::{cell::OnceCell, rc::Rc};

pub(super) use node::dead_kubelet;

use super::{context::Context, memo::Memo, scheduler::NewPod};
use crate::api::{Finding, Reason};
use crate::cluster::{Extent, Node, NodeId, Snapshot, Text};

/// What the real pods show of their images. A roll keeps it from its start, since it moves those
/// pods, and the ones that it makes prove nothing.
pub(super) struct ImageEvidence {
    pulls: image::Pulls,
    architectures: architecture::Architectures,
}

impl ImageEvidence {
    pub(super) fn of(snapshot: &Snapshot) -> Self {
        Self {
            pulls: image::Pulls::of(snapshot),
            architectures: architecture::Architectures::of(snapshot),
        }
    }
}

/// What is worked out once for each snapshot.
#[derive(Default)]
pub(super) struct Cache<'a> {
    pub(super) images: OnceCell<Rc<ImageEvidence>>,
    nodes_lacking: image::NodesLacking,
    nodes_by_architecture: Memo<Text, NodeList>,
    stuck_pods: stuck_pods::Cache<'a>,
    plugins: node_plugin::Cache<'a>,
}

/// Sorted. Each is made once for all the pods that it concerns, since it may hold every node.
type NodeList = Rc<[NodeId]>;

/// The nodes against which the cluster's pods speak. Each is a risk wherever the replacement is
/// expected to land.
pub(super) struct Suspects(Vec<NodeList>);

impl Suspects {
    pub(super) fn iter(&self) -> impl Iterator<Item = NodeId> {
        self.0.iter().flat_map(|list| list.iter().copied())
    }

    pub(super) fn contains(&self, node: NodeId) -> bool {
        self.0.iter().any(|list| list.binary_search(&node).is_ok())
    }
}

/// A pod that is about to get a node.
#[derive(Clone, Copy)]
pub(super) struct Arrival<'r, 'a> {
    pub(super) context: &'r Context<'a>,
    pub(super) cache: &'r Cache<'a>,
    pub(super) pod: &'r NewPod<'a>,
    /// The node of the pod that it replaces.
    pub(super) old_node: Option<&'a Node>,
}

/// What may keep a pod from running on one node.
#[derive(Clone)]
pub(super) struct Obstacle {
    pub(super) reason: Reason,
    pub(super) force: Force,
    /// The node, in words.
    place: String,
    /// A clause that follows the node's name and a comma.
    why: String,
    remedy: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Force {
    Stops,
    MayStop,
    /// The pod is taken to start, and the harm is only told.
    Threatens,
}

impl Arrival<'_, '_> {
    fn images(&self) -> &ImageEvidence {
        let gather = || Rc::new(ImageEvidence::of(self.context.snapshot));
        self.cache.images.get_or_init(gather)
    }

    /// The strongest of the obstacles that the node puts in its way.
    pub(super) fn obstacle_on(&self, node: &Node) -> Option<Obstacle> {
        let found = [
            node::dead_kubelet(node),
            node::other_os(self, node),
            node_plugin::obstacle(self, node),
            stuck_pods::obstacle(self, node),
            image::obstacle(self, node),
            architecture::obstacle(self, node),
            node::deleted_volume(self, node),
            node::expiring_toleration(self, node),
        ];
        found.into_iter().flatten().min_by_key(|it| it.force)
    }

    pub(super) fn suspects(&self) -> Suspects {
        let mut lists = image::suspects(self);
        lists.extend(node_plugin::suspects(self));
        lists.extend(stuck_pods::suspects(self));
        lists.extend(architecture::suspects(self));
        Suspects(lists)
    }
}

impl Obstacle {
    fn new(
        reason: Reason,
        force: Force,
        node: &Node,
        why: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        let place = match node.status.images.extent {
            Extent::NewNode => "a new node".to_owned(),
            _ => node.meta.name.to_string(),
        };
        Self {
            reason,
            force,
            place,
            why: why.into(),
            remedy: remedy.into(),
        }
    }

    /// The harm, if it `has_stopped` the pod, and otherwise the risk of it.
    pub(super) fn finding(&self, has_stopped: bool) -> Finding {
        let Self { place, why, .. } = self;
        if has_stopped {
            let message = format!("The replacement lands on {place}, {why}.");
            return Finding::new(self.reason, message, &self.remedy);
        }
        let message = format!("The replacement may land on {place}, {why}.");
        let risk = Finding::new(Reason::HarmPossible, message, &self.remedy);
        match self.reason {
            Reason::HarmPossible => risk,
            reason => risk.leading_to(reason),
        }
    }
}
