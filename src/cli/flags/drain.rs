//! The flags of the commands that ask about some nodes: `forecast`, `nodes`, `plan` and `rehearse`.

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::connection::Connection;
use super::drainer::{DrainerFlag, choose_drainer};
use super::fleet::FleetFlags;
use super::occasion::OccasionFlags;
use super::selection::Selection;
use crate::assess::{Assessment, Evidence, Remedies, Together};
use crate::cli::answer::{Answer, AnswerFlags};
use crate::cli::fleet::Question;
use crate::cli::input::{ForecastInput, LoadedInput, RETAIN_NOTHING};
use crate::cli::output::Format;
use crate::cluster::{Node, NodePool, Snapshot};
use crate::forecast::{Disruption, DrainerChoice, Rules};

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

    /// The format; wide adds a row for every pod, step or workload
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

    /// `subject` goes before "5 clusters".
    pub(crate) fn question<'a>(
        &'a self,
        subject: &'static str,
        fleet: &'a FleetFlags,
    ) -> Question<'a> {
        Question {
            subject,
            fleet,
            input: &self.input,
            answer: &self.answer,
            format: self.output,
        }
    }

    /// What `--drainer` names, or else the command's `default`. `--trigger` calls for Karpenter.
    pub(crate) fn choice<'a>(
        &self,
        input: &'a LoadedInput,
        default: DrainerChoice<'a>,
    ) -> Result<DrainerChoice<'a>> {
        let name = self.drainer.drainer.as_deref();
        choose_drainer(input, name, self.occasion.trigger(), default)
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
        let mut answer = (self.answer).on(assessment, &input.snapshot, teams, self.output);
        answer.destination.kubectl_flags = connection.kubectl_flags();
        answer
    }

    /// For `-o fixes`, tries the fixes together. `ask` puts the command's question to changed facts.
    pub(crate) fn settle_fixes(
        &self,
        assessment: &mut Assessment,
        (input, connection): (&LoadedInput, &Connection),
        disruption: Disruption,
        ask: impl Fn((&Snapshot, &Rules, Timestamp)) -> Option<Evidence>,
    ) {
        if self.output != Format::Fixes {
            return;
        }
        let (facts @ (_, rules, now), flags) = (input.facts(), connection.kubectl_flags());
        let only = connection.namespace.as_deref();
        let together = Together {
            facts,
            is_wanted: &|problem| only.is_none_or(|only| problem.workload.namespace == only),
            judge: &|snapshot| Some(ask((snapshot, rules, now))?.judge(input.policy())),
            advise: &|snapshot, after| {
                Remedies::new((snapshot, rules, now), disruption, Some(&flags)).advise(after, None);
            },
        };
        together.settle(assessment);
    }
}
