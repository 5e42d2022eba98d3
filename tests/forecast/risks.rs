//! `Safe` holds in every run played, and a harm that no fate shows still counts.

use drainsight::api::{Reason::*, Verdict::*};

use crate::recorded::Recording;

#[test]
fn each_harm_reaches_the_verdict_and_is_named() {
    for (name, verdict, reason, words) in [
        (
            "preemption_hangs_on_order",
            Unknown,
            HarmPossible,
            "preempts default/notebook",
        ),
        ("random_20", Unknown, HarmPossible, "finds no node"),
        (
            "default_requests_under_a_quota",
            Unknown,
            HarmPossible,
            "If admission",
        ),
        (
            "device_claim_has_no_other_node",
            Unknown,
            DeviceClaims,
            "gpu",
        ),
        (
            "statefulset_on_delete_broken_revision",
            Disruptive,
            ReplacementNotReady,
            "pods are failing",
        ),
        (
            "statefulset_quarantined_pod",
            Disruptive,
            ControllerFailing,
            "the name parallel-0 is taken",
        ),
        (
            "parallel_statefulset_stuck_on_claim",
            Disruptive,
            ControllerFailing,
            "data-db-0 is being deleted",
        ),
        (
            "host_path_persistent_volume",
            Disruptive,
            VolumeDataLeftBehind,
            "without the data",
        ),
        (
            "ephemeral_volume_over_quota",
            Disruptive,
            QuotaExceeded,
            "ephemeral volume",
        ),
        (
            "migrated_volume_without_driver_label",
            Disruptive,
            VolumeNodeAffinity,
            "topology.ebs.csi.aws.com/zone=east",
        ),
        (
            "pod_level_resources_and_limit_range",
            Disruptive,
            AdmissionRejected,
            "limit above the pod's",
        ),
        (
            "anti_affinity_two_terms",
            Disruptive,
            SchedulerRetriesLate,
            "5 minutes",
        ),
    ] {
        let recording = Recording::named(name);
        let statuses = recording.dump.forecasts(&recording.nodes());
        let worst = statuses.iter().map(|status| status.verdict).max();
        assert_eq!(worst, Some(verdict), "{name}");
        recording.assert_says(reason, words);
    }
}

#[test]
fn the_list_of_nodes_sees_harm_in_another_order_too() {
    let listing = Recording::named("preemption_hangs_on_order")
        .dump
        .json(&["nodes"]);
    let mut rows = listing["nodes"].as_array().unwrap().iter();
    assert_eq!(
        rows.find(|row| row["name"] == "a").unwrap()["verdict"],
        "Unknown"
    );
}

#[test]
fn a_toleration_from_the_built_in_plugin_is_no_risk() {
    let recording = Recording::named("gpu_toleration_from_admission");
    assert_eq!(recording.dump.forecast().verdict, Safe);
}
