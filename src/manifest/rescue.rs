//! The Secret in which the controller saves a bare pod's manifest, and `restore` finds it.
//!
//! This is a stored format: Secrets written by any release must stay readable.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};

use super::Manifest;

/// On every rescue Secret. Its value is the pod's namespace.
pub(crate) const NAMESPACE_LABEL: &str = "drainsight.io/rescued-from";
// Names of pods and nodes can be too long for a label.
const POD_ANNOTATION: &str = "drainsight.io/pod";
const NODE_ANNOTATION: &str = "drainsight.io/node";
const TYPE: &str = "drainsight.io/rescued-pod";
const OWNER_TYPE: &str = "drainsight.io/drain";
const DATA_KEY: &str = "pod.json";

/// One Secret for each pod that ever ran, so saving never has to overwrite.
pub(crate) fn secret_name(pod_uid: &str) -> String {
    format!("rescue-{pod_uid}")
}

/// The Secret for a pod on `node`. The caller chooses its namespace.
pub(crate) fn secret(
    manifest: &Manifest,
    pod_uid: &str,
    node: &str,
    owners: Vec<OwnerReference>,
) -> Secret {
    let strings = |pairs: [(&str, &str); 2]| {
        Some(BTreeMap::from(
            pairs.map(|(k, v)| (k.to_owned(), v.to_owned())),
        ))
    };
    let json = ByteString(manifest.0.to_string().into_bytes());
    Secret {
        metadata: ObjectMeta {
            name: Some(secret_name(pod_uid)),
            labels: strings([
                ("app.kubernetes.io/managed-by", "drainsight"),
                (NAMESPACE_LABEL, manifest.namespace()),
            ]),
            annotations: strings([(POD_ANNOTATION, manifest.name()), (NODE_ANNOTATION, node)]),
            owner_references: Some(owners).filter(|owners| !owners.is_empty()),
            ..ObjectMeta::default()
        },
        type_: Some(TYPE.to_owned()),
        data: Some(BTreeMap::from([(DATA_KEY.to_owned(), json)])),
        ..Secret::default()
    }
}

/// An empty Secret that owns one drain's rescue Secrets, and that the drain's report owns.
pub(crate) fn owner_secret(name: &str, report: OwnerReference) -> Secret {
    let label = ("app.kubernetes.io/managed-by".into(), "drainsight".into());
    Secret {
        metadata: ObjectMeta {
            name: Some(name.to_owned()),
            labels: Some(BTreeMap::from([label])),
            owner_references: Some(vec![report]),
            ..ObjectMeta::default()
        },
        type_: Some(OWNER_TYPE.to_owned()),
        ..Secret::default()
    }
}

/// The manifest in a rescue Secret, or `None` if it holds none.
pub(crate) fn manifest_in(secret: &Secret) -> Option<Manifest> {
    serde_json::from_slice(&secret.data.as_ref()?.get(DATA_KEY)?.0).ok()
}

/// The node from which a Secret's pod was saved.
pub(crate) fn node_of(secret: &Secret) -> Option<&str> {
    Some(secret.metadata.annotations.as_ref()?.get(NODE_ANNOTATION)?)
}
