//! The longest names and the largest selections.

use std::thread;

use harness::objects::{node, object, pod};
use harness::reports::rows;
use harness::shortcuts::REPORTS;
use harness::wait::until;
use serde_json::json;

use super::api_server;

#[test]
fn a_node_with_the_longest_name_gets_reports_events_and_an_archive() {
    let plane = api_server(&[]);
    let name = [
        "n".repeat(63),
        "o".repeat(63),
        "d".repeat(63),
        "e".repeat(61),
    ]
    .join(".");
    assert_eq!(name.len(), 253);
    plane.create(node(&name));
    plane.create(
        pod(&name)
            .with(json!({"metadata": {"labels": {"app": "long"}}}))
            .on(&name),
    );
    let _operator = plane.operator().start();
    plane.cordon(&name);
    plane.await_verdict(&name, "Lossy");
    plane.uncordon(&name);
    plane.await_phase(&name, "Ended");
    plane.cordon(&name);
    plane.await_phase(&name, "Cordoned");
    until(
        "an archive",
        || plane.api().list(REPORTS).len(),
        |count| *count == 2,
    );
    plane.await_events(
        &name,
        &[
            "DrainForecast",
            "PodAtRisk",
            "DrainEnded",
            "DrainForecast",
            "PodAtRisk",
        ],
    );
}

#[test]
fn a_selector_over_a_thousand_nodes_keeps_the_counts_and_the_worst_rows() {
    let plane = api_server(&[]);
    let mirror = "kubernetes.io/config.mirror";
    thread::scope(|scope| {
        for first in (0..1000).step_by(250) {
            let plane = &plane;
            scope.spawn(move || {
                for number in first..first + 250 {
                    let name = format!("{}-{number}", "n".repeat(200));
                    plane.create(node(&name).label("pool", "big"));
                    let pod = pod("any")
                        .with(json!({"metadata": {"name": name}}))
                        .on(&name);
                    let pod = pod.pod_spec(json!({"automountServiceAccountToken": false}));
                    plane.create(if number % 100 == 99 {
                        pod
                    } else {
                        pod.annotation(mirror, "x")
                    });
                }
            });
        }
    });
    let selector = json!({"nodeSelector": {"matchLabels": {"pool": "big"}}});
    plane.create(object("drainsight.io/v1alpha1", "DrainReport", "pool").spec(selector));
    let operator = plane.operator().start();

    let report = plane.await_verdict("pool", "Lossy");
    let (status, kept) = (&report["status"], rows(&report));
    assert_eq!(
        [&status["summary"]["pods"], &status["summary"]["lost"]],
        [1000, 10]
    );
    assert!(kept[..10].iter().all(|row| row["fate"] == "Lost"));
    assert_eq!(status["omittedPods"], 1000 - kept.len());
    assert!((500 << 10..520 << 10).contains(&status.to_string().len()));
    operator.await_metric("drainsight_node_verdict", &[], Some(1003.0));
}
