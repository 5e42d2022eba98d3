//! Whether a replacement starts on the node that it gets.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason::*, Verdict};
use harness::objects::{
    Object, ZONE, budget, daemon_set, deployment, local_volume, namespace, object, pod, webhook,
};
use serde_json::{Value, json};

use crate::dump::{Dump, run_on};
use crate::rehearse::rehearse;

const IMAGE: &str = "example.com/app:1";
const ARCH: &str = "kubernetes.io/arch";
const DRIVER: &str = "disk.example.com";
const SURGE: &str = "--max-surge 1 --max-unavailable 0";

/// The reason of each problem, with a `?` after one that is only possible.
fn problems(answer: &Value) -> Vec<String> {
    let problems = answer["problems"].as_array().unwrap().iter();
    let own = problems.filter(|problem| problem["name"] == "web");
    let word = |problem: &Value| {
        let reason = problem["mayLeadTo"].as_str().or(problem["reason"].as_str());
        let mark = if problem["possible"] == true { "?" } else { "" };
        format!("{}{mark}", reason.unwrap())
    };
    own.map(word).collect()
}

/// The problems of workload `web` when node `a` is drained.
fn drain(dump: &Dump) -> Vec<String> {
    problems(&dump.json(&["forecast", "a"]))
}

#[track_caller]
fn assert_quiet(dump: &Dump) {
    assert_eq!(dump.forecast().verdict, Verdict::Safe);
    dump.row("web-0").is(Allowed, Moves, Certain);
}

/// `web` has a replica on `a`, and one on `home`, which takes no further pod.
fn cluster(nodes: &[&str], web: Object) -> Dump {
    let mut dump = Dump::with_nodes(&[&["a", "home"], nodes].concat());
    dump.edit("Node", "home", json!({"spec": {"unschedulable": true}}));
    dump.run(web, &["a", "home"]);
    dump
}

fn web() -> Object {
    deployment("web", 2)
}

fn pulled(policy: &str) -> Object {
    web().container(json!({"imagePullPolicy": policy}))
}

fn list_images(dump: &mut Dump, node: &str, names: &[impl AsRef<str>]) {
    let images = Vec::from_iter(names.iter().map(|it| json!({"names": [it.as_ref()]})));
    dump.edit("Node", node, json!({"status": {"images": images}}));
}

fn label(dump: &mut Dump, node: &str, key: &str, value: &str) {
    dump.edit("Node", node, json!({"metadata": {"labels": {key: value}}}));
}

fn created_in(year: u32) -> Value {
    json!({"metadata": {"creationTimestamp": format!("{year}-01-01T00:00:00Z")}})
}

fn waiting(reason: &str) -> Value {
    let (phase, restarts) = match reason {
        "CrashLoopBackOff" => ("Running", 9),
        _ => ("Pending", 0),
    };
    let state = json!({"waiting": {"reason": reason}});
    let statuses = json!([{"name": "app", "restartCount": restarts, "state": state}]);
    json!({"status": {"phase": phase, "conditions": [], "containerStatuses": statuses}})
}

fn waiting_pod(name: &str, node: &str, reason: &str) -> Object {
    pod(name)
        .on(node)
        .with(waiting(reason))
        .with(created_in(2021))
}

/// A pod on `home` fails to pull the image, which `b` lacks.
fn with_failing_pull(web: Object) -> Dump {
    let mut dump = cluster(&["b"], web);
    dump.add(waiting_pod("canary", "home", "ImagePullBackOff"));
    list_images(&mut dump, "b", &["pause:3"]);
    dump
}

#[test]
fn an_image_that_is_never_pulled_must_be_on_the_node() {
    let mut dump = cluster(&["b"], pulled("Never"));
    assert_quiet(&dump);
    list_images(&mut dump, "b", &["pause:3"]);
    assert_eq!(drain(&dump), ["ImageUnavailable"]);
    let mut with_neighbour = dump.clone();
    with_neighbour.add(pod("neighbour").on("b"));
    assert_quiet(&with_neighbour);
    list_images(&mut dump, "b", &["pause:3", IMAGE]);
    assert_quiet(&dump);
}

