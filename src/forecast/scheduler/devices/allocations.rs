//! Which claims are allocated as a simulation goes on. The claim controller deallocates one when
//! the last pod that reserves it has finished or gone, so that follows from the pods' lifecycles.

use std::sync::Arc;

use foldhash::HashMap;
use smol_str::format_smolstr;

use super::{
    DeviceFit, explain,
    inventory::{Inventory, Offered},
};
use crate::api::Finding;
use crate::cluster::{
    AllocatedDevice, Allocation, Consumer, DeviceId, NodeSelector, NodeSelectorTerm, Object, Pod,
    PodId, ResourceClaim, Shared, Text, name_on_twin,
};
use crate::forecast::{
    autoscalers::Offer,
    scheduler::{
        cache::{Lifecycle, SchedulerCache},
        new_pod::NewPod,
        site::Site,
    },
};

/// What one simulation has allocated and reserved.
#[derive(Default)]
pub(in crate::forecast::scheduler) struct Allocations<'a> {
    reservations: Vec<Reservation<'a>>,
    by_device: HashMap<DeviceId, Vec<usize>>,
    /// The latest of each named claim.
    by_claim: HashMap<*const ResourceClaim, usize>,
}

struct Reservation<'a> {
    /// `None` for a claim that is made for its pod.
    named: Option<&'a ResourceClaim>,
    allocation: Allocation,
    /// Whether the allocation is the one that the claim has in the snapshot.
    is_inherited: bool,
    /// The number of the new node that it was allocated on.
    new_node: Option<usize>,
    pods: Vec<PodId>,
}

/// The allocation that a named claim has now.
pub(super) struct Standing<'l> {
    pub(super) allocation: &'l Allocation,
    /// A pod that keeps it allocated, unless that is one which was not read.
    pub(super) holder: Option<PodId>,
    reservation: Option<usize>,
}

impl<'l> Standing<'l> {
    /// `None` for a claim that no pod reserves. Should that be allocated all the same, the scheduler
    /// deallocates it when it is in the way.
    pub(super) fn of(cache: &'l SchedulerCache, claim: &'l ResourceClaim) -> Option<Self> {
        let run = &cache.changes.allocations;
        let reserved = run
            .by_claim
            .get(&std::ptr::from_ref(claim))
            .and_then(|&number| {
                let reservation = &run.reservations[number];
                Some(Self {
                    allocation: &reservation.allocation,
                    holder: Some(reservation.holder(cache)?),
                    reservation: Some(number),
                })
            });
        reserved.or_else(|| {
            Some(Self {
                allocation: claim.status.allocation.as_ref()?,
                holder: holder_in_snapshot(cache, claim)?,
                reservation: None,
            })
        })
    }

    pub(super) fn is_reached_from(&self, site: &Site) -> bool {
        (self.allocation.node_selector.as_ref()).is_none_or(|selector| site.matches(selector))
    }
}

impl Reservation<'_> {
    fn holder(&self, cache: &SchedulerCache) -> Option<PodId> {
        self.pods.iter().copied().find(|&pod| remains(cache, pod))
    }
}

fn remains(cache: &SchedulerCache, pod: PodId) -> bool {
    matches!(
        cache.lifecycle(pod),
        Lifecycle::Active | Lifecycle::Terminating
    )
}

/// Whether one of the claim's consumers remains, and which pod that is. One that was not read does.
fn holder_in_snapshot(cache: &SchedulerCache, claim: &ResourceClaim) -> Option<Option<PodId>> {
    let snapshot = cache.context.snapshot;
    claim.consumers().find_map(|consumer| {
        let pod = snapshot.get::<Pod>(&claim.meta.namespace, &consumer.name);
        let Some(pod) = pod.filter(|_| consumer.is_pod()) else {
            return Some(None);
        };
        let id = snapshot.pod_id(pod).filter(|_| consumer.is(&pod.meta))?;
        remains(cache, id).then_some(Some(id))
    })
}

/// The claims that are `being_allocated` give up what they had.
pub(super) fn is_taken(
    cache: &SchedulerCache,
    device: &DeviceId,
    being_allocated: &[&ResourceClaim],
) -> bool {
    let run = &cache.changes.allocations;
    let mut reservations = run.by_device.get(device).into_iter().flatten();
    let keeps_it = |claim: &ResourceClaim| {
        if claim.consumers().next().is_some() {
            return holder_in_snapshot(cache, claim).is_some();
        }
        !being_allocated.iter().any(|own| std::ptr::eq(*own, claim))
            && !run.by_claim.contains_key(&std::ptr::from_ref(claim))
    };
    reservations.any(|&number| run.reservations[number].holder(cache).is_some())
        || cache
            .context
            .snapshot
            .devices()
            .claims_on(device)
            .any(keeps_it)
}

