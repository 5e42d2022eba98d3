//! Finds the slices of a node, and the claims on a device or of a pod.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;

use super::{
    Snapshot,
    groups::{Edit, Groups},
};
use crate::cluster::{
    Cluster, Consumer, Device, DeviceId, Key, Kind, Object, Pod, ResourceClaim, ResourceSlice,
    Text, name_on_twin,
};

#[derive(Clone, Debug, Default)]
pub(crate) struct DeviceIndex {
    /// By `spec.nodeName`.
    slices: Groups<Text, ResourceSlice>,
    /// For each driver and pool, how many slices each generation has.
    pools: HashMap<[Text; 2], BTreeMap<i64, i64>>,
    claims_by_device: Groups<DeviceId, ResourceClaim>,
    /// Only those that are allocated.
    claims_by_consumer: Groups<Key, ResourceClaim>,
}

impl DeviceIndex {
    pub(super) fn new(cluster: &Cluster) -> Self {
        let mut index = Self::default();
        for kind in [Kind::ResourceSlice, Kind::ResourceClaim] {
            (cluster.objects(kind)).for_each(|object| index.edit(Edit::Add, object));
        }
        index
    }

    pub(super) fn edit(&mut self, edit: Edit, object: &Object) {
        match object {
            Object::ResourceSlice(slice) => {
                self.slices.edit(edit, slice.spec.node_name.clone(), slice);
                let generations = self.pools.entry(pool_of(slice)).or_default();
                let count = generations.entry(slice.spec.pool.generation).or_default();
                *count += if edit == Edit::Add { 1 } else { -1 };
                generations.retain(|_, count| *count > 0);
            }
            Object::ResourceClaim(claim) if let Some(allocation) = &claim.status.allocation => {
                for device in allocation.taken_devices() {
                    self.claims_by_device.edit(edit, device, claim);
                }
                for Consumer { name, .. } in claim.consumers() {
                    let namespace = claim.meta.namespace.clone();
                    (self.claims_by_consumer).edit(edit, Key { namespace, name }, claim);
                }
            }
            _ => {}
        }
    }

    /// The slices that are local to the node, but for those of an outdated generation.
    pub(crate) fn local_slices(
        &self,
        node: &str,
    ) -> impl Iterator<Item = &ResourceSlice> + use<'_> {
        let is_current = |slice: &&ResourceSlice| {
            (self.newest_generation(slice)).is_some_and(|(it, _)| it == slice.spec.pool.generation)
        };
        let slices = self.slices.get(node).iter();
        slices.map(Arc::as_ref).filter(is_current)
    }

    /// The slices that name no node, and that several may reach.
    pub(crate) fn shared_slices(&self) -> impl Iterator<Item = &ResourceSlice> {
        self.local_slices("")
    }

    /// Whether the driver has yet to publish, or to take back, some of the slices of its pool.
    pub(crate) fn is_pool_incomplete(&self, slice: &ResourceSlice) -> bool {
        let promised = slice.spec.pool.resource_slice_count;
        promised > 0 && (self.newest_generation(slice)).is_some_and(|(_, count)| count != promised)
    }

    /// With its number of slices.
    fn newest_generation(&self, slice: &ResourceSlice) -> Option<(i64, i64)> {
        let (&generation, &count) = self.pools.get(&pool_of(slice))?.last_key_value()?;
        Some((generation, count))
    }

    pub(crate) fn claims_on(
        &self,
        device: &DeviceId,
    ) -> impl Iterator<Item = &ResourceClaim> + use<'_> {
        self.claims_by_device.get(device).iter().map(Arc::as_ref)
    }

    /// The allocated claims that the pod keeps so.
    pub(crate) fn claims_of(&self, pod: &Pod) -> impl Iterator<Item = &ResourceClaim> {
        let claims = self.claims_by_consumer.get(&pod.meta.key()).iter();
        (claims.map(Arc::as_ref)).filter(|claim| claim.consumers().any(|it| it.is(&pod.meta)))
    }
}

fn pool_of(slice: &ResourceSlice) -> [Text; 2] {
    [&slice.spec.driver, &slice.spec.pool.name].map(Text::clone)
}

impl Snapshot {
    pub(crate) fn devices(&self) -> &DeviceIndex {
        self.devices.get_or_init(|| DeviceIndex::new(self))
    }

    /// The slices of a new node that is `like` another. They leave out the devices that the other's
    /// DaemonSet pods hold, since the new node's will.
    pub(crate) fn slices_of_twin(&self, like: &str, twin: &Text) -> Vec<ResourceSlice> {
        if like.is_empty() {
            return Vec::new();
        }
        let is_held_by_daemon = |claim: &ResourceClaim| {
            let pod = |it: Consumer| self.get::<Pod>(&claim.meta.namespace, &it.name);
            claim.consumers().filter_map(pod).any(Pod::belongs_to_node)
        };
        let index = self.devices();
        let copies = index.local_slices(like).map(|slice| {
            let mut copy = slice.clone();
            let is_free =
                |device: &Device| !index.claims_on(&slice.id_of(device)).any(is_held_by_daemon);
            copy.spec.devices.retain(is_free);
            copy.meta.name = name_on_twin(&slice.meta.name, twin);
            copy.spec.pool.name = name_on_twin(&slice.spec.pool.name, twin);
            copy.spec.pool.resource_slice_count = 0;
            copy.spec.node_name = twin.clone();
            copy
        });
        copies.collect()
    }

    /// Counts the nodes that reach a slice's or a claim's devices as edited.
    pub(super) fn note_device_edit(&mut self, object: &Object) {
        let node = match object {
            Object::ResourceSlice(slice) if slice.spec.node_name.is_empty() => {
                return self.edited_nodes.extend(0..self.nodes.len());
            }
            Object::ResourceSlice(slice) => Some(&slice.spec.node_name),
            Object::ResourceClaim(claim) => {
                (claim.status.allocation.as_ref()).and_then(|it| it.sole_node())
            }
            _ => None,
        };
        let id = node.and_then(|name| self.node_id(name));
        self.edited_nodes.extend(id);
    }
}
