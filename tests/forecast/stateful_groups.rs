//! StatefulSets that are one group, and those that only share a budget or a Service.

use drainsight::api::{Reason::*, Verdict};
use harness::objects::{Object, budget, deployment, service, stateful_set};
use serde_json::{Value, json};

use crate::dump::{Dump, Row, foreign};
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
        "ring-a, ring-b and ring-c drops below a majority: fewer than 2 of its 3",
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
    let shards = RING.map(|name| labelled(member(name), "example.com/shard", name));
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
        (shards, both.clone()),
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

fn labelled(set: Object, key: &str, value: &str) -> Object {
    set.pod_fields(json!({"metadata": {"labels": {key: value}}}))
}

#[test]
fn no_other_set_stands_in_for_an_elected_primary() {
    let role = |value: &str| json!({"metadata": {"labels": {"example.com/role": value}}});
    let mut dump = ring(APART, &[shared_budget()]);
    dump.edit("Pod", "ring-a-0", role("replica"));
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
    dump.edit("Pod", "ring-a-0", role("master"));
    (dump.row("ring-a-0")).says(NoReadyReplica, "has its group's primary");
    for (command, verdict) in [
        (&["forecast", "a", "--failure"][..], "Disruptive"),
        (&["rehearse"], "Disruptive"),
        (&["forecast", "b"], "Safe"),
    ] {
        assert_eq!(dump.json(command)["verdict"], verdict, "{command:?}");
    }
    let eligible = RING.map(|name| labelled(member(name), "role", "master"));
    let dump = cluster(eligible, APART, &[shared_budget()]);
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
}

#[test]
fn installations_and_versions_are_told_from_members() {
    let plain: fn(&str) -> Object = member;
    let own_image: fn(&str) -> Object = |name| member(name).container(json!({"image": name}));
    let own_release: fn(&str) -> Object = |name| labelled(member(name), "release", name);
    let one_app: fn(&str) -> Object = |name| labelled(member(name), "app", "redis");
    let component: fn(&str) -> Object = |name| labelled(member(name), "component", name);
    let budget = [shared_budget()];
    let both = [shared_budget(), shared_service("ring")];
    let databases = ["orders-db", "billing-db", "users-db"];
    for (names, make, ties, is_group) in [
        (
            ["shop-mysql", "shop-pgsql", "shop-mssql"],
            plain,
            &budget[..],
            false,
        ),
        (["pg-14", "pg-15", "pg-16"], own_image, &both, false),
        (["pg-0", "pg-1", "pg-2"], own_image, &budget, true),
        (RING, own_release, &budget, false),
        (RING, own_release, &both, true),
        (databases, own_image, &both, false),
        (databases, plain, &both, true),
        (databases, one_app, &budget, false),
        (["mongo-rs0", "mongo-rs1", "mongo-rs2"], plain, &both, false),
        (
            ["mongo-rs-0", "mongo-rs-1", "mongo-rs-2"],
            plain,
            &both,
            true,
        ),
        (RING, component, &both, true),
        (databases, component, &both, false),
    ] {
        let verdict = cluster(names.map(make), APART, ties).forecast().verdict;
        assert_eq!(verdict == Verdict::Safe, is_group, "{names:?}");
    }
}

#[test]
fn a_members_own_address_may_go_where_a_service_reaches_them_all() {
    for (tie, is_down) in [(shared_service("ring"), false), (shared_budget(), true)] {
        let mut dump = ring(APART, &[tie]);
        dump.edit(
            "Service",
            "ring-a",
            json!({"spec": {"clusterIP": "10.96.0.9"}}),
        );
        assert_eq!(dump.row("ring-a-0").has(ServiceDown), is_down);
    }
}
