//! Remembers which nodes could serve a set of claims before any pod moved, so that a pod does not
//! ask thousands of full nodes for a device. A roll keeps this from step to step.

use std::rc::Rc;

use super::{allocator, demand::Demand, inventory::Inventory, selectors::Selectors};
use crate::cluster::{Consumer, DeviceId, NodeId, Pod, ResourceClaim, ResourceSlice, Snapshot};
use crate::forecast::{cel::Trouble, memo::Memo, scheduler::site::Site};

#[derive(Default)]
pub(in crate::forecast::scheduler) struct DeviceTables {
    pub(super) selectors: Selectors,
    prospects: Memo<Vec<Demand>, Rc<Prospects>>,
}

#[derive(Clone)]
pub(super) struct Prospects {
    demands: Vec<Demand>,
    /// Sorted.
    pub(super) nodes: Vec<NodeId>,
    pub(super) failures: Vec<Failure>,
}

/// A free device on which a selector ends in an error. The scheduler then gives up the whole attempt.
#[derive(Clone)]
pub(in crate::forecast::scheduler) struct Failure {
    pub(super) node: NodeId,
    /// Names the device, and says how the selector fails.
    pub(super) place: String,
    /// Whether the scheduler gets to the device whenever it asks the node.
    pub(super) is_always_met: bool,
}

impl DeviceTables {
    pub(super) fn prospects(&self, snapshot: &Snapshot, demands: Vec<Demand>) -> Rc<Prospects> {
        self.prospects.get_or(demands.clone(), || {
            let mut prospects = Prospects {
                demands,
                nodes: Vec::new(),
                failures: Vec::new(),
            };
            for node in 0..snapshot.nodes().len() {
                prospects.ask(snapshot, &self.selectors, node);
            }
            Rc::new(prospects)
        })
    }

    /// Asks the edited nodes again. They must be sorted.
    pub(in crate::forecast::scheduler) fn refresh(
        &mut self,
        snapshot: &Snapshot,
        edited: &[NodeId],
    ) {
        for prospects in self.prospects.values_mut().map(Rc::make_mut) {
            let is_kept = |node: &NodeId| edited.binary_search(node).is_err();
            prospects.nodes.retain(is_kept);
            prospects.failures.retain(|it| is_kept(&it.node));
            for &node in edited.iter().filter(|&&node| node < snapshot.nodes().len()) {
                prospects.ask(snapshot, &self.selectors, node);
            }
        }
    }
}

impl Prospects {
    fn ask(&mut self, snapshot: &Snapshot, selectors: &Selectors, node: NodeId) {
        let site = Site::existing(&snapshot.nodes()[node]);
        let demands = Vec::from_iter(self.demands.iter().filter(|it| it.applies_on(site.node)));
        // Any other device can be freed without a pod leaving this node.
        let is_held_here = |claim: &ResourceClaim| {
            let pod = |it: Consumer| {
                snapshot
                    .get::<Pod>(&claim.meta.namespace, &it.name)
                    .filter(|pod| it.is(&pod.meta))
            };
            (claim.consumers().filter_map(pod)).any(|pod| pod.is_active() && pod.node == site.name)
        };
        let is_taken = |slice: &ResourceSlice, device: &DeviceId| {
            !slice.spec.node_name.is_empty()
                && snapshot.devices().claims_on(device).any(is_held_here)
        };
        let inventory = Inventory::of(snapshot, &site);
        let devices = inventory.offered(is_taken);
        let has_devices = allocator::allocate(&demands, &devices, selectors).is_some();
        if has_devices {
            let place = self.nodes.partition_point(|&other| other < node);
            self.nodes.insert(place, node);
        }
        let requests =
            (demands.iter()).flat_map(|&demand| demand.alternatives().map(move |it| (demand, it)));
        // In a search that ends with nothing, the first request has tried every device.
        let failure = requests
            .enumerate()
            .find_map(|(number, (demand, request))| {
                let mut open = devices.iter().filter(|it| !it.is_closed_to(request));
                open.find_map(
                    |offered| match offered.selection(demand, request, selectors) {
                        Err(Trouble::Fails(why)) => Some(Failure {
                            node,
                            place: format!(
                                "device {} of {}, where {why}",
                                offered.device.name, site.name
                            ),
                            is_always_met: number == 0
                                && !has_devices
                                && !offered.slice.spec.node_name.is_empty(),
                        }),
                        _ => None,
                    },
                )
            });
        self.failures.extend(failure);
    }
}
