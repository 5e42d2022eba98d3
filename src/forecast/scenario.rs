//! One drain, as far as it can be worked out before any order of events is chosen.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::{
    drainer::kubectl::{self, Flags},
    eviction::{self, BudgetCache, BudgetModel, Gate, side_effects, termination},
    notes::Notes,
    scheduler::Pending,
    workloads::{self, Plan, Prospect, Replacement, Succession, Workload, WorkloadContext},
    world::{World, owner_key},
};
use crate::api::Fate;
use crate::cluster::{NodeId, Pod, PodId};

/// A place in [`Scenario::groups`].
pub(super) type GroupId = usize;

/// A pod on one of the drained nodes.
pub(super) struct Subject<'a> {
    pub(super) id: PodId,
    pub(super) pod: &'a Pod,
    pub(super) group: GroupId,
    /// None if kubectl skips it.
    pub(super) gate: Option<Gate<'a>>,
    pub(super) hangs: bool,
    pub(super) plan: Plan<'a>,
    pub(super) notes: Notes,
}

pub(super) struct Scenario<'a> {
    pub(super) world: Rc<WorkloadContext<'a>>,
    /// Node by node.
    pub(super) subjects: Vec<Subject<'a>>,
    /// For each node.
    pub(super) flags: Vec<Flags>,
    /// The subjects of each workload, whose replicas are interchangeable.
    pub(super) groups: Vec<Vec<usize>>,
    pub(super) workloads: Vec<(Rc<Workload<'a>>, GroupId)>,
    /// Pods that were already Pending, and that this drain may set in motion.
    pub(super) pending: Vec<Rc<Pending<'a>>>,
    /// Pods that matter to a budget or a workload here, and are on their way to Ready.
    pub(super) starting: Vec<PodId>,
    subject_of: HashMap<PodId, usize>,
}

impl<'a> Scenario<'a> {
    /// `nodes` must be sorted.
    pub(super) fn new(
        world: &Rc<WorkloadContext<'a>>,
        budgets: &BudgetCache<'a>,
        nodes: &[NodeId],
        pending: &[Rc<Pending<'a>>],
    ) -> Self {
        let stays_up = |id| {
            world
                .snapshot
                .node_id(&world.pod(id).node)
                .is_some_and(|node| nodes.binary_search(&node).is_err())
        };
        let (mut subjects, mut flags) = (Vec::new(), Vec::new());
        for &node in nodes {
            let mut needed = Flags::default();
            subjects.extend(
                world
                    .snapshot
                    .pods_on(node)
                    .iter()
                    .map(|&id| Subject::new(world, budgets, id, &mut needed, stays_up)),
            );
            flags.push(needed);
        }
        let mut scenario = Self {
            world: world.clone(),
            subject_of: subjects.iter().map(|subject| subject.id).zip(0..).collect(),
            subjects,
            flags,
            groups: Vec::new(),
            workloads: Vec::new(),
            pending: pending
                .iter()
                .filter(|pod| pod.is_stirred_by(nodes))
                .cloned()
                .collect(),
            starting: Vec::new(),
        };
        scenario.form_groups();
        scenario.find_starting(world);
        scenario
    }

    fn form_groups(&mut self) {
        let (mut by_service, mut seen) = (HashMap::default(), HashSet::default());
        for (index, subject) in self.subjects.iter_mut().enumerate() {
            let meta = &subject.pod.meta;
            let service = subject
                .plan
                .workload
                .as_ref()
                .map(|workload| workload.service);
            let key = service.or_else(|| meta.controller().map(|owner| owner_key(meta, owner)));
            let next = self.groups.len();
            subject.group = key.map_or(next, |key| *by_service.entry(key).or_insert(next));
            self.groups
                .resize_with(next.max(subject.group + 1), Vec::new);
            self.groups[subject.group].push(index);
            if let Some(workload) = subject
                .plan
                .workload
                .as_ref()
                .filter(|workload| seen.insert(Rc::as_ptr(workload)))
            {
                self.workloads.push((workload.clone(), subject.group));
            }
        }
    }

    fn find_starting(&mut self, world: &World) {
        let mut seen = HashSet::default();
        let budgets = self
            .subjects
            .iter()
            .filter_map(Subject::budget)
            .filter(|model| seen.insert(Rc::as_ptr(model)));
        let peers = self
            .workloads
            .iter()
            .flat_map(|(workload, _)| &workload.peers);
        let relevant = budgets
            .flat_map(|model| &model.members)
            .chain(peers)
            .copied();
        let has_kubelet = |pod| {
            world
                .node_of(pod)
                .is_some_and(|node| !termination::kubelet_is_down(node))
        };
        self.starting = relevant
            .filter(|&id| world.is_starting(world.pod(id)) && has_kubelet(world.pod(id)))
            .collect();
        self.starting.sort_unstable();
        self.starting.dedup();
    }

    pub(super) fn subject(&self, pod: PodId) -> Option<&Subject<'a>> {
        self.subject_of
            .get(&pod)
            .map(|&index| &self.subjects[index])
    }

    pub(super) fn replacements(&self) -> impl Iterator<Item = &Replacement<'a>> {
        let vacancies = self
            .workloads
            .iter()
            .flat_map(|(workload, _)| &workload.vacancies);
        self.subjects
            .iter()
            .filter_map(Subject::replacement)
            .chain(vacancies)
    }

    /// Whether any pod in it may or may not turn Ready.
    pub(super) fn has_unsure_pods(&self) -> bool {
        !self.starting.is_empty()
            || !self.pending.is_empty()
            || self.replacements().any(|r| r.prospect != Prospect::Ready)
    }
}

impl<'a> Subject<'a> {
    fn new(
        world: &WorkloadContext<'a>,
        budgets: &BudgetCache<'a>,
        id: PodId,
        flags: &mut Flags,
        stays_up: impl Fn(PodId) -> bool,
    ) -> Self {
        let (pod, mut notes) = (world.pod(id), Notes::default());
        if kubectl::skips(world, pod, flags, &mut notes) {
            return Self {
                id,
                pod,
                group: 0,
                gate: None,
                hangs: false,
                plan: Plan::settled(Fate::Stays),
                notes,
            };
        }
        let gate = Some(eviction::gate(world, budgets, pod, stays_up, &mut notes));
        let plan = workloads::plan(world, pod, &mut notes);
        termination::explain(world, pod, &mut notes);
        if pod.is_active() {
            side_effects::explain(world, pod, &mut notes);
        }
        Self {
            id,
            pod,
            group: 0,
            gate,
            hangs: termination::hangs(world, pod),
            plan,
            notes,
        }
    }

    /// Whether it may be replaced in a way that is not played out.
    pub(super) fn is_stranger(&self) -> bool {
        match &self.plan.succession {
            Succession::Settled(_) => false,
            Succession::Unknown(_) => true,
            Succession::Replaced(replacement) => replacement
                .design
                .blueprint
                .as_ref()
                .is_ok_and(|blueprint| !blueprint.pod.spec().scheduling_gates.is_empty()),
        }
    }

    pub(super) fn budget(&self) -> Option<&Rc<BudgetModel<'a>>> {
        if let Some(Gate::Budget(model)) = &self.gate {
            Some(model)
        } else {
            None
        }
    }

    pub(super) fn replacement(&self) -> Option<&Replacement<'a>> {
        if let Succession::Replaced(replacement) = &self.plan.succession {
            Some(replacement)
        } else {
            None
        }
    }
}
