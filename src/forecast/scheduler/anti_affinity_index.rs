//! Finds the pods whose anti-affinity may select a new pod, without asking every pod.

use crate::cluster::{Labels, PodSpec};
use crate::forecast::index::BySelector;

/// The pods that have anti-affinity terms, to be found by the labels that they repel.
#[derive(Default)]
pub(super) struct AntiAffinityIndex(BySelector);

/// The scope of a term that may reach beyond its own namespace.
const ANY_NAMESPACE: &str = "";

impl AntiAffinityIndex {
    pub(super) fn add(&mut self, namespace: &str, spec: &PodSpec, id: usize) {
        for term in spec.anti_affinity_terms() {
            if let Some(selector) = &term.label_selector {
                let scope = if term.crosses_namespaces() {
                    ANY_NAMESPACE
                } else {
                    namespace
                };
                self.0.add(scope, selector, id);
            }
        }
    }

    pub(super) fn candidates(
        &self,
        namespace: &str,
        labels: &Labels,
    ) -> impl Iterator<Item = usize> {
        self.0
            .candidates(namespace, labels)
            .chain(self.0.candidates(ANY_NAMESPACE, labels))
    }
}
