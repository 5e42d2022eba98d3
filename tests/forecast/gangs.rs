//! The built-in rules for batch and training frameworks, whose pods restart or end together.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason, Verdict};
use harness::objects::{deployment, job, object, pod};
use serde_json::{Value, json};

use crate::dump::{Dump, foreign};

fn job_set(failure_policy: Value, restarts: u32, job_spec: Value) -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let set = object("jobset.x-k8s.io/v1alpha2", "JobSet", "train").namespace("default");
    let set = dump.add(set.with(json!({
        "spec": {"failurePolicy": failure_policy},
        "status": {"restartsCountTowardsMax": restarts},
    })));
    let labels = json!({
        "jobset.sigs.k8s.io/jobset-name": "train",
        "jobset.sigs.k8s.io/replicatedjob-name": "workers",
    });
    let workers = job("workers").spec(json!({"parallelism": 2, "completions": 2}));
    let workers = workers.pod_fields(json!({"metadata": {"labels": labels}}));
    dump.run(workers.spec(job_spec).owned_by(&set), &["a", "b"]);
    dump
}

#[test]
fn a_job_set_restarts_every_worker_while_it_has_restarts_left() {
    let strict = json!({"backoffLimit": 0});
    let mut dump = job_set(json!({"maxRestarts": 3}), 2, strict.clone());
    dump.row("workers-0")
        .is(Allowed, Moves, Likely)
        .says(Reason::WorkRestarts, "workers-1 (on b)");
    assert_eq!(dump.verdict(), Verdict::Disruptive);
    dump.remove("JobSet", "train");
    assert_eq!(dump.verdict(), Verdict::Unknown);
    dump.row("workers-0").says(
        Reason::DataMissing,
        "hangs on jobsets.jobset.x-k8s.io/train,",
    );

    let dump = job_set(json!({"maxRestarts": 3}), 3, strict);
    dump.row("workers-0")
        .is(Allowed, Lost, Likely)
        .says(Reason::DependentsDeleted, "workers-1 (on b)");
    let text = dump.text(&["forecast", "a"]);
    assert!(
        !text.contains("patch job") && !text.contains("backup"),
        "{text}"
    );
}

#[test]
fn a_job_that_survives_the_eviction_does_not_concern_its_job_set() {
    let mut dump = job_set(json!(null), 0, json!({"backoffLimit": 6}));
    dump.remove("JobSet", "train");
    dump.row("workers-0")
        .says(Reason::WorkRestarts, "for Job workers")
        .lacks(Reason::DataMissing);
}

#[test]
fn a_job_sets_failure_rule_counts_only_for_its_reasons_and_its_jobs() {
    let (fail, free) = ("FailJobSet", "RestartJobSetAndIgnoreMaxRestarts");
    let (reasons, targets) = ("onJobFailureReasons", "targetReplicatedJobs");
    let (lossy, disruptive) = (Verdict::Lossy, Verdict::Disruptive);
    for (rule, max_restarts, expected) in [
        (json!({"action": fail}), 3, lossy),
        (json!({"action": fail, targets: ["leader"]}), 3, disruptive),
        (
            json!({"action": fail, targets: ["leader", "workers"]}),
            3,
            lossy,
        ),
        (
            json!({"action": fail, reasons: ["PodFailurePolicy"]}),
            3,
            disruptive,
        ),
        (
            json!({"action": fail, reasons: ["BackoffLimitExceeded"]}),
            3,
            lossy,
        ),
        (json!({"action": free}), 0, disruptive),
        (
            json!({"action": free, reasons: ["PodFailurePolicy"]}),
            0,
            lossy,
        ),
    ] {
        let policy = json!({"maxRestarts": max_restarts, "rules": [rule]});
        let dump = job_set(policy, 0, json!({"backoffLimit": 0}));
        assert_eq!(dump.verdict(), expected, "{rule}");
    }
}

fn gang(owner: &Value, label: &str, dump: &mut Dump) {
    for (name, node) in [("p", "a"), ("q", "b")] {
        let member = pod(name).label(label, "x").on(node).owned_by(owner);
        let member = member.label("volcano.sh/task-spec", "worker");
        dump.add(member.pod_spec(json!({"restartPolicy": "OnFailure"})));
    }
}

#[test]
fn a_volcano_job_follows_its_policy_for_an_evicted_pod() {
    let on = |event: &str, action: &str| json!([{"event": event, "action": action}]);
    let listed = json!([{"events": ["PodFailed", "PodEvicted"], "action": "TerminateJob"}]);
    for (of_job, of_task, retries, expected, takes_others) in [
        (json!([]), json!([]), 0, Verdict::Disruptive, false),
        (
            on("TaskCompleted", "CompleteJob"),
            json!([]),
            0,
            Verdict::Disruptive,
            false,
        ),
        (
            on("PodEvicted", "AbortJob"),
            json!([]),
            0,
            Verdict::Lossy,
            true,
        ),
        (listed, json!([]), 0, Verdict::Lossy, true),
        (
            on("*", "RestartJob"),
            json!([]),
            1,
            Verdict::Disruptive,
            true,
        ),
        (on("*", "RestartJob"), json!([]), 2, Verdict::Lossy, true),
        (
            on("*", "AbortJob"),
            on("PodEvicted", "RestartPod"),
            0,
            Verdict::Disruptive,
            false,
        ),
    ] {
        let mut dump = Dump::with_nodes(&["a", "b"]);
        let job = object("batch.volcano.sh/v1alpha1", "Job", "x").namespace("default");
        let job = dump.add(job.with(json!({
            "spec": {"maxRetry": 3, "policies": of_job, "tasks": [
                {"name": "other", "policies": on("PodEvicted", "AbortJob")},
                {"name": "worker", "policies": of_task},
            ]},
            "status": {"retryCount": retries},
        })));
        gang(&job, "volcano.sh/job-name", &mut dump);
        assert_eq!(dump.verdict(), expected, "{job}");
        let row = dump.row("p").0;
        let names_it = row
            .findings
            .iter()
            .any(|it| it.message.contains("q (on b)"));
        assert_eq!(names_it, takes_others, "{row:#?}");
    }
}

