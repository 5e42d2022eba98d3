//! `--fail-on`: the exit code that playbooks and pipelines act on.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::input::LoadedInput;
use super::output;
use crate::api::{Gap, Verdict};

const TRIPPED: u8 = 3;

#[derive(clap::Args)]
pub(super) struct FailOn {
    /// Exit 3 if a verdict is at least this bad. Accepted risks do not count, nor what becomes of disposable pods
    #[arg(long, value_name = "VERDICT", ignore_case = true, value_parser = verdict())]
    fail_on: Option<Verdict>,
}

fn verdict() -> impl TypedValueParser<Value = Verdict> {
    PossibleValuesParser::new(["lossy", "blocked", "disruptive", "unknown", "safe"])
        .try_map(|name| name.parse::<Verdict>())
}

impl FailOn {
    pub(super) fn is_set(&self) -> bool {
        self.fail_on.is_some()
    }

    /// Takes each node's verdict without its accepted risks and disposable pods, and its gaps.
    pub(super) fn judge<'a>(
        &self,
        input: &LoadedInput,
        nodes: impl Iterator<Item = (Verdict, &'a [Gap])>,
    ) -> Result<ExitCode> {
        let Some(limit) = self.fail_on else {
            return Ok(ExitCode::SUCCESS);
        };
        let mut worst = None;
        for (verdict, gaps) in nodes {
            worst = worst.max(Some(verdict));
            let is_needed = |name| {
                gaps.iter()
                    .any(|gap| gap.affects_verdict && gap.kind == name)
            };
            if let Some(kind) = input.forbidden().iter().find(|kind| is_needed(kind.name())) {
                bail!(
                    "--fail-on cannot judge: the answer needs {}, and listing them is forbidden",
                    kind.plural()
                );
            }
        }
        match worst {
            Some(worst) if worst >= limit => {
                output::note(&format!("The verdict {worst} trips --fail-on {limit}."));
                return Ok(ExitCode::from(TRIPPED));
            }
            Some(Verdict::Unknown) => output::warning(&format!(
                "--fail-on {limit} passes, but the verdict is Unknown and may hide worse; \
                 --fail-on unknown would stop here"
            )),
            Some(_) => {}
            None => output::warning(&format!("--fail-on {limit} passes, with no node to judge")),
        }
        Ok(ExitCode::SUCCESS)
    }
}
