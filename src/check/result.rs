//! The answer, as `-o json` prints it.

use std::collections::BTreeSet;

use serde::{Serialize, Serializer, ser::SerializeStruct};

use crate::api::{Gap, Reason, Verdict};
use crate::cluster::Labels;
use crate::source::Location;

#[derive(Clone, Debug)]
pub(crate) struct Check {
    pub(crate) basis: Basis,
    pub(crate) drainers: BTreeSet<String>,
    /// Worst first.
    pub(crate) workloads: Vec<CheckedWorkload>,
    pub(crate) gaps: Vec<Gap>,
}

/// How much of the forecast cluster is real.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) enum Basis {
    /// Pods and nodes are made up.
    Templates,
    /// Running pods, on made-up nodes.
    Pods,
    /// Running pods, on their own nodes.
    Cluster,
}

/// A top controller, a bare pod, or a budget that selects nothing.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CheckedWorkload {
    pub(crate) kind: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// The number that it is judged at, for a kind that has replicas.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) replicas: Option<i32>,
    /// The HorizontalPodAutoscaler whose minimum that number is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) autoscaler: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) disposable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) location: Option<Location>,
    /// Its own, and then those of its pods.
    #[serde(skip)]
    pub(crate) labels: Labels,
    /// Worst first. The verdict follows from these alone.
    pub(crate) findings: Vec<CheckedFinding>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct CheckedFinding {
    pub(crate) reason: Reason,
    /// What this finding alone makes of a drain.
    pub(crate) verdict: Verdict,
    pub(crate) message: String,
    pub(crate) remedy: String,
    /// None for an object that is in a file, and not yet in a cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) commands: Vec<String>,
    /// Whether `--accept` covers it. The answer keeps the plain facts.
    #[serde(skip)]
    pub(crate) is_accepted: bool,
    /// The real node whose drain shows it. `None` if any drain would.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) node: Option<String>,
    /// The object to change: the budget, or else the workload.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) location: Option<Location>,
}

impl Check {
    pub(crate) fn verdict(&self) -> Verdict {
        let verdicts = self.workloads.iter().map(CheckedWorkload::verdict);
        Verdict::worst(verdicts, &self.gaps)
    }

    /// What `--fail-on` judges.
    pub(crate) fn gate_verdict(&self) -> Verdict {
        let verdicts = self.workloads.iter().map(CheckedWorkload::gate_verdict);
        Verdict::worst(verdicts, &self.gaps)
    }
}

impl CheckedWorkload {
    /// Without what is accepted. A disposable workload counts only if it stops the drain.
    pub(crate) fn gate_verdict(&self) -> Verdict {
        let counted = self.findings.iter().filter(|finding| {
            let blocks = finding.verdict == Verdict::Blocked && finding.reason.is_about_eviction();
            !finding.is_accepted && (!self.disposable || blocks)
        });
        Verdict::worst(counted.map(|finding| finding.verdict), &[])
    }

    pub(crate) fn verdict(&self) -> Verdict {
        Verdict::worst(self.findings.iter().map(|finding| finding.verdict), &[])
    }

    /// Whether another finding tells of the same outage, and says more of it.
    pub(crate) fn says_better(&self, finding: &CheckedFinding) -> bool {
        let alike = (self.findings.iter()).filter(|it| it.is_accepted == finding.is_accepted);
        let mut reasons = alike.map(|other| other.reason);
        match finding.reason {
            Reason::ServiceDown => reasons.any(|other| other == Reason::NoReadyReplica),
            Reason::NoReadyReplica => {
                reasons.any(|other| other.names_dependent() && other != Reason::ServiceDown)
            }
            _ => false,
        }
    }

    /// Its namespace, kind and name.
    pub(crate) fn key(&self) -> (&str, &str, &str) {
        (&self.namespace, &self.kind, &self.name)
    }

    /// `Deployment shop/web`.
    pub(crate) fn title(&self) -> String {
        format!("{} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// With the verdicts, which are not stored so that they cannot go stale.
impl Serialize for Check {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Judged<'a> {
            verdict: Verdict,
            #[serde(flatten)]
            workload: &'a CheckedWorkload,
        }

        let workloads = self.workloads.iter().map(|workload| Judged {
            verdict: workload.verdict(),
            workload,
        });
        let mut fields = serializer.serialize_struct("Check", 6)?;
        fields.serialize_field("verdict", &self.verdict())?;
        fields.serialize_field("gateVerdict", &self.gate_verdict())?;
        fields.serialize_field("basis", &self.basis)?;
        fields.serialize_field("drainers", &self.drainers)?;
        fields.serialize_field("workloads", &Vec::from_iter(workloads))?;
        fields.serialize_field("gaps", &self.gaps)?;
        fields.end()
    }
}
