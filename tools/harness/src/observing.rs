//! Waiting for what the operator writes, and looking at it.

use std::sync::mpsc::Receiver;

use serde_json::{Value, json};

use crate::api::{condition, name_of};
use crate::chart::RELEASE;
use crate::plane::Plane;
use crate::reports::{phase, row};
use crate::shortcuts::REPORTS;
use crate::wait::until;

impl Plane {
    #[track_caller]
    pub fn await_phase(&self, name: &str, wanted: &str) -> Value {
        self.await_report(name, wanted, |report| phase(report) == wanted)
    }

    #[track_caller]
    pub fn await_verdict(&self, name: &str, wanted: &str) -> Value {
        self.await_report(name, wanted, |report| report["status"]["verdict"] == wanted)
    }

    /// Waits for the row of the pod whose name starts with `pod` to read `fate/outcome`.
    #[track_caller]
    pub fn await_row(&self, name: &str, pod: &str, wanted: &str) -> Value {
        self.await_report(name, &format!("{pod}: {wanted}"), |report| {
            row(report, pod).is_some_and(|row| story(row) == wanted)
        })
    }

    /// Waits until the reports are these. A name that ends in `-` stands for a dated one.
    #[track_caller]
    pub fn await_report_names(&self, wanted: &[&str]) -> Vec<String> {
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
    pub fn await_condition(&self, name: &str, kind: &str, wanted: &str) -> Value {
        self.await_report(name, &format!("{kind}={wanted}"), |report| {
            condition(report, kind) == Some(wanted)
        })
    }

    /// Every version of a report from now on, beginning with a recent one.
    pub fn watch_report(&self, name: &str) -> Receiver<Value> {
        self.api()
            .watch(&format!("{REPORTS}?fieldSelector=metadata.name={name}"))
    }

    /// The reasons of the operator's Events about an object, in order.
    pub fn event_reasons(&self, name: &str) -> Vec<Value> {
        let events = self.api().list("/apis/events.k8s.io/v1/events");
        let ours = events.iter().filter(|event| {
            event["reportingController"] == "drainsight.io/controller"
                && event["regarding"]["name"] == name
        });
        ours.map(|event| event["reason"].clone()).collect()
    }

    /// Waits until the reasons of the operator's Events about an object are these, in order.
    #[track_caller]
    pub fn await_events(&self, name: &str, wanted: &[&str]) {
        let look = || json!(self.event_reasons(name));
        until(
            &format!("the Events {wanted:?} about {name}"),
            look,
            |seen| *seen == json!(wanted),
        );
    }

    /// The operator's requests that change something other than its Lease.
    pub fn operator_writes(&self) -> Vec<String> {
        let requests = self.operator_requests();
        let writes = requests.iter().filter(|request| {
            !matches!(request["verb"].as_str(), Some("get" | "list" | "watch"))
                && request["objectRef"]["resource"] != "leases"
        });
        writes
            .map(|request| format!("{} {}", request["verb"], request["requestURI"]))
            .collect()
    }

    pub fn lease_holder(&self) -> Value {
        let path = format!("/apis/coordination.k8s.io/v1/namespaces/{RELEASE}/leases/{RELEASE}");
        self.api().get(&path)["spec"]["holderIdentity"].take()
    }
}

/// `Lost/Gone`, say.
pub fn story(row: &Value) -> String {
    format!(
        "{}/{}",
        row["fate"].as_str().unwrap(),
        row["outcome"].as_str().unwrap()
    )
}
