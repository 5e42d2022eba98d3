//! Which edit is recommended, and which is not. `tests/e2e/plugin/remedies.rs` makes each for real.

use drainsight::api::{Finding, Reason};
use harness::objects::{budget, deployment, node, pod, stateful_set};
use serde_json::json;

use crate::dump::{Dump, Row, foreign};

#[track_caller]
fn finding(dump: &Dump, reason: Reason) -> Finding {
    let status = dump.forecast();
    let mut findings = status.pods.iter().flat_map(|row| &row.findings);
    let found = findings.find(|finding| finding.reason == reason);
    found.unwrap_or_else(|| panic!("{status:#?}")).clone()
}

fn needs_all(name: &str, replicas: u32) -> harness::objects::Object {
    budget(name, 0).spec(json!({"maxUnavailable": null, "minAvailable": replicas}))
}

#[test]
fn eighty_percent_takes_five_replicas_on_the_autoscaler() {
    let dump = Dump::of_incident("eighty_percent");
    let found = finding(&dump, Reason::BudgetNeverOpens);
    assert!(found.remedy.contains("minReplicas to 5"), "{found:?}");
    assert!(found.commands[0].contains("patch hpa/"), "{found:?}");
    for command in ["nodes", "plan", "rehearse", "check"] {
        assert!(
            dump.text(&[command]).contains(&found.commands[0]),
            "{command}"
        );
    }
}

#[test]
fn a_replica_that_has_no_room_is_not_recommended() {
    let mut dump = Dump::with_nodes(&["a", "b", "c"]);
    dump.run(deployment("web", 2).cpu("3"), &["a", "b"]);
    dump.add(needs_all("web", 2));
    let roomy = {
        let mut dump = dump.clone();
        dump.add(node("d"));
        finding(&dump, Reason::BudgetNeverOpens)
    };
    assert_eq!(
        roomy.commands,
        ["kubectl -n default scale deployment/web --replicas=3"]
    );
    dump.remove("Node", "c");
    let full = finding(&dump, Reason::BudgetNeverOpens);
    assert!(full.commands[0].contains("patch pdb/web"), "{full:?}");
    assert!(
        full.remedy
            .ends_with("then Disruptive (InsufficientResources)."),
        "{full:?}"
    );
}

#[test]
fn no_edit_trades_a_block_for_a_loss_or_a_quorum() {
    let bare = finding(
        &Dump::of_incident("ci_pods_under_a_budget"),
        Reason::BudgetNeverOpens,
    );
    assert!(
        bare.commands.is_empty() && bare.remedy.starts_with("Let it finish"),
        "{bare:?}"
    );

    let mut dump = Dump::with_nodes(&["a", "b", "c"]);
    let parallel = json!({"podManagementPolicy": "Parallel"});
    dump.run(stateful_set("db", 3).spec(parallel), &["a", "b", "c"]);
    dump.add(needs_all("db", 2));
    let unready = json!({"conditions": [{"type": "Ready", "status": "False"}]});
    dump.edit("Pod", "db-2", json!({"status": unready}));
    assert_eq!(finding(&dump, Reason::BudgetExhausted).commands, [""; 0]);
}

#[test]
fn what_an_operator_owns_is_not_edited() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let owner = foreign("example.com/v1", "Shop", "shop");
    dump.run(deployment("web", 1).owned_by(&owner), &["a"]);
    dump.add(needs_all("web", 1).owned_by(&owner));
    let found = finding(&dump, Reason::BudgetNeverOpens);
    assert!(
        found.commands.is_empty() && found.remedy.contains("Shop shop"),
        "{found:?}"
    );
}

#[test]
fn data_in_an_empty_dir_is_not_saved_by_a_replica() {
    let dump = |path| {
        let mut dump = Dump::with_nodes(&["a", "b"]);
        dump.run(deployment("web", 1).empty_dir(path), &["a"]);
        dump
    };
    assert_eq!(
        finding(&dump("/tmp"), Reason::NoReadyReplica)
            .commands
            .len(),
        2
    );
    assert_eq!(
        finding(&dump("/data"), Reason::NoReadyReplica).commands,
        [""; 0]
    );
    assert!(
        dump("/data")
            .text(&["forecast", "a"])
            .contains("kubectl cp default/web-0:/data")
    );
}

#[test]
fn a_new_node_is_asked_for_in_the_zone_of_the_volume() {
    let dump = Dump::of_incident("zonal_volume_and_no_room");
    let found = finding(&dump, Reason::InsufficientResources);
    assert!(
        found
            .remedy
            .starts_with("First add a node like a, in zone-one."),
        "{found:?}"
    );
    assert!(
        dump.text(&["plan"])
            .contains("add a node like a, in zone-one")
    );
}

#[test]
fn only_an_autoscaler_that_serves_the_pod_may_add_a_node() {
    const GROUP: &str = "eks.amazonaws.com/nodegroup";
    let mut dump = Dump::default();
    dump.add(node("a").label(GROUP, "general"));
    dump.add(node("b").label("karpenter.sh/nodepool", "default"));
    let selector = json!({"nodeSelector": {GROUP: "general"}});
    dump.run(deployment("web", 1).pod_spec(selector), &["a"]);
    dump.run(deployment("cluster-autoscaler-operator", 1), &["b"]);
    dump.row("web-0").lacks(Reason::AutoscalerMayAddNode);
    dump.run(deployment("cluster-autoscaler", 1), &["b"]);
    let row: Row = dump.row("web-0");
    row.says(Reason::AutoscalerMayAddNode, "The cluster autoscaler");
}

#[test]
fn a_command_goes_to_the_same_cluster_and_holds_any_name_as_one_word() {
    let name = "x'; echo $(id) #";
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment(name, 1), &["a"]);
    dump.add(needs_all(name, 1));
    dump.add(pod("debug").on("a"));
    let backup = finding(&dump, Reason::BarePod).commands;
    assert_eq!(
        backup,
        ["kubectl drainsight backup a --output-file=lost-a.yaml"]
    );
    assert!(dump.text(&["plan"]).contains(&backup[0]));
    let status = dump.forecasts(&["a", "--context=my prod"]).remove(0);
    let command = &Row::of(&status, &format!("{name}-0")).0.findings[0].commands[0];
    let script = format!("kubectl() {{ printf '%s\\n' \"$@\"; }}\n{command}");
    let words = std::process::Command::new("sh")
        .args(["-c", &script])
        .output();
    assert_eq!(
        String::from_utf8(words.unwrap().stdout).unwrap(),
        format!("-n\ndefault\nscale\ndeployment/{name}\n--replicas=2\n--context=my prod\n")
    );
}

#[test]
fn replicas_that_pile_up_in_a_roll_get_a_budget() {
    let mut dump = Dump::with_nodes(&["a", "b", "c"]);
    dump.run(deployment("web", 2), &["a", "b"]);
    let answer = dump.json(&["rehearse", "a", "b", "--max-unavailable", "2"]);
    assert_eq!(
        answer["problems"][0]["commands"],
        json!(["kubectl -n default create pdb web --selector=app=web --max-unavailable=1"])
    );
}
