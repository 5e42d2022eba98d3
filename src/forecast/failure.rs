//! Nodes that stop without warning: whether, and when, Kubernetes deletes their pods
//! (`pkg/controller/nodelifecycle` and `tainteviction`).

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    context::grouped, dependencies::control_plane_outage, eviction::termination, notes::Notes,
};
use crate::api::{Finding, Reason};
use crate::cluster::{Cluster, Node, NodeId, Object, Pod, Snapshot, Taint, Text};
use crate::wording::{duration, some_of};

/// kube-controller-manager's defaults. `--node-monitor-grace-period`:
const DETECTION_SECONDS: i64 = 50;
/// `--node-eviction-rate` and `--secondary-node-eviction-rate`, as seconds between nodes:
const NORMAL_PACE: i64 = 10;
const SLOW_PACE: i64 = 100;
/// `--unhealthy-zone-threshold` and `--large-cluster-size-threshold`, which counts a zone's nodes:
const UNHEALTHY_PERCENT: usize = 55;
const LARGE_ZONE: usize = 50;

const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
const NOT_READY: &str = "node.kubernetes.io/not-ready";
const NOT_COUNTED: &str = "node.kubernetes.io/exclude-disruption";

/// The cluster once the node controller has noticed. Its pods are still as they were last seen.
pub(super) fn cluster_after(snapshot: &Snapshot, nodes: &[NodeId]) -> Snapshot {
    let mut cluster = Cluster::clone(snapshot);
    for &id in nodes {
        let mut node = Node::clone(&snapshot.nodes()[id]);
        node.set_readiness("Unknown");
        let others = node.spec.taints.iter();
        let others = others.filter(|taint| !matches!(taint.key.as_str(), UNREACHABLE | NOT_READY));
        let unreachable = ["NoSchedule", "NoExecute"].map(|effect| Taint {
            key: Text::new_static(UNREACHABLE),
            effect: Text::new_static(effect),
            ..Taint::default()
        });
        node.spec.taints = others.cloned().chain(unreachable).collect();
        cluster.insert(Object::Node(Arc::new(node)));
    }
    cluster.snapshot()
}

/// What the node controller does about one failed node.
#[derive(Clone, Copy)]
pub(super) struct NodeFailure<'a> {
    node: &'a Node,
    response: Response,
}

#[derive(Clone, Copy)]
enum Response {
    /// It taints the zone's `failed` nodes in no set order, `pace` seconds apart.
    Taints {
        pace: i64,
        failed: usize,
    },
    ZoneIsUnhealthy {
        down: usize,
        of: usize,
        /// Nodes that fail together are noticed up to 10 s apart, and the first can be tainted
        /// before the zone counts as unhealthy.
        may_taint_first: bool,
    },
    EveryNodeIsDown,
    EtcdIsDown,
}

/// The zone and the region, by the older labels first.
fn zone_of(node: &Node) -> [Option<&Text>; 2] {
    let label = |old, new| node.meta.labels.get(old).or(node.meta.labels.get(new));
    [
        label(Node::BETA_ZONE, Node::ZONE),
        label(Node::BETA_REGION, Node::REGION),
    ]
}

/// A zone that is wholly down is not unhealthy: it is evicted from at the normal pace.
fn is_unhealthy(down: usize, of: usize) -> bool {
    down > 2 && down < of && down * 100 >= of * UNHEALTHY_PERCENT
}

fn is_up(node: &Node) -> bool {
    node.readiness() == Some("True")
}

fn is_counted(node: &Node) -> bool {
    !node.meta.labels.has(NOT_COUNTED)
}

/// Whether the node controller has already begun to evict from it.
fn is_tainted(node: &Node) -> bool {
    (node.spec.taints.iter()).any(|taint| {
        taint.effect == "NoExecute" && matches!(taint.key.as_str(), UNREACHABLE | NOT_READY)
    })
}

