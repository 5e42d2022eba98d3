//! A StatefulSet's controller stops at its first error, and may create its pods in order.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason, Verdict};
use harness::objects::{pod, stateful_set};
use serde_json::json;

use crate::dump::Dump;

/// Five replicas under `Parallel`, of which one is on node `a`.
fn with_drained(ordinal: usize) -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let mut nodes = ["b"; 5];
    nodes[ordinal] = "a";
    dump.run(
        stateful_set("db", 5).spec(json!({"podManagementPolicy": "Parallel"})),
        &nodes,
    );
    dump
}

#[test]
fn an_error_stops_later_batches_but_not_its_own() {
    for (ordinal, fate, confidence) in [
        (0, Moves, Certain),
        (2, Moves, Certain),
        (3, Stranded, Likely),
    ] {
        let mut dump = with_drained(ordinal);
        dump.remove("Pod", "db-1");
        dump.add(pod("db-1").on("b"));
        dump.row(&format!("db-{ordinal}"))
            .is(Allowed, fate, confidence);
    }
}

#[test]
fn a_pod_that_lacks_a_claim_of_the_templates_is_an_error() {
    let mut dump = with_drained(1);
    let templates = json!([{"metadata": {"name": "data"}}]);
    dump.edit(
        "StatefulSet",
        "db",
        json!({"spec": {"volumeClaimTemplates": templates}}),
    );
    dump.row("db-1")
        .is(Allowed, Stranded, Likely)
        .says(Reason::ControllerFailing, "db-0 lacks claim data-db-0");
}

#[test]
fn a_pod_that_is_missing_for_no_visible_reason_is_a_risk() {
    let mut dump = with_drained(0);
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
    dump.remove("Pod", "db-4");
    dump.row("db-0")
        .is(Allowed, Moves, Likely)
        .says(Reason::ControllerFailing, "has not created db-4");
    assert_eq!(dump.forecast().verdict, Verdict::Unknown);
}

/// Retrying each missing pod against all the others, whenever one turns Ready, would take hours.
#[test]
fn an_ordered_set_that_lacks_very_many_pods_is_forecast() {
    let mut dump = Dump::with_nodes(&["a", "b", "c", "d", "e", "f"]);
    dump.run(stateful_set("db", 100_000), &["a", "b"]);
    dump.row("db-0")
        .is(Allowed, Moves, Likely)
        .says(Reason::ControllerFailing, "has not created db-2");
}
