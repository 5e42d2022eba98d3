//! What the controllers' rules have in common: a workload, and what follows when its pod goes.

use std::{cell::OnceCell, rc::Rc};

use super::{
    job_failures::{FailureEffect, JobFailures},
    sync_errors::SyncError,
    variants::PodVariants,
};
use crate::api::{Fate, Reason};
use crate::cluster::{Health, Labels, Pod, PodId, PodSpec, REVISION_HASH, Shared, Time};
use crate::forecast::{
    context::{Context, OwnerKey},
    eviction::termination,
    memo::Memo,
    notes::Notes,
    stateful_groups::StatefulGroup,
};
use crate::wording::node_word;

/// A controller sends at most this many creations at once, which also bounds our work.
pub(in crate::forecast) const MOST_VACANCIES: usize = 500;

/// What follows a pod's removal.
pub(in crate::forecast) enum AfterEviction<'a> {
    /// Known without playing the drain out.
    Settled(Fate),
    Replaced(Replacement<'a>),
    /// The controller is unknown. Holds a copy of the pod, which it may create and which would take
    /// room.
    Unknown(Replacement<'a>),
}

/// A pod that a controller will try to create.
#[derive(Clone)]
pub(in crate::forecast) struct Replacement<'a> {
    pub(in crate::forecast) variants: Rc<PodVariants<'a>>,
    pub(in crate::forecast) trigger: Trigger,
    pub(in crate::forecast) ordinal: Option<i64>,
    pub(in crate::forecast) failure_effect: FailureEffect,
    pub(in crate::forecast) readiness: Readiness,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::forecast) enum Trigger {
    /// As soon as the old pod is terminating, so the two overlap.
    Terminating,
    /// Only once the old pod has ended.
    Gone,
}

/// Whether a pod turns Ready once it has a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::forecast) enum Readiness {
    Ready,
    ProbablyReady,
    ProbablyNot,
}

impl Readiness {
    /// For a pod made from another revision than the one it replaces, by that revision's pods.
    pub(super) fn of_revision<'p>(context: &Context, pods: impl Iterator<Item = &'p Pod>) -> Self {
        let judge = |pod: &Pod| match pod.state.health {
            Health::Ready => Self::Ready,
            // A pod that has no node says nothing of its containers.
            _ if context.is_starting(pod) || pod.node.is_empty() => Self::ProbablyReady,
            _ => Self::ProbablyNot,
        };
        let agreed = |a, b| if a == b { a } else { Self::ProbablyReady };
        pods.map(judge)
            .reduce(agreed)
            .unwrap_or(Self::ProbablyReady)
    }
}

/// A controller and its pods, as they stand in the snapshot.
pub(in crate::forecast) struct Workload<'a> {
    pub(in crate::forecast) key: OwnerKey<'a>,
    /// The owner that people know it by: the Deployment, where there is one.
    pub(in crate::forecast) top_owner: OwnerKey<'a>,
    /// Its active pods.
    pub(in crate::forecast) members: Vec<PodId>,
    /// The active pods of the whole top owner: for a Deployment, those of all its ReplicaSets.
    pub(in crate::forecast) peers: Vec<PodId>,
    /// For a StatefulSet, the sets whose pods stand in for one another, itself included.
    pub(in crate::forecast) stateful_group: Option<Rc<StatefulGroup<'a>>>,
    /// The active pods of the other sets of that group.
    pub(in crate::forecast) pods_of_other_sets: Vec<PodId>,
    /// Whether one of its pods is the group's primary, for which the other sets do not stand in.
    pub(in crate::forecast) has_primary: bool,
    /// How many of its pods can go without a replacement.
    pub(in crate::forecast) surplus: usize,
    /// Pods that it lacks already, and will create if it can.
    pub(in crate::forecast) vacancies: Vec<Replacement<'a>>,
    pub(in crate::forecast) kind: WorkloadKind,
    /// What makes a StatefulSet's sync fail, by ordinal.
    pub(in crate::forecast) sync_errors: Vec<SyncError>,
    /// By the running pod's spec and labels.
    pub(super) variants: Memo<(Shared<PodSpec>, Labels), Rc<PodVariants<'a>>>,
    pub(super) failing_newcomer: OnceCell<Option<&'a Pod>>,
}

pub(in crate::forecast) enum WorkloadKind {
    /// Replicas that serve side by side.
    Replicas,
    /// The same, each created only when all lower ordinals are Ready.
    Ordered(OrderedReady),
    Job(JobFailures),
    /// Work that starts over in the replacement.
    Restarts,
    /// Pods whose eviction is no outage: their work moves first, or concerns only their node.
    Other,
}

/// What a new pod of an `OrderedReady` set waits for.
pub(in crate::forecast) struct OrderedReady {
    /// The existing pods, sorted by ordinal.
    pub(in crate::forecast) members: Vec<(i64, PodId)>,
    /// Whether `minReadySeconds` is longer than the simulation waits.
    pub(in crate::forecast) has_long_min_ready: bool,
    /// The members that are Ready, but not yet for such a long `minReadySeconds`.
    pub(in crate::forecast) not_yet_available: Vec<PodId>,
}

impl<'a> Workload<'a> {
    pub(super) fn new(key: OwnerKey<'a>, members: Vec<PodId>, kind: WorkloadKind) -> Self {
        let peers = members.clone();
        Self {
            key,
            top_owner: key,
            members,
            peers,
            stateful_group: None,
            pods_of_other_sets: Vec::new(),
            has_primary: false,
            surplus: 0,
            vacancies: Vec::new(),
            kind,
            sync_errors: Vec::new(),
            variants: Memo::default(),
            failing_newcomer: OnceCell::new(),
        }
    }

