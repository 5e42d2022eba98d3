//! What a record takes from its node's NodeClaim, and how it follows Karpenter's evictions.

use super::*;
use crate::api::{Eviction, Trigger};

const DRIFTED: (&str, &str) = ("Drifted", "NodePoolDrifted");

fn chosen(reason: &str) -> Value {
    claim("a", "Never", &[DRIFTED, ("DisruptionReason", reason)])
}

fn tainted() -> Value {
    claimed(disrupted_node())
}

/// Node `a` is Karpenter's, and has drifted.
fn start_claimed(objects: &[(Kind, Value)]) -> (Replica, Etcd) {
    let usual = [
        (Kind::Node, claimed(node("a", false))),
        (Kind::NodePool, node_pool()),
        (Kind::NodeClaim, claim("a", "Never", &[DRIFTED])),
    ];
    start_with(&[&usual, objects].concat())
}

fn trigger(status: &DrainReportStatus) -> Option<Trigger> {
    status.drain.as_ref().unwrap().trigger
}

#[test]
fn a_record_says_why_its_node_was_taken_however_the_watches_interleave() {
    let cases = [
        (chosen("Drifted"), Trigger::Drift),
        (chosen("Empty"), Trigger::Consolidation),
        (chosen("Underutilized"), Trigger::Consolidation),
        (claim("a", "1h", &[DRIFTED]), Trigger::Expiry),
        (claim("a", "2h", &[DRIFTED]), Trigger::Delete),
    ];
    for (seed, (claim, wanted)) in (0..60).zip(cases.iter().cycle()) {
        let (mut replica, mut etcd) = start_claimed(&[]);
        let changes = vec![
            etcd.node(tainted()),
            etcd.put(Kind::NodeClaim, deleting(claim.clone())),
            etcd.evict(web(1, "a")),
            etcd.pod(web(3, "b")),
            etcd.remove(Kind::Node, tainted()),
            etcd.remove(Kind::NodeClaim, deleting(claim.clone())),
        ];
        interleave(&mut replica, changes, seed);
        let status = replica.after(60);
        assert_eq!(trigger(&status), Some(*wanted), "seed {seed}");
        assert_eq!(status.verdict, Verdict::Safe, "seed {seed}");
        assert!(status.message.ends_with(wanted.cause()));
        let mut told = replica.written.iter().filter_map(|(_, it)| trigger(it));
        assert!(told.all(|each| each == *wanted), "seed {seed}");
    }
}

#[test]
fn a_taint_that_comes_back_for_another_reason_has_that_trigger() {
    let (mut replica, mut etcd) = start_claimed(&[]);
    assert_eq!(trigger(&replica.see(etcd.node(tainted()))), None);
    replica.see(etcd.put(Kind::NodeClaim, chosen("Drifted")));
    replica.see(etcd.put(Kind::NodeClaim, claim("a", "1h", &[DRIFTED])));
    let given_up = replica.see(etcd.node(claimed(node("a", false))));
    assert_eq!(trigger(&given_up), Some(Trigger::Drift));

    replica.see(etcd.node(tainted()));
    let expired = deleting(claim("a", "1h", &[DRIFTED]));
    let status = replica.see(etcd.put(Kind::NodeClaim, expired));
    assert_eq!(trigger(&status), Some(Trigger::Expiry));
    assert_eq!(replica.records().len(), 1);
}

#[test]
fn a_cordoned_node_has_a_trigger_only_while_karpenter_wants_it() {
    let (mut replica, mut etcd) = start_claimed(&[]);
    assert_eq!(
        trigger(&replica.see(etcd.node(claimed(node("a", true))))),
        None
    );
    let status = replica.see(etcd.put(Kind::NodeClaim, chosen("Empty")));
    assert_eq!(trigger(&status), Some(Trigger::Consolidation));
    let status = replica.see(etcd.put(Kind::NodeClaim, claim("a", "Never", &[])));
    assert_eq!(trigger(&status), None);
}

#[test]
fn the_trigger_outlasts_the_claims_condition_and_a_restart() {
    let (mut leader, mut etcd) = start_claimed(&[]);
    leader.receive(etcd.node(tainted()));
    leader.see(etcd.put(Kind::NodeClaim, deleting(chosen("Underutilized"))));
    let cleared = deleting(claim("a", "Never", &[]));
    let status = leader.see(etcd.put(Kind::NodeClaim, cleared.clone()));
    assert_eq!(trigger(&status), Some(Trigger::Consolidation));

    let (mut successor, _) = start_claimed(&[(Kind::Node, tainted()), (Kind::NodeClaim, cleared)]);
    successor.is_leader = false;
    successor.after(0);
    let status = taken_over(&mut successor, &leader);
    assert_eq!(trigger(&status), Some(Trigger::Consolidation));
}

#[test]
fn what_keeps_a_drift_from_starting_does_not_block_a_drain_whose_reason_has_yet_to_come() {
    let mut pool = node_pool();
    pool["spec"] = json!({"disruption": {"budgets": [{"nodes": "0"}]}});
    let (mut replica, mut etcd) = start_claimed(&[(Kind::NodePool, pool)]);
    let status = replica.see(etcd.node(tainted()));
    assert_eq!((trigger(&status), status.verdict), (None, Verdict::Safe));
}

