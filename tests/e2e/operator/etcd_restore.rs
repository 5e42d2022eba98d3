//! After etcd is restored from a backup, resourceVersions go back and then repeat.

use harness::api::path_of;
use harness::objects::{pod, preview};
use harness::reports::verdict;

use super::api_server;

#[test]
fn after_an_etcd_restore_the_operator_starts_afresh_by_itself() {
    let plane = api_server(&[]);
    plane.create(pod("debug").on("a").grace_period(0));
    let busy = path_of(&plane.create(pod("busy").on("b")));
    let mut operator = plane.operator().start();
    plane.snapshot_etcd();
    plane.churn(&[&busy, "/api/v1/nodes/c"], 300);
    plane.cordon("b");
    plane.await_verdict("b", "Lossy");

    plane.restore_etcd();
    plane.create(preview("after", &["a"]));
    plane.await_verdict("after", "Lossy");
    plane.await_condition("after", "Current", "True");
    let log = operator.process.log();
    let warns = |line: &str| line.contains("WARN") && line.contains("restored");
    assert!(log.lines().any(warns), "{log}");

    plane.drain("a");
    assert_eq!(
        verdict(&plane.await_row("a", "debug", "Lost/Gone")),
        "Lossy"
    );
    // The restore undid the cordon of b.
    plane.await_report_names(&["a", "after"]);
    operator.await_metric("drainsight_node_draining", &[("node", "b")], None);
    operator.await_metric("drainsight_data_current", &[], Some(1.0));
    operator.process.assert_running();
}
