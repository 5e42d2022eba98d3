//! kubectl's habits: kubeconfigs, credentials, proxies, rights and deadlines.

use std::fs;

use harness::net::{Relay, proxy_to};
use harness::objects::{namespace, pod};
use harness::plane::Plane;
use harness::process::Run;
use harness::wait::eventually;
use serde_json::{Value, json};

use super::{SECRET, answer, plugin};

#[test]
fn it_connects_as_kubectl_does() {
    let plane = Plane::start_api_only();
    plane.add_nodes(&["a"]);
    let admin: Value =
        serde_json::from_str(&fs::read_to_string(plane.kubeconfig()).unwrap()).unwrap();
    let token = &admin["users"][0]["user"]["token"];

    // One file names the contexts, and another holds the cluster and the users that they refer to.
    let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}});
    let exec = |script: &str| {
        json!({"exec": {
            "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never",
            "command": "sh", "args": ["-c", script], "env": [{"name": "PASSWORD", "value": SECRET}],
        }})
    };
    let users = [
        ("exec", exec(&format!("echo '{credential}'"))),
        ("broken", exec("echo log in first >&2; exit 1")),
        ("stale", json!({"token": SECRET})),
    ];
    let contexts = users.each_ref().map(
        |(name, _)| json!({"name": name, "context": {"cluster": "drainsight-test", "user": name}}),
    );
    let users = users.map(|(name, user)| json!({"name": name, "user": user}));
    plane.scratch.write("contexts", json!({"apiVersion": "v1", "kind": "Config", "current-context": "exec", "contexts": contexts}).to_string());
    plane.scratch.write(
        "users",
        json!({"apiVersion": "v1", "kind": "Config", "users": users}).to_string(),
    );
    let merged = |words: &str| {
        plugin(&plane, words)
            .env("KUBECONFIG", "contexts:missing:users:kubeconfig")
            .finish()
    };

    for (words, expected) in [
        ("forecast node/a", "draining a in cluster exec"),
        (
            "--context drainsight-test forecast a",
            "kubectl drain a --context=drainsight-test",
        ),
        (
            "nodes --context=drainsight-test --request-timeout 0",
            "in cluster drainsight-test",
        ),
    ] {
        let run = merged(words);
        assert!(
            run.code == Some(0) && run.stdout.contains(expected),
            "{words}: {run:?}"
        );
    }
    for (context, expected) in [
        ("broken", "log in first"),
        ("stale", "refused the credentials"),
        ("exce", "the nearest: exec"),
    ] {
        let run = merged(&format!("nodes --context {context}"));
        assert!(
            run.code == Some(1) && run.stderr.contains(expected) && !run.stderr.contains(SECRET),
            "{run:?}"
        );
    }

    // The server's own address answers nothing, so only the proxy leads there.
    let stalled = Relay::to(plane.address());
    stalled.stall();
    plane.write_kubeconfig("stalled", stalled.address, token.as_str().unwrap());
    let error = plugin(&plane, "nodes --kubeconfig stalled --request-timeout 1s").fail();
    assert!(
        error.contains("cannot reach") && error.contains("no answer within 1s"),
        "{error}"
    );
    plugin(&plane, "nodes --kubeconfig stalled")
        .env("HTTPS_PROXY", proxy_to(plane.address()))
        .succeed();

    plane.stop("kube-apiserver");
    let error = plugin(&plane, "nodes").fail();
    assert!(
        error.contains("cannot reach cluster drainsight-test"),
        "{error}"
    );
}

#[test]
fn a_forbidden_kind_is_a_gap_and_fails_a_gate() {
    let plane = Plane::start_api_only();
    plane.add_nodes(&["a", "b"]);
    plane.create(namespace("shop"));
    plane.create(
        pod("debug")
            .namespace("shop")
            .on("a")
            .with(json!({"metadata": {"annotations": {"drainsight.io/disposable": "true"}}})),
    );
    plane.api().patch(
        "/api/v1/namespaces/shop/pods/debug/status",
        &json!({"status": {"phase": "Running"}}),
    );
    for words in [
        "create clusterrole reader --verb=list --resource=nodes,pods",
        "create clusterrolebinding reader --clusterrole=reader --group=readers",
        "create rolebinding developer --clusterrole=reader --user=developer -n shop",
    ] {
        plane.kubectl(&words.split(' ').collect::<Vec<_>>());
    }
    for who in [&["--as=ann", "--as-group=readers"][..], &["--as=developer"]] {
        let can_list = || {
            plane
                .kubectl_command(&[&["get", "pods", "-n", "shop"], who].concat())
                .finish()
        };
        eventually("the roles to hold", || {
            if can_list().code == Some(0) {
                Ok(())
            } else {
                Err("forbidden")
            }
        });
    }

    let reader = "--as ann --as-group readers";
    let gaps = &answer(&plane, &format!("forecast a {reader}"))["items"][0]["status"]["gaps"];
    assert!(
        gaps.to_string()
            .contains("Listing poddisruptionbudgets is forbidden"),
        "{gaps}"
    );
    plugin(
        &plane,
        &format!("snapshot {reader} --output-file partial.json"),
    )
    .succeed();
    for source in [reader, "-f partial.json"] {
        let run = plugin(&plane, &format!("forecast a --fail-on lossy {source}")).finish();
        assert!(
            run.code == Some(1) && run.stderr.contains("forbidden"),
            "{run:?}"
        );
    }
    plugin(&plane, "forecast a --fail-on unknown").succeed();

    assert_eq!(
        answer(&plane, "owners -n shop --as developer")["objects"][0]["ownership"],
        "Bare"
    );
    assert_eq!(answer(&plane, "owners")["objects"], json!([]));
    for words in ["owners -A --as developer", "forecast a --as developer"] {
        assert!(
            plugin(&plane, words).fail().contains("forbidden"),
            "{words}"
        );
    }
}
