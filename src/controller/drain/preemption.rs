//! Finds the pods of other nodes that a drain's replacements have preempted. The scheduler does not
//! say for whom it preempts, so that is the pod that it then nominates for the node, or binds to it.

use jiff::Timestamp;

use super::record::Record;
use super::replacement;
use super::row::{Left, Row, set_finding};
use crate::api::{Confidence, Eviction, Fate, Finding, Outcome, PodReport, Reason};
use crate::cluster::{Cluster, Object, Pod};
use crate::controller::cache::{ClusterCache, Departure, History};
use crate::controller::clock::Now;
use crate::forecast::owners;

/// Gives each such pod a row in the record of the pod that was replaced. Returns whether any did.
pub(super) fn enter(records: &mut [Record], cache: &mut ClusterCache, now: Now) -> bool {
    let (cluster, history) = (&cache.cluster, &cache.history);
    let unclaimed = cache.departures.unclaimed.len();
    cache.departures.unclaimed.retain(|departure| {
        if !departure.is_preemption() {
            return true;
        }
        for record in records.iter_mut() {
            let preemptor = record
                .pods()
                .filter_map(|row| replacement::named(row, cluster))
                .find(|pod| has_preempted(pod, departure, history));
            if let Some(preemptor) = preemptor {
                let row = row_of(departure, preemptor, cluster, departure.time(now));
                record.rows.entry(departure.uid()).or_insert(row);
                return false;
            }
        }
        true
    });
    cache.departures.unclaimed.len() < unclaimed
}

fn has_preempted(pod: &Pod, departure: &Departure, history: &History) -> bool {
    let (victim, version) = (&departure.pod, departure.span.after);
    let priority = |pod: &Pod| pod.spec.priority.unwrap_or_default();
    let earlier = history.earlier_states().filter_map(|state| match state {
        (Object::Pod(old), last) if old.meta.uid == pod.meta.uid && last >= version => Some(&**old),
        _ => None,
    });
    // The latest first, back to the one that it had when the victim left.
    let mut states = [pod].into_iter().chain(earlier);
    priority(pod) > priority(victim)
        && history.birth(&pod.meta.uid) <= Some(departure.span.by)
        && states.any(|state| [&state.node, &state.state.nominated_node].contains(&&victim.node))
        && was_unscheduled(pod, departure, history)
}

fn was_unscheduled(pod: &Pod, departure: &Departure, history: &History) -> bool {
    match history.state_at(&pod.meta.uid, departure.span.after) {
        Some(Object::Pod(then)) => then.node.is_empty(),
        _ => pod.node.is_empty(),
    }
}

fn row_of(departure: &Departure, preemptor: &Pod, cluster: &Cluster, time: Timestamp) -> Row {
    let pod = &departure.pod;
    let preemptor = preemptor.meta.key().to_string();
    let message = format!(
        "It was preempted on {} to make room for the replacement {preemptor}.",
        pod.node
    );
    let mut row = Row::new(PodReport {
        namespace: pod.meta.namespace.to_string(),
        name: pod.meta.name.to_string(),
        uid: departure.uid(),
        node: pod.node.to_string(),
        status: pod.state.column.to_string(),
        owners: owners::list(cluster, &pod.meta),
        eviction: Eviction::Forced,
        fate: Fate::Stays,
        confidence: Confidence::Certain,
        outcome: Outcome::Present,
        evicted_at: None,
        preempted_by: Some(preemptor),
        observed_fate: None,
        replacement: None,
        rescue_secret: None,
        disposable: cluster.is_disposable(&pod.meta),
        priority: pod.spec.priority.filter(|priority| *priority != 0),
        findings: Vec::new(),
    });
    row.leave_unexpectedly(&message);
    set_finding(&mut row.report, Finding::of(Reason::Preempted, message));
    row.note_workload(pod, cluster);
    row.keep_manifest(departure.manifest.as_ref());
    row.was_ready = pod.is_ready();
    row.evict(Left::After(departure.last_intact), time);
    row
}
