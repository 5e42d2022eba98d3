//! The labels that a new node will lack. It gets its pool's, and one that only a part of the pool
//! has was put on those nodes afterwards.

use foldhash::{HashMap, HashSet};

use super::{
    autoscalers::{INSTANCE_TYPE, hardware_domains, is_provider_label},
    context::grouped,
    drainer::{Drainers, OldNode},
    notes::Notes,
};
use crate::api::Reason;
use crate::cluster::{Node, PodSpec, Snapshot, Text};

/// The prefixes under Kubernetes' own domains that only people and their tools set.
const SET_BY_PEOPLE: [&str; 2] = ["node-role.kubernetes.io", "node-restriction.kubernetes.io"];
/// Kubernetes sets a few known labels with these prefixes, and people set the others.
const SHARED_WITH_PEOPLE: [&str; 2] = ["kubernetes.io", "node.kubernetes.io"];
/// A node with such a value does without what the label stands for.
const SWITCHED_OFF: [&str; 4] = ["false", "no", "off", "disabled"];
/// Nodes that were made within this time of one another had the same settings.
const GENERATION_SECONDS: i64 = 3600;

/// By the name of the node that has them.
pub(super) struct StrayLabels(HashMap<Text, Vec<StrayLabel>>);

struct StrayLabel {
    key: Text,
    pool: Text,
    /// A node of the pool that does without it.
    lacking: Text,
}

impl StrayLabels {
    pub(super) fn of(snapshot: &Snapshot, drainers: &Drainers) -> Self {
        let replacing = drainers.iter().filter(|it| it.old_node != OldNode::Returns);
        let pool_keys = Vec::from_iter(replacing.flat_map(|drainer| &drainer.pool_keys));
        // A node that is not Ready may not have been given its labels yet.
        let ready = (snapshot.nodes().iter()).filter(|node| node.readiness() == Some("True"));
        let pools = grouped(ready.filter_map(|node| {
            let mut keys = pool_keys.iter();
            let pool = keys.find_map(|key| Some((key.as_str(), node.meta.labels.get(key)?)))?;
            Some((pool, &**node))
        }));
        let mut stray = Self(HashMap::default());
        for ((pool_key, pool), nodes) in pools {
            stray.add(pool_key, pool, &nodes);
        }
        stray
    }

    fn add(&mut self, pool_key: &str, pool: &Text, nodes: &[&Node]) {
        let labels = nodes.iter().flat_map(|&node| {
            let labels = node.meta.labels.iter();
            labels.map(move |(key, _)| (key, node))
        });
        for (key, mut bearers) in grouped(labels) {
            if is_set_by_system(key, pool_key) {
                continue;
            }
            let is_everywhere = bearers.len() == nodes.len();
            let bears = |node: &&Node| {
                let value = node.meta.labels.get(key);
                value.is_some_and(|it| !is_everywhere || !SWITCHED_OFF.contains(&it.as_str()))
            };
            bearers.retain(bears);
            let others = Vec::from_iter(nodes.iter().copied().filter(|node| !bears(node)));
            let Some(newest) = others
                .iter()
                .max_by_key(|node| node.meta.creation_timestamp)
            else {
                continue;
            };
            // The pool has gained the label, and its older nodes have yet to be replaced.
            let is_newer = |bearer: &&Node| {
                let times = (bearer.meta.creation_timestamp).zip(newest.meta.creation_timestamp);
                times.is_some_and(|(own, other)| own.seconds_since(other) > GENERATION_SECONDS)
            };
            let is_gained = bearers.len() > 1 && bearers.iter().all(is_newer);
            if is_gained || describes_hardware(key, &bearers, &others) {
                continue;
            }
            for bearer in bearers {
                let known = self.0.entry(bearer.meta.name.clone()).or_default();
                known.push(StrayLabel {
                    key: key.clone(),
                    pool: pool.clone(),
                    lacking: newest.meta.name.clone(),
                });
            }
        }
    }

    /// The node with only the labels that its pool would give it.
    pub(super) fn as_pool_makes(&self, node: &Node) -> Node {
        let mut made = node.clone();
        if let Some(stray) = self.0.get(&node.meta.name) {
            let labels = node.meta.labels.iter();
            let own = labels.filter(|(key, _)| stray.iter().all(|label| label.key != *key));
            made.meta.labels = own.cloned().collect();
        }
        made
    }

    /// For a pod with that spec that leaves the node, and finds no other.
    pub(super) fn explain(&self, spec: &PodSpec, node: &Node, notes: &mut Notes) {
        let Some(stray) = self.0.get(&node.meta.name) else {
            return;
        };
        let terms = (spec.required_nodes().into_iter()).flat_map(|it| &it.node_selector_terms);
        let required = terms.flat_map(|term| &term.match_expressions);
        let asks_for = |key: &Text| {
            spec.node_selector.has(key)
                || (required.clone()).any(|it| it.key == *key && !it.accepts(None))
        };
        for StrayLabel { key, pool, lacking } in stray.iter().filter(|it| asks_for(&it.key)) {
            notes.add_uncertain(
                Reason::LabelNotInherited,
                format!(
                    "The replacement needs node label {key}, which {} has and {lacking} of the same \
                     pool does without. It was probably set by hand, so a new node will lack it too.",
                    node.meta.name
                ),
                format!("Add label {key} to the settings of pool {pool} first."),
            );
        }
    }
}

fn prefix(key: &str) -> &str {
    key.split_once('/').map_or("", |(prefix, _)| prefix)
}

fn is_under(key: &str, domain: &str) -> bool {
    let start = prefix(key).strip_suffix(domain);
    start.is_some_and(|start| start.is_empty() || start.ends_with('.'))
}

/// Whether a program sets the label by the instance type. A type with only one node shows no such
/// pattern, so there the label's domain decides.
fn describes_hardware(key: &str, bearers: &[&Node], others: &[&Node]) -> bool {
    let type_of = |node: &&Node| node.meta.labels.get(INSTANCE_TYPE).cloned();
    let types = HashSet::from_iter(bearers.iter().map(type_of));
    let is_known = hardware_domains().iter().any(|it| is_under(key, it));
    key.contains('/')
        && !SET_BY_PEOPLE.iter().any(|domain| is_under(key, domain))
        && others.iter().all(|node| !types.contains(&type_of(node)))
        && (is_known || types.len() < bearers.len())
}

/// Whether the kubelet, the cloud or a storage driver sets it, on each node as it sees fit.
fn is_set_by_system(key: &str, pool_key: &str) -> bool {
    let prefix = prefix(key);
    let is_reserved = (is_under(key, "kubernetes.io") || is_under(key, "k8s.io"))
        && !SET_BY_PEOPLE.iter().any(|domain| is_under(key, domain))
        && !SHARED_WITH_PEOPLE.contains(&prefix);
    is_reserved
        || (!prefix.is_empty() && prefix == self::prefix(pool_key))
        || prefix.starts_with("topology.")
        || is_provider_label(key)
}
