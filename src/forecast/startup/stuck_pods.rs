//! A node that is Ready and yet starts no pod, as when its network plugin has run out of addresses.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
};

use super::{Arrival, Force, NodeList, Obstacle, image};
use crate::api::Reason;
use crate::cluster::{Health, Node, NodeId, Pod, PodSpec, Shared};
use crate::forecast::{context::Context, eviction::termination, memo::Memo, owners};
use crate::wording::{counted, node_word, some_of};

/// A pod that has not started after this long is stuck.
const STUCK_SECONDS: i64 = 300;
/// Longer than it takes to pull most images, and to attach a volume that another node holds.
const SURELY_STUCK_SECONDS: i64 = 420;
/// One workload may be stuck for reasons of its own. This many are a pattern.
const CONVINCING_WORKLOADS: usize = 3;
/// The ends of the STATUS of a pod whose container the runtime refuses.
const RUNTIME_ERRORS: [&str; 2] = ["CreateContainerError", "RunContainerError"];
/// Where a network plugin puts its configuration on the host.
const CNI_FOLDER: &str = "/etc/cni";

#[derive(Default)]
pub(super) struct Cache<'a> {
    by_node: OnceCell<BTreeMap<NodeId, Vec<&'a Pod>>>,
    suspects: Memo<Shared<PodSpec>, NodeList>,
}

/// The stuck pods of each node that has enough of them to matter.
fn by_node<'r, 'a>(arrival: &Arrival<'r, 'a>) -> &'r BTreeMap<NodeId, Vec<&'a Pod>> {
    arrival.cache.stuck_pods.by_node.get_or_init(|| {
        let (context, mut stuck) = (arrival.context, BTreeMap::<_, Vec<_>>::new());
        for &id in context.snapshot.unready_pods() {
            let pod = context.pod(id);
            let is_refused = RUNTIME_ERRORS
                .iter()
                .any(|it| pod.state.column.ends_with(it));
            if (pod.state.is_being_created || is_refused || image::fails_only_there(arrival, pod))
                && has_waited(context, pod, STUCK_SECONDS)
                && termination::has_live_kubelet(context, pod)
                && let Some(node) = context.snapshot.node_id(&pod.node)
            {
                stuck.entry(node).or_default().push(pod);
            }
        }
        let nodes = context.snapshot.nodes();
        stuck.retain(|&id, pods| pods.len() > 1 || failing_network(context, &nodes[id]).is_some());
        stuck
    })
}

fn has_waited(context: &Context, pod: &Pod, seconds: i64) -> bool {
    let is_old = |created| context.observed_at().seconds_since(created) > seconds;
    pod.meta.creation_timestamp.is_some_and(is_old)
}

/// The node's network plugin, if it fails.
fn failing_network<'a>(context: &Context<'a>, node: &Node) -> Option<&'a Pod> {
    context.pods_on(node).find(|pod| {
        let mut folders = pod
            .spec
            .volumes
            .iter()
            .filter_map(|it| it.host_path.as_ref());
        pod.state.health == Health::Failing
            && pod.is_active()
            && pod.belongs_to_node()
            && folders.any(|folder| folder.path.contains(CNI_FOLDER))
    })
}

/// Whether a pod like `other` needs all that one like `spec` does: the pod network, and volumes.
fn needs_as_much(other: &PodSpec, spec: &PodSpec) -> bool {
    let has_claim = |spec: &PodSpec| {
        let mut volumes = spec.volumes.iter();
        volumes.any(|volume| volume.claim_name().is_some() || volume.ephemeral.is_some())
    };
    (spec.host_network || !other.host_network) && (has_claim(other) || !has_claim(spec))
}

