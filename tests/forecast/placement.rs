//! What a report says about room, and when it is sure.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason, Verdict};
use harness::objects::{deployment, job, local_volume, node, object, pod, stateful_set};
use serde_json::json;

use crate::dump::{Dump, foreign, just_deleted};

#[test]
fn a_lack_of_room_comes_with_its_numbers_and_the_nodes_counted_by_reason() {
    let mut dump = Dump::with_nodes(&["a", "b", "c"]);
    dump.add(
        node("d")
            .room("1", "1Gi")
            .spec(json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]})),
    );
    dump.run(deployment("resident", 2).cpu("1500m"), &["b", "c"]);
    dump.run(deployment("big", 1).cpu("4"), &["a"]);
    // Tolerating the taint would change nothing.
    dump.row("big-0")
        .is(Allowed, Stranded, Certain)
        .lacks(Reason::UntoleratedTaint)
        .says(Reason::InsufficientResources, "needs 4 CPU; the most that any other node has free is 2.5")
        .says(Reason::Unschedulable, "0/4 nodes are available: 1 node(s) had an untolerated taint, 1 node(s) were unschedulable, 2 Insufficient cpu.");
}

#[test]
fn a_cause_that_another_hides_is_reported_too() {
    let mut dump = Dump::with_nodes(&["a"]);
    dump.add(node("b").spec(json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]})));
    let [volume, claim] = local_volume("data", "default", "a");
    dump.add(volume);
    dump.add(claim.annotation("pv.kubernetes.io/bind-completed", "yes"));
    dump.run(stateful_set("db", 1).claim("data"), &["a"]);
    dump.row("db-0")
        .says(Reason::UntoleratedTaint, "gpu")
        .says(Reason::VolumeNodeAffinity, "kubernetes.io/hostname=a");
}

#[test]
fn two_workloads_that_race_for_the_last_room_are_only_likely() {
    let mut dump = Dump::with_nodes(&["b"]);
    dump.add(node("a").room("8", "16Gi"));
    for name in ["web", "api"] {
        dump.run(deployment(name, 1).cpu("3"), &["a"]);
    }
    dump.run(deployment("tiny", 1).cpu("10m"), &["a"]);
    let summary = dump.forecast().summary;
    assert_eq!((summary.moves, summary.stranded), (2, 1));
    for pod in ["web-0", "api-0"] {
        assert_eq!(
            dump.row(pod)
                .says(Reason::OrderDependent, "may instead be")
                .0
                .confidence,
            Likely
        );
    }
    dump.row("tiny-0").is(Allowed, Moves, Certain);
}

#[test]
fn a_scarce_node_that_others_might_fill_is_noticed_in_a_large_cluster() {
    let mut dump = Dump::default();
    dump.add(node("a").room("8", "16Gi"));
    for number in 0..200 {
        dump.add(node(&format!("n{number}")));
    }
    dump.run(deployment("picky", 1).cpu("3").only_on("n7"), &["a"]);
    dump.run(deployment("easy", 1).cpu("3"), &["a"]);
    dump.row("picky-0").is(Allowed, Moves, Likely);
    dump.row("easy-0").is(Allowed, Moves, Certain);
}

#[test]
fn a_pod_that_is_already_pending_takes_its_room_first() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("web", 1).cpu("3"), &["a"]);
    dump.row("web-0").is(Allowed, Moves, Certain);
    dump.run(deployment("queued", 1).cpu("3"), &[""]);
    dump.edit(
        "Pod",
        "queued-0",
        json!({"status": {"phase": "Pending", "conditions": []}}),
    );
    assert_eq!(dump.row("web-0").0.fate, Stranded);
}

#[test]
fn a_preemption_names_its_victims() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.add(object("scheduling.k8s.io/v1", "PriorityClass", "high").with(json!({"value": 100})));
    dump.run(deployment("filler", 1).cpu("3"), &["b"]);
    dump.run(
        deployment("urgent", 2)
            .cpu("1")
            .pod_spec(json!({"priorityClassName": "high", "priority": 100})),
        &["a", "b"],
    );
    dump.row("urgent-0")
        .is(Allowed, Moves, Certain)
        .says(Reason::PreemptsPods, "default/filler-0");
    assert_eq!(dump.forecast().verdict, Verdict::Disruptive);
}

#[test]
fn what_is_not_modelled_is_a_finding_and_lowers_confidence() {
    for (spec, fate, reason, words) in [
        (
            json!({"schedulerName": "volcano"}),
            Moves,
            Reason::OtherScheduler,
            "volcano",
        ),
        (
            json!({"schedulingGates": [{"name": "example.com/queue"}]}),
            Stranded,
            Reason::SchedulingGates,
            "example.com/queue",
        ),
        (
            json!({"resourceClaims": [{"name": "gpu"}]}),
            Moves,
            Reason::DeviceClaims,
            "gpu",
        ),
    ] {
        let mut dump = Dump::with_nodes(&["a", "b"]);
        dump.run(deployment("web", 1).pod_spec(spec), &["a"]);
        dump.row("web-0")
            .is(Allowed, fate, Likely)
            .says(reason, words);
    }
}

