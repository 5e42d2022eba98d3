//! Tells a drain that is stuck from one that is slow, and from a node that is merely parked.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::row::Row;
use crate::api::{
    Drain, Eviction, Finding, Outcome, Phase, PodReport, Reason, Stall, Stuck, Verdict,
};
use crate::assess;
use crate::cluster::{Cluster, Meta};
use crate::controller::clock::Now;
use crate::wording::some_of;

/// How long without progress, where the forecast says that none will come.
const PATIENCE_WHEN_CERTAIN: SignedDuration = SignedDuration::from_secs(5);
const PATIENCE: SignedDuration = SignedDuration::from_secs(60);
/// The kubelet kills a pod when its grace period ends, and takes a while longer to remove it.
const CLEANUP_TIME: SignedDuration = SignedDuration::from_secs(30);

/// What keeps a drain from finishing, beyond what its rows' forecasts say.
#[derive(Clone, Debug)]
pub(crate) struct Holdup {
    /// The drain's verdict is no better than this.
    pub(crate) verdict: Verdict,
    pub(crate) message: String,
    /// Its main cause, once the drain has made no progress for long enough to call it stuck.
    pub(super) stall: Option<Stall>,
}

impl Holdup {
    pub(crate) fn stuck(&self) -> Option<Stuck> {
        Some(Stuck {
            since: self.stall.as_ref()?.since.clone(),
            message: self.message.clone(),
        })
    }
}

/// Why a drain is taken to be running, each with the time of its last progress.
#[derive(Clone, Copy)]
pub(super) enum Activity {
    None,
    /// No pod can be evicted, so a drain that is running leaves no trace.
    AllRefused(Timestamp),
    Evicting(Timestamp),
    /// The Node or its NodeClaim is being deleted, so its drainer is at work.
    Deleting(Timestamp),
}

/// What tells of a running drain, other than its evictions.
#[derive(Default)]
pub(super) struct Traces {
    /// When the Node or its NodeClaim was asked to be deleted. A finalizer holds each while the
    /// drainer evicts.
    deletion_began_at: Option<Timestamp>,
    /// Since when nothing has been evicted, and no pod could be.
    all_refused_since: Option<Timestamp>,
}

impl Traces {
    pub(super) fn is_deleting(&self) -> bool {
        self.deletion_began_at.is_some()
    }

    pub(super) fn is_all_refused(&self) -> bool {
        self.all_refused_since.is_some()
    }

    /// Takes the metadata of the Node or of its NodeClaim. A deletion cannot be taken back.
    pub(super) fn note_deletion(&mut self, meta: &Meta) {
        let began = meta.deletion_timestamp.map(Timestamp::from);
        self.deletion_began_at = self.deletion_began_at.into_iter().chain(began).min();
    }

    pub(super) fn activity<'a>(
        &mut self,
        drain: &Drain,
        phase: Phase,
        pods: impl Iterator<Item = &'a PodReport> + Clone,
        now: Timestamp,
    ) -> Activity {
        let is_all_refused = phase == Phase::Cordoned && is_all_refused(pods);
        // A stall that is going on may have been recorded by another replica.
        let stall = drain.stalls.iter().find(|stall| stall.until.is_none());
        let since = self.all_refused_since.or(stall.map(|stall| stall.since.0));
        self.all_refused_since = is_all_refused.then(|| since.unwrap_or(now));
        let last_progress = drain.last_progress_at.as_ref().map(|time| time.0);
        match (phase, self.deletion_began_at) {
            (Phase::Cordoned, _) => self
                .all_refused_since
                .map_or(Activity::None, Activity::AllRefused),
            (Phase::Draining, Some(began)) => {
                Activity::Deleting(last_progress.map_or(began, |it| it.max(began)))
            }
            (Phase::Draining, None) => last_progress.map_or(Activity::None, Activity::Evicting),
            _ => Activity::None,
        }
    }
}

/// Why a pod is still on the node, the most decisive first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hold {
    /// First, since a dead kubelet's pods are not Ready, which is what closes their budgets.
    KubeletDown,
    Blocked,
    Finalizer,
    Overdue,
    Waits,
    /// It could go at once, and nothing has evicted it.
    Idle,
    InGracePeriod,
}

struct Held<'a> {
    hold: Hold,
    row: &'a Row,
    finding: Option<Finding>,
}

impl<'a> Held<'a> {
    fn of(row: &'a Row, cluster: &Cluster, now: Now) -> Option<Self> {
        let hang = row.hang(now.instant);
        let hold = match (hang.map(|finding| finding.reason), row.report.eviction) {
            (Some(Reason::KubeletDown), _) => Hold::KubeletDown,
            (Some(_), _) => Hold::Finalizer,
            _ if row.report.outcome == Outcome::Terminating => {
                let deadline = row.pod(cluster)?.meta.deletion_timestamp?;
                match now.wall.duration_since(deadline.into()) > CLEANUP_TIME {
                    true => Hold::Overdue,
                    false => Hold::InGracePeriod,
                }
            }
            (_, Eviction::Blocked) => Hold::Blocked,
            (_, Eviction::Waits | Eviction::Forced) => Hold::Waits,
            _ => Hold::Idle,
        };
        let finding = match hold {
            Hold::Blocked => assess::row::main_finding(&row.report),
            _ => hang.or(row.report.findings.first()).cloned(),
        };
        Some(Self { hold, row, finding })
    }

