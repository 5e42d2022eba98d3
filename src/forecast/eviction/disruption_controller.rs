//! The disruption controller's arithmetic (`pkg/controller/disruption`).

use std::rc::Rc;

use foldhash::HashMap;

use crate::cluster::{Budget, IntOrPercent, Kind, Object, Pod, PodId};
use crate::forecast::{
    context::{Context, OwnerKey, owner_key},
    memo::Memo,
    owners::{Link, Target},
};

/// The counters of a budget's status.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BudgetStatus {
    pub(in crate::forecast) healthy: i32,
    pub(crate) desired: i32,
    pub(in crate::forecast) allowed: i32,
}

impl BudgetStatus {
    fn stored(budget: &Budget, allowed: i32) -> Self {
        Self {
            healthy: budget.status.current_healthy,
            desired: budget.status.desired_healthy,
            allowed,
        }
    }
}

/// What stays fixed about a budget while a drain runs.
pub(crate) struct BudgetModel<'a> {
    pub(crate) budget: &'a Budget,
    /// Every pod that it selects, in any state.
    pub(crate) members: Vec<PodId>,
    /// Members whose controller has no scale. While one exists, the budget does not sync.
    pub(in crate::forecast) unscalable: Vec<PodId>,
    /// The controllers whose scales add up to the expected number. Empty if it is not such a sum.
    pub(in crate::forecast) controllers: HashMap<OwnerKey<'a>, Counted>,
    /// The status when the first evictions arrive.
    pub(crate) initial: BudgetStatus,
    pub(super) expected: i32,
    pub(super) desired: i32,
    /// How many members are healthy when all is well.
    pub(super) healthy_at_most: i32,
    /// Healthy pods that the stored status counts, and the input left out.
    unseen: i32,
}

/// A controller's share of a budget.
#[derive(Default)]
pub(in crate::forecast) struct Counted {
    pub(in crate::forecast) replicas: i32,
    pub(in crate::forecast) members: Vec<PodId>,
}

enum Scale<'a> {
    /// A bare pod adds nothing to the expected number, though it counts as healthy.
    Bare,
    Of(OwnerKey<'a>, i32),
    Missing,
    /// A custom resource, or an owner that was not read.
    Unknown,
}

/// The models built so far, by the budget's namespace and name.
#[derive(Default)]
pub(crate) struct BudgetCache<'a>(Memo<(&'a str, &'a str), Rc<BudgetModel<'a>>>);

impl<'a> BudgetCache<'a> {
    pub(crate) fn model(&self, context: &Context<'a>, budget: &'a Budget) -> Rc<BudgetModel<'a>> {
        let key = (budget.meta.namespace.as_str(), budget.meta.name.as_str());
        self.0
            .get_or(key, || Rc::new(BudgetModel::new(context, budget)))
    }
}

impl<'a> BudgetModel<'a> {
    fn new(context: &Context<'a>, budget: &'a Budget) -> Self {
        let (spec, status) = (&budget.spec, &budget.status);
        let selected = spec
            .selector
            .as_ref()
            .map(|s| context.snapshot.pods_matching(&budget.meta.namespace, s));
        let members = selected.unwrap_or_default();
        let count = |test: fn(&Pod) -> bool| {
            members.iter().filter(|&&id| test(context.pod(id))).count() as i32
        };

        let mut controllers: HashMap<_, Counted> = HashMap::default();
        let (mut unscalable, mut uncounted, mut guessed) = (Vec::new(), 0, 0);
        for &id in &members {
            let active = i32::from(context.pod(id).is_active());
            match scale(context, context.pod(id)) {
                Scale::Of(owner, replicas) => {
                    let counted = controllers.entry(owner).or_default();
                    counted.replicas = replicas;
                    counted.members.push(id);
                }
                Scale::Bare => uncounted += active,
                Scale::Unknown if !budget.sync_failed() => guessed += active,
                Scale::Missing | Scale::Unknown => {
                    uncounted += active;
                    unscalable.push(id);
                }
            }
        }
        let scales = controllers.values().map(|counted| counted.replicas);
        let scale_sum = scales.fold(guessed, i32::saturating_add);
        let needs_scale = budget.needs_scale();
        let is_edited = budget.status_contradicts_spec();
        // The stored status knows more than we do: a custom resource's scale, for one.
        let trusted = budget.is_observed() && !budget.sync_failed() && !is_edited;
        if trusted || !needs_scale {
            unscalable.clear();
        }
        let (expected, desired) = match (&spec.max_unavailable, &spec.min_available) {
            _ if trusted => (status.expected_pods, status.desired_healthy),
            (None, Some(IntOrPercent::Int(least))) => (members.len() as i32, *least),
            (None, None) => (0, 0),
            _ => (scale_sum, budget.desired_of(scale_sum)),
        };
        if !needs_scale {
            controllers.clear();
        }
        let healthy = count(Pod::is_healthy);
        let leaving = count(|pod| pod.meta.is_deleting());
        let unseen = status.current_healthy.saturating_sub(healthy + leaving);
        let unseen = if trusted { unseen.max(0) } else { 0 };
        let healthy_at_most = scale_sum.saturating_add(uncounted).max(healthy + unseen);
        let mut model = Self {
            budget,
            members,
            unscalable,
            controllers,
            initial: BudgetStatus::stored(budget, status.disruptions_allowed),
            expected,
            desired,
            healthy_at_most,
            unseen,
        };
        if is_edited || (!trusted && !budget.sync_failed()) {
            model.initial = model.sync(healthy, 0, !model.unscalable.is_empty());
        }
        model
    }

