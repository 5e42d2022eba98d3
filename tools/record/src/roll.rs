//! Drains nodes one after another, as an upgrade does.

use std::time::{Duration, Instant};
use std::{slice, thread};

use harness::objects::{HOSTNAME, object};
use harness::process::Process;
use harness::recording::{End, Observed, ObservedWorkload, Rows};
use http::Method;
use serde_json::{Value, json};

use crate::case::{Event, Timed};
use crate::drain::{FLAGS, drain};
use crate::pod;
use crate::stage::{Stage, has_ended};

const SURGE_FLAGS: [&str; 4] = ["--max-surge", "1", "--max-unavailable", "0"];
/// A timed roll must finish, and no wait in it is longer than this.
const PATIENCE: Duration = Duration::from_secs(600);

pub(crate) fn record(stage: &mut Stage) -> Observed {
    let surges = stage.case.event == Event::RollWithSurge;
    let (mut nodes, began) = (stage.case.nodes.iter(), Instant::now());
    let stops_at = match stage.case.timed {
        Some(timed) => {
            nodes.for_each(|node| upgrade_without_pause(stage, node, surges, timed));
            None
        }
        None => nodes.find(|node| !upgrade(stage, node, surges)).cloned(),
    };
    let seconds = began.elapsed().as_secs_f64().round() as u64;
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
    let mut observed = stage.observed(if surges { &SURGE_FLAGS } else { &[] }, rows);
    if let Some(timed) = stage.case.timed {
        (observed.flags).push(format!("--node-time={}s", timed.node_seconds));
        observed.seconds = Some(seconds);
    }
    observed
}

/// The step ends when every workload has as many Ready pods as it had.
fn upgrade_without_pause(stage: &mut Stage, node: &str, surges: bool, timed: Timed) {
    if surges {
        add_twin(stage, node);
    }
    let mut kubectl = stage.plane.kubectl_command(&["drain", node]);
    let log = stage.plane.dir().join(format!("drain-{node}.log"));
    let mut drain = Process::spawn(kubectl.args(FLAGS), log);
    follow_until(stage, |_| drain.exit_status().is_some());
    let has_succeeded = drain.exit_status().is_some_and(|exit| exit.success());
    assert!(has_succeeded, "{}", drain.log());
    if timed.awaits_replacements {
        let has_no_node = |pod: &Value| {
            pod::is_active(pod) && pod::condition_with(pod, "Unschedulable").is_some()
        };
        await_replicas(stage, |pod| pod::is_ready(pod) || has_no_node(pod));
    }
    thread::sleep(Duration::from_secs(timed.node_seconds));
    if surges {
        delete_node(stage, node);
    } else {
        stage.plane.uncordon(node);
    }
    await_replicas(stage, pod::is_ready);
}

fn await_replicas(stage: &mut Stage, counts: impl Fn(&Value) -> bool) {
    follow_until(stage, |stage| {
        let now = stage.watcher.count(&counts);
        let mut at_start = stage.watcher.ready_at_start.iter();
        at_start.all(|(workload, count)| now.get(workload) >= Some(count))
    });
}

fn follow_until(stage: &mut Stage, mut holds: impl FnMut(&Stage) -> bool) {
    let began = Instant::now();
    stage.watcher.catch_up();
    while !holds(stage) {
        assert!(began.elapsed() < PATIENCE, "the timed roll does not finish");
        stage.watcher.catch_up();
    }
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
