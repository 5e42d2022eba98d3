//! Missing is not empty.

use drainsight::api::{Confidence::*, DrainReportStatus, Eviction::*, Fate::*, Reason, Verdict};
use harness::objects::{budget, daemon_set, deployment, object, stateful_set};
use serde_json::json;

use crate::dump::{Dump, run_on};

fn gaps(status: &DrainReportStatus) -> Vec<(&str, bool)> {
    status
        .gaps
        .iter()
        .map(|gap| (gap.kind.as_str(), gap.affects_verdict))
        .collect()
}

fn web() -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("web", 2), &["a", "b"]);
    dump
}

#[test]
fn a_dump_shows_a_kind_by_holding_one_or_by_saying_that_it_is_complete() {
    let mut dump = web();
    let gate = |dump: &Dump| {
        dump.command(&["forecast", "a", "--fail-on", "lossy"])
            .status
            .code()
    };
    assert_eq!((gaps(&dump.forecast()), gate(&dump)), (vec![], Some(0)));

    dump.is_partial = true;
    let status = dump.forecast();
    assert!(gaps(&status).contains(&("PodDisruptionBudget", true)));
    assert_eq!((status.verdict, gate(&dump)), (Verdict::Unknown, Some(1)));
    dump.add(budget("other", 1));
    assert!(!gaps(&dump.forecast()).contains(&("PodDisruptionBudget", true)));
}

#[test]
fn a_snapshot_keeps_whether_its_dump_was_complete() {
    for is_partial in [false, true] {
        let snapshot = Dump {
            is_partial,
            ..web()
        }
        .snapshot()
        .to_string();
        let output = run_on(&snapshot, &["forecast", "a", "--fail-on", "lossy"]);
        assert_eq!(output.status.code(), Some(is_partial.into()));
    }
}

#[test]
fn an_owner_kind_that_was_not_collected_is_a_gap_and_never_a_loss() {
    let mut dump = web();
    dump.remove("ReplicaSet", "web-set");
    dump.row("web-0")
        .is(Allowed, Unknown, Likely)
        .says(Reason::OwnerNotCollected, "ReplicaSet web-set");
    let status = dump.forecast();
    assert!(gaps(&status).contains(&("ReplicaSet", true)));
    assert_eq!(status.verdict, Verdict::Unknown);
}

#[test]
fn a_pod_whose_daemon_set_was_not_collected_is_taken_to_stay() {
    let mut dump = Dump::with_nodes(&["a"]);
    dump.run(daemon_set("logs"), &["a"]);
    dump.remove("DaemonSet", "logs");
    dump.row("logs-0").is(Skipped, Stays, Likely);
    let status = dump.forecast();
    assert_eq!(
        (gaps(&status), status.verdict),
        (vec![("DaemonSet", true)], Verdict::Unknown)
    );
    assert_eq!(status.required_flags, ["--ignore-daemonsets"]);
}

#[test]
fn a_claim_that_was_not_collected_is_a_gap_only_where_a_pod_needs_it() {
    let mut dump = web();
    dump.run(stateful_set("far", 1).claim("data"), &["b"]);
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
    dump.run(stateful_set("db", 2).claim("data"), &["a", "b"]);
    dump.row("db-0")
        .is(Allowed, Moves, Likely)
        .says(Reason::DataMissing, "PersistentVolumeClaim");
    assert_eq!(dump.forecast().verdict, Verdict::Unknown);
}

#[test]
fn nodes_that_were_left_out_may_have_room() {
    let mut dump = web();
    dump.remove("Node", "b");
    dump.row("web-0")
        .is(Allowed, Stranded, Likely)
        .says(Reason::DataMissing, "such as b");
}

#[test]
fn a_workload_whose_pods_were_left_out_is_a_gap_and_stops_a_backup() {
    let mut dump = web();
    dump.run(deployment("dns", 1), &[]);
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
    dump.edit("ReplicaSet", "dns-set", json!({"status": {"replicas": 1}}));
    let status = dump.forecast();
    assert!(gaps(&status).contains(&("Pod", true)));
    assert_eq!(status.verdict, Verdict::Unknown);
    assert_eq!(dump.command(&["backup", "a"]).status.code(), Some(1));
}

