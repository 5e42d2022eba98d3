//! What became of the pods that left: who replaced each, and whether the forecast held.

use foldhash::{HashMap, HashSet};
use jiff::{SignedDuration, Timestamp};

use super::row::{Left, Row};
use super::view::View;
use crate::api::{Fate, Outcome, Owner, PodReport, Replacement};
use crate::cluster::{Cluster, Coverage, Kind, Object, Pod, Taint, Uid};
use crate::forecast::owners;

/// How long a replacement may go unmade or unscheduled before it counts as stranded.
const PATIENCE: SignedDuration = SignedDuration::from_secs(60);
/// How long an unknown controller, or a Job that is backing off, may take to make one.
const LONG_PATIENCE: SignedDuration = SignedDuration::from_mins(11);

/// An evicted pod, and whether its drain has ended.
pub(super) struct Evicted<'a> {
    pub(super) row: &'a mut Row,
    pub(super) ended: bool,
}

/// Takes the rows of all records at once, since a workload's pods can be on several nodes.
pub(super) fn track(mut evicted: Vec<Evicted>, view: &View, draining: &[String], now: Timestamp) {
    // Rows that are settled still hold their claims, and show what replaced a replacement.
    let reports = || evicted.iter().map(|each| &each.row.report);
    let claims = reports().filter_map(|report| report.replacement.as_ref());
    let mut claimed: HashSet<_> = claims.map(|claim| Uid::from(&claim.uid)).collect();
    let successors: HashMap<_, _> = reports()
        .filter(|report| {
            report.outcome != Outcome::Gone && claimed.contains(&Uid::from(&report.uid))
        })
        .map(|report| (report.uid.clone(), report.replacement.clone()))
        .collect();
    evicted.retain(|each| is_open(each.row, now));
    evicted.sort_by_key(|each| each.row.left);

    let mut newcomers = HashMap::default();
    for Evicted { row, .. } in &mut evicted {
        if let Some(known) = &row.report.replacement
            && replacement(&row.report, &view.cluster).is_none()
        {
            match successors.get(&known.uid) {
                Some(None) => {}
                Some(next) => row.report.replacement = next.clone(),
                None => row.report.replacement = None,
            }
        }
        if row.report.replacement.is_none() && !row.report.owners.is_empty() {
            // Those that left unseen come first, earliest first, so the first row's net is widest.
            let pods = newcomers
                .entry(row.report.namespace.clone())
                .or_insert_with(|| {
                    let pods = view.cluster.all_in::<Pod>(&row.report.namespace);
                    let new = |pod: &&Pod| {
                        view.journal.birth(&pod.meta.uid).is_some() || follows(pod, row, view)
                    };
                    pods.filter(|pod| !pod.meta.is_deleting())
                        .filter(new)
                        .collect::<Vec<_>>()
                });
            let free = pods.iter().filter(|pod| !claimed.contains(&pod.meta.uid));
            let fitting =
                free.filter(|pod| follows(pod, row, view) && is_kin(pod, &row.report, view));
            // A name is free only once its pod has gone, so a namesake needs no date of birth.
            let namesake = view
                .cluster
                .get::<Pod>(&row.report.namespace, &row.report.name);
            let namesake =
                namesake.filter(|pod| !pod.meta.is_deleting() && is_kin(pod, &row.report, view));
            let first = || {
                fitting
                    .copied()
                    .min_by_key(|pod| view.journal.birth(&pod.meta.uid))
            };
            if let Some(pod) = namesake.or_else(first) {
                let (name, uid) = (pod.meta.name.to_string(), pod.meta.uid.to_string());
                claimed.insert(pod.meta.uid.clone());
                row.report.replacement = Some(Box::new(Replacement {
                    name,
                    uid,
                    node: None,
                }));
            }
        }
    }

    for index in 0..evicted.len() {
        let mut observed = observe(&mut evicted[index], view, draining, now);
        if let Some(other) = observed.and_then(|fate| better_match(&evicted, index, fate))
            && let Ok([a, b]) = evicted.get_disjoint_mut([index, other])
        {
            std::mem::swap(&mut a.row.report.replacement, &mut b.row.report.replacement);
            b.row.report.observed_fate = observe(b, view, draining, now);
            observed = observe(a, view, draining, now);
        }
        let report = &mut evicted[index].row.report;
        report.observed_fate = report.observed_fate.or(observed);
    }
}

