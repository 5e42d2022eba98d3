//! Builds a saved cluster, as controllers and kubelets would have left it, and forecasts from it.

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Output, Stdio},
};

use drainsight::api::{
    Confidence, DrainReport, DrainReportStatus, Eviction, Fate, PodReport, Reason,
};
use harness::objects::{Object, node, object};
use serde_json::{Value, json};

#[derive(Clone, Default)]
pub(crate) struct Dump {
    pub(crate) items: Vec<Value>,
    /// A kind that the user may not list. The dump is then a snapshot, which can say so.
    pub(crate) forbidden: Option<&'static str>,
    /// `--complete` is left out, so a kind with no object is not known to be empty.
    pub(crate) is_partial: bool,
}

impl Dump {
    pub(crate) fn with_nodes(names: &[&str]) -> Self {
        let mut dump = Self::default();
        for name in names {
            dump.add(node(name));
        }
        dump
    }

    /// One of `incidents/`, which a model built after a publicly reported incident.
    pub(crate) fn of_incident(name: &str) -> Self {
        let root = env!("CARGO_MANIFEST_DIR");
        Self::read(Path::new(&format!(
            "{root}/tests/forecast/incidents/{name}.json"
        )))
    }

    pub(crate) fn read(path: &Path) -> Self {
        let mut list: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
        Self {
            items: serde_json::from_value(list["items"].take()).unwrap(),
            ..Self::default()
        }
    }

    /// Gives the object a UID, and a pod with no status that of a Ready one.
    pub(crate) fn add(&mut self, Object(mut stored): Object) -> Value {
        // After a removal, the number of items may be that of a UID which is in use.
        let mut uids = (self.items.len()..).map(|number| json!(format!("uid-{number}")));
        let is_free = |uid: &Value| self.items.iter().all(|it| it["metadata"]["uid"] != *uid);
        stored["metadata"]["uid"] = uids.find(is_free).unwrap();
        if stored["kind"] == "Pod" && stored["status"].is_null() {
            stored["status"] =
                json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        }
        self.items.push(stored.clone());
        stored
    }

    /// Adds a workload and its pods, `NAME-0` on the first node and so on. Returns their controller.
    pub(crate) fn run(&mut self, workload: Object, nodes: &[&str]) -> Value {
        let mut owner = self.add(workload);
        let name = owner["metadata"]["name"].as_str().unwrap().to_owned();
        if owner["kind"] == "Deployment" {
            let set = Object(owner.clone())
                .with(json!({"kind": "ReplicaSet", "metadata": {"name": format!("{name}-set")}}));
            owner = self.add(set.owned_by(&owner));
        }
        for (number, node) in nodes.iter().enumerate() {
            let pod = object("v1", "Pod", &format!("{name}-{number}"))
                .namespace(owner["metadata"]["namespace"].as_str().unwrap());
            self.add(
                pod.with(owner["spec"]["template"].clone())
                    .owned_by(&owner)
                    .on(node),
            );
        }
        owner
    }

    /// Merges fields into an object that was added before.
    pub(crate) fn edit(&mut self, kind: &str, name: &str, fields: Value) {
        let item = self
            .items
            .iter_mut()
            .find(|item| item["kind"] == kind && item["metadata"]["name"] == name)
            .unwrap();
        *item = Object(item.take()).with(fields).0;
    }

    pub(crate) fn remove(&mut self, kind: &str, name: &str) {
        self.items
            .retain(|item| item["kind"] != kind || item["metadata"]["name"] != name);
    }

    fn to_json(&self) -> Value {
        let Some(kind) = self.forbidden else {
            return json!({"apiVersion": "v1", "kind": "List", "items": self.items});
        };
        let mut collected = json!({"Pod": {"state": "Complete"}});
        for item in &self.items {
            collected[item["kind"].as_str().unwrap()] = json!({"state": "Complete"});
        }
        collected[kind] = json!({"state": "Forbidden", "why": "Listing them is forbidden."});
        json!({
            "apiVersion": "drainsight.io/v1alpha1",
            "kind": "ClusterSnapshot",
            "formatVersion": 1,
            "takenAt": "2026-01-01T00:00:00Z",
            "collected": collected,
            "items": Vec::from_iter(self.items.iter().filter(|item| item["kind"] != kind)),
        })
    }

    pub(crate) fn command(&self, args: &[&str]) -> Output {
        self.piped_to(&[args, &["-o", "json"]].concat())
    }