    /// The reason, the message and the remedy.
    fn cause(&self) -> (Option<Reason>, &str, &str) {
        match (self.hold, &self.finding) {
            (Hold::Idle, _) => (
                None,
                "Nothing in the cluster holds it.",
                "The drain may have stopped, or an admission webhook or policy may refuse the eviction: \
                 see the drainer's output.",
            ),
            (Hold::Overdue, _) | (_, None) => (
                None,
                "It is still Terminating after its grace period.",
                "Check its finalizers and its kubelet.",
            ),
            (_, Some(finding)) => (Some(finding.reason), &finding.message, &finding.remedy),
        }
    }
}

/// Whether an eviction would be accepted at once.
fn could_be_evicted(pod: &PodReport) -> bool {
    use Eviction::{Blocked, Forced, Waits};
    pod.outcome == Outcome::Present && !matches!(pod.eviction, Blocked | Waits | Forced)
}

/// Whether a drain would be refused every pod, and one of them for good.
fn is_all_refused<'a>(pods: impl Iterator<Item = &'a PodReport> + Clone) -> bool {
    let mut remaining = pods.filter(|pod| pod.remains());
    !remaining.clone().any(could_be_evicted)
        && remaining.any(|pod| pod.outcome == Outcome::Present && pod.eviction == Eviction::Blocked)
}

pub(super) fn holdup<'a>(
    rows: impl Iterator<Item = &'a Row> + Clone,
    cluster: &Cluster,
    activity: Activity,
    now: Now,
) -> Option<Holdup> {
    let evicted = rows.clone().filter(|row| row.report.was_evicted()).count();
    let remaining = rows.filter(|row| row.report.remains());
    let mut held: Vec<_> = (remaining.filter_map(|row| Held::of(row, cluster, now))).collect();
    let is_shutting_down = |each: &Held| each.hold == Hold::InGracePeriod && each.row.is_evicted();
    let is_progressing = held.iter().any(is_shutting_down);
    held.retain(|each| each.hold != Hold::InGracePeriod);
    held.sort_by_key(|each| (each.hold, &each.row.report.namespace, &each.row.report.name));
    let (worst, others) = held.split_first()?;

    // A drain evicts all that it can at once. One pod gone from among many that could have gone
    // is somebody else's doing, on a node that is parked under a cordon.
    let idle = held
        .iter()
        .filter(|each| could_be_evicted(&each.row.report))
        .count();
    let is_underway = evicted > idle || evicted == idle && worst.hold != Hold::Idle;
    let (patience, verdict) = match worst.hold {
        Hold::KubeletDown | Hold::Blocked | Hold::Finalizer => {
            (PATIENCE_WHEN_CERTAIN, Verdict::Blocked)
        }
        Hold::Overdue => (PATIENCE, Verdict::Blocked),
        // A budget, or the drainer itself, may be waiting for the pod that is shutting down.
        _ if is_progressing => return None,
        _ => (PATIENCE, Verdict::Unknown),
    };
    let after =
        |patience, since| Some(since).filter(|_| now.wall.duration_since(since) >= patience);
    let stuck_since = match activity {
        Activity::AllRefused(since) => after(PATIENCE, since),
        Activity::Evicting(since) if is_underway => after(patience, since),
        Activity::Deleting(since) => after(patience, since),
        _ => None,
    };
    // A row's forecast is frozen at its eviction, and cannot tell of a hang that began later.
    let hangs =
        |each: &Held| each.row.report.outcome == Outcome::Terminating && each.hold <= Hold::Overdue;
    if stuck_since.is_none() && !held.iter().any(hangs) {
        return None;
    }

    let (pod, (reason, cause, remedy)) = (worst.row.report.full_name(), worst.cause());
    let mut message = format!("Stuck on {pod}. {cause} {remedy}");
    let commands = worst.finding.iter().flat_map(|finding| &finding.commands);
    if let (Hold::Blocked, [command]) = (worst.hold, &Vec::from_iter(commands)[..]) {
        message += &format!(" The command: `{command}`.");
    }
    if matches!(activity, Activity::AllRefused(_)) {
        message += " No pod can be evicted, so a drain that is running leaves no trace.";
    }
    if !others.is_empty() {
        let names = some_of(others.iter().map(|each| each.row.report.full_name()));
        message += &format!(" Also still to leave: {names}.");
    }
    Some(Holdup {
        verdict,
        message,
        stall: stuck_since.map(|since| Stall {
            since: Time(since),
            until: None,
            pod,
            reason,
            message: cause.to_owned(),
        }),
    })
}
