//! One drain, as far as it can be worked out before any order of events is chosen.

use std::{collections::BTreeSet, rc::Rc};

use foldhash::{HashMap, HashSet};

pub(super) use super::drained_pod::{DrainedPod, GroupId, NodeEvent};
use super::{
    context::{Context, owner_key},
    dependencies::{self, Dependencies, Majority},
    drainer::Flags,
    eviction::{BudgetCache, termination},
    scheduler::{Pending, unexplained::NodeLoad},
    workloads::{Readiness, Replacement, Workload, WorkloadContext},
};
use crate::api::{Finding, Reason};
use crate::cluster::{NodeId, PodId};

pub(super) struct Scenario<'a> {
    pub(super) context: Rc<WorkloadContext<'a>>,
    /// Node by node.
    pub(super) drained_pods: Vec<DrainedPod<'a>>,
    /// For each node.
    pub(super) events: Vec<NodeEvent<'a>>,
    /// For each node.
    pub(super) flags: Vec<Flags>,
    /// The drained pods of each workload, whose replicas are interchangeable.
    pub(super) groups: Vec<Vec<usize>>,
    pub(super) workloads: Vec<(Rc<Workload<'a>>, GroupId)>,
    /// Pods that were already Pending, and that may be scheduled because of this drain.
    pub(super) pending: Vec<Rc<Pending<'a>>>,
    /// Pods that matter to a budget or a workload here, and are on their way to Ready.
    pub(super) starting: Vec<PodId>,
    pub(super) dependencies: Dependencies<'a>,
    /// Set where the cluster carries on from this drain, so that its effects are wanted.
    pub(super) roll_step: Option<RollStep>,
    index_of: HashMap<PodId, usize>,
}

pub(super) struct RollStep {
    /// How many pods earlier drains have made, so that each gets a name of its own.
    pub(super) pods_made: usize,
    /// Pods that are deleted at the start, with no eviction.
    pub(super) deleted: Vec<PodId>,
    /// Each takes one new pod that fits there, whatever the scores.
    pub(super) preferred_nodes: Vec<NodeId>,
}

