//! The output for people, letter for letter. `UPDATE_GOLDEN=1 cargo test --test cli` rewrites it.

use std::path::Path;
use std::{env, fs};

use similar::TextDiff;

use super::{Folder, finish};

const CASES: &[(&str, &str)] = &[
    ("forecast.txt", "forecast worker-1 -f shop.json"),
    ("forecast-together.txt", "forecast -l pool -f shop.json"),
    ("forecast-safe.txt", "forecast a -f sound.json --complete"),
    (
        "forecast-control-plane.txt",
        "forecast control-1 -f shop.json",
    ),
    ("forecast-incomplete.txt", "forecast a -f sound.json"),
    ("explain.txt", "explain budgetneveropens"),
    (
        "forecast-wide.txt",
        "forecast worker-2 -f shop.json -o wide",
    ),
    ("forecast.md", "forecast worker-1 -f shop.json -o markdown"),
    (
        "forecast-teams.txt",
        "forecast -l pool -f shop.json --group-by app",
    ),
    (
        "forecast-teams.md",
        "forecast -l pool -f shop.json --group-by app -o markdown",
    ),
    (
        "forecast-accepted.txt",
        "forecast -l pool -f shop.json --accept accept.yaml",
    ),
    ("forecast.html", "forecast -l pool -f shop.json -o html"),
    ("show.html", "show worker-1 -f recovered.yaml -o html"),
    (
        "nodes-accepted.txt",
        "nodes -f shop.json --accept accept.yaml",
    ),
    (
        "forecast-gke.txt",
        "forecast worker-1 worker-2 --drainer gke -f shop.json",
    ),
    (
        "forecast-failure.txt",
        "forecast worker-1 --failure -f shop.json",
    ),
    (
        "nodes-autoscaler.txt",
        "nodes --drainer cluster-autoscaler -f shop.json",
    ),
    ("check.txt", "check -f app.yaml"),
    ("check-dump.txt", "check -f shop.json -o wide"),
    ("check.md", "check -f app.yaml --drainer eks -o markdown"),
    ("check.html", "check -f app.yaml -o html"),
    (
        "check-teams.txt",
        "check -f shop.json --group-by app --accept accept.yaml",
    ),
    ("check.yaml", "check -f app.yaml -o yaml"),
    ("check.sarif", "check -f app.yaml -o sarif"),
    ("nodes.txt", "nodes -f shop.json"),
    ("plan.txt", "plan --max-unavailable 2 -f shop.json"),
    (
        "plan-in-place.txt",
        "plan worker-1 worker-3 --in-place -f shop.json --accept accept.yaml",
    ),
    ("rehearse.txt", "rehearse -l pool -f shop.json"),
    (
        "rehearse-wide.txt",
        "rehearse worker-1 worker-2 --drainer gke -f shop.json -o wide",
    ),
    (
        "rehearse-teams.md",
        "rehearse worker-1 worker-3 -f shop.json --group-by app -o markdown",
    ),
    (
        "rehearse.html",
        "rehearse worker-1 worker-2 worker-3 -f shop.json -o html",
    ),
    (
        "rehearse.yaml",
        "rehearse worker-2 worker-3 -f shop.json -o yaml",
    ),
    ("owners.txt", "owners --sort-by node,-owner -f shop.json"),
    (
        "owners-tree.txt",
        "owners node/worker-1 node/control-1 -o tree -f shop.json",
    ),
    ("show.txt", "show worker-1 -f report.yaml"),
    ("timeline.txt", "show worker-1 --timeline -f recovered.yaml"),
];

#[test]
fn output_at_80_columns_is_as_recorded() {
    let folder = Folder::new();
    folder.write("app.yaml", super::check::MANIFESTS);
    folder.write(
        "sound.json",
        include_str!("../drains/services_keep_an_endpoint/cluster.json"),
    );
    folder.write("report.yaml", include_str!("report.yaml"));
    folder.write("recovered.yaml", include_str!("recovered.yaml"));
    let accept = "accept: [{namespace: shop, reasons: [BarePod, BudgetNeverOpens], why: Known.}]";
    folder.write("accept.yaml", accept);
    let mut differences = Vec::new();
    for (file, words) in CASES {
        let run = finish(folder.command(words).env("COLUMNS", "80"));
        if run.code != 0 || !run.stderr.is_empty() {
            differences.push(format!("{words} exits with {}:\n{}", run.code, run.stderr));
        } else {
            differences.extend(difference_from(file, &without_date(&run.stdout)));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// A ticket says when it was written.
fn without_date(output: &str) -> String {
    let Some((before, rest)) = output.split_once("Written on ") else {
        return output.to_owned();
    };
    let (date, after) = rest.split_once(" UTC").unwrap();
    jiff::civil::DateTime::strptime("%F at %R", date).unwrap();
    format!("{before}Written on DATE{after}")
}

#[track_caller]
pub(super) fn assert_recorded(file: &str, output: &str) {
    if let Some(difference) = difference_from(file, output) {
        panic!("{difference}");
    }
}

fn difference_from(file: &str, output: &str) -> Option<String> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/cli/golden")
        .join(file);
    if env::var_os("UPDATE_GOLDEN").is_some() {
        fs::write(&path, output).unwrap();
    }
    let recorded = fs::read_to_string(&path).unwrap_or_default();
    (recorded != output).then(|| {
        let diff = TextDiff::from_lines(recorded.as_str(), output);
        let diff = diff.unified_diff().header("recorded", "now").to_string();
        format!("{file} differs, and UPDATE_GOLDEN=1 accepts the change:\n{diff}")
    })
}

#[test]
fn colour_is_for_terminals_and_yields_to_no_color() {
    let folder = Folder::new();
    let is_coloured = |variables: &[&str]| {
        let mut command = folder.command("forecast worker-1 -f shop.json");
        finish(command.envs(variables.iter().map(|name| (name, "1"))))
            .stdout
            .contains('\x1b')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn an_answer_about_a_troubled_cluster_fits_a_screen() {
    let folder = Folder::new();
    let cluster = include_str!("../forecast/incidents/budget_waits_for_another_node.json");
    folder.write("cluster.json", cluster);
    for words in ["forecast gen-a2", "nodes", "plan", "rehearse", "check -A"] {
        let mut command = folder.command(&format!("{words} -f cluster.json"));
        let text = finish(command.env("COLUMNS", "120")).stdout;
        let rows = |line: &str| line.len().div_ceil(120).max(1);
        let height: usize = text.lines().map(rows).sum();
        assert!(
            height <= 50 && text.contains("STRANDED"),
            "{words} takes {height} lines:\n{text}"
        );
    }
}
