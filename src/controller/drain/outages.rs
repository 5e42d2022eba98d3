//! Notes when an eviction leaves a workload with no Ready replica, and when it has one again.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::record::Record;
use super::row::{Row, set_finding};
use super::timeline;
use crate::api::{Fate, Finding, Outage, Outcome, PodReport, Reason};
use crate::cluster::{Cluster, Kind, Pod};
use crate::forecast::{StatefulGroups, owners};

/// A namespace, and a kind and name as `Deployment/web`.
type Workload = (String, String);

/// Takes all records at once, since a workload spans nodes. Its outage goes in the record that
/// took its last replica.
pub(super) fn track(records: &mut [Record], cluster: &Cluster, now: Timestamp) {
    let mut awaited: Vec<(usize, &Row)> = Vec::new();
    for (index, record) in records.iter().enumerate() {
        let rows = record
            .rows
            .values()
            .filter(|row| is_missed(&row.report) && !is_workload_deleted(&row.report, cluster));
        awaited.extend(rows.map(|row| (index, row)));
    }
    awaited.sort_by_key(|(_, row)| Reverse((&row.report.evicted_at, row.left)));

    let mut serving: HashMap<&str, HashSet<String>> = HashMap::default();
    let mut down: HashMap<Workload, Option<(usize, Time)>> = HashMap::default();
    for (index, row) in awaited {
        let (namespace, name) = (&row.report.namespace, row.report.workload().kind_and_name());
        let known = serving.entry(namespace);
        if !known
            .or_insert_with(|| serving_in(cluster, namespace))
            .contains(&name)
        {
            let cause = down.entry((namespace.clone(), name)).or_default();
            let stopped_at = stopped_at(&row.report, &records[index]).filter(|_| row.was_ready);
            *cause = cause.take().or(stopped_at.map(|time| (index, time)));
        }
    }

    let mut last_ends: HashMap<Workload, Time> = HashMap::default();
    for outage in records.iter_mut().flat_map(|each| &mut each.drain.outages) {
        let workload = (outage.namespace.clone(), outage.workload.clone());
        if outage.until.is_none() && down.remove(&workload).is_none() {
            outage.until = Some(Time(now));
        } else if let Some(until) = &outage.until {
            let last = last_ends.entry(workload).or_insert(until.clone());
            *last = until.max(last).clone();
        }
    }
    for (workload, cause) in down {
        let Some((index, evicted_at)) = cause else {
            continue;
        };
        // A replacement that was Ready and has failed since starts a second outage.
        let is_relapse = last_ends.get(&workload) > Some(&evicted_at);
        let outage = Outage {
            since: if is_relapse { Time(now) } else { evicted_at },
            until: None,
            namespace: workload.0,
            workload: workload.1,
        };
        timeline::add(&mut records[index].drain.outages, outage);
    }
    for record in records {
        explain_outages(record);
    }
}

/// The object of a pod that went down with its Node stays, and looks Ready, for another minute.
fn stopped_at(pod: &PodReport, record: &Record) -> Option<Time> {
    let evicted_at = pod.evicted_at.clone()?;
    let was_orphaned = record.drain.node_deleted && pod.has_finding(Reason::KilledWithNode);
    let deleted_at = record.drain.ended_at.clone().filter(|_| was_orphaned);
    Some(deleted_at.map_or(evicted_at.clone(), |deleted_at| deleted_at.min(evicted_at)))
}

/// Puts an outage that no forecast told of into a row, so that the verdict counts it.
fn explain_outages(record: &mut Record) {
    for outage in &record.drain.outages {
        let pods = record.rows.values_mut().map(|row| &mut row.report);
        let mut evicted = Vec::from_iter(pods.filter(|pod| {
            pod.evicted_at.is_some()
                && pod.namespace == outage.namespace
                && pod.workload().kind_and_name() == outage.workload
        }));
        let is_told = evicted.iter().any(|pod| {
            pod.counted_fate() <= Fate::Stranded
                || pod
                    .findings
                    .iter()
                    .any(|finding| finding.reason.is_outage())
        });
        if let Some(pod) = evicted.pop().filter(|_| !is_told) {
            let message = format!("{} was left with no Ready replica.", pod.workload());
            set_finding(pod, Finding::of(Reason::NoReadyReplica, message));
        }
    }
}

/// Whether it has left a long-running workload short. A Job serves nobody, and a bare pod is lost.
fn is_missed(pod: &PodReport) -> bool {
    pod.evicted_at.is_some()
        && [Outcome::Terminating, Outcome::AwaitingReplacement].contains(&pod.outcome)
        && !pod.owners.is_empty()
        && pod.job().is_none()
        && !matches!(pod.fate, Fate::Leaving | Fate::Finished | Fate::Stays)
}

/// The pods of a deleted workload go in any order, so its Ready ones may go before a replacement.
fn is_workload_deleted(pod: &PodReport, cluster: &Cluster) -> bool {
    let Some(top) = pod.owners.last() else {
        return false;
    };
    Kind::find(&top.api_version, &top.kind).is_some_and(|kind| {
        match cluster.object(kind, &pod.namespace, &top.name) {
            Some(workload) => workload.meta().is_deleting(),
            None => cluster.is_complete(kind),
        }
    })
}

/// The workloads of a namespace that have a Ready pod, or whose group of StatefulSets has one.
fn serving_in(cluster: &Cluster, namespace: &str) -> HashSet<String> {
    let mut controllers = HashSet::default();
    let pods = cluster.all_in::<Pod>(namespace);
    let mut serving: HashSet<String> = pods
        .filter(|pod| pod.is_ready() && pod.is_active())
        .filter(|pod| matches!(pod.meta.controller(), Some(it) if controllers.insert(&it.uid)))
        .filter_map(|pod| owners::chain(cluster, &pod.meta).pop())
        .map(|top| format!("{}/{}", top.reference.kind, top.reference.name))
        .collect();
    // Sets that an operator owns go by its resource's name, and so count as one already.
    for group in StatefulGroups::new(cluster, namespace).all() {
        let sets = (group.sets.iter()).map(|set| format!("StatefulSet/{}", set.meta.name));
        if sets.clone().any(|set| serving.contains(&set)) {
            serving.extend(sets);
        }
    }
    serving
}
