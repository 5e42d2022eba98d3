//! JSON and YAML. These types are the documented fields, so a rename inside changes nothing outside.

pub(super) mod check;
pub(super) mod fleet;
pub(super) mod nodes;
pub(super) mod plan;
pub(super) mod post_mortem;
pub(super) mod rehearsal;
pub(super) mod times;

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::Serialize;

use super::answer::Answer;
use crate::api::{Effect, Gap, Reason, Verdict};
use crate::assess::{Problem, Waiver};
use crate::cluster::Text;

/// The fields that every command has, and then its own.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Whole<'a, P, T> {
    verdict: Verdict,
    gate_verdict: Verdict,
    finishes: bool,
    complete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    why_incomplete: Option<String>,
    problems: P,
    gaps: &'a BTreeSet<Gap>,
    #[serde(flatten)]
    own: T,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ProblemFields<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<&'a Text>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    clusters: &'a BTreeSet<Text>,
    effect: Effect,
    possible: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    once_fixed: bool,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    team: Option<&'a str>,
    nodes: Vec<&'a Text>,
    reason: Reason,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_reasons: Vec<Reason>,
    message: &'a str,
    remedy: &'a str,
    commands: Cow<'a, [String]>,
    waiver: &'a Option<Waiver>,
}

impl<'a> ProblemFields<'a> {
    fn new(problem: &'a Problem, team: Option<&'a str>) -> Self {
        Self {
            cluster: None,
            clusters: &problem.clusters,
            effect: problem.effect,
            possible: problem.possible,
            once_fixed: problem.once_fixed,
            kind: &problem.workload.kind,
            namespace: &problem.workload.namespace,
            name: &problem.workload.name,
            team,
            nodes: problem.nodes.iter().collect(),
            reason: problem.finding.cause(),
            other_reasons: problem
                .details
                .iter()
                .map(|finding| finding.reason)
                .filter(|&reason| reason != problem.finding.cause())
                .collect(),
            message: &problem.finding.message,
            remedy: &problem.finding.remedy,
            commands: Cow::Borrowed(&problem.finding.commands),
            waiver: &problem.waiver,
        }
    }
}

impl<'a, P, T> Whole<'a, P, T> {
    fn new(answer: &'a Answer, problems: P, own: T) -> Self {
        let assessment = answer.assessment;
        Self {
            verdict: assessment.verdict(),
            gate_verdict: assessment.gate_verdict(),
            finishes: assessment.finishes(),
            complete: assessment.is_complete(),
            why_incomplete: answer.why_incomplete(),
            problems,
            gaps: &assessment.gaps,
            own,
        }
    }
}

pub(super) fn whole<'a>(answer: &'a Answer, own: impl Serialize + 'a) -> impl Serialize + 'a {
    let problems = answer.assessment.problems.iter();
    let problems = problems.map(|it| ProblemFields::new(it, answer.teams.team_of(&it.workload)));
    Whole::new(answer, Vec::from_iter(problems), own)
}
