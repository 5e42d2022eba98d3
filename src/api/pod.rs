//! One pod's row in a report.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Reason, Replacement, Workload};

/// What the drain does to one pod, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PodReport {
    /// The pod's namespace.
    pub namespace: String,
    /// The pod's name.
    pub name: String,
    /// The pod's UID.
    pub uid: String,
    /// The node that the pod is or was on.
    pub node: String,
    /// The STATUS column of kubectl get pods.
    pub status: String,
    /// The chain of controllers, nearest first. Empty for a bare pod.
    #[serde(default)]
    pub owners: Vec<Owner>,
    /// Whether it leaves: Skipped (left alone), Allowed (at once), Waits (later), Blocked (refused
    /// until somebody acts), Hangs (accepted, but it stays Terminating) or Forced (refused, and
    /// removed regardless).
    pub eviction: Eviction,
    /// What follows once it is evicted: Stays, Moves, Returns (to a drained node), Stranded (no
    /// replacement can run), Lost, Finished, Leaving or Unknown. For a Blocked pod, what forcing it
    /// out would do.
    pub fate: Fate,
    /// Certain where no order of evictions and no choice by the scheduler changes the result for
    /// this workload. Otherwise Likely, and a finding says what it hangs on.
    pub confidence: Confidence,
    /// What has really happened so far: Present, Terminating, AwaitingReplacement, Replaced (the
    /// replacement is Ready) or Gone (and nothing replaces it).
    pub outcome: Outcome,
    /// When it was seen to be evicted, deleted or killed on the draining node. From then on its
    /// status, eviction, fate and confidence stay as they were just before, unless it was forced
    /// out or was expected to stay.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evicted_at: Option<Time>,
    /// For a pod of another node: the replacement, as namespace/name, for which it was preempted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preempted_by: Option<String>,
    /// The fate that it really met, once that is plain: Moves, Returns, Stranded, Lost, or Finished
    /// where its Job counted it as a success.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_fate: Option<Fate>,
    /// The pod that took its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replacement: Option<Box<Replacement>>,
    /// The Secret, in the operator's namespace, that holds its manifest for drainsight restore.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rescue_secret: Option<String>,
    /// Whether the pod or its namespace is annotated drainsight.io/disposable: "true". Losing such
    /// a pod raises no alert and trips no gate. Harm to others still does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disposable: bool,
    /// The pod's priority, unless it is zero.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    /// Every cause, the most decisive first.
    #[serde(default)]
    pub findings: Vec<Finding>,
}

impl PodReport {
    pub(crate) fn has_finding(&self, reason: Reason) -> bool {
        self.findings.iter().any(|finding| finding.reason == reason)
    }

    /// The name of its controller, if that is a Job.
    pub(crate) fn job(&self) -> Option<&str> {
        let owner = self.owners.first()?;
        (owner.kind == "Job" && owner.api_version == "batch/v1").then_some(&owner.name)
    }

    /// Whether it has left and nothing replaces it. For a Job's pod, only the Job can say so.
    pub(crate) fn is_lost(&self) -> bool {
        let forecast = self.job().is_none().then_some(self.fate);
        self.evicted_at.is_some() && self.observed_fate.or(forecast) == Some(Fate::Lost)
    }

    /// Whether it has left the drained node, and not another.
    pub(crate) fn was_evicted(&self) -> bool {
        self.evicted_at.is_some() && self.preempted_by.is_none()
    }

    /// Whether the drain is not over until this pod has gone.
    pub(crate) fn remains(&self) -> bool {
        self.eviction != Eviction::Skipped
            && self.preempted_by.is_none()
            && matches!(self.outcome, Outcome::Present | Outcome::Terminating)
    }

    /// Whether somebody is waiting for its replacement. Nobody waits for a disposable pod, unless
    /// it serves other teams.
    pub(crate) fn holds_power_off(&self) -> bool {
        let mut harms = self.findings.iter().map(Finding::harm);
        self.outcome == Outcome::AwaitingReplacement
            && (!self.disposable || harms.any(Reason::harms_other_teams))
    }

    /// Whether its outcome may yet change after the drain has ended.
    pub(crate) fn is_unsettled(&self, node_deleted: bool) -> bool {
        match self.outcome {
            Outcome::Present => {
                node_deleted
                    && (self.eviction != Eviction::Skipped
                        || self.has_finding(Reason::KilledWithNode))
            }
            Outcome::Terminating | Outcome::AwaitingReplacement => self.evicted_at.is_some(),
            Outcome::Replaced | Outcome::Gone => false,
        }
    }

    /// The fate that it is counted under: the forecast's, unless it was seen to fare worse, its Job
    /// has since said otherwise, or it has been replaced on another node after all.
    pub(crate) fn counted_fate(&self) -> Fate {
        match self.observed_fate {
            Some(fate @ (Fate::Lost | Fate::Finished)) => fate,
            Some(Fate::Stranded) => self.fate.min(Fate::Stranded),
            Some(Fate::Moves)
                if self.fate == Fate::Stranded && self.outcome == Outcome::Replaced =>
            {
                Fate::Moves
            }
            _ => self.fate,
        }
    }

