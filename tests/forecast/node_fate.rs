//! What each tool does to the node and its new ones. The dumps in `incidents/` are model-labelled.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason, Verdict};
use harness::objects::{daemon_set, deployment, node};
use serde_json::json;

use crate::dump::{Dump, Row};
use crate::rehearse::{each, rehearse, run_guarded};

#[test]
fn each_tool_is_recognised_and_does_what_its_source_says() {
    for (incident, words, verdict, says) in [
        (
            "cluster_api_waits_on_a_finalizer",
            "forecast n1 --drainer auto",
            "Blocked",
            "example.com/hold",
        ),
        (
            "cluster_api_looks_again",
            "forecast n1 --drainer auto",
            "Blocked",
            "one after another for ever",
        ),
        (
            "cluster_api_looks_again",
            "forecast n1 --drainer eks",
            "Blocked",
            "gives up after 15 min",
        ),
        (
            "rancher_upgrades_in_place",
            "rehearse",
            "Disruptive",
            "under Rancher",
        ),
        (
            "kops_replaces_nodes",
            "rehearse",
            "Lossy",
            "which kOps deletes",
        ),
        ("gardener_forces", "rehearse", "Disruptive", "after 2 h"),
        (
            "talos_drains_from_the_client",
            "forecast n1 --drainer talos",
            "Lossy",
            "BarePod",
        ),
        (
            "gke_spot_gives_30_seconds",
            "forecast n1",
            "Unknown",
            "after 30 s",
        ),
    ] {
        let (dump, words) = (
            Dump::of_incident(incident),
            Vec::from_iter(words.split(' ')),
        );
        let text = dump.text(&words);
        assert!(
            dump.json(&words)["verdict"] == verdict && text.contains(says),
            "{text}"
        );
    }
}

#[test]
fn an_os_image_or_a_labels_value_shows_a_drainer() {
    let spot = "kubernetes.azure.com/scalesetpriority";
    let aks = |priority| json!({"metadata": {"labels": {"kubernetes.azure.com/agentpool": "p", spot: priority}}});
    for (fields, drainer, eviction) in [
        (
            json!({"status": {"nodeInfo": {"osImage": "Talos (v1.13.0)"}}}),
            "talos",
            Allowed,
        ),
        (aks("regular"), "aks", Allowed),
        (aks("spot"), "aks-spot", Skipped),
    ] {
        let mut dump = Dump::with_nodes(&["a", "b"]);
        dump.run(deployment("web", 2), &["a", "b"]);
        dump.edit("Node", "a", fields);
        let status = dump.forecasts(&["a", "--drainer", "auto"]).remove(0);
        assert_eq!(
            (status.drainer.unwrap(), status.pods[0].eviction),
            (drainer.into(), eviction)
        );
    }
}

#[test]
fn cluster_api_passes_over_a_pod_only_where_the_kubelet_is_dead() {
    let mut dump = Dump::of_incident("cluster_api_waits_on_a_finalizer");
    let silent = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
    dump.edit("Node", "n1", silent);
    let status = dump.forecasts(&["n1", "--drainer", "auto"]).remove(0);
    assert_eq!(status.pods[0].eviction, Allowed);
}

#[test]
fn old_node_says_what_becomes_of_the_disks() {
    let mut dump = Dump::of_incident("kops_replaces_nodes");
    let verdict = |dump: &Dump, words| rehearse(dump, words)["verdict"].clone();
    assert_eq!(verdict(&dump, "n1 --old-node returns"), "Disruptive");

    dump.remove("Node", "n1");
    dump.add(node("n1"));
    let assumed = |words: &str| {
        let text = dump.text(&Vec::from_iter(words.split(' ')));
        text.contains("assumed to come back")
    };
    assert!(assumed("rehearse n1") && assumed("forecast n1 --drainer auto"));
    assert!(!assumed("rehearse n1 --old-node returns") && !assumed("forecast n1"));
    assert!(!assumed("rehearse n2 --drainer auto"));
    for fate in ["reimaged", "deleted"] {
        let status = dump.forecasts(&["n1", "--old-node", fate]).remove(0);
        assert_eq!(status.verdict, Verdict::Lossy);
        Row::of(&status, "db-0").says(Reason::VolumeLost, &format!("which is {fate}"));
    }
}

#[test]
fn a_new_node_runs_each_daemon_set_that_fits_it() {
    let mut dump = Dump::default();
    dump.add(node("a").room("4", "8Gi"));
    dump.run(deployment("web", 1).cpu("3"), &["a"]);
    let web = |dump: &Dump| Row::of(&dump.forecasts(&["a", "--drainer", "gke"])[0], "web-0");
    let end = |dump: &Dump| rehearse(dump, "--drainer gke")["workloads"][0]["end"].clone();

    let picky = json!({"nodeSelector": {"gpu": "true"}});
    dump.add(daemon_set("driver").cpu("2").pod_spec(picky));
    web(&dump).is(Allowed, Moves, Likely);
    assert_eq!(end(&dump), "Running");

    // It found no room on the old node, and is first on the new one.
    dump.add(daemon_set("scanner").cpu("2"));
    web(&dump).is(Allowed, Stranded, Certain);
    assert_eq!(end(&dump), "Stranded");
}

#[test]
fn a_soft_taint_on_the_nodes_still_to_go_spares_pods_a_second_move() {
    let mut dump = Dump::with_nodes(&["a", "b", "c", "d"]);
    run_guarded(&mut dump, deployment("web", 4), &["a", "b", "c", "d"], 1);
    let roll = rehearse(&dump, "a b c d --drainer cluster-api");
    assert_eq!(each(&roll["workloads"], "evictions"), json!([4]));
}

#[test]
fn a_roll_that_stops_says_what_the_drainer_then_does() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    run_guarded(&mut dump, deployment("web", 2), &["a", "b"], 0);
    for (drainer, says) in [
        ("kubectl", "kubectl then waits for ever"),
        ("eks", "EKS gives up after 15 min"),
        ("ansible", "gives up at the first refusal"),
        (
            "cluster-autoscaler",
            "The cluster autoscaler evicts nothing there",
        ),
    ] {
        let text = dump.text(&["rehearse", "a", "--drainer", drainer]);
        assert!(text.contains(says), "{text}");
    }
}

#[test]
fn a_roll_is_no_more_certain_than_its_steps() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let foreign = deployment("web", 2).pod_spec(json!({"schedulerName": "volcano"}));
    dump.run(foreign, &["a", "b"]);
    assert_eq!(rehearse(&dump, "a")["confidence"], "Likely");
}
