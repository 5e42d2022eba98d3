//! Gives each pod that left the forecast of the cluster as it was at that moment.
//!
//! Mostly its row has that already. But a pod can leave before its first forecast, and a watch
//! that lags can bring a change from before it left. Putting the pod back into the present would
//! not do: beside its replacement, it looks like a surplus.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::impact::Impact;
use super::lifecycle::Stage;
use super::record::Record;
use super::row::{Forecast, Left};
use crate::api::{Outcome, PodReport};
use crate::assess::Remedies;
use crate::cluster::Cluster;
use crate::controller::cache::{Checkpoint, ClusterCache, Departure};
use crate::controller::containment;
use crate::forecast::{Disruption, Forecaster, NodeForecast, Request, Rules};
use crate::source::watch::Version;

/// Limits on the forecasts of one pass. More changes arrive during a long pass, so without a limit
/// each pass could be longer than the last.
const MAX_FOR_MINOR_CHANGES: usize = 3;
const MAX_FOR_MAJOR_CHANGES: usize = 16;

pub(super) fn forecast_nodes(
    cluster: &Cluster,
    nodes: &[String],
    rules: &Rules,
    now: Timestamp,
) -> Vec<NodeForecast> {
    if nodes.is_empty() {
        return Vec::new();
    }
    containment::forecasts_or_gap(nodes, || {
        let snapshot = cluster.snapshot();
        let request = Request::new(nodes, Disruption::default());
        let mut forecasts = Forecaster::new(&snapshot, rules, now).forecast(&request);
        Remedies::advise_reports((&snapshot, rules, now), request.disruption, &mut forecasts);
        forecasts
    })
}

/// A pod of a record, and the last version at which it had not begun to leave.
struct Leaver {
    version: Version,
    record: usize,
    uid: String,
}

pub(super) struct Reforecast<'a> {
    pub(super) records: &'a mut [Record],
    pub(super) cache: &'a ClusterCache,
    pub(super) rules: &'a Rules,
    pub(super) now: Timestamp,
}

