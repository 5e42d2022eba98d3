//! Reads YAML as JSON. Every token stays on its line, so places carry over.
//!
//! The text is cut into [`pieces`], which the YAML library parses into [`tokens`] on every core.
//! One thread writes the tokens in order as [`json`], so an alias may refer to an earlier piece.

mod json;
mod pieces;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::{iter, thread};

use crate::parallel;

use json::Transcoder;
use pieces::{Part, Pieces};
use tokens::Parsed;

/// A piece takes a few milliseconds to parse, which is worth starting a thread for.
const PIECE_BYTES: usize = 256 << 10;
/// The one thread that writes JSON cannot keep up with more pieces than this.
const MAX_PIECES_AHEAD: usize = 32;

pub(super) fn as_json<'a>(input: impl BufRead + 'a) -> impl Read + 'a {
    Transcoder::new(parse(input, PIECE_BYTES))
}

/// Gives the text's tokens in order, while later pieces are being parsed.
fn parse<'a>(input: impl BufRead + 'a, piece_bytes: usize) -> impl Iterator<Item = Parsed> + 'a {
    let cores = parallel::cores();
    let limit = (2 * cores).min(MAX_PIECES_AHEAD);
    let mut parts = Pieces::new(input, piece_bytes).map(start_parsing);
    let mut ahead = VecDeque::new();
    let in_order = iter::from_fn(move || {
        ahead.extend(parts.by_ref().take(limit - ahead.len()));
        ahead.pop_front()
    });
    in_order.flatten()
}

fn start_parsing<'a>(
    part: io::Result<Part<impl BufRead + 'a>>,
) -> Box<dyn Iterator<Item = Parsed> + 'a> {
    match part {
        Ok(Part::Piece(piece, end)) => {
            let parser = thread::spawn(move || tokens::of_piece(&piece, end));
            let parsed = iter::once_with(|| parser.join().expect("a YAML parser panicked"));
            Box::new(parsed.flatten())
        }
        Ok(Part::Rest(piece, unread)) => Box::new(tokens::of_rest(piece, unread)),
        Err(error) => Box::new(iter::once(Err(error.into()))),
    }
}
