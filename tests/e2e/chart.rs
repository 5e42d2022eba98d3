//! The chart, and the files generated from it and for it.

use std::collections::BTreeSet;
use std::fs;

use harness::api::{condition, name_of};
use harness::chart::{RELEASE, chart, of_kind, render, template};
use harness::objects::{namespace, object, pod, preview};
use harness::plane::Plane;
use harness::process::{Run, Scratch};
use harness::shortcuts::REPORTS;
use harness::tools::{checkout, drainsight, isolated, tool};
use harness::wait::eventually;
use serde_json::{Value, json};

const CRD: &str =
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/drainreports.drainsight.io";
const OUR_PODS: &str = "app.kubernetes.io/name=drainsight";

fn a_rule() -> Value {
    json!({"group": "example.com", "kind": "Widget", "afterEviction": "Recreated"})
}

fn strings(list: &Value) -> Vec<String> {
    serde_json::from_value::<Option<_>>(list.clone())
        .unwrap()
        .unwrap_or_default()
}

#[test]
fn it_installs_on_a_bare_cluster_under_pod_security_restricted() {
    let plane = Plane::start();
    plane.add_nodes(&["a", "b"]);
    plane.create(namespace(RELEASE).label("pod-security.kubernetes.io/enforce", "restricted"));
    let notes = plane
        .helm(&["install", RELEASE, "--wait"])
        .arg(chart())
        .succeed();
    assert!(notes.contains("kubectl get drainreports"), "{notes}");
    plane.await_ready_pods(RELEASE, OUR_PODS, 2);
    assert_eq!(plane.helm(&["get", "hooks", RELEASE]).succeed().trim(), "");

    let values = json!({
        "podDisruptionBudget": {"enabled": true}, "rules": [a_rule()], "rescue": {"enabled": true},
        "dashboard": {"enabled": true}, "podLabels": {"team": "platform"},
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
        "extraEnv": [{"name": "TZ", "value": "UTC"}],
        "networkPolicy": {
            "enabled": true, "apiServerCIDRs": ["10.0.0.1/32"],
            "metricsFrom": [{"podSelector": {"matchLabels": {"app": "prometheus"}}}],
        },
    });
    let mut upgrade = plane.helm(&["upgrade", RELEASE, "--wait", "--values=-"]);
    upgrade.arg(chart()).input(&values.to_string()).succeed();
    plane.await_ready_pods(RELEASE, &format!("{OUR_PODS},team=platform"), 2);
    let budget = "/apis/policy/v1/namespaces/drainsight/poddisruptionbudgets/drainsight";
    plane.await_object(budget, "open to one eviction", |budget| {
        budget["status"]["expectedPods"] == 2 && budget["status"]["disruptionsAllowed"] == 1
    });
    let policy = "/apis/networking.k8s.io/v1/namespaces/drainsight/networkpolicies/drainsight";
    let policy = &plane.api().get(policy)["spec"];
    let admin_port = json!([{"port": 8080, "protocol": "TCP"}]);
    assert_eq!(
        policy["ingress"],
        json!([{"from": values["networkPolicy"]["metricsFrom"], "ports": admin_port}])
    );
    assert_eq!(
        policy["egress"][0]["to"],
        json!([{"ipBlock": {"cidr": "10.0.0.1/32"}}])
    );
}

#[test]
fn its_own_pods_neither_hold_up_the_drain_of_a_lone_node_nor_raise_a_warning() {
    let plane = Plane::start();
    plane.add_nodes(&["a"]);
    let mut install = plane.helm(&["install", RELEASE, "--create-namespace", "--wait"]);
    install.arg(chart()).succeed();
    plane.await_ready_pods(RELEASE, OUR_PODS, 2);
    // The pods only pretend to run, so this process outlives their eviction.
    let _operator = plane.operator().start();
    plane.kubectl(&["drainsight", "forecast", "a", "--fail-on=unknown"]);
    let notice = "/apis/drainsight.io/v1alpha1/drainnotices/cluster";
    plane.await_object(notice, "empty", |notice| {
        notice["spec"]["nodes"] == json!({})
    });

    plane.kubectl(&["drain", "a", "--timeout=3m"]);
    plane.await_report("a", "SafeToPowerOff", |report| {
        condition(report, "SafeToPowerOff") == Some("True")
    });
    plane.uncordon("a");
    plane.await_ready_pods(RELEASE, OUR_PODS, 2);
}

