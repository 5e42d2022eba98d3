//! What a snapshot keeps beside the built-in kinds: the server's version, and rules' evidence.

use serde_json::{Value, json};

use super::{Folder, find, list, shop};

fn snapshot_of(objects: &[Value]) -> Value {
    Folder::new()
        .pipe(list(objects).to_string(), "snapshot -f -")
        .json()
}

#[test]
fn the_version_comes_from_the_best_source_and_survives_another_snapshot() {
    let mut objects = shop();
    assert_eq!(snapshot_of(&objects)["serverVersion"], Value::Null);
    for (node, version) in [("worker-1", "v1.32.4-eks-2d5f260"), ("worker-2", "v1.9.0")] {
        find(&mut objects, "Node", node)["status"]["nodeInfo"] = json!({"kubeletVersion": version});
    }
    let version = |source, minor| json!({"source": source, "major": 1, "minor": minor});
    assert_eq!(
        snapshot_of(&objects)["serverVersion"],
        version("Kubelets", 32)
    );

    objects.push(json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "kube-apiserver-x", "annotations": {"kubernetes.io/config.mirror": "1"}},
        "spec": {"containers": [{"image": "example.com:5000/kube-apiserver:v1.33.2@sha256:00"}]},
    }));
    let snapshot = snapshot_of(&objects);
    assert_eq!(snapshot["serverVersion"], version("ApiServerPod", 33));
    let again = Folder::new().pipe(snapshot.to_string(), "snapshot -f -");
    assert_eq!(again.json(), snapshot);
}

#[test]
fn only_the_named_fields_are_kept_and_one_that_was_left_out_is_no_evidence() {
    let folder = Folder::new();
    let dump = include_str!("../forecast/incidents/vm_cannot_migrate.json");
    let dump = dump.replace(
        r#""evictionStrategy""#,
        r#""userData":"hidden","evictionStrategy""#,
    );
    let mut snapshot = folder.pipe(&dump, "snapshot -f -").json();
    assert!(dump.contains("hidden") && !snapshot.to_string().contains("hidden"));
    let status = |input: String| {
        folder.pipe(input, "forecast a -f - -o json").json()["items"][0]["status"].take()
    };
    let from_snapshot = status(snapshot.to_string());
    assert_eq!(from_snapshot["verdict"], "Blocked");
    assert_eq!(from_snapshot["pods"], status(dump)["pods"]);

    snapshot["customResources"]["virtualmachineinstances.kubevirt.io"] =
        json!(["spec.evictionStrategy"]);
    assert_eq!(status(snapshot.to_string())["verdict"], "Unknown");
}

#[test]
fn a_misshapen_object_of_an_optional_kind_is_a_warning_and_is_recorded() {
    let mut objects = shop();
    objects.push(
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "odd"}, "spec": 7}),
    );
    let run = Folder::new().pipe(list(&objects).to_string(), "snapshot -f -");
    assert_eq!(run.json()["collected"]["Service"]["state"], "Incomplete");
    assert!(run.stderr.contains("odd cannot be read"), "{run:?}");
}
