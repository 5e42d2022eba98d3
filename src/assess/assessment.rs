//! The answer: does it finish, what does it cost, and may a gate let it through?

use std::collections::BTreeSet;

use super::{Note, Problem, WithFixes, problem};
use crate::api::{Finding, Gap, PodReport, Topic, Verdict, Workload};

#[derive(Clone, Debug, Default)]
pub(crate) struct Assessment {
    /// Worst first.
    pub(crate) problems: Vec<Problem>,
    pub(crate) notes: Vec<Note>,
    pub(crate) gaps: BTreeSet<Gap>,
    /// What its fixes do together, if that was tried.
    pub(crate) with_fixes: Option<Box<WithFixes>>,
}

/// What `--fail-on` makes of an assessment.
pub(crate) enum Gate<'a> {
    /// Harm at that level and above has been ruled out.
    Passes,
    /// Holds the worst problem at that level or above. The level `Safe` trips without one.
    Trips(Option<&'a Problem>),
    /// No problem trips it, but what was not read may hide one.
    CannotJudge,
}

impl Assessment {
    /// Over the problems of several clusters, each of which has been judged already.
    pub(crate) fn of_fleet(mut problems: Vec<Problem>, gaps: BTreeSet<Gap>) -> Self {
        problem::sort(&mut problems);
        Self {
            problems,
            gaps,
            ..Self::default()
        }
    }

    /// The plain facts.
    pub(crate) fn verdict(&self) -> Verdict {
        self.verdict_of(self.problems.iter())
    }

    /// The verdict without what is waived.
    pub(crate) fn gate_verdict(&self) -> Verdict {
        self.verdict_of(self.counted())
    }

    /// The verdict of some of its problems.
    pub(crate) fn verdict_of<'p>(&self, problems: impl Iterator<Item = &'p Problem>) -> Verdict {
        let least = if self.is_complete() {
            Verdict::Safe
        } else {
            Verdict::Unknown
        };
        problems.map(Problem::verdict).fold(least, Verdict::max)
    }

    /// Whether every drain is expected to end by itself.
    pub(crate) fn finishes(&self) -> bool {
        !self.problems.iter().any(Problem::stops_drain)
    }

    /// Whether everything that the answer needs was read.
    pub(crate) fn is_complete(&self) -> bool {
        self.missing().next().is_none()
    }

    /// The gaps that keep it from being complete.
    pub(crate) fn missing(&self) -> impl Iterator<Item = &Gap> {
        self.gaps.iter().filter(|gap| gap.affects_verdict)
    }

    /// The problems that are not waived, worst first.
    pub(crate) fn counted(&self) -> impl Iterator<Item = &Problem> {
        self.problems
            .iter()
            .filter(|problem| problem.counts_at_gate())
    }

    /// The one to name first. What keeps a drainer from starting comes before what it would then do.
    pub(crate) fn main_problem(&self) -> Option<&Problem> {
        let refusal = |problem: &Problem| {
            let reasons = problem.findings().map(|finding| finding.reason);
            reasons.filter(|it| it.topic() == Topic::Refusal).min()
        };
        let refusing = self.problems.iter().filter(|it| refusal(it).is_some());
        refusing
            .min_by_key(|it| refusal(it))
            .or(self.problems.first())
    }

    pub(crate) fn gate(&self, level: Verdict) -> Gate<'_> {
        let tripping = self.counted().find(|problem| problem.level() >= level);
        if tripping.is_some() || level == Verdict::Safe {
            Gate::Trips(tripping)
        } else if self.is_complete() {
            Gate::Passes
        } else {
            Gate::CannotJudge
        }
    }

    /// Gives a workload's finding the remedy that was chosen for its problem, if it has one.
    pub(crate) fn advise(&self, workload: &Workload, finding: &mut Finding) {
        let is_its_problem = |problem: &&Problem| {
            let (lead, own) = (problem.finding.reason, finding.reason);
            let is_same_outage = problem.fix.is_some() && lead.is_outage() && own.is_outage();
            !problem.possible && problem.workload == *workload && (lead == own || is_same_outage)
        };
        if let Some(problem) = self.problems.iter().find(is_its_problem) {
            finding.remedy.clone_from(&problem.finding.remedy);
            finding.commands.clone_from(&problem.finding.commands);
        }
    }

    /// The same for every finding of these rows.
    pub(crate) fn advise_rows<'r>(&self, rows: impl Iterator<Item = &'r mut PodReport>) {
        let harmed = BTreeSet::from_iter(self.problems.iter().map(|problem| &problem.workload));
        for row in rows {
            let workload = row.workload();
            if harmed.contains(&workload) {
                for finding in &mut row.findings {
                    self.advise(&workload, finding);
                }
            }
        }
    }
}
