//! Sums rows up as a status: verdict, conditions, and the limit on size.

use std::io;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use crate::api::{DrainReportStatus, Eviction, Gap, Outcome, Phase, PodReport, Summary, Verdict};
use crate::cluster::{Claim, Cluster, Coverage, Kind, Node, Pod, VolumeAttachment};

/// The most that the rows may take. etcd stores 1.5 MiB, and spec and annotations need room too.
const ROWS_BYTES: usize = 512 * 1024;
const NAMES_SHOWN: usize = 3;

/// `a, b, c and 4 more`.
pub(super) fn some_of(names: impl IntoIterator<Item: ToString>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names
        .by_ref()
        .take(NAMES_SHOWN)
        .map(|name| name.to_string())
        .collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

pub(super) fn pod_name(pod: &PodReport) -> String {
    format!("{}/{}", pod.namespace, pod.name)
}

/// Lays the gaps of stale kinds over a forecast's own, which say the same less firmly.
pub(super) fn with_stale(mut gaps: Vec<Gap>, stale: &[Gap]) -> Vec<Gap> {
    gaps.retain(|gap| stale.iter().all(|other| other.kind != gap.kind));
    gaps.extend_from_slice(stale);
    gaps.sort();
    gaps.dedup();
    gaps
}

/// Combines two summaries count by count.
pub(super) fn combine(a: Summary, b: Summary, with: fn(i32, i32) -> i32) -> Summary {
    let fates = Summary {
        pods: 0,
        stays: with(a.stays, b.stays),
        moves: with(a.moves, b.moves),
        returns: with(a.returns, b.returns),
        stranded: with(a.stranded, b.stranded),
        lost: with(a.lost, b.lost),
        finished: with(a.finished, b.finished),
        leaving: with(a.leaving, b.leaving),
        unknown: with(a.unknown, b.unknown),
        blocked: with(a.blocked, b.blocked),
    };
    let Summary {
        stays,
        moves,
        returns,
        stranded,
        lost,
        finished,
        leaving,
        unknown,
        ..
    } = fates;
    Summary {
        pods: stays + moves + returns + stranded + lost + finished + leaving + unknown,
        ..fates
    }
}

/// Keeps the worst rows that fit. They must be sorted.
pub(super) fn fit(status: &mut DrainReportStatus) {
    struct Budget(usize);
    impl io::Write for Budget {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 = self
                .0
                .checked_sub(bytes.len())
                .ok_or(io::ErrorKind::StorageFull)?;
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut budget = Budget(ROWS_BYTES);
    let fits = |pod: &&PodReport| serde_json::to_writer(&mut budget, pod).is_ok();
    let kept = status.pods.iter().take_while(fits).count();
    status.pods.truncate(kept);
    status.pods.shrink_to_fit();
    status.omitted_pods = Some(status.summary.pods - kept as i32).filter(|omitted| *omitted > 0);
}

/// What the conditions depend on, besides the status itself.
pub(super) struct Setting<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) nodes: &'a [String],
    pub(super) stale: &'a [Gap],
    /// The conditions as last written, whose transition times are kept.
    pub(super) previous: &'a [Condition],
    pub(super) now: Timestamp,
}

/// A condition's reason and message: `Ok` where it holds.
type Answer = Result<(&'static str, String), (&'static str, String)>;

/// The rows must be sorted, and not yet cut to size.
pub(super) fn conditions(status: &DrainReportStatus, setting: &Setting) -> Vec<Condition> {
    let current = match setting.stale.first() {
        None => Ok(("Watching", "Every kind is listed and watched.".to_owned())),
        Some(gap) => Err(("Stale", gap.message.clone())),
    };
    let drained = drained(status, setting);
    let power_off = drained.clone().and_then(|_| power_off(status, setting));
    let answers = [
        ("Current", current),
        ("Drained", drained),
        ("Safe", safe(status)),
        ("SafeToPowerOff", power_off),
    ];
    let condition = |(name, answer): (&str, Answer)| {
        let holds = if answer.is_ok() { "True" } else { "False" };
        let (Ok((reason, message)) | Err((reason, message))) = answer;
        let unchanged = setting
            .previous
            .iter()
            .find(|c| c.type_ == name && c.status == holds);
        let since = unchanged.map(|condition| condition.last_transition_time.clone());
        Condition {
            type_: name.to_owned(),
            status: holds.to_owned(),
            reason: reason.to_owned(),
            message,
            last_transition_time: since.unwrap_or(Time(setting.now)),
            observed_generation: None,
        }
    };
    answers.map(condition).into()
}

fn ended() -> Answer {
    Err((
        "Ended",
        "This drain is over, and says nothing about the node now.".to_owned(),
    ))
}

