//! The filters, on a node that does not exist yet.

use std::{collections::BTreeMap, rc::Rc};

use super::{
    attempt::{Attempt, Filter},
    cache::SchedulerCache,
    daemons::daemons_on,
    host_ports,
    new_pod::NewPod,
    node_affinity, pod_affinity,
    pod_info::{Column, PodInfo},
    site::Site,
    storage_capacity, taints, volume_limits,
};
use crate::cluster::{AffinityTerm, Labels, Node, NodeId, Text};
use crate::forecast::autoscalers::Offer;

#[derive(Clone)]
pub(in crate::forecast) struct NewNode {
    pub(in crate::forecast) offer: Offer,
    /// At first, the pods that every such node runs.
    residents: Vec<Resident>,
    daemons: usize,
    taken: BTreeMap<Column, i64>,
}

#[derive(Clone)]
struct Resident {
    namespace: Text,
    labels: Labels,
    info: Rc<PodInfo>,
}

impl NewNode {
    pub(in crate::forecast) fn new(cache: &SchedulerCache, offer: Offer) -> Self {
        let daemons = daemons_on(cache.context.snapshot, &offer.node, &offer.like);
        let mut new = Self {
            offer,
            residents: Vec::new(),
            daemons: daemons.len(),
            taken: BTreeMap::new(),
        };
        for pod in daemons {
            let info = cache.nodes.pod_info(&pod.spec);
            new.settle(&pod.meta.namespace, &pod.meta.labels, info);
        }
        new
    }

    pub(in crate::forecast) fn take(&mut self, pod: &NewPod) {
        self.settle(pod.namespace, &pod.labels, pod.pod_info.clone());
    }

    fn settle(&mut self, namespace: &str, labels: &Labels, info: Rc<PodInfo>) {
        for amount in info.amounts.iter() {
            *self.taken.entry(amount.column).or_default() += amount.units;
        }
        self.residents.push(Resident {
            namespace: namespace.into(),
            labels: labels.clone(),
            info,
        });
    }

    /// Whether its pods would fit half the CPU and memory of that node.
    pub(in crate::forecast) fn would_halve(&self, cache: &SchedulerCache, node: NodeId) -> bool {
        cache.nodes.scored_columns.iter().all(|column| {
            let taken = self.taken.get(column).copied().unwrap_or(0);
            2 * taken <= cache.nodes.allocatable[*column][node]
        })
    }

    fn labels(&self) -> &Labels {
        &self.offer.node.meta.labels
    }

    /// Whether the two are different nodes in one domain of that topology key.
    fn shares_domain(&self, other: &Self, key: &str) -> bool {
        let own = self.labels().get(key).filter(|it| **it != Offer::NAME);
        own.is_some_and(|value| other.labels().is(key, value))
    }
}

impl Attempt<'_, '_> {
    /// A cheap test that rules out most nodes whose twin would not do.
    pub(in crate::forecast) fn may_fit_one_like(&self, node: NodeId) -> bool {
        let allocatable = &self.cache.nodes.allocatable;
        let mut amounts = self.pod.pod_info.amounts.iter();
        amounts.all(|amount| amount.units <= allocatable[amount.column][node])
            && self.passes(Filter::NodeAffinity, node)
            && self.passes(Filter::VolumeAffinity, node)
    }

    /// `others` are the new nodes that there are already.
    pub(in crate::forecast) fn fits_new(&self, new: &NewNode, others: &[NewNode]) -> bool {
        let (node, info) = (&new.offer.node, &self.pod.pod_info);
        let has_room = info.amounts.iter().all(|amount| {
            let resource = &amount.resource;
            let taken = new.taken.get(&amount.column).unwrap_or(&0);
            amount.units <= self.cache.nodes.allocatable_on(node, resource) - taken
        });
        let mut ports = new.residents.iter().flat_map(|it| &it.info.host_ports);
        has_room
            && self.suits(node)
            && !ports.any(|taken| {
                info.host_ports
                    .iter()
                    .any(|it| host_ports::clash(it, taken))
            })
            && self.claim_holder.is_none()
            && self.keeps_spread(new)
            && self.keeps_affinity(new, others)
            && self.has_devices_and_storage(new, others)
    }

