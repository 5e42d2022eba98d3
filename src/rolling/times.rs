//! What a roll's times rest on, and each workload's turn. `docs/reference/json.md` describes each field.

use std::collections::BTreeMap;

use serde::Serialize;

use super::report::Between;
use super::roll::Roll;
use super::{Baseline, Seconds};
use crate::api::Workload;

/// What a roll says of time, beside the length of each step.
pub(crate) struct Times {
    pub(crate) basis: Basis,
    /// `None` for a roll that has no clock times.
    pub(crate) turns: Option<Vec<Turn>>,
}

/// Which durations are observed, and which assumed.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Basis {
    pub(crate) starts: Tally,
    pub(crate) stops: Tally,
    pub(crate) node_time: NodeTime,
}

/// Counts the workloads whose pods move.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Tally {
    pub(crate) observed: usize,
    pub(crate) assumed: usize,
}

/// How long a drained node takes to be patched or replaced.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct NodeTime {
    pub(crate) source: Source,
    pub(crate) seconds: Seconds,
    /// In how many it was observed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) drains: Option<usize>,
}

#[derive(Clone, Copy, Serialize)]
pub(crate) enum Source {
    Given,
    Observed,
    Assumed,
}

/// When a workload's pods move.
pub(crate) struct Turn {
    pub(crate) workload: Workload,
    pub(crate) first_step: StepTime,
    pub(crate) last_step: StepTime,
    pub(crate) outages: Vec<Outage>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StepTime {
    /// From 1.
    pub(crate) number: usize,
    pub(crate) starts_at: Between,
    pub(crate) ends_at: Between,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) once_fixed: bool,
}

/// A time in which a workload has no Ready replica.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Outage {
    #[serde(flatten)]
    pub(crate) workload: Workload,
    /// The number of the step in which it begins.
    pub(crate) step: usize,
    pub(crate) starts_at: Between,
    /// `None` if it outlasts the roll.
    pub(crate) seconds: Option<Seconds>,
    /// Whether it begins or ends only after what stops the roll is cleared.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) once_fixed: bool,
}

impl Times {
    pub(super) fn of(baseline: &Baseline, roll: &Roll) -> Self {
        // A workload counts as observed if each of its groups of replicas is.
        let (mut starts, mut stops) = (BTreeMap::new(), BTreeMap::new());
        for (group, state) in roll.tracker.states().filter(|(_, it)| it.evictions > 0) {
            let observed = baseline.observations.of(group);
            *stops.entry(&group.workload).or_insert(true) &= observed.stop.is_some();
            if !state.is_lost {
                let is_observed = observed.start.or(observed.replacement).is_some();
                *starts.entry(&group.workload).or_insert(true) &= is_observed;
            }
        }
        let has_clock = roll.steps.iter().any(|step| step.starts_at.is_some());
        Self {
            basis: Basis {
                starts: Tally::of(&starts),
                stops: Tally::of(&stops),
                node_time: baseline.observations.node_time,
            },
            turns: has_clock.then(|| roll.turns.turns()),
        }
    }
}

impl Tally {
    fn of(is_observed: &BTreeMap<&Workload, bool>) -> Self {
        let observed = is_observed.values().filter(|&&it| it).count();
        Self {
            observed,
            assumed: is_observed.len() - observed,
        }
    }
}
