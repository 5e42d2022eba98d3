//! A node that is Ready and yet starts no pod, as when its network plugin has run out of addresses.

use std::collections::{BTreeMap, BTreeSet};

use super::{Arrival, Force, Obstacle};
use crate::api::Reason;
use crate::cluster::{Node, NodeId, Pod, PodSpec};
use crate::forecast::{context::Context, owners};
use crate::wording::{counted, node_word, some_of};

/// Longer than it takes to pull most images, and to attach a volume that another node holds.
const STUCK_SECONDS: i64 = 420;
/// One workload may be stuck for reasons of its own. Two make a doubt, and this many a pattern.
const CONVINCING_WORKLOADS: usize = 3;

/// The pods that have long been ContainerCreating, on each node that has several.
pub(super) type ByNode<'a> = BTreeMap<NodeId, Vec<&'a Pod>>;

fn by_node<'r, 'a>(arrival: &Arrival<'r, 'a>) -> &'r ByNode<'a> {
    arrival.cache.stuck_pods.get_or_init(|| {
        let (context, mut stuck) = (arrival.context, ByNode::new());
        for &id in context.snapshot.unready_pods() {
            let pod = context.pod(id);
            let is_old = |created| context.observed_at().seconds_since(created) > STUCK_SECONDS;
            if pod.state.is_being_created
                && pod.meta.creation_timestamp.is_some_and(is_old)
                && let Some(node) = context.snapshot.node_id(&pod.node)
            {
                stuck.entry(node).or_default().push(pod);
            }
        }
        stuck.retain(|_, pods| pods.len() > 1);
        stuck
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
    let started = neighbours.filter(|pod| pod.has_started() || pod.state.phase == "Succeeded");
    let started = Vec::from_iter(started);
    let is_outdated = |pod: &Pod| {
        (started.iter()).any(|later| {
            pod.meta.is_older_than(&later.meta) && needs_as_much(&later.spec, &pod.spec)
        })
    };
    let telling = |pod: &&Pod| needs_as_much(spec, &pod.spec) && !is_outdated(pod);
    stuck.iter().copied().filter(telling).collect()
}

pub(super) fn suspects(arrival: &Arrival) -> Vec<NodeId> {
    let nodes = arrival.context.snapshot.nodes();
    let is_suspect = |&id: &NodeId| obstacle(arrival, &nodes[id]).is_some();
    by_node(arrival)
        .keys()
        .copied()
        .filter(is_suspect)
        .collect()
}

pub(super) fn obstacle(arrival: &Arrival, node: &Node) -> Option<Obstacle> {
    let (context, name) = (arrival.context, &node.meta.name);
    let stuck = by_node(arrival).get(&context.snapshot.node_id(name)?)?;
    let pods = witnesses(context, arrival.pod.spec(), stuck);
    let workload = |pod: &&Pod| owners::workload_of(context.snapshot, pod);
    let workloads = BTreeSet::from_iter(pods.iter().map(workload)).len();
    let force = match workloads {
        0 | 1 => return None,
        CONVINCING_WORKLOADS.. => Force::Stops,
        _ => Force::MayStop,
    };
    let why = format!(
        "where the pods of {} are stuck in ContainerCreating, and none like them has started \
         since: {}",
        counted(workloads, "workload"),
        some_of(pods.iter().map(|pod| &pod.meta))
    );
    let remedy = format!(
        "Read those pods' events, and repair {name} or run kubectl cordon {} first.",
        node_word(name)
    );
    let reason = Reason::NodeStartsNoPods;
    Some(Obstacle::new(reason, force, node, why, remedy))
}
