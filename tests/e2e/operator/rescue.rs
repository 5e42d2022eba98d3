//! Rescue, and the secrets that pod specs hold.

use harness::api::name_of;
use harness::objects::{deployment, pod, preview};
use harness::plane::Plane;
use harness::reports::row;
use harness::shortcuts::REPORTS;
use harness::wait::until;
use serde_json::{Value, json};

use super::cluster;

const PLANTED: &str = "hunter2-planted";

fn await_rescued(plane: &Plane, wanted: &[&Value]) {
    let path = "/api/v1/secrets?labelSelector=drainsight.io/rescued-from";
    let look = || Value::from_iter(plane.api().list(path).iter().map(name_of));
    until("the rescue Secrets", look, |names| *names == json!(wanted));
}

#[test]
fn a_lost_pod_is_restored_and_its_secret_goes_with_its_record() {
    let plane = cluster(&["rescue.enabled=true"]);
    let env = json!({"env": [{"name": "PASSWORD", "value": PLANTED}]});
    plane.create(pod("debug").on("a").grace_period(0).container(env));
    plane.create(deployment("web", 1).on("a"));
    plane.await_ready_pods("default", "", 2);
    let operator = plane
        .operator()
        .flags(["--rescue", "--retention-count=1"])
        .start();
    operator.await_metric("drainsight_leader", &[], Some(1.0));
    let saved = |name: &str| {
        let report = plane.await_report(name, "rescued", |report| {
            row(report, "debug").is_some_and(|row| row["rescueSecret"].is_string())
        });
        row(&report, "debug").unwrap()["rescueSecret"].clone()
    };

    // No drain is faster than one that is over before the operator runs again.
    operator.process.signal("STOP");
    plane.drain("a");
    operator.process.signal("CONT");
    await_rescued(&plane, &[&saved("a")]);
    let manifest = plane.dir().join("debug.yaml");
    std::fs::write(
        &manifest,
        plane.kubectl(&["drainsight", "restore", "default/debug"]),
    )
    .unwrap();
    plane.kubectl(&["apply", "-f", manifest.to_str().unwrap()]);
    let restored = &plane.await_ready_pods("default", "app=debug", 1)[0];
    assert_eq!(
        restored["spec"]["containers"][0]["env"][0]["value"],
        PLANTED
    );
    let node = restored["spec"]["nodeName"].as_str().unwrap();
    assert_ne!(node, "a");

    // Retention takes the first record's Secret, and a user's deletion the second's.
    plane.uncordon("a");
    plane.await_phase("a", "Ended");
    plane.cordon(node);
    let second = saved(node);
    plane.drain(node);
    plane.await_row(node, "debug", "Lost/Gone");
    plane.uncordon(node);
    plane.await_report_names(&[node]);
    await_rescued(&plane, &[&second]);
    plane.api().delete(&format!("{REPORTS}/{node}"));
    await_rescued(&plane, &[]);
    plane.await_report_names(&[]);
}

#[test]
fn a_planted_secret_is_in_no_report_event_metric_or_log() {
    let plane = cluster(&["rescue.enabled=true"]);
    let container = json!({
        "env": [{"name": "PASSWORD", "value": PLANTED}], "args": [PLANTED], "command": [PLANTED],
    });
    let annotated = json!({"metadata": {"annotations": {"example.com/token": PLANTED}}});
    for object in [pod("debug"), deployment("web", 1)] {
        plane.create(
            object
                .on("a")
                .container(container.clone())
                .pod_fields(annotated.clone()),
        );
    }
    plane.await_ready_pods("default", "", 2);
    plane.create(preview("before", &["a"]));
    let flags = ["--rescue", "--log-level=trace", "--log-format=json"];
    let operator = plane.operator().flags(flags).start();
    let before = plane.await_verdict("before", "Lossy");
    plane.cordon("a");
    plane.await_events("debug", &["PodAtRisk"]);
    let during = operator.metrics();
    plane.drain("a");
    plane.await_row("a", "web", "Moves/Replaced");
    plane.await_events("debug", &["PodAtRisk", "PodLost"]);

    let log = operator.process.log();
    assert!(
        log.lines()
            .all(|line| serde_json::from_str::<Value>(line).is_ok()),
        "{log}"
    );
    let [reports, events] =
        [REPORTS, "/api/v1/events"].map(|path| plane.api().get(path).to_string());
    for text in [
        before.to_string(),
        during,
        operator.metrics(),
        reports,
        events,
        log,
    ] {
        assert!(!text.is_empty() && !text.contains(PLANTED), "{text}");
    }
}
