//! After each fault the report converges, and loses no row that was written.

use std::time::Duration;

use harness::api::{condition, path_of};
use harness::net::Relay;
use harness::objects::{deployment, pod, preview};
use harness::plane::Plane;
use harness::reports::{gaps, phase, rows};
use harness::shortcuts::REPORTS;
use serde_json::{Value, json};

use super::{api_server, assert_mentions, cluster};

/// A cluster whose node `a` has two bare pods and a Deployment's.
pub(super) fn shop() -> Plane {
    let plane = cluster(&[]);
    plane.create(deployment("web", 1).on("a"));
    plane.create(pod("first").on("a").grace_period(0));
    plane.create(pod("second").on("a").grace_period(0));
    plane.await_ready_pods("default", "", 3);
    plane
}

/// Evicts `first` only, and waits until that is on record.
pub(super) fn begin_drain(plane: &Plane) {
    plane.kubectl(&["drain", "a", "--force", "--pod-selector=app=first"]);
    assert_eq!(
        phase(&plane.await_row("a", "first", "Lost/Gone")),
        "Draining"
    );
}

#[track_caller]
pub(super) fn await_whole_record(plane: &Plane) -> Value {
    let report = plane.await_report("a", "whole", |report| {
        rows(report)
            .iter()
            .map(super::story)
            .eq(["Lost/Gone", "Lost/Gone", "Moves/Replaced"])
            && condition(report, "Current") == Some("True")
    });
    assert!(
        rows(&report).iter().all(|row| row["evictedAt"].is_string()),
        "{report:#}"
    );
    report
}

#[test]
fn after_sigkill_in_mid_drain_the_unwatched_time_is_a_gap() {
    let plane = shop();
    plane.create(pod("unseen").on("b").grace_period(0));
    let mut operator = plane.operator().name("only").start();
    begin_drain(&plane);
    plane.await_events("second", &["PodAtRisk"]);
    operator.process.kill();
    plane.drain("a");
    plane.drain("b");
    plane.await_ready_pods("default", "app=web", 1);

    let _operator = plane.operator().name("only").start();
    let report = await_whole_record(&plane);
    assert_eq!(phase(&report), "Drained");
    assert_mentions(
        &gaps(&report, "History")[0]["message"],
        "No replica was watching between",
    );
    plane.await_events("second", &["PodAtRisk", "PodLost"]);
    let missed = plane.await_phase("b", "Drained");
    assert_eq!(missed["status"]["verdict"], "Unknown");
    assert_eq!(gaps(&missed, "History")[0]["affectsVerdict"], true);
}

#[test]
fn a_second_cordon_while_nobody_watched_is_a_second_drain() {
    let plane = api_server(&[]);
    let mut operator = plane.operator().start();
    plane.cordon("a");
    plane.await_phase("a", "Drained");
    operator.process.terminate();
    plane.uncordon("a");
    plane.create(pod("debug").on("a"));
    // The API server keeps the time of a cordon in whole seconds.
    std::thread::sleep(Duration::from_secs(1));
    plane.cordon("a");

    let _operator = plane.operator().start();
    plane.await_phase("a", "Cordoned");
    let names = plane.await_report_names(&["a", "a-"]);
    assert!(rows(&plane.await_phase(&names[1], "Ended")).is_empty());
}

#[test]
fn an_api_server_restart_and_an_expired_watch_lose_nothing() {
    let plane = shop();
    let operator = plane.operator().start();
    begin_drain(&plane);
    plane.restart_api_server();
    operator.process.await_log("Reading nodes again");
    operator.await_metric("drainsight_data_current", &[], Some(1.0));

    // The restart empties the watch cache, so the operator's position is too old when it wakes.
    operator.process.signal("STOP");
    plane.restart_api_server();
    plane.drain("a");
    plane.await_ready_pods("default", "app=web", 1);
    plane.restart_api_server();
    operator.process.signal("CONT");
    let report = await_whole_record(&plane);
    assert_mentions(&json!(gaps(&report, "History")), "listed again");
}

#[test]
fn a_stalled_connection_is_noticed_and_its_leader_stops_writing() {
    let plane = shop();
    let relay = Relay::to(plane.address());
    let operator = plane.operator().via(relay.address).start();
    begin_drain(&plane);
    relay.stall();
    plane.drain("a");
    operator.await_metric("drainsight_data_current", &[], Some(0.0));
    operator.await_metric("drainsight_leader", &[], Some(0.0));
    assert_eq!(operator.probe("/healthz"), Some(200));
    assert_eq!(operator.metric("drainsight_report_info", &[]), None);

    relay.resume();
    assert_eq!(phase(&await_whole_record(&plane)), "Drained");
}

#[test]
fn while_a_right_is_revoked_nothing_that_needs_it_is_current_or_safe() {
    let plane = cluster(&[]);
    plane.spread("web", ["a", "b"]);
    plane.create(preview("next", &["b"]));
    let operator = plane.operator().start();
    plane.cordon("a");
    let expect = |verdict: &str, current: &str| {
        for name in ["a", "next"] {
            let report = plane.await_verdict(name, verdict);
            assert_eq!(
                ["Current", "Safe"].map(|kind| condition(&report, kind)),
                [Some(current); 2]
            );
        }
        for node in ["a", "b"] {
            let labels = [("node", node), ("verdict", verdict)];
            operator.await_metric("drainsight_node_verdict", &labels, Some(1.0));
        }
    };
    expect("Safe", "True");
    let revoked = plane.revoke("poddisruptionbudgets");
    expect("Unknown", "False");
    drop(revoked);
    expect("Safe", "True");

    let revoked = plane.revoke("drainreports/status");
    plane.create(pod("debug").on("a"));
    operator.process.await_log("Cannot write DrainReport a");
    drop(revoked);
    plane.await_verdict("a", "Lossy");
}

#[test]
fn a_report_that_a_user_edits_or_deletes_comes_back_whole() {
    let plane = shop();
    let operator = plane.operator().start();
    begin_drain(&plane);
    let path = format!("{REPORTS}/a");
    let written = plane.await_phase("a", "Draining");
    let restored = |what: &str| {
        plane.await_report("a", what, |report| {
            rows(report) == rows(&written)
                && report["spec"] == written["spec"]
                && report["metadata"]["labels"] == written["metadata"]["labels"]
                && report["status"]["observedGeneration"] == report["metadata"]["generation"]
        })
    };
    plane.api().patch(
        &format!("{path}/status"),
        &json!({"status": {"pods": [], "drain": null}}),
    );
    restored("refilled");
    let edit = json!({"spec": {"nodeNames": ["b"]}, "metadata": {"labels": null, "annotations": {"ticket": "7"}}});
    plane.api().patch(&path, &edit);
    assert_eq!(
        restored("put right")["metadata"]["annotations"]["ticket"],
        "7"
    );
    plane.api().delete(&path_of(&written));
    restored("made again");

    // An edit that the operator cannot see makes its next write conflict.
    let revoked = plane.revoke("drainreports");
    operator.process.await_log("Cannot read drainreports");
    plane.api().patch(
        &path,
        &json!({"metadata": {"annotations": {"ticket": "8"}}}),
    );
    plane.drain("a");
    harness::wait::eventually("a conflict", || {
        let conflicts = |request: &Value| request["responseStatus"]["code"] == 409;
        plane
            .operator_requests()
            .iter()
            .any(conflicts)
            .then_some(())
            .ok_or("none")
    });
    drop(revoked);
    assert_eq!(
        await_whole_record(&plane)["metadata"]["annotations"]["ticket"],
        "8"
    );
}
