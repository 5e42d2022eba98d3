//! Credential plugins, and kubectl's flags that take the place of a kubeconfig's entries.

use std::fs;

use harness::plane::Plane;
use harness::process::Run;
use serde_json::{Value, json};

use super::{SECRET, plugin};

const EXEC_VERSION: &str = "client.authentication.k8s.io/v1";

/// The administrator's kubeconfig and token.
fn administrator(plane: &Plane) -> (Value, String) {
    let config: Value = serde_json::from_slice(&fs::read(plane.kubeconfig()).unwrap()).unwrap();
    let token = config["users"][0]["user"]["token"].as_str().unwrap().into();
    (config, token)
}

#[test]
fn a_credential_plugin_runs_once_and_can_speak_to_the_user() {
    let plane = Plane::start_api_only();
    plane.add_nodes(&["a"]);
    let (mut config, token) = administrator(&plane);
    let mut run_with = |exec: Value| {
        config["users"][0]["user"] = json!({"exec": exec});
        plane.scratch.write("config", config.to_string());
        plane.scratch.write("runs", "");
        let run = plugin(&plane, "nodes --kubeconfig config").finish();
        (run, fs::read_to_string(plane.dir().join("runs")).unwrap())
    };
    let printing = |mode: &str, expiry: Option<&str>| {
        let credential = json!({"apiVersion": EXEC_VERSION, "kind": "ExecCredential",
                                "status": {"token": token, "expirationTimestamp": expiry}});
        let script = format!(
            r#"echo "$KUBERNETES_EXEC_INFO" >> runs; echo "$PROMPT" >&2; echo '{credential}'"#
        );
        json!({"apiVersion": EXEC_VERSION, "interactiveMode": mode, "provideClusterInfo": true,
               "command": "sh", "args": ["-c", script],
               "env": [{"name": "PROMPT", "value": "Open your browser."}]})
    };

    let soon = (jiff::Timestamp::now() + jiff::SignedDuration::from_mins(30)).to_string();
    for (mode, expiry) in [("Never", None), ("IfAvailable", Some(soon.as_str()))] {
        let (run, runs) = run_with(printing(mode, expiry));
        assert_eq!((run.code, &*run.stderr), (Some(0), "Open your browser.\n"));
        // Two runs would not be one JSON document.
        let info: Value = serde_json::from_str(&runs).unwrap();
        assert_eq!(info["spec"]["interactive"], false);
        let server = format!("https://{}", plane.address());
        assert_eq!(info["spec"]["cluster"]["server"], server);
    }

    let (run, runs) = run_with(printing("Never", Some("2020-01-01T00:00:00Z")));
    assert!(run.code == Some(0) && runs.lines().count() > 1, "{run:?}");

    let (run, _) = run_with(printing("Always", None));
    assert!(run.stderr.contains("sh needs a terminal"), "{run:?}");

    let (run, _) = run_with(json!({"apiVersion": EXEC_VERSION, "command": "cloud-login",
                                   "args": [SECRET], "installHint": "Get it from the portal."}));
    let said = ["cloud-login is not installed", "Get it from the portal."];
    assert!(said.iter().all(|it| run.stderr.contains(it)), "{run:?}");
    assert!(!run.stderr.contains(SECRET), "{run:?}");
}

#[test]
fn kubectls_flags_take_the_place_of_the_contexts_own_parts() {
    let plane = Plane::start_api_only();
    plane.add_nodes(&["a"]);
    let (address, (_, token)) = (plane.address(), administrator(&plane));
    let cluster = |name: &str, server: String| json!({"name": name, "cluster": {"server": server, "certificate-authority": plane.certificate()}});
    let config = json!({
        "current-context": "wrong",
        "contexts": [{"name": "wrong", "context": {"cluster": "gone", "user": "stale"}}],
        "clusters": [cluster("gone", "https://127.0.0.1:1".into()),
                     cluster("no-scheme", address.to_string())],
        "users": [{"name": "stale", "user": {"token": SECRET}},
                  {"name": "admin", "user": {"token": token}}],
    });
    plane.scratch.write("config", config.to_string());
    let run = |words: &str| plugin(&plane, words).env("KUBECONFIG", "none").finish();

    let with_token = format!("--server https://{address} --token {token}");
    for (flags, shown) in [
        (
            "--kubeconfig config --cluster no-scheme --user admin".to_owned(),
            "--cluster=no-scheme --user=admin".to_owned(),
        ),
        (
            format!("--kubeconfig config {with_token}"),
            format!("--server=https://{address}"),
        ),
        (
            format!("{with_token} --insecure-skip-tls-verify"),
            "--insecure-skip-tls-verify=true".to_owned(),
        ),
        (
            format!("-s {address} --token {token} --certificate-authority apiserver.crt"),
            "--certificate-authority=apiserver.crt".to_owned(),
        ),
    ] {
        let run = run(&format!("forecast a {flags}"));
        assert!(
            run.code == Some(0) && run.stdout.contains(&shown),
            "{run:?}"
        );
        assert!(!run.stdout.contains(&token) && !run.stdout.contains("wrong"));
    }

    for (flags, code, cause) in [
        (with_token.clone(), 1, "trusted authority"),
        (format!("--server {address}"), 1, "with https://"),
        ("--server ftp://a".into(), 1, "is not like https://"),
        (
            "--kubeconfig config --user admn".into(),
            1,
            "nearest: admin",
        ),
        (
            "--kubeconfig config --cluster gome".into(),
            1,
            "nearest: gone",
        ),
        (
            format!("--kubeconfig config --all-contexts {with_token}"),
            2,
            "for one cluster",
        ),
    ] {
        let run = run(&format!("nodes {flags}"));
        assert!(
            run.code == Some(code) && run.stderr.contains(cause),
            "{run:?}"
        );
    }
}
