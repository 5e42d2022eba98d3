//! The Secret in which the controller saves a bare pod's manifest, and `restore` finds it.
//!
//! This is a stored format: Secrets written by any release must stay readable.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::ResourceExt;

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
    let mut secret = owned_secret(secret_name(pod_uid), TYPE, owners);
    let (labels, namespace) = (secret.labels_mut(), manifest.namespace());
    labels.insert(NAMESPACE_LABEL.into(), namespace.into());
    let annotations = secret.annotations_mut();
    annotations.insert(POD_ANNOTATION.into(), manifest.name().into());
    annotations.insert(NODE_ANNOTATION.into(), node.into());
    let json = ByteString(manifest.0.to_string().into_bytes());
    secret.data = Some([(DATA_KEY.into(), json)].into());
    secret
}

/// An empty Secret that owns one drain's rescue Secrets, and that the drain's report owns.
pub(crate) fn owner_secret(name: &str, report: OwnerReference) -> Secret {
    owned_secret(name.to_owned(), OWNER_TYPE, vec![report])
}

fn owned_secret(name: String, type_: &str, owners: Vec<OwnerReference>) -> Secret {
    let label = ("app.kubernetes.io/managed-by".into(), "drainsight".into());
    Secret {
        metadata: ObjectMeta {
            name: Some(name),
            labels: Some([label].into()),
            owner_references: Some(owners),
            ..ObjectMeta::default()
        },
        type_: Some(type_.to_owned()),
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
