//! When each workload's pods move, and when and for how long it is down. Only a roll that has clock
//! times keeps this.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::Roller;
use crate::api::Workload;
use crate::cluster::Pod;
use crate::forecast::Effects;
use crate::rolling::report::Between;
use crate::rolling::times::{Outage, StepTime, Turn};
use crate::rolling::timing::{self, Estimate, Move};
use crate::rolling::{ReplicaGroup, Seconds};

#[derive(Default)]
pub(in crate::rolling) struct TurnLog {
    /// The steps that have ended.
    steps: Vec<StepTime>,
    workloads: BTreeMap<Workload, Entry>,
    open: BTreeMap<ReplicaGroup, OpenOutage>,
    /// From the start of the roll until the step's drain.
    elapsed: Estimate,
    /// What may come before the step's drain, after the step has started.
    lead_time: Seconds,
    is_once_fixed: bool,
}

/// Steps are given by their index.
struct Entry {
    first_step: usize,
    last_step: usize,
    outages: Vec<Outage>,
}

struct OpenOutage {
    /// Its place among its workload's.
    index: usize,
    since: Estimate,
    last_pod: Arc<Pod>,
}

impl TurnLog {
    fn touch(&mut self, workload: &Workload) -> &mut Entry {
        let step = self.steps.len();
        let entry = self.workloads.entry(workload.clone()).or_insert(Entry {
            first_step: step,
            last_step: step,
            outages: Vec::new(),
        });
        entry.last_step = step;
        entry
    }

    /// For time that passes between two drains.
    pub(super) fn pass(&mut self, seconds: Seconds) {
        self.elapsed += seconds.into();
    }

    pub(in crate::rolling) fn turns(&self) -> Vec<Turn> {
        let turn = |(workload, entry): (&Workload, &Entry)| Turn {
            workload: workload.clone(),
            first_step: self.steps[entry.first_step],
            last_step: self.steps[entry.last_step],
            outages: entry.outages.clone(),
        };
        self.workloads.iter().map(turn).collect()
    }
}

impl Roller<'_> {
    /// A drainer that adds its nodes first has them come up before it evicts.
    pub(super) fn begin_turns(&mut self, adds_nodes_first: bool) {
        let log = &mut self.roll.turns;
        log.is_once_fixed = self.roll.stop.is_some();
        log.lead_time = Seconds::default();
        if adds_nodes_first {
            log.lead_time.most = self.baseline.observations.node_time.seconds.most;
        }
    }

    pub(super) fn end_turns(&mut self) {
        let Some(starts_at) = self.step.starts_at else {
            return;
        };
        let seconds = self.step_seconds();
        let log = &mut self.roll.turns;
        log.elapsed += self.pace.total();
        log.steps.push(StepTime {
            number: log.steps.len() + 1,
            starts_at,
            ends_at: starts_at.later(seconds),
            once_fixed: log.is_once_fixed,
        });
    }

    /// Takes what the tracker has seen since the last call, as of the time spent so far.
    pub(super) fn note_turns(&mut self, effects: &Effects, moves: &[(ReplicaGroup, Move)]) {
        let gone_down = std::mem::take(&mut self.roll.tracker.gone_down);
        let Some(step_starts_at) = self.step.starts_at else {
            return;
        };
        for departure in &effects.departures {
            let group = self.roll.tracker.group_of(&departure.pod);
            self.roll.turns.touch(&group.workload);
        }
        let last_moves = HashMap::from_iter(moves.iter().map(|(group, each)| (group, each)));
        for (group, last_pod) in gone_down {
            if self.roll.turns.open.contains_key(&group) {
                continue;
            }
            let last_move = last_moves.get(&group);
            let after = self.pace.spent + last_move.map_or_else(Estimate::default, |it| it.wait);
            let starts_at = step_starts_at.later(self.baseline.range_of(after));
            self.open_outage(&group, last_pod, starts_at, after);
            if let Some(last_move) = last_move
                && self.roll.tracker.is_served(&group)
            {
                self.close_outage(&group, |_| last_move.replacement);
            }
        }
        let open = self.roll.turns.open.keys();
        let served = open.filter(|group| self.roll.tracker.is_served(group));
        let now = self.roll.turns.elapsed + self.pace.spent;
        for group in Vec::from_iter(served.cloned()) {
            let observed = self.baseline.observations.of(&group);
            self.close_outage(&group, |open| {
                now.since(open.since) + timing::start(&open.last_pod.spec, observed)
            });
        }
    }

    fn open_outage(
        &mut self,
        group: &ReplicaGroup,
        last_pod: Arc<Pod>,
        starts_at: Between,
        into_step: Estimate,
    ) {
        let log = &mut self.roll.turns;
        let outage = Outage {
            workload: group.workload.clone(),
            step: log.steps.len() + 1,
            starts_at: starts_at.later(log.lead_time),
            seconds: None,
            once_fixed: log.is_once_fixed,
        };
        let since = log.elapsed + into_step;
        let outages = &mut log.touch(&group.workload).outages;
        let open = OpenOutage {
            index: outages.len(),
            since,
            last_pod,
        };
        outages.push(outage);
        log.open.insert(group.clone(), open);
    }

    fn close_outage(&mut self, group: &ReplicaGroup, length: impl Fn(&OpenOutage) -> Estimate) {
        let log = &mut self.roll.turns;
        if let Some(open) = log.open.remove(group)
            && let Some(entry) = log.workloads.get_mut(&group.workload)
        {
            let outage = &mut entry.outages[open.index];
            outage.seconds = Some(self.baseline.range_of(length(&open)));
            outage.once_fixed |= self.roll.stop.is_some();
        }
    }
}
