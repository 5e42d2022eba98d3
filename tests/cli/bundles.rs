//! Folders as collectors lay them out, and dumps that hold only part of a cluster.

use serde_json::{Value, json};

use super::files::typed_lists;
use super::{Folder, find, list, shop};

const FORECAST: &str = "forecast -l pool -o json -f";

fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or_default()
}

fn plural(kind: &str) -> String {
    kind.to_lowercase() + if kind.ends_with('s') { "es" } else { "s" }
}

/// One typed list a kind, in `bundle/`.
fn bundle(objects: &[Value]) -> Folder {
    let folder = Folder::new();
    for (kind, list) in typed_lists(objects) {
        folder.write(
            &format!("bundle/{}/all.json", plural(&kind)),
            list.to_string(),
        );
    }
    folder
}

fn gap_kinds(status: &Value) -> Vec<&str> {
    let gaps = status["gaps"].as_array().unwrap().iter();
    gaps.filter(|gap| gap["affectsVerdict"] == true)
        .map(|gap| text(gap, "/kind"))
        .collect()
}

#[test]
fn each_collectors_layout_gives_the_same_answer() {
    let objects = shop();
    let folder = bundle(&objects);
    let clean = folder
        .pipe(list(&objects).to_string(), &format!("{FORECAST} -"))
        .json();

    for (kind, list) in typed_lists(&objects) {
        let plural = plural(&kind);
        folder.write(
            &format!("old-troubleshoot/cluster-resources/{plural}/shop.json"),
            list["items"].to_string(),
        );
        folder.write(
            &format!("must-gather/namespaces/shop/core/{plural}.yaml"),
            format!("---\n{}", serde_saphyr::to_string(&list).unwrap()),
        );
        folder.write(
            &format!("no-extensions/kubectl/{plural}"),
            format!("{list:#}"),
        );
        folder.write(
            &format!("no-extensions/kubectl/{plural}-wide"),
            "NAME   READY\nweb    1/1\n",
        );
    }
    for object in &objects {
        let (plural, name) = (
            plural(text(object, "/kind")),
            text(object, "/metadata/name"),
        );
        for copy in ["namespaces", "v1-preferredversion/namespaces"] {
            folder.write(
                &format!("velero/resources/{plural}/{copy}/shop/{name}.json"),
                object.to_string(),
            );
        }
    }
    for layout in [
        "bundle",
        "old-troubleshoot",
        "must-gather",
        "no-extensions",
        "velero",
    ] {
        let run = folder.run(&format!("{FORECAST} {layout}"));
        assert_eq!(
            (run.json(), run.stderr.as_str()),
            (clean.clone(), ""),
            "{layout}"
        );
    }
}

