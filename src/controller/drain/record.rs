//! The record of one drain of one node.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashSet;
use foldhash::fast::FixedState;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::gaps::HistoryGaps;
use super::lifecycle::{Cause, End, Stage};
use super::row::{Forecast, Row};
use super::stuck::{self, Holdup, Traces};
use super::timeline;
use super::unseen::ShortWorkloads;
use crate::api::{Drain, Eviction, Fate, Finding, Gap, Outcome, Phase, PodReport, Reason, Summary};
use crate::assess;
use crate::cluster::{Budget, Cluster, Labels, Node, Uid};
use crate::controller::cache::{ClusterCache, History, NodeUpdate, Span};
use crate::controller::clock::Now;
use crate::controller::containment;
use crate::forecast::{KUBECTL, NodeForecast};
use crate::source::watch::Version;

/// Pods that tolerate a cordon can come and go without end.
const MAX_DEPARTED_LATECOMERS: usize = 50;

/// Tells records apart within one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RecordId(pub(super) u64);

/// The tracker lends a record only for reading, so nothing outside this folder can change one.
pub(crate) struct Record {
    pub(crate) id: RecordId,
    pub(crate) drain: Drain,
    pub(super) stage: Stage,
    /// As last seen. Not known for a Node that was gone before this replica watched.
    pub(super) node: Option<Arc<Node>>,
    /// When the node began to be drained.
    pub(super) began: Span,
    pub(super) noticed_at: Instant,
    /// By the pod's UID.
    pub(super) rows: BTreeMap<String, Row>,
    /// The counts of the rows that are no longer held.
    pub(crate) dropped: Summary,
    /// The summary of a stored record that left rows out, until those have been counted.
    pub(super) stored_summary: Option<Summary>,
    /// The one that the latest forecast was of.
    pub(super) drainer: Option<String>,
    /// What that said of the node itself.
    pub(crate) findings: Vec<Finding>,
    pub(crate) flags: BTreeSet<String>,
    pub(super) history_gaps: HistoryGaps,
    pub(crate) phase: Phase,
    forecast_gaps: Vec<Gap>,
    pub(crate) holdup: Option<Holdup>,
    pub(super) traces: Traces,
    /// Whether Karpenter has gone too far to take the node for another reason.
    pub(super) is_trigger_settled: bool,
    short_workloads: ShortWorkloads,
    /// The pods that an earlier drain of the node evicted, and that have no Ready replacement.
    pub(crate) awaited_from_earlier: Vec<PodReport>,
}

/// What the rest of the controller may read.
impl Record {
    pub(crate) fn is_forecast_alone(&self) -> bool {
        self.stage == Stage::ForecastAlone
    }

    pub(crate) fn is_open(&self) -> bool {
        self.stage.end().is_none()
    }

    /// Until then it has nothing to say.
    pub(crate) fn is_forecast(&self) -> bool {
        self.stage.is_forecast()
    }

    pub(crate) fn pods(&self) -> impl Iterator<Item = &PodReport> + Clone {
        self.rows.values().map(|row| &row.report)
    }

    pub(crate) fn has_pod(&self, uid: &str) -> bool {
        self.rows.contains_key(uid)
    }

    pub(crate) fn workload_uid(&self, pod_uid: &str) -> Option<&Uid> {
        self.rows.get(pod_uid)?.workload_uid.as_ref()
    }

    /// Whether there is more to show for a drain than the cordon.
    pub(crate) fn has_begun(&self) -> bool {
        self.traces.is_deleting() || self.rows.values().any(Row::is_evicted)
    }

    pub(crate) fn may_have_unseen_evictions(&self) -> bool {
        self.history_gaps.may_hide_pods()
    }

    /// The workloads that may be missing a pod because of an eviction that was not seen.
    pub(crate) fn short_workloads(&self) -> impl Iterator<Item = &String> {
        let short = self.short_workloads.awaited();
        short.filter(|_| self.may_have_unseen_evictions())
    }

    /// What the latest forecast, of the pods that are still there, needed and could not read.
    pub(crate) fn gap_in_forecast(&self) -> Option<&Gap> {
        self.forecast_gaps.iter().find(|gap| gap.affects_verdict)
    }

