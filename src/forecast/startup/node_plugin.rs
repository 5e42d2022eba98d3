//! A CSI driver's node plugin, without which the kubelet neither mounts nor unmounts its volumes.

use std::{cell::OnceCell, collections::BTreeMap};

use super::{Arrival, Force, NodeList, Obstacle};
use crate::api::{Finding, Reason};
use crate::cluster::{
    Claim, CsiNode, DaemonSet, Extent, Health, Kind, Node, NodeId, PersistentVolume, Pod, PodSpec,
};
use crate::forecast::{
    context::{Context, STARTUP_SECONDS},
    eviction::termination,
    memo::Memo,
};

/// The plugins that are down, on each node that has one.
type ByNode<'a> = BTreeMap<NodeId, Vec<&'a Pod>>;

/// Its tables are by driver.
#[derive(Default)]
pub(super) struct Cache<'a> {
    down: OnceCell<ByNode<'a>>,
    suspects: Memo<&'a str, NodeList>,
    has_daemon_set: Memo<&'a str, bool>,
    is_registered_somewhere: Memo<&'a str, bool>,
}

/// What is wrong with a driver on one node.
struct Trouble {
    is_sure: bool,
    /// A clause.
    what: String,
    remedy: String,
}

fn host_paths(spec: &PodSpec) -> impl Iterator<Item = &str> {
    (spec.volumes.iter()).filter_map(|volume| Some(volume.host_path.as_ref()?.path.as_str()))
}

/// A node plugin is a DaemonSet's pod that puts its socket in a folder of its own on the host,
/// under the kubelet's `plugins`. These are the names of such folders.
fn socket_folders(spec: &PodSpec) -> impl Iterator<Item = &str> {
    host_paths(spec).filter_map(|path| path.split_once("plugins/")?.1.split('/').next())
}

/// The folder has the driver's name or, like `csi-nfsplugin`, the first part of it.
fn serves(spec: &PodSpec, driver: &str) -> bool {
    let stem = driver.split('.').find(|part| *part != "csi");
    socket_folders(spec).any(|folder| {
        folder == driver || (!folder.contains('.') && stem.is_some_and(|it| folder.contains(it)))
    })
}

/// Whether it is the plugin of some driver, which no folder names. Device plugins register in the
/// same place, so what tells is the sidecar `node-driver-registrar`.
fn is_unnamed_plugin(spec: &PodSpec) -> bool {
    spec.all_containers()
        .any(|it| it.name.contains("registrar"))
        && socket_folders(spec).all(str::is_empty)
}

fn plugins_on<'a>(
    context: &Context<'a>,
    node: &Node,
    driver: &str,
) -> impl Iterator<Item = &'a Pod> {
    (context.pods_on(node)).filter(move |pod| pod.belongs_to_node() && serves(&pod.spec, driver))
}

