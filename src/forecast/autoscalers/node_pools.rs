//! Karpenter's pools: which nodes they have, and which new one their limits let them add.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};

use foldhash::HashMap;

use super::{
    combined, instance_types,
    node_templates::{self, Shape, Zone},
    supply::{Denial, NodeRequest, Offer, Supplier},
};
use crate::cluster::{
    Kind, Node, NodeClaim, NodeId, NodePool, Object, Quantities, Quantity, Snapshot, Text, Time,
};
use crate::forecast::context::Context;

/// No more instance types than this are tried beside the old node's, the largest first.
const MOST_SHAPES: usize = 8;

/// Karpenter's nodes, counted once for each snapshot.
#[derive(Default)]
pub(super) struct Census<'a> {
    counts: HashMap<&'a str, Count>,
    /// Whoever made them.
    pub(super) deleting: Vec<NodeId>,
    /// One node of each of the largest instance types.
    shapes: Vec<&'a Node>,
    zones: Vec<Zone<'a>>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Count {
    pub(super) nodes: usize,
    /// Those that are NotReady or being deleted.
    pub(super) disrupted: usize,
}

impl Census<'_> {
    pub(super) fn count_of(&self, pool: &NodePool) -> Count {
        let count = self.counts.get(pool.meta.name.as_str());
        count.copied().unwrap_or_default()
    }
}

pub(super) fn census<'c, 'a>(context: &'c Context<'a>) -> &'c Census<'a> {
    context.autoscalers.pools.get_or_init(|| {
        let (snapshot, mut census) = (context.snapshot, Census::default());
        let (mut by_type, mut zones) = (HashMap::default(), BTreeSet::new());
        for (id, node) in snapshot.nodes().iter().enumerate() {
            let claim = NodeClaim::of(snapshot, node);
            let is_deleting = node.meta.is_deleting() || claim.is_some_and(is_disrupted);
            census.deleting.extend(is_deleting.then_some(id));
            let pool = node.meta.labels.get(NodePool::LABEL);
            zones.extend(node.zone().map(|zone| (zone, pool.is_some())));
            let Some(pool) = pool else { continue };
            if claim.is_some_and(|it| it.is("Initialized") && !it.is("InstanceTerminating")) {
                let count = census.counts.entry(pool).or_default();
                count.nodes += 1;
                count.disrupted += usize::from(is_deleting || node.readiness() != Some("True"));
            }
            by_type.entry(instance_types::of(node)).or_insert(&**node);
        }
        census.zones = zones.into_iter().collect();
        census.shapes = by_type.into_values().collect();
        let cpu = |node: &Node| node.status.allocatable.amount("cpu");
        (census.shapes).sort_by_key(|node| (Reverse(cpu(node)), &node.meta.name));
        census.shapes.truncate(MOST_SHAPES);
        census
    })
}

fn is_disrupted(claim: &NodeClaim) -> bool {
    claim.meta.is_deleting() || claim.is("DisruptionReason")
}

pub(super) fn are_read(snapshot: &Snapshot) -> bool {
    snapshot.is_complete(Kind::NodePool)
}

pub(super) fn of<'s>(snapshot: &'s Snapshot, node: &Node) -> Option<&'s NodePool> {
    snapshot.get("", node.meta.labels.get(NodePool::LABEL)?)
}

/// What the node counts for against its pool's limits.
pub(super) fn capacity(snapshot: &Snapshot, node: &Node) -> Quantities {
    let claimed = NodeClaim::of(snapshot, node).map(|claim| &claim.status.capacity);
    let claimed = claimed.filter(|capacity| !capacity.is_empty());
    (claimed.unwrap_or(&node.status.allocatable)).with([("nodes".into(), Quantity::ONE)])
}

