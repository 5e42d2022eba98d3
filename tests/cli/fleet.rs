//! Several saved clusters: `--each`, and the refusal to take them for one.

use std::process::Command;

use serde_json::{Value, json};

use super::golden::assert_recorded;
use super::{Folder, SNAPSHOT, find, finish, list, shop};

/// The shop as another cluster would have it: the same names, and other UIDs.
fn shop_of(cluster: &str) -> Vec<Value> {
    let text = json!(shop()).to_string();
    let text = text.replace(r#""uid":""#, &format!(r#""uid":"{cluster}-"#));
    serde_json::from_str(&text).unwrap()
}

/// `fleet/` has three clusters. In `c`, the budget of `payments` is open.
fn fleet() -> Folder {
    let folder = Folder::new();
    for name in ["a", "b", "c"] {
        let mut objects = shop_of(name);
        if name == "c" {
            let budget = find(&mut objects, "PodDisruptionBudget", "payments");
            budget["spec"]["maxUnavailable"] = 1.into();
            budget["status"]["disruptionsAllowed"] = 1.into();
            budget["status"]["desiredHealthy"] = 1.into();
        }
        folder.write(&format!("fleet/{name}.json"), list(&objects).to_string());
    }
    folder.write("fleet/README.md", "Saved every night.");
    folder.write("fleet/.git/index.json", "{");
    folder
}

fn field_of_each<'a>(items: &'a Value, field: &str) -> Vec<&'a str> {
    let items = items.as_array().unwrap().iter();
    items.map(|item| item[field].as_str().unwrap()).collect()
}

#[test]
fn each_cluster_is_answered_as_it_is_alone() {
    let folder = fleet();
    for command in ["nodes", "rehearse", "check"] {
        let flags = "--complete --group-by namespace -o json";
        let whole = folder
            .run(&format!("{command} -f fleet --each {flags}"))
            .json();
        let names = field_of_each(&whole["clusters"], "cluster");
        assert_eq!(names, ["a.json", "b.json", "c.json"]);
        for (index, name) in names.into_iter().enumerate() {
            let mut alone = folder
                .run(&format!("{command} -f fleet/{name} {flags}"))
                .json();
            alone["cluster"] = name.into();
            assert_eq!(whole["clusters"][index], alone, "{command} {name}");

            let mut own = whole["problems"].as_array().unwrap().clone();
            own.retain_mut(|it| it.as_object_mut().unwrap().remove("cluster").unwrap() == name);
            let expected = alone["problems"].as_array().unwrap();
            assert_eq!(own.len(), expected.len(), "{command} {name}");
            assert!(
                own.iter().all(|it| expected.contains(it)),
                "{command} {name}"
            );
        }
        assert_eq!(whole["verdict"], "Lossy");
        assert_eq!([&whole["finishes"], &whole["complete"]], [false, true]);
        let yaml =
            folder.run(&format!("{command} -f fleet --each {flags}").replace("json", "yaml"));
        assert_eq!(
            serde_saphyr::from_str::<Value>(&yaml.stdout).unwrap(),
            whole
        );
    }
}

#[test]
fn a_fault_that_clusters_share_stands_once() {
    let folder = fleet();
    let words = "rehearse worker-1 worker-2 -f fleet --each --complete";
    let answer = folder.run(&format!("{words} -o json")).json();
    let fixes = answer["fixes"].as_array().unwrap();
    let clusters_of = |reason: &str| {
        let found = fixes.iter().filter(|fix| fix["reason"] == reason);
        Vec::from_iter(found.map(|fix| fix["clusters"].clone()))
    };
    assert_eq!(
        clusters_of("BudgetNeverOpens"),
        [json!(["a.json", "b.json"])]
    );
    assert_eq!(
        clusters_of("BarePod"),
        [json!(["a.json", "b.json", "c.json"])]
    );
    let run = finish(folder.command(words).env("COLUMNS", "110"));
    assert_recorded("fleet.txt", &run.stdout);
}

