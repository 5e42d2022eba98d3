//! One drain: a random set of workloads, the real `kubectl drain`, and the truth about it.

use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use http::Method;
use serde_json::{Value, json};

use crate::audit::drain_version;
use crate::harness::api::{collection_of, condition, path_of};
use crate::harness::objects::{
    Object, budget, daemon_set, deployment, namespace, node, pod, stateful_set,
};
use crate::harness::plane::Plane;
use crate::harness::process::Run;
use crate::harness::reports::{phase, rows};
use crate::harness::shortcuts::REPORTS;
use crate::harness::wait::eventually;

/// A node that is drained again and again, with a spare node and a namespace of its own.
pub(crate) struct Lane<'a> {
    plane: &'a Plane,
    name: String,
}

pub(crate) struct Drain {
    pub(crate) node: String,
    /// The node's resourceVersions between which this drain was cordoned.
    pub(crate) versions: std::ops::Range<u64>,
    /// Each pod's name and node before the cordon.
    pub(crate) pods: Value,
    pub(crate) evicted: Vec<Evicted>,
    /// Whether no pod was lost or stranded, and no workload was left without a Ready replica.
    pub(crate) was_safe: bool,
    /// The report once it had converged, before the uncordon.
    pub(crate) report: Value,
}

impl Drain {
    pub(crate) fn has_evicted(&self, row: &Value) -> bool {
        self.evicted.iter().any(|pod| pod.uid == row["uid"])
    }
}

pub(crate) struct Evicted {
    pub(crate) uid: Value,
    pub(crate) fate: &'static str,
}

fn version(object: &Value) -> u64 {
    let text = object["metadata"]["resourceVersion"]
        .as_str()
        .expect("a version");
    text.parse().expect("a number")
}

impl<'a> Lane<'a> {
    pub(crate) fn new(plane: &'a Plane, number: u64) -> Self {
        let lane = Self {
            plane,
            name: format!("lane{number}"),
        };
        plane.create(namespace(&lane.name));
        for name in [lane.name.clone(), format!("spare{number}")] {
            plane.create(node(&name).label("lane", &lane.name));
        }
        plane.create(lane.confine(daemon_set("logs")));
        plane.await_ready_pods(&lane.name, "", 2);
        lane
    }

    fn confine(&self, workload: Object) -> Object {
        workload
            .namespace(&self.name)
            .pod_spec(json!({"nodeSelector": {"lane": self.name}}))
    }

    /// Rides out an API server that is away. A repeat may find its work already done.
    fn call(&self, method: Method, path: &str, body: &Value) -> Value {
        eventually(path, || {
            match self.plane.api().call(method.clone(), path, body) {
                Err(refusal) if matches!(refusal.code, Some(404 | 409)) => Ok(Value::Null),
                other => other,
            }
        })
    }

    /// All but the DaemonSet's.
    fn pods(&self) -> Vec<Value> {
        let path = format!(
            "/api/v1/namespaces/{}/pods?labelSelector=app!=logs",
            self.name
        );
        let mut list = self.call(Method::GET, &path, &Value::Null);
        serde_json::from_value(list["items"].take()).unwrap_or_default()
    }

    fn await_pods(&self, count: usize) -> Vec<Value> {
        eventually(&format!("{count} Ready pods in {}", self.name), || {
            let pods = self.pods();
            let ready = pods
                .iter()
                .all(|pod| condition(pod, "Ready") == Some("True"));
            if ready && pods.len() == count {
                Ok(pods)
            } else {
                Err(json!(pods))
            }
        })
    }

    fn run_kubectl(&self, by_eviction: bool) {
        let plain = format!("--disable-eviction={}", !by_eviction);
        let flags = ["--force", "--ignore-daemonsets", "--timeout=1m", &plain];
        eventually("kubectl drain", || {
            let run = self
                .plane
                .kubectl_command(&["drain", &self.name])
                .args(flags)
                .finish();
            (run.code == Some(0)).then_some(()).ok_or(run.stderr)
        });
    }

    /// The report of the drain that began after a version, or the pods that are on the node again.
    fn await_convergence(&self, after: u64, wanted: usize) -> Result<Value, Vec<Value>> {
        let (path, started) = (format!("{REPORTS}/{}", self.name), Instant::now());
        eventually("the report to converge", || {
            sleep(Duration::from_millis(100));
            let (here, elsewhere): (Vec<_>, Vec<_>) = self
                .pods()
                .into_iter()
                .partition(|pod| pod["spec"]["nodeName"] == self.name);
            if !here.is_empty() {
                return Ok(Err(here));
            }
            let ready = elsewhere
                .iter()
                .filter(|pod| condition(pod, "Ready") == Some("True"));
            let missing = wanted.saturating_sub(ready.count());
            let report = self.call(Method::GET, &path, &Value::Null);
            let awaited = rows(&report)
                .iter()
                .filter(|row| row["outcome"] == "AwaitingReplacement");
            let pinned = |row: &Value| {
                row["name"]
                    .as_str()
                    .is_some_and(|name| name.starts_with("pinned"))
            };
            // After an API server restart a ReplicaSet can take five minutes to replace a pod. A
            // report that awaits no more pods than are really missing has converged.
            let is_settled = awaited.clone().all(pinned)
                || started.elapsed() > Duration::from_secs(30) && awaited.count() <= missing;
            let holds = |kind| condition(&report, kind) == Some("True");
            match drain_version(&report) > after
                && holds("Drained")
                && holds("Current")
                && is_settled
            {
                true => Ok(Ok(report)),
                false => Err(report),
            }
        })
    }

