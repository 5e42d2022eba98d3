//! Rolls that get through only in one order, or only because they kill something first.

use harness::objects::{deployment, job, local_volume, node, pod};
use serde_json::{Value, json};

use crate::dump::Dump;
use crate::rehearse::{each, rehearse, run_guarded};
use crate::rehearse_plan::follow;

/// Node `b` runs two pods of 1.5 CPU that leave one at a time, so `a` must have room for one.
fn needing_room_on_a() -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    run_guarded(&mut dump, deployment("api", 2).cpu("1500m"), &["b", "b"], 1);
    dump
}

fn with_bare_pod() -> Dump {
    let mut dump = needing_room_on_a();
    dump.add(pod("notebook").cpu("3").on("a"));
    dump
}

/// The pod on `a` can move to `c`, which takes no others. That empties `a`, and harms nobody.
fn with_movable_pod() -> Dump {
    let mut dump = needing_room_on_a();
    dump.add(node("c").spec(json!({"taints": [{"key": "batch", "effect": "NoSchedule"}]})));
    let tolerant = json!({"tolerations": [{"key": "batch", "operator": "Exists"}]});
    let workload = deployment("worker", 2).cpu("1500m").pod_spec(tolerant);
    run_guarded(&mut dump, workload, &["a", "a"], 1);
    dump
}

#[track_caller]
fn of_type<'a>(answer: &'a Value, name: &str) -> &'a Value {
    let mut all = answer["dependsOn"].as_array().into_iter().flatten();
    (all.find(|it| it["type"] == name)).unwrap_or_else(|| panic!("no {name} in {answer:#}"))
}

#[track_caller]
fn assert_needs_loss(roll: &Value, name: &str, fate: &str) {
    let loss = of_type(roll, "Loss");
    let casualties = &loss["casualties"];
    assert_eq!(
        json!([
            each(casualties, "name"),
            each(casualties, "fate"),
            loss["otherwise"]["name"]
        ]),
        json!([[name], [fate], "api"])
    );
}

#[test]
fn a_roll_that_would_stop_in_reverse_says_so_and_stays_safe() {
    let dump = with_movable_pod();
    let plan = json!({"batches": [{"nodes": ["a"]}, {"nodes": ["b"]}]});
    for roll in [rehearse(&dump, "a b"), follow(&dump, &plan, "")] {
        let order = of_type(&roll, "Order");
        assert_eq!(
            json!([
                roll["verdict"],
                order["stopsIn"],
                order["otherwise"]["node"]
            ]),
            json!(["Safe", [["b"], ["a"]], "b"])
        );
    }
    let text = dump.text(&["rehearse", "a", "b"]);
    assert!(
        text.contains("It finishes in this one, but in reverse order Deployment"),
        "{text}"
    );
}

#[test]
fn a_roll_that_stops_names_an_order_that_finishes() {
    let roll = rehearse(&with_movable_pod(), "b a");
    assert_eq!(roll["stopsAt"], "b");
    assert_eq!(of_type(&roll, "Order")["finishesIn"], json!([["a"], ["b"]]));
}

#[test]
fn where_the_drainer_chooses_the_order_the_stop_is_a_risk() {
    let mut dump = with_movable_pod();
    for name in ["a", "b"] {
        dump.edit(
            "Node",
            name,
            json!({"metadata": {"labels": {"pool": "main"}}}),
        );
    }
    let roll = rehearse(&dump, "-l pool --drainer kured");
    assert_eq!(roll["verdict"], "Unknown");
    assert!(
        of_type(&roll, "Order")["message"]
            .as_str()
            .unwrap()
            .contains("may choose")
    );
}

#[test]
fn a_plan_says_that_a_node_can_follow_its_batches() {
    let plan = with_movable_pod().json(&["plan", "a", "b"]);
    assert_eq!(each(&plan["needsAction"], "name"), json!(["b"]));
    assert_eq!(of_type(&plan, "Batches")["otherwise"]["node"], "b");
}

#[test]
fn the_loss_that_makes_room_is_told_apart_from_the_others() {
    let mut dump = with_bare_pod();
    for name in ["debug", "shell", "tmp"] {
        dump.add(pod(name).on("a"));
    }
    assert_needs_loss(&rehearse(&dump, "a b"), "notebook", "Lost");
    let text = dump.text(&["rehearse", "a", "b"]);
    assert!(
        text.contains("It finishes only because Pod default/notebook is lost at a."),
        "{text}"
    );

    // The claim holds: as a Deployment, that pod stops the roll.
    dump.remove("Pod", "notebook");
    dump.run(deployment("notebook", 1).cpu("3"), &["a"]);
    assert_eq!(rehearse(&dump, "a b")["stopsAt"], "b");
}

#[test]
fn a_job_that_fails_frees_its_room() {
    let mut dump = needing_room_on_a();
    dump.run(
        job("train").cpu("3").spec(json!({"backoffLimit": 0})),
        &["a"],
    );
    assert_needs_loss(&rehearse(&dump, "a b"), "train", "Lost");
}

#[test]
fn a_pod_that_is_stranded_for_good_frees_its_room() {
    let mut dump = needing_room_on_a();
    for object in local_volume("data", "default", "a") {
        dump.add(object);
    }
    dump.run(deployment("db", 1).cpu("3").claim("data"), &["a"]);
    assert_needs_loss(&rehearse(&dump, "a b --old-node deleted"), "db", "Stranded");
}

#[test]
fn a_pod_that_is_preempted_frees_its_room() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let class = harness::objects::object("scheduling.k8s.io/v1", "PriorityClass", "high");
    dump.add(class.with(json!({"value": 1000})));
    let high = json!({"priorityClassName": "high", "priority": 1000});
    run_guarded(
        &mut dump,
        deployment("api", 2).cpu("1500m").pod_spec(high),
        &["b", "b"],
        1,
    );
    dump.run(deployment("report", 1).cpu("3"), &["a"]);
    assert_needs_loss(&rehearse(&dump, "b"), "report", "Preempted");
}

#[test]
fn a_roll_that_needs_a_cordoned_node_back_says_so() {
    let mut dump = needing_room_on_a();
    dump.edit("Node", "a", json!({"spec": {"unschedulable": true}}));
    assert_eq!(
        of_type(&rehearse(&dump, "a b"), "Uncordon")["nodes"],
        json!(["a"])
    );
}

#[test]
fn a_roomy_cluster_hears_nothing_even_if_it_loses_a_pod() {
    let mut dump = with_bare_pod();
    dump.add(node("spare").room("32", "64Gi"));
    for answer in [
        rehearse(&dump, "a b"),
        rehearse(&dump, "b a"),
        dump.json(&["plan"]),
    ] {
        assert_eq!(answer["dependsOn"], Value::Null, "{answer:#}");
    }
}
