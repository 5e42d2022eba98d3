use serde_json::{Value, json};

use super::{Manifest, TOKEN_PATH, rescue};

fn manifest(spec: Value) -> Manifest {
    let pod = json!({"metadata": {"name": "debug", "namespace": "shop"}, "spec": spec});
    Manifest::from_pod(pod.to_string().as_bytes()).unwrap()
}

#[test]
fn only_what_the_author_wrote_remains() {
    let pod = json!({
        "metadata": {
            "name": "debug", "namespace": "shop", "uid": "1", "resourceVersion": "7",
            "deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": ["a/b"],
            "ownerReferences": [{"kind": "ConfigMap"}], "labels": {"app": "debug"},
            "annotations": {"note": "mine", "cni.projectcalico.org/podIP": "10.0.0.1/32"},
        },
        "spec": {
            "nodeName": "worker-1", "priority": 5, "priorityClassName": "low",
            "ephemeralContainers": [{"name": "shell"}],
            "containers": [{"name": "app", "env": [{"name": "A", "value": "b"}]}],
        },
        "status": {"phase": "Running"},
    });
    assert_eq!(
        Manifest::from_pod(pod.to_string().as_bytes()).unwrap().0,
        json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {
                "name": "debug", "namespace": "shop",
                "labels": {"app": "debug"}, "annotations": {"note": "mine"},
            },
            "spec": {
                "priorityClassName": "low",
                "containers": [{"name": "app", "env": [{"name": "A", "value": "b"}]}],
            },
        })
    );
}

#[test]
fn the_injected_token_goes_and_the_authors_own_stays() {
    let own = json!({"name": "my-token-a", "secret": {"secretName": "my-token-a"}});
    let own_mount = json!({"name": "my-token-a", "mountPath": "/token"});
    for injected in [
        json!({"name": "kube-api-access-x7k2p", "projected": {}}),
        json!({"name": "default-token-x7k2p", "secret": {"secretName": "default-token-x7k2p"}}),
    ] {
        let mount = json!({"name": injected["name"], "mountPath": TOKEN_PATH});
        let cleaned = manifest(json!({
            "volumes": [own, injected],
            "initContainers": [{"volumeMounts": [mount]}],
            "containers": [{"volumeMounts": [own_mount, mount]}],
        }));
        assert_eq!(
            cleaned.0["spec"],
            json!({"volumes": [own], "initContainers": [{}], "containers": [{"volumeMounts": [own_mount]}]})
        );
    }
}

#[test]
fn merged_label_keys_are_taken_out_of_selectors() {
    let own = json!({"key": "app", "operator": "In", "values": ["web"]});
    let merged = json!({"key": "track", "operator": "In", "values": ["blue"]});
    let spec = |expressions: Value| {
        let term = json!({"matchLabelKeys": ["track"], "labelSelector": {"matchExpressions": expressions}});
        json!({
            "topologySpreadConstraints": [term],
            "affinity": {"podAntiAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": [term],
                "preferredDuringSchedulingIgnoredDuringExecution": [{"podAffinityTerm": term}],
            }},
        })
    };
    assert_eq!(
        manifest(spec(json!([own, merged]))).0["spec"],
        spec(json!([own]))
    );
}

#[test]
fn data_that_is_not_saved_is_named() {
    let volumes = json!([{"name": "cache", "emptyDir": {}}, {"name": "conf", "configMap": {}}]);
    assert_eq!(
        manifest(json!({"volumes": volumes})).caveats(),
        ["The data in emptyDir volume cache is not saved."]
    );
}

#[test]
fn the_rescue_secret_keeps_its_stored_form() {
    let saved = manifest(json!({"containers": []}));
    let secret = rescue::secret(&saved, "5c1f", "worker-1", Vec::new());
    assert_eq!(
        serde_json::to_value(&secret.metadata).unwrap(),
        json!({
            "name": "rescue-5c1f", "ownerReferences": [],
            "labels": {"app.kubernetes.io/managed-by": "drainsight", "drainsight.io/rescued-from": "shop"},
            "annotations": {"drainsight.io/pod": "debug", "drainsight.io/node": "worker-1"},
        })
    );
    assert!(secret.data.as_ref().unwrap().contains_key("pod.json"));
    assert_eq!(rescue::manifest_in(&secret), Some(saved));
}
