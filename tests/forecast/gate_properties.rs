//! What holds of the verdict and the gate on every recorded cluster, with seeded choices.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::Command;

use fastrand::Rng;
use harness::objects::node;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::dump::Dump;
use crate::recorded::Recording;

const LEVELS: [&str; 3] = ["Lossy", "Blocked", "Disruptive"];

/// Each recording with one of its drained nodes, and a source of further choices.
fn cases(seed: u64) -> impl Iterator<Item = (Recording, String, Rng)> {
    let mut rng = Rng::with_seed(seed);
    Recording::all().map(move |recording| {
        let node = rng.choice(recording.nodes()).unwrap().to_owned();
        (recording, node, rng.fork())
    })
}

fn problems(answer: &Value) -> &[Value] {
    answer["problems"].as_array().unwrap()
}

fn level_of(problem: &Value) -> &'static str {
    match problem["effect"].as_str().unwrap() {
        "Lost" => "Lossy",
        "Stops" => "Blocked",
        _ => "Disruptive",
    }
}

/// The highest `--fail-on` that the answer trips.
fn red_level(answer: &Value) -> Option<&'static str> {
    let counted = || problems(answer).iter().filter(|it| it["waiver"].is_null());
    LEVELS
        .into_iter()
        .find(|&level| counted().any(|it| level_of(it) == level))
}

/// Each problem that a gate counts, as its effect and its workload.
fn counted(answer: &Value) -> BTreeSet<String> {
    let counted = problems(answer).iter().filter(|it| it["waiver"].is_null());
    let fields = ["effect", "kind", "namespace", "name"];
    counted
        .map(|it| json!(fields.map(|field| &it[field])).to_string())
        .collect()
}

fn exit_code(dump: &Dump, command: &str, node: &str, level: &str) -> i32 {
    let output = dump.command(&[command, node, "--fail-on", level]);
    output.status.code().unwrap()
}

/// It accepts about half of the answer's problems, some by workload and some by namespace.
fn random_accept_file(answer: &Value, rng: &mut Rng) -> NamedTempFile {
    let mut entries = Vec::new();
    for problem in problems(answer) {
        let [kind, name] = ["kind", "name"].map(|field| problem[field].as_str().unwrap());
        let mut entry =
            json!({"namespaceSelector": {}, "reasons": [problem["reason"]], "why": "Known."});
        if rng.bool() {
            entry["workload"] = json!(format!("{kind}/{name}"));
        }
        entries.extend(rng.bool().then_some(entry));
    }
    file_of(&json!({"accept": entries}))
}

fn file_of(contents: &Value) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    write!(file, "{contents}").unwrap();
    file
}

#[test]
fn the_commands_agree_on_one_node_whatever_is_accepted() {
    for (recording, node, mut rng) in cases(1) {
        let dump = &recording.dump;
        let file = random_accept_file(&dump.json(&["forecast", &node]), &mut rng);
        let accept = file.path().to_str().unwrap();
        let answer = |command| dump.json(&[command, &node, "--accept", accept]);
        let forecast = answer("forecast");

        let command = rng.choice(["nodes", "plan", "rehearse", "show"]).unwrap();
        let other = match command {
            "show" => show(&forecast, &node, accept),
            _ => answer(command),
        };
        let place = format!("{command} {node} in {}", recording.name);
        if command == "plan" && other["needsAction"] != json!([]) {
            // A plan that leaves its node out does not finish, and has that problem besides.
            assert_eq!(other["finishes"], false, "{place}");
            assert!(counted(&other).is_superset(&counted(&forecast)), "{place}");
            continue;
        }
        for field in ["verdict", "gateVerdict", "finishes", "complete"] {
            assert_eq!(other[field], forecast[field], "{field} of {place}");
        }
        assert_eq!(counted(&other), counted(&forecast), "{place}");
    }
}

/// What `show` makes of the report that `forecast` printed.
fn show(forecast: &Value, node: &str, accept: &str) -> Value {
    let reports = file_of(&json!({"kind": "List", "items": forecast["items"]}));
    let output = Command::new(env!("CARGO_BIN_EXE_drainsight"))
        .args(["show", node, "--accept", accept, "-o", "json", "-f"])
        .arg(reports.path())
        .output();
    serde_json::from_slice(&output.unwrap().stdout).unwrap()
}

#[test]
fn hiding_a_kind_never_turns_a_red_gate_green() {
    for (recording, node, mut rng) in cases(2) {
        let mut dump = recording.dump;
        let Some(level) = red_level(&dump.json(&["forecast", &node])) else {
            continue;
        };
        let kinds = dump
            .items
            .iter()
            .map(|item| item["kind"].as_str().unwrap().to_owned());
        for kind in rng.choose_multiple(BTreeSet::from_iter(kinds), 2) {
            dump.forbidden = Some(kind.leak());
            let command = rng
                .choice(["forecast", "nodes", "plan", "rehearse"])
                .unwrap();
            let code = exit_code(&dump, command, &node, level);
            assert_ne!(
                code, 0,
                "{command} {node} in {} without {:?}",
                recording.name, dump.forbidden
            );
        }
    }
}

#[test]
fn nodes_that_no_pod_can_use_never_turn_a_red_gate_green() {
    for (recording, drained, mut rng) in cases(3) {
        let mut dump = recording.dump;
        let Some(level) = red_level(&dump.json(&["forecast", &drained])) else {
            continue;
        };
        for number in 0..120 {
            let taint = json!({"key": "example.com/unusable", "effect": "NoSchedule"});
            let unusable =
                json!({"spec": {"taints": [taint]}, "status": {"allocatable": {"pods": "0"}}});
            dump.add(node(&format!("unusable-{number}")).with(unusable));
        }
        let command = rng
            .choice(["forecast", "nodes", "plan", "rehearse"])
            .unwrap();
        let code = exit_code(&dump, command, &drained, level);
        assert_eq!(
            code, 3,
            "{command} {drained} --fail-on {level} in {}",
            recording.name
        );
    }
}

#[test]
fn a_disposable_pod_waives_no_harm_to_another() {
    for (recording, node, mut rng) in cases(4) {
        let mut dump = recording.dump;
        let before = dump.json(&["forecast", &node]);
        let rows = before["items"][0]["status"]["pods"].as_array();
        let Some(row) = rng.choice(rows.into_iter().flatten().collect::<Vec<_>>()) else {
            continue;
        };
        let pod = dump
            .items
            .iter_mut()
            .find(|item| item["metadata"]["uid"] == row["uid"]);
        pod.unwrap()["metadata"]["annotations"]["drainsight.io/disposable"] = json!("true");

        let top = row["owners"].as_array().and_then(|owners| owners.last());
        // A pod whose owner is no controller is a workload of its own.
        let own =
            [top.unwrap_or(row), row].map(|it| json!([row["namespace"], it["name"]]).to_string());
        let after = counted(&dump.json(&["forecast", &node]));
        for waived in counted(&before).difference(&after) {
            let is_own_fate =
                own.iter().any(|own| waived.ends_with(&own[1..])) && !waived.contains("Stops");
            assert!(
                is_own_fate,
                "{} waives {waived} in {}",
                row["name"], recording.name
            );
        }
    }
}
