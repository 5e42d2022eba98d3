//! The last few seconds of changes, and how to undo them.
//!
//! `kubectl drain` evicts milliseconds after it cordons, and the watches are not ordered. With the
//! journal, a drain is forecast on the cluster as it was, however late its cordon is seen.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::bearing::{Bearing, Change};
use crate::api::PodReport;
use crate::cluster::{Cluster, Key, Kind, Object, Pod, Text, Uid};
use crate::source::watch::Version;

/// Longer than a stalled watch can go unnoticed.
const WINDOW: Duration = Duration::from_secs(30);
const MOST_ENTRIES: usize = 10_000;

/// When a change happened: later than `after`, and no later than `by`. Only a change that was
/// found by listing has room in between.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Span {
    pub(super) after: Version,
    pub(super) by: Version,
}

impl Span {
    pub(super) fn at(version: Version) -> Self {
        Self {
            after: version.saturating_sub(1),
            by: version,
        }
    }

    pub(super) fn is_exact(self) -> bool {
        self == Self::at(self.by)
    }
}

/// The moment at which a scheduled pod began to be deleted.
#[derive(Clone)]
pub(super) struct Departure {
    /// The pod just before.
    pub(super) pod: Arc<Pod>,
    /// The reason of its DisruptionTarget condition, or empty.
    pub(super) disruption: Text,
    pub(super) manifest: Option<Arc<[u8]>>,
    pub(super) span: Span,
    pub(super) seen: Instant,
}

impl Departure {
    /// The key of its row.
    pub(super) fn uid(&self) -> String {
        self.pod.meta.uid.to_string()
    }

    pub(super) fn by_eviction_api(&self) -> bool {
        self.disruption == "EvictionByEvictionAPI"
    }
}

/// What a forecast was made from: of the changes seen by then, those up to a version.
#[derive(Clone, Copy)]
pub(super) struct Basis {
    version: Version,
    changes_seen: u64,
}

enum Undo {
    Restore(Object),
    Remove(Kind, Key),
}

struct Entry {
    undo: Undo,
    change: Change,
    version: Version,
    /// How many changes had been seen before it.
    serial: u64,
    seen: Instant,
}

#[derive(Default)]
pub(super) struct Journal {
    entries: VecDeque<Entry>,
    /// Those that no record has claimed.
    pub(super) departures: Vec<Departure>,
    /// Those that a record has, and must give back if its drain had ended by then.
    pub(super) claimed: Vec<Departure>,
    /// When each recent pod appeared, by UID.
    births: HashMap<Uid, (Version, Instant)>,
    /// The latest change that was dropped for lack of room rather than for its age.
    pub(super) overflowed_at: Version,
    /// The latest that was dropped for either reason. No rewinding goes further back.
    pub(super) horizon: Version,
    /// The earliest of the changes that have come in since the last pass.
    pub(super) oldest_news: Option<Version>,
    read_at: Option<Instant>,
    newest: Version,
    changes_seen: u64,
}

impl Journal {
    /// Notes that `before` became `after`. One of them may be absent.
    pub(super) fn note(&mut self, before: Option<&Object>, after: Option<&Object>, span: Span) {
        let version = match (before, after) {
            // A list does not tell when an object was made, but an owner is older than its pods.
            (None, Some(new)) if Kind::WORKLOADS.contains(&new.kind()) => {
                span.by.min(span.after + 1)
            }
            _ => span.by,
        };
        let seen = Instant::now();
        if let Some(Object::Pod(pod)) = after
            && before.is_none_or(|before| before.meta().uid != pod.meta.uid)
        {
            self.births.insert(pod.meta.uid.clone(), (version, seen));
        }
        let undo = match (before, after) {
            (Some(before), _) => Undo::Restore(before.clone()),
            (None, Some(after)) => Undo::Remove(after.kind(), after.meta().key()),
            (None, None) => return,
        };
        if self.entries.len() == MOST_ENTRIES
            && let Some(dropped) = self.entries.pop_front()
        {
            self.overflowed_at = self.overflowed_at.max(dropped.version);
            self.horizon = self.horizon.max(dropped.version);
        }
        self.entries.push_back(Entry {
            undo,
            change: Change::between(before, after),
            version,
            serial: self.changes_seen,
            seen,
        });
        self.changes_seen += 1;
        self.newest = self.newest.max(version);
        self.oldest_news = Some(
            self.oldest_news
                .map_or(version, |oldest| oldest.min(version)),
        );
    }

