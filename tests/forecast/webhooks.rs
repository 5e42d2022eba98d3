//! What is said of a webhook that is down or goes down. The recordings show what really happens.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason::*, Verdict};
use harness::objects::{deployment, namespace, pod, service, webhook};
use serde_json::{Value, json};

use crate::dump::Dump;
use crate::recorded::Recording;

/// `web` runs on both nodes, and the webhook's Service has no pod.
fn under_dead_webhook(fields: Value) -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("web", 2), &["a", "b"]);
    dump.add(service("policy"));
    dump.add(webhook("policy", fields));
    dump
}

fn on(operation: &str, resource: &str) -> Value {
    json!({"rules": [{
        "operations": [operation], "apiGroups": [""], "apiVersions": ["v1"], "resources": [resource],
    }]})
}

#[test]
fn a_recorded_refusal_names_the_webhook_and_the_request() {
    for (name, reason, words) in [
        (
            "webhook_already_down",
            WebhookRefusesReplacement,
            "policy.lab.example fails closed, and its Service system/policy already has no Ready pod",
        ),
        ("webhook_is_stranded", WebhookDown, "refuses every request"),
        (
            "webhook_refuses_its_own_replacement",
            WebhookRefusesReplacement,
            "its own replacement",
        ),
        (
            "webhook_spares_its_namespace",
            WebhookDelays,
            "No replacement starts while it is down",
        ),
        (
            "webhook_on_evictions_is_down",
            WebhookRefusesEviction,
            "refuses the eviction",
        ),
        (
            "webhook_on_deletions_is_down",
            WebhookRefusesDeletion,
            "stays Terminating",
        ),
        (
            "webhook_on_bindings_is_down",
            WebhookRefusesReplacement,
            "binding",
        ),
        (
            "webhook_on_budget_status_is_down",
            WebhookRefusesEviction,
            "the pod's budget",
        ),
        (
            "webhook_on_claims_is_down",
            WebhookRefusesReplacement,
            "new claim",
        ),
        (
            "webhook_on_deletions_stops_preemption",
            WebhookRefusesReplacement,
            "preempted",
        ),
        (
            "webhook_on_updates_holds_a_job",
            WebhookRefusesDeletion,
            "finalizer",
        ),
    ] {
        Recording::named(name).assert_says(reason, words);
    }
}

#[test]
fn a_webhook_that_stays_up_or_is_not_called_leaves_a_drain_safe() {
    for name in [
        "webhook_down_but_fails_open",
        "services_keep_an_endpoint",
        "webhook_for_cluster_scope_is_down",
        "webhook_is_paced_by_its_budget",
        "webhook_keeps_a_replica",
        "webhook_on_evictions_selects_by_label",
        "webhook_on_workloads_is_down",
        "webhook_runs_as_a_daemonset",
        "webhook_on_other_kinds_is_down",
    ] {
        let status = Recording::named(name).dump.forecast();
        assert_eq!(status.verdict, Verdict::Safe, "{name}");
        assert!(
            status.pods.iter().all(|row| row.confidence == Certain),
            "{name}"
        );
    }
}

#[test]
fn a_dead_webhook_on_nodes_refuses_the_cordon_unless_that_is_done() {
    let mut dump = under_dead_webhook(on("UPDATE", "nodes"));
    // kubectl prints the error, and evicts all the same.
    dump.row("web-0")
        .is(Allowed, Moves, Likely)
        .says(HarmPossible, "may land on this node again");
    assert_eq!(dump.forecast().findings[0].reason, CordonRefused);
    dump.edit("Node", "a", json!({"spec": {"unschedulable": true}}));
    dump.row("web-0").is(Allowed, Moves, Certain);
}

#[test]
fn a_dead_webhook_refuses_only_what_its_conditions_match() {
    let row = |expression: &str| {
        let condition = json!({"name": "opted-in", "expression": expression});
        under_dead_webhook(json!({"matchConditions": [condition]})).row("web-0")
    };
    row("object.metadata.labels.app == 'web'").is(Allowed, Stranded, Certain);
    row("!request.userInfo.username.startsWith('system:node:')").is(Allowed, Stranded, Certain);
    row("has(object.metadata.annotations)").is(Allowed, Moves, Certain);
    row("object.spec.containers.exists(c, c.image.startsWith('other'))")
        .is(Allowed, Moves, Certain);
    row("authorizer.path('/healthz').check('get').allowed()")
        .is(Allowed, Stranded, Likely)
        .says(WebhookRefusesReplacement, "condition opted-in");
}

#[test]
fn a_condition_that_fails_refuses_even_while_its_webhook_is_up() {
    let condition =
        json!({"name": "opted-in", "expression": "object.metadata.annotations.x == 'y'"});
    for (policy, fate) in [("Fail", Stranded), ("Ignore", Moves)] {
        let fields = json!({"matchConditions": [condition], "failurePolicy": policy});
        let mut dump = under_dead_webhook(fields);
        dump.add(pod("policy").on("b"));
        dump.row("web-0").is(Allowed, fate, Certain);
    }
}

#[test]
fn a_pod_that_is_published_before_it_is_ready_may_answer() {
    let mut dump = under_dead_webhook(json!({}));
    let unready = json!({"status": {"phase": "Running"}});
    dump.add(pod("policy").on("b").with(unready));
    dump.row("web-0").is(Allowed, Stranded, Certain);
    let publishes = json!({"spec": {"publishNotReadyAddresses": true}});
    dump.edit("Service", "policy", publishes);
    dump.row("web-0").is(Allowed, Stranded, Likely);
}

#[test]
fn a_namespace_that_was_not_read_is_taken_to_be_selected() {
    let selector = json!({"matchLabels": {"mesh": "on"}});
    let mut dump = under_dead_webhook(json!({"namespaceSelector": selector}));
    dump.row("web-0").is(Allowed, Stranded, Likely);
    dump.add(namespace("default"));
    dump.row("web-0").is(Allowed, Moves, Certain);
}

#[test]
fn a_dump_without_services_does_not_show_whether_a_webhook_is_down() {
    let mut dump = under_dead_webhook(json!({}));
    dump.remove("Service", "policy");
    dump.row("web-0")
        .is(Allowed, Moves, Likely)
        .says(DataMissing, "Service");
    assert_eq!(dump.forecast().verdict, Verdict::Unknown);
    dump.add(service("other"));
    dump.row("web-0")
        .is(Allowed, Stranded, Certain)
        .says(WebhookRefusesReplacement, "default/policy does not exist");
}

#[test]
fn a_webhook_that_goes_down_is_named_by_its_failure_policy() {
    for (policy, said, unsaid) in [
        ("Fail", WebhookDown, FailOpenWebhookDown),
        ("Ignore", FailOpenWebhookDown, WebhookDown),
    ] {
        let mut dump = Dump::with_nodes(&["a", "b"]);
        dump.run(deployment("policy", 1), &["a"]);
        dump.add(service("policy"));
        let mut fields = on("CREATE", "configmaps");
        fields["failurePolicy"] = json!(policy);
        dump.add(webhook("policy", fields));
        let row = dump.row("policy-0").says(said, "policy.example.com");
        assert!(!row.has(unsaid), "{row:#?}");
    }
}

#[test]
fn an_injector_that_fails_open_puts_its_clients_at_risk() {
    Dump::of_incident("injector_fails_open")
        .row("billing-7c9d-p0")
        .is(Allowed, Moves, Likely)
        .says(InjectionMissed, "may start without container");
}
