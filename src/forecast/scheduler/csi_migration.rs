//! On a node that has migrated an in-tree plugin to CSI, a volume's zone is matched by the driver's
//! own label (csi-translation-lib, `translateTopologyFromInTreeToCSI`).

use super::attachments::Attached;
use crate::cluster::{
    CsiNode, Node, NodeSelector, NodeSelectorTerm, PersistentVolume, Requirement, Snapshot, Text,
    Volume, annotation,
};

const ZONES: [&str; 2] = [Node::ZONE, Node::BETA_ZONE];
const AWS_EBS: &str = "kubernetes.io/aws-ebs";
const GCE_PD: &str = "kubernetes.io/gce-pd";

pub(super) struct Migrated<'a> {
    snapshot: &'a Snapshot,
    plugin: &'static str,
    required: NodeSelector,
}

impl<'a> Migrated<'a> {
    /// None if migration leaves the volume's node affinity as it is.
    pub(super) fn of(snapshot: &'a Snapshot, volume: &PersistentVolume) -> Option<Self> {
        let spec = &volume.spec;
        let plugins = [
            (
                &spec.aws_elastic_block_store,
                AWS_EBS,
                "topology.ebs.csi.aws.com/zone",
            ),
            (&spec.gce_persistent_disk, GCE_PD, "topology.gke.io/zone"),
            (
                &spec.cinder,
                "kubernetes.io/cinder",
                "topology.cinder.csi.openstack.org/zone",
            ),
        ];
        let (_, plugin, zone_key) = plugins.into_iter().find(|(source, ..)| source.is_some())?;
        let mut required = volume.required_nodes().cloned().unwrap_or_default();
        let terms = &mut required.node_selector_terms;
        let mut has_zone = false;
        for requirement in terms.iter_mut().flat_map(|it| &mut it.match_expressions) {
            if ZONES.contains(&requirement.key.as_str()) {
                (requirement.key, has_zone) = (zone_key.into(), true);
            } else if requirement.key == Node::BETA_REGION {
                requirement.key = Node::REGION.into();
            }
        }
        let labelled = ZONES.iter().find_map(|key| volume.meta.labels.get(key));
        if let Some(zones) = labelled.filter(|_| !has_zone) {
            terms.resize_with(terms.len().max(1), NodeSelectorTerm::default);
            for term in terms.iter_mut() {
                term.match_expressions.push(Requirement {
                    key: zone_key.into(),
                    operator: "In".into(),
                    values: zones.split("__").map(Text::from).collect(),
                });
            }
        }
        (!terms.is_empty()).then_some(Self {
            snapshot,
            plugin,
            required,
        })
    }

    /// The volume's node affinity as the scheduler sees it for this node, if the node has migrated.
    pub(super) fn required_on(&self, node: &Node) -> Option<&NodeSelector> {
        let csi_node = self.snapshot.get::<CsiNode>("", &node.meta.name)?;
        has_migrated(csi_node, self.plugin).then_some(&self.required)
    }
}

pub(super) fn has_migrated(node: &CsiNode, plugin: &str) -> bool {
    let plugins = node.meta.annotations.get(annotation::MIGRATED_PLUGINS);
    plugins.is_some_and(|plugins| plugins.split(',').any(|each| each == plugin))
}

/// A disk that is written into a pod's spec: its plugin, and what it is once that has migrated.
pub(super) fn inline_disk(volume: &Volume) -> Option<(&'static str, Attached<'_>)> {
    match (&volume.aws_elastic_block_store, &volume.gce_persistent_disk) {
        (Some(disk), _) => Some((AWS_EBS, ("ebs.csi.aws.com", &disk.volume_id))),
        (_, Some(disk)) => Some((GCE_PD, ("pd.csi.storage.gke.io", &disk.pd_name))),
        _ => None,
    }
}
