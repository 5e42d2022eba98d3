//! When a write may start. A new cordon goes first, routine changes go at a bounded rate, and a
//! failure backs off.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use tracing::warn;

use super::write::{Target, Write, WriteError};
use crate::source::watch::Fault;

/// Between routine writes: of anything, and of one object.
const ROUTINE_INTERVAL: Duration = Duration::from_millis(100);
const TARGET_INTERVAL: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Priority {
    /// A drain that has no report yet.
    First,
    /// A change on which a gate depends, or a manifest that exists nowhere else.
    High,
    Routine,
}

impl Priority {
    /// Each has room that the less urgent cannot take.
    fn max_in_flight(self) -> usize {
        match self {
            Self::First => 10,
            Self::High => 5,
            Self::Routine => 2,
        }
    }
}

/// A write that is wanted. A status can be large, so the write is made only if it can start.
pub(super) struct Wanted<'a> {
    pub(super) target: Target,
    priority: Priority,
    write: Box<dyn FnOnce() -> Write + 'a>,
}

impl<'a> Wanted<'a> {
    pub(super) fn new(
        target: Target,
        priority: Priority,
        write: impl FnOnce() -> Write + 'a,
    ) -> Self {
        Self {
            target,
            priority,
            write: Box::new(write),
        }
    }
}

struct Attempt {
    at: Instant,
    /// How long to wait, if it failed.
    retry: Option<Duration>,
}

#[derive(Default)]
pub(super) struct Queue {
    pub(super) in_flight: BTreeSet<Target>,
    attempts: BTreeMap<Target, Attempt>,
    next_routine: Option<Instant>,
    logged_for_reports: Option<String>,
    logged_for_secrets: Option<String>,
    logged_for_notice: Option<String>,
}

impl Queue {
    /// Gives the writes that start now. The others must be offered again.
    pub(super) fn start(&mut self, mut wanted: Vec<Wanted>, now: Instant) -> Vec<(Target, Write)> {
        // Of the routine ones, the longest unwritten goes first.
        wanted.sort_by_cached_key(|each| {
            let last = self.attempts.get(&each.target).map(|attempt| attempt.at);
            (
                each.priority,
                last.filter(|_| each.priority == Priority::Routine),
            )
        });
        let mut started = Vec::new();
        for each in wanted {
            if self.may_start(&each.target, each.priority, now) {
                if each.priority == Priority::Routine {
                    self.next_routine = Some(now + ROUTINE_INTERVAL);
                }
                self.in_flight.insert(each.target.clone());
                started.push((each.target, (each.write)()));
            }
        }
        started
    }

    fn may_start(&self, target: &Target, priority: Priority, now: Instant) -> bool {
        let is_routine = priority == Priority::Routine;
        let has_waited = self.attempts.get(target).is_none_or(|attempt| {
            let wait = attempt.retry.or(is_routine.then_some(TARGET_INTERVAL));
            now - attempt.at >= wait.unwrap_or_default()
        });
        has_waited
            && !self.in_flight.contains(target)
            && self.in_flight.len() < priority.max_in_flight()
            && (!is_routine || Some(now) >= self.next_routine)
    }

    /// Whether the last three writes have failed, which is more than a conflict explains.
    pub(super) fn keeps_failing(&self, target: &Target) -> bool {
        let retry = self.attempts.get(target).and_then(|attempt| attempt.retry);
        retry >= Some(FIRST_RETRY * 4)
    }

    pub(super) fn finish(&mut self, target: &Target, error: Option<&WriteError>, now: Instant) {
        self.in_flight.remove(target);
        let last = self.attempts.get(target).and_then(|attempt| attempt.retry);
        let retry = error.map(|_| last.map_or(FIRST_RETRY, |last| LAST_RETRY.min(last * 2)));
        (self.attempts).retain(|_, attempt| now - attempt.at < LAST_RETRY * 4);
        (self.attempts).insert(target.clone(), Attempt { at: now, retry });
        self.log_once(target, error);
    }

    fn log_once(&mut self, target: &Target, error: Option<&WriteError>) {
        let (kind, logged, how) = match target {
            Target::Report(_) => {
                let how = "as the chart's ClusterRole does";
                ("DrainReport", &mut self.logged_for_reports, how)
            }
            Target::Notice => {
                let how = "as the chart's ClusterRole does";
                ("DrainNotice", &mut self.logged_for_notice, how)
            }
            Target::Secret(_) => {
                let how = "with the chart's rescue.enabled";
                ("Secret", &mut self.logged_for_secrets, how)
            }
        };
        let cause = match error {
            None => return *logged = None,
            Some(WriteError::Conflict | WriteError::NotLeader) => return,
            Some(WriteError::Failed(Fault::NotServed)) => return,
            Some(WriteError::Failed(Fault::Forbidden)) => {
                format!("access is forbidden. Grant it, {how}")
            }
            Some(WriteError::Invalid(why)) => {
                format!("{why}. Check that the CRD is this version's")
            }
            Some(other) => other.to_string(),
        };
        if logged.as_ref() != Some(&cause) {
            let name = target.name();
            warn!("Cannot write {kind} {name}, and will keep trying: {cause}.");
            *logged = Some(cause);
        }
    }
}
