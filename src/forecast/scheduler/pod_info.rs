//! What the scheduler works out once for each distinct pod spec.

use std::collections::BTreeSet;

use crate::cluster::{List, PodSpec, Port, Shared, Text};
use crate::forecast::resource_requests::{Side, total};

/// A resource's index in the tables of allocatable and free amounts.
pub(super) type Column = usize;

/// What a pod takes up on a node.
pub(in crate::forecast) struct PodInfo {
    pub(in crate::forecast) spec: Shared<PodSpec>,
    /// Every request above zero, and one of `pods`. Many specs ask for the same, and share the list.
    pub(super) amounts: List<Amount>,
    pub(super) host_ports: Vec<Port>,
    pub(super) priority: i32,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Amount {
    pub(super) resource: Text,
    pub(super) column: Column,
    pub(super) units: i64,
}

/// Far above any node's room, and small enough that a node's worth of pods cannot overflow.
const MOST_UNITS: i64 = 1 << 50;

impl PodInfo {
    pub(super) fn new(spec: &Shared<PodSpec>, column_of: impl Fn(&str) -> Column) -> Self {
        let lists = spec.all_resources().map(|resources| &resources.requests);
        let entries = lists.chain([&spec.overhead]).flat_map(|list| list.iter());
        let names = BTreeSet::from_iter(entries.map(|(name, _)| name));
        let requested = names
            .into_iter()
            .map(|name| (name.clone(), total(spec, name, Side::Requests).units(name)));
        let amounts = requested
            .chain([(Text::new_static("pods"), 1)])
            .filter(|(_, units)| *units > 0)
            .map(|(resource, units)| Amount {
                column: column_of(&resource),
                resource,
                units: units.min(MOST_UNITS),
            });
        Self {
            spec: spec.clone(),
            amounts: amounts.collect(),
            host_ports: host_ports(spec),
            priority: spec.priority.unwrap_or(0),
        }
    }

    pub(super) fn units(&self, column: Column) -> i64 {
        self.amounts
            .iter()
            .find(|amount| amount.column == column)
            .map_or(0, |amount| amount.units)
    }
}

/// Of containers and sidecars: a plain init container holds none while the pod runs.
fn host_ports(spec: &PodSpec) -> Vec<Port> {
    let sidecars = spec.init_containers.iter().filter(|c| c.is_sidecar());
    let ports = sidecars.chain(&spec.containers).flat_map(|c| &c.ports);
    ports.filter(|port| port.host_port > 0).cloned().collect()
}
