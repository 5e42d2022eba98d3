//! Owner chains, and what each kind of owner means for a pod.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason, Verdict};
use harness::objects::{daemon_set, deployment, job, object, pod, stateful_set, workload};
use serde_json::json;

use crate::dump::{Dump, Row, foreign, just_deleted};

const DELETED: &str = "2020-01-01T00:00:00Z";

#[test]
fn each_built_in_owner_gives_its_chain_nearest_first() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let cron = dump.add(object("batch/v1", "CronJob", "nightly").namespace("default"));
    dump.run(job("run").owned_by(&cron), &["a"]);
    dump.run(deployment("web", 1), &["a"]);
    dump.run(stateful_set("db", 1), &["a"]);
    dump.run(daemon_set("logs"), &["a"]);
    dump.run(workload("ReplicaSet", "lone"), &["a"]);
    let mut legacy = workload("ReplicationController", "old").with(json!({"apiVersion": "v1"}));
    legacy.0["spec"]["selector"] = json!({"app": "old"});
    dump.run(legacy, &["a"]);
    dump.run(
        workload("ReplicaSet", "canary").owned_by(&foreign(
            "argoproj.io/v1alpha1",
            "Rollout",
            "shop",
        )),
        &["a"],
    );

    let status = dump.forecast();
    for (pod, chain, fate) in [
        ("run-0", &["Job/run", "CronJob/nightly"][..], Moves),
        ("web-0", &["ReplicaSet/web-set", "Deployment/web"], Moves),
        ("db-0", &["StatefulSet/db"], Moves),
        ("logs-0", &["DaemonSet/logs"], Stays),
        ("lone-0", &["ReplicaSet/lone"], Moves),
        ("old-0", &["ReplicationController/old"], Moves),
        ("canary-0", &["ReplicaSet/canary", "Rollout/shop"], Moves),
    ] {
        let row = Row::of(&status, pod);
        assert_eq!(
            (row.owners(), row.0.fate),
            (chain.iter().map(|link| link.to_string()).collect(), fate)
        );
    }
}

#[test]
fn a_static_pod_stays_and_the_report_says_why() {
    let mut dump = Dump::with_nodes(&["a"]);
    let node = dump.items[0].clone();
    dump.add(
        pod("etcd-a")
            .on("a")
            .annotation("kubernetes.io/config.mirror", "1f")
            .owned_by(&node),
    );
    let row = dump
        .row("etcd-a")
        .is(Skipped, Stays, Certain)
        .says(Reason::StaticPod, "from a file");
    assert_eq!(row.owners(), ["Node/a"]);
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
}

fn two_deployments() -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("web", 2), &["a", "b"]);
    dump.run(deployment("other", 1), &["b"]);
    dump
}

#[test]
fn an_owner_that_is_gone_replaces_nothing() {
    let mut dump = two_deployments();
    dump.remove("ReplicaSet", "web-set");
    let row = dump
        .row("web-0")
        .is(Allowed, Lost, Certain)
        .says(Reason::OwnerGone, "ReplicaSet web-set no longer exists");
    assert_eq!(row.owners(), ["ReplicaSet/web-set"]);
}

#[test]
fn an_owner_recreated_under_the_same_name_is_another_object() {
    let mut dump = two_deployments();
    dump.edit(
        "ReplicaSet",
        "web-set",
        json!({"metadata": {"uid": "another"}}),
    );
    let row = dump
        .row("web-0")
        .is(Allowed, Lost, Certain)
        .says(Reason::OwnerGone, "another object");
    assert_eq!(row.owners(), ["ReplicaSet/web-set"]);
}

#[test]
fn an_owner_being_deleted_replaces_nothing() {
    let mut dump = two_deployments();
    dump.edit(
        "ReplicaSet",
        "web-set",
        json!({"metadata": {"deletionTimestamp": DELETED}}),
    );
    dump.row("web-0")
        .is(Allowed, Lost, Certain)
        .says(Reason::OwnerDeleting, "ReplicaSet web-set");
}

#[test]
fn a_set_goes_on_replacing_until_the_deletion_of_its_deployment_cascades() {
    let mut dump = two_deployments();
    dump.edit(
        "Deployment",
        "web",
        json!({"metadata": {"deletionTimestamp": DELETED, "finalizers": ["example.com/hold"]}}),
    );
    dump.row("web-0").is(Allowed, Moves, Certain);
    dump.edit(
        "Deployment",
        "web",
        json!({"metadata": {"finalizers": ["foregroundDeletion"]}}),
    );
    dump.row("web-0")
        .is(Allowed, Lost, Likely)
        .says(Reason::OwnerDeleting, "Deployment web");
}

#[test]
fn a_reference_that_is_not_a_controller_leaves_the_pod_bare() {
    let mut dump = two_deployments();
    let reference =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "uid-2"});
    dump.add(
        pod("helper")
            .on("a")
            .with(json!({"metadata": {"ownerReferences": [reference]}})),
    );
    let row = dump
        .row("helper")
        .is(Allowed, Lost, Certain)
        .says(Reason::BarePod, "is not its controller");
    assert!(row.owners().is_empty());
    assert_eq!(dump.forecast().required_flags, ["--force"]);
}

#[test]
fn a_kind_of_the_same_name_in_another_group_is_not_the_built_in_one() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let mut impostor = dump.run(daemon_set("agent"), &["b"]);
    impostor["apiVersion"] = json!("example.com/v1");
    dump.add(pod("odd").on("a").owned_by(&impostor));
    dump.row("odd")
        .is(Allowed, Unknown, Likely)
        .says(Reason::UnknownController, "example.com");
    let status = dump.forecast();
    assert_eq!(
        (status.verdict, status.required_flags.len()),
        (Verdict::Unknown, 0)
    );
}

#[test]
fn a_cycle_of_owners_ends() {
    let mut dump = two_deployments();
    let back = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-set", "uid": "uid-3", "controller": true});
    dump.edit(
        "Deployment",
        "web",
        json!({"metadata": {"ownerReferences": [back]}}),
    );
    assert_eq!(
        dump.row("web-0").is(Allowed, Moves, Certain).owners(),
        ["ReplicaSet/web-set", "Deployment/web"]
    );
}

#[test]
fn an_orphan_that_a_set_selects_is_adopted_and_replaced() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("web", 2), &["b"]);
    dump.add(pod("web").on("a"));
    dump.row("web")
        .is(Allowed, Moves, Likely)
        .says(Reason::AwaitsAdoption, "ReplicaSet web-set");
    assert_eq!(dump.forecast().required_flags, ["--force"]);
}

#[test]
fn finished_pods_and_pods_already_being_deleted_are_no_loss() {
    let mut dump = Dump::with_nodes(&["a"]);
    dump.add(
        pod("done")
            .on("a")
            .with(json!({"status": {"phase": "Succeeded"}})),
    );
    dump.add(pod("going").on("a").with(just_deleted()));
    dump.row("done").is(Allowed, Finished, Certain);
    assert_eq!(
        dump.row("going").is(Allowed, Leaving, Certain).0.status,
        "Terminating"
    );
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
}

#[test]
fn the_garbage_collector_takes_pods_on_other_nodes_with_their_owner() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let driver = dump.add(pod("driver").on("a"));
    dump.add(pod("near").on("a").owned_by(&driver));
    dump.add(pod("far").on("b").owned_by(&driver));
    dump.row("driver")
        .says(Reason::DependentsDeleted, "far (on b)");
    assert_eq!(
        dump.row("near")
            .says(Reason::OwnerGone, "Pod driver")
            .0
            .fate,
        Lost
    );
}
