//! The guard, fed by the operator's real pods.

use harness::objects::pod;
use harness::process::{Finished, Run};
use harness::wait::eventually;
use serde_json::json;

use crate::cluster::{Cluster, NAMESPACE, exits_with, running};

/// A cluster whose guard knows of a bare pod on the first node. Both replicas are on the second.
fn guarding_a_bare_pod(mode: &str) -> Cluster {
    let cluster = Cluster::take();
    let hostname = json!({"kubernetes.io/hostname": cluster.nodes[1]});
    cluster.install(json!({"nodeSelector": hostname, "guard": {"mode": mode}}));
    cluster.start(1, [running(&exits_with(0), pod("bare"))]);
    cluster.await_ready();
    eventually("the guard to know the pod", || {
        let said = dry_run(&cluster, &cluster.nodes[0]).stderr;
        let knows = said.contains("Lossy.") && said.contains("loses it for good");
        knows.then_some(()).ok_or(said)
    });
    cluster
}

fn dry_run(cluster: &Cluster, node: &str) -> Finished {
    let mut drain = cluster.drain_command(node, "3m");
    drain.arg("--dry-run=server").finish()
}

#[test]
fn a_drain_prints_the_verdict_and_goes_on() {
    let cluster = guarding_a_bare_pod("Warn");
    let [node, operators, _] = &cluster.nodes;
    let said = dry_run(&cluster, operators);
    assert!(!said.stderr.contains("drainsight-cordon"), "{said:?}");

    let said = cluster.drain_command(node, "3m").finish();
    assert_eq!(said.code, Some(0), "{said:?}");
    for words in [
        format!("Lossy. Pod {NAMESPACE}/bare"),
        format!("kubectl drainsight forecast {node}"),
    ] {
        assert!(said.stderr.contains(&words), "{said:?}");
    }
    assert!(cluster.get(&format!("pod bare -n {NAMESPACE}")).is_null());
}

#[test]
fn deny_keeps_the_pod_running_until_it_is_released() {
    let cluster = guarding_a_bare_pod("Deny");
    let (node, bare) = (&cluster.nodes[0], format!("pod -n {NAMESPACE} bare"));
    let release = format!("annotate {bare} --overwrite drainsight.io/disposable=true");
    let said = cluster.drain_command(node, "3m").fail();
    assert!(said.contains(&release), "{said}");
    let pod = cluster.get(&bare);
    assert_eq!(pod["status"]["phase"], "Running");
    assert!(pod["metadata"]["deletionTimestamp"].is_null());

    cluster.kubectl(&release);
    eventually("the drain to pass", || {
        let run = cluster.drain_command(node, "3m").finish();
        (run.code == Some(0)).then_some(()).ok_or(run.stderr)
    });
    assert!(cluster.get(&bare).is_null());
}
