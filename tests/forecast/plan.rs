//! `plan`: batches that allow for the earlier ones, and nodes that are patched in place.

use harness::objects::{deployment, node};
use serde_json::{Value, json};

use crate::dump::Dump;
use crate::rehearse::{each, recorded};

fn plan(dump: &Dump, words: &str) -> Value {
    dump.json(&Vec::from_iter(
        ["plan"].into_iter().chain(words.split_whitespace()),
    ))
}

#[test]
fn a_batchs_verdict_allows_for_what_earlier_ones_moved() {
    let dump = recorded("roll_piles_replicas_up");
    assert_eq!(
        each(&dump.json(&["nodes"])["nodes"], "verdict"),
        json!(["Safe", "Safe"])
    );
    assert_eq!(
        each(&plan(&dump, "")["batches"], "verdict"),
        json!(["Safe", "Disruptive"])
    );
    assert_eq!(
        dump.command(&["plan", "--fail-on", "disruptive"])
            .status
            .code(),
        Some(3)
    );
}

#[test]
fn nodes_whose_pods_only_wait_are_batched_in_place_and_not_otherwise() {
    for name in ["roll_local_disks_in_place", "roll_quorum_in_place"] {
        let dump = recorded(name);
        let released = plan(&dump, "--max-unavailable 3");
        assert_eq!(released["batches"], json!([]));
        assert_eq!(
            each(&released["needsAction"], "onlyWaits"),
            json!([true, true, true])
        );
        assert!(dump.text(&["plan"]).contains("plan with --in-place"));

        // Their budget lets one go at a time.
        let in_place = plan(&dump, "--max-unavailable 3 --in-place");
        assert_eq!(
            each(&in_place["batches"], "nodes"),
            json!([["a"], ["b"], ["c"]]),
            "{name}"
        );
        assert_eq!(in_place["needsAction"], json!([]));
        assert!(
            in_place["batches"][0]["limitedBy"]["reason"].is_string(),
            "{in_place:#}"
        );
    }
}

#[test]
fn a_plan_in_place_says_what_is_down_meanwhile() {
    let mut dump = recorded("roll_local_disks_in_place");
    // Under their one budget the three sets are a group, so one member's wait is no outage.
    let text = dump.text(&["plan", "--in-place"]);
    assert!(
        text.contains("Batch 2: StatefulSet default/store-b (1 pod short)."),
        "{text}"
    );

    dump.items
        .retain(|item| item["kind"] != "PodDisruptionBudget");
    assert_eq!(
        plan(&dump, "--in-place")["batches"][1]["meanwhile"],
        json!([{"kind": "StatefulSet", "namespace": "default", "name": "store-b",
                "waiting": 1, "outage": true, "recovers": true}])
    );
    let text = dump.text(&["plan", "--in-place"]);
    assert!(
        text.contains("Batch 2: StatefulSet default/store-b (down)."),
        "{text}"
    );
}

#[test]
fn a_node_whose_pod_would_not_come_back_with_it_stays_out() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let elsewhere = json!({"nodeSelector": {"disk": "ssd"}});
    dump.run(deployment("relabelled", 1).pod_spec(elsewhere), &["a"]);
    let plan = plan(&dump, "--in-place");
    assert_eq!(each(&plan["batches"], "nodes"), json!([["b"]]));
    assert_eq!(each(&plan["needsAction"], "name"), json!(["a"]));
}

#[test]
fn a_batch_that_is_not_full_says_why() {
    let mut dump = Dump::with_nodes(&["a", "b", "spare"]);
    dump.run(deployment("web", 2), &["a", "b"]);
    let limit = &plan(&dump, "a b --max-unavailable 2")["batches"][0]["limitedBy"];
    assert_eq!(
        json!([limit["node"], limit["reason"]]),
        json!(["b", "NoReadyReplica"])
    );
}

#[test]
fn in_place_is_refused_for_a_drainer_that_deletes_nodes() {
    let output = Dump::with_nodes(&["a"]).command(&["plan", "--in-place", "--drainer", "eks"]);
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        !output.status.success() && said.contains("under EKS they do not"),
        "{said}"
    );
}

#[test]
fn a_node_with_any_role_of_the_control_plane_goes_first_and_alone() {
    for role in ["control-plane", "controlplane", "master", "etcd"] {
        let mut dump = Dump::with_nodes(&["a", "b"]);
        for name in ["x", "y", "z"] {
            dump.add(node(name).label(&format!("node-role.kubernetes.io/{role}"), "true"));
        }
        let order = json!([["x"], ["y"], ["z"], ["a", "b"]]);
        let batches = &plan(&dump, "--max-unavailable 2")["batches"];
        assert_eq!(each(batches, "nodes"), order, "{role}");
        let steps = &dump.json(&["rehearse", "--max-unavailable", "2"])["steps"];
        assert_eq!(each(steps, "nodes"), order, "{role}");
    }
}
