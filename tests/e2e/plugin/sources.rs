//! The live cluster, its snapshot and its dumps give one answer.

use std::fs;

use harness::objects::{namespace, pod};
use harness::plane::Plane;
use harness::process::Run;
use serde_json::{Value, json};

use super::{SECRET, answer, open_shop, plugin};

fn statuses(list: &Value) -> Vec<&Value> {
    list["items"]
        .as_array()
        .expect("a List")
        .iter()
        .map(|report| &report["status"])
        .collect()
}

/// The kinds in the command that the program itself recommends.
pub(super) fn recommended_kinds(plane: &Plane) -> String {
    let advice = plugin(plane, "nodes -f -")
        .input(&plane.kubectl(&["get", "pods", "-A"]))
        .fail();
    let (_, command) = advice.split_once("kubectl get ").expect("a command");
    let mut kinds = Vec::from_iter(command.split(' ').next().expect("kinds").split(','));
    if plane.minor_version() == 29 {
        assert!(command.contains("On Kubernetes 1.29, leave out the last two kinds."));
        kinds.truncate(kinds.len() - 2);
    }
    kinds.join(",")
}

#[test]
fn live_snapshot_and_dumps_agree() {
    let plane = Plane::start();
    open_shop(&plane);
    let kinds = recommended_kinds(&plane);
    for format in ["json", "yaml"] {
        let dump = plane.kubectl(&["get", &kinds, "-A", "--show-managed-fields", "-o", format]);
        plane.scratch.write(&format!("dump.{format}"), dump);
    }
    plugin(&plane, "snapshot --output-file snapshot.json").succeed();
    let snapshot = fs::read_to_string(plane.dir().join("snapshot.json")).unwrap();
    assert!(!snapshot.contains(SECRET) && !snapshot.contains("example.com/app"));

    for command in [
        "forecast worker-1",
        "forecast -l pool",
        "nodes",
        "plan --max-unavailable 2",
        "owners -A",
    ] {
        let live = answer(&plane, command);
        assert!(!live.to_string().contains(SECRET));
        assert_eq!(
            answer(&plane, &format!("{command} -f snapshot.json")),
            live,
            "{command}"
        );
        for dump in ["dump.json", "dump.yaml"] {
            let complete = if command.starts_with("owners") {
                ""
            } else {
                " --complete"
            };
            let mut saved = answer(&plane, &format!("{command}{complete} -f {dump}"));
            if command.starts_with("forecast") {
                assert_eq!(statuses(&saved), statuses(&live), "{command} -f {dump}");
            } else {
                saved["cluster"] = "drainsight-test".into();
                assert_eq!(saved, live, "{command} -f {dump}");
            }
        }
    }
    let live = answer(&plane, "forecast worker-1");
    assert_eq!(live["items"][0]["status"]["verdict"], "Lossy");
    assert_eq!(
        live["items"][0]["metadata"]["annotations"]["drainsight.io/cluster"],
        "drainsight-test"
    );

    // cluster-info dump leaves out StatefulSets, Jobs, volumes and budgets.
    let dump = |flags: &[&str]| {
        plane
            .kubectl_command(&[&["cluster-info", "dump", "-A"], flags].concat())
            .current_dir(plane.dir())
            .succeed()
    };
    dump(&["--output-directory=info"]);
    dump(&["--output-directory=info-yaml", "-o", "yaml"]);
    plane.scratch.write("info.txt", dump(&[]));
    for dump in ["info", "info-yaml", "info.txt"] {
        let reports = answer(&plane, &format!("forecast worker-1 -f {dump}"));
        let status = statuses(&reports)[0];
        let counts = ["lost", "unknown", "moves", "stays"].map(|fate| &status["summary"][fate]);
        assert_eq!(counts, [1, 1, 3, 1], "{dump}: {status}");
        for kind in ["StatefulSet", "PodDisruptionBudget"] {
            assert!(
                status["gaps"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(|gap| gap["kind"] == kind),
                "{dump}: {status}"
            );
        }
    }
}

#[test]
fn a_long_list_is_read_in_pages_and_nothing_is_written() {
    let plane = Plane::start_api_only();
    plane.install_chart(&[]);
    plane.add_nodes(&["a", "b"]);
    plane.create(namespace("many"));
    for index in 0..2040 {
        let node = if index % 40 == 39 { "a" } else { "b" };
        plane.create(pod(&format!("pod-{index}")).namespace("many").on(node));
    }
    let token = plane.token("drainsight", "drainsight");
    plane.write_kubeconfig("reader", plane.address(), &token);

    let reports = answer(&plane, "forecast a --kubeconfig reader");
    assert_eq!(statuses(&reports)[0]["summary"]["pods"], 51);
    assert_eq!(statuses(&reports)[0]["gaps"], json!([]));
    let requests = plane.operator_requests();
    assert!(
        requests
            .iter()
            .all(|request| request["verb"] == "list" || request["verb"] == "get")
    );
    assert!(requests.iter().any(|request| {
        request["requestURI"]
            .as_str()
            .unwrap()
            .contains("continue=")
    }));
}
