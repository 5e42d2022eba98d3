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

use serde_json::{Value, json};

use crate::harness::api::{condition, name_of};
use crate::harness::chart::RELEASE;
use crate::harness::objects::object;
use crate::harness::plane::Plane;
use crate::harness::reports::{phase, row};
use crate::harness::shortcuts::REPORTS;
use crate::harness::wait::{DEADLINE, until};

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

impl Plane {
    #[track_caller]
    fn await_phase(&self, name: &str, wanted: &str) -> Value {
        self.await_report(name, wanted, |report| phase(report) == wanted)
    }

    #[track_caller]
    fn await_verdict(&self, name: &str, wanted: &str) -> Value {
        self.await_report(name, wanted, |report| report["status"]["verdict"] == wanted)
    }

    /// Waits for the row of the pod whose name starts with `pod` to read `fate/outcome`.
    #[track_caller]
    fn await_row(&self, name: &str, pod: &str, wanted: &str) -> Value {
        self.await_report(name, &format!("{pod}: {wanted}"), |report| {
            row(report, pod).is_some_and(|row| story(row) == wanted)
        })
    }

    /// Waits until the reports are these. A name that ends in `-` stands for a dated one.
    #[track_caller]
    fn await_report_names(&self, wanted: &[&str]) -> Vec<String> {
        let look = || Value::from_iter(self.api().list(REPORTS).iter().map(name_of));
        let names = until(&format!("the reports {wanted:?}"), look, |names| {
            let names = names.as_array().unwrap().iter().filter_map(Value::as_str);
            names
                .map(|name| name.split_inclusive('-').next().unwrap())
                .eq(wanted.iter().copied())
        });
        serde_json::from_value(names).unwrap()
    }

    /// Waits until a condition of a report is `True` or `False`.
    #[track_caller]
    fn await_condition(&self, name: &str, kind: &str, wanted: &str) -> Value {
        self.await_report(name, &format!("{kind}={wanted}"), |report| {
            condition(report, kind) == Some(wanted)
        })
    }

    /// Every version of a report from now on, beginning with a recent one.
    fn watch_report(&self, name: &str) -> Receiver<Value> {
        self.api()
            .watch(&format!("{REPORTS}?fieldSelector=metadata.name={name}"))
    }

    /// The reasons of the operator's Events about an object, in order.
    fn event_reasons(&self, name: &str) -> Vec<Value> {
        let events = self.api().list("/apis/events.k8s.io/v1/events");
        let ours = events.iter().filter(|event| {
            event["reportingController"] == "drainsight.io/controller"
                && event["regarding"]["name"] == name
        });
        ours.map(|event| event["reason"].clone()).collect()
    }

    /// Waits until the reasons of the operator's Events about an object are these, in order.
    #[track_caller]
    fn await_events(&self, name: &str, wanted: &[&str]) {
        let look = || json!(self.event_reasons(name));
        until(
            &format!("the Events {wanted:?} about {name}"),
            look,
            |seen| *seen == json!(wanted),
        );
    }

    /// The operator's requests that change something other than its Lease.
    fn operator_writes(&self) -> Vec<String> {
        let requests = self.operator_requests();
        let writes = requests.iter().filter(|request| {
            !matches!(request["verb"].as_str(), Some("get" | "list" | "watch"))
                && request["objectRef"]["resource"] != "leases"
        });
        writes
            .map(|request| format!("{} {}", request["verb"], request["requestURI"]))
            .collect()
    }

    fn lease_holder(&self) -> Value {
        let path = format!("/apis/coordination.k8s.io/v1/namespaces/{RELEASE}/leases/{RELEASE}");
        self.api().get(&path)["spec"]["holderIdentity"].take()
    }
}

/// `Lost/Gone`, say.
fn story(row: &Value) -> String {
    format!(
        "{}/{}",
        row["fate"].as_str().unwrap(),
        row["outcome"].as_str().unwrap()
    )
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
