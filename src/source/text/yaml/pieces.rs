//! Cuts YAML into pieces that can be parsed apart: runs of whole documents, or of a list's items.

use std::io::{self, BufRead, Read};

/// A text that offers no place to cut for this long, such as one in flow style, is not cut again.
const MAX_PIECE_BYTES: usize = 4 << 20;

/// A place between two lines at which a text can be cut.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Cut {
    #[default]
    BetweenDocuments,
    /// Between the items of a document that is a sequence.
    InSequence,
    /// Between the entries under a document's `items` key.
    InList,
}

#[derive(Default)]
pub(super) struct Piece {
    pub(super) start: Cut,
    pub(super) lines_before: usize,
    pub(super) text: Vec<u8>,
}

pub(super) enum Part<R> {
    /// A piece, and the cut at which it ends.
    Piece(Piece, Cut),
    /// The last piece, and the input that continues it.
    Rest(Piece, R),
}

/// What the lines so far have led up to.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// A directive such as `%YAML 1.2`, which must stay with the `---` that follows it.
    Directive,
    /// The place where the first item of a sequence would stand.
    BeforeItems(Cut),
    /// An item whose dash has this indentation.
    InItem(Cut, usize),
    Elsewhere,
}

impl Position {
    /// Moves past a line, and gives the cut that can be made before it.
    ///
    /// Indentation is enough to go by, since YAML requires every further line of an item to be
    /// indented more than its dash, even within quotes, and allows `---` only between documents.
    fn pass(&mut self, line: &[u8]) -> Option<Cut> {
        let indent = line.iter().position(|&byte| byte != b' ')?;
        let is_within_item = matches!(*self, Self::InItem(_, dash) if indent > dash);
        if is_within_item || matches!(line.trim_ascii_start(), [] | [b'#', ..]) {
            return None;
        }
        let first_word = line[indent..].split(u8::is_ascii_whitespace).next()?;
        let (next, cut) = match (*self, first_word, indent) {
            (Self::InItem(cut, dash), b"-", _) if indent == dash => (*self, Some(cut)),
            (Self::BeforeItems(cut), b"-", _) => (Self::InItem(cut, indent), None),
            (before, b"---", 0) => (
                Self::BeforeItems(Cut::InSequence),
                (before != Self::Directive).then_some(Cut::BetweenDocuments),
            ),
            (_, b"items:", 0) => (Self::BeforeItems(Cut::InList), None),
            (_, [b'%', ..], 0) => (Self::Directive, None),
            _ => (Self::Elsewhere, None),
        };
        *self = next;
        cut
    }
}

pub(super) struct Pieces<R> {
    /// The piece that is being read and the input, until both are given away as the rest.
    reading: Option<(Piece, R)>,
    position: Position,
    piece_bytes: usize,
}

impl<R: BufRead> Pieces<R> {
    /// Each piece ends at the first cut after `piece_bytes`.
    pub(super) fn new(input: R, piece_bytes: usize) -> Self {
        Self {
            reading: Some((Piece::default(), input)),
            position: Position::BeforeItems(Cut::InSequence),
            piece_bytes,
        }
    }

    fn read(&mut self, mut piece: Piece, mut input: R) -> io::Result<Part<R>> {
        loop {
            let line_start = piece.text.len();
            let room = MAX_PIECE_BYTES.saturating_sub(line_start) as u64;
            let mut limited = input.by_ref().take(room);
            limited.read_until(b'\n', &mut piece.text)?;
            let line = &piece.text[line_start..];
            if !is_one_whole_line(line) {
                return Ok(Part::Rest(piece, input));
            }
            if let Some(cut) = self.position.pass(line)
                && line_start >= self.piece_bytes
            {
                let text = piece.text.split_off(line_start);
                let lines = memchr::memchr_iter(b'\n', &piece.text).count();
                let next = Piece {
                    start: cut,
                    lines_before: piece.lines_before + lines,
                    text,
                };
                self.reading = Some((next, input));
                return Ok(Part::Piece(piece, cut));
            }
        }
    }
}

/// To YAML, a carriage return on its own ends a line too.
fn is_one_whole_line(text: &[u8]) -> bool {
    let content = text.strip_suffix(b"\r\n").or(text.strip_suffix(b"\n"));
    content.is_some_and(|content| !content.contains(&b'\r'))
}

impl<R: BufRead> Iterator for Pieces<R> {
    type Item = io::Result<Part<R>>;

    fn next(&mut self) -> Option<Self::Item> {
        let (piece, input) = self.reading.take()?;
        Some(self.read(piece, input))
    }
}
