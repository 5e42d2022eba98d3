//! The volumes that are attached to each node, and how many it can take.

use crate::cluster::{CsiNode, Snapshot, VolumeAttachment};

/// A driver, and a volume's name.
pub(super) type Attached<'a> = (&'a str, &'a str);

/// By node: each driver's limit, and what VolumeAttachments hold there with or without a pod.
pub(super) struct Attachments<'a> {
    pub(super) limits: Vec<Option<&'a CsiNode>>,
    pub(super) held: Vec<Vec<Attached<'a>>>,
}

impl<'a> Attachments<'a> {
    pub(super) fn new(snapshot: &'a Snapshot) -> Self {
        let mut held = vec![Vec::new(); snapshot.nodes().len()];
        for VolumeAttachment { spec, .. } in snapshot.all() {
            let volume = &spec.source.persistent_volume_name;
            if let Some(node) = snapshot
                .node_id(&spec.node_name)
                .filter(|_| !volume.is_empty())
            {
                held[node].push((spec.attacher.as_str(), volume.as_str()));
            }
        }
        let limits = snapshot
            .nodes()
            .iter()
            .map(|node| snapshot.get("", &node.meta.name))
            .collect();
        Self { limits, held }
    }
}