/// Offers a node of each pool in turn, the heaviest first, until one is `taken`.
pub(super) fn offer<'a, T>(
    context: &Context<'a>,
    request: &NodeRequest,
    taken: &mut impl FnMut(Offer) -> Option<T>,
    denials: &mut Vec<Denial>,
) -> Option<T> {
    let snapshot = context.snapshot;
    let mut terms = request
        .spec
        .required_nodes()
        .into_iter()
        .flat_map(|it| &it.node_selector_terms);
    let names_nodes = terms.any(|term| {
        !term.match_fields.is_empty()
            || term
                .match_expressions
                .iter()
                .any(|it| it.key == Node::HOSTNAME)
    });
    if names_nodes && !request.launches_first && snapshot.count(Kind::NodePool) > 0 {
        let why = "Karpenter ignores a Pending pod whose node affinity names hosts";
        denials.push(Denial::because(why.to_owned()));
        return None;
    }
    let dynamic = (snapshot.all::<NodePool>()).filter(|pool| pool.spec.replicas.is_none());
    let mut pools = Vec::from_iter(dynamic.filter(|_| are_read(snapshot)));
    pools.sort_by_key(|pool| Reverse(pool.spec.weight));
    pools.into_iter().find_map(|pool| {
        let found = offer_from(context, pool, request, taken);
        found.map_err(|denial| denials.push(denial)).ok()
    })
}

fn offer_from<T>(
    context: &Context,
    pool: &NodePool,
    request: &NodeRequest,
    taken: &mut impl FnMut(Offer) -> Option<T>,
) -> Result<T, Denial> {
    let name = format!("NodePool {}", pool.meta.name);
    if !pool.is_ready() {
        return Err(Denial::because(format!("{name} is not Ready")));
    }
    let mut taints = pool.spec.template.spec.taints.iter();
    let repelling =
        taints.find(|it| it.effect != "PreferNoSchedule" && !request.spec.tolerates(it));
    if let Some(taint) = repelling {
        return Err(Denial::because(format!("{name} sets taint {taint}")));
    }
    let shapes = shapes(context, request.old);
    let room = room_under_limits(context.snapshot, pool, request);
    let mut denial = None;
    for offer in node_templates::offers(pool, request.needs, &shapes, &census(context).zones) {
        let offer = match offer {
            Ok(offer) => offer,
            Err(key) => {
                let why = format!("{name} makes no node with the {key} that it needs");
                denial.get_or_insert_with(|| Denial::because(why));
                continue;
            }
        };
        let room = room.as_ref().map_err(Denial::clone)?;
        let limit = (room.iter()).find(|(resource, left)| offer.capacity.amount(resource) > *left);
        let within_limits = instance_types::shrunk(pool, offer, room);
        if let Some(found) = within_limits.and_then(&mut *taken) {
            return Ok(found);
        }
        denial = Some(match limit {
            Some((resource, _)) => Denial::at_limit(format!(
                "{name} probably has no instance type for it under its {}",
                limit_of(pool, resource)
            ))
            .guessed(),
            None => {
                Denial::because(format!("{name} probably makes no node that fits it")).guessed()
            }
        });
    }
    Err(denial.unwrap_or_else(|| {
        Denial::because(format!("{name} has no node that shows what it makes")).guessed()
    }))
}

/// The instance types to try, the old node's first.
fn shapes<'s, 'a: 's>(context: &Context<'a>, old: Option<&'s Node>) -> Vec<Shape<'s>> {
    let nodes = old
        .into_iter()
        .chain(census(context).shapes.iter().copied());
    nodes
        .map(|node| Shape::of(context.snapshot, node))
        .collect()
}

/// How many nodes a static pool may have beside its replicas, if that is limited.
pub(super) fn spare_nodes(pool: &NodePool) -> Option<usize> {
    let limit = pool.spec.limits.get("nodes")?.units("nodes");
    Some(usize::try_from(limit.saturating_sub(pool.spec.replicas?)).unwrap_or(0))
}

fn limit_of(pool: &NodePool, resource: &str) -> String {
    let limit = pool.spec.limits.amount(resource).display(resource);
    format!("{resource} limit of {limit}")
}

