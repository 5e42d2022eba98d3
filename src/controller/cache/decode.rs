//! Reduces a watched object to its fact, and the little else that the controller needs of it.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde::Deserialize;

use crate::api::Drain;
use crate::cluster::{DecodeError, Kind, Object};
use crate::manifest::Manifest;

pub(crate) struct Decoded {
    pub(super) object: Object,
    /// For a cordoned node, when its managedFields say that it was cordoned.
    pub(super) cordoned_at: Option<Time>,
    /// For a bare pod when rescue is on, its manifest as JSON.
    pub(super) manifest: Option<Arc<[u8]>>,
}

impl Decoded {
    pub(crate) fn from_json(kind: Kind, json: &[u8], rescue: bool) -> Result<Self, DecodeError> {
        let object = kind.decode(json)?;
        let is_cordoned = matches!(&object, Object::Node(node) if node.spec.unschedulable);
        let is_rescued = matches!(&object, Object::Pod(pod) if rescue && pod.is_bare());
        Ok(Self {
            object,
            cordoned_at: is_cordoned.then(|| cordon_time(json)).flatten(),
            manifest: is_rescued.then(|| manifest(json)).flatten(),
        })
    }
}

fn manifest(pod: &[u8]) -> Option<Arc<[u8]>> {
    let manifest = Manifest::from_pod(pod).ok()?;
    serde_json::to_vec(&manifest).ok().map(Arc::from)
}

fn cordon_time(node: &[u8]) -> Option<Time> {
    #[derive(Deserialize)]
    struct Node {
        metadata: ObjectMeta,
    }
    let node: Node = serde_json::from_slice(node).ok()?;
    Drain::cordon_time(&node.metadata)
}
