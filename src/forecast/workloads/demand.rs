//! Whether a built-in controller wants more pods than it has.

use super::{job, replica_set, stateful_set};
use crate::cluster::{Cluster, Kind, Object, Pod};
use crate::forecast::context::{Context, is_controlled_by};

/// Whether `owner` wants another pod now, in place of the one named. `None` where Kubernetes' own
/// ReplicaSet, StatefulSet or Job controller does not decide that.
#[allow(dead_code)] // Until the controller calls it.
pub(crate) fn wants_replacement(cluster: &Cluster, owner: &Object, pod_name: &str) -> Option<bool> {
    let meta = owner.meta();
    let pods = cluster.all_in::<Pod>(&meta.namespace);
    let wants = match owner {
        _ if meta.is_deleting() => false,
        Object::ReplicaSet(set) | Object::ReplicationController(set) => {
            pods.filter(|pod| replica_set::is_member(set, pod)).count() < replica_set::wanted(set)
        }
        Object::StatefulSet(set) => stateful_set::wanted_ordinal(set, pod_name).is_some(),
        Object::Job(job) if !job::is_managed_elsewhere(job) => {
            pods.filter(|pod| pod.is_active() && is_controlled_by(pod, meta))
                .count()
                < job::wanted(job)
        }
        _ => return None,
    };
    Some(wants)
}

/// The workloads of a namespace that want more pods than they have.
pub(in crate::forecast) fn short_of_pods<'a>(
    context: &Context<'a>,
    namespace: &str,
) -> impl Iterator<Item = &'a Object> {
    let kinds = [
        Kind::ReplicaSet,
        Kind::ReplicationController,
        Kind::StatefulSet,
        Kind::Job,
    ];
    let objects = kinds
        .into_iter()
        .flat_map(move |kind| context.snapshot.objects_in(kind, namespace));
    objects.filter(|object| {
        let wanted = match object {
            Object::ReplicaSet(set) | Object::ReplicationController(set) => {
                replica_set::wanted(set)
            }
            Object::StatefulSet(set) => set.replicas().max(0) as usize,
            Object::Job(job) => job::wanted(job),
            _ => 0,
        };
        let pods = context.pods_of(object.meta());
        pods.filter(|&id| context.pod(id).is_active()).count() < wanted
    })
}
