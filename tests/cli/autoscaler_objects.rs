//! NodePools, NodeClaims and the cluster autoscaler's status, in files and under `--with`.

use serde_json::{Value, json};

use super::{Finished, Folder, find, list, shop};

const SECRET: &str = "hunter2";
const STATUS: &str = "autoscalerStatus: Running
nodeGroups:
- {name: blue, health: {status: Healthy, minSize: 1, maxSize: 5}}";

/// As people write it, without the defaults of its CRD.
fn manifest() -> Value {
    json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "main"},
    "spec": {"template": {
        "metadata": {"labels": {"team": "shop"}, "annotations": {"note": "a"}},
        "spec": {
            "nodeClassRef": {"group": "example.com", "kind": "Class", "name": "default"},
            "requirements": [{"key": "cores", "operator": "Exists"}],
            "taints": [{"key": "a", "effect": "NoSchedule"}, {"key": "b", "effect": "NoSchedule"}],
        },
    }}})
}

/// As the API server has it after `kubectl apply`.
fn pool() -> Value {
    let mut pool = manifest();
    pool["metadata"]["annotations"] =
        json!({"kubectl.kubernetes.io/last-applied-configuration": manifest().to_string()});
    pool["spec"]["template"]["spec"]["expireAfter"] = "720h".into();
    pool["spec"]["disruption"] = json!({"budgets": [{"nodes": "10%"}], "consolidateAfter": "0s",
        "consolidationPolicy": "WhenEmptyOrUnderutilized"});
    pool["status"] = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    pool
}

fn claim(node: &str, pool: &str, cores: &str) -> Value {
    let labels =
        json!({"karpenter.sh/nodepool": pool, "cores": cores, "kubernetes.io/arch": "amd64"});
    json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim",
        "metadata": {"name": node, "labels": labels}, "status": {"nodeName": node}})
}

fn config_map(namespace: &str, name: &str, status: impl Into<Value>) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"namespace": namespace, "name": name}, "data": {"status": status.into()}})
}

fn status(text: &str) -> Value {
    config_map("kube-system", "cluster-autoscaler-status", text)
}

fn set(mut object: Value, path: &str, value: impl Into<Value>) -> Value {
    *path.split('.').fold(&mut object, |at, key| &mut at[key]) = value.into();
    object
}

fn shop_with(more: &[Value]) -> String {
    list(&[&shop(), more].concat()).to_string()
}

fn snapshot(input: impl AsRef<[u8]>) -> Finished {
    Folder::new().pipe(input, "snapshot -f -")
}

fn saved<'a>(snapshot: &'a Value, kind: &str) -> Vec<&'a Value> {
    let items = snapshot["items"].as_array().unwrap().iter();
    items.filter(|item| item["kind"] == kind).collect()
}

#[test]
fn they_survive_a_snapshot_and_another() {
    let run = snapshot(shop_with(&[
        pool(),
        claim("worker-1", "main", "4"),
        status(STATUS),
    ]));
    let first = run.json();
    for kind in ["NodePool", "NodeClaim", "ConfigMap"] {
        assert_eq!(first["collected"][kind]["state"], "Complete", "{run:?}");
        assert_eq!(saved(&first, kind).len(), 1, "{kind}");
    }
    let document = saved(&first, "ConfigMap")[0]["data"]["status"].as_str();
    assert!(document.unwrap().contains(r#""maxSize":5"#));
    assert_eq!(snapshot(&run.stdout).json(), first);

    let appended = snapshot(shop_with(&[])).stdout + &status(STATUS).to_string();
    let state = snapshot(appended).json()["collected"]["ConfigMap"].take();
    assert_eq!(state["state"], "Complete");
}

#[test]
fn other_config_maps_are_passed_over() {
    let others = [
        config_map("shop", "cluster-autoscaler-status", SECRET),
        config_map("kube-system", "other", json!([SECRET])),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"labels": 7}}),
        json!({"apiVersion": "v1", "kind": "configmap", "metadata": {"name": "odd"}}),
    ];
    let folder = Folder::new();
    folder.write("dump/shop.json", shop_with(&others));
    folder.write("dump/configmaps.json", list(&[]).to_string());
    let typed = json!({"apiVersion": "v1", "kind": "ConfigMapList", "items": []});
    folder.write("dump/typed.json", typed.to_string());
    let run = folder.run("snapshot -f dump");
    assert_eq!(run.json()["collected"]["ConfigMap"]["state"], "Unseen");
    assert!(!run.stdout.contains(SECRET) && !run.stderr.contains("warning"));

    let with = folder.pipe(
        list(&others[..2]).to_string(),
        "nodes -f shop.json --with -",
    );
    assert!(
        with.stderr.contains("the model lacks: ConfigMap"),
        "{with:?}"
    );
}

