//! Reduces a watched object to its fact, and the little else that the controller needs of it.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;
use serde_json::value::RawValue;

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
        let mut decoded = Self {
            object: kind.decode(json)?,
            cordoned_at: None,
            manifest: None,
        };
        match &decoded.object {
            Object::Node(node) if node.spec.unschedulable => {
                decoded.cordoned_at = cordon_time(json)
            }
            Object::Pod(pod) if rescue && pod.is_bare() => decoded.manifest = manifest(json),
            _ => {}
        }
        Ok(decoded)
    }
}

fn manifest(pod: &[u8]) -> Option<Arc<[u8]>> {
    let manifest = Manifest::from_pod(pod).ok()?;
    serde_json::to_vec(&manifest).ok().map(Arc::from)
}

fn cordon_time(node: &[u8]) -> Option<Time> {
    #[derive(Deserialize)]
    struct Node<'a> {
        #[serde(borrow)]
        metadata: Metadata<'a>,
    }
    #[derive(Deserialize)]
    struct Metadata<'a> {
        #[serde(borrow, rename = "managedFields")]
        managers: Vec<Manager<'a>>,
    }
    #[derive(Deserialize)]
    struct Manager<'a> {
        time: Option<Time>,
        #[serde(borrow, rename = "fieldsV1")]
        fields: &'a RawValue,
    }

    let managers = serde_json::from_slice::<Node>(node)
        .ok()?
        .metadata
        .managers
        .into_iter();
    let cordoning =
        managers.filter(|manager| manager.fields.get().contains(r#""f:unschedulable""#));
    cordoning.filter_map(|manager| manager.time).min()
}
