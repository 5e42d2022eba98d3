//! NodeVolumeLimits: a CSI driver attaches only so many volumes to a node, and may ask that no pod
//! goes to a node on which it is not installed.

use foldhash::HashSet;

use super::{
    attachments::{Attached, Attachments},
    cache::SchedulerCache,
    csi_migration,
    new_pod::NewPod,
};
use crate::cluster::{Claim, CsiNode, NodeId, PersistentVolume, PodId, PodSpec, Volume};

/// A driver that the pod's volumes require on the node, and that is not registered there.
pub(super) fn missing_driver<'a>(
    cache: &SchedulerCache,
    pod: &NewPod<'a>,
    node: &str,
) -> Option<&'a str> {
    pod.volumes
        .required_drivers
        .iter()
        .copied()
        .find(|&driver| {
            let registered = cache.context.snapshot.get::<CsiNode>("", node);
            registered.is_none_or(|node| node.spec.drivers.iter().all(|it| it.name != driver))
        })
}

/// The driver whose limit the pod would pass on the node, and that limit.
pub(super) fn exceeded<'a>(
    cache: &SchedulerCache<'a>,
    pod: &NewPod,
    node: NodeId,
) -> Option<(&'a str, usize)> {
    if pod.volumes.bound.is_empty()
        && pod.volumes.unbound.is_empty()
        && !pod.spec().volumes.iter().any(Volume::is_inline_disk)
    {
        return None;
    }
    let attachments = cache
        .attachments
        .get_or_init(|| Attachments::new(cache.context.snapshot));
    let name = &cache.node(node).meta.name;
    let limits: &CsiNode = cache.context.snapshot.get("", name)?;
    let (held, pods_on) = (|| attachments.on(name), cache.pods_on(node));
    let mounted: usize = pods_on
        .iter()
        .map(|&other_pod| cache.pod_info(other_pod).spec.volumes.len())
        .sum();
    limits.spec.drivers.iter().find_map(|driver| {
        let limit = usize::try_from(driver.allocatable.count?).ok()?;
        // Most nodes are far from the limit, and need no claim looked up.
        if held().len() + mounted + pod.spec().volumes.len() <= limit {
            return None;
        }
        let of_driver = |&(owner, _): &Attached| owner == driver.name;
        let to_provision = |pod: &NewPod| {
            let classes = pod.volumes.unbound.iter().filter_map(|it| it.provisioner);
            classes.filter(|it| it.provisioner == driver.name).count()
        };
        let in_use = pods_on.iter().flat_map(|&other_pod| {
            volumes_of(cache, other_pod).chain(inline(&cache.pod_info(other_pod).spec, limits))
        });
        let held = held().map(|(driver, name)| {
            let volume = cache.context.snapshot.get("", name);
            volume.and_then(attached).unwrap_or((driver, name))
        });
        let in_use: HashSet<_> = in_use.chain(held).filter(of_driver).collect();
        let promised: usize = pods_on
            .iter()
            .filter_map(|&other_pod| cache.new_pod(other_pod))
            .map(|other| to_provision(other))
            .sum();
        let bound = pod.volumes.bound.iter().filter_map(|(_, it)| attached(it));
        let wanted = bound.chain(inline(pod.spec(), limits)).filter(of_driver);
        let new = HashSet::from_iter(wanted).difference(&in_use).count() + to_provision(pod);
        (new > 0 && in_use.len() + promised + new > limit).then_some((driver.name.as_str(), limit))
    })
}

fn attached(volume: &PersistentVolume) -> Option<Attached<'_>> {
    Some((volume.driver()?, volume.handle()))
}

fn inline<'s>(spec: &'s PodSpec, node: &'s CsiNode) -> impl Iterator<Item = Attached<'s>> {
    let disks = spec.volumes.iter().filter_map(csi_migration::inline_disk);
    disks.filter_map(|(plugin, disk)| csi_migration::has_migrated(node, plugin).then_some(disk))
}

fn volumes_of<'c>(cache: &'c SchedulerCache, pod: PodId) -> impl Iterator<Item = Attached<'c>> {
    let (snapshot, namespace) = (cache.context.snapshot, cache.identity(pod).0);
    let volumes = cache.pod_info(pod).spec.volumes.iter();
    volumes.filter_map(move |volume| {
        let claim: &Claim = match snapshot.pods().get(pod) {
            Some(pod) => snapshot.get(namespace, &volume.claim_name_in(&pod.meta.name)?)?,
            None => snapshot.get(namespace, volume.claim_name()?)?,
        };
        attached(snapshot.get("", &claim.spec.volume_name)?)
    })
}
