//! One pod in a record: its forecast, frozen when it leaves, and how it left.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::journal::{Basis, Departure};
use super::view::View;
use crate::api::{Confidence, Eviction, Fate, Finding, Outcome, PodReport, Reason};
use crate::cluster::{Cluster, Kind, Object, Pod};
use crate::forecast::owners;
use crate::source::watch::Version;

pub(super) struct Row {
    pub(super) report: PodReport,
    /// Whether it came to the node after the drain began.
    pub(super) latecomer: bool,
    /// What its forecast was made from, unless that was stale or is not known.
    pub(super) basis: Option<Basis>,
    /// A replacement is born after this.
    pub(super) left: Option<Left>,
    /// When its object was seen to be gone.
    pub(super) gone_at: Option<Timestamp>,
    /// While it is Terminating, why the latest forecast says that it will stay so.
    pub(super) hangs: Option<Finding>,
    /// Its manifest, when rescue is on, and whether a Secret holds that yet.
    pub(super) manifest: Option<(Arc<[u8]>, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Left {
    /// Before this replica watched, and no earlier than this.
    Unseen(Timestamp),
    After(Version),
}

pub(super) fn is_lost(pod: &PodReport) -> bool {
    pod.evicted_at.is_some() && pod.observed_fate.unwrap_or(pod.fate) == Fate::Lost
}

/// Whether the outcome may yet change after the drain has ended.
pub(super) fn is_unsettled(pod: &PodReport, node_deleted: bool) -> bool {
    match pod.outcome {
        Outcome::Present => node_deleted && pod.eviction != Eviction::Skipped,
        Outcome::Terminating | Outcome::AwaitingReplacement => pod.evicted_at.is_some(),
        Outcome::Replaced | Outcome::Gone => false,
    }
}

impl Row {
    pub(super) fn new(report: PodReport) -> Self {
        Self {
            report,
            latecomer: false,
            basis: None,
            left: None,
            gone_at: None,
            hangs: None,
            manifest: None,
        }
    }

    /// Replaces the forecast, and keeps what has really happened.
    pub(super) fn revise(&mut self, mut forecast: PodReport) {
        let old = &self.report;
        forecast.rescue_secret = old.rescue_secret.clone();
        if self.is_evicted() {
            (forecast.outcome, forecast.observed_fate) = (old.outcome, old.observed_fate);
            forecast.evicted_at = old.evicted_at.clone();
            forecast.replacement = old.replacement.clone();
        }
        // A row that lives on in its old memory does not pin this pass's scratch pages.
        if self.report != forecast {
            self.report = forecast;
        }
    }

    pub(super) fn is_evicted(&self) -> bool {
        self.report.evicted_at.is_some()
    }

    /// Whether the drain is not over until this pod has gone.
    pub(super) fn remains(&self) -> bool {
        self.report.eviction != Eviction::Skipped
            && matches!(self.report.outcome, Outcome::Present | Outcome::Terminating)
    }

    pub(super) fn pod<'a>(&self, cluster: &'a Cluster) -> Option<&'a Pod> {
        let pod = cluster.get::<Pod>(&self.report.namespace, &self.report.name)?;
        (pod.meta.uid == self.report.uid).then_some(pod)
    }

    pub(super) fn keep_manifest(&mut self, manifest: Option<&Arc<[u8]>>) {
        if let Some(manifest) = manifest
            && self
                .manifest
                .as_ref()
                .is_none_or(|(known, _)| known != manifest)
        {
            let saved_earlier = self.manifest.is_none() && self.report.rescue_secret.is_some();
            self.manifest = Some((manifest.clone(), saved_earlier));
        }
    }

    pub(super) fn evict(&mut self, left: Left, now: Timestamp) {
        self.left = Some(left);
        if !self.is_evicted() {
            self.report.evicted_at = Some(Time(now));
            self.report.outcome = Outcome::Terminating;
        }
    }

    /// For a pod that turns out to have left after the drain's end.
    pub(super) fn unevict(&mut self) {
        let report = &mut self.report;
        if report.evicted_at.take().is_some() {
            report.outcome = Outcome::Present;
            (report.replacement, report.observed_fate) = (None, None);
            (self.left, self.gone_at) = (None, None);
        }
    }

    /// For a pod that left for its own reasons, which is no loss.
    pub(super) fn withdraw(&mut self) {
        let report = &mut self.report;
        report.outcome = Outcome::Terminating;
        if !matches!(report.fate, Fate::Stays | Fate::Finished) {
            let message = "It was deleted for a reason of its own, not by the drain.";
            let finding = Finding::new(Reason::AlreadyTerminating, message, "Nothing to do.");
            self.settle_as(Fate::Leaving, finding);
        }
    }

    /// For a pod that finished after its last forecast.
    pub(super) fn finish(&mut self, pod: &Pod) {
        if self.report.fate != Fate::Finished && !pod.is_static() {
            let message = "It had finished before it was deleted.";
            self.report.status = pod.state.column.to_string();
            let finding = Finding::new(Reason::AlreadyFinished, message, "Nothing to do.");
            self.settle_as(Fate::Finished, finding);
        }
    }

    fn settle_as(&mut self, fate: Fate, finding: Finding) {
        let report = &mut self.report;
        (report.eviction, report.fate) = (Eviction::Allowed, fate);
        (report.confidence, report.findings) = (Confidence::Certain, vec![finding]);
    }
}

/// Whether something other than a drain explains a deletion. `kubectl drain --disable-eviction`
/// leaves no mark on a pod, so a deletion that nothing explains counts as an eviction.
pub(super) fn has_own_reason(departure: &Departure, view: &View) -> bool {
    if departure.by_eviction_api() {
        return false;
    }
    let meta = &departure.pod.meta;
    let namespace = view.cluster.object(Kind::Namespace, "", &meta.namespace);
    let dismissed = |link: &owners::Link| match link.object() {
        Some(Object::Job(job)) if job.has_ended() || job.spec.suspend => true,
        Some(owner) => {
            let shrank = |earlier| replicas(earlier) > replicas(owner);
            owner.meta().is_deleting() || view.journal.history(&owner.meta().uid).any(shrank)
        }
        None => link.is_dangling(),
    };
    departure.pod.is_finished()
        || departure.disruption == "PreemptionByScheduler"
        || namespace.is_some_and(|namespace| namespace.meta().is_deleting())
        || owners::chain(&view.cluster, meta).iter().any(dismissed)
}

fn replicas(owner: &Object) -> Option<i32> {
    match owner {
        Object::ReplicaSet(set) | Object::ReplicationController(set) => Some(set.replicas()),
        Object::StatefulSet(set) => Some(set.replicas()),
        _ => None,
    }
}
