//! The cluster autoscaler's groups: which nodes they have, and whether they may add one.
//!
//! Its status does not list a group's nodes, so they are matched by name.

use std::sync::Arc;

use super::{
    cluster_autoscaler,
    supply::{Denial, NodeRequest, Offer, Supplier},
};
use crate::cluster::{AutoscalerConfigMap, Node, NodeGroup, NodePool, Object, Snapshot, Text};
use crate::forecast::{
    context::Context,
    drainer::{DEFAULT_DRAIN_TAINTS, Drainers, Settings},
};

/// The nodes that were matched to each group of the status, in its order.
pub(super) struct Members<'a>(Vec<Vec<&'a Node>>);

pub(super) enum Membership<'a> {
    In(&'a NodeGroup),
    InNone,
    /// The groups have more nodes than could be matched to them.
    Unknown,
}

fn groups(snapshot: &Snapshot) -> &[NodeGroup] {
    AutoscalerConfigMap::of(snapshot).map_or(&[], |it| &it.status().node_groups)
}

/// The place of the node's group. A cloud names a group after its pool, as in `eks-web-1ac3`, and
/// often the nodes after their group.
fn place_of(snapshot: &Snapshot, drainers: &Drainers, node: &Node) -> Option<usize> {
    let autoscaler = drainers.reading(Settings::AutoscalerStatus)?;
    let pool = autoscaler.pool_of(node).map(Text::as_str);
    let closeness = |group: &NodeGroup| {
        let name = group.name.rsplit('/').next().unwrap_or_default();
        let stem = name.strip_suffix("-grp").unwrap_or(name);
        let holds = |pool: &str| {
            let places = name.match_indices(pool);
            let mut around = places.map(|(at, _)| (&name[..at], &name[at + pool.len()..]));
            around.any(|(before, after)| before.ends_with('-') && after.starts_with('-'))
        };
        match pool {
            Some(pool) if name == pool => Some((2, 0)),
            Some(_) if node.meta.name.starts_with(stem) => Some((1, stem.len() as isize)),
            // Of `eks-web-1ac3` and `eks-web-arm-77b0`, pool `web` has the shorter name.
            Some(pool) if holds(pool) => Some((0, -(name.len() as isize))),
            _ => None,
        }
    };
    let matches = groups(snapshot).iter().zip(0..);
    let matches = matches.filter_map(|(group, place)| Some((closeness(group)?, place)));
    let (_, place) = matches
        .max()
        .filter(|_| !node.meta.labels.has(NodePool::LABEL))?;
    Some(place)
}

fn members<'c, 'a>(context: &'c Context<'a>) -> &'c [Vec<&'a Node>] {
    let members = context.autoscalers.groups.get_or_init(|| {
        let snapshot = context.snapshot;
        let mut members = vec![Vec::new(); groups(snapshot).len()];
        for node in snapshot.nodes() {
            if let Some(place) = place_of(snapshot, &context.rules.drainers, node) {
                members[place].push(&**node);
            }
        }
        Members(members)
    });
    &members.0
}

pub(super) fn membership<'a>(context: &Context<'a>, node: &Node) -> Membership<'a> {
    let groups = groups(context.snapshot);
    if let Some(place) = place_of(context.snapshot, &context.rules.drainers, node) {
        return Membership::In(&groups[place]);
    }
    let are_all_matched = groups
        .iter()
        .zip(members(context))
        .all(|(group, members)| members.len() as i64 >= group.health.node_counts.registered.total);
    match are_all_matched || node.meta.labels.has(NodePool::LABEL) {
        true => Membership::InNone,
        false => Membership::Unknown,
    }
}

/// Offers a twin of a node of each group in turn, the old node's own first, until one is `taken`.
pub(super) fn offer<T>(
    context: &Context,
    request: &NodeRequest,
    taken: &mut impl FnMut(Offer) -> Option<T>,
    denials: &mut Vec<Denial>,
) -> Option<T> {
    let snapshot = context.snapshot;
    let status = AutoscalerConfigMap::of(snapshot)?.status();
    if let Some(why) = cluster_autoscaler::adds_nothing(context, status, request) {
        denials.push(why);
        return None;
    }
    let passing = DEFAULT_DRAIN_TAINTS.map(String::from);
    let own = (request.old).and_then(|old| place_of(snapshot, &context.rules.drainers, old));
    let others = (0..status.node_groups.len()).filter(|&place| Some(place) != own);
    for place in own.into_iter().chain(others) {
        let (group, members) = (&status.node_groups[place], &members(context)[place]);
        let name = format!("node group {}", group.name);
        let supplier = Supplier::NodeGroup(group.name.clone());
        let added = request.added.iter().filter(|it| it.supplier == supplier);
        let size = group.health.cloud_provider_target + added.count() as i64;
        let like = request.old.filter(|_| Some(place) == own);
        let like = like.or(members.first().copied());
        denials.push(
            match like.map(|it| context.stray_labels().as_pool_makes(it)) {
                _ if size >= group.health.max_size => Denial::at_limit(format!(
                    "{name} is at its maximum size of {}",
                    group.health.max_size
                )),
                _ if group.scale_up.status == "Backoff" => {
                    Denial::at_limit(format!("{name} is backing off after a failed scale-up"))
                }
                _ if group.health.status == "Unhealthy" => {
                    Denial::at_limit(format!("{name} is unhealthy"))
                }
                None => Denial::because(format!("{name} has no node that shows what it makes"))
                    .guessed(),
                Some(like) => match taken(Offer::twin(&like, &passing, supplier)) {
                    Some(found) => return Some(found),
                    None => Denial::because(format!("{name} makes no node that fits it")),
                },
            },
        );
    }
    None
}

/// The status, once the node's group has grown by `change`.
pub(super) fn resized(
    snapshot: &Snapshot,
    drainers: &Drainers,
    node: &Node,
    change: i64,
) -> Option<Object> {
    let place = place_of(snapshot, drainers, node)?;
    let mut config_map = AutoscalerConfigMap::of(snapshot)?.clone();
    let health = &mut config_map.data.status.0.node_groups[place].health;
    health.cloud_provider_target += change;
    health.node_counts.registered.total += change;
    Some(Object::ConfigMap(Arc::new(config_map)))
}