    pub(crate) fn workload(&self) -> Workload {
        Workload::of("Pod", &self.namespace, &self.name, &self.owners)
    }

    /// `namespace/name`.
    pub(crate) fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

/// A controller of the pod, or of one of its controllers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Owner {
    /// The owner's API group and version.
    pub api_version: String,
    /// The owner's kind.
    pub kind: String,
    /// The owner's name.
    pub name: String,
}

/// One cause of a pod's eviction, fate or confidence.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// The cause, from a closed set.
    pub reason: Reason,
    /// The cause, with its names and numbers.
    pub message: String,
    /// What to do about it. Empty where the drain has ended, and nothing is left to do.
    pub remedy: String,
    /// The commands that do it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
    /// For harm that is only possible, the reason that it would have if it came. It decides the
    /// level at which a gate counts the finding.
    #[serde(default, rename = "mayLeadTo", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub may_lead_to: Option<Reason>,
    /// The other pods and the claims that suffer from it, on any node. The harm is theirs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub victims: Vec<Victim>,
}

/// A pod that is preempted or deleted because of another, or a claim that loses its volume.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Victim {
    /// Pod or PersistentVolumeClaim.
    pub kind: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// The chain of its controllers, nearest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owners: Vec<Owner>,
    /// What then becomes of it, as for a pod that is evicted.
    pub fate: Fate,
    /// What else its going causes, such as the outage of a webhook that it serves.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub leads_to: Vec<Reason>,
    /// Whether it or its namespace is annotated drainsight.io/disposable: "true".
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disposable: bool,
}

impl Victim {
    pub(crate) fn workload(&self) -> Workload {
        Workload::of(&self.kind, &self.namespace, &self.name, &self.owners)
    }
}

impl Finding {
    pub(crate) fn new(
        reason: Reason,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            reason,
            message: message.into(),
            remedy: remedy.into(),
            commands: Vec::new(),
            may_lead_to: None,
            victims: Vec::new(),
        }
    }

    /// With the advice of the table of reasons as its remedy.
    pub(crate) fn of(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(reason, message, reason.meaning().advice)
    }

    /// With the general words of the table of reasons.
    pub(crate) fn general(reason: Reason) -> Self {
        Self::of(reason, reason.meaning().summary)
    }

    /// For a finding that is only a risk.
    pub(crate) fn leading_to(self, reason: Reason) -> Self {
        Self {
            may_lead_to: Some(reason),
            ..self
        }
    }

    /// The reason that the harm has, or would have if it came.
    pub(crate) fn harm(&self) -> Reason {
        self.may_lead_to.unwrap_or(self.reason)
    }

    /// The reason to look up or to accept. `HarmPossible` alone names no cause.
    pub(crate) fn cause(&self) -> Reason {
        match self.reason {
            Reason::HarmPossible => self.harm(),
            reason => reason,
        }
    }
}

field_values! {
    /// Whether a pod leaves.
    pub enum Eviction {
        /// The drain leaves it alone.
        Skipped,
        /// It goes at once.
        Allowed,
        /// It goes later, when its budget reopens.
        Waits,
        /// It is refused until somebody acts.
        Blocked,
        /// It is accepted, but the pod stays Terminating.
        Hangs,
        /// It is refused, and the drainer removes the pod regardless.
        Forced,
    }
}

impl Eviction {
    /// Whether the drain never finishes because of this pod.
    pub(crate) fn stops_drain(self) -> bool {
        matches!(self, Self::Blocked | Self::Hangs)
    }
}

field_values! {
    /// What follows once a pod is evicted, worst first.
    pub enum Fate {
        /// Nothing replaces it, or its work fails for good.
        Lost,
        /// Its owner wants a replacement, but none can be made or scheduled.
        Stranded,
        /// The replacement lands on a node that is being drained.
        Returns,
        /// No rule describes its controller, or its controller could not be read.
        Unknown,
        /// A replacement is made and another node can take it.
        Moves,
        /// It was being deleted before the drain began.
        Leaving,
        /// It had already succeeded or failed.
        Finished,
        /// It belongs to its node, and goes down with it.
        Stays,
    }
}

field_values! {
    /// How far a forecast can be relied on.
    pub enum Confidence {
        /// No order of evictions and no choice by the scheduler changes it.
        Certain,
        /// A finding says what it hangs on.
        Likely,
    }
}

field_values! {
    /// What has really happened to a pod so far.
    pub enum Outcome {
        /// It is still on the node.
        Present,
        /// It is being deleted.
        Terminating,
        /// It is gone, and its replacement is not Ready.
        AwaitingReplacement,
        /// Its replacement is Ready.
        Replaced,
        /// It is gone, and nothing replaces it.
        Gone,
    }
}