#[test]
fn a_full_list_of_images_does_not_show_that_one_is_missing() {
    let others = Vec::from_iter((0..50).map(|number| format!("other:{number}")));
    let mut never = cluster(&["b"], pulled("Never"));
    list_images(&mut never, "b", &others);
    assert_quiet(&never);
    list_images(
        &mut never,
        "a",
        &[&others[1..], &[IMAGE.to_owned()]].concat(),
    );
    assert_eq!(drain(&never), ["ImageUnavailable?"]);
    let mut failing = with_failing_pull(web());
    list_images(&mut failing, "b", &others);
    assert_eq!(drain(&failing), ["ImageUnavailable?"]);
}

#[test]
fn an_image_under_localhost_is_probably_in_no_registry() {
    for (image, listed, expected) in [
        ("localhost/app:1", "pause:3", &["ImageUnavailable?"][..]),
        ("localhost/app:1", "localhost/app:1", &[]),
        ("localhost:5000/app:1", "pause:3", &[]),
    ] {
        let mut dump = cluster(&["b"], web().container(json!({"image": image})));
        list_images(&mut dump, "b", &[listed]);
        assert_eq!(drain(&dump), expected, "{image}");
    }
}

#[test]
fn a_cached_image_helps_unless_it_is_always_pulled() {
    let latest = json!({"image": "example.com/app"});
    for (web, image, expected) in [
        (web(), IMAGE, &[][..]),
        (pulled("Always"), IMAGE, &["ImageUnavailable"]),
        (
            web().container(latest),
            "example.com/app:latest",
            &["ImageUnavailable"],
        ),
    ] {
        let mut dump = cluster(&["b"], web);
        dump.add(waiting_pod("canary", "home", "ErrImagePull").container(json!({"image": image})));
        list_images(&mut dump, "b", &[image]);
        assert_eq!(drain(&dump), expected);
    }
}

#[test]
fn a_pull_that_fails_for_reasons_of_its_own_is_no_evidence() {
    let failing = with_failing_pull(web());
    (failing.row("web-0").is(Allowed, Moves, Likely)).says(ImageUnavailable, "default/canary");
    let secrets = json!({"imagePullSecrets": [{"name": "registry"}]});
    assert_quiet(&with_failing_pull(web().pod_spec(secrets)));
    let mut pulled_since = failing.clone();
    pulled_since.edit("Node", "a", created_in(2022));
    assert_quiet(&pulled_since);
    let mut other_architecture = failing;
    for (node, architecture) in [("a", "amd64"), ("b", "amd64"), ("home", "arm64")] {
        label(&mut other_architecture, node, ARCH, architecture);
    }
    assert_quiet(&other_architecture);
}

#[test]
fn the_registry_that_admission_wrote_into_the_pod_is_written_again() {
    let mut dump = with_failing_pull(web());
    let mirrored =
        json!({"spec": {"containers": [{"name": "app", "image": "mirror.example.com/app:1"}]}});
    dump.edit("Pod", "web-0", mirrored.clone());
    assert!(!dump.row("web-0").has(ImageUnavailable));
    dump.edit("Pod", "canary", mirrored);
    assert!(dump.row("web-0").has(ImageUnavailable));
}

#[test]
fn a_replacement_that_does_not_start_does_not_reopen_its_budget() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(pulled("Never"), &["a", "a"]);
    dump.add(budget("web", 1));
    list_images(&mut dump, "b", &["pause:3"]);
    assert_eq!(drain(&dump), ["BudgetDeadlock", "ImageUnavailable"]);
}

#[test]
fn one_bad_node_among_many_is_a_possible_harm_that_names_it() {
    let names = Vec::from_iter((0..60).map(|number| format!("n{number}")));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let mut dump = Dump::with_nodes(&[&["a"], &names[..]].concat());
    dump.run(pulled("Never"), &["a", "a"]);
    dump.add(budget("web", 1));
    for name in names {
        list_images(
            &mut dump,
            name,
            &[if name == "n37" { "pause:3" } else { IMAGE }],
        );
    }
    assert_eq!(dump.forecast().verdict, Verdict::Unknown);
    assert!(drain(&dump).contains(&"BudgetDeadlock?".to_owned()));
    for command in [&["forecast", "a"][..], &["rehearse", "a", "n0"]] {
        let text = dump.text(command);
        assert!(text.contains("on n37, which lacks the image"), "{text}");
    }
}

