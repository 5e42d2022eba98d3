//! `rehearse --plan`: the same roll as the plan's own, from a file as people keep and edit it.

use std::io::Write;
use std::process::Output;

use harness::objects::{deployment, node, pod};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::dump::Dump;
use crate::rehearse::{each, recorded, run_guarded};

fn saved(contents: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(contents.as_ref()).unwrap();
    file
}

fn words<'a>(first: &[&'a str], more: &'a str) -> Vec<&'a str> {
    (first.iter().copied().chain(more.split_whitespace())).collect()
}

fn try_follow(dump: &Dump, plan: impl AsRef<[u8]>, flags: &str) -> Output {
    let file = saved(plan);
    dump.command(&words(
        &["rehearse", "--plan", file.path().to_str().unwrap()],
        flags,
    ))
}

#[track_caller]
pub(crate) fn follow(dump: &Dump, plan: &Value, flags: &str) -> Value {
    let output = try_follow(dump, plan.to_string(), flags);
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

fn ticket(dump: &Dump, plan: &Value) -> String {
    let file = saved(plan.to_string());
    dump.text(&["rehearse", "--plan", file.path().to_str().unwrap()])
}

fn three_nodes() -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b", "c"]);
    run_guarded(&mut dump, deployment("web", 3), &["a", "b", "c"], 1);
    dump
}

#[test]
fn a_plan_and_its_rehearsal_agree() {
    let cases = [
        ("rolling_1", "--max-unavailable 2"),
        ("rolling_4", "--max-unavailable 3 --in-place --node-time 7m"),
        ("rolling_3", "--drainer gke --at 2030-01-31T22:00:00Z"),
        ("roll_piles_replicas_up", ""),
        ("roll_quorum_in_place", "--max-unavailable 3 --in-place"),
        ("roll_spends_a_jobs_retries", "--old-node deleted"),
        ("roll_stops_at_a_strict_budget", "--max-unavailable 2"),
    ];
    let mut left_out = 0;
    for (name, flags) in cases {
        let dump = recorded(name);
        let plan = dump.json(&words(&["plan"], flags));
        let roll = follow(&dump, &plan, "");
        let same = "verdict gateVerdict finishes problems needsAction roomLeft dependsOn";
        for field in same.split(' ') {
            assert_eq!(plan[field], roll[field], "{field} of {name}");
        }
        let rest = roll["afterFixes"]["steps"].as_array().into_iter().flatten();
        let steps = Value::from_iter(
            roll["steps"]
                .as_array()
                .unwrap()
                .iter()
                .chain(rest)
                .cloned(),
        );
        for field in ["nodes", "seconds", "startsAt", "meanwhile"] {
            assert_eq!(each(&plan["batches"], field), each(&steps, field), "{name}");
        }
        assert_eq!(
            each(&plan["batches"], "verdict"),
            each(&steps, "gateVerdict")
        );
        assert_eq!(
            plan["seconds"],
            roll.get("afterFixes").unwrap_or(&roll)["seconds"]
        );
        left_out += plan["needsAction"].as_array().unwrap().len();
    }
    assert!(left_out > 0);
}

#[test]
fn a_plan_has_its_time_and_with_a_start_its_clock_times() {
    let flags = "a b --node-time 10m --at 2030-01-31T22:00:00Z";
    let mut dump = Dump::with_nodes(&["a", "b", "c"]);
    dump.add(pod("elsewhere").on("c"));
    let plan = dump.json(&words(&["plan"], flags));
    assert_eq!(plan["seconds"], json!({"least": 1200, "most": 1200}));
    assert_eq!(
        plan["batches"][1]["startsAt"]["latest"],
        "2030-01-31T22:10:00Z"
    );
    let text = dump.text(&words(&["plan"], flags));
    assert!(
        text.contains("Takes 20 min.") && text.contains("2 Safe 2030-01-31 22:10 UTC 10 min b"),
        "{text}"
    );
    let later = follow(&dump, &plan, "--node-time 5m --at 2030-02-01T08:00:00Z");
    assert_eq!(
        later["steps"][1]["startsAt"]["latest"],
        "2030-02-01T08:05:00Z"
    );
}

