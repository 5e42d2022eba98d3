//! What the controllers' rules have in common: a workload, and what follows when its pod goes.

use std::rc::Rc;

use super::{
    design::Design,
    job_failures::{Allowance, Penalty},
};
use crate::api::Fate;
use crate::cluster::{Health, Pod, PodId, PodSpec, Shared};
use crate::forecast::{
    eviction::termination,
    memo::Memo,
    notes::Notes,
    world::{OwnerKey, World},
};

/// A controller sends at most this many creations at once, which also bounds our work.
pub(super) const MOST_VACANCIES: usize = 500;

/// What follows a pod's removal.
pub(in crate::forecast) enum Succession<'a> {
    /// Known without playing the drain out.
    Settled(Fate),
    Replaced(Replacement<'a>),
    /// Holds what may be made, which the other replacements would have to make room for.
    Unknown(Replacement<'a>),
}

/// A pod that a controller will try to create.
#[derive(Clone)]
pub(in crate::forecast) struct Replacement<'a> {
    pub(in crate::forecast) design: Rc<Design<'a>>,
    pub(in crate::forecast) trigger: Trigger,
    pub(in crate::forecast) ordinal: Option<i64>,
    pub(in crate::forecast) penalty: Penalty,
    pub(in crate::forecast) prospect: Prospect,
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
pub(in crate::forecast) enum Prospect {
    Ready,
    ProbablyReady,
    ProbablyNot,
}

/// A controller and its pods, as they stand in the snapshot.
pub(in crate::forecast) struct Workload<'a> {
    pub(in crate::forecast) key: OwnerKey<'a>,
    /// What people know it by: the Deployment, where there is one.
    pub(in crate::forecast) service: OwnerKey<'a>,
    /// Its active pods.
    pub(in crate::forecast) members: Vec<PodId>,
    /// The active pods of the whole service.
    pub(in crate::forecast) peers: Vec<PodId>,
    /// How many of its pods can go without a replacement.
    pub(in crate::forecast) surplus: usize,
    /// Pods that it lacks already, and will create if it can.
    pub(in crate::forecast) vacancies: Vec<Replacement<'a>>,
    pub(in crate::forecast) manner: Manner,
    pub(super) designs: Memo<Shared<PodSpec>, Rc<Design<'a>>>,
}

pub(in crate::forecast) enum Manner {
    /// Replicas that serve side by side.
    Replicas,
    /// The same, each created only when all lower ordinals are Ready.
    Ordered(Ordering),
    Job(Allowance),
    /// Work that starts over in the replacement.
    Restarts,
    /// Pods whose going is no outage: their work moves first, or concerns only their node.
    Other,
}

/// What a new pod of an `OrderedReady` set waits for.
pub(in crate::forecast) struct Ordering {
    /// The pods that hold a name, by ordinal.
    pub(in crate::forecast) members: Vec<(i64, PodId)>,
    /// Whether `minReadySeconds` is too long to be played forward.
    pub(in crate::forecast) long_probation: bool,
    /// The Ready members that have yet to sit such a time out.
    pub(in crate::forecast) on_probation: Vec<PodId>,
}

impl<'a> Workload<'a> {
    pub(super) fn new(key: OwnerKey<'a>, members: Vec<PodId>, manner: Manner) -> Self {
        let peers = members.clone();
        Self {
            key,
            service: key,
            members,
            peers,
            surplus: 0,
            vacancies: Vec::new(),
            manner,
            designs: Memo::default(),
        }
    }

    /// `Deployment web`.
    pub(in crate::forecast) fn title(&self) -> String {
        format!("{} {}", self.service.1, self.service.2)
    }

    /// A new pod is as likely to turn Ready as those that it is a copy of.
    pub(super) fn prospect(&self, world: &World, replaced: &Pod) -> Prospect {
        let on_sound_node = |pod: &Pod| {
            world
                .node_of(pod)
                .is_none_or(|node| !termination::kubelet_is_down(node))
        };
        let fails = |pod: &Pod| !pod.is_ready() && !world.is_starting(pod) && on_sound_node(pod);
        match replaced.state.health {
            Health::Ready => Prospect::Ready,
            _ if !on_sound_node(replaced) => Prospect::Ready,
            _ if self.members.iter().all(|&id| fails(world.pod(id))) => Prospect::ProbablyNot,
            _ => Prospect::ProbablyReady,
        }
    }
}

impl<'a> Replacement<'a> {
    pub(super) fn new(design: Rc<Design<'a>>, trigger: Trigger, prospect: Prospect) -> Self {
        Self {
            design,
            trigger,
            ordinal: None,
            penalty: Penalty::None,
            prospect,
        }
    }
}

/// A pod's workload, if it has a live one, and what follows the pod's removal.
pub(in crate::forecast) struct Plan<'a> {
    pub(in crate::forecast) workload: Option<Rc<Workload<'a>>>,
    pub(in crate::forecast) succession: Succession<'a>,
}

impl<'a> Plan<'a> {
    pub(in crate::forecast) fn settled(fate: Fate) -> Self {
        Self {
            workload: None,
            succession: Succession::Settled(fate),
        }
    }

    pub(super) fn replaced(
        workload: Rc<Workload<'a>>,
        replacement: Replacement<'a>,
        notes: &mut Notes,
    ) -> Self {
        notes.include(&replacement.design.notes);
        Self {
            workload: Some(workload),
            succession: Succession::Replaced(replacement),
        }
    }
}

pub(super) const SAVE_IT: &str = "If it matters, save it first with kubectl drainsight backup NODE, or run it under a Deployment.";
