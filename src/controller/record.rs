//! The record of one drain of one node.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use foldhash::HashSet;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::events::Told;
use super::feed::Feed;
use super::journal::{Basis, Departure, Span};
use super::row::{Left, Row, has_own_reason, is_unsettled};
use super::status::{self, Setting};
use super::unseen::Unseen;
use super::view::View;
use super::{outcome, stored, stuck};
use crate::api::{
    Drain, DrainReportStatus, Eviction, Fate, Gap, Outcome, Phase, PodReport, Summary, Verdict,
};
use crate::cluster::{Budget, Cluster, Uid};
use crate::forecast::NodeForecast;
use crate::source::watch::Version;

/// An eviction this shortly before the cordon belongs to the drain.
const EARLY_EVICTION: Duration = Duration::from_secs(5);
/// After the end, deletions from before it can still be on their way for this long.
const LINGER: SignedDuration = SignedDuration::from_secs(30);
/// A record is frozen this long after its end, whatever it still waits for.
pub(super) const SETTLE_LIMIT: SignedDuration = SignedDuration::from_hours(1);
/// Pods that tolerate a cordon can come and go without end.
const MOST_DEPARTED_LATECOMERS: usize = 50;

pub(super) struct Record {
    pub(super) drain: Drain,
    /// When the node began to be drained.
    pub(super) began: Span,
    /// The first version at which it no longer was.
    pub(super) until: Version,
    /// Whether what came after its end has been taken out.
    pub(super) is_closed: bool,
    opened: Instant,
    /// By UID.
    pub(super) rows: BTreeMap<String, Row>,
    /// The counts of the rows that are no longer held.
    pub(super) shed: Summary,
    /// The summary of a stored record that had left rows out, until those have been counted.
    pub(super) stored_summary: Option<Summary>,
    pub(super) is_forecast: bool,
    pub(super) flags: BTreeSet<String>,
    forecast_gaps: Vec<Gap>,
    pub(super) unseen: Unseen,
    pub(super) told: Told,
    /// Whether this replica has written it during its present term, and so knows best.
    pub(super) is_written: bool,
    /// The status as last summed up, without its rows.
    pub(super) head: DrainReportStatus,
    pub(super) digest: u64,
}

