//! Which level each kind of harm has, and whose it is.

use drainsight::api::{Reason, Verdict};
use harness::objects::{Object, daemon_set, deployment, node, object, pod, service, webhook};
use serde_json::{Value, json};

use crate::dump::Dump;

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

#[test]
fn what_a_preempted_pod_serves_goes_down_with_it() {
    let mut dump = preempting_a_bare_pod(|web| web);
    dump.remove("Pod", "batch");
    dump.run(deployment("policy", 1).cpu("3"), &["b"]);
    dump.add(service("policy"));
    let own_pods = json!({"objectSelector": {"matchLabels": {"app": "policy"}}});
    dump.add(webhook("policy", own_pods));
    assert_eq!(
        problems(&dump, "forecast a"),
        [
            "Stops Deployment/policy WebhookLockout",
            "Stranded Deployment/policy PreemptsPods",
            "Down Deployment/policy WebhookDown"
        ]
    );
}

#[test]
fn a_volume_is_told_from_scratch_space_by_its_name_its_place_and_its_owner() {
    let (lone, pair, agent) = (
        deployment("app", 1),
        deployment("app", 2),
        daemon_set("app"),
    );
    for (workload, name, host_path, mount_path, is_state) in [
        (&lone, "data", None, "/data", true),
        (&pair, "data", None, "/data", false),
        (&pair, "data", None, "/var/lib/postgresql/data", true),
        (&pair, "lib", None, "/var/lib/nginx", false),
        (&pair, "data", Some("/mnt/kafka"), "/tmp/kafka-logs", true),
        (&pair, "zones", Some("/usr/share/zoneinfo"), "/zones", false),
        (&agent, "disk", Some("/mnt/data"), "/export", true),
        (&agent, "data", Some("/var/lib/vector"), "/data", false),
    ] {
        let volume = match host_path {
            Some(path) => json!({"name": name, "hostPath": {"path": path}}),
            None => json!({"name": name, "emptyDir": {}}),
        };
        let mounts = json!({"volumeMounts": [{"name": name, "mountPath": mount_path}]});
        let workload = workload
            .clone()
            .pod_spec(json!({"volumes": [volume]}))
            .container(mounts);
        let hosts = &["a", "b"][..workload.0["spec"]["replicas"].as_u64().unwrap_or(2) as usize];
        let mut dump = Dump::with_nodes(&["a", "b"]);
        dump.run(workload, hosts);
        let found = problems(&dump, "forecast a --drainer gke");
        assert_eq!(
            found.iter().any(|it| it.contains("State")),
            is_state,
            "{name} at {mount_path}: {found:?}"
        );
    }
}

#[test]
fn a_control_plane_node_whose_api_server_is_down_does_not_count() {
    let mut dump = Dump::default();
    for name in ["a", "b", "c"] {
        dump.add(node(name).label("node-role.kubernetes.io/control-plane", ""));
        let server = pod(&format!("api-{name}")).label("component", "kube-apiserver");
        dump.add(
            server
                .annotation("kubernetes.io/config.mirror", "hash")
                .on(name),
        );
    }
    assert_eq!(problems(&dump, "forecast a"), [""; 0]);
    for name in ["api-b", "api-c"] {
        dump.edit("Pod", name, json!({"status": {"conditions": []}}));
    }
    for command in ["forecast a", "check"] {
        assert_eq!(problems(&dump, command)[0], "Stops Node/a ControlPlaneDown");
    }
}