    /// Without a forecast, it is not known that none is left.
    pub(crate) fn has_pods_to_leave(&self) -> bool {
        self.pods().any(PodReport::remains)
            || self.forecast_gaps.iter().any(containment::is_failure)
    }

    /// How many pods still on the node are `Blocked`, or hang.
    pub(crate) fn blocked_pods(&self) -> impl Iterator<Item = &PodReport> {
        let remaining = self.rows.values().filter(|row| row.report.remains());
        let blocked = remaining.filter(|row| row.report.eviction.stops_drain() || row.may_hang());
        blocked.map(|row| &row.report)
    }

    /// A record that was stored without one is of kubectl.
    pub(crate) fn drainer(&self) -> &str {
        self.drainer.as_deref().unwrap_or(KUBECTL)
    }

    /// May repeat a gap.
    pub(crate) fn gaps(&self) -> impl Iterator<Item = &Gap> {
        let of_rows = self.rows.values().flat_map(|row| &row.gaps);
        (self.forecast_gaps.iter().chain(of_rows)).chain(self.history_gaps.iter())
    }

    /// The bare pods whose manifests are held for rescue.
    pub(crate) fn manifests(&self) -> impl Iterator<Item = (&PodReport, &Arc<[u8]>)> {
        (self.rows.values()).filter_map(|row| Some((&row.report, row.manifest.as_ref()?)))
    }

    /// The labels that its Node had, if that was deleted.
    pub(crate) fn deleted_node_labels(&self) -> Option<&Labels> {
        let node = self.node.as_ref().filter(|_| self.drain.node_deleted)?;
        Some(&node.meta.labels)
    }

    /// Whether another drain had begun by the time that this one ended.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        other.began.after < self.until()
    }

    /// For a drain that has ended: whether a pod has yet to go, or to be replaced.
    pub(crate) fn awaits_pods(&self) -> bool {
        self.pods()
            .any(|pod| pod.is_unsettled(self.drain.node_deleted))
    }
}

impl Record {
    pub(super) fn new(id: RecordId, drain: Drain, began: Span, now: Instant) -> Self {
        Self {
            id,
            drain,
            stage: Stage::Noticed,
            node: None,
            began,
            noticed_at: now,
            rows: BTreeMap::new(),
            dropped: Summary::default(),
            stored_summary: None,
            drainer: None,
            findings: Vec::new(),
            flags: BTreeSet::new(),
            history_gaps: HistoryGaps::default(),
            phase: Phase::Preview,
            forecast_gaps: Vec::new(),
            holdup: None,
            traces: Traces::default(),
            is_trigger_settled: false,
            short_workloads: ShortWorkloads::default(),
            awaited_from_earlier: Vec::new(),
        }
    }

    /// Takes what its Node shows now, while that is being drained. Returns whether the time of the
    /// cordon has moved, as it does when the drainer writes to the Node again.
    pub(super) fn follow_node(&mut self, update: &NodeUpdate) -> bool {
        let has_moved = self.drain.cordoned_at != update.cordoned_at;
        self.drain.cordoned_at.clone_from(&update.cordoned_at);
        self.node.clone_from(&update.node);
        if let Some(node) = &update.node {
            self.traces.note_deletion(&node.meta);
        }
        has_moved
    }

    /// Whether time alone can change what is said of the drain as a whole.
    pub(super) fn has_timer(&self) -> bool {
        self.phase == Phase::Draining
            || self.traces.is_all_refused() && self.holdup.is_none()
            || self.phase == Phase::Drained && self.short_workloads.has_suspects()
            || !self.awaited_from_earlier.is_empty()
    }

    /// The first version at which the node was no longer being drained.
    pub(super) fn until(&self) -> Version {
        self.stage.end().map_or(Version::MAX, |end| end.version)
    }

    pub(super) fn end(&mut self, end: End, now: Timestamp) {
        self.stage = self.stage.ended(end);
        self.drain.ended_at.get_or_insert(Time(now));
        self.drain.node_deleted = end.cause != Cause::Uncordoned;
    }