fn safe(status: &DrainReportStatus) -> Answer {
    let reason = match status.verdict {
        _ if status.phase == Phase::Ended => return ended(),
        Verdict::Safe => return Ok(("Safe", "No pod is lost, blocked or disrupted.".to_owned())),
        Verdict::Unknown => "Unknown",
        Verdict::Disruptive => "Disruptive",
        Verdict::Blocked => "Blocked",
        Verdict::Lossy => "Lossy",
    };
    let mut worst = status
        .pods
        .iter()
        .filter(|pod| pod.verdict() == status.verdict)
        .peekable();
    let gap = status.gaps.iter().find(|gap| gap.affects_verdict);
    let message = match (worst.peek().is_some(), &status.stuck, gap) {
        (true, ..) => format!("Because of {}.", some_of(worst.map(pod_name))),
        (_, Some(stuck), _) if status.verdict == Verdict::Blocked => stuck.message.clone(),
        (.., Some(gap)) => gap.message.clone(),
        _ => "Because of a pod whose row was left out.".to_owned(),
    };
    Err((reason, message))
}

fn drained(status: &DrainReportStatus, setting: &Setting) -> Answer {
    let blind = setting
        .stale
        .iter()
        .find(|gap| matches!(gap.kind.as_str(), "Node" | "Pod"));
    match (status.phase, &status.stuck, blind) {
        (Phase::Ended, ..) => ended(),
        (Phase::Preview, ..) => Err(("Preview", "The nodes are not being drained.".to_owned())),
        (Phase::Drained, _, Some(gap)) => Err(("Stale", gap.message.clone())),
        (Phase::Drained, ..) => Ok(("Drained", "Only skipped pods remain.".to_owned())),
        (_, Some(stuck), _) => Err(("Stuck", stuck.message.clone())),
        _ => {
            let remaining = status.pods.iter().filter(|pod| {
                pod.eviction != Eviction::Skipped
                    && matches!(pod.outcome, Outcome::Present | Outcome::Terminating)
            });
            Err((
                "PodsRemain",
                format!("Still to leave: {}.", some_of(remaining.map(pod_name))),
            ))
        }
    }
}

fn power_off(status: &DrainReportStatus, setting: &Setting) -> Answer {
    let cluster = setting.cluster;
    if let Some(gap) = setting.stale.first() {
        return Err(("Stale", gap.message.clone()));
    }
    if let Coverage::Incomplete(why) = cluster.coverage(Kind::VolumeAttachment) {
        return Err(("Stale", why.clone()));
    }
    let awaiting = status
        .pods
        .iter()
        .filter(|pod| pod.outcome == Outcome::AwaitingReplacement);
    let awaiting = some_of(awaiting.map(pod_name));
    if !awaiting.is_empty() {
        return Err((
            "AwaitingReplacements",
            format!("No Ready replacement yet for {awaiting}."),
        ));
    }
    let attached = some_of(
        setting
            .nodes
            .iter()
            .flat_map(|node| attached(node, status, cluster)),
    );
    if !attached.is_empty() {
        return Err(("VolumesAttached", format!("Still attached: {attached}.")));
    }
    Ok((
        "Settled",
        "Drained, with every replacement Ready and every volume detached.".to_owned(),
    ))
}

/// The volumes on a node, but for those of the pods that stay, which never detach.
fn attached<'a>(node: &str, status: &DrainReportStatus, cluster: &'a Cluster) -> Vec<&'a str> {
    let staying = status
        .pods
        .iter()
        .filter(|pod| pod.node == node && pod.outcome == Outcome::Present);
    let mut kept = Vec::new();
    for pod in staying.filter_map(|pod| cluster.get::<Pod>(&pod.namespace, &pod.name)) {
        for volume in &pod.spec.volumes {
            let own_claim = volume
                .ephemeral
                .as_ref()
                .map(|_| format!("{}-{}", pod.meta.name, volume.name));
            let name = own_claim
                .as_deref()
                .or(volume.claim_name().map(|name| name.as_str()));
            let claim = name.and_then(|name| cluster.get::<Claim>(&pod.meta.namespace, name));
            kept.extend(claim.map(|claim| &claim.spec.volume_name));
        }
    }
    let here = cluster
        .all::<VolumeAttachment>()
        .filter(|each| each.spec.node_name == node);
    let volumes = here.filter_map(|each| match &each.spec.source.persistent_volume_name {
        volume if volume.is_empty() => Some(each.meta.name.as_str()),
        volume => (!kept.contains(&volume)).then_some(volume.as_str()),
    });
    // Volumes that no CSI driver handles have no VolumeAttachment; only the Node lists them.
    let listed = cluster
        .get::<Node>("", node)
        .map(|node| &node.status.volumes_attached);
    let listed = listed
        .into_iter()
        .flatten()
        .map(|volume| volume.name.as_str());
    let mut volumes: Vec<_> = volumes.collect();
    if volumes.is_empty() && kept.is_empty() {
        volumes.extend(listed);
    }
    volumes
}
