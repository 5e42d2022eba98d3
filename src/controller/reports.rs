//! The DrainReports that the API server holds, and which record goes in which.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::feed::Feed;
use super::handover::version;
use super::metrics::Metrics;
use super::record::SETTLE_LIMIT;
use super::stored::{Stored, dated_name};
use crate::api::Drain;
use crate::source::watch::{Event, Version};

pub(super) struct Reports {
    pub(super) feed: Feed,
    pub(super) by_name: BTreeMap<String, Stored>,
    /// Recent deletions, so that the late answer to a write does not bring a report back.
    pub(super) deleted_at: BTreeMap<String, Version>,
}

impl Reports {
    pub(super) fn new() -> Self {
        let feed = Feed::new("DrainReport", "drainreports");
        Self {
            feed,
            by_name: BTreeMap::new(),
            deleted_at: BTreeMap::new(),
        }
    }

    /// Gives the reports that the event removes.
    pub(super) fn apply(
        &mut self,
        event: Event<Option<Box<Stored>>>,
        connected: bool,
        metrics: &Metrics,
    ) -> Vec<Stored> {
        let listing = self.feed.follow(&event, connected, metrics);
        let gone = match event {
            Event::Put(meta, Some(stored)) => {
                let known = self.by_name.get(meta.name.as_str());
                if known.is_none_or(|known| known.version < stored.version) {
                    self.by_name.insert(meta.name.into(), *stored);
                }
                return Vec::new();
            }
            Event::Deleted(meta, _) => {
                self.deleted_at
                    .insert(meta.name.to_string(), meta.version());
                let is_it =
                    |name: &String, known: &mut Stored| *name == meta.name && known.uid == meta.uid;
                self.by_name.extract_if(.., is_it).collect()
            }
            Event::Listed(version) => {
                let missing =
                    |known: &Stored| listing.as_ref().is_some_and(|l| !l.named(&known.uid));
                // One that we wrote while the list was being read is newer than the list.
                self.by_name
                    .extract_if(.., |_, known| known.version <= version && missing(known))
                    .collect()
            }
            _ => Vec::new(),
        };
        gone.into_iter().map(|(_, stored)| stored).collect()
    }

    /// Takes the API server's answer to one of our writes, which may be ahead of the watch.
    pub(super) fn written(&mut self, name: &str, stored: Stored) {
        let known = self.by_name.get(name).map(|known| known.version);
        let latest = known.max(self.deleted_at.get(name).copied());
        if latest <= Some(stored.version) {
            self.by_name.insert(name.to_owned(), stored);
        }
    }

    /// A record has its node's name, unless a later drain or a user's preview has that.
    pub(super) fn name_for(&self, drain: &Drain, is_latest: bool) -> String {
        let dated = dated_name(drain);
        let taken = self.by_name.get(&drain.node).is_some_and(|stored| {
            let is_later =
                |other: &Drain| drain.ended_at.is_some() && version(other) > version(drain);
            !stored.is_ours() || stored.drain().is_some_and(is_later)
        });
        match taken || !is_latest || self.by_name.contains_key(&dated) {
            true => dated,
            false => drain.node.clone(),
        }
    }

    /// The records that are past their age, or beyond the count. Never one that may yet change.
    pub(super) fn expired(
        &self,
        age: SignedDuration,
        count: usize,
        now: Timestamp,
    ) -> Vec<&String> {
        let frozen = self.by_name.iter().filter_map(|(name, stored)| {
            let (status, drain) = (stored.status.as_ref()?, stored.drain()?);
            let ended = now.duration_since(drain.ended_at.as_ref()?.0);
            let is_frozen = !status.unsettled || ended > SETTLE_LIMIT;
            // While a record is being archived, it is stored twice.
            let is_twin = *name == drain.node && self.by_name.contains_key(&dated_name(drain));
            let order = (ended, std::cmp::Reverse(version(drain)));
            (is_frozen && !stored.deleting).then_some((is_twin, order, name))
        });
        let mut frozen: Vec<_> = frozen.collect();
        frozen.sort();
        let ranked = frozen.into_iter().enumerate();
        let old =
            ranked.filter(|(rank, (twin, (ended, _), _))| *ended > age || *rank >= count && !twin);
        old.map(|(_, (.., name))| name).collect()
    }
}
