//! The StatefulSet controller stops at its first error, and so never gets to later ordinals.

use std::ops::Range;

use smol_str::format_smolstr;

use crate::cluster::{Claim, Pod, PodId, StatefulSet};
use crate::forecast::context::Context;

pub(in crate::forecast) struct SyncError {
    pub(super) ordinal: i64,
    /// The first ordinal that the controller does not reach.
    unreached: i64,
    /// The error ends when this pod is gone.
    pub(in crate::forecast) until_gone: Option<PodId>,
    /// The error starts only when this pod is gone.
    pub(in crate::forecast) once_gone: Option<PodId>,
    pub(in crate::forecast) cause: String,
    pub(in crate::forecast) remedy: &'static str,
}

impl SyncError {
    pub(in crate::forecast) fn stops(&self, ordinal: i64) -> bool {
        ordinal == self.ordinal || ordinal >= self.unreached
    }
}

/// Whether the set controls the pod, or will adopt it.
pub(super) fn is_own(set: &StatefulSet, pod: &Pod) -> bool {
    let selector = set.spec.selector.as_ref();
    pod.meta.is_controlled_by(&set.meta)
        || (pod.meta.controller().is_none()
            && selector.is_some_and(|s| s.matches(&pod.meta.labels)))
}

/// `present` holds the set's pods and `missing` the ordinals that have none.
pub(super) fn find(
    context: &Context,
    set: &StatefulSet,
    ordinals: &Range<i64>,
    present: &[(i64, PodId)],
    missing: &[i64],
) -> Vec<SyncError> {
    let error = |ordinal: i64, cause, remedy| SyncError {
        ordinal,
        unreached: match set.is_ordered() {
            true => ordinal + 1,
            // Under Parallel it works in batches of 1, 2, 4 and so on, and finishes the batch.
            false => ordinals.start + (2 << (ordinal - ordinals.start + 1).ilog2()) - 1,
        },
        until_gone: None,
        once_gone: None,
        cause,
        remedy,
    };
    let mut errors = Vec::new();
    let pods = present.iter().map(|&(ordinal, id)| (ordinal, Some(id)));
    for (ordinal, id) in pods.chain(missing.iter().map(|&ordinal| (ordinal, None))) {
        for template in &set.spec.volume_claim_templates {
            let volume = &template.metadata.name;
            let name = format_smolstr!("{volume}-{}-{ordinal}", set.meta.name);
            let mounts = |pod: &Pod| {
                let mut volumes = pod.spec.volumes.iter();
                volumes.any(|own| own.name == *volume && own.claim_name() == Some(&name))
            };
            if let Some(pod) = id.map(|id| context.pod(id)).filter(|pod| !mounts(pod)) {
                let cause = format!(
                    "{} lacks claim {name}, which cannot be added to it",
                    pod.meta.name
                );
                let remedy = "Delete that pod first, so that it is recreated with the claim.";
                errors.push(SyncError {
                    until_gone: id,
                    ..error(ordinal, cause, remedy)
                });
            }
            let claim = context.snapshot.get::<Claim>(&set.meta.namespace, &name);
            // The protection finalizer goes with the pod that uses the claim.
            let is_held =
                |claim: &Claim| id.is_none() || claim.foreign_finalizers().next().is_some();
            if claim.is_some_and(|claim| claim.meta.is_deleting() && is_held(claim)) {
                let cause = format!("claim {name} is being deleted");
                let remedy = "Clear what holds that claim before draining.";
                errors.push(SyncError {
                    once_gone: id,
                    ..error(ordinal, cause, remedy)
                });
            }
        }
    }
    if !missing.is_empty() {
        for id in context.snapshot.pods_in(&set.meta.namespace) {
            let pod = context.pod(id);
            if let Some(ordinal) = set.ordinal_of(&pod.meta.name).map(i64::from)
                && missing.contains(&ordinal)
                && !is_own(set, pod)
            {
                let cause = format!(
                    "the name {} is taken by a pod that it does not own",
                    pod.meta.name
                );
                let remedy = "Delete that pod, or give it its labels back, before draining.";
                errors.push(SyncError {
                    until_gone: Some(id),
                    ..error(ordinal, cause, remedy)
                });
            }
        }
    }
    errors.sort_by_key(|error| error.ordinal);
    errors
}
