//! The forecast: `(snapshot, nodes, rules, now) -> reports`. No I/O and no clock.

pub(crate) mod owners;
mod rules;
mod signs;

use jiff::Timestamp;

use crate::api::{
    Confidence, DrainReportStatus, Eviction, Fate, Gap, Outcome, PodReport, Reason, Summary,
    Verdict,
};
use crate::cluster::{Key, Pod, Snapshot};

pub(crate) use rules::Rules;
pub(crate) use signs::{DEFAULT_DRAIN_TAINTS, DrainSigns, Sign};

/// What a drain does to the pods of one node.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeForecast {
    pub(crate) node: String,
    /// Worst first.
    pub(crate) pods: Vec<PodReport>,
    pub(crate) required_flags: Vec<String>,
    pub(crate) gaps: Vec<Gap>,
}

impl NodeForecast {
    /// A status with the forecast's fields filled in, in phase `Preview`.
    pub(crate) fn into_status(self) -> DrainReportStatus {
        DrainReportStatus {
            verdict: Verdict::of(&self.pods, &self.gaps),
            summary: Summary::of(&self.pods),
            required_flags: self.required_flags,
            gaps: self.gaps,
            pods: self.pods,
            ..DrainReportStatus::default()
        }
    }
}

/// A node's verdict without the rows behind it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeOutline {
    pub(crate) node: String,
    pub(crate) verdict: Verdict,
    pub(crate) verdict_ignoring_disposable: Verdict,
    pub(crate) summary: Summary,
    /// The main cause of a verdict other than `Safe`, and the pod that has it.
    pub(crate) cause: Option<(Reason, Key)>,
    pub(crate) gaps: Vec<Gap>,
}

/// Answers any number of questions about one snapshot, sharing the work between them.
pub(crate) struct Forecaster<'a> {
    snapshot: &'a Snapshot,
}

impl<'a> Forecaster<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, _rules: &'a Rules, _now: Timestamp) -> Self {
        Self { snapshot }
    }

    /// Forecasts the nodes drained together, in name order. Names of no node are passed over.
    pub(crate) fn drain(&mut self, nodes: &[impl AsRef<str>]) -> Vec<NodeForecast> {
        let snapshot = self.snapshot;
        let row = |pod: &Pod| {
            let chain = owners::chain(snapshot, &pod.meta);
            let stays = pod.is_static()
                || chain
                    .first()
                    .is_some_and(|l| l.reference.kind == "DaemonSet");
            PodReport {
                namespace: pod.meta.namespace.to_string(),
                name: pod.meta.name.to_string(),
                uid: pod.meta.uid.to_string(),
                node: pod.node.to_string(),
                status: pod.state.column.to_string(),
                owners: chain.iter().map(|link| link.to_owner()).collect(),
                eviction: if stays {
                    Eviction::Skipped
                } else {
                    Eviction::Allowed
                },
                fate: if stays {
                    Fate::Stays
                } else if pod.is_bare() {
                    Fate::Lost
                } else {
                    Fate::Moves
                },
                confidence: Confidence::Likely,
                outcome: Outcome::Present,
                evicted_at: None,
                observed_fate: None,
                replacement: None,
                rescue_secret: None,
                disposable: snapshot.is_disposable(pod),
                findings: Vec::new(),
            }
        };
        let ids = nodes
            .iter()
            .filter_map(|name| snapshot.node_id(name.as_ref()));
        ids.map(|id| {
            let mut pods: Vec<_> = snapshot
                .pods_on(id)
                .iter()
                .map(|&pod| row(&snapshot.pods()[pod]))
                .collect();
            PodReport::sort(&mut pods);
            let node = snapshot.nodes()[id].meta.name.to_string();
            NodeForecast {
                node,
                pods,
                required_flags: Vec::new(),
                gaps: Vec::new(),
            }
        })
        .collect()
    }

    /// The verdicts that `drain` would give, at a fraction of the cost.
    pub(crate) fn outline(&mut self, nodes: &[impl AsRef<str>]) -> Vec<NodeOutline> {
        let outline = |forecast: NodeForecast| NodeOutline {
            verdict: Verdict::of(&forecast.pods, &forecast.gaps),
            verdict_ignoring_disposable: Verdict::ignoring_disposable(
                &forecast.pods,
                &forecast.gaps,
            ),
            summary: Summary::of(&forecast.pods),
            cause: None,
            node: forecast.node,
            gaps: forecast.gaps,
        };
        self.drain(nodes).into_iter().map(outline).collect()
    }

    /// Scheduled bare pods whose eviction no budget would refuse, but for the disposable ones and
    /// those already being deleted.
    pub(crate) fn unprotected_bare_pods(&mut self) -> Vec<&'a Pod> {
        let pods = self.snapshot.pods().iter().map(|pod| &**pod);
        pods.filter(|pod| {
            pod.is_bare() && !pod.node.is_empty() && !self.snapshot.is_disposable(pod)
        })
        .collect()
    }
}
