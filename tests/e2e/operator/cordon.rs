//! From a cordon to a report that follows the cluster.

use std::thread::sleep;
use std::time::Duration;

use harness::api::{condition, name_of, path_of};
use harness::kubelets::{PodState, node_condition};
use harness::objects::{
    budget, daemon_set, deployment, job, local_volume, namespace, object, pod, stateful_set,
};
use harness::process::Run;
use harness::reports::{gaps, row, rows};
use harness::tools::drainsight;
use serde_json::{Value, json};

use super::{api_server, assert_mentions, cluster, story};

#[test]
fn a_cordon_gives_a_report_that_follows_the_cluster_and_ends_on_uncordon() {
    let plane = cluster(&[]);
    plane.create(deployment("web", 1).on("a"));
    plane.create(daemon_set("logs"));
    let debug = plane.create(pod("debug").on("a"));
    plane.create(
        pod("runner")
            .on("b")
            .annotation("drainsight.io/disposable", "true"),
    );
    plane.await_ready_pods("default", "", 6);
    let operator = plane.operator().start();
    let bare = "drainsight_unprotected_bare_pods";
    operator.await_metric(bare, &[("namespace", "default"), ("node", "a")], Some(1.0));
    assert_eq!(operator.metric(bare, &[("node", "b")]), None);
    operator.await_metric(
        "drainsight_node_verdict",
        &[("node", "a"), ("verdict", "Lossy")],
        Some(1.0),
    );
    operator.await_metric(
        "drainsight_node_verdict",
        &[("node", "c"), ("verdict", "Safe")],
        Some(1.0),
    );

    plane.cordon("a");
    let report = plane.await_phase("a", "Cordoned");
    assert_eq!(
        Vec::from_iter(rows(&report).iter().map(story)),
        ["Lost/Present", "Moves/Present", "Stays/Present"]
    );
    let owners = row(&report, "web").unwrap()["owners"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(owners.iter().map(|owner| &owner["kind"])),
        ["ReplicaSet", "Deployment"]
    );
    assert_eq!(
        report["status"]["requiredFlags"],
        json!(["--force", "--ignore-daemonsets"])
    );
    assert_eq!(report["status"]["gaps"], json!([]));
    assert_eq!(report["status"]["observedGeneration"], 1);
    assert_mentions(
        &report["status"]["message"],
        "A cordon alone evicts nothing",
    );
    let conditions = ["Safe", "Drained", "Current"].map(|kind| condition(&report, kind).unwrap());
    assert_eq!(conditions, ["False", "False", "True"]);
    let table = plane.kubectl(&["get", "drainreports", "--no-headers"]);
    assert_eq!(
        Vec::from_iter(table.split_whitespace().take(4)),
        ["a", "Cordoned", "Lossy", "3"]
    );
    operator.await_metric(
        "drainsight_report_pods",
        &[("node", "a"), ("fate", "Lost")],
        Some(1.0),
    );
    plane.await_events("debug", &["PodAtRisk"]);

    plane.set_pod_state("default", "debug", PodState::CrashLooping);
    plane.await_report("a", "up to date", |report| {
        rows(report)[0]["status"] == "CrashLoopBackOff"
    });
    plane.set_pod_state("default", "debug", PodState::Succeeded);
    plane.await_row("a", "debug", "Finished/Present");
    plane.api().delete(&path_of(&debug));
    let report = plane.await_row("a", "debug", "Finished/Gone");
    assert_eq!(report["status"]["phase"], "Cordoned");
    operator.await_metric(bare, &[], None);

    plane.uncordon("a");
    let report = plane.await_phase("a", "Ended");
    assert_eq!(
        ["Safe", "Drained"].map(|kind| condition(&report, kind)),
        [Some("False"); 2]
    );
    operator.await_metric("drainsight_report_info", &[], None);
    operator.await_metric("drainsight_node_draining", &[], None);
    plane.await_events("a", &["DrainForecast", "DrainEnded"]);
    plane.api().delete("/api/v1/nodes/c");
    operator.await_metric("drainsight_node_verdict", &[("node", "c")], None);
}

