//! What only real containers do: take their time to stop, choose an exit code, and fail probes.

use harness::api::condition;
use harness::objects::{budget, deployment, job, pod, stateful_set};
use harness::process::Run;
use harness::reports::{finding, row, rows, verdict};
use harness::wait::eventually;
use serde_json::{Value, json};

use crate::cluster::{Cluster, NAMESPACE, exits_with, running};

/// As process 1 with no handler, it ignores SIGTERM.
const DEAF: &str = "exec sleep 9999";

fn readiness(script: &str) -> Value {
    json!({"readinessProbe": {"exec": {"command": ["sh", "-c", script]}, "periodSeconds": 1}})
}

#[test]
fn pods_that_use_their_grace_periods_are_not_stuck() {
    let cluster = Cluster::with_operator();
    let (node, quick) = (&cluster.nodes[0], exits_with(0));
    let pre_stop = json!({"lifecycle": {"preStop": {"exec": {"command": ["sleep", "10"]}}}});
    cluster.start(
        4,
        [
            // Longer than a drain may stand still.
            running(DEAF, deployment("deaf", 1)).grace_period(70),
            running(&quick, deployment("hooked", 1)).container(pre_stop),
            running(&quick, stateful_set("db", 1)),
            running(&quick, pod("bare")),
        ],
    );
    cluster.await_ready();
    let (forecast, versions) = (cluster.forecast(), cluster.watch_report(node));

    cluster.drain(node);
    let record = cluster.await_power_off(node);
    for (name, fate) in [
        ("deaf", "Moves"),
        ("hooked", "Moves"),
        ("db", "Moves"),
        ("bare", "Lost"),
    ] {
        assert_eq!(row(&forecast, name).unwrap()["fate"], fate, "{forecast:#}");
        assert_eq!(
            row(&record, name).unwrap()["observedFate"],
            fate,
            "{record:#}"
        );
    }
    let versions = Vec::from_iter(versions.try_iter());
    for name in ["deaf", "hooked"] {
        let is_terminating =
            |report: &Value| row(report, name).is_some_and(|row| row["outcome"] == "Terminating");
        assert!(versions.iter().any(is_terminating), "{name}");
    }
    for report in &versions {
        assert_eq!(report["status"]["stuck"], Value::Null);
        assert_ne!(verdict(report), "Safe");
    }
}

#[test]
fn a_jobs_pod_is_recorded_as_its_exit_code_decides() {
    let cluster = Cluster::with_operator();
    let node = &cluster.nodes[0];
    // Under the default policy, the Job controller races with the pod's exit.
    let strict = json!({"backoffLimit": 0, "podReplacementPolicy": "Failed"});
    let ignoring_sigterm = json!({"backoffLimit": 0, "podFailurePolicy": {"rules": [
        {"action": "Ignore", "onExitCodes": {"operator": "In", "values": [143]}},
    ]}});
    cluster.start(
        4,
        [
            running(&exits_with(0), job("completes")).spec(strict.clone()),
            running(&exits_with(143), job("fails")).spec(strict),
            running(&exits_with(143), job("retries")).spec(ignoring_sigterm.clone()),
            running(DEAF, job("killed"))
                .grace_period(3)
                .spec(ignoring_sigterm),
        ],
    );
    cluster.await_ready();
    let forecast = cluster.forecast();

    cluster.drain(node);
    for (name, end, fate) in [
        ("completes", Some("Complete"), "Finished"),
        ("fails", Some("Failed"), "Lost"),
        ("killed", Some("Failed"), "Lost"),
        ("retries", None, "Moves"),
    ] {
        assert_eq!(row(&forecast, name).unwrap()["confidence"], "Likely");
        cluster.await_report(node, &format!("{fate} for {name}"), |report| {
            row(report, name).is_some_and(|row| row["observedFate"] == fate)
        });
        eventually("the Job to agree", || {
            let job = cluster.get(&format!("job {name} -n {NAMESPACE}"));
            let mut ends = ["Complete", "Failed"].into_iter();
            let ended = ends.find(|end| condition(&job, end) == Some("True"));
            (ended == end).then_some(()).ok_or(job)
        });
    }
}

