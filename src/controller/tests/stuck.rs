//! Stuck drains, slow drains and parked nodes.

use super::*;

#[test]
fn one_eviction_from_a_parked_node_is_not_a_stuck_drain() {
    let pods = ["one", "two", "three"].map(|name| bare(name, "a"));
    let (mut replica, mut etcd) = cordoned(start(&pods));
    replica.see(etcd.evict(pods[0].clone()));
    assert_eq!(replica.after(3600).stuck, None);

    replica.receive(etcd.evict(pods[1].clone()));
    replica.see(etcd.evict(web(1, "a")));
    assert_eq!(replica.after(30).stuck, None);
    let message = replica.after(31).stuck.unwrap().message;
    assert!(message.starts_with("Stuck on shop/three."));
}

/// As the Eviction API leaves it.
fn terminating(replica: &Replica, pod: Value, grace: i64) -> Value {
    let mut pod = disrupted(pod, "EvictionByEvictionAPI");
    pod["metadata"]["deletionTimestamp"] = json!(replica.in_seconds(grace));
    pod
}

fn dead_node() -> Value {
    let mut dead = node("a", true);
    dead["status"]["conditions"][0]["status"] = "Unknown".into();
    dead
}

#[test]
fn a_pod_that_uses_its_whole_grace_period_is_not_stuck_until_it_is_well_overdue() {
    let (mut replica, mut etcd) = cordoned(start(&[]));
    replica.see(etcd.pod(terminating(&replica, web(1, "a"), 90)));
    assert_eq!(replica.after(95).verdict, Verdict::Safe);
    assert!(!replica.events.contains(&"DrainStuck"));

    let status = replica.after(30);
    assert_eq!(status.verdict, Verdict::Blocked);
    assert!(status.stuck.unwrap().message.contains("grace period"));
}

#[test]
fn a_budget_that_opens_only_for_moments_leaves_the_drain_blocked() {
    let objects = [
        (Kind::Pod, restarted(unready(web(2, "b")))),
        (Kind::PodDisruptionBudget, budget(1, 1)),
    ];
    let (mut replica, mut etcd) = start_with(&objects);
    assert_eq!(replica.see(etcd.cordon("a")).verdict, Verdict::Blocked);
    let mut turn = |replica: &mut Replica, pod, healthy| {
        replica.receive(etcd.pod(restarted(pod)));
        replica.see(etcd.budget(1, healthy))
    };
    for _ in 0..5 {
        turn(&mut replica, web(2, "b"), 2);
        replica.after(2);
        turn(&mut replica, unready(web(2, "b")), 1);
    }
    let mut written = replica.written.iter();
    assert!(written.all(|(_, status)| status.verdict == Verdict::Blocked));

    turn(&mut replica, web(2, "b"), 2);
    assert_ne!(replica.after(12).verdict, Verdict::Blocked);
}

#[test]
fn a_budget_that_is_edited_unblocks_at_once() {
    let (mut replica, mut etcd) = start_with(&[(Kind::PodDisruptionBudget, budget(2, 2))]);
    assert_eq!(replica.see(etcd.cordon("a")).verdict, Verdict::Blocked);
    let status = replica.see(etcd.budget(1, 2));
    assert_eq!(status.verdict, Verdict::Safe);
}

#[test]
fn a_stuck_drain_is_never_safe() {
    let (mut replica, mut etcd) = start_with(&[(Kind::ReplicaSet, replica_set(4))]);
    replica.receive(etcd.pod(web(3, "a")));
    replica.receive(etcd.pod(web(4, "a")));
    replica.see(etcd.cordon("a"));
    for (gone, new) in [(1, 5), (3, 6)] {
        replica.see(etcd.evict(web(gone, "a")));
        assert!(holds(&replica.see(etcd.pod(web(new, "b"))), "Safe"));
    }
    let status = replica.after(60);
    assert_eq!(status.verdict, Verdict::Unknown);
    assert!(status.stuck.is_some());
}

#[test]
fn on_a_dead_node_the_message_names_the_kubelet_and_not_the_budget() {
    let objects = [
        (Kind::Pod, bare("zed", "a")),
        (Kind::PodDisruptionBudget, budget(2, 2)),
    ];
    let (mut replica, mut etcd) = start_with(&objects);
    replica.see(etcd.node(dead_node()));
    replica.see(etcd.pod(terminating(&replica, bare("zed", "a"), 30)));
    let message = replica.after(7).stuck.unwrap().message;
    assert!(
        message.contains("kubelet on a does not answer"),
        "{message}"
    );
    assert!(!message.contains("Budget"), "{message}");
}

#[test]
fn a_pod_that_hangs_after_its_eviction_blocks_the_record_and_its_preview() {
    for by_finalizer in [false, true] {
        let (mut replica, mut etcd) = start(&[]);
        replica.create_preview("mine", &["a"]);
        replica.see(etcd.cordon("a"));
        let mut pod = terminating(&replica, web(1, "a"), 30);
        assert_eq!(replica.see(etcd.pod(pod.clone())).verdict, Verdict::Safe);
        pod["metadata"]["finalizers"] = json!(["example.com/keep"]);
        replica.see(match by_finalizer {
            true => etcd.pod(ended(pod, "Succeeded")),
            false => etcd.node(dead_node()),
        });
        let (record, preview) = (replica.after(8), replica.status("mine"));
        assert_eq!([record.verdict, preview.verdict], [Verdict::Blocked; 2]);
        assert_eq!(record.stuck, preview.stuck);
    }
}

#[test]
fn a_drain_that_is_refused_every_pod_is_stuck_after_a_minute() {
    let (mut replica, _) = cordoned(start_with(&[(Kind::PodDisruptionBudget, budget(2, 2))]));
    let status = replica.after(50);
    assert!(
        status
            .message
            .contains("cannot finish because of shop/web-1")
    );
    assert_eq!(status.stuck, None);
    let status = replica.after(12);
    assert_eq!(status.phase, Phase::Cordoned);
    assert!(status.stuck.unwrap().message.contains("kubectl "));
    assert!(replica.events.contains(&"DrainStuck"));
}

#[test]
fn a_blocked_node_with_a_pod_that_could_have_gone_is_only_parked() {
    let (mut replica, _) = cordoned(start_with(&bare_and_blocked()));
    let status = replica.after(3600);
    assert!(status.message.contains("cannot finish"));
    assert_eq!(status.stuck, None);
}

#[test]
fn a_node_that_is_being_deleted_is_draining_and_can_be_stuck_with_nothing_evicted() {
    let (mut replica, mut etcd) = start_with(&[(Kind::PodDisruptionBudget, budget(2, 2))]);
    let mut node = disrupted_node();
    node["metadata"]["deletionTimestamp"] = json!(replica.in_seconds(0));
    assert_eq!(replica.see(etcd.node(node)).phase, Phase::Draining);
    assert!(replica.after(6).stuck.is_some());
}

#[test]
fn a_parked_node_that_turns_blocked_is_not_stuck_since_its_cordon() {
    let (mut replica, mut etcd) =
        cordoned(start_with(&[(Kind::PodDisruptionBudget, budget(1, 2))]));
    replica.after(1200);
    let blocked_at = replica.now.wall;
    assert_eq!(replica.see(etcd.budget(2, 2)).stuck, None);
    assert!(replica.after(62).stuck.unwrap().since.0 >= blocked_at - Duration::from_secs(1));
}
