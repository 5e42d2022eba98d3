//! The pods that mount what a pod or a node serves.

use crate::api::{Fate, Finding, Reason};
use crate::cluster::{Kind, Node, Pod, Volume, VolumeServer};
use crate::forecast::{context::Context, owners};
use crate::wording::some_of;

/// What becomes of the clients that are `concerned`, while those servers are away. `subject`
/// starts the message.
pub(in crate::forecast) fn stall(
    context: &Context,
    subject: &str,
    servers: &[VolumeServer],
    concerned: impl Fn(&Pod) -> bool,
) -> Option<Finding> {
    let mut clients = Vec::from_iter(servers.iter().flat_map(|it| clients_of(context, it)));
    clients.retain(|(pod, _)| concerned(pod));
    clients.sort_by_key(|(pod, _)| pod.meta.key());
    clients.dedup_by_key(|(pod, _)| pod.meta.key());
    if clients.is_empty() {
        return None;
    }
    let victim =
        |(pod, _): &(&Pod, _)| owners::victim(context.snapshot, Kind::Pod, &pod.meta, Fate::Stays);
    // Replicas all tell the same story, and would fill the report.
    let mut victims = Vec::from_iter(clients.iter().map(victim));
    victims.dedup_by_key(|victim| (victim.workload(), victim.disposable));
    let mut volumes = Vec::from_iter(clients.iter().map(|(pod, volume)| name_of(pod, volume)));
    volumes.sort();
    volumes.dedup();
    let message = format!(
        "{subject} serves {}. Reads and writes stall in {} until it is back.",
        some_of(volumes),
        some_of(clients.iter().map(|(pod, _)| &pod.meta))
    );
    Some(Finding {
        victims,
        ..Finding::of(Reason::VolumeServerDown, message)
    })
}

/// For a node that goes down, and whose own address volumes name.
pub(in crate::forecast) fn of_node(context: &Context, node: &Node) -> Option<Finding> {
    if context.snapshot.volume_servers().is_empty() {
        return None;
    }
    let name = &node.meta.name;
    let outlasts_node = |pod: &Pod| pod.node != *name || !pod.belongs_to_node();
    let server = [VolumeServer::Node(name.clone())];
    stall(context, &format!("Node {name}"), &server, outlasts_node)
}

/// The running pods that mount from it, each with that volume.
fn clients_of<'a>(context: &Context<'a>, server: &VolumeServer) -> Vec<(&'a Pod, &'a Volume)> {
    let snapshot = context.snapshot;
    let servers = snapshot.volume_servers();
    let pods = (servers.namespaces_using(server)).flat_map(|it| snapshot.pods_in(it));
    pods.map(|id| context.pod(id))
        .filter(|pod| pod.is_active() && !pod.node.is_empty())
        .filter_map(|pod| {
            let is_served =
                |it: &&Volume| servers.of_volume(snapshot, pod, it).as_ref() == Some(server);
            Some((pod, pod.spec.volumes.iter().find(is_served)?))
        })
        .collect()
}

/// `claim shop/media`, or `volume shop/media` for one in the pod's own spec.
pub(in crate::forecast) fn name_of(pod: &Pod, volume: &Volume) -> String {
    let namespace = &pod.meta.namespace;
    match volume.claim_name_in(&pod.meta.name) {
        Some(claim) => format!("claim {namespace}/{claim}"),
        None => format!("volume {namespace}/{}", volume.name),
    }
}
