//! A row's frozen forecast is of the moment at which its pod left.

use super::*;
use crate::source::watch::Fault;

type Story = fn(&mut History) -> Vec<Change>;

fn cordon(history: &mut History) -> Vec<Change> {
    vec![history.put(Kind::Node, node("a", true))]
}

fn evict(history: &mut History) -> Vec<Change> {
    vec![history.evict(web(1, "a"))]
}

fn sibling_fails(history: &mut History) -> Vec<Change> {
    vec![history.put(Kind::Pod, unready(web(2, "b")))]
}

fn sibling_recovers(history: &mut History) -> Vec<Change> {
    vec![history.put(Kind::Pod, web(2, "b"))]
}

fn sibling_goes(history: &mut History) -> Vec<Change> {
    vec![history.delete(web(2, "b"))]
}

fn owner_goes(history: &mut History) -> Vec<Change> {
    vec![history.remove(Kind::ReplicaSet, replica_set(2))]
}

fn unready_during_another_drain(history: &mut History) -> Vec<Change> {
    vec![
        history.put(Kind::Pod, unready(web(1, "a"))),
        history.put(Kind::Node, node("c", true)),
        history.evict(bare("debug", "c")),
        history.put(Kind::Pod, web(1, "a")),
    ]
}

fn spare_closes(history: &mut History) -> Vec<Change> {
    let mut spare = node("b", false);
    spare["spec"]["taints"] = json!([{"key": "repair", "effect": "NoSchedule"}]);
    vec![history.put(Kind::Node, spare)]
}

fn spare_opens(history: &mut History) -> Vec<Change> {
    vec![history.put(Kind::Node, node("b", false))]
}

fn record_of_a(replica: &Replica) -> DrainReportStatus {
    let mut records = replica.records.all.iter();
    records.find(|r| r.drain.node == "a").unwrap().status()
}

#[test]
fn the_verdict_is_that_of_the_moment_of_eviction_however_the_watches_interleave() {
    use Verdict::{Disruptive, Lossy, Safe};
    let stories: [(&[Story], Verdict); 11] = [
        (&[cordon, evict], Safe),
        (&[cordon, sibling_fails, evict], Disruptive),
        (
            &[sibling_fails, cordon, evict, sibling_recovers],
            Disruptive,
        ),
        (&[sibling_fails, cordon, sibling_recovers, evict], Safe),
        (&[cordon, sibling_goes, evict], Disruptive),
        (
            &[sibling_fails, unready_during_another_drain, cordon, evict],
            Disruptive,
        ),
        (
            &[cordon, sibling_fails, unready_during_another_drain, evict],
            Disruptive,
        ),
        (&[cordon, owner_goes, evict], Lossy),
        (&[cordon, evict, owner_goes], Safe),
        (&[cordon, spare_closes, evict, spare_opens], Disruptive),
        (
            &[spare_closes, cordon, spare_opens, evict, spare_closes],
            Safe,
        ),
    ];
    for (number, (story, verdict)) in stories.into_iter().enumerate() {
        for seed in 0..40 {
            let (mut replica, mut history) = start(&[bare("debug", "c")]);
            let changes = story.iter().flat_map(|part| part(&mut history)).collect();
            interleave(&mut replica, changes, seed);
            replica.after(0);
            let status = record_of_a(&replica);
            let context = format!("story {number}, seed {seed}");
            assert!(status.pods[0].evicted_at.is_some(), "{context}");
            assert_eq!(
                (status.verdict, status.gaps),
                (verdict, vec![]),
                "{context}"
            );
        }
    }
}

#[test]
fn news_that_comes_too_late_to_use_rewrites_no_row_and_is_a_gap_if_it_is_grave() {
    let news: [(Story, Verdict); 2] = [
        (spare_closes, Verdict::Safe),
        (owner_goes, Verdict::Unknown),
    ];
    for (late, verdict) in news {
        let (mut replica, mut history) = start(&[]);
        replica.see(cordon(&mut history).remove(0));
        let late = late(&mut history).remove(0);
        let mut terminating = web(1, "a");
        terminating["metadata"]["deletionTimestamp"] = replica.now.to_string().into();
        replica.see(history.put(Kind::Pod, terminating));
        replica.view.journal.grow_old();
        let status = replica.see(late);
        assert_eq!(stories(&status), ["web-1 Moves/Terminating"]);
        assert_eq!(status.verdict, verdict);
    }
}

