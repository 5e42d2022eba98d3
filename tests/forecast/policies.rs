//! Admission policies. `tests/e2e/plugin/policies.rs` holds their evaluation against an API server.

use std::fs;

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason::*, Verdict};
use harness::objects::{
    Object, budget, deployment, job, namespace, object, pod, policy, policy_on, stateful_set,
    webhook,
};
use serde_json::{Value, json};

use crate::dump::{Dump, foreign, run_on};

const SECRET: &str = "hunter2-planted";
const NON_ROOT: &str = "object.spec.?securityContext.?runAsNonRoot.orValue(false)";
const OWN_IMAGES: &str = "object.spec.containers.all(c, c.image.startsWith('example.com/'))";

/// The policy comes last, as in a dump, so its fields are not known when the pods are read.
fn under(expression: &str, own: Value, of_binding: Value) -> Dump {
    let private = json!({"env": [{"name": "TOKEN", "value": SECRET}], "args": [SECRET]});
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.add(namespace("default").label("tier", "prod"));
    dump.run(deployment("web", 2).container(private), &["a", "b"]);
    for object in policy("rule", expression, own, of_binding) {
        dump.add(object);
    }
    dump
}

fn under_plain(expression: &str) -> Dump {
    under(expression, json!({}), json!({}))
}

/// A mutating webhook that is up, and sees every pod.
fn injector() -> Object {
    let mut injector = webhook("mesh", json!({}));
    injector.0["webhooks"][0]["clientConfig"] = json!({"url": "https://mesh.example"});
    injector.with(json!({"kind": "MutatingWebhookConfiguration"}))
}

fn registries(allowed: &str) -> Object {
    object("v1", "ConfigMap", "registries")
        .namespace("default")
        .with(json!({"data": {"allowed": allowed}}))
}

