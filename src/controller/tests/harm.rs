//! Records keep the harm that really came, whatever the forecast was.

use super::*;
use crate::api::{Eviction, Outcome};

fn important(mut pod: Value) -> Value {
    pod["spec"]["priority"] = 1000.into();
    pod
}

fn nominated(mut pod: Value, node: &str) -> Value {
    pod["status"]["nominatedNodeName"] = node.into();
    pod
}

fn preempted(pod: Value) -> Value {
    disrupted(pod, "PreemptionByScheduler")
}

#[test]
fn a_bare_pod_that_a_replacement_preempts_is_lost_in_the_record_and_is_rescued() {
    for seed in 0..30 {
        let victim = bare("notebook", "b");
        let (mut replica, mut etcd) = start(std::slice::from_ref(&victim));
        let mut changes = vec![
            etcd.cordon("a"),
            etcd.evict(web(1, "a")),
            etcd.pod(important(web(3, ""))),
            etcd.delete(preempted(victim)),
        ];
        if seed % 2 == 0 {
            changes.push(etcd.pod(nominated(important(web(3, "")), "b")));
        }
        changes.push(etcd.pod(important(web(3, "b"))));
        interleave(&mut replica, changes, seed);
        let status = replica.after(3);
        let wanted = ["notebook Lost/Gone", "web-1 Moves/Replaced"];
        assert_eq!(stories(&status), wanted, "seed {seed}");
        assert_eq!((status.verdict, status.summary.lost), (Verdict::Lossy, 1));
        assert_eq!(status.pods[0].preempted_by.as_deref(), Some("shop/web-3"));
        assert!(
            replica
                .secrets
                .contains_key(status.pods[0].rescue_secret.as_ref().unwrap())
        );
        assert!(replica.events.contains(&"PodLost"));
        let series = r#"drainsight_pod_lost_timestamp_seconds{namespace="shop",node="a""#;
        assert!(replica.metrics.render().contains(series));
    }
}

#[test]
fn a_pod_that_is_preempted_for_somebody_else_is_in_no_record() {
    let victim = bare("notebook", "b");
    let (mut replica, mut etcd) = cordoned(start(std::slice::from_ref(&victim)));
    replica.receive(etcd.evict(web(1, "a")));
    replica.see(etcd.pod(important(web(3, "b"))));
    replica.receive(etcd.pod(nominated(important(bare("other", "")), "b")));
    let status = replica.see(etcd.delete(preempted(victim)));
    assert_eq!(stories(&status), ["web-1 Moves/Replaced"]);
}

#[test]
fn the_power_off_waits_for_the_replacement_of_a_preempted_replica() {
    let (mut replica, mut etcd) = cordoned(start(&[]));
    replica.receive(etcd.evict(web(1, "a")));
    replica.receive(etcd.pod(important(web(3, ""))));
    replica.receive(etcd.delete(preempted(web(2, "b"))));
    let status = replica.see(etcd.pod(important(web(3, "b"))));
    assert_eq!(status.verdict, Verdict::Disruptive);
    assert_eq!(reason_of(&status, "SafeToPowerOff"), "AwaitingReplacements");
    assert!(holds(&replica.see(etcd.pod(web(4, "b"))), "SafeToPowerOff"));
}

#[test]
fn a_pod_that_is_deleted_through_its_budget_is_forced_and_never_safe() {
    let (mut replica, mut etcd) = start_with(&[(Kind::PodDisruptionBudget, budget(2, 2))]);
    replica.see(etcd.node(disrupted_node()));
    replica.see(etcd.delete(web(1, "a")));
    replica.see(etcd.pod(web(3, "b")));
    let status = replica.see(etcd.remove(Kind::Node, disrupted_node()));
    assert_eq!(
        (status.verdict, status.summary.blocked),
        (Verdict::Disruptive, 0)
    );
    assert_eq!(status.pods[0].eviction, Eviction::Forced);
    assert!(status.pods[0].has_finding(Reason::ForcedOut));
    assert!(replica.events.contains(&"PodForcedOut"));
}

