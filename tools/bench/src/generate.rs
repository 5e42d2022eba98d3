//! Large, still clusters: 30 pods a node, with the bulk that real ones have.

use std::thread;

use harness::kubelets::{PodState, pod_status};
use harness::objects::{
    HOSTNAME, Object, ZONE, budget, daemon_set, deployment, namespace, node, object, workload,
};
use serde_json::{Value, json};

const AGENTS: [&str; 3] = ["cni", "logs", "metrics"];
const APP_PODS_PER_NODE: usize = 27;

#[derive(Clone, Copy, PartialEq, strum::Display)]
pub(crate) enum Shape {
    /// Nine replicas an app. A fifth of the apps have anti-affinity, a fifth spread over zones
    /// and a third have a budget. One in a hundred has a bare pod beside it.
    #[strum(to_string = "typical")]
    Typical,
    #[strum(to_string = "anti-affinity and spread on every workload")]
    Constrained,
    #[strum(to_string = "nearly full nodes")]
    Full,
    #[strum(to_string = "3,000 pods and 333 budgets a namespace")]
    Crowded,
    #[strum(to_string = "every pod a workload of its own, unlike any other")]
    Distinct,
}

#[derive(Clone, Copy)]
pub(crate) struct Cluster {
    pub(crate) nodes: usize,
    pub(crate) shape: Shape,
}

/// Takes an object, and gives it back with its uid.
pub(crate) type Store<'a> = &'a (dyn Fn(Value) -> Value + Sync);

pub(crate) fn node_name(index: usize) -> String {
    format!("node-{index:04}")
}

impl Cluster {
    pub(crate) fn pods(self) -> usize {
        self.nodes * (APP_PODS_PER_NODE + AGENTS.len())
    }

    fn replicas(self) -> usize {
        if self.shape == Shape::Distinct { 1 } else { 9 }
    }

    fn apps(self) -> usize {
        self.nodes * APP_PODS_PER_NODE / self.replicas()
    }

    fn teams(self) -> usize {
        match self.shape {
            Shape::Crowded => self.apps().div_ceil(333),
            _ => self.nodes.div_ceil(10),
        }
    }

    /// Hands every object to `store`, owners before what they own.
    pub(crate) fn build(self, threads: usize, store: Store) {
        let in_parallel = |count: usize, add: &(dyn Fn(usize) + Sync)| {
            thread::scope(|scope| {
                for first in 0..threads {
                    scope.spawn(move || (first..count).step_by(threads).for_each(add));
                }
            });
        };
        let teams = (0..self.teams()).map(|team| format!("team-{team}"));
        for name in teams.chain(["agents".to_owned()]) {
            store(namespace(&name).into());
            store(
                object("v1", "ServiceAccount", "default")
                    .namespace(&name)
                    .into(),
            );
        }
        let agents = AGENTS.map(|name| {
            let containers = self.containers(name, 100, 0);
            store(
                daemon_set(name)
                    .namespace("agents")
                    .pod_spec(containers)
                    .into(),
            )
        });
        in_parallel(self.nodes, &|index| {
            // The pods of a full node ask for 27 * 300m + 3 * 150m = 8.55 CPU.
            let cpu = if self.shape == Shape::Full { "9" } else { "16" };
            let zone = format!("zone-{}", index % 3);
            store(
                node(&node_name(index))
                    .room(cpu, "64Gi")
                    .label(ZONE, &zone)
                    .into(),
            );
            for (name, agent) in AGENTS.iter().zip(&agents) {
                store(
                    pod_of(agent, &format!("{name}-{index}"), index)
                        .owned_by(agent)
                        .into(),
                );
            }
        });
        in_parallel(self.apps(), &|index| self.add_app(index, store));
    }

