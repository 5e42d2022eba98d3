//! The guard: what real kubectl is told by the chart's admission policies.

use std::process::Command;

use harness::chart::{RELEASE, chart, template};
use harness::objects::{budget, deployment, namespace, object, pod};
use harness::plane::Plane;
use harness::process::Run;
use harness::wait::{eventually, until};
use serde_json::{Value, json};

const NOTICES: &str = "/apis/drainsight.io/v1alpha1/drainnotices";
const NOTICE: &str = "/apis/drainsight.io/v1alpha1/drainnotices/cluster";
const LINE: &str = "Lossy. Pod default/scratch: It has no controller, so nothing replaces it.";
const AS_OF: &str = "2026-01-02T03:04:05Z";

fn kubectl(plane: &Plane, words: &str) -> Command {
    plane.kubectl_command(&Vec::from_iter(words.split(' ')))
}

/// What kubectl prints on standard error. It must succeed.
#[track_caller]
fn warnings(plane: &Plane, words: &str) -> String {
    let run = kubectl(plane, words).finish();
    // kubectl cordon exits 0 even when the server refuses it.
    assert!(
        run.code == Some(0) && !run.stderr.to_lowercase().contains("error"),
        "{words}: {run:?}"
    );
    run.stderr
}

#[track_caller]
fn await_warning(plane: &Plane, node: &str, wanted: &str) -> String {
    let look = || warnings(plane, &format!("cordon {node} --dry-run=server"));
    until(wanted, look, |said| said.contains(wanted))
}

/// An API server with the chart and no operator, whose guard warns of node `a`.
fn with_dead_operator(values: &[&str]) -> Plane {
    let plane = Plane::start_api_only();
    plane.add_nodes(&["a", "b"]);
    plane.create(object("v1", "ServiceAccount", "default").namespace("default"));
    arm(&plane, values);
    plane
}

/// Installs whatever is missing of the chart and of a notice that lists `a` and its pod `scratch`.
fn arm(plane: &Plane, values: &[&str]) {
    plane.install_chart(values);
    let spec = json!({"asOf": AS_OF, "nodes": {"a": LINE}, "pods": {"default/scratch": "BarePod"}});
    write_notice(plane, spec);
    await_warning(plane, "a", LINE);
}

fn write_notice(plane: &Plane, spec: Value) {
    eventually("the CRD to be served", || plane.api().try_get(NOTICES));
    let mut notice = object("drainsight.io/v1alpha1", "DrainNotice", "cluster").spec(spec);
    let (method, path) = match plane.api().try_get(NOTICE) {
        Ok(old) => {
            notice = notice.with(json!({"metadata": old["metadata"]}));
            (http::Method::PUT, NOTICE)
        }
        Err(_) => (http::Method::POST, NOTICES),
    };
    plane.api().call(method, path, &notice.0).unwrap();
}

/// Makes every request that the guard matches, all of which must pass. Returns their warnings.
#[track_caller]
fn drain_scratch(plane: &Plane) -> String {
    plane.create(pod("scratch").on("a").grace_period(0));
    let mut said = warnings(plane, "drain a --force");
    let node = plane.api().get("/api/v1/nodes/a");
    assert_eq!(node["spec"]["unschedulable"], true);
    assert_eq!(plane.pods("default", "app=scratch"), Vec::<Value>::new());
    said += &warnings(plane, "uncordon a");
    said
}

/// Drains until the guard has fallen silent, which shows that the server has seen the damage.
#[track_caller]
fn assert_nothing_is_blocked(plane: &Plane) {
    until(
        "the guard to fall silent",
        || drain_scratch(plane),
        |said| !said.contains("drainsight-"),
    );
}

#[test]
fn a_dead_operators_notice_still_warns_with_its_time_and_blocks_nothing() {
    let plane = with_dead_operator(&[]);
    let of_node = format!(
        "Draining a (as of {AS_OF}): {LINE} See more with: kubectl drainsight forecast a\n"
    );
    let of_pod =
        format!("Evicting pod default/scratch loses it for good (as of {AS_OF}): BarePod.");
    let said = until(
        "both warnings",
        || drain_scratch(&plane),
        |said| said.contains(&of_pod),
    );
    assert_eq!(said.matches(&of_node).count(), 1, "{said}");

    // Only the cordon itself speaks, and only of a node that is listed.
    assert!(warnings(&plane, "cordon a").contains(&of_node));
    for words in ["label node a touched=yes", "uncordon a", "drain b"] {
        assert_eq!(warnings(&plane, words), "", "{words}");
    }
}