/// What is left of each limit, once the nodes that leave have gone.
fn room_under_limits(
    snapshot: &Snapshot,
    pool: &NodePool,
    request: &NodeRequest,
) -> Result<Quantities, Denial> {
    let limits = &pool.spec.limits;
    if limits.is_empty() {
        return Ok(Quantities::default());
    }
    let mut used = pool.status.resources.clone();
    let own = Supplier::NodePool(pool.meta.name.clone());
    for added in request.added.iter().filter(|it| it.supplier == own) {
        used = combined(&used, &added.capacity, 1);
    }
    let at_launch = request
        .launches_first
        .then(|| pool.status.resources.clone());
    for node in request.leaving {
        let is_counted = node.meta.labels.is(NodePool::LABEL, &pool.meta.name)
            && !node.meta.is_deleting()
            && NodeClaim::of(snapshot, node).is_none_or(|claim| !is_disrupted(claim));
        if is_counted {
            used = combined(&used, &capacity(snapshot, node), -1);
        }
    }
    let room = |(resource, limit): &(Text, Quantity)| {
        let (name, left) = (&pool.meta.name, *limit - used.amount(resource));
        let limit_text = limit_of(pool, resource);
        match at_launch.as_ref().map(|used| used.amount(resource)) {
            Some(used) if used > *limit => Err(Denial::at_limit(format!(
                "NodePool {name} is over its {limit_text} with {}, which fails each launch",
                used.display(resource)
            ))),
            // A limit of zero on a device only keeps the instance types that have one out.
            _ if left <= Quantity::ZERO && !resource.contains('/') => Err(Denial::at_limit(
                format!("NodePool {name} is at its {limit_text}"),
            )),
            _ => Ok((resource.clone(), left)),
        }
    };
    limits.iter().map(room).collect()
}

/// The node that a static pool adds in place of one that goes, whatever the pods need.
pub(in crate::forecast) fn static_replacement(context: &Context, node: &Node) -> Option<Offer> {
    let snapshot = context.snapshot;
    let pool = of(snapshot, node).filter(|pool| pool.spec.replicas.is_some() && pool.is_ready())?;
    let (shapes, zones) = (shapes(context, Some(node)), &census(context).zones);
    node_templates::offers(pool, &[Vec::new()], &shapes, zones).find_map(Result::ok)
}

/// The kind of node that the pool probably has for less than this one, to start a sentence.
pub(super) fn cheaper_kind(
    pool: &NodePool,
    node: &Node,
    would_halve: bool,
) -> Option<&'static str> {
    let is_spot = node.meta.labels.is(instance_types::CAPACITY_TYPE, "spot");
    let mut on_capacity = (pool.spec.template.spec.requirements.iter())
        .filter(|requirement| requirement.key == instance_types::CAPACITY_TYPE)
        .peekable();
    let allows_spot =
        on_capacity.peek().is_some() && on_capacity.all(|it| it.accepts(Some("spot")));
    match (is_spot, allows_spot) {
        // One spot instance is exchanged for another only behind a feature gate.
        (true, _) => None,
        (false, true) => Some("A spot instance"),
        (false, false) => (would_halve && instance_types::has_smaller(pool, node))
            .then_some("One of half its size"),
    }
}

/// The pool and a new NodeClaim, once the pool has added the node.
pub(super) fn with_node(
    snapshot: &Snapshot,
    pool: &str,
    node: &Node,
    capacity: &Quantities,
) -> Vec<Object> {
    let Some(mut pool) = snapshot.get::<NodePool>("", pool).cloned() else {
        return Vec::new();
    };
    pool.status.resources = combined(&pool.status.resources, capacity, 1);
    let claim = NodeClaim::initialized(&pool, node, capacity);
    vec![
        Object::NodePool(Arc::new(pool)),
        Object::NodeClaim(Arc::new(claim)),
    ]
}

/// The node's NodeClaim and its pool, once the claim is being deleted.
pub(in crate::forecast) fn as_deleting(snapshot: &Snapshot, node: &Node, at: Time) -> Vec<Object> {
    let Some(claim) = NodeClaim::of(snapshot, node).filter(|claim| !is_disrupted(claim)) else {
        return Vec::new();
    };
    let mut claim = claim.clone();
    claim.meta.deletion_timestamp = Some(at);
    let mut objects = vec![Object::NodeClaim(Arc::new(claim))];
    if let Some(mut pool) = of(snapshot, node).cloned() {
        pool.status.resources = combined(&pool.status.resources, &capacity(snapshot, node), -1);
        objects.push(Object::NodePool(Arc::new(pool)));
    }
    objects
}
