//! What the commands promise, held against real drains.

use std::os::unix::fs::PermissionsExt;
use std::thread;

use harness::objects::{HOSTNAME, budget, daemon_set, deployment, node, object, pod};
use harness::plane::Plane;
use harness::process::{Process, Run};
use harness::reports::row;
use serde_json::{Value, json};

use super::{SECRET, answer, plugin};

fn names(list: &Value) -> Vec<&str> {
    list.as_array()
        .expect("a list")
        .iter()
        .map(|name| name.as_str().expect("a name"))
        .collect()
}

/// Keeps an app's pods on different nodes.
fn apart(app: &str) -> Value {
    let term = json!({"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": app}}});
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

#[test]
fn a_plan_can_really_be_drained() {
    let plane = Plane::start();
    // `quorum` runs on three of a to d, so no two of those can go together.
    for name in ["a", "b", "c", "d"] {
        plane.create(node(name).label("disk", "fast"));
    }
    plane.add_nodes(&["e", "f", "g", "h"]);
    plane.create(daemon_set("logs"));
    plane.create(
        deployment("quorum", 3)
            .pod_spec(apart("quorum"))
            .pod_spec(json!({"nodeSelector": {"disk": "fast"}})),
    );
    plane.create(budget("quorum", 1));
    plane.create(deployment("web", 4).pod_spec(apart("web")));
    plane.create(budget("web", 1));
    plane.create(pod("debug").on("g"));
    plane.create(deployment("pinned", 1).only_on("h"));
    let settle = || {
        plane.await_ready_pods("default", "", 17);
        for (name, healthy) in [("quorum", 3), ("web", 4)] {
            let path = format!("/apis/policy/v1/namespaces/default/poddisruptionbudgets/{name}");
            plane.await_object(&path, "open", |budget| {
                budget["status"]["currentHealthy"] == healthy
                    && budget["status"]["disruptionsAllowed"] == 1
            });
        }
    };
    settle();

    let plan = answer(&plane, "plan --max-unavailable 3");
    let held: Vec<_> = plan["needsAction"]
        .as_array()
        .unwrap()
        .iter()
        .map(|node| (&node["name"], &node["pods"][0]["reason"]))
        .collect();
    assert_eq!(
        json!(held),
        json!([["g", "BarePod"], ["h", "NodeAffinity"]]),
        "{plan}"
    );
    let batches: Vec<Vec<&str>> = plan["batches"]
        .as_array()
        .unwrap()
        .iter()
        .map(|batch| names(&batch["nodes"]))
        .collect();
    let mut planned = batches.concat();
    planned.sort_unstable();
    assert_eq!(planned, ["a", "b", "c", "d", "e", "f"]);
    assert!(batches.len() < 6, "{plan}");

    for batch in batches {
        plugin(
            &plane,
            &format!("forecast {} --fail-on disruptive", batch.join(" ")),
        )
        .succeed();
        batch.iter().for_each(|node| plane.cordon(node));
        thread::scope(|scope| {
            for node in &batch {
                scope.spawn(|| {
                    plane.kubectl(&["drain", node, "--ignore-daemonsets", "--timeout=2m"])
                });
            }
        });
        // Every pod is back while the batch is still out of service.
        settle();
        batch.iter().for_each(|node| plane.uncordon(node));
    }
}

/// A pod with all that admission adds to one, and refuses to be given.
fn admitted_bare_pod(plane: &Plane) {
    plane.kubectl(&["create", "priorityclass", "high", "--value=1000"]);
    let selector = json!({"matchLabels": {"role": "debug"}});
    let term =
        json!({"topologyKey": HOSTNAME, "labelSelector": selector, "matchLabelKeys": ["app"]});
    let spec = json!({
        "priorityClassName": "high",
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
    });
    let values = [
        SECRET,
        "no",
        "on",
        "1e3",
        "0755",
        "1_000",
        "12:30",
        "2026-01-01",
        "~",
        "a\n b\n",
        " é: #\u{1b}",
    ];
    let env: Vec<_> = values
        .iter()
        .zip(0..)
        .map(|(value, index)| json!({"name": format!("V{index}"), "value": value}))
        .collect();
    plane.create(
        pod("debug")
            .pod_spec(spec)
            .container(json!({"env": env}))
            .empty_dir("/scratch")
            .grace_period(0)
            .on("a"),
    );
}