    /// How many pods its top owner wants.
    pub(in crate::forecast) fn scale(&self) -> usize {
        (self.peers.len() + self.vacancies.len()).saturating_sub(self.surplus)
    }

    /// The active pods, any one of which keeps it up.
    pub(in crate::forecast) fn stand_ins(&self) -> impl Iterator<Item = &PodId> {
        let others = if self.has_primary {
            &[][..]
        } else {
            &self.pods_of_other_sets
        };
        self.peers.iter().chain(others)
    }

    /// Its active pods, and those of the other sets of its group.
    pub(in crate::forecast) fn pods_of_group(&self) -> impl Iterator<Item = &PodId> {
        self.peers.iter().chain(&self.pods_of_other_sets)
    }

    /// Whether both are StatefulSets of one group.
    pub(in crate::forecast) fn is_grouped_with(&self, other: &Self) -> bool {
        let groups = (self.stateful_group.as_ref()).zip(other.stateful_group.as_ref());
        groups.is_some_and(|(own, theirs)| Rc::ptr_eq(own, theirs))
    }

    /// `Deployment web`.
    pub(in crate::forecast) fn title(&self) -> String {
        format!("{} {}", self.top_owner.1, self.top_owner.2)
    }

    /// What replaces the pod, worked out once for all the replicas that are like it.
    pub(super) fn variants_for(
        &self,
        pod: &Pod,
        make: impl FnOnce() -> PodVariants<'a>,
    ) -> Rc<PodVariants<'a>> {
        let key = (pod.spec.clone(), pod.meta.labels.clone());
        self.variants.get_or(key, || Rc::new(make()))
    }

    /// A Ready pod may run on an image or settings that a pod started today no longer gets.
    pub(super) fn explain_failing_newcomer(
        &self,
        context: &Context<'a>,
        pod: &Pod,
        notes: &mut Notes,
    ) {
        let revision = |pod: &Pod| pod.meta.labels.get(REVISION_HASH).cloned();
        let newcomer = self
            .failing_newcomer
            .get_or_init(|| self.find_failing_newcomer(context));
        if let Some(newcomer) =
            newcomer.filter(|new| pod.is_ready() && revision(new) == revision(pod))
        {
            notes.add_uncertain(
                Reason::ControllerFailing,
                format!(
                    "{} is newer than every Ready pod of {}, and is failing. The replacement may \
                     fail too.",
                    newcomer.meta.name,
                    self.title()
                ),
                format!("Find out why {} fails before draining.", newcomer.meta.name),
            );
        }
    }

    fn find_failing_newcomer(&self, context: &Context<'a>) -> Option<&'a Pod> {
        let pods = || self.members.iter().map(|&id| context.pod(id));
        let ready = pods().filter(|pod| pod.is_ready());
        let last_success = ready.filter_map(|pod| pod.meta.creation_timestamp).max()?;
        // Times are whole seconds, so pods that were made together can differ by one.
        let is_later = |created: Time| created.seconds_since(last_success) > 1;
        pods().find(|pod| {
            pod.state.health == Health::Failing
                && pod.meta.creation_timestamp.is_some_and(is_later)
                && termination::has_live_kubelet(context, pod)
        })
    }

    /// A new pod is as likely to turn Ready as those that it is a copy of.
    pub(super) fn readiness(&self, context: &Context, replaced: &Pod) -> Readiness {
        let on_sound_node = |pod: &Pod| !termination::has_dead_kubelet(context, pod);
        let fails = |pod: &Pod| !pod.is_ready() && !context.is_starting(pod) && on_sound_node(pod);
        match replaced.state.health {
            Health::Ready => Readiness::Ready,
            _ if !on_sound_node(replaced) => Readiness::Ready,
            _ if self.members.iter().all(|&id| fails(context.pod(id))) => Readiness::ProbablyNot,
            _ => Readiness::ProbablyReady,
        }
    }
}

impl<'a> Replacement<'a> {
    pub(super) fn new(
        variants: Rc<PodVariants<'a>>,
        trigger: Trigger,
        readiness: Readiness,
    ) -> Self {
        let readiness = match variants.cannot_start {
            Some(_) => Readiness::ProbablyNot,
            None => readiness,
        };
        Self {
            variants,
            trigger,
            ordinal: None,
            failure_effect: FailureEffect::None,
            readiness,
        }
    }
}

/// A pod's workload, if it has a live one, and what follows the pod's removal.
pub(in crate::forecast) struct ReplacementPlan<'a> {
    pub(in crate::forecast) workload: Option<Rc<Workload<'a>>>,
    pub(in crate::forecast) after_eviction: AfterEviction<'a>,
}

impl<'a> ReplacementPlan<'a> {
    pub(in crate::forecast) fn settled(fate: Fate) -> Self {
        Self {
            workload: None,
            after_eviction: AfterEviction::Settled(fate),
        }
    }

    pub(super) fn replaced(
        workload: Rc<Workload<'a>>,
        replacement: Replacement<'a>,
        notes: &mut Notes,
    ) -> Self {
        notes.include(&replacement.variants.notes);
        Self {
            workload: Some(workload),
            after_eviction: AfterEviction::Replaced(replacement),
        }
    }
}

pub(super) fn save_it(pod: &Pod) -> String {
    format!(
        "If it matters, save it first with kubectl drainsight backup {}, or run it under a \
         Deployment.",
        node_word(&pod.node)
    )
}
