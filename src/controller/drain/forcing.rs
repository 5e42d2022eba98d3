//! Tells whether a pod that was deleted, and not evicted, went past what protected it. Karpenter
//! does that at the end of a node's grace period, and `kubectl drain --disable-eviction` at once.

use crate::api::{Eviction, Finding, PodReport, Reason};
use crate::cluster::{Budget, Cluster, Pod};
use crate::controller::cache::{ClusterCache, Departure};

pub(super) fn budgets_of<'a>(
    pod: &'a Pod,
    cluster: &'a Cluster,
) -> impl Iterator<Item = &'a Budget> {
    let budgets = cluster.all_in::<Budget>(&pod.meta.namespace);
    budgets.filter(|budget| budget.selects(&pod.meta.labels))
}

/// `row` has the forecast of the moment before.
pub(super) fn finding(
    row: &PodReport,
    departure: &Departure,
    cache: &ClusterCache,
) -> Option<Finding> {
    // A pod that a list found missing may well have been evicted.
    if departure.is_marked() || !departure.span.is_exact() || !departure.pod.is_ready() {
        return None;
    }
    // Such an operator keeps its budget closed, and moves its pods itself when that is safe.
    if row.has_finding(Reason::BudgetOpenedByOperator) {
        return None;
    }
    let protection = match broken_budget(departure, cache) {
        Some(name) => format!("PodDisruptionBudget {name} allowed no disruption"),
        None if matches!(row.eviction, Eviction::Blocked | Eviction::Forced) => {
            "its eviction was being held back".to_owned()
        }
        None => return None,
    };
    let message = format!("It was deleted without an eviction, while {protection}.");
    Some(Finding::of(Reason::ForcedOut, message))
}

/// Counts the pods itself, since a budget's status lags behind deletions that come together.
fn broken_budget(departure: &Departure, cache: &ClusterCache) -> Option<String> {
    let pod = &departure.pod;
    budgets_of(pod, &cache.cluster).next()?;
    let after = cache.history.rewind(&cache.cluster, departure.span.by);
    let is_broken = |budget: &&Budget| {
        let pods = after.all_in::<Pod>(&pod.meta.namespace);
        let healthy = pods.filter(|other| other.is_healthy() && budget.selects(&other.meta.labels));
        (healthy.count() as i64) < budget.status.desired_healthy.into()
    };
    let broken = budgets_of(pod, &after).find(is_broken)?;
    Some(broken.meta.name.to_string())
}
