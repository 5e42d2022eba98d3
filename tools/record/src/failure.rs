//! Stops nodes' kubelets, and leaves their pods to the real node and taint eviction controllers.

use std::time::{Duration, Instant};

use drainsight::api::Eviction;
use harness::recording::Observed;
use serde_json::{Value, json};

use crate::fates::Before;
use crate::pod::{self, each};
use crate::stage::Stage;

/// The node controller looks every 5 s, and then taints one node of a zone every 10 s.
const PER_NODE: Duration = Duration::from_secs(15);

pub(crate) fn record(stage: &mut Stage) -> Observed {
    let (before, nodes) = (Before::read(stage), &stage.case.nodes);
    let mut pods = stage.pods();
    pods.retain(|pod| pod::is_on(pod, nodes));
    pods.iter().for_each(|pod| shorten_tolerations(stage, pod));
    for node in nodes {
        stage.plane.kubelets().kill(node);
    }
    pods.iter().for_each(|pod| mark_not_ready(stage, pod));
    // Where too much of a zone is down, the taints never come.
    let deadline = Instant::now() + PER_NODE * nodes.len() as u32;
    while Instant::now() < deadline && !nodes.iter().all(|node| is_tainted(stage, node)) {
        stage.watcher.catch_up();
    }
    stage.await_rest(|| false);
    let rows = before.compare(stage, None, |pod, _| {
        pod::belongs_to_its_node(pod).then_some(Eviction::Skipped)
    });
    stage.observed(&["--failure"], rows)
}

/// A toleration that runs out at all runs out at once, so that the recording need not wait.
fn shorten_tolerations(stage: &Stage, pod: &Value) {
    let shortened = each(&pod["spec"]["tolerations"]).cloned().map(|mut own| {
        if own["tolerationSeconds"].is_number() {
            own["tolerationSeconds"] = 1.into();
        }
        own
    });
    let patch = json!({"spec": {"tolerations": shortened.collect::<Value>()}});
    stage.plane.api().patch(&pod::path(pod), &patch);
}

/// The node controller does this only when it is the one to notice the silence.
fn mark_not_ready(stage: &Stage, pod: &Value) {
    let conditions = each(&pod["status"]["conditions"]).cloned().map(|mut own| {
        if own["type"] == "Ready" {
            own["status"] = "False".into();
        }
        own
    });
    let patch = json!({"status": {"conditions": conditions.collect::<Value>()}});
    (stage.plane.api()).patch(&(pod::path(pod) + "/status"), &patch);
}

fn is_tainted(stage: &Stage, node: &str) -> bool {
    let node = stage.plane.api().get(&format!("/api/v1/nodes/{node}"));
    each(&node["spec"]["taints"]).any(|taint| {
        taint["key"] == "node.kubernetes.io/unreachable" && taint["effect"] == "NoExecute"
    })
}
