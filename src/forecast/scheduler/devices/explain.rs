//! Why a pod's claims rule nodes out, and why an allocation is not sure.

use std::collections::BTreeSet;

use super::{
    DeviceFit,
    allocator::Assignment,
    claims::PodClaim,
    inventory::{Inventory, Suitability},
};
use crate::api::{Finding, Reason};
use crate::cluster::{ExactRequest, NodeId};
use crate::forecast::{
    autoscalers::{Certainty, Supplier},
    scheduler::{new_pod::NewPod, node_affinity, site::Site, taints},
};
use crate::wording::{counted, some_of};

/// Counting the devices of more nodes for each stranded pod would be slow.
const MOST_COUNTED: usize = 24;
const MOST_OBSTACLES: usize = 4;
const GUARD_SELECTOR: &str = "Guard the selector with has(), or narrow its DeviceClass.";

/// The cause and the remedy, for a node that does not reach an allocated claim.
pub(in crate::forecast::scheduler) fn explain_allocated_elsewhere(
    fit: &DeviceFit,
    node: NodeId,
) -> Option<(String, String)> {
    let site = Site::existing(fit.cache.node(node));
    let mut allocated = fit.allocated.iter();
    let (claim, standing) = allocated.find(|(_, it)| !it.is_reached_from(&site))?;
    let place = match standing.allocation.sole_node() {
        Some(name) => format!("on {name}"),
        None => format!(
            "to nodes with {}",
            **standing.allocation.node_selector.as_ref()?
        ),
    };
    let holder = match standing.holder {
        Some(pod) => fit.cache.describe(pod),
        None => claim.named()?.consumers().next()?.name.to_string(),
    };
    Some((
        format!("{claim} stays allocated {place} for as long as {holder} reserves it"),
        format!(
            "Stop all the pods that use {claim} together, so that it is allocated afresh, or give \
             each a claim of its own from a ResourceClaimTemplate."
        ),
    ))
}

/// The reason, the cause and the remedy, for nodes on which the claims cannot be allocated. The
/// devices are counted only if these `are_all` such nodes, and few of them have any.
pub(in crate::forecast::scheduler) fn explain_shortage(
    fit: &DeviceFit,
    (nodes, are_all): (&[NodeId], bool),
    new_node: &str,
) -> Option<(Reason, String, String)> {
    let site = Site::existing(fit.cache.node(*nodes.first()?));
    let claims = fit.to_allocate_on(&site);
    if let Some((claim, class)) = claims
        .iter()
        .find_map(|it| Some((it, it.demand.missing_class()?)))
    {
        return Some((
            Reason::ClaimUnusable,
            format!("DeviceClass {class}, which {claim} asks for, does not exist"),
            format!("Create DeviceClass {class}, or install the driver that brings it."),
        ));
    }
    if let Some(failure) = &fit.fatal {
        let cause = format!(
            "A selector of {} fails on {}, and that error ends every attempt to schedule the \
             replacement",
            claims.first()?,
            failure.place
        );
        return Some((Reason::ClaimUnusable, cause, GUARD_SELECTOR.to_owned()));
    }
    let index = fit.cache.context.snapshot.devices();
    let has_shared = index.shared_slices().next().is_some();
    let has_devices = |&node: &NodeId| {
        has_shared
            || index
                .local_slices(&fit.cache.node(node).meta.name)
                .next()
                .is_some()
    };
    let node_count = nodes.len();
    let nodes = &Vec::from_iter(
        nodes
            .iter()
            .copied()
            .filter(has_devices)
            .take(MOST_COUNTED + 1),
    );
    let are_all = are_all && nodes.len() <= MOST_COUNTED;
    let requests = claims
        .iter()
        .flat_map(|claim| claim.demand.spec.requests.iter().map(move |it| (claim, it)));
    let mut unmet = requests.filter_map(|(claim, request)| {
        let supplies = request
            .alternatives()
            .map(|it| (it, Supply::of(fit, claim, it, nodes)));
        let mut supplies = Vec::from_iter(supplies);
        let is_met = supplies.iter().any(|(_, supply)| supply.suffices);
        (!is_met && !supplies.is_empty())
            .then(|| (claim, supplies.len() > 1, supplies.swap_remove(0)))
    });
    let cause = match unmet.next() {
        Some((claim, has_fallback, (request, supply))) => {
            let wanted = match request.exact_count() {
                Some(count) => counted(count, "device"),
                None => "all of a node's devices".to_owned(),
            };
            let class = &request.device_class_name;
            let mut cause = format!("The replacement needs {wanted} of class {class} for {claim}");
            if has_fallback {
                cause += ", or a fallback that is not free either";
            } else if are_all {
                cause += &format!(", and {}", supply.describe(request, node_count));
            } else {
                cause += ", and finds too few free";
            }
            cause
        }
        None => format!(
            "No set of free devices meets all the requests and constraints of {} together",
            some_of(&claims)
        ),
    };
    let remedy = format!(
        "Add {new_node} with such devices, or stop a pod that holds some. kubectl get \
         resourceclaims -A lists the claims, and the scheduler preempts no pod for a device."
    );
    Some((Reason::NoFreeDevice, cause, remedy))
}

