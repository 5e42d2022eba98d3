//! Two things that want the same name.

use harness::api::path_of;
use harness::objects::{node, pod, preview};
use harness::reports::{phase, verdict};

use super::api_server;

#[test]
fn a_new_node_with_a_deleted_ones_name_leaves_the_old_record_alone() {
    let plane = api_server(&[]);
    let _operator = plane.operator().start();
    plane.create(preview("probe", &["a"]));
    plane.await_verdict("probe", "Safe");
    plane.cordon("a");
    plane.await_phase("a", "Drained");
    plane.api().delete("/api/v1/nodes/a");
    let ended = plane.await_phase("a", "Ended");
    assert_eq!(verdict(&ended), "Safe");

    let new = plane.create(node("a"));
    let passing = plane.create(pod("passing").on("a").grace_period(0));
    plane.await_verdict("probe", "Lossy");
    plane.api().delete(&path_of(&passing));
    plane.await_verdict("probe", "Safe");
    plane.create(pod("debug").on("a").grace_period(0));
    plane.await_verdict("probe", "Lossy");
    plane.drain("a");
    let second = plane.await_row("a", "debug", "Lost/Gone");
    assert_eq!(second["status"]["drain"]["nodeUid"], new["metadata"]["uid"]);
    let names = plane.await_report_names(&["a", "a-", "probe"]);
    let archived = plane.await_phase(&names[1], "Ended");
    for field in ["verdict", "gaps", "pods", "summary", "drain"] {
        assert_eq!(archived["status"][field], ended["status"][field], "{field}");
    }
}

#[test]
fn a_record_whose_dated_name_is_a_previews_takes_another() {
    let plane = api_server(&[]);
    let _operator = plane.operator().start();
    plane.cordon("a");
    plane.await_phase("a", "Drained");
    plane.uncordon("a");
    let drain = plane.await_phase("a", "Ended")["status"]["drain"].take();
    let day = drain["startedAt"].as_str().unwrap()[..10].replace('-', "");
    let dated = format!("a-{day}-{}", drain["nodeResourceVersion"].as_str().unwrap());
    let own = plane.create(preview(&dated, &["b"]));
    plane.await_phase(&dated, "Preview");

    plane.cordon("a");
    plane.await_phase("a", "Drained");
    let kept = plane.api().get(&path_of(&own));
    assert_eq!((phase(&kept), &kept["spec"]), ("Preview", &own["spec"]));
    let archived = plane.await_phase(&format!("{dated}-2"), "Ended");
    assert_eq!(archived["status"]["drain"], drain);
}
