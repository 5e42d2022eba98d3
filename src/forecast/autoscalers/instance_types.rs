//! Guesses at the instance types that no node of the cluster shows.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::Deserialize;

use super::supply::{Certainty, Offer};
use crate::cluster::{Node, NodePool, Quantities, Quantity, Text};

pub(super) const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
pub(in crate::forecast) const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";

/// `instance_types.yaml` says what each field is.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Knowledge {
    provider_labels: Vec<String>,
    hardware_domains: Vec<String>,
    size_numbers: Vec<String>,
    size_names: Vec<String>,
    size_words: BTreeMap<String, f64>,
    least_cpus: i64,
}

static KNOWN: LazyLock<Knowledge> = LazyLock::new(|| {
    serde_saphyr::from_str(include_str!("instance_types.yaml")).expect("the built-in data is valid")
});

pub(super) fn of(node: &Node) -> Option<&Text> {
    node.meta.labels.get(INSTANCE_TYPE)
}

pub(in crate::forecast) fn is_provider_label(key: &str) -> bool {
    (KNOWN.provider_labels.iter()).any(|start| key.starts_with(start))
}

pub(in crate::forecast) fn hardware_domains() -> &'static [String] {
    &KNOWN.hardware_domains
}

/// Whether the label follows from the instance type, and is not chosen beside it.
pub(super) fn describes_type(key: &str) -> bool {
    let is_place = key.starts_with("topology.") || key.starts_with("failure-domain.");
    let is_chosen =
        key.starts_with("karpenter.sh/") || key.ends_with("/os") || key == Node::HOSTNAME;
    is_provider_label(key) && !is_place && !is_chosen
}

pub(super) fn sets_size(key: &str) -> bool {
    (KNOWN.size_numbers.iter().chain(&KNOWN.size_names)).any(|end| key.ends_with(end))
}

/// The size that a label shows. Only two values of one key can be compared.
pub(super) fn size(key: &str, value: &str) -> Option<f64> {
    if KNOWN.size_numbers.iter().any(|end| key.ends_with(end)) {
        let amount = value.parse::<Quantity>().ok()?.millis();
        return (amount > 0).then_some(amount as f64);
    }
    let mut words = value.split(['.', '-', '_']).filter(|_| sets_size(key));
    words.find_map(|word| {
        let name = word.trim_start_matches(|it: char| it.is_ascii_digit());
        let times = word[..word.len() - name.len()].parse().unwrap_or(1.0);
        Some(times * KNOWN.size_words.get(name)?).filter(|size| *size > 0.0)
    })
}

/// Whether the pool probably allows a type of half the node's size.
pub(super) fn has_smaller(pool: &NodePool, node: &Node) -> bool {
    let requirements = pool.spec.template.spec.requirements.iter();
    let mut on_size = requirements.filter(|it| sets_size(&it.key));
    let allows_smaller = on_size.all(|requirement| {
        let key = &requirement.key;
        let own = node.meta.labels.get(key).and_then(|value| size(key, value));
        let mut sizes = requirement.values.iter().map(|value| size(key, value));
        match requirement.operator.as_str() {
            "In" => sizes.any(|other| other < own),
            "Gt" => sizes.all(|bound| bound.map(|bound| 2.0 * bound) < own),
            _ => true,
        }
    });
    allows_smaller && node.status.allocatable.amount("cpu").units("cpu") > KNOWN.least_cpus * 1000
}

impl Offer {
    /// A guess at the same kind of node with `factor` times the CPU and memory.
    pub(super) fn scaled(mut self, factor: f64) -> Self {
        let scale = |amounts: &Quantities| {
            amounts.with(["cpu", "memory"].into_iter().filter_map(|name| {
                let units = amounts.get(name)?.units(name) as f64 * factor;
                Some((name.into(), Quantity::from_units(units as i64, name)))
            }))
        };
        self.node.status.allocatable = scale(&self.node.status.allocatable);
        self.capacity = scale(&self.capacity);
        self.certainty = Certainty::SizeGuessed;
        self
    }
}

/// The offer, halved until it is within what is left of the pool's limits.
pub(super) fn shrunk(pool: &NodePool, mut offer: Offer, room: &Quantities) -> Option<Offer> {
    while (room.iter()).any(|(resource, left)| offer.capacity.amount(resource) > *left) {
        if !has_smaller(pool, &offer.node) {
            return None;
        }
        offer = offer.scaled(0.5);
    }
    Some(offer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_read_from_a_name_or_a_number() {
        let ratio = |key, new, old| Some(size(key, new)? / size(key, old)?);
        assert_eq!(ratio(INSTANCE_TYPE, "m7g.4xlarge", "c5.large"), Some(8.0));
        assert_eq!(
            ratio("karpenter.k8s.aws/instance-cpu", "2", "8"),
            Some(0.25)
        );
        assert_eq!(ratio(INSTANCE_TYPE, "Standard_D4s_v5", "m5.large"), None);
        assert_eq!(size("team", "large"), None);
    }
}