    /// The objects, and how many pods they make.
    fn workloads(&self, number: u64, rng: &mut Rng) -> (Vec<Object>, usize) {
        let (here, name) = (&self.name, |kind: &str| format!("{kind}-{number}"));
        let (web, replicas) = (name("web"), rng.u32(2..=3));
        let mut objects = match rng.u8(..5) {
            0 => vec![
                self.confine(deployment(&web, replicas)).on(here),
                budget(&web, replicas - 1).namespace(here),
            ],
            _ => vec![self.confine(deployment(&web, replicas))],
        };
        let grace = rng.choice([0, 0, 30]).expect("a choice");
        let extras = [
            (
                35,
                pod(&name("bare"))
                    .namespace(here)
                    .on(here)
                    .grace_period(grace),
            ),
            (15, self.confine(stateful_set(&name("db"), 1)).on(here)),
            (
                15,
                self.confine(deployment(&name("pinned"), 1)).only_on(here),
            ),
        ];
        let extras: Vec<_> = extras
            .into_iter()
            .filter(|(percent, _)| rng.u8(..100) < *percent)
            .collect();
        let pods = replicas as usize + extras.len();
        objects.extend(extras.into_iter().map(|(_, object)| object));
        (objects, pods)
    }

    pub(crate) fn drain(&self, number: u64, seed: u64) -> Drain {
        let mut rng = Rng::with_seed(seed << 32 | number);
        let (objects, count) = self.workloads(number, &mut rng);
        for Object(object) in &objects {
            self.call(Method::POST, &collection_of(object), object);
        }
        let pods = self.await_pods(count);
        let paced = objects
            .iter()
            .any(|object| object.0["kind"] == "PodDisruptionBudget");
        // The forecast is of a drain that respects budgets.
        let by_eviction = rng.u8(..4) > 0 || paced;
        let (mut evicted, was_safe) = truth(&pods, &self.name, paced);

        let node = format!("/api/v1/nodes/{}", self.name);
        let set_cordon = |value: Value| {
            self.call(
                Method::PATCH,
                &node,
                &json!({"spec": {"unschedulable": value}}),
            )
        };
        let before = version(&self.call(Method::GET, &node, &Value::Null));
        if rng.u8(..4) == 0 {
            set_cordon(true.into());
            sleep(Duration::from_millis(rng.u64(..1500)));
        }
        let replaceable = count - evicted.iter().filter(|pod| pod.fate == "Lost").count();
        let report = loop {
            self.run_kubectl(by_eviction);
            match self.await_convergence(before, replaceable) {
                Ok(report) => break report,
                // After an API server restart, a scheduler that has missed the cordon puts pods back.
                Err(strays) => evicted.extend(truth(&strays, &self.name, paced).0),
            }
        };
        let after = version(&set_cordon(Value::Null));
        // Half the time, the next drain begins before this one's end is on record.
        if rng.bool() {
            self.plane
                .await_report(&self.name, "Ended", |report| phase(report) == "Ended");
        }
        for Object(object) in &objects {
            self.call(
                Method::DELETE,
                &path_of(object),
                &json!({"propagationPolicy": "Background"}),
            );
        }
        self.await_pods(0);
        Drain {
            node: self.name.clone(),
            versions: before + 1..after,
            pods: pods
                .iter()
                .map(|pod| json!([pod["metadata"]["name"], pod["spec"]["nodeName"]]))
                .collect(),
            evicted,
            was_safe,
            report,
        }
    }
}

/// What a drain does to these pods follows from how they were made, with no forecast.
fn truth(pods: &[Value], node: &str, paced: bool) -> (Vec<Evicted>, bool) {
    let kind = |pod: &Value| {
        pod["metadata"]["labels"]["app"]
            .as_str()?
            .split('-')
            .next()
            .map(str::to_owned)
    };
    let (leaving, staying): (Vec<_>, Vec<_>) =
        pods.iter().partition(|pod| pod["spec"]["nodeName"] == node);
    let is_web = |pod: &&Value| kind(pod).as_deref() == Some("web");
    let was_safe = leaving.iter().all(is_web) && (paced || staying.iter().any(is_web));
    let evicted = leaving.iter().map(|pod| Evicted {
        uid: pod["metadata"]["uid"].clone(),
        fate: match kind(pod).as_deref() {
            Some("bare") => "Lost",
            Some("pinned") => "Stranded",
            _ => "Moves",
        },
    });
    (evicted.collect(), was_safe)
}
