//! The steps of the manual's walk-through that need no cluster.

use super::{Folder, finish};

const MANUAL: &str = include_str!("../../docs/walkthrough/README.md");

/// Runs each command that has `-f cluster.json`, and looks for the lines that the manual shows.
#[test]
fn the_walk_through_goes_as_the_manual_says() {
    let folder = Folder::new();
    folder.write(
        "cluster.json",
        include_str!("../../docs/walkthrough/cluster.json"),
    );
    folder.write(
        "accept.yaml",
        include_str!("../../docs/walkthrough/accept.yaml"),
    );
    let manual = MANUAL.replace("\\\n", "");
    let (mut said, mut commands) = (None, 0);
    for line in manual.lines() {
        if let Some(words) = line.strip_prefix("$ kubectl drainsight ") {
            said = None;
            if words.contains("-f cluster.json") {
                let words = Vec::from_iter(words.split_whitespace()).join(" ");
                let (words, file) = words.split_once(" > ").unwrap_or((&words, "out"));
                let run = finish(folder.command(words).env("COLUMNS", "120"));
                assert!(run.code == 0 && !run.stderr.contains("warning"), "{run:?}");
                folder.write(file, &run.stdout);
                (said, commands) = (Some(run.stdout), commands + 1);
            }
        } else if line.starts_with("```") {
            said = None;
        } else if let Some(said) = said
            .as_ref()
            .filter(|_| line != "..." && !line.starts_with('$'))
        {
            assert!(said.contains(line), "{line}\nis not in\n{said}");
        }
    }
    assert!(commands >= 4);
}
