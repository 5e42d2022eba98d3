//! Gathers what one or many drains do, so that a policy can be applied to it once, at the end.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::baseline::SharedServices;
use super::harm::{Harm, Subject, When};
use super::{Assessment, Note, Policy, problem, retrospect, row};
use crate::api::{
    DrainReportStatus, Effect, Finding, Gap, Outcome, Phase, PodReport, Reason, Topic, Verdict,
    Weight, Workload,
};
use crate::cluster::Text;
use crate::forecast::NodeForecast;

#[derive(Clone, Default)]
pub(crate) struct Evidence {
    pub(crate) harms: Vec<Harm>,
    pub(crate) gaps: BTreeSet<Gap>,
    /// Only `check` gathers them, for its baseline.
    pub(crate) shared_services: SharedServices,
    /// The findings that are no harm, one for each workload and reason.
    notes: BTreeMap<(Workload, Reason), (Subject, Note)>,
}

impl Evidence {
    pub(crate) fn of_forecasts<'f>(forecasts: impl IntoIterator<Item = &'f NodeForecast>) -> Self {
        let mut evidence = Self::default();
        for forecast in forecasts {
            evidence.add_node(&forecast.node, &forecast.findings);
            evidence.add_rows(&forecast.pods);
            evidence.gaps.extend(forecast.gaps.iter().cloned());
        }
        evidence
    }

    /// `nodes` names the report's nodes, for the findings that are no pod's.
    pub(crate) fn of_status(nodes: &str, status: &DrainReportStatus) -> Self {
        let mut status = Cow::Borrowed(status);
        if status.phase == Phase::Ended {
            retrospect::withdraw_advice(status.to_mut());
        }
        let mut evidence = Self::default();
        evidence.add_node(nodes, &status.findings);
        evidence.add_rows(&status.pods);
        evidence.gaps.extend(status.gaps.iter().cloned());
        // A report that lacks a rule's evidence may say so only in the pod's row.
        if let Some(finding) = status.pods.iter().find_map(row::unread_owner)
            && !status.gaps.iter().any(|gap| gap.affects_verdict)
        {
            evidence.gaps.insert(Gap::new(
                "CustomResource",
                finding.message.clone(),
                "The fate of its pods is Unknown.",
            ));
        }
        evidence
    }

    /// What is still to come when a report's drained nodes go down, with the pods that stay.
    pub(crate) fn of_power_off(nodes: &str, status: &DrainReportStatus) -> Self {
        let mut evidence = Self::default();
        evidence.add_node(nodes, &status.findings);
        evidence.add_rows(
            status
                .pods
                .iter()
                .filter(|pod| pod.outcome == Outcome::Present),
        );
        // What keeps a drainer from starting, or from going on, is behind a node that is drained.
        evidence.harms.retain(|harm| {
            let reason = harm.finding.harm();
            !reason.is_about_eviction() && reason != Reason::CordonRefused
        });
        evidence
    }

    /// The operator also judges how the drain is going, and rows that were left out. A stored
    /// verdict that the rows do not explain is a problem of the node.
    pub(crate) fn with_stored_verdict(mut self, nodes: &str, status: &DrainReportStatus) -> Self {
        let of_rows = self.verdict();
        let has_blocker = self
            .harms
            .iter()
            .any(|harm| harm.verdict() == Verdict::Blocked);
        let is_stuck = status.stuck.is_some() && !has_blocker;
        let (effect, possible) = match status.verdict {
            Verdict::Blocked if of_rows < Verdict::Blocked => (Effect::Stops, false),
            Verdict::Lossy if of_rows < Verdict::Lossy => (Effect::Lost, false),
            Verdict::Disruptive if of_rows < Verdict::Disruptive => (Effect::Disrupted, false),
            _ if is_stuck => {
                let mut stalls = status.drain.iter().flat_map(|drain| &drain.stalls);
                let has_cause = stalls.any(|stall| stall.until.is_none() && stall.reason.is_some());
                (
                    Effect::Stops,
                    !has_cause || status.verdict < Verdict::Blocked,
                )
            }
            Verdict::Unknown if of_rows == Verdict::Safe => (Effect::Stops, true),
            _ => return self,
        };
        let mut conditions = status.conditions.iter();
        let safe =
            conditions.find(|condition| condition.type_ == "Safe" && status.phase != Phase::Ended);
        let message = status
            .stuck
            .as_ref()
            .map(|stuck| &stuck.message)
            .or(safe.map(|it| &it.message));
        let mut finding = Finding::general(match effect {
            Effect::Stops => Reason::DrainStuck,
            _ => Reason::DataMissing,
        });
        finding.message = message.cloned().unwrap_or(finding.message);
        if status.phase == Phase::Ended {
            retrospect::withdraw(&mut finding);
        }
        let subject = Subject::object(Workload::node(nodes));
        self.harms.push(Harm {
            possible,
            ..Harm::with_effect(effect, subject, nodes, finding)
        });
        self
    }

    pub(crate) fn add_rows<'r>(&mut self, rows: impl IntoIterator<Item = &'r PodReport>) {
        for each in rows {
            self.harms.extend(row::harms(each));
            self.add_notes(each);
        }
    }

    /// Takes what the row says beside its harms.
    pub(crate) fn add_notes(&mut self, each: &PodReport) {
        for finding in &each.findings {
            let reason = finding.reason;
            let is_remark = matches!(reason.weight(), Weight::Notable | Weight::Detail);
            if is_remark && reason.topic() != Topic::Stays && reason != Reason::DataMissing {
                self.add_note(Subject::of_row(each), &each.node, finding);
            }
        }
    }

    /// Takes the findings that concern a node and none of its pods.
    pub(crate) fn add_node(&mut self, node: &str, findings: &[Finding]) {
        for finding in findings {
            let mut subjects = Vec::from_iter(finding.victims.iter().map(Subject::of_victim));
            if subjects.is_empty() {
                subjects.push(Subject::object(Workload::node(node)));
            }
            for subject in subjects {
                match Harm::new(subject.clone(), node, finding.clone()) {
                    Some(harm) => self.harms.push(harm),
                    None => self.add_note(subject, node, finding),
                }
            }
        }
    }

    pub(crate) fn add_note(&mut self, subject: Subject, node: &str, finding: &Finding) {
        let workload = subject.workload.clone();
        let entry = self.notes.entry((workload.clone(), finding.reason));
        let (_, note) = entry.or_insert_with(|| {
            let (finding, nodes) = (finding.clone(), BTreeSet::new());
            (
                subject,
                Note {
                    workload,
                    nodes,
                    finding,
                    is_in_baseline: false,
                },
            )
        });
        note.nodes
            .extend((!node.is_empty()).then(|| Text::from(node)));
    }

    pub(crate) fn append(&mut self, mut other: Self) {
        self.harms.append(&mut other.harms);
        self.gaps.append(&mut other.gaps);
        for (key, (subject, note)) in other.notes {
            let nodes = note.nodes.clone();
            self.notes
                .entry(key)
                .or_insert((subject, note))
                .1
                .nodes
                .extend(nodes);
        }
    }

    /// Keeps only what is said of these workloads.
    pub(crate) fn retain(&mut self, is_kept: impl Fn(&Workload) -> bool) {
        self.harms.retain(|harm| is_kept(&harm.subject.workload));
        self.notes.retain(|(workload, _), _| is_kept(workload));
    }

    /// Drops the notes on a forecast's doubts and on the state of its node, which do not outlast a drain.
    pub(super) fn drop_passing_notes(&mut self) {
        self.notes
            .retain(|(_, reason), _| !matches!(reason.topic(), Topic::Doubt | Topic::Node));
    }

    /// The harms that each node's drain does.
    pub(crate) fn by_node(&self) -> BTreeMap<&str, Vec<&Harm>> {
        let mut by_node: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for harm in &self.harms {
            by_node.entry(harm.node.as_str()).or_default().push(harm);
        }
        by_node
    }

    /// Its gaps, and only some of its harms.
    pub(crate) fn with_only<'h>(&self, harms: impl Iterator<Item = &'h Harm>) -> Self {
        Self {
            harms: harms.cloned().collect(),
            gaps: self.gaps.clone(),
            ..Self::default()
        }
    }

    /// The plain facts in one word, where the problems are not needed.
    pub(crate) fn verdict(&self) -> Verdict {
        self.judge(Policy::NOTHING_ACCEPTED).verdict()
    }

    pub(crate) fn judge(&self, policy: Policy) -> Assessment {
        let mut judged = Vec::from_iter(self.harms.iter().map(|harm| (harm, policy.waiver(harm))));
        // A blocked pod is forced out only if everything that blocks it is accepted.
        let still_blocked = judged.iter().filter(|(harm, waiver)| {
            harm.effect == Effect::Stops && harm.when != When::IfForced && waiver.is_none()
        });
        let still_blocked = BTreeSet::from_iter(still_blocked.map(|&(harm, _)| &harm.origin));
        judged.retain(|(harm, _)| {
            harm.when != When::IfForced || !still_blocked.contains(&harm.origin)
        });

        let notes = self.notes.values();
        let open = notes
            .filter(|(subject, note)| policy.acceptance(subject, note.finding.reason).is_none());
        let baseline = policy.baseline.map(|baseline| {
            let counted = judged.iter().filter(|(_, waiver)| waiver.is_none());
            (baseline, Vec::from_iter(counted.map(|&(harm, _)| harm)))
        });
        let mut assessment = Assessment {
            problems: problem::merge(judged),
            notes: open.map(|(_, note)| note.clone()).collect(),
            gaps: self.gaps.clone(),
            with_fixes: None,
        };
        if let Some((baseline, counted)) = baseline {
            baseline.waive(&mut assessment, &counted, &self.shared_services);
        }
        assessment
    }
}
