//! SafeToPowerOff and SafeToReboot open only when turning the node off does no further harm.

use super::*;

fn power_gates(status: &DrainReportStatus) -> [&str; 2] {
    ["SafeToPowerOff", "SafeToReboot"].map(|gate| reason_of(status, gate))
}

fn has_opened_a_power_gate(replica: &Replica) -> bool {
    let mut written = replica.written.iter().map(|(_, status)| status);
    written.any(|status| holds(status, "SafeToPowerOff") || holds(status, "SafeToReboot"))
}

fn etcd_member(node: &str) -> Value {
    let mut pod = bare(&format!("etcd-{node}"), node);
    pod["metadata"]["namespace"] = "kube-system".into();
    pod["metadata"]["labels"] = json!({"component": "etcd"});
    pod["metadata"]["annotations"] = json!({"kubernetes.io/config.mirror": "hash"});
    pod
}

/// Nodes `c`, `d` and `e`, with a member each. That of `e` is down.
fn degraded_etcd() -> Vec<(Kind, Value)> {
    let nodes = ["c", "d", "e"].map(|name| (Kind::Node, node(name, false)));
    let members = [
        etcd_member("c"),
        etcd_member("d"),
        unready(etcd_member("e")),
    ];
    nodes
        .into_iter()
        .chain(members.map(|pod| (Kind::Pod, pod)))
        .collect()
}

#[test]
fn they_stay_shut_while_the_power_off_would_end_the_quorum_of_etcd() {
    let (mut replica, mut etcd) = start_with(&degraded_etcd());
    replica.create_preview("mine", &["c"]);
    replica.see(etcd.cordon("c"));
    for report in ["c", "mine"] {
        assert!(holds(&replica.status(report), "Drained"));
        assert_eq!(power_gates(&replica.status(report)), ["HarmToCome"; 2]);
    }
    assert!(!has_opened_a_power_gate(&replica));

    replica.see(etcd.pod(etcd_member("e")));
    assert_eq!(power_gates(&replica.status("c")), ["Settled"; 2]);

    replica.see(etcd.cordon("d"));
    for report in ["c", "d"] {
        assert_eq!(power_gates(&replica.status(report)), ["HarmToCome"; 2]);
    }
}

#[test]
fn a_harm_that_is_accepted_does_not_keep_them_shut() {
    let accept = "accept: [{namespace: kube-system, reasons: [QuorumLost], why: It is a lab.}]";
    let (mut replica, mut etcd) = start_accepting(&degraded_etcd(), accept);
    replica.see(etcd.cordon("c"));
    assert_eq!(replica.status("c").verdict, Verdict::Blocked);
    assert_eq!(power_gates(&replica.status("c")), ["Settled"; 2]);
}

#[test]
fn they_stay_shut_while_a_pod_that_stays_is_the_last_endpoint_of_a_service() {
    let selector = json!({"matchLabels": {"app": "dns"}});
    let set = json!({"metadata": meta("dns"), "spec": {"selector": selector, "template": template("dns")}});
    let service = json!({"metadata": meta("dns"), "spec": {"selector": {"app": "dns"}, "type": "LoadBalancer"}});
    let (mut replica, mut etcd) = start_with(&[
        (Kind::Node, node("c", false)),
        (Kind::DaemonSet, set),
        (Kind::Service, service),
        (Kind::Pod, replica_of(Kind::DaemonSet, "dns", 1, "c")),
    ]);
    replica.see(etcd.cordon("c"));
    assert_eq!(power_gates(&replica.status("c")), ["HarmToCome"; 2]);
    replica.see(etcd.pod(replica_of(Kind::DaemonSet, "dns", 2, "b")));
    assert_eq!(power_gates(&replica.status("c")), ["Settled"; 2]);
}