#[test]
fn an_autoscaler_may_add_a_node_but_not_for_a_pod_that_is_pinned() {
    let mut dump = Dump::default();
    dump.add(node("a").label("karpenter.sh/nodepool", "default"));
    dump.run(deployment("web", 1), &["a"]);
    dump.run(deployment("pinned", 1).only_on("a"), &["a"]);
    dump.row("web-0")
        .is(Allowed, Stranded, Likely)
        .says(Reason::AutoscalerMayAddNode, "Karpenter");
    dump.row("pinned-0").is(Allowed, Stranded, Certain);
}

#[test]
fn a_sidecar_on_the_running_pod_is_probably_injected_again() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("web", 1).cpu("3"), &["a"]);
    let proxy = json!({"name": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "2"}}});
    dump.edit("Pod", "web-0", json!({"spec": {"initContainers": [proxy]}}));
    dump.row("web-0")
        .is(Allowed, Stranded, Likely)
        .says(Reason::InsufficientResources, "needs 5 CPU")
        .says(Reason::InjectedAtAdmission, "Moves");
}

fn keeps(kind: &str, app: &str) -> serde_json::Value {
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}});
    json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

#[test]
fn a_preemptor_is_not_outrun_for_ever_by_its_victims_replacement() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.add(object("scheduling.k8s.io/v1", "PriorityClass", "high").with(json!({"value": 100})));
    let high = json!({"priorityClassName": "high", "priority": 100});
    dump.run(deployment("cache", 1).pod_spec(high.clone()), &["b"]);
    dump.run(
        deployment("web", 1)
            .pod_spec(high)
            .pod_spec(keeps("podAffinity", "cache")),
        &["a"],
    );
    dump.run(
        deployment("loner", 1).pod_spec(keeps("podAntiAffinity", "web")),
        &["b"],
    );
    // A long queue makes the scheduler slow to come back to the preemptor.
    dump.run(deployment("stuck", 60).only_on("a"), &["a"; 60]);
    assert_eq!(
        dump.row("web-0")
            .says(Reason::PreemptsPods, "loner-0")
            .0
            .fate,
        Moves
    );
}

#[test]
fn a_replacement_that_lands_on_a_dead_node_is_not_safe() {
    let mut dump = Dump::with_nodes(&["a"]);
    dump.add(
        node("dead")
            .with(json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})),
    );
    dump.run(deployment("web", 1), &["a"]);
    dump.row("web-0")
        .is(Allowed, Moves, Certain)
        .says(Reason::LandsOnDeadNode, "never starts");
}

#[test]
fn a_pod_of_an_unknown_controller_may_take_the_last_room() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("web", 1).cpu("3"), &["a"]);
    dump.add(
        pod("widget")
            .cpu("3")
            .on("a")
            .owned_by(&foreign("example.com/v1", "Widget", "w")),
    );
    dump.row("web-0")
        .is(Allowed, Moves, Likely)
        .says(Reason::OrderDependent, "unknown controller");
}

#[test]
fn a_resource_that_only_the_running_pod_requests_is_probably_injected_again() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.edit(
        "Node",
        "a",
        json!({"status": {"allocatable": {"example.com/nic": "1"}}}),
    );
    dump.run(deployment("web", 1), &["a"]);
    let container = json!({"name": "app", "resources": {"requests": {"example.com/nic": "1"}}});
    dump.edit("Pod", "web-0", json!({"spec": {"containers": [container]}}));
    dump.row("web-0")
        .is(Allowed, Stranded, Likely)
        .says(Reason::InjectedAtAdmission, "Moves");
}

fn under_quota(hard: &str, used: &str) -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let quota = json!({"spec": {"hard": {"pods": hard}}, "status": {"used": {"pods": used}}});
    dump.add(
        object("v1", "ResourceQuota", "pods")
            .namespace("default")
            .with(quota),
    );
    dump.run(deployment("web", 1), &["a"]);
    dump
}

#[test]
fn a_pod_that_is_terminating_elsewhere_gives_its_quota_back() {
    let mut dump = under_quota("1", "2");
    dump.row("web-0")
        .is(Allowed, Stranded, Certain)
        .says(Reason::QuotaExceeded, "1 of 1");
    dump.add(pod("going").on("b").with(just_deleted()));
    dump.row("web-0")
        .is(Allowed, Moves, Likely)
        .says(Reason::SlowShutdown, "Stranded");
}

#[test]
fn a_job_that_waits_for_quota_may_take_what_the_pod_frees() {
    let mut dump = under_quota("1", "1");
    dump.row("web-0")
        .is(Allowed, Moves, Certain)
        .says(Reason::QuotaDelays, "pods is full");
    dump.add(job("batch"));
    dump.row("web-0")
        .is(Allowed, Moves, Likely)
        .says(Reason::HarmPossible, "batch");
}
