//! The scorer itself: every accuracy figure rests on it noticing a wrong answer.

use harness::objects::deployment;
use harness::score::Score;
use serde_json::{Value, json};

use crate::dump::Dump;

fn score(observed: &Value, output: &Value) -> Score {
    Score::of(&serde_json::from_value(observed.clone()).unwrap(), output)
}

#[test]
fn a_drain_that_went_otherwise_breaks_a_promise() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("web", 2), &["a", "b"]);
    let output = dump.json(&["forecast", "a"]);
    let as_forecast = json!({
        "about": "", "nodes": ["a"], "requiredFlags": [], "completed": true, "harm": null,
        "pods": [{"pod": "default/web-0", "group": "Deployment/default/web", "status": "Running",
                  "eviction": "Allowed", "fate": "Moves"}],
    });
    // Pods right, Certain misses, false Safe verdicts, wrong facts.
    for (field, seen, expected) in [
        ("/pods/0/fate", json!("Moves"), [1, 0, 0, 0]),
        ("/pods/0/fate", json!(null), [1, 0, 0, 0]),
        ("/pods/0/fate", json!("Stranded"), [0, 1, 1, 0]),
        ("/pods/0/eviction", json!("Waits"), [0, 1, 0, 0]),
        ("/harm", json!("a pod was preempted"), [1, 0, 1, 0]),
        ("/pods/0/status", json!("Error"), [1, 0, 0, 1]),
        ("/requiredFlags", json!(["--force"]), [1, 0, 0, 1]),
        ("/pods/0/pod", json!("default/other"), [0, 0, 0, 1]),
    ] {
        let mut observed = as_forecast.clone();
        *observed.pointer_mut(field).unwrap() = seen;
        let score = score(&observed, &output);
        let counts = [
            score.right(),
            score.certain_misses(),
            score.false_safe,
            score.wrong_facts.len(),
        ];
        assert_eq!(counts, expected, "{observed}");
        assert_eq!(score.keeps_promises(), expected == [1, 0, 0, 0]);
    }
}

#[test]
fn a_workload_that_a_rehearsal_leaves_out_is_taken_to_be_unharmed() {
    let row = |name, outage| json!({"workload": format!("Job/a/{name}"), "outage": outage, "end": "Running"});
    let observed = json!({
        "about": "", "nodes": ["a"], "stopsAt": null,
        "workloads": [row("listed", true), row("spared", false), row("overlooked", true)],
    });
    let rehearsal = json!({
        "verdict": "Blocked", "confidence": "Certain", "stopsAt": "a",
        "workloads": [{"kind": "Job", "namespace": "a", "name": "listed",
                       "outage": true, "end": "Running", "confidence": "Likely"}],
    });
    let score = score(&observed, &rehearsal);
    let missed: Vec<_> = score.misses.iter().map(|miss| &miss.subject).collect();
    assert_eq!(missed, ["the roll", "Job/a/overlooked"]);
    assert_eq!((score.answers, score.hedged), (4, 1));
    assert_eq!(score.certain_misses(), 2);
}