#[test]
fn whoever_may_view_the_cluster_may_read_reports_the_notice_and_one_lease() {
    let plane = Plane::start();
    plane.install_chart(&[]);
    let binding = "create clusterrolebinding reader --clusterrole=view --user=reader";
    plane.kubectl(&Vec::from_iter(binding.split(' ')));
    let may = |words: &str| {
        let mut kubectl = plane.kubectl_command(&["auth", "can-i", "--as=reader", "-n", RELEASE]);
        kubectl.args(words.split(' ')).finish().code == Some(0)
    };
    for words in [
        "list drainreports",
        "get drainnotices",
        "get leases/drainsight",
    ] {
        eventually(words, || may(words).then_some(()).ok_or("no"));
    }
    for words in ["update drainnotices", "get leases/other", "list leases"] {
        assert!(!may(words), "{words}");
    }
}

#[test]
fn overridden_names_reach_every_object_and_the_lease() {
    for (values, name, label) in [
        (json!({"nameOverride": "on"}), "drainsight-on", "on"),
        (json!({"fullnameOverride": "no"}), "no", "drainsight"),
    ] {
        let objects = render(&values);
        for object in objects
            .iter()
            .filter(|object| object["spec"]["group"].is_null())
        {
            assert!(name_of(object).starts_with(name), "{object}");
            assert_eq!(
                object["metadata"]["labels"]["app.kubernetes.io/name"],
                label
            );
        }
        let pod = &of_kind(&objects, "Deployment")["spec"]["template"]["spec"];
        assert!(strings(&pod["containers"][0]["args"]).contains(&format!("--lease-name={name}")));
        let role = of_kind(&objects, "Role");
        assert_eq!(role["rules"][1]["resourceNames"], json!([name]));
    }
}

#[test]
fn the_plain_manifests_install_through_kustomize() {
    let plane = Plane::start();
    plane.add_nodes(&["a"]);
    plane
        .kubectl_command(&["apply", "-k"])
        .arg(checkout().join("deploy"))
        .succeed();
    plane.await_ready_pods(RELEASE, OUR_PODS, 2);
    eventually("the CRD", || plane.api().try_get(REPORTS));
    let mut guard = plane.kubectl_command(&["apply", "-f"]);
    let guard = guard.arg(checkout().join("deploy/guard.yaml")).finish();
    let is_served = plane.minor_version() >= 30;
    assert_eq!(guard.code == Some(0), is_served, "{guard:?}");
}

#[test]
fn the_crd_is_upgraded_and_outlives_an_uninstall_unless_told_not_to() {
    let plane = Plane::start_api_only();
    let old_chart = plane.dir().join("old-chart");
    isolated("cp")
        .arg("-R")
        .arg(chart())
        .arg(&old_chart)
        .succeed();
    let old_crd = old_chart.join("files/crd.yaml");
    let mut crd: Value = serde_saphyr::from_str(&fs::read_to_string(&old_crd).unwrap()).unwrap();
    crd["spec"]["names"]["shortNames"] = json!(["olddrains"]);
    fs::write(old_crd, crd.to_string()).unwrap();
    plane
        .helm(&["install", RELEASE, "--create-namespace"])
        .arg(old_chart)
        .succeed();
    let short_names = || plane.api().get(CRD)["spec"]["names"]["shortNames"].take();
    assert_eq!(short_names(), json!(["olddrains"]));

    plane.install_chart(&[]);
    assert_eq!(short_names(), json!(["drains"]));

    plane.create(preview("saturday", &["a"]));
    plane.helm(&["uninstall", RELEASE]).succeed();
    assert_eq!(name_of(&plane.api().list(REPORTS)[0]), "saturday");

    plane.install_chart(&["crds.keep=false"]);
    plane.helm(&["uninstall", RELEASE]).succeed();
    plane.await_gone(CRD);
}

