//! The pods that a new node runs from the start.

use std::sync::Arc;

use super::node_affinity;
use crate::cluster::{DaemonSet, Kind, Meta, Node, Pod, PodSpec, PriorityClass, Shared, Snapshot};

/// Whether a DaemonSet with that spec has a pod on the node.
pub(in crate::forecast) fn runs_daemon(spec: &PodSpec, node: &Node) -> bool {
    node_affinity::matches(spec, node) && tolerates_as_daemon(spec, node)
}

/// A DaemonSet's pod tolerates Kubernetes' own taints.
fn tolerates_as_daemon(spec: &PodSpec, node: &Node) -> bool {
    node.spec.taints.iter().all(|taint| {
        taint.effect == "PreferNoSchedule"
            || taint.key.starts_with("node.kubernetes.io/")
            || spec.tolerates(taint)
    })
}

/// A pod of each DaemonSet that fits the new node, and the static pods of the node that it is
/// `like`. That node's pods stand for their DaemonSets, since they show what admission adds.
pub(in crate::forecast) fn daemons_on(
    snapshot: &Snapshot,
    node: &Node,
    like: &str,
) -> Vec<Arc<Pod>> {
    let twin = (snapshot.node_id(like)).map_or(&[][..], |id| snapshot.pods_on(id));
    let twin = twin.iter().map(|&id| &snapshot.pods()[id]);
    let suits = |pod: &&Arc<Pod>| {
        let owner = pod
            .meta
            .controller()
            .filter(|it| it.known_kind() == Some(Kind::DaemonSet));
        let set = owner.and_then(|it| snapshot.get::<DaemonSet>(&pod.meta.namespace, &it.name));
        match set.and_then(|set| set.spec.template.as_ref()) {
            Some(template) => runs_daemon(&template.spec, node),
            None if pod.is_static() => true,
            // The pod's own affinity names its node.
            None => {
                node.meta.labels.includes(&pod.spec.node_selector)
                    && tolerates_as_daemon(&pod.spec, node)
            }
        }
    };
    let own = twin.filter(|pod| pod.is_active() && pod.belongs_to_node());
    let mut pods = Vec::from_iter(own.filter(suits).cloned());
    for set in snapshot.all::<DaemonSet>() {
        let has_pod = pods.iter().any(|pod| pod.meta.is_controlled_by(&set.meta));
        if !has_pod && !set.meta.is_deleting() {
            pods.extend(from_template(snapshot, set, node).map(Arc::new));
        }
    }
    pods
}

fn from_template(snapshot: &Snapshot, set: &DaemonSet, node: &Node) -> Option<Pod> {
    let template = (set.spec.template.as_ref()).filter(|it| runs_daemon(&it.spec, node))?;
    let object = snapshot.object(Kind::DaemonSet, &set.meta.namespace, &set.meta.name)?;
    let meta = Meta {
        name: set.meta.name.clone(),
        namespace: set.meta.namespace.clone(),
        labels: template.labels.clone(),
        owner_references: vec![object.as_controller()].into(),
        ..Meta::default()
    };
    let class = snapshot.get::<PriorityClass>("", &template.spec.priority_class_name);
    let spec = Shared::new(PodSpec {
        priority: class.map(|class| class.value),
        ..PodSpec::clone(&template.spec)
    });
    Some(Pod::unscheduled(meta, &spec))
}
