//! Karpenter's kinds and the autoscaler's status, read live under the chart's own rights.

use harness::api::condition;
use harness::chart::RELEASE;
use harness::objects::{Object, daemon_set, node, object, pod, preview};
use harness::operator::Operator;
use harness::plane::Plane;
use harness::process::Run;
use harness::reports::{gaps, verdict};
use harness::wait::until;
use serde_json::{Value, json};

const KINDS: [&str; 3] = ["NodePool", "NodeClaim", "ConfigMap"];
const STATUS: &str = "cluster-autoscaler-status";
const SECRET: &str = "hunter2";

fn cluster() -> Plane {
    let plane = Plane::start_api_only();
    plane.install_chart(&[]);
    plane.add_nodes(&["a", "b"]);
    plane.create(object("v1", "ServiceAccount", "default").namespace("default"));
    let token = plane.token(RELEASE, RELEASE);
    plane.write_kubeconfig("reader", plane.address(), &token);
    plane
}

/// Minimal CRDs at that version, with one object of each.
fn install_karpenter(plane: &Plane, version: &str) {
    plane.serve_karpenter(version);
    for kind in ["NodePool", "NodeClaim"] {
        let one = object(&format!("karpenter.sh/{version}"), kind, "main");
        plane.create(one.spec(json!({"weight": 1})));
    }
}

fn config_map(namespace: &str, name: &str, status: &str) -> Object {
    let map = object("v1", "ConfigMap", name).namespace(namespace);
    map.with(json!({"data": {"status": status}}))
}

fn create_config_maps(plane: &Plane) {
    plane.create(config_map(
        "kube-system",
        STATUS,
        "autoscalerStatus: Running",
    ));
    plane.create(config_map("kube-system", "other", SECRET));
    plane.create(config_map("default", STATUS, SECRET));
}

fn revoke_status(plane: &Plane) {
    let binding = format!("rolebinding/{RELEASE}-autoscaler-status");
    plane.kubectl(&["delete", "-n", "kube-system", &binding]);
    let path = "/api/v1/namespaces/kube-system/configmaps";
    await_denial(
        plane,
        &format!("{path}?fieldSelector=metadata.name={STATUS}"),
    );
}

fn await_denial(plane: &Plane, path: &str) {
    let is_denied = || {
        let mut get = plane.kubectl_command(&["get", "--kubeconfig=reader", "--raw", path]);
        let output = get.current_dir(plane.dir()).output().unwrap();
        String::from_utf8_lossy(&output.stderr).contains("Forbidden")
    };
    until("the right to be gone", is_denied, |is_denied| *is_denied);
}

/// It must come without a warning.
fn snapshot(plane: &Plane) -> Value {
    let mut command = plane.kubectl_command(&["drainsight", "snapshot", "--kubeconfig=reader"]);
    let output = command.current_dir(plane.dir()).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        said.starts_with("Saved") && said.lines().count() == 1,
        "{said}"
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

fn states(snapshot: &Value) -> [&Value; 3] {
    KINDS.map(|kind| &snapshot["collected"][kind]["state"])
}

fn saved<'a>(snapshot: &'a Value, kind: &str) -> Vec<&'a Value> {
    let items = snapshot["items"].as_array().unwrap().iter();
    items.filter(|item| item["kind"] == kind).collect()
}

#[test]
fn the_plugin_reads_them_with_templates_flags_and_the_os_image() {
    let plane = cluster();
    let bare = snapshot(&plane);
    assert_eq!(states(&bare), ["Incomplete", "Incomplete", "Complete"]);

    install_karpenter(&plane, "v1");
    create_config_maps(&plane);
    plane.create(node("talos").with(json!({"status": {"nodeInfo": {"osImage": "Talos (v1.13)"}}})));
    plane.create(daemon_set("logs").cpu("50m"));
    let command = [
        "./cluster-autoscaler",
        "--token",
        SECRET,
        "--max-nodes-total=9",
    ];
    plane.create(pod("scaler").container(json!({"command": command})));
    let full = snapshot(&plane);
    assert_eq!(states(&full), ["Complete"; 3]);
    assert_eq!(KINDS.map(|kind| saved(&full, kind).len()), [1; 3]);
    assert!(!full.to_string().contains(SECRET));
    let flags = &saved(&full, "Pod")[0]["spec"]["autoscalerFlags"];
    assert_eq!(*flags, json!({"max-nodes-total": "9"}));
    let info = &saved(&full, "Node")[2]["status"]["nodeInfo"];
    assert_eq!(info["osImage"], "Talos (v1.13)");
    let template = &saved(&full, "DaemonSet")[0]["spec"]["template"];
    assert!(template["spec"]["containers"][0]["resources"]["requests"]["cpu"].is_string());
}

