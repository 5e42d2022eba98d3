//! An answer for a ticket, before it is written as Markdown or as HTML.

use super::causes::Cause;
use super::chart::Chart;
use super::text::Cell;
use crate::api::Verdict;

pub(crate) struct Document {
    /// `None` where the answer is many verdicts, and no one.
    pub(super) verdict: Option<Verdict>,
    pub(super) title: String,
    pub(super) blocks: Vec<Block>,
}

pub(super) enum Block {
    Heading(String),
    /// The heading of one team's part.
    Section(Verdict, String),
    Paragraph(String),
    Bullets(Vec<String>),
    /// Things to do, in order.
    Steps(Vec<(Verdict, String)>),
    Table(Table),
    /// A long table for look-up, under its own heading. HTML folds it.
    Appendix(String, Table),
    Shell(Vec<String>),
    Cause(Cause),
    /// Markdown has no way to draw it.
    Chart(Chart),
}

pub(super) struct Table {
    pub(super) header: Vec<&'static str>,
    pub(super) rows: Vec<Vec<Cell>>,
}

impl Document {
    pub(crate) fn new(verdict: Option<Verdict>, title: String) -> Self {
        Self {
            verdict,
            title,
            blocks: Vec::new(),
        }
    }

    /// `Lossy: draining worker-1`.
    pub(super) fn full_title(&self) -> String {
        match self.verdict {
            Some(verdict) => format!("{verdict}: {}", self.title),
            None => self.title.clone(),
        }
    }

    pub(crate) fn heading(&mut self, text: &str) {
        self.blocks.push(Block::Heading(text.to_owned()));
    }

    pub(crate) fn section(&mut self, verdict: Verdict, title: &str) {
        self.blocks.push(Block::Section(verdict, title.to_owned()));
    }

    pub(crate) fn paragraph(&mut self, text: &str) {
        self.blocks.push(Block::Paragraph(text.to_owned()));
    }

    pub(crate) fn bullets(&mut self, items: impl IntoIterator<Item: Into<String>>) {
        let items = Vec::from_iter(items.into_iter().map(Into::into));
        (self.blocks).extend((!items.is_empty()).then_some(Block::Bullets(items)));
    }

    pub(crate) fn steps(&mut self, steps: Vec<(Verdict, String)>) {
        self.blocks.push(Block::Steps(steps));
    }

    pub(crate) fn table(&mut self, header: &[&'static str], rows: Vec<Vec<Cell>>) {
        let header = header.to_vec();
        self.blocks.push(Block::Table(Table { header, rows }));
    }

    pub(crate) fn appendix(&mut self, title: &str, header: &[&'static str], rows: Vec<Vec<Cell>>) {
        let header = header.to_vec();
        (self.blocks).push(Block::Appendix(title.to_owned(), Table { header, rows }));
    }

    /// Each line starts with a command's name.
    pub(crate) fn shell(&mut self, lines: Vec<String>) {
        self.blocks.push(Block::Shell(lines));
    }

    pub(super) fn cause(&mut self, cause: Cause) {
        self.blocks.push(Block::Cause(cause));
    }

    pub(crate) fn chart(&mut self, chart: Chart) {
        (self.blocks).extend((!chart.lanes.is_empty()).then_some(Block::Chart(chart)));
    }
}
