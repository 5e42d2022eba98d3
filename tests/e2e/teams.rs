//! The commands that alerts give to a team, run by a user who may view that namespace alone.

use std::fs;

use harness::chart::chart;
use harness::objects::{budget, deployment, node, object, pod, service, webhook};
use harness::plane::Plane;
use harness::process::Run;
use harness::wait::eventually;
use serde_json::{Value, json};

/// Each alert that has a `namespace`, with its command for namespace `default` and node `a`.
fn commands() -> Vec<(String, String)> {
    let file = fs::read(chart().join("files/alerts.yaml")).unwrap();
    let file: Value = serde_saphyr::from_slice(&file).unwrap();
    let groups = file["groups"].as_array().unwrap().iter();
    let rules = groups.flat_map(|group| group["rules"].as_array().unwrap());
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let of_teams = rules.filter(|rule| text(&rule["expr"]).contains("namespace"));
    let command = |rule: &Value| {
        let description = text(&rule["annotations"]["description"])
            .replace("{{ $labels.namespace }}", "default")
            .replace("{{ $labels.node }}", "a");
        let (_, command) = description.split_once(": kubectl ").unwrap();
        (text(&rule["alert"]), command.to_owned())
    };
    of_teams.map(command).collect()
}

#[test]
fn each_alert_for_a_team_names_a_command_that_shows_it_the_cause() {
    let plane = Plane::start();
    plane.install_chart(&[]);
    plane.create(node("a").label("pool", "small"));
    plane.create(node("b"));
    let rbac = "rbac.authorization.k8s.io";
    let binding = object(&format!("{rbac}/v1"), "RoleBinding", "team").with(json!({
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "view"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": "default"}],
    }));
    plane.create(binding.namespace("default"));
    let token = plane.token("default", "default");
    let kubeconfig = plane.write_kubeconfig("team", plane.address(), &token);

    plane.create(pod("scratch").on("a"));
    let small = json!({"nodeSelector": {"pool": "small"}});
    plane.create(deployment("picky", 1).pod_spec(small));
    plane.create(deployment("ledger", 1).on("b"));
    plane.create(budget("ledger", 0));
    plane.create(deployment("policy", 1).on("b"));
    plane.create(service("policy"));
    // It matches nothing that this cluster makes, so it is never called.
    let ingresses = json!({"rules": [{"apiGroups": ["networking.k8s.io"], "apiVersions": ["v1"],
        "operations": ["CREATE"], "resources": ["ingresses"]}]});
    plane.create(webhook("policy", ingresses));
    plane.await_ready_pods("default", "", 4);
    let _operator = plane.operator().start();

    let mut commands = commands();
    let mut shows = |alert: &str, cause: &[&str]| {
        let place = commands.iter().position(|(name, _)| name == alert);
        let (_, command) = commands.remove(place.unwrap());
        eventually(&format!("{command} to show {cause:?}"), || {
            let mut kubectl = plane.kubectl_command(&Vec::from_iter(command.split(' ')));
            let run = kubectl.env("KUBECONFIG", &kubeconfig).finish();
            let said = Vec::from_iter(run.stdout.split_whitespace()).join(" ");
            let is_shown = run.code == Some(0) && cause.iter().all(|words| said.contains(words));
            is_shown.then_some(()).ok_or(run.stdout + &run.stderr)
        });
    };
    shows("DrainsightUnprotectedBarePod", &["scratch", "BarePod"]);
    shows(
        "DrainsightWorkloadBlocksDrains",
        &["ledger", "can never open"],
    );
    shows("DrainsightWebhookAtRisk", &["policy", "Ready"]);
    shows("DrainsightLossAtExpiry", &["scratch"]);
    plane.cordon("a");
    plane.await_report("a", "written", |report| report["status"].is_object());
    shows("DrainsightBarePodOnDrainingNode", &["name: scratch"]);
    plane.drain("a");
    shows("DrainsightPodLost", &["pod/scratch", "no controller"]);
    shows("DrainsightReplacementPending", &["picky", "selector"]);
    assert_eq!(commands, []);
}
