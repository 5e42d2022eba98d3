//! ReplicaSets, ReplicationControllers, and the Deployments above them.

use std::rc::Rc;

use super::{
    cache::WorkloadContext,
    design::{Design, Order},
    workload::{MOST_VACANCIES, Manner, Plan, Prospect, Replacement, SAVE_IT, Trigger, Workload},
};
use crate::api::{Fate, Finding, Reason};
use crate::cluster::{
    Deployment, Kind, Labels, Object, Pod, PodId, PodSpec, ReplicaSet, annotation,
};
use crate::forecast::{
    admission::quota::Accounts,
    notes::Notes,
    owners::Link,
    scheduler::ClaimSource,
    world::{OwnerKey, World, is_controlled_by, owner_key},
};

pub(super) fn plan<'a>(
    world: &WorkloadContext<'a>,
    pod: &'a Pod,
    set: &'a ReplicaSet,
    key: OwnerKey<'a>,
    notes: &mut Notes,
) -> Plan<'a> {
    if !selects(set, &pod.meta.labels) {
        notes.say(
            Reason::NotWanted,
            format!(
                "Its labels no longer match {} {}, which lets it go and does not miss it.",
                key.1, key.2
            ),
            SAVE_IT,
        );
        return Plan::settled(Fate::Lost);
    }
    let workload = world
        .workloads
        .get_or(key, || Rc::new(workload(world, set, key)));
    let design = workload
        .designs
        .get_or(pod.spec.clone(), || Rc::new(design(world, set, &pod.spec)));
    let replacement = Replacement::new(design, Trigger::Terminating, workload.prospect(world, pod));
    Plan::replaced(workload, replacement, notes)
}

/// A live set takes in an orphan that it selects.
pub(super) fn adoption<'a>(
    world: &WorkloadContext<'a>,
    pod: &'a Pod,
    notes: &mut Notes,
) -> Option<Plan<'a>> {
    let kinds = [Kind::ReplicaSet, Kind::ReplicationController];
    let mut objects = kinds
        .into_iter()
        .flat_map(|kind| world.snapshot.objects_in(kind, &pod.meta.namespace));
    let (kind, set) = objects.find_map(|object| {
        let set =
            as_set(object).filter(|set| set.spec.selector.is_some() && !set.meta.is_deleting())?;
        selects(set, &pod.meta.labels).then_some((object.kind(), set))
    })?;
    notes.doubt(
        Reason::AwaitsAdoption,
        format!(
            "It has no controller, but {kind} {} selects it and will adopt it.",
            set.meta.name
        ),
        "Check that the controller manager is running: adoption is normally instant.",
    );
    Some(plan(
        world,
        pod,
        set,
        (&set.meta.namespace, kind.name(), &set.meta.name),
        notes,
    ))
}

fn as_set(object: &Object) -> Option<&ReplicaSet> {
    if let Object::ReplicaSet(set) | Object::ReplicationController(set) = object {
        Some(set)
    } else {
        None
    }
}

fn selects(set: &ReplicaSet, labels: &Labels) -> bool {
    set.spec
        .selector
        .as_ref()
        .is_none_or(|selector| selector.matches(labels))
}

pub(super) fn wanted(set: &ReplicaSet) -> usize {
    usize::try_from(set.replicas()).unwrap_or(0)
}

/// Whether the pod counts towards the set's replicas. An orphan that the set will adopt does.
pub(super) fn is_member(set: &ReplicaSet, pod: &Pod) -> bool {
    let is_adoptable = pod.is_bare() && set.spec.selector.is_some();
    pod.is_active()
        && (is_adoptable || is_controlled_by(pod, &set.meta))
        && selects(set, &pod.meta.labels)
}

fn members(world: &World, set: &ReplicaSet) -> Vec<PodId> {
    let orphans = world.orphans(&set.meta.namespace).iter().copied();
    let pods = world.pods_of(&set.meta).chain(orphans);
    pods.filter(|&id| is_member(set, world.pod(id))).collect()
}

/// Every set under the same controller, this one included.
fn family<'a>(world: &WorkloadContext<'a>, set: &'a ReplicaSet) -> Vec<&'a ReplicaSet> {
    let Some(parent) = set.meta.controller() else {
        return vec![set];
    };
    let owned = world
        .workloads_owned_by(&set.meta.namespace, &parent.uid)
        .iter()
        .filter_map(|object| as_set(object));
    owned
        .filter(|other| {
            other
                .meta
                .controller()
                .is_some_and(|owner| owner.names_same(parent))
        })
        .collect()
}

