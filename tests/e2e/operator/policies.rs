//! Admission policies that come while the operator runs.

use harness::api::path_of;
use harness::objects::{object, policy, preview};
use harness::reports::{finding, row};
use serde_json::json;

use super::{assert_mentions, cluster};

#[test]
fn a_new_policy_is_evaluated_on_fields_that_were_not_kept_before() {
    let plane = cluster(&[]);
    // Policies are served from 1.30 on.
    if plane.minor_version() < 30 {
        return;
    }
    plane.spread("web", ["a", "b"]);
    let _operator = plane.operator().start();
    plane.create(preview("ahead", &["a"]));
    plane.await_verdict("ahead", "Safe");

    let allowed = json!({"data": {"allowed": "other.example/"}});
    let map = plane.create(
        object("v1", "ConfigMap", "registries")
            .namespace("default")
            .with(allowed),
    );
    for object in policy(
        "registries",
        "object.spec.containers.all(c, c.image.startsWith(params.data.allowed))",
        json!({"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}}),
        json!({"paramRef": {"name": "registries", "namespace": "default", "parameterNotFoundAction": "Deny"}}),
    ) {
        plane.create(object);
    }
    let doubt =
        |report: &_| Some(finding(row(report, "web")?, "PolicyNotEvaluated")?["message"].clone());
    let unread = plane.await_report("ahead", "in doubt", |report| doubt(report).is_some());
    assert_mentions(
        &doubt(&unread).unwrap(),
        "ConfigMap default/registries, was not read",
    );

    // The chart grants no ConfigMap, so this is the step that the manual gives.
    plane.kubectl(&[
        "create",
        "role",
        "params",
        "--verb=list",
        "--resource=configmaps",
        "--resource-name=registries",
    ]);
    plane.kubectl(&[
        "create",
        "rolebinding",
        "params",
        "--role=params",
        "--group=system:serviceaccounts",
    ]);
    let refused = plane.await_verdict("ahead", "Disruptive");
    assert!(finding(row(&refused, "web").unwrap(), "PolicyRefusesReplacement").is_some());

    plane.api().patch(
        &path_of(&map),
        &json!({"data": {"allowed": "example.com/"}}),
    );
    plane.await_verdict("ahead", "Safe");
}