#[test]
fn of_deletions_that_come_together_only_those_past_the_budget_are_forced() {
    let mut of_three = budget(2, 3);
    of_three["status"]["expectedPods"] = 3.into();
    let (mut replica, mut etcd) = cordoned(start_with(&[
        (Kind::ReplicaSet, replica_set(3)),
        (Kind::Pod, web(3, "a")),
        (Kind::PodDisruptionBudget, of_three),
    ]));
    replica.receive(etcd.delete(web(3, "a")));
    let status = replica.see(etcd.delete(web(1, "a")));
    let forced = status
        .pods
        .iter()
        .filter(|pod| pod.has_finding(Reason::ForcedOut));
    assert_eq!(Vec::from_iter(forced.map(|pod| &pod.name)), ["web-1"]);
}

#[test]
fn a_pod_that_tolerates_the_taint_dies_with_its_node_and_its_outage_starts_then() {
    let mut pod = web(1, "a");
    pod["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
    let (mut replica, mut etcd) =
        start_with(&[(Kind::ReplicaSet, replica_set(1)), (Kind::Pod, pod.clone())]);
    replica.receive(etcd.delete(web(2, "b")));
    assert_eq!(
        stories(&replica.see(etcd.node(disrupted_node()))),
        ["web-1 Stays/Present"]
    );
    replica.see(etcd.remove(Kind::Node, disrupted_node()));
    replica.after(60);
    replica.see(etcd.delete(killed(pod, "DeletionByPodGC")));
    let status = replica.see(etcd.pod(web(3, "b")));
    assert_eq!(stories(&status), ["web-1 Moves/Replaced"]);
    assert_eq!(status.verdict, Verdict::Disruptive);
    let drain = status.drain.unwrap();
    assert_eq!(Some(&drain.outages[0].since), drain.ended_at.as_ref());
}

#[test]
fn the_pods_of_a_daemon_set_are_evicted_or_go_with_their_node() {
    let set = |name| json!({"metadata": meta(name), "spec": {"template": template(name)}});
    let pod = |name| replica_of(Kind::DaemonSet, name, 1, "a");
    let mut tolerant = pod("logs");
    tolerant["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
    let (mut replica, mut etcd) = start_with(&[
        (Kind::DaemonSet, set("agent")),
        (Kind::DaemonSet, set("logs")),
        (Kind::Pod, pod("agent")),
        (Kind::Pod, tolerant),
    ]);
    replica.see(etcd.node(disrupted_node()));
    replica.receive(etcd.evict(web(1, "a")));
    replica.receive(etcd.pod(web(3, "b")));
    replica.receive(etcd.evict(pod("agent")));
    replica.see(etcd.pod(replica_of(Kind::DaemonSet, "agent", 2, "b")));
    let status = replica.see(etcd.remove(Kind::Node, disrupted_node()));
    let wanted = [
        "web-1 Moves/Replaced",
        "agent-1 Stays/Gone",
        "logs-1 Stays/Gone",
    ];
    assert_eq!(
        (stories(&status), status.verdict),
        (wanted.map(String::from).into(), Verdict::Safe)
    );
    let evictions = [1, 2].map(|row| status.pods[row].eviction);
    assert_eq!(evictions, [Eviction::Allowed, Eviction::Skipped]);
}

#[test]
fn a_taint_that_flaps_makes_one_record_and_is_told_of_once() {
    let (mut replica, mut etcd) = start(&[debug()]);
    for pause in [0, 1, 3, 45, 300] {
        assert_eq!(
            replica.see(etcd.node(disrupted_node())).phase,
            Phase::Cordoned
        );
        assert_eq!(replica.see(etcd.uncordon("a")).phase, Phase::Ended);
        replica.after(pause);
    }
    assert_eq!(replica.events, ["DrainForecast", "PodAtRisk", "DrainEnded"]);
    replica.receive(etcd.node(disrupted_node()));
    replica.see(etcd.evict(debug()));
    assert_eq!(
        stories(&replica.see(etcd.uncordon("a")))[0],
        "debug Lost/Gone"
    );
    assert_eq!(replica.records().len(), 1);

    replica.see(etcd.node(disrupted_node()));
    assert_eq!(replica.records().len(), 2);
}

#[test]
fn a_pod_that_is_deleted_between_two_flaps_is_not_lost_to_the_drain() {
    let (mut replica, mut etcd) = start(&[debug()]);
    replica.see(etcd.node(disrupted_node()));
    replica.see(etcd.uncordon("a"));
    replica.see(etcd.delete(debug()));
    let status = replica.see(etcd.node(disrupted_node()));
    assert_eq!(stories(&status), ["web-1 Moves/Present"]);
}

#[test]
fn a_replacement_that_gets_a_new_node_late_has_moved_and_its_outage_counts() {
    for has_peer in [true, false] {
        let (mut replica, mut etcd) = start(&[]);
        if !has_peer {
            replica.receive(etcd.put(Kind::ReplicaSet, replica_set(1)));
            replica.receive(etcd.delete(web(2, "b")));
        }
        let mut full = node("b", false);
        full["status"]["allocatable"]["pods"] = "0".into();
        replica.receive(etcd.node(full));
        replica.see(etcd.cordon("a"));
        replica.receive(etcd.evict(web(1, "a")));
        replica.see(etcd.pod(web(3, "")));
        assert_eq!(
            replica.after(90).pods[0].observed_fate,
            Some(Fate::Stranded)
        );

        replica.receive(etcd.uncordon("new"));
        let status = replica.see(etcd.pod(web(3, "new")));
        let pod = &status.pods[0];
        assert_eq!(
            (pod.outcome, pod.observed_fate),
            (Outcome::Replaced, Some(Fate::Moves))
        );
        assert_eq!((status.summary.moves, status.summary.stranded), (1, 0));
        let wanted = if has_peer {
            Verdict::Safe
        } else {
            Verdict::Disruptive
        };
        assert_eq!(status.verdict, wanted);
    }
}

#[test]
fn past_the_count_the_mildest_records_go_first() {
    let (mut replica, mut etcd) = cordoned(start(&[debug(), bare("parked", "b")]));
    replica.see(etcd.evict(debug()));
    replica.see(etcd.uncordon("a"));
    // Its verdict is Lossy too, but it is only a forecast.
    replica.see(etcd.cordon("b"));
    replica.see(etcd.uncordon("b"));
    replica.after(60);
    for number in 0..200 {
        let name = format!("spot-{number}");
        replica.receive(etcd.cordon(&name));
        replica.receive(etcd.remove(Kind::Node, node(&name, true)));
    }
    replica.after(5);
    assert_eq!(replica.reports.len(), 200);
    assert_eq!(replica.status("a").verdict, Verdict::Lossy);
    assert!(!replica.reports.contains_key("b"));
}

#[test]
fn an_ended_record_gives_no_orders() {
    let (mut replica, mut etcd) = cordoned(start_with(&bare_and_blocked()));
    let remedies = |status: DrainReportStatus| {
        let findings = status.pods.into_iter().flat_map(|pod| pod.findings);
        findings
            .filter(|it| !it.remedy.is_empty() || !it.commands.is_empty())
            .count()
    };
    assert!(remedies(replica.status("a")) > 0);
    assert_eq!(remedies(replica.see(etcd.uncordon("a"))), 0);
}

#[test]
fn an_event_on_a_pod_is_put_on_its_workload_too_once() {
    let objects = [
        (Kind::ReplicaSet, replica_set(3)),
        (Kind::Pod, web(3, "a")),
        (Kind::PodDisruptionBudget, budget(3, 3)),
    ];
    let (replica, _) = cordoned(start_with(&objects));
    let subjects = replica
        .event_subjects
        .iter()
        .map(|(kind, uid)| format!("{kind} {uid}"));
    let wanted = ["Node a", "Pod web-1", "ReplicaSet web", "Pod web-3"];
    assert_eq!(Vec::from_iter(subjects), wanted);
}

#[test]
fn a_bare_pod_that_tolerates_the_taint_is_lost_with_its_node() {
    let mut pod = debug();
    pod["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
    let (mut replica, mut etcd) = start(&[pod.clone()]);
    replica.see(etcd.node(disrupted_node()));
    replica.receive(etcd.evict(web(1, "a")));
    let drained = replica.see(etcd.pod(web(3, "b")));
    assert_eq!(reason_of(&drained, "SafeToPowerOff"), "HarmToCome");
    replica.see(etcd.remove(Kind::Node, disrupted_node()));
    replica.after(60);
    let status = replica.see(etcd.delete(killed(pod, "DeletionByPodGC")));
    assert_eq!(stories(&status)[0], "debug Lost/Gone");
    assert!(replica.events.contains(&"PodLost"));
}

#[test]
fn a_replica_that_missed_the_first_flap_carries_the_same_record_on() {
    // The leader lives to see one, two or three of the four changes. Its successor may have seen
    // the last of them already when it reads the record.
    for (seen, reads_record_first) in [(1, false), (1, true), (2, false), (2, true), (3, false)] {
        let (mut leader, mut etcd) = start(&[]);
        let changes = [
            etcd.node(disrupted_node()),
            etcd.uncordon("a"),
            etcd.node(disrupted_node()),
            etcd.uncordon("a"),
        ];
        for change in &changes[..seen] {
            leader.see(change.clone());
        }
        let (mut successor, _) = start(&[]);
        successor.is_leader = false;
        if reads_record_first {
            successor.receive_record(&leader);
            successor.after(0);
        }
        for change in &changes[2..] {
            successor.see(change.clone());
        }
        taken_over(&mut successor, &leader);
        assert_eq!(
            successor.see(etcd.node(disrupted_node())).phase,
            Phase::Cordoned
        );
        assert_eq!(successor.records().len(), 1, "{seen} {reads_record_first}");
    }
}

#[test]
fn a_flap_that_is_found_by_a_list_reopens_the_record_too() {
    let (mut replica, mut etcd) = start(&[]);
    replica.see(etcd.node(disrupted_node()));
    replica.see(etcd.uncordon("a"));
    replica.signal(Kind::Node, Event::Listing { since: etcd.0 });
    replica.receive(etcd.uncordon("b"));
    replica.receive(etcd.node(disrupted_node()));
    replica.signal(Kind::Node, Event::Listed(etcd.0));
    assert_eq!(replica.after(0).phase, Phase::Cordoned);
    assert_eq!(replica.records().len(), 1);
}

#[test]
fn a_blocked_pod_that_leaves_while_no_replica_watches_is_not_safe() {
    let closed = (Kind::PodDisruptionBudget, budget(2, 2));
    let (leader, _) = cordoned(start_with(std::slice::from_ref(&closed)));
    let mut another = web(3, "b");
    another["metadata"]["name"] = "web-1".into();
    another["metadata"]["creationTimestamp"] = "2026-06-01T12:00:05Z".into();
    let objects = [closed, (Kind::Node, node("a", true)), (Kind::Pod, another)];
    let (mut successor, _) = start_with(&objects);
    let status = taken_over(&mut successor, &leader);
    assert_eq!(stories(&status), ["web-1 Moves/Replaced"]);
    assert_eq!(status.verdict, Verdict::Unknown);
}

#[test]
fn a_standby_does_not_record_again_the_flaps_that_it_saw_only_in_part() {
    let (mut leader, mut etcd) = start(&[]);
    let (mut standby, _) = start(&[]);
    standby.is_leader = false;
    leader.see(etcd.node(disrupted_node()));
    leader.see(etcd.uncordon("a"));
    for change in [
        etcd.node(disrupted_node()),
        etcd.uncordon("a"),
        etcd.cordon("a"),
    ] {
        standby.see(change.clone());
        leader.see(change);
    }
    for report in leader.reports.values() {
        standby.receive_report(report.clone());
    }
    standby.after(0);
    standby.is_leader = true;
    assert_eq!(standby.records().len(), 2);
}