#[test]
fn an_old_version_or_a_missing_right_troubles_no_other_answer_of_the_plugin() {
    let plane = cluster();
    install_karpenter(&plane, "v1beta1");
    plane.create(pod("debug").on("a"));
    revoke_status(&plane);
    let snapshot = snapshot(&plane);
    assert_eq!(states(&snapshot), ["Incomplete", "Incomplete", "Forbidden"]);
    let why = &snapshot["collected"]["NodePool"]["why"];
    assert_eq!(why, "The cluster does not serve karpenter.sh/v1 nodepools.");

    let plugin = |words: &str| {
        let words = format!("drainsight {words} --kubeconfig=reader -o json");
        let mut command = plane.kubectl_command(&Vec::from_iter(words.split(' ')));
        serde_json::from_str::<Value>(&command.current_dir(plane.dir()).succeed()).unwrap()
    };
    let forecast = plugin("forecast b --fail-on unknown");
    assert_eq!(forecast["items"][0]["status"]["gaps"], json!([]));
    // Being denied the status is not being confined to one namespace.
    let check = plugin("check -n default").to_string();
    assert!(!check.contains("other namespaces were not read"), "{check}");
}

fn assert_healthy_and_silent(plane: &Plane, operator: &Operator) {
    plane.create(preview("mine", &["b"]));
    let report = plane.await_report("mine", "current", |report| {
        condition(report, "Current") == Some("True")
    });
    assert_eq!(verdict(&report), "Safe");
    assert_eq!(report["status"]["gaps"], json!([]));
    operator.await_metric("drainsight_data_current", &[], Some(1.0));
    assert_eq!(operator.metric("drainsight_watch_errors_total", &[]), None);
    let log = operator.process.log();
    assert!(!log.contains("WARN") && !log.contains("nodepools"), "{log}");
}

#[test]
fn the_operator_is_silent_without_them_and_picks_them_up_later() {
    let plane = cluster();
    let operator = plane.operator().start();
    assert_healthy_and_silent(&plane, &operator);

    install_karpenter(&plane, "v1");
    create_config_maps(&plane);
    for kind in KINDS {
        operator.await_metric("drainsight_objects", &[("kind", kind)], Some(1.0));
    }
    let mut requests = plane.operator_requests();
    requests.retain(|request| request["objectRef"]["resource"] == "configmaps");
    assert!(requests.iter().any(|request| request["verb"] == "watch"));
    for request in requests {
        let asked = ["namespace", "name"].map(|field| &request["objectRef"][field]);
        assert_eq!(asked, ["kube-system", STATUS]);
        assert_eq!(request["responseStatus"]["code"], 200);
    }

    let path = format!("/api/v1/namespaces/kube-system/configmaps/{STATUS}");
    (plane.api()).patch(&path, &json!({"data": {"status": SECRET}}));
    operator.process.await_log("data.status must be the YAML");
    assert!(!operator.process.log().contains(SECRET));
}

#[test]
fn the_operator_is_silent_where_they_are_forbidden_but_in_the_answers_that_need_them() {
    let plane = cluster();
    install_karpenter(&plane, "v1");
    let _pools = plane.revoke("nodepools");
    await_denial(&plane, "/apis/karpenter.sh/v1/nodepools");
    revoke_status(&plane);
    let operator = plane.operator().start();
    assert_healthy_and_silent(&plane, &operator);
    let taint = json!({"taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]});
    plane.create(node("c").spec(taint).label("karpenter.sh/nodepool", "main"));
    let claim = json!({"status": {"nodeName": "c",
        "conditions": [{"type": "Initialized", "status": "True"}]}});
    let path = "/apis/karpenter.sh/v1/nodeclaims/main";
    plane.api().patch(path, &claim);
    plane.create(preview("karpenters", &["c"]));
    plane.await_report("karpenters", "short of its pool", |report| {
        json!(gaps(report, "NodePool"))
            .to_string()
            .contains("forbidden")
    });
    for (kind, count) in [("NodeClaim", 1.0), ("NodePool", 0.0)] {
        operator.await_metric("drainsight_objects", &[("kind", kind)], Some(count));
    }
}

#[test]
fn the_operator_heeds_a_users_own_mark() {
    let plane = cluster();
    let rules = "drainers:
- name: mine
  taints: [example.com/retiring]
  marks: [{of: Pod, key: example.com/keep, values: ['true'], effect: Holds}]";
    let rules = plane.scratch.write("rules.yaml", rules);
    let taint = json!({"taints": [{"key": "example.com/retiring", "effect": "NoSchedule"}]});
    plane.create(node("c").spec(taint));
    plane.create(pod("kept").annotation("example.com/keep", "true").on("c"));
    plane.create(preview("mine", &["c"]));
    let _operator = (plane.operator().flags(["--rules".into(), rules])).start();
    plane.await_report("mine", "held by the mark", |report| {
        report["status"].to_string().contains("example.com/keep")
    });
}
