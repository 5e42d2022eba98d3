//! The devices that one node reaches, and whether each suits a request.

use std::borrow::Cow;

use super::{
    demand::Demand,
    selectors::{Selection, Selectors},
};
use crate::cluster::{
    Attribute, Device, DeviceId, DeviceTaintRule, ExactRequest, NodeSelector, ResourceSlice,
    Shared, Snapshot, Taint, Text,
};
use crate::forecast::{cel::Trouble, scheduler::site::Site};
use crate::wording::some_of;

pub(super) struct Inventory<'s> {
    snapshot: &'s Snapshot,
    site: &'s Site<'s>,
    /// In the order in which the scheduler tries them.
    slices: Vec<Cow<'s, ResourceSlice>>,
}

pub(super) struct Offered<'i> {
    pub(super) slice: &'i ResourceSlice,
    pub(super) device: &'i Device,
    pub(super) is_taken: bool,
    is_pool_incomplete: bool,
    taint_rules: Vec<&'i DeviceTaintRule>,
}

/// Whether a request can have a device.
#[derive(PartialEq)]
pub(super) enum Suitability {
    Unselected,
    /// It is selected, and is in use or has a taint that the request does not tolerate.
    Unavailable,
    /// Holds a clause that says why that is not known.
    Doubtful(String),
    Suits,
}

impl<'s> Inventory<'s> {
    pub(super) fn of(snapshot: &'s Snapshot, site: &'s Site<'s>) -> Self {
        let index = snapshot.devices();
        let mut slices: Vec<_> = match site.offer {
            Some(offer) => {
                let slices = snapshot.slices_of_twin(&offer.like, &site.name);
                slices.into_iter().map(Cow::Owned).collect()
            }
            None => index.local_slices(&site.name).map(Cow::Borrowed).collect(),
        };
        let shared = index.shared_slices().filter(|ResourceSlice { spec, .. }| {
            spec.per_device_node_selection
                || spec.all_nodes
                || (spec.node_selector.as_ref()).is_some_and(|it| site.matches(it))
        });
        slices.extend(shared.map(Cow::Borrowed));
        fn rank(slice: &ResourceSlice) -> [&Text; 3] {
            [&slice.spec.driver, &slice.spec.pool.name, &slice.meta.name]
        }
        slices.sort_by(|a, b| rank(a).cmp(&rank(b)));
        Self {
            snapshot,
            site,
            slices,
        }
    }

    pub(super) fn offered(
        &self,
        is_taken: impl Fn(&ResourceSlice, &DeviceId) -> bool,
    ) -> Vec<Offered<'_>> {
        let is_reached = |device: &Device| {
            device.all_nodes
                || device.node_name == self.site.name
                || (device.node_selector.as_ref()).is_some_and(|it| self.site.matches(it))
        };
        let taint_rules = Vec::from_iter(self.snapshot.all::<DeviceTaintRule>());
        let mut offered = Vec::new();
        for slice in &self.slices {
            let is_pool_incomplete = self.snapshot.devices().is_pool_incomplete(slice);
            let devices = slice.spec.devices.iter();
            let devices =
                devices.filter(|it| !slice.spec.per_device_node_selection || is_reached(it));
            offered.extend(devices.map(|device| Offered {
                slice,
                device,
                is_taken: is_taken(slice, &slice.id_of(device)),
                is_pool_incomplete,
                taint_rules: Vec::from_iter(
                    (taint_rules.iter().copied()).filter(|rule| rule.selects(slice, device)),
                ),
            }));
        }
        offered
    }
}

impl Offered<'_> {
    pub(super) fn attribute(&self, name: &str) -> Option<&Shared<Attribute>> {
        self.device.attribute(&self.slice.spec.driver, name)
    }

    /// Whether a claim that has it can be used on one node only.
    pub(super) fn is_local(&self) -> bool {
        let (slice, device) = (&self.slice.spec, self.device);
        !slice.node_name.is_empty() || !device.node_name.is_empty() || device.binds_to_node
    }

    pub(super) fn node_selector(&self) -> Option<&NodeSelector> {
        (self.device.node_selector.as_deref()).or(self.slice.spec.node_selector.as_deref())
    }

    /// Whether the request surely cannot have it, whatever its selectors say.
    pub(super) fn is_closed_to(&self, request: &ExactRequest) -> bool {
        self.is_taken && !request.admin_access && !self.device.allow_multiple_allocations
    }

    pub(super) fn rule_that_repels(&self, request: &ExactRequest) -> Option<&DeviceTaintRule> {
        (self.taint_rules.iter().copied()).find(|rule| repels(&rule.spec.taint, request))
    }

    /// By the selectors of the request's class, and then by its own.
    pub(super) fn selection(
        &self,
        demand: &Demand,
        request: &ExactRequest,
        selectors: &Selectors,
    ) -> Selection {
        let select = |list| selectors.select(list, &self.slice.spec.driver, self.device);
        match demand.class_selectors(request).map_or(Ok(false), select) {
            Ok(true) => select(&request.selectors),
            Err(Trouble::Unknown(_)) if select(&request.selectors) == Ok(false) => Ok(false),
            of_class => of_class,
        }
    }

    pub(super) fn suitability(
        &self,
        demand: &Demand,
        request: &ExactRequest,
        selectors: &Selectors,
    ) -> Suitability {
        let (slice, device) = (&self.slice.spec, self.device);
        let is_tainted = device.taints.iter().any(|taint| repels(taint, request))
            || self.rule_that_repels(request).is_some();
        let mut unknown = (slice.unknown_fields.iter())
            .chain(device.unknown_fields.iter())
            .peekable();
        match self.selection(demand, request, selectors) {
            Ok(false) | Err(Trouble::Fails(_)) => Suitability::Unselected,
            _ if is_tainted || self.is_closed_to(request) => Suitability::Unavailable,
            Err(Trouble::Unknown(why)) => {
                Suitability::Doubtful(format!("a selector cannot be evaluated, because {why}"))
            }
            Ok(true) if self.is_taken && !request.admin_access => Suitability::Doubtful(
                "other claims share the device, and what is left of its capacity is not modelled"
                    .to_owned(),
            ),
            Ok(true) if unknown.peek().is_some() => Suitability::Doubtful(format!(
                "the device has {}, which this forecast does not model",
                some_of(unknown)
            )),
            Ok(true) if self.is_pool_incomplete => Suitability::Doubtful(format!(
                "driver {} has not published the whole of pool {}",
                slice.driver, slice.pool.name
            )),
            Ok(true) => Suitability::Suits,
        }
    }
}

fn repels(taint: &Taint, request: &ExactRequest) -> bool {
    matches!(taint.effect.as_str(), "NoSchedule" | "NoExecute")
        && !request.tolerations.iter().any(|it| it.tolerates(taint))
}
