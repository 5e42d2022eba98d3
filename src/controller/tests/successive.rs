//! Drains of one node that follow each other more closely than a watch lags.

use super::*;

#[test]
fn each_pod_is_in_its_own_drain_however_the_watches_interleave() {
    for seed in 0..100 {
        let (mut replica, mut etcd) = start(&[bare("before", "a"), bare("first", "a")]);
        let leave = [Etcd::evict, Etcd::delete][seed as usize % 2];
        let changes = vec![
            etcd.delete(bare("before", "a")),
            etcd.pod(bare("after", "")),
            etcd.cordon("a"),
            leave(&mut etcd, bare("first", "a")),
            etcd.uncordon("a"),
            etcd.pod(bare("between", "a")),
            etcd.delete(bare("between", "a")),
            etcd.pod(bare("second", "a")),
            etcd.cordon("a"),
            leave(&mut etcd, bare("second", "a")),
            etcd.evict(web(1, "a")),
            etcd.pod(web(3, "b")),
            etcd.uncordon("a"),
            etcd.pod(bare("after", "a")),
        ];
        interleave(&mut replica, changes, seed);
        let statuses = replica.records();
        let mut stories = Vec::from_iter(statuses.iter().map(stories));
        for record in &mut stories {
            // A pod that still seemed to be there at the cordon has such a row.
            record.retain(|story| !story.ends_with("Leaving/Gone"));
        }
        let wanted = [
            ["first Lost/Gone", "web-1 Moves/Present"],
            ["second Lost/Gone", "web-1 Moves/Replaced"],
        ];
        assert_eq!(stories, wanted, "seed {seed}");
        assert!(statuses.iter().all(|status| status.gaps.is_empty()));
    }
}

#[test]
fn two_drains_that_only_a_relist_tells_apart_are_not_safe() {
    let (mut replica, mut etcd) = start(&[]);
    replica.see(etcd.node(cordoned_at("2026-01-01T00:00:00Z")));
    let since = etcd.0;
    etcd.uncordon("a");
    let arrival = etcd.pod(debug());
    etcd.node(cordoned_at("2026-01-01T00:01:00Z"));
    replica.see(arrival);
    replica.see(etcd.evict(debug()));
    // After a heartbeat, the node's version no longer dates its cordon.
    let again = etcd.node(cordoned_at("2026-01-01T00:01:00Z"));

    replica.signal(Kind::Node, Event::Listing { since });
    replica.receive(again);
    replica.receive(etcd.uncordon("b"));
    replica.signal(Kind::Node, Event::Listed(etcd.0));

    let [first, second] = &replica.records()[..] else {
        panic!("two records");
    };
    assert_eq!(second.verdict, Verdict::Unknown);
    assert_eq!(first.gaps, second.gaps);
    assert!(second.gaps[0].message.contains("cordoned again"));
}

#[test]
fn a_restart_keeps_the_row_of_a_pod_that_outlived_its_drain_and_has_gone_since() {
    let (mut leader, mut etcd) = cordoned(start(&[debug()]));
    leader.see(etcd.evict(web(1, "a")));
    let uncordon = etcd.uncordon("a");
    let stored = leader.see(uncordon.clone());
    assert_eq!(stories(&stored)[0], "debug Lost/Present");

    let (mut successor, _) = start(&[]);
    successor.receive(uncordon);
    let status = taken_over(&mut successor, &leader);
    assert_eq!(stories(&status)[0], "debug Lost/Present");
}

#[test]
fn no_row_is_given_up_on_the_word_of_a_history_that_has_lost_the_end() {
    let (mut replica, mut etcd) = cordoned(start(&[debug()]));
    let late = [etcd.uncordon("a"), etcd.cordon("a")];
    replica.see(etcd.evict(debug()));
    for generation in 0..10_000 {
        let metadata = json!({"name": "busy", "namespace": "other", "generation": generation});
        replica.receive(etcd.put(Kind::CronJob, json!({"metadata": metadata})));
    }
    late.into_iter().for_each(|change| replica.receive(change));

    let statuses = replica.records();
    assert_eq!(stories(&statuses[0])[0], "debug Lost/Present");
    assert_eq!(statuses[1].verdict, Verdict::Unknown);
}

