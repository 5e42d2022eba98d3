//! The workloads that a roll's fates are told by.

use std::fmt;

use foldhash::HashMap;
use serde::Serialize;

use crate::api::PodReport;
use crate::cluster::{Kind, Pod, Snapshot, Text};
use crate::forecast::owners;

/// A pod's top built-in owner, or else its top controller, or else the pod itself. Each run of a
/// CronJob is its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub(crate) struct Workload {
    pub(crate) namespace: Text,
    pub(crate) name: Text,
    pub(crate) kind: Text,
}

impl Workload {
    pub(super) fn of_pod(snapshot: &Snapshot, pod: &Pod) -> Self {
        let chain = owners::chain(snapshot, &pod.meta);
        let owners = chain.iter().map(|link| link.reference);
        let owners = owners.map(|owner| [&*owner.api_version, &owner.kind, &owner.name]);
        Self::new(&pod.meta.namespace, &pod.meta.name, owners)
    }

    pub(super) fn of_row(row: &PodReport) -> Self {
        let owners = row.owners.iter();
        let owners = owners.map(|owner| [&*owner.api_version, &owner.kind, &owner.name]);
        Self::new(&row.namespace, &row.name, owners)
    }

    /// Each owner is its API version, kind and name, nearest first.
    fn new<'o>(
        namespace: &str,
        pod: &str,
        owners: impl Iterator<Item = [&'o str; 3]> + Clone,
    ) -> Self {
        let owners = owners.take_while(|[_, kind, _]| !matches!(*kind, "Node" | "CronJob"));
        let is_built_in = |[version, kind, _]: &[&str; 3]| {
            Kind::find(version, kind).is_some_and(|kind| Kind::WORKLOADS.contains(&kind))
        };
        let top = owners.clone().take_while(is_built_in).last();
        let top = top.or_else(|| owners.last());
        let (kind, name) = top.map_or(("Pod", pod), |[_, kind, name]| (kind, name));
        Self {
            namespace: namespace.into(),
            name: name.into(),
            kind: kind.into(),
        }
    }

    /// `shop/web`.
    pub(crate) fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// Its namespace, kind and name.
    pub(crate) fn key(&self) -> (&str, &str, &str) {
        (&self.namespace, &self.kind, &self.name)
    }

    /// How many Ready replicas each has.
    pub(super) fn count_ready(snapshot: &Snapshot) -> HashMap<Self, usize> {
        let mut counts = HashMap::default();
        for cohort in snapshot.cohorts() {
            let pods = snapshot.pods()[snapshot.pods_of(cohort)].iter();
            let mut ready = pods.filter(|pod| pod.is_ready() && pod.is_active());
            while let Some(pod) = ready.next() {
                let workload = Self::of_pod(snapshot, pod);
                // The pods of a cohort have the same owners.
                let others = if workload.name == pod.meta.name && workload.kind == "Pod" {
                    0
                } else {
                    ready.by_ref().count()
                };
                *counts.entry(workload).or_default() += 1 + others;
            }
        }
        counts
    }
}

/// `Deployment shop/web`.
impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}