    /// Whether it is of a taint that went again with nothing evicted. A drainer that cannot get a
    /// new node sets and lifts its taint over and over, and that is all one attempt.
    pub(super) fn is_false_start(&self) -> bool {
        self.drain.mark().is_some()
            && !self.is_open()
            && !self.drain.node_deleted
            && !self.has_begun()
    }

    /// For a false start whose taint is back. What left in between is none of its doing.
    pub(super) fn reopen(&mut self, began: Span, cluster: &Cluster, now: Instant) {
        self.stage = self.stage.reopened();
        (self.began, self.noticed_at) = (began, now);
        self.history_gaps.start_again();
        self.drain.ended_at = None;
        self.rows.retain(|_, row| row.pod(cluster).is_some());
    }

    /// A pod's row, which is added if it has none.
    pub(super) fn row_for(&mut self, pod: &PodReport, history: &History) -> &mut Row {
        self.rows.entry(pod.uid.clone()).or_insert_with(|| {
            let mut row = Row::new(pod.clone());
            // By version, since a pod from before the cordon can reach us after it.
            row.is_latecomer = history.birth(&Uid::from(&pod.uid)) > Some(self.began.by);
            row
        })
    }

    /// Takes the latest forecast for the pods that are still there. `deferred` are the UIDs of pods
    /// that have left, and whose departure has yet to be judged.
    pub(super) fn refresh(
        &mut self,
        forecast: NodeForecast,
        cache: &ClusterCache,
        deferred: &HashSet<String>,
        now: Instant,
    ) {
        if !self.rows.values().any(Row::is_evicted) {
            self.flags.clear();
        }
        self.flags.extend(forecast.required_flags);
        (self.drainer, self.findings) = (forecast.drainer, forecast.findings);
        let (cluster, staleness) = (&cache.cluster, cache.staleness());
        let has_seen_all = staleness.outages.is_empty() && !self.is_forecast_alone();
        let checkpoint = has_seen_all.then(|| cache.history.checkpoint());
        for fresh in forecast.pods {
            if deferred.contains(&fresh.uid) && self.has_pod(&fresh.uid) {
                continue;
            }
            let is_frozen = self.rows.get(&fresh.uid).is_some_and(|row| {
                row.is_evicted()
                    || row.report.outcome != Outcome::Present
                    || is_being_evicted(&fresh, cluster)
            });
            let row = self.row_for(&fresh, &cache.history);
            row.note_hang(&fresh, now);
            row.keep_manifest(cache.manifest(&fresh.uid));
            if let Some(pod) = row.pod(cluster) {
                row.note_workload(pod, cluster);
            }
            if !is_frozen {
                let namespace = fresh.namespace.clone();
                let fresh = Forecast::new(fresh, checkpoint, &forecast.gaps, &staleness);
                row.refresh(fresh, || hash_of_budgets(cluster, &namespace), now);
            }
        }
        self.forecast_gaps = forecast.gaps;
    }

    /// Marks the pods that were still on the Node when it was deleted. The pod collector takes
    /// about a minute to remove them.
    pub(super) fn mark_orphans(&mut self) {
        for row in self.rows.values_mut() {
            let pod = &row.report;
            let is_alive = !matches!(pod.fate, Fate::Finished | Fate::Leaving);
            let is_present = pod.outcome == Outcome::Present;
            if is_present && is_alive && row.is_skipped_workload() {
                row.leave_unexpectedly("It went down with its node.");
                row.mark_killed("");
            } else if is_present && row.stays_unprotected() {
                row.report.outcome = Outcome::Gone;
            } else if pod.remains() && is_alive && (!row.is_evicted() || row.may_hang()) {
                row.mark_killed("");
            }
        }
    }