fn under_params(of_binding: Value) -> Dump {
    let mut binding = Object(json!({"paramRef": {"name": "registries", "namespace": "default"}}));
    binding = binding.with(of_binding);
    under(
        "object.spec.containers.all(c, c.image.startsWith(params.data.allowed))",
        json!({"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}}),
        binding.0,
    )
}

/// The verdict on node `a` of a snapshot, with any manifests laid over it.
fn verdict_of(saved: &Value, manifests: &[Object]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("with.json");
    let items = Vec::from_iter(manifests.iter().map(|each| &each.0));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    fs::write(&file, list.to_string()).unwrap();
    let mut args = vec!["forecast", "a", "-o", "json", "--complete"];
    if !manifests.is_empty() {
        args.extend(["--with", file.to_str().unwrap()]);
    }
    let output = run_on(&saved.to_string(), &args);
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["verdict"].take()
}

fn list_of(dump: &Dump) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": dump.items})
}

#[test]
fn a_refusal_is_told_in_the_policys_own_words() {
    let says = |validation: Value, words| {
        let validation = Object(json!({"expression": NON_ROOT})).with(validation).0;
        under("", json!({"validations": [validation]}), json!({}))
            .row("web-0")
            .is(Allowed, Stranded, Certain)
            .says(PolicyRefusesReplacement, "ValidatingAdmissionPolicy rule")
            .says(PolicyRefusesReplacement, words);
    };
    says(json!({}), "failed expression: object.spec.?securityContext");
    says(json!({"message": "Run as a user."}), ": Run as a user.");
    let computed = "'No root in ' + request.namespace";
    says(json!({"messageExpression": computed}), "No root in default");
    let leaking = "object.spec.containers[0].env[0].value";
    says(
        json!({"messageExpression": leaking, "message": "No."}),
        ": No.",
    );
}

#[test]
fn a_field_that_facts_drop_is_not_taken_for_absent() {
    for (expression, fate) in [
        ("object.spec.containers.all(c, !has(c.env))", Stranded),
        ("object.spec.containers.all(c, !has(c.args))", Stranded),
        ("object.spec.containers.all(c, !has(c.command))", Moves),
        (
            "object.spec.containers[0].env.exists(e, e.name == 'TOKEN')",
            Moves,
        ),
        (
            "object.spec.containers.all(c, c.imagePullPolicy == 'Always' || c.image == '')",
            Stranded,
        ),
        (OWN_IMAGES, Moves),
    ] {
        under_plain(expression)
            .row("web-0")
            .is(Allowed, fate, Certain);
    }
}

#[test]
fn what_cannot_be_evaluated_is_a_possible_harm_that_names_the_policy() {
    for expression in [
        "object.spec.containers[0].env[0].value != 'debug'",
        "!('--insecure' in object.spec.containers[0].args)",
        "authorizer.group('').resource('pods').check('create').allowed()",
        "namespaceObject.metadata.annotations.owner != ''",
        "!has(object.metadata.finalizers)",
    ] {
        let mut dump = under_plain(expression);
        dump.row("web-0").is(Allowed, Moves, Likely).says(
            PolicyNotEvaluated,
            "ValidatingAdmissionPolicy rule may refuse",
        );
        assert_eq!(dump.forecast().verdict, Verdict::Unknown, "{expression}");
        assert!(
            dump.text(&["forecast", "a"])
                .contains("ValidatingAdmissionPolicy rule")
        );

        dump.edit(
            "ValidatingAdmissionPolicyBinding",
            "rule",
            json!({"spec": {"validationActions": ["Warn"]}}),
        );
        assert_eq!(dump.forecast().verdict, Verdict::Safe, "{expression}");
    }
}

#[test]
fn a_possible_refusal_may_hold_a_budget_shut() {
    let mut dump = under_plain("object.spec.containers.all(c, c.env.all(e, e.value != ''))");
    let private = json!({"env": [{"name": "TOKEN", "value": SECRET}]});
    dump.run(deployment("api", 2).container(private), &["a", "a"]);
    dump.add(budget("api", 1));
    let gated = dump.command(&["forecast", "a", "--fail-on", "blocked"]);
    assert_eq!(gated.status.code(), Some(3), "{gated:?}");
}

#[test]
fn a_snapshot_keeps_what_the_policies_name_and_nothing_private() {
    let dump = under_plain(&format!(
        "{OWN_IMAGES} && object.spec.containers.all(c, !has(c.args) && c.env[0].value != '')"
    ));
    let saved = dump.snapshot();
    assert!(!saved.to_string().contains(SECRET));
    assert_eq!(verdict_of(&saved, &[]), "Disruptive");
    assert_eq!(verdict_of(&under_plain(OWN_IMAGES).snapshot(), &[]), "Safe");
    assert!(
        !under_plain(NON_ROOT)
            .snapshot()
            .to_string()
            .contains("example.com/app")
    );

    let mut without_policy = dump;
    without_policy.remove("ValidatingAdmissionPolicyBinding", "rule");
    let saved = without_policy.snapshot();
    assert!(!saved.to_string().contains("policyView"));
    let later = policy(
        "later",
        "object.spec.containers.all(c, !has(c.env))",
        json!({}),
        json!({}),
    );
    assert_eq!(verdict_of(&saved, &later), "Unknown");
    assert_eq!(verdict_of(&list_of(&without_policy), &later), "Disruptive");
}

#[test]
fn a_mended_template_passes_in_a_dump_and_in_its_snapshot() {
    let dump = under_plain(NON_ROOT);
    let fix = object("apps/v1", "Deployment", "web")
        .namespace("default")
        .spec(json!({"template": {"spec": {"securityContext": {"runAsNonRoot": true}}}}));
    for saved in [list_of(&dump), dump.snapshot()] {
        assert_eq!(verdict_of(&saved, &[]), "Disruptive");
        assert_eq!(verdict_of(&saved, std::slice::from_ref(&fix)), "Safe");
    }
}

#[test]
fn parameters_come_from_the_input_and_stay_in_a_snapshot() {
    let mut dump = under_params(json!({}));
    dump.row("web-0").is(Allowed, Moves, Likely).says(
        PolicyNotEvaluated,
        "ConfigMap default/registries, was not read",
    );

    dump.add(
        object("v1", "ConfigMap", "other")
            .namespace("default")
            .with(json!({"data": {"key": SECRET}})),
    );
    dump.row("web-0").is(Allowed, Stranded, Likely).says(
        PolicyRefusesReplacement,
        "finds no ConfigMap default/registries",
    );

    dump.add(
        registries("internal.example/")
            .annotation("copy", SECRET)
            .with(json!({"data": {"unread": SECRET}})),
    );
    let saved = dump.snapshot();
    assert!(!saved.to_string().contains(SECRET));
    for saved in [list_of(&dump), saved] {
        assert_eq!(verdict_of(&saved, &[]), "Disruptive");
        assert_eq!(verdict_of(&saved, &[registries("example.com/")]), "Safe");
    }
}

#[test]
fn the_policy_sees_what_a_webhook_did_to_the_running_pod() {
    let mut dump = under_plain(OWN_IMAGES);
    let containers = json!([
        {"name": "app", "image": "example.com/app:1"},
        {"name": "proxy", "image": "mesh.example/proxy:1"},
    ]);
    dump.edit("Pod", "web-0", json!({"spec": {"containers": containers}}));
    dump.add(injector());
    dump.row("web-0").is(Allowed, Stranded, Likely);
}

#[test]
fn a_running_pod_that_passes_does_not_vouch_for_its_template() {
    let mut dump = under_plain(NON_ROOT);
    let non_root = json!({"spec": {"securityContext": {"runAsNonRoot": true}}});
    dump.edit("Pod", "web-0", non_root);
    dump.row("web-0")
        .is(Allowed, Moves, Likely)
        .says(PolicyNotEvaluated, "differs from its template");
}

#[test]
fn a_binding_may_select_a_label_that_a_webhook_adds() {
    let meshed = json!({"objectSelector": {"matchLabels": {"mesh": "on"}}});
    let mut dump = under("false", json!({}), json!({"matchResources": meshed}));
    dump.edit(
        "Pod",
        "web-0",
        json!({"metadata": {"labels": {"mesh": "on"}}}),
    );
    dump.row("web-0").is(Allowed, Moves, Certain);
    dump.add(injector());
    dump.row("web-0")
        .says(PolicyNotEvaluated, "selects by a label");
}

#[test]
fn every_kind_of_controller_meets_the_policy() {
    let mut dump = under_plain(NON_ROOT);
    dump.run(stateful_set("db", 2), &["a", "b"]);
    dump.run(job("report"), &["a"]);
    let set = foreign("core.strimzi.io/v1beta2", "StrimziPodSet", "brokers");
    dump.add(pod("brokers-0").owned_by(&set).on("a"));
    for pod in ["db-0", "report-0", "brokers-0"] {
        dump.row(pod).says(PolicyRefusesReplacement, "rule");
    }
}

#[test]
fn each_request_of_a_drain_is_put_to_the_policies() {
    let on = |operation, resource| under("false", policy_on(operation, resource), json!({}));
    on("CREATE", "pods/eviction")
        .row("web-0")
        .is(Blocked, Moves, Certain);
    on("CREATE", "pods/binding")
        .row("web-0")
        .is(Allowed, Stranded, Certain)
        .says(PolicyRefusesReplacement, "stays Pending");
    on("DELETE", "pods")
        .row("web-0")
        .is(Hangs, Moves, Certain)
        .says(PolicyRefusesDeletion, "stays Terminating");
    assert_eq!(
        on("UPDATE", "nodes").forecast().findings[0].reason,
        CordonRefused
    );
    assert_eq!(on("CREATE", "services").forecast().verdict, Verdict::Safe);
}

#[test]
fn a_policy_that_goes_by_the_user_is_sure_only_of_kubernetes_own() {
    let only_admins = "'admins' in request.userInfo.groups";
    under(only_admins, policy_on("CREATE", "pods/eviction"), json!({}))
        .row("web-0")
        .is(Allowed, Moves, Likely)
        .says(PolicyNotEvaluated, "depends on who asks");
    under_plain(only_admins)
        .row("web-0")
        .is(Allowed, Stranded, Certain);

    let mut dump = under_plain("'system:serviceaccounts:kube-system' in request.userInfo.groups");
    dump.row("web-0").is(Allowed, Moves, Likely);
    dump.add(object("v1", "ServiceAccount", "replicaset-controller").namespace("kube-system"));
    dump.row("web-0").is(Allowed, Moves, Certain);
}

#[test]
fn a_mutating_policy_that_matches_is_a_possible_harm() {
    for (tier, verdict) in [("prod", Verdict::Unknown), ("test", Verdict::Safe)] {
        let selector = json!({"namespaceSelector": {"matchLabels": {"tier": tier}}});
        let mut dump = under("true", json!({}), json!({"matchResources": selector}));
        for item in &mut dump.items {
            item["kind"] = item["kind"]
                .as_str()
                .unwrap()
                .replace("Validating", "Mutating")
                .into();
        }
        assert_eq!(dump.forecast().verdict, verdict);
        let text = dump.text(&["forecast", "a"]);
        assert_eq!(
            text.contains("MutatingAdmissionPolicy rule may change"),
            tier == "prod"
        );
    }
}

#[test]
fn the_guard_is_left_out() {
    let notice =
        json!({"paramKind": {"apiVersion": "drainsight.io/v1alpha1", "kind": "DrainNotice"}});
    let own = Object(policy_on("CREATE", "pods/eviction")).with(notice).0;
    let dump = under("false", own, json!({"paramRef": {"name": "cluster"}}));
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
}

#[test]
fn check_holds_a_manifest_against_a_policy_beside_it() {
    let verdict = |workload: Object| {
        let [policy, binding] = policy("rule", NON_ROOT, json!({}), json!({}));
        let items = [workload.0, budget("web", 1).0, policy.0, binding.0];
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        let output = run_on(&list.to_string(), &["check", "-o", "json"]);
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["verdict"].take()
    };
    assert_ne!(verdict(deployment("web", 2)), "Safe");
    let non_root = json!({"securityContext": {"runAsNonRoot": true}});
    assert_eq!(verdict(deployment("web", 2).pod_spec(non_root)), "Safe");
}
