//! The room that is left at a roll's tightest step.

use harness::objects::{deployment, node};
use serde_json::{Value, json};

use crate::dump::Dump;
use crate::rehearse::{rehearse, run_guarded};

const GIB: i64 = 1 << 30;

/// Three nodes of 4 CPU that run 3 in all, and a large one with a taint.
fn with_gpu_node() -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b", "c"]);
    let taint = json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]});
    dump.add(node("gpu").room("64", "256Gi").spec(taint));
    run_guarded(
        &mut dump,
        deployment("web", 3).cpu("1"),
        &["a", "b", "c"],
        2,
    );
    dump
}

#[test]
fn only_nodes_that_can_take_the_pods_count() {
    let dump = with_gpu_node();
    let room = json!({
        "step": 1, "cpuMillis": 5000, "memoryBytes": 32 * GIB, "podSlots": 217, "openNodes": 2,
    });
    assert_eq!(dump.json(&["plan"])["roomLeft"], room);
    assert_eq!(rehearse(&dump, "")["roomLeft"], room);
    let line = "Room is tightest in batch 1: 5 CPU, 32Gi of memory and 217 pod slots left on the 2 \
                nodes that can take its pods.";
    assert!(dump.text(&["plan"]).contains(line));
}

#[test]
fn a_pod_that_can_go_anywhere_does_not_add_room_for_the_others() {
    let mut dump = with_gpu_node();
    let anywhere = json!({"tolerations": [{"key": "gpu", "operator": "Exists"}]});
    dump.run(deployment("agent", 1).pod_spec(anywhere), &["a"]);
    let room = &rehearse(&dump, "a")["roomLeft"];
    assert_eq!(
        json!([room["cpuMillis"], room["workload"]["name"]]),
        json!([5000, "web"])
    );
}

#[test]
fn the_tightest_step_is_that_which_takes_the_most_room_away() {
    let mut dump = with_gpu_node();
    dump.edit("Node", "b", node("b").room("16", "64Gi").0);
    let room = &rehearse(&dump, "a b c")["roomLeft"];
    assert_eq!(json!([room["step"], room["cpuMillis"]]), json!([2, 5000]));
}

#[test]
fn a_surge_adds_its_room_and_a_roll_that_moves_nothing_has_no_figure() {
    let roll = rehearse(&with_gpu_node(), "a b c --max-surge 1 --max-unavailable 0");
    assert_eq!(roll["roomLeft"]["cpuMillis"], 9000);
    assert_eq!(rehearse(&with_gpu_node(), "gpu")["roomLeft"], Value::Null);
}
