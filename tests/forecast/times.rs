//! How long a roll takes, what that rests on, and when each team's turn comes.

use std::path::Path;

use harness::objects::{deployment, object};
use harness::recording::{Observed, recordings_in};
use serde_json::{Value, json};

use crate::dump::{Dump, run_on};
use crate::rehearse::{rehearse, run_guarded};

fn range(seconds: &Value) -> (u64, u64) {
    let end = |name: &str| seconds[name].as_u64().unwrap();
    (end("least"), end("most"))
}

/// Marks the pod as having turned Ready that many seconds after it was scheduled.
fn started_in(dump: &mut Dump, pod: &str, seconds: u32) {
    let ready = format!("2026-01-01T00:{:02}:{:02}Z", seconds / 60, seconds % 60);
    let conditions = json!([
        {"type": "PodScheduled", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"},
        {"type": "ContainersReady", "status": "True", "lastTransitionTime": ready},
        {"type": "Ready", "status": "True", "lastTransitionTime": ready},
    ]);
    dump.edit("Pod", pod, json!({"status": {"conditions": conditions}}));
}

/// The dump's rehearsal, which its snapshot must give too.
fn rehearse_both(dump: &Dump, words: &str) -> Value {
    let roll = rehearse(dump, words);
    let args = format!("rehearse {words} -o json");
    let output = run_on(
        &dump.snapshot().to_string(),
        &Vec::from_iter(args.split(' ')),
    );
    let of_snapshot: Value = serde_json::from_slice(&output.stdout).unwrap();
    for field in ["seconds", "timing", "turns"] {
        assert_eq!(of_snapshot[field], roll[field], "{field}");
    }
    roll
}

#[test]
fn the_range_holds_nine_real_rolls_in_ten_and_is_narrow() {
    let folders = recordings_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rolls/timed"));
    let mut misses = Vec::new();
    for folder in &folders {
        let observed = Observed::read(folder);
        let roll = Dump::read(&folder.join("cluster.json")).json(&observed.arguments());
        let (least, most) = range(&roll["seconds"]);
        assert!(most <= 3 * least, "{folder:?}: {least} to {most}");
        if !(least..=most).contains(&observed.seconds.unwrap()) {
            misses.push(folder);
        }
    }
    assert!(
        folders.len() >= 20 && misses.len() * 10 <= folders.len(),
        "{misses:?}"
    );
}

#[test]
fn a_budget_waits_for_each_start_as_long_as_the_running_pods_took() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    run_guarded(&mut dump, deployment("web", 3), &["a"; 3], 1);
    let assumed = rehearse_both(&dump, "a --node-time 0s");
    assert_eq!(
        assumed["timing"]["starts"],
        json!({"observed": 0, "assumed": 1})
    );
    assert!(range(&assumed["seconds"]).1 < 600, "{}", assumed["seconds"]);

    for pod in ["web-0", "web-1", "web-2"] {
        started_in(&mut dump, pod, 300);
    }
    let observed = rehearse_both(&dump, "a --node-time 0s");
    assert_eq!(
        observed["timing"]["starts"],
        json!({"observed": 1, "assumed": 0})
    );
    let (least, most) = range(&observed["seconds"]);
    assert!(
        (700..=900).contains(&least) && most > 900,
        "{least} to {most}"
    );
    assert!(
        dump.text(&["rehearse", "a"])
            .contains("Times observed: pods' starts.")
    );
}

#[test]
fn three_past_drains_tell_how_long_a_node_is_away() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    run_guarded(&mut dump, deployment("web", 2), &["a", "b"], 1);
    for (day, minutes, source) in [(1, 20, "Assumed"), (2, 22, "Assumed"), (3, 24, "Observed")] {
        let at = |minute: u32| format!("2025-12-0{day}T10:{minute:02}:00Z");
        let drain = json!({"node": "a", "startedAt": at(0), "drainedAt": at(1), "endedAt": at(1 + minutes)});
        let report = object("drainsight.io/v1alpha1", "DrainReport", &format!("a-{day}"));
        dump.add(report.with(json!({"status": {"drain": drain}})));
        assert_eq!(
            rehearse_both(&dump, "a")["timing"]["nodeTime"]["source"],
            source
        );
    }
    let node_time = |words| rehearse_both(&dump, words)["timing"]["nodeTime"].take();
    assert_eq!(range(&node_time("a")["seconds"]), (1200, 1440));
    assert_eq!(range(&node_time("a --node-time 1m")["seconds"]), (60, 60));
}

#[test]
fn each_team_is_told_its_turn_and_its_downtime() {
    let mut dump = Dump::with_nodes(&["a", "b", "c"]);
    run_guarded(&mut dump, deployment("web", 2), &["a", "c"], 1);
    dump.run(deployment("ledger", 1).only_on("b"), &["b"]);
    started_in(&mut dump, "ledger-0", 60);
    let words = "a b --node-time 10m --at 2027-01-09T22:00:00Z --group-by app";
    let roll = rehearse_both(&dump, words);
    let mut turns = roll["turns"].as_array().unwrap().iter();
    let ledger = turns.find(|turn| turn["team"] == "ledger").unwrap();
    assert_eq!(ledger["firstStep"]["number"], 2);
    let starts = ledger["firstStep"]["startsAt"]["earliest"]
        .as_str()
        .unwrap();
    assert!(starts.starts_with("2027-01-09T22:10"), "{starts}");
    // It waits for its own node, and then starts.
    let (least, most) = range(&ledger["outages"][0]["seconds"]);
    assert!(
        (600..=665).contains(&least) && most >= 660,
        "{least} to {most}"
    );

    let text = dump.text(&Vec::from_iter(
        ["rehearse"].into_iter().chain(words.split(' ')),
    ));
    assert!(
        text.contains("step 2 starts at 22:10") && text.contains("STAYS DOWN"),
        "{text}"
    );
    assert_eq!(rehearse(&dump, "a b")["turns"], Value::Null);
}