fn workload<'a>(
    world: &WorkloadContext<'a>,
    set: &'a ReplicaSet,
    key: OwnerKey<'a>,
) -> Workload<'a> {
    let mut workload = Workload::new(key, members(world, set), Manner::Replicas);
    if let Some(parent) = set
        .meta
        .controller()
        .filter(|parent| parent.kind == "Deployment" || parent.kind == "Rollout")
    {
        workload.service = owner_key(&set.meta, parent);
        workload.peers = family(world, set)
            .into_iter()
            .flat_map(|set| members(world, set))
            .collect();
    }
    let (has, wants) = (workload.members.len(), wanted(set));
    workload.surplus = has.saturating_sub(wants);
    if wants > has {
        let sample = workload
            .members
            .first()
            .map_or(&set.spec.template.spec, |&id| &world.pod(id).spec);
        let vacancy = Replacement::new(
            Rc::new(design(world, set, sample)),
            Trigger::Terminating,
            Prospect::ProbablyReady,
        );
        workload.vacancies = vec![vacancy; (wants - has).min(MOST_VACANCIES)];
    }
    workload
}

fn design<'a>(world: &WorkloadContext<'a>, set: &'a ReplicaSet, running: &PodSpec) -> Design<'a> {
    let parent = set
        .meta
        .controller()
        .and_then(|parent| Link::follow(world.snapshot, &set.meta.namespace, parent).object());
    let deployment = if let Some(Object::Deployment(deployment)) = parent {
        Some(&**deployment)
    } else {
        None
    };
    let rollout = deployment.and_then(|deployment| Rollout::of(world, deployment, set));
    let maker = rollout
        .as_ref()
        .filter(|rollout| rollout.advances(world))
        .map_or(set, |rollout| rollout.newest);
    let order = Order {
        labels: maker.spec.template.labels.clone(),
        template: &maker.spec.template.spec,
        claims: ClaimSource {
            namespace: &set.meta.namespace,
            templates: &[],
        },
        siblings: maker.spec.selector.as_deref(),
        running,
        // A Deployment makes a new set for a new template; a lone set is edited in place.
        same_template: deployment.is_some() && std::ptr::eq(maker, set),
    };
    let mut design = Design::new(world, &world.nodes, &order);
    if let Some(rollout) = rollout {
        design.notes.doubt(
            Reason::RolloutInProgress,
            format!("Deployment {} is rolling out. The replacement is taken to come from ReplicaSet {}.", rollout.deployment.meta.name, maker.meta.name),
            "Let the rollout finish, or undo it, before draining.",
        );
    }
    // What refuses its pods now, if it is nothing that we model, will refuse the replacement too.
    let unexplained = design
        .blueprint
        .as_ref()
        .is_ok_and(|blueprint| Accounts::default().exceeded(&blueprint.charges).is_none());
    if unexplained
        && maker.fails_to_create()
        && members(world, maker).len() < maker.replicas() as usize
    {
        design.notes.doubtful = true;
        design.alternatives.clear();
        design.blueprint = Err(Finding::new(
            Reason::AdmissionRejected,
            format!(
                "{} already fails to create pods, perhaps because of a webhook or a missing ServiceAccount.",
                maker.meta.name
            ),
            "Read its ReplicaFailure condition with kubectl describe, and fix that first.",
        ));
    }
    design
}

/// A Deployment that is not paused, and has replicas outside its newest set.
struct Rollout<'a> {
    deployment: &'a Deployment,
    newest: &'a ReplicaSet,
    total: i64,
}

impl<'a> Rollout<'a> {
    fn of(
        world: &WorkloadContext<'a>,
        deployment: &'a Deployment,
        set: &'a ReplicaSet,
    ) -> Option<Self> {
        let family = family(world, set);
        let revision = |set: &ReplicaSet| {
            set.meta
                .annotations
                .get(annotation::REVISION)
                .and_then(|text| text.parse::<i64>().ok())
        };
        let newest = family
            .iter()
            .copied()
            .max_by_key(|set| (revision(set), set.replicas(), set.meta.creation_timestamp))?;
        let total = family.iter().map(|set| i64::from(set.replicas())).sum();
        let is_rolling = total > newest.replicas().into()
            && !deployment.spec.paused
            && !deployment.meta.is_deleting();
        is_rolling.then_some(Self {
            deployment,
            newest,
            total,
        })
    }

    /// Whether the Deployment may trim an old set's unavailable replicas, and so move the
    /// replacement to the new template (`reconcileOldReplicaSets`).
    fn advances(&self, world: &World) -> bool {
        let (strategy, replicas) = (
            self.deployment.spec.strategy.as_ref(),
            self.deployment.replicas(),
        );
        if strategy.is_some_and(|strategy| strategy.r#type == "Recreate") {
            return true;
        }
        let limit = strategy
            .and_then(|strategy| strategy.rolling_update.as_ref()?.max_unavailable.as_ref());
        let most_unavailable = limit.map_or(replicas / 4, |limit| limit.rounded_down(replicas));
        let available = members(world, self.newest)
            .into_iter()
            .filter(|&id| world.pod(id).is_ready())
            .count() as i64;
        let unavailable = i64::from(self.newest.replicas()) - available;
        self.total - (i64::from(replicas) - i64::from(most_unavailable)) - unavailable > 0
    }
}
