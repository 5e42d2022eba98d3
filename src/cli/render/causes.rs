//! Groups a report's rows by what happens and why, and then by workload.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::api::{Confidence, Eviction, Fate, Finding, PodReport, Reason, Verdict};
use crate::wording::{at_most, counted, some_of};

/// Unless all is asked for, the rest become a count.
const SHOWN_WORKLOADS: usize = 8;
/// For those that are lost or blocked, each of which needs somebody.
const SHOWN_URGENT_WORKLOADS: usize = 40;
const SHOWN_NAMES: usize = 3;
const SHOWN_MESSAGES: usize = 2;

/// Pods to which the same thing happens for the same reason.
pub(super) struct Cause {
    pub(super) verdict: Verdict,
    /// `LOST`.
    pub(super) label: String,
    /// `2 pods, BarePod`.
    pub(super) title: String,
    pub(super) entries: Vec<Entry>,
    /// What to do, where that is the same for every entry.
    pub(super) remedy: Option<String>,
    /// Stands for the workloads that were left out.
    pub(super) rest: Option<String>,
}

/// Workloads of which the same is said.
pub(super) struct Entry {
    /// Each as `namespace/name`.
    pub(super) workloads: Vec<String>,
    /// The same, with their kinds and pods.
    pub(super) subjects: Vec<String>,
    pub(super) lines: Vec<Line>,
}

#[derive(PartialEq)]
pub(super) enum Line {
    Message(String),
    Remedy(String),
    /// Names what was folded away.
    Aside(String),
    /// Carries out the remedy before it.
    Command(String),
}

impl Line {
    pub(super) fn remedy(advice: &str, commands: &[String]) -> impl Iterator<Item = Self> {
        let commands = commands.iter().cloned().map(Self::Command);
        [Self::Remedy(advice.to_owned())]
            .into_iter()
            .chain(commands)
    }
}

/// Whether there is nothing to say of a pod but that it moves, stays or is already going.
pub(super) fn is_harmless(pod: &PodReport) -> bool {
    // Missing data has its own section.
    let is_routine = |finding: &Finding| {
        matches!(
            finding.reason,
            Reason::AlreadyFinished | Reason::AlreadyTerminating | Reason::DataMissing
        )
    };
    pod.verdict() == Verdict::Safe
        && pod.eviction != Eviction::Waits
        && !pod.has_finding(Reason::LocalTrafficPolicy)
        && (pod.fate == Fate::Stays || pod.findings.iter().all(is_routine))
}

/// How much of a cause is told.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    Folded,
    /// A team must find each of its workloads.
    EveryWorkload,
    Everything,
}

pub(super) fn highest_stake(pods: &[&PodReport]) -> impl Ord + use<> {
    Reverse(pods.iter().map(|pod| pod.stake()).max())
}

