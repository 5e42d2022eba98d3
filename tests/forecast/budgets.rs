//! What a report says about a budget. The recorded drains check what the budget does.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason, Verdict};
use harness::objects::{budget, deployment, pod};
use serde_json::json;

use crate::dump::{Dump, Row};

fn web_on(nodes: &[&str], max_unavailable: u32) -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("web", nodes.len() as u32).cpu("3"), nodes);
    dump.add(budget("web", max_unavailable));
    dump
}

fn make_unready(dump: &mut Dump, pod: &str, phase: &str, waiting: &str) {
    let container = json!({"name": "app", "state": {"waiting": {"reason": waiting}}});
    let status = json!({"phase": phase, "conditions": [], "containerStatuses": [container]});
    dump.edit("Pod", pod, json!({"metadata": {"creationTimestamp": jiff::Timestamp::now().to_string()}, "status": status}));
}

#[test]
fn the_pod_that_has_used_the_budget_up_is_named_with_its_node() {
    let mut dump = web_on(&["a", "b"], 1);
    make_unready(&mut dump, "web-1", "Running", "CrashLoopBackOff");
    dump.row("web-0")
        .is(Blocked, Stranded, Certain)
        .says(Reason::BudgetExhausted, "web-1 (CrashLoopBackOff, on b)");
}

#[test]
fn a_sibling_that_is_only_starting_will_reopen_the_budget() {
    let mut dump = web_on(&["a", "b"], 1);
    make_unready(&mut dump, "web-1", "Pending", "ContainerCreating");
    dump.row("web-0")
        .is(Waits, Stranded, Likely)
        .says(Reason::BudgetPaces, "web-1")
        .says(Reason::ReadinessUncertain, "Blocked");
    dump.edit(
        "Pod",
        "web-1",
        json!({"metadata": {"creationTimestamp": "2020-01-01T00:00:00Z"}}),
    );
    dump.row("web-0").is(Blocked, Stranded, Certain);
}

#[test]
fn a_budget_that_can_never_open_is_said_to_be_so() {
    web_on(&["a", "b"], 0).row("web-0").says(
        Reason::BudgetNeverOpens,
        "needs 2 healthy, and covers 2 pods",
    );
}

#[test]
fn a_drain_that_deadlocks_halfway_names_the_replacement_that_fails() {
    let status = web_on(&["a", "a", "a"], 1).forecast();
    let only = |eviction, fate| {
        let mut rows = status
            .pods
            .iter()
            .filter(|row| (row.eviction, row.fate) == (eviction, fate));
        rows.next()
            .unwrap_or_else(|| panic!("{status:#?}"))
            .name
            .clone()
    };
    only(Allowed, Moves);
    Row::of(&status, &only(Blocked, Stranded)).says(Reason::BudgetDeadlock, &only(Waits, Stranded));
    assert_eq!(
        (status.verdict, status.summary.blocked),
        (Verdict::Blocked, 1)
    );
}

#[test]
fn the_fate_of_a_blocked_pod_does_not_count_toward_the_verdict() {
    let mut dump = Dump::with_nodes(&["a"]);
    dump.add(pod("kept").on("a"));
    dump.add(budget("kept", 0));
    dump.row("kept").is(Blocked, Lost, Certain);
    assert_eq!(dump.forecast().verdict, Verdict::Blocked);
}

#[test]
fn a_blocked_pod_takes_no_room_from_one_that_leaves() {
    let mut dump = web_on(&["a"], 0);
    dump.edit(
        "Node",
        "a",
        json!({"status": {"allocatable": {"cpu": "8"}}}),
    );
    dump.run(deployment("api", 1).cpu("3"), &["a"]);
    dump.row("api-0").is(Allowed, Moves, Certain);
    dump.row("web-0").is(Blocked, Stranded, Certain);
}

#[test]
fn two_workloads_that_race_for_one_disruption_are_only_likely() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    for name in ["web", "api"] {
        dump.run(deployment(name, 1), &["a"]);
    }
    let mut shared = budget("all", 1);
    shared.0["spec"]["selector"] = json!({});
    dump.add(shared);
    let status = dump.forecast();
    let mut evictions: Vec<_> = status
        .pods
        .iter()
        .map(|row| (row.eviction, row.confidence))
        .collect();
    evictions.sort();
    assert_eq!(evictions, [(Allowed, Likely), (Waits, Likely)]);
}

#[test]
fn a_label_that_an_operator_adds_is_probably_added_to_the_replacement() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("db", 2), &["a", "a"]);
    for pod in ["db-0", "db-1"] {
        dump.edit(
            "Pod",
            pod,
            json!({"metadata": {"labels": {"role": "replica"}}}),
        );
    }
    dump.add(budget("db", 1).spec(json!({"selector": {"matchLabels": {"role": "replica"}}})));
    let status = dump.forecast();
    let second = status
        .pods
        .iter()
        .find(|row| row.eviction != Allowed)
        .unwrap();
    Row::of(&status, &second.name)
        .is(Waits, Moves, Likely)
        .says(Reason::InjectedAtAdmission, "label");
}
