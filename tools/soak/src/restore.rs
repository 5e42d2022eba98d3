//! An etcd restore, while the lanes are at rest and both replicas keep running.

use harness::api::path_of;
use harness::objects::{node, pod};
use harness::plane::Plane;
use harness::reports::phase;
use serde_json::Value;

/// A node whose only drain the restore undoes.
const UNDONE: &str = "undone";
/// To each of two objects. The lanes write far less than this before they need the operator again.
const WRITES: u32 = 1000;

/// Takes the snapshot, and then moves the cluster and the operator well past it.
pub(crate) fn snapshot_and_move_on(plane: &Plane) {
    let objects = [node(UNDONE), pod(UNDONE).on(UNDONE).grace_period(0)];
    let [node, pod] = objects.map(|object| path_of(&plane.create(object)));
    plane.snapshot_etcd();
    plane.churn(&[&node, &pod], WRITES);
    plane.drain(UNDONE);
    plane.await_report(UNDONE, "Drained", |report| phase(report) == "Drained");
}

pub(crate) fn is_open_though_undone(report: &Value) -> bool {
    report["status"]["drain"]["node"] == UNDONE && phase(report) != "Ended"
}
