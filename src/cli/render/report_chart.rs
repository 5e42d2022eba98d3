//! The picture of a forecast, over its nodes, and of a record, over time.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::causes::highest_stake;
use super::chart::{Chart, Lane, Mark};
use crate::api::{Drain, DrainReportStatus, Fate, PodReport, Verdict};
use crate::wording::duration;

/// Each workload's pods and marks, by its label.
type Lanes<'a> = BTreeMap<String, (Vec<&'a PodReport>, Vec<Mark>)>;

/// Which workloads are on which node, and how each fares there.
pub(super) fn over_nodes<'a>(pods: impl Iterator<Item = &'a PodReport>) -> Chart {
    let mut by_node: BTreeMap<&str, Vec<&PodReport>> = BTreeMap::new();
    for pod in pods.filter(|pod| pod.fate != Fate::Stays || pod.verdict() > Verdict::Safe) {
        by_node.entry(&pod.node).or_default().push(pod);
    }
    let (mut nodes, mut workloads) = (Vec::new(), Lanes::new());
    for (index, (node, pods)) in by_node.iter().enumerate() {
        for pod in pods {
            let reason = pod
                .main_finding()
                .map(|finding| format!(", {}", finding.reason));
            let note = format!(
                "{} on {node}: {}{}",
                pod.name,
                pod.fate,
                reason.unwrap_or_default()
            );
            marks_of(pod, &mut workloads).push(Mark::at(index, pod.unaccepted().verdict(), note));
        }
        let worst = pods
            .iter()
            .map(|pod| pod.unaccepted().verdict())
            .max()
            .unwrap_or_default();
        nodes.push(Mark::at(index, worst, format!("{node}: {worst}")));
    }
    let names = Vec::from_iter(by_node.into_keys());
    let top = Lane {
        label: "Nodes".to_owned(),
        marks: nodes,
    };
    let caption = "A column for each node, and a mark where a workload has a pod to evict.";
    Chart::new(caption, names.len() as f64, top, lanes(workloads))
        .with_ticks(|index| names.get(index).copied().unwrap_or_default().to_owned())
}

/// When the drain was stuck, and when each workload was short of pods or down.
pub(super) fn over_time<'a>(
    status: &DrainReportStatus,
    drain: &Drain,
    pods: impl Iterator<Item = &'a PodReport>,
) -> Chart {
    let second = |time: &Time| (time.0.as_second() - drain.started_at.0.as_second()).max(0) as f64;
    // What has not ended runs a little past the last thing that happened.
    let length = (times(status, drain).map(second).fold(0.0, f64::max) * 1.1)
        .ceil()
        .max(1.0);
    let mark = |since: &Time, until: Option<&Time>, verdict, note: String| Mark {
        start: second(since),
        end: until.map_or(length, second),
        verdict,
        note,
    };

    let end = drain.drained_at.as_ref().or(drain.ended_at.as_ref());
    let mut marks = vec![mark(
        &drain.started_at,
        end,
        Verdict::Safe,
        "Draining".to_owned(),
    )];
    marks.extend(drain.stalls.iter().map(|stall| {
        let note = format!("Stuck on {}. {}", stall.pod, stall.message);
        mark(&stall.since, stall.until.as_ref(), Verdict::Blocked, note)
    }));
    let mut workloads = Lanes::new();
    for pod in pods {
        let Some(evicted_at) = &pod.evicted_at else {
            continue;
        };
        let ready_at = (pod.replacement.as_ref()).and_then(|new| new.ready_at.as_ref());
        let (verdict, until) = match pod.counted_fate() {
            _ if pod.is_lost() => (Verdict::Lossy, None),
            Fate::Stranded => (Verdict::Disruptive, ready_at),
            _ if pod.is_unsettled(drain.node_deleted) => (Verdict::Unknown, ready_at),
            _ => (Verdict::Safe, ready_at.or(Some(evicted_at))),
        };
        let note = format!("{}: {}", pod.name, pod.outcome);
        marks_of(pod, &mut workloads).push(mark(evicted_at, until, verdict, note));
    }
    for outage in &drain.outages {
        let name = outage.workload.split_once('/').unwrap_or_default().1;
        if let Some((_, marks)) = workloads.get_mut(&format!("{}/{name}", outage.namespace)) {
            let note = "No Ready replica".to_owned();
            marks.push(mark(
                &outage.since,
                outage.until.as_ref(),
                Verdict::Disruptive,
                note,
            ));
        }
    }
    let top = Lane {
        label: drain.node.clone(),
        marks,
    };
    let caption = "Time since the cordon. A workload's mark runs from an eviction until its replacement is Ready.";
    Chart::new(caption, length, top, lanes(workloads)).with_ticks(|second| duration(second as i64))
}

fn times<'a>(status: &'a DrainReportStatus, drain: &'a Drain) -> impl Iterator<Item = &'a Time> {
    let of_pods = status.pods.iter().flat_map(|pod| {
        let ready_at = pod.replacement.iter().flat_map(|new| &new.ready_at);
        pod.evicted_at.iter().chain(ready_at)
    });
    let of_stalls = drain
        .stalls
        .iter()
        .map(|each| each.until.as_ref().unwrap_or(&each.since));
    let of_outages = drain.outages.iter().flat_map(|each| &each.until);
    of_pods
        .chain(of_stalls)
        .chain(of_outages)
        .chain(&drain.drained_at)
}

fn marks_of<'l, 'a>(pod: &'a PodReport, workloads: &'l mut Lanes<'a>) -> &'l mut Vec<Mark> {
    let label = format!("{}/{}", pod.namespace, pod.workload().1);
    let (pods, marks) = workloads.entry(label).or_default();
    pods.push(pod);
    marks
}

/// In the order of what is at stake.
fn lanes(workloads: Lanes) -> Vec<Lane> {
    let mut workloads = Vec::from_iter(workloads);
    workloads.sort_by_cached_key(|(_, (pods, _))| highest_stake(pods));
    Vec::from_iter((workloads.into_iter()).map(|(label, (_, marks))| Lane { label, marks }))
}
