//! Finds a namespace's pods, workloads, budgets and Services by label and by owner.
//!
//! Each index is made on first use. An edit keeps it up to date or drops it, so that the steps of
//! a roll share it, and their cost does not grow with the size of a namespace.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::{CohortId, PodId, Snapshot};
use crate::cluster::label_index::{ByLabels, BySelector};
use crate::cluster::{Budget, Fact, Kind, Labels, Object, Pod, Selector, Service, Text, Uid};

/// Whether a namespace has an index of this kind, beside those of its pods.
pub(super) fn is_indexed(kind: Kind) -> bool {
    matches!(kind, Kind::PodDisruptionBudget | Kind::Service) || Kind::WORKLOADS.contains(&kind)
}

/// A namespace that has, or has had, pods or objects of an indexed kind.
#[derive(Clone, Debug, Default)]
pub(super) struct Namespace {
    /// Those too that edits have emptied, since they may be filled again.
    pub(super) cohorts: Vec<CohortId>,
    cohorts_by_labels: OnceLock<ByLabels>,
    relations: OnceLock<Relations>,
    workloads_by_owner: OnceLock<HashMap<Uid, Vec<Object>>>,
    budgets: OnceLock<Selecting<Budget>>,
    services: OnceLock<Selecting<Service>>,
}

/// The cohorts, by what their pods refer to.
#[derive(Clone, Debug, Default)]
struct Relations {
    by_owner: HashMap<Uid, Vec<CohortId>>,
    by_claim: HashMap<Text, Vec<CohortId>>,
    without_controller: Vec<CohortId>,
}

impl Relations {
    fn add(&mut self, cohort: CohortId, sample: &Pod) {
        for owner in sample.meta.owner_references.iter() {
            self.by_owner
                .entry(owner.uid.clone())
                .or_default()
                .push(cohort);
        }
        for claim in sample.spec.volumes.iter().filter_map(|it| it.claim_name()) {
            self.by_claim.entry(claim.clone()).or_default().push(cohort);
        }
        if sample.meta.controller().is_none() {
            self.without_controller.push(cohort);
        }
    }
}

/// The objects of a kind that select pods, in order of name.
#[derive(Clone, Debug)]
struct Selecting<F> {
    objects: Vec<(Arc<F>, Selector)>,
    by_selector: BySelector,
}

impl<F: Fact> Selecting<F> {
    fn new(
        snapshot: &Snapshot,
        namespace: &str,
        selector_of: impl Fn(&F) -> Option<Selector>,
    ) -> Self {
        let all = snapshot.objects_in(F::KIND, namespace).filter_map(F::of);
        let objects = Vec::from_iter(all.filter_map(|it| Some((it.clone(), selector_of(it)?))));
        let mut by_selector = BySelector::default();
        for (id, (_, selector)) in objects.iter().enumerate() {
            by_selector.add("", selector, id);
        }
        Self {
            objects,
            by_selector,
        }
    }

    fn selecting(&self, labels: &Labels) -> Vec<&F> {
        let candidates = self.by_selector.candidates("", labels);
        let candidates = candidates.map(|id| &self.objects[id]);
        let selecting = candidates.filter(|(_, selector)| selector.matches(labels));
        selecting.map(|(object, _)| &**object).collect()
    }
}

impl Namespace {
    pub(super) fn with_cohorts(cohorts: Vec<CohortId>) -> Self {
        Self {
            cohorts,
            ..Self::default()
        }
    }

    pub(super) fn add_cohort(&mut self, cohort: CohortId, sample: &Pod) {
        self.cohorts.push(cohort);
        if let Some(by_labels) = self.cohorts_by_labels.get_mut() {
            by_labels.add("", &sample.meta.labels, cohort);
        }
        if let Some(relations) = self.relations.get_mut() {
            relations.add(cohort, sample);
        }
    }

    /// Puts a budget in place of one that selects the same pods, as when only its status is new.
    /// Returns whether there was such a one.
    fn replace_budget(&mut self, budget: &Arc<Budget>) -> bool {
        let Some(Selecting { objects, .. }) = self.budgets.get_mut() else {
            return false;
        };
        match objects.binary_search_by_key(&&budget.meta.name, |(it, _)| &it.meta.name) {
            Ok(place) if objects[place].0.spec.selector == budget.spec.selector => {
                objects[place].0 = budget.clone();
                true
            }
            _ => false,
        }
    }
}

impl Snapshot {
    /// For an object that is no pod. `stored` is what has its name now, if anything has.
    pub(super) fn note_namespace_edit(
        &mut self,
        kind: Kind,
        namespace: &str,
        stored: Option<&Object>,
    ) {
        if !is_indexed(kind) {
            return;
        }
        let namespace = Arc::make_mut(self.namespaces.entry(namespace.into()).or_default());
        match kind {
            Kind::PodDisruptionBudget => {
                let budget = stored.and_then(Budget::of);
                if !budget.is_some_and(|budget| namespace.replace_budget(budget)) {
                    namespace.budgets.take();
                }
            }
            Kind::Service => drop(namespace.services.take()),
            _ => drop(namespace.workloads_by_owner.take()),
        }
    }

    fn relations(&self, namespace: &str) -> Option<&Relations> {
        let namespace = self.namespaces.get(namespace)?;
        Some(namespace.relations.get_or_init(|| {
            let mut relations = Relations::default();
            for &cohort in &namespace.cohorts {
                relations.add(cohort, self.sample_of(cohort));
            }
            relations
        }))
    }