#[test]
fn a_standby_takes_over_no_eviction_that_it_knows_to_be_the_next_drains() {
    for merges_first in [false, true] {
        let ((mut leader, mut etcd), (mut standby, _)) = (start(&[]), start(&[]));
        let (first, uncordon) = (etcd.cordon("a"), etcd.uncordon("a"));
        let arrival = etcd.pod(debug());
        let second = etcd.cordon("a");
        let eviction = etcd.evict(debug());
        leader.see(first.clone());
        leader.see(arrival.clone());
        leader.see(eviction.clone());

        standby.is_leader = false;
        for change in [first, uncordon, arrival, second] {
            standby.see(change);
        }
        if !merges_first {
            standby.see(eviction.clone());
        }
        standby.receive_record(&leader);
        standby.after(0);
        standby.see(eviction);
        standby.is_leader = true;
        assert_eq!(standby.verdicts(), [Verdict::Safe, Verdict::Lossy]);
    }
}

#[test]
fn an_eviction_just_before_two_drains_belongs_to_the_first() {
    let (mut replica, mut etcd) = start(&[debug()]);
    let eviction = etcd.evict(debug());
    for cordoned in [true, false, true] {
        replica.see(etcd.node(node("a", cordoned)));
    }
    replica.receive(eviction);
    assert_eq!(replica.verdicts(), [Verdict::Lossy, Verdict::Safe]);
}

#[test]
fn a_restart_adds_no_gap_to_a_drain_that_was_seen_to_its_end() {
    let (mut leader, mut etcd) = cordoned(start(&[debug()]));
    leader.see(etcd.evict(web(1, "a")));
    leader.see(etcd.evict(debug()));
    let uncordon = etcd.uncordon("a");
    let stored = leader.see(uncordon.clone());

    let (mut successor, _) = start(&[]);
    successor.receive(uncordon);
    assert_eq!(taken_over(&mut successor, &leader).gaps, stored.gaps);
}

#[test]
fn a_drain_that_ends_while_a_replica_starts_keeps_one_record() {
    let found = cordoned_at("2026-06-01T12:00:00Z");
    let (mut leader, mut etcd) = start(&[]);
    leader.see(etcd.node(found.clone()));
    leader.after(5);

    // It finds the node at a later version than the cordon's.
    let mut listed = vec![(Kind::Node, node("b", false)); 9];
    listed.push((Kind::Node, found));
    let (mut successor, mut etcd) = start_with(&listed);
    let uncordon = etcd.uncordon("a");
    leader.see(uncordon.clone());
    successor.receive(uncordon);
    successor.receive_record(&leader);
    assert_eq!(successor.records().len(), 1);
}

#[test]
fn a_drain_that_ends_while_a_replica_relists_keeps_one_record() {
    let first = "2026-06-01T12:00:00Z";
    for (found, records) in [(first, 1), ("2026-06-01T12:00:05Z", 2)] {
        let ((mut leader, mut etcd), (mut standby, _)) = (start(&[]), start(&[]));
        let since = etcd.0;
        leader.see(etcd.node(cordoned_at(first)));
        leader.after(5);

        standby.signal(Kind::Node, Event::Listing { since });
        standby.receive(etcd.node(cordoned_at(found)));
        standby.receive(etcd.uncordon("b"));
        standby.signal(Kind::Node, Event::Listed(etcd.0));
        let uncordon = etcd.uncordon("a");
        leader.see(uncordon.clone());
        standby.receive(uncordon);
        standby.receive_record(&leader);
        assert_eq!(standby.records().len(), records, "{found}");
    }
}

#[test]
fn the_condition_drain_in_progress_marks_a_drain_as_a_taint_does() {
    let marked = |status: &str| {
        let mut node = node("a", false);
        let conditions = node["status"]["conditions"].as_array_mut().unwrap();
        conditions.push(json!({"type": "DrainInProgress", "status": status}));
        node
    };
    let (mut replica, mut etcd) = start(&[]);
    assert_eq!(replica.see(etcd.node(marked("False"))).drain, None);
    for _ in 0..2 {
        let status = replica.see(etcd.node(marked("True")));
        assert_eq!(status.phase, Phase::Cordoned);
        assert!(
            status
                .message
                .contains("The condition DrainInProgress marked it.")
        );
        let drain = status.drain.unwrap();
        assert_eq!(
            (drain.taint, drain.condition.as_deref()),
            (None, Some("DrainInProgress"))
        );
        assert_eq!(replica.see(etcd.node(marked("False"))).phase, Phase::Ended);
    }
    assert_eq!(replica.records().len(), 1);
}