impl Reforecast<'_> {
    /// `claimed` are the new departures, each with the index of its record.
    pub(super) fn run(mut self, claimed: &[(usize, Departure)]) {
        self.forecast_brief_drains();
        let mut leavers = self.leavers(claimed);
        leavers.retain(|leaver| self.missed(leaver) != Some(Impact::None));
        leavers.sort_by_key(|leaver| Reverse(leaver.version));
        let mut made = 0;
        while let Some(leaver) = leavers.last() {
            let is_in_reach = self.cache.history.reaches(leaver.version);
            let is_worth_it = match self.missed(leaver) {
                None => true,
                Some(Impact::Major) => is_in_reach && made < MAX_FOR_MAJOR_CHANGES,
                Some(Impact::Minor) => is_in_reach && made < MAX_FOR_MINOR_CHANGES,
                Some(Impact::None) => false,
            };
            if is_worth_it {
                made += 1;
                // One forecast serves all who left in one wave.
                let past = self.forecast_at(leaver.version, leaver.record);
                for each in &leavers {
                    self.revise(each, &past, leaver.version);
                }
            }
            self.note_gap_if_stale(leaver);
            leavers.pop();
        }
    }

    /// Those that have just left, and those that left after a change that has only just arrived.
    fn leavers(&self, claimed: &[(usize, Departure)]) -> Vec<Leaver> {
        let leaver = |record: usize, uid: String, version: Version| Leaver {
            // The pods of a deleted Node leave after it, when there is nothing left to forecast.
            version: version.min(self.records[record].until().saturating_sub(1)),
            record,
            uid,
        };
        // Another replica froze it, and this one has no forecast of its own to compare.
        let is_inherited = |leaver: &Leaver| {
            let row = self.records[leaver.record].rows.get(&leaver.uid);
            row.is_some_and(|row| row.is_evicted() && row.checkpoint.is_none())
        };
        let mut leavers: Vec<_> = (claimed.iter())
            .map(|(record, departure)| leaver(*record, departure.uid(), departure.last_intact))
            .filter(|new| !is_inherited(new))
            .collect();
        let oldest_unread = self.cache.history.oldest_unread().unwrap_or(Version::MAX);
        for (index, record) in self.records.iter().enumerate() {
            for (uid, row) in &record.rows {
                if let (Some(Left::After(version)), Some(_)) = (row.left, row.checkpoint)
                    && version >= oldest_unread
                {
                    leavers.push(leaver(index, uid.clone(), version));
                }
            }
        }
        leavers
    }

    fn forecast_brief_drains(&mut self) {
        for index in 0..self.records.len() {
            if !matches!(self.records[index].stage, Stage::Brief(_)) {
                continue;
            }
            let version = self.records[index].began.after;
            let past = self.forecast_at(version, index);
            let name = &self.records[index].drain.node;
            let Some(node) = past.iter().find(|past| past.node == *name) else {
                continue;
            };
            for pod in &node.pods {
                if !self.records[index].has_pod(&pod.uid) {
                    self.put_row(index, pod, node, version);
                }
            }
        }
    }

    /// The most that its forecast has missed, if it has one that was made on current data.
    fn missed(&self, leaver: &Leaver) -> Option<Impact> {
        let row = self.records[leaver.record].rows.get(&leaver.uid)?;
        Some(self.missed_by(row.checkpoint?, &row.report, leaver))
    }

    fn missed_by(&self, checkpoint: Checkpoint, row: &PodReport, leaver: &Leaver) -> Impact {
        let draining = Vec::from_iter(self.draining_at(leaver.version, leaver.record));
        let is_draining = |node: &str| draining.iter().any(|each| *each == node);
        let differences = self.cache.history.differences(checkpoint, leaver.version);
        let impacts = differences.map(|difference| Impact::of(&difference, row, is_draining));
        impacts.max().unwrap_or(Impact::None)
    }

    /// Takes the pod's forecast from `past`, made as of `version`, if that has missed less.
    fn revise(&mut self, leaver: &Leaver, past: &[NodeForecast], version: Version) {
        let name = &self.records[leaver.record].drain.node;
        let checkpoint = self.cache.history.checkpoint_at(version);
        if let Some(node) = past.iter().find(|past| past.node == *name)
            && let Some(pod) = node.pods.iter().find(|pod| pod.uid == leaver.uid)
            // If the history has lost its departure, no rewinding brings it back.
            && pod.outcome == Outcome::Present
            && (self.missed(leaver))
                .is_none_or(|known| known > self.missed_by(checkpoint, pod, leaver))
        {
            self.put_row(leaver.record, pod, node, version);
        }
    }

    fn put_row(&mut self, record: usize, pod: &PodReport, node: &NodeForecast, version: Version) {
        let (record, history) = (&mut self.records[record], &self.cache.history);
        let checkpoint = Some(history.checkpoint_at(version));
        let forecast = Forecast::new(pod.clone(), checkpoint, &node.gaps, &self.cache.staleness());
        record.row_for(pod, history).revise(forecast);
        // A forecast from just before the taint is of kubectl, whose flags no longer apply.
        if record.drainer.is_none() || record.drainer == node.drainer {
            record.drainer.clone_from(&node.drainer);
            record.flags.extend(node.required_flags.iter().cloned());
        }
    }

    fn note_gap_if_stale(&mut self, leaver: &Leaver) {
        let missed = self.missed(leaver);
        let has_overflowed = self.cache.history.overflowed_after(leaver.version);
        let record = &mut self.records[leaver.record];
        match (missed, record.rows.get_mut(&leaver.uid)) {
            (Some(Impact::Major), Some(row)) => {
                row.checkpoint = None;
                record.history_gaps.note_outdated_forecast();
            }
            (_, None) => record.history_gaps.note_overflow(),
            (None, _) if has_overflowed => record.history_gaps.note_overflow(),
            _ => {}
        }
    }

    fn forecast_at(&self, version: Version, record: usize) -> Vec<NodeForecast> {
        let cluster = self.cache.history.rewind(&self.cache.cluster, version);
        let nodes = Vec::from_iter(self.draining_at(version, record).cloned());
        forecast_nodes(&cluster, &nodes, self.rules, self.now)
    }

    /// The nodes that were being drained then, and that of the record `own` in any case.
    fn draining_at(&self, version: Version, own: usize) -> impl Iterator<Item = &String> {
        let was_open =
            move |record: &Record| (record.began.after..record.until()).contains(&version);
        (self.records.iter().enumerate())
            .filter(move |(index, record)| *index == own || was_open(record))
            .map(|(_, record)| &record.drain.node)
    }
}
