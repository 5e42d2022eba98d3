//! An answer for people, before it is written as text, Markdown or HTML.

use super::chart::Chart;
use crate::api::Verdict;
use crate::cli::emit::screen::Cell;
use crate::wording::counted;

pub(crate) struct Document {
    pub(crate) verdict: Verdict,
    /// Whether it finishes, and what it costs.
    pub(crate) headline: String,
    /// What was asked, to follow the verdict.
    pub(crate) subject: String,
    pub(crate) blocks: Vec<Block>,
}

pub(crate) enum Block {
    Paragraph(String),
    /// A paragraph that matters less.
    Aside(String),
    /// The heading of one team's part.
    Team(Option<Verdict>, String),
    Section(Section),
    /// Under a heading.
    Bullets(&'static str, Vec<String>),
    Table(Table),
    /// A long table for look-up, under a heading. Text has it only with `-o wide`, and HTML folds it.
    Appendix(&'static str, Table),
    /// Under a heading. Each line starts with a command's name.
    Shell(&'static str, Vec<String>),
    /// Only HTML can draw it.
    Chart(Chart),
}

pub(crate) struct Table {
    pub(crate) header: Vec<&'static str>,
    pub(crate) rows: Vec<Vec<Cell>>,
}

/// The colour of a heading or a mark.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tone {
    /// Harm that is accepted or disposable. It is not `Safe`, and no gate counts it.
    Waived,
    Of(Verdict),
}

/// The problems under one heading.
pub(crate) struct Section {
    pub(crate) heading: &'static str,
    pub(crate) tone: Tone,
    pub(crate) entries: Vec<Entry>,
    /// Stands for those that are folded away.
    pub(crate) rest: Option<String>,
}

/// One problem, or several of which the same is said.
pub(crate) struct Entry {
    pub(crate) subject: String,
    pub(crate) message: String,
    pub(crate) lines: Vec<Line>,
}

pub(crate) enum Line {
    Detail(String),
    Remedy(String),
    /// Carries out the remedy.
    Command(String),
}

impl Table {
    pub(crate) fn new(header: &[&'static str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        Self {
            header: header.to_vec(),
            rows: rows.into_iter().collect(),
        }
    }

    /// Takes a column out, unless it `is_wanted`.
    pub(crate) fn keeping_if(mut self, title: &str, is_wanted: bool) -> Self {
        let column = self.header.iter().position(|own| *own == title);
        if let Some(column) = column.filter(|_| !is_wanted) {
            self.header.remove(column);
            for row in &mut self.rows {
                row.remove(column);
            }
        }
        self
    }

    /// Keeps its first rows, and says what the others are. `noun` is what a row stands for.
    pub(crate) fn shortened(mut self, most: usize, noun: &str) -> Vec<Block> {
        let left_out = self.rows.split_off(self.rows.len().min(most)).len();
        let more = counted(left_out, &format!("more {noun}"));
        let rest = (left_out > 0).then(|| Block::Aside(format!("And {more} (--all).")));
        [Block::Table(self)].into_iter().chain(rest).collect()
    }
}

impl std::fmt::Display for Tone {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Waived => f.write_str("Accepted"),
            Self::Of(verdict) => verdict.fmt(f),
        }
    }
}
