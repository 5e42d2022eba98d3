//! The garbage collector: what goes when its last owner does.

use foldhash::HashSet;

use crate::cluster::{Meta, PodId, Uid};
use crate::forecast::{context::Context, owners::Link};

pub(in crate::forecast) fn has_dependents(context: &Context, owner: &Meta) -> bool {
    let (namespace, uid) = (&owner.namespace, &owner.uid);
    *uid != Uid::Absent
        && (context
            .snapshot
            .pods_owned_by(namespace, uid)
            .next()
            .is_some()
            || !context
                .snapshot
                .workloads_owned_by(namespace, uid)
                .is_empty())
}

/// The pods, on any node, that are deleted because `owner` is gone. `is_gone` tells whether another
/// owner, given by its UID, has gone before.
pub(in crate::forecast) fn dependents(
    context: &Context,
    owner: &Meta,
    is_gone: impl Fn(&Uid) -> bool,
) -> Vec<PodId> {
    let namespace = owner.namespace.as_str();
    let mut collected = vec![&owner.uid];
    let mut is_collected = HashSet::from_iter([&owner.uid]);
    let mut pods = Vec::new();
    let mut visited = 0;
    while let Some(&uid) = collected.get(visited) {
        visited += 1;
        let owned_pods = context
            .snapshot
            .pods_owned_by(namespace, uid)
            .map(|id| (&context.pod(id).meta, Some(id)));
        let workloads = context
            .snapshot
            .workloads_owned_by(namespace, uid)
            .iter()
            .map(|object| (object.meta(), None));
        for (meta, pod) in owned_pods.chain(workloads) {
            let ownerless = meta.owner_references.iter().all(|reference| {
                is_collected.contains(&reference.uid)
                    || is_gone(&reference.uid)
                    || Link::follow(context.snapshot, namespace, reference).is_dangling()
            });
            if ownerless && is_collected.insert(&meta.uid) {
                collected.push(&meta.uid);
                pods.extend(pod);
            }
        }
    }
    pods
}