#[test]
fn a_manifest_names_the_clusters_that_it_is_for() {
    let words = "nodes worker-2 -f fleet --each --complete -o fixes";
    let fixes = fleet().run(words).stdout;
    let why = "# Stops: Deployment shop/payments (BudgetNeverOpens), in a.json and b.json.";
    assert!(
        fixes.contains(why) && fixes.matches("\nkind: ").count() == 1,
        "{fixes}"
    );
}

#[test]
fn a_fleet_s_own_answer_is_a_baseline_for_each_of_its_clusters() {
    let folder = fleet();
    let words = "check -f fleet --each --complete";
    folder.write("base.json", folder.run(&format!("{words} -o json")).stdout);
    let gate = format!("{words} --baseline base.json --fail-on unknown");
    assert_eq!(folder.run(&gate).code, 0);
    // The closed budget is known of a and b, and is new in c.
    folder.write("fleet/c.json", list(&shop_of("c")).to_string());
    let run = folder.run(&gate);
    assert!(
        run.code == 3 && run.stderr.contains("in c.json trips"),
        "{run:?}"
    );
}

#[test]
fn a_cluster_that_cannot_be_read_is_a_row_and_fails_the_gate() {
    let folder = fleet();
    let words = "nodes worker-4 -f fleet --each --complete --fail-on blocked";
    assert_eq!(folder.run(words).code, 0);

    folder.write("fleet/d.json", &list(&shop()).to_string()[..4000]);
    let run = folder.run(words);
    let row = run.stdout.lines().find(|line| line.starts_with("d.json"));
    assert!(
        run.code == 1 && row.unwrap().contains("cut short"),
        "{run:?}"
    );
    assert_eq!(folder.run(&words.replace("worker-4", "worker-2")).code, 3);

    let answer = folder
        .run("nodes worker-4 -f fleet --each --complete -o json")
        .json();
    assert_eq!(answer["gateVerdict"], "Unknown");
    assert_eq!([&answer["finishes"], &answer["complete"]], [false, false]);
    assert!(
        answer["clusters"][3]["error"]
            .as_str()
            .unwrap()
            .contains("cut short")
    );

    // Without --complete, no dump shows that it has no quotas.
    let incomplete =
        folder.run("nodes worker-3 -f fleet/a.json -f fleet/b.json --each --fail-on lossy");
    assert!(incomplete.stdout.contains("Incomplete."), "{incomplete:?}");
    assert_ne!(incomplete.code, 0);
}

#[test]
fn what_holds_for_every_cluster_is_read_and_told_once() {
    let folder = fleet();
    let accept = "accept:
- {namespace: shop, reasons: [BudgetNeverOpens], why: Some have it.}
- {namespace: shop, reasons: [QuotaExceeded], why: None has it.}";
    folder.write("accept.yaml", accept);
    let run = folder.run("nodes -f fleet --each --complete --accept accept.yaml");
    assert_eq!(
        run.stderr,
        "warning: accept entry 2 (None has it.) matches nothing\n"
    );

    let fix = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: payments, namespace: shop}, spec: {maxUnavailable: 1}}";
    let run = folder.pipe(
        fix,
        "nodes worker-2 -f fleet --each --complete --with - --fail-on blocked",
    );
    assert!(
        run.code == 0 && run.stderr.contains("a.json and b.json: In memory only"),
        "{run:?}"
    );

    for (flags, cause) in [
        ("--accept missing.yaml", "missing.yaml"),
        ("--drainer gek", "gek"),
    ] {
        let run = folder.run(&format!("nodes -f fleet --each {flags}"));
        run.assert_refused(1, &[cause]);
        assert_eq!(run.stderr.lines().count(), 1, "{run:?}");
    }
}

#[test]
fn of_several_paths_each_is_a_cluster_unless_it_holds_several() {
    let folder = fleet();
    let (nodes, others): (Vec<_>, Vec<_>) = shop_of("d")
        .into_iter()
        .partition(|it| it["kind"] == "Node");
    folder.write("bundle/nodes.json", list(&nodes).to_string());
    folder.write("bundle/others.json", list(&others).to_string());
    let words = "nodes -f bundle -f fleet -f shop.json -f bundle --each --complete -o json";
    assert_eq!(
        field_of_each(&folder.run(words).json()["clusters"], "cluster"),
        [
            "bundle",
            "fleet/a.json",
            "fleet/b.json",
            "fleet/c.json",
            "shop.json"
        ]
    );
}

