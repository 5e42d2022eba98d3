//! Mutating webhooks cannot be read, but what they did to the running pod can.

use crate::cluster::{Container, PodSpec};
use crate::forecast::requests::{self, Side};

/// The template, with what was probably injected into the running pod and will be again.
/// `same_template` says that the pod is known to have been made from this very template.
pub(in crate::forecast) fn reinjected(
    template: &PodSpec,
    running: &PodSpec,
    same_template: bool,
) -> Option<PodSpec> {
    let has = |spec: &PodSpec, container: &Container| {
        spec.all_containers().any(|c| c.name == container.name)
    };
    if !template
        .all_containers()
        .all(|container| has(running, container))
    {
        return None;
    }
    // A RuntimeClass adds to the selector too, and is applied afresh.
    let node_selector = match same_template && template.runtime_class_name.is_empty() {
        true => template.node_selector.or(&running.node_selector),
        false => template.node_selector.clone(),
    };
    if node_selector == template.node_selector
        && running
            .all_containers()
            .all(|container| has(template, container))
    {
        return None;
    }
    let added = |containers: &[Container]| {
        containers
            .iter()
            .filter(|c| !has(template, c))
            .cloned()
            .collect::<Vec<_>>()
    };
    Some(PodSpec {
        containers: [template.containers.clone(), added(&running.containers)].concat(),
        init_containers: [
            added(&running.init_containers),
            template.init_containers.clone(),
        ]
        .concat(),
        node_selector,
        ..template.clone()
    })
}

/// Whether the running pod differs from the admitted template in a way that the scheduler weighs.
pub(in crate::forecast) fn schedules_differently(admitted: &PodSpec, running: &PodSpec) -> bool {
    let request = |spec, resource| requests::total(spec, resource, Side::Requests);
    admitted.affinity != running.affinity
        || admitted.topology_spread_constraints != running.topology_spread_constraints
        || running
            .tolerations
            .iter()
            .any(|toleration| !admitted.tolerations.contains(toleration))
        || running
            .all_containers()
            .flat_map(|c| c.resources.requests.iter())
            .map(|(name, _)| name.as_str())
            .chain(["cpu", "memory"])
            .any(|resource| request(admitted, resource) != request(running, resource))
}
