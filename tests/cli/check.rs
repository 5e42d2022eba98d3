//! `check` on manifests and on dumps.

use serde_json::{Value, json};

use super::{Folder, find, list, shop};

pub(super) const MANIFESTS: &str = include_str!("manifests.yaml");

pub(super) fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn template(name: &str, mut spec: Value) -> Value {
    if spec["containers"].is_null() {
        spec["containers"] =
            json!([{"name": "app", "readinessProbe": {"tcpSocket": {"port": 80}}}]);
    }
    json!({"metadata": {"labels": {"app": name, "team": "shop"}}, "spec": spec})
}

pub(super) fn workload(kind: &str, name: &str, replicas: i32, pod_spec: Value) -> Value {
    let spec = json!({
        "replicas": replicas,
        "selector": {"matchLabels": {"app": name}},
        "template": template(name, pod_spec),
    });
    object("apps/v1", kind, name, spec)
}

pub(super) fn deployment(name: &str, replicas: i32) -> Value {
    workload("Deployment", name, replicas, json!({}))
}

fn job(name: &str, mut spec: Value) -> Value {
    spec["template"] = template(name, json!({"restartPolicy": "Never"}));
    object("batch/v1", "Job", name, spec)
}

/// It selects the workload of its name, or every one if it is called `shop`.
pub(super) fn budget(name: &str, field: &str, value: impl Into<Value>) -> Value {
    let key = if name == "shop" { "team" } else { "app" };
    let spec = json!({field: value.into(), "selector": {"matchLabels": {key: name}}});
    object("policy/v1", "PodDisruptionBudget", name, spec)
}

pub(super) fn service(name: &str) -> Value {
    object("v1", "Service", name, json!({"selector": {"app": name}}))
}

/// It fails closed, on every new pod.
pub(super) fn webhook(service: &str) -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": service},
        "webhooks": [{
            "name": "policy.example.com",
            "clientConfig": {"service": {"namespace": "default", "name": service}},
            "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
        }],
    })
}

/// Each finding as `workload reason verdict`.
fn findings_in(answer: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for workload in answer["workloads"].as_array().unwrap() {
        for it in workload["findings"].as_array().unwrap() {
            let line = format!("{} {} {}", workload["name"], it["reason"], it["verdict"]);
            found.push(line.replace('"', ""));
        }
    }
    found
}

#[track_caller]
pub(super) fn findings(objects: &[Value], flags: &str) -> Vec<String> {
    let words = format!("check -f - -o json{flags}");
    findings_in(&Folder::new().pipe(list(objects).to_string(), &words).json())
}