#[test]
fn a_failure_meets_the_same_evidence() {
    let answer = with_failing_pull(web()).json(&["forecast", "a", "--failure"]);
    assert_eq!(problems(&answer), ["ImageUnavailable"]);
}

#[test]
fn a_roll_remembers_a_failed_pull_after_it_has_moved_that_pod() {
    let mut dump = Dump::with_nodes(&["a", "b", "c"]);
    dump.run(web(), &["b", "c"]);
    dump.add(budget("web", 1));
    dump.add(waiting_pod("canary", "a", "ImagePullBackOff"));
    for node in ["a", "b", "c"] {
        list_images(&mut dump, node, &[IMAGE]);
    }
    assert_eq!(problems(&rehearse(&dump, "a b c")), [""; 0]);
    let replaced = problems(&rehearse(&dump, &format!("a b c {SURGE}")));
    assert!(
        replaced.contains(&"ImageUnavailable".to_owned()),
        "{replaced:?}"
    );
}

#[test]
fn a_daemon_set_brings_an_image_to_a_new_node() {
    let mut dump = Dump::with_nodes(&["a", "b"]);
    dump.run(pulled("Never"), &["a", "b"]);
    dump.add(budget("web", 1));
    let roll = |dump: &Dump| problems(&rehearse(dump, &format!("a b {SURGE}")));
    assert!(roll(&dump).contains(&"ImageUnavailable".to_owned()));
    // It has no pod on the old nodes, and each new node gets one all the same.
    dump.add(daemon_set("puller"));
    assert_eq!(roll(&dump), [""; 0]);
}

#[test]
fn a_snapshot_names_no_image_and_gives_the_same_answer() {
    let others = Vec::from_iter((0..50).map(|number| format!("other:{number}")));
    for listed in [&others[..0], &others[..1], &others] {
        let mut dump = with_failing_pull(web());
        list_images(&mut dump, "b", listed);
        let snapshot = dump.snapshot().to_string();
        assert!(!snapshot.contains("example.com/app") && !snapshot.contains("other:"));
        let output = run_on(&snapshot, &["forecast", "a", "-o", "json"]);
        let answer = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(problems(&answer), drain(&dump));
    }
}

#[test]
fn a_new_image_rolls_out_and_clears_the_problem() {
    let dump = with_failing_pull(web());
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("web.json");
    let fixed = web().container(json!({"image": "example.com/app:2"}));
    std::fs::write(&path, fixed.0.to_string()).unwrap();
    let answer = dump.json(&["forecast", "a", "--with", path.to_str().unwrap()]);
    assert_eq!(problems(&answer), [""; 0]);
}

fn with_arm_node(web: Object, others: &[&str]) -> Dump {
    let mut dump = cluster(&[&["arm"], others].concat(), web);
    for node in ["a", "home"].iter().chain(others) {
        label(&mut dump, node, ARCH, "amd64");
    }
    label(&mut dump, "arm", ARCH, "arm64");
    dump
}

#[test]
fn an_untried_architecture_is_a_risk_only_where_no_other_has_room() {
    let dump = with_arm_node(web(), &[]);
    assert_eq!(drain(&dump), ["LandsOnOtherArchitecture?"]);
    assert_quiet(&with_arm_node(web(), &["b"]));
    let mut tried = dump.clone();
    tried.add(pod("neighbour").on("arm"));
    assert_quiet(&tried);
    let toleration = json!({"tolerations": [{"key": ARCH, "value": "arm64"}]});
    assert_quiet(&with_arm_node(web().pod_spec(toleration), &[]));
    let no_image = web().container(json!({"image": null}));
    assert_quiet(&with_arm_node(no_image, &[]));
}

#[test]
fn an_architecture_on_which_the_image_crashes_is_a_risk_beside_others() {
    let mut dump = with_arm_node(web(), &["b"]);
    list_images(&mut dump, "arm", &[IMAGE]);
    dump.add(waiting_pod("canary", "arm", "CrashLoopBackOff"));
    dump.row("web-0").says(HarmPossible, "crashes on arm64");
}