fn by_node<'r, 'a>(context: &Context<'a>, cache: &'r Cache<'a>) -> &'r ByNode<'a> {
    cache.down.get_or_init(|| {
        let mut down = ByNode::new();
        for &id in context.snapshot.unready_pods() {
            let pod = context.pod(id);
            let is_old = |created| context.observed_at().seconds_since(created) > STARTUP_SECONDS;
            if pod.belongs_to_node()
                && (socket_folders(&pod.spec).next().is_some() || is_unnamed_plugin(&pod.spec))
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

/// `None` where the node has no CSINode.
fn is_registered(context: &Context, node: &Node, driver: &str) -> Option<bool> {
    let node = context.snapshot.get::<CsiNode>("", &node.meta.name)?;
    Some(lists(node, driver))
}

fn lists(node: &CsiNode, driver: &str) -> bool {
    node.spec.drivers.iter().any(|each| each.name == driver)
}

/// The driver's plugin is down on that node, and no other pod stands in for it.
fn plugin_down<'a>(
    context: &Context<'a>,
    cache: &Cache<'a>,
    node: &Node,
    driver: &str,
) -> Option<Trouble> {
    let down = by_node(context, cache).get(&context.snapshot.node_id(&node.meta.name)?)?;
    if plugins_on(context, node, driver).any(Pod::is_healthy) {
        return None;
    }
    let named = down.iter().find(|pod| serves(&pod.spec, driver));
    let unnamed = || {
        let plugin = down.iter().find(|pod| is_unnamed_plugin(&pod.spec))?;
        is_registered(context, node, driver)?.then_some(plugin)
    };
    let plugin = named.or_else(unnamed)?;
    let (name, state) = (&plugin.meta, plugin.unready_state());
    let is = if named.is_some() { "is" } else { "may be" };
    Some(Trouble {
        is_sure: named.is_some(),
        what: format!("the node plugin of driver {driver} {is} down: pod {name} is {state}"),
        remedy: format!("Get pod {name} Ready"),
    })
}

/// Other nodes have the driver, and this one has not registered it, or has no pod of its plugin. A
/// registration outlives a pod that did not stop cleanly.
fn plugin_missing<'a>(
    context: &Context<'a>,
    cache: &Cache<'a>,
    node: &Node,
    driver: &'a str,
) -> Option<Trouble> {
    let snapshot = context.snapshot;
    let is_unregistered = !is_registered(context, node, driver)?;
    let is_anywhere = || snapshot.all::<CsiNode>().any(|it| lists(it, driver));
    if is_unregistered && !cache.is_registered_somewhere.get_or(driver, is_anywhere) {
        return None;
    }
    let is_plugin = |set: &DaemonSet| {
        (set.spec.template.as_ref()).is_some_and(|it| serves(&it.spec, driver))
            && context.pods_of(&set.meta).next().is_some()
    };
    let has_daemon_set = || snapshot.all::<DaemonSet>().any(is_plugin);
    let has_no_pod = cache.has_daemon_set.get_or(driver, has_daemon_set)
        && snapshot.is_complete(Kind::Pod)
        && node.status.images.extent != Extent::NewNode
        && plugins_on(context, node, driver).next().is_none();
    let what = match (is_unregistered, has_no_pod) {
        (true, _) => format!("driver {driver} is not registered there"),
        (false, true) => format!("the node plugin of driver {driver} has no pod there"),
        (false, false) => return None,
    };
    Some(Trouble {
        is_sure: is_unregistered && has_no_pod,
        what,
        remedy: format!("Run the driver on {}", node.meta.name),
    })
}

pub(super) fn suspects(arrival: &Arrival) -> Vec<NodeList> {
    let (context, cache) = (arrival.context, &arrival.cache.plugins);
    let of_driver = |driver| {
        let nodes = context.snapshot.nodes();
        let is_down = |&id: &NodeId| plugin_down(context, cache, &nodes[id], driver).is_some();
        let find = || {
            by_node(context, cache)
                .keys()
                .copied()
                .filter(is_down)
                .collect()
        };
        cache.suspects.get_or(driver, find)
    };
    arrival.pod.drivers().map(of_driver).collect()
}

pub(super) fn obstacle(arrival: &Arrival, node: &Node) -> Option<Obstacle> {
    let (context, cache) = (arrival.context, &arrival.cache.plugins);
    let is_down = |driver| {
        let trouble = plugin_down(context, cache, node, driver)?;
        let force = if trouble.is_sure {
            Force::Stops
        } else {
            Force::MayStop
        };
        Some((force, trouble))
    };
    let is_missing = |driver| {
        is_registered(context, arrival.old_node?, driver).filter(|&it| it)?;
        Some((
            Force::Threatens,
            plugin_missing(context, cache, node, driver)?,
        ))
    };
    let drivers = || arrival.pod.drivers();
    let (force, trouble) =
        (drivers().find_map(is_down)).or_else(|| drivers().find_map(is_missing))?;
    let can = if force == Force::Stops {
        "cannot"
    } else {
        "may not"
    };
    let why = format!("which {can} mount its volume, as {}", trouble.what);
    let remedy = format!("{}, or cordon that node, first.", trouble.remedy);
    Some(Obstacle::new(
        Reason::NodePluginDown,
        force,
        node,
        why,
        remedy,
    ))
}

/// Why the pod stays Terminating once it is deleted, or may: its kubelet waits until its volumes
/// are unmounted (`SyncTerminatedPod`).
pub(in crate::forecast) fn holds_up<'a>(
    context: &Context<'a>,
    cache: &super::Cache<'a>,
    pod: &Pod,
) -> Option<Finding> {
    let (snapshot, cache) = (context.snapshot, &cache.plugins);
    let has_evidence = !by_node(context, cache).is_empty() || snapshot.count(Kind::CSINode) > 0;
    if !has_evidence || pod.state.is_being_created || !termination::needs_kubelet(pod) {
        return None;
    }
    pod.spec.volumes.iter().find_map(|volume| {
        let name = volume.claim_name_in(&pod.meta.name)?;
        let claim = snapshot.get::<Claim>(&pod.meta.namespace, &name)?;
        let driver = (snapshot.get::<PersistentVolume>("", &claim.spec.volume_name)?).driver()?;
        let node = context.node_of(pod)?;
        let Trouble {
            is_sure,
            what,
            remedy,
        } = plugin_down(context, cache, node, driver)
            .or_else(|| plugin_missing(context, cache, node, driver))?;
        let message = format!(
            "It stays Terminating on {} until claim {name} is unmounted, and {what}.",
            pod.node
        );
        let (reason, remedy) = (
            Reason::VolumeNotUnmounted,
            format!("{remedy} before draining."),
        );
        Some(if is_sure {
            Finding::new(reason, message, remedy)
        } else {
            Finding::new(Reason::HarmPossible, message, remedy).leading_to(reason)
        })
    })
}