#[test]
fn a_plan_that_was_written_by_hand_is_played_in_its_order() {
    let yaml = "batches:\r\n- nodes: [c]\r\n- nodes:\r\n  - node/b\r\n  - a\r\n";
    let json = r#"{"batches": [{"nodes": ["c"]}, {"nodes": ["b", "a"]}]}"#;
    let utf16 = Vec::from_iter(
        format!("\u{feff}{json}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes),
    );
    for text in [yaml.as_bytes(), json.as_bytes(), &utf16] {
        let output = try_follow(&three_nodes(), text, "");
        assert!(output.stderr.is_empty(), "{output:?}");
        let roll: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(each(&roll["steps"], "nodes"), json!([["c"], ["b", "a"]]));
    }
}

#[test]
fn a_node_that_is_left_out_is_judged_on_todays_cluster() {
    let mut dump = three_nodes();
    dump.add(pod("debug").on("b"));
    let plan = dump.json(&["plan"]);
    let roll = follow(&dump, &plan, "");
    assert_eq!(roll["finishes"], false);
    assert_eq!(roll["needsAction"][0]["pods"][0]["name"], "debug");
    assert!(ticket(&dump, &plan).contains("In no batch: b."));

    dump.remove("Pod", "debug");
    let roll = follow(&dump, &plan, "");
    assert_eq!(
        json!([roll["finishes"], roll["needsAction"][0]["cleared"]]),
        json!([false, true])
    );
    let text = ticket(&dump, &plan);
    assert!(
        text.contains("No longer held back: b. Make the plan again."),
        "{text}"
    );
}

#[test]
fn a_node_whose_pod_would_not_come_back_is_still_held() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let elsewhere = json!({"nodeSelector": {"disk": "ssd"}});
    dump.run(deployment("relabelled", 1).pod_spec(elsewhere), &["a"]);
    let plan = dump.json(&["plan", "--in-place"]);
    assert_eq!(follow(&dump, &plan, "")["needsAction"], plan["needsAction"]);
}

#[test]
fn what_has_changed_since_the_plan_is_told() {
    let mut dump = three_nodes();
    let (of_all, of_named) = (dump.json(&["plan"]), dump.json(&["plan", "a", "b"]));
    dump.add(node("joined"));
    dump.add(pod("debug").on("b"));
    dump.edit("Node", "a", json!({"spec": {"unschedulable": true}}));
    let roll = follow(&dump, &of_all, "");
    assert_eq!(
        json!([
            roll["unplanned"],
            roll["noLongerFit"],
            roll["cordoned"],
            roll["verdict"]
        ]),
        json!([["joined"], ["b"], ["a"], "Lossy"])
    );
    assert!(ticket(&dump, &of_all).contains("and so not drained: joined."));
    assert_eq!(follow(&dump, &of_named, "")["unplanned"], Value::Null);
}

#[test]
fn a_plan_that_cannot_be_played_is_refused_with_the_cause() {
    let dump = three_nodes();
    let (rehearsal, of_gke) = (
        dump.json(&["rehearse"]),
        dump.json(&["plan", "--drainer", "gke"]),
    );
    let with = |field: &str, value: Value| json!({"batches": [{"nodes": ["a"]}], field: value});
    let cases = [
        (
            json!({"batches": [{"nodes": ["a", "gone"]}]}),
            "",
            "drains gone",
        ),
        (
            json!({"batches": [{"nodes": ["a"]}, {"nodes": ["a"]}]}),
            "",
            "batches 1 and 2",
        ),
        (json!({"batches": []}), "", "it has no batches"),
        (
            json!({"batches": [{"nodes": []}]}),
            "",
            "batch 1 has no nodes",
        ),
        (json!({"batches": [["a"]]}), "", "batch 1 is not like"),
        (json!({"clusters": []}), "", "a fleet's answer"),
        (json!([1]), "", "not a plan"),
        (rehearsal, "", "it is a rehearsal"),
        (
            with("oldNode", json!("Gone")),
            "",
            "oldNode: unknown variant",
        ),
        (with("drainer", json!("nobody")), "", "no drainer"),
        (
            with("inPlace", json!(true)),
            "--drainer eks",
            "under EKS they do not",
        ),
        (
            of_gke.clone(),
            "--drainer eks",
            "was made with --drainer gke",
        ),
        (of_gke.clone(), "a", "cannot be used with"),
        (of_gke.clone(), "-l pool", "cannot be used with"),
        (of_gke.clone(), "--max-surge 1", "cannot be used with"),
        (of_gke, "--max-unavailable 1", "cannot be used with"),
    ];
    for (plan, flags, cause) in cases {
        let output = try_follow(&dump, plan.to_string(), flags);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && output.stdout.is_empty() && said.contains(cause),
            "{cause}: {said}"
        );
    }
    let twice = dump.command(&["rehearse", "--plan", "-"]).stderr;
    assert!(String::from_utf8_lossy(&twice).contains("only once"));
}

#[test]
fn a_plan_for_another_cluster_gets_a_warning() {
    let mut snapshot = three_nodes().snapshot();
    snapshot["cluster"] = "staging".into();
    let said = |cluster: &str| {
        let file = saved(json!({"cluster": cluster, "batches": [{"nodes": ["a"]}]}).to_string());
        let args = ["rehearse", "--plan", file.path().to_str().unwrap()];
        String::from_utf8(crate::dump::run_on(&snapshot.to_string(), &args).stderr).unwrap()
    };
    assert!(said("prod").contains("made for cluster prod, and this is cluster staging"));
    assert_eq!(said("staging"), "");
}
