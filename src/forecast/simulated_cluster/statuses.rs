//! The statuses that the disruption and quota controllers write once pods have come and gone.

use std::{collections::BTreeMap, sync::Arc};

use crate::cluster::{Budget, Object};
use crate::forecast::{
    admission::quota::{self, QuotaUsage},
    context::Context,
    eviction::BudgetCache,
    simulation::Effects,
};

pub(super) fn budgets<'a>(
    context: &Context<'a>,
    models: &BudgetCache<'a>,
    effects: &Effects,
) -> impl Iterator<Item = Object> {
    let mut changes: BTreeMap<_, (&Budget, i32)> = BTreeMap::new();
    for (pods, change) in [(&effects.before, -1), (&effects.after, 1)] {
        for pod in pods.iter().filter(|pod| pod.is_healthy()) {
            for budget in context.snapshot.budgets_selecting(pod) {
                changes.entry(budget.meta.key()).or_insert((budget, 0)).1 += change;
            }
        }
    }
    let changed = (changes.into_values())
        .filter(|(budget, change)| *change != 0 || !budget.status.disrupted_pods.is_empty());
    changed.filter_map(move |(budget, change)| {
        let model = models.model(context, budget);
        let members = model.members.iter().map(|&id| context.pod(id));
        let healthy = members.filter(|pod| pod.is_healthy()).count() as i32;
        let synced = model.synced(healthy + change)?;
        Some(Object::PodDisruptionBudget(Arc::new(synced)))
    })
}

pub(super) fn quotas(context: &Context, effects: &Effects) -> Vec<Object> {
    let mut usage = QuotaUsage::default();
    for pod in &effects.before {
        usage.refund(&quota::charges_of(context, pod));
    }
    for pod in &effects.after {
        usage.take(&quota::charges_of(context, pod));
    }
    let quotas = usage.changed_quotas(context).into_iter();
    quotas
        .map(|quota| Object::ResourceQuota(Arc::new(quota)))
        .collect()
}
