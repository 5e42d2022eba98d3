//! A stuck drain says so steadily, and names the real cause.

use std::thread::sleep;
use std::time::{Duration, Instant};

use harness::api::{condition, name_of, path_of};
use harness::kubelets::PodState;
use harness::objects::{budget, deployment};
use harness::reports::{row, verdict};
use serde_json::Value;

use super::{assert_mentions, cluster, versions_until};

fn is_stuck(report: &Value) -> bool {
    report["status"]["stuck"].is_object()
}

#[test]
fn a_budget_that_opens_for_a_moment_leaves_a_stuck_drain_blocked() {
    let plane = cluster(&[]);
    let web = plane.spread("web", ["a", "b"]);
    let held = plane.spread("held", ["a", "b"]);
    let pods = plane.pods("default", "app=held");
    let peer = pods
        .iter()
        .map(name_of)
        .find(|name| *name != name_of(&held))
        .unwrap();
    let budget = path_of(&plane.create(budget("held", 1)));
    let set_peer = |state, allowed: u32| {
        plane.set_pod_state("default", peer, state);
        plane.await_object(&budget, "up to date", |budget| {
            budget["status"]["currentHealthy"] == allowed + 1
                && budget["status"]["disruptionsAllowed"] == allowed
        });
    };
    set_peer(PodState::CrashLooping, 0);
    let _operator = plane.operator().start();
    plane.cordon("a");
    plane.evict("default", name_of(&web));
    plane.await_report("a", "stuck", is_stuck);

    // A crash-looping container is Ready for as long as each run lasts.
    let watch = plane.watch_report("a");
    set_peer(PodState::Restarted, 1);
    sleep(Duration::from_secs(2));
    set_peer(PodState::CrashLooping, 0);
    sleep(Duration::from_secs(2));
    for version in versions_until(&watch, &plane.await_verdict("a", "Blocked")) {
        assert_eq!(verdict(&version), "Blocked", "{version:#}");
        assert_eq!(condition(&version, "Safe"), Some("False"));
    }

    let opened = Instant::now();
    set_peer(PodState::Restarted, 1);
    let open = plane.await_report("a", "no longer blocked", |report| {
        row(report, "held").unwrap()["eviction"] != "Blocked"
    });
    // 10 s from a time that is kept in whole seconds. A slow machine only makes it longer.
    assert!(opened.elapsed() >= Duration::from_secs(9));
    assert!(!is_stuck(&open) || verdict(&open) != "Safe", "{open:#}");
}

#[test]
fn a_drain_that_is_stuck_on_a_dead_node_names_the_kubelet() {
    let plane = cluster(&[]);
    plane.create(deployment("web", 1).on("a"));
    plane.create(deployment("held", 1).on("a"));
    plane.create(budget("held", 0));
    plane.await_ready_pods("default", "", 2);
    let _operator = plane.operator().start();
    plane.kubelets().kill("a");
    plane.cordon("a");
    plane.evict("default", name_of(&plane.pods("default", "app=web")[0]));

    let report = plane.await_report("a", "stuck", is_stuck);
    assert_mentions(&report["status"]["stuck"]["message"], "kubelet");
    assert_eq!(verdict(&report), "Blocked");
}
