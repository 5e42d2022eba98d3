//! The flags of the commands that ask about some nodes: `forecast`, `nodes`, `plan` and `rehearse`.

use anyhow::Result;

use super::connection::Connection;
use super::drainer::DrainerFlag;
use super::selection::Selection;
use crate::assess::Assessment;
use crate::cli::answer::{Answer, AnswerFlags};
use crate::cli::input::{ForecastInput, LoadedInput, RETAIN_NOTHING};
use crate::cli::output::Format;

#[derive(clap::Args)]
pub(crate) struct DrainFlags {
    #[command(flatten)]
    pub(crate) selection: Selection,

    #[command(flatten)]
    pub(crate) input: ForecastInput,

    #[command(flatten)]
    pub(crate) drainer: DrainerFlag,

    /// The format; wide adds the tables that a screen has no room for
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    answer: AnswerFlags,
}

impl DrainFlags {
    /// Reads every namespace, since `-n` narrows only what is shown.
    pub(crate) fn load(&self, connection: &Connection) -> Result<LoadedInput> {
        self.input.load(connection, RETAIN_NOTHING)
    }

    pub(crate) fn answer<'a>(
        &'a self,
        assessment: &'a Assessment,
        input: &'a LoadedInput,
        connection: &'a Connection,
    ) -> Answer<'a> {
        let teams = self.answer.group_by.teams(
            [],
            &input.snapshot,
            connection.namespace.as_deref(),
            self.output,
        );
        self.answer
            .on(assessment, &input.snapshot, teams, self.output)
    }
}
