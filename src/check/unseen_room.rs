//! What a namespace's own pods show of nodes whose room, labels and volumes were not read.

use std::sync::Arc;

use super::spacious_nodes::HOSTNAME;
use crate::api::{Eviction, Fate, Finding, PodReport, Reason};
use crate::cluster::{Budget, Cluster, Kind, Labels, Object, Pod, PodSpec, Shared, Snapshot};

/// Labels that most nodes of a cluster share.
const PLATFORM: [&str; 2] = ["kubernetes.io/os", "kubernetes.io/arch"];

fn is_unschedulable(pod: &Pod) -> bool {
    pod.node.is_empty()
        && pod.is_active()
        && pod.state.nominated_node.is_empty()
        && !pod.state.scheduler_message.is_empty()
}

/// The scheduler has seen the real nodes. A pod that it refused must not find room on those that
/// only seem to have some, turn Ready there, and reopen its budget.
pub(super) fn keep_pending(cluster: &mut Cluster) {
    let refused = cluster.all::<Pod>().filter(|pod| is_unschedulable(pod));
    for mut pod in Vec::from_iter(refused.cloned()) {
        let mut spec = PodSpec::clone(&pod.spec);
        spec.node_selector = Labels::from_iter([(HOSTNAME.into(), "no node".into())]);
        pod.spec = Shared::new(spec);
        cluster.insert(Object::Pod(Arc::new(pod)));
    }
}

/// Whether the pod leaves only once the replacement of a neighbour under its budget runs elsewhere.
pub(super) fn needs_room(input: &Snapshot, row: &PodReport) -> bool {
    let waits = row.eviction == Eviction::Waits && row.fate == Fate::Moves;
    let Some(pod) = (input.get::<Pod>(&row.namespace, &row.name)).filter(|_| waits) else {
        return false;
    };
    let is_neighbour = |other: &&Pod| other.node == pod.node && other.meta.name != pod.meta.name;
    let budgets = input.all_in::<Budget>(&row.namespace);
    let mut budgets = budgets.filter(|budget| budget.selects(&pod.meta.labels));
    budgets.any(|budget| {
        let mut neighbours = input.all_in::<Pod>(&row.namespace).filter(is_neighbour);
        neighbours.any(|other| other.is_healthy() && budget.selects(&other.meta.labels))
    })
}

/// The risk that the row's replacement cannot run, where the input gives a cause to think so.
pub(super) fn doubt(input: &Snapshot, row: &PodReport) -> Option<Finding> {
    let pod = (input.get::<Pod>(&row.namespace, &row.name)).filter(|_| row.fate == Fate::Moves)?;
    let owner = pod.meta.controller()?;
    let is_sibling = |other: &Pod| other.meta.controller() == Some(owner);
    let mut unbound = input.unbound_pods().iter().map(|&id| &*input.pods()[id]);
    if let Some(sibling) = unbound.find(|it| is_unschedulable(it) && is_sibling(it)) {
        let finding = Finding::new(
            Reason::HarmPossible,
            format!(
                "No node takes its sibling {}, so none may take its replacement. The scheduler \
                 says: {}",
                sibling.meta.name, sibling.state.scheduler_message
            ),
            "Get the Pending pod scheduled first.",
        );
        return Some(finding.leading_to(Reason::Unschedulable));
    }
    if !needs_room(input, row) {
        return None;
    }
    let runs_elsewhere = (input.all_in::<Pod>(&row.namespace))
        .any(|other| is_sibling(other) && other.is_healthy() && other.node != pod.node);
    let tie = unseen_tie(input, &pod.spec, runs_elsewhere)?;
    let finding = Finding::new(
        Reason::HarmPossible,
        format!(
            "Its budget holds the drain until a replacement is Ready. Whether another node {tie} \
             could not be read, and if none does, the drain hangs."
        ),
        "Run its replicas on different nodes, or ask somebody who may read the whole cluster to \
         run this check.",
    );
    Some(finding.leading_to(Reason::BudgetDeadlock))
}

/// What the pod asks of a node beyond room, unless the input shows whether it can be had.
fn unseen_tie(input: &Snapshot, spec: &PodSpec, runs_elsewhere: bool) -> Option<&'static str> {
    let has_claim = spec.volumes.iter().any(|it| it.claim_name().is_some());
    let has_nodes = !input.nodes().is_empty();
    if has_claim && !(has_nodes && input.is_complete(Kind::PersistentVolume)) {
        return Some("reaches its volume");
    }
    // Other namespaces' claims may hold every device that seems free.
    if !spec.resource_claims.is_empty() {
        return Some("has a free device for it");
    }
    if has_nodes {
        return None;
    }
    if spec.hard_spread().next().is_some() || spec.all_affinity_terms().next().is_some() {
        return Some("meets its spread constraints and its affinity to pods");
    }
    let mut keys = spec.node_selector.iter().map(|(key, _)| key.as_str());
    let picks_nodes = keys.any(|key| !PLATFORM.contains(&key)) || spec.required_nodes().is_some();
    (picks_nodes && !runs_elsewhere).then_some("matches its node selector or affinity")
}
