//! NodeAffinity: `nodeSelector` and required node affinity.

use crate::cluster::{Node, PodSpec, Text};

pub(super) fn constrains(spec: &PodSpec) -> bool {
    !spec.node_selector.is_empty() || spec.required_nodes().is_some()
}

pub(super) fn matches(spec: &PodSpec, node: &Node) -> bool {
    let (labels, name) = (&node.meta.labels, node.meta.name.as_str());
    labels.includes(&spec.node_selector)
        && spec
            .required_nodes()
            .is_none_or(|required| required.matches(labels, Some(name)))
}

pub(super) fn anchors(spec: &PodSpec) -> impl Iterator<Item = (&Text, &[Text])> {
    let required = spec.required_nodes().into_iter();
    let required = required.flat_map(|required| required.anchors());
    spec.node_selector.anchors().chain(required)
}

pub(super) fn describe(spec: &PodSpec) -> String {
    let selector =
        (!spec.node_selector.is_empty()).then(|| format!("nodeSelector {}", spec.node_selector));
    let affinity = spec
        .required_nodes()
        .map(|required| format!("node affinity {}", **required));
    Vec::from_iter(selector.into_iter().chain(affinity)).join(" and ")
}