#[test]
fn a_config_map_that_owns_a_pod_is_not_taken_to_be_deleted() {
    let mut objects = shop();
    find(&mut objects, "Pod", "debug")["metadata"]["ownerReferences"] = json!([
        {"apiVersion": "v1", "kind": "ConfigMap", "name": "job", "uid": "1", "controller": true}
    ]);
    let owners = |objects: &[Value]| {
        let words = "owners pod/debug -f - -o json";
        Folder::new().pipe(list(objects).to_string(), words).json()
    };
    let without_status = owners(&objects);
    objects.push(status(STATUS));
    assert_eq!(owners(&objects), without_status);
}

#[test]
fn a_malformed_one_is_a_named_gap_and_spoils_no_other_answer() {
    let of_pool = |path: &str, value: Value| set(pool(), path, value);
    let old_text = "Cluster-autoscaler status at 2023-01-01 00:00:00 +0000 UTC:\n\
        Cluster-wide:\n  Health:      Healthy (ready=3 unready=0)\n";
    let requirement = json!([{"key": "a", "operator": SECRET}]);
    for (object, cause) in [
        (
            of_pool("apiVersion", json!("karpenter.sh/v1beta1")),
            "it is of karpenter.sh/v1beta1",
        ),
        (of_pool("spec", Value::Null), "it has no spec"),
        (of_pool("spec.weight", json!(SECRET)), "spec.weight must be"),
        (
            of_pool("spec.template.spec.expireAfter", json!(SECRET)),
            "expireAfter must be",
        ),
        (
            of_pool("spec.template.spec.requirements", requirement),
            "requirements[0] must",
        ),
        (
            of_pool("spec.disruption.budgets", json!([{"nodes": SECRET}])),
            "nodes must be",
        ),
        (
            of_pool("spec.disruption.budgets", json!([{"schedule": "@daily"}])),
            "and a duration",
        ),
        (
            of_pool("spec.disruption.budgets", json!([{"reasons": ["drifted"]}])),
            "reasons must be among",
        ),
        (
            set(claim("a", "main", "4"), "apiVersion", "karpenter.sh/v2"),
            "it is of karpenter.sh/v2",
        ),
        (
            set(
                claim("a", "main", "4"),
                "spec.terminationGracePeriod",
                "-1h",
            ),
            "must be a duration",
        ),
        (status(old_text), "since 1.30"),
        (status(""), "since 1.30"),
        (status(&STATUS.replace("minSize", "least")), "since 1.30"),
        (
            status(&STATUS.replace("maxSize: 5", "maxSize: -5")),
            "since 1.30",
        ),
        (status("hunter2: true"), "since 1.30"),
        (
            status("autoscalerStatus: Running\nnodeGroups: [{id: a}]"),
            "since 1.30",
        ),
        (set(status(""), "data", Value::Null), "since 1.30"),
    ] {
        let (kind, name) = (&object["kind"], &object["metadata"]["name"]);
        let (folder, dump) = (Folder::new(), shop_with(std::slice::from_ref(&object)));
        let run = folder.pipe(&dump, "snapshot -f -");
        let collected = &run.json()["collected"][kind.as_str().unwrap()];
        assert_eq!(collected["state"], "Incomplete", "{object}");
        let why = collected["why"].as_str().unwrap();
        let named = format!("{} cannot be read", name.as_str().unwrap());
        assert!(why.contains(&named) && why.contains(cause), "{why}");
        assert!(!format!("{run:?}").contains(SECRET), "{why}");

        let gated = folder.pipe(&dump, "forecast worker-4 -f - --complete --fail-on unknown");
        assert_eq!(gated.code, 0, "{gated:?}");
        let check = folder.pipe(object.to_string(), "check -f - --fail-on unknown");
        assert_eq!(check.code, 0, "{check:?}");
        let with = folder.pipe(object.to_string(), "nodes -f shop.json --with -");
        with.assert_refused(1, &[cause]);
    }
}

