//! What admission did to the running pod it does again, and what it refuses.

use drainsight::api::{Confidence::*, Eviction::*, Fate::*, Reason};
use harness::objects::{deployment, job, namespace, stateful_set, webhook, workload};
use serde_json::json;

use crate::dump::Dump;
use crate::recorded::Recording;

#[test]
fn a_raised_request_is_raised_again_under_any_owner() {
    let never_edited = json!({"metadata": {"generation": 1}});
    for owner in [
        deployment("web", 1),
        stateful_set("web", 1),
        job("web"),
        workload("ReplicaSet", "web").with(never_edited),
    ] {
        let mut dump = Dump::with_nodes(&["a", "b"]);
        dump.edit(
            "Node",
            "a",
            json!({"status": {"allocatable": {"cpu": "8"}}}),
        );
        dump.run(owner.cpu("1"), &["a"]);
        let container = json!({"name": "app", "resources": {"requests": {"cpu": "5"}}});
        dump.edit("Pod", "web-0", json!({"spec": {"containers": [container]}}));
        dump.row("web-0")
            .is(Allowed, Stranded, Likely)
            .says(Reason::InsufficientResources, "needs 5 CPU");

        // A later generation may be a resize, which a new pod does not inherit.
        dump.edit("Pod", "web-0", json!({"metadata": {"generation": 2}}));
        dump.row("web-0").lacks(Reason::InjectedAtAdmission);

        // It may just as well be the work of a webhook, where there is one.
        let at_url = json!({"clientConfig": {"service": null, "url": "https://example.com"}});
        dump.add(webhook("sizer", at_url).with(json!({"kind": "MutatingWebhookConfiguration"})));
        dump.row("web-0")
            .is(Allowed, Moves, Likely)
            .says(Reason::InjectedAtAdmission, "may be Stranded");
    }
}

#[test]
fn pod_security_follows_the_enforced_version() {
    let probe = json!({"name": "app", "livenessProbe": {"tcpSocket": {"host": "10.0.0.1"}}});
    let sysctls = json!([{"name": "net.ipv4.tcp_rmem"}]);
    for (spec, allowed_at, refused_at, words) in [
        (
            json!({"containers": [probe]}),
            "v1.33",
            "latest",
            "names a host",
        ),
        (
            json!({"securityContext": {"sysctls": sysctls}}),
            "v1.32",
            "v1.31",
            "unsafe sysctl",
        ),
        (
            json!({"securityContext": {"seLinuxOptions": {"type": "container_engine_t"}}}),
            "latest",
            "v1.30",
            "SELinux",
        ),
    ] {
        let at = |version| {
            let mut dump = Dump::with_nodes(&["a", "b"]);
            dump.add(
                namespace("default")
                    .label("pod-security.kubernetes.io/enforce", "baseline")
                    .label("pod-security.kubernetes.io/enforce-version", version),
            );
            dump.run(deployment("web", 1).pod_spec(spec.clone()), &["a"]);
            dump.row("web-0")
        };
        at(allowed_at).is(Allowed, Moves, Certain);
        at(refused_at)
            .is(Allowed, Stranded, Likely)
            .says(Reason::AdmissionRejected, words);
    }
}

#[test]
fn an_autoscaler_overrides_what_a_limit_range_gave() {
    let mut dump = Recording::named("limit_range_defaults_were_raised").dump;
    assert_eq!(dump.forecast().pods[0].fate, Stranded);
    for pod in dump.items.iter_mut().filter(|item| item["kind"] == "Pod") {
        pod["metadata"]["annotations"]["vpaUpdates"] = json!("Pod resources updated by web");
    }
    assert_eq!(dump.forecast().pods[0].fate, Moves);
}
