//! The moment at which a pod leaves its node.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;

use super::history::Span;
use crate::cluster::{Pod, Text};
use crate::controller::clock::Now;
use crate::source::watch::Version;

/// A scheduled pod began to be deleted, or was killed.
#[derive(Clone)]
pub(crate) struct Departure {
    /// The pod just before.
    pub(crate) pod: Arc<Pod>,
    /// The reason of its DisruptionTarget condition, or empty.
    pub(crate) disruption: Text,
    pub(crate) manifest: Option<Arc<[u8]>>,
    pub(crate) span: Span,
    /// The last version at which it was unharmed. A pod that is killed turns unready first.
    pub(crate) last_intact: Version,
    pub(crate) seen: Instant,
}

impl Departure {
    /// The key of its row.
    pub(crate) fn uid(&self) -> String {
        self.pod.meta.uid.to_string()
    }

    /// Whether the pod itself says that it was evicted or killed. A plain deletion leaves no mark.
    pub(crate) fn is_marked(&self) -> bool {
        self.is_eviction() || self.is_kill()
    }

    pub(crate) fn is_eviction(&self) -> bool {
        self.disruption == "EvictionByEvictionAPI"
    }

    pub(crate) fn is_preemption(&self) -> bool {
        self.disruption == "PreemptionByScheduler"
    }

    /// When it was seen, by the wall clock.
    pub(crate) fn time(&self, now: Now) -> Timestamp {
        now.wall - (now.instant - self.seen)
    }

    /// Whether the state of its node ended it, with no eviction.
    pub(crate) fn is_kill(&self) -> bool {
        let reasons = [
            "DeletionByPodGC",
            "DeletionByTaintManager",
            "TerminationByKubelet",
        ];
        !self.pod.is_finished() && reasons.contains(&self.disruption.as_str())
    }
}

/// The recent departures.
#[derive(Default)]
pub(crate) struct Departures {
    /// Those that belong to no drain so far. Its cordon may yet be seen.
    pub(crate) unclaimed: Vec<Departure>,
    /// Those that a record has. It gives them back if its drain turns out to have ended before.
    pub(crate) claimed: Vec<Departure>,
}

impl Departures {
    pub(super) fn trim(&mut self, most: usize, is_old: impl Fn(Instant) -> bool) {
        for departures in [&mut self.unclaimed, &mut self.claimed] {
            departures.drain(..departures.len().saturating_sub(most));
            departures.retain(|departure| !is_old(departure.seen));
        }
    }
}
