//! What goes down with the drained pods: Services, aggregated APIs and majorities.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason::*, Verdict};
use harness::objects::{budget, daemon_set, deployment, service, stateful_set};
use serde_json::{Value, json};

use crate::dump::{Dump, Row};
use crate::recorded::Recording;

#[test]
fn dns_and_load_balancers_come_before_a_workload_that_nothing_depends_on() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    for name in ["alone", "api", "edge"] {
        dump.run(deployment(name, 1), &["a"]);
    }
    dump.run(deployment("kube-dns", 1).namespace("kube-system"), &["a"]);
    dump.add(service("api"));
    dump.add(service("edge").spec(json!({"type": "LoadBalancer"})));
    dump.add(service("kube-dns").namespace("kube-system"));

    let status = dump.forecast();
    let rows = status.pods.iter();
    assert_eq!(
        Vec::from_iter(rows.map(|row| (row.name.as_str(), row.findings[0].reason))),
        [
            ("kube-dns-0", ClusterDnsDown),
            ("edge-0", LoadBalancerDown),
            ("api-0", ServiceDown),
            ("alone-0", NoReadyReplica),
        ]
    );
}

#[test]
fn an_aggregated_api_is_named() {
    Dump::of_incident("metrics_api")
        .row("metrics-7c9d-p0")
        .says(AggregatedApiDown, "v1beta1.metrics.k8s.io");
}

#[test]
fn peers_that_the_service_does_not_select_keep_nothing_up() {
    let behind = |selector: Value| {
        let mut dump = Recording::named("blue_green_rollout").dump;
        for item in dump.items.iter_mut().filter(|item| item["kind"] == "Pod") {
            item["metadata"]["labels"]["tier"] = json!("web");
        }
        let mut active = service("active");
        active.0["spec"]["selector"] = selector;
        dump.add(active);
        dump
    };
    behind(json!({"rollouts-pod-template-hash": "blue"}))
        .row("web-blue-cgc5j")
        .says(ServiceDown, "default/active loses its last endpoint");
    let canary = behind(json!({"tier": "web"}));
    assert_eq!(canary.forecast().verdict, Verdict::Safe);
}

#[test]
fn a_service_for_one_replica_or_for_each_node_is_no_outage() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(stateful_set("db", 2), &["a", "b"]);
    let name = json!({"statefulset.kubernetes.io/pod-name": "db-0"});
    dump.edit("Pod", "db-0", json!({"metadata": {"labels": name}}));
    dump.add(service("db").spec(json!({"selector": name})));
    dump.run(daemon_set("agent"), &["a"]);
    dump.add(service("agent").spec(json!({"clusterIP": "None"})));
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
}

#[test]
fn daemon_set_pods_go_down_with_their_nodes() {
    let mut dump = Dump::with_nodes(&["a", "b", "c"]);
    dump.run(daemon_set("edge"), &["a", "b"]);
    dump.add(service("edge"));
    assert_eq!(dump.forecast().verdict, Verdict::Safe);

    let together = dump.forecasts(&["a", "b"]).remove(0);
    assert_eq!(together.verdict, Verdict::Disruptive);
    Row::of(&together, "edge-0")
        .is(Skipped, Stays, Certain)
        .says(ServiceDown, "when the drained nodes go down");
}

#[test]
fn a_local_traffic_policy_is_said_and_is_no_outage() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("edge", 2), &["a", "b"]);
    let local = json!({"type": "LoadBalancer", "externalTrafficPolicy": "Local"});
    dump.add(service("edge").spec(local));
    dump.row("edge-0").says(LocalTrafficPolicy, "default/edge");
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
}

#[test]
fn etcd_spares_one_member_of_three_unless_one_is_down_already() {
    let mut dump = Dump::of_incident("etcd_one_already_down");
    assert_eq!(dump.forecast().verdict, Verdict::Blocked);
    dump.row("etcd-a").says(QuorumLost, "Already down: etcd-c");
    let plan = dump.json(&["plan"]);
    let held = plan["needsAction"].as_array().unwrap().iter();
    let held = Vec::from_iter(held.map(|node| node["name"].as_str().unwrap()));
    assert!(held.contains(&"a") && held.contains(&"b"), "{plan:#}");

    let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    dump.edit("Node", "c", ready.clone());
    dump.edit("Pod", "etcd-c", ready);
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
    Row::of(&dump.forecasts(&["a", "b"])[0], "etcd-a").says(QuorumLost, "1 of its 3 members");
}

#[test]
fn etcd_outside_a_pod_is_known_by_the_nodes_role() {
    let mut dump = Dump::with_nodes(&["a", "b", "c"]);
    let role = json!({"metadata": {"labels": {"node-role.kubernetes.io/etcd": "true"}}});
    for node in ["a", "b", "c"] {
        dump.edit("Node", node, role.clone());
    }
    dump.run(deployment("web", 1), &["c"]);
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
    for status in dump.forecasts(&["a", "b"]) {
        assert_eq!(status.verdict, Verdict::Blocked);
        assert_eq!(status.findings[0].reason, QuorumLost);
    }
}

#[test]
fn a_stateful_set_loses_its_majority_unless_a_budget_paces_it() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(stateful_set("queue", 3), &["a", "a", "b"]);
    dump.row("queue-0").says(MajorityLost, "queue");
    dump.add(budget("queue", 1));
    assert!(!dump.row("queue-0").has(MajorityLost));
}
