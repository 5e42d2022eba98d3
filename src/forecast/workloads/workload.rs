//! What the controllers' rules have in common: a workload, and what follows when its pod goes.

use std::rc::Rc;

use super::{
    job_failures::{FailureEffect, JobFailures},
    sync_errors::SyncError,
    variants::PodVariants,
};
use crate::api::Fate;
use crate::cluster::{Health, Pod, PodId, PodSpec, Shared};
use crate::forecast::{
    context::{Context, OwnerKey},
    eviction::termination,
    memo::Memo,
    notes::Notes,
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
    /// How many of its pods can go without a replacement.
    pub(in crate::forecast) surplus: usize,
    /// Pods that it lacks already, and will create if it can.
    pub(in crate::forecast) vacancies: Vec<Replacement<'a>>,
    pub(in crate::forecast) kind: WorkloadKind,
    /// What makes a StatefulSet's sync fail, by ordinal.
    pub(in crate::forecast) sync_errors: Vec<SyncError>,
    pub(super) variants_by_spec: Memo<Shared<PodSpec>, Rc<PodVariants<'a>>>,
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
            surplus: 0,
            vacancies: Vec::new(),
            kind,
            sync_errors: Vec::new(),
            variants_by_spec: Memo::default(),
        }
    }

    /// `Deployment web`.
    pub(in crate::forecast) fn title(&self) -> String {
        format!("{} {}", self.top_owner.1, self.top_owner.2)
    }

    /// A new pod is as likely to turn Ready as those that it is a copy of.
    pub(super) fn readiness(&self, context: &Context, replaced: &Pod) -> Readiness {
        let on_sound_node = |pod: &Pod| {
            context
                .node_of(pod)
                .is_none_or(|node| !termination::kubelet_is_down(node))
        };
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