#[test]
fn a_backup_runs_again_on_another_node() {
    let plane = Plane::start();
    plane.add_nodes(&["a", "b"]);
    admitted_bare_pod(&plane);
    plane.create(deployment("web", 1).on("a"));
    plane.await_ready_pods("default", "", 2);
    let before = plane.pods("default", "app=debug").remove(0);

    let run = plugin(&plane, "backup node/a --output-file lost.yaml").finish();
    assert!(
        run.code == Some(0)
            && run.stderr.contains("Saved 1 pod")
            && run.stderr.contains("emptyDir"),
        "{run:?}"
    );
    let file = plane.dir().join("lost.yaml");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    plane.drain("a");
    assert!(
        plugin(&plane, "backup a --output-file lost.yaml")
            .fail()
            .contains("exists")
    );

    plane.kubectl(&["apply", "-f", file.to_str().unwrap()]);
    let after = plane.await_ready_pods("default", "app=debug", 1).remove(0);
    assert_eq!(after["spec"]["nodeName"], "b");
    assert_eq!(
        after["spec"]["containers"][0]["env"],
        before["spec"]["containers"][0]["env"]
    );
    assert_eq!(after["spec"]["affinity"], before["spec"]["affinity"]);
    assert_eq!(after["spec"]["volumes"].as_array().unwrap().len(), 2);
}

#[test]
fn a_drain_is_followed_and_its_lost_pod_restored() {
    let plane = Plane::start();
    plane.install_chart(&["rescue.enabled=true"]);
    plane.add_nodes(&["a", "b"]);
    admitted_bare_pod(&plane);
    plane.create(deployment("web", 1).on("a"));
    plane.await_ready_pods("default", "", 2);
    let _operator = plane.operator().flags(["--rescue"]).start();
    assert!(
        plugin(&plane, "restore default/debug")
            .fail()
            .contains("no manifest of default/debug")
    );
    assert!(
        plugin(&plane, "show a")
            .fail()
            .contains("there is no report a")
    );

    let watch = Process::spawn(
        &mut plugin(&plane, "show a --watch"),
        plane.dir().join("watch.log"),
    );
    watch.await_log("Waiting for report a");
    plane.drain("a");
    for text in [
        "Replaced on b",
        "Gone; saved for `restore`",
        "Safe to power off",
    ] {
        watch.await_log(text);
    }
    assert!(!watch.log().contains(SECRET));
    let shown = plugin(&plane, "show drainreport/a").succeed();
    assert!(
        shown.contains("\nLossy: report a in cluster drainsight-test"),
        "{shown}"
    );
    let saved = plugin(&plane, "show a -f -")
        .input(&plane.kubectl(&["get", "drainreports", "-o", "yaml"]))
        .succeed();
    assert_eq!(
        saved.replace("standard input", "cluster drainsight-test"),
        shown
    );

    let restored = plugin(&plane, "restore default/debug").finish();
    assert!(restored.stderr.contains("emptyDir"), "{restored:?}");
    assert_eq!(
        plugin(&plane, "restore pod/debug -n default").succeed(),
        restored.stdout
    );
    assert!(
        plane.pods("default", "app=debug").is_empty(),
        "restore applies nothing"
    );
    plane
        .kubectl_command(&["apply", "-f", "-"])
        .input(&restored.stdout)
        .succeed();
    let pod = plane.await_ready_pods("default", "app=debug", 1).remove(0);
    assert_eq!(pod["spec"]["nodeName"], "b");
    assert_eq!(pod["spec"]["containers"][0]["env"][0]["value"], SECRET);
}

#[test]
fn a_bare_pod_that_was_preempted_on_another_node_is_shown_and_restored() {
    let plane = Plane::start();
    plane.install_chart(&["rescue.enabled=true"]);
    plane.add_nodes(&["a", "b"]);
    let class = object("scheduling.k8s.io/v1", "PriorityClass", "urgent");
    plane.create(class.with(json!({"value": 1000})));
    let web = deployment("web", 1).cpu("2").on("a");
    plane.create(web.pod_spec(json!({"priorityClassName": "urgent"})));
    plane.await_ready_pods("default", "", 1);
    plane.create(pod("notebook").cpu("3").on("b"));
    plane.await_ready_pods("default", "", 2);
    let _operator = plane.operator().flags(["--rescue"]).start();

    plane.drain("a");
    plane.await_report("a", "with the rescued pod", |report| {
        row(report, "notebook").is_some_and(|row| row["rescueSecret"].is_string())
    });
    let shown = plugin(&plane, "show a").succeed();
    assert!(shown.contains("preempted on b by default/web-"), "{shown}");
    let restored = plugin(&plane, "restore default/notebook").finish();
    assert!(
        restored.stdout.contains("name: notebook") && restored.stderr.contains("saved from b"),
        "{restored:?}"
    );
}
