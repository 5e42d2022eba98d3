//! Finds the pods whose anti-affinity may select a new pod, without asking every pod.

use crate::cluster::label_index::BySelector;
use crate::cluster::{Labels, PodSpec};

/// The pods that have anti-affinity terms, to be found by the labels that they repel.
#[derive(Default)]
pub(super) struct AntiAffinityIndex {
    within_namespace: BySelector,
    across_namespaces: BySelector,
}

impl AntiAffinityIndex {
    pub(super) fn add(&mut self, namespace: &str, spec: &PodSpec, id: usize) {
        for term in spec.anti_affinity_terms() {
            if let Some(selector) = &term.label_selector {
                if term.crosses_namespaces() {
                    self.across_namespaces.add("", selector, id);
                } else {
                    self.within_namespace.add(namespace, selector, id);
                }
            }
        }
    }

    pub(super) fn candidates(
        &self,
        namespace: &str,
        labels: &Labels,
    ) -> impl Iterator<Item = usize> {
        let within = self.within_namespace.candidates(namespace, labels);
        within.chain(self.across_namespaces.candidates("", labels))
    }
}
