//! Objects as other programs write them: Go's YAML, watches, Python and a shell's `2>&1`.

use serde_json::{Value, json};

use super::{Folder, find, list, shop};

/// What was read, field by field.
fn facts(text: &str) -> Value {
    Folder::new().pipe(text, "snapshot -f -").json()["items"].take()
}

fn respell(value: &mut Value, spell: fn(u64) -> String) {
    match value {
        Value::Number(number) => *value = format!("@{}@", spell(number.as_u64().unwrap())).into(),
        Value::Array(items) => items.iter_mut().for_each(|it| respell(it, spell)),
        Value::Object(map) => map.values_mut().for_each(|it| respell(it, spell)),
        _ => {}
    }
}

#[test]
fn a_whole_number_may_be_spelt_in_any_way_that_kubectl_accepts() {
    let mut objects = shop();
    let pod = &mut find(&mut objects, "Pod", "debug")["spec"];
    pod["priority"] = 2_000_000_000.into();
    pod["securityContext"] = json!({"runAsUser": 1_000_650_000});
    pod["containers"][0]["readinessProbe"] = json!({"periodSeconds": 20});
    find(&mut objects, "PodDisruptionBudget", "")["spec"]["minAvailable"] = 12.into();
    find(&mut objects, "Job", "")["spec"]["podFailurePolicy"] =
        json!({"rules": [{"onExitCodes": {"values": [42]}}]});
    let clean = facts(&list(&objects).to_string());

    let in_json: [fn(u64) -> String; 3] = [
        |n| format!("{n}.0"),
        |n| format!("{n:e}"),
        |n| format!("{n:e}").replace('e', "e+0"),
    ];
    let in_yaml: [fn(u64) -> String; 4] = [
        |n| format!("{n:#x}"),
        |n| format!("0{n:o}"),
        |n| format!("+{n}"),
        |n| format!("{n}_"),
    ];
    let spellings = in_json.iter().map(|spell| (spell, ""));
    for (&spell, head) in spellings.chain(in_json.iter().chain(&in_yaml).map(|it| (it, "---\n"))) {
        let mut whole = list(&objects);
        respell(&mut whole, spell);
        let text = format!("{head}{whole:#}")
            .replace("\"@", "")
            .replace("@\"", "");
        assert_eq!(facts(&text), clean, "{head}{}", spell(20));
    }
}

#[test]
fn only_its_field_decides_what_an_unquoted_word_is() {
    let node = "kind: Node\nmetadata: {name: 1e3, labels: {spot: yes}}\nspec: {unschedulable: yes}\n\
                status: {allocatable: {pods: 1_10}}";
    let read = &facts(node)[0];
    assert_eq!(
        read["metadata"],
        json!({"name": "1e3", "labels": {"spot": "yes"}})
    );
    assert_eq!(read["spec"]["unschedulable"], true);
    assert_eq!(read["status"]["allocatable"]["pods"], "110");
}

#[test]
fn watch_events_leave_the_cluster_as_it_was_at_the_last_one() {
    let mut objects = shop();
    let clean = facts(&list(&objects).to_string());
    let event = |name: &str, object: &Value| json!({"type": name, "object": object});
    let debug = find(&mut objects, "Pod", "debug").clone();
    let (mut pending, mut gone) = (debug.clone(), debug.clone());
    pending["spec"]["nodeName"] = Value::Null;
    gone["metadata"]["name"] = "gone".into();
    let mut events = Vec::from_iter(objects.iter().map(|object| event("ADDED", object)));
    events.extend([
        event("ADDED", &gone),
        event("DELETED", &debug),
        event("ADDED", &pending),
        event(
            "BOOKMARK",
            &json!({"kind": "Pod", "metadata": {"resourceVersion": "9"}}),
        ),
        event("MODIFIED", &debug),
        event("DELETED", &gone),
    ]);
    let writers: [fn(&Value) -> String; 2] = [
        |event| format!("{event}\n"),
        |event| format!("{}---\n", serde_saphyr::to_string(event).unwrap()),
    ];
    for write in writers {
        let folder = Folder::new();
        folder.write("dump/watched", String::from_iter(events.iter().map(write)));
        assert_eq!(folder.run("snapshot -f dump").json()["items"], clean);
    }
}

