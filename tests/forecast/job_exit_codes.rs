//! A Job's pod that exits with 0 on SIGTERM may count as a success, and no forecast can know that.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason};
use harness::objects::job;
use serde_json::{Value, json};

use crate::dump::Dump;

fn running(spec: Value, nodes: &[&str]) -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(job("report").spec(spec), nodes);
    dump
}

fn not_started(dump: &mut Dump, pod: &str) {
    dump.edit(
        "Pod",
        pod,
        json!({"status": {"phase": "Pending", "conditions": []}}),
    );
}

#[test]
fn a_running_pod_may_complete_its_job_under_any_replacement_policy() {
    for policy in ["TerminatingOrFailed", "Failed"] {
        for (limit, fate) in [(0, Lost), (6, Moves)] {
            let spec = json!({"backoffLimit": limit, "podReplacementPolicy": policy});
            running(spec, &["a"])
                .row("report-0")
                .is(Allowed, fate, Likely)
                .says(Reason::ExitCodeDecides, "exits with 0");
        }
    }
}

#[test]
fn a_pod_that_has_not_started_cannot_succeed() {
    for policy in ["TerminatingOrFailed", "Failed"] {
        let mut dump = running(
            json!({"backoffLimit": 0, "podReplacementPolicy": policy}),
            &["a"],
        );
        not_started(&mut dump, "report-0");
        dump.row("report-0").is(Allowed, Lost, Certain);
    }
}

#[test]
fn a_pod_that_has_not_started_shares_the_doubt_of_an_evicted_sibling() {
    let spec = json!({"parallelism": 2, "backoffLimit": 1});
    let mut dump = running(spec.clone(), &["a", "a"]);
    not_started(&mut dump, "report-0");
    dump.row("report-0")
        .is(Allowed, Lost, Likely)
        .says(Reason::ExitCodeDecides, "how report-1 exits");

    let mut dump = running(spec, &["a", "b"]);
    not_started(&mut dump, "report-0");
    dump.row("report-0").is(Allowed, Moves, Certain);
}

#[test]
fn a_dead_kubelet_reports_no_exit_code() {
    let mut dump = running(json!({"backoffLimit": 0}), &["a"]);
    dump.edit(
        "Node",
        "a",
        json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}),
    );
    dump.row("report-0").is(Hangs, Lost, Certain);
}

#[test]
fn a_job_that_wants_no_more_pods_makes_none_however_they_exit() {
    running(json!({"suspend": true}), &["a"])
        .row("report-0")
        .is(Allowed, Lost, Certain);
    for (limit, confidence) in [(6, Certain), (0, Likely)] {
        let mut dump = running(json!({"parallelism": 2, "backoffLimit": limit}), &["a"]);
        dump.edit("Job", "report", json!({"status": {"succeeded": 1}}));
        dump.row("report-0").is(Allowed, Lost, confidence);
    }
}
