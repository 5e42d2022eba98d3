//! Missing is not empty.

use drainsight::api::{Confidence::*, DrainReportStatus, Eviction::*, Fate::*, Reason, Verdict};

use crate::dump::Dump;
use crate::harness::objects::{budget, daemon_set, deployment, stateful_set};

fn gaps(status: &DrainReportStatus) -> Vec<(&str, bool)> {
    status
        .gaps
        .iter()
        .map(|gap| (gap.kind.as_str(), gap.affects_verdict))
        .collect()
}

fn web() -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("web", 2), &["a", "b"]);
    dump
}

#[test]
fn a_dump_without_budgets_lists_the_gap_and_keeps_verdict_and_confidence() {
    let mut dump = web();
    let status = dump.forecast();
    assert_eq!(
        (gaps(&status), status.verdict),
        (vec![("PodDisruptionBudget", false)], Verdict::Safe)
    );
    dump.row("web-0").is(Allowed, Moves, Certain);
    dump.add(budget("other", 1));
    assert_eq!(gaps(&dump.forecast()), []);
}

#[test]
fn an_owner_kind_that_was_not_collected_is_a_gap_and_never_a_loss() {
    let mut dump = web();
    dump.remove("ReplicaSet", "web-set");
    dump.row("web-0")
        .is(Allowed, Unknown, Likely)
        .says(Reason::OwnerNotCollected, "ReplicaSet web-set");
    let status = dump.forecast();
    assert!(gaps(&status).contains(&("ReplicaSet", true)));
    assert_eq!(status.verdict, Verdict::Unknown);
}

#[test]
fn a_pod_whose_daemon_set_was_not_collected_is_taken_to_stay() {
    let mut dump = Dump::with_nodes(&["a"]);
    dump.run(daemon_set("logs"), &["a"]);
    dump.remove("DaemonSet", "logs");
    dump.row("logs-0").is(Skipped, Stays, Likely);
    let status = dump.forecast();
    assert_eq!(
        (gaps(&status), status.verdict),
        (vec![("DaemonSet", true)], Verdict::Unknown)
    );
    assert_eq!(status.required_flags, ["--ignore-daemonsets"]);
}

#[test]
fn a_claim_that_was_not_collected_is_a_gap_only_where_a_pod_needs_it() {
    let mut dump = web();
    dump.run(stateful_set("far", 1).claim("data"), &["b"]);
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
    dump.run(stateful_set("db", 2).claim("data"), &["a", "b"]);
    dump.row("db-0")
        .is(Allowed, Moves, Likely)
        .says(Reason::DataMissing, "PersistentVolumeClaim");
    assert_eq!(dump.forecast().verdict, Verdict::Unknown);
}

#[test]
fn nodes_that_were_left_out_may_have_room() {
    let mut dump = web();
    dump.remove("Node", "b");
    dump.row("web-0")
        .is(Allowed, Stranded, Likely)
        .says(Reason::DataMissing, "such as b");
}

#[test]
fn a_namespace_whose_pods_were_left_out_is_a_gap_and_stops_a_backup() {
    let mut dump = web();
    dump.run(deployment("dns", 1).namespace("kube-system"), &[]);
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
    dump.edit(
        "ReplicaSet",
        "dns-set",
        serde_json::json!({"status": {"replicas": 1}}),
    );
    let status = dump.forecast();
    assert!(gaps(&status).contains(&("Pod", true)));
    assert_eq!(status.verdict, Verdict::Unknown);
    assert_eq!(dump.command(&["backup", "a"]).status.code(), Some(1));
}
