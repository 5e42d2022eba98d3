//! The report as a whole: its spec, and the status that sums its pods up.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector};
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Drain, Fate, Finding, PodReport, Stuck, Verdict};

/// The nodes to report on: exactly one of nodeNames and nodeSelector.
#[derive(CustomResource, KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "drainsight.io",
    version = "v1alpha1",
    kind = "DrainReport",
    shortname = "drains",
    status = "DrainReportStatus",
    derive = "PartialEq",
    doc = "What a drain of some nodes will do, is doing or did to each of their pods.",
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Verdict", type_ = "string", json_path = ".status.verdict"),
    printcolumn(name = "Pods", type_ = "integer", json_path = ".status.summary.pods"),
    printcolumn(name = "Stays", type_ = "integer", json_path = ".status.summary.stays"),
    printcolumn(name = "Moves", type_ = "integer", json_path = ".status.summary.moves"),
    printcolumn(
        name = "Stranded",
        type_ = "integer",
        json_path = ".status.summary.stranded"
    ),
    printcolumn(name = "Lost", type_ = "integer", json_path = ".status.summary.lost"),
    printcolumn(
        name = "Blocked",
        type_ = "integer",
        json_path = ".status.summary.blocked"
    ),
    printcolumn(
        name = "Returns",
        type_ = "integer",
        json_path = ".status.summary.returns",
        priority = 1
    ),
    printcolumn(
        name = "Finished",
        type_ = "integer",
        json_path = ".status.summary.finished",
        priority = 1
    ),
    printcolumn(
        name = "Leaving",
        type_ = "integer",
        json_path = ".status.summary.leaving",
        priority = 1
    ),
    printcolumn(
        name = "Unknown",
        type_ = "integer",
        json_path = ".status.summary.unknown",
        priority = 1
    ),
    printcolumn(
        name = "Started",
        type_ = "date",
        json_path = ".status.drain.startedAt",
        priority = 1
    ),
    printcolumn(
        name = "Trigger",
        type_ = "string",
        json_path = ".status.drain.trigger",
        priority = 1
    ),
    printcolumn(
        name = "Flags",
        type_ = "string",
        json_path = ".status.requiredFlags",
        priority = 1
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[x_kube(validation = Rule::new("has(self.nodeNames) != has(self.nodeSelector)")
    .message("set exactly one of nodeNames and nodeSelector"))]
#[x_kube(validation = Rule::new("!(has(self.drainer) && has(self.failure) && self.failure)")
    .message("nobody drains a node that fails: set drainer or failure, not both"))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[allow(
    clippy::duplicated_attributes,
    reason = "each column has a type and a priority"
)]
pub struct DrainReportSpec {
    /// The names of the nodes, which are taken as drained together. At most 5,000.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 5000), inner(length(min = 1, max = 253)))]
    pub node_names: Option<Vec<String>>,
    /// Selects the nodes by their labels. An empty selector selects every node.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<LabelSelector>,
    /// Who drains: kubectl, ansible, kured, talos, openshift, cluster-api, karpenter,
    /// cluster-autoscaler, gke, eks, aks, spot, one from the operator's rules, or auto to go by
    /// each node's labels. By default kubectl, unless a node bears the taint of another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub drainer: Option<String>,
    /// Whether the nodes stop without warning and stay down, in place of being drained.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failure: bool,
}

impl DrainReportSpec {
    /// The spec of a report on one node.
    pub(crate) fn for_node(name: &str) -> Self {
        Self {
            node_names: Some(vec![name.to_owned()]),
            ..Self::default()
        }
    }
}

/// The one condition that is no gate.
pub(crate) const CURRENT: &str = "Current";
/// The reason of a power gate while turning the node off would do harm.
pub(crate) const HARM_TO_COME: &str = "HarmToCome";
/// How that gate's message ends where it would be open but for the harm. `wait --accept` reads it.
pub(crate) const NOTHING_ELSE_AWAITED: &str = "Nothing else is awaited.";

