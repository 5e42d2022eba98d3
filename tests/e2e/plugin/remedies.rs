//! Each printed command is pasted into a shell, and the real drain then finishes.

use std::thread;

use harness::kubelets::PodState;
use harness::objects::{
    HOSTNAME, Object, budget, deployment, job, namespace, node, object, pod, stateful_set,
};
use harness::plane::Plane;
use harness::process::Run;
use harness::wait::eventually;
use serde_json::{Value, json};

use super::answer;

/// A namespace with two nodes of its own. The first is drained.
struct Case<'a> {
    plane: &'a Plane,
    name: &'a str,
    node: String,
}

impl<'a> Case<'a> {
    fn new(plane: &'a Plane, name: &'a str) -> Self {
        plane.create(namespace(name));
        for side in ["a", "b"] {
            plane.create(node(&format!("{name}-{side}")).label("case", name));
        }
        let node = format!("{name}-a");
        Self { plane, name, node }
    }

    fn create(&self, object: Object) -> Value {
        self.plane.create(object.namespace(self.name))
    }

    /// Its pods prefer the drained node.
    fn run(&self, workload: Object, pods: usize) -> Vec<Value> {
        let own_nodes = json!({"nodeSelector": {"case": self.name}});
        self.create(workload.pod_spec(own_nodes).on(&self.node));
        self.plane.await_ready_pods(self.name, "", pods)
    }

    fn findings(&self) -> Vec<Value> {
        let mut list = answer(self.plane, &format!("forecast {}", self.node));
        let pods = list["items"][0]["status"]["pods"].take();
        let pods = pods.as_array().into_iter().flatten();
        (pods.flat_map(|pod| pod["findings"].as_array().unwrap().clone())).collect()
    }

    /// Pastes the commands for that reason, which must be `expected`, and drains. That many pods
    /// are then Ready, and on other nodes.
    fn fix(&self, reason: &str, expected: &[&str], pods: usize) {
        let expected = expected.iter();
        let expected = Vec::from_iter(expected.map(|it| format!("kubectl -n {} {it}", self.name)));
        let finding = eventually(&format!("{reason} with {expected:?}"), || {
            let findings = self.findings();
            let is_it = |it: &&Value| it["reason"] == reason && it["commands"] == json!(expected);
            findings.iter().find(is_it).cloned().ok_or(json!(findings))
        });
        for command in finding["commands"].as_array().unwrap() {
            let script = command.as_str().unwrap();
            self.plane.command("sh").args(["-c", script]).succeed();
        }
        eventually(&format!("{reason} to be cleared in {}", self.name), || {
            let findings = self.findings();
            let unsettled = [reason, "RolloutInProgress", "AlreadyTerminating"];
            match (findings.iter()).any(|it| unsettled.iter().any(|name| it["reason"] == *name)) {
                true => Err(json!(findings)),
                false => Ok(()),
            }
        });
        self.plane.drain(&self.node);
        for pod in self.plane.await_ready_pods(self.name, "", pods) {
            assert_ne!(pod["spec"]["nodeName"], *self.node, "{}", self.name);
        }
    }
}

fn at_least(name: &str, least: impl Into<Value>) -> Object {
    budget(name, 0).spec(json!({"maxUnavailable": null, "minAvailable": least.into()}))
}

