//! One drain, as far as it can be worked out before any order of events is chosen.

use std::{collections::BTreeSet, ops::Range, rc::Rc};

use foldhash::{HashMap, HashSet};

pub(super) use super::drained_pod::{DrainedPod, GroupId, NodeEvent};
use super::{
    added_nodes::AddedNodes,
    admission,
    context::{Context, owner_key},
    dependencies::{self, Dependencies, Majority},
    drainer::{Flags, Stance},
    eviction::{BudgetCache, termination},
    scheduler::{Pending, unexplained::NodeLoad},
    workloads::{Readiness, Replacement, Workload, WorkloadContext},
};
use crate::api::{Finding, Reason};
use crate::cluster::{Node, NodeId, PodId};

pub(super) struct Scenario<'a> {
    pub(super) context: Rc<WorkloadContext<'a>>,
    /// Node by node.
    pub(super) drained_pods: Vec<DrainedPod<'a>>,
    /// For each node.
    pub(super) events: Vec<NodeEvent<'a>>,
    /// For each node.
    pub(super) flags: Vec<Flags>,
    /// For each node.
    pub(super) stances: Vec<Stance>,
    /// For each node, its places in `drained_pods`.
    pods_of_nodes: Vec<Range<usize>>,
    /// The nodes that their autoscaler deletes, and so does not count against its limits.
    pub(super) leaving: Vec<&'a Node>,
    /// The new nodes that are there before the first eviction.
    pub(super) launched: AddedNodes,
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
        let (mut drained_pods, mut flags, mut pods_of_nodes) = (Vec::new(), Vec::new(), Vec::new());
        for (&node, &event) in nodes.iter().zip(&events) {
            let (mut needed, first) = (Flags::default(), drained_pods.len());
            let load = NodeLoad::new(context, &context.nodes, node);
            for &id in context.snapshot.pods_on(node) {
                let mut drained =
                    DrainedPod::new(context, budgets, (id, event), &mut needed, stays_up);
                drained.note_unexplained(context, &load);
                drained_pods.push(drained);
            }
            flags.push(needed);
            pods_of_nodes.push(first..drained_pods.len());
        }
        let drains = || events.iter().map(|event| event.drain());
        let stances =
            drains().map(|drain| drain.map_or_else(Stance::default, |it| it.stance(context)));
        let (stances, leaving) = (stances.collect(), drains().flatten());
        let leaving = leaving.filter(|drain| drain.terms.has_templates);
        let leaving = leaving.map(|drain| drain.node).collect();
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
            stances,
            pods_of_nodes,
            leaving,
            launched: AddedNodes::default(),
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
        for place in 0..nodes.len() {
            for refusal in Vec::from_iter(scenario.stances[place].refusals().cloned()) {
                scenario.hold_pods(place, &refusal);
            }
            if scenario.stances[place].notes.uncertain && !scenario.is_refused(place) {
                scenario.doubt_start(place);
            }
        }
        scenario.form_groups();
        scenario.find_dependents(context, nodes);
        scenario.find_starting(context);
        scenario
    }

    /// Those of the node at that place among the drained ones.
    fn pods_to_evict(&mut self, place: usize) -> impl Iterator<Item = &mut DrainedPod<'a>> {
        let pods = self.drained_pods[self.pods_of_nodes[place].clone()].iter_mut();
        pods.filter(|drained| drained.eviction_check.is_some())
    }

    fn hold_pods(&mut self, place: usize, refusal: &Finding) {
        (self.pods_to_evict(place)).for_each(|drained| drained.refuse(refusal.clone()));
    }

    /// The drainer does not start on the node at that place, because of the node or its pool.
    pub(super) fn refuse_node(&mut self, place: usize, refusal: Finding) {
        if !self.stances[place].notes.has(refusal.reason) {
            self.hold_pods(place, &refusal);
            self.stances[place].notes.findings.push(refusal);
        }
    }

    pub(super) fn refuse_pod(&mut self, pod: PodId, refusal: Finding) {
        self.drained_pods[self.index_of[&pod]].refuse(refusal);
    }

    pub(super) fn doubt_pod(&mut self, pod: PodId, risk: Finding) {
        self.drained_pods[self.index_of[&pod]].notes.add_risk(risk);
    }

    /// Whether the drainer stays away from the node at that place.
    pub(super) fn is_refused(&self, place: usize) -> bool {
        let mut pods = self.drained_pods[self.pods_of_nodes[place].clone()].iter();
        self.stances[place].refusals().next().is_some() || pods.any(|it| it.keeps_drainer_away)
    }

    /// Whether the drainer starts on the node at that place is a guess, and so is each eviction.
    pub(super) fn doubt_start(&mut self, place: usize) {
        self.stances[place].is_guess = true;
        for drained in self.pods_to_evict(place) {
            (drained.notes).add_risk(Finding::general(Reason::StartGuessed));
        }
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
        let workloads = Vec::from_iter(self.workloads.iter().map(|(workload, _)| &**workload));
        self.dependencies.majorities = Majority::at_stake(context, &workloads, is_drained);
        for drained in &mut self.drained_pods {
            dependencies::explain_traffic_policy(context, drained.pod, &mut drained.notes);
            if drained.pod.is_active() {
                dependencies::consult_kinds(context, &mut drained.notes);
                admission::policy::consult_kinds(context, &mut drained.notes);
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
        let peers = self.workloads.iter().flat_map(|(it, _)| it.pods_of_group());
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

    /// That group, and those of the StatefulSets that are one with its workload.
    pub(super) fn with_other_sets(&self, group: GroupId) -> impl Iterator<Item = GroupId> {
        let workload = self.drained_pods[self.groups[group][0]]
            .plan
            .workload
            .as_ref();
        let grouped = workload.filter(|workload| workload.stateful_group.is_some());
        let others = grouped.into_iter().flat_map(move |own| {
            let all = self.workloads.iter();
            all.filter(move |(other, id)| *id != group && own.is_grouped_with(other))
        });
        others.map(|(_, id)| *id).chain([group])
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
