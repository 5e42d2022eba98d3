//! A drainer, as data. `drainers.yaml` has the built-in ones, and `docs/reference/drainers.md` the format.

use serde::{Deserialize, Serialize};

use super::node_count::NodeCount;
use crate::cluster::{Meta, Node, Text};
use crate::wording::capitalised;

pub(crate) const KUBECTL: &str = "kubectl";

/// What one tool does when it drains a node, and how it goes through a pool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Drainer {
    /// As given to `--drainer`.
    pub(crate) name: String,
    /// As it stands in the middle of a sentence.
    pub(crate) title: String,
    /// What the entry was written from.
    #[serde(default)]
    pub(crate) source: String,
    /// Whether the entry was held against the real tool.
    #[serde(default)]
    pub(crate) was_run: bool,

    /// The settings in the cluster that it goes by.
    pub(in crate::forecast) reads: Option<Settings>,
    pub(crate) refuses_over: Vec<Refusal>,
    /// How it looks for room, if it refuses over `NoRoom`.
    #[serde(default)]
    pub(in crate::forecast) room_check: Vec<RoomCheck>,
    /// Every drainer also skips static pods.
    pub(crate) skips: Vec<Skip>,
    /// The first that an object bears counts.
    #[serde(default)]
    pub(crate) marks: Vec<Mark>,
    pub(crate) eviction_order: EvictionOrder,
    pub(crate) at_closed_budget: AtClosedBudget,
    /// For each node, until it gives up or forces. At 0 it never asks twice.
    pub(crate) timeout_seconds: Option<u32>,
    /// The longest that it lets a pod take to shut down.
    pub(crate) max_grace_seconds: Option<u32>,
    /// Whether it goes on without a pod that stays Terminating past its grace period.
    #[serde(default)]
    pub(crate) ignores_stuck_pods: bool,
    /// Whether it does so on a node whose kubelet does not answer.
    #[serde(default)]
    pub(crate) ignores_dead_kubelet: bool,
    /// Whether it lists the node's pods again and again, and so evicts a pod that comes back.
    #[serde(default)]
    pub(crate) lists_again: bool,
    /// Whether it asks again when an eviction fails with another status than 429.
    #[serde(default)]
    pub(crate) retries_errors: bool,
    /// Whether it sets its taint, and no cordon.
    #[serde(default)]
    pub(crate) only_taints: bool,

    /// Whether it adds as many nodes as the displaced pods need.
    #[serde(default)]
    pub(crate) provisions_nodes: bool,
    /// Above 0, it adds a node like the old one before it drains that.
    pub(crate) max_surge: NodeCount,
    pub(crate) max_unavailable: NodeCount,
    /// With a surge, how many new nodes each zone gets before the first drain, at most.
    #[serde(default)]
    pub(crate) new_nodes_per_zone: u32,
    /// Whether a surge node may be in another zone than the old one.
    #[serde(default)]
    pub(crate) surges_in_any_zone: bool,
    /// Whether every old node is made unschedulable before the first is drained.
    #[serde(default)]
    pub(crate) cordons_all_first: bool,
    /// Whether the nodes still to go are tainted `PreferNoSchedule` before the first is drained.
    #[serde(default)]
    pub(crate) shuns_all_first: bool,
    pub(crate) node_order: NodeOrder,
    pub(crate) old_node: OldNode,

    /// The keys of the taints that show it at work on a node. It sets the first.
    #[serde(default)]
    pub(crate) taints: Vec<String>,
    /// Labels or annotations, any of which shows that it manages a node. `key=value` needs that value.
    #[serde(default)]
    pub(crate) recognised_by: Vec<String>,
    /// The start of an `osImage` that shows it too.
    pub(crate) recognised_by_os: Option<String>,
    /// Labels or annotations. The first that a node has names its pool.
    #[serde(default)]
    pub(crate) pool_keys: Vec<String>,
    /// Its settings that bear on the answer and that the cluster's objects do not show.
    pub(crate) not_read: Option<String>,
    /// Set on the kubectl that `auto` falls back to.
    #[serde(skip)]
    pub(super) is_fallback: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::forecast) enum Settings {
    /// Karpenter's NodePools and NodeClaims.
    NodePools,
    /// The cluster autoscaler's status and flags.
    AutoscalerStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::forecast) enum RoomCheck {
    /// It takes a pod to be free of the node that its `local` or `hostPath` volume is on.
    IgnoresLocalVolumes,
    /// It would sooner add a node than go against a pod's preferences.
    KeepsPreferences,
    /// The pods of other nodes that are being deleted need a place too.
    CountsLeavingPods,
    /// The node may no longer count for a spread constraint, which differs between its releases.
    MayForgetNode,
}

