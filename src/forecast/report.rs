//! Turns a played drain into rows, node by node.

use std::collections::BTreeSet;

use super::{
    context::Context,
    dependencies::volume_clients,
    drainer::Stance,
    notes::{KindsUsed, Notes},
    owners::Link,
    scenario::{DrainedPod, Scenario},
    simulation::RunResult,
};
use crate::api::{Confidence, Eviction, Fate, Finding, Gap, Outcome, PodReport, Reason};
use crate::cluster::NodeId;

/// What a drain does to the pods of one node.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeForecast {
    pub(crate) node: String,
    /// `None` for a failure.
    pub(crate) drainer: Option<String>,
    /// What concerns the node, and none of its pods.
    pub(crate) findings: Vec<Finding>,
    pub(crate) pods: Vec<PodReport>,
    pub(crate) required_flags: Vec<String>,
    pub(crate) gaps: Vec<Gap>,
}

pub(super) fn by_node<'a>(
    context: &Context<'a>,
    nodes: &[NodeId],
    scenario: Scenario<'a>,
    run_result: RunResult,
) -> Vec<NodeForecast> {
    let results = scenario.drained_pods.iter().zip(&run_result.results);
    let unreplaced = results.filter(|(drained, (eviction, fate))| {
        !eviction.stops_drain()
            && (*fate == Fate::Stranded || drained.notes.has(Reason::ReplacementNotReady))
    });
    let unreplaced = BTreeSet::from_iter(unreplaced.map(|(drained, _)| drained.id));
    let mut played = scenario
        .drained_pods
        .into_iter()
        .zip(run_result.results)
        .zip(run_result.notes);
    let of_nodes = scenario.flags.into_iter().zip(scenario.stances);
    let nodes = nodes.iter().zip(scenario.events).zip(of_nodes);
    let forecasts = nodes.map(|((&node, event), (flags, Stance { notes: own, .. }))| {
        let mut kinds_used = KindsUsed::basic();
        kinds_used.include(own.kinds_used);
        let on_node = played.by_ref().take(context.snapshot.pods_on(node).len());
        let mut missing_evidence = BTreeSet::from_iter(own.missing_evidence);
        let pods: Vec<_> = on_node
            .map(|((drained, result), mut notes)| {
                notes.include(&drained.notes);
                for (awaited, risk) in std::mem::take(&mut notes.unless_replaced) {
                    if awaited.iter().any(|id| unreplaced.contains(id)) {
                        notes.add_risk(risk);
                    }
                }
                kinds_used.include(notes.kinds_used);
                missing_evidence.extend(notes.missing_evidence.iter().cloned());
                row(context, &drained, notes.settle(result), notes)
            })
            .collect();
        let gaps = kinds_used.gaps(context.snapshot);
        let gaps = Vec::from_iter(gaps.chain(missing_evidence));
        let outage = scenario.dependencies.control_plane.iter();
        let without_pod = outage.filter(|loss| loss.members.contains(&(node, None)));
        let mut findings = Vec::from_iter(without_pod.map(|loss| loss.finding.clone()));
        findings.extend(own.findings);
        findings.extend(volume_clients::of_node(
            context,
            &context.snapshot.nodes()[node],
        ));
        let drain = event.drain();
        findings.extend(drain.and_then(|it| scenario.dependencies.refused_cordon(context, it)));
        NodeForecast {
            node: context.snapshot.nodes()[node].meta.name.to_string(),
            drainer: drain.map(|drain| drain.drainer.name.clone()),
            findings,
            pods,
            required_flags: flags.sorted(),
            gaps,
        }
    });
    forecasts.collect()
}

fn row<'a>(
    context: &Context<'a>,
    drained: &DrainedPod<'a>,
    (eviction, fate): (Eviction, Fate),
    mut notes: Notes,
) -> PodReport {
    let pod = drained.pod;
    let unread = context.unread_kinds(notes.kinds_used);
    if !unread.is_empty() && !notes.has(Reason::OwnerNotCollected) {
        notes.add_uncertain(
            Reason::DataMissing,
            format!("The answer needs objects that were not read: {unread}."),
            "See the report's gaps.",
        );
    }
    // A replacement that waits for its node, or lands on it again, finds its data there.
    if matches!(fate, Fate::Stranded | Fate::Returns) {
        notes.retract(Reason::HostPathState);
    }
    notes.findings.sort();
    notes.findings.dedup();
    PodReport {
        namespace: pod.meta.namespace.to_string(),
        name: pod.meta.name.to_string(),
        uid: pod.meta.uid.to_string(),
        node: pod.node.to_string(),
        status: pod.state.column.to_string(),
        owners: context
            .owners_of(pod)
            .iter()
            .copied()
            .map(Link::to_owner)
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
        disposable: context.snapshot.is_disposable(&pod.meta),
        findings: notes.findings,
        evicted_at: None,
        preempted_by: None,
        observed_fate: None,
        replacement: None,
        rescue_secret: None,
        priority: pod.spec.priority.filter(|&priority| priority != 0),
    }
}