#[test]
fn a_node_starts_no_pods_if_several_are_stuck_and_none_has_started_since() {
    let with_stuck = |names: &[&str], web: Object| {
        let mut dump = cluster(&["b"], web);
        for name in names {
            dump.add(waiting_pod(name, "b", "ContainerCreating"));
        }
        dump
    };
    assert_quiet(&with_stuck(&["x"], web()));
    assert_eq!(
        drain(&with_stuck(&["x", "y"], web())),
        ["NodeStartsNoPods?"]
    );
    let on_host = json!({"hostNetwork": true});
    assert_quiet(&with_stuck(
        &["x", "y", "z"],
        web().pod_spec(on_host.clone()),
    ));
    let mut dump = with_stuck(&["x", "y", "z"], web());
    dump.add(
        pod("agent")
            .on("b")
            .pod_spec(on_host)
            .with(created_in(2022)),
    );
    assert_eq!(drain(&dump), ["NodeStartsNoPods"]);
    dump.add(pod("later").on("b").with(created_in(2022)));
    assert_quiet(&dump);
}

/// The problems when that many pods on `b` wait for that reason, each after `change`.
fn with_waiting(count: usize, reason: &str, change: fn(Object, &str) -> Object) -> Vec<String> {
    let mut dump = cluster(&["b"], web());
    list_images(&mut dump, "b", &["pause:3"]);
    for name in &["x", "y", "z"][..count] {
        dump.add(change(waiting_pod(name, "b", reason), name));
    }
    drain(&dump)
}

#[test]
fn pods_that_may_be_stuck_for_reasons_of_their_own_make_a_possible_harm() {
    let possible = ["NodeStartsNoPods?"];
    let own_image = |pod: Object, name: &str| pod.container(json!({"image": name}));
    for reason in [
        "CreateContainerError",
        "RunContainerError",
        "ImagePullBackOff",
    ] {
        assert_eq!(with_waiting(3, reason, own_image), possible, "{reason}");
        assert_eq!(with_waiting(2, reason, own_image), [""; 0], "{reason}");
    }
    let one_image = |pod: Object, _: &str| pod.container(json!({"image": "typo"}));
    assert_eq!(with_waiting(3, "ImagePullBackOff", one_image), [""; 0]);
    let unreported = |pod: Object, _: &str| pod.with(json!({"status": {"containerStatuses": []}}));
    assert_eq!(with_waiting(3, "ContainerCreating", unreported), possible);
    let with_secret = |pod: Object, name: &str| {
        pod.pod_spec(json!({"volumes": [{"name": "keys", "secret": {"secretName": name}}]}))
    };
    assert_eq!(with_waiting(3, "ContainerCreating", with_secret), possible);
}

#[test]
fn a_node_is_doubted_after_five_minutes_and_blamed_after_seven() {
    for (minute, expected) in [
        (4, &[][..]),
        (6, &["NodeStartsNoPods?"]),
        (8, &["NodeStartsNoPods"]),
    ] {
        let mut dump = cluster(&["b"], web());
        let heartbeat = format!("2021-01-01T00:0{minute}:00Z");
        let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": heartbeat});
        for node in ["a", "b", "home"] {
            dump.edit("Node", node, json!({"status": {"conditions": [ready]}}));
        }
        for name in ["x", "y", "z"] {
            dump.add(waiting_pod(name, "b", "ContainerCreating"));
        }
        assert_eq!(drain(&dump), expected, "{minute}");
    }
}

#[test]
fn one_stuck_pod_is_enough_beside_a_failing_network_plugin() {
    let mut dump = cluster(&["b"], web());
    let volumes = json!([{"name": "cni", "hostPath": {"path": "/etc/cni/net.d"}}]);
    let network = daemon_set("network").pod_spec(json!({"hostNetwork": true, "volumes": volumes}));
    dump.run(network, &["b"]);
    dump.edit("Pod", "network-0", waiting("CrashLoopBackOff"));
    assert_quiet(&dump);
    dump.add(waiting_pod("x", "b", "ContainerCreating"));
    assert_eq!(drain(&dump), ["NodeStartsNoPods?"]);
}

/// `plugin-0` is on `a` and `plugin-1` on `b`. Each has its socket in that folder.
fn with_driver(folder: &str) -> Dump {
    with_plugin(plugin(&format!("plugins/{folder}/")), &["a", "b"])
}