/// The stuck pods that need no more than this one, and since which no such pod has started.
fn witnesses<'a>(context: &Context<'a>, spec: &PodSpec, stuck: &[&'a Pod]) -> Vec<&'a Pod> {
    let node = stuck.first().and_then(|pod| context.node_of(pod));
    let neighbours = node.into_iter().flat_map(|node| context.pods_on(node));
    // A container that the runtime refuses is restarted, and so looks as if it had run.
    let has_run = |pod: &Pod| pod.has_started() && !stuck.iter().any(|it| std::ptr::eq(*it, pod));
    let started = neighbours.filter(|pod| has_run(pod) || pod.state.phase == "Succeeded");
    let started = Vec::from_iter(started);
    let is_outdated = |pod: &Pod| {
        (started.iter()).any(|later| {
            pod.meta.is_older_than(&later.meta) && needs_as_much(&later.spec, &pod.spec)
        })
    };
    let telling = |pod: &&Pod| needs_as_much(spec, &pod.spec) && !is_outdated(pod);
    stuck.iter().copied().filter(telling).collect()
}

pub(super) fn suspects(arrival: &Arrival) -> Option<NodeList> {
    let (nodes, stuck) = (arrival.context.snapshot.nodes(), by_node(arrival));
    let is_suspect = |&id: &NodeId| obstacle(arrival, &nodes[id]).is_some();
    let find = || stuck.keys().copied().filter(is_suspect).collect();
    let known = &arrival.cache.stuck_pods.suspects;
    (!stuck.is_empty()).then(|| known.get_or(arrival.pod.shared_spec().clone(), find))
}

pub(super) fn obstacle(arrival: &Arrival, node: &Node) -> Option<Obstacle> {
    let (context, name) = (arrival.context, &node.meta.name);
    let all_stuck = Some(by_node(arrival)).filter(|all| !all.is_empty())?;
    let stuck = all_stuck.get(&context.snapshot.node_id(name)?)?;
    let mut pods = witnesses(context, arrival.pod.spec(), stuck);
    pods.retain(|pod| pod.state.missing_images.is_empty() || image::must_pull(arrival, node));
    // Workloads that all fail to pull one image tell of that image, and not of the node.
    let mut images = BTreeSet::new();
    pods.retain(|pod| (pod.state.missing_images.first()).is_none_or(|it| images.insert(*it)));
    let count = |counts: &dyn Fn(&Pod) -> bool| {
        let counted = pods.iter().filter(|pod| counts(pod));
        BTreeSet::from_iter(counted.map(|pod| owners::workload_of(context.snapshot, pod))).len()
    };
    // A pod whose STATUS is still Pending has no word from its kubelet.
    let is_nodes_fault = |pod: &Pod| {
        pod.state.is_being_created
            && !pod.state.may_await_config
            && pod.state.column != "Pending"
            && has_waited(context, pod, SURELY_STUCK_SECONDS)
    };
    let awaits_network = |pod: &&Pod| pod.state.is_being_created && !pod.spec.host_network;
    let network = failing_network(context, node).filter(|_| pods.iter().any(awaits_network));
    let workloads = count(&|_| true);
    let force = if count(&is_nodes_fault) >= CONVINCING_WORKLOADS {
        Force::Stops
    } else if workloads >= CONVINCING_WORKLOADS
        || count(&|pod| pod.state.is_being_created) > 1
        || network.is_some()
    {
        Force::MayStop
    } else {
        return None;
    };
    let mut why = format!(
        "where the pods of {} are stuck in {}, and none like them has started since: {}",
        counted(workloads, "workload"),
        some_of(BTreeSet::from_iter(
            pods.iter().map(|pod| &pod.state.column)
        )),
        some_of(pods.iter().map(|pod| &pod.meta))
    );
    if let Some(plugin) = network {
        let (name, state) = (&plugin.meta, plugin.unready_state());
        why = format!("{why}. Its network plugin, pod {name}, is {state}");
    }
    let remedy = format!(
        "Read those pods' events, and repair {name} or run kubectl cordon {} first.",
        node_word(name)
    );
    let reason = Reason::NodeStartsNoPods;
    Some(Obstacle::new(reason, force, node, why, remedy))
}
