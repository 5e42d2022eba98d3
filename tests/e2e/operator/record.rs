//! During and after a real drain.

use std::time::Duration;

use harness::api::{condition, name_of, path_of};
use harness::kubelets::PodState;
use harness::objects::{budget, daemon_set, deployment, object, pod, preview, stateful_set};
use harness::process::{Process, Run};
use harness::reports::{condition_of, phase, row, rows};
use harness::shortcuts::REPORTS;
use serde_json::{Value, json};

use super::{api_server, assert_mentions, cluster, story};

/// The rows as they are once the drain has ended.
fn without_advice(report: &Value) -> Vec<Value> {
    let mut pods = rows(report).to_vec();
    for pod in &mut pods {
        for finding in pod["findings"].as_array_mut().unwrap() {
            finding["remedy"] = "".into();
            finding.as_object_mut().unwrap().remove("commands");
        }
    }
    pods
}

#[test]
fn the_record_outlives_a_second_drain_a_restart_and_the_node() {
    let plane = cluster(&[]);
    plane.create(deployment("web", 1).on("a"));
    plane.create(daemon_set("logs"));
    plane.create(pod("debug").on("a").grace_period(0));
    let earlier = plane.create(pod("earlier").on("a").grace_period(0));
    plane.await_ready_pods("default", "", 6);
    let mut operator = plane.operator().start();
    operator.await_metric("drainsight_leader", &[], Some(1.0));

    plane.api().delete(&path_of(&earlier));
    plane.drain("a");
    plane.await_report("a", "written", |_| true);
    plane.kubectl(&[
        "wait",
        "--for=condition=SafeToPowerOff",
        "--timeout=3m",
        "drainreport/a",
    ]);
    let first = plane.await_phase("a", "Drained");
    assert_eq!(
        Vec::from_iter(rows(&first).iter().map(story)),
        ["Lost/Gone", "Moves/Replaced", "Stays/Present"]
    );
    assert_eq!(first["status"]["verdict"], "Lossy");
    assert_eq!(
        first["status"]["requiredFlags"],
        json!(["--force", "--ignore-daemonsets"])
    );
    assert_eq!(first["status"]["gaps"], json!([]));
    let (web, successor) = (
        row(&first, "web").unwrap(),
        &plane.pods("default", "app=web")[0],
    );
    assert_eq!(
        (&web["status"], &web["observedFate"]),
        (&json!("Running"), &json!("Moves"))
    );
    assert_eq!(web["replacement"]["uid"], successor["metadata"]["uid"]);
    assert_eq!(web["replacement"]["node"], successor["spec"]["nodeName"]);
    operator.await_metric(
        "drainsight_forecast_outcomes_total",
        &[("result", "agreed")],
        Some(2.0),
    );

    // A gate must not pass on the earlier drain.
    plane.uncordon("a");
    plane.await_phase("a", "Ended");
    plane.create(pod("later").on("a"));
    plane.await_ready_pods("default", "app=later", 1);
    plane.cordon("a");
    plane.await_phase("a", "Cordoned");
    plane
        .kubectl_command(&[
            "wait",
            "--for=condition=Drained",
            "--timeout=1s",
            "drainreport/a",
        ])
        .fail();
    plane.drain("a");
    let second = plane.await_row("a", "later", "Lost/Gone");
    assert_eq!((phase(&second), rows(&second).len()), ("Drained", 2));
    let names = plane.await_report_names(&["a", "a-"]);
    assert_eq!(
        rows(&plane.await_phase(&names[1], "Ended")),
        without_advice(&first)
    );

    let lost = operator.metric("drainsight_pod_lost_timestamp_seconds", &[("node", "a")]);
    assert!(lost.is_some());
    assert!(operator.process.terminate().success());
    let operator = plane.operator().start();
    operator.await_metric(
        "drainsight_pod_lost_timestamp_seconds",
        &[("node", "a")],
        lost,
    );
    plane.api().delete("/api/v1/nodes/a");
    let ended = plane.await_phase("a", "Ended");
    let mut wanted = without_advice(&second);
    // The DaemonSet's pod goes with its Node.
    wanted[1]["outcome"] = "Gone".into();
    assert_eq!(rows(&ended), wanted);
    assert_eq!(ended["status"]["drain"]["nodeDeleted"], true);
    plane.await_events("later", &["PodAtRisk", "PodLost"]);
    assert_eq!(
        operator.metric("drainsight_forecast_outcomes_total", &[]),
        Some(0.0)
    );
}

#[test]
fn a_deletion_that_arrives_before_its_cordon_keeps_the_forecast_from_before() {
    let plane = cluster(&[]);
    plane.create(deployment("web", 2).on("a"));
    plane.create(stateful_set("db", 1).on("a"));
    plane.create(pod("debug").on("a").grace_period(0));
    let earlier = plane.create(pod("earlier").on("a").grace_period(0));
    plane.await_ready_pods("default", "", 5);
    plane.create(preview("before", &["a"]));
    let operator = plane.operator().start();
    let before = plane.await_verdict("before", "Lossy");

    let revoked = plane.revoke("nodes");
    operator.process.await_log("Cannot read nodes");
    plane.api().delete(&path_of(&earlier));
    // Plain deletes leave no mark on the pods, so only their order tells.
    plane.kubectl(&["drain", "a", "--force", "--disable-eviction"]);
    plane.await_ready_pods("default", "", 3);
    drop(revoked);

    let report = plane.await_report("a", "settled", |report| {
        condition(report, "SafeToPowerOff") == Some("True")
    });
    let stories = Vec::from_iter(rows(&report).iter().map(story));
    assert_eq!(
        stories,
        [
            "Lost/Gone",
            "Moves/Replaced",
            "Moves/Replaced",
            "Moves/Replaced"
        ]
    );
    for after in rows(&report) {
        let before = row(&before, after["name"].as_str().unwrap()).unwrap();
        for field in [
            "uid",
            "status",
            "eviction",
            "fate",
            "confidence",
            "findings",
        ] {
            assert_eq!(after[field], before[field], "{field} of {}", after["name"]);
        }
    }
    assert_eq!(row(&report, "db").unwrap()["replacement"]["name"], "db-0");
}

