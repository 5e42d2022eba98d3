//! Evictions from a node that is not cordoned.

use super::*;

#[test]
fn a_drain_whose_cordon_was_refused_gets_an_ended_record() {
    let (mut replica, mut etcd) = start(&[debug()]);
    replica.receive(etcd.evict(debug()));
    replica.receive(etcd.evict(web(1, "a")));
    replica.receive(etcd.pod(web(3, "a")));
    let status = replica.after(20);
    assert_eq!(
        stories(&status),
        ["debug Lost/Gone", "web-1 Moves/Replaced"]
    );
    assert_eq!(
        (status.phase, status.verdict),
        (Phase::Ended, Verdict::Lossy)
    );
    assert!(status.drain.unwrap().without_cordon);
    assert!(status.pods[0].rescue_secret.is_some());
    assert!(replica.events.contains(&"PodLost"));
}

#[test]
fn a_pod_that_its_budget_held_back_joins_that_record_when_it_goes() {
    let (mut replica, mut etcd) = start_with(&bare_and_blocked());
    replica.receive(etcd.evict(debug()));
    assert_eq!(stories(&replica.after(120))[1], "web-1 Moves/Present");
    replica.see(etcd.budget(1, 2));
    replica.receive(etcd.evict(web(1, "a")));
    replica.receive(etcd.pod(web(3, "b")));
    assert_eq!(stories(&replica.after(20))[1], "web-1 Moves/Replaced");
    assert_eq!(replica.records().len(), 1);
}

#[test]
fn evictions_that_leave_other_pods_behind_are_no_drain() {
    let (mut replica, mut etcd) = start(&[debug(), bare("other", "a")]);
    replica.receive(etcd.evict(debug()));
    replica.receive(etcd.evict(web(1, "a")));
    replica.receive(etcd.evict(web(2, "b")));
    replica.after(60);
    assert_eq!(replica.records(), []);
}

#[test]
fn a_cordon_that_is_merely_seen_late_makes_one_record() {
    let (mut replica, mut etcd) = start(&[debug()]);
    let cordon = etcd.cordon("a");
    replica.receive(etcd.evict(debug()));
    replica.receive(etcd.evict(web(1, "a")));
    replica.after(12);
    replica.see(cordon);
    replica.after(30);
    let [record] = &replica.records()[..] else {
        panic!("one record");
    };
    assert_eq!((record.phase, record.summary.lost), (Phase::Drained, 1));
}

#[test]
fn a_pod_that_a_list_finds_missing_just_before_the_cordon_keeps_the_record_from_being_safe() {
    let (mut replica, mut etcd) = start(&[debug()]);
    replica.signal(Kind::Pod, Event::Listing { since: etcd.0 });
    replica.receive(etcd.pod(web(1, "a")));
    replica.receive(etcd.pod(web(2, "b")));
    replica.signal(Kind::Pod, Event::Listed(etcd.0));
    replica.after(1);
    etcd.uncordon("b");
    let status = replica.see(etcd.cordon("a"));
    assert_eq!(
        (status.verdict, &*status.gaps[0].kind),
        (Verdict::Unknown, "History")
    );
}
