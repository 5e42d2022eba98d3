//! Two replicas, and the Lease between them.

use harness::objects::pod;
use serde_json::json;

use super::faults::{await_whole_record, begin_drain, shop};

#[test]
fn a_standby_takes_over_with_nothing_missed() {
    let plane = shop();
    plane.create(pod("brief").on("b").grace_period(0));
    let mut first = plane.operator().start();
    first.await_metric("drainsight_leader", &[], Some(1.0));
    let mut second = plane.operator().start();
    begin_drain(&plane);
    plane.await_events("second", &["PodAtRisk"]);
    assert_eq!(second.metric("drainsight_leader", &[]), Some(0.0));
    assert_eq!(second.metric("drainsight_report_info", &[]), None);
    assert_eq!(second.metric("drainsight_writes_total", &[]), Some(0.0));

    // Both drains happen while nobody leads, and one of them from beginning to end.
    first.process.kill();
    plane.drain("b");
    plane.uncordon("b");
    plane.drain("a");
    assert_eq!(await_whole_record(&plane)["status"]["gaps"], json!([]));
    let brief = plane.await_row("b", "brief", "Lost/Gone");
    assert_eq!(
        (&brief["status"]["phase"], &brief["status"]["gaps"]),
        (&json!("Ended"), &json!([]))
    );
    assert_eq!(plane.lease_holder(), *second.name);
    plane.await_events("second", &["PodAtRisk", "PodLost"]);

    assert!(second.process.terminate().success());
    assert!(plane.lease_holder().is_null());
}

#[test]
fn a_leader_that_was_frozen_writes_nothing_when_it_wakes() {
    let plane = shop();
    let first = plane.operator().start();
    first.await_metric("drainsight_leader", &[], Some(1.0));
    // Its one write is the notice, which it makes as soon as it leads.
    first.await_metric("drainsight_writes_total", &[], Some(1.0));
    let second = plane.operator().start();
    first.process.signal("STOP");
    plane.drain("a");
    await_whole_record(&plane);

    first.process.signal("CONT");
    first.await_metric("drainsight_leader", &[], Some(0.0));
    first.await_metric("drainsight_data_current", &[], Some(1.0));
    plane.uncordon("a");
    plane.await_phase("a", "Ended");
    assert_eq!(first.metric("drainsight_writes_total", &[]), Some(1.0));
    assert_eq!(plane.lease_holder(), *second.name);
}
