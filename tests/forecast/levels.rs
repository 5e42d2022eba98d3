//! Which level each kind of harm has, and whose it is.

use drainsight::api::{Reason, Verdict};
use serde_json::{Value, json};

use crate::dump::Dump;
use crate::harness::objects::{Object, deployment, node, object, pod};

/// Each problem as `effect kind/name reason`, with `?` for one that is only possible.
#[track_caller]
fn problems(dump: &Dump, words: &str) -> Vec<String> {
    let answer = dump.json(&Vec::from_iter(words.split(' ')));
    let line = |it: &Value| {
        let may = if it["possible"] == true { "?" } else { "" };
        format!(
            "{}{may} {}/{} {}",
            it["effect"], it["kind"], it["name"], it["reason"]
        )
        .replace('"', "")
    };
    answer["problems"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

fn exit_code(dump: &Dump, words: &str) -> i32 {
    let output = dump.command(&Vec::from_iter(words.split(' ')));
    output.status.code().unwrap()
}

/// The replacement of `web` on `a` fits only where the bare pod `batch` runs.
fn preempting_a_bare_pod(web: impl Fn(Object) -> Object) -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b", "c"]);
    dump.add(object("scheduling.k8s.io/v1", "PriorityClass", "high").with(json!({"value": 100})));
    let important = json!({"priorityClassName": "high", "priority": 100});
    dump.run(
        web(deployment("web", 2).cpu("3").pod_spec(important)),
        &["a", "c"],
    );
    dump.add(pod("batch").cpu("3").on("b"));
    dump
}

#[test]
fn a_preempted_bare_pod_is_lost_and_saved_by_backup() {
    let dump = preempting_a_bare_pod(|web| web);
    assert_eq!(
        problems(&dump, "forecast a"),
        ["Lost Pod/batch PreemptsPods"]
    );
    assert_eq!(dump.forecast().verdict, Verdict::Lossy);
    assert_eq!(
        dump.json(&["backup", "a"])["items"][0]["metadata"]["name"],
        "batch"
    );
}

#[test]
fn only_the_victim_can_call_itself_disposable() {
    let disposable = json!({"metadata": {"annotations": {"drainsight.io/disposable": "true"}}});
    let mut dump = preempting_a_bare_pod(|web| web.pod_fields(disposable.clone()));
    assert_eq!(exit_code(&dump, "forecast a --fail-on lossy"), 3);
    dump.edit("Pod", "batch", disposable);
    assert_eq!(exit_code(&dump, "forecast a --fail-on lossy"), 0);
}

#[test]
fn the_control_plane_needs_a_majority_of_its_nodes() {
    let lone = Dump::of_incident("last_control_plane_node");
    assert_eq!(
        problems(&lone, "forecast a")[0],
        "Stops Node/a ControlPlaneDown"
    );
    let three = Dump::of_incident("control_plane_is_whole");
    assert_eq!(problems(&three, "forecast a"), [""; 0]);
    assert_eq!(exit_code(&three, "forecast a b --fail-on blocked"), 3);
}

#[test]
fn a_cordoned_etcd_member_counts_as_down() {
    let dump = Dump::of_incident("etcd_member_is_drained");
    let status = dump.forecasts(&["cp-b"]).remove(0);
    assert_eq!(status.verdict, Verdict::Blocked);
    assert!(dump.text(&["forecast", "cp-b"]).contains("cp-a"));
}

#[test]
fn a_webhook_that_may_leave_before_the_evictions_end_trips_the_gate() {
    let dump = Dump::of_incident("eviction_webhook_leaves_first");
    assert_eq!(exit_code(&dump, "forecast b --fail-on blocked"), 3);
}

#[test]
fn state_on_a_node_is_harm_and_scratch_space_is_not() {
    let host_path = Dump::of_incident("data_in_a_host_path");
    assert_eq!(
        problems(&host_path, "forecast a"),
        ["Disrupted StatefulSet/index HostPathState"]
    );
    assert_eq!(
        problems(&host_path, "forecast a --drainer gke"),
        ["Lost StatefulSet/index HostPathStateLost"]
    );
    let empty_dir = Dump::of_incident("every_copy_is_in_an_empty_dir");
    assert_eq!(
        problems(&empty_dir, "rehearse a b c"),
        ["Disrupted StatefulSet/metrics EmptyDirState"]
    );
    for name in ["host_path_holds_no_data", "scratch_space_only"] {
        assert_eq!(
            problems(&Dump::of_incident(name), "rehearse a b c"),
            [""; 0],
            "{name}"
        );
    }
}

#[test]
fn a_budget_that_waits_for_a_drained_node_is_cleared_by_its_uncordon() {
    let dump = Dump::of_incident("budget_waits_for_another_node");
    let answer = dump.json(&["forecast", "stor-c"]);
    let problems = answer["problems"].as_array().unwrap().iter();
    let blockers = Vec::from_iter(problems.filter(|it| it["effect"] == "Stops"));
    assert_eq!(blockers.len(), 2, "{blockers:#?}");
    for blocker in blockers {
        assert_eq!(blocker["commands"], json!(["kubectl uncordon stor-a"]));
    }
}

#[test]
fn a_drain_that_is_too_large_to_try_often_is_not_safe() {
    // Each pod fits, but only two to a node, so they all compete.
    let mut dump = Dump::default();
    let drained = Vec::from_iter((0..200).map(|number| format!("old-{number}")));
    for (number, old) in drained.iter().enumerate() {
        dump.add(node(old));
        dump.add(node(&format!("new-{number}")));
    }
    dump.add(node("stays").room("100", "100Gi").label("full", "true"));
    dump.edit("Node", "stays", json!({"spec": {"unschedulable": true}}));
    let hosts = drained.iter().chain(&drained).map(String::as_str);
    let hosts = Vec::from_iter(hosts.chain(["stays"]));
    dump.run(deployment("web", 401).cpu("2"), &hosts);
    let statuses = dump.forecasts(&Vec::from_iter(drained.iter().map(String::as_str)));
    assert_eq!(statuses[0].verdict, Verdict::Unknown);
    assert_eq!(statuses[0].pods[0].findings[0].reason, Reason::TooFewRuns);
}
