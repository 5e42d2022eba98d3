//! `--rehearsal`: what went otherwise than foreseen, and what is no surprise.

use serde_json::{Value, json};

use super::{Record, answer, assert_says, fields, record, saved, show};
use crate::Folder;

fn problem(effect: &str, name: &str, node: &str, possible: bool) -> Value {
    let kind = if effect == "Lost" {
        "Pod"
    } else {
        "Deployment"
    };
    json!({
        "effect": effect, "possible": possible, "kind": kind, "namespace": "shop", "name": name,
        "nodes": [node], "reason": "OfALaterRelease",
    })
}

/// Of `a`, `b` and `c` in turn, each in one to three minutes.
fn rehearsal(problems: &[Value]) -> Value {
    let step = |node| json!({"nodes": [node], "seconds": {"least": 60, "most": 180}});
    json!({"problems": problems, "steps": (["a", "b", "c"].map(step))})
}

fn with_rehearsal(records: &[Record], rehearsal: &Value) -> Folder {
    let folder = saved(records);
    folder.write("rehearsal.json", rehearsal.to_string());
    folder
}

fn differences(records: &[Record], rehearsal: &Value) -> Value {
    let roll = answer(
        &with_rehearsal(records, rehearsal),
        "--rehearsal rehearsal.json",
    );
    fields(
        &roll["rehearsal"]["differences"],
        &["what", "name", "nodes"],
    )
}

#[test]
fn a_short_outage_on_another_node_and_a_risk_that_did_not_come_are_no_surprise() {
    let records = [
        record("a", 0, 100).losing("debug"),
        record("b", 100, 200).blinking("api"),
        record("c", 200, 300),
    ];
    let foreseen = [
        problem("Lost", "debug", "a", false),
        problem("Down", "api", "c", false),
        problem("Stranded", "web", "a", true),
    ];
    let folder = with_rehearsal(&records, &rehearsal(&foreseen));
    let line = "All went as foreseen. It took 5 min, within the 3 min to 9 min foreseen.";
    assert_says(&show(&folder, "--rehearsal rehearsal.json"), &[line]);
    let line = "All went as foreseen, with 2 of 3 rehearsed nodes drained.";
    assert_says(&show(&folder, "a b --rehearsal rehearsal.json"), &[line]);
}

#[test]
fn harm_that_was_not_foreseen_comes_first() {
    let records = [
        record("b", 0, 100).with_outage("api", 1, Some(31)),
        record("x", 100, 150),
        record("a", 200, 300).losing("debug"),
        record("c", 900, 1000),
    ];
    let foreseen = [
        problem("Down", "api", "b", true),
        problem("Down", "mail", "c", false),
    ];
    assert_eq!(
        differences(&records, &rehearsal(&foreseen)),
        json!([
            ["NotForeseen", "debug", ["a"]],
            ["RiskCameTrue", "api", ["b"]],
            ["DidNotHappen", "mail", ["c"]],
            ["NotRehearsed", null, ["x"]],
            ["Order", null, ["b", "a", "c"]],
            ["Time", null, []],
        ])
    );
}

#[test]
fn a_roll_that_is_partly_done_is_compared_on_that_part() {
    let rehearsal = rehearsal(&[problem("Lost", "debug", "c", false)]);
    let records = [record("a", 0, 100), record("b", 100, 200)];
    assert_eq!(
        differences(&records, &rehearsal),
        json!([["NotDrained", null, ["c"]]])
    );
    let gated = show(
        &with_rehearsal(&records, &rehearsal),
        "--rehearsal rehearsal.json --fail-on lossy",
    );
    assert_eq!(gated.code, 1);
    assert_says(
        &gated,
        &["The 2 steps done took 3 min 20 s, within the 2 min to 6 min"],
    );
}

#[test]
fn where_it_stopped_is_held_against_where_it_was_to_stop() {
    let stopped = [
        record("a", 0, 100),
        record("b", 100, 300).blocked_by("ledger"),
    ];
    assert_eq!(
        differences(&stopped, &rehearsal(&[])),
        json!([
            ["NotForeseen", "ledger", ["b"]],
            ["Stop", null, ["b"]],
            ["NotDrained", null, ["c"]]
        ])
    );

    let mut loss = problem("Lost", "debug", "c", true);
    loss["onceFixed"] = true.into();
    let mut stopping = rehearsal(&[problem("Stops", "ledger", "b", false), loss]);
    let last = stopping["steps"].as_array_mut().unwrap().pop();
    stopping["afterFixes"] = json!({"steps": [last]});
    stopping["stopsAt"] = "b".into();
    assert_eq!(differences(&stopped, &stopping), json!([]));

    let fixed = [
        record("a", 0, 100),
        record("b", 100, 200),
        record("c", 200, 300).losing("debug"),
    ];
    assert_eq!(
        differences(&fixed, &stopping),
        json!([["DidNotHappen", "ledger", ["b"]], ["Stop", null, ["b"]]])
    );
}

#[test]
fn what_rehearse_and_plan_write_opens_however_it_was_saved() {
    let folder = saved(&[record("worker-4", 0, 200)]);
    for command in ["rehearse", "plan"] {
        for format in ["json", "yaml"] {
            let text = folder
                .run(&format!("{command} worker-4 -f shop.json -o {format}"))
                .stdout;
            let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
            for bytes in [text.into_bytes(), utf16] {
                let shown = folder.pipe(bytes, "show -f roll.json --rehearsal -");
                assert_says(&shown, &["Foreseen, and did not happen: Pod", "within the"]);
            }
        }
    }
}

#[test]
fn a_file_that_is_no_rehearsal_of_these_nodes_is_refused() {
    let folder = with_rehearsal(&[record("x", 0, 100)], &rehearsal(&[]));
    folder.write(
        "forecast.json",
        folder.run("forecast worker-1 -f shop.json -o json").stdout,
    );
    folder.write(
        "page.txt",
        folder.run("rehearse worker-1 -f shop.json").stdout,
    );
    folder.write("cut.json", &rehearsal(&[]).to_string()[..40]);
    for (words, why) in [
        (
            "--rehearsal forecast.json",
            "not the JSON or YAML of `rehearse`",
        ),
        ("--rehearsal page.txt", "not one whole JSON"),
        ("--rehearsal cut.json", "not one whole JSON"),
        (
            "--rehearsal none.json",
            "cannot use none.json as a rehearsal",
        ),
        (
            "--rehearsal rehearsal.json",
            "no record of the nodes of the rehearsal",
        ),
        ("x --rehearsal rehearsal.json", "is of other nodes"),
    ] {
        show(&folder, words).assert_refused(1, &[why]);
    }
}

#[test]
fn a_stall_without_a_cause_is_told_of_the_drain() {
    let stall = json!({
        "since": super::at(101), "until": super::at(191), "pod": "shop/web-0",
        "message": "Nothing has been evicted.",
    });
    let records = [
        record("a", 0, 100),
        record("b", 100, 200).push("/status/drain/stalls", stall),
        record("c", 200, 300),
    ];
    let folder = with_rehearsal(&records, &rehearsal(&[]));
    assert_says(
        &show(&folder, "--rehearsal rehearsal.json"),
        &["Not foreseen: the drain of b stood still (stuck for 1 min 30 s)."],
    );
}
