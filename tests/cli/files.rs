//! Files as people save them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Folder, SNAPSHOT, find, list, shop};

const FORECAST: &str = "forecast -l pool -o json -f";

fn yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

/// JSON with the keys of every object in reverse order, so that `kind` comes late.
fn reversed(value: &Value) -> String {
    let join = |parts: Vec<String>| parts.join(",");
    match value {
        Value::Object(map) => format!(
            "{{{}}}",
            join(
                map.iter()
                    .rev()
                    .map(|(key, value)| format!("{}:{}", json!(key), reversed(value)))
                    .collect()
            )
        ),
        Value::Array(items) => format!("[{}]", join(items.iter().map(reversed).collect())),
        scalar => scalar.to_string(),
    }
}

/// One list a kind, as the API server sends them.
pub(super) fn typed_lists(objects: &[Value]) -> BTreeMap<String, Value> {
    let mut lists = BTreeMap::new();
    for mut object in objects
        .iter()
        .map(|object| object.as_object().unwrap().clone())
    {
        let (kind, api_version) = (object.remove("kind").unwrap(), object.remove("apiVersion"));
        let kind = kind.as_str().unwrap();
        let list = lists.entry(kind.to_owned()).or_insert_with(
            || json!({"apiVersion": api_version, "kind": format!("{kind}List"), "items": []}),
        );
        list["items"].as_array_mut().unwrap().push(object.into());
    }
    lists
}