/// A pod that is `Gone` is watched a little longer, in case its owner replaces it after all.
pub(super) fn is_open(row: &Row, now: Timestamp) -> bool {
    match row.report.outcome {
        Outcome::Replaced => false,
        Outcome::Gone => {
            let recent = row
                .gone_at
                .is_some_and(|gone| now.duration_since(gone) < PATIENCE * 2);
            recent && row.report.observed_fate.is_none() && row.report.fate == Fate::Lost
        }
        _ => true,
    }
}

fn replacement<'a>(report: &PodReport, cluster: &'a Cluster) -> Option<&'a Pod> {
    let known = report.replacement.as_ref()?;
    let pod = cluster.get::<Pod>(&report.namespace, &known.name)?;
    (pod.meta.uid == known.uid && !pod.meta.is_deleting()).then_some(pod)
}

/// Whether a pod came into being after a row's pod had left.
fn follows(pod: &Pod, row: &Row, view: &View) -> bool {
    match row.left {
        Some(Left::After(left)) => view
            .journal
            .birth(&pod.meta.uid)
            .is_some_and(|born| born > left),
        Some(Left::Unseen(left)) => pod
            .meta
            .creation_timestamp
            .is_some_and(|created| created >= left.into()),
        None => false,
    }
}

fn is_kin(pod: &Pod, report: &PodReport, view: &View) -> bool {
    let names = |owner: &Owner, link: &owners::Link| {
        link.reference.kind == owner.kind && link.reference.name == owner.name
    };
    let chain = owners::chain(&view.cluster, &pod.meta);
    let shared = |level: usize| {
        report
            .owners
            .get(level)
            .zip(chain.get(level))
            .is_some_and(|(owner, link)| names(owner, link))
    };
    match report.owners.first().map(|owner| owner.kind.as_str()) {
        _ if pod.meta.uid == report.uid || report.fate == Fate::Finished => false,
        Some("StatefulSet") => shared(0) && pod.meta.name == report.name,
        // In a rollout, the replacement may come from the Deployment's next ReplicaSet.
        Some("ReplicaSet") => shared(0) || shared(1),
        _ => shared(0),
    }
}

/// Replicas are interchangeable. Where one was to move and another to be stranded, the pod that
/// moved is credited to the one that was to move.
fn better_match(evicted: &[Evicted], index: usize, observed: Fate) -> Option<usize> {
    let report = &evicted[index].row.report;
    let named = report
        .owners
        .first()
        .is_none_or(|owner| owner.kind == "StatefulSet");
    if named || observed == report.fate || report.observed_fate.is_some() {
        return None;
    }
    evicted
        .iter()
        .map(|each| &each.row.report)
        .position(|other| {
            (other.fate, other.observed_fate) == (observed, None)
                && (&other.namespace, &other.owners) == (&report.namespace, &report.owners)
        })
}

