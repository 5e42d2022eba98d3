//! Webhooks that are up and are asked about evictions, with a rule and without one.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason::*, Verdict};
use harness::objects::{budget, deployment, object, pod, service, stateful_set, webhook};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::dump::{Dump, Row, foreign};

fn on(resource: &str) -> Value {
    json!({"failurePolicy": "Ignore", "rules": [{
        "operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": [resource],
    }]})
}

/// `web` runs on `a` and `b`, and the webhook on `c`.
fn under(name: &str, fields: Value) -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b", "c"]);
    dump.run(deployment("web", 2), &["a", "b"]);
    dump.run(deployment(name, 1), &["c"]);
    dump.add(service(name));
    dump.add(webhook(name, fields));
    dump
}

fn make_unready(dump: &mut Dump, pod: &str) {
    let status = json!({"conditions": [{"type": "Ready", "status": "False"}]});
    dump.edit("Pod", pod, json!({"status": status}));
}

#[test]
fn a_webhook_without_a_rule_may_deny_what_it_is_asked_while_it_is_up() {
    let mut dump = under("warden", on("pods/eviction"));
    dump.row("web-0")
        .is(Allowed, Moves, Likely)
        .says(EvictionMayBeDenied, "warden.example.com");
    assert_eq!(dump.verdict(), Verdict::Unknown);
    let gate = dump.command(&["forecast", "a", "--fail-on", "blocked"]);
    assert_eq!(gate.status.code(), Some(3));

    let file = NamedTempFile::new().unwrap();
    let rules = "rules: [{webhook: {name: warden}, interceptsEviction: Never}]";
    std::fs::write(&file, rules).unwrap();
    let described = dump.forecasts(&["a", "--rules", file.path().to_str().unwrap()]);
    assert_eq!(described[0].verdict, Verdict::Safe);

    make_unready(&mut dump, "warden-0");
    assert_eq!(dump.verdict(), Verdict::Safe);
}

#[test]
fn a_webhook_counts_only_for_the_evictions_that_it_selects() {
    let namespace = |name| json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
    let url = json!({"url": "https://warden.example.com"});
    for (field, value, expected) in [
        ("namespaceSelector", namespace("default"), Verdict::Unknown),
        ("namespaceSelector", namespace("other"), Verdict::Safe),
        (
            "objectSelector",
            json!({"matchLabels": {"app": "web"}}),
            Verdict::Safe,
        ),
        ("clientConfig", url, Verdict::Unknown),
    ] {
        let mut fields = on("pods/eviction");
        fields[field] = value;
        assert_eq!(under("warden", fields).verdict(), expected, "{field}");
    }
}

#[test]
fn policy_engines_that_see_every_request_are_no_noise() {
    for (name, resource, expected) in [
        ("gatekeeper", "pods/eviction", Verdict::Safe),
        ("kyverno", "*/*", Verdict::Safe),
        ("kyverno", "pods/eviction", Verdict::Unknown),
        ("virt-api", "pods/eviction", Verdict::Safe),
        ("drain-cleaner", "pods/eviction", Verdict::Safe),
        ("rollout-operator", "pods/eviction", Verdict::Safe),
        ("vpodeviction.kb.io", "pods/eviction", Verdict::Safe),
    ] {
        let dump = under(name, on(resource));
        assert_eq!(dump.forecast().verdict, expected, "{name} {resource}");
    }
}

