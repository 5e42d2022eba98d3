//! Lines, paragraphs and tables on a terminal. Everything written here is escaped, so a cluster's text stays text.

use std::borrow::Cow;
use std::fmt::Write;
use std::io;

use anstyle::{AnsiColor, Style};
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};
use unicode_width::UnicodeWidthStr;

use crate::api::Verdict;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();

/// Longer lines of prose are hard to read, however wide the terminal is.
const PROSE_WIDTH: usize = 120;
/// A table's last column wraps beside the others only if it has this much room.
const MIN_WRAPPED_COLUMN: usize = 32;
const GUTTER: usize = 2;

pub(crate) fn style_of(verdict: Verdict) -> Style {
    let colour = match verdict {
        Verdict::Safe => AnsiColor::Green,
        Verdict::Unknown => AnsiColor::Cyan,
        Verdict::Disruptive => AnsiColor::Yellow,
        Verdict::Blocked => AnsiColor::Magenta,
        Verdict::Lossy => AnsiColor::Red,
    };
    colour.on_default().bold()
}

/// Spells out whatever could move the cursor, or reorder or hide the text around it.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if is_unsafe(c) {
            escaped.extend(c.escape_default())
        } else {
            escaped.push(c)
        }
    }
    escaped.into()
}

#[derive(Clone)]
pub(crate) struct Cell(pub(crate) Style, pub(crate) String);

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self(PLAIN, text.into())
    }
}

impl Cell {
    pub(crate) fn verdict(verdict: Verdict) -> Self {
        Self(style_of(verdict), verdict.to_string())
    }
}

pub(crate) struct Screen {
    text: String,
    /// `None` in a pipe, where a whole sentence on a line is easier to search.
    width: Option<usize>,
    is_coloured: bool,
}

impl Screen {
    pub(crate) fn new() -> Self {
        let columns = std::env::var("COLUMNS")
            .ok()
            .and_then(|columns| columns.parse().ok());
        let terminal = || {
            Some(usize::from(
                terminal_size::terminal_size_of(io::stdout())?.0.0,
            ))
        };
        let is_coloured =
            anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        Self {
            text: String::new(),
            is_coloured,
            width: columns.or_else(terminal).map(|width| width.max(40)),
        }
    }

    /// One that is only measured.
    pub(super) fn of_width(width: usize) -> Self {
        Self {
            text: String::new(),
            width: Some(width),
            is_coloured: false,
        }
    }

    /// How many lines it takes, counting those that the terminal itself must wrap.
    pub(super) fn height(&self) -> usize {
        let width = self.width.unwrap_or(usize::MAX);
        self.text
            .lines()
            .map(|line| line.width().div_ceil(width).max(1))
            .sum()
    }

    pub(crate) fn write(&self, out: &mut dyn io::Write) -> io::Result<()> {
        out.write_all(self.text.as_bytes())
    }

    pub(crate) fn blank(&mut self) {
        self.text.push('\n');
    }

    /// One line, never wrapped.
    pub(crate) fn line(&mut self, parts: &[(Style, &str)]) {
        for (style, text) in parts {
            self.styled(*style, &printable(text));
        }
        self.blank();
    }

    /// A paragraph that hangs from `lead`.
    pub(crate) fn prose(&mut self, lead: &str, style: Style, text: &str) {
        self.styled(DIM, lead);
        self.hang(lead.width(), style, &printable(text));
    }

    /// A paragraph that starts with a label in its own style, `gap` spaces before the text. Its
    /// overflow is set in further than `indent`.
    pub(crate) fn labelled(
        &mut self,
        indent: &str,
        (style, label): (Style, &str),
        gap: usize,
        text: &str,
    ) {
        let label = printable(label);
        let whole = format!("{label}{}{}", " ".repeat(gap), printable(text));
        let overflow = format!("{indent}  ");
        let width = self
            .width
            .map_or(usize::MAX, |width| width.min(PROSE_WIDTH));
        let options = wrapping(width)
            .initial_indent(indent)
            .subsequent_indent(&overflow);
        let mut label_left = label.len();
        for line in textwrap::wrap(&whole, options) {
            let words = line.trim_start_matches(' ');
            let (of_label, of_text) = words.split_at_checked(label_left).unwrap_or((words, ""));
            // The space at which a line is broken is dropped.
            label_left = label_left.saturating_sub(words.len() + 1);
            self.indent(line.len() - words.len());
            self.styled(style, of_label);
            self.styled(PLAIN, of_text);
            self.blank();
        }
    }

    pub(super) fn has_room_for(&self, columns: usize) -> bool {
        columns <= self.width.unwrap_or(PROSE_WIDTH).min(PROSE_WIDTH)
    }

    /// Columns as kubectl prints them. With `wrap`, the last one keeps within the terminal.
    pub(crate) fn table(&mut self, header: &[&str], rows: &[Vec<Cell>], wrap: bool) {
        let header: Vec<Cell> = header
            .iter()
            .map(|&title| Cell(DIM, title.to_owned()))
            .collect();
        let rows = || std::iter::once(&header).chain(rows);
        let width_of = |column: usize| rows().map(|row| printable(&row[column].1).width()).max();
        let widths: Vec<usize> = (0..header.len() - 1)
            .map(|column| width_of(column).unwrap_or(0) + GUTTER)
            .collect();
        let used: usize = widths.iter().sum();
        let room = self
            .width
            .map_or(usize::MAX, |width| width.saturating_sub(used));

        for row in rows() {
            for (Cell(style, text), width) in row.iter().zip(&widths) {
                let text = printable(text);
                self.styled(*style, &text);
                self.indent(width - text.width());
            }
            let Cell(style, text) = &row[widths.len()];
            let text = printable(text);
            if text.is_empty() {
                self.end_line();
            } else if !wrap || text.width() <= room {
                self.styled(*style, &text);
                self.blank();
            } else if room >= MIN_WRAPPED_COLUMN {
                self.wrapped(used, room, *style, &text);
            } else {
                self.end_line();
                self.indent(4);
                self.hang(4, *style, &text);
            }
        }
    }

    fn hang(&mut self, indent: usize, style: Style, text: &str) {
        let room = self.width.map_or(usize::MAX, |width| {
            width.min(PROSE_WIDTH).saturating_sub(indent)
        });
        self.wrapped(indent, room, style, text);
    }

    fn wrapped(&mut self, indent: usize, room: usize, style: Style, text: &str) {
        for (index, line) in textwrap::wrap(text, wrapping(room)).iter().enumerate() {
            self.indent(if index == 0 { 0 } else { indent });
            self.styled(style, line);
            self.blank();
        }
    }

    fn end_line(&mut self) {
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.blank();
    }

    fn indent(&mut self, spaces: usize) {
        self.text.extend(std::iter::repeat_n(' ', spaces));
    }

    fn styled(&mut self, style: Style, text: &str) {
        let style = if self.is_coloured { style } else { PLAIN };
        write!(self.text, "{style}{text}{style:#}").expect("a String takes any text");
    }
}

/// Breaks at spaces only, so that a name can be copied.
fn wrapping<'a>(width: usize) -> Options<'a> {
    Options::new(width)
        .break_words(false)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation)
        .wrap_algorithm(WrapAlgorithm::FirstFit)
}