/// What the best of some nodes has for one request by itself.
#[derive(Default)]
struct Supply {
    most_selected: usize,
    most_free: usize,
    suffices: bool,
    /// How many of the nodes have a device that the request selects.
    equipped_nodes: usize,
    /// Why those of the selected devices that are not free are not, in words that follow "is".
    obstacles: BTreeSet<String>,
}

impl Supply {
    fn of(fit: &DeviceFit, claim: &PodClaim, request: &ExactRequest, nodes: &[NodeId]) -> Self {
        let (cache, mut supply) = (fit.cache, Self::default());
        for &node in nodes {
            let site = Site::existing(cache.node(node));
            let inventory = Inventory::of(cache.context.snapshot, &site);
            let (mut selected, mut free) = (0, 0);
            for device in fit.offered(&inventory) {
                let suitability =
                    device.suitability(&claim.demand, request, &cache.nodes.devices.selectors);
                selected += usize::from(suitability != Suitability::Unselected);
                if suitability == Suitability::Unavailable {
                    supply
                        .obstacles
                        .insert(match device.rule_that_repels(request) {
                            _ if device.is_closed_to(request) => "in use".to_owned(),
                            Some(rule) => format!("tainted by DeviceTaintRule {}", rule.meta.name),
                            None => "tainted by its driver".to_owned(),
                        });
                }
                free += usize::from(matches!(
                    suitability,
                    Suitability::Suits | Suitability::Doubtful(_)
                ));
            }
            supply.equipped_nodes += usize::from(selected > 0);
            supply.most_selected = supply.most_selected.max(selected);
            supply.most_free = supply.most_free.max(free);
            supply.suffices |= free >= request.exact_count().unwrap_or(selected.max(1));
        }
        supply
    }

    fn describe(&self, request: &ExactRequest, node_count: usize) -> String {
        let obstacles = self
            .obstacles
            .iter()
            .take(MOST_OBSTACLES)
            .map(String::as_str);
        let obstacles = Vec::from_iter(obstacles).join(" or ");
        let shortage = match (self.most_selected, self.most_free) {
            (0, _) if request.selectors.is_empty() => return "none is published".to_owned(),
            (0, _) => return "none passes its selectors".to_owned(),
            (_, 0) => format!("each that suits it is {obstacles}"),
            _ if request.exact_count().is_none() => format!("some are {obstacles}"),
            (_, free) => format!("a node has at most {free} free that it can use"),
        };
        match node_count - self.equipped_nodes {
            0 => shortage,
            1 => format!("1 node has none, while elsewhere {shortage}"),
            bare => format!("{bare} nodes have none, while elsewhere {shortage}"),
        }
    }
}

/// Why the pod may stay Pending, though these claims seem to have their devices on the node.
pub(super) fn doubt(
    fit: &DeviceFit,
    pod: &NewPod,
    claims: &[&PodClaim],
    assignment: Assignment,
    site: &Site,
) -> Option<Finding> {
    if let Some((claim, why)) = assignment.doubt {
        let message = format!(
            "Whether a device is free for {} is not sure: {why}.",
            claims[claim]
        );
        return Some(Finding::of(Reason::DeviceClaims, message));
    }
    let (cache, claims) = (fit.cache, some_of(claims));
    let is_asked = |node: NodeId| {
        (!cache.is_cordoned(node) || pod.tolerates_cordon)
            && taints::untolerated(pod.spec(), cache.node(node)).is_none()
            && node_affinity::matches(pod.spec(), cache.node(node))
    };
    let mut failures = fit.prospects.as_ref()?.failures.iter();
    if let Some(failure) = failures.find(|it| is_asked(it.node)) {
        let message = format!(
            "A selector of {claims} fails on {}. The scheduler gives up the whole attempt when it \
             meets that error, whatever other nodes have.",
            failure.place
        );
        return Some(Finding::new(Reason::DeviceClaims, message, GUARD_SELECTOR));
    }
    let offer = site.offer?;
    let (message, remedy) = match offer.supplier {
        // By default Karpenter's `ignoreDRARequests` is on.
        Supplier::NodePool(_) => (
            format!("Karpenter by default adds no node for a pod that needs devices for {claims}."),
            "Add a node with such devices before draining.",
        ),
        _ if offer.certainty == Certainty::Seen => return None,
        _ => (
            format!("No node shows whether the new one has the devices for {claims}."),
            "Check the devices of the new node's instance type.",
        ),
    };
    Some(Finding::new(Reason::DeviceClaims, message, remedy))
}
