//! `show` of a whole roll, from saved records.

mod against_rehearsal;
mod selection;
mod story;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{Finished, Folder, list};

const DAY: i64 = 86_400;

/// That many seconds after 2026-01-31 22:00 UTC.
fn at(second: i64) -> String {
    let time = Timestamp::from_second(1_769_896_800 + second);
    time.unwrap().to_string()
}

/// The record of a node of pool `blue`, which was drained in 10 s and uncordoned at `end`.
#[derive(Clone)]
struct Record {
    report: Value,
    start: i64,
}

fn record(node: &str, start: i64, end: i64) -> Record {
    let drain = json!({
        "node": node, "nodeUid": node, "nodeResourceVersion": (start + 10 * DAY).to_string(),
        "nodeLabels": {"pool": "blue"}, "startedAt": at(start), "firstEvictionAt": at(start + 1),
        "drainedAt": at(start + 10), "phaseSince": at(end), "endedAt": at(end),
        "stalls": [], "outages": [],
    });
    let summary = json!({
        "pods": 0, "stays": 0, "moves": 0, "returns": 0, "stranded": 0, "lost": 0, "finished": 0,
        "leaving": 0, "unknown": 0, "blocked": 0,
    });
    let report = json!({
        "apiVersion": "drainsight.io/v1alpha1", "kind": "DrainReport",
        "metadata": {"name": node}, "spec": {"nodeNames": [node]},
        "status": {"phase": "Ended", "verdict": "Safe", "drain": drain, "summary": summary, "pods": []},
    });
    Record { report, start }.with_pod("web", json!({}))
}

fn finding(reason: &str) -> Value {
    json!([{"reason": reason, "message": format!("The cause is {reason}."), "remedy": ""}])
}

impl Record {
    /// Sets a field of the report, by a path such as `status.phase`.
    fn with(mut self, path: &str, value: impl Into<Value>) -> Self {
        let field = path
            .split('.')
            .fold(&mut self.report, |parent, key| &mut parent[key]);
        *field = value.into();
        self
    }

    fn push(mut self, list: &str, item: Value) -> Self {
        let list = self.report.pointer_mut(list).unwrap();
        list.as_array_mut().unwrap().push(item);
        self
    }

    /// A pod of a Deployment in `shop` that moved, but for the `changes`.
    fn with_pod(self, workload: &str, changes: Value) -> Self {
        let mut pod = json!({
            "namespace": "shop", "name": format!("{workload}-0"), "uid": format!("{workload}{}", self.start),
            "node": self.report["status"]["drain"]["node"], "status": "Running",
            "owners": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": workload}],
            "eviction": "Allowed", "fate": "Moves", "confidence": "Certain", "outcome": "Replaced",
            "evictedAt": at(self.start + 1),
        });
        for (key, value) in changes.as_object().unwrap() {
            pod[key] = value.clone();
        }
        self.push("/status/pods", pod)
    }

    fn losing(self, pod: &str) -> Self {
        let changes = json!({
            "name": pod, "owners": [], "fate": "Lost", "outcome": "Gone", "findings": finding("BarePod"),
        });
        self.with_pod(pod, changes).with("status.verdict", "Lossy")
    }

    /// With an outage that was too short for the operator to see.
    fn blinking(self, workload: &str) -> Self {
        self.with_pod(workload, json!({"findings": finding("NoReadyReplica")}))
    }

    fn with_outage(self, workload: &str, since: i64, until: Option<i64>) -> Self {
        let outage = json!({
            "namespace": "shop", "workload": format!("Deployment/{workload}"),
            "since": at(since), "until": until.map(at),
        });
        self.blinking(workload)
            .push("/status/drain/outages", outage)
    }

    /// Given up after a budget had held the workload's pod for two minutes.
    fn blocked_by(self, workload: &str) -> Self {
        let pod = json!({
            "eviction": "Blocked", "outcome": "Present", "evictedAt": null,
            "findings": finding("BudgetNeverOpens"),
        });
        let stall = json!({
            "since": at(self.start + 1), "until": at(self.start + 121), "pod": format!("shop/{workload}-0"),
            "reason": "BudgetNeverOpens", "message": "Its budget can never open.",
        });
        self.with_pod(workload, pod)
            .push("/status/drain/stalls", stall)
            .with("status.drain.drainedAt", Value::Null)
            .with("status.verdict", "Blocked")
    }

    fn open(self) -> Self {
        self.with("status.phase", "Drained")
            .with("status.drain.endedAt", Value::Null)
    }
}

/// A folder that holds the records as `roll.json`.
fn saved(records: &[Record]) -> Folder {
    let folder = Folder::new();
    let reports = Vec::from_iter(records.iter().map(|record| record.report.clone()));
    folder.write("roll.json", list(&reports).to_string());
    folder
}

fn show(folder: &Folder, words: &str) -> Finished {
    folder.run(&format!("show -f roll.json {words}"))
}

fn answer(folder: &Folder, words: &str) -> Value {
    show(folder, &format!("{words} -o json")).json()
}

/// These fields of each item of a list.
fn fields(list: &Value, keys: &[&str]) -> Value {
    let own = |item: &Value| Value::from_iter(keys.iter().map(|key| item[key].clone()));
    list.as_array().unwrap().iter().map(own).collect()
}

#[track_caller]
fn assert_says(shown: &Finished, phrases: &[&str]) {
    let text = Vec::from_iter(shown.stdout.split_whitespace()).join(" ");
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in {shown:?}");
    }
}
