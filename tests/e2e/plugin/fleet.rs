//! Several contexts, one of which cannot be reached.

use std::fs;
use std::net::TcpListener;

use harness::objects::{budget, deployment};
use harness::plane::Plane;
use harness::process::Run;
use serde_json::{Value, json};

use super::plugin;

#[test]
fn a_fleet_s_one_command_mends_every_cluster_that_shares_the_fault() {
    let planes = [("eu west", Plane::start()), ("us", Plane::start())];
    // It takes connections, and never answers.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("https://{}", silent.local_addr().unwrap());
    let mut config = json!({
        "apiVersion": "v1", "kind": "Config", "users": [],
        "clusters": [{"name": "gone", "cluster": {"server": server}}],
        "contexts": [{"name": "gone", "context": {"cluster": "gone", "user": "us"}}],
    });
    for (name, plane) in &planes {
        plane.add_nodes(&["a", "b"]);
        plane.create(deployment("web", 2));
        plane.create(budget("web", 0));
        plane.await_ready_pods("default", "", 2);
        let own: Value = serde_json::from_slice(&fs::read(plane.kubeconfig()).unwrap()).unwrap();
        for (list, entry) in [
            (
                "clusters",
                json!({"name": name, "cluster": own["clusters"][0]["cluster"]}),
            ),
            (
                "users",
                json!({"name": name, "user": own["users"][0]["user"]}),
            ),
            (
                "contexts",
                json!({"name": name, "context": {"cluster": name, "user": name}}),
            ),
        ] {
            config[list].as_array_mut().unwrap().push(entry);
        }
    }
    let budgets_are_counted = || {
        for (_, plane) in &planes {
            let path = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/web";
            plane.await_object(path, "counted", |budget| {
                budget["status"]["currentHealthy"] == 2
                    && budget["status"]["observedGeneration"] == budget["metadata"]["generation"]
            });
        }
    };
    budgets_are_counted();
    let plane = &planes[0].1;
    let kubeconfig = plane.scratch.write("fleet", config.to_string());
    let both = |command: &str| {
        let words = format!("{command} -o json --fail-on blocked --context us --context");
        let mut command = plugin(plane, &words);
        command
            .arg("eu west")
            .env("KUBECONFIG", &kubeconfig)
            .finish()
    };

    let mut commands = Value::Null;
    for command in ["check", "rehearse", "nodes"] {
        let run = both(command);
        let answer: Value = serde_json::from_str(&run.stdout).unwrap();
        assert_eq!(run.code, Some(3), "{run:?}");
        assert_eq!(answer["clusters"][1]["cluster"], "eu west", "{run:?}");
        assert_eq!(
            answer["fixes"][0]["clusters"],
            json!(["eu west", "us"]),
            "{run:?}"
        );
        commands = answer["fixes"][0]["commands"].clone();
    }
    assert_eq!(commands.as_array().unwrap().len(), 1, "{commands}");
    let mut shell = plane.command("sh");
    shell.args(["-c", commands[0].as_str().unwrap()]);
    shell.env("KUBECONFIG", &kubeconfig).succeed();
    budgets_are_counted();
    assert_eq!(both("nodes").code, Some(0));

    let words = "nodes --all-contexts --request-timeout 10s --fail-on blocked";
    let run = plugin(plane, words).env("KUBECONFIG", &kubeconfig).finish();
    let row = |name: &str| {
        run.stdout
            .lines()
            .find(|line| line.starts_with(name))
            .unwrap()
    };
    assert_eq!(run.code, Some(1), "{run:?}");
    assert!(
        row("gone").contains("cannot reach") && row("us").contains("Finishes"),
        "{run:?}"
    );
}
