//! The LimitRanger admission plugin: defaults first, then bounds.

use super::request::{AdmissionRequest, rejection};
use crate::api::{Finding, Reason};
use crate::cluster::{ClaimSpec, Kind, Limit, LimitRange, Pod, PodSpec, Quantity, Text};
use crate::forecast::{
    context::Context,
    notes::Notes,
    resource_requests::{self, Side},
};

pub(super) fn apply(
    context: &Context,
    pod: &mut AdmissionRequest,
    notes: &mut Notes,
) -> Result<(), Finding> {
    notes.consulted(Kind::LimitRange);
    let ranges = || context.snapshot.all_in::<LimitRange>(pod.namespace);
    let limits = ranges().flat_map(|range| &range.spec.limits);
    for limit in limits.filter(|limit| limit.r#type == "Container") {
        for container in pod.spec.all_containers_mut() {
            container.resources.limits = container.resources.limits.or(&limit.default);
            container.resources.requests = container.resources.requests.or(&limit.default_request);
        }
    }
    for range in ranges() {
        let (name, mut limits) = (&range.meta.name, range.spec.limits.iter());
        if let Some(why) = limits.find_map(|limit| violation(limit, &pod.spec)) {
            return Err(rejection(
                format!("under LimitRange {name}, {why}"),
                format!("Bring the template's resources within LimitRange {name}, or widen it."),
            ));
        }
    }
    Ok(())
}

/// For a claim that is made with the replacement.
pub(in crate::forecast) fn admit_claim(
    context: &Context,
    namespace: &str,
    name: &str,
    claim: &ClaimSpec,
) -> Result<(), Finding> {
    let refuses = |limit: &Limit| {
        let requested = |resource: &str| claim.resources.requests.get(resource);
        let too_little = |(resource, min): &(Text, _)| requested(resource) < Some(min);
        let too_much =
            |(resource, max): &(Text, _)| requested(resource).is_none_or(|own| own > max);
        limit.r#type == "PersistentVolumeClaim"
            && (limit.min.iter().any(too_little) || limit.max.iter().any(too_much))
    };
    let mut ranges = context.snapshot.all_in::<LimitRange>(namespace);
    let Some(range) = ranges.find(|range| range.spec.limits.iter().any(refuses)) else {
        return Ok(());
    };
    let range = &range.meta.name;
    Err(Finding::new(
        Reason::ClaimUnusable,
        format!("LimitRange {range} refuses the size of the replacement's new claim for {name}."),
        format!("Bring the claim's request within LimitRange {range}, or widen it."),
    ))
}

/// A LimitRange that was there before the pod, and refuses it.
pub(super) fn broken_by(context: &Context, pod: &Pod) -> Option<String> {
    let refuses = |limit| violation(limit, &pod.spec).is_some();
    let mut ranges = context.snapshot.all_in::<LimitRange>(&pod.meta.namespace);
    let range = ranges.find(|range| {
        range.meta.is_older_than(&pod.meta) && range.spec.limits.iter().any(refuses)
    })?;
    Some(format!("LimitRange {}", range.meta.name))
}

fn violation(limit: &Limit, spec: &PodSpec) -> Option<String> {
    match limit.r#type.as_str() {
        "Container" => spec.all_containers().find_map(|container| {
            let why = out_of_bounds(limit, |name, side| {
                side.of(&container.resources).get(name).copied()
            })?;
            Some(format!("container {} {why}", container.name))
        }),
        "Pod" => {
            let declared = |name: &str, side: Side| {
                let mut lists = spec.all_resources();
                lists
                    .any(|list| side.of(list).has(name))
                    .then(|| resource_requests::without_overhead(spec, name, side))
            };
            out_of_bounds(limit, declared).map(|why| format!("the pod {why}"))
        }
        _ => None,
    }
}

fn out_of_bounds(
    bounds: &Limit,
    declared: impl Fn(&str, Side) -> Option<Quantity>,
) -> Option<String> {
    let both = |name: &str| (declared(name, Side::Requests), declared(name, Side::Limits));
    for (name, min) in bounds.min.iter() {
        let (request, limit) = both(name);
        if request < Some(*min) || limit.is_some_and(|limit| limit < *min) {
            let min = min.display(name);
            return Some(format!("must request at least {min} {name}"));
        }
    }
    for (name, max) in bounds.max.iter() {
        let (request, limit) = both(name);
        if limit.is_none_or(|limit| limit > *max) || request > Some(*max) {
            let max = max.display(name);
            return Some(format!("must be limited to at most {max} {name}"));
        }
    }
    for (name, ratio) in bounds.max_limit_request_ratio.iter() {
        let (request, limit) = both(name);
        let [request, limit] = [request, limit].map(|it| it.unwrap_or_default().millis());
        if request == 0 || limit == 0 || limit * 1000 > request.saturating_mul(ratio.millis()) {
            let ratio = ratio.display("");
            return Some(format!(
                "must have a {name} limit of at most {ratio} times its request"
            ));
        }
    }
    // Validation refuses a request above the limit that was filled in.
    bounds
        .default
        .iter()
        .find_map(|(name, _)| match both(name) {
            (Some(request), Some(limit)) if request > limit => Some(format!(
                "requests {} {name}, above the default limit of {}",
                request.display(name),
                limit.display(name)
            )),
            _ => None,
        })
}