#[test]
fn the_journal_keeps_an_eviction_until_a_pass_has_read_it() {
    let (mut replica, mut history) = start(&[bare("debug", "a")]);
    replica.receive(cordon(&mut history).remove(0));
    replica.receive(history.evict(bare("debug", "a")));
    replica.view.journal.grow_old();
    assert_eq!(stories(&replica.after(0))[0], "debug Lost/Gone");
}

#[test]
fn a_pass_makes_only_so_many_forecasts_and_states_a_gap_for_the_rest() {
    let pods = Vec::from_iter((0..20).map(|number| bare(&format!("bare-{number}"), "a")));
    for (evicted, gaps) in [(16, 0), (20, 1)] {
        let (mut replica, mut history) = start(&pods);
        replica.see(cordon(&mut history).remove(0));
        for (generation, pod) in (1..).zip(&pods[..evicted]) {
            let mut edited = replica_set(2);
            edited["metadata"]["generation"] = json!(generation);
            replica.receive(history.put(Kind::ReplicaSet, edited));
            replica.receive(history.evict(pod.clone()));
        }
        assert_eq!(replica.after(0).gaps.len(), gaps);
    }
}

#[test]
fn a_standby_that_knows_worse_does_not_take_over_a_false_safe() {
    for absorbs_first in [false, true] {
        let ((mut leader, mut history), (mut standby, _)) = (start(&[]), start(&[]));
        let [cordon, news, eviction] =
            [cordon, owner_goes, evict].map(|part| part(&mut history).remove(0));
        leader.see(cordon.clone());
        let published = leader.see(eviction.clone());
        assert_eq!(published.verdict, Verdict::Safe);

        standby.see(cordon);
        standby.receive(news);
        standby.receive(eviction);
        if !absorbs_first {
            standby.after(0);
        }
        standby.absorb(published);
        assert_eq!(stories(&standby.after(0)), ["web-1 Lost/Gone"]);
    }
}

#[test]
fn the_pods_of_a_deleted_node_keep_their_forecast() {
    let (mut replica, mut history) = start(&[]);
    replica.see(history.put(Kind::Node, node("a", true)));
    replica.receive(history.remove(Kind::Node, node("a", true)));
    let status = replica.see(history.delete(web(1, "a")));
    assert_eq!(stories(&status), ["web-1 Moves/AwaitingReplacement"]);
    assert_eq!(status.gaps, []);
}

#[test]
fn a_forecast_made_on_stale_data_is_made_again_before_it_is_frozen() {
    let (mut replica, mut history) = start(&[]);
    replica
        .view
        .apply(Kind::Pod, Event::Failed(Fault::Stalled), &replica.metrics);
    let missed = history.delete(web(2, "b"));
    assert_eq!(
        replica
            .see(history.put(Kind::Node, node("a", true)))
            .verdict,
        Verdict::Unknown
    );
    replica.receive(missed);
    replica.receive(history.evict(web(1, "a")));
    replica
        .view
        .apply(Kind::Pod, Event::Current, &replica.metrics);
    assert_eq!(replica.after(0).verdict, Verdict::Disruptive);
}

#[test]
fn in_a_rollout_the_other_replica_sets_pods_are_siblings() {
    let owner = |kind: &str, name: &str| json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": format!("{kind} {name}"), "controller": true}]);
    let (mut replica, mut history) = start(&[]);
    let mut deployment = replica_set(2);
    deployment["metadata"]["uid"] = "Deployment web".into();
    replica.receive(history.put(Kind::Deployment, deployment));
    for (name, uid) in [("web", "web"), ("web-next", "ReplicaSet web-next")] {
        let mut set = replica_set(1);
        (set["metadata"]["name"], set["metadata"]["uid"]) = (name.into(), uid.into());
        set["metadata"]["ownerReferences"] = owner("Deployment", "web");
        replica.receive(history.put(Kind::ReplicaSet, set));
    }
    let mut next = web(2, "b");
    next["metadata"]["ownerReferences"] = owner("ReplicaSet", "web-next");
    replica.receive(history.put(Kind::Pod, next.clone()));
    assert_eq!(
        replica.see(cordon(&mut history).remove(0)).verdict,
        Verdict::Safe
    );

    replica.receive(history.put(Kind::Pod, unready(next)));
    assert_eq!(
        replica.see(evict(&mut history).remove(0)).verdict,
        Verdict::Disruptive
    );
}
