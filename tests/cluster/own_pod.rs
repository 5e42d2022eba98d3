//! The operator's own pods: evicted, upgraded and uninstalled.

use harness::api::{condition, name_of};
use harness::chart::chart;
use harness::objects::{deployment, pod};
use harness::process::Run;
use harness::reports::{gaps, phase, row, verdict};
use harness::wait::eventually;
use serde_json::{Value, json};

use crate::cluster::{Cluster, NAMESPACE, exits_with, running};

/// The pod that holds the Lease.
fn leader(cluster: &Cluster) -> Value {
    eventually("a leader", || {
        let lease = cluster.get("lease drainsight -n drainsight");
        let mut pods = cluster.list("pods -n drainsight").into_iter();
        pods.find(|pod| lease["spec"]["holderIdentity"] == name_of(pod))
            .ok_or(lease)
    })
}

/// Drains the leader's node, with a bare pod on it, and returns the finished record.
fn drain_the_leaders_node(values: Value) -> Value {
    let mut cluster = Cluster::take();
    cluster.install(values);
    let before = leader(&cluster);
    let node = before["spec"]["nodeName"].as_str().unwrap();
    cluster.nodes.sort_by_key(|name| name != node);
    cluster.start(1, [running(&exits_with(0), pod("bare"))]);
    cluster.await_ready();

    cluster.drain(node);
    let record = cluster.await_power_off(node);
    assert_ne!(leader(&cluster)["spec"]["nodeName"], node);
    assert_eq!(verdict(&record), "Lossy", "{record:#}");
    assert_eq!(row(&record, "bare").unwrap()["observedFate"], "Lost");
    // The gate does not wait for the replacement of a disposable pod.
    cluster.await_report(node, "told of the leader's replacement", |report| {
        row(report, name_of(&before)).is_some_and(|row| row["outcome"] == "Replaced")
    })
}

#[test]
fn one_replica_records_the_drain_of_its_own_node_and_says_when_it_was_away() {
    let record = drain_the_leaders_node(json!({"replicaCount": 1}));
    assert!(!gaps(&record, "History").is_empty(), "{record:#}");
}

#[test]
fn a_standby_takes_over_with_no_gap() {
    let record = drain_the_leaders_node(json!({}));
    assert!(gaps(&record, "History").is_empty(), "{record:#}");
}

#[test]
fn an_upgrade_in_the_middle_of_a_drain_keeps_the_record() {
    let cluster = Cluster::take();
    let node = &cluster.nodes[0];
    let elsewhere = json!({"kubernetes.io/hostname": cluster.nodes[1]});
    let values = json!({"nodeSelector": elsewhere, "rescue": {"enabled": true}});
    cluster.install(values);
    let workloads = [pod("bare"), deployment("web", 1)];
    cluster.start(
        2,
        workloads.map(|workload| running(&exits_with(0), workload)),
    );
    cluster.await_ready();
    cluster.kubectl(&format!("cordon {node}"));
    let before = cluster.await_report(node, "current", |report| {
        verdict(report) == "Lossy" && condition(report, "Current") == Some("True")
    });

    let old_pods = cluster.list("pods -n drainsight");
    let upgrade = "upgrade drainsight --wait --reuse-values --set=podLabels.upgraded=yes";
    cluster.helm(upgrade).arg(chart()).succeed();
    for pod in old_pods.iter().map(name_of) {
        cluster.kubectl(&format!("wait -n drainsight --for=delete pod/{pod}"));
    }
    cluster.drain(node);
    let after = cluster.await_power_off(node);
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(row(&after, "web").unwrap()["outcome"], "Replaced");
    let manifest = cluster.plugin(&format!("restore {NAMESPACE}/bare"));
    assert!(manifest.contains("name: bare"), "{manifest}");
}

#[test]
fn uninstalling_leaves_the_records_and_no_rights() {
    let cluster = Cluster::with_operator();
    let node = &cluster.nodes[0];
    cluster.kubectl(&format!("cordon {node}"));
    cluster.await_report(node, "written", |report| !phase(report).is_empty());
    let pod = leader(&cluster);
    let metrics = format!(
        "/api/v1/namespaces/drainsight/pods/{}:8080/proxy/metrics",
        name_of(&pod)
    );
    assert!(
        cluster
            .kubectl(&format!("get --raw {metrics}"))
            .contains("drainsight_leader 1")
    );
    assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0);

    cluster.helm("uninstall drainsight --wait").succeed();
    eventually("everything of the release to go", || {
        let kinds = "all,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,\
                     validatingadmissionpolicies,validatingadmissionpolicybindings";
        let left = cluster.list(&format!(
            "{kinds} -n drainsight -l app.kubernetes.io/name=drainsight"
        ));
        left.is_empty().then_some(()).ok_or(json!(left))
    });
    assert!(cluster.plugin(&format!("show {node}")).contains(node));
}

#[test]
fn as_process_1_it_stops_on_sigterm_and_gives_up_the_lease() {
    let cluster = Cluster::with_operator();
    leader(&cluster);
    cluster.kubectl("scale -n drainsight deployment/drainsight --replicas=0");
    eventually("both pods to go", || {
        let left = cluster.list("pods -n drainsight").len();
        (left == 0).then_some(()).ok_or(left)
    });
    let lease = cluster.get("lease drainsight -n drainsight");
    assert_eq!(
        lease["spec"]["holderIdentity"].as_str().unwrap_or_default(),
        ""
    );
}