#[test]
fn a_notice_that_is_full_malformed_or_missing_blocks_nothing() {
    let plane = with_dead_operator(&[]);
    write_notice(&plane, json!({"nodes": {"a": LINE}, "omittedNodes": 7}));
    await_warning(&plane, "b", "Draining b may not be safe");
    let listed = await_warning(&plane, "a", &format!("Draining a: {LINE}"));
    assert_eq!(listed.lines().count(), 1, "{listed}");

    for line in ["two\nlines".to_owned(), "long".repeat(2000)] {
        arm(&plane, &[]);
        let spec = json!({"nodes": {"a": line}, "pods": {"default/scratch": line}});
        write_notice(&plane, spec);
        await_warning(&plane, "a", "This node is not safe to drain.");
        drain_scratch(&plane);
    }

    // Only a CRD that lost its schema lets values of the wrong type in.
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = json!({"name": "v1alpha1", "served": true, "storage": true,
                         "schema": {"openAPIV3Schema": anything}});
    let crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    plane.api().patch(
        &format!("{crds}/drainnotices.drainsight.io"),
        &json!({"spec": {"versions": [version]}}),
    );
    let wrong = json!({"spec": {"nodes": 1, "pods": true, "omittedNodes": "many"}});
    eventually("the schema to go", || {
        plane.api().call(http::Method::PATCH, NOTICE, &wrong)
    });
    assert_nothing_is_blocked(&plane);

    write_notice(&plane, json!({"nodes": {"a": LINE}}));
    await_warning(&plane, "a", LINE);
    plane.api().delete(NOTICE);
    assert_nothing_is_blocked(&plane);
}

#[test]
fn half_an_uninstall_blocks_nothing() {
    let plane = with_dead_operator(&[]);
    for half in [
        "validatingadmissionpolicies --all",
        "validatingadmissionpolicybindings --all",
    ] {
        kubectl(&plane, &format!("delete {half}")).succeed();
        assert_nothing_is_blocked(&plane);
        arm(&plane, &[]);
    }
    // The CRDs and the notice stay.
    plane.helm(&["uninstall", RELEASE]).succeed();
    assert_nothing_is_blocked(&plane);
    plane.api().get(NOTICE);
}

#[test]
fn a_missing_crd_blocks_nothing_in_either_mode() {
    for mode in ["guard.mode=Warn", "guard.mode=Deny"] {
        let plane = with_dead_operator(&[mode]);
        kubectl(&plane, "delete crd drainnotices.drainsight.io").succeed();
        let look = || warnings(&plane, "cordon a --dry-run=server");
        until("the notice to go", look, String::is_empty);
        assert_nothing_is_blocked(&plane);
        // A server that never knew the kind fails in another way.
        plane.restart_api_server();
        assert_nothing_is_blocked(&plane);
    }
}

/// Waits until the eviction of `scratch` is refused, and returns what a real drain then prints.
#[track_caller]
fn await_denial(plane: &Plane) -> String {
    eventually("a denial", || {
        let run = kubectl(plane, "drain a --force --dry-run=server").finish();
        (run.code == Some(1)).then_some(()).ok_or(run.stderr)
    });
    kubectl(plane, "drain a --force").fail()
}

/// The command that follows `lead` in a message, up to `end`, without its `kubectl`.
#[track_caller]
fn command_after<'a>(message: &'a str, lead: &str, end: &str) -> &'a str {
    let (_, rest) = message.split_once(&format!("{lead}kubectl ")).unwrap();
    rest.split_once(end).unwrap().0
}

#[test]
fn deny_never_refuses_a_cordon_and_names_a_way_out_for_a_dead_operator() {
    let plane = with_dead_operator(&["guard.mode=Deny"]);
    for name in ["scratch", "unlisted"] {
        plane.create(pod(name).on("a").grace_period(0));
    }
    let said = await_denial(&plane);
    assert!(said.contains(LINE), "{said}");
    let node = plane.api().get("/api/v1/nodes/a");
    assert_eq!(node["spec"]["unschedulable"], true);
    let left = plane.kubectl(&["get", "pods", "-o", "name"]);
    assert_eq!(left, "pod/scratch\n");

    warnings(&plane, command_after(&said, "not running, run \"", "\""));
    assert_eq!(warnings(&plane, "drain a --force"), "");
}