/// Allocates and reserves the pod's claims on the node that it gets. Returns the doubt about that.
pub(in crate::forecast::scheduler) fn reserve<'a>(
    cache: &mut SchedulerCache<'a>,
    (id, pod): (PodId, &NewPod<'a>),
    site: &Site,
) -> Option<Finding> {
    if pod.devices.is_empty() {
        return None;
    }
    let fit = DeviceFit::new(cache, pod);
    let reservation = |named, allocation, is_inherited| Reservation {
        named,
        allocation,
        is_inherited,
        new_node: site.number.filter(|_| !is_inherited),
        pods: vec![id],
    };
    let (mut joined, mut new) = (Vec::new(), Vec::new());
    for (claim, standing) in &fit.allocated {
        match standing.reservation {
            Some(number) => joined.push(number),
            None => new.push(reservation(
                claim.named(),
                standing.allocation.clone(),
                true,
            )),
        }
    }
    let claims = fit.to_allocate_on(site);
    let inventory = Inventory::of(cache.context.snapshot, site);
    let devices = fit.offered(&inventory);
    // A pod that names its node, or is nominated for one, gets there whether it fits or not.
    let assignment = fit.allocate(&claims, &devices);
    let mut doubt = None;
    if let Some(assignment) = assignment.filter(|_| !claims.is_empty()) {
        for (number, claim) in claims.iter().enumerate() {
            let picks = assignment.picks.iter().filter(|it| it.claim == number);
            let picks = Vec::from_iter(picks.map(|it| (&devices[it.device], it.has_admin_access)));
            new.push(reservation(
                claim.named(),
                allocation_of(&picks, site),
                false,
            ));
        }
        doubt = explain::doubt(&fit, pod, &claims, assignment, site);
    }
    let run = &mut cache.changes.allocations;
    (joined.into_iter()).for_each(|number| run.reservations[number].pods.push(id));
    new.into_iter().for_each(|reservation| run.add(reservation));
    doubt
}

/// Each device is given with whether it is for admin access.
fn allocation_of(picks: &[(&Offered, bool)], site: &Site) -> Allocation {
    let mut allocation = Allocation::default();
    let mut reach = NodeSelectorTerm::default();
    for &(offered, admin_access) in picks {
        let [driver, pool, device] = offered.slice.id_of(offered.device);
        allocation.devices.results.push(AllocatedDevice {
            driver,
            pool,
            device,
            admin_access,
        });
        // A slice's selector has one term.
        for term in offered
            .node_selector()
            .into_iter()
            .flat_map(|it| &it.node_selector_terms)
        {
            reach
                .match_expressions
                .extend_from_slice(&term.match_expressions);
            reach.match_fields.extend_from_slice(&term.match_fields);
        }
    }
    if picks.iter().any(|(offered, _)| offered.is_local()) {
        allocation.keep_to_node(&site.name);
    } else if reach != NodeSelectorTerm::default() {
        allocation.node_selector = Some(Shared::new(NodeSelector {
            node_selector_terms: vec![reach],
        }));
    }
    allocation
}

impl<'a> Allocations<'a> {
    fn add(&mut self, reservation: Reservation<'a>) {
        let number = self.reservations.len();
        for device in reservation.allocation.taken_devices() {
            self.by_device.entry(device).or_default().push(number);
        }
        if let Some(claim) = reservation.named {
            self.by_claim.insert(claim, number);
        }
        self.reservations.push(reservation);
    }
}

impl SchedulerCache<'_> {
    /// The claims that this simulation leaves reserved for the pods that it has placed. `pod_of`
    /// gives each such pod, and `new_nodes` are the nodes that it has added, with their names.
    pub(in crate::forecast) fn reserved_claims<'p>(
        &self,
        pod_of: impl Fn(PodId) -> Option<&'p Arc<Pod>>,
        new_nodes: &[Offer],
    ) -> Vec<Object> {
        let reservations = self.changes.allocations.reservations.iter().enumerate();
        let claims = reservations.filter_map(|(number, reservation)| {
            let active =
                (reservation.pods.iter()).filter(|&&id| self.lifecycle(id) == Lifecycle::Active);
            let pods = Vec::from_iter(active.filter_map(|&id| pod_of(id)));
            let first = pods.first()?;
            let mut claim = reservation
                .named
                .cloned()
                .unwrap_or_else(|| made_for(first, number));
            if !reservation.is_inherited {
                claim.status.reserved_for.clear();
            }
            let consumers = pods
                .iter()
                .map(|pod| Consumer::pod(&pod.meta.name, &pod.meta.uid));
            claim.status.reserved_for.extend(consumers);
            let allocation = claim
                .status
                .allocation
                .insert(reservation.allocation.clone());
            if let Some(number) = reservation.new_node {
                rename_node(
                    allocation,
                    &Site::name_of_new(number),
                    &new_nodes[number].node.meta.name,
                );
            }
            Some(Object::ResourceClaim(Arc::new(claim)))
        });
        claims.collect()
    }
}

fn made_for(pod: &Arc<Pod>, number: usize) -> ResourceClaim {
    let mut claim = ResourceClaim::default();
    claim.meta.name = format_smolstr!("{}-claim{number}", pod.meta.name);
    claim.meta.namespace = pod.meta.namespace.clone();
    claim.meta.owner_references = vec![Object::Pod(pod.clone()).as_controller()].into();
    claim
}

fn rename_node(allocation: &mut Allocation, old: &Text, new: &Text) {
    let ending = name_on_twin("", old);
    for result in &mut allocation.devices.results {
        if let Some(pool) = result.pool.strip_suffix(ending.as_str()) {
            result.pool = name_on_twin(pool, new);
        }
    }
    if allocation.sole_node() == Some(old) {
        allocation.keep_to_node(new);
    }
}
