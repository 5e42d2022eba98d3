//! The one shape of an answer, which every command that judges prints and gates on.

use std::io::{self, Write};

use serde::Serialize;

use super::emit::{html, markdown, text};
use super::flags::fail_on::FailOn;
use super::json;
use super::output::{Format, Syntax};
use super::teams::{GroupBy, Teams};
use super::view::{self, Page};
use crate::assess::Assessment;
use crate::cluster::{Cluster, Coverage, Kind};
use crate::wording::at_most;

#[derive(clap::Args)]
pub(crate) struct AnswerFlags {
    #[command(flatten)]
    pub(crate) group_by: GroupBy,

    /// Fold nothing away: give every problem in full, those that are waived too
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    pub(crate) fail_on: FailOn,
}

impl AnswerFlags {
    pub(crate) fn on<'a>(
        &self,
        assessment: &'a Assessment,
        cluster: &'a Cluster,
        teams: &'a Teams,
        format: Format,
    ) -> Answer<'a> {
        let all = self.all;
        Answer {
            assessment,
            cluster,
            teams,
            format,
            all,
        }
    }
}

pub(crate) struct Answer<'a> {
    pub(crate) assessment: &'a Assessment,
    /// What was read.
    pub(crate) cluster: &'a Cluster,
    pub(crate) teams: &'a Teams<'a>,
    pub(crate) format: Format,
    pub(crate) all: bool,
}

impl Answer<'_> {
    /// `body` and `page` give what is particular to the command, as data and for people.
    pub(crate) fn write<T: Serialize>(
        &self,
        body: impl FnOnce() -> T,
        page: impl FnOnce() -> Page,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let document = || view::document(self, page());
        match self.format {
            Format::Json => Syntax::Json.write(&json::whole(self, body()), out),
            Format::Yaml => Syntax::Yaml.write(&json::whole(self, body()), out),
            Format::Text => text::write(&document(), false, out),
            Format::Wide => text::write(&document(), true, out),
            Format::Markdown => markdown::write(&document(), out),
            Format::Html => html::write(&document(), out),
        }
    }

    /// What the answer needs and was not read, in one line.
    pub(crate) fn why_incomplete(&self) -> Option<String> {
        let (mut absent, mut sentences) = (Vec::new(), Vec::new());
        for gap in self.assessment.missing() {
            let kind = Kind::ALL.iter().find(|kind| kind.name() == gap.kind);
            match kind.filter(|&&kind| *self.cluster.coverage(kind) == Coverage::Unseen) {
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
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }
}

const SHOWN_GAPS: usize = 3;
