//! A live `forecast`: what only the API server knows reaches the fate and the verdict.

use std::fs;

use harness::net::Port;
use harness::objects::{Object, budget, deployment, namespace, object, pod, stateful_set, webhook};
use harness::plane::Plane;
use harness::process::Run;
use harness::wait::{eventually, until};
use serde_json::{Value, json};

use super::{SECRET, answer, plugin};

fn status(plane: &Plane, words: &str) -> Value {
    let status = answer(plane, &format!("forecast {words}"))["items"][0]["status"].take();
    assert!(!status.to_string().contains(SECRET), "{status:#}");
    status
}

/// Each pod's eviction and fate, sorted.
fn results(status: &Value) -> Vec<String> {
    let pods = status["pods"].as_array().unwrap().iter();
    let result = |pod: &Value| format!("{} {}", pod["eviction"], pod["fate"]).replace('"', "");
    let mut results: Vec<_> = pods.map(result).collect();
    results.sort();
    results
}

#[track_caller]
fn assert_finding(status: &Value, reason: &str, words: &str) {
    let pods = status["pods"].as_array().unwrap().iter();
    let mut findings = pods.flat_map(|pod| pod["findings"].as_array().unwrap());
    let is_it = |f: &Value| f["reason"] == reason && f["message"].as_str().unwrap().contains(words);
    assert!(findings.any(is_it), "{reason}: {words} in {status:#}");
}

/// Two replicas on a node of the workload's name, under a budget that lets one go at a time.
fn run(plane: &Plane, name: &str, workload: Object) {
    plane.add_nodes(&[name]);
    plane.create(namespace(name));
    plane.create(workload.namespace(name).on(name));
    plane.create(budget(name, 1).namespace(name));
    let path = format!("/apis/policy/v1/namespaces/{name}/poddisruptionbudgets/{name}");
    plane.await_object(&path, "open", |budget| {
        budget["status"]["currentHealthy"] == 2 && budget["status"]["disruptionsAllowed"] == 1
    });
}

fn a_policy_refuses(plane: &Plane) {
    let private = json!({"env": [{"name": "TOKEN", "value": SECRET}]});
    run(
        plane,
        "web",
        deployment("web", 2).container(private.clone()),
    );
    // Policies are served from 1.30 on.
    if plane.minor_version() < 30 {
        return;
    }
    let group = "admissionregistration.k8s.io/v1";
    plane.create(object(group, "ValidatingAdmissionPolicy", "no-tokens").spec(json!({
        "matchConstraints": {"resourceRules": [{
            "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"],
        }]},
        "validations": [{
            "expression": "object.spec.containers.all(c, !has(c.env) || c.env[0].value == 'public')",
            "messageExpression": "'move ' + object.spec.containers[0].env[0].value + ' to a Secret'",
        }],
    })));
    let binding = json!({"policyName": "no-tokens", "validationActions": ["Deny"]});
    plane.create(object(group, "ValidatingAdmissionPolicyBinding", "no-tokens").spec(binding));
    let probe = pod("probe").container(private).0.to_string();
    let create = ["create", "--dry-run=server", "-f", "-"];
    until(
        "the policy to take effect",
        || plane.kubectl_command(&create).input(&probe).finish().stderr,
        |said| said.contains(SECRET),
    );

    // No forecast holds an environment value, so only the server can evaluate this policy.
    let public = json!({"env": [{"name": "MODE", "value": "public"}]});
    run(plane, "open", deployment("open", 2).container(public));
    for node in ["web", "open"] {
        let unasked = status(plane, &format!("{node} --server-dry-run=false"));
        assert_finding(&unasked, "PolicyNotEvaluated", "no-tokens");
    }
    assert_eq!(status(plane, "open")["verdict"], "Safe");
    let asked = status(plane, "web");
    assert_eq!(asked["verdict"], "Blocked", "{asked:#}");
    assert_eq!(results(&asked), ["Allowed Stranded", "Blocked Stranded"]);
    assert_finding(&asked, "AdmissionRejected", "move [hidden] to a Secret");
    assert_finding(&asked, "BudgetDeadlock", "");
    let gated = plugin(plane, "forecast web --server-dry-run --fail-on blocked").finish();
    assert_eq!(gated.code, Some(3), "{gated:?}");
    assert!(gated.stdout.contains("no-tokens") && !format!("{gated:?}").contains(SECRET));
}

