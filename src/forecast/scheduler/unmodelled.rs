//! What bears on scheduling and is not modelled. Each lowers confidence.

use super::{
    new_pod::{FARGATE, NewPod},
    nodes::NodeTable,
    unknown_fields,
};
use crate::api::Reason;
use crate::cluster::{Kind, Node, NodePool, PodSpec, Quantity, Snapshot};
use crate::forecast::{autoscalers, context::Context, notes::Notes};
use crate::wording::some_of;

const KARPENTER: &str = "Karpenter";
const CLUSTER_AUTOSCALER: &str = "The cluster autoscaler";
/// The labels of the pools that a cloud manages, which Karpenter never gives a node.
const MANAGED_POOLS: [&str; 4] = [
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
];

pub(in crate::forecast) fn explain(spec: &PodSpec, notes: &mut Notes) {
    unknown_fields::explain(spec, notes);
    if spec.scheduler_name == FARGATE {
        notes.add_uncertain(
            Reason::AutoscalerMayAddNode,
            "Fargate is taken to start a node for the replacement.",
            "Check that a Fargate profile still selects the pod.",
        );
    } else if let Some(name) = spec.other_scheduler() {
        notes.add_uncertain(
            Reason::OtherScheduler,
            format!(
                "Scheduler {name} places the replacement. This forecast uses the default \
                 scheduler's rules."
            ),
            format!("Check that {name} is running and would place it."),
        );
    }
    if !spec.scheduling_gates.is_empty() {
        let message = format!(
            "The replacement is not scheduled until gate {} is removed.",
            some_of(spec.scheduling_gates.iter().map(|gate| &gate.name))
        );
        notes.doubt(Reason::SchedulingGates, message);
    }
    if let Some(feature) = declared_feature(spec) {
        notes.add_uncertain(
            Reason::UnknownField,
            format!(
                "The replacement needs a node that declares {feature}, which this forecast does \
                 not model."
            ),
            "Check status.declaredFeatures of the other nodes.",
        );
    }
    let terms = spec.all_affinity_terms();
    let mut selectors = terms.filter_map(|term| term.namespace_selector.as_ref());
    if selectors.any(|selector| !selector.is_empty()) {
        notes.missed(Kind::Namespace);
    }
}

/// What the NodeDeclaredFeatures filter asks of a node. No pod of 1.34 can need either.
fn declared_feature(spec: &PodSpec) -> Option<&'static str> {
    let mut rules = spec
        .all_containers()
        .flat_map(|c| c.restart_policy_rules.iter());
    if rules.any(|rule| rule.action == "RestartAllContainers") {
        Some("RestartAllContainersOnContainerExits")
    } else {
        (spec.host_network && spec.host_users == Some(false))
            .then_some("UserNamespacesHostNetworkSupport")
    }
}

/// A pod runs with an extended resource that no node and no known DeviceClass offers, so something
/// else serves it. Takes that request out of the replacement.
pub(in crate::forecast) fn drop_resources_served_elsewhere(
    nodes: &NodeTable,
    spec: &mut PodSpec,
    running: &PodSpec,
    notes: &mut Notes,
) {
    let requests = running
        .all_containers()
        .flat_map(|c| c.resources.requests.iter());
    for (name, amount) in requests {
        if !name.contains('/') || *amount == Quantity::ZERO || nodes.lists(name) {
            continue;
        }
        for container in spec.all_containers_mut() {
            let requests = &mut container.resources.requests;
            let others = requests.iter().filter(|(own, _)| own != name);
            *requests = others.cloned().collect();
        }
        let message = format!(
            "It runs with {name}, which no node lists and no DeviceClass that was read serves. \
             Something else is taken to provide it."
        );
        notes.doubt(Reason::DeviceClaims, message);
    }
}

/// For a replacement that no node can take: there may be, or soon be, nodes that we do not see.
pub(super) fn explain_unseen_nodes(
    context: &Context,
    nodes: &NodeTable,
    pod: &NewPod,
    notes: &mut Notes,
) {
    let needs = |label: &str| {
        let mut anchors = super::node_affinity::anchors(pod.spec()).chain(pod.volumes.anchors());
        anchors.any(|(key, _)| key == label)
    };
    if needs(Node::HOSTNAME) {
        return;
    }
    // One whose settings were read has been asked already.
    let was_asked = |kind| autoscalers::may_add_nodes(context) && context.snapshot.count(kind) > 0;
    let serves = |autoscaler: &&&str| match **autoscaler {
        KARPENTER => !MANAGED_POOLS.into_iter().any(needs) && !was_asked(Kind::NodePool),
        _ => !needs(NodePool::LABEL) && !was_asked(Kind::ConfigMap),
    };
    let present = (nodes.autoscalers).get_or_init(|| autoscalers(context.snapshot));
    if let Some(autoscaler) = present.iter().find(serves) {
        let message = format!("{autoscaler} may add a node for the replacement.");
        notes.doubt(Reason::AutoscalerMayAddNode, message);
    }
    let unbound = context.snapshot.unbound_pods().iter();
    let mut pods = unbound.map(|&id| context.pod(id));
    if let Some(stray) = pods.find(|pod| pod.is_ready() && pod.is_active() && !pod.node.is_empty())
    {
        notes.add_uncertain(
            Reason::DataMissing,
            format!(
                "Pods run on nodes that were not read, such as {}, and one of those may have room.",
                stray.node
            ),
            "Include every node in the input.",
        );
    }
}

fn autoscalers(snapshot: &Snapshot) -> Vec<&'static str> {
    const BY_NODE_MARK: [(&str, &str); 6] = [
        (NodePool::LABEL, KARPENTER),
        ("karpenter.sh/provisioner-name", KARPENTER),
        ("DeletionCandidateOfClusterAutoscaler", CLUSTER_AUTOSCALER),
        ("ToBeDeletedByClusterAutoscaler", CLUSTER_AUTOSCALER),
        (
            "cloud.google.com/gke-nodepool",
            "GKE's autoscaler, if it is on,",
        ),
        (
            "kubernetes.azure.com/agentpool",
            "AKS's autoscaler, if it is on,",
        ),
    ];
    const BY_WORKLOAD_NAME: [(&str, &str); 2] = [
        ("karpenter", KARPENTER),
        ("cluster-autoscaler", CLUSTER_AUTOSCALER),
    ];
    let marked = |key| {
        let mut nodes = snapshot.nodes().iter();
        nodes.any(|node| node.meta.labels.has(key) || node.has_taint(key))
    };
    let runs = |name: &str| {
        let workloads = snapshot
            .objects(Kind::Deployment)
            .chain(snapshot.objects(Kind::Pod));
        workloads
            .map(|object| &object.meta().name)
            // An operator is installed whether or not it has been asked to run one.
            .any(|own| own.contains(name) && !own.contains("operator"))
    };
    let by_mark = BY_NODE_MARK.into_iter().filter(|(key, _)| marked(key));
    let by_name = BY_WORKLOAD_NAME.into_iter().filter(|(name, _)| runs(name));
    Vec::from_iter(by_mark.chain(by_name).map(|(_, autoscaler)| autoscaler))
}
