//! Groups that need more than half of their members: the cluster's etcd, and StatefulSets.

use crate::api::{Finding, Reason};
use crate::cluster::{Node, NodeId, Pod, PodId, Snapshot};
use crate::forecast::{context::Context, eviction::termination, notes::Notes, workloads::Workload};
use crate::wording::{counted, some_of};

const ETCD_NAMESPACES: [&str; 2] = ["kube-system", "openshift-etcd"];
/// On the static pods of kubeadm and RKE2, of OpenShift, and of kOps.
const ETCD_LABELS: [(&str, &str); 3] = [
    ("component", "etcd"),
    ("k8s-app", "etcd"),
    ("k8s-app", "etcd-manager-main"),
];
/// On the nodes of k3s and RKE, where etcd is not a pod.
const ETCD_ROLE: &str = "node-role.kubernetes.io/etcd";

fn majority_of(members: usize) -> usize {
    members / 2 + 1
}

/// Taking some nodes down leaves the cluster's etcd without a majority.
pub(crate) struct QuorumLoss {
    pub(crate) finding: Finding,
    /// The live members among those nodes, each with its pod if it has one.
    pub(crate) members: Vec<(NodeId, Option<PodId>)>,
}

fn is_etcd(pod: &Pod) -> bool {
    pod.is_static()
        && ETCD_NAMESPACES.contains(&pod.meta.namespace.as_str())
        && (ETCD_LABELS.iter()).any(|(key, value)| pod.meta.labels.is(key, value))
}

fn has_etcd_role(node: &Node) -> bool {
    node.meta.labels.has(ETCD_ROLE)
}

/// Whether etcd loses its quorum while `nodes` are down together.
pub(crate) fn etcd_quorum_loss(snapshot: &Snapshot, nodes: &[NodeId]) -> Option<QuorumLoss> {
    loss(snapshot, nodes, false)
}

/// `have_failed` says that the snapshot already shows `nodes` as down.
pub(super) fn loss(snapshot: &Snapshot, nodes: &[NodeId], have_failed: bool) -> Option<QuorumLoss> {
    let (all_nodes, pods) = (snapshot.nodes(), snapshot.pods());
    let pod_on = |node| (snapshot.pods_on(node).iter().copied()).find(|&id| is_etcd(&pods[id]));
    if !(nodes.iter()).any(|&node| has_etcd_role(&all_nodes[node]) || pod_on(node).is_some()) {
        return None;
    }
    let hosts = (ETCD_NAMESPACES
        .iter()
        .flat_map(|name| snapshot.pods_in(name)))
    .filter(|&id| is_etcd(&pods[id]))
    .filter_map(|id| snapshot.node_id(&pods[id].node));
    let by_role = (0..all_nodes.len()).filter(|&node| has_etcd_role(&all_nodes[node]));
    let mut hosts = Vec::from_iter(hosts.chain(by_role));
    hosts.sort_unstable();
    hosts.dedup();

    let is_live = |&(node, pod): &(NodeId, Option<PodId>)| match pod {
        _ if have_failed && nodes.contains(&node) => pod.is_none_or(|pod| pods[pod].is_ready()),
        Some(pod) => pods[pod].is_ready() && !termination::kubelet_is_down(&all_nodes[node]),
        None => all_nodes[node].readiness() == Some("True"),
    };
    let (live, dead): (Vec<_>, Vec<_>) =
        (hosts.iter().map(|&node| (node, pod_on(node)))).partition(is_live);
    let (members, left): (Vec<_>, Vec<_>) =
        (live.into_iter()).partition(|(node, _)| nodes.contains(node));
    let needed = majority_of(hosts.len());
    if members.is_empty() || left.len() >= needed {
        return None;
    }

    let node_name = |node: NodeId| &all_nodes[node].meta.name;
    let dead = some_of(dead.iter().map(|&(node, pod)| match pod {
        Some(pod) => format!("{} (on {})", pods[pod].meta.name, node_name(node)),
        None => format!("the member on {}", node_name(node)),
    }));
    let mut message = format!(
        "With {} down, etcd has {} of its {} and loses its quorum of {needed}, so the API server \
         stops working.",
        some_of(members.iter().map(|&(node, _)| node_name(node))),
        left.len(),
        counted(hosts.len(), "member"),
    );
    let remedy = if !dead.is_empty() {
        message += &format!(" Already down: {dead}.");
        format!("Bring {dead} back first.")
    } else if hosts.len() < 3 {
        "Run three members, or back etcd up and plan for an outage of the API.".to_owned()
    } else {
        "Take one control-plane node down at a time.".to_owned()
    };
    let finding = Finding::new(Reason::QuorumLost, message, remedy);
    Some(QuorumLoss { finding, members })
}

/// A StatefulSet that has a Ready majority, and none without its drained pods.
pub(in crate::forecast) struct Majority {
    pub(in crate::forecast) members: Vec<PodId>,
    pub(in crate::forecast) needed: usize,
    replicas: usize,
    title: String,
}

impl Majority {
    pub(in crate::forecast) fn at_stake(
        context: &Context,
        workload: &Workload,
        is_drained: impl Fn(PodId) -> bool,
    ) -> Option<Self> {
        let replicas = workload.scale();
        // A set of one or two cannot spare a member, so it does not count on a majority.
        if workload.key.1 != "StatefulSet" || replicas < 3 {
            return None;
        }
        let ready = || (workload.members.iter()).filter(|&&id| context.pod(id).is_ready());
        let needed = majority_of(replicas);
        let staying = ready().filter(|&&id| !is_drained(id)).take(needed).count();
        (staying < needed && ready().count() >= needed).then(|| Self {
            members: workload.members.clone(),
            needed,
            replicas,
            title: workload.title(),
        })
    }

    pub(in crate::forecast) fn explain(&self, notes: &mut Notes) {
        notes.add(
            Reason::MajorityLost,
            format!(
                "{} drops below a majority, {} Ready of its {} replicas. If they need a quorum, \
                 it stops serving.",
                self.title, self.needed, self.replicas
            ),
            "Give it a PodDisruptionBudget with maxUnavailable: 1, and spread its pods over nodes.",
        );
    }
}
