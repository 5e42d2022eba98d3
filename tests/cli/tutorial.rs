//! The answers that the README and the tutorial show are the ones that the program gives.

use super::{Folder, finish};

/// Runs each command of a page, looks for the lines shown below it, and counts the commands.
fn follow(page: &str) -> usize {
    let folder = Folder::new();
    folder.write(
        "cluster.json",
        include_str!("../../docs/walkthrough/cluster.json"),
    );
    folder.write(
        "accept.yaml",
        include_str!("../../docs/walkthrough/accept.yaml"),
    );
    let page = page.replace("\\\n", "").replace("docs/walkthrough/", "");
    let (mut answer, mut commands) = (None, 0);
    for line in page.lines() {
        if let Some(words) = line.strip_prefix("$ drainsight ") {
            let words = Vec::from_iter(words.split_whitespace()).join(" ");
            let (words, file) = words.split_once(" > ").unwrap_or((&words, "out"));
            let run = finish(folder.command(words).env("COLUMNS", "120"));
            assert!(run.code == 0 && !run.stderr.contains("warning"), "{run:?}");
            folder.write(file, &run.stdout);
            (answer, commands) = (Some(run.stdout), commands + 1);
        } else if line.starts_with("```") {
            answer = None;
        } else if let Some(answer) = answer.as_ref().filter(|_| line != "...") {
            assert!(answer.contains(line), "{line}\nis not in\n{answer}");
        }
    }
    commands
}

#[test]
fn the_readme_shows_a_real_answer() {
    assert_eq!(follow(include_str!("../../README.md")), 1);
}

#[test]
fn the_tutorial_goes_as_it_says() {
    assert!(follow(include_str!("../../docs/tutorial.md")) >= 7);
}
