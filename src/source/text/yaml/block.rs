//! Turns the plain block style that kubectl writes into JSON, far faster than a full parser.
//!
//! It knows indentation and one-line scalars. It asks the full parser about any other scalar, and
//! gives up on everything else: anchors, tags, comments, flow style and every error.

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::write_scalar;

const MAX_DEPTH: usize = 64;
/// YAML allows a key 1,024 characters.
const MAX_KEY_BYTES: usize = 1000;

/// The mapping or sequence that starts at byte `start` of the first line, or on a later line, and
/// runs to the end of `text`. Each token stays on its line.
pub(super) fn as_json(text: &str, start: usize) -> Option<Vec<u8>> {
    let mut reader = Reader {
        text,
        line_start: 0,
        line_end: line_end(text, 0),
        rest: "",
        column: None,
        out: Vec::with_capacity(text.len()),
    };
    reader.move_to(start);
    reader.skip_blank_lines();
    reader.collection(0)?;
    reader.column.is_none().then_some(reader.out)
}

struct Reader<'a> {
    text: &'a str,
    line_start: usize,
    /// After the line break.
    line_end: usize,
    /// What is left of the line, without spaces before it or the line break.
    rest: &'a str,
    /// Where `rest` starts. `None` at the end of the text.
    column: Option<usize>,
    out: Vec<u8>,
}

impl Reader<'_> {
    fn move_to(&mut self, column: usize) {
        let line = &self.text[self.line_start + column..self.line_end];
        let spaces = line.bytes().take_while(|&byte| byte == b' ').count();
        let rest = &line[spaces..];
        self.rest =
            (rest.strip_suffix('\n')).map_or(rest, |it| it.strip_suffix('\r').unwrap_or(it));
        self.column = Some(column + spaces);
    }

    fn next_line(&mut self) {
        self.line_start = self.line_end;
        if self.line_start == self.text.len() {
            (self.rest, self.column) = ("", None);
            return;
        }
        self.out.push(b'\n');
        self.line_end = line_end(self.text, self.line_start);
        self.move_to(0);
    }

    fn skip_blank_lines(&mut self) {
        while self.rest.is_empty() && self.column.is_some() {
            self.next_line();
        }
    }

    fn is_at_item(&self) -> bool {
        self.rest.starts_with("- ")
    }

    fn collection(&mut self, depth: usize) -> Option<()> {
        let column = self.column.filter(|_| depth < MAX_DEPTH)?;
        let is_sequence = self.is_at_item();
        self.out.push(if is_sequence { b'[' } else { b'{' });
        loop {
            match is_sequence {
                true => self.item(column, depth)?,
                false => self.entry(column, depth)?,
            }
            if self.column != Some(column) || (is_sequence && !self.is_at_item()) {
                break;
            }
            self.out.push(b',');
        }
        self.out.push(if is_sequence { b']' } else { b'}' });
        (self.column <= Some(column)).then_some(())
    }

    fn item(&mut self, column: usize, depth: usize) -> Option<()> {
        self.move_to(column + 1);
        match self.is_at_item() || key_of(self.rest).is_some() {
            true => self.collection(depth + 1),
            false => self.scalar(column, 0),
        }
    }

    fn entry(&mut self, column: usize, depth: usize) -> Option<()> {
        let (key, len) = key_of(self.rest)?;
        write_scalar(&mut self.out, key, false);
        self.out.push(b':');
        self.move_to(column + len);
        if !self.rest.is_empty() {
            return self.scalar(column, 1);
        }
        self.skip_blank_lines();
        if self.column > Some(column) || (self.column == Some(column) && self.is_at_item()) {
            return self.collection(depth + 1);
        }
        self.out.extend(b"null");
        Some(())
    }

    /// Reads the rest of the line, and the lines after it that are indented beyond `parent`.
    fn scalar(&mut self, parent: usize, keys_before: usize) -> Option<()> {
        let (first, start, written) = (self.rest, self.line_start, self.out.len());
        let is_simple = match (first, simple_scalar(first)) {
            ("{}" | "[]", _) => {
                self.out.extend(first.as_bytes());
                Some(())
            }
            (_, simple) => {
                simple.map(|(text, is_plain)| write_scalar(&mut self.out, text, is_plain))
            }
        };
        self.next_line();
        if is_simple.is_some() && self.column <= Some(parent) {
            self.skip_blank_lines();
            return Some(());
        }
        while self.column > Some(parent) || (self.column.is_some() && self.rest.is_empty()) {
            self.next_line();
        }
        let lines = &self.text[start..self.line_start];
        self.out.truncate(written);
        self.parse_scalar(lines, keys_before)?;
        let breaks = lines.lines().count() - usize::from(self.column.is_none());
        self.out.extend(std::iter::repeat_n(b'\n', breaks));
        Some(())
    }

    fn parse_scalar(&mut self, lines: &str, keys_before: usize) -> Option<()> {
        let (mut scalars, mut has_mapping) = (Vec::new(), false);
        for parsed in Parser::new_from_str(lines) {
            let (event, span) = parsed.ok()?;
            match event {
                Event::Scalar(text, style, 0, None) => scalars.push((text, style)),
                // Only the collections that have been opened on this line already.
                Event::MappingStart(_, 0, None) | Event::SequenceStart(_, 0, None) => {
                    let opener = lines.as_bytes().get(span.start.byte_offset()?)?;
                    let is_known = span.start.line() == 1 && !b"[{".contains(opener);
                    (is_known && scalars.is_empty()).then_some(())?;
                    has_mapping |= matches!(event, Event::MappingStart(..));
                }
                Event::StreamStart | Event::StreamEnd | Event::DocumentStart(..) => {}
                Event::DocumentEnd | Event::MappingEnd | Event::SequenceEnd => {}
                _ => return None,
            }
        }
        let [(text, style)] = scalars.get(keys_before..)? else {
            return None;
        };
        write_scalar(&mut self.out, text, *style == ScalarStyle::Plain);
        (has_mapping == (keys_before == 1) && !text.is_empty()).then_some(())
    }
}

