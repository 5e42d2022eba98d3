//! The forecast for `--drainer ansible`, beside what Ansible's own `k8s_drain` then does.

use std::collections::BTreeSet;

use harness::api::{name_of, path_of};
use harness::objects::{budget, daemon_set, deployment, pod};
use harness::plane::Plane;
use harness::process::Run;
use harness::reports::{rows, verdict};
use harness::tools::tool;
use serde_json::{Value, json};

use super::answer;

/// Runs the module, and checks that exactly the pods that were forecast to go have gone.
/// Gives the report, and whether the task succeeded.
fn forecast_and_drain(plane: &Plane, node: &str) -> (Value, bool) {
    let report = answer(plane, &format!("forecast {node} --drainer ansible"))["items"][0].take();
    let options = json!({"force": true, "delete_emptydir_data": true, "ignore_daemonsets": true});
    let play = json!([{"hosts": "localhost", "gather_facts": false, "tasks": [{
        "kubernetes.core.k8s_drain": {
            "kubeconfig": plane.kubeconfig(), "name": node, "delete_options": options,
        },
    }]}]);
    let mut ansible = plane.command(tool("ansible-playbook"));
    ansible.arg(plane.scratch.write("drain.yaml", play.to_string()));
    ansible
        .env("ANSIBLE_HOME", plane.dir())
        .env("LC_ALL", "C.UTF-8");
    let run = ansible.input("").finish();

    let stays = |row: &&Value| row["eviction"] != "Allowed";
    let forecast = BTreeSet::from_iter(
        rows(&report)
            .iter()
            .filter(stays)
            .map(|row| row["name"].as_str().unwrap()),
    );
    let pods = plane.pods("default", "");
    let left = pods.iter().filter(|pod| {
        pod["spec"]["nodeName"] == node && pod["metadata"]["deletionTimestamp"].is_null()
    });
    assert_eq!(BTreeSet::from_iter(left.map(name_of)), forecast, "{run:?}");
    assert!(
        run.code == Some(0) || run.stdout.contains("disruption budget"),
        "{run:?}"
    );
    (report, run.code == Some(0))
}

#[test]
fn the_real_module_fails_at_a_budget_that_kubectl_would_wait_for() {
    let plane = Plane::start();
    plane.add_nodes(&["a", "b", "c"]);
    plane.create(daemon_set("logs"));
    plane.create(deployment("web", 2).on("a"));
    plane.create(deployment("cache", 1).empty_dir("/cache").on("b"));
    plane.create(pod("debug").on("b"));
    // kubectl would evict this one, since there is no such DaemonSet in `apps`.
    let foreign = json!({"apiVersion": "example.com/v1", "kind": "DaemonSet",
                         "metadata": {"name": "agent", "uid": "1"}});
    plane.create(pod("agent").owned_by(&foreign).on("b"));
    plane.await_ready_pods("default", "", 8);
    let budget = path_of(&plane.create(budget("web", 1)));
    plane.await_object(&budget, "open", |budget| {
        budget["status"]["disruptionsAllowed"] == 1
    });
    // No replacement may turn Ready between two evictions.
    plane
        .kubelets()
        .set_start_delay(std::time::Duration::from_secs(3600));

    assert_ne!(
        verdict(&answer(&plane, "forecast a")["items"][0]),
        "Blocked"
    );
    let (report, succeeded) = forecast_and_drain(&plane, "a");
    assert_eq!((verdict(&report), succeeded), ("Blocked", false));

    let (report, succeeded) = forecast_and_drain(&plane, "b");
    assert_eq!((verdict(&report), succeeded), ("Lossy", true));
}
