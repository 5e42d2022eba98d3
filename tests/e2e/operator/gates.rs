//! The gates that people power machines off on.

use harness::api::{collection_of, condition};
use harness::kubelets::PodState;
use harness::objects::{deployment, node, pod, preview};
use harness::plane::Plane;
use harness::reports::condition_of;
use harness::wait::until;
use http::Method;
use serde_json::{Value, json};

use super::{assert_mentions, cluster, versions_until};

const POWER_GATES: [&str; 2] = ["SafeToPowerOff", "SafeToReboot"];

/// Waits until both gates are shut for that reason, and checks that neither was open before.
#[track_caller]
fn await_shut(plane: &Plane, name: &str, reason: &str, act: impl FnOnce()) -> Value {
    let watch = plane.watch_report(name);
    act();
    let report = plane.await_report(name, reason, |report| {
        POWER_GATES
            .iter()
            .all(|gate| condition_of(report, gate)["reason"] == reason)
    });
    for version in versions_until(&watch, &report) {
        for gate in POWER_GATES {
            assert_ne!(condition(&version, gate), Some("True"), "{version:#}");
        }
    }
    condition_of(&report, POWER_GATES[0])["message"].clone()
}

#[test]
fn a_node_whose_power_off_would_end_the_quorum_of_etcd_is_not_cleared() {
    let plane = cluster(&[]);
    for node in ["a", "b", "c"] {
        let member = pod(&format!("etcd-{node}"))
            .namespace("kube-system")
            .label("component", "etcd")
            .annotation("kubernetes.io/config.mirror", "hash");
        plane.create(member.on(node));
    }
    plane.await_ready_pods("kube-system", "component=etcd", 3);
    plane.set_pod_state("kube-system", "etcd-c", PodState::CrashLooping);
    plane.await_ready_pods("kube-system", "component=etcd", 2);
    let operator = plane.operator().start();
    operator.await_metric("drainsight_leader", &[], Some(1.0));

    let message = await_shut(&plane, "a", "HarmToCome", || drop(plane.drain("a")));
    assert_mentions(&message, "quorum");

    plane.set_pod_state("kube-system", "etcd-c", PodState::Restarted);
    plane.await_condition("a", "SafeToPowerOff", "True");
}

#[test]
fn a_drain_that_no_replica_saw_is_not_cleared_while_a_replacement_is_pending() {
    let plane = cluster(&[]);
    plane.create(node("large").room("16", "64Gi"));
    plane.create(deployment("web", 1).cpu("8"));
    plane.await_ready_pods("default", "app=web", 1);
    plane.drain("large");

    let mut operator = None;
    let message = await_shut(&plane, "large", "AwaitingReplacements", || {
        operator = Some(plane.operator().start());
    });
    assert_mentions(&message, "Deployment default/web");

    plane.create(node("larger").room("32", "64Gi"));
    plane.await_condition("large", "SafeToPowerOff", "True");
}

#[test]
fn a_preview_does_not_clear_the_node_that_it_is_named_after() {
    let plane = cluster(&[]);
    plane.create(preview("a", &["b"]));
    let _operator = plane.operator().start();
    await_shut(&plane, "a", "NamedAfterAnotherNode", || {
        plane.drain("b");
        plane.await_condition("b", "SafeToPowerOff", "True");
        plane.await_phase("a", "Drained");
    });
}

#[test]
fn a_preview_of_more_nodes_than_a_cluster_has_is_refused() {
    let plane = super::api_server(&[]);
    let names = Vec::from_iter((0..5001).map(|number| format!("node-{number}")));
    let report = preview("all", &[]).spec(json!({"nodeNames": names})).0;
    let answer = plane
        .api()
        .call(Method::POST, &collection_of(&report), &report);
    assert_mentions(&answer.unwrap_err().message.into(), "at most 5000");
}

#[test]
fn wait_does_not_pass_a_gate_that_the_operator_has_failed_to_shut() {
    let plane = cluster(&[]);
    plane.spread("web", ["a", "b"]);
    let _operator = plane.operator().start();
    plane.drain("a");
    let report = plane.await_condition("a", "SafeToPowerOff", "True");
    let replacement = report["status"]["pods"][0]["replacement"]["name"]
        .as_str()
        .unwrap();

    let revoked = plane.revoke("drainreports/status");
    let may_write = || {
        let account = "--as=system:serviceaccount:drainsight:drainsight";
        let question = [
            "auth",
            "can-i",
            "update",
            "drainreports",
            "--subresource=status",
            account,
        ];
        plane
            .kubectl_command(&question)
            .output()
            .unwrap()
            .status
            .success()
    };
    until("the right to go", may_write, |may_write| !may_write);
    plane.set_pod_state("default", replacement, PodState::CrashLooping);
    let lease = "/apis/coordination.k8s.io/v1/namespaces/drainsight/leases/drainsight";
    let is_marked =
        |lease: &Value| lease["metadata"]["annotations"]["drainsight.io/writes-failing"] == "true";
    plane.await_object(lease, "marked", is_marked);
    let output = plane
        .kubectl_command(&["drainsight", "wait", "a"])
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_mentions(
        &String::from_utf8_lossy(&output.stderr).into(),
        "cannot write",
    );

    drop(revoked);
    plane.await_condition("a", "SafeToPowerOff", "False");
    plane.await_object(lease, "unmarked", |lease| !is_marked(lease));
}