#[test]
fn one_input_that_holds_two_clusters_is_refused() {
    let folder = fleet();
    folder.write(
        "joined.json",
        format!("{}\n{}", list(&shop_of("a")), list(&shop_of("b"))),
    );
    folder.write("snapshots/monday.json", SNAPSHOT);
    folder.write("snapshots/tuesday.json", SNAPSHOT);
    for name in ["a", "b"] {
        let mut objects = shop_of(name);
        objects.retain(|it| it["kind"] == "Node" || it["kind"] == "Pod");
        let text = list(&objects).to_string();
        folder.write(&format!("namesakes/{name}.json"), &text);
        let renamed = text.replace("worker-", &format!("{name}-worker-"));
        folder.write(
            &format!("strangers/{name}.json"),
            renamed.replace("control-", &format!("{name}-control-")),
        );
    }
    for input in [
        "fleet",
        "fleet/a.json -f shop.json",
        "joined.json",
        "snapshots",
        "namesakes",
        "strangers",
    ] {
        for command in ["nodes", "forecast worker-1", "check", "snapshot"] {
            let run = folder.run(&format!("{command} -f {input}"));
            run.assert_refused(1, &["more than one cluster", "--each"]);
        }
    }
}

#[test]
fn parts_of_one_cluster_are_still_one() {
    let folder = Folder::new();
    let is_of_first = |object: &Value| {
        object["spec"]["nodeName"] == "worker-1" || object["metadata"]["name"] == "worker-1"
    };
    let (first, rest): (Vec<_>, Vec<_>) = shop().into_iter().partition(is_of_first);
    folder.write("parts/worker-1.json", list(&first).to_string());
    folder.write("parts/rest.json", list(&rest).to_string());
    folder.write("twice/a.json", list(&shop()).to_string());
    folder.write("twice/b.json", list(&shop()).to_string());
    let answer = |input: &str| {
        folder
            .run(&format!("nodes -f {input} --complete -o json"))
            .json()
    };
    assert_eq!(answer("parts"), answer("twice/a.json"));
    assert_eq!(answer("twice"), answer("twice/a.json"));
}

#[test]
fn flags_that_would_leave_a_cluster_out_are_refused() {
    let folder = fleet();
    for (words, cause) in [
        (
            "forecast a --context a --context b",
            "only nodes, rehearse and check",
        ),
        ("--context a nodes --context b", "after the command"),
        ("nodes --context a --context b -f fleet", "--each"),
        ("nodes --context a --all-contexts", "--all-contexts"),
        ("nodes --all-contexts -f fleet", "--all-contexts"),
        ("nodes --each", "--filename"),
        ("check -f fleet --each -o sarif", "one cluster"),
        ("rehearse -f fleet --each --plan plan.json", "one cluster"),
    ] {
        folder.run(words).assert_refused(2, &[cause]);
    }
    folder.write("empty/README.md", "Nothing yet.");
    folder
        .run("nodes -f empty --each")
        .assert_refused(1, &["no saved clusters"]);
}

#[cfg(unix)]
#[test]
fn a_cluster_s_name_stays_text() {
    let folder = fleet();
    let name = "<b>x\n$(touch made)\u{1b}[2J.json";
    std::fs::rename(folder.path("fleet/a.json"), folder.path("fleet").join(name)).unwrap();
    let words = "nodes -f fleet --each --complete";
    let html = folder.run(&format!("{words} -o html")).stdout;
    assert!(html.contains("&lt;b&gt;x") && !html.contains("<b>x"));
    assert!(!folder.run(words).stdout.contains('\u{1b}'));

    let answer = folder.run(&format!("{words} -o json")).json();
    let fixes = answer["fixes"].as_array().unwrap().iter();
    for command in fixes.flat_map(|fix| fix["commands"].as_array().unwrap()) {
        let script = format!("kubectl() {{ :; }}\n{}", command.as_str().unwrap());
        let run = finish(
            Command::new("sh")
                .args(["-c", &script])
                .current_dir(folder.path("")),
        );
        assert!(run.code == 0 && !folder.path("made").exists(), "{script}");
    }
}