    /// Forgets what is old and read. While a cordon may still be on its way, only the room is limited.
    pub(super) fn trim(&mut self, keep_old: bool) {
        for departures in [&mut self.departures, &mut self.claimed] {
            departures.drain(..departures.len().saturating_sub(MOST_ENTRIES));
        }
        if keep_old && self.births.len() < MOST_ENTRIES {
            return;
        }
        let read_at = self.read_at;
        let is_old = |seen: Instant| seen.elapsed() >= WINDOW && Some(seen) <= read_at;
        self.births.retain(|_, (_, seen)| !is_old(*seen));
        self.births.shrink_to(2 * self.births.len());
        if !keep_old {
            for departures in [&mut self.departures, &mut self.claimed] {
                departures.retain(|departure| !is_old(departure.seen));
            }
            let old = self.entries.partition_point(|entry| is_old(entry.seen));
            let dropped = self.entries.drain(..old).map(|entry| entry.version);
            self.horizon = dropped.fold(self.horizon, Version::max);
            self.entries.shrink_to(2 * self.entries.len());
        }
    }

    #[cfg(test)]
    pub(super) fn grow_old(&mut self) {
        let departures = self.departures.iter_mut().map(|each| &mut each.seen);
        for seen in departures.chain(self.entries.iter_mut().map(|each| &mut each.seen)) {
            *seen -= WINDOW;
        }
        self.trim(false);
    }

    pub(super) fn birth(&self, uid: &Uid) -> Option<Version> {
        self.births.get(uid).map(|(version, _)| *version)
    }

    /// The cluster as it was at `version`.
    pub(super) fn rewind(&self, cluster: &Cluster, version: Version) -> Cluster {
        let mut cluster = cluster.clone();
        for entry in self
            .entries
            .iter()
            .rev()
            .filter(|entry| entry.version > version)
        {
            match &entry.undo {
                Undo::Restore(object) => cluster.insert(object.clone()),
                Undo::Remove(kind, key) => cluster.remove(*kind, key),
            };
        }
        cluster
    }

    /// For a forecast of the cluster as it is.
    pub(super) fn basis(&self) -> Basis {
        self.basis_at(self.newest)
    }

    /// For a forecast of the cluster rewound to `version`.
    pub(super) fn basis_at(&self, version: Version) -> Basis {
        Basis {
            version,
            changes_seen: self.changes_seen,
        }
    }

    /// How far a row's forecast is from one of the cluster as it was at `moment`.
    pub(super) fn lack(
        &self,
        basis: Basis,
        moment: Version,
        row: &PodReport,
        is_drained: impl Fn(&str) -> bool,
    ) -> Bearing {
        let bearing = |entry: &Entry| {
            let is_older = entry.version <= basis.version;
            let is_included = is_older && entry.serial < basis.changes_seen;
            if is_included == (entry.version <= moment) {
                return Bearing::None;
            }
            let (change, is_late) = (entry.change, is_older && !is_included);
            match &entry.undo {
                Undo::Restore(Object::Pod(before)) => change.of_pod(before, row, &is_drained),
                Undo::Remove(Kind::Pod, _) => Bearing::None,
                Undo::Restore(before) => {
                    change.of_other(before.kind(), &before.meta().namespace, is_late, row)
                }
                Undo::Remove(kind, key) => change.of_other(*kind, &key.namespace, is_late, row),
            }
        };
        self.entries
            .iter()
            .map(bearing)
            .max()
            .unwrap_or(Bearing::None)
    }

    /// Notes that a pass has taken in every change so far.
    pub(super) fn mark_read(&mut self) {
        (self.oldest_news, self.read_at) = (None, Some(Instant::now()));
    }

    /// The earlier states of an object.
    pub(super) fn history<'a>(&'a self, uid: &'a Uid) -> impl Iterator<Item = &'a Object> {
        self.entries
            .iter()
            .filter_map(move |entry| match &entry.undo {
                Undo::Restore(object) if object.meta().uid == *uid => Some(object),
                _ => None,
            })
    }
}
