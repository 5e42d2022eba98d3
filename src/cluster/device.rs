//! Dynamic Resource Allocation: the devices that drivers publish, and the claims on them.

use smol_str::format_smolstr;

use super::{
    Meta, NodeSelector, NodeSelectorTerm, Quantity, Requirement, Shared, Taint, Text, Toleration,
    Uid,
    shared::{List, Map},
};

fields! {
    struct ResourceSlice: Meta {
        spec: SliceSpec,
    }

    #[serde(remote = "Self")]
    struct SliceSpec {
        unknown_fields: List<Text>,
        driver: Text,
        pool: Pool,
        node_name: Text,
        node_selector: Option<Shared<NodeSelector>>,
        all_nodes: bool,
        per_device_node_selection: bool,
        devices: Vec<Device>,
    }

    struct Pool {
        name: Text,
        generation: i64,
        resource_slice_count: i64,
    }

    #[serde(remote = "Self")]
    struct Device {
        unknown_fields: List<Text>,
        name: Text,
        attributes: Attributes,
        capacity: Capacities,
        node_name: Text,
        node_selector: Option<Shared<NodeSelector>>,
        all_nodes: bool,
        taints: List<Taint>,
        binds_to_node: bool,
        allow_multiple_allocations: bool,
    }

    /// One with none of these fields has a value of a type that is not read, such as a list.
    struct Attribute {
        bool: Option<bool>,
        int: Option<i64>,
        string: Option<Text>,
        version: Option<Text>,
    }

    struct DeviceCapacity {
        value: Quantity,
    }

    struct DeviceClass: Meta {
        spec: DeviceClassSpec,
    }

    struct DeviceClassSpec {
        selectors: List<DeviceSelector>,
        extended_resource_name: Text,
    }

    struct DeviceSelector {
        cel: CelSelector,
    }

    struct CelSelector {
        expression: Text,
    }

    struct DeviceTaintRule: Meta {
        spec: DeviceTaintRuleSpec,
    }

    struct DeviceTaintRuleSpec {
        device_selector: DeviceTaintSelector,
        taint: Taint,
    }

    struct DeviceTaintSelector {
        driver: Text,
        pool: Text,
        device: Text,
    }

    struct ResourceClaim: Meta {
        spec: ResourceClaimSpec,
        status: ResourceClaimStatus,
    }

    struct ResourceClaimTemplate: Meta {
        spec: ResourceClaimTemplateSpec,
    }

    struct ResourceClaimTemplateSpec {
        spec: ResourceClaimSpec,
    }

    struct ResourceClaimSpec {
        devices: Shared<DeviceClaim>,
    }

    #[serde(remote = "Self")]
    struct DeviceClaim {
        unknown_fields: List<Text>,
        requests: Vec<DeviceRequest>,
        constraints: Vec<DeviceConstraint>,
    }

    #[serde(remote = "Self")]
    struct DeviceRequest {
        unknown_fields: List<Text>,
        name: Text,
        exactly: Option<ExactRequest>,
        first_available: Vec<ExactRequest>,
    }

    /// A request's `exactly`, or one of its subrequests. Only those have a name.
    #[serde(remote = "Self")]
    struct ExactRequest {
        unknown_fields: List<Text>,
        name: Text,
        device_class_name: Text,
        selectors: List<DeviceSelector>,
        allocation_mode: Text,
        count: i64,
        admin_access: bool,
        tolerations: List<Toleration>,
    }

    #[serde(remote = "Self")]
    struct DeviceConstraint {
        unknown_fields: List<Text>,
        requests: Vec<Text>,
        match_attribute: Text,
        distinct_attribute: Text,
    }

    struct ResourceClaimStatus {
        allocation: Option<Allocation>,
        reserved_for: Vec<Consumer>,
    }

    struct Allocation {
        devices: AllocatedDevices,
        /// Without one, every node reaches the devices.
        node_selector: Option<Shared<NodeSelector>>,
    }

    struct AllocatedDevices {
        results: Vec<AllocatedDevice>,
    }

    struct AllocatedDevice {
        driver: Text,
        pool: Text,
        device: Text,
        admin_access: bool,
    }

    struct Consumer {
        resource: Text,
        name: Text,
        uid: Uid,
    }
}

// A device's `consumesCounters` and `bindingConditions` and a request's `capacity` are not modelled,
// and so are kept as unknown fields.
keep_unknown_fields! {
    // Counters bear only on the devices that consume them.
    SliceSpec skips ["sharedCounters"];
    Device skips [];
    DeviceClaim skips ["config"];
    DeviceRequest skips [];
    ExactRequest skips [];
    DeviceConstraint skips [];
}

