//! A ResourceQuota can limit claims and their devices, and so keep a pod's claim from being made.

use std::collections::BTreeMap;

use super::{allocator::MOST_DEVICES, claims::Source};
use crate::api::Reason;
use crate::cluster::{Quantity, Quota};
use crate::forecast::{context::Context, notes::Notes, scheduler::NewPod};

const CLAIMS: &str = "count/resourceclaims.resource.k8s.io";

/// The old pod's claims give their share back, unless that pod `hangs`.
pub(in crate::forecast) fn explain_device_quota(
    context: &Context,
    pod: &NewPod,
    hangs: bool,
    notes: &mut Notes,
) {
    let mut charges: BTreeMap<String, usize> = BTreeMap::new();
    let claims = pod.devices.iter();
    for claim in claims.filter(|it| matches!(it.source, Source::Template(_))) {
        *charges.entry(CLAIMS.to_owned()).or_default() += 1;
        let requests = claim.demand.spec.requests.iter();
        for request in requests.filter_map(|it| it.alternatives().next()) {
            let name = format!(
                "{}.deviceclass.resource.k8s.io/devices",
                request.device_class_name
            );
            let count = request
                .exact_count()
                .map_or(MOST_DEVICES, |it| it.min(MOST_DEVICES));
            *charges.entry(name).or_default() += count;
        }
    }
    for (resource, count) in charges {
        let more = Quantity::from_units(if hangs { count as i64 } else { 0 }, &resource);
        let is_full = |quota: &&Quota| {
            let hard = quota.spec.hard.get(&resource);
            hard.is_some_and(|&hard| quota.status.used.amount(&resource) + more > hard)
        };
        if let Some(quota) = context
            .snapshot
            .all_in::<Quota>(pod.namespace)
            .find(is_full)
        {
            let name = &quota.meta.name;
            notes.add_uncertain(
                Reason::DeviceClaims,
                format!(
                    "ResourceQuota {name} has too little {resource} left for the replacement's \
                     own claim."
                ),
                format!("Raise ResourceQuota {name}."),
            );
        }
    }
}