#[test]
fn a_drain_that_is_seen_late_is_forecast_from_the_moment_of_each_eviction() {
    let plane = cluster(&[]);
    let operator = plane.operator().start();
    let revoked = plane.revoke("nodes");
    operator.process.await_log("Cannot read nodes");

    plane.create(stateful_set("db", 1).on("a"));
    plane.await_ready_pods("default", "", 1);
    let set_ready = |state, wanted| {
        plane.set_pod_state("default", "db-0", state);
        let path = "/api/v1/namespaces/default/pods/db-0";
        plane.await_object(path, wanted, |db| condition(db, "Ready") == Some(wanted));
    };
    set_ready(PodState::Unready, "False");
    plane.cordon("a");
    set_ready(PodState::Ready, "True");
    plane.drain("a");
    drop(revoked);

    let report = plane.await_row("a", "db-0", "Moves/Replaced");
    assert_eq!(rows(&report)[0]["findings"][0]["reason"], "NoReadyReplica");
    assert_eq!(report["status"]["verdict"], "Disruptive");
}

#[test]
fn a_stuck_drain_says_on_what_and_since_when_and_then_when_to_power_off() {
    let plane = cluster(&[]);
    plane.create(deployment("web", 2).on("a"));
    plane.create(deployment("held", 1).on("a"));
    let closed = plane.create(budget("held", 0));
    plane.await_ready_pods("default", "", 3);
    let attachment = plane.create(object("storage.k8s.io/v1", "VolumeAttachment", "csi-1").spec(json!({
        "attacher": "disk.example.com", "nodeName": "a", "source": {"persistentVolumeName": "pv-17"},
    })));
    let operator = plane.operator().start();

    // A scale-down on a parked node is no drain.
    plane.cordon("a");
    plane.await_verdict("a", "Blocked");
    plane.kubectl(&["scale", "deployment/web", "--replicas=1"]);
    let parked = plane.await_report("a", "short of a pod", |report| {
        rows(report).iter().any(|row| story(row) == "Leaving/Gone")
    });
    assert_eq!(phase(&parked), "Cordoned");

    let mut drain = Process::spawn(
        &mut plane.kubectl_command(&["drain", "a"]),
        plane.dir().join("drain.log"),
    );
    let report = plane.await_report("a", "stuck", |report| report["status"]["stuck"].is_object());
    let stuck = &report["status"]["stuck"];
    assert_eq!(phase(&report), "Draining");
    assert_mentions(&stuck["message"], "Stuck on default/held-");
    assert_mentions(&stuck["message"], "PodDisruptionBudget");
    assert_eq!(stuck["since"], report["status"]["drain"]["lastProgressAt"]);
    assert_eq!(condition_of(&report, "Drained")["reason"], "Stuck");
    let since: jiff::Timestamp = stuck["since"].as_str().unwrap().parse().unwrap();
    let stuck_since = "drainsight_report_stuck_since_timestamp_seconds";
    operator.await_metric(
        stuck_since,
        &[("node", "a")],
        Some(since.as_second() as f64),
    );
    plane.await_events("a", &["DrainForecast", "DrainStarted", "DrainStuck"]);

    plane.kubelets().set_start_delay(Duration::from_secs(3600));
    plane.api().delete(&path_of(&closed));
    assert!(drain.await_exit().success());
    let waits_for = |reason: &str| {
        plane.await_report("a", reason, |report| {
            condition_of(report, "SafeToPowerOff")["reason"] == reason
        })
    };
    assert_eq!(
        condition(&waits_for("AwaitingReplacements"), "Drained"),
        Some("True")
    );
    operator.await_metric(stuck_since, &[], None);
    let pending = "drainsight_replacement_pending_since_timestamp_seconds";
    assert!(
        operator
            .metric(pending, &[("namespace", "default"), ("node", "a")])
            .is_some()
    );
    plane.kubelets().set_start_delay(Duration::ZERO);
    assert_mentions(
        condition_of(&waits_for("VolumesAttached"), "SafeToPowerOff"),
        "pv-17",
    );
    operator.await_metric(pending, &[], None);
    plane.api().delete(&path_of(&attachment));
    waits_for("Settled");
}

#[test]
fn old_records_go_by_count_and_by_age_but_never_an_open_one_or_a_preview() {
    let plane = api_server(&[]);
    plane.create(preview("mine", &["a"]));
    let mut operator = plane.operator().flags(["--retention-count=2"]).start();
    plane.cordon("c");
    let mut drains = Vec::new();
    for _ in 0..4 {
        plane.cordon("a");
        let report = plane.await_phase("a", "Drained");
        drains.push(report["status"]["drain"]["nodeResourceVersion"].clone());
        plane.uncordon("a");
        plane.await_phase("a", "Ended");
    }
    plane.await_report_names(&["a", "a-", "c", "mine"]);
    let reports = plane.api().list(REPORTS);
    let kept: Vec<&Value> = reports[..2]
        .iter()
        .map(|r| &r["status"]["drain"]["nodeResourceVersion"])
        .collect();
    assert_eq!(kept, [&drains[3], &drains[2]], "{}", name_of(&reports[1]));

    operator.process.terminate();
    let _operator = plane.operator().flags(["--retention-age=2s"]).start();
    plane.await_report_names(&["c", "mine"]);
}
