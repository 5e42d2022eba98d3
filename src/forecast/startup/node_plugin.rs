//! A CSI driver's node plugin, without which the kubelet neither mounts nor unmounts its volumes.

use std::collections::BTreeMap;

use super::{Arrival, Cache, Force, Obstacle};
use crate::api::{Finding, Reason};
use crate::cluster::{Claim, CsiNode, Health, Node, NodeId, PersistentVolume, Pod};
use crate::forecast::{
    context::{Context, STARTUP_SECONDS},
    eviction::termination,
};

/// The plugins that are down, on each node that has one.
pub(super) type ByNode<'a> = BTreeMap<NodeId, Vec<&'a Pod>>;

/// A node plugin is a DaemonSet's pod that puts its socket in a folder of its own on the host,
/// under the kubelet's `plugins`. These are the names of such folders.
fn socket_folders(pod: &Pod) -> impl Iterator<Item = &str> {
    let volumes = pod.spec.volumes.iter().filter(|_| pod.belongs_to_node());
    volumes.filter_map(|volume| {
        let (_, rest) = volume.host_path.as_ref()?.path.split_once("plugins/")?;
        rest.split('/').next()
    })
}

/// The folder has the driver's name or, like `csi-nfsplugin`, the first part of it.
fn serves(pod: &Pod, driver: &str) -> bool {
    let stem = driver.split('.').find(|part| *part != "csi");
    socket_folders(pod).any(|folder| {
        folder == driver || (!folder.contains('.') && stem.is_some_and(|it| folder.contains(it)))
    })
}

fn by_node<'r, 'a>(context: &Context<'a>, cache: &'r Cache<'a>) -> &'r ByNode<'a> {
    cache.plugins_down.get_or_init(|| {
        let mut down = ByNode::new();
        for &id in context.snapshot.unready_pods() {
            let pod = context.pod(id);
            let is_old = |created| context.observed_at().seconds_since(created) > STARTUP_SECONDS;
            if socket_folders(pod).next().is_some()
                && (pod.state.health == Health::Failing
                    || pod.meta.creation_timestamp.is_some_and(is_old))
                && termination::has_live_kubelet(context, pod)
                && let Some(node) = context.snapshot.node_id(&pod.node)
            {
                down.entry(node).or_default().push(pod);
            }
        }
        down
    })
}

/// The driver's plugin on that node, if it is down and no other pod stands in for it.
fn plugin_down<'a>(
    context: &Context<'a>,
    cache: &Cache<'a>,
    node: &Node,
    driver: &str,
) -> Option<&'a Pod> {
    let down = by_node(context, cache).get(&context.snapshot.node_id(&node.meta.name)?)?;
    let plugin = down.iter().copied().find(|pod| serves(pod, driver))?;
    let mut neighbours = context.pods_on(node);
    (!neighbours.any(|pod| pod.is_healthy() && serves(pod, driver))).then_some(plugin)
}

fn state_of(plugin: &Pod, driver: &str) -> String {
    let (name, state) = (&plugin.meta, plugin.unready_state());
    format!("the node plugin of driver {driver} is down: pod {name} is {state}")
}

pub(super) fn suspects(arrival: &Arrival) -> Vec<NodeId> {
    let (context, cache, mut suspects) = (arrival.context, arrival.cache, Vec::new());
    for driver in arrival.pod.drivers() {
        let nodes = context.snapshot.nodes();
        let is_down = |&&id: &&NodeId| plugin_down(context, cache, &nodes[id], driver).is_some();
        suspects.extend(by_node(context, cache).keys().filter(is_down));
    }
    suspects
}

pub(super) fn obstacle(arrival: &Arrival, node: &Node) -> Option<Obstacle> {
    let (context, reason) = (arrival.context, Reason::NodePluginDown);
    let is_down = |driver| {
        let plugin = plugin_down(context, arrival.cache, node, driver)?;
        let why = format!(
            "which cannot mount its volume, as {}",
            state_of(plugin, driver)
        );
        let remedy = format!("Get pod {} Ready, or cordon its node, first.", plugin.meta);
        Some(Obstacle::new(reason, Force::Stops, node, why, remedy))
    };
    let is_missing = |driver: &str| {
        let is_on = |node: &Node| {
            let node = context.snapshot.get::<CsiNode>("", &node.meta.name)?;
            Some(node.spec.drivers.iter().any(|each| each.name == driver))
        };
        (!is_on(node)? && is_on(arrival.old_node?)?).then(|| {
            let why = format!("where driver {driver} is not registered");
            let remedy = "Run the driver on that node, or keep the pod off it.";
            Obstacle::new(reason, Force::Threatens, node, why, remedy)
        })
    };
    let drivers = || arrival.pod.drivers();
    (drivers().find_map(is_down)).or_else(|| drivers().find_map(is_missing))
}

/// Why the pod stays Terminating once it is deleted: its kubelet waits until its volumes are
/// unmounted (`SyncTerminatedPod`).
pub(in crate::forecast) fn holds_up<'a>(
    context: &Context<'a>,
    cache: &Cache<'a>,
    pod: &Pod,
) -> Option<Finding> {
    let snapshot = context.snapshot;
    let has_mounted = !pod.is_pending() || !pod.state.is_being_created;
    if by_node(context, cache).is_empty() || !has_mounted || !termination::needs_kubelet(pod) {
        return None;
    }
    let node = context.node_of(pod)?;
    pod.spec.volumes.iter().find_map(|volume| {
        let name = volume.claim_name_in(&pod.meta.name)?;
        let claim = snapshot.get::<Claim>(&pod.meta.namespace, &name)?;
        let driver = (snapshot.get::<PersistentVolume>("", &claim.spec.volume_name)?).driver()?;
        let plugin = plugin_down(context, cache, node, driver)?;
        Some(Finding::new(
            Reason::VolumeNotUnmounted,
            format!(
                "It stays Terminating until claim {name} is unmounted, and {}.",
                state_of(plugin, driver)
            ),
            format!("Get pod {} Ready before draining.", plugin.meta),
        ))
    })
}