#[test]
fn a_deleting_claim_shows_a_drain_that_is_under_way_and_can_be_stuck() {
    let [pod, budget] = bare_and_blocked();
    let (mut replica, mut etcd) = start_claimed(&[pod, budget]);
    assert_eq!(replica.see(etcd.node(tainted())).phase, Phase::Cordoned);
    let status = replica.see(etcd.put(Kind::NodeClaim, deleting(chosen("Drifted"))));
    assert_eq!(status.phase, Phase::Draining);
    let stuck = replica.after(6).stuck.unwrap();
    assert!(stuck.message.starts_with("Stuck on shop/web-1."));
}

#[test]
fn the_claims_of_other_nodes_leave_no_gap_however_late_they_come() {
    let (mut replica, mut etcd) = start_claimed(&[]);
    replica.see(etcd.node(tainted()));
    let late = etcd.put(Kind::NodeClaim, claim("new", "Never", &[]));
    replica.see(etcd.evict(web(1, "a")));
    replica.see(etcd.pod(web(3, "b")));
    replica.after(60);
    assert_eq!(replica.see(late).verdict, Verdict::Safe);
}

fn agent(number: u32, node: &str) -> Value {
    replica_of(Kind::DaemonSet, "agent", number, node)
}

/// Only the DaemonSet's one pod is left on node `a`, whose claim is being deleted.
fn left_with_agent(objects: &[(Kind, Value)]) -> (Replica, Etcd) {
    let set = json!({"metadata": meta("agent"), "spec": {"template": template("agent")}});
    let usual = [(Kind::DaemonSet, set), (Kind::Pod, agent(1, "a"))];
    let (mut replica, mut etcd) = start_claimed(&[&usual, objects].concat());
    replica.receive(etcd.node(tainted()));
    replica.see(etcd.put(Kind::NodeClaim, deleting(chosen("Drifted"))));
    replica.receive(etcd.evict(web(1, "a")));
    replica.see(etcd.pod(web(3, "b")));
    (replica, etcd)
}

fn agent_budget() -> (Kind, Value) {
    let mut closed = budget(1, 1);
    closed["metadata"] = meta("agent");
    closed["spec"]["selector"]["matchLabels"]["app"] = "agent".into();
    closed["status"]["expectedPods"] = 1.into();
    (Kind::PodDisruptionBudget, closed)
}

#[test]
fn a_daemon_sets_pod_that_karpenter_evicts_is_gone_and_awaited_by_nothing() {
    for is_evicted in [true, false] {
        let (mut replica, mut etcd) = left_with_agent(&[]);
        assert_eq!(reason_of(&replica.status("a"), "Drained"), "PodsRemain");
        replica.receive(match is_evicted {
            true => etcd.evict(agent(1, "a")),
            false => etcd.delete(agent(1, "a")),
        });
        replica.see(etcd.pod(unready(agent(2, "b"))));
        let status = replica.after(900);
        assert_eq!(
            stories(&status),
            ["web-1 Moves/Replaced", "agent-1 Stays/Gone"]
        );
        let row = &status.pods[1];
        assert_eq!((row.eviction, &row.replacement), (Eviction::Allowed, &None));
        assert!(holds(&status, "Safe") && holds(&status, "SafeToPowerOff"));
        assert_eq!(status.drain.unwrap().outages, []);
        assert_eq!(series(&replica, "replacement_pending"), [""; 0]);
    }
}

#[test]
fn a_daemon_sets_pod_that_goes_past_its_budget_is_forced_and_never_safe() {
    for goes_with_node in [false, true] {
        let (mut replica, mut etcd) = left_with_agent(&[agent_budget()]);
        let stuck = replica.after(6).stuck.unwrap();
        assert!(stuck.message.starts_with("Stuck on shop/agent-1."));
        let mut pod = agent(1, "a");
        if goes_with_node {
            replica.see(etcd.remove(Kind::Node, tainted()));
            pod = killed(pod, "DeletionByPodGC");
        }
        let status = replica.see(etcd.delete(pod));
        assert_eq!(stories(&status)[0], "agent-1 Stays/Gone");
        assert_eq!(
            (status.pods[0].eviction, status.verdict),
            (Eviction::Forced, Verdict::Disruptive)
        );
        assert_eq!(holds(&status, "SafeToPowerOff"), !goes_with_node);
    }
}

#[test]
fn a_daemon_sets_blocked_pod_that_leaves_while_no_replica_watches_is_not_safe() {
    let (leader, _) = left_with_agent(&[agent_budget()]);
    let (mut successor, _) = start_claimed(&[(Kind::Node, tainted()), agent_budget()]);
    let status = taken_over(&mut successor, &leader);
    assert!(stories(&status).contains(&"agent-1 Stays/Gone".to_owned()));
    assert_eq!(status.verdict, Verdict::Unknown);
}
