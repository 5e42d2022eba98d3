//! What makes a drain slow, or shows that it has stalled already.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason::*, Verdict};
use harness::objects::{budget, deployment, object, pod};
use serde_json::json;

use crate::dump::Dump;

const NOW: &str = "2026-01-01T12:00:00Z";

/// A dump that was made at `NOW`, as its heartbeat shows.
fn web() -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": NOW});
    for node in ["a", "b"] {
        dump.edit("Node", node, json!({"status": {"conditions": [ready]}}));
    }
    dump.run(deployment("web", 2), &["a", "b"]);
    dump
}

#[test]
fn a_pod_hangs_only_if_it_was_long_overdue_when_the_dump_was_made() {
    let due_at = |time: &str| {
        let mut dump = web();
        let deleted = json!({"metadata": {"deletionTimestamp": time}});
        dump.edit("Pod", "web-0", deleted);
        dump.row("web-0")
    };
    due_at("2026-01-01T11:59:00Z").is(Allowed, Leaving, Certain);
    due_at("2026-01-01T11:00:00Z")
        .is(Hangs, Leaving, Likely)
        .says(TerminationOverdue, "still Terminating");
}

#[test]
fn a_wait_for_an_operator_that_is_long_overdue_is_not_safe() {
    let cordoned_at = |time: &str| {
        let mut dump = web();
        let cluster = crate::dump::foreign("postgresql.cnpg.io/v1", "Cluster", "db");
        dump.add(pod("primary").owned_by(&cluster).on("a"));
        dump.add(pod("standby").owned_by(&cluster).on("b"));
        dump.add(budget("primary", 0));
        let key = "node.kubernetes.io/unschedulable";
        let taint = json!({"key": key, "effect": "NoSchedule", "timeAdded": time});
        let cordon = json!({"spec": {"unschedulable": true, "taints": [taint]}});
        dump.edit("Node", "a", cordon);
        dump
    };
    let verdict = cordoned_at("2026-01-01T11:55:00Z").forecast().verdict;
    assert_eq!(verdict, Verdict::Safe);
    let overdue = cordoned_at("2026-01-01T09:00:00Z");
    assert_eq!(overdue.forecast().verdict, Verdict::Unknown);
    overdue
        .row("primary")
        .says(WaitOverdue, "has not let it go");
}

#[test]
fn a_long_grace_period_and_a_broken_pod_are_said_by_default() {
    let mut dump = web();
    dump.run(deployment("crunch", 2).grace_period(86_400), &["a", "b"]);
    let waiting = json!({"name": "app", "state": {"waiting": {"reason": "CrashLoopBackOff"}}});
    let broken = json!({"status": {"conditions": [], "containerStatuses": [waiting]}});
    dump.edit("Pod", "web-0", broken);
    let text = dump.text(&["forecast", "a"]);
    for words in ["Its grace period is", "CrashLoopBackOff already"] {
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn a_volume_that_is_still_attached_is_said_only_once_the_pods_have_left() {
    let mut dump = web();
    let attached = json!({"nodeName": "a", "source": {"persistentVolumeName": "data"}});
    dump.add(object("storage.k8s.io/v1", "VolumeAttachment", "csi-1").spec(attached));
    assert_eq!(dump.forecast().findings, []);
    dump.edit("Pod", "web-0", json!({"spec": {"nodeName": "b"}}));
    let text = dump.text(&["forecast", "a"]);
    assert!(text.contains("volume data is still attached"), "{text}");
}

#[test]
fn a_pod_that_only_the_cordon_keeps_pending_is_named() {
    let mut dump = web();
    dump.edit("Node", "a", json!({"spec": {"unschedulable": true}}));
    for (name, cpu) in [("next", "1"), ("huge", "99")] {
        let pending = json!({"status": {"phase": "Pending"}});
        dump.add(pod(name).only_on("a").cpu(cpu).with(pending));
    }
    let text = dump.text(&["forecast", "a"]);
    assert!(text.contains("keeps default/next Pending"), "{text}");
}
