//! The nodes that a NodePool's template makes today. Only their size comes from an existing node.

use std::collections::{BTreeMap, BTreeSet};

use smol_str::format_smolstr;

use super::{
    instance_types::{self, is_provider_label, sets_size},
    node_pools,
    supply::{Certainty, Offer, Supplier},
};
use crate::cluster::{Node, NodePool, Quantities, Requirement, Snapshot, Text};

/// Stands for whichever value a requirement leaves open.
const ANY_VALUE: Text = Text::new_static("other");
/// The end of the key under which a cloud has another name for the zone.
const ZONE_ID: &str = "/zone-id";

/// An existing node, as a sample of its instance type.
pub(super) struct Shape<'a> {
    node: &'a Node,
    capacity: Quantities,
}

impl<'a> Shape<'a> {
    pub(super) fn of(snapshot: &Snapshot, node: &'a Node) -> Self {
        let capacity = node_pools::capacity(snapshot, node);
        Self { node, capacity }
    }
}

/// A zone, and whether Karpenter is known to make nodes there.
pub(super) type Zone<'a> = (&'a Text, bool);

/// The nodes to try for a pod that `needs` any one of those sets of labels. Instance types that
/// have been seen come before guesses, and the first shape's zone before the other `zones`. An
/// error is the key of a label that the pool cannot give the pod.
pub(super) fn offers<'o>(
    pool: &'o NodePool,
    needs: &'o [Vec<Requirement>],
    shapes: &'o [Shape],
    zones: &'o [Zone],
) -> impl Iterator<Item = Result<Offer, Text>> + 'o {
    let named_by = |is_known: bool| {
        move |requirement: &'o Requirement| {
            let values = requirement
                .values
                .iter()
                .filter(|_| is_zone(&requirement.key));
            values.map(move |zone| (zone, is_known))
        }
    };
    let listed = pool
        .spec
        .template
        .spec
        .requirements
        .iter()
        .flat_map(named_by(true));
    let needed = needs.iter().flatten().flat_map(named_by(false));
    let mut all = BTreeMap::new();
    for (zone, is_known) in zones.iter().copied().chain(listed).chain(needed) {
        *all.entry(zone).or_default() |= is_known;
    }
    let usual_zone = shapes.first().and_then(|shape| shape.node.zone());
    let mut zones = Vec::from_iter(all.into_iter().map(Some));
    zones.sort_by_key(|zone| zone.map(|(zone, _)| zone) != usual_zone);
    zones.resize(zones.len().max(1), None);

    let seen = shapes.iter().map(|shape| (shape, false));
    let tries = seen.chain(shapes.first().map(|shape| (shape, true)));
    tries.flat_map(move |(shape, may_guess)| {
        let in_zone = move |zone| needs.iter().map(move |needs| (zone, needs));
        let places = zones.clone().into_iter().flat_map(in_zone);
        places.filter_map(move |(zone, needs)| {
            let made = make(pool, needs, shape, zone);
            let is_seen = made
                .as_ref()
                .is_ok_and(|it| it.certainty == Certainty::Seen);
            (is_seen != may_guess).then_some(made)
        })
    })
}

/// Storage drivers and older Kubernetes have labels of their own for the zone.
fn is_zone(key: &str) -> bool {
    key.ends_with("/zone") && is_provider_label(key)
}

