//! YAML documents with comments. No text can leave its comment.

use std::io::{self, Write};

use serde_json::Value;
use textwrap::{Options, WordSplitter};

use super::screen::printable;
use crate::cli::output::Syntax;

const WIDTH: usize = 120;

pub(crate) struct ManifestFile<'a> {
    out: &'a mut dyn Write,
}

impl<'a> ManifestFile<'a> {
    pub(crate) fn new(out: &'a mut dyn Write) -> Self {
        Self { out }
    }

    pub(crate) fn begin_document(&mut self) -> io::Result<()> {
        writeln!(self.out, "---")
    }

    pub(crate) fn manifest(&mut self, manifest: &Value) -> io::Result<()> {
        Syntax::Yaml.write(manifest, self.out)
    }

    pub(crate) fn comment(&mut self, text: &str) -> io::Result<()> {
        self.wrapped(text, "# ", "# ")
    }

    /// A comment that stands apart from what is above it.
    pub(crate) fn section(&mut self, text: &str) -> io::Result<()> {
        writeln!(self.out)?;
        self.comment(text)
    }

    pub(crate) fn item(&mut self, text: &str) -> io::Result<()> {
        self.wrapped(text, "# - ", "#   ")
    }

    /// On one line, so that it can be pasted.
    pub(crate) fn command(&mut self, text: &str) -> io::Result<()> {
        writeln!(self.out, "#   {}", escaped(text))
    }

    fn wrapped(&mut self, text: &str, first: &str, later: &str) -> io::Result<()> {
        let options = Options::new(WIDTH)
            .initial_indent(first)
            .subsequent_indent(later)
            .word_splitter(WordSplitter::NoHyphenation)
            .break_words(false);
        let text = escaped(text);
        let mut lines = textwrap::wrap(&text, options).into_iter();
        lines.try_for_each(|line| writeln!(self.out, "{}", line.trim_end()))
    }
}

/// YAML has five line breaks, which are not printable, and refuses these three even in a comment.
fn escaped(text: &str) -> String {
    printable(text).replace(['\u{feff}', '\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