#[test]
fn heartbeats_and_the_expiry_of_an_event_cause_no_write() {
    let plane = api_server(&[]);
    let debug = plane.create(pod("debug").on("a"));
    let about = json!({"kind": "Pod", "namespace": "default", "name": "debug", "uid": debug["metadata"]["uid"]});
    let event = object("v1", "Event", "debug.1").namespace("default");
    let event = plane.create(event.with(json!({"reason": "Killing", "involvedObject": about})));
    plane.cordon("a");
    let operator = plane.operator().start();
    let report = plane.await_row("a", "debug", "Lost/Present");
    assert_eq!(gaps(&report, "History")[0]["affectsVerdict"], false);
    plane.await_events("debug", &["PodAtRisk"]);
    operator.await_metric("drainsight_data_current", &[], Some(1.0));
    sleep(Duration::from_secs(1));
    let writes = plane.operator_writes();
    let forecasts = operator.metric("drainsight_forecast_duration_seconds_count", &[]);

    plane.api().delete(&path_of(&event));
    // Long enough for the busy watches to end and resume.
    for _ in 0..12 {
        let heartbeat = json!({"status": {"conditions": [node_condition("True", "KubeletReady")]}});
        plane.api().patch("/api/v1/nodes/a/status", &heartbeat);
        sleep(Duration::from_secs(1));
    }
    assert_eq!(plane.operator_writes(), writes);
    let since = operator.metric("drainsight_forecast_duration_seconds_count", &[]);
    assert!(
        since.unwrap() <= forecasts.unwrap() + 1.0,
        "only the minute's refresh may have run"
    );
    assert_eq!(plane.await_phase("a", "Cordoned"), report);
    assert!(plane.operator_requests().iter().all(|request| {
        request["objectRef"]["resource"] != "events" || request["verb"] == "create"
    }));
}

#[test]
fn a_drain_taint_counts_as_a_cordon_unless_the_list_is_emptied() {
    let plane = api_server(&[]);
    plane.create(pod("debug").on("a"));
    let taint = |node: &str, taints: Value| {
        plane.api().patch(
            &format!("/api/v1/nodes/{node}"),
            &json!({"spec": {"taints": taints}}),
        )
    };
    let disrupted = json!([{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]);
    let mut operator = plane.operator().start();
    taint("a", disrupted.clone());
    let report = plane.await_row("a", "debug", "Lost/Present");
    assert_eq!(report["status"]["drain"]["taint"], "karpenter.sh/disrupted");
    assert_mentions(&report["status"]["message"], "karpenter drains it");
    taint("a", Value::Null);
    plane.await_phase("a", "Ended");

    operator.process.terminate();
    let _operator = plane.operator().flags(["--drain-taints="]).start();
    taint("b", disrupted);
    plane.cordon("c");
    plane.await_phase("c", "Drained");
    plane.await_report_names(&["a", "c"]);
}

#[test]
fn the_live_forecast_equals_that_of_a_dump() {
    let plane = cluster(&[]);
    plane.create(namespace("shop"));
    for object in local_volume("data", "shop", "a") {
        plane.create(object);
    }
    plane.create(stateful_set("db", 1).namespace("shop").claim("data"));
    plane.create(deployment("web", 3).on("a").empty_dir("/cache"));
    plane.create(budget("web", 1));
    plane.create(deployment("held", 1).on("b"));
    plane.create(budget("held", 0));
    plane.create(deployment("pinned", 1).only_on("b"));
    plane.create(job("report").on("a"));
    plane.create(daemon_set("logs"));
    plane.create(pod("debug").on("b"));
    plane.await_ready_pods("default", "", 10);
    plane.await_ready_pods("shop", "", 1);
    let _operator = plane.operator().start();
    plane.cordon("a");
    plane.cordon("b");

    let kinds = "nodes,namespaces,pods,replicasets,deployments,statefulsets,daemonsets,jobs,pdb,pv,pvc,priorityclasses";
    let essence = |report: &Value| {
        ["verdict", "summary", "requiredFlags", "pods"].map(|field| report["status"][field].clone())
    };
    harness::wait::eventually("the same forecast from both", || {
        let dump = plane.dir().join("dump.json");
        std::fs::write(&dump, plane.kubectl(&["get", kinds, "-A", "-o", "json"])).unwrap();
        let answer = plane
            .command(drainsight())
            .args(["forecast", "-o", "json", "--complete", "-f"])
            .arg(dump)
            .succeed();
        let offline: Value = serde_json::from_str(&answer).unwrap();
        let offline = offline["items"].as_array().unwrap();
        assert_eq!(Vec::from_iter(offline.iter().map(name_of)), ["a", "b"]);
        for expected in offline {
            let live = plane.await_phase(name_of(expected), "Cordoned");
            if essence(&live) != essence(expected) {
                return Err(json!({"live": essence(&live), "dump": essence(expected)}));
            }
        }
        Ok(())
    });
    plane.await_row("a", "db-0", "Stranded/Present");
    assert_eq!(
        row(&plane.await_phase("b", "Cordoned"), "held").unwrap()["eviction"],
        "Blocked"
    );
}
