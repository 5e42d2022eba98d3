//! Which departures are a drain's.

use std::collections::BTreeMap;

use super::*;

#[test]
fn the_record_is_the_same_however_the_watches_interleave() {
    for seed in 0..100 {
        let (mut replica, mut etcd) = start(&[debug(), bare("earlier", "a")]);
        let leave = [Etcd::evict, Etcd::delete][seed as usize % 2];
        let changes = vec![
            etcd.delete(bare("earlier", "a")),
            etcd.pod(bare("newest", "a")),
            etcd.cordon("a"),
            leave(&mut etcd, debug()),
            leave(&mut etcd, web(1, "a")),
            etcd.pod(web(3, "")),
            leave(&mut etcd, bare("newest", "a")),
            etcd.pod(web(3, "b")),
            etcd.uncordon("a"),
        ];
        interleave(&mut replica, changes, seed);
        let status = replica.after(0);
        let mut stories = stories(&status);
        // It has a row only if the cordon was seen while it still seemed to be there.
        stories.retain(|story| story != "earlier Leaving/Gone");
        let wanted = [
            "debug Lost/Gone",
            "newest Lost/Gone",
            "web-1 Moves/Replaced",
        ];
        assert_eq!(stories, wanted, "seed {seed}");
        assert_eq!(status.phase, Phase::Ended, "seed {seed}");
        assert_eq!(status.gaps, [], "seed {seed}");
    }
}

#[test]
fn an_eviction_just_before_the_cordon_belongs_to_the_drain() {
    let (mut replica, mut etcd) = start(&[debug(), bare("long-ago", "a")]);
    replica.receive(etcd.evict(bare("long-ago", "a")));
    replica.after(10);
    replica.receive(etcd.evict(debug()));
    let status = replica.see(etcd.cordon("a"));
    assert_eq!(stories(&status), ["debug Lost/Gone", "web-1 Moves/Present"]);
}

#[test]
fn a_scale_down_is_no_eviction_even_when_its_deletion_arrives_first() {
    let (mut replica, mut etcd) = cordoned(start(&[debug()]));
    let scale_down = etcd.put(Kind::ReplicaSet, replica_set(1));
    replica.receive(etcd.delete(web(1, "a")));
    replica.run_for(Duration::from_millis(50));
    let status = replica.see(scale_down);
    let wanted = ["debug Lost/Present", "web-1 Leaving/Gone"];
    assert_eq!(stories(&status), wanted);
    assert_eq!(status.phase, Phase::Cordoned);
}

#[test]
fn pods_that_come_and_go_without_end_are_counted_but_not_kept() {
    let (mut replica, mut etcd) = start(&[debug()]);
    replica.receive(etcd.cordon("a"));
    replica.see(etcd.evict(debug()));
    for number in 0..80 {
        let pod = bare(&format!("late-{number}"), "a");
        replica.receive(etcd.pod(pod.clone()));
        replica.see(etcd.evict(pod));
    }
    let status = replica.after(0);
    assert_eq!((status.summary.lost, status.omitted_pods), (81, Some(30)));
    assert_eq!(status.pods[0].name, "debug");

    let (mut successor, _) = start_with(&[(Kind::Node, node("a", true))]);
    let mut stored = replica.reports["a"].clone();
    stored["status"]["drain"]["nodeResourceVersion"] = "1".into();
    successor.receive_report(stored);
    assert_eq!(successor.after(0).summary, status.summary);
}

/// A workload that is made, drained twice off one cordoned node and removed, all within a stall.
fn short_lived_workload(etcd: &mut Etcd, leave: fn(&mut Etcd, Value) -> Change) -> Vec<Change> {
    let mut set = replica_set(1);
    (set["metadata"], set["spec"]["template"]) = (meta("api"), template("api"));
    set["spec"]["selector"]["matchLabels"]["app"] = "api".into();
    let api = |number, node| replica_of(Kind::ReplicaSet, "api", number, node);
    vec![
        etcd.put(Kind::ReplicaSet, set.clone()),
        etcd.pod(api(1, "a")),
        etcd.cordon("a"),
        leave(etcd, api(1, "a")),
        etcd.pod(api(2, "")),
        // A scheduler that has yet to see the cordon puts it back.
        etcd.pod(api(2, "a")),
        leave(etcd, api(2, "a")),
        etcd.pod(api(3, "b")),
        etcd.uncordon("a"),
        etcd.remove(Kind::ReplicaSet, set),
        etcd.delete(api(3, "b")),
    ]
}

#[test]
fn an_owner_whose_watch_lags_is_not_taken_for_deleted() {
    for seed in 0..100 {
        let (mut replica, mut etcd) = start(&[]);
        let leave = [Etcd::evict, Etcd::delete][seed as usize % 2];
        interleave(&mut replica, short_lived_workload(&mut etcd, leave), seed);
        let status = replica.after(0);
        let evicted = status.pods.iter().filter(|pod| pod.evicted_at.is_some());
        let fates = BTreeMap::from_iter(evicted.map(|pod| (pod.name.as_str(), pod.fate)));
        let wanted = [("api-1", Fate::Moves), ("api-2", Fate::Moves)];
        assert_eq!(fates, wanted.into(), "seed {seed}");
        assert_eq!(status.verdict, Verdict::Disruptive, "seed {seed}");
    }
}

#[test]
fn a_new_pod_that_is_collected_after_its_owner_is_no_eviction() {
    let (mut replica, mut etcd) = start(&[]);
    replica.receive(etcd.pod(web(3, "a")));
    replica.see(etcd.cordon("a"));
    replica.receive(etcd.remove(Kind::ReplicaSet, replica_set(2)));
    let status = replica.see(etcd.delete(web(3, "a")));
    assert_eq!(stories(&status)[1], "web-3 Leaving/Gone");
}

#[test]
fn a_pause_in_the_pass_that_first_sees_a_deletion_does_not_lose_it() {
    let (mut replica, mut etcd) = cordoned(start(&[]));
    replica.receive(etcd.delete(web(1, "a")));
    replica.step_with_pause(Duration::from_secs(40));
    let status = replica.after(10);
    assert!(status.pods[0].evicted_at.is_some(), "{status:?}");
}
