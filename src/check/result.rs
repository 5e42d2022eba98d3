//! The answer, as `-o json` prints it.

use std::collections::BTreeSet;

use serde::{Serialize, Serializer, ser::SerializeStruct};

use crate::api::{Gap, Reason, Verdict};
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

    /// The verdict for a gate. A disposable workload counts only if it stops the drain.
    pub(crate) fn verdict_ignoring_disposable(&self) -> Verdict {
        let verdicts = self.workloads.iter().flat_map(|workload| {
            let verdicts = workload.findings.iter().map(|finding| finding.verdict);
            verdicts.filter(|&verdict| !workload.disposable || verdict == Verdict::Blocked)
        });
        Verdict::worst(verdicts, &self.gaps)
    }
}

impl CheckedWorkload {
    pub(crate) fn verdict(&self) -> Verdict {
        Verdict::worst(self.findings.iter().map(|finding| finding.verdict), &[])
    }

    /// Whether another finding tells of the same outage, and says more of it.
    pub(crate) fn says_better(&self, finding: &CheckedFinding) -> bool {
        let mut reasons = self.findings.iter().map(|other| other.reason);
        match finding.reason {
            Reason::ServiceDown => reasons.any(|other| other == Reason::NoReadyReplica),
            Reason::NoReadyReplica => {
                reasons.any(|other| other.names_dependent() && other != Reason::ServiceDown)
            }
            _ => false,
        }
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
        let mut fields = serializer.serialize_struct("Check", 5)?;
        fields.serialize_field("verdict", &self.verdict())?;
        fields.serialize_field("basis", &self.basis)?;
        fields.serialize_field("drainers", &self.drainers)?;
        fields.serialize_field("workloads", &Vec::from_iter(workloads))?;
        fields.serialize_field("gaps", &self.gaps)?;
        fields.end()
    }
}
