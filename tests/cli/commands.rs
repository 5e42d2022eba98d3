//! Each command's choices, exit codes and refusals.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{Folder, find, finish, list, shop};

fn each(items: &Value, pointer: &str) -> Value {
    items
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}

#[test]
fn the_gate_trips_from_its_verdict_upward() {
    let folder = Folder::new();
    for (words, code) in [
        ("forecast worker-1", 0),
        ("forecast worker-1 --fail-on lossy", 3),
        ("forecast worker-2 --fail-on Lossy", 0),
        ("forecast worker-2 --fail-on BLOCKED", 3),
        ("forecast worker-3 --fail-on blocked", 0),
        ("forecast worker-3 --fail-on unknown", 3),
        ("forecast worker-4 --fail-on unknown", 0),
        ("nodes -l pool=green --fail-on blocked", 0),
        ("nodes --fail-on blocked", 3),
        ("plan --fail-on blocked", 3),
    ] {
        let run = folder.run(&format!("{words} -f shop.json"));
        assert!(
            run.code == code && !run.stdout.is_empty(),
            "{words}: {run:?}"
        );
    }
}

#[test]
fn a_gate_with_no_evidence_cannot_judge() {
    let mut objects = shop();
    objects.retain(|object| object["kind"] != "Pod");
    for (words, cause) in [("forecast worker-1", "no pods"), ("forecast", "No node")] {
        let words = format!("{words} --fail-on lossy --complete -f -");
        let run = Folder::new().pipe(list(&objects).to_string(), &words);
        assert!(run.code == 1 && run.stderr.contains(cause), "{run:?}");
    }
}

#[test]
fn a_node_is_blamed_on_a_pod_that_is_not_disposable() {
    let mut objects = shop();
    find(&mut objects, "Pod", "runner")["spec"]["nodeName"] = "worker-1".into();
    let run = Folder::new().pipe(list(&objects).to_string(), "nodes worker-1 -o json -f -");
    assert_eq!(run.json()["nodes"][0]["pod"], "shop/debug");
}

#[test]
fn a_lost_pod_under_a_budget_is_blamed_on_what_loses_it() {
    let mut objects = shop();
    let labels = find(&mut objects, "Pod", "web")["metadata"]["labels"]["app"].clone();
    let bare = find(&mut objects, "Pod", "debug");
    bare["metadata"]["labels"] = json!({"app": labels});
    find(&mut objects, "PodDisruptionBudget", "web")["status"]["disruptionsAllowed"] = 0.into();
    let run = |words| Folder::new().pipe(list(&objects).to_string(), words).json();
    let row = &run("forecast worker-1 -o json -f -")["items"][0]["status"]["pods"][0];
    assert_eq!(
        (&row["name"], &row["eviction"]),
        (&json!("debug"), &json!("Waits"))
    );
    assert_eq!(
        run("nodes worker-1 -o json -f -")["nodes"][0]["reason"],
        "BarePod"
    );
}