impl<'a> NodeFailure<'a> {
    /// For each of the nodes. `after` is the cluster that [`cluster_after`] gives.
    pub(super) fn of_each(before: &Snapshot, after: &'a Snapshot, nodes: &[NodeId]) -> Vec<Self> {
        let failing = nodes.iter().map(|&id| &*before.nodes()[id]);
        let failing = grouped(failing.map(|node| (zone_of(node), node)));
        let counted = after.nodes().iter().filter(|node| is_counted(node));
        let zones = grouped(counted.map(|node| (zone_of(node), is_up(node))));
        let all_are_down = !zones.is_empty() && !zones.values().flatten().any(|&is_up| is_up);
        let in_zone = |zone, failing: &[&Node]| {
            let members = zones.get(zone).map_or(&[][..], Vec::as_slice);
            let down = members.iter().filter(|&&is_up| !is_up).count();
            let of = members.len();
            let newly_down = failing
                .iter()
                .filter(|node| is_up(node) && is_counted(node));
            match is_unhealthy(down, of) {
                true if of <= LARGE_ZONE => Response::ZoneIsUnhealthy {
                    down,
                    of,
                    may_taint_first: !is_unhealthy((down + 1 - newly_down.count()).min(down), of),
                },
                is_slow => Response::Taints {
                    pace: if is_slow { SLOW_PACE } else { NORMAL_PACE },
                    failed: failing.len(),
                },
            }
        };
        let responses = failing.iter().map(|(zone, all)| (zone, in_zone(zone, all)));
        let responses = HashMap::from_iter(responses);
        let etcd_is_down = control_plane_outage(before, nodes, false).is_some();
        let failure = |&id: &NodeId| {
            let old = &before.nodes()[id];
            let response = if etcd_is_down {
                Response::EtcdIsDown
            } else if all_are_down {
                Response::EveryNodeIsDown
            } else if is_tainted(old) {
                Response::Taints { pace: 0, failed: 1 }
            } else {
                responses[&zone_of(old)]
            };
            Self {
                node: &after.nodes()[id],
                response,
            }
        };
        nodes.iter().map(failure).collect()
    }

    /// Seconds from the failure to the pod's deletion, if that ever comes. `turn` picks the node's
    /// place in its zone's queue.
    pub(super) fn deletion(self, pod: &Pod, turn: u64) -> Option<i64> {
        let (wait, is_tainted) = match self.response {
            Response::Taints { pace, failed } => (pace * (turn % failed as u64) as i64, true),
            _ => (0, false),
        };
        let taints = self.node.spec.taints.iter();
        let taints = taints.filter(|taint| is_tainted || taint.key != UNREACHABLE);
        let (tolerated, _) = termination::shortest_toleration(&pod.spec, taints)?;
        Some(DETECTION_SECONDS + wait + tolerated.clamp(0, i32::MAX.into()))
    }

    /// For a running pod that does not belong to the node.
    pub(super) fn explain(self, pod: &Pod, notes: &mut Notes) {
        let Some(when) = self.when_deleted(pod) else {
            let (cause, remedy) = self.why_never_deleted();
            let message = format!("{cause} It is never deleted, so nothing replaces it.");
            if let Response::ZoneIsUnhealthy {
                may_taint_first, ..
            } = self.response
            {
                notes.uncertain |= may_taint_first;
            }
            return notes.add(Reason::NeverDeleted, message, remedy);
        };
        let message = format!("It stops at once, and can be replaced once it is deleted, {when}.");
        notes.tell(Reason::NodeFails, message);
    }

    /// For a pod that is replaced only once its object has gone.
    pub(super) fn explain_finalizers(pod: &Pod, notes: &mut Notes) {
        let names = some_of(termination::finalizers(pod));
        if !names.is_empty() {
            let risk = Finding::new(
                Reason::FinalizerPending,
                format!("It is not replaced until finalizer {names} is removed."),
                "Check that the controller that owns the finalizer can do without the node.",
            );
            notes.add_risk(risk.leading_to(Reason::PredecessorRemains));
        }
    }

    /// `after about 6 min`.
    fn when_deleted(self, pod: &Pod) -> Option<String> {
        let last = match self.response {
            Response::Taints { failed, .. } => failed as u64 - 1,
            _ => 0,
        };
        let rounded = |seconds| duration((seconds + 59) / 60 * 60);
        let first = rounded(self.deletion(pod, 0)?);
        Some(match rounded(self.deletion(pod, last)?) {
            last if last == first => format!("after about {first}"),
            last => format!("after {first} to {last}"),
        })
    }

    /// The cause and the remedy.
    fn why_never_deleted(self) -> (String, String) {
        match self.response {
            Response::Taints { .. } => (
                format!("It tolerates {UNREACHABLE} for ever."),
                "Give that toleration a tolerationSeconds. After a failure, delete the Node, or \
                 the pod with --force."
                    .to_owned(),
            ),
            Response::ZoneIsUnhealthy {
                down,
                of,
                may_taint_first,
            } => {
                let but = if may_taint_first {
                    ", except perhaps from the first that it notices"
                } else {
                    ""
                };
                let place = match zone_of(self.node) {
                    [Some(zone), _] => format!("in zone {zone}"),
                    _ => "with no zone".to_owned(),
                };
                let cause = format!(
                    "With {down} of the {of} nodes {place} down, the node controller suspects the \
                     network and stops evicting{but}."
                );
                (cause, termination::once_powered_off())
            }
            Response::EtcdIsDown => (
                "Without etcd, no controller can act.".to_owned(),
                "Bring a control-plane node back, or restore etcd from a backup.".to_owned(),
            ),
            Response::EveryNodeIsDown => (
                "With every node down, the node controller stops evicting.".to_owned(),
                "Bring a node back, or add one.".to_owned(),
            ),
        }
    }
}