fn autoscaled(case: &Case) {
    case.run(deployment("web", 3), 3);
    case.create(at_least("web", "80%"));
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = json!({"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 4});
    case.create(object("autoscaling/v2", "HorizontalPodAutoscaler", "web").spec(spec));
    let patch = r#"patch hpa/web -p '{"spec":{"maxReplicas":5,"minReplicas":5}}'"#;
    case.fix("BudgetNeverOpens", &[patch], 5);
}

fn lone(case: &Case) {
    case.run(deployment("web", 1), 1);
    let budget = "create pdb web --selector=app=web --max-unavailable=1";
    case.fix(
        "NoReadyReplica",
        &["scale deployment/web --replicas=2", budget],
        2,
    );
}

fn stateful(case: &Case) {
    case.run(stateful_set("db", 1), 1);
    case.create(at_least("db", 1));
    let patch = r#"patch pdb/db -p '{"spec":{"maxUnavailable":1,"minAvailable":null}}'"#;
    case.fix("BudgetNeverOpens", &[patch], 1);
}

fn sick(case: &Case) {
    case.run(deployment("web", 2), 2);
    case.create(at_least("web", 2));
    // On the drained node it would be evicted, and that might open the budget.
    let canary = pod("canary").label("app", "web").on("sick-b");
    case.create(canary.state(PodState::CrashLooping));
    case.fix("BudgetExhausted", &["scale deployment/web --replicas=3"], 3);
}

fn unscalable(case: &Case) {
    case.run(
        job("work").spec(json!({"parallelism": 2})).exit_code(143),
        2,
    );
    case.create(budget("work", 1));
    let patch = r#"patch pdb/work -p '{"spec":{"maxUnavailable":null,"minAvailable":1}}'"#;
    case.fix("BudgetSyncFailed", &[patch], 2);
}

fn twice(case: &Case) {
    case.run(deployment("web", 2), 2);
    case.create(budget("web", 1));
    case.create(budget("web", 0).with(json!({"metadata": {"name": "old"}})));
    case.fix("MultipleBudgets", &["delete pdb/old"], 2);
}

fn nightly(case: &Case) {
    let job = job("report")
        .spec(json!({"backoffLimit": 0}))
        .exit_code(143);
    let spec = json!({"schedule": "@yearly", "jobTemplate": {"spec": job.0["spec"]}});
    let cron_job = case.create(object("batch/v1", "CronJob", "report").spec(spec));
    case.run(job.owned_by(&cron_job), 1);
    let commands = [
        r#"patch job/report -p '{"spec":{"backoffLimit":1}}'"#,
        r#"patch cronjob/report -p '{"spec":{"jobTemplate":{"spec":{"podFailurePolicy":{"rules":[{"action":"Ignore","onPodConditions":[{"status":"True","type":"DisruptionTarget"}]}]}}}}}'"#,
    ];
    case.fix("JobFails", &commands, 1);
}

fn capped(case: &Case) {
    case.run(deployment("web", 1).cpu("500m"), 1);
    let hard = json!({"hard": {"requests.cpu": "200m"}});
    case.create(object("v1", "ResourceQuota", "team").spec(hard));
    let patch = r#"patch resourcequota/team -p '{"spec":{"hard":{"requests.cpu":"1"}}}'"#;
    case.fix("QuotaExceeded", &[patch], 1);
}

fn tolerant(case: &Case) {
    let everything = json!({"tolerations": [{"operator": "Exists"}]});
    case.run(deployment("web", 1).pod_spec(everything), 1);
    let patch = r#"patch deployment/web -p '{"spec":{"template":{"spec":{"tolerations":[]}}}}'"#;
    case.fix("ToleratesCordon", &[patch], 1);
}

fn pinned(case: &Case) {
    case.run(
        stateful_set("db", 1).pod_spec(json!({"nodeName": case.node})),
        1,
    );
    let patch = r#"patch statefulset/db -p '{"spec":{"template":{"spec":{"nodeName":null}}}}'"#;
    case.fix("PinnedByNodeName", &[patch], 1);
}

fn spread(case: &Case) {
    let constraint = json!({
        "topologyKey": HOSTNAME, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "db"}},
    });
    let spec = json!({"topologySpreadConstraints": [constraint]});
    case.run(stateful_set("db", 2).pod_spec(spec), 2);
    let patch = r#"patch statefulset/db -p '{"spec":{"template":{"spec":{"topologySpreadConstraints":[{"nodeTaintsPolicy":"Honor","topologyKey":"kubernetes.io/hostname","whenUnsatisfiable":"DoNotSchedule"}]}}}}'"#;
    case.fix("TopologySpread", &[patch], 2);
}

fn bare(case: &Case) {
    case.run(pod("debug"), 1);
    let findings = case.findings();
    let paste = |script: &str| {
        let mut shell = case.plane.command("sh");
        shell
            .current_dir(case.plane.dir())
            .args(["-c", script])
            .succeed()
    };
    paste(findings[0]["commands"][0].as_str().unwrap());
    case.plane.drain(&case.node);
    paste("kubectl apply -f lost-bare-a.yaml");
    case.plane.await_ready_pods(case.name, "", 1);
}

#[test]
fn every_printed_command_lets_the_drain_finish() {
    let plane = Plane::start();
    let cases = [
        ("autoscaled", autoscaled as fn(&Case)),
        ("lone", lone),
        ("bare", bare),
        ("stateful", stateful),
        ("sick", sick),
        ("unscalable", unscalable),
        ("twice", twice),
        ("nightly", nightly),
        ("capped", capped),
        ("tolerant", tolerant),
        ("pinned", pinned),
        ("spread", spread),
    ];
    // Most of a case is waiting, and each asks the plugin over and over.
    thread::scope(|scope| {
        for some in cases.chunks(4) {
            scope.spawn(|| {
                some.iter()
                    .for_each(|(name, play)| play(&Case::new(&plane, name)))
            });
        }
    });
}