    fn add_app(self, index: usize, store: Store) {
        let (name, team) = (
            format!("app-{index}"),
            format!("team-{}", index % self.teams()),
        );
        let replicas = self.replicas();
        let milli_cpu = match self.shape {
            Shape::Full => 250,
            Shape::Distinct => 100 + index % 400,
            _ => fastrand::Rng::with_seed(index as u64)
                .choice([100, 250, 500])
                .expect("a size"),
        };
        let finish = |workload: Object| {
            workload
                .namespace(&team)
                .pod_fields(json!({"metadata": {"labels": {"app": name, "team": team}}}))
                .pod_spec(self.containers(&name, milli_cpu, index))
                .pod_spec(self.constraints(&name, index))
        };
        let app = store(finish(deployment(&name, replicas as u32)).into());
        let replica_set = |revision: &str, replicas: usize| {
            let labels = json!({"app": name, "pod-template-hash": revision});
            let set = finish(workload("ReplicaSet", &format!("{name}-{revision}")))
                .spec(json!({"replicas": replicas, "selector": {"matchLabels": labels}}))
                .pod_fields(json!({"metadata": {"labels": labels}}));
            store(set.owned_by(&app).into())
        };
        if self.shape != Shape::Distinct {
            replica_set("old", 0);
        }
        let current = replica_set("new", replicas);
        let first_node = index * replicas;
        for replica in 0..replicas {
            let pod = pod_of(
                &current,
                &format!("{name}-new-{replica}"),
                (first_node + replica) % self.nodes,
            );
            store(pod.owned_by(&current).into());
        }
        if index.is_multiple_of(3) || self.shape == Shape::Crowded {
            let status = json!({"observedGeneration": 1, "disruptionsAllowed": 1, "expectedPods": replicas,
                                "currentHealthy": replicas, "desiredHealthy": replicas - 1});
            store(
                budget(&name, 1)
                    .namespace(&team)
                    .with(json!({"status": status}))
                    .into(),
            );
        }
        if index.is_multiple_of(100) {
            let mut bare = pod_of(
                &current,
                &format!("debug-{index}"),
                first_node / APP_PODS_PER_NODE,
            );
            bare.0["metadata"]["labels"] = json!({});
            store(bare.into());
        }
    }

    /// The hard clusters go without the bulk, so that their times are mostly the forecast's.
    fn containers(self, app: &str, milli_cpu: usize, seed: usize) -> Value {
        let memory = match self.shape {
            Shape::Distinct => format!("{}Ki", 200_000 + seed),
            _ => "256Mi".to_owned(),
        };
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let setting = |index| {
            let value = format!("https://{app}.example.com/path/{:x}", random.u64(..));
            json!({"name": format!("SETTING_{index}"), "value": value})
        };
        let probe = json!({"httpGet": {"path": "/healthz", "port": 8080}, "periodSeconds": 10});
        let bulk = match self.shape {
            Shape::Typical => json!({"env": Value::from_iter((0..12).map(setting)),
                                     "livenessProbe": probe, "readinessProbe": probe}),
            _ => json!({}),
        };
        let container = |name: &str, milli_cpu: usize| {
            let requests = json!({"cpu": format!("{milli_cpu}m"), "memory": memory});
            let fields = json!({"name": name, "image": "example.com/app:1", "ports": [],
                                "resources": {"requests": requests, "limits": {}}});
            Object(fields).with(bulk.clone()).0
        };
        json!({"containers": [container("app", milli_cpu), container("proxy", 50)]})
    }

    fn constraints(self, app: &str, index: usize) -> Value {
        let peers = json!({"matchLabels": {"app": app}});
        let mut spec = json!({});
        if index.is_multiple_of(5) || self.shape == Shape::Constrained {
            spec["affinity"] = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution":
                [{"labelSelector": peers, "topologyKey": HOSTNAME}]}});
        }
        if index % 5 == 1 || self.shape == Shape::Constrained {
            spec["topologySpreadConstraints"] = json!([{"labelSelector": peers, "topologyKey": ZONE,
                "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]);
        }
        spec
    }
}

/// A Ready pod made from a workload's template.
fn pod_of(workload: &Value, name: &str, node: usize) -> Object {
    let template = &workload["spec"]["template"];
    let metadata = json!({"namespace": workload["metadata"]["namespace"], "labels": template["metadata"]["labels"]});
    object("v1", "Pod", name)
        .with(json!({"metadata": metadata, "spec": template["spec"],
                     "status": pod_status(template, PodState::Ready)}))
        .on(&node_name(node))
}
