//! The pods that one run has created. Those of one template are indexed and matched as one.

use std::rc::Rc;

use foldhash::HashMap;

use super::{anti_affinity_index::AntiAffinityIndex, new_pod::NewPod};
use crate::cluster::label_index::ByLabels;
use crate::cluster::{Labels, PodId, Selector};

/// Up to this many templates are scanned and not indexed, so that a small drain builds no index.
const FEW_TEMPLATES: usize = 64;

#[derive(Default)]
pub(super) struct CreatedPods<'a> {
    /// What each pod was made from, in the order of their ids.
    pub(super) sources: Vec<Rc<NewPod<'a>>>,
    /// Each of those once, with its pods.
    templates: Vec<(Rc<NewPod<'a>>, Vec<PodId>)>,
    template_ids: HashMap<*const NewPod<'a>, usize>,
    /// Those of the first few templates that have anti-affinity.
    repelling: Vec<usize>,
    /// These two index the templates after the first few.
    by_labels: ByLabels,
    anti_affinity: AntiAffinityIndex,
}

impl<'a> CreatedPods<'a> {
    pub(super) fn add(&mut self, id: PodId, pod: &Rc<NewPod<'a>>) {
        self.sources.push(pod.clone());
        let next = self.templates.len();
        let template = *self.template_ids.entry(Rc::as_ptr(pod)).or_insert(next);
        if template == next {
            self.templates.push((pod.clone(), Vec::new()));
            if template >= FEW_TEMPLATES {
                self.by_labels.add(pod.namespace, &pod.labels, template);
                self.anti_affinity.add(pod.namespace, pod.spec(), template);
            } else if !pod.spec().anti_affinity_terms().is_empty() {
                self.repelling.push(template);
            }
        }
        self.templates[template].1.push(id);
    }

    /// In order of id.
    pub(super) fn matching(&self, namespace: &str, selector: &Selector) -> Vec<PodId> {
        let indexed = self.by_labels.candidates(namespace, selector.anchors());
        let indexed = indexed.iter().map(|&template| &self.templates[template]);
        let mut matching = Vec::new();
        for (template, pods) in self.templates.iter().take(FEW_TEMPLATES).chain(indexed) {
            if template.namespace == namespace && selector.matches(&template.labels) {
                matching.extend(pods);
            }
        }
        matching.sort_unstable();
        matching
    }

    /// The pods of each template whose anti-affinity may select a pod with these labels.
    pub(super) fn may_repel(
        &self,
        namespace: &str,
        labels: &Labels,
    ) -> impl Iterator<Item = (&NewPod<'a>, &[PodId])> {
        let scanned = self.repelling.iter().copied().filter(move |&id| {
            let (template, _) = &self.templates[id];
            let mut terms = template.spec().anti_affinity_terms().iter();
            template.namespace == namespace || terms.any(|term| term.crosses_namespaces())
        });
        let candidates = scanned.chain(self.anti_affinity.candidates(namespace, labels));
        candidates.map(|id| (&*self.templates[id].0, &self.templates[id].1[..]))
    }
}
