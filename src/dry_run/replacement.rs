//! The whole pod that a controller would send. It holds environment values: never print it.

use serde_json::{Value, json};

use super::list;
use crate::cluster::{Kind, Labels, REVISION_HASH};
use crate::manifest::Manifest;

/// The revision at which a StatefulSet recreates the pod, unless that is its template.
pub(super) fn old_revision<'l>(set: &Value, labels: &'l Labels) -> Option<&'l str> {
    let revision = labels.get(REVISION_HASH)?.as_str();
    (!revision.is_empty() && set["status"]["updateRevision"] != revision).then_some(revision)
}

pub(super) fn from_template(kind: Kind, owner: &Value, labels: &Labels) -> Value {
    let (meta, template) = (&owner["metadata"], &owner["spec"]["template"]);
    let mut pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "namespace": meta["namespace"],
            "generateName": format!("{}-", text(&meta["name"])),
            "labels": labels,
            "annotations": template["metadata"]["annotations"],
            "finalizers": template["metadata"]["finalizers"],
            // Without blockOwnerDeletion, which can take a right of its own.
            "ownerReferences": [{
                "apiVersion": kind.api_version(), "kind": kind.name(),
                "name": meta["name"], "uid": meta["uid"], "controller": true,
            }],
        },
        "spec": template["spec"],
    });
    if kind == Kind::StatefulSet
        && let Some(name) = labels.get("statefulset.kubernetes.io/pod-name")
    {
        give_identity(&mut pod, &owner["spec"], name);
    }
    pod
}

/// A StatefulSet's pod has a fixed name, and a claim from each of the set's templates.
fn give_identity(pod: &mut Value, set: &Value, name: &str) {
    pod["metadata"]["name"] = name.into();
    let spec = &mut pod["spec"];
    spec["hostname"] = name.into();
    spec["subdomain"] = set["serviceName"].clone();
    let claim = |template: &Value| {
        let volume = text(&template["metadata"]["name"]);
        json!({"name": volume, "persistentVolumeClaim": {"claimName": format!("{volume}-{name}")}})
    };
    let claims: Vec<_> = list(&set["volumeClaimTemplates"])
        .iter()
        .map(claim)
        .collect();
    let is_kept = |own: &&Value| claims.iter().all(|claim| claim["name"] != own["name"]);
    let others = list(&spec["volumes"]).iter().filter(is_kept);
    spec["volumes"] = claims.iter().chain(others).cloned().collect();
}

/// For a controller whose template cannot be read.
pub(super) fn copy_of(pod: &Value) -> Option<Value> {
    let mut copy = json!(Manifest::from_pod(pod.to_string().as_bytes()).ok()?);
    let mut owners = list(&pod["metadata"]["ownerReferences"]).to_vec();
    for owner in &mut owners {
        owner.as_object_mut()?.remove("blockOwnerDeletion");
    }
    copy["metadata"]["ownerReferences"] = owners.into();
    Some(copy)
}

/// The same pod, under a name that the server makes up.
pub(super) fn renamed(pod: &Value) -> Value {
    let mut pod = pod.clone();
    if let Value::String(name) = pod["metadata"]["name"].take() {
        pod["metadata"]["generateName"] = format!("{name}-").into();
    }
    pod
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
