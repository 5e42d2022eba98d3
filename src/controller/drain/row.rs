//! One pod in a record: its forecast, which is frozen when it leaves, and how it left.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::api::{Confidence, Eviction, Fate, Finding, Gap, Outcome, PodReport, Reason, Verdict};
use crate::assess;
use crate::cluster::{Cluster, Pod, Uid};
use crate::controller::cache::{Checkpoint, Staleness};
use crate::forecast::owners;
use crate::source::watch::Version;

/// How long a budget must stay open before its pod is no longer `Blocked`. A crash-looping pod is
/// Ready for a moment at each restart, and a drain that retries every 5 s would have had two tries.
const STEADILY_OPEN: Duration = Duration::from_secs(10);
/// How long a finalizer's controller gets to remove it, once the pod has stopped.
const FINALIZER_PATIENCE: Duration = Duration::from_secs(5);

/// A forecast for one pod, and what it was made from.
pub(super) struct Forecast {
    report: PodReport,
    checkpoint: Option<Checkpoint>,
    gaps: Vec<Gap>,
}

impl Forecast {
    /// `gaps` are those of the pod's node.
    pub(super) fn new(
        report: PodReport,
        checkpoint: Option<Checkpoint>,
        gaps: &[Gap],
        staleness: &Staleness,
    ) -> Self {
        let lasting = gaps.iter().filter(|gap| staleness.is_lasting(gap));
        Self {
            gaps: needed_gaps(&report, lasting),
            report,
            checkpoint,
        }
    }
}

/// The gaps of a node's forecast, if this pod is one that needed what is missing.
pub(super) fn needed_gaps<'a>(pod: &PodReport, gaps: impl Iterator<Item = &'a Gap>) -> Vec<Gap> {
    let needs = pod.has_finding(Reason::DataMissing) || pod.has_finding(Reason::OwnerNotCollected);
    gaps.filter(|_| needs).cloned().collect()
}

pub(super) struct Row {
    pub(super) report: PodReport,
    /// What its forecast saw, unless that was stale or is not known.
    pub(super) checkpoint: Option<Checkpoint>,
    /// The unreadable kinds that its forecast needed. They still count once the pod has gone.
    pub(super) gaps: Vec<Gap>,
    /// Whether it came to the node after the drain began.
    pub(super) is_latecomer: bool,
    pub(super) left: Option<Left>,
    /// Whether it was serving until it left.
    pub(super) was_ready: bool,
    /// When it was seen to be gone.
    pub(super) gone_at: Option<Timestamp>,
    /// Since when its replacement has been Ready.
    pub(super) ready_since: Option<Timestamp>,
    /// The UID of its top controller, unless it was only read from a stored record.
    pub(super) workload_uid: Option<Uid>,
    /// Its manifest, when rescue is on.
    pub(super) manifest: Option<Arc<[u8]>>,
    /// Why the latest forecast says that it will stay Terminating, and since when.
    hang: Option<(Finding, Instant)>,
    /// While it is `Blocked`, a hash that changes when a budget of its namespace is edited.
    budgets: Option<u64>,
    /// A better forecast than `Blocked`, which has yet to last, and when it first came.
    unblocked: Option<(Box<Forecast>, Instant)>,
}

/// When a pod left. Its replacement is made after that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Left {
    /// Before this replica watched, and no earlier than this.
    Unseen(Timestamp),
    After(Version),
}

impl Row {
    pub(super) fn new(report: PodReport) -> Self {
        Self {
            report,
            checkpoint: None,
            gaps: Vec::new(),
            is_latecomer: false,
            left: None,
            was_ready: false,
            gone_at: None,
            ready_since: None,
            workload_uid: None,
            manifest: None,
            hang: None,
            budgets: None,
            unblocked: None,
        }
    }

    pub(super) fn is_evicted(&self) -> bool {
        self.report.evicted_at.is_some()
    }

