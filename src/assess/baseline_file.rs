//! Reads the answer of an earlier `check`, of this release or another, as a baseline.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::baseline::{Baseline, KnownProblem, KnownWorkload};
use crate::api::{Effect, Reason, Workload};
use crate::cluster::Text;

#[derive(Deserialize)]
struct Answer {
    problems: Vec<ProblemFields>,
    #[serde(default)]
    workloads: Vec<WorkloadFields>,
    #[serde(default)]
    clusters: Vec<ClusterFields>,
}

#[derive(Deserialize)]
struct ClusterFields {
    cluster: Text,
    #[serde(default)]
    workloads: Vec<WorkloadFields>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ProblemFields {
    cluster: Option<Text>,
    kind: Text,
    namespace: Text,
    name: Text,
    effect: Effect,
    possible: bool,
    reason: ReasonName,
    #[serde(default)]
    other_reasons: Vec<ReasonName>,
    waiver: Option<WaiverFields>,
}

#[derive(Deserialize)]
struct WaiverFields {
    by: Text,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WorkloadFields {
    kind: Text,
    namespace: Text,
    name: Text,
    findings: Vec<FindingFields>,
    #[serde(default)]
    shared_services: BTreeSet<Text>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FindingFields {
    reason: ReasonName,
    may_lead_to: Option<ReasonName>,
}

/// A later release may have reasons that this one does not know.
#[derive(Deserialize)]
#[serde(from = "String")]
struct ReasonName(Option<Reason>);

impl From<String> for ReasonName {
    fn from(name: String) -> Self {
        Self(serde_json::from_value(name.into()).ok())
    }
}

impl Baseline {
    /// An error is a clause that says what is wrong with the file.
    pub(crate) fn parse(json: &Value) -> Result<Self, String> {
        insist_on_check(json)?;
        let answer =
            Answer::deserialize(json).map_err(|error| format!("it is damaged: {error}"))?;
        let mut baseline = Self::default();
        for fields in answer.problems {
            let reasons = [fields.reason].into_iter().chain(fields.other_reasons);
            let workload = Workload::new(&fields.kind, &fields.namespace, &fields.name);
            let problem = KnownProblem {
                effect: fields.effect,
                possible: fields.possible,
                reasons: reasons.filter_map(|name| name.0).collect(),
                was_counted: fields.waiver.is_none_or(|waiver| waiver.by == "Baseline"),
            };
            let known = baseline.entry(fields.cluster, workload);
            known.problems.push(problem);
        }
        add_findings(&mut baseline, None, answer.workloads);
        for fields in answer.clusters {
            add_findings(&mut baseline, Some(fields.cluster), fields.workloads);
        }
        Ok(baseline)
    }
}

/// Only the answer of `check` has a `basis`, and only SARIF has `runs`.
fn insist_on_check(json: &Value) -> Result<(), &'static str> {
    let is_of_check = |answer: &Value| !answer["basis"].is_null();
    let mut clusters = json["clusters"].as_array().into_iter().flatten();
    if is_of_check(json) || clusters.any(is_of_check) {
        Ok(())
    } else if json.is_null() {
        Err("it is empty")
    } else if json["runs"].is_array() {
        Err("it is SARIF, which lacks much of the answer")
    } else if json["problems"].is_array() {
        Err("it has no basis, so it is the answer of another command")
    } else {
        Err("it is not an answer of check")
    }
}

fn add_findings(baseline: &mut Baseline, cluster: Option<Text>, workloads: Vec<WorkloadFields>) {
    for fields in workloads {
        let workload = Workload::new(&fields.kind, &fields.namespace, &fields.name);
        let known: &mut KnownWorkload = baseline.entry(cluster.clone(), workload);
        let findings = known.findings.get_or_insert_default();
        for finding in fields.findings {
            findings.extend(finding.reason.0);
            if finding.reason.0 == Some(Reason::NoBudget) {
                known.unprotected_service = finding.may_lead_to.and_then(|name| name.0);
            }
        }
        known.shared_services = fields.shared_services;
    }
}
