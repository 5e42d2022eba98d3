//! The harness itself: every other test here trusts it to behave as a cluster does.

use harness::api::{condition, name_of};
use harness::kubelets::PodState;
use harness::objects::{daemon_set, deployment, pod};
use harness::plane::Plane;
use harness::process::Run;

#[test]
fn stand_in_kubelets_serve_a_real_drain_across_an_api_server_restart() {
    let plane = Plane::start();
    plane.install_chart(&[]);
    plane.add_nodes(&["a", "b", "c"]);
    plane.create(deployment("web", 3).on("a"));
    plane.create(daemon_set("logs"));
    plane.create(pod("debug").on("a"));
    plane.create(pod("held").on("c"));
    plane.await_ready_pods("default", "", 8);
    let web = plane.pods("default", "app=web");
    assert!(web.iter().all(|pod| pod["spec"]["nodeName"] == "a"));

    plane.restart_api_server();
    plane.set_pod_state("default", "debug", PodState::CrashLooping);
    plane.await_object("/api/v1/namespaces/default/pods/debug", "unready", |pod| {
        condition(pod, "Ready") == Some("False")
    });
    plane.drain("a");
    let web = plane.await_ready_pods("default", "app=web", 3);
    assert!(web.iter().all(|pod| pod["spec"]["nodeName"] != "a"));
    assert!(
        plane
            .pods("default", "")
            .iter()
            .all(|pod| name_of(pod) != "debug")
    );

    plane.kubelets().kill("c");
    let refusal = plane
        .kubectl_command(&["delete", "pod", "held", "--timeout=2s"])
        .fail();
    assert!(
        refusal.contains("timed out") || refusal.contains("deadline"),
        "{refusal}"
    );
    plane.kubelets().revive("c");
    plane.await_gone("/api/v1/namespaces/default/pods/held");
}
