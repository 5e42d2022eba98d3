//! `wait` and `show`, beside an operator that runs, fails over and dies.

use std::time::Duration;

use harness::api::{condition, name_of, path_of};
use harness::objects::{budget, daemon_set, deployment, node, object, preview, service};
use harness::plane::Plane;
use harness::process::{Process, Run};
use harness::shortcuts::REPORTS;
use harness::wait::until;
use serde_json::{Value, json};

use super::{answer, plugin};

fn cluster(nodes: &[&str]) -> Plane {
    let plane = Plane::start();
    plane.install_chart(&[]);
    plane.add_nodes(nodes);
    plane
}

fn spawn(plane: &Plane, words: &str) -> Process {
    let log = format!("{:08x}.log", fastrand::u32(..));
    Process::spawn(&mut plugin(plane, words), plane.dir().join(log))
}

#[track_caller]
fn assert_exits(process: &mut Process, code: i32, words: &str) {
    let (status, log) = (process.await_exit(), process.log());
    assert!(
        status.code() == Some(code) && log.contains(words),
        "{status}: {log}"
    );
}

#[track_caller]
fn await_open_gate(plane: &Plane, name: &str) -> Value {
    plane.await_report(name, "safe to power off", |report| {
        condition(report, "SafeToPowerOff") == Some("True")
    })
}

#[test]
fn wait_follows_drains_through_a_failover_and_a_restart_of_the_server() {
    let plane = cluster(&["a", "b", "c", "empty"]);
    plane.spread("web", ["a", "c"]);
    // Its own gate is open, for another node.
    plane.create(preview("a", &["empty"]));
    let mut leader = plane.operator().start();
    leader.await_metric("drainsight_leader", &[], Some(1.0));
    let _standby = plane.operator().start();
    plane.cordon("empty");

    let mut wait = spawn(&plane, "wait a node/b");
    wait.await_log("a: It is neither cordoned nor marked");
    plane.cordon("b");
    plane.cordon("a");
    wait.await_log("b: Its record says SafeToPowerOff");
    wait.await_log("a: Cordoned. Still to leave: default/web-");
    let log = wait.log();
    let lines = Vec::from_iter(log.lines());
    assert!(lines.windows(2).all(|pair| pair[0] != pair[1]), "{log}");

    // A quick restart can fall between two of its looks.
    plane.stop_api_server_during(|| wait.await_log("trying again"));
    leader.process.kill();
    // A leader whose write failed in the restart may leave this mark behind.
    let mark = json!({"metadata": {"annotations": {"drainsight.io/writes-failing": "true"}}});
    let lease = "/apis/coordination.k8s.io/v1/namespaces/drainsight/leases/drainsight";
    plane.api().patch(lease, &mark);
    wait.assert_running();
    plane.drain("a");
    assert_exits(&mut wait, 0, "a: SafeToPowerOff. Drained");
    let web = plane.pods("default", "app=web");
    assert!(
        web.iter()
            .all(|pod| condition(pod, "Ready") == Some("True"))
    );
    assert!(plane.api().get(&format!("{REPORTS}/a"))["status"]["drain"].is_null());
    plugin(&plane, "wait b --for=condition=drained --timeout 0").succeed();
}

#[test]
fn wait_and_show_do_not_believe_a_dead_operator() {
    let nodes = ["same", "recordoned", "reborn", "uncordoned", "unseen"];
    let plane = cluster(&nodes);
    let mut operator = plane.operator().start();
    for name in &nodes[..4] {
        plane.cordon(name);
        await_open_gate(&plane, name);
    }
    let current = answer(&plane, "show same");
    assert_eq!(
        json!([current["verdict"], current["complete"]]),
        json!(["Safe", true])
    );
    let watch = spawn(&plane, "show same --watch");
    watch.await_log("Safe to power off");

    operator.process.kill();
    let mut same = spawn(&plane, "wait same");
    plane.cordon("unseen");
    let mut unseen = spawn(&plane, "wait unseen");
    plane.api().delete("/api/v1/nodes/reborn");
    plane.create(node("reborn").spec(json!({"unschedulable": true})));
    let mut reborn = spawn(&plane, "wait reborn");
    plane.uncordon("uncordoned");
    let mut uncordoned = spawn(&plane, "wait uncordoned --timeout 1s");

    let show = || answer(&plane, "show same");
    let stale = until("show to notice", show, |it| it["complete"] == false);
    plane.uncordon("recordoned");
    plane.cordon("recordoned");
    let mut recordoned = spawn(&plane, "wait recordoned");
    let item = &stale["items"][0];
    assert_eq!(
        json!([stale["verdict"], item["status"]["verdict"]]),
        json!(["Unknown", "Unknown"])
    );
    assert_eq!(condition(item, "SafeToPowerOff"), Some("Unknown"));
    assert_eq!(condition(item, "Current"), Some("False"));
    for format in ["text", "wide", "yaml", "markdown", "html"] {
        let shown = plugin(&plane, &format!("show same -o {format}")).succeed();
        assert!(
            shown.contains("out of date: no operator") && !shown.contains("Safe to power off"),
            "{shown}"
        );
    }
    let gated = plugin(&plane, "show same --fail-on lossy").finish();
    assert_eq!(gated.code, Some(1), "{gated:?}");
    watch.await_log("Out of date.");

    assert_exits(&mut same, 1, "drainsight/drainsight has not been renewed");
    assert_exits(&mut uncordoned, 3, "neither cordoned nor marked");
    for wait in [&mut unseen, &mut reborn, &mut recordoned] {
        assert_exits(wait, 1, "has had no record");
    }
    // `kubectl wait` would have passed all along.
    await_open_gate(&plane, "same");
}

