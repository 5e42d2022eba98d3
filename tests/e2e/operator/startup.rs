//! Starting where something is missing, and stopping.

use std::thread::sleep;
use std::time::Duration;

use harness::api::condition;
use harness::net::{Port, Relay, proxy_to};
use harness::objects::{deployment, object, pod, preview};
use harness::reports::{gaps, verdict};
use serde_json::json;

use super::{api_server, assert_mentions, cluster};

#[test]
fn a_missing_crd_gives_one_message_and_backs_off() {
    let plane = api_server(&[]);
    plane.kubectl(&["delete", "crd", "drainreports.drainsight.io"]);
    plane.cordon("a");
    let mut operator = plane.operator().spawn();
    operator.process.await_log("The CRD is missing");
    sleep(Duration::from_secs(4));
    assert_eq!(operator.process.log().matches("WARN").count(), 1);
    assert_eq!(
        (operator.probe("/healthz"), operator.probe("/readyz")),
        (Some(200), Some(503))
    );
    let tries = operator
        .metric("drainsight_watch_errors_total", &[("kind", "DrainReport")])
        .unwrap();
    assert!((2.0..=8.0).contains(&tries), "{tries} tries");

    let crd = plane.dir().join("crd.yaml");
    std::fs::write(&crd, plane.kubectl(&["drainsight", "crd"])).unwrap();
    plane.kubectl(&["apply", "-f", crd.to_str().unwrap()]);
    operator.await_ready();
    plane.await_phase("a", "Drained");
}

#[test]
fn an_unreachable_api_server_gives_one_message_and_sigterm_still_ends_it() {
    let plane = api_server(&[]);
    let nothing_listens = Port::claim();
    let mut operator = plane.operator().via(nothing_listens.address).spawn();
    operator.process.await_log("cannot be reached");
    sleep(Duration::from_secs(2));
    assert_eq!(operator.process.log().matches("WARN").count(), 1);
    assert_eq!(operator.probe("/readyz"), Some(503));
    assert!(operator.process.terminate().success());
}

#[test]
fn nothing_is_written_without_pods_and_another_forbidden_kind_is_a_gap_where_needed() {
    let plane = cluster(&[]);
    plane.add_nodes(&["d"]);
    plane.spread("web", ["b", "c"]);
    plane.create(pod("debug").on("a"));
    plane.create(preview("web", &["b"]));
    plane.create(preview("empty", &["d"]));
    plane.cordon("a");
    let budgets = plane.revoke("poddisruptionbudgets");
    let pods = plane.revoke("pods");
    let mut operator = plane.operator().spawn();
    operator.process.await_log("Cannot read pods");
    sleep(Duration::from_secs(2));
    assert_eq!(plane.operator_writes(), [""; 0]);
    assert_eq!(operator.probe("/readyz"), Some(503));

    drop(pods);
    plane.await_row("a", "debug", "Lost/Present");
    let report = plane.await_verdict("web", "Unknown");
    assert_eq!(condition(&report, "Current"), Some("False"));
    assert_mentions(
        &gaps(&report, "PodDisruptionBudget")[0]["message"],
        "forbidden",
    );
    assert_eq!(
        operator
            .process
            .log()
            .matches("Cannot read poddisruptionbudgets")
            .count(),
        1
    );
    let empty = plane.await_verdict("empty", "Safe");
    assert_eq!(condition(&empty, "Current"), Some("True"));
    operator.await_ready();
    assert_eq!(operator.metric("drainsight_data_current", &[]), Some(0.0));

    drop(budgets);
    plane.await_verdict("web", "Safe");
    operator.await_metric("drainsight_data_current", &[], Some(1.0));
}

#[test]
fn without_runtime_classes_an_ordinary_drain_is_safe() {
    let plane = cluster(&[]);
    plane.spread("web", ["a", "b"]);
    let class = object("node.k8s.io/v1", "RuntimeClass", "sandbox");
    plane.create(class.with(json!({"handler": "sandbox"})));
    let sandboxed = deployment("sandboxed", 1).pod_spec(json!({"runtimeClassName": "sandbox"}));
    plane.create(sandboxed.on("c"));
    plane.await_ready_pods("default", "", 3);
    plane.create(preview("sandboxed", &["c"]));
    let _revoked = plane.revoke("runtimeclasses");
    let operator = plane.operator().start();

    plane.drain("a");
    let report = plane.await_condition("a", "SafeToPowerOff", "True");
    assert_eq!(
        (verdict(&report), condition(&report, "Current")),
        ("Safe", Some("True")),
        "{report:#}"
    );
    assert_eq!(report["status"]["gaps"], json!([]));
    let needy = plane.await_condition("sandboxed", "Current", "False");
    assert_mentions(&json!(gaps(&needy, "RuntimeClass")), "forbidden");
    assert_eq!(operator.metric("drainsight_data_current", &[]), Some(0.0));
}

#[test]
fn a_server_that_only_a_proxy_can_reach_gets_its_reports() {
    let plane = api_server(&[]);
    let stalled = Relay::to(plane.address());
    stalled.stall();
    let launch = plane.operator().via(stalled.address);
    let _operator = launch.proxy(proxy_to(plane.address())).start();
    plane.cordon("a");
    plane.await_report("a", "Drained", |report| {
        report["status"]["phase"] == "Drained"
    });
}
