//! VolumeBinding's check that a new volume has room, for a CSIDriver with `storageCapacity: true`.
//!
//! The scheduler reads only what the driver last published. The driver publishes again after each
//! volume that it makes or deletes, and a pod that loses that race is scheduled anew, so the end is
//! as if each volume were counted at once.

use std::borrow::Cow;

use foldhash::HashMap;

use super::{cache::SchedulerCache, new_pod::NewPod, site::Site, volume_binding::Unbound};
use crate::api::{Finding, Reason};
use crate::cluster::{
    Claim, CsiDriver, Key, Kind, Node, PersistentVolume, PodId, PodSpec, Quantity, Selector,
    Shared, Snapshot, StorageCapacity, StorageClass, Text, name_on_twin,
};
use crate::forecast::{
    autoscalers::Supplier,
    context::Context,
    notes::{Notes, gap_of},
};

/// By CSIStorageCapacity, what one simulation has taken of it, less what it has given back.
pub(super) type Provisioned = HashMap<Key, Quantity>;

/// A new volume for which the node has no room.
pub(super) struct Shortage<'p> {
    pub(super) claim: &'p Text,
    pub(super) class: &'p Text,
    pub(super) size: Quantity,
    /// The largest volume that the node has room for.
    pub(super) largest: Quantity,
}

/// Whether the scheduler looks for capacity before it lets the class make a volume.
pub(super) fn is_checked(snapshot: &Snapshot, class: &StorageClass, notes: &mut Notes) -> bool {
    if class.volume_binding_mode != "WaitForFirstConsumer" {
        return false;
    }
    let Some(driver) = snapshot.get::<CsiDriver>("", &class.provisioner) else {
        notes.consulted(Kind::CSIDriver);
        return false;
    };
    if !driver.spec.storage_capacity {
        return false;
    }
    notes.consulted(Kind::CSIStorageCapacity);
    gap_of(snapshot, Kind::CSIStorageCapacity, false).is_none()
}

/// For each volume that the pod has provisioned on the node, the capacity that it comes from as that
/// is then, and its size.
pub(super) fn provision<'p, 'a>(
    cache: &SchedulerCache<'a>,
    pod: &'p NewPod<'a>,
    site: &Site,
) -> Result<Vec<(StorageCapacity, Quantity)>, Shortage<'p>> {
    let (volumes, changes) = (&pod.volumes, &cache.changes);
    let existing = (volumes.volumes_to_bind(site.node, &changes.volumes_taken)).unwrap_or_default();
    let is_new = |claim: &&Unbound| existing.iter().all(|(name, _)| **name != claim.name);
    let mut taken: Vec<(StorageCapacity, Quantity)> = Vec::new();
    for claim in volumes.unbound.iter().filter(is_new) {
        let Some((class, size)) = claim.provisioner.zip(claim.checked_size) else {
            continue;
        };
        let class = &class.meta.name;
        let capacities = capacities_at(&cache.context, class, site).into_iter();
        let capacities = Vec::from_iter(capacities.map(|capacity| {
            let key = capacity.meta.key();
            let by_others = changes.provisioned.get(&key).copied().unwrap_or_default();
            let own = taken.iter().filter(|(it, _)| it.meta.key() == key);
            capacity.less(by_others + own.map(|(_, size)| *size).sum())
        }));
        let largest = capacities.iter().map(StorageCapacity::largest_volume).max();
        let mut capacities = capacities.into_iter();
        let capacity = capacities.find(|it| it.largest_volume() >= size);
        let shortage = Shortage {
            claim: &claim.name,
            class,
            size,
            largest: largest.unwrap_or_default(),
        };
        taken.push((capacity.ok_or(shortage)?, size));
    }
    Ok(taken)
}

fn capacities_at<'a>(
    context: &Context<'a>,
    class: &str,
    site: &Site,
) -> Vec<Cow<'a, StorageCapacity>> {
    let covering = (context.snapshot.capacities()).covering(Some(class), &site.node.meta.labels);
    let mut capacities = Vec::from_iter(covering.into_iter().map(Cow::Borrowed));
    if let Some(offer) = site.offer {
        let own = capacities_of_twin(context, &offer.like, site.node, &site.name).into_iter();
        capacities.extend(
            own.filter(|it| it.storage_class_name == class)
                .map(Cow::Owned),
        );
    }
    capacities
}

