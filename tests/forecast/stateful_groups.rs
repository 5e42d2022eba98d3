//! StatefulSets that are one group, and those that only share a budget or a Service.

use drainsight::api::{Reason::*, Verdict};
use serde_json::{Value, json};

use crate::dump::{Dump, Row, foreign};
use crate::harness::objects::{Object, budget, deployment, service, stateful_set};
use crate::rehearse::{each, rehearse};

const RING: [&str; 3] = ["ring-a", "ring-b", "ring-c"];
const APART: [&str; 3] = ["a", "b", "c"];

fn member(name: &str) -> Object {
    stateful_set(name, 1).pod_fields(json!({"metadata": {"labels": {"ring": "one"}}}))
}

fn selecting(mut object: Object, selector: Value) -> Object {
    object.0["spec"]["selector"] = selector;
    object
}

fn shared_service(name: &str) -> Object {
    selecting(service(name), json!({"ring": "one"}))
}

fn shared_budget() -> Object {
    let budget = budget("ring", 1).spec(json!({"maxUnavailable": null, "minAvailable": 2}));
    selecting(budget, json!({"matchLabels": {"ring": "one"}}))
}

/// Each set has its pod on one of `nodes`, and a headless Service of its own.
fn cluster(sets: [Object; 3], nodes: [&str; 3], ties: &[Object]) -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b", "c", "d"]);
    for (set, node) in sets.into_iter().zip(nodes) {
        let set = dump.run(set, &[node]);
        let name = set["metadata"]["name"].as_str().unwrap();
        dump.add(service(name).spec(json!({"clusterIP": "None"})));
    }
    for tie in ties {
        dump.add(tie.clone());
    }
    dump
}

fn ring(nodes: [&str; 3], ties: &[Object]) -> Dump {
    cluster(RING.map(member), nodes, ties)
}

#[test]
fn one_members_move_is_no_outage_in_any_command() {
    for tie in [shared_budget(), shared_service("ring")] {
        assert_eq!(ring(APART, &[tie]).forecast().verdict, Verdict::Safe);
    }
    let dump = ring(APART, &[shared_budget(), shared_service("ring")]);
    for answer in [
        rehearse(&dump, ""),
        dump.json(&["plan"]),
        dump.json(&["check"]),
    ] {
        assert_eq!(answer["verdict"], "Safe", "{answer:#}");
    }
}

#[test]
fn two_members_at_once_may_lose_the_majority_and_three_are_an_outage() {
    let service = [shared_service("ring")];
    let two = ring(["a", "a", "c"], &service);
    (two.row("ring-a-0").lacks(NoReadyReplica)).says(
        MajorityLost,
        "ring-a, ring-b and ring-c drops below a majority",
    );
    assert!(ring(["a"; 3], &service).row("ring-a-0").has(NoReadyReplica));
    let paced = ring(["a"; 3], &[shared_budget()]);
    assert_eq!(paced.forecast().verdict, Verdict::Safe);

    let failure = ring(APART, &service).forecasts(&["a", "b", "--failure"]);
    assert!(Row::of(&failure[0], "ring-a-0").has(MajorityLost));
    let check = ring(APART, &service).json(&["check"]);
    assert_eq!(
        each(&check["problems"], "reason"),
        json!(vec!["NoBudget"; 3])
    );
}

#[test]
fn strangers_shards_and_roles_are_no_group() {
    let whole_namespace = selecting(budget("all", 1), json!({}));
    let labelled = |key: &str| {
        RING.map(|name| member(name).pod_fields(json!({"metadata": {"labels": {key: name}}})))
    };
    let owned_apart = RING.map(|it| member(it).owned_by(&foreign("example.com/v1", "Db", it)));
    let other_programs = RING.map(|name| member(name).container(json!({"name": name})));
    let named = |names: [&str; 3]| names.map(member);
    let both = vec![shared_budget(), shared_service("ring")];
    for (sets, ties) in [
        (named(RING), vec![whole_namespace]),
        (named(RING), vec![shared_service("ring-metrics")]),
        (
            named(["shop-cache", "shop-queue", "shop-search"]),
            vec![shared_budget()],
        ),
        (named(["cache", "queue", "search"]), both.clone()),
        (
            named(["db-shard-0", "db-shard-1", "db-shard-2"]),
            both.clone(),
        ),
        (
            named(["db-primary-0", "db-replica-1", "db-replica-2"]),
            both.clone(),
        ),
        (labelled("example.com/shard"), both.clone()),
        (owned_apart, both.clone()),
        (other_programs, both),
    ] {
        let status = cluster(sets, APART, &ties).forecast();
        assert_eq!(status.verdict, Verdict::Disruptive, "{status:#?}");
    }

    let mut of_a_team = ring(APART, &[shared_budget()]);
    let labels = json!({"metadata": {"labels": {"ring": "one"}}});
    of_a_team.run(deployment("web", 1).pod_fields(labels), &["d"]);
    assert!(of_a_team.row("ring-a-0").has(NoReadyReplica));
}

#[test]
fn a_primarys_own_service_still_goes_down() {
    for address in ["None", "10.96.0.9"] {
        let leader = json!({"leader": "true"});
        let primary = selecting(service("writes"), leader.clone());
        let primary = primary.spec(json!({"clusterIP": address}));
        let mut dump = ring(APART, &[shared_budget(), primary]);
        dump.edit("Pod", "ring-a-0", json!({"metadata": {"labels": leader}}));
        (dump.row("ring-a-0")).says(ServiceDown, "default/writes loses its last endpoint");
    }
}
