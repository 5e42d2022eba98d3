//! What the operator takes from NodeClaims: a coming loss, and why a node was taken.

use harness::api::{name_of, path_of};
use harness::objects::local_volume;
use jiff::Timestamp;
use serde_json::json;

use super::{assert_mentions, cluster};

#[test]
fn the_operator_warns_of_an_expiry_and_records_why_a_node_was_taken() {
    let plane = cluster(&[]);
    plane.install_karpenter();
    let drifted = plane.claim_node("a", "720h");
    let expiring = plane.claim_node("c", "10h");
    let web = plane.spread("web", ["a", "b"]);
    for object in local_volume("data", "default", "c") {
        plane.create(object);
    }
    let mut operator = plane.operator().start();

    let created = expiring["metadata"]["creationTimestamp"].as_str().unwrap();
    let expiry = created.parse::<Timestamp>().unwrap().as_second() + 10 * 3600;
    let metric = "drainsight_expiry_loss_timestamp_seconds";
    let labels = [("node", "c"), ("reason", "VolumeLost")];
    operator.await_metric(metric, &labels, Some(expiry as f64));
    assert_eq!(operator.metric(metric, &[("node", "a")]), None);

    // As Karpenter does for drift: the taint, the reason, and then the claim's deletion.
    let taints = json!([{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]);
    (plane.api()).patch("/api/v1/nodes/a", &json!({"spec": {"taints": taints}}));
    let report = plane.await_phase("a", "Cordoned");
    assert!(report["status"]["drain"]["trigger"].is_null());
    let conditions = json!([
        {"type": "Initialized", "status": "True"},
        {"type": "DisruptionReason", "status": "True", "reason": "Drifted"},
    ]);
    let status = json!({"status": {"conditions": conditions}});
    plane.api().patch(&path_of(&drifted), &status);
    plane.api().delete(&path_of(&drifted));
    let report = plane.await_phase("a", "Draining");
    assert_eq!(report["status"]["drain"]["trigger"], "Drift");

    // The next operator finds no claim to read the reason from.
    operator.process.kill();
    plane.evict("default", name_of(&web));
    plane.api().delete("/api/v1/nodes/a");
    let released = json!({"metadata": {"finalizers": null}});
    plane.api().patch(&path_of(&drifted), &released);
    let _operator = plane.operator().name(&operator.name).start();
    let report = plane.await_phase("a", "Ended");
    assert_eq!(report["status"]["drain"]["trigger"], "Drift");
    assert_mentions(
        &plane.kubectl(&["drainsight", "show", "a"]).into(),
        "drifted",
    );
    assert_mentions(&plane.kubectl(&["get", "drains", "-owide"]).into(), "Drift");
}
