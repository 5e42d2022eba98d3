//! Gives each pod that left the forecast of the cluster as it was at that moment.
//!
//! Mostly its row has that already. But a pod can leave before its first forecast, and a watch
//! that lags can bring news from before it left. Putting the pod back into the present would not
//! do: beside its replacement, it looks like a surplus.

use jiff::Timestamp;

use super::journal::Departure;
use super::record::Record;
use super::records::forecast;
use super::row::Left;
use super::view::View;
use crate::forecast::{NodeForecast, Rules};
use crate::source::watch::Version;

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
        let mut leavers = self.leavers(claimed);
        self.forecast_brief_drains();
        leavers.retain(|leaver| !self.is_forecast(leaver));
        leavers.sort_by_key(|leaver| leaver.version);
        for (position, leaver) in leavers.iter().enumerate() {
            if self.is_forecast(leaver) {
                continue;
            }
            // One forecast serves all who left in one wave. Any other gets its own in turn.
            let past = self.as_of(leaver.version, leaver.record);
            for later in &leavers[position..] {
                self.revise(later, &past, leaver.version);
            }
            if !self.is_forecast(leaver) {
                self.give_up_on(leaver);
            }
        }
    }

    /// Those that have just left, and those that left before a change that has just been seen.
    fn leavers(&self, claimed: &[(usize, Departure)]) -> Vec<Leaver> {
        let is_frozen = |record: usize, uid: &str| {
            let row = self.records[record].rows.get(uid);
            row.is_some_and(|row| row.is_evicted())
        };
        let new = claimed.iter().map(|(record, departure)| Leaver {
            version: departure.span.after,
            record: *record,
            uid: departure.uid(),
        });
        let mut leavers = Vec::from_iter(new.filter(|new| !is_frozen(new.record, &new.uid)));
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

    fn is_forecast(&self, leaver: &Leaver) -> bool {
        let row = self.records[leaver.record].rows.get(&leaver.uid);
        row.is_some_and(|row| {
            let drained = self.drained_at(leaver.version, leaver.record);
            row.basis.is_some_and(|basis| {
                !self
                    .view
                    .journal
                    .outdates(basis, leaver.version, &row.report, &drained)
            })
        })
    }

    fn revise(&mut self, leaver: &Leaver, past: &[NodeForecast], version: Version) {
        let node = &self.records[leaver.record].drain.node;
        if let Some(past) = past.iter().find(|past| past.node == *node)
            && let Some(pod) = past.pods.iter().find(|pod| pod.uid == leaver.uid)
            && !self.is_forecast(leaver)
        {
            let record = &mut self.records[leaver.record];
            record.put_row(
                pod.clone(),
                Some(self.view.journal.basis_at(version)),
                self.view,
            );
            record.flags.extend(past.required_flags.iter().cloned());
        }
    }

    /// For a pod that the journal no longer reaches back to.
    fn give_up_on(&mut self, leaver: &Leaver) {
        let overflowed = leaver.version < self.view.journal.overflowed_at;
        let record = &mut self.records[leaver.record];
        match record.rows.get_mut(&leaver.uid).map(|row| row.basis.take()) {
            Some(Some(_)) => record.unseen.heard_too_late(),
            // Its row was stored by a replica that did see it.
            Some(None) if !overflowed => {}
            _ => record.unseen.journal_overflowed(),
        }
    }

    fn as_of(&self, version: Version, record: usize) -> Vec<NodeForecast> {
        let cluster = self.view.journal.rewind(&self.view.cluster, version);
        forecast(
            &cluster,
            &self.drained_at(version, record),
            self.rules,
            self.now,
        )
    }

    /// The nodes that were being drained then, and that of `own` in any case.
    fn drained_at(&self, version: Version, own: usize) -> Vec<String> {
        let records = self.records.iter().enumerate();
        let records = records.filter(|(index, record)| {
            *index == own || (record.began.after..record.until).contains(&version)
        });
        let mut nodes = Vec::from_iter(records.map(|(_, record)| record.drain.node.clone()));
        nodes.sort();
        nodes.dedup();
        nodes
    }
}
