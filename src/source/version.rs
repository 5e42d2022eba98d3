//! What a dump shows of the server's version, and of its own age.

use serde::Deserialize;
use serde_json::Value;

use crate::cluster::{Object, ServerVersion, Time, VersionSource};

#[derive(Default)]
pub(super) struct Shown {
    pub(super) server_version: Option<ServerVersion>,
    pub(super) heartbeat: Option<Time>,
}

/// Read from the JSON, since no fact holds an image's name, or changes with a kubelet's version or
/// a heartbeat.
pub(super) fn shown_by(object: &Object, json: &[u8]) -> Shown {
    match object {
        Object::Node(_) => shown_by_node(json).unwrap_or_default(),
        // One that is not static serves some other cluster, which this one hosts.
        Object::Pod(pod) if pod.is_static() && pod.meta.name.starts_with("kube-apiserver") => {
            Shown {
                server_version: image_version(json),
                heartbeat: None,
            }
        }
        _ => Shown::default(),
    }
}

fn shown_by_node(json: &[u8]) -> Option<Shown> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Status {
        node_info: Value,
        conditions: Value,
    }
    #[derive(Deserialize)]
    struct Node {
        status: Status,
    }

    let status = serde_json::from_slice::<Node>(json).ok()?.status;
    let kubelet = status.node_info["kubeletVersion"].as_str();
    let conditions = status.conditions.as_array().into_iter().flatten();
    Some(Shown {
        server_version: kubelet
            .and_then(|text| ServerVersion::parse(text, VersionSource::Kubelets)),
        heartbeat: conditions
            .filter_map(|condition| Time::deserialize(&condition["lastHeartbeatTime"]).ok())
            .max(),
    })
}

fn image_version(json: &[u8]) -> Option<ServerVersion> {
    let pod: Value = serde_json::from_slice(json).ok()?;
    let image = pod["spec"]["containers"][0]["image"].as_str()?;
    let (_, tag) = image.split('@').next()?.rsplit_once(':')?;
    ServerVersion::parse(tag, VersionSource::ApiServerPod)
}
