//! Which records are in the story.

use serde_json::{Value, json};

use super::{DAY, answer, assert_says, at, fields, record, saved, show};
use crate::{Folder, list};

fn reports(folder: &Folder, words: &str) -> Value {
    fields(&answer(folder, words)["drains"], &["report"])
}

#[test]
fn it_is_the_latest_roll_unless_a_time_is_given() {
    let old = record("a", -7 * DAY, 100 - 7 * DAY).losing("debug");
    let preview = record("saturday", 0, 0)
        .losing("x")
        .with("status.drain", Value::Null);
    let folder = saved(&[
        old.with("metadata.name", "a-old"),
        record("a", 0, 100),
        // A record is stored twice while it moves to a dated name.
        record("b", 200, 300).with("metadata.name", "b-moving"),
        record("b", 200, 300),
        preview,
    ]);
    for words in ["a b", "-l pool=blue", &format!("--since {}", at(-DAY))] {
        assert_eq!(reports(&folder, words), json!([["a"], ["b"]]), "{words}");
    }
    let left_out = "left out: a-old. To include them, pass --since 2026-01-24T22:00:00Z";
    assert_says(&show(&folder, "a b"), &["No harm", left_out]);
    assert_eq!(
        reports(&folder, "a --since 36500d"),
        json!([["a-old"], ["a"]])
    );
    assert_eq!(reports(&folder, "a-old b"), json!([["a-old"], ["b"]]));
    assert_eq!(
        reports(&folder, &format!("--since {}", at(250))),
        json!([["b"]])
    );
    show(&folder, "a saturday").assert_refused(1, &["saturday is a preview"]);
}

#[test]
fn a_selector_goes_by_the_recorded_labels_or_the_nodes_and_drops_no_record_silently() {
    let unlabelled = record("b", 100, 200).with("status.drain.nodeLabels", json!({}));
    let folder = saved(&[
        record("a", 0, 100).with("status.drain.nodeDeleted", true),
        unlabelled.clone(),
        record("c", 200, 300).with("status.drain.nodeLabels.pool", "green"),
    ]);
    let roll = answer(&folder, "-l pool=blue");
    assert_eq!(fields(&roll["drains"], &["node"]), json!([["a"]]));
    assert!(
        roll["whyIncomplete"]
            .to_string()
            .contains("The labels of b are not known")
    );
    assert_eq!(answer(&folder, "b -l pool=blue")["complete"], true);

    let node = |name| {
        let metadata = json!({"name": name, "labels": {"pool": "blue"}});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata})
    };
    folder.write("nodes.json", list(&[node("b"), node("d")]).to_string());
    let phrases = [
        "Drained 2 of 3 nodes. No harm.",
        "no record in this roll: d.",
    ];
    assert_says(&show(&folder, "-l pool=blue -f nodes.json"), &phrases);
    show(&saved(&[unlabelled]), "-l pool=blue").assert_refused(1, &["labels of b"]);
}

#[test]
fn a_file_of_a_folder_that_is_cut_short_makes_the_story_incomplete() {
    let folder = Folder::new();
    folder.write("records/a.json", record("a", 0, 100).report.to_string());
    folder.write(
        "records/b.json",
        &record("b", 0, 100).report.to_string()[..200],
    );
    let roll = folder.run("show -l pool=blue -f records -o json").json();
    assert!(
        roll["whyIncomplete"].to_string().contains("b.json"),
        "{roll}"
    );
}

#[test]
fn nothing_that_matches_is_an_error_that_says_why() {
    let folder = saved(&[record("a", 0, 100)]);
    let late = format!("--since {}", at(DAY));
    for (words, why) in [
        (late.as_str(), "The latest is from 2026-01-31 22:01 UTC"),
        ("-l pool=red", "no record of the nodes that match pool=red"),
        ("a aa", "no report aa in roll.json; the nearest: a"),
    ] {
        show(&folder, words).assert_refused(1, &[why, "operator", "--retention-age"]);
    }
    show(&saved(&[]), "--since 1d").assert_refused(1, &["no record of a drain"]);
    for since in ["yesterday", "-2h", "2", "2026-01-31"] {
        show(&folder, &format!("--since {since}")).assert_refused(2, &["such as 90m"]);
    }
    folder
        .run("show a b --watch")
        .assert_refused(2, &["--watch follows one report"]);
    folder.run("show").assert_refused(2, &["NAME"]);
}
