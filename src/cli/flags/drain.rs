//! The flags of the commands that ask about some nodes: `forecast`, `nodes`, `plan` and `rehearse`.

use anyhow::{Result, bail};

use super::connection::Connection;
use super::drainer::DrainerFlag;
use super::occasion::OccasionFlags;
use super::selection::Selection;
use crate::assess::Assessment;
use crate::cli::answer::{Answer, AnswerFlags};
use crate::cli::input::{ForecastInput, LoadedInput, RETAIN_NOTHING};
use crate::cli::output::Format;
use crate::cluster::{Node, NodePool};
use crate::forecast::DrainerChoice;

const KARPENTER: &str = "karpenter";

#[derive(clap::Args)]
pub(crate) struct DrainFlags {
    #[command(flatten)]
    pub(crate) selection: Selection,

    #[command(flatten)]
    pub(crate) input: ForecastInput,

    #[command(flatten)]
    pub(crate) drainer: DrainerFlag,

    #[command(flatten)]
    pub(crate) occasion: OccasionFlags,

    /// The format; wide adds the tables that a screen has no room for
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten)]
    answer: AnswerFlags,
}

impl DrainFlags {
    /// Reads every namespace, since `-n` narrows only what is shown.
    pub(crate) fn load(&self, connection: &Connection) -> Result<LoadedInput> {
        let mut input = self.input.load(connection, RETAIN_NOTHING)?;
        input.set_occasion(self.occasion.occasion());
        Ok(input)
    }

    /// What `--drainer` names, or else the command's `default`. `--trigger` calls for Karpenter.
    pub(crate) fn choice<'a>(
        &self,
        input: &'a LoadedInput,
        default: DrainerChoice<'a>,
    ) -> Result<DrainerChoice<'a>> {
        if self.occasion.trigger().is_none() {
            return self.drainer.choice(input, default);
        }
        match self
            .drainer
            .choice(input, input.drainers().choose(KARPENTER)?)?
        {
            DrainerChoice::Named(drainer) if !drainer.has_triggers() => {
                bail!("--trigger is for Karpenter, and {} has none", drainer.title)
            }
            choice => Ok(choice),
        }
    }

    /// With `--trigger`, leaves out the nodes that are not Karpenter's, unless they were named.
    pub(crate) fn narrow(&self, input: &LoadedInput, names: &mut Vec<&str>) -> Result<()> {
        if self.occasion.trigger().is_none() || self.selection.names_nodes() {
            return Ok(());
        }
        let node = |name: &str| input.snapshot.get::<Node>("", name);
        names.retain(|name| node(name).is_some_and(|it| it.meta.labels.has(NodePool::LABEL)));
        if names.is_empty() {
            bail!(
                "--trigger is for Karpenter's nodes, and none of these has the label {}",
                NodePool::LABEL
            );
        }
        Ok(())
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
