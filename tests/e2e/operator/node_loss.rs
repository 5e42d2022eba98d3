//! A pod that the end of its node killed did not finish.

use std::time::Duration;

use harness::api::{name_of, path_of};
use harness::kubelets::shutdown_status;
use harness::objects::{budget, pod, stateful_set};
use harness::plane::Plane;
use harness::reports::{finding, row, verdict};
use serde_json::{Value, json};

use super::{cluster, story};

/// Waits until a pod is on record as killed with its node, and reads `fate/outcome`.
#[track_caller]
fn await_killed(plane: &Plane, node: &str, pod: &str, wanted: &str) -> Value {
    plane.await_report(node, &format!("{pod}: killed, {wanted}"), |report| {
        row(report, pod).is_some_and(|row| {
            story(row) == wanted
                && row["evictedAt"].is_string()
                && finding(row, "KilledWithNode").is_some()
        })
    })
}

#[test]
fn pods_that_the_collector_removes_from_a_deleted_node_keep_their_forecast() {
    let plane = cluster(&[]);
    plane.create(pod("debug").on("a"));
    plane.create(stateful_set("db", 1).only_on("b"));
    plane.create(budget("db", 0));
    plane.await_ready_pods("default", "", 2);
    let _operator = plane.operator().start();
    for (node, before) in [("a", "Lossy"), ("b", "Blocked")] {
        plane.cordon(node);
        plane.await_verdict(node, before);
        plane.api().delete(&format!("/api/v1/nodes/{node}"));
    }
    let watches = ["a", "b"].map(|node| plane.watch_report(node));

    // The pod collector takes up to a minute.
    plane.await_gone("/api/v1/namespaces/default/pods/debug");
    let bare = await_killed(&plane, "a", "debug", "Lost/Gone");
    let held = await_killed(&plane, "b", "db-0", "Stranded/AwaitingReplacement");
    assert_eq!(verdict(&bare), "Lossy");
    assert!(
        matches!(verdict(&held), "Blocked" | "Disruptive"),
        "{held:#}"
    );
    for (watch, last) in watches.iter().zip([&bare, &held]) {
        for version in super::versions_until(watch, last) {
            assert_ne!(verdict(&version), "Safe", "{version:#}");
        }
    }
    plane.await_events("debug", &["PodAtRisk", "PodLost"]);
}

#[test]
fn pods_that_a_shutdown_or_a_taint_kills_keep_their_forecast() {
    let plane = cluster(&[]);
    plane.add_nodes(&["d", "spare"]);
    let web = plane.spread("web", ["b", "spare"]);
    let held = plane.spread("held", ["c", "spare"]);
    plane.create(budget("held", 0));
    let debug = plane.create(pod("debug").on("a"));
    plane.create(pod("tainted").on("d"));
    plane.await_ready_pods("default", "", 6);
    let _operator = plane.operator().start();
    for (node, before) in [
        ("a", "Lossy"),
        ("b", "Safe"),
        ("c", "Blocked"),
        ("d", "Lossy"),
    ] {
        plane.cordon(node);
        plane.await_verdict(node, before);
    }

    // A kubelet that shuts down deletes nothing, so these Failed pods stay in the API.
    plane.kubelets().set_start_delay(Duration::from_secs(3600));
    for pod in [&debug, &web, &held] {
        let path = path_of(pod);
        let status = shutdown_status(&plane.api().get(&path));
        plane
            .api()
            .patch(&format!("{path}/status"), &json!({"status": status}));
    }
    plane.kubectl(&["taint", "node", "d", "example.com/retired:NoExecute"]);

    let bare = await_killed(&plane, "a", "debug", "Lost/Gone");
    let tainted = await_killed(&plane, "d", "tainted", "Lost/Gone");
    let allowed = await_killed(&plane, "b", name_of(&web), "Moves/AwaitingReplacement");
    assert_eq!([&bare, &tainted].map(verdict), ["Lossy"; 2]);
    assert_ne!(verdict(&allowed), "Safe");

    plane.kubelets().set_start_delay(Duration::ZERO);
    await_killed(&plane, "b", name_of(&web), "Moves/Replaced");
    plane.await_verdict("b", "Safe");
    // Its budget was broken, which no replacement undoes.
    let blocked = await_killed(&plane, "c", name_of(&held), "Moves/Replaced");
    assert_eq!(verdict(&blocked), "Disruptive");
}