fn make(
    pool: &NodePool,
    needs: &[Requirement],
    shape: &Shape,
    zone: Option<Zone>,
) -> Result<Offer, Text> {
    let template = &pool.spec.template;
    let mut node = shape.node.twin(Offer::NAME, &[]);
    let inherited = (node.meta.labels.iter())
        .filter(|(key, value)| is_provider_label(key) || *value == Offer::NAME);
    let mut labels = BTreeMap::from_iter(inherited.cloned());
    let own_pool = [(Text::new_static(NodePool::LABEL), pool.meta.name.clone())];
    let fixed = template.metadata.labels.with(own_pool);
    let requirements = Vec::from_iter(template.spec.requirements.iter().chain(needs));
    let (mut certainty, mut factor) = (Certainty::Seen, None);
    let fixed_zone = fixed.get(Node::ZONE).map(|zone| (zone, true));
    if let Some((zone, is_known)) = fixed_zone.or(zone) {
        let keys = labels.keys().chain(requirements.iter().map(|it| &it.key));
        let keys = Vec::from_iter(keys.filter(|key| is_zone(key)).cloned());
        labels.extend(keys.into_iter().map(|key| (key, zone.clone())));
        if shape.node.zone() != Some(zone) {
            labels.retain(|key, _| !key.ends_with(ZONE_ID));
        }
        if !is_known {
            certainty = Certainty::Assumed;
        }
    }
    labels.extend(fixed.iter().cloned());

    let mut changed = BTreeSet::new();
    for key in BTreeSet::from_iter(requirements.iter().map(|it| &it.key)) {
        let on_key = Vec::from_iter(requirements.iter().copied().filter(|it| it.key == *key));
        let old = labels.get(key).cloned();
        if on_key.iter().all(|it| it.accepts(old.as_deref())) {
            continue;
        }
        let mut own = template.spec.requirements.iter();
        let is_set_by_place = is_zone(key) || key == Node::HOSTNAME || old == Some(Offer::NAME);
        let is_open = !(fixed.has(key) || is_set_by_place)
            && ((is_provider_label(key) && !key.ends_with(ZONE_ID))
                || own.any(|it| it.key == *key));
        let new = choose(key, &on_key)
            .filter(|_| is_open)
            .ok_or_else(|| key.clone())?;
        if sets_size(key) {
            let size = |value: &Option<Text>| instance_types::size(key, value.as_ref()?);
            let ratio = size(&new).zip(size(&old)).map(|(new, old)| new / old);
            factor = Some(factor.unwrap_or(f64::MAX).min(ratio.unwrap_or(1.0)));
        } else if is_provider_label(key) && key != instance_types::CAPACITY_TYPE {
            certainty = Certainty::Assumed;
        }
        changed.extend(instance_types::describes_type(key).then_some(key));
        match new {
            Some(value) => labels.insert(key.clone(), value),
            None => labels.remove(key),
        };
    }
    // What the pod asks of the old instance type need not hold of another.
    let of_type = needs
        .iter()
        .filter(|it| instance_types::describes_type(&it.key));
    for need in of_type.filter(|it| !changed.is_empty() && !changed.contains(&it.key)) {
        if need.key == instance_types::INSTANCE_TYPE
            && need.operator == "In"
            && need.values.len() == 1
        {
            return Err(need.key.clone());
        }
        factor.get_or_insert(1.0);
    }
    let names_type = |it: &&Requirement| it.key == instance_types::INSTANCE_TYPE;
    if !changed.is_empty() && !requirements.iter().any(names_type) {
        labels.insert(instance_types::INSTANCE_TYPE.into(), ANY_VALUE);
    }
    node.meta.labels = labels.into_iter().collect();
    node.meta.annotations = template.metadata.annotations.clone();
    node.spec.taints = template.spec.taints.clone();
    let offer = Offer {
        node,
        like: shape.node.meta.name.clone(),
        capacity: shape.capacity.clone(),
        supplier: Supplier::NodePool(pool.meta.name.clone()),
        certainty,
    };
    Ok(match factor {
        Some(factor) => offer.scaled(factor),
        None => offer,
    })
}

fn beside(bound: &str, step: i64) -> Option<Text> {
    let number = bound.parse::<i64>().ok()?.checked_add(step)?;
    Some(format_smolstr!("{number}"))
}

/// A value that meets all the requirements on one key, and the largest if it is a size. The inner
/// `None` stands for having no such label.
fn choose(key: &str, requirements: &[&Requirement]) -> Option<Option<Text>> {
    let suggested = requirements.iter().flat_map(|requirement| {
        let values = requirement.values.iter();
        values.filter_map(|value| match requirement.operator.as_str() {
            "In" => Some(value.clone()),
            "Gt" => beside(value, 1),
            "Lt" => beside(value, -1),
            _ => None,
        })
    });
    let mut values = Vec::from_iter(suggested);
    let size = |value: &Text| instance_types::size(key, value).unwrap_or(0.0);
    values.sort_by(|a, b| size(b).total_cmp(&size(a)));
    let mut candidates = values
        .into_iter()
        .chain([ANY_VALUE])
        .map(Some)
        .chain([None]);
    candidates.find(|value| requirements.iter().all(|it| it.accepts(value.as_deref())))
}
