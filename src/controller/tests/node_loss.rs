//! Nodes that are deleted or shut down with pods still on them.

use super::*;

fn delete_node(etcd: &mut Etcd) -> Change {
    etcd.remove(Kind::Node, node("a", true))
}

fn new_node(etcd: &mut Etcd, cordoned: bool) -> Change {
    let mut node = node("a", cordoned);
    node["metadata"]["uid"] = "another".into();
    etcd.node(node)
}

#[test]
fn a_pod_that_the_collector_removes_with_its_node_is_lost_and_not_finished() {
    for seed in 0..20 {
        let (mut replica, mut etcd) = start(&[debug()]);
        let collected = killed(debug(), "DeletionByPodGC");
        let changes = vec![
            etcd.cordon("a"),
            delete_node(&mut etcd),
            etcd.pod(collected.clone()),
            etcd.delete(collected),
        ];
        interleave(&mut replica, changes, seed);
        let status = replica.after(0);
        assert_eq!(stories(&status)[0], "debug Lost/Gone", "seed {seed}");
        assert_eq!((status.verdict, &status.gaps), (Verdict::Lossy, &vec![]));
        assert!(status.pods[0].has_finding(Reason::KilledWithNode));
    }
}

#[test]
fn a_pod_that_its_kubelet_kills_has_left_although_its_object_stays() {
    let (mut replica, mut etcd) = start_with(&[(Kind::ReplicaSet, replica_set(1))]);
    replica.receive(etcd.delete(web(2, "b")));
    replica.receive(etcd.pod(debug()));
    replica.see(etcd.cordon("a"));
    for pod in [debug(), web(1, "a")] {
        replica.see(etcd.pod(unready(pod.clone())));
        replica.see(etcd.pod(killed(pod, "TerminationByKubelet")));
    }
    let status = replica.after(0);
    let wanted = ["debug Lost/Gone", "web-1 Moves/AwaitingReplacement"];
    assert_eq!(stories(&status), wanted);
    assert!(status.pods[1].has_finding(Reason::NoReadyReplica));

    let corpse = killed(debug(), "TerminationByKubelet");
    assert_eq!(replica.see(etcd.evict(corpse)).pods, status.pods);
}

#[test]
fn a_pod_that_is_killed_while_no_replica_watches_is_lost_too() {
    let (leader, _) = cordoned(start(&[debug()]));
    for merges_first in [false, true] {
        let corpse = killed(debug(), "TerminationByKubelet");
        let objects = [(Kind::Node, node("a", true)), (Kind::Pod, corpse)];
        let (mut successor, _) = start_with(&objects);
        successor.is_leader = false;
        if !merges_first {
            successor.after(0);
        }
        let status = taken_over(&mut successor, &leader);
        assert_eq!(stories(&status)[0], "debug Lost/Gone");
    }
}

#[test]
fn a_killed_pod_is_safe_only_once_it_is_replaced_and_never_in_spite_of_its_budget() {
    use Verdict::{Blocked, Disruptive, Safe, Unknown};
    for (min_available, wanted) in [
        (1, [Safe, Unknown, Unknown, Safe]),
        (2, [Blocked, Blocked, Disruptive, Disruptive]),
    ] {
        let budget = (Kind::PodDisruptionBudget, budget(min_available, 2));
        let (mut replica, mut etcd) = start_with(&[budget]);
        let changes = [
            etcd.cordon("a"),
            delete_node(&mut etcd),
            etcd.pod(killed(web(1, "a"), "DeletionByPodGC")),
            etcd.pod(web(3, "b")),
        ];
        assert_eq!(changes.map(|change| replica.see(change).verdict), wanted);
    }
}

#[test]
fn a_node_that_is_deleted_after_its_drain_kills_nothing_however_the_watches_interleave() {
    for seed in 0..30 {
        let (mut replica, mut etcd) = start(&[]);
        let changes = vec![
            etcd.cordon("a"),
            etcd.evict(web(1, "a")),
            delete_node(&mut etcd),
        ];
        interleave(&mut replica, changes, seed);
        assert_eq!(replica.after(0).verdict, Verdict::Safe, "seed {seed}");
    }
}

#[test]
fn a_new_node_with_a_deleted_ones_name_leaves_its_record_alone() {
    for seed in 0..60 {
        let (mut replica, mut etcd) = start(&[]);
        let changes = vec![
            etcd.cordon("a"),
            etcd.evict(web(1, "a")),
            etcd.pod(web(3, "b")),
            delete_node(&mut etcd),
            new_node(&mut etcd, false),
            etcd.pod(bare("passing", "a")),
            etcd.delete(bare("passing", "a")),
            etcd.pod(debug()),
            new_node(&mut etcd, true),
            etcd.evict(debug()),
        ];
        interleave(&mut replica, changes, seed);
        let [old, new] = &replica.records()[..] else {
            panic!("two records");
        };
        assert_eq!(stories(old), ["web-1 Moves/Replaced"], "seed {seed}");
        assert_eq!((old.verdict, &old.gaps), (Verdict::Safe, &vec![]));
        assert_eq!(stories(new)[0], "debug Lost/Gone", "seed {seed}");
    }
}

#[test]
fn a_pod_that_is_killed_just_before_the_cordon_belongs_to_the_drain() {
    let (mut replica, mut etcd) = start(&[debug()]);
    replica.see(etcd.pod(killed(debug(), "TerminationByKubelet")));
    let status = replica.see(etcd.cordon("a"));
    assert_eq!(stories(&status)[0], "debug Lost/Gone");
}

#[test]
fn a_deleted_nodes_losses_stay_in_the_preview_of_its_pool_while_that_is_drained() {
    let in_pool = |name, cordoned| {
        let mut node = node(name, cordoned);
        node["metadata"]["labels"] = json!({"pool": "blue"});
        node
    };
    let (mut replica, mut etcd) = start(&[bare("debug", "c")]);
    let spec = json!({"nodeSelector": {"matchLabels": {"pool": "blue"}}});
    replica.receive_report(json!({"metadata": {"name": "pool", "uid": "pool"}, "spec": spec}));
    replica.receive(etcd.node(in_pool("c", true)));
    replica.see(etcd.node(in_pool("d", true)));
    replica.see(etcd.remove(Kind::Node, in_pool("c", true)));
    assert!(!holds(&replica.status("pool"), "Drained"));
    replica.see(etcd.delete(killed(bare("debug", "c"), "DeletionByPodGC")));
    replica.after(100);
    assert_eq!(stories(&replica.status("pool")), ["debug Lost/Gone"]);
    for (name, status) in &replica.written {
        assert!(name == "d" || status.verdict == Verdict::Lossy);
    }

    replica.see(etcd.node(in_pool("d", false)));
    assert_eq!(replica.status("pool").verdict, Verdict::Safe);
}
