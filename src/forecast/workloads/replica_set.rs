//! ReplicaSets, ReplicationControllers, and the Deployments above them.

use std::rc::Rc;

use super::{
    cache::WorkloadContext,
    variants::{PodTemplate, PodVariants},
    workload::{
        MOST_VACANCIES, Readiness, Replacement, ReplacementPlan, Trigger, Workload, WorkloadKind,
        save_it,
    },
};
use crate::api::{Fate, Finding, Reason};
use crate::cluster::{Deployment, Fact, Kind, Labels, Object, OwnerRef, Pod, PodId, ReplicaSet};
use crate::forecast::{
    admission::quota::QuotaUsage,
    context::{Context, LONGEST_WAIT_SECONDS, OwnerKey, owner_key},
    notes::Notes,
    owners::Link,
    scheduler::ClaimSource,
};

pub(super) fn plan<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    set: &'a ReplicaSet,
    key: OwnerKey<'a>,
    notes: &mut Notes,
) -> ReplacementPlan<'a> {
    if !selects(set, &pod.meta.labels) {
        notes.add(
            Reason::NotWanted,
            format!(
                "Its labels no longer match {} {}, which lets it go and does not miss it.",
                key.1, key.2
            ),
            save_it(pod),
        );
        return ReplacementPlan::settled(Fate::Lost);
    }
    let workload = workload_of(context, set, key);
    let variants = workload.variants_for(pod, || variants(context, set, Some(pod)));
    let readiness = match maker(context, set).0 {
        maker if std::ptr::eq(maker, set) => workload.readiness(context, pod),
        maker => {
            let pods = members(context, maker).into_iter();
            Readiness::of_revision(context, pods.map(|id| context.pod(id)))
        }
    };
    let replacement = Replacement::new(variants, Trigger::Terminating, readiness);
    ReplacementPlan::replaced(workload, replacement, notes)
}

/// A live set takes in an orphan that it selects.
pub(super) fn adoption<'a>(
    context: &WorkloadContext<'a>,
    pod: &'a Pod,
    notes: &mut Notes,
) -> Option<ReplacementPlan<'a>> {
    let kinds = [Kind::ReplicaSet, Kind::ReplicationController];
    let mut objects = kinds
        .into_iter()
        .flat_map(|kind| context.snapshot.objects_in(kind, &pod.meta.namespace));
    let (kind, set) = objects.find_map(|object| {
        let set =
            as_set(object).filter(|set| set.spec.selector.is_some() && !set.meta.is_deleting())?;
        selects(set, &pod.meta.labels).then_some((object.kind(), set))
    })?;
    let message = format!(
        "It has no controller, but {kind} {} selects it and will adopt it.",
        set.meta.name
    );
    notes.doubt(Reason::AwaitsAdoption, message);
    let key = (&*set.meta.namespace, kind.name(), &*set.meta.name);
    Some(plan(context, pod, set, key, notes))
}

fn as_set(object: &Object) -> Option<&ReplicaSet> {
    match object {
        Object::ReplicaSet(set) | Object::ReplicationController(set) => Some(set),
        _ => None,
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
        && (is_adoptable || pod.meta.is_controlled_by(&set.meta))
        && selects(set, &pod.meta.labels)
}

fn members(context: &Context, set: &ReplicaSet) -> Vec<PodId> {
    let orphans = context.snapshot.orphans(&set.meta.namespace);
    let pods = context.pods_of(&set.meta).chain(orphans);
    pods.filter(|&id| is_member(set, context.pod(id))).collect()
}

/// Every set under the same controller, this one included.
fn family<'a>(context: &WorkloadContext<'a>, set: &'a ReplicaSet) -> Vec<&'a ReplicaSet> {
    let Some(parent) = set.meta.controller() else {
        return vec![set];
    };
    let owned = context
        .snapshot
        .workloads_owned_by(&set.meta.namespace, &parent.uid);
    let is_parent = |owner: &OwnerRef| owner.names_same(parent);
    let sets = owned.iter().filter_map(|object| as_set(object));
    Vec::from_iter(sets.filter(|other| other.meta.controller().is_some_and(is_parent)))
}

pub(super) fn workload_of<'a>(
    context: &WorkloadContext<'a>,
    set: &'a ReplicaSet,
    key: OwnerKey<'a>,
) -> Rc<Workload<'a>> {
    (context.workloads).get_or(key, || Rc::new(workload(context, set, key)))
}

fn workload<'a>(
    context: &WorkloadContext<'a>,
    set: &'a ReplicaSet,
    key: OwnerKey<'a>,
) -> Workload<'a> {
    let mut workload = Workload::new(key, members(context, set), WorkloadKind::Replicas);
    if let Some(parent) = set.meta.controller()
        && matches!(parent.kind.as_str(), "Deployment" | "Rollout")
    {
        let family = family(context, set).into_iter();
        let peers = Vec::from_iter(family.flat_map(|other| match std::ptr::eq(other, set) {
            true => workload.members.clone(),
            false => members(context, other),
        }));
        // A Rollout's preview serves no traffic. Where a Service tells which pods do, its own
        // outage is played. Otherwise no revision is taken to stand in for another.
        let has_service = |&id: &PodId| {
            let labels = &context.pod(id).meta.labels;
            !context
                .snapshot
                .services_selecting(key.0, labels)
                .is_empty()
        };
        if parent.kind == "Deployment"
            || peers.len() == workload.members.len()
            || workload.members.iter().any(has_service)
        {
            (workload.top_owner, workload.peers) = (owner_key(&set.meta, parent), peers);
        }
    }
    let (has, wants) = (workload.members.len(), wanted(set));
    workload.surplus = has.saturating_sub(wants);
    if wants > has {
        let sample = workload.members.first().map(|&id| context.pod(id));
        let vacancy = Replacement::new(
            Rc::new(variants(context, set, sample)),
            Trigger::Terminating,
            Readiness::ProbablyReady,
        );
        workload.vacancies = vec![vacancy; (wants - has).min(MOST_VACANCIES)];
    }
    workload
}

