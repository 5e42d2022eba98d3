//! What users stored with the first release. See `tests/released/README.md`.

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
    let shown = json_of(&mut plugin("show a -f report.json -o json"));
    assert_kept(&stored("report.json"), &shown["items"][0], "");
    for view in ["-o wide", "-o html", "--timeline"] {
        let text = plugin(&format!("show a -f report.json {view}")).succeed();
        assert!(text.contains("debug"), "{text}");
    }
}

#[test]
fn a_snapshot_opens_whole() {
    let saved_again = json_of(&mut plugin("snapshot -f snapshot.json"));
    assert_kept(&stored("snapshot.json"), &saved_again, "");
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
    let mut record = stored("report.json");
    record["metadata"]["resourceVersion"].take();
    record["metadata"] = plane.create(record.clone())["metadata"].take();
    let status = format!("{}/status", path_of(&record));
    plane.api().call(Method::PUT, &status, &record).unwrap();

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

    let kept = plane.api().get(&path_of(&record));
    for field in ["verdict", "summary", "pods", "drain", "gaps"] {
        assert_kept(&record["status"][field], &kept["status"][field], field);
    }

    plane.create(stored("rescue-secret.json"));
    let restored = plane.kubectl(&["drainsight", "restore", "default/debug", "-o", "json"]);
    let restored: Value = serde_json::from_str(&restored).unwrap();
    assert_eq!(restored, stored("restored.json"));
}
