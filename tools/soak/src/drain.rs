//! One drain: a random set of workloads, and the real `kubectl drain`.

use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use harness::api::{collection_of, condition, path_of};
use harness::objects::{
    Object, budget, daemon_set, deployment, namespace, node, pod, preview, stateful_set,
};
use harness::plane::Plane;
use harness::process::Run;
use harness::reports::{phase, rows};
use harness::shortcuts::REPORTS;
use harness::wait::eventually;
use http::Method;
use serde_json::{Value, json};

use crate::audit::drain_version;
use crate::previews;
use crate::truth::{Drain, Evicted, kind_of, truth};
use crate::twists::Twist;

/// A node that is drained again and again, with a spare node and a namespace of its own.
pub(crate) struct Lane<'a> {
    plane: &'a Plane,
    pub(crate) name: String,
    pub(crate) spare: String,
}

/// How a drain ends. A Node that is deleted is followed by a new one of the same name.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Uncordon,
    /// The Node is deleted once it is drained, and the new one comes at once.
    Replaced,
    /// The Node is deleted with all its pods, which the pod collector removes a minute later.
    DeletedCordoned,
    /// The same, after the web pods were evicted.
    DeletedMidDrain,
}

impl Ending {
    /// By a drain's place in its half of the run. The slow ones come early, so that the other
    /// lanes are not left waiting for them.
    pub(crate) fn at(place: u64) -> Self {
        match place {
            1 | 7 => Self::DeletedCordoned,
            4 => Self::DeletedMidDrain,
            _ if place % 10 == 2 => Self::Replaced,
            _ => Self::Uncordon,
        }
    }
}