#[test]
fn a_gate_that_needs_them_says_how_to_add_them() {
    let mut objects = shop();
    find(&mut objects, "Node", "worker-4")["metadata"]["labels"]["karpenter.sh/nodepool"] =
        "main".into();
    for (drainer, command) in [
        ("karpenter", "kubectl get nodeclaims.karpenter.sh -o json"),
        (
            "cluster-autoscaler",
            "cluster-autoscaler-status -n kube-system",
        ),
    ] {
        let words =
            format!("forecast worker-4 -f - --complete --drainer {drainer} --fail-on lossy");
        let run = Folder::new().pipe(list(&objects).to_string(), &words);
        assert!(run.code == 1 && run.stderr.contains(command), "{run:?}");
    }
}

#[test]
fn a_snapshot_keeps_only_the_named_flags_of_the_autoscaler() {
    let mut objects = shop();
    let arguments = [
        "--token",
        SECRET,
        "--max-nodes-total",
        "9",
        "--scale-down-enabled=hunter2",
    ];
    let container = &mut find(&mut objects, "Pod", "debug")["spec"]["containers"][0];
    container["command"] = json!(["./cluster-autoscaler"]);
    container["args"] = json!(arguments);
    let run = snapshot(list(&objects).to_string());
    assert!(!run.stdout.contains(SECRET));
    let mut again = snapshot(&run.stdout).json();
    let pod = find(again["items"].as_array_mut().unwrap(), "Pod", "debug");
    assert_eq!(
        pod["spec"]["autoscalerFlags"],
        json!({"max-nodes-total": "9", "scale-down-enabled": ""})
    );
}

/// A folder whose `dump.json` has a pool of three nodes, and a claim of another pool.
fn karpenter() -> Folder {
    let folder = Folder::new();
    let objects = [
        pool(),
        claim("worker-1", "main", "2"),
        claim("worker-2", "main", "4"),
        claim("worker-3", "main", "8"),
        claim("worker-4", "other", "2"),
    ];
    folder.write("dump.json", shop_with(&objects));
    folder.write("snapshot.json", folder.run("snapshot -f dump.json").stdout);
    folder
}

fn lay_over(folder: &Folder, file: &str, manifest: &Value) -> Finished {
    folder.pipe(manifest.to_string(), &format!("nodes -f {file} --with -"))
}