    /// Notes which pods are terminating or gone. Those that were evicted are left to `outcome`.
    pub(super) fn follow_pods(&mut self, cluster: &Cluster, deferred: &HashSet<String>, now: Now) {
        let is_open = self.is_open();
        self.rows.retain(|uid, row| {
            row.unblock_if_steady(now.instant);
            let (pod, outcome) = (row.pod(cluster), row.report.outcome);
            if row.is_evicted() {
                if pod.is_none() && outcome == Outcome::Terminating {
                    self.drain.last_progress_at = Some(Time(now.wall));
                }
            } else if (is_open || outcome == Outcome::Terminating) && !deferred.contains(uid) {
                let report = &mut row.report;
                match pod {
                    Some(pod) if pod.meta.is_deleting() => report.outcome = Outcome::Terminating,
                    Some(_) => {}
                    None if row.is_latecomer => return false,
                    None => {
                        if report.eviction.stops_drain() || report.eviction == Eviction::Forced {
                            report.eviction = Eviction::Allowed;
                        }
                        report.outcome = Outcome::Gone;
                    }
                }
            }
            true
        });
    }

    /// Brings the phase, and whatever else follows from the rows, up to date.
    pub(super) fn summarize(&mut self, cluster: &Cluster, now: Now) {
        self.count_dropped_rows();
        let phase = match self.has_pods_to_leave() {
            _ if !self.is_open() => Phase::Ended,
            false => Phase::Drained,
            true if self.has_begun() => Phase::Draining,
            true => Phase::Cordoned,
        };
        if ![phase, Phase::Preview].contains(&std::mem::replace(&mut self.phase, phase)) {
            self.drain.phase_since = Time(now.wall);
        }
        if phase == Phase::Drained && self.may_have_unseen_evictions() {
            let cordoned_at = self.drain.cordoned_at.as_ref().map(|time| time.0);
            self.short_workloads.update(cluster, cordoned_at, now.wall);
        }
        let pods = self.rows.values().map(|row| &row.report);
        let activity = self.traces.activity(&self.drain, phase, pods, now.wall);
        self.holdup = stuck::holdup(self.rows.values(), cluster, activity, now);
        let first_eviction = self.pods().filter_map(|pod| pod.evicted_at.clone()).min();
        timeline::note_phase(&mut self.drain, phase, first_eviction, now.wall);
        let stall = self.holdup.as_ref().and_then(|it| it.stall.as_ref());
        timeline::note_stall(&mut self.drain, stall, now.wall);

        let may_have_been_killed = |pod: &PodReport| {
            pod.was_evicted()
                && pod.eviction != Eviction::Allowed
                && !pod.has_finding(Reason::ForcedOut)
                && !pod.has_finding(Reason::KilledWithNode)
        };
        if self.drain.node_deleted && self.pods().any(may_have_been_killed) {
            self.history_gaps.note_possible_kills();
        }
    }

    /// Lets go of the most harmless latecomers beyond the limit, and keeps counting those and the
    /// pods that a stored record had left out.
    fn count_dropped_rows(&mut self) {
        if let Some(stored) = self.stored_summary.take() {
            self.dropped = stored.minus(Summary::of(&Vec::from_iter(self.pods().cloned())));
        }
        let latecomers = self.rows.values().filter(|row| row.is_latecomer);
        let mut departed: Vec<_> = (latecomers.map(|row| &row.report))
            .filter(|pod| pod.evicted_at.is_some() && !pod.remains())
            .collect();
        departed.sort_by_key(|pod| (assess::row::verdict(pod), &pod.evicted_at));
        departed.truncate(departed.len().saturating_sub(MAX_DEPARTED_LATECOMERS));
        let excess = Vec::from_iter(departed.into_iter().cloned());
        for pod in &excess {
            self.rows.remove(&pod.uid);
        }
        self.dropped = self.dropped.plus(Summary::of(&excess));
    }
}

/// The Eviction API charges the budget just before it deletes the pod. A forecast made in between
/// would find the budget spent, by this very pod.
fn is_being_evicted(pod: &PodReport, cluster: &Cluster) -> bool {
    let mut budgets = cluster.all_in::<Budget>(&pod.namespace);
    pod.eviction != Eviction::Allowed && budgets.any(|b| b.status.disrupted_pods.has(&pod.name))
}

fn hash_of_budgets(cluster: &Cluster, namespace: &str) -> u64 {
    let budgets = cluster.all_in::<Budget>(namespace);
    FixedState::default().hash_one(Vec::from_iter(budgets.map(|b| (&b.meta.uid, &b.spec))))
}