#[test]
fn bad_values_are_refused_by_name() {
    for (values, named) in [
        ("replicas: 2", "replicas"),
        ("rescue: {enable: true}", "enable"),
        ("log: {format: xml}", "format"),
        ("retention: {age: 7d}", "age"),
        ("retention: {age: 0h}", "age"),
        ("drainTaints: ['a=b:NoSchedule']", "drainTaints"),
        ("fullnameOverride: Drain_Sight", "fullnameOverride"),
        (
            "networkPolicy: {apiServerCIDRs: [10.0.0.1]}",
            "apiServerCIDRs",
        ),
        ("serviceAccount: {create: false}", "serviceAccount.name"),
        (
            "prometheusRule: {enabled: true, disabled: [PodLost]}",
            "DrainsightPodLost",
        ),
    ] {
        let error = template(values).fail();
        assert!(error.contains(named), "{values}: {error}");
    }
}

/// What the operator's account may do in a namespace, beyond what any account may, as
/// `verb resource` or `verb resource name`.
fn rights(plane: &Plane, namespace: &str) -> BTreeSet<String> {
    let of = |account: &str| {
        let review = json!({"apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectRulesReview", "spec": {"namespace": namespace}});
        let path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews";
        let user = format!("--as=system:serviceaccount:{RELEASE}:{account}");
        let mut kubectl = plane.kubectl_command(&["create", "--raw", path, "-f-", &user]);
        let reply: Value =
            serde_json::from_str(&kubectl.input(&review.to_string()).succeed()).unwrap();
        let mut rights = BTreeSet::new();
        for rule in reply["status"]["resourceRules"].as_array().unwrap() {
            let names = strings(&rule["resourceNames"]).join(",");
            for resource in strings(&rule["resources"]) {
                let verbs = strings(&rule["verbs"]).into_iter();
                rights.extend(
                    verbs.map(|verb| format!("{verb} {resource} {names}").trim().to_owned()),
                );
            }
        }
        rights
    };
    &of(RELEASE) - &of("nobody")
}

#[test]
fn the_operator_may_write_only_its_own_objects_and_never_read_a_secret() {
    let plane = Plane::start_api_only();
    plane.install_chart(&[]);
    let everywhere = rights(&plane, "default");
    let is_read = |right: &&String| {
        ["get ", "list ", "watch "]
            .iter()
            .any(|verb| right.starts_with(verb))
    };
    let (reads, writes): (Vec<_>, Vec<_>) = everywhere.iter().partition(is_read);
    assert_eq!(
        writes,
        [
            "create drainnotices",
            "create drainreports",
            "create events",
            "delete drainreports",
            "patch drainreports",
            "update drainnotices",
            "update drainreports/status",
        ]
    );
    // A wildcard or a subresource, such as pods/log, could read as much as a Secret holds.
    let too_much = ["secrets", "configmaps", "*", "/"];
    assert!(
        !reads
            .iter()
            .any(|right| too_much.iter().any(|word| right.contains(word))),
        "{reads:?}"
    );

    let at_home = rights(&plane, RELEASE);
    assert_eq!(
        Vec::from_iter(&at_home - &everywhere),
        [
            "create leases",
            "get leases drainsight",
            "update leases drainsight"
        ]
    );

    assert_eq!(
        Vec::from_iter(&rights(&plane, "kube-system") - &everywhere),
        [
            "list configmaps cluster-autoscaler-status",
            "watch configmaps cluster-autoscaler-status"
        ]
    );

    plane.install_chart(&["rescue.enabled=true"]);
    assert_eq!(rights(&plane, "default"), everywhere);
    assert_eq!(
        Vec::from_iter(&rights(&plane, RELEASE) - &at_home),
        ["create secrets", "delete secrets", "update secrets"]
    );
}

