//! What `check` points out without tripping a gate.

use serde_json::{Value, json};

use super::check::{budget, deployment, findings, object, workload};
use super::{Folder, list, shop};

fn autoscaler(target: Value) -> Value {
    let spec = json!({"scaleTargetRef": target, "maxReplicas": 3});
    object("autoscaling/v2", "HorizontalPodAutoscaler", "scaler", spec)
}

fn unprobed(mut spec: Value) -> Value {
    if spec["containers"].is_null() {
        spec["containers"] = json!([{"name": "app", "livenessProbe": {"exec": {}}}]);
    }
    workload("Deployment", "web", 3, spec)
}

#[test]
fn an_autoscaler_is_named_only_if_its_target_cannot_be_elsewhere() {
    let beside_web = |more: &[Value]| {
        let sound = [deployment("web", 2), budget("web", "maxUnavailable", 1)];
        findings(&[&sound, more].concat(), "")
    };
    let (typo, named) = (
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "wbe"}),
        ["scaler AutoscalerTargetMissing Safe"],
    );
    let keda = |target: Value| {
        let spec = json!({"scaleTargetRef": target});
        object("keda.sh/v1alpha1", "ScaledObject", "scaler", spec)
    };
    assert_eq!(beside_web(&[autoscaler(typo.clone())]), named);
    assert_eq!(beside_web(&[keda(json!({"name": "wbe"}))]), named);
    assert_eq!(
        beside_web(&[autoscaler(json!({"kind": "StatefulSet", "name": "web"}))]),
        named
    );

    let custom =
        json!({"apiVersion": "apps.kruise.io/v1beta1", "kind": "StatefulSet", "name": "db"});
    assert_eq!(
        beside_web(&[autoscaler(custom.clone()), keda(custom)]),
        [""; 0]
    );
    assert_eq!(findings(&[autoscaler(typo.clone())], ""), [""; 0]);
    let operated = object("example.com/v1", "Proxy", "wbe", json!({"replicas": 2}));
    assert_eq!(
        beside_web(&[autoscaler(typo), operated]),
        ["wbe UnknownController Unknown"]
    );
}

#[test]
fn a_budget_is_named_only_if_nothing_delays_its_pods_readiness() {
    let under_budget = |spec| findings(&[unprobed(spec), budget("web", "maxUnavailable", 1)], "");
    let probe = json!({"exec": {}});
    let sidecar = |field: &str| json!({"initContainers": [{"name": "proxy", "restartPolicy": "Always", field: probe}]});
    for spec in [json!({}), sidecar("startupProbe")] {
        assert_eq!(under_budget(spec), ["web NoReadinessProbe Safe"]);
    }
    for spec in [
        json!({"containers": [{"name": "app", "readinessProbe": probe}, {"name": "reloader"}]}),
        json!({"containers": [{"name": "app", "startupProbe": probe}]}),
        json!({"containers": [{"name": "istio-proxy", "image": "auto"}]}),
        json!({"readinessGates": [{"conditionType": "example.com/registered"}]}),
        sidecar("readinessProbe"),
    ] {
        assert_eq!(under_budget(spec.clone()), [""; 0], "{spec}");
    }
    let never_closes = [unprobed(json!({})), budget("web", "minAvailable", 0)];
    assert_eq!(findings(&never_closes, ""), ["web NoBudget Unknown"]);
}

#[test]
fn a_remark_shows_in_every_format_and_trips_no_gate() {
    let objects = [
        unprobed(json!({})),
        budget("web", "maxUnavailable", 1),
        autoscaler(json!({"kind": "Deployment", "name": "wbe"})),
    ];
    for format in ["text", "json", "sarif", "markdown", "html"] {
        let words = format!("check -f - --fail-on unknown -o {format}");
        let run = Folder::new().pipe(list(&objects).to_string(), &words);
        let reasons = ["NoReadinessProbe", "AutoscalerTargetMissing"];
        assert!(
            run.code == 0 && reasons.iter().all(|it| run.stdout.contains(it)),
            "{run:?}"
        );
    }
}

#[test]
fn a_cluster_is_told_of_probes_where_it_shows_a_service_and_no_gate() {
    let folder = Folder::new();
    let is_told = |input: &str| {
        let answer = folder.pipe(input, "check -f - -o json").json();
        answer.to_string().contains("NoReadinessProbe")
    };
    let mut objects = shop();
    objects.retain(|object| object["kind"] != "Service");
    assert!(!is_told(&list(&objects).to_string()));

    let mut service = super::check::service("web");
    service["metadata"]["namespace"] = "shop".into();
    objects.push(service);
    let dump = list(&objects).to_string();
    let snapshot = folder.pipe(&dump, "snapshot -f -").stdout;
    assert!(is_told(&dump) && is_told(&snapshot));
    assert!(!is_told(
        &snapshot.replace("\"hasReadinessGates\":true,", "")
    ));

    for pod in objects.iter_mut().filter(|object| object["kind"] == "Pod") {
        pod["spec"]["readinessGates"] = json!([{"conditionType": "example.com/registered"}]);
    }
    assert!(!is_told(&list(&objects).to_string()));
}
