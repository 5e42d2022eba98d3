//! What a drain really did, which its reports are held against.

use serde_json::Value;

use crate::drain::Ending;
use crate::twists::Twist;

pub(crate) struct Drain {
    pub(crate) node: String,
    pub(crate) ending: Ending,
    pub(crate) twist: Option<Twist>,
    /// The version at which the last of its pods became Ready.
    pub(crate) ready_at: u64,
    /// The UIDs of the pods that were then on the node, and had to leave.
    pub(crate) on_node: Vec<Value>,
    /// The UIDs of all its pods at that time.
    pub(crate) uids: Vec<Value>,
    /// The node's resourceVersions between which this drain was cordoned, or its taint flapped.
    pub(crate) versions: std::ops::Range<u64>,
    /// Each pod's name and node before the cordon.
    pub(crate) pods: Value,
    /// With the pod that was preempted on the spare node, if one was.
    pub(crate) evicted: Vec<Evicted>,
    /// Whether no pod was lost or stranded, no budget was broken, and no workload was left without
    /// a Ready replica.
    pub(crate) was_safe: bool,
    /// The same, given that no budget paces the pods that die with their Node.
    pub(crate) ended_safely: bool,
    /// The report once it had converged.
    pub(crate) report: Value,
}

impl Drain {
    pub(crate) fn has_evicted(&self, row: &Value) -> bool {
        self.evicted.iter().any(|pod| pod.uid == row["uid"])
    }
}

pub(crate) struct Evicted {
    pub(crate) uid: Value,
    pub(crate) name: Value,
    pub(crate) app: Value,
    pub(crate) fate: &'static str,
}

impl Evicted {
    pub(crate) fn of(pod: &Value) -> Self {
        let meta = &pod["metadata"];
        Self {
            uid: meta["uid"].clone(),
            name: meta["name"].clone(),
            app: meta["labels"]["app"].clone(),
            fate: match kind_of(pod) {
                Some("bare") => "Lost",
                Some("pinned") => "Stranded",
                _ => "Moves",
            },
        }
    }
}

/// `web` for a pod of `web-7`.
pub(crate) fn kind_of(pod: &Value) -> Option<&str> {
    pod["metadata"]["labels"]["app"].as_str()?.split('-').next()
}

/// What a drain does to these pods follows from how they were made, with no forecast.
pub(crate) fn truth(pods: &[Value], node: &str, paced: bool) -> (Vec<Evicted>, bool) {
    let (leaving, staying): (Vec<_>, Vec<_>) =
        pods.iter().partition(|pod| pod["spec"]["nodeName"] == node);
    let is_web = |pod: &&Value| kind_of(pod) == Some("web");
    let was_safe = leaving.iter().all(is_web) && (paced || staying.iter().any(is_web));
    (leaving.into_iter().map(Evicted::of).collect(), was_safe)
}
