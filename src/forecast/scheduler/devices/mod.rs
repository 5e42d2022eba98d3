//! DynamicResources: a pod needs a node that reaches its allocated claims, and on which its other
//! claims can be allocated together.

mod allocations;
mod allocator;
mod claims;
mod demand;
mod explain;
mod inventory;
mod prospects;
mod quota;
mod selectors;

use std::rc::Rc;

use self::{
    allocations::Standing,
    allocator::Assignment,
    claims::PodClaim,
    demand::Demand,
    inventory::{Inventory, Offered},
    prospects::{Failure, Prospects},
};
use super::{cache::SchedulerCache, new_pod::NewPod, site::Site};
use crate::cluster::{NodeId, PodId};
use crate::forecast::memo::Memo;

pub(super) use allocations::{Allocations, reserve};
pub(super) use claims::DeviceClaims;
pub(super) use explain::{explain_allocated_elsewhere, explain_shortage};
pub(super) use prospects::DeviceTables;
pub(in crate::forecast) use quota::explain_device_quota;

/// Up to this many nodes, the scheduler asks them all.
const ALL_ARE_ASKED: usize = 100;

/// Whether a node that no run has changed has the devices for a set of claims.
#[derive(Default)]
pub(super) struct DeviceAnswers(Memo<(*const Prospects, NodeId), bool>);

/// Where a pod's claims stand in one scheduling cycle.
pub(super) struct DeviceFit<'l, 'a> {
    cache: &'l SchedulerCache<'a>,
    allocated: Vec<(&'l PodClaim<'a>, Standing<'l>)>,
    unallocated: Vec<&'l PodClaim<'a>>,
    /// Whether only a node's own pods decide what it has free.
    is_local: bool,
    /// `None` if there is nothing to allocate.
    prospects: Option<Rc<Prospects>>,
    /// The error that ends every attempt to schedule the pod.
    pub(super) fatal: Option<Failure>,
}

impl<'l, 'a> DeviceFit<'l, 'a> {
    pub(super) fn new(cache: &'l SchedulerCache<'a>, pod: &'l NewPod<'a>) -> Self {
        let (mut allocated, mut unallocated) = (Vec::new(), Vec::new());
        for claim in pod.devices.iter() {
            match claim.named().and_then(|it| Standing::of(cache, it)) {
                Some(standing) => allocated.push((claim, standing)),
                None => unallocated.push(claim),
            }
        }
        let demands = Vec::from_iter(unallocated.iter().map(|claim| claim.demand.clone()));
        let tables = &cache.nodes.devices;
        Self {
            cache,
            allocated,
            unallocated,
            is_local: !pod.devices.reach_beyond_node(&cache.context),
            fatal: None,
            prospects: (!demands.is_empty())
                .then(|| tables.prospects(cache.context.snapshot, demands)),
        }
    }

    /// An error that the scheduler surely meets. `is_asked` says whether a node passes the filters
    /// that come before this one.
    pub(super) fn sure_failure(&self, is_asked: impl Fn(NodeId) -> bool) -> Option<Failure> {
        let asks_all = self.cache.node_ids().len() <= ALL_ARE_ASKED;
        let mut failures = self
            .prospects
            .as_ref()
            .filter(|_| asks_all)?
            .failures
            .iter();
        failures
            .find(|it| it.is_always_met && is_asked(it.node))
            .cloned()
    }

    pub(super) fn has_allocated_claims(&self) -> bool {
        !self.allocated.is_empty()
    }

    /// A pod that keeps one of its claims allocated.
    pub(super) fn holder(&self) -> Option<PodId> {
        self.allocated.iter().find_map(|(_, it)| it.holder)
    }

    /// A superset of the nodes that have the devices, for as long as no room is freed.
    pub(super) fn prospects(&self) -> Option<&[NodeId]> {
        Some(&self.prospects.as_ref()?.nodes)
    }

    pub(super) fn reaches_allocated(&self, site: &Site) -> bool {
        self.allocated
            .iter()
            .all(|(_, it)| it.is_reached_from(site))
    }

    pub(super) fn can_allocate_on(&self, node: NodeId) -> bool {
        let cache = self.cache;
        let ask = || self.can_allocate(&Site::existing(cache.node(node)));
        let only_fills = !cache.room_was_freed() && !cache.is_cordoned(node);
        match self.prospects.as_ref().filter(|_| only_fills) {
            Some(prospects) if prospects.nodes.binary_search(&node).is_err() => false,
            Some(prospects)
                if self.is_local && self.fatal.is_none() && !cache.has_changed(node) =>
            {
                let key = (Rc::as_ptr(prospects), node);
                cache.device_answers.0.get_or(key, ask)
            }
            _ => ask(),
        }
    }

    pub(super) fn can_allocate(&self, site: &Site) -> bool {
        let claims = self.to_allocate_on(site);
        let has_devices = || {
            let inventory = Inventory::of(self.cache.context.snapshot, site);
            self.allocate(&claims, &self.offered(&inventory)).is_some()
        };
        self.fatal.is_none() && (claims.is_empty() || has_devices())
    }

    fn to_allocate_on(&self, site: &Site) -> Vec<&'l PodClaim<'a>> {
        let claims = self.unallocated.iter().copied();
        Vec::from_iter(claims.filter(|claim| claim.demand.applies_on(site.node)))
    }

    fn offered<'i>(&self, inventory: &'i Inventory) -> Vec<Offered<'i>> {
        let own = Vec::from_iter(self.unallocated.iter().filter_map(|claim| claim.named()));
        inventory.offered(|_, device| allocations::is_taken(self.cache, device, &own))
    }

    fn allocate(&self, claims: &[&PodClaim], devices: &[Offered]) -> Option<Assignment> {
        let demands: Vec<&Demand> = claims.iter().map(|claim| &claim.demand).collect();
        allocator::allocate(&demands, devices, &self.cache.nodes.devices.selectors)
    }
}