fn line_end(text: &str, start: usize) -> usize {
    memchr::memchr(b'\n', &text.as_bytes()[start..]).map_or(text.len(), |at| start + at + 1)
}

/// The key that opens a line, and its length with the colon.
pub(super) fn key_of(line: &str) -> Option<(&str, usize)> {
    let bytes = line.as_bytes();
    let ends_key =
        |&at: &usize| bytes[at] == b':' && matches!(bytes.get(at + 1), None | Some(b' '));
    let colon = (0..bytes.len().min(MAX_KEY_BYTES)).find(ends_key)?;
    let (key, _) = simple_scalar(&line[..colon])?;
    (key != "<<").then_some((key, colon + 1))
}

/// The text of a scalar that needs no unescaping, and whether it is unquoted.
fn simple_scalar(token: &str) -> Option<(&str, bool)> {
    let bytes = token.as_bytes();
    let is_printable = |byte: &u8| (b' '..=b'~').contains(byte);
    match bytes {
        [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => {
            let is_literal = |byte: &u8| is_printable(byte) && ![bytes[0], b'\\'].contains(byte);
            (inner.iter().all(is_literal)).then(|| (&token[1..token.len() - 1], false))
        }
        [.., b' ' | b':'] | [b'-'] | [b'-', b' ', ..] => None,
        [
            b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'-' | b'.' | b'/' | b'$' | b'_',
            ..,
        ] => {
            // Without a branch, so that it is vectorized.
            let is_word = (bytes.iter()).fold(true, |all, byte| all & (b'!'..=b'~').contains(byte));
            let is_phrase =
                || bytes.iter().all(is_printable) && !token.contains(": ") && !token.contains(" #");
            (is_word || is_phrase()).then_some((token, true))
        }
        _ => None,
    }
}
