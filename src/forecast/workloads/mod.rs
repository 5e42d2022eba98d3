//! Is a replacement made? One file for each controller.

mod design;
mod job;
mod replica_set;
mod stateful_set;
mod third_party;

use std::rc::Rc;

pub(super) use design::{Blueprint, Design};
pub(super) use job::{Allowance, Penalty};

use super::{
    notes::Notes,
    owners::{self, Link, Target},
    termination,
    world::{Memo, OwnerKey, World, owner_key},
};
use crate::api::{Fate, Reason};
use crate::cluster::{Health, Kind, Meta, Object, OwnerRef, Pod, PodId, PodSpec, Shared};

/// A controller sends at most this many creations at once, which also bounds our work.
const MOST_VACANCIES: usize = 500;

/// What follows a pod's removal.
pub(super) enum Succession<'a> {
    /// Known without playing the drain out.
    Settled(Fate),
    Replaced(Replacement<'a>),
    /// Holds what may be made, which the other replacements would have to make room for.
    Unknown(Replacement<'a>),
}

/// A pod that a controller will try to create.
#[derive(Clone)]
pub(super) struct Replacement<'a> {
    pub(super) design: Rc<Design<'a>>,
    pub(super) trigger: Trigger,
    pub(super) ordinal: Option<i64>,
    pub(super) penalty: Penalty,
    pub(super) prospect: Prospect,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trigger {
    /// As soon as the old pod is terminating, so the two overlap.
    Terminating,
    /// Only once the old pod has ended.
    Gone,
}

/// Whether a pod turns Ready once it has a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Prospect {
    Ready,
    ProbablyReady,
    ProbablyNot,
}

/// A controller and its pods, as they stand in the snapshot.
pub(super) struct Workload<'a> {
    pub(super) key: OwnerKey<'a>,
    /// What people know it by: the Deployment, where there is one.
    pub(super) service: OwnerKey<'a>,
    /// Its active pods.
    pub(super) members: Vec<PodId>,
    /// The active pods of the whole service.
    pub(super) peers: Vec<PodId>,
    /// How many of its pods can go without a replacement.
    pub(super) surplus: usize,
    /// Pods that it lacks already, and will create if it can.
    pub(super) vacancies: Vec<Replacement<'a>>,
    pub(super) manner: Manner,
    designs: Memo<Shared<PodSpec>, Rc<Design<'a>>>,
}

pub(super) enum Manner {
    /// Replicas that serve side by side.
    Replicas,
    /// The same, each created only when all lower ordinals are Ready.
    Ordered(stateful_set::Ordering),
    Job(Allowance),
    /// Work that starts over in the replacement.
    Restarts,
    /// Pods whose going is no outage: their work moves first, or concerns only their node.
    Other,
}

