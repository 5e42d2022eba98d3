//! Harm that no eviction from a cordoned node shows: preemption, force, and a refused cordon.

use harness::api::{name_of, path_of};
use harness::objects::{budget, deployment, object, pod, webhook};
use harness::reports::{finding, phase, row, verdict};
use harness::wait::until;
use serde_json::json;

use super::{assert_mentions, cluster};

#[test]
fn a_bare_pod_that_a_replacement_preempts_is_recorded_told_of_and_rescued() {
    let plane = cluster(&["rescue.enabled=true"]);
    plane.api().delete("/api/v1/nodes/c");
    plane.create(
        object("scheduling.k8s.io/v1", "PriorityClass", "high").with(json!({"value": 1000})),
    );
    plane.create(pod("notebook").on("b").cpu("3"));
    let high = json!({"priorityClassName": "high"});
    plane.create(deployment("web", 1).on("a").cpu("3").pod_spec(high));
    plane.await_ready_pods("default", "", 2);
    let operator = plane.operator().flags(["--rescue"]).start();
    operator.await_metric("drainsight_leader", &[], Some(1.0));

    plane.drain("a");
    plane.await_row("a", "notebook", "Lost/Gone");
    let report = plane.await_report("a", "rescued", |report| {
        row(report, "notebook").unwrap()["rescueSecret"].is_string()
    });
    assert_eq!(verdict(&report), "Lossy");
    assert_mentions(
        &row(&report, "notebook").unwrap()["preemptedBy"],
        "default/web-",
    );
    plane.await_events("notebook", &["PodLost"]);
    let labels = [("namespace", "default"), ("node", "a")];
    let is_shown = || {
        operator
            .metric("drainsight_pod_lost_timestamp_seconds", &labels)
            .is_some()
    };
    until("the loss in the metrics", is_shown, |is_shown| *is_shown);
    let manifest = plane.kubectl(&["drainsight", "restore", "default/notebook"]);
    assert!(manifest.contains("name: notebook"), "{manifest}");
}

#[test]
fn a_pod_that_is_forced_through_its_budget_ends_disruptive_and_its_workload_is_told() {
    let plane = cluster(&[]);
    let held = plane.spread("held", ["a", "b"]);
    let budget = path_of(&plane.create(budget("held", 0)));
    plane.await_object(&budget, "counted", |budget| {
        budget["status"]["currentHealthy"] == 2
    });
    let _operator = plane.operator().start();
    plane.cordon("a");
    let report = plane.await_verdict("a", "Blocked");
    assert_mentions(&report["status"]["message"], "cannot finish");

    plane.kubectl(&["drain", "a", "--disable-eviction"]);
    plane.await_row("a", name_of(&held), "Moves/Replaced");
    plane.uncordon("a");
    let report = plane.await_phase("a", "Ended");
    assert_eq!(verdict(&report), "Disruptive");
    let forced = row(&report, name_of(&held)).unwrap();
    assert_eq!(forced["eviction"], "Forced");
    assert!(finding(forced, "ForcedOut").is_some(), "{forced:#}");

    plane.await_events("held", &["EvictionBlocked", "PodForcedOut"]);
    let described = plane.kubectl(&["describe", "replicaset", "held"]);
    assert!(described.contains("PodForcedOut"), "{described}");
}

#[test]
fn a_drain_whose_cordon_is_refused_leaves_a_record() {
    let plane = cluster(&[]);
    plane.create(pod("debug").on("a"));
    plane.create(deployment("web", 1).on("a"));
    plane.await_ready_pods("default", "", 2);
    let operator = plane.operator().start();
    operator.await_metric("drainsight_leader", &[], Some(1.0));
    // It has no Service, and fails closed.
    let rules = json!([{"operations": ["UPDATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["nodes"]}]);
    plane.create(webhook("nodes", json!({"rules": rules})));
    let patch = json!({"spec": {"unschedulable": true}});
    let cordon = || {
        plane
            .api()
            .call(http::Method::PATCH, "/api/v1/nodes/a?dryRun=All", &patch)
    };
    until(
        "the cordon to be refused",
        || cordon().is_err(),
        |is_refused| *is_refused,
    );

    plane.drain("a");
    let report = plane.await_row("a", "debug", "Lost/Gone");
    assert_eq!((phase(&report), verdict(&report)), ("Ended", "Lossy"));
    assert_eq!(report["status"]["drain"]["withoutCordon"], true);
    assert!(row(&report, "web").unwrap()["evictedAt"].is_string());
}
