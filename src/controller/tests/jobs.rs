//! What is recorded of a Job's pod comes from the Job's status.

use super::*;

fn ending(condition: &str, reason: &str) -> Value {
    json!({"conditions": [{"type": condition, "status": "True", "reason": reason}]})
}

fn work(number: u32, node: &str) -> Value {
    replica_of(Kind::Job, "work", number, node)
}

/// The Job's pod has been evicted, and the Job has yet to count it.
fn evicted(backoff_limit: u32) -> (Replica, Etcd) {
    let objects = [
        (Kind::Job, job(backoff_limit, json!({}))),
        (Kind::Pod, work(1, "a")),
        (Kind::Pod, web(1, "b")),
    ];
    let (mut replica, mut etcd) = cordoned(start_with(&objects));
    replica.see(etcd.evict(work(1, "a")));
    (replica, etcd)
}

#[test]
fn a_job_that_completes_is_not_recorded_as_failed_even_if_it_is_deleted_at_once() {
    for (backoff_limit, is_deleted) in [(0, false), (0, true), (6, false)] {
        let (mut replica, mut etcd) = evicted(backoff_limit);
        let complete = job(backoff_limit, ending("Complete", "CompletionsReached"));
        replica.receive(etcd.put(Kind::Job, complete.clone()));
        if is_deleted {
            replica.receive(etcd.remove(Kind::Job, complete));
        }
        let status = replica.after(0);
        let pod = &status.pods[0];
        assert_eq!(pod.observed_fate, Some(Fate::Finished));
        assert!(!pod.has_finding(Reason::JobFails) && !pod.has_finding(Reason::WorkRestarts));
        assert_eq!((status.summary.lost, status.summary.finished), (0, 1));
        assert!(holds(&status, "Safe") && holds(&status, "SafeToPowerOff"));
        assert!(!replica.events.contains(&"PodLost"));
    }
}

#[test]
fn a_job_that_fails_is_not_said_to_start_over() {
    for (backoff_limit, has_retried) in [(0, false), (6, false), (6, true)] {
        let (mut replica, mut etcd) = evicted(backoff_limit);
        if has_retried {
            replica.see(etcd.pod(work(2, "b")));
            replica.see(etcd.pod(ended(work(2, "b"), "Failed")));
        }
        let failed = job(backoff_limit, ending("Failed", "PodFailurePolicy"));
        let status = replica.see(etcd.put(Kind::Job, failed));
        let pod = &status.pods[0];
        assert_eq!((status.verdict, status.summary.lost), (Verdict::Lossy, 1));
        let cause = &crate::assess::row::main_finding(pod).unwrap().message;
        assert_eq!(cause, "Job work has failed: PodFailurePolicy.");
        assert!(!pod.has_finding(Reason::WorkRestarts));
        assert!(replica.events.contains(&"PodLost"));
    }
}

#[test]
fn a_job_that_fails_after_its_pod_was_deleted_does_not_explain_the_deletion() {
    for (reason, verdict) in [
        ("BackoffLimitExceeded", Verdict::Lossy),
        ("DeadlineExceeded", Verdict::Safe),
    ] {
        let objects = [(Kind::Job, job(0, json!({}))), (Kind::Pod, work(1, "a"))];
        let (mut replica, mut etcd) = cordoned(start_with(&objects));
        let deletion = etcd.delete(work(1, "a"));
        replica.see(etcd.put(Kind::Job, job(0, ending("Failed", reason))));
        assert_eq!(replica.see(deletion).verdict, verdict);
    }
}

#[test]
fn a_job_that_backs_off_for_minutes_is_not_stranded() {
    let (mut replica, mut etcd) = evicted(6);
    assert_eq!(replica.after(160).pods[0].observed_fate, None);
    let mut pending = work(2, "");
    pending["metadata"]["creationTimestamp"] = json!(replica.in_seconds(0));
    assert_eq!(replica.see(etcd.pod(pending)).pods[0].observed_fate, None);
    let status = replica.see(etcd.pod(work(2, "b")));
    assert_eq!(stories(&status), ["work-1 Moves/Replaced"]);
    assert_eq!(status.pods[0].observed_fate, Some(Fate::Moves));
    assert_eq!(status.summary.stranded, 0);
}
