//! How pods and gaps add up to one word.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use super::{DrainReportStatus, Eviction, Fate, Finding, Gap, Outcome, PodReport, Reason};

/// The worst that a drain does. A worse verdict compares greater.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    Display,
    EnumIter,
    EnumString,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[strum(ascii_case_insensitive)]
#[non_exhaustive]
pub enum Verdict {
    /// None of the others.
    Safe,
    /// Harm is possible, a fate is Unknown, or data that the answer needs is missing or stale.
    #[default]
    Unknown,
    /// A pod is stranded, returns or is preempted, a workload goes down, or work starts over.
    Disruptive,
    /// An eviction is Blocked or Hangs.
    Blocked,
    /// A pod that leaves is Lost, or a volume is.
    Lossy,
}

impl Verdict {
    pub(crate) fn of(pods: &[PodReport], gaps: &[Gap]) -> Self {
        Self::worst(pods.iter().map(PodReport::verdict), gaps)
    }

    /// The verdict for a gate.
    pub(crate) fn at_gate(pods: &[PodReport], gaps: &[Gap]) -> Self {
        Self::worst(pods.iter().map(PodReport::gate_verdict), gaps)
    }

    /// The share of the findings that concern no pod.
    pub(crate) fn of_nodes(findings: &[Finding]) -> Self {
        let verdicts = findings.iter().map(|finding| match finding.reason {
            Reason::VolumeLost => Self::Lossy,
            Reason::NodeOptedOut => Self::Blocked,
            Reason::QuorumLost => Self::Disruptive,
            _ => Self::Safe,
        });
        Self::worst(verdicts, &[])
    }

    pub(crate) fn worst(verdicts: impl Iterator<Item = Self>, gaps: &[Gap]) -> Self {
        let incomplete = gaps.iter().any(|gap| gap.affects_verdict);
        verdicts.fold(
            if incomplete {
                Self::Unknown
            } else {
                Self::Safe
            },
            Self::max,
        )
    }

    /// One pod's share. `disrupts` says that its leaving has a cost beyond its own fate.
    pub(crate) fn of_pod(eviction: Eviction, fate: Fate, disrupts: bool) -> Self {
        let cost = match fate {
            _ if eviction == Eviction::Blocked => Self::Safe,
            Fate::Lost => Self::Lossy,
            Fate::Stranded | Fate::Returns => Self::Disruptive,
            _ if disrupts || eviction == Eviction::Forced => Self::Disruptive,
            Fate::Unknown => Self::Unknown,
            Fate::Moves | Fate::Leaving | Fate::Finished | Fate::Stays => Self::Safe,
        };
        cost.max(Self::of_eviction(eviction))
    }

    pub(super) fn of_eviction(eviction: Eviction) -> Self {
        if eviction.stops_drain() {
            Self::Blocked
        } else {
            Self::Safe
        }
    }
}

impl DrainReportStatus {
    /// The verdict for a gate.
    pub(crate) fn gate_verdict(&self) -> Verdict {
        Verdict::at_gate(&self.pods, &self.gaps).max(Verdict::of_nodes(&self.findings))
    }
}

impl PodReport {
    /// The verdict that this pod alone would give.
    pub(crate) fn verdict(&self) -> Verdict {
        let disrupts = self
            .findings
            .iter()
            .any(|finding| finding.reason.disrupts());
        let eviction = self.hindrance();
        if eviction != Eviction::Blocked && self.has_finding(Reason::VolumeLost) {
            return Verdict::Lossy;
        }
        let observed = self.observed_fate.unwrap_or(self.fate);
        let of = |fate| Verdict::of_pod(eviction, fate, disrupts);
        of(self.counted_fate())
            .max(of(observed))
            .max(self.verdict_if_killed())
            .max(self.open_risk().map_or(Verdict::Safe, |_| Verdict::Unknown))
    }

    /// What may yet go wrong. A risk has passed once the pod is replaced, or gone for good.
    fn open_risk(&self) -> Option<&Finding> {
        let has_passed = matches!(self.outcome, Outcome::Replaced | Outcome::Gone);
        self.findings
            .iter()
            .find(|finding| !has_passed && finding.reason.is_risk())
    }

    /// The forecast was of an eviction. A pod that its budget or its kubelet would have held back
    /// has gone regardless, and any other has yet to show that it comes back.
    fn verdict_if_killed(&self) -> Verdict {
        match (self.eviction, self.outcome) {
            _ if !self.has_finding(Reason::KilledWithNode) => Verdict::Safe,
            (Eviction::Waits | Eviction::Blocked | Eviction::Hangs | Eviction::Forced, _) => {
                Verdict::Disruptive
            }
            (_, Outcome::Replaced | Outcome::Gone) => Verdict::Safe,
            _ => Verdict::Unknown,
        }
    }

    /// The finding behind its verdict. Those about its eviction come first, but a pod that waits
    /// and is then lost is lost for another reason.
    pub(crate) fn main_finding(&self) -> Option<&Finding> {
        let mut findings = self.findings.iter();
        let chosen = match (self.verdict(), self.fate) {
            (Verdict::Blocked | Verdict::Safe, _) => None,
            (Verdict::Disruptive, fate) if self.counted_fate() < fate => {
                findings.find(|finding| finding.reason == Reason::ReplacementStranded)
            }
            (Verdict::Unknown, fate) if fate != Fate::Unknown && self.open_risk().is_some() => {
                self.open_risk()
            }
            (Verdict::Disruptive, _) if self.eviction == Eviction::Forced => {
                findings.find(|finding| finding.reason == Reason::DrainerForces)
            }
            (Verdict::Disruptive, Fate::Stranded | Fate::Returns)
            | (Verdict::Lossy | Verdict::Unknown, _) => {
                findings.find(|finding| !finding.reason.is_about_eviction())
            }
            (Verdict::Disruptive, _) => findings.find(|finding| {
                let reason = finding.reason;
                reason.disrupts() || reason.names_dependent() || reason == Reason::KilledWithNode
            }),
        };
        chosen.or(self.findings.first())
    }

    /// A finding's remedy as things stand. Once a pod is lost, it is too late to save it first.
    pub(crate) fn remedy_now(&self, finding: &Finding) -> String {
        let is_lost = self.evicted_at.is_some() && self.verdict() == Verdict::Lossy;
        let is_cause =
            is_lost && self.main_finding() == Some(finding) && finding.reason != Reason::VolumeLost;
        match &self.rescue_secret {
            Some(_) if is_cause => format!(
                "kubectl drainsight restore {}/{} prints its manifest, to apply again.",
                self.namespace, self.name
            ),
            None if is_cause => {
                "If it matters, apply a copy saved with backup, or have its team run it again."
                    .to_owned()
            }
            _ => finding.remedy.clone(),
        }
    }

    /// The eviction as it bears on the drain now. Once a pod has been forced out, its forecast no
    /// longer holds the drain up, and its fate counts.
    pub(super) fn hindrance(&self) -> Eviction {
        match (self.eviction, self.outcome) {
            (Eviction::Hangs, Outcome::Terminating) => Eviction::Hangs,
            _ if self.evicted_at.is_some() => Eviction::Allowed,
            (eviction, _) => eviction,
        }
    }
}