#[test]
fn the_drain_cleaners_denial_stops_only_a_drainer_that_does_not_ask_again() {
    let mut dump = under("drain-cleaner", on("pods/eviction"));
    let set = foreign("core.strimzi.io/v1beta2", "StrimziPodSet", "bus");
    for (name, node) in [("p", "a"), ("q", "b")] {
        dump.add(
            pod(name)
                .label("strimzi.io/kind", "Kafka")
                .on(node)
                .owned_by(&set),
        );
    }
    dump.row("p")
        .is(Blocked, Moves, Likely)
        .says(EvictionDenied, "kubectl does not keep asking");
    for drainer in ["cluster-api", "kured"] {
        Row::of(&dump.forecasts(&["a", "--drainer", drainer])[0], "p").is(Waits, Moves, Likely);
    }
    for (value, expected) in [("true", Verdict::Blocked), ("false", Verdict::Safe)] {
        let mut dump = dump.clone();
        let env = json!([{"name": "STRIMZI_DENY_EVICTION", "value": value}]);
        dump.edit(
            "Pod",
            "drain-cleaner-0",
            json!({
                "metadata": {"labels": {"app.kubernetes.io/name": "strimzi-drain-cleaner"}},
                "spec": {"containers": [{"name": "main", "env": env}]},
            }),
        );
        assert_eq!(dump.verdict(), expected);
    }

    let connect = json!({"metadata": {"labels": {"strimzi.io/kind": "KafkaConnect"}}});
    dump.edit("Pod", "p", connect);
    assert_eq!(dump.verdict(), Verdict::Safe);
    dump.add(budget("p", 0));
    dump.row("p")
        .is(Blocked, Moves, Likely)
        .says(BudgetNeverOpens, "only Kafka and ZooKeeper");
}

#[test]
fn a_zone_aware_budget_holds_a_pod_while_another_zone_is_down() {
    let mut dump = under("rollout-operator", on("pods/eviction"));
    for (zone, nodes) in [("east", ["a", "c"]), ("west", ["b", "b"])] {
        let labels = json!({"name": zone, "rollout-group": "ingester"});
        let set = stateful_set(zone, 2).pod_fields(json!({"metadata": {"labels": labels}}));
        dump.run(set, &nodes);
    }
    assert_eq!(dump.verdict(), Verdict::Unknown);
    let mut manifests = dump.clone();
    manifests
        .items
        .retain(|item| !matches!(item["kind"].as_str(), Some("Node" | "Pod" | "ReplicaSet")));
    assert_eq!(manifests.json(&["check"])["complete"], true);
    let kind = "ZoneAwarePodDisruptionBudget";
    let selecting = |group| json!({"selector": {"matchLabels": {"rollout-group": group}}});
    let zones = object("rollout-operator.grafana.com/v1", kind, "zones").namespace("default");
    dump.add(
        zones
            .spec(selecting("ingester"))
            .spec(json!({"maxUnavailable": 1})),
    );
    assert_eq!(dump.verdict(), Verdict::Safe);
    Row::of(&dump.forecasts(&["a", "b"])[1], "west-0").lacks(EvictionMayBeDenied);
    let mut pinned = dump.clone();
    let on_a = json!({"nodeSelector": {"kubernetes.io/hostname": "a"}});
    pinned.edit(
        "StatefulSet",
        "east",
        json!({"spec": {"template": {"spec": on_a}}}),
    );
    pinned.edit("Pod", "east-0", json!({"spec": on_a}));
    Row::of(&pinned.forecasts(&["a", "b"])[1], "west-0").says(EvictionMayBeDenied, "east-0");
    make_unready(&mut dump, "west-1");
    dump.row("east-0").says(EvictionDenied, "west-1");
    assert_eq!(dump.verdict(), Verdict::Blocked);
    dump.edit(kind, "zones", json!({"spec": selecting("other")}));
    assert_eq!(dump.verdict(), Verdict::Safe);
}

#[test]
fn openkruise_denies_a_pod_whose_own_budget_is_spent() {
    let mut dump = under("vpodeviction.kb.io", on("pods/eviction"));
    let annotations = json!({"kruise.io/related-pub": "web"});
    dump.edit(
        "Pod",
        "web-0",
        json!({"metadata": {"annotations": annotations}}),
    );
    assert_eq!(dump.verdict(), Verdict::Unknown);
    let kind = "PodUnavailableBudget";
    dump.add(object("policy.kruise.io/v1alpha1", kind, "web").namespace("default"));
    for (allowed, expected) in [(0, Verdict::Blocked), (1, Verdict::Safe)] {
        let status = json!({"desiredAvailable": 1, "unavailableAllowed": allowed});
        dump.edit(kind, "web", json!({"status": status}));
        assert_eq!(dump.verdict(), expected);
    }
    Row::of(&dump.forecasts(&["a", "b"])[0], "web-0").says(EvictionMayBeDenied, "403");
}