#[test]
fn the_service_monitor_finds_the_admin_port_and_keeps_our_labels() {
    let objects = render(&json!({"serviceMonitor": {"enabled": true}, "adminPort": 9090}));
    let monitor = &of_kind(&objects, "ServiceMonitor")["spec"];
    let service = of_kind(&objects, "Service");
    let pod = &of_kind(&objects, "Deployment")["spec"]["template"];
    for (selector, object) in [
        (&monitor["selector"]["matchLabels"], service),
        (&service["spec"]["selector"], pod),
    ] {
        for (key, value) in selector.as_object().unwrap() {
            assert_eq!(&object["metadata"]["labels"][key], value);
        }
    }
    let (port, container) = (&service["spec"]["ports"][0], &pod["spec"]["containers"][0]);
    assert_eq!(monitor["endpoints"][0]["port"], port["name"]);
    assert_eq!(
        container["ports"],
        json!([{"name": port["targetPort"], "containerPort": 9090}])
    );
    assert!(strings(&container["args"]).contains(&"--admin-addr=:9090".to_owned()));
    assert_eq!(monitor["endpoints"][0]["honorLabels"], true);
}

#[test]
fn generated_files_are_not_stale() {
    let fresh = Scratch::new();
    isolated("cp")
        .arg("-R")
        .arg(checkout().join("charts"))
        .arg(fresh.path())
        .succeed();
    let mut generate = isolated(checkout().join("scripts/generate"));
    generate
        .env("HELM", tool("helm"))
        .arg(drainsight())
        .current_dir(fresh.path())
        .succeed();
    for file in [
        "crds/drainreports.yaml",
        "crds/drainnotices.yaml",
        "charts/drainsight/files/crd.yaml",
        "charts/drainsight/files/notice-crd.yaml",
        "deploy/drainsight.yaml",
        "deploy/guard.yaml",
        "docs/reference/findings.md",
        "docs/reference/flags.md",
    ] {
        let [kept, made] =
            [checkout(), fresh.path()].map(|root| fs::read(root.join(file)).unwrap());
        assert!(kept == made, "{file} is stale: run `make generate`");
    }
    let metadata: Value =
        serde_saphyr::from_slice(&fs::read(chart().join("Chart.yaml")).unwrap()).unwrap();
    assert_eq!(metadata["appVersion"], env!("CARGO_PKG_VERSION"));
    assert_eq!(metadata["version"], env!("CARGO_PKG_VERSION"));
}

/// The Deployment's flags for these values, with its rules file written where a process can
/// read it. The harness chooses the admin address.
fn flags_for(plane: &Plane, values: &Value) -> Vec<String> {
    let objects = render(values);
    let container = &of_kind(&objects, "Deployment")["spec"]["template"]["spec"]["containers"][0];
    let mut flags = strings(&container["args"]);
    assert_eq!(flags.remove(0), "controller");
    flags.retain(|flag| !flag.starts_with("--admin-addr"));
    if let Some(mount) = container["volumeMounts"][0]["mountPath"].as_str() {
        for (file, text) in of_kind(&objects, "ConfigMap")["data"].as_object().unwrap() {
            plane.scratch.write(file, text.as_str().unwrap());
        }
        let here = plane.dir().to_string_lossy();
        flags = flags
            .iter()
            .map(|flag| flag.replace(mount, &here))
            .collect();
    }
    flags
}

#[test]
fn the_default_values_are_the_programs_defaults() {
    let help = isolated(drainsight()).args(["controller", "-h"]).succeed();
    let help = help.split_whitespace().collect::<Vec<_>>().join(" ");
    let objects = render(&json!({}));
    let pod = &of_kind(&objects, "Deployment")["spec"]["template"]["spec"];
    for flag in &strings(&pod["containers"][0]["args"])[1..] {
        let (name, value) = flag.split_once('=').unwrap();
        let (_, rest) = help.split_once(&format!("{name} <")).unwrap();
        let (_, default) = rest.split_once("[default: ").unwrap();
        assert!(default.starts_with(&format!("{value}]")), "{flag}: {help}");
    }
}

