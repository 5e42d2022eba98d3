//! `--with`: what kubectl apply makes of a manifest, and how the cluster then settles.

use drainsight::api::{Confidence::*, DrainReportStatus, Eviction::*, Fate::*, Reason, Verdict};
use harness::objects::{
    HOSTNAME, Object, budget, daemon_set, deployment, job, local_volume, namespace, node, object,
    pod, stateful_set,
};
use serde_json::{Value, json};

use crate::dump::{Dump, Row};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

struct Tried {
    status: Option<DrainReportStatus>,
    said: String,
}

/// The forecast for node `a`, with a file for each manifest.
fn try_with(dump: &Dump, manifests: &[Object]) -> Tried {
    let folder = tempfile::tempdir().unwrap();
    let mut args = vec!["forecast".to_owned(), "a".to_owned()];
    for (number, manifest) in manifests.iter().enumerate() {
        let path = folder.path().join(format!("{number}.json"));
        std::fs::write(&path, manifest.0.to_string()).unwrap();
        args.push(format!("--with={}", path.display()));
    }
    let output = dump.command(&Vec::from_iter(args.iter().map(String::as_str)));
    let list = serde_json::from_slice::<Value>(&output.stdout).ok();
    Tried {
        status: list.map(|it| serde_json::from_value(it["items"][0]["status"].clone()).unwrap()),
        said: String::from_utf8(output.stderr).unwrap(),
    }
}

impl Tried {
    #[track_caller]
    fn status(&self) -> &DrainReportStatus {
        self.status.as_ref().expect(&self.said)
    }

    #[track_caller]
    fn is(self, verdict: Verdict) -> Self {
        assert_eq!(self.status().verdict, verdict, "{:#?}", self.status);
        self
    }

    #[track_caller]
    fn says(self, words: &str) -> Self {
        assert!(self.said.contains(words), "{}", self.said);
        self
    }

    /// That of the first pod whose name starts so.
    #[track_caller]
    fn row(&self, start: &str) -> Row {
        let found = (self.status().pods.iter()).find(|row| row.name.starts_with(start));
        Row(found
            .unwrap_or_else(|| panic!("{:#?}", self.status))
            .clone())
    }
}

fn at_least(least: impl Into<Value>) -> Object {
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "minAvailable": least.into()});
    partial("policy/v1", "PodDisruptionBudget", spec)
}

fn partial(api_version: &str, kind: &str, spec: Value) -> Object {
    object(api_version, kind, "web")
        .namespace("default")
        .spec(spec)
}

fn scaled_to(replicas: i32) -> Object {
    partial("apps/v1", "Deployment", json!({"replicas": replicas}))
}

fn autoscaler(least: i32) -> Object {
    let target = json!({"kind": "Deployment", "name": "web"});
    let spec = json!({"scaleTargetRef": target, "minReplicas": least, "maxReplicas": 9});
    partial("autoscaling/v2", "HorizontalPodAutoscaler", spec)
}

/// Two replicas, on a and b, of which both must stay up.
fn blocked() -> Dump {
    let mut dump = Dump::with_nodes(&["a", "b", "c"]);
    dump.add(namespace("default"));
    dump.run(deployment("web", 2), &["a", "b"]);
    let counts = json!({
        "observedGeneration": 1, "expectedPods": 2, "currentHealthy": 2, "desiredHealthy": 2,
    });
    dump.add(at_least(2).with(json!({"metadata": {"generation": 1}, "status": counts})));
    dump
}

#[test]
fn a_budget_counts_again_when_it_or_its_workload_changes() {
    let dump = blocked();
    try_with(&dump, &[at_least(2)])
        .is(Verdict::Blocked)
        .says("changes nothing");
    try_with(&dump, &[at_least(1)])
        .is(Verdict::Safe)
        .says("web configured");
    try_with(&dump, &[scaled_to(3)]).is(Verdict::Safe);
    try_with(&dump, &[budget("web", 1)])
        .is(Verdict::Safe)
        .says("minAvailable: null");
    // In order, so the last one stands.
    try_with(&dump, &[at_least(1), at_least("100%")]).is(Verdict::Blocked);
    try_with(
        &dump,
        &[at_least(1), deployment("web", 4), deployment("web", 0)],
    )
    .is(Verdict::Safe);
}

