//! `--with` foresees what a real `kubectl apply` or `kubectl patch` does, from every source alike.

use harness::objects::{Object, budget, deployment, object, stateful_set};
use harness::plane::Plane;
use harness::process::Run;
use harness::wait::until;
use serde_json::{Value, json};

use super::sources::recommended_kinds;
use super::{answer, plugin};

/// Without the pods' names, which a real rollout chooses otherwise.
fn outcome(plane: &Plane, flags: &str) -> Value {
    let answer = answer(plane, &format!("forecast a{flags}"));
    let problems = answer["problems"].as_array().unwrap().iter();
    let problems = problems.map(|it| json!([it["name"], it["effect"], it["reason"]]));
    json!([
        answer["verdict"],
        answer["items"][0]["status"]["summary"],
        Value::from_iter(problems)
    ])
}

fn patch(api_version: &str, kind: &str, name: &str, spec: Value) -> Object {
    object(api_version, kind, name)
        .namespace("default")
        .spec(spec)
}

#[test]
fn with_foresees_a_real_change_live_on_a_dump_and_on_a_snapshot() {
    let plane = Plane::start();
    plane.add_nodes(&["a", "b"]);
    let file = plane.dir().join("change.json").display().to_string();
    let (apply, by_patch) = (
        ["apply", "-f", &file],
        ["patch", "-f", &file, "--patch-file", &file],
    );
    let write = |manifest: &Object| plane.scratch.write("change.json", manifest.0.to_string());
    for manifest in [
        deployment("web", 2).on("a"),
        budget("web", 0),
        stateful_set("db", 1).only_on("a"),
    ] {
        write(&manifest);
        plane.kubectl(&apply);
    }
    plane.await_ready_pods("default", "", 3);
    let budget_path = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/web";
    plane.await_object(budget_path, "in step", |it| {
        it["status"]["currentHealthy"] == 2
    });
    let kinds = recommended_kinds(&plane);

    let limit = json!({"maxUnavailable": null, "minAvailable": 2});
    for (manifest, command, verdict) in [
        // The budget keeps its selector, and so it still blocks.
        (
            patch("policy/v1", "PodDisruptionBudget", "web", limit),
            &by_patch[..],
            "Blocked",
        ),
        (
            patch("apps/v1", "Deployment", "web", json!({"replicas": 3})),
            &by_patch,
            "Disruptive",
        ),
        // A whole manifest takes the node selector away.
        (stateful_set("db", 1).on("a"), &apply, "Disruptive"),
    ] {
        let dump = plane.kubectl(&["get", &kinds, "-A", "-o", "json"]);
        plane.scratch.write("dump.json", dump);
        plane
            .scratch
            .write("snapshot.json", plugin(&plane, "snapshot").succeed());
        write(&manifest);
        let foreseen = outcome(&plane, " --with change.json");
        assert_eq!(foreseen[0], verdict, "{foreseen}");
        for source in ["dump.json --complete", "snapshot.json"] {
            let saved = outcome(&plane, &format!(" --with change.json -f {source}"));
            assert_eq!(saved, foreseen, "{source}");
        }
        plane.kubectl(command);
        until(
            &format!("{foreseen}"),
            || outcome(&plane, ""),
            |real| *real == foreseen,
        );
        plane.await_object(budget_path, "in step", |it| {
            it["status"]["observedGeneration"] == it["metadata"]["generation"]
                && it["status"]["currentHealthy"] == it["status"]["expectedPods"]
        });
    }
}