    /// The pod, while it is there. The object of a pod that was killed can stay for ever, and does
    /// not count.
    pub(super) fn pod<'a>(&self, cluster: &'a Cluster) -> Option<&'a Pod> {
        let pod = cluster.get::<Pod>(&self.report.namespace, &self.report.name)?;
        let is_dead = self.is_evicted() && pod.was_killed() && !pod.meta.is_deleting();
        (pod.meta.uid == self.report.uid && !is_dead).then_some(pod)
    }

    /// Takes a forecast, and keeps what has really happened.
    pub(super) fn revise(&mut self, forecast: Forecast) {
        (self.checkpoint, self.gaps) = (forecast.checkpoint, forecast.gaps);
        self.unblocked = None;
        self.revise_report(forecast.report);
    }

    pub(super) fn revise_report(&mut self, mut forecast: PodReport) {
        let old = &self.report;
        // A forecast that it is skipped says nothing of a pod that has left.
        if self.has_job_result() || self.is_evicted() && forecast.eviction == Eviction::Skipped {
            return;
        }
        if old.has_finding(Reason::ForcedOut) {
            forecast.eviction = Eviction::Forced;
        }
        forecast.rescue_secret = old.rescue_secret.clone();
        if self.is_evicted() {
            (forecast.outcome, forecast.observed_fate) = (old.outcome, old.observed_fate);
            forecast.evicted_at = old.evicted_at.clone();
            forecast.replacement = old.replacement.clone();
            // That no replacement would come was taken from the forecast that is now withdrawn.
            if old.fate == Fate::Lost && forecast.fate != Fate::Lost && old.outcome == Outcome::Gone
            {
                (forecast.outcome, forecast.observed_fate) = (Outcome::AwaitingReplacement, None);
            }
        }
        for finding in old.findings.iter().filter(|each| each.reason.is_observed()) {
            set_finding(&mut forecast, finding.clone());
        }
        // Keeping the old allocation lets this pass's memory go back to the system.
        if self.report != forecast {
            self.report = forecast;
        }
    }

    pub(super) fn has_job_result(&self) -> bool {
        let is_final = matches!(self.report.observed_fate, Some(Fate::Lost | Fate::Finished));
        is_final && self.report.job().is_some()
    }

    /// Takes the latest forecast for a pod that is still there, unless it is `Blocked` and only the
    /// readiness of other pods has changed. `budgets` hashes the budgets of its namespace.
    pub(super) fn refresh(&mut self, forecast: Forecast, budgets: impl Fn() -> u64, now: Instant) {
        let fresh = &forecast.report;
        let is_better =
            fresh.outcome == Outcome::Present && assess::row::verdict(fresh) < Verdict::Blocked;
        if is_better && self.budgets.is_some_and(|known| known == budgets()) {
            let since = self.unblocked.take().map_or(now, |(_, since)| since);
            self.unblocked = Some((Box::new(forecast), since));
        } else {
            self.budgets = (fresh.eviction == Eviction::Blocked).then(budgets);
            self.revise(forecast);
        }
    }

    pub(super) fn is_unblocking(&self) -> bool {
        self.unblocked.is_some()
    }

    /// Takes the forecast that `refresh` held back, if it has lasted.
    pub(super) fn unblock_if_steady(&mut self, now: Instant) {
        if (self.unblocked.as_ref()).is_some_and(|(_, since)| now - *since >= STEADILY_OPEN) {
            self.unblock();
        }
    }

    pub(super) fn unblock(&mut self) {
        if let Some((forecast, _)) = self.unblocked.take() {
            self.budgets = None;
            self.revise(*forecast);
        }
    }

    /// Notes whether the latest forecast says that it hangs, even where its own is frozen.
    pub(super) fn note_hang(&mut self, latest: &PodReport, now: Instant) {
        let is_cause =
            |each: &&Finding| matches!(each.reason, Reason::KubeletDown | Reason::HeldByFinalizer);
        let cause = latest.findings.iter().find(is_cause);
        let since = self.hang.take().map_or(now, |(_, since)| since);
        self.hang = cause.map(|finding| (finding.clone(), since));
    }

    pub(super) fn may_hang(&self) -> bool {
        self.hang.is_some() && self.report.remains()
    }

    /// Why it will stay Terminating, once that is plain.
    pub(super) fn hang(&self, now: Instant) -> Option<&Finding> {
        let (finding, since) = self.hang.as_ref().filter(|_| self.report.remains())?;
        (finding.reason == Reason::KubeletDown || now - *since >= FINALIZER_PATIENCE)
            .then_some(finding)
    }

    pub(super) fn note_workload(&mut self, pod: &Pod, cluster: &Cluster) {
        let top = owners::chain(cluster, &pod.meta).pop();
        self.workload_uid = top.map(|link| link.reference.uid.clone());
    }

    /// Whether the drainer leaves it running, although it does not belong to its node.
    pub(super) fn is_skipped_workload(&self) -> bool {
        self.report.eviction == Eviction::Skipped && self.report.has_finding(Reason::DrainerSkips)
    }

    /// Whether nothing is to replace it elsewhere, and nothing holds its eviction back. A DaemonSet's
    /// pod that its budget protects is followed like any other, since it may be forced out.
    pub(super) fn stays_unprotected(&self) -> bool {
        self.report.fate == Fate::Stays
            && matches!(self.report.eviction, Eviction::Skipped | Eviction::Allowed)
    }

    /// For a pod that goes although no forecast had it leave. If it has a controller, what follows
    /// remains to be seen. `how` is a sentence on its going.
    pub(super) fn leave_unexpectedly(&mut self, how: &str) {
        let report = &mut self.report;
        if report.fate != Fate::Stays {
            return;
        }
        if report.owners.is_empty() {
            report.fate = Fate::Lost;
            let message = format!("{how} It has no controller, so nothing recreates it.");
            set_finding(report, Finding::of(Reason::BarePod, message));
        } else {
            (report.fate, report.confidence) = (Fate::Moves, Confidence::Likely);
        }
    }

    pub(super) fn mark_forced(&mut self, finding: Finding) {
        self.report.eviction = Eviction::Forced;
        set_finding(&mut self.report, finding);
    }

    pub(super) fn keep_manifest(&mut self, manifest: Option<&Arc<[u8]>>) {
        self.manifest = manifest.cloned().or(self.manifest.take());
    }

    pub(super) fn evict(&mut self, left: Left, now: Timestamp) {
        (self.left, self.unblocked) = (Some(left), None);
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
            let is_of_departure =
                |it: Reason| matches!(it, Reason::ReplacementStranded | Reason::ForcedOut);
            report
                .findings
                .retain(|finding| !is_of_departure(finding.reason));
            (self.left, self.gone_at, self.ready_since) = (None, None, None);
        }
    }

    /// `disruption` is the reason of its DisruptionTarget condition, if it has one yet.
    pub(super) fn mark_killed(&mut self, disruption: &str) {
        let cause = match disruption {
            "TerminationByKubelet" => "Its kubelet stopped it, as the node shut down or ran short",
            "DeletionByTaintManager" => "A NoExecute taint on its node deleted it",
            _ => "Its Node was deleted while the pod was still on it",
        };
        let finding = Finding::new(
            Reason::KilledWithNode,
            format!("{cause}, so it was not evicted and no budget was asked."),
            "Drain a node, and wait for SafeToPowerOff, before it is shut down or deleted.",
        );
        set_finding(&mut self.report, finding);
        if self.is_evicted() && self.report.eviction == Eviction::Blocked {
            self.report.eviction = Eviction::Forced;
        }
    }

    pub(super) fn unmark_killed(&mut self) {
        (self.report.findings).retain(|finding| finding.reason != Reason::KilledWithNode);
    }

    /// For a pod that left for its own reasons, which is no loss.
    pub(super) fn withdraw(&mut self) {
        self.report.outcome = Outcome::Terminating;
        if !matches!(self.report.fate, Fate::Stays | Fate::Finished) {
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
        (self.gaps, self.unblocked) = (Vec::new(), None);
    }
}

/// Adds a finding, in place of any with the same reason.
pub(super) fn set_finding(pod: &mut PodReport, finding: Finding) {
    pod.findings.retain(|other| other.reason != finding.reason);
    pod.findings.push(finding);
    pod.findings.sort();
}