fn the_old_pod_frees_its_quota(plane: &Plane) {
    run(plane, "full", deployment("full", 2).cpu("100m"));
    let hard = json!({"hard": {"pods": "2", "requests.cpu": "200m"}});
    plane.create(
        object("v1", "ResourceQuota", "all")
            .namespace("full")
            .spec(hard),
    );
    let path = "/api/v1/namespaces/full/resourcequotas/all";
    plane.await_object(path, "full", |quota| quota["status"]["used"]["pods"] == "2");
    let asked = status(plane, "full --server-dry-run");
    assert_eq!(results(&asked), ["Allowed Moves", "Waits Moves"]);
    assert_finding(&asked, "QuotaDelays", "");
    assert_eq!(asked, status(plane, "full"));
}

fn a_config_map_is_gone(plane: &Plane) {
    let sources = json!({"envFrom": [
        {"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "login"}},
    ]});
    let claim = json!({"metadata": {"name": "data"}, "spec": {
        "accessModes": ["ReadWriteOnce"], "storageClassName": "",
        "resources": {"requests": {"storage": "1Gi"}},
    }});
    for name in ["db-0", "db-1"] {
        plane.create(object("v1", "PersistentVolume", name).spec(json!({
            "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"},
            "nfs": {"server": "nfs.example.com", "path": "/"},
        })));
    }
    let set = stateful_set("db", 2)
        .spec(json!({"volumeClaimTemplates": [claim], "podManagementPolicy": "Parallel"}))
        .container(json!({"volumeMounts": [{"name": "data", "mountPath": "/data"}]}));
    run(plane, "db", set.container(sources));
    let login = json!({"stringData": {"password": SECRET}});
    plane.create(object("v1", "Secret", "login").namespace("db").with(login));

    let asked = status(plane, "db --server-dry-run");
    assert_eq!(results(&asked), ["Allowed Moves", "Blocked Moves"]);
    assert_finding(&asked, "ReplacementNotReady", "has no ConfigMap settings.");
    assert_eq!(asked, status(plane, "db"));
    for off in ["--server-dry-run=false", "--no-server-dry-run"] {
        assert_eq!(status(plane, &format!("db {off}"))["verdict"], "Safe");
    }
    let settings = object("v1", "ConfigMap", "settings").namespace("db");
    fs::write(plane.dir().join("settings.json"), settings.0.to_string()).unwrap();
    assert_eq!(status(plane, "db --with settings.json")["verdict"], "Safe");
    plane.create(settings);
    let asked = status(plane, "db --server-dry-run");
    assert_eq!(asked["verdict"], "Safe", "{asked:#}");
    assert_eq!(asked, status(plane, "db"));
}

/// Makes a ServiceAccount with these verbs on everything, and returns the flag that signs in as it.
fn user(plane: &Plane, name: &str, verbs: &[&str]) -> String {
    let group = "rbac.authorization.k8s.io/v1";
    plane.create(object("v1", "ServiceAccount", name).namespace("default"));
    let rules = json!({"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}]});
    plane.create(object(group, "ClusterRole", name).with(rules));
    plane.create(object(group, "ClusterRoleBinding", name).with(json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": name}],
    })));
    plane.write_kubeconfig(name, plane.address(), &plane.token("default", name));
    let flag = format!("--kubeconfig {name}");
    eventually("the role to take effect", || {
        let run = plugin(plane, &format!("forecast db --fail-on lossy {flag}")).finish();
        (run.code == Some(0)).then_some(()).ok_or(run.stderr)
    });
    flag
}

fn missing_rights_are_named(plane: &Plane) {
    let reader = user(plane, "reader", &["list"]);
    let plain = plugin(plane, &format!("forecast db --fail-on unknown {reader}")).finish();
    assert_eq!(plain.code, Some(0), "{plain:?}");
    assert_eq!(
        plain.stderr,
        "Not asked of the replacements in db: whether their ConfigMaps and Secrets exist. That \
         needs the right to get configmaps and get secrets.\n"
    );
    let words = format!("db --server-dry-run {reader}");
    let asked = status(plane, &words);
    assert_eq!(asked["verdict"], "Unknown", "{asked:#}");
    for right in ["create pods", "get configmaps", "get secrets"] {
        let needed = format!("needs the right to {right} in namespace db");
        assert!(asked["gaps"].to_string().contains(&needed), "{asked:#}");
        assert_finding(&asked, "DataMissing", &needed);
    }
    let gated = plugin(plane, &format!("forecast {words} --fail-on blocked")).finish();
    assert_eq!(gated.code, Some(1), "{gated:?}");
}

