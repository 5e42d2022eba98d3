//! The series that alerts read, with and without accepted risks.

use super::*;

const ACCEPT: &str = "
accept:
- {namespace: shop, reasons: [BarePod], why: Scratch pods.}
- {namespace: shop, workload: ReplicaSet/web, reasons: [BudgetNeverOpens], until: 2026-06-01, why: By hand.}
";
const BLOCKER: &str = r#"{namespace="shop",reason="BudgetNeverOpens",workload="ReplicaSet/web"} 2"#;

fn verdict_of_a(replica: &Replica) -> String {
    series(replica, "node_verdict").remove(0)
}

fn blocked_and_bare(accept: &str) -> (Replica, Etcd) {
    let (mut replica, etcd) = cordoned(start_accepting(&bare_and_blocked(), accept));
    replica.after(5);
    (replica, etcd)
}

#[test]
fn a_bare_pod_does_not_hide_the_budget_beside_it() {
    let (mut replica, mut etcd) = blocked_and_bare("");
    assert_eq!(verdict_of_a(&replica), r#"{node="a",verdict="Lossy"} 1"#);
    assert_eq!(series(&replica, "node_blocked")[0], r#"{node="a"} 1"#);
    let help =
        "# HELP drainsight_node_draining 1 while the node is cordoned or marked for a drain.\n";
    assert!(replica.metrics.render().contains(help));
    assert_eq!(series(&replica, "drain_blockers"), [BLOCKER]);

    replica.see(etcd.evict(debug()));
    assert_eq!(series(&replica, "pod_lost_timestamp_seconds").len(), 1);
    replica.see(etcd.budget(1, 2));
    replica.after(5);
    assert_eq!(series(&replica, "drain_blockers"), [""; 0]);
}

#[test]
fn accepted_risks_leave_the_alerts_but_not_the_record_until_they_expire() {
    let (mut replica, mut etcd) = blocked_and_bare(ACCEPT);
    assert_eq!(series(&replica, "unprotected_bare_pods"), [""; 0]);
    replica.see(etcd.evict(debug()));
    let status = replica.after(600);
    assert_eq!(status.verdict, Verdict::Lossy);
    assert!(status.stuck.is_some());
    for name in ["node_blocked", "drain_blockers", "pod_lost", "report_stuck"] {
        assert_eq!(series(&replica, name), [""; 0], "{name}");
    }
    assert_eq!(series(&replica, "report_blocked_pods"), [r#"{node="a"} 0"#]);

    replica.now.wall += jiff::SignedDuration::from_hours(12);
    replica.see(etcd.pod(bare("other", "b")));
    replica.after(5);
    assert_eq!(series(&replica, "drain_blockers"), [BLOCKER]);
    assert_eq!(series(&replica, "report_blocked_pods"), [r#"{node="a"} 1"#]);
}

#[test]
fn no_node_is_safe_while_a_watch_is_broken() {
    let (mut replica, _) = cordoned(start(&[]));
    replica.after(5);
    assert_eq!(verdict_of_a(&replica), r#"{node="a",verdict="Safe"} 1"#);

    replica.signal(Kind::Pod, Event::Failed(Fault::Refused(500)));
    for seconds in [0, 60] {
        replica.after(seconds);
        assert_eq!(verdict_of_a(&replica), r#"{node="a",verdict="Unknown"} 1"#);
    }
    replica.signal(Kind::Pod, Event::Current);
    replica.after(0);
    assert_eq!(verdict_of_a(&replica), r#"{node="a",verdict="Safe"} 1"#);
}
