//! Makes a case from a seed. The seed fixes the manifests; the real scheduler places the pods.

use fastrand::Rng;
use harness::kubelets::PodState;
use harness::objects::{
    HOSTNAME, Object, ZONE, daemon_set, deployment, job, local_volume, namespace, node, object,
    pod, stateful_set,
};
use serde_json::{Value, json};

use crate::case::{Case, Event};

const NODES: [&str; 5] = ["a", "b", "c", "d", "e"];
/// The namespace that may have a quota.
const METERED: &str = "team";
const PRIORITIES: [(&str, i32); 2] = [("low", -10), ("high", 1000)];

pub(crate) fn case(seed: u32, event: Event) -> Case {
    let mut rng = Rng::with_seed(u64::from(seed) << 8 | event as u64);
    let mut maker = Maker {
        // Only a cluster that is well run, or nearly, can tempt a forecast to a false Safe.
        neglect: [0.1, 0.4, 1.0][rng.usize(..3)],
        nodes: &NODES[..rng.usize(3..=NODES.len())],
        rng,
        metered_millicores: 0,
        first: vec![namespace(METERED)],
        workloads: Vec::new(),
        last: Vec::new(),
        case: Case {
            about: format!("A random cluster, from seed {seed}."),
            event,
            ..Case::default()
        },
    };
    maker.add_nodes();
    maker.add_priorities();
    for number in 0..maker.rng.usize(5..=9) {
        maker.add_service(&format!("app{number}"));
    }
    maker.add_others();
    maker.add_quota();
    maker.finish()
}

struct Maker {
    rng: Rng,
    /// Scales the odds of everything that makes a drain go badly.
    neglect: f64,
    nodes: &'static [&'static str],
    metered_millicores: u32,
    /// What must be there before the pods.
    first: Vec<Object>,
    workloads: Vec<Object>,
    /// What comes once they run.
    last: Vec<Object>,
    case: Case,
}

impl Maker {
    fn chance(&mut self, odds: f64) -> bool {
        self.rng.f64() < odds
    }