/// Of every kind but Node and Pod, those that are a gap in node `a`'s answer when forbidden.
fn needed_kinds(dump: &Dump) -> Vec<&'static str> {
    let kinds = [
        "Namespace",
        "ReplicaSet",
        "Deployment",
        "StatefulSet",
        "DaemonSet",
        "ReplicationController",
        "Job",
        "CronJob",
        "PodDisruptionBudget",
        "PersistentVolume",
        "PersistentVolumeClaim",
        "StorageClass",
        "CSINode",
        "VolumeAttachment",
        "PriorityClass",
        "RuntimeClass",
        "ResourceQuota",
        "LimitRange",
    ];
    let is_needed = |&kind: &&'static str| {
        let status = Dump {
            forbidden: Some(kind),
            ..dump.clone()
        }
        .forecast();
        let is_gap = gaps(&status).contains(&(kind, true));
        assert_eq!(status.verdict == Verdict::Safe, !is_gap, "{kind}");
        is_gap
    };
    kinds.into_iter().filter(is_needed).collect()
}

#[test]
fn an_empty_node_needs_only_the_namespaces_whose_pods_may_be_missing() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("web", 1), &["b"]);
    assert_eq!(needed_kinds(&dump), ["Namespace"]);
}

#[test]
fn a_deployment_needs_its_owners_and_the_kinds_that_apply_without_being_named() {
    assert_eq!(
        needed_kinds(&web()),
        [
            "Namespace",
            "ReplicaSet",
            "Deployment",
            "PodDisruptionBudget",
            "PriorityClass",
            "ResourceQuota",
            "LimitRange"
        ]
    );
}

#[test]
fn runtime_classes_are_needed_by_a_pod_that_names_one() {
    let mut dump = web();
    dump.add(object("node.k8s.io/v1", "RuntimeClass", "gvisor"));
    let template = json!({"spec": {"runtimeClassName": "gvisor"}});
    dump.run(
        deployment("sandboxed", 2).spec(json!({"template": template})),
        &["a", "b"],
    );
    assert!(needed_kinds(&dump).contains(&"RuntimeClass"));
}

#[test]
fn attach_limits_are_needed_only_for_a_volume_that_a_driver_attaches() {
    for (source, is_attached) in [("nfs", false), ("csi", true)] {
        let mut dump = Dump::with_nodes(&["a", "b"]);
        let spec = json!({source: {"driver": "example.com"}, "accessModes": ["ReadWriteMany"]});
        dump.add(object("v1", "PersistentVolume", "share").spec(spec));
        let bound = json!({"annotations": {"pv.kubernetes.io/bind-completed": "yes"}});
        let claim = object("v1", "PersistentVolumeClaim", "share").namespace("default");
        dump.add(claim.with(json!({"metadata": bound, "spec": {"volumeName": "share"}})));
        let volume = json!({"name": "share", "persistentVolumeClaim": {"claimName": "share"}});
        let spec = json!({"template": {"spec": {"volumes": [volume]}}});
        dump.run(deployment("web", 2).spec(spec), &["a", "b"]);
        let needed = needed_kinds(&dump);
        for kind in ["CSINode", "VolumeAttachment"] {
            assert_eq!(needed.contains(&kind), is_attached, "{source}: {needed:?}");
        }
    }
}

#[test]
fn a_forbidden_kind_is_not_empty_even_in_a_complete_dump() {
    for kind in [
        "Service",
        "MutatingWebhookConfiguration",
        "ValidatingWebhookConfiguration",
    ] {
        let dump = Dump {
            forbidden: Some(kind),
            ..web()
        };
        let status = dump.forecast();
        assert!(gaps(&status).contains(&(kind, true)), "{status:#?}");
        assert_eq!(status.verdict, Verdict::Unknown);
    }
}

#[test]
fn a_priority_that_the_running_pod_carries_needs_no_class() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let named = |class: &str| json!({"template": {"spec": {"priorityClassName": class}}});
    dump.run(deployment("web", 2).spec(named("high")), &["a", "b"]);
    assert!(gaps(&dump.forecast()).contains(&("PriorityClass", true)));

    dump.edit("Pod", "web-0", json!({"spec": {"priority": 100}}));
    dump.edit("Pod", "web-1", json!({"spec": {"priority": 100}}));
    let status = dump.forecast();
    assert_eq!(status.verdict, Verdict::Safe);
    dump.row("web-0").is(Allowed, Moves, Certain);

    dump.edit("ReplicaSet", "web-set", json!({"spec": named("higher")}));
    assert!(gaps(&dump.forecast()).contains(&("PriorityClass", true)));
}

#[test]
fn one_set_that_began_while_a_large_cluster_was_dumped_is_no_gap() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    for number in 0..30 {
        let name = format!("app{number}");
        dump.run(deployment(&name, 1), if number == 0 { &[] } else { &["b"] });
        dump.edit(
            "ReplicaSet",
            &format!("{name}-set"),
            json!({"status": {"replicas": 1}}),
        );
    }
    assert_eq!(gaps(&dump.forecast()), []);
    dump.remove("Pod", "app1-0");
    assert_eq!(gaps(&dump.forecast()), [("Pod", true)]);
}