#[test]
fn a_budget_paces_a_drain_by_its_readiness_probes() {
    let cluster = Cluster::with_operator();
    let (node, script) = (
        &cluster.nodes[0],
        format!("(sleep 8; touch /tmp/up) & {}", exits_with(0)),
    );
    let slow = running(&script, deployment("slow", 2)).container(readiness("test -f /tmp/up"));
    cluster.start(2, [slow, budget("slow", 1)]);
    cluster.await_ready();
    cluster.kubectl(&format!(
        "wait -n {NAMESPACE} pdb/slow --for=jsonpath={{.status.disruptionsAllowed}}=1"
    ));
    let forecast = cluster.forecast();
    let slow_rows = |report: &Value| {
        let ours = rows(report)
            .iter()
            .filter(|row| row["namespace"] == NAMESPACE);
        Vec::from_iter(ours.cloned())
    };
    assert!(
        slow_rows(&forecast)
            .iter()
            .any(|row| row["eviction"] == "Waits"),
        "{forecast:#}"
    );

    let said = cluster.drain_command(node, "3m").finish();
    assert_eq!(said.code, Some(0));
    assert!(said.stderr.contains("disruption budget"), "{said:?}");
    let record = cluster.await_power_off(node);
    let outcomes = Vec::from_iter(slow_rows(&record).iter().map(|row| row["outcome"].clone()));
    assert_eq!(outcomes, ["Replaced"; 2]);
}

#[test]
fn a_replacement_that_fails_its_probe_leaves_the_drain_stuck_on_the_budget() {
    let cluster = Cluster::with_operator();
    let node = &cluster.nodes[0];
    let only_here = readiness(&format!("test $NODE = {node}"));
    let picky = running(&exits_with(0), deployment("picky", 2)).container(only_here);
    cluster.start(2, [picky, budget("picky", 1)]);
    cluster.await_ready();

    cluster.drain_command(node, "20s").fail();
    let record = cluster.await_report(node, "stuck", |report| {
        report["status"]["stuck"].is_object()
    });
    let message = record["status"]["stuck"]["message"].as_str().unwrap();
    assert!(message.contains("PodDisruptionBudget picky"), "{message}");
    assert_eq!(condition(&record, "Safe"), Some("False"));
    assert_eq!(condition(&record, "SafeToPowerOff"), Some("False"));
}

#[test]
fn a_pod_that_is_never_ready_blocks_as_forecast() {
    let cluster = Cluster::with_operator();
    let node = &cluster.nodes[0];
    let sick = running(&exits_with(0), deployment("sick", 2)).container(readiness("false"));
    cluster.start(2, [sick, budget("sick", 1)]);
    cluster.kubectl(&format!(
        "wait -n {NAMESPACE} pdb/sick --for=jsonpath={{.status.expectedPods}}=2"
    ));

    let said = cluster.drain_command(node, "8s").fail();
    assert!(said.contains("disruption budget"), "{said}");
    let record = cluster.await_report(node, "written", |report| row(report, "sick").is_some());
    assert_ne!(verdict(&record), "Safe");
    assert!(
        finding(row(&record, "sick").unwrap(), "BudgetPaces").is_some(),
        "{record:#}"
    );
}

#[test]
fn the_gate_shuts_again_when_a_replacement_crashes() {
    let cluster = Cluster::with_operator();
    let node = &cluster.nodes[0];
    let script = format!(
        "test $NODE = {node} || {{ sleep 10; exit 1; }}; {}",
        exits_with(0)
    );
    cluster.start(1, [running(&script, deployment("app", 1))]);
    cluster.await_ready();
    let versions = cluster.watch_report(node);

    cluster.drain(node);
    let mut gates = Vec::new();
    eventually("the gate to open and shut", || {
        let is_open = |report: Value| condition(&report, "SafeToPowerOff") == Some("True");
        gates.extend(versions.try_iter().map(is_open));
        let has_shut = gates.windows(2).any(|pair| pair == [true, false]);
        has_shut.then_some(()).ok_or(format!("{gates:?}"))
    });
}