    fn mishap(&mut self, odds: f64) -> bool {
        self.chance(odds * self.neglect)
    }

    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.rng.choice(choices).expect("a choice")
    }

    fn add_nodes(&mut self) {
        for (number, name) in self.nodes.iter().enumerate() {
            let cpu = if self.mishap(0.8) { "4" } else { "8" };
            let mut node = node(name)
                .room(cpu, "16Gi")
                .label(ZONE, ["east", "west"][number % 2])
                .label("disk", if number < 2 { "ssd" } else { "hdd" });
            if number > 1 && self.mishap(0.25) {
                node = node.spec(json!({"taints": [{"key": "dedicated", "effect": "NoSchedule"}]}));
            }
            self.first.push(node);
        }
    }

    fn add_priorities(&mut self) {
        for (name, value) in PRIORITIES {
            let class = object("scheduling.k8s.io/v1", "PriorityClass", name);
            self.first.push(class.with(json!({"value": value})));
        }
    }

    /// A Deployment or a StatefulSet, and maybe its budget.
    fn add_service(&mut self, name: &str) {
        let replicas = match self.mishap(0.25) {
            true => 1,
            false => self.rng.u32(2..=4),
        };
        let namespace = self.pick(["default", "default", METERED]);
        let mut workload = match self.chance(0.3) {
            true => stateful_set(name, replicas)
                .spec(json!({"podManagementPolicy": self.pick(["OrderedReady", "Parallel"])})),
            false => deployment(name, replicas),
        };
        if replicas == 1 && self.chance(0.4) {
            let node = self.nodes[self.rng.usize(..2)];
            self.first.extend(local_volume(name, namespace, node));
            workload = workload.claim(name);
        } else if self.chance(0.15) {
            workload = workload.empty_dir("/cache");
        }
        workload = self.with_placement_rule(workload, name);
        if self.mishap(0.05) {
            // Its replacements are sick too.
            workload = workload.state(PodState::CrashLooping);
        } else if self.mishap(0.2) {
            let state = self.pick([PodState::CrashLooping, PodState::Pulling]);
            let kind = workload.0["kind"].as_str().expect("a kind");
            let key = format!("{kind}/{namespace}/{name}");
            self.case.states.insert(key, vec![state]);
        }
        self.add_workload(workload, namespace, replicas);
        if !self.mishap(0.5) {
            self.add_budget(name, namespace, replicas);
        }
    }

    fn with_placement_rule(&mut self, workload: Object, name: &str) -> Object {
        let own = json!({"matchLabels": {"app": name}});
        let spread = |key: &str, otherwise: &str| {
            json!({"topologySpreadConstraints": [{
                "maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": otherwise, "labelSelector": own,
            }]})
        };
        let required = |kind: &str, key: &str, selector: &Value| {
            json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [
                {"topologyKey": key, "labelSelector": selector},
            ]}}})
        };
        let port = json!({"containerPort": 80, "hostPort": self.pick([8080, 8081])});
        if self.mishap(0.08) {
            return workload.container(json!({"ports": [port]}));
        }
        let strict = [
            required("podAntiAffinity", HOSTNAME, &own),
            required(
                "podAffinity",
                ZONE,
                &json!({"matchLabels": {"app": "app0"}}),
            ),
            spread(HOSTNAME, "DoNotSchedule"),
            spread(ZONE, "DoNotSchedule"),
            json!({"nodeSelector": {"disk": "ssd"}}),
        ];
        let mild = [
            json!({}),
            spread(ZONE, "ScheduleAnyway"),
            json!({"tolerations": [{"key": "dedicated", "operator": "Exists"}]}),
        ];
        workload.pod_spec(match self.mishap(0.5) {
            true => self.pick(strict),
            false => self.pick(mild),
        })
    }

    fn add_budget(&mut self, name: &str, namespace: &str, replicas: u32) {
        let limit = match self.mishap(0.15) {
            true => self.pick([
                json!({"maxUnavailable": 0}),
                json!({"minAvailable": replicas}),
            ]),
            false => self.pick([
                json!({"maxUnavailable": 1}),
                json!({"maxUnavailable": "34%"}),
                json!({"minAvailable": replicas - 1}),
                json!({"minAvailable": "50%"}),
            ]),
        };
        let policy = self.pick(["IfHealthyBudget", "IfHealthyBudget", "AlwaysAllow"]);
        let budget = object("policy/v1", "PodDisruptionBudget", name).spec(json!({
            "selector": {"matchLabels": {"app": name}}, "unhealthyPodEvictionPolicy": policy,
        }));
        self.first.push(budget.namespace(namespace).spec(limit));
    }

    fn add_others(&mut self) {
        if self.chance(0.6) {
            self.workloads.insert(0, daemon_set("agent").cpu("100m"));
        }
        if self.mishap(0.7) {
            let pods = self.rng.u32(1..=2);
            // Each failure doubles a Job's backoff, and the recording must wait that out.
            let batch = job("batch").spec(json!({
                "parallelism": pods, "completions": pods, "backoffLimit": self.pick([0, 1, 2]),
                "podReplacementPolicy": self.pick(["TerminatingOrFailed", "Failed"]),
            }));
            let namespace = self.pick(["default", METERED]);
            self.add_workload(batch, namespace, pods);
        }
        if self.mishap(0.4) {
            let state = self.pick([PodState::Ready, PodState::Succeeded]);
            self.workloads.push(pod("debug").state(state).on("a"));
        }
    }

    /// Gives it a size, and maybe a priority.
    fn add_workload(&mut self, workload: Object, namespace: &str, pods: u32) {
        let millicores = match self.mishap(0.4) {
            true => self.pick([1000, 1500]),
            false => self.pick([100, 250, 500]),
        };
        let mut workload = workload.namespace(namespace).cpu(&format!("{millicores}m"));
        if self.chance(0.4) {
            let (class, _) = self.pick(PRIORITIES);
            workload = workload.pod_spec(json!({"priorityClassName": class}));
        }
        if namespace == METERED {
            self.metered_millicores += millicores * pods;
        }
        self.workloads.push(workload);
    }

    /// Roomy, exactly full, or lowered to less than what runs.
    fn add_quota(&mut self) {
        let used = self.metered_millicores;
        let hard = match self.mishap(0.3) {
            true => used * 3 / 4,
            false => self.pick([used, used + 2000]),
        };
        let quota = object("v1", "ResourceQuota", "compute").namespace(METERED);
        let hard = json!({"hard": {"requests.cpu": format!("{hard}m")}});
        self.last.push(quota.spec(hard));
    }

    fn finish(mut self) -> Case {
        let count = match self.case.event {
            Event::Roll | Event::RollWithSurge => self.nodes.len(),
            Event::Drain | Event::Failure => self.pick([1, 1, 1, 2]),
        };
        let objects = [self.first, self.workloads, self.last].concat();
        Case {
            nodes: self.nodes[..count].iter().map(|&n| n.to_owned()).collect(),
            manifests: objects.into_iter().map(Value::from).collect(),
            ..self.case
        }
    }
}