#[test]
fn a_node_pool_that_is_laid_over_says_how_many_nodes_drift() {
    let folder = karpenter();
    let spec = |field: &str, value| set(manifest(), &format!("spec.template.spec.{field}"), value);
    let needs = |key: &str, operator: &str, value: &str| {
        spec(
            "requirements",
            json!([{"key": key, "operator": operator, "values": [value]}]),
        )
    };
    let without = |path: &str, field: &str| {
        let mut manifest = manifest();
        let fields = manifest.pointer_mut(path).and_then(Value::as_object_mut);
        fields.unwrap().remove(field);
        manifest
    };
    let taint = |key: &str| json!({"key": key, "effect": "NoSchedule"});
    let (all, none) = (
        "main configured. 3 nodes drift.",
        "main configured. No node drifts.",
    );
    for (manifest, said) in [
        (set(manifest(), "spec.weight", 5), none),
        (spec("expireAfter", json!("43200m")), none),
        (spec("taints", json!([taint("b"), taint("a")])), none),
        (spec("taints", json!([taint("a")])), all),
        (spec("startupTaints", json!([taint("a")])), all),
        (spec("expireAfter", json!("Never")), all),
        (spec("terminationGracePeriod", json!("1h")), all),
        (spec("nodeClassRef.name", json!("new")), all),
        (
            set(manifest(), "spec.template.metadata.labels.team", "web"),
            all,
        ),
        (without("/spec/template/metadata", "labels"), all),
        (without("/spec/template/spec", "taints"), all),
        (needs("cores", "Gte", "4"), " 1 node drifts."),
        (needs("cores", "In", "4"), " 2 nodes drift."),
        (needs("beta.kubernetes.io/arch", "In", "amd64"), none),
        (
            set(manifest(), "metadata.name", "new"),
            "new created. No node drifts.",
        ),
    ] {
        for file in ["dump.json", "snapshot.json"] {
            let run = lay_over(&folder, file, &manifest);
            assert!(
                run.stderr.contains(said),
                "{file} {manifest}: {}",
                run.stderr
            );
        }
    }
    let unchanged = lay_over(&folder, "dump.json", &manifest());
    assert!(
        unchanged.stderr.contains("changes nothing"),
        "{unchanged:?}"
    );
    lay_over(
        &folder,
        "dump.json",
        &spec("nodeClassRef.kind", json!("Other")),
    )
    .assert_refused(1, &["nodeClassRef.kind is immutable"]);
}

#[test]
fn a_misspelt_field_of_a_node_pool_is_refused() {
    for (path, said) in [
        (
            "spec.template.spec.taint",
            "spec.template.spec has no field taint",
        ),
        (
            "spec.disruption.budget",
            "spec.disruption has no field budget",
        ),
    ] {
        let run = lay_over(&karpenter(), "dump.json", &set(manifest(), path, json!([])));
        run.assert_refused(1, &[said]);
    }
}

#[test]
fn a_rehearsal_rolls_the_nodes_that_a_node_pool_makes_drift() {
    let folder = karpenter();
    let needs = json!([{"key": "cores", "operator": "In", "values": ["4"]}]);
    let narrowed = set(manifest(), "spec.template.spec.requirements", needs);
    for (words, manifest, rolled) in [
        ("dump.json", &narrowed, "2 nodes"),
        ("dump.json worker-2", &narrowed, "1 node"),
        ("dump.json", &manifest(), "5 nodes"),
        ("dump.json --drainer eks", &narrowed, "5 nodes"),
        // A snapshot does not show whether the template's annotations change too.
        ("snapshot.json", &narrowed, "5 nodes"),
    ] {
        let words = format!("rehearse --with - -f {words}");
        let run = folder.pipe(manifest.to_string(), &words);
        assert!(
            run.stdout.contains(&format!("a roll of {rolled}")),
            "{run:?}"
        );
    }
}

#[test]
fn drift_that_the_input_cannot_show_is_a_warning() {
    let folder = karpenter();
    folder.write("pool.json", shop_with(&[pool()]));
    let edited = set(manifest(), "spec.template.metadata.annotations.note", "b");
    for (file, said) in [
        ("dump.json", "3 nodes drift."),
        ("snapshot.json", "may drift: a snapshot does not show"),
        ("pool.json", "may drift: the NodeClaims were not all read"),
        ("shop.json", "may drift: the NodePools were not all read"),
    ] {
        let run = lay_over(&folder, file, &edited);
        assert!(run.stderr.contains(said), "{file}: {}", run.stderr);
    }
}
