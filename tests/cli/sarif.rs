//! SARIF as GitHub's code scanning wants it: every result in a committed file.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;

use super::helm_sources::{pod, rendered, write_chart};
use super::{Folder, finish};

const WORKFLOW: &str = ".github/workflows/ci.yaml";

/// It tracks a chart, a workflow and `app.yaml`, and not `shop.json`.
fn repository() -> Folder {
    let folder = Folder::new();
    write_chart(&folder);
    folder.write(WORKFLOW, "on: push\n");
    folder.write("app.yaml", rendered("remote/templates/x.yaml", "a"));
    for words in ["init -q", "add deploy lib app.yaml .github"] {
        let mut git = Command::new("git");
        git.args(words.split(' ')).current_dir(folder.path("."));
        assert!(git.status().unwrap().success());
    }
    folder
}

fn results(log: &Value) -> &[Value] {
    log["runs"][0]["results"].as_array().unwrap()
}

/// Each as `uri:line`.
fn places(log: &Value) -> BTreeSet<String> {
    let place = |result: &Value| {
        let place = &result["locations"][0]["physicalLocation"];
        let uri = place["artifactLocation"]["uri"].as_str().unwrap();
        format!("{uri}:{}", place["region"]["startLine"])
    };
    results(log).iter().map(place).collect()
}

/// Runs in a subfolder, as a step of the workflow.
fn in_workflow(folder: &Folder, words: &str) -> Vec<String> {
    let mut command = folder.command(&format!("check -o sarif {words}"));
    command
        .current_dir(folder.path("deploy"))
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env(
            "GITHUB_WORKFLOW_REF",
            format!("me/shop/{WORKFLOW}@refs/heads/main"),
        );
    Vec::from_iter(places(&finish(&mut command).json()))
}

#[test]
fn what_helm_rendered_points_at_files_of_the_repository() {
    let folder = repository();
    let text = [
        rendered("shop/templates/a b%20.yaml", "a"),
        rendered("shop/charts/common/templates/x.yaml", "b"),
        rendered("shop/charts/redis/templates/x.yaml", "c"),
        rendered("remote/templates/x.yaml", "d"),
    ];
    folder.write("deploy/out.yaml", text.concat());
    assert_eq!(
        in_workflow(&folder, "-f out.yaml"),
        [
            ".github/workflows/ci.yaml:1",
            "deploy/chart/Chart.yaml:1",
            "deploy/chart/templates/a%20b%2520.yaml:1",
            "lib/templates/x.yaml:1",
        ]
    );
}

#[test]
fn a_file_is_pointed_at_only_if_it_is_committed() {
    let folder = repository();
    let absolute = format!("-f {}", folder.path("app.yaml").display());
    assert_eq!(in_workflow(&folder, &absolute), ["app.yaml:3"]);
    assert_eq!(
        in_workflow(&folder, "-f ../shop.json"),
        [format!("{WORKFLOW}:1")]
    );
    assert_eq!(
        in_workflow(&folder, "-f ../shop.json --sarif-fallback chart/Chart.yaml"),
        ["deploy/chart/Chart.yaml:1"]
    );
    (folder.run("check -f app.yaml -o sarif --sarif-fallback none"))
        .assert_refused(1, &["--sarif-fallback none is not a file"]);
}

#[test]
fn a_fingerprint_is_each_results_own_and_outlives_a_move() {
    let folder = Folder::new();
    let fingerprints = |text: String| {
        let log = folder.pipe(text, "check -f - -o sarif").json();
        let hash = |it: &Value| it["partialFingerprints"]["primaryLocationLineHash"].to_string();
        BTreeSet::from_iter(results(&log).iter().map(hash))
    };
    let source = "shop/templates/x.yaml";
    let before = fingerprints(rendered(source, "a") + &rendered(source, "b"));
    assert_eq!(before.len(), 2);
    assert_eq!(
        before,
        fingerprints(format!("{}---\n{}", pod("b"), pod("a")))
    );
}