impl<'a> Workload<'a> {
    fn new(key: OwnerKey<'a>, members: Vec<PodId>, manner: Manner) -> Self {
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
    pub(super) fn title(&self) -> String {
        format!("{} {}", self.service.1, self.service.2)
    }

    /// A new pod is as likely to turn Ready as those that it is a copy of.
    fn prospect(&self, world: &World, replaced: &Pod) -> Prospect {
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
    fn new(design: Rc<Design<'a>>, trigger: Trigger, prospect: Prospect) -> Self {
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
pub(super) struct Plan<'a> {
    pub(super) workload: Option<Rc<Workload<'a>>>,
    pub(super) succession: Succession<'a>,
}

impl<'a> Plan<'a> {
    pub(super) fn settled(fate: Fate) -> Self {
        Self {
            workload: None,
            succession: Succession::Settled(fate),
        }
    }

    fn replaced(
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

const SAVE_IT: &str = "If it matters, save it first with kubectl drainsight backup NODE, or run it under a Deployment.";

pub(super) fn plan<'a>(world: &World<'a>, pod: &'a Pod, notes: &mut Notes) -> Plan<'a> {
    let mut plan = if pod.is_active() {
        by_owner(world, pod, notes)
    } else {
        by_owner(world, pod, &mut Notes::default())
    };
    if pod.meta.is_deleting() {
        notes.say(
            Reason::AlreadyTerminating,
            "It was already being deleted.",
            "None needed.",
        );
        plan.succession = Succession::Settled(Fate::Leaving);
    } else if pod.is_finished() {
        let ended = if pod.state.phase == "Failed" {
            "failed"
        } else {
            "succeeded"
        };
        notes.say(
            Reason::AlreadyFinished,
            format!("It has already {ended}. The drain deletes it, and its logs with it."),
            "None needed, unless you want its logs.",
        );
        plan.succession = Succession::Settled(Fate::Finished);
    }
    plan
}

/// The workloads of a namespace that want more pods than they have.
pub(super) fn short_of_pods<'a>(
    world: &World<'a>,
    namespace: &str,
) -> impl Iterator<Item = &'a Object> {
    let kinds = [
        Kind::ReplicaSet,
        Kind::ReplicationController,
        Kind::StatefulSet,
        Kind::Job,
    ];
    let objects = kinds
        .into_iter()
        .flat_map(move |kind| world.snapshot.objects_in(kind, namespace));
    let is_short = |object: &&Object| {
        let wanted = match object {
            Object::ReplicaSet(set) | Object::ReplicationController(set) => {
                set.replicas().max(0) as usize
            }
            Object::StatefulSet(set) => set.replicas().max(0) as usize,
            Object::Job(job) if !job.has_ended() && !job.spec.suspend => job::wanted(job),
            _ => 0,
        };
        world
            .pods_of(object.meta())
            .filter(|&id| world.pod(id).is_active())
            .count()
            < wanted
    };
    objects.filter(is_short)
}

fn by_owner<'a>(world: &World<'a>, pod: &'a Pod, notes: &mut Notes) -> Plan<'a> {
    let chain = owners::chain(world.snapshot, &pod.meta);
    if world
        .namespace(&pod.meta.namespace)
        .is_some_and(Meta::is_deleting)
    {
        notes.say(
            Reason::OwnerDeleting,
            "Its namespace is being deleted, so no replacement can be made.",
            "None needed, if that is meant.",
        );
        return Plan::settled(Fate::Lost);
    }
    let Some(link) = chain.first() else {
        return without_controller(world, pod, notes);
    };
    let reference = link.reference;
    chain
        .iter()
        .filter_map(|link| link.reference.known_kind())
        .for_each(|kind| notes.consulted(kind));
    for link in chain
        .iter()
        .filter(|link| matches!(link.target, Target::NotCollected))
    {
        notes.missed(
            link.reference
                .known_kind()
                .expect("only a known kind is collected"),
        );
    }
    if is_doomed(world, &pod.meta, &chain, notes) {
        return Plan::settled(Fate::Lost);
    }
    match link.object() {
        Some(Object::ReplicaSet(set) | Object::ReplicationController(set)) => {
            replica_set::plan(world, pod, set, owner_key(&pod.meta, reference), notes)
        }
        Some(Object::StatefulSet(set)) => stateful_set::plan(world, pod, set, notes),
        Some(Object::Job(job)) => job::plan(world, pod, job, notes),
        Some(Object::DaemonSet(_)) => Plan::settled(Fate::Stays),
        None if matches!(link.target, Target::NotCollected) && makes_pods(reference) => {
            notes.doubt(
                Reason::OwnerNotCollected,
                format!("{reference} was not read, so what it does is not known."),
                "Include its kind in the input, or grant the right to list it.",
            );
            third_party::unknown(world, pod, reference)
        }
        _ => third_party::plan(world, pod, reference, notes),
    }
}

fn makes_pods(owner: &OwnerRef) -> bool {
    use Kind::{DaemonSet, Job, ReplicaSet, ReplicationController, StatefulSet};
    matches!(
        owner.known_kind(),
        Some(ReplicaSet | ReplicationController | StatefulSet | DaemonSet | Job)
    )
}

fn without_controller<'a>(world: &World<'a>, pod: &'a Pod, notes: &mut Notes) -> Plan<'a> {
    if let Some(plan) = replica_set::adoption(world, pod, notes)
        .or_else(|| stateful_set::adoption(world, pod, notes))
    {
        return plan;
    }
    let owners = &pod.meta.owner_references;
    // Some operators recreate pods that they do not mark as controlled.
    let describes = |owner: &&OwnerRef| {
        !owner.group().is_empty()
            && world
                .rules
                .for_owner(owner)
                .is_some_and(|rule| rule.after_eviction.is_some())
    };
    if let Some(owner) = owners.iter().find(describes) {
        return third_party::plan(world, pod, owner, notes);
    }
    let message = match owners.first() {
        Some(owner) => {
            format!("{owner} owns it but is not its controller, so nothing recreates it.")
        }
        None => "It has no controller, so nothing recreates it.".to_owned(),
    };
    notes.say(Reason::BarePod, message, SAVE_IT);
    Plan::settled(Fate::Lost)
}

/// Whether its controller is gone or going, or soon will be because one further up is.
fn is_doomed(world: &World, pod: &Meta, chain: &[Link], notes: &mut Notes) -> bool {
    let mut dependent = pod;
    for link in chain {
        let (owner, is_nearest) = (link.reference, std::ptr::eq(dependent, pod));
        // One live owner saves an object from the garbage collector.
        let is_live = |other| !Link::follow(world.snapshot, &pod.namespace, other).is_dangling();
        let saved = !is_nearest
            && dependent
                .owner_references
                .iter()
                .any(|other| other != owner && is_live(other));
        let cascades = |meta: &Meta| {
            meta.finalizers
                .iter()
                .any(|name| name == "foregroundDeletion")
        };
        let (reason, state) = match link.target {
            _ if saved => return false,
            Target::Gone => (Reason::OwnerGone, "no longer exists"),
            Target::Recreated => (
                Reason::OwnerGone,
                "was deleted, and the one of that name now is another object",
            ),
            Target::Found(object)
                if object.meta().is_deleting() && (is_nearest || cascades(object.meta())) =>
            {
                (Reason::OwnerDeleting, "is being deleted")
            }
            Target::Found(object) => {
                dependent = object.meta();
                continue;
            }
            Target::NotCollected | Target::Foreign => return false,
        };
        // Further up, a replacement may be made before the garbage collector gets there.
        notes.doubtful |= !is_nearest;
        notes.say(
            reason,
            format!("{owner} {state}, so no lasting replacement is made."),
            format!("None needed, if that is meant. {SAVE_IT}"),
        );
        return true;
    }
    false
}
