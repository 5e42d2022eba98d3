//! Certificates that kubectl accepts, and those that it refuses. `certificates/make` made them.

use std::fs;
use std::path::PathBuf;

use harness::plane::Plane;
use harness::process::{Finished, Run};
use harness::tools::checkout;
use serde_json::{Value, json};

use super::plugin;

fn file(name: &str) -> PathBuf {
    checkout().join("tests/e2e/plugin/certificates").join(name)
}

/// It picks its certificate by the name that the client asks for.
fn server() -> Plane {
    let serve = |certificate: &str, names: &str| {
        let (certificate, key) = (file(certificate), file("server.key"));
        let (certificate, key) = (certificate.display(), key.display());
        format!("--tls-sni-cert-key={certificate},{key}:{names}")
    };
    let plane = Plane::start_api_with(vec![
        format!("--client-ca-file={}", file("own-ca.crt").display()),
        serve("own-ca.crt", "own-ca.test,other.test"),
        serve("expired.crt", "expired.test"),
    ]);
    plane.add_nodes(&["a"]);
    plane
}

/// Runs the plugin and kubectl with this cluster and user. Both must succeed, or both fail.
#[track_caller]
fn beside_kubectl(plane: &Plane, mut cluster: Value, user: Value) -> Finished {
    cluster["server"] = format!("https://{}", plane.address()).into();
    let config = json!({
        "current-context": "a",
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "clusters": [{"name": "a", "cluster": cluster}],
        "users": [{"name": "a", "user": user}],
    });
    let path = plane.scratch.write("config", config.to_string());
    let ours = plugin(plane, "nodes").env("KUBECONFIG", &path).finish();
    let mut kubectl = plane.kubectl_command(&["get", "--raw", "/api/v1/nodes"]);
    let theirs = kubectl.env("KUBECONFIG", &path).finish();
    assert_eq!(ours.code, theirs.code, "{ours:?}\n{theirs:?}");
    ours
}

#[test]
fn it_accepts_the_certificates_that_kubectl_accepts_and_no_others() {
    let plane = server();
    let usual = json!({"certificate-authority": plane.certificate()});
    let pinned = |authority: PathBuf, name: &str| json!({"certificate-authority": authority, "tls-server-name": name});
    let user = |certificate: &str, key: &str| json!({"client-certificate": file(certificate), "client-key": file(key)});
    let version_1 = user("client-v1.crt", "client.key");
    let text = |name| fs::read_to_string(file(name)).unwrap();
    let credential = json!({
        "apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
        "status": {"clientCertificateData": text("client-v1.crt"), "clientKeyData": text("client.key")},
    });
    let from_plugin = json!({"exec": {
        "apiVersion": credential["apiVersion"], "interactiveMode": "Never", "command": "cat",
        "args": [plane.scratch.write("credential", credential.to_string())],
    }});

    for (cluster, user) in [
        (usual.clone(), version_1.clone()),
        (usual.clone(), from_plugin),
        (pinned(file("own-ca.crt"), "own-ca.test"), version_1.clone()),
    ] {
        let run = beside_kubectl(&plane, cluster, user);
        assert_eq!(run.code, Some(0), "{run:?}");
    }

    for (cluster, cause) in [
        (
            pinned(file("own-ca.crt"), "other.test"),
            "not valid for name",
        ),
        (pinned(file("expired.crt"), "expired.test"), "has expired"),
        // The key is the same, but the certificate is another one.
        (
            pinned(file("expired.crt"), "own-ca.test"),
            "trusted authority",
        ),
        (
            pinned(plane.certificate(), "own-ca.test"),
            "trusted authority",
        ),
        (
            json!({"certificate-authority": file("own-ca.crt")}),
            "trusted authority",
        ),
    ] {
        let run = beside_kubectl(&plane, cluster, version_1.clone());
        assert!(run.code == Some(1) && run.stderr.contains(cause), "{run:?}");
    }

    let run = beside_kubectl(&plane, usual, user("own-ca.crt", "client.key"));
    assert!(run.stderr.contains("does not belong to"), "{run:?}");
}