/// The forecast of the drain, and what has happened so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DrainReportStatus {
    /// The generation of the spec that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The Lease of the operator that keeps this report. Unless it is being renewed, the report may
    /// be out of date, whatever its conditions say. Absent once the drain has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<LeaseReference>,
    /// How far the drain has come: Preview (not being drained), Cordoned (nothing evicted yet),
    /// Draining, Drained (only skipped pods remain) or Ended (uncordoned, or the Node is gone).
    pub phase: Phase,
    /// The worst that the drain does: Lossy (a pod is lost), Blocked (it does not finish),
    /// Disruptive (a workload suffers), Unknown (data or a rule is missing) or Safe.
    pub verdict: Verdict,
    /// The state of the drain, in a sentence or two.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The drainer that the forecast is of, or several with commas between them where the nodes
    /// differ. Absent where the nodes fail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drainer: Option<String>,
    /// Which drain this report records. Absent from a preview.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drain: Option<Drain>,
    /// Why the drain does not finish, and since when. Absent unless it is stuck.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stuck: Option<Stuck>,
    /// The pods, counted by fate.
    pub summary: Summary,
    /// The flags without which kubectl drain refuses to evict anything, sorted. Empty for any
    /// other drainer.
    #[serde(default)]
    pub required_flags: Vec<String>,
    /// What concerns a node, and none of its pods.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// What could not be read, each with its effect on the answer.
    #[serde(default)]
    pub gaps: Vec<Gap>,
    /// Safe (the verdict is Safe), Drained (only skipped pods remain), SafeToPowerOff (drained,
    /// with replacements Ready, volumes detached, and no harm to come from the pods that stay),
    /// SafeToReboot (the same, but for pods that wait for the node to come back) and Current (the
    /// data is up to date).
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// How many rows, the most harmless, were left out to keep the report small enough to store.
    /// The summary still counts them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub omitted_pods: Option<i32>,
    /// One row for each pod: worst first, then by namespace and name.
    #[serde(default)]
    pub pods: Vec<PodReport>,
}

/// Names a Lease.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct LeaseReference {
    /// The Lease's namespace.
    pub namespace: String,
    /// The Lease's name.
    pub name: String,
}

impl LeaseReference {
    /// The Lease has this annotation while its holder fails to write a report that shuts a gate.
    pub(crate) const WRITES_FAILING: &str = "drainsight.io/writes-failing";
}

field_values! {
    /// How far the drain has come.
    #[derive(Default)]
    pub enum Phase {
        /// Somebody asked; the nodes are not being drained.
        #[default]
        Preview,
        /// Cordoned or marked, and nothing has been evicted yet.
        Cordoned,
        /// An eviction has been seen, and pods remain to leave.
        Draining,
        /// Only skipped pods remain.
        Drained,
        /// Uncordoned, unmarked, or the Node is gone.
        Ended,
    }
}

/// The pods, counted by fate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Summary {
    /// All the pods: the sum of the fates.
    pub pods: i32,
    /// Pods that run on, and go down with the node.
    pub stays: i32,
    /// Pods whose replacement another node can take.
    pub moves: i32,
    /// Pods whose replacement lands on a node that is being drained.
    pub returns: i32,
    /// Pods whose replacement cannot be made or scheduled.
    pub stranded: i32,
    /// Pods that nothing replaces, or whose work fails for good.
    pub lost: i32,
    /// Pods that had already succeeded or failed.
    pub finished: i32,
    /// Pods that were being deleted before the drain began.
    pub leaving: i32,
    /// Pods whose fate cannot be told.
    pub unknown: i32,
    /// Pods whose eviction is Blocked or Hangs. Each is also counted under its fate.
    pub blocked: i32,
}

impl Summary {
    pub(crate) fn of<'p>(pods: impl IntoIterator<Item = &'p PodReport>) -> Self {
        let mut summary = Self::default();
        for pod in pods {
            summary.pods += 1;
            summary.blocked += i32::from(pod.eviction.stops_drain());
            *match pod.counted_fate() {
                Fate::Stays => &mut summary.stays,
                Fate::Moves => &mut summary.moves,
                Fate::Returns => &mut summary.returns,
                Fate::Stranded => &mut summary.stranded,
                Fate::Lost => &mut summary.lost,
                Fate::Finished => &mut summary.finished,
                Fate::Leaving => &mut summary.leaving,
                Fate::Unknown => &mut summary.unknown,
            } += 1;
        }
        summary
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        self.zip(other, |a, b| a + b)
    }

    /// No count goes below zero.
    pub(crate) fn minus(self, other: Self) -> Self {
        self.zip(other, |a, b| (a - b).max(0))
    }

    fn zip(self, other: Self, combine: fn(i32, i32) -> i32) -> Self {
        let mut pods = 0;
        let mut fate = |a, b| {
            pods += combine(a, b);
            combine(a, b)
        };
        Self {
            stays: fate(self.stays, other.stays),
            moves: fate(self.moves, other.moves),
            returns: fate(self.returns, other.returns),
            stranded: fate(self.stranded, other.stranded),
            lost: fate(self.lost, other.lost),
            finished: fate(self.finished, other.finished),
            leaving: fate(self.leaving, other.leaving),
            unknown: fate(self.unknown, other.unknown),
            blocked: combine(self.blocked, other.blocked),
            pods,
        }
    }
}

/// Something that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Gap {
    /// The kind of object that is missing or stale.
    pub kind: String,
    /// What could not be read, and why.
    pub message: String,
    /// What that does to the answer.
    pub effect: String,
    /// Whether the answer needs what is missing. If so, the verdict is never Safe.
    pub affects_verdict: bool,
}

impl Gap {
    /// One that keeps the answer from being complete.
    pub(crate) fn new(kind: impl ToString, message: impl Into<String>, effect: &str) -> Self {
        Self {
            kind: kind.to_string(),
            message: message.into(),
            effect: effect.to_owned(),
            affects_verdict: true,
        }
    }
}
