//! Who replaced a pod, and whether that lasted.

use super::*;

fn successor(pod: &crate::api::PodReport) -> &str {
    &pod.replacement.as_ref().unwrap().name
}

#[test]
fn a_replacement_that_stays_pending_refutes_its_forecast() {
    let (mut replica, mut etcd) = cordoned(start(&[]));
    replica.receive(etcd.evict(web(1, "a")));
    assert_eq!(replica.see(etcd.pod(web(3, ""))).verdict, Verdict::Safe);

    let status = replica.after(61);
    assert_eq!(stories(&status), ["web-1 Moves/AwaitingReplacement"]);
    assert_eq!(status.verdict, Verdict::Disruptive);
    let labels = [&status.pods[0].confidence.to_string(), "disagreed"];
    let outcomes = &replica.metrics.forecast_outcomes;
    assert_eq!(outcomes.with_label_values(&labels).get(), 1);
}

#[test]
fn a_replacement_that_is_evicted_in_turn_hands_its_row_on() {
    let (mut replica, mut etcd) = cordoned(start(&[]));
    replica.receive(etcd.evict(web(1, "a")));
    let mut starting = web(3, "a");
    starting["status"] = json!({"phase": "Pending", "conditions": []});
    replica.see(etcd.pod(starting.clone()));
    replica.see(etcd.evict(starting));
    replica.see(etcd.pod(web(4, "b")));
    let status = replica.after(2);
    let successors = status.pods.iter().map(successor);
    assert_eq!(Vec::from_iter(successors), ["web-4", "web-4"]);
}

#[test]
fn a_replacement_that_fails_gives_way_to_a_later_one() {
    let (mut replica, mut etcd) = cordoned(start(&[]));
    replica.see(etcd.evict(web(1, "a")));
    replica.see(etcd.pod(unready(web(3, "b"))));
    let status = replica.see(etcd.pod(ended(web(3, "b"), "Failed")));
    assert!(!holds(&status, "SafeToPowerOff"));

    let status = replica.see(etcd.pod(web(4, "b")));
    assert_eq!(successor(&status.pods[0]), "web-4");
    assert!(holds(&status, "SafeToPowerOff"));
}

#[test]
fn a_replacement_that_crashes_shuts_the_gate_until_it_stays_ready() {
    let (mut replica, mut etcd) = cordoned(start(&[]));
    replica.see(etcd.evict(web(1, "a")));
    assert!(holds(&replica.see(etcd.pod(web(3, "b"))), "SafeToPowerOff"));

    let opened = replica.written.len();
    for _ in 0..3 {
        let status = replica.see(etcd.pod(restarted(unready(web(3, "b")))));
        assert_eq!(stories(&status), ["web-1 Moves/AwaitingReplacement"]);
        replica.see(etcd.pod(restarted(web(3, "b"))));
        replica.after(2);
    }
    let mut since = replica.written[opened..].iter();
    assert!(since.all(|(_, status)| !holds(status, "SafeToPowerOff")));
    assert!(holds(&replica.after(15), "SafeToPowerOff"));
}

#[test]
fn what_befalls_a_replacement_much_later_is_not_the_drains_doing() {
    let (mut replica, mut etcd) = cordoned(start(&[]));
    replica.see(etcd.evict(web(1, "a")));
    replica.see(etcd.pod(web(3, "b")));
    replica.after(600);
    let status = replica.see(etcd.pod(unready(web(3, "b"))));
    assert!(holds(&status, "SafeToPowerOff"));
}
