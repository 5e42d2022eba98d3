//! `check` on a live cluster, by a user who has rights in one namespace alone.

use serde_json::{Value, json};

use super::{SECRET, answer, open_shop, plugin};
use crate::harness::objects::object;
use crate::harness::plane::Plane;
use crate::harness::process::Run;
use crate::harness::wait::eventually;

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

#[test]
fn a_team_needs_rights_in_its_namespace_alone() {
    let plane = Plane::start();
    open_shop(&plane);
    let role = may_list(&["", "apps", "batch", "policy", "autoscaling"]);
    plane.create(object("v1", "ServiceAccount", "team").namespace("shop"));
    plane.create(object(RBAC, "Role", "team").namespace("shop").with(role));
    plane.create(object(RBAC, "RoleBinding", "team").namespace("shop").with(json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "team"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "shop", "name": "team"}],
    })));
    plane.write_kubeconfig("team", plane.address(), &plane.token("shop", "team"));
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
