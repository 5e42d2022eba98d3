//! A pod on a node that is drained or fails, as far as it is known before any order is chosen.

use std::rc::Rc;

use super::{
    admission,
    drainer::{Flags, NodeDrain, OptOut, Skipped},
    eviction::{
        self, BudgetCache, BudgetModel, EvictionCheck, delays, explain_budget, local_state,
        side_effects, termination,
    },
    failure::NodeFailure,
    notes::Notes,
    scheduler::unexplained::NodeLoad,
    startup::node_plugin,
    workloads::{
        self, AfterEviction, Replacement, ReplacementPlan, Trigger, WorkloadContext, WorkloadKind,
    },
};
use crate::api::{Fate, Finding, Reason};
use crate::cluster::{Budget, Kind, Meta, Pod, PodId};

/// An index into a scenario's groups.
pub(super) type GroupId = usize;

/// What happens to one node.
#[derive(Clone, Copy)]
pub(super) enum NodeEvent<'a> {
    Drain(NodeDrain<'a>),
    Failure(NodeFailure<'a>),
}

impl<'a> NodeEvent<'a> {
    pub(super) fn drain(self) -> Option<NodeDrain<'a>> {
        match self {
            Self::Drain(drain) => Some(drain),
            Self::Failure(_) => None,
        }
    }
}

pub(super) struct DrainedPod<'a> {
    pub(super) id: PodId,
    pub(super) pod: &'a Pod,
    pub(super) group: GroupId,
    event: NodeEvent<'a>,
    /// None if it is skipped.
    pub(super) eviction_check: Option<EvictionCheck<'a>>,
    /// Whether the drainer itself will not evict it.
    pub(super) is_held: bool,
    /// Whether the drainer does not start on the node because of it.
    pub(super) keeps_drainer_away: bool,
    pub(super) hangs: bool,
    pub(super) plan: ReplacementPlan<'a>,
    pub(super) notes: Notes,
}