#[test]
fn values_reach_the_running_operator() {
    let plane = Plane::start_api_only();
    plane.install_chart(&[]);
    plane.add_nodes(&["ours", "karpenters", "spare"]);
    let widget = json!({"apiVersion": "example.com/v1", "kind": "Widget",
                        "metadata": {"name": "w", "uid": "1"}});
    plane.create(object("v1", "ServiceAccount", "default").namespace("default"));
    plane.create(pod("widget-0").on("ours").owned_by(&widget));
    for (node, key) in [
        ("ours", "example.com/retiring"),
        ("karpenters", "karpenter.sh/disrupted"),
    ] {
        let taints = json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}});
        plane.api().patch(&format!("/api/v1/nodes/{node}"), &taints);
    }
    let draining = "drainsight_node_draining";

    let values = json!({"rules": [a_rule()], "drainTaints": ["example.com/retiring"],
        "drainers": [{"name": "retirer", "taints": ["example.com/retiring"]}],
        "log": {"format": "json"}, "retention": {"age": "1h30m", "count": 1_000_000}});
    let mut operator = plane.operator().flags(flags_for(&plane, &values)).start();
    plane.await_report("ours", "by our rule", |report| {
        report["status"]["pods"][0]["fate"] == "Moves" && report["status"]["drainer"] == "retirer"
    });
    operator.await_metric(draining, &[("node", "ours")], Some(1.0));
    assert_eq!(operator.metric(draining, &[("node", "karpenters")]), None);
    operator.process.terminate();
    let log = operator.process.log();
    assert!(log.starts_with('{'), "{log}");

    plane.cordon("spare");
    let values = json!({"drainTaints": [], "extraArgs": ["--log-format=json"]});
    let operator = plane.operator().flags(flags_for(&plane, &values)).start();
    assert!(operator.process.log().starts_with('{'));
    operator.await_metric(draining, &[("node", "spare")], Some(1.0));
    assert_eq!(operator.metric(draining, &[]), Some(1.0));
}

#[cfg(target_os = "linux")]
#[test]
fn in_a_pod_the_operator_needs_only_its_token_files_and_uses_every_right_to_read() {
    let plane = Plane::start_api_only();
    plane.install_chart(&[]);
    plane.add_nodes(&["a"]);
    plane.cordon("a");
    let flags = flags_for(&plane, &json!({}));
    let _operator = plane.operator().in_cluster().flags(flags).start();
    plane.await_report("a", "current", |report| {
        condition(report, "Current") == Some("True")
    });

    let mut granted = rights(&plane, "default");
    granted.retain(|right| right.starts_with("watch "));
    eventually("a watch of every kind that may be watched", || {
        let requests = plane.operator_requests();
        // A custom resource that is not served is only ever listed.
        let used = (requests.iter()).filter(|request| {
            request["verb"] == "watch"
                || (request["verb"] == "list" && request["responseStatus"]["code"] == 404)
        });
        let used =
            used.map(|watch| format!("watch {}", watch["objectRef"]["resource"].as_str().unwrap()));
        let unused = &granted - &used.collect();
        unused
            .is_empty()
            .then_some(())
            .ok_or(format!("{unused:?} unused"))
    });
    let mut forbidden = plane.operator_requests();
    forbidden.retain(|request| request["responseStatus"]["code"] == 403);
    assert_eq!(forbidden, Vec::<Value>::new());
}

/// The paths of a schema's fields that have no description.
fn undocumented(schema: &Value, path: &str) -> Vec<String> {
    let fields = schema.get("items").unwrap_or(schema)["properties"].as_object();
    let check = |(name, field): (&String, &Value)| {
        let path = format!("{path}.{name}");
        let own = field["description"]
            .as_str()
            .is_none_or(str::is_empty)
            .then(|| path.clone());
        own.into_iter().chain(undocumented(field, &path))
    };
    fields.into_iter().flatten().flat_map(check).collect()
}