pub(crate) type Attributes = Map<Shared<Attribute>>;
pub(crate) type Capacities = Map<DeviceCapacity>;

/// A device's driver, pool and name.
pub(crate) type DeviceId = [Text; 3];

/// What an object that is local to one node is called on a twin of that node.
pub(crate) fn name_on_twin(name: &str, twin: &str) -> Text {
    format_smolstr!("{name}@{twin}")
}

impl ResourceSlice {
    pub(crate) fn id_of(&self, device: &Device) -> DeviceId {
        [&self.spec.driver, &self.spec.pool.name, &device.name].map(Text::clone)
    }
}

impl Device {
    /// By its full name. One in the driver's own domain may be listed without that.
    pub(crate) fn attribute(&self, driver: &str, name: &str) -> Option<&Shared<Attribute>> {
        let short = || {
            self.attributes
                .get(name.strip_prefix(driver)?.strip_prefix('/')?)
        };
        self.attributes.get(name).or_else(short)
    }
}

impl DeviceClass {
    /// The extended resources by which a container can ask for its devices.
    pub(crate) fn resource_names(&self) -> impl Iterator<Item = Text> {
        let implicit = format_smolstr!("deviceclass.resource.kubernetes.io/{}", self.meta.name);
        let names = [implicit, self.spec.extended_resource_name.clone()];
        names.into_iter().filter(|name| !name.is_empty())
    }
}

impl DeviceTaintRule {
    /// As in the scheduler's tracker of slices, where a rule without a selector taints every device.
    pub(crate) fn selects(&self, slice: &ResourceSlice, device: &Device) -> bool {
        let selector = &self.spec.device_selector;
        let allows = |wanted: &Text, name: &Text| wanted.is_empty() || wanted == name;
        allows(&selector.driver, &slice.spec.driver)
            && allows(&selector.pool, &slice.spec.pool.name)
            && allows(&selector.device, &device.name)
    }
}

impl DeviceRequest {
    /// The ways in which it can be met, the preferred one first.
    pub(crate) fn alternatives(&self) -> impl Iterator<Item = &ExactRequest> {
        self.exactly.iter().chain(&self.first_available)
    }
}

impl ExactRequest {
    /// `None` if it asks for all the devices that it selects.
    pub(crate) fn exact_count(&self) -> Option<usize> {
        (self.allocation_mode != "All").then_some(self.count.max(1) as usize)
    }
}

impl ResourceClaim {
    /// Those that it is reserved for, or else the pod that it was made for.
    pub(crate) fn consumers(&self) -> impl Iterator<Item = Consumer> {
        let reserved = &self.status.reserved_for;
        let owner = self.meta.controller().filter(|_| self.belongs_to_pod());
        let owner = owner.filter(|_| reserved.is_empty());
        (reserved.iter().cloned()).chain(owner.map(|pod| Consumer::pod(&pod.name, &pod.uid)))
    }

    /// Whether it was made for one pod, and is deleted with it.
    pub(crate) fn belongs_to_pod(&self) -> bool {
        (self.meta.controller()).is_some_and(|owner| owner.kind == "Pod")
    }
}

impl Consumer {
    pub(crate) fn pod(name: &Text, uid: &Uid) -> Self {
        Self {
            resource: Text::new_static("pods"),
            name: name.clone(),
            uid: uid.clone(),
        }
    }

    pub(crate) fn is_pod(&self) -> bool {
        self.resource == "pods"
    }

    /// Whether it is the pod with that metadata, and not an earlier one of its name.
    pub(crate) fn is(&self, pod: &Meta) -> bool {
        self.is_pod() && self.name == pod.name && (self.uid == pod.uid || self.uid == Uid::Absent)
    }
}

impl Allocation {
    /// The devices that no other claim can get. Admin access takes none.
    pub(crate) fn taken_devices(&self) -> impl Iterator<Item = DeviceId> {
        let taken = self.devices.results.iter().filter(|it| !it.admin_access);
        taken.map(|it| [&it.driver, &it.pool, &it.device].map(Text::clone))
    }

    /// The one node that reaches the devices, if it is named.
    pub(crate) fn sole_node(&self) -> Option<&Text> {
        let term = self.node_selector.as_ref()?.node_selector_terms.first()?;
        let field = term.match_fields.iter().find(|it| it.operator == "In")?;
        field.values.first()
    }

    pub(crate) fn keep_to_node(&mut self, name: &Text) {
        let term = NodeSelectorTerm {
            match_fields: vec![Requirement {
                key: "metadata.name".into(),
                operator: "In".into(),
                values: vec![name.clone()],
            }],
            ..NodeSelectorTerm::default()
        };
        self.node_selector = Some(Shared::new(NodeSelector {
            node_selector_terms: vec![term],
        }));
    }
}
