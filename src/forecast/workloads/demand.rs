//! Whether a built-in controller wants more pods than it has.

use super::{job, replica_set, stateful_set};
use crate::cluster::{Cluster, Kind, Object, Pod};
use crate::forecast::context::Context;

/// Whether `owner` wants another pod now, in place of the one named. `None` where Kubernetes' own
/// ReplicaSet, StatefulSet or Job controller does not decide that.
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
            pods.filter(|pod| pod.is_active() && pod.meta.is_controlled_by(meta))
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
        context.active_pods_of(object.meta()).len() < wanted
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::wants_replacement;
    use crate::cluster::{Cluster, Kind, Object};

    fn decode(kind: Kind, name: &str, mut object: Value) -> Object {
        for (field, value) in [("name", name), ("uid", name), ("namespace", "default")] {
            object["metadata"][field] = json!(value);
        }
        kind.decode(object.to_string().as_bytes()).unwrap()
    }

    /// Asks an owner called `app`, which has one running pod.
    fn wants(kind: Kind, owner: Value, pod_name: &str) -> Option<bool> {
        let reference =
            json!({"kind": kind.name(), "name": "app", "uid": "app", "controller": true});
        let pod = json!({"metadata": {"ownerReferences": [reference]}});
        let mut cluster = Cluster::default();
        cluster.insert(decode(Kind::Pod, "app-0", pod));
        wants_replacement(&cluster, &decode(kind, "app", owner), pod_name)
    }

    #[test]
    fn each_controller_wants_a_pod_by_its_own_rule() {
        use Kind::{DaemonSet, Job, ReplicaSet, StatefulSet};
        let from_one = json!({"replicas": 2, "ordinals": {"start": 1}});
        for (kind, spec, pod_name, expected) in [
            (ReplicaSet, json!({"replicas": 2}), "app-x", Some(true)),
            (ReplicaSet, json!({"replicas": 1}), "app-x", Some(false)),
            (StatefulSet, from_one.clone(), "app-2", Some(true)),
            (StatefulSet, from_one.clone(), "app-3", Some(false)),
            (StatefulSet, from_one.clone(), "app-+2", Some(false)),
            (StatefulSet, from_one, "other-2", Some(false)),
            (Job, json!({"parallelism": 2}), "app-x", Some(true)),
            (Job, json!({"parallelism": 1}), "app-x", Some(false)),
            (
                Job,
                json!({"parallelism": 2, "suspend": true}),
                "app-x",
                Some(false),
            ),
            (
                Job,
                json!({"managedBy": "example.com/queue"}),
                "app-x",
                None,
            ),
            (DaemonSet, json!({}), "app-x", None),
        ] {
            let wanted = wants(kind, json!({"spec": spec}), pod_name);
            assert_eq!(wanted, expected, "{kind} {spec} {pod_name}");
        }
    }

    #[test]
    fn an_owner_that_is_being_deleted_wants_nothing() {
        let metadata = json!({"deletionTimestamp": "2020-01-01T00:00:00Z"});
        let set = json!({"metadata": metadata, "spec": {"replicas": 2}});
        assert_eq!(wants(Kind::ReplicaSet, set, "app-x"), Some(false));
    }
}