#[test]
fn the_resource_explains_itself_and_refuses_a_bad_spec() {
    let plane = Plane::start_api_only();
    plane.install_chart(&[]);
    plane.create(preview("good", &["a"]));
    for (spec, complaint) in [
        (json!({}), "exactly one"),
        (
            json!({"nodeNames": ["a"], "nodeSelector": {}}),
            "exactly one",
        ),
        (json!({"nodeNames": []}), "at least 1"),
        (json!({"nodeNames": [""]}), "at least 1"),
    ] {
        let report = object("drainsight.io/v1alpha1", "DrainReport", "bad")
            .spec(spec)
            .0;
        let refusal = plane
            .api()
            .call(http::Method::POST, REPORTS, &report)
            .unwrap_err();
        assert!(refusal.message.contains(complaint), "{refusal}");
    }

    let crd = plane.api().get(CRD);
    assert_eq!(
        undocumented(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], ""),
        [""; 0]
    );
    eventually("kubectl explain to know the resource", || {
        let explained = plane
            .kubectl_command(&["explain", "drains.status.pods.fate"])
            .finish()
            .stdout;
        explained
            .contains("once it is evicted")
            .then_some(())
            .ok_or(explained)
    });

    let (plain, wide) = (
        plane.kubectl(&["get", "drains"]),
        plane.kubectl(&["get", "drains", "-o", "wide"]),
    );
    assert!(
        ["PHASE", "VERDICT", "LOST", "AGE"]
            .iter()
            .all(|column| plain.contains(column)),
        "{plain}"
    );
    assert!(
        ["RETURNS", "UNKNOWN", "FLAGS"]
            .iter()
            .all(|column| wide.contains(column) && !plain.contains(column)),
        "{wide}"
    );
}

#[test]
fn operators_resources_are_granted_unless_refused() {
    for (value, is_granted) in [("true", true), ("false", false)] {
        let rendered = template(&format!("rbac: {{readOperatorResources: {value}}}")).succeed();
        assert_eq!(rendered.contains("longhorn.io"), is_granted, "{value}");
    }
}

#[test]
fn the_role_in_kube_system_can_be_left_out() {
    for (value, is_granted) in [("true", true), ("false", false)] {
        let rendered = template(&format!("rbac: {{readAutoscalerStatus: {value}}}")).succeed();
        assert_eq!(
            rendered.contains("namespace: kube-system"),
            is_granted,
            "{value}"
        );
    }
}

#[test]
fn the_role_lets_a_rule_see_its_evidence() {
    let plane = Plane::start_api_only();
    plane.install_chart(&[]);
    plane.add_nodes(&["a", "b"]);
    let create = |object: Value| -> Value {
        let mut kubectl = plane.kubectl_command(&["create", "-ojson", "-f-"]);
        serde_json::from_str(&kubectl.input(&object.to_string()).succeed()).unwrap()
    };
    let crd = "virtualmachineinstances.kubevirt.io";
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    create(json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": crd},
        "spec": {
            "group": "kubevirt.io", "scope": "Namespaced",
            "names": {"kind": "VirtualMachineInstance", "plural": "virtualmachineinstances"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    }));
    let machines = "/apis/kubevirt.io/v1/namespaces/default/virtualmachineinstances";
    eventually("the CRD", || plane.api().try_get(machines));
    let in_default = |name: &str| json!({"name": name, "namespace": "default"});
    create(
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": in_default("default")}),
    );
    let machine = create(json!({
        "apiVersion": "kubevirt.io/v1", "kind": "VirtualMachineInstance",
        "metadata": in_default("guest"), "spec": {"evictionStrategy": "LiveMigrate"},
    }));
    plane.create(pod("launcher").on("a").owned_by(&machine));
    let running = json!({"status": {"phase": "Running"}});
    (plane.api()).patch("/api/v1/namespaces/default/pods/launcher/status", &running);
    plane.create(preview("saturday", &["a"]));

    let operator = plane.operator().start();
    let await_verdict = |verdict: &str| {
        plane.await_report("saturday", verdict, |report| {
            report["status"]["verdict"] == verdict && condition(report, "Current") == Some("True")
        });
        let answer = plane.kubectl(&["drainsight", "forecast", "a", "-o", "json"]);
        let answer: Value = serde_json::from_str(&answer).unwrap();
        assert_eq!(answer["items"][0]["status"]["verdict"], verdict);
    };
    await_verdict("Blocked");
    let shut_down = json!({"spec": {"evictionStrategy": "None"}});
    plane.api().patch(&format!("{machines}/guest"), &shut_down);
    await_verdict("Lossy");
    eventually("current data", || {
        match operator.metric("drainsight_data_current", &[]) {
            Some(1.0) => Ok(()),
            other => Err(format!("{other:?}")),
        }
    });

    let snapshot: Value =
        serde_json::from_str(&plane.kubectl(&["drainsight", "snapshot"])).unwrap();
    assert_eq!(snapshot["serverVersion"]["source"], "Server");
}