fn plugin(path: &str) -> Object {
    let path = format!("/var/lib/kubelet/{path}");
    daemon_set("plugin")
        .pod_spec(json!({"volumes": [{"name": "socket", "hostPath": {"path": path}}]}))
}

fn register(dump: &mut Dump, nodes: &[&str]) {
    for node in ["a", "b"] {
        let drivers = Vec::from_iter(nodes.contains(&node).then(|| json!({"name": DRIVER})));
        dump.add(object("storage.k8s.io/v1", "CSINode", node).spec(json!({"drivers": drivers})));
    }
}

fn with_plugin(plugin: Object, nodes: &[&str]) -> Dump {
    let mut dump = cluster(&["b"], web().claim("data"));
    let [volume, claim] = local_volume("data", "default", "a");
    let shared = json!({"accessModes": ["ReadWriteMany"]});
    let source = json!({"csi": {"driver": DRIVER}, "nodeAffinity": null, "local": null});
    dump.add(volume.spec(source).spec(shared.clone()));
    dump.add(
        claim
            .spec(shared)
            .annotation("pv.kubernetes.io/bind-completed", "yes"),
    );
    dump.run(plugin, nodes);
    dump
}

#[test]
fn a_volume_is_neither_mounted_nor_unmounted_without_its_node_plugin() {
    for folder in [DRIVER, "csi-diskplugin"] {
        assert_quiet(&with_driver(folder));
        for (plugin, eviction, reason) in [
            ("plugin-0", Hangs, VolumeNotUnmounted),
            ("plugin-1", Allowed, NodePluginDown),
        ] {
            let mut dump = with_driver(folder);
            dump.edit("Pod", plugin, waiting("CrashLoopBackOff"));
            let row = dump.row("web-0").is(eviction, Moves, Likely);
            row.says(reason, &format!("default/{plugin} is CrashLoopBackOff"));
        }
    }
    let mut other_driver = with_driver("files.example.com");
    other_driver.edit("Pod", "plugin-1", waiting("CrashLoopBackOff"));
    assert_quiet(&other_driver);
}

#[test]
fn a_plugin_may_be_missing_where_other_nodes_have_it() {
    let both = &["a", "b"][..];
    for (running, registered, expected) in [
        (both, both, &[][..]),
        (&[], &[], &[]),
        (&[], both, &[]),
        (&["b"], &["b"], &["VolumeNotUnmounted"]),
        (&["b"], both, &["VolumeNotUnmounted?"]),
        (&["a"], both, &["NodePluginDown?"]),
    ] {
        let mut dump = with_plugin(plugin(&format!("plugins/{DRIVER}")), running);
        register(&mut dump, registered);
        assert_eq!(drain(&dump), expected, "{running:?} {registered:?}");
    }
}

#[test]
fn a_plugin_that_names_no_driver_is_known_by_its_registrar() {
    for (container, expected) in [
        ("node-driver-registrar", &["VolumeNotUnmounted?"][..]),
        ("monitor", &[]),
    ] {
        let plugin = plugin("plugins_registry").container(json!({"name": container}));
        let mut dump = with_plugin(plugin, &["a", "b"]);
        register(&mut dump, &["a", "b"]);
        dump.edit("Pod", "plugin-0", waiting("CrashLoopBackOff"));
        assert_eq!(drain(&dump), expected);
    }
}

fn with_sidecar(webhooks: &[(&str, &str)]) -> Dump {
    let mut dump = cluster(&["b"], web());
    dump.add(namespace("default").label("mesh", "old"));
    let containers = json!([{"name": "app", "image": IMAGE}, {"name": "mesh-proxy"}]);
    dump.edit("Pod", "web-0", json!({"spec": {"containers": containers}}));
    for (name, revision) in webhooks {
        let fields = json!({
            "name": name, "clientConfig": {"service": null, "url": "https://example.com"},
            "namespaceSelector": {"matchLabels": {"mesh": revision}},
        });
        dump.add(webhook(name, fields).with(json!({"kind": "MutatingWebhookConfiguration"})));
    }
    dump
}