#[test]
fn sound_workloads_are_safe_whatever_nodes_they_ask_for() {
    let own = json!({"matchLabels": {"app": "picky"}});
    let term = |key| json!({"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": key, "labelSelector": own}]});
    let picky = json!({
        "nodeSelector": {"pool": "gpu"},
        "priorityClassName": "made-elsewhere",
        "runtimeClassName": "made-elsewhere",
        "serviceAccountName": "made-elsewhere",
        "affinity": {"podAntiAffinity": term("kubernetes.io/hostname"), "podAffinity": term("rack")},
        "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "zone", "labelSelector": own}],
        "volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "a"}}, {"name": "b", "emptyDir": {}}],
        "containers": [{
            "name": "app",
            "readinessProbe": {"tcpSocket": {"port": 80}},
            "ports": [{"containerPort": 80, "hostPort": 80}],
            "resources": {"limits": {"cpu": 96, "memory": "2Ti", "example.com/gpu": 8}},
        }],
    });
    let mut db = workload("StatefulSet", "db", 3, json!({}));
    db["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}}]);
    let mut helm_test = object(
        "v1",
        "Pod",
        "test",
        template("test", json!({}))["spec"].take(),
    );
    helm_test["metadata"]["annotations"] = json!({"helm.sh/hook": "test"});
    let mut hook = job("hook", json!({}));
    hook["metadata"] = json!({"generateName": "hook-"});
    let tolerant = json!({"tolerations": [{"operator": "Exists"}]});
    let ignores = json!({"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]});
    let objects = [
        workload("Deployment", "picky", 3, picky),
        budget("picky", "minAvailable", 2),
        service("picky"),
        webhook("picky"),
        webhook("served-elsewhere"),
        service("served-elsewhere"),
        db,
        budget("db", "maxUnavailable", "10%"),
        workload("DaemonSet", "logs", 0, tolerant),
        service("logs"),
        deployment("off", 0),
        budget("off", "minAvailable", 1),
        helm_test,
        hook,
        job(
            "once",
            json!({"backoffLimit": 0, "podFailurePolicy": {"rules": [ignores]}}),
        ),
        object("v1", "ServiceAccount", "other", json!({})),
    ];
    let run = Folder::new().pipe(
        list(&objects).to_string(),
        "check -f - --fail-on unknown -o json",
    );
    let answer = run.json();
    assert_eq!((findings_in(&answer), &*run.stderr), (vec![], ""));
    assert_eq!(answer["workloads"].as_array().unwrap().len(), 6);
    assert_eq!(
        (&answer["verdict"], &answer["gaps"]),
        (&json!("Safe"), &json!([]))
    );
}

#[test]
fn budgets_are_judged_across_workloads() {
    let shared = |field, value: i32| budget("shop", field, value);
    let (a, b) = (deployment("a", 2), deployment("b", 2));
    assert_eq!(
        findings(&[a.clone(), b.clone(), shared("minAvailable", 3)], ""),
        [""; 0]
    );
    assert_eq!(
        findings(&[a.clone(), b.clone(), shared("minAvailable", 4)], ""),
        ["a BudgetNeverOpens Blocked", "b BudgetNeverOpens Blocked"]
    );
    let overlapping = [
        a.clone(),
        b,
        shared("maxUnavailable", 1),
        budget("a", "maxUnavailable", 1),
    ];
    assert_eq!(findings(&overlapping, ""), ["a MultipleBudgets Blocked"]);
    assert_eq!(
        findings(&[a, job("j", json!({})), shared("maxUnavailable", 1)], ""),
        ["a BudgetSyncFailed Blocked", "j BudgetSyncFailed Blocked"]
    );
}

#[test]
fn an_autoscalers_minimum_is_the_replica_count() {
    let target = json!({"kind": "Deployment", "name": "web"});
    for (api_version, kind, field) in [
        ("autoscaling/v2", "HorizontalPodAutoscaler", "minReplicas"),
        ("keda.sh/v1alpha1", "ScaledObject", "minReplicaCount"),
    ] {
        let with = |replicas, least: i32| {
            let scaler = object(
                api_version,
                kind,
                "web",
                json!({"scaleTargetRef": target, field: least}),
            );
            findings(
                &[
                    deployment("web", replicas),
                    budget("web", "minAvailable", 2),
                    scaler,
                ],
                "",
            )
        };
        assert_eq!(with(1, 3), [""; 0]);
        assert_eq!(with(5, 2), ["web BudgetNeverOpens Blocked"]);
    }
}

#[test]
fn a_lone_webhook_harms_itself_and_no_other_workload() {
    let objects = [
        deployment("policy", 1),
        service("policy"),
        webhook("policy"),
        deployment("web", 2),
        budget("web", "maxUnavailable", 1),
    ];
    assert_eq!(
        findings(&objects, ""),
        [
            "policy WebhookLockout Blocked",
            "policy WebhookRefusesReplacement Disruptive",
            "policy WebhookDown Disruptive",
            "policy NoReadyReplica Disruptive"
        ]
    );
}

#[test]
fn a_pod_that_is_tied_to_one_node_cannot_move() {
    let tied = |spec| {
        [
            workload("Deployment", "web", 2, spec),
            budget("web", "maxUnavailable", 1),
        ]
    };
    assert_eq!(
        findings(&tied(json!({"nodeName": "a"})), ""),
        ["web PinnedByNodeName Disruptive"]
    );
    let selected = tied(json!({"nodeSelector": {"kubernetes.io/hostname": "a"}}));
    assert_eq!(findings(&selected, ""), ["web NodeAffinity Disruptive"]);
    let said = Folder::new()
        .pipe(list(&selected).to_string(), "check -f -")
        .stdout;
    assert!(
        said.contains("kubernetes.io/hostname=a. ("),
        "it counts made-up nodes: {said}"
    );
}

#[test]
fn the_drainer_decides() {
    let slow = [
        workload(
            "Deployment",
            "web",
            2,
            json!({"terminationGracePeriodSeconds": 1200}),
        ),
        budget("web", "maxUnavailable", 1),
    ];
    assert_eq!(findings(&slow, ""), ["web LongGracePeriod Safe"]);
    assert_eq!(
        findings(&slow, " --drainer eks"),
        ["web DrainerTimeout Unknown"]
    );
    assert_eq!(findings(&slow, " --drainer spot"), ["web GraceCut Unknown"]);
    assert_eq!(
        findings(
            &[deployment("web", 2), budget("web", "maxUnavailable", 0)],
            " --drainer gke"
        ),
        [
            "web BudgetNeverOpens Disruptive",
            "web DrainerForces Disruptive"
        ]
    );
    let mut marked = deployment("web", 2);
    marked["spec"]["template"]["metadata"]["annotations"] =
        json!({"karpenter.sh/do-not-disrupt": "true"});
    assert_eq!(
        findings(
            &[marked, budget("web", "maxUnavailable", 1)],
            " --drainer karpenter"
        ),
        ["web PodOptedOut Blocked"]
    );
}

#[test]
fn what_cannot_be_judged_is_not_called_safe() {
    let operated = object("example.com/v1", "Database", "db", json!({"instances": 3}));
    assert_eq!(
        findings(&[operated, budget("db", "maxUnavailable", 1)], ""),
        ["db UnknownController Unknown"]
    );
    let patch = object("apps/v1", "Deployment", "web", json!({"replicas": 3}));
    let run = Folder::new().pipe(patch.to_string(), "check -f - --fail-on blocked");
    assert!(
        run.code == 1 && run.stderr.contains("no pod template"),
        "{run:?}"
    );
}

#[test]
fn replicas_that_no_budget_keeps_up_may_go_down() {
    let pair = |least: i32| {
        findings(
            &[deployment("web", 2), budget("web", "minAvailable", least)],
            "",
        )
    };
    assert_eq!(
        findings(&[deployment("web", 2)], ""),
        ["web NoBudget Unknown"]
    );
    assert_eq!(pair(0), ["web NoBudget Unknown"]);
    assert_eq!(pair(1), [""; 0]);
}

#[test]
fn objects_without_a_namespace_go_in_the_one_that_is_given() {
    let mut web = deployment("web", 2);
    web["metadata"]["namespace"] = "shop".into();
    let objects = [web, budget("web", "maxUnavailable", 0)];
    assert_eq!(
        findings(&objects, " -n shop"),
        ["web BudgetNeverOpens Blocked"]
    );
    let run = Folder::new().pipe(list(&objects).to_string(), "check -f - --fail-on blocked");
    assert!(
        run.code == 1 && run.stderr.contains("names no namespace. Give it with -n"),
        "{run:?}"
    );
}

#[test]
fn the_gate_trips_at_its_verdict_and_spares_the_disposable() {
    let code = |objects: &[Value], limit: &str| {
        let words = format!("check -f - --fail-on {limit}");
        Folder::new().pipe(list(objects).to_string(), &words).code
    };
    let mut lone = deployment("web", 1);
    let objects = std::slice::from_ref(&lone);
    assert_eq!(
        [code(objects, "disruptive"), code(objects, "blocked")],
        [3, 0]
    );
    lone["spec"]["template"]["metadata"]["annotations"] =
        json!({"drainsight.io/disposable": "true"});
    assert_eq!(code(std::slice::from_ref(&lone), "disruptive"), 0);
    assert_eq!(
        code(&[lone, budget("web", "minAvailable", 1)], "blocked"),
        3
    );
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let folder = Folder::new();
    // As when helm fails at the head of the pipe.
    (folder.pipe("", "check -f -")).assert_refused(1, &["no Kubernetes objects"]);
    let huge = deployment("web", i32::MAX).to_string();
    (folder.pipe(huge, "check -f -")).assert_refused(1, &["Deployment default/web", "500000"]);
    let wrong = MANIFESTS.replace("replicas: 6", "replicas: six");
    (folder.pipe(wrong, "check -f -")).assert_refused(1, &["line 7", "Deployment default/web"]);
    (folder.run("check -f shop.json -n shpo"))
        .assert_refused(1, &["no workload in namespace shpo"]);
}

#[test]
fn a_dump_adds_what_only_its_pods_and_nodes_show() {
    let mut objects = shop();
    let answer = |objects: &[Value]| {
        let words = "check -f - --complete -n shop -o json";
        Folder::new().pipe(list(objects).to_string(), words).json()
    };
    let whole = answer(&objects);
    let expected = [
        "debug BarePod Lossy",
        "payments BudgetNeverOpens Blocked",
        // Both its replicas are on one node.
        "payments NoReadyReplica Disruptive",
        "db VolumeNodeAffinity Disruptive",
        "db NoReadyReplica Disruptive",
    ];
    assert_eq!(
        (findings_in(&whole), &whole["basis"]),
        (expected.map(String::from).to_vec(), &json!("Cluster"))
    );

    objects.retain(|object| object["metadata"]["namespace"] == "shop");
    let status = &mut find(&mut objects, "PodDisruptionBudget", "web")["status"];
    (status["currentHealthy"], status["disruptionsAllowed"]) = (2.into(), 0.into());
    // Beside the others it would be evicted, and its replacement might open the budget.
    let sick = find(&mut objects, "Pod", "web");
    (sick["status"]["conditions"], sick["spec"]["nodeName"]) = (json!([]), "worker-3".into());
    let alone = answer(&objects);
    assert_eq!(alone["basis"], "Pods");
    assert_eq!(
        findings_in(&alone),
        [
            expected[0],
            expected[1],
            expected[2],
            "web BudgetExhausted Blocked",
            "web NoReadyReplica Disruptive",
            expected[4]
        ]
    );
}

#[test]
fn sarif_points_at_the_object_to_change_and_keeps_text_as_text() {
    let folder = Folder::new();
    folder.write(
        "k8s/a b#.yaml",
        MANIFESTS.replace("name: debug", "name: '[x](y){0}'"),
    );
    let log = folder.run("check -f ./k8s -o sarif").json();
    let results = log["runs"][0]["results"].as_array().unwrap();
    let of = |rule: &str| results.iter().find(|it| it["ruleId"] == rule).unwrap();
    assert_eq!(
        of("BudgetNeverOpens")["locations"][0]["physicalLocation"],
        json!({
            "artifactLocation": {"uri": "k8s/a%20b%23.yaml"},
            "region": {"startLine": 21, "startColumn": 1, "endLine": 21, "endColumn": 2},
        })
    );
    let text = of("BarePod")["message"]["text"].as_str().unwrap();
    assert!(text.starts_with(r"Pod default/\[x\](y){{0}}:"), "{text}");
}

#[test]
fn a_blanket_acceptance_does_not_cover_a_load_balancer_that_has_no_budget() {
    let mut edge = service("edge");
    edge["spec"]["type"] = "LoadBalancer".into();
    let folder = Folder::new();
    folder.write(
        "accept.yaml",
        "accept: [{namespace: default, reasons: [NoReadyReplica], why: It may blink.}]",
    );
    let code = |objects: &[Value]| {
        let words = "check -f - --accept accept.yaml --fail-on disruptive";
        folder.pipe(list(objects).to_string(), words).code
    };
    assert_eq!(code(&[deployment("edge", 2), service("edge")]), 0);
    assert_eq!(code(&[deployment("edge", 2), edge]), 3);
}

#[test]
fn a_namespace_is_judged_without_what_no_drain_of_it_meets() {
    let mut objects = shop();
    let mut leftover = find(&mut objects, "Pod", "debug").clone();
    leftover["metadata"] = json!({"name": "leftover", "namespace": "shop", "uid": "1",
        "deletionTimestamp": "2020-01-01T00:00:00Z", "finalizers": ["example.com/hold"]});
    (leftover["spec"]["nodeName"], leftover["status"]["phase"]) = ("gone".into(), "Failed".into());
    // The rule for its owner hangs on a custom resource that the input lacks.
    let mut guest = find(&mut objects, "Pod", "debug").clone();
    guest["metadata"] = json!({"name": "guest", "namespace": "ci", "uid": "2", "ownerReferences": [{
        "apiVersion": "kubevirt.io/v1", "kind": "VirtualMachineInstance", "name": "guest",
        "uid": "3", "controller": true,
    }]});
    objects.extend([leftover, guest]);
    let answer = |flags: &str| {
        let words = format!("check -f - --complete -o json {flags}");
        Folder::new()
            .pipe(list(&objects).to_string(), &words)
            .json()
    };
    let own = answer("-n shop");
    assert_eq!(own["basis"], "Cluster");
    assert_eq!(own["complete"], true, "{own:#}");
    assert!(!own.to_string().contains("leftover"), "{own:#}");
    assert_eq!(answer("-n ci")["complete"], false);
}
