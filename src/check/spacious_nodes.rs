//! Made-up nodes that have room for anything, and suit every pod.

use std::{collections::BTreeSet, sync::Arc};

use super::meets_a_drain;
use crate::cluster::{
    Cluster, Coverage, Kind, Labels, Meta, MetaOnly, Node, Object, Pod, PodSpec, Quantities,
    Quantity, Service, Shared, Snapshot, Text,
};

pub(super) const HOSTNAME: &str = "kubernetes.io/hostname";
/// Empty nodes for replacements. With only one, room would count as scarce. No real node has a
/// space in its name.
pub(super) const SPARES: [&str; 2] = ["a spare node", "another spare node"];
const PLENTY: i64 = 1 << 50;

/// The kinds that only tell where a pod can run.
const PLACEMENT: [Kind; 15] = [
    Kind::Node,
    Kind::PersistentVolume,
    Kind::PersistentVolumeClaim,
    Kind::StorageClass,
    Kind::CSINode,
    Kind::VolumeAttachment,
    Kind::CSIDriver,
    Kind::CSIStorageCapacity,
    Kind::ResourceSlice,
    Kind::DeviceClass,
    Kind::DeviceTaintRule,
    Kind::ResourceClaim,
    Kind::ResourceClaimTemplate,
    Kind::PriorityClass,
    Kind::RuntimeClass,
];

/// The pods as they are and where they are, for when their nodes could not be read.
pub(super) fn with_running_pods(mut cluster: Cluster) -> Snapshot {
    let kinds = Kind::WORKLOADS.into_iter().chain([Kind::Pod]);
    let objects = Vec::from_iter(kinds.flat_map(|kind| cluster.objects(kind)).cloned());
    for object in objects {
        cluster.insert(with_spec(object, anywhere));
    }
    with_nodes(cluster)
}

/// The spec without what some node could satisfy. What keeps it to one node, or from the node
/// that it leaves, stays.
pub(super) fn anywhere(spec: &PodSpec) -> PodSpec {
    let mut free = spec.clone();
    let pin = only_hostname(spec).map(|name| (HOSTNAME.into(), name.clone()));
    free.node_selector = pin.into_iter().collect();
    free.affinity = spec.affinity.as_ref().map(|affinity| {
        let mut affinity = (**affinity).clone();
        affinity.node_affinity = Default::default();
        affinity.pod_affinity = Default::default();
        Shared::new(affinity)
    });
    free.topology_spread_constraints = Default::default();
    (free.volumes).retain(|volume| volume.claim_name().is_none() && volume.ephemeral.is_none());
    free.resource_claims = Default::default();
    free.priority_class_name = Text::default();
    free.runtime_class_name = Text::default();
    free
}

/// The one node that its selector or its affinity allows.
pub(super) fn only_hostname(spec: &PodSpec) -> Option<&Text> {
    let required = spec.required_nodes().into_iter();
    let mut anchors = (spec.node_selector.anchors()).chain(required.flat_map(|it| it.anchors()));
    anchors.find_map(|(key, values)| match values {
        [only] if key == HOSTNAME => Some(only),
        _ => None,
    })
}

/// Changes the spec of a pod, or of the pods that a controller makes, which get no claims.
pub(super) fn with_spec(mut object: Object, change: impl Fn(&PodSpec) -> PodSpec) -> Object {
    let spec = match &mut object {
        Object::Pod(pod) => &mut Arc::make_mut(pod).spec,
        Object::ReplicaSet(set) | Object::ReplicationController(set) => {
            &mut Arc::make_mut(set).spec.template.spec
        }
        Object::StatefulSet(set) => {
            let set = Arc::make_mut(set);
            set.spec.volume_claim_templates.clear();
            &mut set.spec.template.spec
        }
        Object::Job(job) => &mut Arc::make_mut(job).spec.template.spec,
        _ => return object,
    };
    *spec = Shared::new(change(spec));
    object
}

/// Gives the pods the nodes and namespaces that they name, and spare nodes.
pub(super) fn with_nodes(mut cluster: Cluster) -> Snapshot {
    PLACEMENT.into_iter().for_each(|kind| cluster.clear(kind));
    let allocatable = plenty_of_everything(&cluster);
    let pods = || cluster.all::<Pod>().filter(|pod| meets_a_drain(pod));
    let names = BTreeSet::from_iter(
        pods()
            .map(|pod| pod.node.clone())
            .chain(SPARES.map(Text::from)),
    );
    let namespaces = BTreeSet::from_iter(pods().map(|pod| pod.meta.namespace.clone()));
    for name in names {
        let mut node = Node::default();
        node.meta.labels = Labels::from_iter([(HOSTNAME.into(), name.clone())]);
        node.meta.name = name;
        node.status.allocatable = allocatable.clone();
        node.set_readiness("True");
        cluster.insert(Object::Node(Arc::new(node)));
    }
    for name in namespaces {
        let known = cluster.object(Kind::Namespace, "", &name).map(Object::meta);
        let mut meta: Meta = known.cloned().unwrap_or_default();
        meta.labels = (meta.labels).with([("kubernetes.io/metadata.name".into(), name.clone())]);
        meta.name = name;
        cluster.insert(Object::Namespace(Arc::new(MetaOnly { meta })));
    }
    cluster.set_coverage(Kind::Namespace, Coverage::Complete);
    forget_services_of_other_pods(&mut cluster);
    cluster.snapshot()
}

fn plenty_of_everything(cluster: &Cluster) -> Quantities {
    let containers = (cluster.all::<Pod>()).flat_map(|pod| pod.spec.all_containers());
    let asked = containers.flat_map(|it| it.resources.requests.iter().chain(&*it.resources.limits));
    let usual = ["cpu", "memory", "ephemeral-storage", "pods"];
    let names = BTreeSet::from_iter(asked.map(|(name, _)| name.as_str()).chain(usual));
    let plenty = |name: &str| (name.into(), Quantity::from_units(PLENTY, name));
    names.into_iter().map(plenty).collect()
}

/// A webhook whose pods are not in the input must not be taken to be down.
fn forget_services_of_other_pods(cluster: &mut Cluster) {
    let has_no_pods = |service: &&Service| {
        let mut pods = cluster.all_in::<Pod>(&service.meta.namespace);
        !pods.any(|pod| pod.meta.labels.includes(&service.spec.selector))
    };
    let services = cluster.all::<Service>().filter(has_no_pods);
    for key in Vec::from_iter(services.map(|service| service.meta.key())) {
        cluster.remove(Kind::Service, &key);
    }
    cluster.set_coverage(Kind::Service, Coverage::Unseen);
}