#[test]
fn a_disposable_pod_that_will_not_leave_trips_the_gate() {
    let mut objects = shop();
    find(&mut objects, "Namespace", "shop")["metadata"]["annotations"] =
        json!({"drainsight.io/disposable": "true"});
    let code = |node| {
        Folder::new()
            .pipe(
                list(&objects).to_string(),
                &format!("forecast {node} --fail-on disruptive --complete -f -"),
            )
            .code
    };
    assert_eq!([code("worker-1"), code("worker-2")], [0, 3]);
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    let folder = Folder::new();
    folder.write("rules.yaml", "rules: 7");
    for (words, code, cause) in [
        (
            "forecast wroker-1",
            1,
            "no node wroker-1 in cluster drainsight-test",
        ),
        ("forecast worker-1 wroker-2", 1, "the nearest: worker-2"),
        (
            "forecast -l pool=red --fail-on lossy",
            1,
            "matches pool=red",
        ),
        ("forecast worker-1 --rules rules.yaml", 1, "rules.yaml"),
        ("owners --node wroker-1", 1, "the nearest: worker-1"),
        ("backup worker-1", 1, "a snapshot holds too little"),
        ("forecast worker-1 -l pool", 2, "cannot be used with"),
        ("forecast --as-group sre", 2, "--as <USER>"),
        ("forecast pod/debug", 2, "node/NAME"),
        ("forecast -l a=b=c", 2, "KEY=VALUE"),
        ("forecast --fail-on bad", 2, "lossy, blocked"),
        ("plan --max-unavailable 0", 2, "from 1"),
        ("owners --sort-by colour", 2, "owner-kind"),
        ("owners replicaste", 2, "replicasets"),
    ] {
        folder
            .run(&format!("{words} -f shop.json"))
            .assert_refused(code, &[cause]);
    }
    folder
        .run("nodes")
        .assert_refused(1, &["no kubeconfig", "-f"]);
    folder.write("config", "users:\n- user: {token: hunter2\n");
    let run = folder.run("nodes --kubeconfig config");
    run.assert_refused(1, &["kubeconfig config", "line"]);
    assert!(!run.stderr.contains("hunter2"));
}