impl Record {
    pub(super) fn new(drain: Drain, began: Span) -> Self {
        Self {
            drain,
            began,
            until: Version::MAX,
            is_closed: false,
            opened: Instant::now(),
            rows: BTreeMap::new(),
            shed: Summary::default(),
            stored_summary: None,
            is_forecast: false,
            flags: BTreeSet::new(),
            forecast_gaps: Vec::new(),
            unseen: Unseen::default(),
            told: Told::default(),
            is_written: false,
            head: DrainReportStatus::default(),
            digest: 0,
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.drain.ended_at.is_none()
    }

    pub(super) fn end(&mut self, until: Version, node_deleted: bool, now: Timestamp) {
        self.drain.ended_at = Some(Time(now));
        self.drain.node_deleted = node_deleted;
        self.until = until;
    }

    /// Whether nothing more will be learnt about this drain.
    pub(super) fn is_settled(&self, leading: bool, now: Timestamp) -> bool {
        let Some(ended) = &self.drain.ended_at else {
            return false;
        };
        let waits = |row: &Row| {
            is_unsettled(&row.report, self.drain.node_deleted)
                || leading && matches!(row.manifest, Some((_, false)))
        };
        let age = now.duration_since(ended.0);
        age > SETTLE_LIMIT || age > LINGER && !self.rows.values().any(waits)
    }

    /// Whether the mere passing of time can change it.
    pub(super) fn is_waiting(&self, now: Timestamp) -> bool {
        self.head.phase == Phase::Draining
            || self
                .rows
                .values()
                .any(|row| row.is_evicted() && outcome::is_open(row, now))
    }

    /// Whether a pod left during this drain.
    pub(super) fn covers(&self, departure: &Departure) -> bool {
        let early = departure.by_eviction_api()
            && self.opened.saturating_duration_since(departure.seen) < EARLY_EVICTION;
        // The pods of a deleted Node are collected after it has gone.
        let in_time = departure.span.after < self.until || self.drain.node_deleted;
        in_time && (departure.span.by > self.began.after || early)
    }

    /// Adds a pod's row, or replaces its forecast.
    pub(super) fn put_row(
        &mut self,
        report: PodReport,
        basis: Option<Basis>,
        view: &View,
    ) -> &mut Row {
        let row = match self.rows.entry(report.uid.clone()) {
            Entry::Occupied(entry) => {
                let row = entry.into_mut();
                row.revise(report);
                row
            }
            Entry::Vacant(entry) => {
                // A pod from before the cordon can reach us after it.
                let born = view.journal.birth(&Uid::from(&report.uid));
                let latecomer = born.is_some_and(|born| born > self.began.by);
                entry.insert(Row {
                    latecomer,
                    ..Row::new(report)
                })
            }
        };
        row.basis = basis;
        row
    }

    /// Takes the latest forecast for the pods that are still there.
    pub(super) fn refresh(
        &mut self,
        forecast: NodeForecast,
        view: &View,
        leaving: &HashSet<String>,
    ) {
        if !self.rows.values().any(Row::is_evicted) {
            self.flags.clear();
        }
        self.flags.extend(forecast.required_flags);
        self.forecast_gaps = forecast.gaps;
        let is_current = view.feeds().iter().all(Feed::is_current);
        let basis = is_current.then(|| view.journal.basis());
        for fresh in forecast.pods {
            let manifest = view.manifests.get(&Uid::from(&fresh.uid));
            let hangs = fresh
                .findings
                .first()
                .filter(|_| fresh.eviction == Eviction::Hangs)
                .cloned();
            let row = match self.rows.get_mut(&fresh.uid) {
                Some(_) if leaving.contains(fresh.uid.as_str()) => continue,
                Some(row) if row.is_evicted() || row.report.outcome != Outcome::Present => row,
                Some(row) if is_being_evicted(&fresh, &view.cluster) => row,
                _ => self.put_row(fresh, basis, view),
            };
            row.hangs = hangs;
            row.keep_manifest(manifest);
        }
        self.is_forecast = true;
    }

    /// For a pod that has a row.
    pub(super) fn depart(&mut self, departure: &Departure, view: &View, now: Timestamp) {
        let covered = self.covers(departure);
        let Some(row) = self.rows.get_mut(&departure.uid()) else {
            return;
        };
        let left = Left::After(departure.span.after);
        if row.is_evicted() {
            return row.evict(left, now);
        }
        if departure.pod.is_finished() {
            row.finish(&departure.pod);
        }
        if !covered || row.report.fate == Fate::Stays || has_own_reason(departure, view) {
            return row.withdraw();
        }
        row.keep_manifest(departure.manifest.as_ref());
        row.evict(left, now);
        self.drain.last_progress_at = Some(Time(now));
    }

    /// Notes which pods are terminating or gone. Those that were evicted get more than this.
    pub(super) fn follow_pods(
        &mut self,
        cluster: &Cluster,
        leaving: &HashSet<String>,
        now: Timestamp,
    ) {
        let open = self.is_open();
        self.rows.retain(|uid, row| {
            let (pod, outcome) = (row.pod(cluster), row.report.outcome);
            if row.is_evicted() {
                if pod.is_none() && outcome == Outcome::Terminating {
                    self.drain.last_progress_at = Some(Time(now));
                }
            } else if (open || outcome == Outcome::Terminating) && !leaving.contains(uid.as_str()) {
                match pod {
                    Some(pod) if pod.meta.is_deleting() => {
                        row.report.outcome = Outcome::Terminating
                    }
                    Some(_) => {}
                    None if row.latecomer => return false,
                    None if outcome == Outcome::Gone => {}
                    None => {
                        if row.report.eviction.stops_drain() {
                            row.report.eviction = Eviction::Allowed;
                        }
                        row.report.outcome = Outcome::Gone;
                    }
                }
            }
            true
        });
    }

    fn shed_latecomers(&mut self) {
        let departed = self
            .rows
            .values()
            .filter(|row| row.latecomer && row.is_evicted());
        let mut departed: Vec<_> = departed
            .filter(|row| !row.remains())
            .map(|row| &row.report)
            .collect();
        let excess = departed.len().saturating_sub(MOST_DEPARTED_LATECOMERS);
        departed.sort_by_key(|report| (report.verdict(), &report.evicted_at));
        let uids: Vec<_> = departed[..excess]
            .iter()
            .map(|report| report.uid.clone())
            .collect();
        let shed: Vec<_> = uids
            .iter()
            .filter_map(|uid| Some(self.rows.remove(uid)?.report))
            .collect();
        self.shed = status::combine(self.shed, Summary::of(&shed), |a, b| a + b);
    }

    fn reports(&self) -> Vec<PodReport> {
        let mut pods: Vec<_> = self.rows.values().map(|row| row.report.clone()).collect();
        PodReport::sort(&mut pods);
        pods
    }

    /// The status as last summed up.
    pub(super) fn status(&self) -> DrainReportStatus {
        let mut status = DrainReportStatus {
            pods: self.reports(),
            ..self.head.clone()
        };
        status::fit(&mut status);
        status
    }

    pub(super) fn sum_up(&mut self, cluster: &Cluster, stale: &[Gap], now: Timestamp) {
        self.count_omitted();
        self.shed_latecomers();
        let rows = self.rows.values();
        let evicted = rows.clone().filter(|row| row.is_evicted()).count();
        let remaining = rows.clone().filter(|row| row.remains()).count();
        let terminating = rows
            .clone()
            .filter(|row| row.remains() && row.is_evicted())
            .count();
        let phase = match (evicted, remaining) {
            _ if !self.is_open() => Phase::Ended,
            (_, 0) => Phase::Drained,
            (0, _) => Phase::Cordoned,
            _ => Phase::Draining,
        };
        if phase != self.head.phase && self.head.phase != Phase::Preview {
            self.drain.phase_since = Time(now);
        }
        let since = self
            .drain
            .last_progress_at
            .as_ref()
            .filter(|_| phase == Phase::Draining);
        let stuck = since.and_then(|since| stuck::stuck(rows.clone(), cluster, since.0, now));
        let hangs = stuck.is_some() && rows.clone().any(|row| row.remains() && row.hangs.is_some());

        let pods = self.reports();
        let gaps = self
            .forecast_gaps
            .iter()
            .chain(self.unseen.gaps())
            .cloned()
            .collect();
        let gaps = status::with_stale(gaps, stale);
        let verdict = Verdict::of(&pods, &gaps);
        let mut status = DrainReportStatus {
            phase,
            verdict: if hangs {
                verdict.max(Verdict::Blocked)
            } else {
                verdict
            },
            message: message(
                &self.drain,
                phase,
                evicted,
                remaining - terminating,
                terminating,
            ),
            drain: Some(self.drain.clone()),
            stuck,
            summary: status::combine(Summary::of(&pods), self.shed, |a, b| a + b),
            required_flags: self.flags.iter().cloned().collect(),
            gaps,
            pods,
            ..DrainReportStatus::default()
        };
        let nodes = std::slice::from_ref(&self.drain.node);
        let setting = Setting {
            cluster,
            nodes,
            stale,
            previous: &self.head.conditions,
            now,
        };
        status.conditions = status::conditions(&status, &setting);
        status::fit(&mut status);
        self.digest = stored::digest(&status);
        self.head = DrainReportStatus {
            pods: Vec::new(),
            ..status
        };
    }
}

/// The Eviction API charges the budget just before it deletes the pod. A forecast made in between
/// would find the budget spent, by this very pod.
fn is_being_evicted(pod: &PodReport, cluster: &Cluster) -> bool {
    pod.eviction != Eviction::Allowed
        && cluster
            .all_in::<Budget>(&pod.namespace)
            .any(|b| b.status.disrupted_pods.has(&pod.name))
}

fn message(
    drain: &Drain,
    phase: Phase,
    evicted: usize,
    to_evict: usize,
    terminating: usize,
) -> String {
    let node = &drain.node;
    let state = match (phase, &drain.taint) {
        (Phase::Ended, _) if drain.node_deleted => {
            format!("Node {node} was deleted. Evicted: {evicted}.")
        }
        (Phase::Ended, Some(_)) => format!("Node {node} is no longer marked. Evicted: {evicted}."),
        (Phase::Ended, None) => format!("Node {node} was uncordoned. Evicted: {evicted}."),
        (Phase::Drained, _) => format!("Node {node} is drained. Evicted: {evicted}."),
        (Phase::Draining, _) => {
            format!(
                "Node {node} is being drained. Evicted: {evicted}, of which still terminating: {terminating}. Yet to go: {to_evict}."
            )
        }
        (_, Some(_)) => {
            format!("Node {node} is about to be drained, and nothing has been evicted yet.")
        }
        (_, None) => format!(
            "Node {node} is cordoned. A cordon alone evicts nothing: this is what kubectl drain would do."
        ),
    };
    match &drain.taint {
        Some(taint) => format!(
            "{state} The taint {taint} marked it. The forecast is still of kubectl drain, and the \
             tool that set the taint may act otherwise."
        ),
        None => state,
    }
}
