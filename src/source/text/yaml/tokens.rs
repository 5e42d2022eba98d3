//! Has the YAML library parse a piece, and gives the tokens that it has within the whole text.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::{self, BufRead, Cursor, Read};
use std::iter;
use std::rc::Rc;

use serde_saphyr::granit_parser::{self, Event, Options, Parser, ScalarStyle, ScanError, Span};
use smol_str::SmolStr;

use super::pieces::{Cut, Piece};
use crate::source::text::{MAX_DEPTH, Place, TextError};

/// How much of a streamed text is decoded at a time.
const CHUNK_BYTES: u64 = 64 << 10;

pub(super) type Parsed = Result<Token, TextError>;

/// An event of the parser. It names its anchor, since each piece's parser numbers them anew.
pub(super) struct Token {
    pub(super) line: usize,
    pub(super) anchor: Option<SmolStr>,
    pub(super) kind: TokenKind,
}

pub(super) enum TokenKind {
    DocumentStart,
    DocumentEnd,
    MappingStart,
    SequenceStart,
    CollectionEnd,
    /// A scalar without quotes, which may stand for a number, a boolean or null.
    Plain(SmolStr),
    Text(SmolStr),
    Alias(SmolStr),
}

/// The lines that put a parser where the text before a cut would have.
fn preamble(cut: Cut) -> &'static str {
    if cut == Cut::InList { "items:\n" } else { "" }
}

/// How many tokens a parser adds at a cut: to close the document and its collections before the
/// cut, and to open them again after it.
fn added_tokens(cut: Cut) -> (usize, usize) {
    match cut {
        Cut::BetweenDocuments => (0, 0),
        Cut::InSequence => (2, 2),
        Cut::InList => (3, 4),
    }
}

/// Parses a piece that ends at the cut `end`. An error is the last entry.
pub(super) fn of_piece(piece: &Piece, end: Cut) -> Vec<Parsed> {
    let text = [preamble(piece.start), &String::from_utf8_lossy(&piece.text)].concat();
    let events = Parser::new_from_str_with_options(&text, options());
    let mut parsed = Vec::from_iter(tokens(events, piece.start, piece.lines_before));
    if parsed.last().is_some_and(Result::is_ok) {
        let (closing, _) = added_tokens(end);
        parsed.truncate(parsed.len().saturating_sub(closing));
    }
    parsed
}

/// Parses the last piece and the input that continues it, as a stream.
pub(super) fn of_rest(piece: Piece, unread: impl BufRead) -> impl Iterator<Item = Parsed> {
    let preamble = preamble(piece.start).as_bytes();
    let mut input = preamble.chain(Cursor::new(piece.text)).chain(unread);
    // The parser takes a failed read for the end of the text, so the failure goes around it.
    let failure = Rc::new(Cell::new(None));
    let failed = Rc::clone(&failure);
    let chunks = iter::from_fn(move || match read_chars(&mut input) {
        Ok(chars) => (!chars.is_empty()).then_some(chars),
        Err(error) => {
            failed.set(Some(error));
            None
        }
    });
    let events = Parser::new_from_iter_with_options(chunks.flatten(), options());
    tokens(events, piece.start, piece.lines_before).map(move |parsed| match failure.take() {
        Some(error) => Err(error.into()),
        None => parsed,
    })
}

/// Reads a chunk, and on to the next blank so that no character is cut in two.
fn read_chars(input: &mut impl BufRead) -> io::Result<Vec<char>> {
    let mut bytes = Vec::new();
    input.take(CHUNK_BYTES).read_to_end(&mut bytes)?;
    input.take(CHUNK_BYTES).read_until(b' ', &mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).chars().collect())
}

fn options() -> Options {
    granit_parser::options! {
        emit_comments: false,
        emit_anchor_events: true,
        emit_unresolved_aliases: true,
        flow_nesting_limit: MAX_DEPTH,
        block_nesting_limit: MAX_DEPTH,
    }
}

fn tokens<'a>(
    mut events: impl Iterator<Item = Result<(Event<'a>, Span), ScanError>>,
    start: Cut,
    lines_before: usize,
) -> impl Iterator<Item = Parsed> {
    let preamble_lines = preamble(start).lines().count();
    let line_in_text = move |line: usize| lines_before + line - preamble_lines;
    let (_, mut to_skip) = added_tokens(start);
    let mut anchor_names = HashMap::new();
    iter::from_fn(move || {
        loop {
            let (event, span) = match events.next()? {
                Ok(parsed) => parsed,
                Err(error) => {
                    let place = Place {
                        line: line_in_text(error.marker().line()) as u64,
                        column: Some(error.marker().col() as u64 + 1),
                    };
                    return Some(Err(TextError::at(place, error.info())));
                }
            };
            let mut anchor = None;
            // The parser gives an anchor's name directly after the node that has it.
            if event.anchor_id().is_some()
                && let Some(Ok((Event::Anchor(id, name), _))) = events.next()
            {
                anchor = Some(SmolStr::new(&name));
                anchor_names.insert(id, SmolStr::new(name));
            }
            let Some(kind) = kind_of(event, &anchor_names) else {
                continue;
            };
            if to_skip == 0 {
                let line = line_in_text(span.start.line());
                return Some(Ok(Token { line, anchor, kind }));
            }
            to_skip -= 1;
        }
    })
}

fn kind_of(event: Event<'_>, anchor_names: &HashMap<usize, SmolStr>) -> Option<TokenKind> {
    Some(match event {
        Event::DocumentStart(..) => TokenKind::DocumentStart,
        Event::DocumentEnd => TokenKind::DocumentEnd,
        Event::MappingStart(..) => TokenKind::MappingStart,
        Event::SequenceStart(..) => TokenKind::SequenceStart,
        Event::MappingEnd | Event::SequenceEnd => TokenKind::CollectionEnd,
        Event::Scalar(text, style, _, tag) => {
            let is_tagged_as_text = tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
            if style == ScalarStyle::Plain && !is_tagged_as_text {
                TokenKind::Plain(text.into())
            } else {
                TokenKind::Text(text.into())
            }
        }
        Event::Alias(id) => TokenKind::Alias(anchor_names[&id].clone()),
        // Support bundles redact with `***HIDDEN***`, which they leave unquoted.
        Event::UnresolvedAlias(name) if name.starts_with('*') => {
            TokenKind::Text(format!("*{name}").into())
        }
        // Its anchor may be in an earlier piece.
        Event::UnresolvedAlias(name) => TokenKind::Alias(name.into()),
        _ => return None,
    })
}
