//! Harm that a replacement can meet, or cause, although the scheduler has a node for it.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason, Verdict};
use harness::objects::{deployment, object};
use serde_json::{Value, json};

use crate::dump::Dump;
use crate::recorded::Recording;

/// The pod on `a` has a claim, whose driver is on every node.
fn with_volumes() -> Dump {
    let mut dump = Recording::named("volumes_share_a_handle").dump;
    dump.edit("Node", "c", json!({"spec": {"unschedulable": true}}));
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
    dump
}

#[track_caller]
fn assert_warns(dump: &Dump, verdict: Verdict, words: &str) {
    assert_eq!(dump.forecast().verdict, verdict);
    let text = dump.text(&["forecast", "a"]);
    assert!(text.contains(words), "{text}");
}

#[test]
fn a_node_without_the_volumes_driver_is_not_safe_to_land_on() {
    let mut dump = with_volumes();
    dump.edit("CSINode", "b", json!({"spec": {"drivers": []}}));
    assert_warns(
        &dump,
        Verdict::Unknown,
        "disk.example.com is not registered",
    );
}

#[test]
fn a_volume_that_is_being_deleted_may_not_attach_again() {
    let mut dump = with_volumes();
    let deleted = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    dump.edit("PersistentVolume", "web", deleted);
    assert_warns(&dump, Verdict::Unknown, "Volume web is being deleted");
}

#[test]
fn a_claim_goes_with_the_pod_that_owns_it() {
    let mut dump = with_volumes();
    let is_drained = |item: &&Value| item["kind"] == "Pod" && item["spec"]["nodeName"] == "a";
    let pod = &dump.items.iter().find(is_drained).unwrap()["metadata"];
    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": pod["name"], "uid": pod["uid"]});
    dump.edit(
        "PersistentVolumeClaim",
        "web",
        json!({"metadata": {"ownerReferences": [owner]}}),
    );
    assert_warns(&dump, Verdict::Disruptive, "It owns claim web");
}

#[test]
fn a_taint_that_is_tolerated_only_for_a_while_is_not_safe_to_land_on() {
    let verdict = |seconds: Option<u32>| {
        let mut dump = Dump::with_nodes(&["a", "b"]);
        let toleration = json!({"key": "repair", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds});
        dump.run(
            deployment("web", 2).pod_spec(json!({"tolerations": [toleration]})),
            &["a", "b"],
        );
        let taint = json!({"key": "repair", "effect": "NoExecute"});
        dump.edit("Node", "b", json!({"spec": {"taints": [taint]}}));
        dump.forecast().verdict
    };
    assert_eq!(verdict(None), Verdict::Safe);
    assert_eq!(verdict(Some(60)), Verdict::Unknown);
}

#[test]
fn a_failing_replica_casts_doubt_only_if_it_is_the_newest() {
    let with_failing_pod_of = |year: u32| {
        let created =
            |year| json!({"metadata": {"creationTimestamp": format!("{year}-01-01T00:00:00Z")}});
        let mut dump = Dump::with_nodes(&["a", "b"]);
        dump.run(deployment("web", 3), &["a", "b", "b"]);
        dump.edit("Pod", "web-0", created(2021));
        dump.edit("Pod", "web-1", created(2021));
        dump.edit("Pod", "web-2", created(year));
        dump.edit("Pod", "web-2", json!({"status": {"conditions": []}}));
        dump.row("web-0")
    };
    with_failing_pod_of(2020).is(Allowed, Moves, Certain);
    with_failing_pod_of(2022)
        .is(Allowed, Moves, Likely)
        .says(Reason::ControllerFailing, "web-2 is newer");
}

#[test]
fn a_pod_that_needs_a_declared_feature_is_not_certain() {
    let rules = json!([{"action": "RestartAllContainers"}]);
    for spec in [
        json!({"hostNetwork": true, "hostUsers": false}),
        json!({"containers": [{"name": "app", "restartPolicyRules": rules}]}),
    ] {
        let mut dump = Dump::with_nodes(&["a", "b"]);
        dump.run(deployment("web", 2).pod_spec(spec), &["a", "b"]);
        dump.row("web-0")
            .is(Allowed, Moves, Likely)
            .says(Reason::UnknownField, "a node that declares");
    }
}

#[test]
fn a_pod_that_is_being_shrunk_as_a_whole_still_holds_its_room() {
    let cpu = |amount: &str| json!({"requests": {"cpu": amount}});
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("web", 1).cpu("2"), &["a"]);
    dump.run(
        deployment("big", 1).pod_spec(json!({"resources": cpu("1")})),
        &["b"],
    );
    dump.row("web-0").is(Allowed, Moves, Certain);
    dump.edit("Pod", "big-0", json!({"status": {"resources": cpu("3")}}));
    dump.row("web-0").is(Allowed, Stranded, Certain);
}

#[test]
fn a_webhook_on_a_jobs_status_keeps_its_pod_from_going() {
    let mut dump = Recording::named("webhook_on_updates_holds_a_job").dump;
    dump.items
        .retain(|item| item["kind"] != "ValidatingWebhookConfiguration");
    let hangs = |dump: &Dump| dump.forecast().pods.iter().any(|pod| pod.eviction == Hangs);
    assert!(!hangs(&dump));
    let rule = json!({"apiGroups": ["batch"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["jobs/status"]});
    let service = json!({"namespace": "default", "name": "gone"});
    let webhook = json!({"name": "jobs", "rules": [rule], "clientConfig": {"service": service}});
    let configuration = object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "jobs",
    );
    dump.add(configuration.with(json!({"webhooks": [webhook]})));
    assert!(hangs(&dump));
}

#[test]
fn each_recorded_cause_is_named() {
    for (name, reason, words) in [
        (
            "affinity_by_namespace_label",
            Reason::SchedulerRetriesLate,
            "5 minutes",
        ),
        (
            "budget_gains_a_controller",
            Reason::BudgetDeadlock,
            "StatefulSet db",
        ),
        (
            "ephemeral_claim_outlives_its_pod",
            Reason::FinalizerPending,
            "backup.example.com/hold",
        ),
        (
            "injected_label_is_repelled",
            Reason::InjectedAtAdmission,
            "Stranded",
        ),
        (
            "job_finalizer_without_a_job",
            Reason::HeldByFinalizer,
            "job-tracking",
        ),
        (
            "limit_range_on_claims",
            Reason::ClaimUnusable,
            "LimitRange small",
        ),
        (
            "pending_pod_preempts_after_drain",
            Reason::PreemptsPods,
            "default/batch",
        ),
        (
            "service_account_limits_secrets",
            Reason::HarmPossible,
            "ServiceAccount robot",
        ),
        (
            "template_repeats_what_admission_sets",
            Reason::AdmissionRejected,
            "sets overhead",
        ),
        (
            "webhook_on_quota_status_is_down",
            Reason::WebhookRefusesReplacement,
            "ResourceQuota",
        ),
        (
            "webhook_on_volume_updates_is_down",
            Reason::WebhookRefusesReplacement,
            "be bound",
        ),
    ] {
        Recording::named(name).assert_says(reason, words);
    }
}

#[test]
fn harmless_drains_of_unusual_shape_are_safe_and_certain() {
    for name in [
        "paused_deployment_has_a_new_template",
        "statefulset_of_unusual_shape",
        "volumes_share_a_handle",
        "webhook_just_misses_every_request",
    ] {
        let status = Recording::named(name).dump.forecast();
        assert_eq!(status.verdict, Verdict::Safe, "{name}");
        assert!(
            status.pods.iter().all(|pod| pod.confidence == Certain),
            "{name}"
        );
    }
}
