//! Gives each pod that left the forecast of the cluster as it was at that moment.
//!
//! Mostly its row has that already. But a pod can leave before its first forecast, and a watch
//! that lags can bring news from before it left. Putting the pod back into the present would not
//! do: beside its replacement, it looks like a surplus.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::bearing::Bearing;
use super::journal::{Basis, Departure};
use super::record::Record;
use super::records::forecast;
use super::row::Left;
use super::view::View;
use crate::api::{Outcome, PodReport};
use crate::forecast::{NodeForecast, Rules};
use crate::source::watch::Version;

/// Forecasts in one pass. A long pass gathers more changes for the next, which must not feed on them.
const MOST_FOR_SLIGHT_CHANGES: usize = 3;
const MOST_FOR_GRAVE_CHANGES: usize = 16;

/// A pod of a record, and the last version at which it had not begun to leave.
struct Leaver {
    version: Version,
    record: usize,
    uid: String,
}

pub(super) struct Hindsight<'a> {
    pub(super) records: &'a mut [Record],
    pub(super) view: &'a View,
    pub(super) rules: &'a Rules,
    pub(super) now: Timestamp,
}

impl Hindsight<'_> {
    /// `claimed` are the new departures, each with the index of its record.
    pub(super) fn forecast(&mut self, claimed: &[(usize, Departure)]) {
        self.forecast_brief_drains();
        let mut leavers = self.leavers(claimed);
        leavers.retain(|leaver| self.lack(leaver) != Some(Bearing::None));
        leavers.sort_by_key(|leaver| Reverse(leaver.version));
        let mut made = 0;
        while let Some(leaver) = leavers.last() {
            let is_in_reach = leaver.version >= self.view.journal.horizon;
            let is_worth_it = match self.lack(leaver) {
                None => true,
                Some(Bearing::Grave) => is_in_reach && made < MOST_FOR_GRAVE_CHANGES,
                Some(Bearing::Slight) => is_in_reach && made < MOST_FOR_SLIGHT_CHANGES,
                Some(Bearing::None) => false,
            };
            if is_worth_it {
                made += 1;
                // One forecast serves all who left in one wave.
                let past = self.as_of(leaver.version, leaver.record);
                for each in &leavers {
                    self.revise(each, &past, self.view.journal.basis_at(leaver.version));
                }
            }
            self.state_what_lacks(leaver);
            leavers.pop();
        }
    }

    /// Those that have just left, and those that left before a change that has just been seen.
    fn leavers(&self, claimed: &[(usize, Departure)]) -> Vec<Leaver> {
        // A row that another replica froze, and of which this one has no forecast of its own.
        let is_inherited = |leaver: &Leaver| {
            let row = self.records[leaver.record].rows.get(&leaver.uid);
            row.is_some_and(|row| row.is_evicted() && row.basis.is_none())
        };
        let new = claimed.iter().map(|(record, departure)| Leaver {
            version: departure.span.after,
            record: *record,
            uid: departure.uid(),
        });
        let mut leavers = Vec::from_iter(new.filter(|new| !is_inherited(new)));
        let oldest_news = self.view.journal.oldest_news.unwrap_or(Version::MAX);
        for (record, each) in self.records.iter().enumerate() {
            for (uid, row) in &each.rows {
                if let (Some(Left::After(version)), Some(_)) = (row.left, row.basis)
                    && version >= oldest_news
                {
                    let uid = uid.clone();
                    leavers.push(Leaver {
                        version,
                        record,
                        uid,
                    });
                }
            }
        }
        for leaver in &mut leavers {
            // The pods of a deleted Node leave after it, when there is nothing left to forecast.
            let last = self.records[leaver.record].until.saturating_sub(1);
            leaver.version = leaver.version.min(last);
        }
        leavers
    }

    /// A drain that had ended by the time that it was seen has no present to be forecast from.
    fn forecast_brief_drains(&mut self) {
        for index in 0..self.records.len() {
            let record = &self.records[index];
            if record.is_forecast || record.is_open() {
                continue;
            }
            let version = record.began.after;
            let past = self.as_of(version, index);
            let record = &mut self.records[index];
            let Some(past) = past.into_iter().find(|past| past.node == record.drain.node) else {
                continue;
            };
            record.flags.extend(past.required_flags);
            for pod in past.pods {
                if !record.rows.contains_key(&pod.uid) {
                    record.put_row(pod, Some(self.view.journal.basis_at(version)), self.view);
                }
            }
        }
    }

    /// The most that its forecast lacks, if it has one that was made on current data.
    fn lack(&self, leaver: &Leaver) -> Option<Bearing> {
        let row = self.records[leaver.record].rows.get(&leaver.uid)?;
        Some(self.lack_of(row.basis?, &row.report, leaver))
    }

    fn lack_of(&self, basis: Basis, forecast: &PodReport, leaver: &Leaver) -> Bearing {
        let is_drained = |node: &str| {
            self.drained_at(leaver.version, leaver.record)
                .any(|drained| drained == node)
        };
        self.view
            .journal
            .lack(basis, leaver.version, forecast, is_drained)
    }

    /// Takes the pod's forecast from `past`, if that lacks less than the one that it has.
    fn revise(&mut self, leaver: &Leaver, past: &[NodeForecast], basis: Basis) {
        let node = &self.records[leaver.record].drain.node;
        if let Some(past) = past.iter().find(|past| past.node == *node)
            && let Some(pod) = past.pods.iter().find(|pod| pod.uid == leaver.uid)
            // If the journal has lost its departure, no rewinding brings it back.
            && pod.outcome == Outcome::Present
            && self.lack(leaver).is_none_or(|lack| lack > self.lack_of(basis, pod, leaver))
        {
            let record = &mut self.records[leaver.record];
            record.put_row(pod.clone(), Some(basis), self.view);
            record.flags.extend(past.required_flags.iter().cloned());
        }
    }

    fn state_what_lacks(&mut self, leaver: &Leaver) {
        let lack = self.lack(leaver);
        let overflowed = leaver.version < self.view.journal.overflowed_at;
        let record = &mut self.records[leaver.record];
        match (lack, record.rows.get_mut(&leaver.uid)) {
            (Some(Bearing::Grave), Some(row)) => {
                row.basis = None;
                record.unseen.forecast_is_outdated();
            }
            (_, None) => record.unseen.journal_overflowed(),
            (None, _) if overflowed => record.unseen.journal_overflowed(),
            _ => {}
        }
    }

    fn as_of(&self, version: Version, record: usize) -> Vec<NodeForecast> {
        let cluster = self.view.journal.rewind(&self.view.cluster, version);
        let nodes = Vec::from_iter(self.drained_at(version, record).cloned());
        forecast(&cluster, &nodes, self.rules, self.now)
    }

    /// The nodes that were being drained then, and that of `own` in any case.
    fn drained_at(&self, version: Version, own: usize) -> impl Iterator<Item = &String> {
        let records = self.records.iter().enumerate();
        records
            .filter(move |(index, record)| {
                *index == own || (record.began.after..record.until).contains(&version)
            })
            .map(|(_, record)| &record.drain.node)
    }
}