#[test]
fn a_partial_budget_keeps_its_selector() {
    let mut dump = blocked();
    let applied = json!({"metadata": {"annotations": {LAST_APPLIED: at_least(2).0.to_string()}}});
    dump.edit("PodDisruptionBudget", "web", applied);
    let stricter = partial(
        "policy/v1",
        "PodDisruptionBudget",
        json!({"minAvailable": "100%"}),
    );
    try_with(&dump, &[stricter]).is(Verdict::Blocked);
}

#[test]
fn a_status_that_contradicts_its_spec_is_not_believed() {
    let mut dump = blocked();
    let spec = json!({"minAvailable": null, "maxUnavailable": 1});
    dump.edit("PodDisruptionBudget", "web", json!({"spec": spec}));
    try_with(&dump, &[])
        .is(Verdict::Safe)
        .says("contradicts its spec");
}

#[test]
fn an_autoscaler_owns_the_count() {
    let mut dump = blocked();
    dump.add(autoscaler(2));
    try_with(&dump, &[scaled_to(3)])
        .is(Verdict::Blocked)
        .says("undoes replicas: 3");
    try_with(&dump, &[autoscaler(3)]).is(Verdict::Safe);
}

#[test]
fn a_replica_that_cannot_run_opens_no_budget() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("web", 2).cpu("3"), &["a", "b"]);
    dump.add(at_least(2));
    let tried = try_with(&dump, &[scaled_to(3)]).is(Verdict::Blocked);
    tried.says("1 cannot be created or scheduled");
    try_with(&dump, &[scaled_to(3), node("c"), node("d")]).is(Verdict::Safe);
}

#[test]
fn more_of_what_crashes_crashes_too() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("web", 1), &["a"]);
    dump.add(at_least(1));
    let waiting = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    let status = json!({
        "conditions": [{"type": "Ready", "status": "False"}],
        "containerStatuses": [{"name": "app", "restartCount": 9, "state": waiting}],
    });
    dump.edit("Pod", "web-0", json!({"status": status}));
    try_with(&dump, &[scaled_to(3)])
        .is(Verdict::Blocked)
        .says("taken to fail too");
}

#[test]
fn a_new_template_rolls_out_and_its_pods_stay_in_the_way() {
    let free = json!({"nodeSelector": null});
    for workload in [deployment("web", 1), stateful_set("web", 1)] {
        let mut dump = Dump::with_nodes(&["a", "b"]);
        let pinned = workload.clone().only_on("a");
        dump.run(pinned.clone(), &["a"]);
        let tried = try_with(&dump, &[workload.clone().pod_spec(free.clone())]);
        tried.row("web").is(Allowed, Moves, Certain);

        let whole = try_with(&dump, std::slice::from_ref(&workload));
        whole
            .says("lose its nodeSelector")
            .row("web")
            .is(Allowed, Moves, Certain);

        // A patch removes nothing, whatever was applied before it.
        let kind = workload.0["kind"].as_str().unwrap();
        let applied = json!({"metadata": {"annotations": {LAST_APPLIED: pinned.0.to_string()}}});
        dump.edit(kind, "web", applied);
        let grace = json!({"template": {"spec": {"terminationGracePeriodSeconds": 5}}});
        let patched = try_with(&dump, &[partial("apps/v1", kind, grace)]);
        patched.row("web").is(Allowed, Stranded, Certain);
    }
}

#[test]
fn a_rollout_that_finds_no_node_leaves_the_old_pods() {
    let tried = try_with(&blocked(), &[deployment("web", 2).only_on("nowhere")]);
    assert_eq!(tried.says("its rollout stops").row("web").0.name, "web-0");
}

#[test]
fn what_admission_added_is_added_to_the_new_pods() {
    let mut dump = Dump::with_nodes(&["a"]);
    dump.add(node("b").room("1", "16Gi"));
    dump.run(deployment("web", 1), &["a"]);
    let sidecar = json!({"name": "proxy", "resources": {"requests": {"cpu": "1500m"}}});
    dump.edit(
        "Pod",
        "web-0",
        json!({"spec": {"containers": [{"name": "app"}, sidecar]}}),
    );
    let tried = try_with(&dump, &[deployment("web", 1).grace_period(5)]);
    assert_eq!(tried.row("web-rev").0.fate, Stranded);
}

#[test]
fn a_templates_annotations_reach_its_pods() {
    let marked = json!({"metadata": {"annotations": {"drainsight.io/disposable": "true"}}});
    let tried = try_with(&blocked(), &[deployment("web", 2).pod_fields(marked)]);
    assert!(tried.row("web").0.disposable);
}