#[test]
fn after_a_drain_that_nobody_saw_they_wait_for_every_workload_that_is_short() {
    let created = |mut pod: Value, time: &str| {
        pod["metadata"]["creationTimestamp"] = time.into();
        pod
    };
    let long_broken = unready(replica_of(Kind::ReplicaSet, "old", 1, "b"));
    let pending = created(web(3, ""), "2026-06-01T11:00:02Z");
    let mut drained = cordoned_at("2026-06-01T11:00:00Z");
    (drained["metadata"]["name"], drained["metadata"]["uid"]) = ("c".into(), "c".into());
    for replacement in [Some(pending), None] {
        let mut objects = vec![
            (Kind::Node, drained.clone()),
            (Kind::ReplicaSet, replica_set(3)),
            (
                Kind::Pod,
                created(long_broken.clone(), "2026-05-01T00:00:00Z"),
            ),
        ];
        objects.extend(replacement.map(|pod| (Kind::Pod, pod)));
        let (mut replica, mut etcd) = start_with(&objects);
        replica.after(60);
        assert_eq!(
            power_gates(&replica.status("c")),
            ["AwaitingReplacements"; 2]
        );
        assert!(!has_opened_a_power_gate(&replica));

        let unrelated = replica_of(Kind::ReplicaSet, "later", 1, "");
        replica.receive(etcd.pod(created(unrelated, "2026-06-01T12:01:00Z")));
        replica.see(etcd.pod(web(3, "b")));
        assert!(!has_opened_a_power_gate(&replica));
        replica.after(17);
        assert_eq!(power_gates(&replica.status("c")), ["Settled"; 2]);

        replica.see(etcd.pod(created(unready(web(3, "b")), "2026-06-01T11:00:02Z")));
        assert_eq!(
            power_gates(&replica.status("c")),
            ["AwaitingReplacements"; 2]
        );
    }
}

#[test]
fn a_second_cordon_still_waits_for_the_replacements_of_the_first_drain() {
    let (mut replica, mut etcd) = cordoned(start(&[]));
    replica.receive(etcd.evict(web(1, "a")));
    replica.see(etcd.pod(unready(web(3, "b"))));
    replica.see(etcd.uncordon("a"));
    let second = replica.see(etcd.cordon("a"));
    assert_eq!(power_gates(&second), ["AwaitingReplacements"; 2]);
    assert_eq!(
        power_gates(&replica.see(etcd.pod(web(3, "b")))),
        ["Settled"; 2]
    );
}

#[test]
fn they_do_not_wait_for_the_replacement_of_a_disposable_pod() {
    let mut pod = web(1, "a");
    pod["metadata"]["annotations"] = json!({"drainsight.io/disposable": "true"});
    let (mut replica, mut etcd) = cordoned(start(&[pod.clone()]));
    replica.receive(etcd.evict(pod));
    assert_eq!(
        power_gates(&replica.see(etcd.pod(web(3, "")))),
        ["Settled"; 2]
    );
}

#[test]
fn they_stay_shut_while_a_kind_that_the_forecast_needs_is_forbidden() {
    let (mut replica, mut etcd) = start_without(&[Kind::Service]);
    replica.receive(etcd.uncordon("c"));
    replica.receive(etcd.pod(etcd_member("c")));
    replica.receive(etcd.pod(etcd_member("a")));
    replica.receive(etcd.pod(etcd_member("b")));
    replica.see(etcd.cordon("c"));
    assert_eq!(power_gates(&replica.status("c")), ["Stale"; 2]);
}

#[test]
fn a_preview_with_the_name_of_a_node_that_it_does_not_select_opens_no_gate() {
    let (mut replica, mut etcd) = start(&[debug()]);
    replica.create_preview("a", &["c"]);
    replica.create_preview("c", &["c"]);
    let preview = replica.see(etcd.cordon("c"));
    for gate in ["Safe", "Drained", "SafeToPowerOff", "SafeToReboot"] {
        assert_eq!(reason_of(&preview, gate), "NamedAfterAnotherNode");
        assert!(holds(&replica.status("c"), gate));
    }
}

#[test]
fn a_pod_that_waits_for_the_node_since_an_earlier_drain_allows_a_reboot() {
    let mut pending = web(3, "");
    let unschedulable = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "No room."});
    pending["status"]["conditions"] = json!([unschedulable]);
    let (mut replica, mut etcd) = cordoned(start(&[]));
    replica.receive(etcd.evict(web(1, "a")));
    replica.see(etcd.pod(pending));
    replica.after(70);
    replica.see(etcd.uncordon("a"));
    let second = replica.see(etcd.cordon("a"));
    assert!(holds(&second, "SafeToReboot") && !holds(&second, "SafeToPowerOff"));
}
