//! A case's cluster, on a control plane of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use harness::api::{condition, name_of};
use harness::objects::{Object, node};
use harness::plane::Plane;
use harness::process::Run;
use harness::recording::{Observed, Rows};
use harness::wait::eventually;
use serde_json::{Value, json};

use crate::case::Case;
use crate::pod::{self, each, text};
use crate::watcher::Watcher;

/// Time for a controller or the scheduler to react to a change.
pub(crate) const REACTION: Duration = Duration::from_secs(2);
/// Longer than kubectl's 5 s between evictions, and the scheduler's longest backoff of 10 s.
const RETRY: Duration = Duration::from_secs(12);
/// A Job waits this long to replace a failed pod, and twice as long after each further failure.
const JOB_BACKOFF: Duration = Duration::from_secs(10);
const LONGEST_JOB_BACKOFF: Duration = Duration::from_secs(600);
/// A cluster whose pods are still changing after this long never comes to rest.
const RESTLESS: Duration = Duration::from_secs(900);
/// How long a replacement takes to turn Ready.
const STARTUP: Duration = Duration::from_secs(2);

/// The kinds that can exist although no manifest has them.
const MADE_BY_KUBERNETES: &str = "namespaces,pods,replicasets,jobs,persistentvolumeclaims,\
    volumeattachments,priorityclasses,services,serviceaccounts";

pub(crate) struct Stage<'c> {
    pub(crate) case: &'c Case,
    pub(crate) watcher: Watcher,
    pub(crate) plane: Plane,
    has_scheduler: bool,
    /// The nodes that `place` names and that have no pod yet.
    to_place: BTreeMap<String, Vec<String>>,
    placed_at_start: BTreeMap<String, usize>,
}

impl<'c> Stage<'c> {
    pub(crate) fn build(case: &'c Case) -> Self {
        let plane = Plane::start_api_only();
        plane.start_controllers();
        plane.start_kubelets();
        let mut stage = Self {
            case,
            watcher: Watcher::start(plane.api()),
            plane,
            has_scheduler: false,
            to_place: case.place.clone(),
            placed_at_start: BTreeMap::new(),
        };
        if case.place.is_empty() {
            stage.start_scheduler();
        }
        stage.apply_manifests();
        stage.to_place.retain(|_, nodes| !nodes.is_empty());
        let unplaced = &stage.to_place;
        assert!(unplaced.is_empty(), "`place` found no pod for {unplaced:?}");
        if !stage.has_scheduler {
            stage.start_scheduler();
            stage.settle(REACTION);
        }
        stage.set_states();
        // A pod that is still Pending must be so for a reason, and not be waiting out a backoff.
        let is_pending = |pod: &Value| pod::is_active(pod) && pod::node(pod).is_none();
        let some_pending = stage.pods().iter().any(is_pending);
        stage.settle(if some_pending { RETRY } else { REACTION });
        stage.watcher.begin();
        stage.placed_at_start = stage.placed();
        stage.plane.kubelets().set_start_delay(STARTUP);
        stage
    }

    fn start_scheduler(&mut self) {
        self.plane.start_default_scheduler();
        self.has_scheduler = true;
    }

    /// In order. The pods settle before and after each run of workloads, so that a quota which is
    /// listed after a workload comes after its pods too. An object's second manifest is a patch.
    fn apply_manifests(&mut self) {
        let mut seen = BTreeSet::new();
        let makes_pods = |manifest: &Value| {
            let spec = &manifest["spec"];
            spec["containers"].is_array() || spec["template"].is_object()
        };
        let manifests = &self.case.manifests;
        for run in manifests.chunk_by(|a, b| makes_pods(a) == makes_pods(b)) {
            let (patches, new): (Vec<_>, Vec<_>) = run.iter().partition(|manifest| {
                let kind = text(&manifest["kind"]);
                !seen.insert((kind, pod::namespace(manifest), name_of(manifest)))
            });
            self.create(&new);
            for patch in patches.into_iter().map(Value::to_string) {
                let arguments = ["patch", "--type=merge", "-f", "-", "-p", &patch];
                let mut kubectl = self.plane.kubectl_command(&arguments);
                kubectl.input(&patch).succeed();
            }
            self.settle(REACTION / 2);
            while self.place_pods() {
                self.settle(REACTION / 2);
            }
        }
    }

    fn create(&self, manifests: &[&Value]) {
        if manifests.is_empty() {
            return;
        }
        // A Node needs only a name. The rest is what a kubelet would register.
        let completed = |&manifest: &&Value| match text(&manifest["kind"]) {
            "Node" => node(name_of(manifest)).with(manifest.clone()),
            _ => Object(manifest.clone()),
        };
        let items: Value = manifests.iter().map(completed).collect();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        let mut kubectl = self.plane.kubectl_command(&["create", "-f", "-"]);
        kubectl.input(&list.to_string()).succeed();
        let api = self.plane.api();
        for namespace in manifests.iter().filter(|m| m["kind"] == "Namespace") {
            let name = name_of(namespace);
            let path = format!("/api/v1/namespaces/{name}/serviceaccounts/default");
            eventually("a default ServiceAccount", || api.try_get(&path));
        }
        eventually("each quota's usage to be counted", || {
            let mut quotas = api.list("/api/v1/resourcequotas").into_iter();
            let uncounted = quotas.find(|quota| quota["status"]["used"].is_null());
            uncounted.map_or(Ok(()), Err)
        });
    }

