//! The last few seconds of changes, and how to undo them.
//!
//! `kubectl drain` evicts milliseconds after it cordons, and separate watches deliver in any order.
//! With the history, a drain is forecast on the cluster as it was, however late its cordon is seen.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::change::Change;
use crate::cluster::{Cluster, Kind, Object, Uid};
use crate::source::watch::Version;

/// Longer than a stalled watch of nodes or pods can go unnoticed.
const WINDOW: Duration = Duration::from_secs(30);
pub(super) const MAX_ENTRIES: usize = 10_000;

/// When a change happened: later than `after`, and no later than `by`. The two are one apart,
/// unless the change was found by listing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Span {
    pub(crate) after: Version,
    pub(crate) by: Version,
}

impl Span {
    pub(crate) fn at(version: Version) -> Self {
        Self {
            after: version.saturating_sub(1),
            by: version,
        }
    }

    pub(crate) fn is_exact(self) -> bool {
        self == Self::at(self.by)
    }
}

/// Which changes a forecast saw: those up to a version, of the ones that had arrived by then.
#[derive(Clone, Copy)]
pub(crate) struct Checkpoint {
    version: Version,
    changes_seen: u64,
}

/// A change that a forecast lacks, or has and should not.
pub(crate) struct Difference<'a> {
    pub(crate) change: Change,
    /// As it was before, or as it was made.
    pub(crate) object: &'a Object,
    /// Whether it is older than other changes that the forecast did see.
    pub(crate) is_late: bool,
}

struct Entry {
    /// As it was before or, if `is_creation`, as it was made.
    object: Object,
    is_creation: bool,
    change: Change,
    version: Version,
    /// How many changes had arrived before it.
    serial: u64,
    seen: Instant,
}

#[derive(Default)]
pub(crate) struct History {
    entries: VecDeque<Entry>,
    /// When each recent pod appeared, by UID.
    births: HashMap<Uid, (Version, Instant)>,
    overflowed_at: Version,
    horizon: Version,
    oldest_unread: Option<Version>,
    read_at: Option<Instant>,
    newest: Version,
    changes_seen: u64,
}

impl History {
    /// Notes that `before` became `after`. One of them may be absent.
    pub(super) fn push(
        &mut self,
        before: Option<&Object>,
        after: Option<&Object>,
        span: Span,
        seen: Instant,
    ) {
        let Some(object) = before.or(after) else {
            return;
        };
        let is_creation = before.is_none();
        // A list does not tell when an object was made, but an owner is older than its pods.
        let version = match is_creation && Kind::WORKLOADS.contains(&object.kind()) {
            true => span.by.min(span.after + 1),
            false => span.by,
        };
        if let Some(Object::Pod(pod)) = after
            && before.is_none_or(|before| before.meta().uid != pod.meta.uid)
        {
            self.births.insert(pod.meta.uid.clone(), (version, seen));
        }
        if self.entries.len() == MAX_ENTRIES
            && let Some(dropped) = self.entries.pop_front()
        {
            self.overflowed_at = self.overflowed_at.max(dropped.version);
            self.horizon = self.horizon.max(dropped.version);
        }
        self.entries.push_back(Entry {
            object: object.clone(),
            is_creation,
            change: Change::between(before, after),
            version,
            serial: self.changes_seen,
            seen,
        });
        self.changes_seen += 1;
        self.newest = self.newest.max(version);
        self.oldest_unread = Some(self.oldest_unread.map_or(version, |v| v.min(version)));
    }

    /// Tells whether something that arrived at some time is old, and has been read.
    pub(super) fn expiry(&self, now: Instant) -> impl Fn(Instant) -> bool + use<> {
        let read_at = self.read_at;
        move |seen| now - seen >= WINDOW && Some(seen) <= read_at
    }

    /// Forgets what has expired. With `keep_old`, only what there is no room for.
    pub(super) fn trim(&mut self, keep_old: bool, now: Instant) {
        let is_old = self.expiry(now);
        if !keep_old || self.births.len() >= MAX_ENTRIES {
            self.births.retain(|_, (_, seen)| !is_old(*seen));
            self.births.shrink_to(2 * self.births.len());
        }
        if !keep_old {
            let old = self.entries.partition_point(|entry| is_old(entry.seen));
            let dropped = self.entries.drain(..old).map(|entry| entry.version);
            self.horizon = dropped.fold(self.horizon, Version::max);
            self.entries.shrink_to(2 * self.entries.len());
        }
    }

    /// Notes that the records have taken in every change so far, and are done with those seen by then.
    pub(crate) fn mark_read(&mut self, done_until: Instant) {
        (self.oldest_unread, self.read_at) = (None, Some(done_until));
    }

    /// The version of the earliest change that has arrived since `mark_read`.
    pub(crate) fn oldest_unread(&self) -> Option<Version> {
        self.oldest_unread
    }

    /// Whether every change after `version` is still here.
    pub(crate) fn reaches(&self, version: Version) -> bool {
        version >= self.horizon
    }

    /// Whether a change after `version` was dropped for lack of room, rather than for its age.
    pub(crate) fn overflowed_after(&self, version: Version) -> bool {
        version < self.overflowed_at
    }

    /// The version at which a pod appeared, if that was recent.
    pub(crate) fn birth(&self, uid: &Uid) -> Option<Version> {
        self.births.get(uid).map(|(version, _)| *version)
    }

    /// The cluster as it was at `version`.
    pub(crate) fn rewind(&self, cluster: &Cluster, version: Version) -> Cluster {
        let mut cluster = cluster.clone();
        for entry in self.entries.iter().rev().filter(|e| e.version > version) {
            match entry.is_creation {
                true => cluster.remove(entry.object.kind(), &entry.object.meta().key()),
                false => cluster.insert(entry.object.clone()),
            };
        }
        cluster
    }

    /// For a forecast of the cluster as it is.
    pub(crate) fn checkpoint(&self) -> Checkpoint {
        self.checkpoint_at(self.newest)
    }

    /// For a forecast of the cluster rewound to `version`.
    pub(crate) fn checkpoint_at(&self, version: Version) -> Checkpoint {
        Checkpoint {
            version,
            changes_seen: self.changes_seen,
        }
    }

    /// How what a forecast saw differs from the cluster as it was at `version`.
    pub(crate) fn differences(
        &self,
        checkpoint: Checkpoint,
        version: Version,
    ) -> impl Iterator<Item = Difference<'_>> {
        self.entries.iter().filter_map(move |entry| {
            let is_older = entry.version <= checkpoint.version;
            let was_seen = is_older && entry.serial < checkpoint.changes_seen;
            (was_seen != (entry.version <= version)).then_some(Difference {
                change: entry.change,
                object: &entry.object,
                is_late: is_older && !was_seen,
            })
        })
    }

    /// An object as it was at `version`, if it has changed or gone since.
    pub(crate) fn state_at(&self, uid: &Uid, version: Version) -> Option<&Object> {
        let states = self.earlier_states();
        let since = states.filter(|(object, last)| *last >= version && object.meta().uid == *uid);
        since.last().map(|(object, _)| object)
    }

    /// Objects as they were before a change, the latest first, each with the last version at which
    /// it was so.
    pub(crate) fn earlier_states(&self) -> impl Iterator<Item = (&Object, Version)> {
        let changed = self.entries.iter().rev().filter(|entry| !entry.is_creation);
        changed.map(|entry| (&entry.object, entry.version.saturating_sub(1)))
    }
}
