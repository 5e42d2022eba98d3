//! Nodes that stop without warning: whether, and when, Kubernetes deletes their pods
//! (`pkg/controller/nodelifecycle` and `tainteviction`).

use std::sync::Arc;

use super::{context::grouped, eviction::termination, notes::Notes};
use crate::api::Reason;
use crate::cluster::{Cluster, Node, NodeId, Object, Pod, Snapshot, Taint, Text};
use crate::wording::duration;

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
    },
    EveryNodeIsDown,
}

/// The zone and the region, by the older labels first.
fn zone_of(node: &Node) -> [Option<&Text>; 2] {
    let label = |old, new| node.meta.labels.get(old).or(node.meta.labels.get(new));
    [
        label(
            "failure-domain.beta.kubernetes.io/zone",
            "topology.kubernetes.io/zone",
        ),
        label(
            "failure-domain.beta.kubernetes.io/region",
            "topology.kubernetes.io/region",
        ),
    ]
}

impl<'a> NodeFailure<'a> {
    /// For each of the nodes, in the cluster that [`cluster_after`] gives.
    pub(super) fn of_each(snapshot: &'a Snapshot, nodes: &[NodeId]) -> Vec<Self> {
        let failed = || nodes.iter().map(|&id| &*snapshot.nodes()[id]);
        let failed_by_zone = grouped(failed().map(|node| (zone_of(node), ())));
        let counted = (snapshot.nodes().iter()).filter(|node| !node.meta.labels.has(NOT_COUNTED));
        let is_up = grouped(counted.map(|node| (zone_of(node), node.readiness() == Some("True"))));
        let all_are_down = !is_up.is_empty() && !is_up.values().flatten().any(|&is_up| is_up);
        let failure = |node| {
            let zone = is_up.get(&zone_of(node)).map_or(&[][..], Vec::as_slice);
            let (down, of) = (zone.iter().filter(|&&is_up| !is_up).count(), zone.len());
            // A zone that is wholly down is evicted from at the normal pace.
            let is_unhealthy = down > 2 && down < of && down * 100 >= of * UNHEALTHY_PERCENT;
            let response = match is_unhealthy {
                _ if all_are_down => Response::EveryNodeIsDown,
                true if of <= LARGE_ZONE => Response::ZoneIsUnhealthy { down, of },
                _ => Response::Taints {
                    pace: if is_unhealthy { SLOW_PACE } else { NORMAL_PACE },
                    failed: failed_by_zone[&zone_of(node)].len(),
                },
            };
            Self { node, response }
        };
        failed().map(failure).collect()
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
        let (tolerated, _) = termination::shortest_toleration(pod, taints)?;
        Some(DETECTION_SECONDS + wait + tolerated.clamp(0, i32::MAX.into()))
    }

    /// For a running pod that does not belong to the node.
    pub(super) fn explain(self, pod: &Pod, notes: &mut Notes) {
        let Some(when) = self.when_deleted(pod) else {
            let (cause, remedy) = self.why_never_deleted();
            let message = format!("{cause} It is never deleted, so nothing replaces it.");
            return notes.add(Reason::NeverDeleted, message, remedy);
        };
        let remedy = format!("None needed. A shorter toleration of {UNREACHABLE} speeds that up.");
        let message = format!("It stops at once, and can be replaced once it is deleted, {when}.");
        notes.add(Reason::NodeFails, message, remedy);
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
            Response::ZoneIsUnhealthy { down, of } => {
                let place = match zone_of(self.node) {
                    [Some(zone), _] => format!("in zone {zone}"),
                    _ => "with no zone".to_owned(),
                };
                let cause = format!(
                    "With {down} of the {of} nodes {place} down, the node controller suspects the \
                     network and stops evicting."
                );
                (cause, termination::once_powered_off())
            }
            Response::EveryNodeIsDown => (
                "With every node down, the node controller stops evicting.".to_owned(),
                "Bring a node back, or add one.".to_owned(),
            ),
        }
    }
}
