//! Whether the API server outlives the nodes: etcd needs a majority, and one server must stay up.

use super::majority::majority_of;
use crate::api::{Finding, Reason};
use crate::cluster::{NodeId, Pod, PodId, Snapshot, annotation};
use crate::forecast::{drainer::DrainSigns, eviction::termination};
use crate::wording::{counted, node_word, some_of};

const ETCD_NAMESPACES: [&str; 2] = ["kube-system", "openshift-etcd"];
/// On the static pods of kubeadm and RKE2, of OpenShift, and of kOps.
const ETCD_LABELS: [(&str, &str); 3] = [
    ("component", "etcd"),
    ("k8s-app", "etcd"),
    ("k8s-app", "etcd-manager-main"),
];

/// A node of the control plane, with its pod of etcd or of the API server, if it has one.
type Member = (NodeId, Option<PodId>);

/// Taking some nodes down leaves the cluster without a working API server.
pub(in crate::forecast) struct ControlPlaneOutage {
    pub(in crate::forecast) finding: Finding,
    /// The live members among those nodes.
    pub(in crate::forecast) members: Vec<Member>,
}

/// The members of a group, by what becomes of them.
#[derive(Default)]
struct Census {
    /// Live now, and among the nodes that go down.
    going: Vec<Member>,
    staying: usize,
    dead: Vec<Member>,
    /// Live, but drained already, so that they may be powered off at any moment.
    cordoned: Vec<NodeId>,
}

fn is_etcd(pod: &Pod) -> bool {
    pod.is_static()
        && ETCD_NAMESPACES.contains(&pod.meta.namespace.as_str())
        && ETCD_LABELS
            .iter()
            .any(|(key, value)| pod.meta.labels.is(key, value))
}

fn is_api_server(pod: &Pod) -> bool {
    let labels = &pod.meta.labels;
    pod.is_static()
        && ["component", "k8s-app"]
            .iter()
            .any(|key| labels.is(key, "kube-apiserver"))
}

/// `have_failed` says that the snapshot already shows `nodes` as down.
pub(in crate::forecast) fn outage(
    snapshot: &Snapshot,
    nodes: &[NodeId],
    have_failed: bool,
) -> Option<ControlPlaneOutage> {
    let (all_nodes, pods) = (snapshot.nodes(), snapshot.pods());
    let pods_on = |node| snapshot.pods_on(node).iter().copied();
    let etcd_pod_on = |node| pods_on(node).find(|&id| is_etcd(&pods[id]));
    let as_etcd_member = |node: NodeId| {
        let pod = etcd_pod_on(node);
        (pod.is_some() || all_nodes[node].has_etcd_role()).then_some((node, pod))
    };
    if !nodes
        .iter()
        .any(|&node| all_nodes[node].has_server_role() || as_etcd_member(node).is_some())
    {
        return None;
    }
    let servers = (0..all_nodes.len()).filter(|&node| all_nodes[node].has_server_role());
    let server_pod_on = |node| pods_on(node).find(|&id| is_api_server(&pods[id]));
    let servers = Vec::from_iter(servers.map(|node| (node, server_pod_on(node))));
    let mut etcd = Vec::from_iter((0..all_nodes.len()).filter_map(as_etcd_member));
    // Talos and k3s run etcd on each server, and not as a pod. Where kubeadm made no etcd pod, etcd
    // is outside the cluster.
    let is_kubeadm = |&(_, pod): &Member| {
        pod.is_some_and(|id| {
            pods[id]
                .meta
                .annotations
                .has(annotation::KUBEADM_API_SERVER)
        })
    };
    if etcd.is_empty() && servers.len() > 1 && !servers.iter().any(is_kubeadm) {
        etcd = servers.iter().map(|&(node, _)| (node, None)).collect();
    }
    let census = |members| Census::of(snapshot, members, nodes, have_failed);
    census(&etcd)
        .quorum_loss(snapshot, etcd.len())
        .or_else(|| census(&servers).last_server_loss(snapshot))
}

impl Census {
    fn of(snapshot: &Snapshot, members: &[Member], nodes: &[NodeId], have_failed: bool) -> Self {
        let (mut census, signs) = (Self::default(), DrainSigns::default());
        for &(id, pod) in members {
            let (node, goes) = (&snapshot.nodes()[id], nodes.contains(&id));
            let is_live = match pod.map(|pod| &snapshot.pods()[pod]) {
                pod if have_failed && goes => pod.is_none_or(|pod| pod.is_ready()),
                Some(pod) => pod.is_ready() && !termination::kubelet_is_down(node),
                None => node.readiness() == Some("True"),
            };
            if !is_live {
                census.dead.push((id, pod));
            } else if goes {
                census.going.push((id, pod));
            } else if signs.on(node).is_some() {
                census.cordoned.push(id);
            } else {
                census.staying += 1;
            }
        }
        census
    }

    fn quorum_loss(self, snapshot: &Snapshot, members: usize) -> Option<ControlPlaneOutage> {
        let needed = majority_of(members);
        if self.staying >= needed {
            return None;
        }
        if members == 1 {
            return self.outage(
                snapshot,
                Reason::ControlPlaneDown,
                "etcd has no member left",
                false,
            );
        }
        let what = format!(
            "etcd has {} of its {} and loses its quorum of {needed}",
            self.staying,
            counted(members, "member")
        );
        self.outage(snapshot, Reason::QuorumLost, &what, members >= 3)
    }

    fn last_server_loss(mut self, snapshot: &Snapshot) -> Option<ControlPlaneOutage> {
        if self.staying > 0 {
            return None;
        }
        // The loss is the node's, whether or not its API server is a pod.
        for (_, pod) in &mut self.going {
            *pod = None;
        }
        let has_others = self.going.len() > 1;
        let what = "no working control-plane node is left";
        self.outage(snapshot, Reason::ControlPlaneDown, what, has_others)
    }

    /// `can_spare_one` says that one node could go if all the others were up.
    fn outage(
        self,
        snapshot: &Snapshot,
        reason: Reason,
        what: &str,
        can_spare_one: bool,
    ) -> Option<ControlPlaneOutage> {
        if self.going.is_empty() {
            return None;
        }
        let name = |node: NodeId| &snapshot.nodes()[node].meta.name;
        let going = some_of(self.going.iter().map(|&(node, _)| name(node)));
        let mut message = format!("With {going} down, {what}, so the API server stops working.");
        let mut steps = Vec::new();
        if !self.dead.is_empty() {
            let dead = some_of(self.dead.iter().map(|&(node, pod)| match pod {
                Some(pod) => format!("{} (on {})", snapshot.pods()[pod].meta.name, name(node)),
                None => format!("the member on {}", name(node)),
            }));
            message += &format!(" Already down: {dead}.");
            steps.push(format!("Bring {dead} back first."));
        }
        if !self.cordoned.is_empty() {
            let cordoned = some_of(self.cordoned.iter().map(|&node| node_word(name(node))));
            message += &format!(" Drained already, and so counted as down: {cordoned}.");
            steps.push(format!("Finish with {cordoned} and uncordon it first."));
        }
        let remedy = if !steps.is_empty() {
            steps.join(" ")
        } else if can_spare_one {
            "Take one control-plane node down at a time.".to_owned()
        } else {
            "Run three control-plane nodes, or back the datastore up and plan for an outage of the API."
                .to_owned()
        };
        Some(ControlPlaneOutage {
            finding: Finding::new(reason, message, remedy),
            members: self.going,
        })
    }
}
