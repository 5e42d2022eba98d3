//! Which departures are a drain's.

use std::time::Duration;

use super::*;

#[test]
fn the_record_is_the_same_however_the_watches_interleave() {
    for seed in 0..100 {
        let (mut replica, mut etcd) = start(&[bare("debug", "a"), bare("earlier", "a")]);
        let leave = if seed % 2 == 0 {
            Etcd::evict
        } else {
            Etcd::delete
        };
        let changes = vec![
            etcd.delete(bare("earlier", "a")),
            etcd.pod(bare("newest", "a")),
            etcd.cordon("a"),
            leave(&mut etcd, bare("debug", "a")),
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
        assert_eq!(
            stories,
            [
                "debug Lost/Gone",
                "newest Lost/Gone",
                "web-1 Moves/Replaced"
            ],
            "seed {seed}"
        );
        assert_eq!(
            (status.phase, status.gaps),
            (Phase::Ended, Vec::new()),
            "seed {seed}"
        );
    }
}

#[test]
fn an_eviction_just_before_the_cordon_belongs_to_the_drain() {
    let (mut replica, mut etcd) = start(&[bare("debug", "a"), bare("long-ago", "a")]);
    replica.receive(etcd.evict(bare("long-ago", "a")));
    replica.after(10);
    replica.receive(etcd.evict(bare("debug", "a")));
    let status = replica.see(etcd.cordon("a"));
    assert_eq!(stories(&status), ["debug Lost/Gone", "web-1 Moves/Present"]);
}

#[test]
fn a_scale_down_is_no_eviction_even_when_its_deletion_arrives_first() {
    let (mut replica, mut etcd) = start(&[bare("debug", "a")]);
    replica.see(etcd.cordon("a"));
    let scale_down = etcd.put(Kind::ReplicaSet, replica_set(1));
    replica.receive(etcd.delete(web(1, "a")));
    replica.run_for(Duration::from_millis(50));
    let status = replica.see(scale_down);
    assert_eq!(
        stories(&status),
        ["debug Lost/Present", "web-1 Leaving/Gone"]
    );
    assert_eq!(status.phase, Phase::Cordoned);
}

#[test]
fn pods_that_come_and_go_without_end_are_counted_but_not_kept() {
    let (mut replica, mut etcd) = start(&[bare("debug", "a")]);
    replica.receive(etcd.cordon("a"));
    replica.see(etcd.evict(bare("debug", "a")));
    for number in 0..80 {
        let pod = bare(&format!("late-{number}"), "a");
        replica.receive(etcd.pod(pod.clone()));
        replica.see(etcd.evict(pod));
    }
    let status = replica.after(0);
    assert_eq!((status.summary.lost, status.omitted_pods), (81, Some(30)));
    assert_eq!(status.pods[0].name, "debug");

    let (mut successor, _) = start_with(&[(Kind::Node, node("a", true))], &[]);
    let mut stored = replica.reports["a"].clone();
    stored["status"]["drain"]["nodeResourceVersion"] = "1".into();
    successor.receive_report(stored);
    assert_eq!(successor.after(0).summary, status.summary);
}
