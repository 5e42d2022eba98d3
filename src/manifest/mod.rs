//! Turns a running pod back into a manifest that can be applied again, on another node.

pub(crate) mod rescue;

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// Written about one run of a pod by kubectl, admission, the kubelet or a network plugin.
const RUNTIME_ANNOTATIONS: &[&str] = &[
    "cni.projectcalico.org/containerID",
    "cni.projectcalico.org/podIP",
    "cni.projectcalico.org/podIPs",
    "k8s.ovn.org/pod-networks",
    "k8s.v1.cni.cncf.io/network-status",
    "k8s.v1.cni.cncf.io/networks-status",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubernetes.io/config.hash",
    "kubernetes.io/config.mirror",
    "kubernetes.io/config.seen",
    "kubernetes.io/config.source",
    "kubernetes.io/limit-ranger",
    "kubernetes.io/psp",
    "vpc.amazonaws.com/pod-eni",
];

/// The scheduler's choice, what admission computes and refuses to be told, and what cannot be
/// set on creation.
const ASSIGNED_FIELDS: &[&str] = &[
    "nodeName",
    "priority",
    "preemptionPolicy",
    "overhead",
    "ephemeralContainers",
];

const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// A pod as its author could have written it. It holds environment values: never log it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Manifest(Value);

/// Says nothing of the input, which may hold secrets.
#[derive(Debug, thiserror::Error)]
#[error("not a pod with a name and a spec")]
pub(crate) struct NotAPod;

impl Manifest {
    /// From a pod as the API server gives it, with or without `kind`.
    pub(crate) fn from_pod(json: &[u8]) -> Result<Self, NotAPod> {
        let mut pod: Map<String, Value> = serde_json::from_slice(json).map_err(|_| NotAPod)?;
        let (Some(Value::Object(mut metadata)), Some(mut spec @ Value::Object(_))) =
            (pod.remove("metadata"), pod.remove("spec"))
        else {
            return Err(NotAPod);
        };
        if !metadata.get("name").is_some_and(Value::is_string) {
            return Err(NotAPod);
        }

        if let Some(annotations) = metadata.get_mut("annotations") {
            remove_keys(annotations, RUNTIME_ANNOTATIONS);
        }
        metadata.retain(|key, value| match key.as_str() {
            "name" | "namespace" => true,
            "labels" | "annotations" => value.as_object().is_some_and(|map| !map.is_empty()),
            _ => false,
        });
        remove_keys(&mut spec, ASSIGNED_FIELDS);
        remove_injected_token(&mut spec);
        unmerge_label_keys(&mut spec);

        Ok(Self(
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}),
        ))
    }

    pub(crate) fn namespace(&self) -> &str {
        text(&self.0["metadata"]["namespace"])
    }

    pub(crate) fn name(&self) -> &str {
        text(&self.0["metadata"]["name"])
    }

    /// What applying this manifest will not bring back, a sentence each.
    pub(crate) fn caveats(&self) -> Vec<String> {
        let spec = &self.0["spec"];
        let mut caveats = Vec::new();
        for volume in list(&spec["volumes"]) {
            let name = text(&volume["name"]);
            for source in ["emptyDir", "ephemeral", "hostPath"] {
                if volume[source].is_object() {
                    caveats.push(format!("The data in {source} volume {name} is not saved."));
                }
            }
        }
        if let Some(host) = spec["nodeSelector"]["kubernetes.io/hostname"].as_str() {
            caveats.push(format!(
                "Its nodeSelector allows only {host}: change that to run it elsewhere."
            ));
        }
        caveats
    }
}

impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Manifest({}/{})", self.namespace(), self.name())
    }
}

/// ServiceAccount admission adds this volume again, under a new name.
fn remove_injected_token(spec: &mut Value) {
    let injected: Vec<Value> = list(&spec["volumes"])
        .iter()
        .filter(|volume| is_injected_token(volume, spec))
        .map(|volume| volume["name"].clone())
        .collect();
    let is_kept = |entry: &Value| !injected.contains(&entry["name"]);
    retain(spec, "volumes", is_kept);
    for containers in ["/initContainers", "/containers"] {
        for container in list_mut(spec, containers) {
            retain(container, "volumeMounts", is_kept);
        }
    }
}

fn is_injected_token(volume: &Value, spec: &Value) -> bool {
    let name = text(&volume["name"]);
    let projected = name.starts_with("kube-api-access-") && volume["projected"].is_object();
    // Before Kubernetes 1.21 the token came from a Secret, and the volume took its name.
    let legacy = name.contains("-token-") && volume["secret"]["secretName"] == name;
    let mut mounts = ["initContainers", "containers"]
        .iter()
        .flat_map(|key| list(&spec[key]))
        .flat_map(|container| list(&container["volumeMounts"]))
        .filter(|mount| mount["name"] == name);
    (projected || legacy) && mounts.all(|mount| mount["mountPath"] == TOKEN_PATH)
}

/// The API server merges `matchLabelKeys` into the selector beside them, and refuses a new pod
/// that already has a key in both.
fn unmerge_label_keys(spec: &mut Value) {
    list_mut(spec, "/topologySpreadConstraints").for_each(unmerge_term);
    for affinity in ["podAffinity", "podAntiAffinity"] {
        let required =
            format!("/affinity/{affinity}/requiredDuringSchedulingIgnoredDuringExecution");
        list_mut(spec, &required).for_each(unmerge_term);
        let preferred =
            format!("/affinity/{affinity}/preferredDuringSchedulingIgnoredDuringExecution");
        list_mut(spec, &preferred)
            .filter_map(|weighted| weighted.get_mut("podAffinityTerm"))
            .for_each(unmerge_term);
    }
}

fn unmerge_term(term: &mut Value) {
    for (field, operator) in [("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")] {
        for key in list(&term[field]).to_vec() {
            let expressions = term.pointer_mut("/labelSelector/matchExpressions");
            // Merging appends, so an earlier expression on the same key is the author's.
            if let Some(Value::Array(expressions)) = expressions
                && let Some(merged) = expressions
                    .iter()
                    .rposition(|e| e["key"] == key && e["operator"] == operator)
            {
                expressions.remove(merged);
            }
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn list_mut<'a>(
    value: &'a mut Value,
    pointer: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    value
        .pointer_mut(pointer)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

fn remove_keys(object: &mut Value, keys: &[&str]) {
    if let Value::Object(map) = object {
        map.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

/// Filters the list under `key`, and drops it once it is empty.
fn retain(object: &mut Value, key: &str, keep: impl Fn(&Value) -> bool) {
    if let Some(Value::Array(entries)) = object.get_mut(key) {
        entries.retain(keep);
        if entries.is_empty() {
            remove_keys(object, &[key]);
        }
    }
}

#[cfg(test)]
mod tests;