fn nothing_is_stored(plane: &Plane) {
    let flag = user(plane, "asker", &["*"]);
    let stored = || plane.kubectl(&["get", "pods,resourcequotas", "-A", "-o", "json"]);
    let before = stored();
    status(plane, &format!("web full db --server-dry-run {flag}"));
    assert_eq!(stored(), before);
    let writes = || {
        let requests = plane.operator_requests().into_iter().filter(|request| {
            request["user"]["username"] == "system:serviceaccount:default:asker"
                && request["verb"] != "get"
                && request["verb"] != "list"
        });
        let uri = |request: Value| request["requestURI"].as_str().unwrap().to_owned();
        let mut writes: Vec<_> = requests.map(uri).collect();
        writes.sort();
        writes.join(" ")
    };
    // Once for a Deployment. Each pod of a StatefulSet is sent under its own name, and a free one.
    let expected = ["db", "db", "db", "db", "full", "web"]
        .map(|namespace| format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"));
    until("the audit log", writes, |seen| *seen == expected.join(" "));
}

/// A LimitRange that the user may not list stands in for a webhook: only the server knows of it.
fn a_change_at_admission_is_placed(plane: &Plane) {
    let limits = json!({"limits": [{"type": "Container", "defaultRequest": {"cpu": "64"}}]});
    plane.create(
        object("v1", "LimitRange", "huge")
            .namespace("db")
            .spec(limits),
    );
    let rules = json!({"rules": [
        {"apiGroups": ["apps", "batch", "policy", "storage.k8s.io"], "resources": ["*"], "verbs": ["list"]},
        {"apiGroups": [""], "verbs": ["*"], "resources": [
            "nodes", "pods", "namespaces", "configmaps", "secrets", "persistentvolumes", "persistentvolumeclaims"]},
    ]});
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/asker";
    plane.api().patch(role, &rules);
    let asked = until(
        "the LimitRange and the role to take effect",
        || status(plane, "db --server-dry-run --kubeconfig asker"),
        |asked| asked.to_string().contains("In a dry run"),
    );
    assert_finding(
        &asked,
        "InjectedAtAdmission",
        "the resources of container app",
    );
    assert_finding(&asked, "InsufficientResources", "");
    assert_eq!(results(&asked), ["Allowed Stranded", "Blocked Stranded"]);
}

#[test]
fn the_api_server_has_its_say() {
    let plane = Plane::start();
    plane.add_nodes(&["spare"]);
    a_policy_refuses(&plane);
    the_old_pod_frees_its_quota(&plane);
    a_config_map_is_gone(&plane);
    missing_rights_are_named(&plane);
    nothing_is_stored(&plane);
    a_change_at_admission_is_placed(&plane);
}

/// Sees the new pods of one namespace. Nothing listens at its port, so its policy decides.
fn add_webhook(plane: &Plane, namespace: &str, port: &Port, policy: &str) {
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
    let fields = json!({"failurePolicy": policy, "namespaceSelector": selector});
    let mut hook = webhook(namespace, fields);
    hook.0["webhooks"][0]["clientConfig"] = json!({"url": format!("https://{port}")});
    plane.create(hook);
}

fn await_refusal(plane: &Plane, namespace: &str) {
    let probe = pod("probe").namespace(namespace).0.to_string();
    let create = ["create", "--dry-run=server", "-f", "-"];
    let said = || plane.kubectl_command(&create).input(&probe).finish().stderr;
    until("the refusal to take effect", said, |said| !said.is_empty());
}

/// The requests of that user which name a single object or create one, sorted.
fn questions_of(plane: &Plane, user: &str) -> Vec<String> {
    let user = format!("system:serviceaccount:default:{user}");
    let requests = plane.operator_requests().into_iter();
    let own = requests.filter(|request| request["user"]["username"] == user);
    let uris = own.map(|request| request["requestURI"].as_str().unwrap().to_owned());
    let is_question = |uri: &String| uri.contains("/namespaces/") && !uri.contains("/kube-system/");
    let mut questions = Vec::from_iter(uris.filter(is_question));
    questions.sort();
    questions
}

fn only_what_a_webhook_sees_is_sent(plane: &Plane, port: &Port) {
    add_webhook(plane, "shut", port, "Fail");
    await_refusal(plane, "shut");
    let asker = user(plane, "asker", &["*"]);
    let asked = status(plane, &format!("shut {asker}"));
    assert_finding(&asked, "AdmissionRejected", "failed calling webhook");
    assert_eq!(status(plane, "shut --no-server-dry-run")["verdict"], "Safe");
    let dry_runs = || {
        let mut questions = questions_of(plane, "asker");
        questions.retain(|uri| uri.contains("dryRun"));
        questions.join(" ")
    };
    // `user` has also forecast `db`, which no webhook sees.
    until("the audit log", dry_runs, |seen| {
        seen == "/api/v1/namespaces/shut/pods?dryRun=All"
    });

    let scaled = deployment("shut", 3).namespace("shut").on("shut");
    fs::write(plane.dir().join("scaled.json"), scaled.0.to_string()).unwrap();
    let changed = plugin(plane, "forecast shut --with scaled.json").finish();
    assert!(
        changed.stderr.contains("--with changes their workload"),
        "{changed:?}"
    );
}

fn remedies_are_replayed_with_the_answers(plane: &Plane) {
    for flag in ["", " --server-dry-run"] {
        let remedy =
            |node| answer(plane, &format!("forecast {node}{flag}"))["problems"].to_string();
        assert!(remedy("lone").contains("Replayed: it is then Safe"));
        assert!(!remedy("broken").contains("Replayed"));
    }
    let unasked = answer(plane, "forecast broken --no-server-dry-run");
    assert!(unasked["problems"].to_string().contains("Replayed"));
}

fn a_denial_is_not_repeated(plane: &Plane) {
    let reader = user(plane, "reader", &["list"]);
    let gets = || {
        let questions = questions_of(plane, "reader").into_iter();
        questions
            .filter(|uri| uri.contains("/broken/configmaps/"))
            .count()
    };
    let run = plugin(plane, &format!("forecast broken shut {reader}")).finish();
    assert_eq!(run.stderr.lines().count(), 1, "{run:?}");
    assert!(
        run.stderr.contains("create pods and get configmaps"),
        "{run:?}"
    );
    until("the audit log", gets, |count| *count == 1);
}

fn a_refusal_of_the_user_is_no_finding(plane: &Plane, port: &Port) {
    // Policies are served from 1.30 on.
    if plane.minor_version() < 30 {
        return;
    }
    add_webhook(plane, "db", port, "Ignore");
    let group = "admissionregistration.k8s.io/v1";
    plane.create(object(group, "ValidatingAdmissionPolicy", "no-people").spec(json!({
        "matchConstraints": {"resourceRules": [{
            "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"],
        }]},
        "validations": [{
            "expression": "request.userInfo.username.contains(':kube-system:')",
            "messageExpression": "request.userInfo.username + ' may not do that'",
        }],
    })));
    let binding = json!({"policyName": "no-people", "validationActions": ["Deny"]});
    plane.create(object(group, "ValidatingAdmissionPolicyBinding", "no-people").spec(binding));
    await_refusal(plane, "db");
    let run = plugin(plane, "forecast db --kubeconfig asker").finish();
    assert!(
        run.stderr.contains("refuses you, and not the pod"),
        "{run:?}"
    );
    assert_eq!(
        status(plane, "db --kubeconfig asker"),
        status(plane, "db --no-server-dry-run")
    );
}

#[test]
fn a_plain_forecast_asks_what_it_may() {
    let (plane, port) = (Plane::start(), Port::claim());
    plane.add_nodes(&["spare", "lone", "broken"]);
    run(&plane, "db", deployment("db", 2));
    run(&plane, "shut", deployment("shut", 2));
    let sources = ["one", "two", "three"].map(|name| json!({"configMapRef": {"name": name}}));
    for (name, sources) in [("lone", &[][..]), ("broken", &sources)] {
        plane.create(namespace(name));
        let workload = deployment(name, 1).container(json!({"envFrom": sources}));
        plane.create(workload.namespace(name).on(name));
        plane.await_ready_pods(name, "", 1);
    }
    only_what_a_webhook_sees_is_sent(&plane, &port);
    remedies_are_replayed_with_the_answers(&plane);
    a_denial_is_not_repeated(&plane);
    a_refusal_of_the_user_is_no_finding(&plane, &port);
}
