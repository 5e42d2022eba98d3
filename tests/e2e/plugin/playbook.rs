//! The Ansible playbook, run by Ansible.

use serde_json::json;

use crate::harness::api::name_of;
use crate::harness::objects::{daemon_set, deployment, pod};
use crate::harness::plane::Plane;
use crate::harness::process::Run;
use crate::harness::tools::{checkout, tool};

#[test]
fn the_playbook_maintains_a_safe_node_and_stops_before_a_lossy_one() {
    let plane = Plane::start();
    plane.add_nodes(&["a", "b", "c"]);
    plane.create(daemon_set("logs"));
    plane.create(deployment("web", 1).empty_dir("/cache").on("a"));
    plane.create(pod("debug").on("b"));
    plane.await_ready_pods("default", "", 5);

    let look = json!({"delegate_to": "localhost", "ansible.builtin.shell": {
        "cmd": "kubectl get node {{ node }} --no-headers >> maintained", "chdir": plane.dir(),
    }});
    let tasks = plane.scratch.write("tasks.yaml", json!([look]).to_string());
    let play = |nodes: &str| {
        let variables = json!({"maintenance_tasks": tasks, "fail_on": "blocked"}).to_string();
        let mut ansible = plane.command(tool("ansible-playbook"));
        ansible
            .arg(checkout().join("contrib/ansible/rolling-drain.yaml"))
            .args(["-i", nodes, "-e", &variables]);
        ansible
            .env("ANSIBLE_HOME", plane.dir())
            .env("LC_ALL", "C.UTF-8")
            .input("")
            .finish()
    };

    // First with nothing installed, and then with the operator to wait for.
    let run = play("a,b,c");
    assert!(
        run.code != Some(0) && run.stdout.contains("default/debug"),
        "{run:?}"
    );
    let web = plane.await_ready_pods("default", "app=web", 1).remove(0);
    assert_ne!(web["spec"]["nodeName"], "a");

    plane.install_chart(&[]);
    let _operator = plane.operator().start();
    let run = play("c,");
    assert!(
        run.code == Some(0)
            && run
                .stdout
                .contains("ok: [c -> localhost] => (item=condition=SafeToPowerOff)"),
        "{run:?}"
    );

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
}
