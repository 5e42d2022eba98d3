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
    let cordoned_at = |etcd: &mut Etcd, time: &str| {
        let mut node = node("a", true);
        let fields = json!({"f:spec": {"f:unschedulable": {}}});
        node["metadata"]["managedFields"] = json!([{"time": time, "fieldsV1": fields}]);
        etcd.put(Kind::Node, node)
    };
    let (mut replica, mut etcd) = start(&[]);
    replica.see(cordoned_at(&mut etcd, "2026-01-01T00:00:00Z"));
    let since = etcd.0;
    etcd.uncordon("a");
    let arrival = etcd.pod(bare("debug", "a"));
    cordoned_at(&mut etcd, "2026-01-01T00:01:00Z");
    replica.see(arrival);
    replica.see(etcd.evict(bare("debug", "a")));
    // After a heartbeat, the node's version no longer dates its cordon.
    let again = cordoned_at(&mut etcd, "2026-01-01T00:01:00Z");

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
    let (mut leader, mut etcd) = start(&[bare("debug", "a")]);
    leader.see(etcd.cordon("a"));
    leader.see(etcd.evict(web(1, "a")));
    let uncordon = etcd.uncordon("a");
    let stored = leader.see(uncordon.clone());
    assert_eq!(stories(&stored)[0], "debug Lost/Present");

    let (mut successor, _) = start(&[]);
    successor.receive(uncordon);
    successor.receive_report(leader.reports["a"].clone());
    assert_eq!(stories(&successor.after(0))[0], "debug Lost/Present");
}

#[test]
fn no_row_is_given_up_on_the_word_of_a_history_that_has_lost_the_end() {
    let (mut replica, mut etcd) = start(&[bare("debug", "a")]);
    replica.see(etcd.cordon("a"));
    let late = [etcd.uncordon("a"), etcd.cordon("a")];
    replica.see(etcd.evict(bare("debug", "a")));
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
        let arrival = etcd.pod(bare("debug", "a"));
        let second = etcd.cordon("a");
        let eviction = etcd.evict(bare("debug", "a"));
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
        standby.receive_report(leader.reports["a"].clone());
        standby.after(0);
        standby.see(eviction);
        standby.is_leader = true;
        let verdicts = standby.records().into_iter().map(|each| each.verdict);
        assert_eq!(Vec::from_iter(verdicts), [Verdict::Safe, Verdict::Lossy]);
    }
}

#[test]
fn an_eviction_just_before_two_drains_belongs_to_the_first() {
    let (mut replica, mut etcd) = start(&[bare("debug", "a")]);
    let eviction = etcd.evict(bare("debug", "a"));
    for cordoned in [true, false, true] {
        replica.see(etcd.put(Kind::Node, node("a", cordoned)));
    }
    replica.receive(eviction);
    let verdicts = replica.records().into_iter().map(|each| each.verdict);
    assert_eq!(Vec::from_iter(verdicts), [Verdict::Lossy, Verdict::Safe]);
}

#[test]
fn a_restart_adds_no_gap_to_a_drain_that_was_seen_to_its_end() {
    let (mut leader, mut etcd) = start(&[bare("debug", "a")]);
    leader.see(etcd.cordon("a"));
    leader.see(etcd.evict(web(1, "a")));
    leader.see(etcd.evict(bare("debug", "a")));
    let uncordon = etcd.uncordon("a");
    let stored = leader.see(uncordon.clone());

    let (mut successor, _) = start(&[]);
    successor.receive(uncordon);
    successor.receive_report(leader.reports["a"].clone());
    assert_eq!(successor.after(0).gaps, stored.gaps);
}

#[test]
fn a_drain_that_ends_while_a_replica_starts_keeps_one_record() {
    let mut cordoned = node("a", true);
    cordoned["metadata"]["managedFields"] = serde_json::json!([{
        "time": "2026-06-01T12:00:00Z", "fieldsV1": {"f:spec": {"f:unschedulable": {}}},
    }]);
    let (mut leader, mut etcd) = start(&[]);
    leader.see(etcd.put(Kind::Node, cordoned.clone()));
    leader.after(5);

    // It finds the node at a later version than the cordon's.
    let mut listed = vec![(Kind::Node, node("b", false)); 9];
    listed.push((Kind::Node, cordoned));
    let (mut successor, mut etcd) = start_with(&listed, &[]);
    let uncordon = etcd.uncordon("a");
    leader.see(uncordon.clone());
    successor.receive(uncordon);
    successor.receive_report(leader.reports["a"].clone());
    assert_eq!(successor.records().len(), 1);
}

#[test]
fn a_drain_that_ends_while_a_replica_relists_keeps_one_record() {
    let cordoned_at = |time: &str| {
        let mut node = node("a", true);
        let fields = json!({"f:spec": {"f:unschedulable": {}}});
        node["metadata"]["managedFields"] = json!([{"time": time, "fieldsV1": fields}]);
        node
    };
    let first = "2026-06-01T12:00:00Z";
    for (found, records) in [(first, 1), ("2026-06-01T12:00:05Z", 2)] {
        let ((mut leader, mut etcd), (mut standby, _)) = (start(&[]), start(&[]));
        let since = etcd.0;
        leader.see(etcd.put(Kind::Node, cordoned_at(first)));
        leader.after(5);

        standby.signal(Kind::Node, Event::Listing { since });
        standby.receive(etcd.put(Kind::Node, cordoned_at(found)));
        standby.receive(etcd.uncordon("b"));
        standby.signal(Kind::Node, Event::Listed(etcd.0));
        let uncordon = etcd.uncordon("a");
        leader.see(uncordon.clone());
        standby.receive(uncordon);
        standby.receive_report(leader.reports["a"].clone());
        assert_eq!(standby.records().len(), records, "{found}");
    }
}
