//! Reports that users create.

use std::thread;
use std::time::Duration;

use harness::api::{condition, name_of, path_of};
use harness::objects::{node, object, pod, preview};
use harness::reports::{gaps, phase, row, rows, verdict};
use harness::shortcuts::REPORTS;
use serde_json::json;

use super::{api_server, assert_mentions, cluster, versions_until};

#[test]
fn a_preview_follows_the_cluster_and_is_never_safe_without_its_nodes() {
    let plane = api_server(&[]);
    let _operator = plane.operator().start();
    plane.create(preview("named", &["a", "nowhere"]));
    let selector = json!({"nodeSelector": {"matchLabels": {"pool": "blue"}}});
    plane.create(object("drainsight.io/v1alpha1", "DrainReport", "pool").spec(selector));

    let named = plane.await_verdict("named", "Unknown");
    assert_eq!(
        (phase(&named), condition(&named, "Safe")),
        ("Preview", Some("False"))
    );
    assert_mentions(&gaps(&named, "Node")[0]["message"], "no node named nowhere");
    assert_mentions(
        &plane.await_verdict("pool", "Unknown")["status"]["message"],
        "selects no node",
    );

    plane.create(node("d").label("pool", "blue"));
    assert_eq!(
        condition(&plane.await_verdict("pool", "Safe"), "Safe"),
        Some("True")
    );
    let debug = plane.create(pod("debug").on("d").grace_period(0));
    plane.await_verdict("pool", "Lossy");
    plane.api().delete(&path_of(&debug));
    assert!(rows(&plane.await_verdict("pool", "Safe")).is_empty());
    plane.api().delete("/api/v1/nodes/d");
    plane.await_verdict("pool", "Unknown");

    plane.api().patch(
        &format!("{REPORTS}/named"),
        &json!({"spec": {"nodeNames": ["a"]}}),
    );
    assert_eq!(
        plane.await_verdict("named", "Safe")["status"]["observedGeneration"],
        2
    );
    plane.api().patch(
        &format!("{REPORTS}/named/status"),
        &json!({"status": {"verdict": "Lossy"}}),
    );
    plane.await_verdict("named", "Safe");
}

#[test]
fn a_preview_with_the_name_of_a_drained_node_stays_the_users() {
    let plane = cluster(&[]);
    plane.create(pod("debug").on("a").grace_period(0));
    plane.await_ready_pods("default", "", 1);
    let own = plane.create(preview("a", &["a"]));
    let other = plane.create(preview("b", &["c"]));
    let _operator = plane.operator().flags(["--retention-count=1"]).start();
    plane.await_phase("a", "Preview");

    plane.drain("a");
    plane.kubectl(&[
        "wait",
        "--for=condition=Drained",
        "--timeout=3m",
        "drainreport/a",
    ]);
    plane.await_row("a", "debug", "Lost/Gone");
    plane.cordon("b");
    let names = plane.await_report_names(&["a", "a-", "b", "b-"]);
    plane.await_phase(&names[3], "Drained");
    plane.uncordon("a");
    plane.await_phase(&names[1], "Ended");
    plane.await_row(&names[1], "debug", "Lost/Gone");

    plane.uncordon("b");
    plane.await_report_names(&["a", "a-", "b"]);
    for created in [own, other] {
        let now = plane.await_phase(created["metadata"]["name"].as_str().unwrap(), "Preview");
        assert_eq!(
            (&now["spec"], &now["metadata"]["uid"]),
            (&created["spec"], &created["metadata"]["uid"])
        );
    }
}

#[test]
fn no_version_of_a_preview_is_safe_during_a_lossy_drain() {
    let plane = api_server(&[]);
    let nodes = Vec::from_iter((0..30).map(|number| format!("node{number}")));
    let preview_of = |node: &str| format!("preview-{node}");
    for name in &nodes {
        plane.create(node(name));
        plane.create(pod(name).on(name).grace_period(0));
        plane.create(preview(&preview_of(name), &[name]));
    }
    let busy = path_of(&plane.create(pod("busy").on("a")));
    let _operator = plane.operator().start();
    let watches = Vec::from_iter(nodes.iter().map(|node| {
        plane.await_verdict(&preview_of(node), "Lossy");
        plane.watch_report(&preview_of(node))
    }));

    // The writes keep the operator forecasting, so that evictions fall within its work.
    thread::scope(|scope| {
        let drains = scope.spawn(|| {
            for node in &nodes {
                plane.cordon(node);
                plane.evict("default", node);
                thread::sleep(Duration::from_millis(150));
            }
        });
        while !drains.is_finished() {
            plane.churn(&[&busy], 10);
        }
    });

    for (node, watch) in nodes.iter().zip(&watches) {
        let last = plane.await_row(&preview_of(node), node, "Lost/Gone");
        for version in versions_until(watch, &last) {
            assert_ne!(verdict(&version), "Safe", "{version:#}");
        }
    }
}

#[test]
fn a_preview_has_the_rows_of_its_draining_nodes_even_if_others_are_not() {
    let plane = cluster(&[]);
    plane.add_nodes(&["idle"]);
    let web = plane.spread("web", ["a", "c"]);
    let finalizer = json!({"metadata": {"finalizers": ["example.com/hold"]}});
    plane.api().patch(&path_of(&web), &finalizer);
    plane.create(pod("debug").on("b").grace_period(0));
    plane.await_ready_pods("default", "", 3);
    plane.create(preview("whole", &["a"]));
    plane.create(preview("partly", &["b", "idle"]));
    let _operator = plane.operator().start();
    plane.await_verdict("partly", "Lossy");

    plane.cordon("a");
    plane.evict("default", name_of(&web));
    plane.drain("b");
    plane.await_verdict("a", "Blocked");
    let hung = plane.await_verdict("whole", "Blocked");
    assert_eq!(row(&hung, name_of(&web)).unwrap()["outcome"], "Terminating");
    let partly = plane.await_row("partly", "debug", "Lost/Gone");
    assert_eq!((phase(&partly), verdict(&partly)), ("Preview", "Lossy"));

    plane.uncordon("b");
    assert!(rows(&plane.await_verdict("partly", "Safe")).is_empty());
}