/// The set that replaces this one's pods, and the rollout that decides so.
fn maker<'a>(
    context: &WorkloadContext<'a>,
    set: &'a ReplicaSet,
) -> (&'a ReplicaSet, Option<Rollout<'a>>) {
    match Rollout::of(context, set) {
        Some(rollout) if rollout.advances(context) => (rollout.newest, Some(rollout)),
        rollout => (set, rollout),
    }
}

/// Whether the pod was made from the template that the set has now. An owner makes a new set for a
/// new template, where a lone set is edited in place.
fn is_from_template(set: &ReplicaSet, pod: &Pod) -> bool {
    let is_adopted = pod.is_bare() || pod.meta.is_older_than(&set.meta);
    !is_adopted && (set.meta.controller().is_some() || set.meta.generation == 1)
}

fn variants<'a>(
    context: &WorkloadContext<'a>,
    set: &'a ReplicaSet,
    running: Option<&Pod>,
) -> PodVariants<'a> {
    let (maker, rollout) = maker(context, set);
    let template = PodTemplate {
        source: &maker.meta,
        labels: maker.spec.template.labels.clone(),
        spec: &maker.spec.template.spec,
        claims: ClaimSource::existing_in(&set.meta.namespace),
        siblings: maker.spec.selector.as_deref(),
        running,
        origin: running
            .filter(|pod| is_from_template(set, pod))
            .map(|_| &*set.spec.template.spec),
    };
    let mut variants = PodVariants::new(context, &template);
    if let Some(rollout) = rollout {
        let message = format!(
            "Deployment {} is rolling out. The replacement is taken to come from ReplicaSet \
                 {}.",
            rollout.deployment.meta.name, maker.meta.name
        );
        variants.notes.tell(Reason::RolloutInProgress, message);
        variants.notes.uncertain |= !rollout.stands_still(context);
    }
    // If something that is not modelled refuses its pods now, it will refuse the replacement too.
    let unexplained = variants
        .expected
        .as_ref()
        .is_ok_and(|admitted| QuotaUsage::default().exceeded(&admitted.charges).is_none());
    if unexplained
        && maker.fails_to_create()
        && members(context, maker).len() < maker.replicas() as usize
    {
        variants.notes.uncertain = true;
        variants.alternatives.clear();
        variants.expected = Err(Finding::new(
            Reason::AdmissionRejected,
            format!(
                "{} already fails to create pods, perhaps because of a webhook or a missing \
                 ServiceAccount.",
                maker.meta.name
            ),
            "Read its ReplicaFailure condition with kubectl describe, and fix that first.",
        ));
    }
    variants
}

/// A Deployment that is not paused, and has replicas outside its newest set.
struct Rollout<'a> {
    deployment: &'a Deployment,
    newest: &'a ReplicaSet,
    total: i64,
}

impl<'a> Rollout<'a> {
    fn of(context: &WorkloadContext<'a>, set: &'a ReplicaSet) -> Option<Self> {
        let parent = set.meta.controller()?;
        let family = family(context, set);
        let newest = family.iter().copied().max_by_key(|set| set.recency())?;
        let total = family.iter().map(|set| i64::from(set.replicas())).sum();
        if total <= newest.replicas().into() {
            return None;
        }
        let parent = Link::follow(context.snapshot, &set.meta.namespace, parent);
        let deployment = Deployment::of(parent.object()?)?;
        let is_rolling = !deployment.spec.paused && !deployment.meta.is_deleting();
        is_rolling.then_some(Self {
            deployment,
            newest,
            total,
        })
    }

    /// Whether the Deployment may trim an old set's unavailable replicas, and so move the
    /// replacement to the new template (`reconcileOldReplicaSets`).
    fn advances(&self, context: &Context) -> bool {
        self.advances_with(self.available(context))
    }

    /// Whether `minReadySeconds` keeps it from advancing for longer than a drain takes to start.
    fn stands_still(&self, context: &Context) -> bool {
        let min_ready = i64::from(self.newest.spec.min_ready_seconds);
        let horizon = context.starts_at.seconds_since(context.now) + LONGEST_WAIT_SECONDS;
        // A pod has been Ready for no longer than it has existed.
        let may_turn_available = |&id: &PodId| {
            let created = context.pod(id).meta.creation_timestamp;
            created.is_none_or(|it| context.observed_at().seconds_since(it) + horizon >= min_ready)
        };
        let pods = members(context, self.newest).into_iter();
        let available_soon = pods.filter(may_turn_available).count() as i64;
        min_ready > horizon && !self.advances(context) && !self.advances_with(available_soon)
    }

    /// The pods of the newest set that have been Ready for `minReadySeconds`. Only the set's status
    /// tells how long that has been.
    fn available(&self, context: &Context) -> i64 {
        let pods = members(context, self.newest).into_iter();
        let ready = pods.filter(|&id| context.pod(id).is_ready()).count() as i64;
        match self.newest.spec.min_ready_seconds {
            0 => ready,
            _ => ready.min(self.newest.status.available_replicas.into()),
        }
    }

    fn advances_with(&self, available: i64) -> bool {
        let deployment = self.deployment;
        let needed = i64::from(deployment.replicas()) - i64::from(deployment.max_unavailable());
        let unavailable = i64::from(self.newest.replicas()) - available;
        deployment.is_recreated() || self.total - needed - unavailable > 0
    }
}