#[test]
fn the_operator_has_kubectl_warn_of_harm_and_of_nothing_else() {
    let plane = Plane::start();
    plane.install_chart(&[]);
    plane.add_nodes(&["a", "blocked", "harmless", "waived"]);
    plane.create(namespace("shop"));
    plane.spread("web", ["harmless", "a"]);
    plane.create(deployment("ledger", 1).on("blocked"));
    plane.create(budget("ledger", 0));
    let runner = pod("runner").annotation("drainsight.io/disposable", "true");
    plane.create(runner.on("waived"));
    plane.create(pod("known").on("waived"));
    plane.await_ready_pods("default", "", 5);
    let accept = "accept: [{namespace: default, reasons: [BarePod], why: They are leftovers.}]";
    let accept = plane.scratch.write("accept.yaml", accept);
    let flags = ["--accept".into(), accept];
    let _operator = plane.operator().flags(flags).start();
    await_warning(&plane, "blocked", "Blocked. Deployment default/ledger");

    plane.create(pod("scratch").namespace("shop").on("a"));
    await_warning(&plane, "a", "Lossy. Pod shop/scratch");
    for node in ["harmless", "waived"] {
        let said = warnings(&plane, &format!("drain {node} --force --dry-run=server"));
        assert!(!said.contains("drainsight-"), "{said}");
    }
    let said = warnings(&plane, "drain a --force");
    assert!(said.contains("Evicting pod shop/scratch loses"), "{said}");
    warnings(&plane, command_after(&said, "See more with: ", "\n"));
}

#[test]
fn the_operator_releases_a_denied_pod_once_it_is_disposable() {
    let plane = Plane::start();
    plane.install_chart(&["guard.mode=Deny"]);
    plane.add_nodes(&["a", "b"]);
    plane.create(pod("scratch").on("a"));
    let _operator = plane.operator().start();
    let said = await_denial(&plane);
    assert_eq!(plane.pods("default", "").len(), 1);

    warnings(&plane, command_after(&said, "release it, run \"", "\""));
    eventually("the drain to pass", || {
        let run = kubectl(&plane, "drain a --force").finish();
        (run.code == Some(0)).then_some(()).ok_or(run.stderr)
    });
    assert_eq!(plane.pods("default", "").len(), 0);
}

#[test]
fn without_a_cluster_the_mode_and_the_version_decide() {
    let has_guard = |values: &str, flags: &[&str]| {
        let objects = template(values).args(flags).succeed();
        assert!(objects.contains("name: drainnotices.drainsight.io"));
        objects.contains("kind: ValidatingAdmissionPolicy")
    };
    assert!(has_guard("{}", &[]));
    assert!(has_guard("{}", &["--kube-version=v1.30.2-eks-1"]));
    assert!(!has_guard("{}", &["--kube-version=1.29.4"]));
    // Argo CD passes the kinds that the cluster serves.
    assert!(!has_guard("{}", &["--api-versions=apps/v1/Deployment"]));
    for off in ["guard: {mode: Off}", "guard: {mode: 'Off'}"] {
        assert!(!has_guard(off, &[]));
    }
    for wrong in ["guard: {mode: On}", "guard: {mode: deny}"] {
        assert!(template(wrong).fail().contains("mode"));
    }
}

/// `make test-oldest` runs this one on a server that has no admission policies.
#[test]
fn the_chart_has_the_guard_only_where_the_server_serves_it() {
    let plane = Plane::start_api_only();
    let install = |mode: &str| {
        let mut helm = plane.helm(&["upgrade", "--install", "--create-namespace", RELEASE]);
        helm.arg(chart()).arg(format!("--set=guard.mode={mode}"));
        helm
    };
    let notes = install("Warn").succeed();
    let objects = plane.helm(&["get", "manifest", RELEASE]).succeed();
    let is_served = plane.minor_version() >= 30;
    assert_eq!(objects.contains("ValidatingAdmissionPolicy"), is_served);
    assert_eq!(notes.contains("The guard is on"), is_served, "{notes}");
    assert_eq!(notes.contains("The guard is left out"), !is_served);
    eventually("the CRD to be served", || plane.api().try_get(NOTICES));

    let deny = install("Deny").finish();
    assert_eq!(deny.code == Some(0), is_served, "{deny:?}");
    assert_eq!(deny.stderr.contains("Kubernetes 1.30"), !is_served);
}
