//! Bounds the work of many questions, such as one about each node of a large cluster.
//!
//! Only drains in which pods compete use any of it up, so nodes with room to spare cost nothing,
//! and the size of the cluster alone never changes an answer.

use super::explain::Detail;

/// With fewer probes than this, their agreement proves too little about a contended workload.
pub(super) const CONVINCING_PROBES: usize = 32;
/// Where no pods competed, a few probes check that they do not in another order either.
pub(super) const UNCONTENDED_PROBES: usize = 2;

const MOST_TYPICAL_RUNS: usize = 32;
const MOST_PROBES: usize = 160;
/// These limit the runs of one large drain. Both are counted in pods played.
const TYPICAL_WORK: usize = 3_200;
const PROBE_WORK: usize = 12_000;
/// The first 100 contended drains get every run.
const THOROUGH_RUNS: usize = 100 * (MOST_TYPICAL_RUNS + MOST_PROBES);
/// The next 500 get just enough probes to convince. Those after them are not called safe.
const MODEST_RUNS: usize = 500 * CONVINCING_PROBES;
/// Asking this many nodes why they turn a pod away costs about as much as a run.
const NODES_PER_RUN: usize = 100;

/// What an answer depends on, of all the work that came before it.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::forecast) enum Level {
    Thorough,
    Modest,
    Least,
}

#[derive(Clone, Copy, Default)]
pub(in crate::forecast) struct Effort {
    runs_spent: usize,
}

impl Effort {
    /// For an answer that is only compared with another.
    pub(in crate::forecast) const MODEST: Self = Self {
        runs_spent: THOROUGH_RUNS,
    };

    pub(in crate::forecast) fn level(self) -> Level {
        match self.runs_spent {
            ..THOROUGH_RUNS => Level::Thorough,
            spent if spent < THOROUGH_RUNS + MODEST_RUNS => Level::Modest,
            _ => Level::Least,
        }
    }

    pub(in crate::forecast) fn runs_since(self, earlier: Self) -> usize {
        self.runs_spent - earlier.runs_spent
    }

    fn is_thorough(self) -> bool {
        self.level() == Level::Thorough
    }

    pub(in crate::forecast) fn detail(self) -> Detail {
        if self.is_thorough() {
            Detail::Full
        } else {
            Detail::Causes
        }
    }

    /// How many runs with the usual timing a contended drain of so many pods gets.
    pub(super) fn typical_runs(self, pods: usize) -> usize {
        if self.is_thorough() {
            (TYPICAL_WORK / pods.max(1)).min(MOST_TYPICAL_RUNS)
        } else {
            0
        }
    }

    /// How many probes it gets. A probe is a run with unusual timing and choices.
    pub(super) fn probes(self, pods: usize) -> usize {
        let most = match self.level() {
            Level::Thorough => MOST_PROBES,
            Level::Modest => CONVINCING_PROBES,
            Level::Least => UNCONTENDED_PROBES,
        };
        (PROBE_WORK / pods.max(1)).clamp(UNCONTENDED_PROBES, most)
    }

    pub(in crate::forecast) fn spend_on_runs(&mut self, runs: usize) {
        self.runs_spent += runs;
    }

    pub(super) fn spend_on_explaining(&mut self, stranded_pods: usize, nodes: usize) {
        self.runs_spent += stranded_pods.min(MOST_PROBES) * nodes / NODES_PER_RUN;
    }
}
