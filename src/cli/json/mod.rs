//! JSON and YAML. These types are the documented fields, so a rename inside changes nothing outside.

pub(super) mod check;
pub(super) mod nodes;
pub(super) mod plan;
pub(super) mod rehearsal;

use std::collections::BTreeSet;

use serde::Serialize;

use super::answer::Answer;
use crate::api::{Effect, Gap, Reason, Verdict};
use crate::assess::{Problem, Waiver};
use crate::cluster::Text;

/// The fields that every command has, and then its own.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Whole<'a, T> {
    verdict: Verdict,
    gate_verdict: Verdict,
    finishes: bool,
    complete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    why_incomplete: Option<String>,
    problems: Vec<ProblemFields<'a>>,
    gaps: &'a BTreeSet<Gap>,
    #[serde(flatten)]
    own: T,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ProblemFields<'a> {
    effect: Effect,
    possible: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    once_fixed: bool,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    team: Option<&'a str>,
    nodes: &'a BTreeSet<Text>,
    reason: Reason,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_reasons: Vec<Reason>,
    message: &'a str,
    remedy: &'a str,
    commands: &'a [String],
    waiver: &'a Option<Waiver>,
}

pub(super) fn whole<'a>(answer: &'a Answer, own: impl Serialize + 'a) -> impl Serialize + 'a {
    let assessment = answer.assessment;
    let fields = |problem: &'a Problem| ProblemFields {
        effect: problem.effect,
        possible: problem.possible,
        once_fixed: problem.once_fixed,
        kind: &problem.workload.kind,
        namespace: &problem.workload.namespace,
        name: &problem.workload.name,
        team: answer.teams.team_of(&problem.workload),
        nodes: &problem.nodes,
        reason: problem.finding.cause(),
        other_reasons: problem
            .details
            .iter()
            .map(|finding| finding.reason)
            .filter(|&reason| reason != problem.finding.cause())
            .collect(),
        message: &problem.finding.message,
        remedy: &problem.finding.remedy,
        commands: &problem.finding.commands,
        waiver: &problem.waiver,
    };
    Whole {
        verdict: assessment.verdict(),
        gate_verdict: assessment.gate_verdict(),
        finishes: assessment.finishes(),
        complete: assessment.is_complete(),
        why_incomplete: answer.why_incomplete(),
        problems: assessment.problems.iter().map(fields).collect(),
        gaps: &assessment.gaps,
        own,
    }
}
