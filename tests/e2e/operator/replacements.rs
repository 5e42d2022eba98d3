//! `SafeToPowerOff` follows what the replacements are doing now.

use std::time::{Duration, Instant};

use harness::api::condition;
use harness::kubelets::PodState;
use harness::plane::Plane;
use harness::reports::{condition_of, rows};
use serde_json::{Value, json};

use super::cluster;

/// The name of the pod that has taken the place of the only one on `a`, once it is scheduled.
#[track_caller]
fn await_replacement(plane: &Plane) -> String {
    let of = |report: &Value| report["status"]["pods"][0]["replacement"].clone();
    let report = plane.await_report("a", "given a replacement", |report| {
        of(report)["node"].is_string()
    });
    of(&report)["name"].as_str().unwrap().to_owned()
}

#[test]
fn a_later_replacement_counts_when_the_first_one_fails() {
    let plane = cluster(&[]);
    plane.spread("web", ["a", "b"]);
    let _operator = plane.operator().start();
    plane.kubelets().set_start_delay(Duration::from_secs(3600));
    plane.drain("a");
    let first = await_replacement(&plane);

    // What a kubelet reports of a pod that it refuses to admit.
    let refused = json!({"status": {"phase": "Failed", "reason": "SysctlForbidden"}});
    plane.api().patch(
        &format!("/api/v1/namespaces/default/pods/{first}/status"),
        &refused,
    );
    plane.kubelets().set_start_delay(Duration::ZERO);
    let ready = plane.await_ready_pods("default", "app=web", 2);

    let report = plane.await_condition("a", "SafeToPowerOff", "True");
    let row = &rows(&report)[0];
    assert_eq!(row["outcome"], "Replaced");
    assert!(
        ready
            .iter()
            .any(|pod| pod["metadata"]["uid"] == row["replacement"]["uid"]),
        "{row:#}"
    );
}

#[test]
fn a_replacement_that_crashes_shuts_the_gate_until_it_has_stayed_ready() {
    let plane = cluster(&[]);
    plane.spread("web", ["a", "b"]);
    let _operator = plane.operator().start();
    plane.drain("a");
    plane.await_condition("a", "SafeToPowerOff", "True");
    let replacement = await_replacement(&plane);

    plane.set_pod_state("default", &replacement, PodState::CrashLooping);
    let report = plane.await_row("a", "web", "Moves/AwaitingReplacement");
    assert_eq!(
        condition_of(&report, "SafeToPowerOff")["reason"],
        "AwaitingReplacements"
    );

    let restarted = Instant::now();
    plane.set_pod_state("default", &replacement, PodState::Restarted);
    let report = plane.await_row("a", "web", "Moves/Replaced");
    assert_eq!(condition(&report, "SafeToPowerOff"), Some("True"));
    // 15 s from a time that is kept in whole seconds. A slow machine only makes it longer.
    assert!(restarted.elapsed() >= Duration::from_secs(14));
}
