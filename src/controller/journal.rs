//! The last few seconds of changes, and how to undo them.
//!
//! `kubectl drain` evicts milliseconds after it cordons, and the watches are not ordered. With the
//! journal, a drain is forecast on the cluster as it was, however late its cordon is seen.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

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

enum Undo {
    Restore(Object),
    Remove(Kind, Key),
}

struct Entry {
    undo: Undo,
    version: Version,
    seen: Instant,
}

#[derive(Default)]
pub(super) struct Journal {
    entries: VecDeque<Entry>,
    /// Those that no record has claimed.
    pub(super) departures: Vec<Departure>,
    /// When each recent pod appeared, by UID.
    births: HashMap<Uid, (Version, Instant)>,
    /// The latest change that was dropped for lack of room rather than for its age.
    pub(super) overflowed_at: Version,
}

impl Journal {
    /// Notes that `before` became `after`. One of them may be absent.
    pub(super) fn note(&mut self, before: Option<&Object>, after: Option<&Object>, span: Span) {
        let (version, seen) = (span.by, Instant::now());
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
        }
        self.entries.push_back(Entry {
            undo,
            version,
            seen,
        });
    }

    /// Forgets what is old. While a cordon may still be on its way, only the room is limited.
    pub(super) fn trim(&mut self, keep_old: bool) {
        let excess = self.departures.len().saturating_sub(MOST_ENTRIES);
        self.departures.drain(..excess);
        if keep_old && self.births.len() < MOST_ENTRIES {
            return;
        }
        self.births.retain(|_, (_, seen)| seen.elapsed() < WINDOW);
        self.births.shrink_to(2 * self.births.len());
        if !keep_old {
            self.departures
                .retain(|departure| departure.seen.elapsed() < WINDOW);
            let old = self
                .entries
                .partition_point(|entry| entry.seen.elapsed() >= WINDOW);
            self.entries.drain(..old);
            self.entries.shrink_to(2 * self.entries.len());
        }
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