/// What keeps a drainer from starting on a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Refusal {
    /// A pod with no controller.
    BarePod,
    /// A pod that no ReplicaSet, ReplicationController, StatefulSet or Job controls.
    UnreplicatedPod,
    /// A pod of kube-system that has no budget and is less than an hour old.
    SystemPod,
    /// A pod with a hostPath, or an emptyDir on disk.
    LocalStorage,
    /// A pod whose budget allows no disruption now.
    ClosedBudget,
    /// A pod whose budget has no disruption left, even if the pod is not Ready and could go. A
    /// budget with `AlwaysAllow` still lets such a pod go.
    SpentBudget,
    /// The same, whatever the budget's policy and the pod's marks.
    AnySpentBudget,
    /// A pod that no other node can take.
    NoRoom,
}

/// Pods that a drainer leaves running until the node goes down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Skip {
    /// Those that an existing `apps` DaemonSet controls.
    #[serde(rename = "DaemonSetPods")]
    DaemonSet,
    /// Those with any owner of kind DaemonSet, in any group, whether or not it exists.
    #[serde(rename = "AnyDaemonSetPods")]
    AnyDaemonSet,
    #[serde(rename = "BarePods")]
    Bare,
    /// Those that tolerate its taint.
    #[serde(rename = "TolerantPods")]
    Tolerant,
    /// Those with a priority below -10.
    #[serde(rename = "ExpendablePods")]
    Expendable,
    #[serde(rename = "AllPods")]
    All,
}

/// A label or an annotation by which a pod or a Node tells a drainer what to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Mark {
    pub(crate) of: Marked,
    pub(crate) key: String,
    pub(crate) values: Vec<String>,
    /// Whether a duration such as `30m` counts too, until the object is that old.
    #[serde(default)]
    pub(crate) or_duration: bool,
    /// Whether it keeps the drainer from starting even on a pod that would be skipped.
    #[serde(default)]
    pub(crate) even_if_skipped: bool,
    pub(crate) effect: MarkEffect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Marked {
    Pod,
    Node,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum MarkEffect {
    /// The drainer does not start on the node.
    Refuses,
    /// Even once it has started, it does not evict the pod, but waits for it to end.
    Holds,
    Skips,
    /// The pod does not keep it from starting, unless it finds no room.
    Allows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum EvictionOrder {
    Together,
    /// By namespace and name, without waiting for any to go.
    OneByOne,
    /// Pods of the two system-critical priority classes, and of DaemonSets, only once the others are gone.
    CriticalLast,
}

/// What a drainer does while the Eviction API refuses a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum AtClosedBudget {
    /// It asks again for ever.
    Waits,
    /// It fails at its timeout.
    GivesUp,
    /// At its timeout it deletes the pod, or takes the node down under it.
    Forces,
}

/// The order in which a drainer takes a pool's nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum NodeOrder {
    Name,
    /// It cannot be told ahead.
    Any,
    /// Oldest first.
    Age,
    /// One zone at a time, and in any order within it.
    Zone,
    /// By the zone's name, then oldest first. Nodes with no zone go last.
    ZoneThenAge,
}

/// What becomes of a node once it is drained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub(crate) enum OldNode {
    Returns,
    /// It comes back under its name, with empty disks.
    Reimaged,
    Deleted,
}

impl Drainer {
    pub(crate) fn is_kubectl(&self) -> bool {
        self.name == KUBECTL
    }

    /// As it stands at the start of a sentence. A name such as kubectl keeps its case.
    pub(crate) fn title_at_start(&self) -> String {
        match self.title.contains(' ') {
            true => capitalised(&self.title),
            false => self.title.clone(),
        }
    }

    /// Whether it takes nodes for one of Karpenter's reasons.
    pub(crate) fn has_triggers(&self) -> bool {
        self.reads == Some(Settings::NodePools)
    }

    /// Whether the node bears one of its taints.
    pub(crate) fn is_at_work_on(&self, node: &Node) -> bool {
        self.taints.iter().any(|key| node.has_taint(key))
    }

    pub(crate) fn manages(&self, node: &Node) -> bool {
        let bears = |sign: &String| match sign.split_once('=') {
            Some((key, value)) => value_of(&node.meta, key).is_some_and(|own| own == value),
            None => value_of(&node.meta, sign).is_some(),
        };
        let image = &node.status.node_info.os_image;
        self.recognised_by.iter().any(bears)
            || (self.recognised_by_os.iter()).any(|start| image.starts_with(start))
    }

    /// Whether the Node has a mark that keeps it away.
    pub(in crate::forecast) fn is_kept_off(&self, node: &Node) -> bool {
        let mut marks = self.marks.iter().filter(|mark| mark.of == Marked::Node);
        marks.any(|mark| mark.is_set_in(&node.meta))
    }

    pub(crate) fn pool_of<'n>(&self, node: &'n Node) -> Option<&'n Text> {
        (self.pool_keys.iter()).find_map(|key| value_of(&node.meta, key))
    }
}

impl Mark {
    pub(super) fn is_set_in(&self, meta: &Meta) -> bool {
        value_of(meta, &self.key).is_some_and(|value| self.values.iter().any(|it| it == value))
    }
}

/// The object's label of that key, or else its annotation.
pub(super) fn value_of<'m>(meta: &'m Meta, key: &str) -> Option<&'m Text> {
    meta.labels.get(key).or_else(|| meta.annotations.get(key))
}
