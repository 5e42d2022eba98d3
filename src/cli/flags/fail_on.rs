//! `--fail-on`: the exit code that playbooks and pipelines act on.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::api::Verdict;
use crate::assess::Gate;
use crate::cli::answer::Answer;
use crate::cli::output;

const TRIPPED: u8 = 3;

#[derive(clap::Args)]
pub(crate) struct FailOn {
    /// Exit 0 only if this level and all above it are ruled out: 3 for a problem that is expected or
    /// possible, and 1 for incomplete input. What is accepted or disposable does not count
    #[arg(long, value_name = "LEVEL", ignore_case = true, value_parser = verdict())]
    fail_on: Option<Verdict>,
}

fn verdict() -> impl TypedValueParser<Value = Verdict> {
    PossibleValuesParser::new(["lossy", "blocked", "disruptive", "unknown", "safe"])
        .try_map(|name| name.parse::<Verdict>())
}

impl FailOn {
    pub(crate) fn exit_code(&self, answer: &Answer) -> Result<ExitCode> {
        let Some(level) = self.fail_on else {
            return Ok(ExitCode::SUCCESS);
        };
        match answer.assessment.gate(level) {
            Gate::Passes => return Ok(ExitCode::SUCCESS),
            Gate::CannotJudge => {
                let why = answer.why_incomplete().unwrap_or_default();
                bail!("--fail-on cannot judge. {why}");
            }
            Gate::Trips(None) => output::note(&format!("Every answer trips --fail-on {level}.")),
            Gate::Trips(Some(problem)) => output::note(&format!(
                "{} trips --fail-on {level}: {}{}, {}.",
                problem.workload,
                if problem.possible { "possibly " } else { "" },
                problem.effect,
                problem.finding.reason
            )),
        }
        Ok(ExitCode::from(TRIPPED))
    }
}
