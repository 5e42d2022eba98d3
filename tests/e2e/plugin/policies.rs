//! Admission policies: the forecast says what the API server then does.

use harness::api::name_of;
use harness::objects::{Object, deployment, namespace, object, pod, policy, policy_on};
use harness::plane::Plane;
use harness::wait::until;
use http::Method;
use serde_json::{Value, json};

use super::{SECRET, answer};

/// An expression, further fields of its policy and of its binding, and whether it lets the drain by.
fn cases() -> Vec<(&'static str, Value, Value, bool)> {
    let none = || json!({});
    let plain = |expression, passes| (expression, none(), none(), passes);
    let on = |resource| policy_on("CREATE", resource);
    let with_params = || json!({"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}});
    let param = |name: &str, action: &str| json!({"paramRef": {"name": name, "parameterNotFoundAction": action}});
    let condition =
        |expression: &str| json!({"matchConditions": [{"name": "only", "expression": expression}]});
    let merged = |first: Value, second: Value| Object(first).with(second).0;
    let allowed = "object.spec.containers.all(c, c.image.startsWith(params.data.allowed))";
    let absent = "object.spec.affinity.nodeAffinity == null";
    let ignore = || json!({"failurePolicy": "Ignore"});
    let warn = || json!({"validationActions": ["Warn"]});
    let by_label = |app: &str| json!({"objectSelector": {"matchLabels": {"app": app}}});
    let limits = json!({"variables": [
        {"name": "unused", "expression": "object.spec.initContainers"},
        {"name": "cpus", "expression": "object.spec.containers.map(c, quantity(c.resources.requests.cpu))"},
    ]});
    vec![
        plain("object.spec.containers.all(c, !has(c.env))", false),
        plain(
            "object.spec.containers.all(c, c.env.all(e, e.name.matches('^[A-Z]+$')))",
            true,
        ),
        plain(
            "object.spec.containers.all(c, c.imagePullPolicy == 'IfNotPresent')",
            true,
        ),
        plain(
            "object.spec.containers.all(c, c.resources.requests.cpu == '100m')",
            true,
        ),
        plain(
            "object.metadata.annotations['example.com/team'] == 'shop'",
            true,
        ),
        plain(
            "!('example.com/team' in object.metadata.annotations)",
            false,
        ),
        plain(
            "object.metadata.name.startsWith('web-') && request.name == object.metadata.name",
            true,
        ),
        plain(
            "object.metadata.ownerReferences[0].kind == 'ReplicaSet' && oldObject == null",
            true,
        ),
        plain(
            "object.spec.volumes.all(v, has(v.projected)) && !has(object.spec.nodeName)",
            true,
        ),
        plain(
            "object.spec.tolerations.size() == 2 && object.spec.priority == 0",
            true,
        ),
        plain(
            "has(object.spec.securityContext) && object.spec.serviceAccountName == 'default'",
            true,
        ),
        plain(
            "namespaceObject.metadata.labels.case == request.namespace",
            true,
        ),
        plain(
            "object.spec.containers.all(c, c.volumeMounts.all(m, m.readOnly))",
            true,
        ),
        plain(
            "object.spec.containers[0].image.findAll(':[0-9]+$').size() == 1",
            true,
        ),
        (
            "variables.team != null",
            json!({"variables": [{"name": "team", "expression": "object.metadata.labels.team"}]}),
            none(),
            false,
        ),
        plain(absent, false),
        (absent, ignore(), none(), true),
        ("false", none(), warn(), true),
        (
            "variables.cpus.all(q, q.isLessThan(quantity('50m')))",
            limits.clone(),
            none(),
            false,
        ),
        (
            "variables.cpus.all(q, q.isLessThan(quantity('1')))",
            limits,
            none(),
            true,
        ),
        (
            "false",
            condition("object.metadata.labels.app == 'other'"),
            none(),
            true,
        ),
        (
            "true",
            condition("object.metadata.labels.absent == 'x'"),
            none(),
            false,
        ),
        (
            "false",
            none(),
            json!({"matchResources": by_label("other")}),
            true,
        ),
        (allowed, with_params(), param("ours", "Deny"), true),
        (allowed, with_params(), param("theirs", "Deny"), false),
        (allowed, with_params(), param("absent", "Allow"), true),
        (allowed, with_params(), param("absent", "Deny"), false),
        (
            allowed,
            with_params(),
            merged(param("absent", "Deny"), warn()),
            false,
        ),
        (
            allowed,
            merged(with_params(), ignore()),
            param("absent", "Deny"),
            true,
        ),
        (
            allowed,
            with_params(),
            json!({"paramRef": {"selector": {}, "parameterNotFoundAction": "Deny"}}),
            false,
        ),
        (
            "true",
            json!({"paramKind": {"apiVersion": "example.com/v1", "kind": "Gone"}}),
            param("any", "Allow"),
            false,
        ),
        (
            "!request.name.startsWith('web-')",
            on("pods/eviction"),
            none(),
            false,
        ),
        (
            "request.subResource == 'eviction' && object.kind == 'Eviction'",
            on("pods/eviction"),
            none(),
            true,
        ),
        (
            "false",
            on("pods/eviction"),
            json!({"matchResources": by_label("web")}),
            true,
        ),
        ("false", on("pods/binding"), none(), false),
        (
            "object.target.kind == 'Node'",
            on("pods/binding"),
            none(),
            true,
        ),
    ]
}

/// Whether the server lets the pod be evicted, and a replacement be made and bound.
fn server_passes(plane: &Plane, namespace: &str) -> bool {
    let sets = plane
        .api()
        .list(&format!("/apis/apps/v1/namespaces/{namespace}/replicasets"));
    let mut replacement = Object(sets[0]["spec"]["template"].clone())
        .with(json!({"metadata": {"generateName": "web-"}}))
        .owned_by(
            &Object(sets[0].clone())
                .with(json!({"apiVersion": "apps/v1", "kind": "ReplicaSet"}))
                .0,
        );
    replacement = replacement.with(json!({"apiVersion": "v1", "kind": "Pod"}));
    let running = plane.pods(namespace, "app=web").remove(0);
    let eviction = object("policy/v1", "Eviction", name_of(&running)).namespace(namespace);
    let binding =
        object("v1", "Binding", "unbound").with(json!({"target": {"kind": "Node", "name": "b"}}));
    let pods = format!("/api/v1/namespaces/{namespace}/pods");
    [
        (pods.clone(), replacement),
        (format!("{pods}/{}/eviction", name_of(&running)), eviction),
        (format!("{pods}/unbound/binding"), binding),
    ]
    .iter()
    .all(|(path, body)| {
        plane
            .api()
            .call(Method::POST, &format!("{path}?dryRun=All"), &body.0)
            .is_ok()
    })
}

#[test]
fn the_forecast_agrees_with_the_api_server_on_each_policy() {
    let plane = Plane::start();
    // Policies are served from 1.30 on.
    if plane.minor_version() < 30 {
        return;
    }
    plane.add_nodes(&["a"]);
    let cases = Vec::from_iter(
        cases()
            .into_iter()
            .zip(0..)
            .map(|(case, number)| (format!("case-{number}"), case)),
    );
    for (name, _) in &cases {
        plane.create(namespace(name).label("case", name));
        let web = deployment("web", 1)
            .container(json!({"env": [{"name": "TOKEN", "value": SECRET}]}))
            .pod_fields(json!({"metadata": {"annotations": {"example.com/team": "shop"}}}))
            .cpu("100m");
        plane.create(web.namespace(name));
        for (map, allowed) in [("ours", "example.com/"), ("theirs", "other.example/")] {
            let data = json!({"data": {"allowed": allowed}});
            plane.create(object("v1", "ConfigMap", map).namespace(name).with(data));
        }
    }
    for (name, _) in &cases {
        plane.await_ready_pods(name, "app=web", 1);
        plane.create(
            pod("unbound")
                .namespace(name)
                .pod_spec(json!({"schedulerName": "none"})),
        );
    }
    plane.add_nodes(&["b"]);
    for (name, (expression, own, of_binding, _)) in &cases {
        let scope = json!({"namespaceSelector": {"matchLabels": {"case": name}}});
        let [policy, binding] = policy(name, expression, own.clone(), of_binding.clone());
        plane.create(policy.spec(json!({"matchConstraints": scope})));
        plane.create(binding);
    }
    // The refusals show when the policies have taken effect, so they are awaited first.
    for wanted in [false, true] {
        for (name, case) in cases.iter().filter(|(_, case)| case.3 == wanted) {
            let what = format!("the server to answer {case:?}");
            until(
                &what,
                || server_passes(&plane, name),
                |passes| *passes == wanted,
            );
        }
    }

    let status = answer(&plane, "forecast a")["items"][0]["status"].take();
    assert!(!status.to_string().contains(SECRET));
    for (name, case) in &cases {
        let mut rows = status["pods"].as_array().unwrap().iter();
        let row = rows.find(|row| row["namespace"] == name.as_str()).unwrap();
        let passes = row["eviction"] == "Allowed" && row["fate"] == "Moves";
        assert_eq!(
            (passes, &row["confidence"]),
            (case.3, &json!("Certain")),
            "{case:?}: {row:#}"
        );
    }
}