/// Takes the room for the pod's new volumes. Returns the doubt about that.
pub(super) fn reserve<'a>(
    cache: &mut SchedulerCache<'a>,
    pod: &NewPod<'a>,
    site: &Site,
) -> Option<Finding> {
    if !pod.volumes.needs_capacity() {
        return None;
    }
    let mut doubt = None;
    for (capacity, size) in provision(cache, pod, site).ok()? {
        let provisioned = cache
            .changes
            .provisioned
            .entry(capacity.meta.key())
            .or_default();
        *provisioned = *provisioned + size;
        let class = &capacity.storage_class_name;
        let is_autoscaled = site
            .offer
            .is_some_and(|it| it.supplier != Supplier::Drainer);
        let is_published = || {
            cache
                .context
                .snapshot
                .get::<StorageCapacity>(&capacity.meta.namespace, &capacity.meta.name)
                .is_some()
        };
        let message = if capacity.capacity.is_some_and(|left| left < size) {
            format!(
                "The scheduler goes by the maximumVolumeSize of StorageClass {class}, and may pick \
                 a node whose capacity is less than the {} of the new volume.",
                size.display("storage")
            )
        } else if is_autoscaled && !is_published() {
            format!(
                "StorageClass {class} has capacity only on nodes that exist, so an autoscaler may \
                 not see that a new node helps."
            )
        } else {
            continue;
        };
        let remedy = format!("Make room for the volume in StorageClass {class} before draining.");
        let finding = Finding::new(Reason::HarmPossible, message, remedy);
        doubt = Some(finding.leading_to(Reason::InsufficientStorage));
    }
    doubt
}

/// The pod is gone, and its ephemeral volumes with it.
pub(super) fn release(cache: &mut SchedulerCache, pod: PodId, node: &Node) {
    let freed = Vec::from_iter(freed_with(&cache.context, &cache.pod_info(pod).spec, node));
    for (capacity, size) in freed {
        let provisioned = cache
            .changes
            .provisioned
            .entry(capacity.meta.key())
            .or_default();
        *provisioned = *provisioned - size;
    }
}

/// The class and the size of each of a pod's ephemeral volumes.
pub(in crate::forecast) fn ephemeral_volumes<'a>(
    context: &Context<'a>,
    spec: &PodSpec,
) -> impl Iterator<Item = (&'a StorageClass, Quantity)> {
    spec.volumes.iter().filter_map(|volume| {
        let claim = &volume.ephemeral.as_ref()?.volume_claim_template.spec;
        let class = context
            .snapshot
            .get("", context.storage_class_of(claim, None))?;
        Some((class, claim.resources.requests.amount("storage")))
    })
}

/// What a pod on the node gives back when it goes, and to which capacity.
pub(in crate::forecast) fn freed_with<'a>(
    context: &Context<'a>,
    spec: &PodSpec,
    node: &Node,
) -> impl Iterator<Item = (&'a StorageCapacity, Quantity)> {
    let deleted =
        ephemeral_volumes(context, spec).filter(|(class, _)| class.reclaim_policy != "Retain");
    deleted.filter_map(|(class, size)| {
        let covering =
            (context.snapshot.capacities()).covering(Some(&class.meta.name), &node.meta.labels);
        Some((*covering.first()?, size))
    })
}

/// What a new node has of the storage that is local to the node that it is `like`. Its disks are
/// empty, so it also has what the volumes of that node's pods take.
pub(in crate::forecast) fn capacities_of_twin(
    context: &Context,
    like: &str,
    twin: &Node,
    name: &str,
) -> Vec<StorageCapacity> {
    let deleted = context.last_deleted.filter(|node| node.meta.name == like);
    let Some(old) = context.snapshot.get::<Node>("", like).or(deleted) else {
        return Vec::new();
    };
    let mut used = HashMap::default();
    let mut copies = Vec::new();
    for capacity in context
        .snapshot
        .capacities()
        .covering(None, &old.meta.labels)
    {
        let mut anchors = capacity.node_topology.iter().flat_map(|it| it.anchors());
        let own_label =
            anchors.find(|(key, values)| matches!(values, [only] if old.is_named_by(key, only)));
        let Some((key, _)) = own_label else { continue };
        let class = &capacity.storage_class_name;
        // Of several objects of one class, the first gets all that is used.
        let used = used
            .entry(class)
            .or_insert_with(|| used_on(context, old, class));
        let mut copy = capacity.less(Quantity::ZERO - std::mem::take(used));
        let value = twin.meta.labels.get(key).unwrap_or(&twin.meta.name);
        let labels = [(key.clone(), value.clone())].into_iter().collect();
        copy.node_topology = Some(Shared::new(Selector::of(labels)));
        copy.meta.name = name_on_twin(&capacity.meta.name, name);
        copies.push(copy);
    }
    copies
}

/// The size of the volumes of that class which the node's pods use.
fn used_on(context: &Context, node: &Node, class: &Text) -> Quantity {
    let snapshot = context.snapshot;
    let (mut ephemeral, mut bound) = (Quantity::ZERO, HashMap::default());
    for pod in context.pods_on(node) {
        let own = ephemeral_volumes(context, &pod.spec).filter(|(own, _)| own.meta.name == *class);
        ephemeral = ephemeral + own.map(|(_, size)| size).sum();
        let volumes = pod.spec.volumes.iter().filter_map(|volume| {
            let claim = snapshot.get::<Claim>(&pod.meta.namespace, volume.claim_name()?)?;
            snapshot.get::<PersistentVolume>("", claim.bound_volume()?)
        });
        let volumes = volumes.filter(|volume| volume.class() == class);
        bound.extend(volumes.map(|it| (&it.meta.name, it.spec.capacity.amount("storage"))));
    }
    ephemeral + bound.into_values().sum()
}