impl<'a> Scenario<'a> {
    /// `nodes` must be sorted, and `events` in their order.
    pub(super) fn new(
        context: &Rc<WorkloadContext<'a>>,
        budgets: &BudgetCache<'a>,
        nodes: &[NodeId],
        events: Vec<NodeEvent<'a>>,
        pending: &[Rc<Pending<'a>>],
    ) -> Self {
        let stays_up = |id| {
            let node = context.snapshot.node_id(&context.pod(id).node);
            node.is_some_and(|node| nodes.binary_search(&node).is_err())
        };
        let (mut drained_pods, mut flags) = (Vec::new(), Vec::new());
        for (&node, &event) in nodes.iter().zip(&events) {
            let mut needed = Flags::default();
            let load = NodeLoad::new(context, &context.nodes, node);
            for &id in context.snapshot.pods_on(node) {
                let mut drained =
                    DrainedPod::new(context, budgets, (id, event), &mut needed, stays_up);
                drained.note_unexplained(context, &load);
                drained_pods.push(drained);
            }
            flags.push(needed);
        }
        let mut scenario = Self {
            context: context.clone(),
            index_of: drained_pods
                .iter()
                .map(|drained| drained.id)
                .zip(0..)
                .collect(),
            drained_pods,
            events,
            flags,
            groups: Vec::new(),
            workloads: Vec::new(),
            pending: pending
                .iter()
                .filter(|pod| pod.may_schedule_after_draining(nodes))
                .cloned()
                .collect(),
            starting: Vec::new(),
            dependencies: Dependencies::default(),
            roll_step: None,
        };
        scenario.form_groups();
        scenario.find_dependents(context, nodes);
        scenario.find_starting(context);
        scenario
    }

    fn form_groups(&mut self) {
        let (mut by_top_owner, mut seen) = (HashMap::default(), HashSet::default());
        for (index, drained) in self.drained_pods.iter_mut().enumerate() {
            let meta = &drained.pod.meta;
            let workload = drained.plan.workload.as_ref();
            let top_owner = workload.map(|workload| workload.top_owner);
            let key = top_owner.or_else(|| meta.controller().map(|owner| owner_key(meta, owner)));
            let next = self.groups.len();
            drained.group = key.map_or(next, |key| *by_top_owner.entry(key).or_insert(next));
            self.groups
                .resize_with(next.max(drained.group + 1), Vec::new);
            self.groups[drained.group].push(index);
            if let Some(workload) = workload.filter(|workload| seen.insert(Rc::as_ptr(workload))) {
                self.workloads.push((workload.clone(), drained.group));
            }
        }
    }

    fn find_dependents(&mut self, context: &Context<'a>, nodes: &[NodeId]) {
        self.dependencies = Dependencies::new(context, nodes, self.is_failure());
        let is_drained = |pod| self.index_of.contains_key(&pod);
        self.dependencies.majorities = (self.workloads.iter())
            .filter_map(|(workload, _)| Majority::at_stake(context, workload, is_drained))
            .collect();
        for drained in &mut self.drained_pods {
            dependencies::explain_traffic_policy(context, drained.pod, &mut drained.notes);
            if drained.pod.is_active() {
                dependencies::consult_kinds(context.snapshot, &mut drained.notes);
            }
            if let Some(drain) = drained.drain().filter(|_| drained.replacement().is_some())
                && let Some(finding) = self.dependencies.refused_cordon(context, drain)
            {
                let message =
                    "The cordon is refused, so the replacement may land on this node again.";
                let risk = Finding::new(Reason::HarmPossible, message, finding.remedy);
                drained
                    .notes
                    .add_risk(risk.leading_to(Reason::ToleratesCordon));
            }
        }
        if let Some(loss) = &self.dependencies.control_plane {
            for pod in loss.members.iter().filter_map(|(_, pod)| *pod) {
                let notes = &mut self.drained_pods[self.index_of[&pod]].notes;
                notes.findings.push(loss.finding.clone());
            }
        }
    }

    fn find_starting(&mut self, context: &Context) {
        let mut seen = HashSet::default();
        let budgets = self.drained_pods.iter().filter_map(DrainedPod::budget);
        let budgets = budgets.filter(|model| seen.insert(Rc::as_ptr(model)));
        let members = budgets.flat_map(|model| &model.members);
        let peers = self.workloads.iter().flat_map(|(it, _)| &it.peers);
        let endpoints = self.dependencies.services.iter().flat_map(|it| &*it.pods);
        let is_starting = |&id: &PodId| {
            let pod = context.pod(id);
            context.is_starting(pod) && termination::has_live_kubelet(context, pod)
        };
        let relevant = members.chain(peers).chain(endpoints).copied();
        self.starting = Vec::from_iter(BTreeSet::from_iter(relevant.filter(is_starting)));
    }

    pub(super) fn is_failure(&self) -> bool {
        matches!(self.events.first(), Some(NodeEvent::Failure(_)))
    }

    /// The place of a drained pod in `drained_pods`.
    pub(super) fn index_of(&self, pod: PodId) -> usize {
        self.index_of[&pod]
    }

    pub(super) fn drained(&self, pod: PodId) -> Option<&DrainedPod<'a>> {
        Some(&self.drained_pods[*self.index_of.get(&pod)?])
    }

    pub(super) fn pods_in_group(&self, group: GroupId) -> impl Iterator<Item = &DrainedPod<'a>> {
        let members = self.groups[group].iter();
        members.map(|&index| &self.drained_pods[index])
    }

    pub(super) fn replacements(&self) -> impl Iterator<Item = &Replacement<'a>> {
        let vacancies = self
            .workloads
            .iter()
            .flat_map(|(workload, _)| &workload.vacancies);
        self.drained_pods
            .iter()
            .filter_map(DrainedPod::replacement)
            .chain(vacancies)
    }

    /// Whether any pod in it may or may not turn Ready.
    pub(super) fn has_unsure_pods(&self) -> bool {
        !self.starting.is_empty()
            || !self.pending.is_empty()
            || self.replacements().any(|r| r.readiness != Readiness::Ready)
    }
}
