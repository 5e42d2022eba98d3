//! What the API server fills in on a pod, and never on a template.

use crate::cluster::{
    AffinityTerm, Labels, PodSpec, Requirement, Selector, Shared, Taint, Text, Toleration,
};
use crate::forecast::resource_requests::{self, Side};

/// `pkg/apis/core/v1/defaults.go`.
pub(super) fn apply(spec: &mut PodSpec) {
    let host_network = spec.host_network;
    for container in spec.all_containers_mut() {
        container.resources.requests = container.resources.requests.or(&container.resources.limits);
        for port in &mut container.ports {
            if host_network && port.host_port == 0 {
                port.host_port = port.container_port;
            }
        }
    }
    if !spec.resources.limits.is_empty() {
        let requested = |name: &&str| {
            spec.all_containers()
                .any(|c| c.resources.requests.has(name))
        };
        let aggregate = ["cpu", "memory"].into_iter().filter(requested);
        let sum = |name| resource_requests::of_containers(spec, name, Side::Requests);
        let aggregate = aggregate.map(|name| (name.into(), sum(name))).collect();
        let own = &mut spec.resources;
        own.requests = own.requests.or(&aggregate).or(&own.limits);
    }
}

/// The DefaultTolerationSeconds admission plugin.
pub(super) fn tolerate_brief_outages(spec: &mut PodSpec) {
    let outages = [
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/unreachable",
    ];
    let taints = outages.map(|key| Taint {
        key: Text::new_static(key),
        effect: "NoExecute".into(),
        ..Taint::default()
    });
    let added = taints
        .into_iter()
        .filter(|taint| !spec.tolerates(taint))
        .map(|taint| Toleration {
            key: taint.key,
            operator: "Exists".into(),
            effect: taint.effect,
            toleration_seconds: Some(300),
            ..Toleration::default()
        });
    spec.tolerations = spec.tolerations.iter().cloned().chain(added).collect();
}

/// Folds `matchLabelKeys` and `mismatchLabelKeys` into their selectors, with the new pod's values.
pub(in crate::forecast) fn merge_label_keys(spec: &mut PodSpec, labels: &Labels) {
    let constraints = &mut spec.topology_spread_constraints;
    if constraints.iter().any(|c| !c.match_label_keys.is_empty()) {
        let mut merged = constraints.to_vec();
        for each in &mut merged {
            let keys = &each.match_label_keys;
            merge(&mut each.label_selector, keys, "In", labels);
        }
        *constraints = merged.into();
    }
    let has_keys = |term: &AffinityTerm| {
        !term.match_label_keys.is_empty() || !term.mismatch_label_keys.is_empty()
    };
    if spec.all_affinity_terms().any(has_keys)
        && let Some(shared) = &mut spec.affinity
    {
        let mut affinity = (**shared).clone();
        for terms in [
            &mut affinity.pod_affinity.required,
            &mut affinity.pod_anti_affinity.required,
        ] {
            let mut merged = terms.to_vec();
            for term in &mut merged {
                let selector = &mut term.label_selector;
                merge(selector, &term.match_label_keys, "In", labels);
                merge(selector, &term.mismatch_label_keys, "NotIn", labels);
            }
            *terms = merged.into();
        }
        *shared = Shared::new(affinity);
    }
}

/// A key that the pod lacks is skipped, and a null selector stays null.
fn merge(selector: &mut Option<Shared<Selector>>, keys: &[Text], operator: &str, labels: &Labels) {
    let Some(shared) = selector else { return };
    let mut merged = Selector::clone(shared);
    for (key, value) in keys.iter().filter_map(|key| Some((key, labels.get(key)?))) {
        let requirement = Requirement {
            key: key.clone(),
            operator: operator.into(),
            values: vec![value.clone()],
        };
        if !merged.match_expressions.contains(&requirement) {
            merged.match_expressions.push(requirement);
        }
    }
    *shared = Shared::new(merged);
}
