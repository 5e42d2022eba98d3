//! What people act on: the harms that share a workload and an effect, told once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::Fix;
use super::harm::{Harm, When, level_of, verdict_of};
use super::policy::{WaivedBy, Waiver};
use crate::api::{Effect, Finding, Reason, Topic, Verdict, Workload};
use crate::cluster::{Key, Text};

#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(crate) effect: Effect,
    /// Whether it may happen, but is not expected.
    pub(crate) possible: bool,
    /// Whether it comes only after what stops the drain has been fixed or forced.
    pub(crate) once_fixed: bool,
    pub(crate) workload: Workload,
    /// Those whose drain does it. Empty where any drain would.
    pub(crate) nodes: BTreeSet<Text>,
    /// In a fleet's answer, the clusters that share it. Otherwise it is empty.
    pub(crate) clusters: BTreeSet<Text>,
    /// The workload's pods that suffer it.
    pub(crate) pods: BTreeSet<Text>,
    /// The cause to act on.
    pub(crate) finding: Finding,
    /// Further causes, and what explains them, each reason once.
    pub(crate) details: Vec<Finding>,
    pub(crate) waiver: Option<Waiver>,
    /// Why it counts although the baseline has a problem like it, in a few words.
    pub(crate) news: Option<String>,
    /// Whether no forecast behind it is `Certain`.
    pub(crate) is_likely: bool,
    /// Its remedy's edits, if a replay chose them.
    pub(crate) fix: Option<Fix>,
    /// The drained pod that has the finding.
    pub(crate) origin: Option<Key>,
    priority: i32,
}

/// A finding that is no problem, but that the reader may want to know.
#[derive(Clone, Debug)]
pub(crate) struct Note {
    pub(crate) workload: Workload,
    pub(crate) nodes: BTreeSet<Text>,
    pub(crate) finding: Finding,
    pub(crate) is_in_baseline: bool,
}

impl Note {
    /// Whether `check` lists it among the findings of its workload.
    pub(crate) fn is_listed(&self) -> bool {
        let reason = self.finding.reason;
        reason == Reason::LongGracePeriod || reason.topic() == Topic::Manifest
    }
}

impl Problem {
    /// What it makes of the drain.
    pub(crate) fn verdict(&self) -> Verdict {
        verdict_of(self.effect, self.possible)
    }

    /// The level at which a gate counts it, even if it is only possible.
    pub(crate) fn level(&self) -> Verdict {
        level_of(self.effect)
    }

    pub(crate) fn counts_at_gate(&self) -> bool {
        self.waiver.is_none()
    }

    pub(crate) fn is_accepted(&self) -> bool {
        self.waiver
            .as_ref()
            .is_some_and(|waiver| waiver.by == WaivedBy::Accepted)
    }

    pub(crate) fn is_in_baseline(&self) -> bool {
        self.waiver
            .as_ref()
            .is_some_and(|waiver| waiver.by == WaivedBy::Baseline)
    }

    /// Whether it is expected to keep a drain from ending by itself.
    pub(crate) fn stops_drain(&self) -> bool {
        self.effect == Effect::Stops && !self.possible
    }

    pub(crate) fn findings(&self) -> impl Iterator<Item = &Finding> {
        [&self.finding].into_iter().chain(&self.details)
    }

    /// One of its pods, as `namespace/name`.
    pub(crate) fn first_pod(&self) -> Option<String> {
        Some(format!(
            "{}/{}",
            self.workload.namespace,
            self.pods.first()?
        ))
    }

    pub(crate) fn has_finding(&self, reason: Reason) -> bool {
        self.findings().any(|finding| finding.reason == reason)
    }

    /// Whether it is an outage that takes nothing of other teams down with it.
    pub(crate) fn is_plain_outage(&self) -> bool {
        matches!(
            self.finding.harm(),
            Reason::NoReadyReplica | Reason::ServiceDown
        )
    }

    /// Worst first, and then by what is at stake: what others depend on, the clusters that share it,
    /// priority, and data.
    fn order(&self) -> impl Ord + use<> {
        let topic = self.finding.harm().topic();
        let dependent = matches!(topic, Topic::Dependent | Topic::SharedService);
        (
            (Reverse(self.verdict()), self.effect, self.waiver.is_some()),
            self.finding.reason == Reason::NotInPlan,
            Reverse(dependent.then(|| Reverse(self.finding.harm()))),
            Reverse(self.clusters.len()),
            Reverse(self.priority),
            self.workload.kind != "StatefulSet",
            self.workload.clone(),
        )
    }
}

/// A loss that comes only once a drain goes on is not expected of the drain as it stands.
fn is_possible(harm: &Harm) -> bool {
    harm.possible || (harm.when != When::Now && harm.effect == Effect::Lost)
}

/// One problem for each workload and effect, worst first. It is waived only if all of it is.
pub(super) fn merge(judged: Vec<(&Harm, Option<Waiver>)>) -> Vec<Problem> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (harm, waiver) in judged {
        let key = (&harm.subject.workload, harm.effect, is_possible(harm));
        groups.entry(key).or_default().push((harm, waiver));
    }
    let mut problems: Vec<Problem> = Vec::new();
    for group in groups.into_values() {
        let problem = merge_alike(group);
        // The expected problem comes just before the possible one, and says all that it would.
        let is_covered = problems.last().is_some_and(|expected| {
            (&expected.workload, expected.effect) == (&problem.workload, problem.effect)
                && (expected.counts_at_gate() || !problem.counts_at_gate())
        });
        if !is_covered {
            problems.push(problem);
        }
    }
    sort(&mut problems);
    problems
}

pub(super) fn sort(problems: &mut [Problem]) {
    problems.sort_by_cached_key(Problem::order);
}

fn merge_alike(mut group: Vec<(&Harm, Option<Waiver>)>) -> Problem {
    if group.iter().any(|(_, waiver)| waiver.is_none()) {
        group.retain(|(_, waiver)| waiver.is_none());
    }
    // That a Service of its own goes down says less than that the workload does.
    group.sort_by_key(|(harm, _)| {
        let reason = harm.finding.harm();
        (
            harm.possible,
            harm.when,
            reason == Reason::ServiceDown,
            reason,
        )
    });
    let (lead, waiver) = group[0].clone();
    let harms = || group.iter().map(|(harm, _)| *harm);
    let mut details: Vec<Finding> = Vec::new();
    let others = harms().map(|harm| &harm.finding);
    for finding in others.chain(harms().flat_map(|harm| &harm.details)) {
        let is_known = |known: &Finding| known.reason == finding.reason;
        if !is_known(&lead.finding) && !details.iter().any(is_known) {
            details.push(finding.clone());
        }
    }
    let nodes = harms().map(|harm| harm.node.clone());
    Problem {
        effect: lead.effect,
        possible: is_possible(lead),
        once_fixed: lead.when != When::Now && !lead.possible,
        workload: lead.subject.workload.clone(),
        nodes: nodes.filter(|node| !node.is_empty()).collect(),
        clusters: BTreeSet::new(),
        pods: harms()
            .filter_map(|harm| harm.subject.pod.clone())
            .collect(),
        finding: lead.finding.clone(),
        details,
        waiver,
        news: None,
        is_likely: harms().all(|harm| harm.is_likely),
        fix: None,
        origin: lead.origin.clone(),
        priority: harms()
            .map(|harm| harm.subject.priority)
            .max()
            .unwrap_or_default(),
    }
}