impl<'a> DrainedPod<'a> {
    /// `stays_up` tells whether a pod is on a node that is left alone.
    pub(super) fn new(
        context: &WorkloadContext<'a>,
        budgets: &BudgetCache<'a>,
        (id, event): (PodId, NodeEvent<'a>),
        flags: &mut Flags,
        stays_up: impl Fn(PodId) -> bool,
    ) -> Self {
        let mut drained = Self {
            id,
            pod: context.pod(id),
            group: 0,
            event,
            eviction_check: None,
            is_held: false,
            keeps_drainer_away: false,
            hangs: false,
            plan: ReplacementPlan::settled(Fate::Stays),
            notes: Notes::default(),
        };
        match event {
            NodeEvent::Drain(drain) => {
                let skipped = drain.skips(context, drained.pod, &mut drained.notes);
                if drain.drainer.is_kubectl() {
                    flags.raise(drained.pod, skipped);
                }
                match skipped {
                    None => {
                        drained.evict(context, budgets, drain, &stays_up);
                        if drain.deletes_at_once(drained.pod) {
                            drained.eviction_check = Some(EvictionCheck::Allowed);
                            let what =
                                "It is deleted at once, as its grace period outlasts the node's";
                            drained.bypass_protection(context, budgets, drain, stays_up, what);
                        }
                    }
                    Some(Skipped::Workload) => {
                        let what = "It is killed when the node goes down";
                        drained.bypass_protection(context, budgets, drain, &stays_up, what);
                        drained.go_down_with_node(context, drain, stays_up);
                    }
                    Some(Skipped::DaemonSetPod) if drain.wipes_node() => {
                        local_state::explain(
                            context.snapshot,
                            drained.pod,
                            true,
                            &mut drained.notes,
                        );
                    }
                    Some(Skipped::DaemonSetPod | Skipped::StaticPod | Skipped::Drainer) => {}
                }
                drained.hold(context, budgets, drain);
                drain.explain_lost_volumes(context, drained.pod, &mut drained.notes);
            }
            NodeEvent::Failure(failure) => drained.fail(context, failure, stays_up),
        }
        drained
    }

    fn evict(
        &mut self,
        context: &WorkloadContext<'a>,
        budgets: &BudgetCache<'a>,
        drain: NodeDrain,
        stays_up: impl Fn(PodId) -> bool,
    ) {
        let (pod, notes) = (self.pod, &mut self.notes);
        let check = eviction::check(context, budgets, pod, drain.drainer, stays_up, notes);
        delays::explain(context, pod, &check, notes);
        self.eviction_check = Some(check);
        self.plan = workloads::plan(context, pod, notes);
        match self.plan.after_eviction {
            AfterEviction::Replaced(_) => delays::explain_broken(context, pod, notes),
            AfterEviction::Settled(Fate::Stays) if pod.belongs_to_node() => notes.add(
                Reason::DaemonSetPod,
                format!(
                    "It belongs to the node, and {} evicts it too.",
                    drain.drainer.title
                ),
                "None needed: each other node has a pod of its own.",
            ),
            _ => {}
        }
        if drain.waits_for_stuck_pods() {
            self.hangs = termination::hangs(context, pod)
                || admission::policy::findings::keeps_terminating(context, pod, notes);
            termination::explain(context, pod, notes);
            if let Some(finding) = node_plugin::holds_up(context, &context.startup, pod) {
                self.hangs |= finding.reason == Reason::VolumeNotUnmounted;
                notes.add_risk(finding);
            }
        }
        if pod.is_active() {
            side_effects::explain(context, pod, drain, notes);
            drain.explain_ignored_marks(context, pod, notes);
            drain.explain_grace(pod, notes);
        }
    }

    /// Finds what keeps the drainer from asking to evict it.
    fn hold(&mut self, context: &WorkloadContext<'a>, budgets: &BudgetCache<'a>, drain: NodeDrain) {
        let (pod, is_skipped) = (self.pod, self.eviction_check.is_none());
        match drain.pod_opt_out(context, pod, is_skipped) {
            Some(OptOut::Refuses(finding)) => self.refuse(finding),
            Some(OptOut::Waits(_)) if drain.deletes_at_once(pod) => {}
            Some(OptOut::Waits(finding)) => {
                self.eviction_check = Some(EvictionCheck::Refused);
                self.is_held = drain.terms.deadline.is_none();
                self.notes.findings.push(finding);
            }
            None => {}
        }
        if is_skipped {
            return;
        }
        for objection in drain.objections(context, pod) {
            self.refuse(objection);
        }
        if !drain.checks_budgets() {
            return;
        }
        let selecting = context.snapshot.budgets_selecting(pod);
        let models = selecting
            .iter()
            .map(|budget| budgets.model(context, budget));
        let closed = Vec::from_iter(models.filter(|model| drain.objects_to(pod, Some(model))));
        if !closed.is_empty() || (selecting.len() > 1 && drain.objects_to(pod, None)) {
            self.refuse(drain.objection_to_budget());
        }
        if let ([model], 1) = (&closed[..], selecting.len()) {
            // Its operator waits for a cordon that never comes.
            self.notes.retract(Reason::BudgetOpenedByOperator);
            if !self.notes.has(Reason::BudgetNeverOpens) {
                explain_budget::blocked(context, model, pod, &[], &mut self.notes);
            }
        }
    }

    /// The drainer does not start on its node, for that reason.
    pub(super) fn refuse(&mut self, finding: Finding) {
        (self.is_held, self.keeps_drainer_away) = (true, true);
        self.eviction_check = Some(EvictionCheck::Refused);
        self.notes.findings.push(finding);
    }

    /// For a pod that goes without an eviction, as `what` says, whatever its budget or its mark.
    fn bypass_protection(
        &mut self,
        context: &WorkloadContext<'a>,
        budgets: &BudgetCache<'a>,
        drain: NodeDrain,
        stays_up: impl Fn(PodId) -> bool,
        what: &str,
    ) {
        self.notes.consulted(Kind::PodDisruptionBudget);
        let is_broken = |budget: &&'a Budget| {
            let model = budgets.model(context, budget);
            let members = model.members.iter().copied();
            let going = members.filter(|&id| !stays_up(id) && context.pod(id).is_ready());
            self.pod.is_ready() && going.count() as i64 > model.initial.allowed.into()
        };
        let protection = match context
            .snapshot
            .budgets_selecting(self.pod)
            .into_iter()
            .find(is_broken)
        {
            Some(budget) => format!(
                "PodDisruptionBudget {} does not allow that",
                budget.meta.name
            ),
            None if drain.is_opted_out(self.pod) => "it is marked to be left alone".to_owned(),
            None => return,
        };
        let message = format!("{what}, although {protection}.");
        self.notes.tell(Reason::ProtectionBypassed, message);
    }

    /// For a pod that the drainer skips, although it does not belong to the node.
    fn go_down_with_node(
        &mut self,
        context: &WorkloadContext<'a>,
        drain: NodeDrain,
        stays_up: impl Fn(PodId) -> bool,
    ) {
        if drain.wipes_node() {
            local_state::explain(context.snapshot, self.pod, true, &mut self.notes);
        }
        let mut notes = Notes::default();
        let plan = workloads::plan(context, self.pod, &mut notes);
        let until = match plan.after_eviction {
            _ if !drain.wipes_node() => "the node is back",
            AfterEviction::Replaced(_) => "the Node is deleted and a replacement is Ready",
            AfterEviction::Settled(fate) => return self.settle(fate, &notes),
            AfterEviction::Unknown(_) => return self.settle(Fate::Unknown, &notes),
        };
        explain_outage(context, self.pod, &plan, until, stays_up, &mut self.notes);
        let kind = plan.workload.as_ref().map(|workload| &workload.kind);
        if matches!(
            kind,
            None | Some(WorkloadKind::Job(_) | WorkloadKind::Restarts)
        ) {
            self.notes.tell(
                Reason::WorkRestarts,
                "Its work is cut off when the node goes down.",
            );
        }
    }

    fn settle(&mut self, fate: Fate, why: &Notes) {
        self.plan = ReplacementPlan::settled(fate);
        self.notes.include(why);
    }