#[test]
fn with_no_node_it_takes_those_being_drained() {
    let folder = Folder::new();
    let none = folder.run("forecast -o json -f shop.json").json();
    assert_eq!(
        [&none["items"], &none["complete"]],
        [&json!([]), &json!(false)]
    );
    let mut objects = shop();
    find(&mut objects, "Node", "worker-2")["spec"] = json!({"unschedulable": true});
    find(&mut objects, "Node", "worker-4")["spec"] =
        json!({"taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]});
    let reports = &folder
        .pipe(list(&objects).to_string(), "forecast -o json -f -")
        .json()["items"];
    assert_eq!(
        each(reports, "/metadata/name"),
        json!(["worker-2", "worker-4"])
    );
    assert_eq!(
        each(reports, "/status/phase"),
        json!(["Cordoned", "Cordoned"])
    );
}

#[test]
fn yaml_says_what_json_does() {
    let folder = Folder::new();
    for command in [
        "forecast node/worker-1 worker-2 worker-1",
        "nodes",
        "plan",
        "owners",
    ] {
        let yaml: Value = serde_saphyr::from_str(
            &folder
                .run(&format!("{command} -f shop.json -o yaml"))
                .stdout,
        )
        .unwrap();
        assert_eq!(
            yaml,
            folder
                .run(&format!("{command} -f shop.json -o json"))
                .json()
        );
    }
}

#[test]
fn a_users_rule_settles_an_unknown_controller() {
    let folder = Folder::new();
    let mut objects = shop();
    find(&mut objects, "Pod", "debug")["metadata"]["ownerReferences"] = json!([{"apiVersion": "example.com/v1", "kind": "Session", "name": "s", "uid": "1", "controller": true}]);
    folder.write("dump.json", list(&objects).to_string());
    folder.write(
        "rules.yaml",
        "\u{feff}rules:\r\n- {group: example.com, kind: Session, afterEviction: Lost}\r\n",
    );
    let lost = |flags| {
        folder
            .run(&format!("forecast worker-1 -o json -f dump.json{flags}"))
            .json()["items"][0]["status"]["summary"]["lost"]
            .take()
    };
    assert_eq!([lost(""), lost(" --rules rules.yaml")], [0, 1]);
}

#[test]
fn a_plan_keeps_apart_nodes_that_are_worse_together() {
    // Each node is disruptive alone, for its Job. Together they also take all of `web` down.
    let mut objects = shop();
    objects.retain(|object| object["kind"] != "PodDisruptionBudget");
    let mut web = objects
        .iter_mut()
        .filter(|object| object["kind"] == "Pod" && object["metadata"]["labels"]["app"] == "web");
    web.next().unwrap()["spec"]["nodeName"] = "worker-3".into();
    web.for_each(|pod| pod["spec"]["nodeName"] = "worker-2".into());

    let plan = Folder::new()
        .pipe(
            list(&objects).to_string(),
            "plan --max-unavailable 100% -o json -f -",
        )
        .json();
    assert_eq!(
        each(&plan["batches"], "/nodes"),
        json!([["worker-2", "worker-4"], ["worker-3"]])
    );
    assert_eq!(
        each(&plan["needsAction"], "/name"),
        json!(["worker-1", "control-1"])
    );
}

#[test]
fn owners_shows_each_object_for_what_it_is() {
    let folder = Folder::new();
    let mut objects = shop();
    find(&mut objects, "ReplicaSet", "web")["metadata"]["uid"] = "another".into();
    folder.write("dump.json", list(&objects).to_string());
    let listed = |words: &str, pointer| {
        each(
            &folder
                .run(&format!("owners {words} -o json -f dump.json"))
                .json()["objects"],
            pointer,
        )
    };

    assert_eq!(
        listed("pod/etcd pod/debug pod/db-0 --sort-by name", "/ownership"),
        json!(["Owned", "Bare", "Static"])
    );
    assert_eq!(
        listed("-l app=web", "/owners/0/state"),
        json!(["Recreated", "Recreated", "Recreated"])
    );
    assert_eq!(
        listed("rs,jobs --sort-by -kind,-owner", "/owners/0/name"),
        json!(["web", "payments", null])
    );
    assert_eq!(listed("-n ci", "/name"), json!(["runner"]));
    assert_eq!(
        listed(
            "--node worker-4 --sort-by -.metadata.namespace",
            "/namespace"
        ),
        json!(["shop", "ci"])
    );
}

#[test]
fn a_backup_is_for_its_owner_alone_even_through_the_shell() {
    let folder = Folder::new();
    folder.write("dump.json", list(&shop()).to_string());
    folder.write("lost.json", "");
    fs::set_permissions(folder.path("lost.json"), fs::Permissions::from_mode(0o644)).unwrap();
    let file = File::create(folder.path("lost.json")).unwrap();
    assert_eq!(
        finish(
            folder
                .command("backup worker-1 worker-4 -o json -f dump.json")
                .stdout(file)
        )
        .code,
        0
    );

    assert_eq!(
        folder
            .path("lost.json")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    let saved: Value =
        serde_json::from_slice(&fs::read(folder.path("lost.json")).unwrap()).unwrap();
    assert_eq!(
        each(&saved["items"], "/metadata/name"),
        json!(["runner", "debug"])
    );
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_gates_code() {
    let folder = Folder::new();
    for (words, code) in [
        ("owners", 0),
        ("snapshot", 0),
        ("nodes -o json", 0),
        ("forecast worker-1 --fail-on lossy", 3),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let run = finish(
            folder
                .command(&format!("{words} -f shop.json"))
                .stdout(writer),
        );
        assert!(
            run.code == code && !run.stderr.contains("error"),
            "{words}: {run:?}"
        );
    }
}

#[test]
fn shells_and_kubectl_get_completions() {
    let folder = Folder::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(
            folder
                .run(&format!("completion {shell}"))
                .stdout
                .contains("max-unavailable")
        );
    }
    for (words, candidates) in [
        ("fo", "forecast\n:4\n"),
        ("plan --ma", "--max-unavailable\n:4\n"),
        ("owners -o tr", "tree\n:4\n"),
        ("nodes -f ", ":0\n"),
    ] {
        assert_eq!(
            folder.run(&format!("__complete {words}")).stdout,
            candidates
        );
    }
}

#[test]
fn saved_objects_have_no_server_to_ask() {
    Folder::new()
        .run("forecast worker-1 -f shop.json --server-dry-run")
        .assert_refused(1, &["--server-dry-run", "cannot be used with -f"]);
}
