//! One cluster of a fleet: how it is asked, and what is kept of its answer.

use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use super::Ask;
use crate::api::Verdict;
use crate::assess::Problem;
use crate::cli::answer::Answer;
use crate::cli::flags::connection::Connection;
use crate::cli::flags::fleet::in_folder;
use crate::cli::output::{self, Level};
use crate::cli::view::Page;
use crate::cli::{json, view};
use crate::rolling::Seconds;
use crate::source::SeveralClusters;

#[derive(Default)]
pub(crate) struct Row {
    pub(crate) name: String,
    pub(crate) verdict: Verdict,
    pub(crate) gate_verdict: Verdict,
    pub(crate) finishes: bool,
    /// Whether it finishes and what it costs, in the words of its own headline.
    pub(crate) headline: String,
    /// Of its whole roll, once whatever stops that is fixed.
    pub(crate) seconds: Option<Seconds>,
    pub(crate) why_incomplete: Option<String>,
    /// Why it has no answer.
    pub(crate) error: Option<String>,
}

#[derive(Default)]
pub(super) struct Member {
    pub(super) row: Row,
    /// Each with its team.
    pub(super) problems: Vec<(Problem, Option<String>)>,
    pub(super) json: Vec<u8>,
    pub(super) messages: Vec<(Level, String)>,
}

impl Member {
    /// Gives one member, or one for each entry of a folder that turns out to hold several clusters.
    pub(super) fn ask(connection: &Connection, ask: Ask) -> Vec<Self> {
        let mut member = Self::default();
        member.row.name = match &connection.saved {
            Some(saved) => saved.name.clone(),
            None => connection.contexts.concat(),
        };
        let outlet = Outlet {
            member: Some(&mut member),
        };
        let result;
        (result, member.messages) = output::holding_back(|| ask(connection, outlet));
        let Err(error) = result else {
            return vec![member];
        };
        if let Some(saved) = &connection.saved
            && saved.path.is_dir()
            && error.is::<SeveralClusters>()
            && let Ok(entries) = in_folder(&saved.path, saved.name.as_ref(), connection)
        {
            return entries.iter().flat_map(|it| Self::ask(it, ask)).collect();
        }
        (member.row.verdict, member.row.gate_verdict) = (Verdict::Unknown, Verdict::Unknown);
        member.row.error = Some(format!("{error:#}"));
        member.json = json::fleet::unanswered(&member.row);
        vec![member]
    }
}

/// Where a command's answer goes: to standard output and through the gate, or into a fleet's.
pub(crate) struct Outlet<'a> {
    member: Option<&'a mut Member>,
}

impl Outlet<'_> {
    pub(super) fn standard_output() -> Self {
        Self { member: None }
    }

    /// Notes how long the cluster's whole roll takes.
    pub(crate) fn timed(mut self, seconds: Seconds) -> Self {
        if let Some(member) = &mut self.member {
            member.row.seconds = Some(seconds);
        }
        self
    }

    /// `body` and `page` are as for [`Answer::print`].
    pub(crate) fn deliver<T: Serialize>(
        self,
        answer: &Answer,
        body: impl FnOnce() -> T,
        page: impl FnOnce() -> Page,
    ) -> Result<ExitCode> {
        let Some(member) = self.member else {
            return answer.print(body, page);
        };
        let (assessment, row) = (answer.assessment, &mut member.row);
        (row.verdict, row.gate_verdict) = (assessment.verdict(), assessment.gate_verdict());
        row.finishes = assessment.finishes();
        row.headline = view::fleet::headline_of(assessment);
        row.why_incomplete = answer.why_incomplete();
        let further = assessment.with_fixes.iter().flat_map(|it| &it.further);
        for problem in assessment.problems.iter().chain(further) {
            let team = answer.teams.team_of(&problem.workload).map(str::to_owned);
            member.problems.push((problem.clone(), team));
        }
        if answer.format.is_data() {
            member.json = serde_json::to_vec(&json::whole(answer, body()))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
