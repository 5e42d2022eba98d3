//! The operator, holding only the chart's ServiceAccount token.

mod cordon;
mod dependents;
mod drainers;
mod etcd_restore;
mod faults;
mod gates;
mod harm;
mod jobs;
mod karpenter;
mod limits;
mod names;
mod node_loss;
mod policies;
mod previews;
mod record;
mod replacements;
mod replicas;
mod rescue;
mod rescue_cleanup;
mod startup;
mod stuck;

use std::sync::mpsc::Receiver;

use harness::objects::object;
use harness::observing::story;
use harness::plane::Plane;
use harness::wait::DEADLINE;
use serde_json::Value;

/// A whole control plane with the chart and the nodes `a`, `b` and `c`.
fn cluster(values: &[&str]) -> Plane {
    furnish(Plane::start(), values)
}

/// The same, where nothing reacts to what is stored.
fn api_server(values: &[&str]) -> Plane {
    let plane = furnish(Plane::start_api_only(), values);
    plane.create(object("v1", "ServiceAccount", "default").namespace("default"));
    plane
}

fn furnish(plane: Plane, values: &[&str]) -> Plane {
    plane.install_chart(values);
    plane.add_nodes(&["a", "b", "c"]);
    plane
}

#[track_caller]
fn assert_mentions(text: &Value, wanted: &str) {
    assert!(
        text.to_string().contains(wanted),
        "{text:#} does not mention {wanted}"
    );
}

/// The versions that a watch delivers, up to and including `last`.
#[track_caller]
fn versions_until(watch: &Receiver<Value>, last: &Value) -> Vec<Value> {
    let mut versions = Vec::new();
    loop {
        let version = watch.recv_timeout(DEADLINE).expect("another version");
        let is_last = version["metadata"]["resourceVersion"] == last["metadata"]["resourceVersion"];
        versions.push(version);
        if is_last {
            return versions;
        }
    }
}
