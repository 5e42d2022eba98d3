//! Volumes, claims, classes and attachments.

use super::{
    Meta, NodeSelector, Quantities, Quantity, Selector, Shared, Text, annotation, fields::Present,
    shared::List,
};

fields! {
    /// A PersistentVolumeClaim.
    struct Claim: Meta {
        spec: ClaimSpec,
        status: PhaseOnly,
    }

    struct ClaimSpec {
        volume_name: Text,
        storage_class_name: Option<Text>,
        volume_attributes_class_name: Text,
        access_modes: List<Text>,
        volume_mode: Text,
        resources: StorageRequests,
        selector: Option<Shared<Selector>>,
    }

    struct StorageRequests {
        requests: Quantities,
    }

    struct PhaseOnly {
        phase: Text,
    }

    struct PersistentVolume: Meta {
        spec: VolumeSpec,
        status: PhaseOnly,
    }

    struct VolumeSpec {
        storage_class_name: Text,
        volume_attributes_class_name: Text,
        access_modes: List<Text>,
        volume_mode: Text,
        capacity: Quantities,
        claim_ref: Option<ClaimRef>,
        node_affinity: VolumeAffinity,
        csi: Option<CsiSource>,
        aws_elastic_block_store: Option<Present>,
        gce_persistent_disk: Option<Present>,
        azure_disk: Option<Present>,
        cinder: Option<Present>,
        host_path: Option<Present>,
        nfs: super::server_address::ServerAddress,
        iscsi: super::server_address::ServerAddress,
    }

    struct ClaimRef {
        namespace: Text,
        name: Text,
    }

    struct VolumeAffinity {
        required: Option<Shared<NodeSelector>>,
    }

    struct CsiSource {
        driver: Text,
        volume_handle: Text,
        volume_attributes: super::server_address::ServerAddress,
    }

    struct StorageClass: Meta {
        provisioner: Text,
        volume_binding_mode: Text,
        reclaim_policy: Text,
        allowed_topologies: Vec<Topology>,
    }

    struct Topology {
        match_label_expressions: Vec<TopologyLabel>,
    }

    struct TopologyLabel {
        key: Text,
        values: Vec<Text>,
    }

    struct CsiNode: Meta {
        spec: CsiNodeSpec,
    }

    struct CsiNodeSpec {
        drivers: List<NodeDriver>,
    }

    struct NodeDriver {
        name: Text,
        allocatable: AttachLimit,
    }

    struct AttachLimit {
        count: Option<i32>,
    }

    struct CsiDriver: Meta {
        spec: CsiDriverSpec,
    }

    struct CsiDriverSpec {
        storage_capacity: bool,
        prevent_pod_scheduling_if_missing: bool,
    }

    /// A CSIStorageCapacity.
    struct StorageCapacity: Meta {
        storage_class_name: Text,
        node_topology: Option<Shared<Selector>>,
        capacity: Option<Quantity>,
        maximum_volume_size: Option<Quantity>,
    }

    struct VolumeAttachment: Meta {
        spec: AttachmentSpec,
    }

    struct AttachmentSpec {
        attacher: Text,
        node_name: Text,
        source: AttachmentSource,
    }

    struct AttachmentSource {
        persistent_volume_name: Text,
    }
}

impl Claim {
    /// Those that may keep it once no pod uses it.
    pub(crate) fn foreign_finalizers(&self) -> impl Iterator<Item = &Text> {
        (self.meta.finalizers.iter()).filter(|name| *name != "kubernetes.io/pvc-protection")
    }

    /// The volume's name, once the binding is complete.
    pub(crate) fn bound_volume(&self) -> Option<&Text> {
        let complete = self.meta.annotations.has(annotation::BIND_COMPLETED);
        Some(&self.spec.volume_name).filter(|name| complete && !name.is_empty())
    }
}

impl ClaimSpec {
    pub(crate) fn has_mode(&self, mode: &str) -> bool {
        self.access_modes.iter().any(|listed| listed == mode)
    }
}

impl StorageCapacity {
    /// The scheduler prefers `maximumVolumeSize`, and takes an object with neither field to be full.
    pub(crate) fn largest_volume(&self) -> Quantity {
        self.maximum_volume_size
            .or(self.capacity)
            .unwrap_or_default()
    }

    /// As its driver publishes it once so much more is in use, or less if that is negative.
    pub(crate) fn less(&self, used: Quantity) -> Self {
        let left = self.capacity.map(|capacity| capacity - used);
        let largest = match self.maximum_volume_size.zip(self.capacity) {
            Some((largest, capacity)) if largest == capacity => left,
            Some((largest, capacity)) if largest < capacity => Some(largest.min(capacity - used)),
            _ => self.maximum_volume_size,
        };
        Self {
            capacity: left,
            maximum_volume_size: largest,
            ..self.clone()
        }
    }
}

impl PersistentVolume {
    pub(crate) fn required_nodes(&self) -> Option<&NodeSelector> {
        self.spec.node_affinity.required.as_deref()
    }

    pub(crate) fn class(&self) -> &Text {
        (self.meta.annotations.get(annotation::BETA_CLASS)).unwrap_or(&self.spec.storage_class_name)
    }

    /// What its driver knows it by. Several PersistentVolumes may name one volume.
    pub(crate) fn handle(&self) -> &Text {
        let handle = self.spec.csi.as_ref().map(|csi| &csi.volume_handle);
        handle
            .filter(|handle| !handle.is_empty())
            .unwrap_or(&self.meta.name)
    }

    /// The CSI driver that attaches it, directly or by migration from an in-tree plugin.
    pub(crate) fn driver(&self) -> Option<&str> {
        let spec = &self.spec;
        let migrated = [
            (&spec.aws_elastic_block_store, "ebs.csi.aws.com"),
            (&spec.gce_persistent_disk, "pd.csi.storage.gke.io"),
            (&spec.azure_disk, "disk.csi.azure.com"),
            (&spec.cinder, "cinder.csi.openstack.org"),
        ];
        let in_tree = migrated
            .into_iter()
            .find_map(|(source, driver)| source.as_ref().map(|_| driver));
        spec.csi.as_ref().map(|csi| csi.driver.as_str()).or(in_tree)
    }
}
