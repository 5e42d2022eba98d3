//! Questions about a pod, as the API server returns it.

use harness::api::{condition, name_of};
use serde_json::Value;

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(crate) fn uid(pod: &Value) -> &str {
    text(&pod["metadata"]["uid"])
}

pub(crate) fn namespace(pod: &Value) -> &str {
    text(&pod["metadata"]["namespace"])
}

pub(crate) fn full_name(pod: &Value) -> String {
    format!("{}/{}", namespace(pod), name_of(pod))
}

pub(crate) fn path(pod: &Value) -> String {
    let (namespace, name) = (namespace(pod), name_of(pod));
    format!("/api/v1/namespaces/{namespace}/pods/{name}")
}

pub(crate) fn node(pod: &Value) -> Option<&str> {
    pod["spec"]["nodeName"].as_str()
}

pub(crate) fn is_on(pod: &Value, nodes: &[String]) -> bool {
    nodes.iter().any(|name| node(pod) == Some(name))
}

pub(crate) fn is_terminating(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
}

pub(crate) fn is_finished(pod: &Value) -> bool {
    matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
}

pub(crate) fn is_active(pod: &Value) -> bool {
    !is_terminating(pod) && !is_finished(pod)
}

pub(crate) fn is_ready(pod: &Value) -> bool {
    is_active(pod) && condition(pod, "Ready") == Some("True")
}

/// The condition that gives this reason.
pub(crate) fn condition_with<'p>(pod: &'p Value, reason: &str) -> Option<&'p Value> {
    each(&pod["status"]["conditions"]).find(|condition| condition["reason"] == reason)
}

pub(crate) fn controller(pod: &Value) -> Option<&Value> {
    each(&pod["metadata"]["ownerReferences"]).find(|owner| owner["controller"] == true)
}

/// A DaemonSet's pod or a static one.
pub(crate) fn belongs_to_its_node(pod: &Value) -> bool {
    controller(pod).is_some_and(|owner| matches!(text(&owner["kind"]), "DaemonSet" | "Node"))
}

/// `Kind/namespace/name`. A bare pod is its own workload.
pub(crate) fn workload(pod: &Value) -> String {
    let namespace = namespace(pod);
    let Some(owner) = controller(pod).filter(|owner| owner["kind"] != "Node") else {
        return format!("Pod/{}", full_name(pod));
    };
    let (kind, name) = (text(&owner["kind"]), text(&owner["name"]));
    // A Deployment names each ReplicaSet after itself and this label.
    let hash = pod["metadata"]["labels"]["pod-template-hash"].as_str();
    match hash.and_then(|hash| name.strip_suffix(hash)?.strip_suffix('-')) {
        Some(deployment) => format!("Deployment/{namespace}/{deployment}"),
        None => format!("{kind}/{namespace}/{name}"),
    }
}
