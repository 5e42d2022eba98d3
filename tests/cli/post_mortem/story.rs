//! What the story tells, and what its gate lets through.

use serde_json::{Value, json};

use super::{Record, answer, assert_says, fields, finding, record, saved, show};

/// `b` is given up once, and drained again after a pause.
fn interrupted() -> Vec<Record> {
    let first_try = record("b", 100, 300).blocked_by("ledger");
    vec![
        record("b", 900, 1000).with_pod("ledger", json!({})),
        record("a", 0, 100)
            .losing("debug")
            .with_outage("api", 1, Some(41)),
        first_try.with("metadata.name", "b-20260131-7"),
    ]
}

#[test]
fn an_interrupted_roll_is_one_story() {
    let folder = saved(&interrupted());
    let roll = answer(&folder, "a b");
    assert_eq!(
        fields(&roll["problems"], &["effect", "name"]),
        json!([["Lost", "debug"], ["Down", "api"]])
    );
    assert_eq!(
        fields(&roll["drains"], &["report", "seconds", "drainSeconds"]),
        json!([["a", 100, 10], ["b-20260131-7", 200, null], ["b", 100, 10]])
    );
    assert_eq!(
        json!([roll["finishes"], roll["complete"]]),
        json!([true, true])
    );
    assert_eq!(roll["items"].as_array().unwrap().len(), 3);
    let phrases = [
        "Drained 2 nodes. Lost 1 pod. 1 workload went down. Took 16 min 40 s, with 2 min stalled and \
         10 min between nodes.",
        "Deployment shop/api 22:00:01 40 s a",
        "b 22:01:41 2 min shop/ledger-0: Its budget can never open. (BudgetNeverOpens)",
        "broken off, and begun again",
    ];
    assert_says(&show(&folder, "a b"), &phrases);
    assert_says(
        &show(&folder, "a b --timeline"),
        &["22:15:00 15 min b Cordoned"],
    );
    assert_says(
        &show(&folder, "a b -o markdown"),
        &["| Deployment shop/api | 22:00:01 | 40 s | a |"],
    );
    assert_says(
        &show(&folder, "a b -o html"),
        &["Time since the roll began", "down for 40 s"],
    );
    assert!(!show(&folder, "a b -n other").stdout.contains("shop/api"));

    folder.write("roll.json", roll.to_string());
    assert_eq!(answer(&folder, "a b"), roll);
}

#[test]
fn the_gate_counts_what_happened_and_is_not_accepted() {
    let folder = saved(&interrupted());
    assert_eq!(show(&folder, "a b --fail-on lossy").code, 3);
    let accepted = "accept:\n- {namespace: shop, reasons: [BarePod], why: Scratch.}";
    folder.write("accept.yaml", accepted);
    let gated = |level| {
        show(
            &folder,
            &format!("a b --accept accept.yaml --fail-on {level}"),
        )
    };
    assert_eq!(gated("blocked").code, 0, "{:?}", gated("blocked"));
    assert_eq!(gated("disruptive").code, 3);
}

#[test]
fn a_drain_that_was_given_up_stops_the_roll_and_loses_no_pod_that_stayed() {
    let stayed = json!({"outcome": "Present", "evictedAt": null});
    let bare = json!({
        "owners": [], "fate": "Lost", "outcome": "Present", "evictedAt": null, "findings": finding("BarePod"),
    });
    let blocked = record("b", 100, 300)
        .blocked_by("ledger")
        .with_pod("debug", bare);
    let abandoned = record("b", 100, 300).with_pod("api", stayed);
    for (record_of_b, blocker) in [
        (blocked.with("status.verdict", "Lossy"), "ledger"),
        (abandoned.with("status.drain.drainedAt", Value::Null), "b"),
    ] {
        let folder = saved(&[record("a", 0, 100), record_of_b]);
        let roll = answer(&folder, "a b");
        assert_eq!(
            fields(&roll["problems"], &["effect", "name"]),
            json!([["Stops", blocker]])
        );
        assert_says(
            &show(&folder, "a b"),
            &["Stopped at b, with 1 of 2 nodes drained"],
        );
    }
}

#[test]
fn an_outage_counts_once_however_many_records_have_it() {
    let folder = saved(&[
        record("a", 0, 100)
            .with_outage("api", 1, Some(60))
            .with_outage("db", 1, None),
        record("b", 0, 100).with_outage("api", 2, Some(71)),
        record("c", 200, 300).with_outage("api", 201, Some(206)),
    ]);
    assert_eq!(
        fields(
            &answer(&folder, "a b c")["outages"],
            &["name", "nodes", "seconds"]
        ),
        json!([
            ["api", ["a", "b"], 70],
            ["db", ["a"], 299],
            ["api", ["c"], 5]
        ])
    );
    let phrases = ["down for 1 min 10 s and 5 s", "4 min 59 s or more"];
    assert_says(&show(&folder, "a b c"), &phrases);
}

#[test]
fn a_record_that_may_not_tell_all_passes_no_gate() {
    let b = || record("b", 100, 200);
    let gate = |b| show(&saved(&[record("a", 0, 100), b]), "a b --fail-on unknown");
    assert_eq!(gate(b()).code, 0);
    let behind = json!([{
        "type": "Current", "status": "False", "reason": "Behind", "message": "Slow.",
        "lastTransitionTime": "2026-01-31T22:02:00Z",
    }]);
    for (record, why) in [
        (b().open(), "still open for b"),
        (b().open().with("status.conditions", behind), "out of date"),
        (b().with("status.omittedPods", 3), "leaves out 3 pods"),
        (
            b().with_pod("api", json!({"outcome": "AwaitingReplacement"})),
            "no Ready replacement",
        ),
        (b().with("status", Value::Null), "no record of b"),
    ] {
        let gated = gate(record);
        assert!(gated.code == 1 && gated.stderr.contains(why), "{gated:?}");
    }
}

#[test]
fn the_doubts_of_a_forecast_are_no_part_of_the_story() {
    let with_note = |reason| json!({"findings": super::finding(reason)});
    let records = [
        record("a", 0, 100).with_pod("api", with_note("RolloutInProgress")),
        record("b", 100, 200).with_pod("cart", with_note("ProtectionIgnored")),
    ];
    let story = show(&saved(&records), "a b").stdout;
    assert!(story.contains("ProtectionIgnored"), "{story}");
    assert!(!story.contains("RolloutInProgress"), "{story}");
}
