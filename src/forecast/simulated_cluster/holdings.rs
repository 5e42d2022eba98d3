//! The devices and the storage capacity that pods hold, as pods and nodes come and go.

use std::sync::Arc;

use super::SimulatedCluster;
use crate::cluster::{Key, Kind, Node, Object, Pod, Quantity, StorageCapacity};
use crate::forecast::scheduler::storage_capacity;

impl SimulatedCluster<'_> {
    /// Has the drivers on a new node publish what they do on the node that it is `like`.
    pub(super) fn publish_for(&mut self, node: &Node, like: &str) {
        let name = &node.meta.name;
        for slice in self.snapshot.slices_of_twin(like, name) {
            self.put(Object::ResourceSlice(Arc::new(slice)));
        }
        if self.has_capacities() {
            let mut context = self.context();
            context.last_deleted = self.last_deleted.as_ref();
            let capacities = storage_capacity::capacities_of_twin(&context, like, node, name);
            drop(context);
            for capacity in capacities {
                self.put(Object::CSIStorageCapacity(Arc::new(capacity)));
            }
        }
    }

    /// Whether the cluster has this very pod, and on the same node.
    pub(super) fn is_where_it_was(&self, pod: &Pod) -> bool {
        let stored = self
            .snapshot
            .get::<Pod>(&pod.meta.namespace, &pod.meta.name);
        stored.is_some_and(|it| it.meta.uid == pod.meta.uid && it.node == pod.node)
    }

    pub(super) fn holds_anything(&self, pod: &Pod) -> bool {
        has_ephemeral_volumes(pod) || self.snapshot.devices().claims_of(pod).next().is_some()
    }

    /// The pod has left its node. A claim that no other pod reserves is deallocated.
    pub(super) fn release(&mut self, pod: &Pod) {
        // One that had no node may just have been given one, and its claims with it.
        if pod.node.is_empty() {
            return;
        }
        for mut claim in Vec::from_iter(self.snapshot.devices().claims_of(pod).cloned()) {
            claim.status.reserved_for.retain(|it| !it.is(&pod.meta));
            if claim.status.reserved_for.is_empty() {
                claim.status.allocation = None;
            }
            if claim.status.allocation.is_none() && claim.belongs_to_pod() {
                self.remove(Kind::ResourceClaim, &claim.meta.key());
            } else {
                self.put(Object::ResourceClaim(Arc::new(claim)));
            }
        }
        if let Some(node) = self.node_with_volumes_of(pod) {
            let freed = storage_capacity::freed_with(&self.context(), &pod.spec, node)
                .map(|(capacity, size)| (capacity.meta.key(), Quantity::ZERO - size))
                .collect();
            self.take_capacity(freed);
        }
    }

    /// The pod has come to a node, and its ephemeral volumes are made there.
    pub(super) fn provision(&mut self, pod: &Pod) {
        let Some(node) = self.node_with_volumes_of(pod) else {
            return;
        };
        let taken = storage_capacity::ephemeral_volumes(&self.context(), &pod.spec)
            .filter_map(|(class, size)| {
                let covering = (self.snapshot.capacities())
                    .covering(Some(&class.meta.name), &node.meta.labels);
                let capacity = covering
                    .into_iter()
                    .find(|it| it.largest_volume() >= size)?;
                Some((capacity.meta.key(), size))
            })
            .collect();
        self.take_capacity(taken);
    }

    fn take_capacity(&mut self, amounts: Vec<(Key, Quantity)>) {
        for (key, size) in amounts {
            if let Some(capacity) = self
                .snapshot
                .get::<StorageCapacity>(&key.namespace, &key.name)
            {
                self.put(Object::CSIStorageCapacity(Arc::new(capacity.less(size))));
            }
        }
    }

    /// The pod's node, if it has ephemeral volumes that may count towards a capacity.
    fn node_with_volumes_of(&self, pod: &Pod) -> Option<&Node> {
        (has_ephemeral_volumes(pod) && self.has_capacities())
            .then(|| self.snapshot.get("", &pod.node))?
    }

    fn has_capacities(&self) -> bool {
        self.snapshot.count(Kind::CSIStorageCapacity) > 0
    }
}

pub(super) fn has_ephemeral_volumes(pod: &Pod) -> bool {
    pod.spec.volumes.iter().any(|it| it.ephemeral.is_some())
}
