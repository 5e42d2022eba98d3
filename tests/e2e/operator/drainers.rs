//! Records follow the drainer that marked the node, and previews the one that they name.

use harness::api::{condition, name_of, path_of};
use harness::objects::{budget, deployment, local_volume, pod, preview, stateful_set};
use harness::reports::{condition_of, finding, gaps, row, verdict};
use harness::shortcuts::REPORTS;
use http::Method;
use serde_json::{Value, json};

use super::{api_server, assert_mentions, cluster};

const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

#[test]
fn a_record_names_the_pod_that_karpenter_waits_for() {
    let plane = cluster(&[]);
    plane.install_karpenter();
    plane.claim_node("a", "Never");
    let web = plane.spread("web", ["a", "b"]);
    let render = plane.spread("render", ["a", "b"]);
    let mark = |value: Value| {
        let patch = json!({"metadata": {"annotations": {DO_NOT_DISRUPT: value}}});
        plane.api().patch(&path_of(&render), &patch);
    };
    mark("true".into());
    let _operator = plane.operator().start();

    // As Karpenter does: a taint and no cordon, then an eviction of each pod that has not opted out.
    let taints = json!([{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]);
    (plane.api()).patch("/api/v1/nodes/a", &json!({"spec": {"taints": taints}}));
    plane.evict("default", name_of(&web));
    let report = plane.await_report("a", "stuck", |report| report["status"]["stuck"].is_object());
    assert_eq!(report["status"]["drainer"], "karpenter");
    assert_eq!(verdict(&report), "Blocked");
    let message = &report["status"]["stuck"]["message"];
    assert_mentions(message, name_of(&render));
    assert_mentions(message, DO_NOT_DISRUPT);
    assert!(!message.to_string().contains("webhook"), "{message}");

    mark(Value::Null);
    plane.await_report("a", "released", |report| {
        row(report, "render").unwrap()["eviction"] == "Allowed"
    });
    plane.evict("default", name_of(&render));
    let report = plane.await_condition("a", "SafeToPowerOff", "True");
    assert_eq!(report["status"]["drainer"], "karpenter");
    assert_eq!(verdict(&report), "Safe");
}

#[test]
fn a_preview_is_of_the_drainer_or_the_failure_that_it_names() {
    let plane = cluster(&[]);
    plane.create(stateful_set("db", 1).on("a"));
    plane.create(budget("db", 0));
    plane.await_ready_pods("default", "", 1);
    let _operator = plane.operator().start();
    let db = |name: &str, spec: Value, wanted: &str| {
        plane.create(preview(name, &["a"]).spec(spec));
        let report = plane.await_verdict(name, wanted);
        let db = row(&report, "db").unwrap();
        json!([report["status"]["drainer"], db["eviction"], db["fate"]])
    };
    assert_eq!(
        db("plain", json!({}), "Blocked"),
        json!(["kubectl", "Blocked", "Moves"])
    );
    assert_eq!(
        db("upgrade", json!({"drainer": "gke"}), "Disruptive"),
        json!(["gke", "Forced", "Moves"])
    );
    assert_eq!(
        db("fire", json!({"failure": true}), "Disruptive"),
        json!([null, "Allowed", "Stranded"])
    );

    // A cordon changes neither question.
    plane.cordon("a");
    plane.await_phase("plain", "Cordoned");
    let upgrade = plane.await_phase("upgrade", "Cordoned");
    assert_eq!(row(&upgrade, "db").unwrap()["eviction"], "Forced");
    let fire = plane.await_phase("fire", "Preview");
    assert!(finding(row(&fire, "db").unwrap(), "PredecessorRemains").is_some());
    let shown = plane.kubectl(&["drainsight", "show", "fire"]);
    assert!(
        shown.starts_with("Does not recover until somebody acts."),
        "{shown}"
    );
}

#[test]
fn an_impossible_preview_says_what_is_wrong() {
    let plane = api_server(&[]);
    plane.create(pod("debug").on("b"));
    let both = preview("both", &["a"]).spec(json!({"drainer": "gke", "failure": true}));
    let refusal = plane
        .api()
        .call(Method::POST, REPORTS, &both.0)
        .unwrap_err();
    assert!(
        refusal.message.contains("drainer or failure, not both"),
        "{refusal}"
    );

    let _operator = plane.operator().start();
    plane.create(preview("typo", &["a"]).spec(json!({"drainer": "carpenter"})));
    let report = plane.await_verdict("typo", "Unknown");
    assert_mentions(
        &gaps(&report, "Drainer")[0]["message"],
        "Did you mean karpenter?",
    );
    assert_eq!(condition(&report, "Safe"), Some("False"));
}

#[test]
fn safe_to_reboot_waits_for_the_pods_that_move_and_not_for_those_that_cannot() {
    let plane = cluster(&[]);
    for object in local_volume("data", "default", "a") {
        plane.create(object);
    }
    plane.create(stateful_set("db", 1).claim("data"));
    plane.create(deployment("web", 1).on("a"));
    plane.await_ready_pods("default", "", 2);
    let _operator = plane.operator().start();

    let delay =
        |seconds| (plane.kubelets()).set_start_delay(std::time::Duration::from_secs(seconds));
    delay(3600);
    plane.drain("a");
    let report = plane.await_report("a", "waiting for web alone", |report| {
        let message = condition_of(report, "SafeToReboot")["message"].to_string();
        message.contains("default/web") && !message.contains("default/db")
    });
    assert_eq!(condition(&report, "SafeToReboot"), Some("False"));

    delay(0);
    let report = plane.await_condition("a", "SafeToReboot", "True");
    assert_mentions(
        &condition_of(&report, "SafeToReboot")["message"],
        "back: default/db-0",
    );
    assert_eq!(condition(&report, "SafeToPowerOff"), Some("False"));

    plane.uncordon("a");
    let report = plane.await_row("a", "db", "Stranded/Replaced");
    assert_eq!(condition(&report, "SafeToReboot"), Some("False"));
}