pub(crate) fn version(object: &Value) -> u64 {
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
            spare: format!("spare{number}"),
        };
        plane.create(namespace(&lane.name));
        for name in [&lane.name, &lane.spare] {
            plane.create(node(name).label("lane", &lane.name));
        }
        plane.create(preview(&previews::name(&lane.name), &[&lane.name]));
        plane.create(lane.confine(daemon_set("logs")));
        plane.await_ready_pods(&lane.name, "", 2);
        lane
    }

    pub(crate) fn confine(&self, workload: Object) -> Object {
        workload
            .namespace(&self.name)
            .pod_spec(json!({"nodeSelector": {"lane": self.name}}))
    }

    /// Rides out an API server that is away. A repeat may find its work already done.
    pub(crate) fn call(&self, method: Method, path: &str, body: &Value) -> Value {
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

    fn run_kubectl(&self, by_eviction: bool, selector: &str) {
        // If its own cordon fails, kubectl goes on, and nothing tells its deletions from anybody's.
        if !by_eviction {
            let cordon = json!({"spec": {"unschedulable": true}});
            self.call(Method::PATCH, &self.node_path(), &cordon);
        }
        let plain = format!("--disable-eviction={}", !by_eviction);
        let flags = ["--force", "--ignore-daemonsets", "--timeout=1m", &plain];
        eventually("kubectl drain", || {
            let run = self
                .plane
                .kubectl_command(&["drain", &self.name])
                .args(flags)
                .arg(format!("--pod-selector={selector}"))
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
            // On an empty node, the record of a flap is Drained before the cordon has been seen.
            match drain_version(&report) > after
                && report["status"]["drain"]["cordonedAt"].is_string()
                && holds("Drained")
                && holds("Current")
                && is_settled
            {
                true => Ok(Ok(report)),
                false => Err(report),
            }
        })
    }

    /// Deletes the cordoned Node, and waits until the pod collector has emptied it and that is on
    /// record. Gives the record.
    fn lose_node(&self, after: u64) -> Value {
        // A drain that begins and ends unwatched leaves no record, so this one must be seen first.
        self.plane
            .await_report(&self.name, "of this drain", |report| {
                drain_version(report) > after && condition(report, "Current") == Some("True")
            });
        self.delete_node();
        let on_node = format!("/api/v1/pods?fieldSelector=spec.nodeName={}", self.name);
        self.plane
            .await_object(&on_node, "empty", |list| list["items"] == json!([]));
        self.plane
            .await_report(&self.name, "without its pods", |report| {
                let is_there = |row: &Value| {
                    row["fate"] != "Stays"
                        && matches!(row["outcome"].as_str(), Some("Present" | "Terminating"))
                };
                phase(report) == "Ended" && !rows(report).iter().any(is_there)
            })
    }

    pub(crate) fn node_path(&self) -> String {
        format!("/api/v1/nodes/{}", self.name)
    }

    fn delete_node(&self) {
        self.call(Method::DELETE, &self.node_path(), &json!({}));
    }

    /// Gives the new Node.
    fn register_node(&self) -> Value {
        let Object(new) = node(&self.name).label("lane", &self.name);
        match self.call(Method::POST, &collection_of(&new), &new) {
            Value::Null => self.call(Method::GET, &self.node_path(), &Value::Null),
            stored => stored,
        }
    }

    /// The objects, and how many pods they make.
    fn workloads(&self, number: u64, ending: Ending, rng: &mut Rng) -> (Vec<Object>, usize) {
        let (here, name) = (&self.name, |kind: &str| format!("{kind}-{number}"));
        let (web, replicas) = (name("web"), rng.u32(2..=3));
        let twist = Twist::of(number, ending);
        if twist == Some(Twist::Forces) {
            // With nothing else on the node, only the force keeps the drain from being safe.
            let workload = self.confine(deployment(&web, replicas));
            let objects = vec![workload, budget(&web, 0).namespace(here)];
            return (objects, replicas as usize);
        }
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
                // In mid-drain, something must be left to die with the Node.
                if ending == Ending::DeletedMidDrain {
                    100
                } else {
                    35
                },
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
        let preemptor = (twist == Some(Twist::Preempts)).then(|| (100, self.preemptor(number)));
        let extras: Vec<_> = extras
            .into_iter()
            .chain(preemptor)
            .filter(|(percent, _)| rng.u8(..100) < *percent)
            .collect();
        let pods = replicas as usize + extras.len();
        objects.extend(extras.into_iter().map(|(_, object)| object));
        (objects, pods)
    }

    pub(crate) fn drain(&self, number: u64, ending: Ending, seed: u64) -> Drain {
        let mut rng = Rng::with_seed(seed << 32 | number);
        let twist = Twist::of(number, ending);
        let (mut objects, count) = self.workloads(number, ending, &mut rng);
        for Object(object) in &objects {
            self.call(Method::POST, &collection_of(object), object);
        }
        let mut pods = self.await_pods(count);
        // It comes last, so that only a replacement can preempt it.
        if twist == Some(Twist::Preempts) {
            objects.push(self.add_victim(number));
            pods = self.await_pods(count + 1);
        }
        let is_forced = twist == Some(Twist::Forces);
        let is_budget = |object: &Object| object.0["kind"] == "PodDisruptionBudget";
        let paced = !is_forced && objects.iter().any(is_budget);
        // The forecast is of a drain that respects budgets.
        let by_eviction = !is_forced && (rng.u8(..4) > 0 || paced);
        let (mut evicted, was_safe) = truth(&pods, &self.name, paced);
        let breaks_budget = is_forced && !evicted.is_empty();
        let on_node = evicted.iter().map(|pod| pod.uid.clone()).collect();
        let ended_safely = truth(
            &pods,
            &self.name,
            paced && ending != Ending::DeletedCordoned,
        )
        .1;

        let node = self.node_path();
        let set_cordon = |value: Value| {
            self.call(
                Method::PATCH,
                &node,
                &json!({"spec": {"unschedulable": value}}),
            )
        };
        let before = version(&self.call(Method::GET, &node, &Value::Null));
        if twist == Some(Twist::Flaps) {
            self.flap(&mut rng);
        }
        if rng.u8(..4) == 0 {
            set_cordon(true.into());
            sleep(Duration::from_millis(rng.u64(..1500)));
        }
        let replaceable = count - evicted.iter().filter(|pod| pod.fate == "Lost").count();
        let report = match ending {
            Ending::DeletedCordoned => {
                set_cordon(true.into());
                self.lose_node(before)
            }
            Ending::DeletedMidDrain => {
                self.run_kubectl(by_eviction, &format!("app=web-{number}"));
                self.lose_node(before)
            }
            Ending::Uncordon | Ending::Replaced => loop {
                self.run_kubectl(by_eviction, "");
                match self.await_convergence(before, replaceable) {
                    Ok(report) => break report,
                    // After an API server restart, a scheduler that has missed the cordon puts pods back.
                    Err(strays) => evicted.extend(truth(&strays, &self.name, paced).0),
                }
            },
        };
        let left = self.pods();
        let was_preempted = |pod: &&Value| {
            let is_it = |other: &Value| other["metadata"]["uid"] == pod["metadata"]["uid"];
            pod["spec"]["nodeName"] == self.spare
                && kind_of(pod) == Some("bare")
                && !left.iter().any(is_it)
        };
        evicted.extend(pods.iter().filter(was_preempted).map(Evicted::of));
        let after = version(&match ending {
            Ending::Uncordon => set_cordon(Value::Null),
            Ending::Replaced => {
                self.delete_node();
                self.register_node()
            }
            Ending::DeletedCordoned | Ending::DeletedMidDrain => self.register_node(),
        });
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
            ending,
            twist,
            uids: pods
                .iter()
                .map(|pod| pod["metadata"]["uid"].clone())
                .collect(),
            ready_at: pods.iter().map(version).max().expect("a pod"),
            on_node,
            versions: before + 1..after,
            pods: pods
                .iter()
                .map(|pod| json!([pod["metadata"]["name"], pod["spec"]["nodeName"]]))
                .collect(),
            evicted,
            was_safe: was_safe && !breaks_budget,
            ended_safely: ended_safely && !breaks_budget,
            report,
        }
    }
}
