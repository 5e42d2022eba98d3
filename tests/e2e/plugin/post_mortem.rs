//! `show` of a real roll, beside its rehearsal.

use harness::objects::{deployment, node, pod};
use harness::plane::Plane;
use harness::process::Run;
use harness::reports::condition_of;
use harness::wait::until;
use serde_json::json;

use super::{answer, each, plugin};

#[test]
fn a_roll_that_deletes_a_node_is_told_against_its_rehearsal() {
    let plane = Plane::start();
    plane.install_chart(&[]);
    for name in ["a", "b"] {
        plane.create(node(name).label("pool", "blue"));
    }
    plane.add_nodes(&["spare"]);
    plane.create(deployment("web", 1).on("a"));
    plane.await_ready_pods("default", "", 1);
    let mut rehearsal = answer(&plane, "rehearse a b");
    let file = plane.dir().join("rehearsal.json");
    std::fs::write(&file, rehearsal.to_string()).unwrap();
    plane.create(pod("late").on("b"));
    plane.await_ready_pods("default", "", 2);
    let _operator = plane.operator().start();
    let refusal = plugin(&plane, "show --since 1h").fail();
    assert!(refusal.contains("no record of a drain"), "{refusal}");

    let drain = |name| {
        plane.drain(name);
        plane.await_report(name, "safe to power off", |report| {
            condition_of(report, "SafeToPowerOff")["status"] == "True"
        });
    };
    drain("a");
    plane.kubectl(&["delete", "node", "a"]);
    drain("b");
    let gated = plugin(&plane, "show -l pool=blue -o json").succeed();
    assert!(gated.contains("still open for b"), "{gated}");
    plane.uncordon("b");

    let show = || {
        answer(
            &plane,
            "show -l pool=blue --since 1h --rehearsal rehearsal.json",
        )
    };
    let roll = until("the roll to end", show, |roll| roll["complete"] == true);
    assert_eq!(each(&roll["drains"], "node"), json!(["a", "b"]));
    assert_eq!(each(&roll["drains"], "nodeDeleted"), json!([true, false]));
    assert_eq!(each(&roll["problems"], "name"), json!(["late", "web"]));
    let differences = &roll["rehearsal"]["differences"];
    assert_eq!(each(differences, "name"), json!(["late"]), "{differences}");

    rehearsal["cluster"] = "staging".into();
    std::fs::write(&file, rehearsal.to_string()).unwrap();
    let refusal = plugin(&plane, "show --rehearsal rehearsal.json").fail();
    assert!(refusal.contains("is of cluster staging"), "{refusal}");
}