#[test]
fn an_injected_container_needs_a_webhook_that_still_matches() {
    let (injector, other) = ("inject.mesh.io", "identity.example.com");
    for (webhooks, is_gone) in [
        (&[][..], true),
        (&[(injector, "new")], true),
        (&[(injector, "old")], false),
        (&[(other, "old")], false),
        (&[(injector, "new"), (other, "old")], true),
        (&[("iam-for-pods.amazonaws.com", "old")], true),
        (&[("mesh-inject.example.com", "new"), (other, "old")], true),
        (&[("proxy.example.com", "new"), (other, "old")], false),
    ] {
        let row = with_sidecar(webhooks).row("web-0");
        assert_eq!(row.has(InjectorGone), is_gone, "{webhooks:?}");
    }
}

#[test]
fn an_injector_may_be_a_policy_or_a_webhook_that_was_not_read() {
    let mut with_policy = with_sidecar(&[]);
    let version = "admissionregistration.k8s.io/v1";
    with_policy.add(object(version, "MutatingAdmissionPolicy", "mesh"));
    let partial = Dump {
        is_partial: true,
        ..with_sidecar(&[])
    };
    for dump in [with_policy, partial] {
        dump.row("web-0").lacks(InjectorGone);
    }
}

/// The problems of a roll of a pool, whose nodes were made in those years, where `web` needs a label
/// that the first `labelled` of them have.
fn roll_of_pool(key: &str, labelled: usize, years: [u32; 3]) -> Vec<String> {
    problems(&rehearse(&pool(key, labelled, years), "a b c"))
}

fn pool(key: &str, labelled: usize, years: [u32; 3]) -> Dump {
    let nodes = ["a", "b", "c"];
    let mut dump = Dump::with_nodes(&nodes);
    for (place, (node, year)) in nodes.into_iter().zip(years).enumerate() {
        label(&mut dump, node, "cloud.google.com/gke-nodepool", "main");
        dump.edit("Node", node, created_in(year));
        if place < labelled {
            label(&mut dump, node, key, "yes");
        }
    }
    dump.run(
        web().pod_spec(json!({"nodeSelector": {key: "yes"}})),
        &["a", "b"],
    );
    dump.add(budget("web", 1));
    dump
}

#[test]
fn a_new_node_lacks_a_label_that_only_a_part_of_its_pool_has() {
    let same_age = [2021; 3];
    for key in [
        "edge",
        "example.com/edge",
        "node-role.kubernetes.io/edge",
        "kubernetes.io/role",
        "node.kubernetes.io/ingress",
    ] {
        let found = roll_of_pool(key, 2, same_age);
        assert!(
            found.contains(&"LabelNotInherited".to_owned()),
            "{key}: {found:?}"
        );
    }
    assert_eq!(roll_of_pool("edge", 3, same_age), [""; 0]);
    assert_eq!(roll_of_pool(ZONE, 2, same_age), [""; 0]);
    assert_eq!(roll_of_pool("edge", 2, [2022, 2022, 2021]), [""; 0]);
}

#[test]
fn neither_types_nor_seconds_nor_a_false_value_hide_a_label_that_was_set_by_hand() {
    let is_lost =
        |dump: &Dump| problems(&rehearse(dump, "a b c")).contains(&"LabelNotInherited".to_owned());
    for (key, types, expected) in [
        ("example.com/edge", ["m5", "m6", "m7"], true),
        ("example.com/edge", ["g5", "g5", "m7"], false),
        ("nvidia.com/gpu.present", ["g4", "g5", "m7"], false),
    ] {
        let mut dump = pool(key, 2, [2021; 3]);
        for (node, name) in ["a", "b", "c"].into_iter().zip(types) {
            label(&mut dump, node, "node.kubernetes.io/instance-type", name);
        }
        assert_eq!(is_lost(&dump), expected, "{key} {types:?}");
    }
    let mut one_batch = pool("edge", 2, [2021; 3]);
    let just_before = json!({"metadata": {"creationTimestamp": "2020-12-31T23:59:58Z"}});
    one_batch.edit("Node", "c", just_before);
    assert!(is_lost(&one_batch));
    for (value, expected) in [("false", true), ("other", false)] {
        let mut dump = pool("edge", 2, [2021; 3]);
        label(&mut dump, "c", "edge", value);
        assert_eq!(is_lost(&dump), expected, "{value}");
    }
}
