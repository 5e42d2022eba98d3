//! The Ansible playbook, run by Ansible.

use serde_json::{Value, json};

use crate::harness::api::{condition, name_of};
use crate::harness::objects::{daemon_set, deployment, local_volume, pod, preview, stateful_set};
use crate::harness::plane::Plane;
use crate::harness::process::{Finished, Run};
use crate::harness::tools::{checkout, tool};

/// Runs it on those hosts, with a shell command as the maintenance.
fn play(plane: &Plane, hosts: &str, maintenance: &str, mut variables: Value) -> Finished {
    let task = json!({"delegate_to": "localhost", "ansible.builtin.shell": {
        "cmd": maintenance, "chdir": plane.dir(),
    }});
    let tasks = plane.scratch.write("tasks.yaml", json!([task]).to_string());
    variables["maintenance_tasks"] = json!(tasks);
    let mut ansible = plane.command(tool("ansible-playbook"));
    ansible
        .arg(checkout().join("contrib/ansible/rolling-drain.yaml"))
        .args(["-i", hosts, "-e", &variables.to_string()]);
    ansible
        .env("ANSIBLE_HOME", plane.dir())
        .env("LC_ALL", "C.UTF-8")
        .input("")
        .finish()
}

#[test]
fn the_playbook_maintains_a_safe_node_and_stops_before_a_lossy_one() {
    let plane = Plane::start();
    plane.add_nodes(&["a", "b", "c"]);
    plane.create(daemon_set("logs"));
    plane.create(deployment("web", 1).empty_dir("/cache").on("a"));
    plane.create(pod("debug").on("b"));
    plane.await_ready_pods("default", "", 5);

    let note = "kubectl get node {{ node }} --no-headers >> maintained";
    let play = |nodes| play(&plane, nodes, note, json!({"fail_on": "blocked"}));

    // First with nothing installed, and then with the operator to wait for.
    let run = play("a,b,c");
    assert!(
        run.code != Some(0) && run.stdout.contains("default/debug"),
        "{run:?}"
    );
    let web = plane.await_ready_pods("default", "app=web", 1).remove(0);
    assert_ne!(web["spec"]["nodeName"], "a");

    plane.install_chart(&[]);
    let mut operator = plane.operator().start();
    let run = play("c,");
    assert_eq!(run.code, Some(0), "{run:?}");

    let maintained = std::fs::read_to_string(plane.dir().join("maintained")).unwrap();
    let states: Vec<Vec<&str>> = maintained
        .lines()
        .map(|line| line.split_whitespace().take(2).collect())
        .collect();
    assert_eq!(
        states,
        [
            ["a", "Ready,SchedulingDisabled"],
            ["c", "Ready,SchedulingDisabled"]
        ]
    );
    assert_eq!(plane.pods("default", "app=debug").len(), 1);
    for node in plane.api().list("/api/v1/nodes") {
        assert!(
            node["spec"]["unschedulable"].is_null(),
            "{} is cordoned",
            name_of(&node)
        );
    }

    // The report says SafeToPowerOff, and the operator that said so is gone.
    plane.drain("c");
    plane.await_report("c", "safe to power off", |report| {
        condition(report, "SafeToPowerOff") == Some("True")
    });
    assert!(operator.process.terminate().success());
    let run = play("c,");
    assert!(
        run.code != Some(0) && run.stdout.contains("no operator is keeping"),
        "{run:?}"
    );
    let afterwards = std::fs::read_to_string(plane.dir().join("maintained")).unwrap();
    assert_eq!(afterwards, maintained);
}

#[test]
fn the_playbook_follows_a_plan_in_which_pods_wait_for_their_node() {
    let plane = Plane::start();
    plane.install_chart(&[]);
    plane.add_nodes(&["a", "b", "c", "d"]);
    for node in ["a", "b"] {
        let name = format!("db-{node}");
        for object in local_volume(&name, "default", node) {
            plane.create(object);
        }
        plane.create(stateful_set(&name, 1).claim(&name));
    }
    plane.create(pod("debug").on("d"));
    // The record of b must then be found under another name.
    plane.create(preview("b", &["d"]));
    plane.await_ready_pods("default", "", 3);
    let _operator = plane.operator().start();
    // Longer than the playbook takes from one batch to the next, were it not to wait.
    plane
        .kubelets()
        .set_start_delay(std::time::Duration::from_secs(10));

    let plan = json!({"batches": [{"nodes": ["b", "c"]}, {"nodes": ["a"]}]});
    let plan = plane.scratch.write("plan.json", plan.to_string());
    let note = "echo {{ node }}: \
        $(kubectl get nodes --field-selector spec.unschedulable=true -o name) \
        $(kubectl get pods --field-selector status.phase=Pending -o name) >> maintained";
    let run = play(
        &plane,
        "a,b,c,d",
        note,
        json!({"plan": plan, "in_place": true}),
    );
    assert!(
        run.code == Some(0) && run.stdout.contains("In no batch: d"),
        "{run:?}"
    );

    let maintained = std::fs::read_to_string(plane.dir().join("maintained")).unwrap();
    let mut lines = Vec::from_iter(maintained.lines());
    lines[..2].sort_unstable();
    assert_eq!(
        lines,
        [
            "b: node/b node/c pod/db-b-0",
            "c: node/b node/c pod/db-b-0",
            "a: node/a pod/db-a-0"
        ]
    );
    plane.await_ready_pods("default", "", 3);
}