#[test]
fn a_training_job_is_interrupted_or_fails_by_its_restart_policy() {
    for kind in ["PyTorchJob", "TFJob", "JAXJob"] {
        let mut dump = Dump::with_nodes(&["a", "b"]);
        let owner = foreign("kubeflow.org/v1", kind, "x");
        gang(&owner, "training.kubeflow.org/job-name", &mut dump);
        dump.row("p")
            .is(Allowed, Moves, Likely)
            .says(Reason::WorkRestarts, "q (on b)");
        dump.edit("Pod", "p", json!({"spec": {"restartPolicy": "Never"}}));
        dump.row("p")
            .is(Allowed, Lost, Likely)
            .says(Reason::DependentsDeleted, "q (on b)");
    }
}

#[test]
fn a_task_manager_is_replaced_although_its_controller_is_a_deployment() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let owner = dump.add(deployment("clicks", 0));
    let worker = pod("p").label("type", "flink-native-kubernetes").on("a");
    dump.add(worker.label("component", "taskmanager").owned_by(&owner));
    dump.row("p")
        .is(Allowed, Moves, Likely)
        .says(Reason::WorkRestarts, "checkpoint");
}

#[test]
fn a_standalone_task_manager_restarts_its_job() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let labels = json!({"type": "flink-standalone-kubernetes", "component": "taskmanager"});
    let managers = deployment("clicks", 2).pod_fields(json!({"metadata": {"labels": labels}}));
    dump.run(managers, &["a", "b"]);
    dump.row("clicks-0")
        .says(Reason::WorkRestarts, "checkpoint");
}

#[test]
fn the_first_failure_rule_that_applies_decides() {
    let fail = json!({"action": "FailJobSet"});
    let free = json!({"action": "RestartJobSetAndIgnoreMaxRestarts"});
    let counted =
        json!({"action": "RestartJobSet", "onJobFailureReasons": ["BackoffLimitExceeded"]});
    let with = |rule: &Value, field: &str, value: &str| {
        let mut rule = rule.clone();
        rule[field] = json!([value]);
        rule
    };
    let by_policy = with(&fail, "onJobFailureReasons", "PodFailurePolicy");
    let by_message = with(&free, "onJobFailureMessagePatterns", "preempted");
    for (rules, max_restarts, expected) in [
        (
            json!([with(&free, "targetReplicatedJobs", "driver")]),
            0,
            "Lossy",
        ),
        (json!([counted, free]), 0, "Lossy"),
        (json!([by_policy, fail]), 9, "Lossy"),
        (json!([by_message, fail]), 9, "Lossy"),
        (json!([counted, fail]), 1, "Disruptive"),
        (json!([by_policy, free, fail]), 0, "Disruptive"),
    ] {
        let policy = json!({"maxRestarts": max_restarts, "rules": rules});
        let dump = job_set(policy, 0, json!({"backoffLimit": 0}));
        assert_eq!(
            dump.json(&["forecast", "a"])["verdict"],
            expected,
            "{rules}"
        );
    }
}

#[test]
fn a_roll_uses_restarts_up() {
    let free = json!([{"action": "RestartJobSetAndIgnoreMaxRestarts"}]);
    for (policy, expected) in [
        (json!({"maxRestarts": 1}), "Lossy"),
        (json!({"maxRestarts": 2}), "Disruptive"),
        (json!({"maxRestarts": 1, "rules": free}), "Disruptive"),
    ] {
        let dump = job_set(policy.clone(), 0, json!({"backoffLimit": 0}));
        assert_eq!(
            dump.json(&["rehearse", "a", "b"])["verdict"],
            expected,
            "{policy}"
        );
    }
}

#[test]
fn a_kubeflow_jobs_own_policy_says_whether_it_survives() {
    let replicas = |master: &str| {
        json!({"pytorchReplicaSpecs": {
            "Master": {"restartPolicy": master},
            "Worker": {"restartPolicy": "ExitCode"},
        }})
    };
    let tries = |limit: u32| json!({"runPolicy": {"backoffLimit": limit}});
    for (version, kind, spec, expected) in [
        (
            "v1",
            "PyTorchJob",
            replicas("ExitCode"),
            Verdict::Disruptive,
        ),
        ("v1", "PyTorchJob", replicas("Never"), Verdict::Lossy),
        ("v2beta1", "MPIJob", tries(0), Verdict::Lossy),
        ("v2beta1", "MPIJob", tries(1), Verdict::Disruptive),
        ("v2beta1", "MPIJob", json!({}), Verdict::Disruptive),
    ] {
        let mut dump = Dump::with_nodes(&["a", "b"]);
        let job = object(&format!("kubeflow.org/{version}"), kind, "x").namespace("default");
        let job = dump.add(job.spec(spec));
        gang(&job, "training.kubeflow.org/job-name", &mut dump);
        dump.edit("Pod", "p", json!({"spec": {"restartPolicy": "Never"}}));
        assert_eq!(dump.verdict(), expected, "{job}");
    }
}
