//! The one shape of an answer, which every command that judges prints and gates on.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;

use super::emit::{html, markdown, text};
use super::json;
use super::output::{self, Format, Syntax};
use super::teams::{GroupBy, Teams};
use super::view::{self, Page, fixes::Destination};
use crate::api::Verdict;
use crate::assess::{Assessment, Gate};
use crate::cluster::{Cluster, Coverage, Kind};
use crate::source::files::command_to_add;
use crate::wording::{at_most, some_of};

pub(super) const TRIPPED: u8 = 3;
const SHOWN_GAPS: usize = 3;

#[derive(clap::Args)]
pub(crate) struct AnswerFlags {
    #[command(flatten)]
    pub(crate) group_by: GroupBy,

    /// Show every problem in full, and also those that are accepted or disposable
    #[arg(long)]
    all: bool,

    /// Exit 0 only if harm at this level or worse is ruled out. Expected or possible harm exits 3,
    /// and an incomplete answer exits 1
    #[arg(long, value_name = "LEVEL", ignore_case = true, value_parser = level())]
    fail_on: Option<Verdict>,
}

fn level() -> impl TypedValueParser<Value = Verdict> {
    PossibleValuesParser::new(["lossy", "blocked", "disruptive", "unknown", "safe"])
        .try_map(|name| name.parse::<Verdict>())
}

impl AnswerFlags {
    pub(crate) fn on<'a>(
        &self,
        assessment: &'a Assessment,
        cluster: &'a Cluster,
        teams: Teams<'a>,
        format: Format,
    ) -> Answer<'a> {
        Answer {
            assessment,
            cluster,
            teams,
            format,
            all: self.all,
            fail_on: self.fail_on,
            destination: Destination::default(),
        }
    }
}

pub(crate) struct Answer<'a> {
    pub(crate) assessment: &'a Assessment,
    /// What was read.
    cluster: &'a Cluster,
    pub(crate) teams: Teams<'a>,
    pub(crate) format: Format,
    pub(crate) all: bool,
    fail_on: Option<Verdict>,
    pub(crate) destination: Destination,
}

impl Answer<'_> {
    /// Writes it to standard output, and then applies the gate.
    pub(crate) fn print<T: Serialize>(
        &self,
        body: impl FnOnce() -> T,
        page: impl FnOnce() -> Page,
    ) -> Result<ExitCode> {
        output::print(|out| self.write(body, page, out))?;
        self.exit_code()
    }

    /// `body` and `page` give what is particular to the command, as data and for people.
    pub(crate) fn write<T: Serialize>(
        &self,
        body: impl FnOnce() -> T,
        page: impl FnOnce() -> Page,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        self.write_whole(|| json::whole(self, body()), page, out)
    }

    /// The same, where `whole` has the common fields too.
    pub(crate) fn write_whole<T: Serialize>(
        &self,
        whole: impl FnOnce() -> T,
        page: impl FnOnce() -> Page,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let document = |page| view::document(self, page);
        match self.format {
            Format::Fixes => view::fixes::write(self, &page(), out),
            Format::Json => Syntax::Json.write(&whole(), out),
            Format::Yaml => Syntax::Yaml.write(&whole(), out),
            Format::Text => text::write(&document(page()), false, out),
            Format::Wide => text::write(&document(page()), true, out),
            Format::Markdown => markdown::write(&document(page()), out),
            Format::Html => html::write(&document(page()), out),
        }
    }

    /// What playbooks and pipelines act on.
    pub(crate) fn exit_code(&self) -> Result<ExitCode> {
        let Some(level) = self.fail_on else {
            return Ok(ExitCode::SUCCESS);
        };
        match self.assessment.gate(level) {
            Gate::Passes => return Ok(ExitCode::SUCCESS),
            Gate::CannotJudge => {
                let why = self.why_incomplete().unwrap_or_default();
                bail!("--fail-on cannot judge. {why}");
            }
            Gate::Trips(None) => output::note(&format!("Every answer trips --fail-on {level}.")),
            Gate::Trips(Some(problem)) => output::note(&format!(
                "{}{} trips --fail-on {level}: {}{}, {}.",
                problem.workload,
                match some_of(&problem.clusters).as_str() {
                    "" => String::new(),
                    clusters => format!(" in {clusters}"),
                },
                if problem.possible { "possibly " } else { "" },
                problem.effect,
                problem.finding.cause()
            )),
        }
        Ok(ExitCode::from(TRIPPED))
    }

    /// What the answer needs and was not read, in one line.
    pub(crate) fn why_incomplete(&self) -> Option<String> {
        let (mut absent, mut commands, mut sentences) = (Vec::new(), Vec::new(), Vec::new());
        for gap in self.assessment.missing() {
            let kind = Kind::ALL.iter().find(|kind| kind.name() == gap.kind);
            match kind.filter(|&&kind| *self.cluster.coverage(kind) == Coverage::Unseen) {
                Some(&kind) if kind.is_optional() && !kind.is_of_policies() => {
                    commands.push(command_to_add(kind))
                }
                Some(kind) => absent.push(kind.plural()),
                None if !sentences.contains(&gap.message) => sentences.push(gap.message.clone()),
                None => {}
            }
        }
        if let more @ 1.. = sentences.len().saturating_sub(SHOWN_GAPS) {
            sentences.truncate(SHOWN_GAPS);
            sentences.push(format!("There are {more} more such gaps."));
        }
        if !absent.is_empty() {
            let next_step = if self.cluster.unseen_kinds_are_empty {
                "Other objects refer to them, so add them."
            } else {
                "Add them, or pass --complete if the cluster has none."
            };
            let kinds = at_most(usize::MAX, absent);
            sentences.push(format!("The input lacks {kinds}. {next_step}"));
        }
        if !commands.is_empty() {
            sentences.push(format!(
                "The input lacks objects that --complete does not cover. Take a \
                 snapshot, or add the output of {}.",
                at_most(usize::MAX, commands)
            ));
        }
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }
}
