//! The DrainReports that the API server holds, from its watch and from its answers to our writes.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::health::WatchHealth;
use super::stored::StoredReport;
use crate::api::{Drain, DrainReportStatus};
use crate::source::watch::{Event, Version};

pub(crate) struct ReportCache {
    pub(crate) health: WatchHealth,
    by_name: BTreeMap<String, StoredReport>,
    /// Recent deletions, so that the late answer to a write does not bring a report back.
    tombstones: BTreeMap<String, Version>,
}

impl ReportCache {
    pub(crate) fn new() -> Self {
        Self {
            health: WatchHealth::new("DrainReport", "drainreports"),
            by_name: BTreeMap::new(),
            tombstones: BTreeMap::new(),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&StoredReport> {
        self.by_name.get(name)
    }

    /// The report with that name, if it is the record of that drain.
    pub(crate) fn record(&self, name: &str, drain: &Drain) -> Option<&StoredReport> {
        self.get(name).filter(|stored| stored.is_record_of(drain))
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = (&String, &StoredReport)> {
        self.by_name.iter()
    }

    /// Gives the reports that the event removes.
    pub(crate) fn apply(
        &mut self,
        event: Event<Option<Box<StoredReport>>>,
        is_connected: bool,
        now: Timestamp,
    ) -> Vec<StoredReport> {
        let listing = self.health.follow(&event, is_connected, now);
        let gone = match event {
            Event::Put(meta, Some(stored)) => {
                let known = self.by_name.get(meta.name.as_str());
                // A list overrules what was known before it, even with an older version.
                let since = self.health.listing_since();
                let is_outdated = |known: &StoredReport| {
                    known.version < stored.version
                        || known.version != stored.version && Some(known.version) <= since
                };
                if known.is_none_or(is_outdated) {
                    self.by_name.insert(meta.name.into(), *stored);
                }
                Vec::new()
            }
            Event::Deleted(meta, _) => {
                (self.tombstones).insert(meta.name.to_string(), meta.version());
                let by_name = &mut self.by_name;
                (by_name.extract_if(.., |_, known| known.uid == meta.uid)).collect()
            }
            Event::Listed(version) => {
                // One that we wrote while the list was being read is newer than the list.
                let is_gone = |_: &String, known: &mut StoredReport| {
                    let is_unlisted = listing.as_ref().is_some_and(|l| !l.contains(&known.uid));
                    known.version <= version && is_unlisted
                };
                self.by_name.extract_if(.., is_gone).collect()
            }
            _ => Vec::new(),
        };
        gone.into_iter().map(|(_, stored)| stored).collect()
    }

    /// Takes the API server's answer to one of our writes, which may be ahead of the watch.
    pub(crate) fn written(&mut self, name: &str, stored: StoredReport) {
        let known = self.by_name.get(name).map(|known| known.version);
        if known.max(self.tombstones.get(name).copied()) <= Some(stored.version) {
            self.by_name.insert(name.to_owned(), stored);
        }
    }

    /// Takes note of a deletion of ours, ahead of the watch.
    pub(crate) fn deleted(&mut self, name: &str) -> Option<StoredReport> {
        self.by_name.remove(name)
    }

    /// For when no write is in flight.
    pub(crate) fn clear_tombstones(&mut self) {
        self.tombstones.clear();
    }

    /// Offers each stored record that has yet to be taken in, with whether it is settled, and lets go
    /// of those that are taken.
    pub(crate) fn offer_unmerged(
        &mut self,
        mut take: impl FnMut(&str, &DrainReportStatus, bool) -> bool,
    ) {
        for (name, stored) in &mut self.by_name {
            let is_settled = stored.is_settled();
            stored
                .unmerged
                .take_if(|status| take(name, status, is_settled));
        }
    }
}
