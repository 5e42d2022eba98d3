//! Tells a drain that is stuck from one that is slow, and from a node that is merely parked.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::row::Row;
use super::status::{pod_name, some_of};
use crate::api::{Eviction, Outcome, Stuck};
use crate::cluster::Cluster;

/// How long without progress, where the forecast says that none will come.
const WHEN_CERTAIN: SignedDuration = SignedDuration::from_secs(5);
const OTHERWISE: SignedDuration = SignedDuration::from_secs(60);

/// Why a pod is still on the node, the most decisive first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hold {
    Blocked,
    Hangs,
    Overdue,
    Waits,
    /// It could go at once, and nothing has evicted it.
    Idle,
}

fn hold(row: &Row, cluster: &Cluster, now: Timestamp) -> Option<Hold> {
    if row.report.outcome == Outcome::Terminating {
        let deadline = row.pod(cluster)?.meta.deletion_timestamp?;
        let overdue = (now > Timestamp::from(deadline)).then_some(Hold::Overdue);
        return row.hangs.as_ref().map(|_| Hold::Hangs).or(overdue);
    }
    Some(match row.report.eviction {
        Eviction::Blocked => Hold::Blocked,
        Eviction::Waits => Hold::Waits,
        _ => Hold::Idle,
    })
}

/// For a drain that has evicted something, and last made progress at `since`.
pub(super) fn stuck<'a>(
    rows: impl Iterator<Item = &'a Row> + Clone,
    cluster: &Cluster,
    since: Timestamp,
    now: Timestamp,
) -> Option<Stuck> {
    let evicted = rows.clone().filter(|row| row.is_evicted()).count();
    let remaining = rows.filter(|row| row.remains());
    let mut holds: Vec<_> = remaining
        .filter_map(|row| Some((hold(row, cluster, now)?, row)))
        .collect();
    holds.sort_by_key(|(hold, row)| (*hold, &row.report.namespace, &row.report.name));
    let &(worst, row) = holds.first()?;

    // A drain evicts all that it can at once. One pod gone from among many that could have gone
    // is somebody else's doing, on a node that is parked under a cordon.
    let idle = holds.iter().filter(|(hold, _)| *hold == Hold::Idle).count();
    let underway = evicted > idle || evicted == idle && worst != Hold::Idle;
    let patience = if worst <= Hold::Hangs {
        WHEN_CERTAIN
    } else {
        OTHERWISE
    };
    if !underway || now.duration_since(since) < patience {
        return None;
    }

    let finding = row.hangs.as_ref().or(row.report.findings.first());
    let cause = match (worst, finding) {
        (Hold::Blocked | Hold::Hangs | Hold::Waits, Some(f)) => {
            format!("{} {}", f.message, f.remedy)
        }
        (Hold::Idle, _) => "Nothing in the cluster holds it. The drain may have stopped, or an \
            admission webhook may refuse the eviction: see the output of kubectl drain."
            .to_owned(),
        _ => {
            "It is still Terminating after its grace period. Check its finalizers and its kubelet."
                .to_owned()
        }
    };
    let mut message = format!("Stuck on {}. {cause}", pod_name(&row.report));
    if holds.len() > 1 {
        let others = some_of(holds[1..].iter().map(|(_, row)| pod_name(&row.report)));
        message += &format!(" Also still to leave: {others}.");
    }
    Some(Stuck {
        since: Time(since),
        message,
    })
}
