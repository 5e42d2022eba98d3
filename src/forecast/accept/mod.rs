//! Risks that are known and accepted. They trip no gate and no alert; reports keep the plain facts.

mod format;

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use jiff::Timestamp;

use self::format::Entry;
use crate::api::{PodReport, Reason};
use crate::cluster::{Cluster, Key, Kind, Pod};
use crate::forecast::owners;

#[derive(Debug, Default)]
pub(crate) struct Accepted {
    /// Each with whether it has accepted anything yet.
    entries: Vec<(Entry, AtomicBool)>,
}

/// The accepted risks, as they apply to one cluster on one day.
#[derive(Clone, Copy)]
pub(crate) struct Acceptor<'a> {
    accepted: &'a Accepted,
    cluster: &'a Cluster,
    now: Timestamp,
}

impl Accepted {
    pub(crate) fn parse(yaml: &str) -> Result<Self, String> {
        let entries = format::parse(yaml)?.into_iter();
        Ok(Self {
            entries: entries.map(|entry| (entry, false.into())).collect(),
        })
    }

    /// Drops the entries that have expired, with a warning for each. A saved cluster is judged as
    /// of the day that it was saved, but a risk is accepted today or not at all.
    pub(crate) fn drop_expired(&mut self, today: Timestamp) -> Vec<String> {
        let expired = (self.entries).extract_if(.., |(entry, _)| entry.has_expired(today));
        let warning = |entry: Entry| Some(format!("{entry} expired after {}", entry.until?));
        expired.filter_map(|(entry, _)| warning(entry)).collect()
    }

    pub(crate) fn in_cluster<'a>(&'a self, cluster: &'a Cluster, now: Timestamp) -> Acceptor<'a> {
        Acceptor {
            accepted: self,
            cluster,
            now,
        }
    }
}

impl Acceptor<'_> {
    /// Notes on the row which of its findings are accepted.
    pub(crate) fn mark(self, pod: &mut PodReport) {
        pod.accepted = self.reasons_of(pod);
    }

    /// What is left of a row that may not be marked, or was marked on another day.
    pub(crate) fn remainder(self, pod: &PodReport) -> Cow<'_, PodReport> {
        pod.without(&self.reasons_of(pod))
    }

    pub(crate) fn accepts_bare(self, pod: &Pod) -> bool {
        self.accepts_of_pod(pod, Reason::BarePod)
    }

    /// For a finding that is on no row.
    pub(crate) fn accepts_of_pod(self, pod: &Pod, reason: Reason) -> bool {
        let chain = owners::chain(self.cluster, &pod.meta);
        self.accepts(&pod.meta.namespace, names_of(pod, &chain), reason)
    }

    /// For a finding on an object that has no pod.
    pub(crate) fn accepts_of_object(self, kind: &str, key: &Key, reason: Reason) -> bool {
        self.accepts(&key.namespace, [(kind, &*key.name)].into_iter(), reason)
    }

    pub(crate) fn accepts_of_row(self, pod: &PodReport, reason: Reason) -> bool {
        let owners = pod.owners.iter().map(|each| (&*each.kind, &*each.name));
        self.accepts(&pod.namespace, owners.chain([("Pod", &*pod.name)]), reason)
    }

    fn reasons_of(self, pod: &PodReport) -> Vec<Reason> {
        let reasons = pod.findings.iter().map(|finding| finding.reason);
        Vec::from_iter(reasons.filter(|&each| self.accepts_of_row(pod, each)))
    }

    /// `names` are the kinds and names of a pod and of the controllers above it.
    fn accepts<'n>(
        self,
        namespace: &str,
        names: impl Iterator<Item = (&'n str, &'n str)> + Clone,
        reason: Reason,
    ) -> bool {
        let mut is_accepted = false;
        for (entry, is_used) in &self.accepted.entries {
            if entry.reasons.contains(&reason)
                && !entry.has_expired(self.now)
                && self.covers(entry, namespace, names.clone())
            {
                is_used.store(true, Relaxed);
                is_accepted = true;
            }
        }
        is_accepted
    }

    /// A warning for each entry that accepted nothing, although every pod that it covers was judged.
    pub(crate) fn unused(self, was_judged: impl Fn(&Pod) -> bool) -> Vec<String> {
        let is_unused = |(entry, is_used): &&(Entry, AtomicBool)| {
            let is_covered = |pod: &Pod| {
                let chain = owners::chain(self.cluster, &pod.meta);
                self.covers(entry, &pod.meta.namespace, names_of(pod, &chain))
            };
            let mut unjudged = self.cluster.all::<Pod>().filter(|pod| !was_judged(pod));
            !is_used.load(Relaxed) && !unjudged.any(is_covered)
        };
        let unused = self.accepted.entries.iter().filter(is_unused);
        Vec::from_iter(unused.map(|(entry, _)| format!("{entry} matches nothing")))
    }

    /// The same, once every workload of that namespace was judged, or of all.
    pub(crate) fn unused_in(self, namespace: Option<&str>) -> Vec<String> {
        let unused = self.accepted.entries.iter().filter(|(entry, is_used)| {
            let named = entry.workload.iter().map(|(kind, name)| (&**kind, &**name));
            !is_used.load(Relaxed) && namespace.is_none_or(|own| self.covers(entry, own, named))
        });
        Vec::from_iter(unused.map(|(entry, _)| format!("{entry} matches nothing")))
    }

    fn covers<'n>(
        self,
        entry: &Entry,
        namespace: &str,
        mut names: impl Iterator<Item = (&'n str, &'n str)>,
    ) -> bool {
        let labels = || {
            Some(
                &self
                    .cluster
                    .object(Kind::Namespace, "", namespace)?
                    .meta()
                    .labels,
            )
        };
        // Labels that were not read must not satisfy `NotIn`.
        let is_selected = (entry.namespace_selector.as_ref()).is_none_or(|selector| {
            selector.is_empty() || labels().is_some_and(|labels| selector.matches(labels))
        });
        is_selected
            && entry.namespace.as_ref().is_none_or(|own| own == namespace)
            && (entry.workload.as_ref()).is_none_or(|(kind, name)| {
                names.any(|each| each.0.eq_ignore_ascii_case(kind) && each.1 == name)
            })
    }
}

fn names_of<'p>(
    pod: &'p Pod,
    chain: &'p [owners::Link],
) -> impl Iterator<Item = (&'p str, &'p str)> + Clone {
    let owners = (chain.iter()).map(|up| (&*up.reference.kind, &*up.reference.name));
    owners.chain([("Pod", &*pod.meta.name)])
}
