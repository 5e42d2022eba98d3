//! What Karpenter and the cluster autoscaler do, by the settings that the cluster holds.
//!
//! The simulator asks three things here: on which [`terms`] a node is drained, the drainer's
//! [`stance`] on the node itself, and which new node a pod can have ([`find_node`]).

mod cluster_autoscaler;
mod disruption_budgets;
mod expiry;
mod instance_types;
mod karpenter;
mod node_groups;
mod node_pools;
mod node_templates;
mod supply;

use std::cell::OnceCell;

use super::{
    context::Context,
    drainer::{Drainer, Drainers, NodeDrain, Settings, Stance, Terms},
};
use crate::cluster::{AutoscalerFlags, Node, Object, Quantities, Snapshot, Time};

pub(crate) use disruption_budgets::nodes_at_once;
pub(crate) use expiry::{Expiry, expiries};
pub(super) use instance_types::{INSTANCE_TYPE, hardware_domains, is_provider_label};
pub(super) use karpenter::{consolidation_onto, is_immovable, is_settling, nodes_being_deleted};
pub(super) use node_pools::{as_deleting, static_replacement};
pub(super) use supply::{
    Certainty, Denial, NodeRequest, Offer, Supplier, find_node, may_add_nodes,
};

/// What is worked out about the autoscalers once for each snapshot.
#[derive(Default)]
pub(super) struct Cache<'a> {
    allowances: disruption_budgets::Allowances,
    flags: OnceCell<Option<AutoscalerFlags>>,
    groups: OnceCell<node_groups::Members<'a>>,
    pools: OnceCell<node_pools::Census<'a>>,
}

fn settings_of(context: &Context, drainer: &Drainer) -> Option<Settings> {
    (drainer.reads).filter(|_| !context.rules.occasion.is_in_general)
}

pub(super) fn terms(context: &Context, drainer: &Drainer, node: &Node) -> Terms {
    let mut terms = Terms::usual(drainer, node, context.starts_at);
    match settings_of(context, drainer) {
        Some(Settings::NodePools) => karpenter::adjust(context, node, &mut terms),
        Some(Settings::AutoscalerStatus) => cluster_autoscaler::adjust(context, &mut terms),
        None => {}
    }
    terms
}

pub(super) fn stance<'a>(context: &Context<'a>, drain: NodeDrain<'a>) -> Stance {
    match settings_of(context, drain.drainer) {
        Some(Settings::NodePools) => karpenter::stance(context, drain),
        Some(Settings::AutoscalerStatus) => cluster_autoscaler::stance(context, drain),
        None => Stance::default(),
    }
}

/// A sentence on the autoscaler that deletes the node once another drainer has emptied it.
pub(super) fn removal_when_empty(context: &Context, node: &Node) -> Option<String> {
    if context.rules.occasion.is_in_general {
        return None;
    }
    karpenter::removal_when_empty(context, node)
        .or_else(|| cluster_autoscaler::removal_when_empty(context, node))
}

/// The objects that count the node, as they are once it has been added.
pub(super) fn after_adding(snapshot: &Snapshot, drainers: &Drainers, offer: &Offer) -> Vec<Object> {
    match &offer.supplier {
        Supplier::NodePool(pool) => {
            node_pools::with_node(snapshot, pool, &offer.node, &offer.capacity)
        }
        Supplier::Drainer | Supplier::NodeGroup(_) => {
            Vec::from_iter(node_groups::resized(snapshot, drainers, &offer.node, 1))
        }
    }
}

/// The objects that count the node, as they are once it has been deleted.
pub(super) fn after_deleting(
    snapshot: &Snapshot,
    drainers: &Drainers,
    node: &Node,
    now: Time,
) -> Vec<Object> {
    let mut objects = as_deleting(snapshot, node, now);
    objects.extend(node_groups::resized(snapshot, drainers, node, -1));
    objects
}

/// The sum of two amounts of resources, or with `sign` -1 their difference.
fn combined(amounts: &Quantities, other: &Quantities, sign: i8) -> Quantities {
    amounts.with(other.iter().map(|(name, amount)| {
        let own = amounts.amount(name);
        let sum = if sign < 0 {
            own - *amount
        } else {
            own + *amount
        };
        (name.clone(), sum)
    }))
}
