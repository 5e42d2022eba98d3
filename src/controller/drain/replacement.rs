//! Finds the pod that took each evicted pod's place. Nothing in Kubernetes links the two, so it is
//! the first pod of the same workload to be made afterwards that no other row has claimed.

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::row::{Left, Row};
use crate::api::{Fate, Outcome, PodReport, Replacement};
use crate::cluster::{Cluster, Pod, Uid};
use crate::controller::cache::{ClusterCache, History};
use crate::forecast::owners;

/// The pod that a row names as its replacement, in whatever state.
pub(super) fn named<'a>(row: &PodReport, cluster: &'a Cluster) -> Option<&'a Pod> {
    let known = row.replacement.as_ref()?;
    let pod = cluster.get::<Pod>(&row.namespace, &known.name)?;
    (pod.meta.uid == known.uid).then_some(pod)
}

/// The same, while it can still do the job.
pub(super) fn current<'a>(row: &PodReport, cluster: &'a Cluster) -> Option<&'a Pod> {
    named(row, cluster).filter(|pod| is_viable(pod))
}

fn is_viable(pod: &Pod) -> bool {
    !pod.meta.is_deleting() && pod.state.phase != "Failed" && !pod.was_killed()
}

/// Shares the new pods out among the rows of all records, since a workload spans nodes.
pub(super) struct Matcher<'a> {
    cache: &'a ClusterCache,
    claimed: HashSet<Uid>,
    /// For each replacement that was evicted in turn, its own replacement if it has one yet.
    successors: HashMap<String, Option<Box<Replacement>>>,
    /// By namespace: no pod that was made before this can be a replacement.
    earliest: HashMap<String, Timestamp>,
    /// By namespace, found on first use.
    candidates: HashMap<String, Vec<&'a Pod>>,
}

impl<'a> Matcher<'a> {
    /// Takes every evicted row: those that are settled still hold their claims.
    pub(super) fn new<'r>(
        rows: impl Iterator<Item = &'r Row> + Clone,
        cache: &'a ClusterCache,
    ) -> Self {
        let pods = rows.clone().map(|row| &row.report);
        let claims = pods.clone().filter_map(|pod| pod.replacement.as_ref());
        let claimed: HashSet<_> = claims.map(|claim| Uid::from(&claim.uid)).collect();
        let successors = pods
            .filter(|pod| pod.outcome != Outcome::Gone && claimed.contains(&Uid::from(&pod.uid)))
            .map(|pod| (pod.uid.clone(), pod.replacement.clone()))
            .collect();
        let mut earliest = HashMap::default();
        for (row, left) in rows.filter_map(|row| Some((row, time_left(row)?))) {
            let known = earliest.entry(row.report.namespace.clone()).or_insert(left);
            *known = left.min(*known);
        }
        Self {
            cache,
            claimed,
            successors,
            earliest,
            candidates: HashMap::default(),
        }
    }

    /// Gives a row a replacement if it has none, or if the one that it had has failed or gone.
    pub(super) fn assign(&mut self, row: &mut Row) {
        if let Some(known) = &row.report.replacement
            && current(&row.report, &self.cache.cluster).is_none()
        {
            match self.successors.get(&known.uid) {
                Some(None) => {}
                Some(next) => row.report.replacement = next.clone(),
                None => row.report.replacement = None,
            }
        }
        if row.report.replacement.is_none()
            && !row.report.owners.is_empty()
            && let Some(pod) = self.namesake(&row.report).or_else(|| self.first_free(row))
        {
            self.claimed.insert(pod.meta.uid.clone());
            row.report.replacement = Some(Box::new(Replacement {
                name: pod.meta.name.to_string(),
                uid: pod.meta.uid.to_string(),
                node: None,
                ready_at: None,
            }));
        }
    }

    /// A name is free only once its pod has gone, so a pod with the same name must be newer.
    fn namesake(&self, row: &PodReport) -> Option<&'a Pod> {
        let cluster = &self.cache.cluster;
        let pod = cluster.get::<Pod>(&row.namespace, &row.name)?;
        (is_viable(pod) && could_replace(pod, row, cluster)).then_some(pod)
    }

    fn first_free(&mut self, row: &Row) -> Option<&'a Pod> {
        let (cluster, history) = (&self.cache.cluster, &self.cache.history);
        let namespace = &row.report.namespace;
        let earliest = *self.earliest.get(namespace)?;
        let is_recent =
            |pod: &&Pod| created(pod) >= Some(earliest) || history.birth(&pod.meta.uid).is_some();
        let candidates = self.candidates.entry(namespace.clone()).or_insert_with(|| {
            let viable = cluster.all_in(namespace).filter(|pod| is_viable(pod));
            viable.filter(is_recent).collect()
        });
        (candidates.iter().copied())
            .filter(|pod| !self.claimed.contains(&pod.meta.uid) && is_newer(pod, row, history))
            .filter(|pod| could_replace(pod, &row.report, cluster))
            .min_by_key(|pod| (created(pod), history.birth(&pod.meta.uid)))
    }
}

fn created(pod: &Pod) -> Option<Timestamp> {
    pod.meta.creation_timestamp.map(Timestamp::from)
}

fn time_left(row: &Row) -> Option<Timestamp> {
    match row.left? {
        Left::Unseen(time) => Some(time),
        Left::After(_) => Some(row.report.evicted_at.as_ref()?.0),
    }
}

/// Whether a pod was made after a row's pod had left: by version where both are known.
fn is_newer(pod: &Pod, row: &Row, history: &History) -> bool {
    match (row.left, history.birth(&pod.meta.uid)) {
        (Some(Left::After(left)), Some(born)) => born > left,
        _ => time_left(row).is_some_and(|left| created(pod) >= Some(left)),
    }
}

fn could_replace(pod: &Pod, row: &PodReport, cluster: &Cluster) -> bool {
    let chain = owners::chain(cluster, &pod.meta);
    let shares_owner = |level: usize| {
        (row.owners.get(level).zip(chain.get(level))).is_some_and(|(owner, link)| {
            link.reference.kind == owner.kind && link.reference.name == owner.name
        })
    };
    match row.owners.first().map(|owner| owner.kind.as_str()) {
        _ if pod.meta.uid == row.uid || matches!(row.fate, Fate::Finished | Fate::Stays) => false,
        Some("StatefulSet") => shares_owner(0) && pod.meta.name == row.name,
        // In a rollout, the replacement may come from the Deployment's next ReplicaSet.
        Some("ReplicaSet") => shares_owner(0) || shares_owner(1),
        _ => shares_owner(0),
    }
}
