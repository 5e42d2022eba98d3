//! Drains of one node that follow each other more closely than a watch lags.

use super::*;

fn cordon(history: &mut History, cordoned: bool) -> Change {
    history.put(Kind::Node, node("a", cordoned))
}

fn statuses(replica: &mut Replica) -> Vec<DrainReportStatus> {
    replica.after(0);
    let records = replica.records.all.iter();
    records.map(|record| record.status()).collect()
}

#[test]
fn each_pod_is_in_its_own_drain_however_the_watches_interleave() {
    for seed in 0..100 {
        let (mut replica, mut history) = start(&[bare("before", "a"), bare("first", "a")]);
        let leave = [History::evict, History::delete][seed as usize % 2];
        let changes = vec![
            history.delete(bare("before", "a")),
            history.put(Kind::Pod, bare("after", "")),
            cordon(&mut history, true),
            leave(&mut history, bare("first", "a")),
            cordon(&mut history, false),
            history.put(Kind::Pod, bare("between", "a")),
            history.delete(bare("between", "a")),
            history.put(Kind::Pod, bare("second", "a")),
            cordon(&mut history, true),
            leave(&mut history, bare("second", "a")),
            history.evict(web(1, "a")),
            history.put(Kind::Pod, web(3, "b")),
            cordon(&mut history, false),
            history.put(Kind::Pod, bare("after", "a")),
        ];
        interleave(&mut replica, changes, seed);
        let statuses = statuses(&mut replica);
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
    let cordoned_at = |history: &mut History, time: &str| {
        let mut node = node("a", true);
        let fields = json!({"f:spec": {"f:unschedulable": {}}});
        node["metadata"]["managedFields"] = json!([{"time": time, "fieldsV1": fields}]);
        history.put(Kind::Node, node)
    };
    let (mut replica, mut history) = start(&[]);
    replica.see(cordoned_at(&mut history, "2026-01-01T00:00:00Z"));
    let since = history.0;
    cordon(&mut history, false);
    let arrival = history.put(Kind::Pod, bare("debug", "a"));
    cordoned_at(&mut history, "2026-01-01T00:01:00Z");
    replica.see(arrival);
    replica.see(history.evict(bare("debug", "a")));
    // After a heartbeat, the node's version no longer dates its cordon.
    let again = cordoned_at(&mut history, "2026-01-01T00:01:00Z");

    let (view, metrics) = (&mut replica.view, &replica.metrics);
    view.apply(Kind::Node, Event::Listing { since }, metrics);
    replica.receive(again);
    replica.receive(history.put(Kind::Node, node("b", false)));
    let (view, metrics) = (&mut replica.view, &replica.metrics);
    view.apply(Kind::Node, Event::Listed(history.0), metrics);

    let [first, second] = &statuses(&mut replica)[..] else {
        panic!("two records");
    };
    assert_eq!(second.verdict, Verdict::Unknown);
    assert_eq!(first.gaps, second.gaps);
    assert!(second.gaps[0].message.contains("cordoned again"));
}

#[test]
fn a_restart_keeps_the_row_of_a_pod_that_outlived_its_drain_and_has_gone_since() {
    let (mut leader, mut history) = start(&[bare("debug", "a")]);
    leader.see(cordon(&mut history, true));
    leader.see(history.evict(web(1, "a")));
    let uncordon = cordon(&mut history, false);
    let stored = leader.see(uncordon.clone());
    assert_eq!(stories(&stored)[0], "debug Lost/Present");

    let (mut successor, _) = start(&[]);
    successor.receive(uncordon);
    successor.absorb(stored);
    assert_eq!(stories(&successor.after(0))[0], "debug Lost/Present");
}

#[test]
fn no_row_is_given_up_on_the_word_of_a_journal_that_has_lost_the_end() {
    let (mut replica, mut history) = start(&[bare("debug", "a")]);
    replica.see(cordon(&mut history, true));
    let late = [false, true].map(|cordoned| cordon(&mut history, cordoned));
    replica.see(history.evict(bare("debug", "a")));
    let claimed = replica.view.journal.claimed.clone();
    replica.view.journal.grow_old();
    replica.view.journal.claimed = claimed;
    late.into_iter().for_each(|change| replica.receive(change));

    let statuses = statuses(&mut replica);
    assert_eq!(stories(&statuses[0])[0], "debug Lost/Present");
    assert_eq!(statuses[1].verdict, Verdict::Unknown);
}

#[test]
fn a_standby_takes_over_no_eviction_that_it_knows_to_be_the_next_drains() {
    for absorbs_first in [false, true] {
        let ((mut leader, mut history), (mut standby, _)) = (start(&[]), start(&[]));
        let (first, uncordon) = (cordon(&mut history, true), cordon(&mut history, false));
        let arrival = history.put(Kind::Pod, bare("debug", "a"));
        let second = cordon(&mut history, true);
        let eviction = history.evict(bare("debug", "a"));
        leader.see(first.clone());
        leader.see(arrival.clone());
        let published = leader.see(eviction.clone());

        for change in [first, uncordon, arrival, second] {
            standby.see(change);
        }
        if !absorbs_first {
            standby.see(eviction.clone());
        }
        standby.absorb(published);
        standby.see(eviction);
        let verdicts = statuses(&mut standby).into_iter().map(|each| each.verdict);
        assert_eq!(Vec::from_iter(verdicts), [Verdict::Safe, Verdict::Lossy]);
    }
}

#[test]
fn an_eviction_just_before_two_drains_belongs_to_the_first() {
    let (mut replica, mut history) = start(&[bare("debug", "a")]);
    let eviction = history.evict(bare("debug", "a"));
    for cordoned in [true, false, true] {
        replica.see(cordon(&mut history, cordoned));
    }
    replica.receive(eviction);
    let verdicts = statuses(&mut replica).into_iter().map(|each| each.verdict);
    assert_eq!(Vec::from_iter(verdicts), [Verdict::Lossy, Verdict::Safe]);
}
