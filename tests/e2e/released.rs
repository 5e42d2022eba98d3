//! What users stored with earlier releases. See `tests/released/README.md`.

use std::fs;
use std::process::Command;

use harness::api::{condition, path_of};
use harness::plane::Plane;
use harness::process::Run;
use harness::reports::{row, verdict};
use harness::tools::{checkout, drainsight, isolated};
use http::Method;
use serde_json::Value;

fn stored(name: &str) -> Value {
    let bytes = fs::read(checkout().join("tests/released").join(name)).unwrap();
    serde_json::from_slice(&bytes).unwrap()
}

fn plugin(words: &str) -> Command {
    let mut command = isolated(drainsight());
    command
        .args(words.split(' '))
        .current_dir(checkout().join("tests/released"));
    command
}

fn json_of(command: &mut Command) -> Value {
    let run = command.finish();
    assert_eq!(run.code, Some(0), "{run:?}");
    assert!(!run.stderr.contains("warning"), "{run:?}");
    serde_json::from_str(&run.stdout).unwrap()
}

/// Later releases may add fields, and nothing else.
#[track_caller]
fn assert_kept(old: &Value, new: &Value, path: &str) {
    match (old, new) {
        (Value::Object(fields), _) => {
            for (key, value) in fields {
                assert_kept(value, &new[key], &format!("{path}.{key}"));
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                assert_kept(old, new, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(old, new, "{path}"),
    }
}

#[test]
fn a_report_opens_whole() {
    for (name, file, lost) in [
        ("a", "report.json", "debug"),
        ("worker-1", "88b2cd7/report.json", "price-import"),
    ] {
        let shown = json_of(&mut plugin(&format!("show {name} -f {file} -o json")));
        assert_kept(&stored(file), &shown["items"][0], file);
        for view in ["-o wide", "-o html", "--timeline"] {
            let text = plugin(&format!("show {name} -f {file} {view}")).succeed();
            assert!(text.contains(lost), "{text}");
        }
    }
}

#[test]
fn a_timeline_keeps_each_of_its_events() {
    let timeline = plugin("show worker-1 -f 88b2cd7/report.json --timeline").succeed();
    for (time, event, detail) in [
        ("23:30:52", "Cordoned", "worker-1"),
        ("23:30:53", "Evicted", "shop/db-0"),
        ("23:30:53", "Lost", "shop/price-import"),
        ("23:30:53", "Stranded", "shop/db-0"),
        ("23:30:53", "Down", "59 s"),
        ("23:30:53", "Drained", "0 s"),
        ("23:30:55", "Ready", "web-58bbc4b89b-stj2r on worker-3"),
        ("23:31:50", "Uncordoned", "worker-1"),
        ("23:31:52", "Ready", "db-0 on worker-1"),
    ] {
        let tells = |line: &str| [time, event, detail].iter().all(|it| line.contains(it));
        assert!(timeline.lines().any(tells), "{time} {event}\n{timeline}");
    }
}

#[test]
fn a_snapshot_opens_whole() {
    for file in ["snapshot.json", "88b2cd7/snapshot.json"] {
        let saved_again = json_of(&mut plugin(&format!("snapshot -f {file}")));
        assert_kept(&stored(file), &saved_again, file);
    }
}

#[test]
fn each_entry_of_an_accept_file_applies() {
    let gate = |node: &str, accept: &str| {
        let words = format!("forecast {node} -f 88b2cd7/snapshot.json --complete");
        let mut command = plugin(&format!("{words} --fail-on disruptive{accept}"));
        command.finish().code
    };
    // The database is on the first of these nodes, and the payments are on the second.
    for node in ["worker-1", "worker-2"] {
        assert_eq!(gate(node, ""), Some(3));
        assert_eq!(gate(node, " --accept 88b2cd7/accept.yaml"), Some(0));
    }
}

#[test]
fn a_plan_is_rehearsed_in_its_own_batches() {
    let rehearsal = json_of(&mut plugin(
        "rehearse --plan 88b2cd7/plan.json -f 88b2cd7/snapshot.json --complete \
         --accept 88b2cd7/accept.yaml -o json",
    ));
    let nodes = |batches: &Value| {
        let batches = batches.as_array().unwrap().iter();
        Vec::from_iter(batches.map(|batch| batch["nodes"].clone()))
    };
    let planned = nodes(&stored("88b2cd7/plan.json")["batches"]);
    // The roll stops in its first batch, at a budget.
    let rehearsed = [&rehearsal["steps"], &rehearsal["afterFixes"]["steps"]].map(nodes);
    assert_eq!(rehearsed.concat(), planned);
}

#[test]
fn a_rule_file_opens_and_its_rules_apply() {
    let forecast = json_of(&mut plugin(
        "forecast a -f snapshot.json --rules rules.yaml -o json",
    ));
    let widget = row(&forecast["items"][0], "widget").unwrap().to_string();
    assert!(
        widget.contains("The widget operator recreates the pod."),
        "{widget}"
    );
}

#[test]
fn a_record_and_a_rescue_secret_in_a_cluster_stay_whole() {
    let plane = Plane::start();
    plane.install_chart(&["rescue.enabled=true"]);
    let records = ["report.json", "88b2cd7/report.json"].map(|file| {
        let mut record = stored(file);
        record["metadata"]["resourceVersion"].take();
        record["metadata"] = plane.create(record.clone())["metadata"].take();
        let status = format!("{}/status", path_of(&record));
        plane.api().call(Method::PUT, &status, &record).unwrap();
        record
    });

    plane.add_nodes(&["c", "d"]);
    plane.spread("web", ["c", "d"]);
    let _operator = plane
        .operator()
        .flags(["--rescue", "--retention-age=876000h"])
        .start();
    plane.cordon("c");
    plane.await_report("c", "Safe", |report| {
        verdict(report) == "Safe" && condition(report, "Current") == Some("True")
    });

    for record in records {
        let kept = plane.api().get(&path_of(&record));
        for field in ["verdict", "summary", "pods", "drain", "gaps"] {
            assert_kept(&record["status"][field], &kept["status"][field], field);
        }
    }

    plane.create(stored("rescue-secret.json"));
    let restored = plane.kubectl(&["drainsight", "restore", "default/debug", "-o", "json"]);
    let restored: Value = serde_json::from_str(&restored).unwrap();
    assert_eq!(restored, stored("restored.json"));
}