    fn fail(
        &mut self,
        context: &WorkloadContext<'a>,
        failure: NodeFailure,
        stays_up: impl Fn(PodId) -> bool,
    ) {
        let (pod, notes) = (self.pod, &mut self.notes);
        let daemon_set = (pod.meta.controller()).filter(|owner| owner.kind == "DaemonSet");
        if pod.is_static() || daemon_set.is_some() {
            let reason = daemon_set.map_or(Reason::StaticPod, |_| Reason::DaemonSetPod);
            let message = "It belongs to the node, and goes down with it.";
            return notes.add(reason, message, "None needed: it comes back with the node.");
        }
        self.eviction_check = Some(EvictionCheck::Allowed);
        self.hangs = termination::hangs(context, pod);
        self.plan = workloads::plan(context, pod, notes);
        if !pod.is_active() {
            return;
        }
        if std::mem::take(&mut notes.must_migrate) {
            notes.add_uncertain(
                Reason::WorkRestarts,
                "Its work cannot be moved off a node that has failed.",
                "Check that its operator starts it again elsewhere.",
            );
        }
        if !matches!(self.plan.after_eviction, AfterEviction::Settled(_)) {
            failure.explain(pod, notes);
        }
        if let AfterEviction::Replaced(replacement) = &self.plan.after_eviction
            && replacement.trigger == Trigger::Gone
            && !self.hangs
        {
            NodeFailure::explain_finalizers(pod, notes);
        }
        local_state::explain(context.snapshot, pod, false, notes);
        let until = "a replacement is Ready";
        explain_outage(context, pod, &self.plan, until, stays_up, notes);
    }

    pub(super) fn drain(&self) -> Option<NodeDrain<'a>> {
        self.event.drain()
    }

    /// Whether it is evicted only once the node's other pods are gone.
    pub(super) fn goes_last(&self) -> bool {
        self.eviction_check.is_some() && self.drain().is_some_and(|it| it.evicts_last(self.pod))
    }

    pub(super) fn failure(&self) -> Option<NodeFailure<'a>> {
        match self.event {
            NodeEvent::Drain(_) => None,
            NodeEvent::Failure(failure) => Some(failure),
        }
    }

    /// Doubts the rules where they contradict the running pod.
    pub(super) fn note_unexplained(&mut self, context: &WorkloadContext, load: &NodeLoad) {
        let AfterEviction::Replaced(replacement) = &self.plan.after_eviction else {
            return;
        };
        admission::explain_running(context, self.pod, &mut self.notes);
        if let Ok(admitted) = &replacement.variants.expected {
            load.explain(
                context,
                &context.nodes,
                (self.pod, &admitted.pod),
                &mut self.notes,
            );
        }
    }

    /// Whether it has an unknown controller or a scheduling gate, so that its replacement may take
    /// room that the usual runs do not count.
    pub(super) fn has_unknown_replacement(&self) -> bool {
        match &self.plan.after_eviction {
            AfterEviction::Settled(_) => false,
            AfterEviction::Unknown(_) => true,
            AfterEviction::Replaced(replacement) => replacement
                .variants
                .expected
                .as_ref()
                .is_ok_and(|admitted| !admitted.pod.spec().scheduling_gates.is_empty()),
        }
    }

    pub(super) fn budget(&self) -> Option<&Rc<BudgetModel<'a>>> {
        if let Some(EvictionCheck::Budget(model)) = &self.eviction_check {
            Some(model)
        } else {
            None
        }
    }

    /// The budget whose status its eviction changes. One that is not Ready passes without that.
    pub(super) fn budget_to_spend(&self) -> Option<&'a Meta> {
        let model = self.budget().filter(|_| self.pod.is_ready())?;
        Some(&model.budget.meta)
    }

    pub(super) fn replacement(&self) -> Option<&Replacement<'a>> {
        if let AfterEviction::Replaced(replacement) = &self.plan.after_eviction {
            Some(replacement)
        } else {
            None
        }
    }
}

/// For a pod that stops with its node, and so at the same moment as its replicas there.
fn explain_outage(
    context: &WorkloadContext,
    pod: &Pod,
    plan: &ReplacementPlan,
    until: &str,
    stays_up: impl Fn(PodId) -> bool,
    notes: &mut Notes,
) {
    if let Some(workload) = &plan.workload
        && is_last_ready_replica(context, pod, plan, stays_up)
    {
        notes.add(
            Reason::NoReadyReplica,
            format!(
                "{} has no ready replica from when the node goes down until {until}.",
                workload.title()
            ),
            "Run a replica on another node, or accept the outage.",
        );
    }
}

/// Whether its workload has no Ready replica once the pods that do not stay up are gone.
pub(super) fn is_last_ready_replica(
    context: &WorkloadContext,
    pod: &Pod,
    plan: &ReplacementPlan,
    stays_up: impl Fn(PodId) -> bool,
) -> bool {
    let serves = |&id: &PodId| context.pod(id).is_ready() && stays_up(id);
    plan.workload.as_ref().is_some_and(|workload| {
        matches!(
            workload.kind,
            WorkloadKind::Replicas | WorkloadKind::Ordered(_)
        ) && pod.is_ready()
            && !workload.stand_ins().any(serves)
    })
}