    fn pods_of_all<'s>(
        &'s self,
        cohorts: Option<&'s Vec<CohortId>>,
    ) -> impl Iterator<Item = PodId> + use<'s> {
        let cohorts = cohorts.map_or(&[][..], Vec::as_slice);
        cohorts.iter().flat_map(|&cohort| self.pods_of(cohort))
    }

    /// A superset of the cohorts in which the pod could be.
    pub(super) fn cohorts_like(&self, pod: &Pod) -> &[CohortId] {
        let cohorts = self.relations(&pod.meta.namespace).and_then(|relations| {
            match pod.meta.owner_references.first() {
                Some(owner) => relations.by_owner.get(&owner.uid),
                None => Some(&relations.without_controller),
            }
        });
        cohorts.map_or(&[], Vec::as_slice)
    }

    /// In any state, finished ones too.
    pub(crate) fn pods_matching(&self, namespace: &str, selector: &Selector) -> Vec<PodId> {
        let Some(namespace) = self.namespaces.get(namespace) else {
            return Vec::new();
        };
        let labels = |cohort| &self.sample_of(cohort).meta.labels;
        let by_labels = namespace.cohorts_by_labels.get_or_init(|| {
            let mut by_labels = ByLabels::default();
            for &cohort in &namespace.cohorts {
                by_labels.add("", labels(cohort), cohort);
            }
            by_labels
        });
        let mut pods = Vec::new();
        for &cohort in by_labels.candidates("", selector.anchors()).iter() {
            if selector.matches(labels(cohort)) {
                pods.extend(self.pods_of(cohort));
            }
        }
        pods
    }

    /// The pods with an owner reference to that UID, controlling or not.
    pub(crate) fn pods_owned_by(
        &self,
        namespace: &str,
        uid: &Uid,
    ) -> impl Iterator<Item = PodId> + use<'_> {
        let cohorts = self
            .relations(namespace)
            .and_then(|it| it.by_owner.get(uid));
        self.pods_of_all(cohorts)
    }

    /// The pods that mount the claim, in any state.
    pub(crate) fn pods_claiming(
        &self,
        namespace: &str,
        claim: &str,
    ) -> impl Iterator<Item = PodId> + use<'_> {
        let cohorts = self
            .relations(namespace)
            .and_then(|it| it.by_claim.get(claim));
        self.pods_of_all(cohorts)
    }

    /// Active pods with no controller, which a controller that selects them adopts.
    pub(crate) fn orphans(&self, namespace: &str) -> impl Iterator<Item = PodId> + use<'_> {
        let cohorts = self.relations(namespace).map(|it| &it.without_controller);
        let pods = self.pods_of_all(cohorts);
        pods.filter(|&id| self.pods[id].is_bare() && self.pods[id].is_active())
    }

    pub(crate) fn workloads_owned_by(&self, namespace: &str, uid: &Uid) -> &[Object] {
        let index_all = || {
            let mut by_owner: HashMap<_, Vec<_>> = HashMap::default();
            for kind in Kind::WORKLOADS {
                for workload in self.objects_in(kind, namespace) {
                    for owner in workload.meta().owner_references.iter() {
                        by_owner
                            .entry(owner.uid.clone())
                            .or_default()
                            .push(workload.clone());
                    }
                }
            }
            by_owner
        };
        let known = self.namespaces.get(namespace);
        let owned = known.and_then(|it| it.workloads_by_owner.get_or_init(index_all).get(uid));
        owned.map_or(&[], Vec::as_slice)
    }

    /// By name.
    pub(crate) fn budgets_selecting(&self, pod: &Pod) -> Vec<&Budget> {
        let (name, labels) = (&pod.meta.namespace, &pod.meta.labels);
        let Some(namespace) = self.namespaces.get(name) else {
            return Vec::new();
        };
        let selector_of = |budget: &Budget| budget.spec.selector.as_deref().cloned();
        let index_all = || Selecting::new(self, name, selector_of);
        let mut selecting = namespace.budgets.get_or_init(index_all).selecting(labels);
        selecting.sort_by_key(|budget| &budget.meta.name);
        selecting
    }

    pub(crate) fn services_selecting(&self, namespace: &str, labels: &Labels) -> Vec<&Service> {
        let Some(known) = self.namespaces.get(namespace) else {
            return Vec::new();
        };
        let index_all = || Selecting::new(self, namespace, Service::selector);
        known.services.get_or_init(index_all).selecting(labels)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::cluster::{Cluster, Kind, Labels};

    #[test]
    fn a_service_is_found_in_a_namespace_that_has_no_pods_yet() {
        let service = json!({"metadata": {"namespace": "shop", "name": "web"},
                             "spec": {"selector": {"app": "web"}}});
        let service = Kind::Service
            .decode(service.to_string().as_bytes())
            .unwrap();
        let labels = Labels::from_iter([("app".into(), "web".into())]);
        let mut cluster = Cluster::default();
        let mut edited = cluster.snapshot();
        edited.put(service.clone());
        cluster.insert(service);
        for snapshot in [edited, cluster.snapshot()] {
            assert_eq!(snapshot.services_selecting("shop", &labels).len(), 1);
            assert_eq!(snapshot.pod_namespaces().count(), 0);
        }
    }
}
