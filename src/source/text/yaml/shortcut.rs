//! Feeds the full parser. Each block that [`block`] can read is replaced by a marker, so that the
//! parser sees little more than a dump's outline.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, BufRead, Read};

use super::block;

/// A larger block, or a longer line, goes to the parser in pieces.
const MAX_BLOCK_BYTES: usize = 4 << 20;

/// What passes from the input to the parser's consumer, around the parser.
pub(in crate::source::text) struct Bypass {
    /// A scalar that no input holds.
    pub(super) marker: String,
    /// One for each marker that the parser has yet to report.
    pub(super) blocks: VecDeque<Block>,
    pub(super) error: Option<io::Error>,
}

pub(super) struct Block {
    pub(super) json: Vec<u8>,
    /// Its marker's line, as the parser counts.
    pub(super) line: usize,
    /// How many lines the parser does not see.
    pub(super) hidden_lines: usize,
}

impl Default for Bypass {
    fn default() -> Self {
        Self {
            marker: format!("={:x}", fastrand::u64(..)),
            blocks: VecDeque::new(),
            error: None,
        }
    }
}

pub(super) struct Chars<'a, R> {
    input: R,
    bypass: &'a RefCell<Bypass>,
    /// Lines that have been read, and not yet passed on.
    held: Vec<u8>,
    /// The indentation of a block's first line: none, but among indented `items`.
    level: usize,
    follows_items_key: bool,
    is_within_line: bool,
    lines_given: usize,
    text: String,
    at: usize,
}

impl<'a, R: BufRead> Chars<'a, R> {
    pub(super) fn new(input: R, bypass: &'a RefCell<Bypass>) -> Self {
        Self {
            input,
            bypass,
            held: Vec::new(),
            level: 0,
            follows_items_key: false,
            is_within_line: false,
            lines_given: 0,
            text: String::new(),
            at: 0,
        }
    }

    /// Gives the line's length.
    fn read_line(&mut self) -> io::Result<usize> {
        let mut input = self.input.by_ref().take(MAX_BLOCK_BYTES as u64);
        input.read_until(b'\n', &mut self.held)
    }

    /// Passes on a line, and those after it that are indented further.
    #[cold]
    fn refill(&mut self) -> io::Result<()> {
        if self.held.is_empty() {
            self.read_line()?;
        }
        let indent = indent_of(&self.held).filter(|_| !self.is_within_line);
        if let Some(indent) = indent
            && (std::mem::take(&mut self.follows_items_key) || indent < self.level)
        {
            self.level = indent;
        }
        self.follows_items_key |= self.held.trim_ascii_end() == b"items:";

        let mut end = self.held.len();
        while !self.follows_items_key && end < MAX_BLOCK_BYTES && self.read_line()? > 0 {
            if indent_of(&self.held[end..]).is_some_and(|indent| indent <= self.level) {
                break;
            }
            end = self.held.len();
        }
        self.is_within_line = self.held[..end].last() != Some(&b'\n');
        if self.is_within_line {
            // Up to a blank, so that no character is cut in two.
            let mut input = self.input.by_ref().take(MAX_BLOCK_BYTES as u64);
            end += input.read_until(b' ', &mut self.held)?;
        }

        let is_block = indent == Some(self.level) && end < MAX_BLOCK_BYTES;
        let bytes = &self.held[..end];
        let text = simdutf8::basic::from_utf8(bytes).ok().filter(|_| is_block);
        let short = text.and_then(|text| self.shorten(text));
        self.text = short.unwrap_or_else(|| String::from_utf8_lossy(bytes).into_owned());
        self.at = 0;
        self.lines_given += count_breaks(self.text.as_bytes());
        self.held.drain(..end);
        Ok(())
    }

    /// `- MARKER` for a sequence's item, and `KEY: MARKER` for a mapping's entry.
    fn shorten(&self, text: &str) -> Option<String> {
        let first = text.lines().next()?;
        let content = &first[self.level..];
        let start = match content.starts_with("- ") {
            true => self.level + 1,
            false => (block::key_of(content)?.1 == content.len()).then_some(first.len())?,
        };
        let json = block::as_json(text, start)?;
        let mut bypass = self.bypass.borrow_mut();
        bypass.blocks.push_back(Block {
            hidden_lines: count_breaks(&json),
            line: self.lines_given + 1,
            json,
        });
        Some(format!("{} {}\n", &text[..start], bypass.marker))
    }
}

/// `None` for a line whose indentation does not count, such as a blank one or a comment.
fn indent_of(line: &[u8]) -> Option<usize> {
    let indent = line.iter().position(|&byte| byte != b' ')?;
    (!b"\n\r\t#".contains(&line[indent])).then_some(indent)
}

fn count_breaks(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

impl<R: BufRead> Iterator for Chars<'_, R> {
    type Item = char;

    #[inline]
    fn next(&mut self) -> Option<char> {
        if self.at == self.text.len()
            && let Err(error) = self.refill()
        {
            self.bypass.borrow_mut().error.get_or_insert(error);
            return None;
        }
        let next = self.text[self.at..].chars().next()?;
        self.at += next.len_utf8();
        Some(next)
    }
}
