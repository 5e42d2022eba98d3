//! Drains nodes one after another, as an upgrade does.

use std::slice;

use http::Method;
use serde_json::json;

use crate::case::Event;
use crate::drain::drain;
use crate::harness::objects::{HOSTNAME, object};
use crate::harness::recording::{End, Observed, ObservedWorkload, Rows};
use crate::pod;
use crate::stage::{Stage, has_ended};

const SURGE_FLAGS: [&str; 4] = ["--max-surge", "1", "--max-unavailable", "0"];

pub(crate) fn record(stage: &mut Stage) -> Observed {
    let surges = stage.case.event == Event::RollWithSurge;
    let mut nodes = stage.case.nodes.iter();
    let stops_at = nodes.find(|node| !upgrade(stage, node, surges)).cloned();
    let (watcher, ready) = (&stage.watcher, stage.watcher.ready());
    let row = |(workload, at_start): (&String, &usize)| ObservedWorkload {
        workload: workload.clone(),
        outage: watcher.outages.contains(workload),
        end: match ready.get(workload) >= Some(at_start) {
            true => End::Running,
            false if is_gone_for_good(stage, workload) => End::Lost,
            false => End::Stranded,
        },
    };
    let rows = Rows::Roll {
        stops_at,
        workloads: watcher.ready_at_start.iter().map(row).collect(),
    };
    stage.observed(if surges { &SURGE_FLAGS } else { &[] }, rows)
}

/// Returns whether the drain finished. If not, the node is left cordoned.
fn upgrade(stage: &mut Stage, node: &String, surges: bool) -> bool {
    if surges {
        add_twin(stage, node);
        stage.await_rest(|| false);
    }
    let (_, completed) = drain(stage, slice::from_ref(node));
    if completed {
        match surges {
            true => delete_node(stage, node),
            false => stage.plane.uncordon(node),
        }
        stage.await_rest(|| false);
    }
    completed
}

fn add_twin(stage: &Stage, node: &str) {
    let old = stage.plane.api().get(&format!("/api/v1/nodes/{node}"));
    let name = format!("{node}-new");
    let twin = object("v1", "Node", &name).with(json!({
        "metadata": {"labels": old["metadata"]["labels"]},
        "spec": {"taints": old["spec"]["taints"]},
        "status": old["status"],
    }));
    stage.plane.create(twin.label(HOSTNAME, &name));
}

fn delete_node(stage: &Stage, node: &str) {
    let api = stage.plane.api();
    api.delete(&format!("/api/v1/nodes/{node}"));
    // As the pod garbage collector would, a minute later.
    let left = format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}");
    for pod in api.list(&left) {
        let at_once = json!({"gracePeriodSeconds": 0});
        if let Err(refusal) = api.call(Method::DELETE, &pod::path(&pod), &at_once) {
            assert_eq!(refusal.code, Some(404), "{refusal}");
        }
    }
}

fn is_gone_for_good(stage: &Stage, workload: &str) -> bool {
    let jobs = stage.plane.api().list("/apis/batch/v1/jobs");
    let is_it = |job| workload.strip_prefix("Job/") == Some(&pod::full_name(job));
    workload.starts_with("Pod/") || jobs.iter().any(|job| is_it(job) && has_ended(job))
}