#[test]
fn every_way_of_saving_gives_the_answer_of_clean_json() {
    let folder = Folder::new();
    let objects = shop();
    let whole = list(&objects);
    let clean = folder
        .pipe(whole.to_string(), &format!("{FORECAST} -"))
        .json();
    assert_eq!(clean["items"][0]["status"]["verdict"], "Lossy");

    let typed = typed_lists(&objects);
    let each = |write: fn(&Value) -> String| objects.iter().map(write).collect::<String>();
    let each_list = |write: fn(&Value) -> String| typed.values().map(write).collect::<String>();
    let forms = [
        ("indented JSON", format!("{whole:#}")),
        ("a YAML List", yaml(&whole)),
        (
            "YAML documents, some empty",
            each(|object| format!("---\n# nothing\n---\n{}", yaml(object))),
        ),
        ("YAML outputs appended", each_list(yaml)),
        (
            "JSON objects appended",
            each(|object| format!("{object:#}\n")),
        ),
        ("typed lists, kind last", each_list(Value::to_string)),
        ("typed lists, kind first", each_list(reversed)),
        ("a bare array", json!(objects).to_string()),
        ("a YAML sequence", yaml(&json!(objects))),
        (
            "lists in an array",
            json!(typed.values().collect::<Vec<_>>()).to_string(),
        ),
        ("keys reversed", reversed(&whole)),
        (
            "objects reversed",
            list(&objects.iter().rev().cloned().collect::<Vec<_>>()).to_string(),
        ),
        ("everything twice", whole.to_string().repeat(2)),
    ];
    for (form, text) in forms {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
        for bytes in [
            text.into_bytes(),
            windows.clone().into_bytes(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ] {
            folder.write("saved", bytes);
            assert_eq!(
                folder.run(&format!("{FORECAST} saved")).json(),
                clean,
                "{form}"
            );
        }
    }

    let (first, second) = objects.split_at(20);
    folder.write("first.yaml", yaml(&list(first)));
    assert_eq!(
        folder
            .pipe(
                list(second).to_string(),
                &format!("{FORECAST} first.yaml -f -")
            )
            .json(),
        clean
    );
}

#[test]
fn of_two_copies_the_newer_wins_in_either_order() {
    let folder = Folder::new();
    let mut objects = shop();
    let old = find(&mut objects, "Pod", "debug");
    old["metadata"]["resourceVersion"] = "9".into();
    let mut new = old.clone();
    new["metadata"]["resourceVersion"] = "10".into();
    new["spec"]["nodeName"] = "worker-3".into();
    folder.write("old.json", list(&objects).to_string());
    folder.write("new.json", new.to_string());
    for files in ["-f old.json -f new.json", "-f new.json -f old.json"] {
        let answer = folder
            .run(&format!("owners pod/debug -o json {files}"))
            .json();
        assert_eq!(answer["objects"][0]["node"], "worker-3");
    }
}

#[test]
fn a_large_yaml_dump_trips_no_limit() {
    let pods = (0..3000)
        .map(|index| format!("- kind: Pod\n  metadata: {{name: p{index}}}\n  spec: *spec\n"));
    let head = "- kind: Node\n  metadata: {name: a}\n- kind: Pod\n  metadata: {name: p}\n  spec: &spec {nodeName: a}\n";
    let text = head.to_owned() + &pods.collect::<String>() + &"---\nkind: Service\n".repeat(3000);
    assert_eq!(
        Folder::new().pipe(text, "nodes -o json -f -").json()["nodes"][0]["summary"]["pods"],
        3001
    );
}

#[test]
fn a_bad_file_is_named_with_the_place_and_gives_no_answer() {
    let folder = Folder::new();
    let mut objects = shop();
    let (json, yaml) = (format!("{:#}", list(&objects)), yaml(&list(&objects)));
    let line_of = |text: &str, at: usize| format!("line {}", text[..at].matches('\n').count() + 1);
    let (in_json, in_yaml) = (
        json.find("\"nodeName\"").unwrap(),
        yaml.find("nodeName").unwrap(),
    );
    find(&mut objects, "Pod", "debug")["spec"]["containers"] = "hunter2".into();
    let pods: Vec<Value> = shop()
        .into_iter()
        .filter(|object| object["kind"] == "Pod")
        .collect();

    let cases: [(Vec<u8>, &[&str]); 10] = [
        (
            json[..in_json].into(),
            &[&line_of(&json, in_json), "cut short"],
        ),
        (yaml[..in_yaml].into(), &["cut short"]),
        (
            json.replacen("\"nodeName\"", "hunter2", 1).into(),
            &[&line_of(&json, in_json)],
        ),
        (
            list(&objects).to_string().into(),
            &["line 1, column", "Pod shop/debug cannot be read"],
        ),
        (
            list(&pods).to_string().into(),
            &["no nodes", "kubectl get nodes,"],
        ),
        (
            "NAMESPACE   NAME   READY\nshop   hunter2   1/1\n".into(),
            &["for people", "-A -o json"],
        ),
        ("".into(), &["empty", "-A -o json"]),
        (r#"[{"metadata": {"name": "a"}}]"#.into(), &["no kind"]),
        (b"\x1f\x8b\x08".into(), &["damaged archive"]),
        (
            SNAPSHOT
                .replace(r#""formatVersion":1"#, r#""formatVersion":2"#)
                .into(),
            &["version 2", "upgrade"],
        ),
    ];
    for (bytes, causes) in cases {
        folder.write("bad", bytes);
        let run = folder.run("forecast worker-1 -f bad");
        run.assert_refused(1, &[causes, &["bad"]].concat());
        assert!(!run.stderr.contains("hunter2"), "{run:?}");
    }
    folder
        .run("nodes -f shop.json -f absent.json")
        .assert_refused(1, &["absent.json"]);
}

#[test]
fn a_snapshot_of_format_version_1_opens() {
    let folder = Folder::new();
    folder.write("shop.json", super::SNAPSHOT);
    let answer = folder.run("nodes -o json -f shop.json").json();
    let verdicts: BTreeMap<_, _> = answer["nodes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|node| (node["name"].as_str().unwrap(), &node["verdict"]))
        .collect();
    assert_eq!(
        json!(verdicts),
        json!({"control-1": "Blocked", "worker-1": "Lossy", "worker-2": "Blocked", "worker-3": "Disruptive", "worker-4": "Lossy"})
    );
    assert_eq!(answer["cluster"], "drainsight-test");
    assert_eq!(
        folder
            .pipe(
                folder.run("snapshot -f shop.json").stdout,
                "nodes -o json -f -"
            )
            .json(),
        answer
    );
}

#[test]
fn a_snapshot_never_replaces_its_own_input() {
    let folder = Folder::new();
    folder.write("shop.json", super::SNAPSHOT);
    folder
        .run("snapshot -f shop.json --output-file ./shop.json")
        .assert_refused(1, &["also the input"]);
    assert_eq!(
        std::fs::read_to_string(folder.path("shop.json")).unwrap(),
        super::SNAPSHOT
    );
}

#[test]
fn a_mistyped_namespace_is_named() {
    for (namespace, is_named) in [("Shop", true), ("shop ", true), ("shop-2", false)] {
        let mut objects = shop();
        objects.push(json!({
            "apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
            "metadata": {"name": "web", "namespace": namespace},
        }));
        let run = Folder::new().pipe(list(&objects).to_string(), &format!("{FORECAST} -"));
        let warning = format!("objects in \"{namespace}\" may be missing");
        assert_eq!(run.stderr.contains(&warning), is_named, "{run:?}");
    }
}
