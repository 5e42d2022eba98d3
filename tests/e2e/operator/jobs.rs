//! What is recorded of a Job's pod comes from the Job's own status.

use std::time::Duration;

use harness::api::{condition, path_of};
use harness::objects::job;
use harness::reports::{finding, row, rows, verdict};
use harness::wait::until;
use serde_json::{Value, json};

use super::{assert_mentions, cluster};

#[test]
fn a_job_that_completes_on_sigterm_is_finished_and_one_that_fails_is_lost() {
    let plane = cluster(&[]);
    // With the default policy, the Job controller races with the pod's exit.
    let completing = [("strict", 0), ("lenient", 6)].map(|(name, limit)| {
        let spec = json!({"backoffLimit": limit, "podReplacementPolicy": "Failed"});
        plane.create(job(name).on("a").exit_code(0).spec(spec))
    });
    // It would start over after SIGTERM, but it takes SIGKILL.
    let ignore = json!({"action": "Ignore", "onExitCodes": {"operator": "In", "values": [143]}});
    let spec = json!({"backoffLimit": 0, "podFailurePolicy": {"rules": [ignore]}});
    let failing = plane.create(job("deaf").on("b").exit_code(137).spec(spec));
    plane.await_ready_pods("default", "", 3);
    let _operator = plane.operator().start();
    plane.kubelets().set_stop_delay(Duration::from_secs(2));
    let await_job = |job: &Value, end: &str| {
        plane.await_object(&path_of(job), end, |job| {
            condition(job, end) == Some("True")
        });
    };

    plane.drain("a");
    completing.iter().for_each(|job| await_job(job, "Complete"));
    let completed = plane.await_report("a", "Finished twice", |report| {
        rows(report)
            .iter()
            .map(|row| &row["observedFate"])
            .eq(["Finished"; 2])
    });
    plane.drain("b");
    await_job(&failing, "Failed");
    let failed = plane.await_report("b", "Lost for the Job's reason", |report| {
        row(report, "deaf")
            .is_some_and(|row| row["observedFate"] == "Lost" && finding(row, "JobFails").is_some())
    });

    let lost = &rows(&failed)[0];
    assert_mentions(finding(lost, "JobFails").unwrap(), "BackoffLimitExceeded");
    assert_eq!(finding(lost, "WorkRestarts"), None);
    assert_eq!(verdict(&failed), "Lossy");
    assert_ne!(verdict(&completed), "Lossy");
    assert_eq!(completed["status"]["summary"]["lost"], 0);
    // Events go out in order, so any about the first drain have come by now.
    let is_told_lost = |row: &Value| {
        plane
            .event_reasons(row["name"].as_str().unwrap())
            .contains(&json!("PodLost"))
    };
    until("PodLost", || is_told_lost(lost), |told| *told);
    for row in rows(&completed) {
        assert_eq!(
            ["JobFails", "WorkRestarts"].map(|reason| finding(row, reason)),
            [None; 2]
        );
        assert!(!is_told_lost(row), "{row:#}");
    }
}
