//! `-o html` in a real browser.

use std::process::Command;

use harness::tools::tool;
use serde_json::Value;

use super::{Folder, SNAPSHOT, find, finish, list, shop};

/// What the browser shows, at a laptop's width in light and at a printed page's in dark.
fn open(folder: &Folder, words: &str) -> [Value; 2] {
    let run = folder.run(&format!("{words} -o html"));
    assert_eq!(run.code, 0, "{run:?}");
    folder.write("page.html", run.stdout);
    folder.write("frames.html", include_str!("frames.html"));
    folder.write("profile/user.js", include_str!("firefox.js"));
    // Asking for a screenshot makes it quit once the page has loaded.
    let browser = finish(
        Command::new(tool("firefox"))
            .env("HOME", folder.path("home"))
            .args(["--headless", "--no-remote", "--profile"])
            .arg(folder.path("profile"))
            .arg("--screenshot")
            .arg(folder.path("screenshot.png"))
            .arg(format!("file://{}", folder.path("frames.html").display())),
    );
    let mut lines = browser.stdout.lines();
    let found = lines.find_map(|line| line.strip_prefix("FOUND "));
    let frames: [Value; 2] = serde_json::from_str(found.expect(&browser.stderr)).unwrap();
    for (frame, is_dark) in frames.iter().zip([false, true]) {
        assert_eq!(frame["isDark"], is_dark);
        assert!(frame["leastContrast"].as_f64().unwrap() >= 4.5, "{frame}");
        for count in ["overflow", "fetched", "foreign"] {
            assert_eq!(frame[count], 0, "{count}: {frame}");
        }
    }
    frames
}

#[test]
fn markup_in_a_name_is_shown_as_text() {
    let name = r#""><img src=x onerror=alert(1)></style><script>x</script>"#;
    let folder = Folder::new();
    let quoted = serde_json::to_string(name).unwrap();
    let snapshot = SNAPSHOT.replace(r#""debug""#, &quoted);
    folder.write("shop.json", snapshot.replace(r#""worker-2""#, &quoted));
    for command in ["forecast", "rehearse"] {
        let [page, _] = open(&folder, &format!("{command} -l pool -f shop.json"));
        let text = page["text"].as_str().unwrap();
        assert!(text.contains(&format!("Pod shop/{name}")), "{text}");
    }
}

#[test]
fn a_check_is_drawn_over_its_causes_and_a_long_command_fits() {
    let [page, _] = open(&Folder::new(), "check -f shop.json --group-by app");
    let text = page["text"].as_str().unwrap();
    for words in [
        "Fix first",
        "app=payments",
        "kubectl -n shop patch pdb/payments",
    ] {
        assert!(text.contains(words), "{words} in {text}");
    }
    assert!(page["marks"].as_u64().unwrap() >= 6, "{page}");
}

#[test]
fn a_record_is_drawn_over_time() {
    let folder = Folder::new();
    folder.write("report.yaml", include_str!("recovered.yaml"));
    let [page, _] = open(&folder, "show worker-1 -f report.yaml");
    assert!(page["marks"].as_u64().unwrap() >= 3, "{page}");
}

#[test]
fn five_hundred_nodes_fit_the_width_and_a_few_screens() {
    let mut objects = shop();
    for (kind, like) in [("Node", "worker-1"), ("Pod", "web-")] {
        let like = find(&mut objects, kind, like).clone();
        objects.extend((0..500).map(|number| {
            let (mut copy, name) = (like.clone(), format!("ip-10-0-{number}.ec2.internal"));
            copy["metadata"]["name"] = name.as_str().into();
            copy["metadata"]["uid"] = format!("{kind}-{number}").into();
            if kind == "Pod" {
                copy["spec"]["nodeName"] = name.into();
            }
            copy
        }));
    }
    let folder = Folder::new();
    folder.write("large.json", list(&objects).to_string());
    for (command, marks) in [("forecast", 1000), ("rehearse", 500)] {
        let [page, _] = open(&folder, &format!("{command} -l pool -f large.json"));
        assert!(page["marks"].as_u64().unwrap() >= marks, "{page}");
        assert!(page["height"].as_u64().unwrap() < 6 * 800, "{page}");
    }
}
