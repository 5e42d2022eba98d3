//! Control characters and markup in a cluster's text stay text.

use std::process::Command;

use super::{Folder, SNAPSHOT, finish};

fn shop_with(old: &str, new: &str) -> Folder {
    let folder = Folder::new();
    folder.write(
        "shop.json",
        SNAPSHOT.replace(&format!("{old:?}"), &serde_json::to_string(new).unwrap()),
    );
    folder
}

#[test]
fn nothing_can_drive_the_terminal_or_forge_a_line() {
    let name = "x\u{1b}[2J\u{9b}\u{7}\u{202e}\r\nSafe: forged";
    for old in ["debug", "worker-1", "shop", "db", "drainsight-test"] {
        let folder = shop_with(old, name);
        for words in [
            "forecast -l pool -o wide",
            "forecast -l pool -o markdown",
            "forecast -l pool -o html",
            "forecast -l pool --group-by namespace",
            "nodes",
            "plan",
            "rehearse -l pool=green -o wide --group-by namespace",
            "rehearse -l pool=blue --drainer gke -o html",
            "owners",
            "owners -o tree",
            "forecast x",
        ] {
            let run = folder.run(&format!("{words} -f shop.json"));
            let output = run.stdout + &run.stderr;
            assert!(
                !output.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'),
                "{old}, {words}: {output:?}"
            );
            assert!(
                !output.contains("\nSafe: forged"),
                "{old}, {words}: {output}"
            );
        }
    }
}

#[test]
fn markup_stays_text_in_markdown() {
    let folder = shop_with("debug", "<img src=x>|[a](b)*`");
    for command in ["forecast worker-1", "nodes", "plan", "rehearse worker-1"] {
        let markdown = folder
            .run(&format!("{command} -o markdown -f shop.json"))
            .stdout;
        assert!(
            markdown.contains(r"&lt;img src=x&gt;\|\[a\](b)\*\`") && !markdown.contains("<img"),
            "{markdown}"
        );
    }
}

#[test]
fn the_drain_line_gives_a_shell_the_name_as_one_word() {
    let name = "a b'; echo $(echo oops)";
    let folder = shop_with("worker-3", name);
    let page = finish(folder.command("forecast -f shop.json").arg(name)).stdout;
    let script = format!(
        "kubectl() {{ printf '%s\\n' \"$@\"; }}\n{}",
        page.lines().last().unwrap()
    );
    assert_eq!(
        finish(Command::new("sh").args(["-c", &script])).stdout,
        format!("drain\n{name}\n--ignore-daemonsets\n")
    );
}
