//! Annotations that only a user's rules name.

use serde_json::{Value, json};

use super::{Folder, SNAPSHOT, find, list, shop};

const RULES: &str = "drainers:
- name: mine
  recognisedBy: [example.com/managed=yes]
  marks: [{of: Pod, key: example.com/keep, values: ['true'], effect: Refuses}]";

/// In `dump.json` the drainer manages worker-3, whose pod bears its mark.
fn marked() -> Folder {
    let (folder, mut objects) = (Folder::new(), shop());
    find(&mut objects, "Node", "worker-3")["metadata"]["annotations"] =
        json!({"example.com/managed": "yes"});
    find(&mut objects, "Pod", "report")["metadata"]["annotations"] =
        json!({"example.com/keep": "true", "example.com/note": "hunter2"});
    folder.write("dump.json", list(&objects).to_string());
    folder.write("rules.yaml", RULES);
    folder
}

const FORECAST: &str = "forecast worker-3 --rules rules.yaml --drainer auto --complete -o json -f";

fn status(answer: &Value) -> &Value {
    &answer["items"][0]["status"]
}

#[test]
fn they_are_read_from_a_dump_and_from_a_snapshot_that_was_given_the_rules() {
    let folder = marked();
    let snapshot = folder
        .run("snapshot --rules rules.yaml -f dump.json")
        .stdout;
    assert!(!snapshot.contains("hunter2"));
    folder.write("snapshot.json", snapshot);
    for file in ["dump.json", "snapshot.json"] {
        let run = folder.run(&format!("{FORECAST} {file}"));
        assert_eq!(status(&run.json())["drainer"], "mine", "{file}");
        assert_eq!(status(&run.json())["verdict"], "Blocked", "{file}");
        assert_eq!(run.stderr, "", "{file}");
    }
}

#[test]
fn a_snapshot_that_was_taken_without_them_does_not_show_them_unset() {
    let folder = marked();
    folder.write("plain.json", folder.run("snapshot -f dump.json").stdout);
    let again = folder.run("snapshot --rules rules.yaml -f plain.json");
    folder.write("again.json", again.stdout);
    folder.write("old.json", SNAPSHOT);
    for file in ["plain.json", "again.json", "old.json"] {
        let run = folder.run(&format!("{FORECAST} {file}"));
        assert!(run.stderr.contains("was taken without"), "{run:?}");
        let gaps = status(&run.json())["gaps"].to_string();
        assert!(gaps.contains("are marked example.com/keep."), "{gaps}");
        let gated = folder.run(&format!("{FORECAST} {file} --fail-on blocked"));
        assert_eq!(gated.code, 1, "{gated:?}");
    }
}
