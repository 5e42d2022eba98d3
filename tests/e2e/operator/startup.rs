//! Starting where something is missing, and stopping.

use std::thread::sleep;
use std::time::Duration;

use super::{api_server, assert_mentions};
use crate::harness::api::condition;
use crate::harness::net::{Port, Relay, proxy_to};
use crate::harness::objects::{pod, preview};
use crate::harness::reports::gaps;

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
fn nothing_is_written_without_pods_and_another_forbidden_kind_is_a_gap() {
    let plane = api_server(&[]);
    plane.create(pod("debug").on("a"));
    plane.create(preview("empty", &["b"]));
    plane.cordon("a");
    let budgets = plane.revoke("poddisruptionbudgets");
    let pods = plane.revoke("pods");
    let mut operator = plane.operator().spawn();
    operator.process.await_log("Cannot read pods");
    sleep(Duration::from_secs(2));
    assert_eq!(plane.operator_writes(), [""; 0]);

    drop(pods);
    plane.await_row("a", "debug", "Lost/Present");
    let report = plane.await_verdict("empty", "Unknown");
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
    assert_eq!(operator.probe("/readyz"), Some(503));

    drop(budgets);
    operator.await_ready();
    plane.await_verdict("empty", "Safe");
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