#[test]
fn wait_names_what_it_lacks() {
    let plane = Plane::start();
    plane.add_nodes(&["a"]);
    assert_exits(&mut spawn(&plane, "wait a"), 1, "no operator is installed");
    plane.install_chart(&[]);
    assert_exits(&mut spawn(&plane, "wait z"), 1, "there is no node z");

    let _operator = plane.operator().start();
    plane.cordon("a");
    await_open_gate(&plane, "a");
    let rules = json!([{
        "apiGroups": ["", "drainsight.io"],
        "resources": ["nodes", "drainreports"],
        "verbs": ["get", "list"],
    }]);
    let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "reader");
    plane.create(role.with(json!({"rules": rules})));
    let binding = ["reader", "--clusterrole=reader", "--user=kim"];
    plane.kubectl(&[&["create", "clusterrolebinding"], &binding[..]].concat());
    let right = "get leases.coordination.k8s.io";
    assert_exits(&mut spawn(&plane, "wait a --as kim"), 1, right);
    let shown = answer(&plane, "show a --as kim");
    assert_eq!(shown["complete"], false);
    assert!(shown["whyIncomplete"].to_string().contains(right));
}

#[test]
fn wait_and_show_trace_a_stuck_drain_to_the_replacement_that_cannot_run() {
    let plane = cluster(&["a"]);
    plane.create(node("small").room("1", "16Gi"));
    plane.create(deployment("web", 2).cpu("2"));
    let budget = path_of(&plane.create(budget("web", 1)));
    let pods = plane.await_ready_pods("default", "app=web", 2);
    plane.await_object(&budget, "open", |budget| {
        budget["status"]["disruptionsAllowed"] == 1
    });
    let _operator = plane.operator().start();
    plane.cordon("a");
    plane.await_report("a", "written", |report| report["status"].is_object());
    plane.evict("default", name_of(&pods[0]));
    plane.await_report("a", "stuck", |it| it["status"]["stuck"].is_object());

    let cause = format!(
        "The replacement of default/{} cannot run",
        name_of(&pods[0])
    );
    let shown = plugin(&plane, "show a").env("COLUMNS", "120").succeed();
    println!("{shown}");
    let budget_at = shown.find("PodDisruptionBudget").expect("the budget");
    assert!(shown[..budget_at].contains(&cause), "{shown}");
    assert!(shown[..budget_at].to_lowercase().contains("cpu"), "{shown}");
    assert_eq!(shown.matches("    kubectl ").count(), 1, "{shown}");
    assert!(shown.lines().count() <= 13, "{shown}");
    let wide = plugin(&plane, "show a -o wide").succeed();
    assert!(wide.contains(&cause) && wide.contains("STOPS"), "{wide}");

    assert_exits(&mut spawn(&plane, "wait a --timeout 2s"), 3, &cause);
}

#[test]
fn a_node_condition_marks_a_drain_for_wait_and_for_a_forecast_without_names() {
    let plane = cluster(&["a", "b"]);
    let _operator = plane.operator().start();
    let mark = json!({"status": {"conditions": [{"type": "DrainInProgress", "status": "True"}]}});
    let mark = mark.to_string();
    plane.kubectl(&["patch", "node", "a", "--subresource=status", "-p", &mark]);
    let report = await_open_gate(&plane, "a");
    assert_eq!(report["status"]["drain"]["condition"], "DrainInProgress");
    plugin(&plane, "wait a").succeed();
    let forecast = answer(&plane, "forecast");
    let items = forecast["items"].as_array().unwrap();
    assert_eq!(Vec::from_iter(items.iter().map(name_of)), ["a"]);
}

#[test]
fn wait_passes_only_a_harm_that_is_accepted_and_follows_the_pods_after_the_uncordon() {
    let plane = cluster(&["a", "b"]);
    plane.create(deployment("pinned", 1).only_on("a"));
    plane.create(daemon_set("edge").only_on("a"));
    plane.create(service("edge").spec(json!({"type": "LoadBalancer"})));
    plane.await_ready_pods("default", "", 2);
    let _operator = plane.operator().start();
    for (file, reason) in [("edge", "LoadBalancerDown"), ("other", "BarePod")] {
        let entry = json!({"namespace": "default", "reasons": [reason], "why": "It is a lab."});
        let accept = json!({"accept": [entry]});
        plane.scratch.write(file, accept.to_string());
    }
    let now = |flags| spawn(&plane, &format!("wait a --timeout 0 {flags}"));
    assert_exits(
        &mut now("--for Recovered"),
        3,
        "No drain of it is on record",
    );

    plane.drain("a");
    let mut accepted = spawn(&plane, "wait a --for SafeToReboot --accept edge");
    assert_exits(&mut accepted, 0, "default/edge, which is accepted");
    assert_exits(
        &mut now("--for SafeToReboot --accept other"),
        3,
        "would harm",
    );
    assert_exits(
        &mut now("--accept edge"),
        3,
        "replacement yet for default/pinned-",
    );

    plane.kubelets().set_start_delay(Duration::from_secs(3600));
    let mut recovered = spawn(&plane, "wait a --for Recovered");
    recovered.await_log("Its drain ends with an uncordon");
    plane.uncordon("a");
    recovered.await_log("No Ready replacement yet for default/pinned-");
    recovered.assert_running();
    plane.kubelets().set_start_delay(Duration::ZERO);
    assert_exits(&mut recovered, 0, "a: Recovered.");
}