/// Brings a row's outcome up to date, and gives its real fate if that is plain by now.
fn observe(each: &mut Evicted, view: &View, draining: &[String], now: Timestamp) -> Option<Fate> {
    let row = &mut *each.row;
    let successor = replacement(&row.report, &view.cluster);
    let node = successor
        .map(|pod| pod.node.to_string())
        .filter(|node| !node.is_empty());
    if let (Some(known), Some(_)) = (&mut row.report.replacement, successor) {
        known.node = node.clone();
    }
    let fate = row.report.fate;
    let may_return =
        fate == Fate::Returns || successor.is_some_and(|pod| pod.spec.tolerates(&Taint::CORDON));
    let placed = node.and_then(|node| match node == row.report.node {
        _ if may_return && draining.contains(&node) => Some(Fate::Returns),
        // An uncordon lets a stranded replacement in, which does not refute the forecast.
        is_back if fate == Fate::Stranded && (is_back || each.ended) => Some(Fate::Stranded),
        true => None,
        false => Some(Fate::Moves),
    });
    if row.pod(&view.cluster).is_some() {
        return placed;
    }

    let waited = now.duration_since(*row.gone_at.get_or_insert(now));
    let report = &mut row.report;
    let stranded = |patience| (waited > patience).then_some(Fate::Stranded);
    let (outcome, observed) = match (successor, report.fate) {
        (Some(pod), _) if pod.is_ready() || pod.state.phase == "Succeeded" => {
            (Outcome::Replaced, placed)
        }
        (Some(pod), _) if pod.node.is_empty() => (Outcome::AwaitingReplacement, stranded(PATIENCE)),
        (Some(_), _) => (Outcome::AwaitingReplacement, placed),
        // Its replacement was evicted in turn, and that one's is awaited.
        _ if report.replacement.is_some() => (Outcome::AwaitingReplacement, None),
        (None, Fate::Finished | Fate::Leaving | Fate::Stays) => (Outcome::Gone, None),
        (None, fate) => match (demand(report, &view.cluster), fate) {
            (Demand::Failed, _) | (Demand::None, Fate::Lost) => (Outcome::Gone, Some(Fate::Lost)),
            (Demand::None, _) => (Outcome::Gone, None),
            (_, Fate::Lost) => (Outcome::Gone, (waited > PATIENCE).then_some(Fate::Lost)),
            (Demand::Unknown, Fate::Unknown) if waited > LONG_PATIENCE => (Outcome::Gone, None),
            (Demand::Unknown, _) => (Outcome::AwaitingReplacement, stranded(LONG_PATIENCE)),
            (Demand::Now, _) => (Outcome::AwaitingReplacement, stranded(PATIENCE)),
        },
    };
    report.outcome = outcome;
    // Stale data shows no replacement even where there is one.
    observed.filter(|_| placed.is_some() || view.sees_drains())
}

/// Whether an owner still means to make a replacement.
enum Demand {
    Now,
    Unknown,
    None,
    /// The work has failed for good.
    Failed,
}

fn demand(report: &PodReport, cluster: &Cluster) -> Demand {
    let Some(owner) = report.owners.first() else {
        return Demand::None;
    };
    let Some(kind) = Kind::find(&owner.api_version, &owner.kind) else {
        return Demand::Unknown;
    };
    let wanted = match cluster.object(kind, &report.namespace, &owner.name) {
        None if *cluster.coverage(kind) != Coverage::Complete => return Demand::Unknown,
        None => false,
        Some(owner) if owner.meta().is_deleting() => false,
        Some(Object::ReplicaSet(set) | Object::ReplicationController(set)) => {
            let own = |pod: &&Pod| pod.meta.controller().is_some_and(|c| c.uid == set.meta.uid);
            let pods = cluster.all_in::<Pod>(&report.namespace).filter(own);
            pods.filter(|pod| pod.is_active()).count() < set.replicas().unsigned_abs() as usize
        }
        Some(Object::StatefulSet(set)) => {
            let start = set.spec.ordinals.start;
            let ordinal = report
                .name
                .rsplit('-')
                .next()
                .and_then(|text| text.parse().ok());
            ordinal.is_some_and(|n| (start..start.saturating_add(set.replicas())).contains(&n))
        }
        Some(Object::Job(job)) => {
            let mut conditions = job.status.conditions.iter().filter(|c| c.status == "True");
            if conditions.any(|c| matches!(c.r#type.as_str(), "Failed" | "FailureTarget")) {
                return Demand::Failed;
            }
            return if job.has_ended() || job.spec.suspend {
                Demand::None
            } else {
                Demand::Unknown
            };
        }
        Some(_) => return Demand::Unknown,
    };
    if wanted { Demand::Now } else { Demand::None }
}
