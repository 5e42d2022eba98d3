//! The nodes that a plan leaves out, and what holds each back.

use std::collections::BTreeMap;

use super::dependence::is_lasting;
use super::report::{Rehearsal, Trouble};
use crate::api::{Effect, Finding, Reason, Workload};
use crate::assess::{NodeAssessment, Problem};

/// A node that is in no batch, because its drain would not finish, or would lose or strand a pod.
pub(crate) struct HeldNode<'a> {
    pub(crate) alone: &'a NodeAssessment,
    /// The problems that hold it back. A plan that was made earlier may leave out a node with none.
    pub(crate) problems: Vec<&'a Problem>,
    /// Whether its pods only want their node back, so that `--in-place` would batch it.
    pub(crate) only_waits: bool,
}

pub(super) fn holds_node(problem: &Problem) -> bool {
    problem.effect <= Effect::Stranded && (!problem.possible || problem.once_fixed)
}

impl<'a> HeldNode<'a> {
    /// What the node's drain would lose, strand or never get past, if anything.
    pub(super) fn of(alone: &'a NodeAssessment, comes_back: bool) -> Option<Self> {
        let problems = Vec::from_iter(alone.assessment.counted().filter(|it| holds_node(it)));
        let only_lacks_node = |problem: &&Problem| {
            let lacks_node = [
                Reason::Unschedulable,
                Reason::EarlierOrdinalNotReady,
                Reason::SchedulerRetriesLate,
            ];
            problem.effect == Effect::Stranded
                && lacks_node.into_iter().any(|it| problem.has_finding(it))
        };
        (!problems.is_empty()).then(|| Self {
            alone,
            only_waits: comes_back && problems.iter().all(only_lacks_node),
            problems,
        })
    }

    pub(super) fn cleared(alone: &'a NodeAssessment) -> Self {
        Self {
            alone,
            problems: Vec::new(),
            only_waits: false,
        }
    }

    /// Whether nothing holds it back any longer.
    pub(crate) fn is_cleared(&self) -> bool {
        self.problems.is_empty()
    }

    /// What holds it back today, if other nodes' drains might clear all of that.
    pub(super) fn passing_trouble(&self) -> Option<Trouble> {
        let may_pass = |problem: &&Problem| {
            problem.effect != Effect::Lost
                && !is_lasting(problem.finding.reason)
                && !problem.has_finding(Reason::VolumeNodeAffinity)
        };
        let first = self.problems.first()?;
        self.problems.iter().all(may_pass).then(|| Trouble {
            effect: first.effect,
            workload: first.workload.clone(),
            node: (&self.alone.node).into(),
            reason: first.finding.cause(),
            message: first.finding.message.clone(),
        })
    }

    pub(super) fn left_out(&self) -> Finding {
        let reason = Reason::NotInPlan;
        if self.is_cleared() {
            let message = "It is in no batch, though nothing holds it back any longer.";
            Finding::new(reason, message, "Make the plan again.")
        } else if self.only_waits {
            let message = "It is in no batch, as some of its pods can run nowhere else.";
            let remedy = "If the node comes back, plan with --in-place. If a new one replaces it, use rehearse.";
            Finding::new(reason, message, remedy)
        } else {
            let message = "It is in no batch, as its drain would lose or strand a pod.";
            Finding::of(reason, message)
        }
    }
}

/// Only the rehearsal shows whether a pod that waits does come back with its node. Says whether
/// one does not.
pub(super) fn hold_nodes_that_do_not_recover(
    held: &mut BTreeMap<&str, HeldNode>,
    rehearsed: &Rehearsal,
) -> bool {
    let mut has_held_more = false;
    for step in rehearsed.steps() {
        let stays_down = |workload: &Workload| {
            step.meanwhile
                .iter()
                .any(|each| !each.recovers && each.workload == *workload)
        };
        for name in &step.nodes {
            if let Some(node) = held.get_mut(name.as_str())
                && node
                    .problems
                    .iter()
                    .any(|problem| stays_down(&problem.workload))
            {
                (node.only_waits, has_held_more) = (false, true);
            }
        }
    }
    has_held_more
}
