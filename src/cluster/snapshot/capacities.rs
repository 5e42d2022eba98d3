//! Finds the CSIStorageCapacity objects that cover a node.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Snapshot,
    groups::{Edit, Groups},
};
use crate::cluster::{Cluster, Kind, Labels, Object, StorageCapacity, Text};

#[derive(Clone, Debug, Default)]
pub(crate) struct CapacityIndex {
    /// Each class, with the keys of `matchLabels` that some of its objects have. There are few.
    topologies: BTreeSet<(Text, Vec<Text>)>,
    /// By class and `matchLabels`.
    by_topology: Groups<(Text, Vec<(Text, Text)>), StorageCapacity>,
}

impl CapacityIndex {
    fn new(cluster: &Cluster) -> Self {
        let mut index = Self::default();
        for object in cluster.objects(Kind::CSIStorageCapacity) {
            index.edit(Edit::Add, object);
        }
        index
    }

    pub(super) fn edit(&mut self, edit: Edit, object: &Object) {
        // One with no topology covers no node.
        if let Object::CSIStorageCapacity(capacity) = object
            && let Some(topology) = &capacity.node_topology
        {
            let (class, labels) = (&capacity.storage_class_name, &topology.match_labels);
            let keys = labels.iter().map(|(key, _)| key.clone());
            self.topologies.insert((class.clone(), keys.collect()));
            (self.by_topology).edit(edit, (class.clone(), labels.to_vec()), capacity);
        }
    }

    /// Those that cover a node with these labels, by name: of one class, or else of all.
    pub(crate) fn covering(&self, class: Option<&str>, labels: &Labels) -> Vec<&StorageCapacity> {
        let topologies = self.topologies.iter();
        let topologies = topologies.filter(|(own, _)| class.is_none_or(|class| own == class));
        let groups = topologies.filter_map(|(class, keys)| {
            let entry = |key: &Text| Some((key.clone(), labels.get(key)?.clone()));
            let entries = keys.iter().map(entry).collect::<Option<_>>()?;
            Some(self.by_topology.get(&(class.clone(), entries)))
        });
        let mut found = Vec::from_iter(groups.flatten().map(Arc::as_ref));
        found.retain(|it| {
            it.node_topology
                .as_ref()
                .is_some_and(|it| it.matches(labels))
        });
        found.sort_by_key(|it| &it.meta.name);
        found
    }
}

impl Snapshot {
    pub(crate) fn capacities(&self) -> &CapacityIndex {
        self.capacities.get_or_init(|| CapacityIndex::new(self))
    }
}
