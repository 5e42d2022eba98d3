//! Turns a played drain into rows, node by node.

use std::cmp::Reverse;

use super::{
    context::Context,
    notes::{KindsUsed, Notes},
    owners,
    scenario::{DrainedPod, NodeEvent, Scenario},
    simulation::RunResult,
};
use crate::api::{
    Confidence, DrainReportStatus, Eviction, Fate, Finding, Gap, Outcome, PodReport, Reason,
    Summary, Verdict,
};
use crate::cluster::{Key, NodeId};
use crate::wording::some_of;

/// What a drain does to the pods of one node.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeForecast {
    pub(crate) node: String,
    /// `None` for a failure.
    pub(crate) drainer: Option<String>,
    /// What concerns the node, and none of its pods.
    pub(crate) findings: Vec<Finding>,
    /// Worst first.
    pub(crate) pods: Vec<PodReport>,
    pub(crate) required_flags: Vec<String>,
    pub(crate) gaps: Vec<Gap>,
}

impl NodeForecast {
    pub(crate) fn verdict(&self) -> Verdict {
        Verdict::of(&self.pods, &self.gaps).max(Verdict::of_nodes(&self.findings))
    }

    /// A status with the forecast's fields filled in, in phase `Preview`.
    pub(crate) fn into_status(self) -> DrainReportStatus {
        DrainReportStatus {
            verdict: self.verdict(),
            drainer: self.drainer,
            findings: self.findings,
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
    pub(crate) drainer: Option<String>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) verdict: Verdict,
    pub(crate) gate_verdict: Verdict,
    pub(crate) summary: Summary,
    /// The main cause of a verdict other than `Safe`, and the pod that has it.
    pub(crate) cause: Option<(Reason, Key)>,
    /// The same, of what a gate counts.
    pub(crate) gate_cause: Option<(Reason, Key)>,
    pub(crate) gaps: Vec<Gap>,
}

impl From<NodeForecast> for NodeOutline {
    fn from(
        NodeForecast {
            node,
            drainer,
            findings,
            pods,
            gaps,
            ..
        }: NodeForecast,
    ) -> Self {
        let counted = pods.iter().filter(|pod| pod.gate_verdict() > Verdict::Safe);
        let counted = Vec::from_iter(counted.map(PodReport::unaccepted));
        let of_node = Verdict::of_nodes(&findings);
        Self {
            verdict: Verdict::of(&pods, &gaps).max(of_node),
            gate_verdict: Verdict::at_gate(&pods, &gaps).max(of_node),
            summary: Summary::of(&pods),
            cause: main_cause(pods.iter()),
            gate_cause: main_cause(counted.iter().map(|pod| &**pod)),
            node,
            drainer,
            findings,
            gaps,
        }
    }
}

fn main_cause<'a>(pods: impl Iterator<Item = &'a PodReport>) -> Option<(Reason, Key)> {
    // What keeps the drainer from starting comes before what it would then do.
    let refuses = |pod: &PodReport| pod.findings.iter().any(|each| each.reason.is_refusal());
    let harmed = pods.filter(|pod| pod.verdict() > Verdict::Safe);
    let worst = harmed.min_by_key(|pod| (!refuses(pod), Reverse(pod.verdict()), pod.disposable))?;
    let key = Key {
        namespace: (&worst.namespace).into(),
        name: (&worst.name).into(),
    };
    Some((worst.main_finding()?.reason, key))
}

pub(super) fn by_node<'a>(
    context: &Context<'a>,
    nodes: &[NodeId],
    scenario: Scenario<'a>,
    run_result: RunResult,
) -> Vec<NodeForecast> {
    let mut played = scenario
        .drained_pods
        .into_iter()
        .zip(run_result.results)
        .zip(run_result.notes);
    let nodes = nodes.iter().zip(scenario.events).zip(scenario.flags);
    let forecasts = nodes.map(|((&node, event), flags)| {
        let mut kinds_used = KindsUsed::basic();
        let on_node = played.by_ref().take(context.snapshot.pods_on(node).len());
        let mut pods: Vec<_> = on_node
            .map(|((drained, result), mut notes)| {
                notes.include(&drained.notes);
                kinds_used.include(notes.kinds_used);
                row(context, &drained, notes.settle(result), notes)
            })
            .collect();
        PodReport::sort(&mut pods);
        let mut forecast = NodeForecast {
            drainer: None,
            findings: Vec::new(),
            node: context.snapshot.nodes()[node].meta.name.to_string(),
            pods,
            required_flags: flags.sorted(),
            gaps: kinds_used.gaps(context.snapshot).collect(),
        };
        let etcd = scenario.dependencies.etcd.iter();
        let without_pod = etcd.filter(|loss| loss.members.contains(&(node, None)));
        forecast
            .findings
            .extend(without_pod.map(|loss| loss.finding.clone()));
        if let NodeEvent::Drain(drain) = event {
            forecast.drainer = Some(drain.drainer.name.clone());
            forecast.findings.extend(drain.node_opt_out(context));
            forecast.findings.extend(drain.lost_idle_volumes(context));
            forecast.findings.extend(drain.other_drainer(context));
            forecast.gaps.extend(drain.gap());
        }
        forecast
    });
    forecasts.collect()
}

fn row(
    context: &Context,
    drained: &DrainedPod,
    (eviction, fate): (Eviction, Fate),
    mut notes: Notes,
) -> PodReport {
    let pod = drained.pod;
    let unread = some_of(
        notes
            .kinds_used
            .gaps(context.snapshot)
            .filter(|gap| gap.affects_verdict)
            .map(|gap| gap.kind),
    );
    if !unread.is_empty()
        && notes
            .findings
            .iter()
            .all(|finding| finding.reason != Reason::OwnerNotCollected)
    {
        notes.add_uncertain(
            Reason::DataMissing,
            format!("The answer needs objects that were not read: {unread}."),
            "See the report's gaps.",
        );
    }
    notes.findings.sort();
    notes.findings.dedup();
    let mut row = PodReport {
        namespace: pod.meta.namespace.to_string(),
        name: pod.meta.name.to_string(),
        uid: pod.meta.uid.to_string(),
        node: pod.node.to_string(),
        status: pod.state.column.to_string(),
        owners: owners::chain(context.snapshot, &pod.meta)
            .into_iter()
            .map(owners::Link::to_owner)
            .collect(),
        eviction,
        fate,
        confidence: if notes.uncertain {
            Confidence::Likely
        } else {
            Confidence::Certain
        },
        outcome: if pod.meta.is_deleting() {
            Outcome::Terminating
        } else {
            Outcome::Present
        },
        disposable: context.snapshot.is_disposable(pod),
        findings: notes.findings,
        evicted_at: None,
        observed_fate: None,
        replacement: None,
        rescue_secret: None,
        priority: pod.spec.priority.filter(|&priority| priority != 0),
        accepted: Vec::new(),
    };
    let accepted = &context.rules.accepted;
    (accepted.in_cluster(context.snapshot, context.now.into())).mark(&mut row);
    row
}
