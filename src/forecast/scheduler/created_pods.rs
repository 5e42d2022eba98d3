//! The pods that one run has created. Those of one template are indexed and matched as one.

use std::rc::Rc;

use foldhash::HashMap;

use super::{anti_affinity_index::AntiAffinityIndex, new_pod::NewPod};
use crate::cluster::label_index::ByLabels;
use crate::cluster::{Labels, PodId, Selector};

/// Up to this many templates of a namespace are scanned, so that most drains index no labels.
const FEW_TEMPLATES: usize = 16;

#[derive(Default)]
pub(super) struct CreatedPods<'a> {
    /// What each pod was made from, in the order of their ids.
    pub(super) sources: Vec<Rc<NewPod<'a>>>,
    /// Each of those once, with its pods.
    templates: Vec<(Rc<NewPod<'a>>, Vec<PodId>)>,
    template_ids: HashMap<*const NewPod<'a>, usize>,
    /// The first few templates of each namespace, but for those whose anti-affinity reaches others.
    scanned: HashMap<&'a str, Vec<usize>>,
    /// These two index the other templates.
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
            let scanned = self.scanned.entry(pod.namespace).or_default();
            let mut terms = pod.spec().anti_affinity_terms().iter();
            if scanned.len() < FEW_TEMPLATES && !terms.any(|term| term.crosses_namespaces()) {
                scanned.push(template);
            } else {
                self.by_labels.add(pod.namespace, &pod.labels, template);
                self.anti_affinity.add(pod.namespace, pod.spec(), template);
            }
        }
        self.templates[template].1.push(id);
    }

    fn scanned_in(&self, namespace: &str) -> &[usize] {
        self.scanned.get(namespace).map_or(&[], Vec::as_slice)
    }

    /// In order of id.
    pub(super) fn matching(&self, namespace: &str, selector: &Selector) -> Vec<PodId> {
        let indexed = self.by_labels.candidates(namespace, selector.anchors());
        let mut matching = Vec::new();
        for &id in self.scanned_in(namespace).iter().chain(indexed.iter()) {
            let (template, pods) = &self.templates[id];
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
        let scanned = self.scanned_in(namespace).iter().copied();
        let candidates = scanned.chain(self.anti_affinity.candidates(namespace, labels));
        candidates.map(|id| (&*self.templates[id].0, &self.templates[id].1[..]))
    }
}