#[test]
fn a_new_ordinal_is_tied_to_its_node_as_its_siblings_are() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    let claims = json!({"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": {}}]});
    dump.run(stateful_set("db", 1).spec(claims.clone()), &["b"]);
    dump.edit(
        "Pod",
        "db-0",
        json!({"spec": pod("db").claim("data-db-0").0["spec"]}),
    );
    for each in local_volume("data-db-0", "default", "b") {
        let bound = each.annotation("pv.kubernetes.io/bind-completed", "yes");
        dump.add(bound.with(json!({"status": {"phase": "Bound"}})));
    }
    let class = object("storage.k8s.io/v1", "StorageClass", "local")
        .annotation("storageclass.kubernetes.io/is-default-class", "true");
    let fields =
        json!({"provisioner": "example.com/disk", "volumeBindingMode": "WaitForFirstConsumer"});
    dump.add(class.with(fields));
    let row = try_with(&dump, &[stateful_set("db", 2).spec(claims)]).row("db-1");
    row.says(Reason::VolumeNodeAffinity, &format!("{HOSTNAME}=a"));
}

#[test]
fn new_pods_and_taints_take_room() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(deployment("web", 1).cpu("2"), &["a"]);
    let taint = json!({"taints": [{"key": "reserved", "effect": "NoSchedule"}]});
    for manifest in [
        daemon_set("logs").cpu("3"),
        pod("debug").cpu("3"),
        deployment("api", 1).cpu("3"),
        object("v1", "Node", "b").spec(taint),
    ] {
        let row = try_with(&dump, std::slice::from_ref(&manifest)).row("web");
        assert_eq!(row.0.fate, Stranded, "{manifest:?}");
    }
}

#[test]
fn a_new_quota_counts_the_pods_that_run() {
    let quota = |pods: &str| partial("v1", "ResourceQuota", json!({"hard": {"pods": pods}}));
    let tried = try_with(&blocked(), &[at_least(1), quota("1")]);
    tried.row("web").says(Reason::QuotaExceeded, "1 of 1");
    try_with(&blocked(), &[at_least(1), quota("1"), quota("3")]).is(Verdict::Safe);
}

#[test]
fn what_the_api_server_would_refuse_is_refused_with_its_place() {
    let mut dump = blocked();
    dump.run(job("report"), &["b"]);
    let renamed = |manifest: Object| manifest.with(json!({"metadata": {"name": "wbe"}}));
    let policy = json!({"podFailurePolicy": {"rules": [{"action": "Ignore"}]}});
    let labels = json!({"metadata": {"labels": {"tier": "front"}}});
    let selector = json!({"selector": {"matchLabels": {"tier": "front"}}});
    for (manifest, cause) in [
        (
            renamed(scaled_to(3)),
            "it is new, and its pod template has no container",
        ),
        (scaled_to(-1), "replicas is negative"),
        (scaled_to(i32::MAX), "at most 10000 replicas"),
        (at_least("120%"), "percentage up to 100%"),
        (
            at_least(1).spec(json!({"maxUnavailable": 1})),
            "cannot both be set",
        ),
        (
            at_least(1).spec(json!({"maxUnavailabe": 1})),
            "the nearest: maxUnavailable",
        ),
        (
            at_least(1).with(json!({"apiVersion": "policy/v1beta1"})),
            "apiVersion: policy/v1",
        ),
        (at_least(1).namespace("defualt"), "no namespace defualt"),
        (
            deployment("web", 2).spec(selector.clone()),
            "does not match",
        ),
        (
            deployment("web", 2).spec(selector).pod_fields(labels),
            "selector is immutable",
        ),
        (job("report").spec(policy), "podFailurePolicy is immutable"),
        (autoscaler(10), "below minReplicas"),
        (object("v1", "Node", "d"), "no status.allocatable"),
        (
            scaled_to(1).spec(json!({"replicas": "many"})),
            "cannot be read",
        ),
    ] {
        let tried = try_with(&dump, &[manifest]).says(cause).says("0.json");
        assert!(tried.status.is_none(), "{cause}");
    }
}

#[test]
fn what_changes_nothing_in_the_model_is_said() {
    let rollout = partial("argoproj.io/v1alpha1", "Rollout", json!({"replicas": 3}));
    try_with(&blocked(), &[rollout])
        .is(Verdict::Blocked)
        .says("lacks: Rollout");
    try_with(&blocked(), &[budget("wbe", 1)])
        .is(Verdict::Blocked)
        .says("selects no pod");
}
