//! The pods that stand in for one another, among which a roll counts Ready replicas.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;

use crate::api::{Owner, PodReport, Workload};
use crate::cluster::{Kind, List, OwnerRef, Pod, Snapshot, StatefulSet, Text};
use crate::forecast::{StatefulGroups, owners};

/// Most workloads are one group. A CronJob has one for each run, and an operator's resource has
/// one for each StatefulSet or Deployment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ReplicaGroup {
    pub(super) workload: Workload,
    /// The kind and name of the pods' top built-in owner below a CronJob, if they have one.
    controller: Option<(Text, Text)>,
}

impl ReplicaGroup {
    pub(super) fn of_pod(snapshot: &Snapshot, pod: &Pod) -> Self {
        let meta = &pod.meta;
        Self::new(&meta.namespace, &meta.name, &owners::list(snapshot, meta))
    }

    pub(super) fn of_row(row: &PodReport) -> Self {
        Self::new(&row.namespace, &row.name, &row.owners)
    }

    /// Bare pods cannot be told apart by this.
    pub(super) fn of_owners(namespace: &str, owners: &[Owner]) -> Self {
        Self::new(namespace, "", owners)
    }

    fn of_set(snapshot: &Snapshot, set: &StatefulSet) -> Self {
        let itself = Owner {
            api_version: Kind::StatefulSet.api_version().to_owned(),
            kind: Kind::StatefulSet.name().to_owned(),
            name: set.meta.name.to_string(),
        };
        let owners = [vec![itself], owners::list(snapshot, &set.meta)].concat();
        Self::new(&set.meta.namespace, "", &owners)
    }

    /// For each StatefulSet that is one with others, all of them.
    pub(super) fn stateful_groups(snapshot: &Snapshot) -> HashMap<Self, Arc<[Self]>> {
        let mut found = HashMap::default();
        for namespace in snapshot.namespaces_with(Kind::StatefulSet) {
            for group in StatefulGroups::new(snapshot, namespace).all() {
                let sets = group.sets.iter().map(|set| Self::of_set(snapshot, set));
                let sets: Arc<[Self]> = sets.collect();
                found.extend(sets.iter().map(|set| (set.clone(), sets.clone())));
            }
        }
        found
    }

    fn new(namespace: &str, pod: &str, owners: &[Owner]) -> Self {
        let workload = Workload::of("Pod", namespace, pod, owners);
        let makes_replicas = |owner: &&Owner| {
            let kind = Kind::find(&owner.api_version, &owner.kind);
            kind.is_some_and(|kind| Kind::WORKLOADS.contains(&kind) && kind != Kind::CronJob)
        };
        // The ReplicaSets of one owner are revisions of the same pods, as under a Rollout.
        let top = owners.iter().take_while(makes_replicas).last();
        let top = top.filter(|owner| owner.kind != "ReplicaSet");
        Self {
            workload,
            controller: top.map(|owner| (Text::from(&owner.kind), Text::from(&owner.name))),
        }
    }

    /// Whether the pod is a workload of its own, as a bare pod is.
    fn is_only(&self, pod: &Pod) -> bool {
        self.workload.kind == "Pod" && self.workload.name == pod.meta.name
    }

    /// How many Ready replicas each has.
    pub(super) fn count_ready(snapshot: &Snapshot) -> HashMap<Self, usize> {
        let mut counts = HashMap::default();
        for cohort in snapshot.cohorts() {
            let pods = snapshot.pods()[snapshot.pods_of(cohort)].iter();
            let mut ready = pods.filter(|pod| pod.is_ready() && pod.is_active());
            while let Some(pod) = ready.next() {
                let group = Self::of_pod(snapshot, pod);
                // The pods of a cohort have the same owners.
                let others = if group.is_only(pod) {
                    0
                } else {
                    ready.by_ref().count()
                };
                *counts.entry(group).or_default() += 1 + others;
            }
        }
        counts
    }
}

/// Remembers the group of the pods that have the same owners. A roll asks for it many times a pod.
#[derive(Default)]
pub(super) struct KnownGroups(RefCell<HashMap<(Text, List<OwnerRef>), ReplicaGroup>>);

impl KnownGroups {
    pub(super) fn of_pod(&self, snapshot: &Snapshot, pod: &Pod) -> ReplicaGroup {
        let owners = (
            pod.meta.namespace.clone(),
            pod.meta.owner_references.clone(),
        );
        if let Some(known) = self.0.borrow().get(&owners) {
            return known.clone();
        }
        let group = ReplicaGroup::of_pod(snapshot, pod);
        if !group.is_only(pod) {
            self.0.borrow_mut().insert(owners, group.clone());
        }
        group
    }
}
