//! How a drainer treats one node: its entry, as the occasion and the cluster's settings change it.

use super::policy::{AtClosedBudget, Drainer, Refusal};
use crate::api::{Finding, Trigger};
use crate::cluster::{AutoscalerFlags, Node, Time};
use crate::forecast::notes::Notes;

/// A timer that runs out this soon is waited for, and does not count as keeping a drainer away.
pub(in crate::forecast) const SOON_SECONDS: i64 = 300;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    pub(crate) trigger: Option<Trigger>,
    pub(crate) starts_at: Time,
    /// Once it has, it is past refusing, and any surge node is already there.
    pub(in crate::forecast) has_started: bool,
    /// Whether anything on the node can keep it from starting.
    pub(in crate::forecast) checks_first: bool,
    /// One bit for each of its refusals that does not apply.
    lifted: u16,
    pub(crate) at_closed_budget: AtClosedBudget,
    pub(crate) timeout_seconds: Option<u32>,
    pub(crate) max_grace_seconds: Option<u32>,
    /// Set where the timeout is the node's own end, which no mark or budget puts off. Each pod is
    /// deleted its grace period before that.
    pub(in crate::forecast) deadline: Option<Deadline>,
    /// The priority below which a pod is expendable.
    pub(in crate::forecast) expendable_below: i32,
    /// Whether its new nodes are those that the cluster's settings describe, and not twins.
    pub(in crate::forecast) has_templates: bool,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::forecast) enum Deadline {
    /// It runs from whenever the drain starts.
    AfterStart,
    At(Time),
}

/// What a drainer makes of the node itself, before it looks at any pod.
#[derive(Default)]
pub(in crate::forecast) struct Stance {
    /// The findings of the node, and the gaps.
    pub(in crate::forecast) notes: Notes,
    /// Whether it starts or not is a guess.
    pub(in crate::forecast) is_guess: bool,
    /// When the refusals that pass by themselves have passed.
    pub(in crate::forecast) opens_at: Option<Time>,
}

impl Stance {
    pub(in crate::forecast) fn wait_until(&mut self, time: Time) {
        self.opens_at = self.opens_at.max(Some(time));
    }

    pub(in crate::forecast) fn refusals(&self) -> impl Iterator<Item = &Finding> {
        (self.notes.findings.iter()).filter(|finding| finding.reason.keeps_node())
    }
}

impl Terms {
    /// As the drainer's entry has them.
    pub(in crate::forecast) fn usual(drainer: &Drainer, node: &Node, starts_at: Time) -> Self {
        let has_cordoned = drainer.taints.is_empty() && node.spec.unschedulable;
        Self {
            trigger: None,
            starts_at,
            has_started: has_cordoned || drainer.is_at_work_on(node) || node.meta.is_deleting(),
            checks_first: true,
            lifted: 0,
            at_closed_budget: drainer.at_closed_budget,
            timeout_seconds: drainer.timeout_seconds,
            max_grace_seconds: drainer.max_grace_seconds,
            deadline: None,
            expendable_below: AutoscalerFlags::default().expendable_pods_priority_cutoff,
            has_templates: false,
        }
    }

    pub(in crate::forecast) fn may_refuse(self) -> bool {
        self.checks_first && !self.has_started
    }

    pub(in crate::forecast) fn lift(&mut self, refusal: Refusal) {
        self.lifted |= 1 << refusal as u16;
    }

    pub(super) fn has_lifted(self, refusal: Refusal) -> bool {
        self.lifted & (1 << refusal as u16) != 0
    }

    /// Whether it starts in spite of the pods' marks and budgets, since its deadline overrides them.
    pub(in crate::forecast) fn overrides_pods(self) -> bool {
        self.deadline.is_some() && self.trigger == Some(Trigger::Drift)
    }
}
