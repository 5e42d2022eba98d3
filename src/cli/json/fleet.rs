//! The fields of a fleet's answer.

use serde::{Serialize, Serializer};

use super::{ProblemFields, Whole};
use crate::api::Verdict;
use crate::cli::answer::Answer;
use crate::cli::fleet::spool::Spool;
use crate::cli::fleet::{Fleet, Row};

#[derive(Serialize)]
struct Own<'a> {
    /// The problems that a gate counts, each once for all the clusters that share it.
    fixes: Vec<ProblemFields<'a>>,
    clusters: &'a Spool,
}

/// Each cluster's problems, worst first. They are made as they are written.
struct EachProblem<'a>(&'a Answer<'a>, &'a Fleet);

impl Serialize for EachProblem<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(answer, fleet) = self;
        let merged = answer.assessment.problems.iter();
        let variants = merged.flat_map(|merged| fleet.problems.variants_of(merged));
        serializer.collect_seq(variants.flat_map(|variant| {
            variant.nodes.iter().map(|(cluster, nodes)| ProblemFields {
                cluster: Some(cluster),
                nodes: nodes.iter().collect(),
                commands: variant.commands_for(cluster).into(),
                ..ProblemFields::new(&variant.problem, variant.team.as_deref())
            })
        }))
    }
}

pub(in crate::cli) fn whole<'a>(answer: &'a Answer, fleet: &'a Fleet) -> impl Serialize + 'a {
    let counted = answer.assessment.counted();
    let own = Own {
        fixes: counted
            .map(|it| ProblemFields::new(it, answer.teams.team_of(&it.workload)))
            .collect(),
        clusters: &fleet.answers,
    };
    Whole {
        finishes: fleet.rows.iter().all(|row| row.finishes),
        ..Whole::new(answer, EachProblem(answer, fleet), own)
    }
}

/// The entry in `clusters` of one that could not be read.
pub(crate) fn unanswered(row: &Row) -> Vec<u8> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Unanswered<'a> {
        verdict: Verdict,
        gate_verdict: Verdict,
        finishes: bool,
        complete: bool,
        why_incomplete: &'a Option<String>,
        problems: [(); 0],
        gaps: [(); 0],
        cluster: &'a str,
        error: &'a Option<String>,
    }

    let entry = Unanswered {
        verdict: row.verdict,
        gate_verdict: row.gate_verdict,
        finishes: row.finishes,
        complete: false,
        why_incomplete: &row.error,
        problems: [],
        gaps: [],
        cluster: &row.name,
        error: &row.error,
    };
    serde_json::to_vec(&entry).expect("it has only plain fields")
}