    /// The default output, on one line.
    pub(crate) fn text(&self, args: &[&str]) -> String {
        let text = String::from_utf8(self.piped_to(args).stdout).unwrap();
        Vec::from_iter(text.split_whitespace()).join(" ")
    }

    pub(crate) fn snapshot(&self) -> Value {
        serde_json::from_slice(&self.piped_to(&["snapshot"]).stdout).unwrap()
    }

    fn piped_to(&self, args: &[&str]) -> Output {
        let mut args = args.to_vec();
        args.extend((!self.is_partial && args[0] != "owners").then_some("--complete"));
        run_on(&self.to_json().to_string(), &args)
    }

    pub(crate) fn json(&self, args: &[&str]) -> Value {
        let output = self.command(args);
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// One status a node. `args` are the nodes, and any flags.
    pub(crate) fn forecasts(&self, args: &[&str]) -> Vec<DrainReportStatus> {
        let mut list = self.json(&[&["forecast"], args].concat());
        let reports: Vec<DrainReport> = serde_json::from_value(list["items"].take()).unwrap();
        reports
            .into_iter()
            .map(|report| report.status.unwrap())
            .collect()
    }

    /// The forecast for node `a`.
    pub(crate) fn forecast(&self) -> DrainReportStatus {
        self.forecasts(&["a"]).remove(0)
    }

    /// The verdict for node `a`, which must be the same from a snapshot.
    #[track_caller]
    pub(crate) fn verdict(&self) -> drainsight::api::Verdict {
        let output = run_on(
            &self.snapshot().to_string(),
            &["forecast", "a", "-o", "json"],
        );
        let stored: Value = serde_json::from_slice(&output.stdout).unwrap();
        let verdict = self.forecast().verdict;
        assert_eq!(stored["items"][0]["status"]["verdict"], json!(verdict));
        verdict
    }

    pub(crate) fn row(&self, pod: &str) -> Row {
        Row::of(&self.forecast(), pod)
    }
}

/// Runs the program with this text as its saved cluster.
pub(crate) fn run_on(input: &str, args: &[&str]) -> Output {
    let mut child = Command::new(env!("CARGO_BIN_EXE_drainsight"))
        .args(args)
        .args(["-f", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // A program that refuses its arguments never reads, and its output says so.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    child.wait_with_output().unwrap()
}

#[derive(Debug)]
pub(crate) struct Row(pub(crate) PodReport);

impl Row {
    pub(crate) fn of(status: &DrainReportStatus, pod: &str) -> Self {
        Self(
            status
                .pods
                .iter()
                .find(|row| row.name == pod)
                .unwrap_or_else(|| panic!("no {pod} in {status:#?}"))
                .clone(),
        )
    }

    #[track_caller]
    pub(crate) fn is(self, eviction: Eviction, fate: Fate, confidence: Confidence) -> Self {
        assert_eq!(
            (self.0.eviction, self.0.fate, self.0.confidence),
            (eviction, fate, confidence),
            "{self:#?}"
        );
        self
    }

    #[track_caller]
    pub(crate) fn says(self, reason: Reason, words: &str) -> Self {
        let said = self
            .0
            .findings
            .iter()
            .any(|finding| finding.reason == reason && finding.message.contains(words));
        assert!(said, "no {reason} with {words:?} in {self:#?}");
        self
    }

    pub(crate) fn has(&self, reason: Reason) -> bool {
        self.0.findings.iter().any(|each| each.reason == reason)
    }

    /// The chain as `Kind/name`, nearest first.
    #[track_caller]
    pub(crate) fn lacks(self, reason: Reason) -> Self {
        let mut findings = self.0.findings.iter();
        assert!(findings.all(|each| each.reason != reason), "{self:#?}");
        self
    }

    pub(crate) fn owners(&self) -> Vec<String> {
        self.0
            .owners
            .iter()
            .map(|owner| format!("{}/{}", owner.kind, owner.name))
            .collect()
    }
}

/// An owner that is not in the dump, as a custom resource never is.
pub(crate) fn foreign(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "uid": format!("uid-{name}")}})
}

/// The fields of a pod that is terminating, and not overdue.
pub(crate) fn just_deleted() -> Value {
    json!({"metadata": {"deletionTimestamp": format!("{:.0}", jiff::Timestamp::now())}})
}