    /// A node that is not among the `others` yet will be the next of them.
    fn has_devices_and_storage(&self, new: &NewNode, others: &[NewNode]) -> bool {
        let (cache, pod) = (self.cache, self.pod);
        if pod.devices.is_empty() && pod.spec().volumes.is_empty() {
            return true;
        }
        let number = others.iter().position(|other| std::ptr::eq(other, new));
        let site = Site::new_node(&new.offer, number.unwrap_or(others.len()));
        volume_limits::missing_driver(cache, pod, &new.offer.like).is_none()
            && storage_capacity::provision(cache, pod, &site).is_ok()
            && self.devices.reaches_allocated(&site)
            && self.devices.can_allocate(&site)
    }

    /// Whether it would not fit, were the new node in another zone.
    pub(in crate::forecast) fn needs_zone_of(&self, new: &NewNode) -> bool {
        let is_zone = |key: &str| key.ends_with("/zone");
        let mut zones = new.labels().iter().filter(|(key, _)| is_zone(key));
        let has_other_zones =
            zones.any(|(key, _)| self.cache.nodes.topology(key).nodes_in.len() > 1);
        let spec = self.pod.spec();
        let terms = spec.all_affinity_terms();
        let spread = spec.hard_spread().map(|each| &each.topology_key);
        let mut keys = terms.map(|term| &term.topology_key).chain(spread);
        let elsewhere = || (new.offer.node).relabelled(&Offer::NAME, |key, _| is_zone(key));
        has_other_zones && (keys.any(|key| is_zone(key)) || !self.suits(&elsewhere()))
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
            if !new.labels().has(&constraint.topology_key) {
                return false;
            }
            skew.allows_at(new.labels()).unwrap_or_else(|| {
                let selector = constraint.label_selector.as_ref();
                let alike = new.residents.iter().filter(|other| {
                    other.namespace == self.pod.namespace
                        && selector.is_some_and(|selector| selector.matches(&other.labels))
                });
                (alike.count() as i32) < constraint.max_skew
            })
        })
    }

    fn keeps_affinity(&self, new: &NewNode, others: &[NewNode]) -> bool {
        let (context, pod) = (&self.cache.context, self.pod);
        let selects = |term: &AffinityTerm, other: &Resident| {
            pod_affinity::matches(
                context,
                term,
                pod.namespace,
                &other.namespace,
                &other.labels,
            )
        };
        let repels = |other: &Resident, is_near: &dyn Fn(&str) -> bool| {
            let mut own = pod.spec().anti_affinity_terms().iter();
            let mut theirs = other.info.spec.anti_affinity_terms().iter();
            own.any(|term| is_near(&term.topology_key) && selects(term, other))
                || theirs.any(|term| {
                    let own_namespace = &other.namespace;
                    is_near(&term.topology_key)
                        && pod_affinity::matches(
                            context,
                            term,
                            own_namespace,
                            pod.namespace,
                            &pod.labels,
                        )
                })
        };
        let is_repelled_from = |other: &NewNode| {
            let mut moved_in = other.residents[other.daemons..].iter();
            moved_in.any(|resident| repels(resident, &|key| new.shares_domain(other, key)))
        };
        let mut own = pod.spec().anti_affinity_terms().iter();
        let looks_beyond_node = own.any(|term| term.topology_key != Node::HOSTNAME);
        let terms = pod.spec().affinity_terms();
        let attracts = |other: &Resident| terms.iter().all(|term| selects(term, other));
        let is_near = (!terms.is_empty() && new.residents.iter().any(attracts))
            || self.affinity.holds_at(new.labels());
        let is_repelled = self.affinity.repels_from(new.labels())
            || new.residents.iter().any(|other| repels(other, &|_| true))
            || (looks_beyond_node && others.iter().any(is_repelled_from));
        is_near && !is_repelled
    }
}