#[test]
fn what_cannot_be_read_is_named_by_its_cause_and_is_never_safe() {
    let pod = json!({"kind": "Pod", "metadata": {"name": "a"}, "spec": {"nodeName": "worker-4"}});
    let (pods, snake) = (
        list(std::slice::from_ref(&pod)),
        pod.to_string().replace("nodeName", "node_name"),
    );
    let log = "E0131 12:00:00.000000 7 memcache.go:287] couldn't get resource list";
    for (text, cause) in [
        (
            pods.to_string().replace("apiVersion", "api_version"),
            "snake_case",
        ),
        (
            "api_version: v1\nitems: []\nkind: PodList".into(),
            "snake_case",
        ),
        ("{'api_version': 'v1', 'items': []}".into(), "snake_case"),
        (snake, "snake_case"),
        (
            "apiVersion: v1\nkind: pod\nmetadata: {name: a}".into(),
            "kind must be spelt Pod",
        ),
        (
            format!("Warning: v1 is deprecated\n{pods:#}"),
            "line 1: a warning",
        ),
        (format!("{log}\n{pods:#}"), "line 1: a warning"),
        (
            format!("{pods}\nError from server (Forbidden): no"),
            "line 2: a warning",
        ),
        (
            "kind: Pod\nmetadata:\n  name: a\n  labels:\n    canary: true".into(),
            "metadata.labels.canary must be text, not a boolean; put it in quotes",
        ),
    ] {
        for name in ["dump/more.json", "dump/more"] {
            let folder = Folder::new();
            folder.write("dump/rest.json", list(&shop()).to_string());
            let gate = "forecast worker-4 --fail-on unknown --complete -f dump";
            assert_eq!(folder.run(gate).code, 0);
            folder.write(name, &text);
            let run = folder.run(gate);
            assert!(
                run.code != 0 && run.stderr.contains(cause),
                "{text}: {run:?}"
            );
            (folder.run(&format!("nodes -f {name}"))).assert_refused(1, &[name, cause]);
        }
    }
}

#[test]
fn a_warning_above_yaml_is_passed_over() {
    let yaml = serde_saphyr::to_string(&list(&shop())).unwrap();
    let warned = format!("Warning: v1: deprecated\nWarning: again\n{yaml}");
    assert_eq!(facts(&warned), facts(&yaml));
}

#[test]
fn an_object_of_countless_small_values_is_refused() {
    let containers = "{},".repeat(400_000);
    let pod = format!(r#"{{"kind": "Pod", "spec": {{"containers": [{containers}{{}}]}}}}"#);
    (Folder::new().pipe(pod, "nodes -f -")).assert_refused(1, &["limit of 500000 values"]);
}

#[test]
fn an_endless_chain_of_owners_is_followed_only_so_far() {
    let link = |kind: &str, index: usize| {
        let next = format!("set-{}", index + 1);
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": next, "uid": next, "controller": true});
        let name = format!("set-{index}");
        json!({"kind": kind, "metadata": {"name": name, "uid": name, "ownerReferences": [owner]},
               "spec": {"nodeName": "a"}})
    };
    let mut objects = Vec::from_iter((1..10_000).map(|index| link("ReplicaSet", index)));
    objects.extend([
        link("Pod", 0),
        json!({"kind": "Node", "metadata": {"name": "a"}}),
    ]);
    let run = Folder::new().pipe(list(&objects).to_string(), "forecast a -o json -f -");
    let pod = &run.json()["items"][0]["status"]["pods"][0];
    assert_eq!(pod["owners"].as_array().unwrap().len(), 32);
    assert!(pod["findings"].to_string().contains("32 owners"), "{pod}");
}
