//! `Certain` is earned: what the rules do not know, or cannot explain, makes an answer `Likely`.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason, Verdict};
use harness::objects::{deployment, object};
use serde_json::{Value, json};

use crate::dump::Dump;

fn running(spec: Value) -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("web", 2).pod_spec(spec), &["a", "b"]);
    dump
}

#[test]
fn an_unknown_field_is_named_and_its_value_is_not() {
    let term = json!({"topologyKey": "zone", "later": "hunter2"});
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
    let spread = json!({"topologyKey": "kubernetes.io/hostname", "maxSkew": 9, "later": 1});
    for (spec, path) in [
        (
            json!({"schedulingGroup": {"name": "hunter2"}}),
            "spec.schedulingGroup",
        ),
        (
            json!({"containers": [{"name": "app", "resources": {"later": "hunter2"}}]}),
            "resources.later",
        ),
        (json!({"affinity": {"later": {}}}), "affinity.later"),
        (
            json!({"affinity": {"podAntiAffinity": required}}),
            "podAntiAffinity.required[].later",
        ),
        (
            json!({"tolerations": [{"key": "sla", "later": true}]}),
            "tolerations[].later",
        ),
        (
            json!({"tolerations": [{"key": "sla", "operator": "Gt", "value": "9"}]}),
            "operator Gt",
        ),
        (
            json!({"topologySpreadConstraints": [spread]}),
            "topologySpreadConstraints[].later",
        ),
        (
            json!({"volumes": [{"name": "v", "later": {"key": "hunter2"}}]}),
            "volumes[].later",
        ),
    ] {
        let row = running(spec)
            .row("web-0")
            .is(Allowed, Moves, Likely)
            .says(Reason::UnknownField, path);
        assert!(!format!("{row:?}").contains("hunter2"));
    }
}

#[test]
fn a_snapshot_keeps_the_names_of_unknown_fields() {
    let dump = running(json!({"schedulingGroup": {"name": "hunter2"}}));
    let mut snapshot = dump.snapshot();
    assert!(!snapshot.to_string().contains("hunter2"));
    let items = serde_json::from_value(snapshot["items"].take()).unwrap();
    Dump { items, ..dump }
        .row("web-0")
        .says(Reason::UnknownField, "spec.schedulingGroup");
}

#[test]
fn an_ordinary_workload_is_certain_and_safe() {
    let preferred = json!({"preferredDuringSchedulingIgnoredDuringExecution": []});
    let dump = running(json!({
        "dnsPolicy": "ClusterFirst", "serviceAccountName": "default", "hostUsers": false,
        "imagePullSecrets": [{"name": "registry"}], "notSet": null,
        "affinity": {"podAntiAffinity": preferred},
        "volumes": [{"name": "a", "configMap": {"name": "a"}}, {"name": "b", "nfs": {"path": "/"}}],
    }));
    assert_eq!(dump.row("web-0").is(Allowed, Moves, Certain).0.findings, []);
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
}

#[test]
fn a_pod_that_does_not_fit_where_it_runs_is_unexplained() {
    let mut dump =
        running(json!({"containers": [{"name": "app", "resources": {"requests": {"cpu": "2"}}}]}));
    dump.edit(
        "Node",
        "a",
        json!({"status": {"allocatable": {"cpu": "1"}}}),
    );
    dump.row("web-0")
        .is(Allowed, Moves, Likely)
        .says(Reason::UnexplainedPod, "less cpu");
}

#[test]
fn a_constraint_that_is_ignored_once_a_pod_runs_needs_no_explaining() {
    let mut dump = running(json!({"nodeSelector": {"kubernetes.io/hostname": "b"}}));
    dump.edit(
        "Node",
        "a",
        json!({"spec": {"taints": [{"key": "new", "effect": "NoSchedule"}]}}),
    );
    dump.row("web-0").is(Allowed, Moves, Certain);
}

#[test]
fn a_pod_that_an_older_policy_should_have_refused_is_unexplained() {
    let created =
        |year| json!({"metadata": {"creationTimestamp": format!("{year}-01-01T00:00:00Z")}});
    for (kind, spec) in [
        (
            "LimitRange",
            json!({"limits": [{"type": "Pod", "min": {"cpu": "1"}}]}),
        ),
        ("ResourceQuota", json!({"hard": {"requests.cpu": "9"}})),
    ] {
        let under_policy_of = |year| {
            let mut dump = running(json!({}));
            dump.edit("Pod", "web-0", created(2021));
            dump.add(
                object("v1", kind, "policy")
                    .namespace("default")
                    .spec(spec.clone())
                    .with(created(year)),
            );
            dump.row("web-0")
        };
        under_policy_of(2022).is(Allowed, Stranded, Certain);
        under_policy_of(2020)
            .is(Allowed, Stranded, Likely)
            .says(Reason::UnexplainedPod, kind);
    }
}