/// In the order of what is at stake.
pub(super) fn causes<'a>(pods: impl Iterator<Item = &'a PodReport>, detail: Detail) -> Vec<Cause> {
    let mut groups: BTreeMap<_, Vec<&PodReport>> = BTreeMap::new();
    for pod in pods {
        let (label, reason) = headline(pod);
        let fate = (!pod.eviction.stops_drain()).then_some(pod.counted_fate());
        (groups
            .entry((fate, label, reason, pod.verdict()))
            .or_default())
        .push(pod);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_cached_key(|(_, pods)| highest_stake(pods));
    let cause = |((_, label, reason, verdict), pods): ((_, _, Option<Reason>, _), Vec<_>)| {
        let why = reason.map(|reason| format!(", {reason}"));
        let remedy = shared_remedy(&pods).filter(|_| detail != Detail::Everything);
        let (entries, rest) = entries(&pods, reason, remedy.as_ref(), detail);
        Cause {
            verdict,
            label,
            title: counted(pods.len(), "pod") + &why.unwrap_or_default(),
            entries,
            remedy,
            rest,
        }
    };
    groups.into_iter().map(cause).collect()
}

/// The worst that happens to a pod in a word, and the reason for that.
fn headline(pod: &PodReport) -> (String, Option<Reason>) {
    let label = match pod.verdict() {
        Verdict::Blocked => pod.eviction.to_string(),
        Verdict::Lossy if pod.fate != Fate::Lost && pod.has_finding(Reason::VolumeLost) => {
            "Loses data".into()
        }
        Verdict::Disruptive if pod.eviction == Eviction::Forced => pod.eviction.to_string(),
        Verdict::Disruptive if !matches!(pod.counted_fate(), Fate::Stranded | Fate::Returns) => {
            "Disrupts".into()
        }
        Verdict::Unknown
            if pod.main_finding().is_some_and(|main| main.reason.is_risk())
                && pod.fate != Fate::Unknown =>
        {
            "At risk".into()
        }
        Verdict::Safe if pod.eviction == Eviction::Waits => pod.eviction.to_string(),
        _ => pod.counted_fate().to_string(),
    };
    (
        label.to_uppercase(),
        pod.main_finding().map(|finding| finding.reason),
    )
}

fn entries(
    pods: &[&PodReport],
    main: Option<Reason>,
    shared_remedy: Option<&String>,
    detail: Detail,
) -> (Vec<Entry>, Option<String>) {
    let all = detail == Detail::Everything;
    let limit = |shown| if all { usize::MAX } else { shown };
    let mut workloads: BTreeMap<_, Vec<&PodReport>> = BTreeMap::new();
    for &pod in pods {
        let owner = pod.owners.last().filter(|owner| owner.kind != "Node");
        let name = owner.map_or(&pod.name, |owner| &owner.name);
        workloads
            .entry((&pod.namespace, name, owner.map(|owner| &owner.kind)))
            .or_default()
            .push(pod);
    }

    let is_urgent = pods.iter().any(|pod| pod.verdict() >= Verdict::Blocked);
    let shown = match detail {
        Detail::Folded if is_urgent => SHOWN_URGENT_WORKLOADS,
        Detail::Folded => SHOWN_WORKLOADS,
        _ => usize::MAX,
    };
    let mut workloads = Vec::from_iter(workloads);
    workloads.sort_by_cached_key(|(_, pods)| highest_stake(pods));
    let mut entries: Vec<Entry> = Vec::new();
    for ((namespace, name, kind), pods) in workloads.iter().take(shown) {
        let workload = format!("{namespace}/{name}");
        let mut subject = format!("{} {workload}", kind.map_or("Pod", String::as_str));
        if kind.is_some() {
            let mut names: Vec<&str> = pods.iter().map(|pod| pod.name.as_str()).collect();
            names.sort_unstable();
            subject += &format!(": {}", at_most(limit(SHOWN_NAMES), names));
        }
        subject += &remarks(pods);
        let lines = lines(pods, main, shared_remedy, all);
        match entries.last_mut().filter(|entry| entry.lines == lines) {
            Some(entry) => {
                entry.workloads.push(workload);
                entry.subjects.push(subject);
            }
            None => entries.push(Entry {
                workloads: vec![workload],
                subjects: vec![subject],
                lines,
            }),
        }
    }
    let left_out = workloads.len().saturating_sub(shown);
    (
        entries,
        (left_out > 0).then(|| {
            format!(
                "and {}; --all lists them",
                counted(left_out, "more workload")
            )
        }),
    )
}

fn remarks(pods: &[&PodReport]) -> String {
    let mut remarks = Vec::new();
    if pods.iter().any(|pod| pod.confidence == Confidence::Likely) {
        remarks.push("likely".to_owned());
    }
    if pods.iter().all(|pod| pod.disposable) {
        remarks.push("disposable".to_owned());
    }
    let stays_down = |pod: &&PodReport| {
        pod.eviction != Eviction::Blocked
            && pod.counted_fate() == Fate::Stranded
            && pod.has_finding(Reason::NoReadyReplica)
    };
    if pods.iter().any(stays_down) {
        remarks.push("leaves no Ready replica".to_owned());
    }
    let accepted = BTreeSet::from_iter(pods.iter().flat_map(|pod| &pod.accepted));
    if !accepted.is_empty() {
        remarks.push(format!("{} accepted", some_of(accepted)));
    }
    let forced = pods
        .iter()
        .filter(|pod| pod.eviction == Eviction::Blocked)
        .map(|pod| pod.fate)
        .min();
    if let Some(fate @ (Fate::Lost | Fate::Stranded)) = forced {
        remarks.push(format!("{} if forced out", fate.to_string().to_lowercase()));
    }
    if remarks.is_empty() {
        String::new()
    } else {
        format!(" ({})", remarks.join(", "))
    }
}

/// The main reason, then what else stops the drain or destroys data; the rest by name only.
fn lines(
    pods: &[&PodReport],
    main: Option<Reason>,
    shared_remedy: Option<&String>,
    all: bool,
) -> Vec<Line> {
    let mut by_reason: BTreeMap<_, Vec<&Finding>> = BTreeMap::new();
    for finding in pods.iter().flat_map(|pod| &pod.findings) {
        by_reason
            .entry((Some(finding.reason) != main, finding.reason))
            .or_default()
            .push(finding);
    }
    let (mut lines, mut folded) = (Vec::new(), Vec::new());
    for ((is_secondary, reason), mut findings) in by_reason {
        let is_refused =
            |pod: &&PodReport| pod.eviction.stops_drain() || pod.eviction == Eviction::Forced;
        let refuses = reason.is_about_eviction() && pods.iter().any(is_refused);
        let is_explained = all || !is_secondary || refuses;
        let says_when = reason == Reason::NodeFails && pods.iter().any(|p| p.fate == Fate::Moves);
        let goes_down =
            reason.names_dependent() && pods.iter().any(|pod| pod.eviction != Eviction::Blocked);
        if !is_explained
            && !says_when
            && !goes_down
            && !matches!(
                reason,
                Reason::EmptyDirData
                    | Reason::ProtectionIgnored
                    | Reason::DependentsDeleted
                    | Reason::MajorityLost
                    | Reason::LocalTrafficPolicy
                    | Reason::InjectionMissed
                    | Reason::LongGracePeriod
                    | Reason::AlreadyBroken
                    | Reason::ReplacementStranded
            )
        {
            folded.extend(
                (!matches!(
                    reason,
                    Reason::Unschedulable | Reason::DataMissing | Reason::NodeFails
                ))
                .then(|| reason.to_string()),
            );
            continue;
        }
        findings.sort();
        findings.dedup_by_key(|finding| &finding.message);
        let left_out = findings.split_off(if all {
            findings.len()
        } else {
            findings.len().min(SHOWN_MESSAGES)
        });
        lines.extend(
            findings
                .iter()
                .map(|finding| Line::Message(finding.message.clone())),
        );
        lines.extend(
            (!left_out.is_empty())
                .then(|| Line::Aside(format!("And {} more like these.", left_out.len()))),
        );
        // No replica and no budget brings that data back.
        let loses_data = reason == Reason::EmptyDirData
            && main.is_some_and(|main| main == Reason::NoReadyReplica || main.is_endpoint_loss())
            && (pods.iter().flat_map(|pod| &pod.findings)).all(|it| it.commands.is_empty());
        for finding in findings.iter().filter(|_| is_explained || loses_data) {
            let remedy = Vec::from_iter(Line::remedy(&finding.remedy, &finding.commands));
            let is_told = !finding.commands.is_empty() && lines.contains(&remedy[0]);
            if Some(&finding.remedy) != shared_remedy && !is_told {
                lines.extend(remedy);
            }
        }
    }
    lines.dedup();
    lines.extend(
        (!folded.is_empty())
            .then(|| Line::Aside(format!("Also {} (see --all).", folded.join(", ")))),
    );
    lines
}

fn shared_remedy(pods: &[&PodReport]) -> Option<String> {
    let mut findings = pods.iter().filter_map(|pod| pod.main_finding());
    let first = findings.next().filter(|first| first.commands.is_empty())?;
    (findings.all(|finding| finding.remedy == first.remedy)).then(|| first.remedy.clone())
}