    /// The status after a sync that finds `healthy` pods. A failed sync only closes the budget.
    /// `forgotten` is the scale of the controllers that have no pod left, and so are not found,
    /// less that of those which have gained their first.
    pub(in crate::forecast) fn sync(
        &self,
        healthy: i32,
        forgotten: i32,
        fails: bool,
    ) -> BudgetStatus {
        if fails {
            return BudgetStatus::stored(self.budget, 0);
        }
        let healthy = healthy + self.unseen;
        let expected = self.expected.saturating_sub(forgotten);
        let desired = match forgotten {
            0 => self.desired,
            _ => self.budget.desired_of(expected),
        };
        let allowed = if expected <= 0 {
            0
        } else {
            healthy.saturating_sub(desired).max(0)
        };
        BudgetStatus {
            healthy,
            desired,
            allowed,
        }
    }

    /// The budget as its controller stores it on finding `healthy` pods, unless that sync fails.
    pub(in crate::forecast) fn synced(&self, healthy: i32) -> Option<Budget> {
        if self.budget.sync_failed() || !self.unscalable.is_empty() {
            return None;
        }
        let (counts, mut budget) = (self.sync(healthy, 0, false), self.budget.clone());
        let status = &mut budget.status;
        status.observed_generation = budget.meta.generation.max(1);
        status.expected_pods = self.expected;
        status.desired_healthy = counts.desired;
        status.current_healthy = counts.healthy;
        status.disruptions_allowed = counts.allowed;
        status.disrupted_pods = Default::default();
        Some(budget)
    }

    /// The budget without its counts, so that the forecast counts for itself. That a sync fails
    /// stays, for as long as its cause does: only that shows a custom resource to have no scale.
    pub(in crate::forecast) fn uncounted(context: &Context<'a>, budget: &'a Budget) -> Budget {
        let mut uncounted = Budget {
            status: Default::default(),
            ..budget.clone()
        };
        if budget.sync_failed() && !Self::new(context, budget).unscalable.is_empty() {
            uncounted.status.conditions = budget.status.conditions.clone();
        }
        uncounted
    }

    /// The fewest replicas of the pod's workload at which it opens, if more would help.
    pub(crate) fn replicas_to_open(&self, context: &Context<'a>, pod: &'a Pod) -> Option<i32> {
        let Scale::Of(_, replicas) = scale(context, pod) else {
            return None;
        };
        let mut more = 1..=self.desired.saturating_add(100).min(10_000);
        let more = more.find(|more| {
            let desired = self.budget.desired_of(self.expected.saturating_add(*more));
            self.healthy_at_most.saturating_add(*more) > desired
        })?;
        replicas.checked_add(more)
    }

    /// How many pods it lets go when every pod is healthy.
    pub(crate) fn slack(&self) -> i32 {
        if self.never_opens() || !self.unscalable.is_empty() {
            0
        } else {
            self.healthy_at_most - self.desired
        }
    }

    /// Whether it allows nothing even when every pod is healthy.
    pub(super) fn never_opens(&self) -> bool {
        self.expected <= 0 || self.desired >= self.healthy_at_most
    }
}

fn scale<'a>(context: &Context<'a>, pod: &'a Pod) -> Scale<'a> {
    let chain = context.owners_of(pod);
    let Some((
        &Link {
            reference: owner,
            target,
        },
        above,
    )) = chain.split_first()
    else {
        return Scale::Bare;
    };
    let replicas = match target {
        // A Deployment's ReplicaSets count once, as the Deployment.
        Target::Found(Object::ReplicaSet(set))
            if let Some(parent) = above.first()
                && let Target::Found(Object::Deployment(deployment)) = parent.target =>
        {
            return Scale::Of(
                owner_key(&set.meta, parent.reference),
                deployment.replicas(),
            );
        }
        Target::Found(Object::ReplicaSet(set) | Object::ReplicationController(set)) => {
            set.replicas()
        }
        Target::Found(Object::StatefulSet(set)) => set.replicas(),
        Target::Found(Object::Deployment(deployment)) => deployment.replicas(),
        Target::Found(_) | Target::Gone | Target::Recreated => return Scale::Missing,
        Target::NotCollected if matches!(owner.known_kind(), Some(Kind::Job | Kind::DaemonSet)) => {
            return Scale::Missing;
        }
        Target::NotCollected | Target::Foreign => return Scale::Unknown,
    };
    Scale::Of(owner_key(&pod.meta, owner), replicas)
}
