//! A node that a drainer adds: like an existing one, but for its name and its pods.

use super::{
    attempt::{Attempt, Filter},
    cache::SchedulerCache,
    host_ports, node_affinity, pod_affinity, taints,
};
use crate::cluster::{AffinityTerm, Node, NodeId, PodId, PodSpec, Text};

/// No real node or zone can have this name.
const UNSEEN: Text = Text::new_static("(new)");

pub(in crate::forecast) struct NewNode {
    pub(in crate::forecast) like: NodeId,
    node: Node,
    /// At first, those that every such node runs.
    pub(in crate::forecast) pods: Vec<PodId>,
}

impl NewNode {
    pub(in crate::forecast) fn new(
        cache: &SchedulerCache,
        like: NodeId,
        passing_taints: &[String],
    ) -> Self {
        let context = &cache.context;
        let pods = context.snapshot.pods_on(like).iter().copied();
        let pods =
            pods.filter(|&id| context.pod(id).is_active() && context.pod(id).belongs_to_node());
        Self {
            like,
            node: cache.node(like).twin(UNSEEN, passing_taints),
            pods: pods.collect(),
        }
    }

    /// Whether the node is a domain of its own for that topology key.
    fn stands_alone(&self, key: &str) -> bool {
        self.node.meta.labels.is(key, &UNSEEN)
    }
}

impl Attempt<'_, '_> {
    /// A cheap test that rules out most nodes whose like would not do.
    pub(in crate::forecast) fn may_fit_one_like(&self, node: NodeId) -> bool {
        let allocatable = &self.cache.nodes.allocatable;
        let mut amounts = self.pod.pod_info.amounts.iter();
        amounts.all(|amount| amount.units <= allocatable[amount.column][node])
            && self.passes(Filter::NodeAffinity, node)
            && self.passes(Filter::VolumeAffinity, node)
    }

    pub(in crate::forecast) fn fits_new(&self, new: &NewNode) -> bool {
        let (cache, info) = (self.cache, &self.pod.pod_info);
        let residents = || new.pods.iter().map(|&id| cache.pod_info(id));
        let has_room = info.amounts.iter().all(|amount| {
            let taken: i64 = residents().map(|other| other.units(amount.column)).sum();
            amount.units <= cache.nodes.allocatable[amount.column][new.like] - taken
        });
        has_room
            && self.suits(&new.node)
            && host_ports::conflict_among(cache, &info.host_ports, &new.pods).is_none()
            && self.claim_holder.is_none()
            && self.keeps_spread(new)
            && self.keeps_affinity(new)
    }

    /// Whether it would not fit, were the new node in another zone.
    pub(in crate::forecast) fn needs_zone_of(&self, new: &NewNode) -> bool {
        let is_zone = |key: &str| key.ends_with("/zone");
        let mut zones = new.node.meta.labels.iter().filter(|(key, _)| is_zone(key));
        let has_other_zones =
            zones.any(|(key, _)| self.cache.nodes.topology(key).nodes_in.len() > 1);
        let spec = self.pod.spec();
        let terms = spec.all_affinity_terms();
        let spread = spec.hard_spread().map(|each| &each.topology_key);
        let mut keys = terms.map(|term| &term.topology_key).chain(spread);
        has_other_zones
            && (keys.any(|key| is_zone(key))
                || !self.suits(&new.node.relabelled(&UNSEEN, |key, _| is_zone(key))))
    }

    /// The filters that read only the Node.
    fn suits(&self, node: &Node) -> bool {
        let (spec, volumes) = (self.pod.spec(), &self.pod.volumes);
        taints::untolerated(spec, node).is_none()
            && node_affinity::matches(spec, node)
            && volumes.out_of_reach(node).is_none()
            && volumes.in_other_zone(node).is_none()
            && (volumes.volumes_to_bind(node, &self.cache.changes.volumes_taken)).is_ok()
    }

    fn keeps_spread(&self, new: &NewNode) -> bool {
        self.skews.iter().all(|skew| {
            let constraint = skew.constraint;
            if !new.stands_alone(&constraint.topology_key) {
                return skew.allows(new.like);
            }
            let identities = new.pods.iter().map(|&id| self.cache.identity(id));
            let alike = identities.filter(|(namespace, labels)| {
                *namespace == self.pod.namespace
                    && (constraint.label_selector.as_ref()).is_some_and(|s| s.matches(labels))
            });
            (alike.count() as i32) < constraint.max_skew
        })
    }

    fn keeps_affinity(&self, new: &NewNode) -> bool {
        let (cache, pod) = (self.cache, self.pod);
        let selects = |term: &AffinityTerm, other| {
            let (namespace, labels) = cache.identity(other);
            pod_affinity::matches(&cache.context, term, pod.namespace, namespace, labels)
        };
        let is_repelled_by = |other| {
            let (home, _) = cache.identity(other);
            let mut own = pod.spec().anti_affinity_terms().iter();
            let mut theirs = cache.pod_info(other).spec.anti_affinity_terms().iter();
            own.any(|term| selects(term, other))
                || theirs.any(|term| {
                    pod_affinity::matches(&cache.context, term, home, pod.namespace, &pod.labels)
                })
        };
        let terms = pod.spec().affinity_terms();
        let attracts = |&other: &PodId| terms.iter().all(|term| selects(term, other));
        let stands_alone = |key: &str| new.stands_alone(key);
        let is_near = (!terms.is_empty() && new.pods.iter().any(attracts))
            || self.affinity.holds_beside(new.like, stands_alone);
        is_near
            && !self.affinity.repels_beside(new.like, stands_alone)
            && !new.pods.iter().any(|&other| is_repelled_by(other))
    }
}

/// Whether a DaemonSet with that spec has a pod on the node. It tolerates Kubernetes' own taints.
pub(in crate::forecast) fn runs_daemon(spec: &PodSpec, node: &Node) -> bool {
    node_affinity::matches(spec, node)
        && node.spec.taints.iter().all(|taint| {
            taint.effect == "PreferNoSchedule"
                || taint.key.starts_with("node.kubernetes.io/")
                || spec.tolerates(taint)
        })
}