    /// Returns whether there was a pod to place.
    fn place_pods(&mut self) -> bool {
        let mut placed_any = false;
        for pod in self.pods().iter().filter(|pod| pod::node(pod).is_none()) {
            let nodes = self.to_place.get_mut(&pod::workload(pod));
            if let Some(nodes) = nodes.filter(|nodes| !nodes.is_empty()) {
                let target = json!({"name": nodes.remove(0)});
                let binding = json!({"metadata": {"name": name_of(pod)}, "target": target});
                (self.plane.api()).post(&(pod::path(pod) + "/binding"), &binding);
                placed_any = true;
            }
        }
        placed_any
    }

    /// Pods are taken in order of their node's name.
    fn set_states(&self) {
        let mut pods = self.pods();
        pods.retain(|pod| pod::is_active(pod) && pod::node(pod).is_some());
        pods.sort_by(|a, b| pod::node(a).cmp(&pod::node(b)));
        for (workload, states) in &self.case.states {
            let own = pods.iter().filter(|pod| pod::workload(pod) == *workload);
            if own.clone().count() < states.len() {
                eprintln!("{workload} has fewer running pods than `states`");
            }
            for (pod, &state) in own.zip(states) {
                (self.plane).set_pod_state(pod::namespace(pod), name_of(pod), state);
            }
        }
    }

    pub(crate) fn pods(&self) -> Vec<Value> {
        self.plane.api().list("/api/v1/pods")
    }

    /// What `kubectl get -A -o json` gives for every kind that there is something of.
    pub(crate) fn dump(&self) -> Vec<Value> {
        let resource = |manifest: &Value| {
            let group = text(&manifest["apiVersion"]).split_once('/');
            let group = group.map_or("", |(group, _)| group);
            format!("{}.{group}", text(&manifest["kind"]))
        };
        let written: BTreeSet<_> = self.case.manifests.iter().map(resource).collect();
        let kinds = Vec::from_iter(written).join(",") + "," + MADE_BY_KUBERNETES;
        let list = self.plane.kubectl(&["get", &kinds, "-A", "-o", "json"]);
        let list: Value = serde_json::from_str(&list).expect("JSON");
        // A kind may be named in both ways.
        let mut seen = BTreeSet::new();
        let items = each(&list["items"]).filter(|item| seen.insert(pod::uid(item)));
        items.cloned().collect()
    }

    /// Waits until no pod has changed for that long.
    pub(crate) fn settle(&mut self, quiet: Duration) {
        self.settle_for(|_| quiet);
    }

    /// Waits until nothing more is going to happen. `is_evicting` says whether kubectl still tries.
    pub(crate) fn await_rest(&mut self, mut is_evicting: impl FnMut() -> bool) {
        self.settle_for(|stage| {
            let placed = stage.placed();
            let is_short = |(workload, count)| placed.get(workload) < Some(count);
            match is_evicting() || stage.placed_at_start.iter().any(is_short) {
                true => RETRY + stage.job_backoff(),
                false => STARTUP + REACTION,
            }
        });
    }

    fn settle_for(&mut self, mut quiet: impl FnMut(&Self) -> Duration) {
        let started = Instant::now();
        self.watcher.expect_changes();
        while self.watcher.catch_up() < quiet(self) || self.awaits_first_answer() {
            assert!(started.elapsed() < RESTLESS, "the pods never come to rest");
        }
    }

    /// Whether the scheduler or a kubelet has yet to look at some pod, as on a busy machine.
    fn awaits_first_answer(&self) -> bool {
        let mut pods = self.pods().into_iter().filter(pod::is_active);
        pods.any(|pod| match pod::node(&pod) {
            Some(node) => {
                condition(&pod, "Ready").is_none() && !self.plane.kubelets().is_dead(node)
            }
            None => {
                self.has_scheduler
                    && pod["spec"]["schedulerName"] == "default-scheduler"
                    && condition(&pod, "PodScheduled").is_none()
            }
        })
    }

    /// How many pods each controller has on a node.
    fn placed(&self) -> BTreeMap<String, usize> {
        self.watcher.count(|pod| {
            pod::is_active(pod) && pod::node(pod).is_some() && pod::controller(pod).is_some()
        })
    }

    /// The longest that a Job which lacks a pod may be holding it back.
    fn job_backoff(&self) -> Duration {
        let failures = self.watcher.count(|pod| !pod::is_active(pod));
        let backoff = |job: &Value| {
            let active = job["status"]["active"].as_u64().unwrap_or_default();
            let lacks_a_pod = Some(active) < job["spec"]["parallelism"].as_u64();
            let failures = *failures.get(&format!("Job/{}", pod::full_name(job)))? as u32;
            let backoff = JOB_BACKOFF * 2_u32.saturating_pow(failures - 1);
            (lacks_a_pod && !has_ended(job)).then_some(backoff.min(LONGEST_JOB_BACKOFF))
        };
        let jobs = self.plane.api().list("/apis/batch/v1/jobs");
        jobs.iter().filter_map(backoff).max().unwrap_or_default()
    }

    /// The recording, with any harm that the watcher saw and the rows do not show.
    pub(crate) fn observed(&self, flags: &[&str], rows: Rows) -> Observed {
        let mut observed = Observed {
            about: self.case.about.clone(),
            nodes: self.case.nodes.clone(),
            flags: flags.iter().map(ToString::to_string).collect(),
            harm: None,
            seconds: None,
            rows,
        };
        if !observed.did_harm() {
            let Watcher {
                outages, preempted, ..
            } = &self.watcher;
            let outage = outages.first().map(|w| format!("{w} had no Ready pod"));
            observed.harm = outage.or(preempted.first().map(|p| format!("{p} was preempted")));
        }
        observed
    }
}

/// Whether a Job makes no more pods.
pub(crate) fn has_ended(job: &Value) -> bool {
    let ends = ["FailureTarget", "Failed", "SuccessCriteriaMet", "Complete"];
    ends.iter().any(|end| condition(job, end) == Some("True"))
}
