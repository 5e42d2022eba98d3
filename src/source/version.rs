//! What a dump shows of the server's version.

use serde_json::Value;

use crate::cluster::{Object, ServerVersion, VersionSource};

/// Read from the JSON, since no fact holds an image or changes with a kubelet's version.
pub(super) fn shown_by(object: &Object, json: &[u8]) -> Option<ServerVersion> {
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Status {
        node_info: Value,
    }
    #[derive(serde::Deserialize)]
    struct Node {
        status: Status,
    }

    match object {
        Object::Node(_) => {
            let info = serde_json::from_slice::<Node>(json).ok()?.status.node_info;
            ServerVersion::parse(info["kubeletVersion"].as_str()?, VersionSource::Kubelets)
        }
        // One that is not static serves some other cluster, which this one hosts.
        Object::Pod(pod) if pod.is_static() && pod.meta.name.starts_with("kube-apiserver") => {
            let pod: Value = serde_json::from_slice(json).ok()?;
            let image = pod["spec"]["containers"][0]["image"].as_str()?;
            let (_, tag) = image.split('@').next()?.rsplit_once(':')?;
            ServerVersion::parse(tag, VersionSource::ApiServerPod)
        }
        _ => None,
    }
}
