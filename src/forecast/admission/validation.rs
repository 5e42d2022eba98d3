//! What the API server's validation refuses in a pod, though it passed in the template.

use super::request::rejection;
use crate::api::Finding;
use crate::cluster::PodSpec;
use crate::forecast::resource_requests::{self, Side};

/// Admission can give containers more than the pod as a whole is allowed.
pub(super) fn check_pod_level_resources(spec: &PodSpec) -> Result<(), Finding> {
    let over_limit = spec.resources.limits.iter().find_map(|(name, most)| {
        let mut containers = spec.containers.iter();
        let over = containers.find(|c| c.resources.limits.get(name) > Some(most))?;
        Some(format!(
            "container {} gets a {name} limit above the pod's {}",
            over.name,
            most.display(name)
        ))
    });
    let over_request = || {
        let mut requests = spec.resources.requests.iter();
        let (name, most) = requests.find(|(name, most)| {
            resource_requests::of_containers(spec, name, Side::Requests) > *most
        })?;
        Some(format!(
            "its containers get {name} requests above the pod's {}",
            most.display(name)
        ))
    };
    match over_limit.or_else(over_request) {
        None => Ok(()),
        Some(why) => Err(rejection(
            why,
            "Set the containers' resources in the template, so that no LimitRange fills them in.",
        )),
    }
}
