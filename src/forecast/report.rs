//! Turns a played drain into rows, node by node.

use super::{
    NodeForecast,
    notes::{Notes, Reliance, some_of},
    owners,
    scenario::{Scenario, Subject},
    simulation::Playout,
    world::World,
};
use crate::api::{Confidence, Eviction, Fate, Outcome, PodReport, Reason};
use crate::cluster::NodeId;

pub(super) fn by_node(
    world: &World,
    nodes: &[NodeId],
    scenario: Scenario,
    playout: Playout,
) -> Vec<NodeForecast> {
    let mut played = scenario
        .subjects
        .into_iter()
        .zip(playout.results)
        .zip(playout.notes);
    let forecasts = nodes.iter().zip(scenario.flags).map(|(&node, flags)| {
        let mut reliance = Reliance::basic();
        let on_node = played.by_ref().take(world.snapshot.pods_on(node).len());
        let mut pods: Vec<_> = on_node
            .map(|((subject, result), mut notes)| {
                notes.include(&subject.notes);
                reliance.include(notes.reliance);
                row(world, &subject, result, notes)
            })
            .collect();
        PodReport::sort(&mut pods);
        NodeForecast {
            node: world.snapshot.nodes()[node].meta.name.to_string(),
            pods,
            required_flags: flags.sorted(),
            gaps: reliance.gaps(world.snapshot).collect(),
        }
    });
    forecasts.collect()
}

fn row(
    world: &World,
    subject: &Subject,
    (eviction, fate): (Eviction, Fate),
    mut notes: Notes,
) -> PodReport {
    let pod = subject.pod;
    let unread = some_of(
        notes
            .reliance
            .gaps(world.snapshot)
            .filter(|gap| gap.affects_verdict)
            .map(|gap| gap.kind),
    );
    if !unread.is_empty()
        && notes
            .findings
            .iter()
            .all(|finding| finding.reason != Reason::OwnerNotCollected)
    {
        notes.doubt(
            Reason::DataMissing,
            format!("The answer needs objects that were not read: {unread}."),
            "See the report's gaps.",
        );
    }
    notes.findings.sort();
    notes.findings.dedup();
    PodReport {
        namespace: pod.meta.namespace.to_string(),
        name: pod.meta.name.to_string(),
        uid: pod.meta.uid.to_string(),
        node: pod.node.to_string(),
        status: pod.state.column.to_string(),
        owners: owners::chain(world.snapshot, &pod.meta)
            .into_iter()
            .map(owners::Link::to_owner)
            .collect(),
        eviction,
        fate,
        confidence: if notes.doubtful {
            Confidence::Likely
        } else {
            Confidence::Certain
        },
        outcome: if pod.meta.is_deleting() {
            Outcome::Terminating
        } else {
            Outcome::Present
        },
        disposable: world.snapshot.is_disposable(pod),
        findings: notes.findings,
        evicted_at: None,
        observed_fate: None,
        replacement: None,
        rescue_secret: None,
    }
}
