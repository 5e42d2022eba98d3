//! `check` on a live cluster, by a user who has rights in one namespace alone.

use harness::objects::{budget, deployment, local_volume, namespace, node, object, pod};
use harness::plane::Plane;
use harness::process::Run;
use harness::wait::{eventually, until};
use serde_json::{Value, json};

use super::{SECRET, answer, open_shop, plugin};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// Each finding as `workload reason`.
fn findings(answer: &Value) -> Vec<String> {
    assert!(!answer.to_string().contains(SECRET), "{answer:#}");
    let mut found = Vec::new();
    for workload in answer["workloads"].as_array().unwrap() {
        for finding in workload["findings"].as_array().unwrap() {
            found.push(format!("{} {}", workload["name"], finding["reason"]).replace('"', ""));
        }
    }
    found
}

fn may_list(groups: &[&str]) -> Value {
    json!({"rules": [{"apiGroups": groups, "resources": ["*"], "verbs": ["list"]}]})
}

/// Writes the kubeconfig `team`, whose user may list what is in namespace `shop`.
fn admit_team(plane: &Plane) {
    let role = may_list(&["", "apps", "batch", "policy", "autoscaling"]);
    plane.create(object("v1", "ServiceAccount", "team").namespace("shop"));
    plane.create(object(RBAC, "Role", "team").namespace("shop").with(role));
    plane.create(object(RBAC, "RoleBinding", "team").namespace("shop").with(json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "team"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "shop", "name": "team"}],
    })));
    plane.write_kubeconfig("team", plane.address(), &plane.token("shop", "team"));
}

#[test]
fn a_team_needs_rights_in_its_namespace_alone() {
    let plane = Plane::start();
    open_shop(&plane);
    admit_team(&plane);
    let as_team =
        |words: &str| plugin(&plane, &format!("check --kubeconfig team {words}")).finish();
    eventually("the role to take effect", || {
        let run = as_team("-n shop --fail-on blocked");
        (run.code == Some(3)).then_some(()).ok_or(run.stderr)
    });

    let own = answer(&plane, "check -n shop --kubeconfig team");
    let expected = [
        "debug BarePod",
        "payments BudgetNeverOpens",
        "payments NoReadyReplica",
        "db NoReadyReplica",
    ];
    assert_eq!(findings(&own), expected);
    assert_eq!(own["basis"], "Pods");
    let mut gaps = own["gaps"].as_array().unwrap().iter();
    assert!(gaps.all(|gap| gap["affectsVerdict"] != true), "{own:#}");
    for words in ["-A", "-n ci"] {
        let run = as_team(words);
        assert!(
            run.code == Some(1) && run.stderr.contains("may list neither"),
            "{run:?}"
        );
    }

    // With nodes and volumes to read, the database is seen to have nowhere to go.
    let all = findings(&answer(&plane, "check -A"));
    for finding in expected
        .into_iter()
        .chain(["db VolumeNodeAffinity", "runner BarePod"])
    {
        assert!(all.iter().any(|it| it == finding), "{finding} in {all:?}");
    }
    let misspelt = plugin(&plane, "check -n shpo").finish();
    assert!(
        misspelt.code == Some(1) && misspelt.stderr.contains("not found"),
        "{misspelt:?}"
    );

    let role = format!("/apis/{RBAC}/namespaces/shop/roles/team");
    plane.api().patch(&role, &may_list(&["", "apps", "batch"]));
    eventually("the budgets to be forbidden", || {
        let answer = answer(&plane, "check -n shop --kubeconfig team");
        let why = answer["whyIncomplete"].as_str().unwrap_or_default();
        why.contains("poddisruptionbudgets")
            .then_some(())
            .ok_or(answer.clone())
    });
}

#[test]
fn what_the_operator_calls_blocked_does_not_pass_without_a_word() {
    let plane = Plane::start();
    plane.install_chart(&[]);
    plane.create(node("a").label("pool", "small"));
    plane.add_nodes(&["b", "c"]);
    plane.create(node("d").spec(json!({"taints": [{"key": "apart", "effect": "NoSchedule"}]})));
    plane.create(namespace("shop"));
    admit_team(&plane);
    // Another namespace takes all the CPU of the other nodes.
    for name in ["b", "c"] {
        plane.create(pod(name).cpu("4").on(name));
    }
    plane.await_ready_pods("default", "", 2);
    let small = json!({"nodeSelector": {"pool": "small"}});
    let apart = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
        {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "short"}}},
    ]}}});
    let finalizer = json!({"metadata": {"finalizers": ["example.com/hold"]}});
    let workloads = [
        deployment("crowded", 2).cpu("1"),
        deployment("picky", 2).pod_spec(small),
        deployment("stored", 2).claim("disk"),
        // One pod is left Pending, and uses the budget up.
        deployment("short", 4).pod_spec(apart),
        // It ends on a node where its namespace runs nothing else.
        pod("held").with(finalizer).on("d"),
    ];
    for object in local_volume("disk", "shop", "a") {
        plane.create(object);
    }
    let budgets = ["crowded", "picky", "stored", "short"].map(|name| budget(name, 1));
    for object in workloads.into_iter().chain(budgets) {
        plane.create(object.namespace("shop"));
    }
    plane.await_ready_pods("shop", "", 10);
    plane.api().delete("/api/v1/namespaces/shop/pods/held");

    let operator = plane.operator().start();
    let blockers = [
        ("Deployment/crowded", "crowded BudgetDeadlock"),
        ("Deployment/picky", "picky BudgetDeadlock"),
        ("Deployment/stored", "stored BudgetDeadlock"),
        ("Deployment/short", "short BudgetExhausted"),
        ("Pod", "held HeldByFinalizer"),
    ];
    for (workload, finding) in blockers {
        let reason = finding.split_once(' ').unwrap().1;
        let labels = [("workload", workload), ("reason", reason)];
        eventually(finding, || {
            let series = operator.metric("drainsight_drain_blockers", &labels);
            series.ok_or_else(|| operator.metrics())
        });
    }

    // Whoever may read the whole cluster is told what the operator knows.
    let whole = answer(&plane, "check -n shop");
    assert_eq!(whole["basis"], "Cluster");
    for (_, finding) in blockers {
        assert!(findings(&whole).contains(&finding.into()), "{whole:#}");
    }

    let look = || answer(&plane, "check -n shop --kubeconfig team");
    let own = until("a verdict", look, |own| own["verdict"] == "Blocked");
    let stops = own["problems"].as_array().unwrap().iter();
    let stops = stops.filter(|problem| problem["effect"] == "Stops");
    let stops = stops.map(|it| format!("{} possible={}", it["name"], it["possible"]));
    assert_eq!(
        Vec::from_iter(stops.map(|line| line.replace('"', ""))),
        [
            "held possible=false",
            "short possible=false",
            "picky possible=true",
            "stored possible=true"
        ],
        "{own:#}"
    );
    // Nothing in the namespace shows that the nodes are full, so that is named as a condition.
    let text = plugin(&plane, "check -n shop --kubeconfig team").succeed();
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    let condition = "waits for a replacement of Deployment shop/crowded";
    assert!(text.contains(condition), "{text}");
    assert!(text.contains("The nodes were not read."), "{text}");
    assert!(!text.contains("it is then Safe"), "{text}");
}
