//! The volumes that VolumeAttachments hold on each node, with or without a pod.

use std::sync::Arc;

use foldhash::HashMap;

use crate::cluster::{Fact, Kind, Snapshot, Text, VolumeAttachment};
use crate::forecast::context::grouped;

/// A driver, and a volume's name.
pub(super) type Attached<'a> = (&'a str, &'a str);

/// By the node's name.
pub(super) struct Attachments(HashMap<Text, Vec<Arc<VolumeAttachment>>>);

impl Attachments {
    pub(super) fn new(snapshot: &Snapshot) -> Self {
        let all = snapshot
            .objects(Kind::VolumeAttachment)
            .filter_map(VolumeAttachment::of);
        let named = all.filter(|it| !it.spec.source.persistent_volume_name.is_empty());
        Self(grouped(
            named.map(|it| (it.spec.node_name.clone(), it.clone())),
        ))
    }

    pub(super) fn on(&self, node: &str) -> impl ExactSizeIterator<Item = Attached<'_>> {
        let held = self.0.get(node).map_or(&[][..], Vec::as_slice);
        held.iter().map(|attachment| {
            let spec = &attachment.spec;
            (&*spec.attacher, &*spec.source.persistent_volume_name)
        })
    }

    /// Drops those of the node's that the snapshot no longer has.
    pub(super) fn forget_detached(&mut self, snapshot: &Snapshot, node: &str) {
        if let Some(held) = self.0.get_mut(node) {
            held.retain(|held| (snapshot.get::<VolumeAttachment>("", &held.meta.name)).is_some());
        }
    }
}