#[test]
fn unrelated_files_and_junk_change_nothing() {
    let mut objects = shop();
    let clean = bundle(&objects).run(&format!("{FORECAST} bundle")).json();
    for object in &mut objects {
        object["metadata"]["managedFields"] = json!([null, 7]);
        object["metadata"]["resourceVersion"] = json!({"not": "a version"});
        object["metadata"]["finalizers"] = Value::Null;
        object["status"]["podIP"] = json!(["***HIDDEN***"]);
    }
    let folder = bundle(&objects);
    let other_node = json!({"apiVersion": "longhorn.io/v1beta2", "kind": "Node", "metadata": {"name": "worker-1"}});
    folder.write(
        "bundle/custom-resources/nodes.longhorn.io/all.json",
        json!([other_node]).to_string(),
    );
    folder.write("bundle/version.json", r#"{"info": {"major": "1"}}"#);
    folder.write("bundle/groups.json", r#"["a", 1, null]"#);
    folder.write("bundle/pods/._all.json", b"\0\x05\x16\x07");
    folder.write("bundle/pods/logs/web.log", "{\"level\": ");
    folder.write(
        "bundle/events/shop.json",
        r#"{"kind": "EventList", "apiVersion": "v1", "items": [{"#,
    );
    folder.write("bundle/notes.yaml", "a: b: c");

    let run = folder.run(&format!("{FORECAST} bundle"));
    assert_eq!(run.json(), clean);
    let warnings: Vec<&str> = run
        .stderr
        .lines()
        .map(|line| line.split(": ").nth(1).unwrap())
        .collect();
    assert_eq!(warnings, ["bundle/events/shop.json", "bundle/notes.yaml"]);
}

#[test]
fn an_unreadable_file_that_may_matter_is_a_gap() {
    let mut objects = shop();
    objects.retain(|object| !["runner", "ci"].contains(&text(object, "/metadata/name")));
    for (file, contents, kind) in [
        (
            "pods/more.json",
            r#"{"kind": "PodList", "items": [{"meta"#,
            "Pod",
        ),
        (
            "more.json",
            r#"{"kind": "PodList", "items": [{"metadata": {"name": "a"}, "spec": 1}]}"#,
            "Pod",
        ),
        ("pods/empty.json", "", "Pod"),
        ("extra.json", r#"{"apiVersion": "v1", "kind": "Li"#, "Pod"),
        ("extra.json", "Error from server (Forbidden): no", "Pod"),
        ("pods-errors.json", r#"{"ci": "forbidden"}"#, "Pod"),
        ("all.json", r#"{"apiVersion": "v1", "items": [{"ap"#, "Pod"),
        (
            "z.json",
            r#"{"kind": "PodList", "metadata": {"continue": "x"}, "items": []}"#,
            "Pod",
        ),
    ] {
        let folder = bundle(&objects);
        assert_eq!(
            folder
                .run("forecast worker-4 -f bundle --complete --fail-on unknown")
                .code,
            0
        );
        folder.write(&format!("bundle/{file}"), contents);
        let answer = folder
            .run("forecast worker-4 -o json --complete -f bundle")
            .json();
        let status = &answer["items"][0]["status"];
        assert!(
            status["verdict"] == "Unknown" && gap_kinds(status).contains(&kind),
            "{file}: {status}"
        );
    }
}

#[test]
fn owners_that_were_not_collected_are_a_gap_and_not_a_loss() {
    let mut objects = shop();
    let mut elsewhere = find(&mut objects, "ReplicaSet", "web").clone();
    elsewhere["metadata"]["namespace"] = "other".into();
    objects.retain(|object| object["kind"] != "ReplicaSet");
    // First with no ReplicaSet at all, and then with those of another namespace only.
    for extra in [vec![], vec![elsewhere]] {
        let answer = bundle(&[objects.clone(), extra].concat())
            .run("forecast worker-1 -o json -f bundle")
            .json();
        let status = &answer["items"][0]["status"];
        assert_eq!(
            [&status["summary"]["lost"], &status["summary"]["unknown"]],
            [1, 3],
            "{status}"
        );
        assert!(gap_kinds(status).contains(&"ReplicaSet"), "{status}");
    }
}

#[test]
fn a_dump_without_budgets_or_pods_says_so() {
    let without = |kind: &str| {
        let objects: Vec<Value> = shop()
            .into_iter()
            .filter(|object| object["kind"] != kind)
            .collect();
        Folder::new().pipe(list(&objects).to_string(), "forecast worker-2 -o json -f -")
    };
    let run = without("PodDisruptionBudget");
    let status = &run.json()["items"][0]["status"];
    assert!(
        gap_kinds(status).contains(&"PodDisruptionBudget"),
        "{status}"
    );
    assert!(text(&run.json(), "/whyIncomplete").contains("poddisruptionbudgets"));

    let run = without("Pod");
    assert!(run.stderr.contains("no pods"));
    assert_eq!(run.json()["items"][0]["status"]["verdict"], "Unknown");
}

#[test]
fn a_kind_comes_from_the_path_but_never_from_the_objects_own_name() {
    // A namespace and a pod that are called like kinds.
    let renamed = list(&shop()).to_string().replace("\"shop\"", "\"jobs\"");
    let renamed = renamed.replace("\"debug\"", "\"services\"");
    let folder = Folder::new();
    let clean = folder.pipe(&renamed, &format!("{FORECAST} -")).json();
    let whole: Value = serde_json::from_str(&renamed).unwrap();
    for (kind, list) in typed_lists(whole["items"].as_array().unwrap()) {
        for object in list["items"].as_array().unwrap() {
            let [namespace, name] =
                ["/metadata/namespace", "/metadata/name"].map(|it| text(object, it));
            let path = format!(
                "insights/config/{}/{namespace}/{name}.json",
                kind.to_lowercase()
            );
            folder.write(&path, object.to_string());
        }
    }
    let run = folder.run(&format!("{FORECAST} insights"));
    assert_eq!((run.json(), run.stderr.as_str()), (clean, ""));
}

#[test]
fn a_bundle_that_shows_that_it_lacks_a_namespace_says_so() {
    let in_namespace = |name| move |object: &Value| text(object, "/metadata/namespace") == name;
    let (pods, mut rest): (Vec<_>, Vec<_>) = shop().into_iter().partition(|it| it["kind"] == "Pod");
    rest.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "billing"}}));
    let folder = bundle(&rest);
    let save = |name| {
        let items = Vec::from_iter(pods.iter().filter(|pod| in_namespace(name)(pod)));
        let list = json!({"apiVersion": "v1", "kind": "PodList", "items": items});
        folder.write(&format!("bundle/pods/{name}.json"), list.to_string());
    };
    let gate = || folder.run("forecast worker-4 --fail-on unknown --complete -f bundle");

    // Nothing at all of billing was saved.
    ["ci", "kube-system", "shop"].into_iter().for_each(save);
    let run = gate();
    assert!(run.code == 1 && run.stdout.contains("billing"), "{run:?}");
    // This collector saves empty lists too.
    ["default", "kube-public", "kube-node-lease"]
        .into_iter()
        .for_each(save);
    let run = gate();
    assert!(run.code != 0 && run.stdout.contains("billing"), "{run:?}");
    save("billing");
    let run = gate();
    assert_eq!((run.code, run.stderr.as_str()), (0, ""));

    let volume = json!({"kind": "PersistentVolume", "metadata": {"name": "ledger"},
        "spec": {"claimRef": {"namespace": "audit", "name": "ledger"}}, "status": {"phase": "Bound"}});
    folder.write("bundle/ledger.json", volume.to_string());
    let run = gate();
    assert!(run.code != 0 && run.stdout.contains("audit"), "{run:?}");

    // As from kubectl get without -A, which still lists every Namespace.
    let mut narrow = shop();
    narrow.retain(|object| in_namespace("shop")(object) || in_namespace("")(object));
    let run = folder.pipe(
        list(&narrow).to_string(),
        "nodes worker-4 --fail-on lossy --complete -f -",
    );
    assert!(
        run.code == 1 && run.stderr.contains("not collected: ci."),
        "{run:?}"
    );
}

#[test]
fn what_collectors_save_beside_the_objects_is_no_warning() {
    let mut objects = shop();
    let clean = bundle(&objects).run(&format!("{FORECAST} bundle")).json();
    let mut stray = find(&mut objects, "Pod", "debug").clone();
    objects.retain(|object| *object != stray);
    let folder = bundle(&objects);
    for field in ["apiVersion", "kind"] {
        stray.as_object_mut().unwrap().remove(field);
    }
    let of_another_kind = r#"{"metadata": {"name": "cluster"}, "spec": {"audit": {}}}"#;
    let empty_zip = [b"PK\x05\x06".as_slice(), &[0; 18]].concat();
    for (file, contents) in [
        (
            "namespaces/shop/pods/debug/debug.json",
            stray.to_string().as_bytes(),
        ),
        ("config/apiserver.json", of_another_kind.as_bytes()),
        ("config/configmaps/shop/settings/mode.json", b"shared"),
        ("events/shop.json", b""),
        ("nodes/worker-1.zip", b""),
        ("nodes/worker-2.zip", &empty_zip),
        ("nodes/worker-3.tar", &[0; 1024]),
    ] {
        folder.write(&format!("bundle/{file}"), contents);
    }
    let run = folder.run(&format!("{FORECAST} bundle"));
    assert_eq!((run.json(), run.stderr.as_str()), (clean, ""));

    // A budget with no kind would have changed the answer.
    let budget = r#"{"metadata": {"name": "web"}, "spec": {"selector": {}}}"#;
    folder.write("bundle/config/web.json", budget);
    let run = folder.run(&format!("{FORECAST} bundle"));
    assert!(run.stderr.contains("web.json"), "{run:?}");
}

#[test]
fn the_closing_line_of_an_older_cluster_info_dump_is_passed_over() {
    let (folder, dump) = (Folder::new(), list(&shop()).to_string());
    let clean = folder.pipe(&dump, &format!("{FORECAST} -")).json();
    for ending in ["\n", ""] {
        let dump = format!("{dump}\nCluster info dumped to standard output{ending}");
        assert_eq!(folder.pipe(dump, &format!("{FORECAST} -")).json(), clean);
    }
}

#[test]
fn nodes_are_not_safe_when_every_pod_is_on_a_node_that_was_not_saved() {
    let mut objects = shop();
    for pod in objects.iter_mut().filter(|object| object["kind"] == "Pod") {
        pod["spec"]["nodeName"] = "masked".into();
    }
    let words = "forecast worker-1 --complete --fail-on lossy -f -";
    let run = Folder::new().pipe(list(&objects).to_string(), words);
    let says_why = run.stdout.contains("a node that was not saved (masked)");
    assert!(run.code == 1 && says_why, "{run:?}");
}
