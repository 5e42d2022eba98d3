//! What a drain costs even when every pod moves.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason, Verdict};
use harness::objects::{Object, budget, deployment, job};
use serde_json::json;

use crate::dump::{Dump, just_deleted};

fn running(workload: Object, nodes: &[&str]) -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(workload, nodes);
    dump
}

#[test]
fn a_workload_that_drops_to_no_ready_replica_is_disruptive() {
    let mut dump = running(deployment("web", 2), &["a", "a"]);
    dump.row("web-0")
        .is(Allowed, Moves, Certain)
        .says(Reason::NoReadyReplica, "Deployment web");
    assert_eq!(dump.forecast().verdict, Verdict::Disruptive);
    dump.add(budget("web", 1));
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
    assert_eq!(
        running(deployment("web", 2), &["a", "b"])
            .forecast()
            .verdict,
        Verdict::Safe
    );
}

#[test]
fn work_that_starts_over_is_not_work_that_moves() {
    let dump = running(job("report"), &["a"]);
    dump.row("report-0")
        .is(Allowed, Moves, Likely)
        .says(Reason::WorkRestarts, "Job report");
    assert_eq!(dump.forecast().verdict, Verdict::Disruptive);
}

#[test]
fn a_job_that_fails_takes_its_pods_on_other_nodes_with_it() {
    let dump = running(
        job("report").spec(json!({"parallelism": 2, "backoffLimit": 0})),
        &["a", "b"],
    );
    dump.row("report-0")
        .is(Allowed, Lost, Likely)
        .says(Reason::JobFails, "backoffLimit is 0")
        .says(Reason::DependentsDeleted, "report-1 (on b)");
}

#[test]
fn an_empty_dir_is_a_finding_and_a_flag_but_no_worse_a_verdict() {
    let dump = running(deployment("web", 2).empty_dir("/var/cache"), &["a", "b"]);
    dump.row("web-0")
        .says(Reason::EmptyDirData, "data (mounted at /var/cache)");
    let status = dump.forecast();
    assert_eq!(
        (status.verdict, status.required_flags),
        (Verdict::Safe, vec!["--delete-emptydir-data".to_owned()])
    );
}

#[test]
fn host_path_data_is_named_with_its_mount() {
    let web = deployment("web", 2)
        .container(json!({"volumeMounts": [{"name": "state", "mountPath": "/state"}]}))
        .pod_spec(json!({"volumes": [{"name": "state", "hostPath": {"path": "/srv/web"}}]}));
    running(web, &["a", "b"])
        .row("web-0")
        .says(Reason::HostPathData, "/srv/web (mounted at /state)");
}

#[test]
fn protection_that_kubectl_ignores_is_pointed_out() {
    for (place, key, value, protects) in [
        ("annotations", "karpenter.sh/do-not-disrupt", "true", true),
        ("annotations", "karpenter.sh/do-not-disrupt", "30m", true),
        (
            "annotations",
            "cluster-autoscaler.kubernetes.io/safe-to-evict",
            "false",
            true,
        ),
        (
            "annotations",
            "cluster-autoscaler.kubernetes.io/safe-to-evict",
            "true",
            false,
        ),
        ("labels", "cluster.x-k8s.io/drain", "skip", true),
    ] {
        let web = deployment("web", 2).pod_fields(json!({"metadata": {place: {key: value}}}));
        let row = running(web, &["a", "b"])
            .row("web-0")
            .is(Allowed, Moves, Certain);
        assert_eq!(
            row.0
                .findings
                .iter()
                .any(|finding| finding.reason == Reason::ProtectionIgnored),
            protects,
            "{key}={value}"
        );
    }
}

#[test]
fn a_toleration_that_will_run_out_is_a_finding_and_is_not_played_forward() {
    let toleration = json!({"key": "repair", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
    let mut dump = running(
        deployment("web", 1).pod_spec(json!({"tolerations": [toleration]})),
        &["a"],
    );
    dump.add(budget("web", 0));
    dump.edit(
        "Node",
        "a",
        json!({"spec": {"taints": [{"key": "repair", "effect": "NoExecute"}]}}),
    );
    dump.row("web-0")
        .is(Blocked, Moves, Certain)
        .says(Reason::TolerationExpires, "300 s");
}

#[test]
fn a_job_that_waits_for_pods_to_end_has_yet_to_count_a_terminating_one() {
    let spec = json!({"parallelism": 2, "backoffLimit": 1, "podReplacementPolicy": "Failed"});
    let mut dump = running(job("report").spec(spec), &["a", "b"]);
    dump.row("report-0")
        .is(Allowed, Moves, Likely)
        .says(Reason::ExitCodeDecides, "exits with 0");
    dump.edit("Pod", "report-1", just_deleted());
    dump.row("report-0")
        .is(Allowed, Lost, Likely)
        .says(Reason::JobFails, "2 failures");
}
