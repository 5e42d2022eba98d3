//! Helm's `# Source:` comments, which name the template that each document was rendered from.

use std::cell::RefCell;
use std::io::{self, Read};

use crate::cluster::Text;

const COMMENT: &[u8] = b"# Source: ";
/// No more of a line is looked at.
const MOST_LINE_BYTES: usize = 1024;

/// The templates of a text's documents, as far as the text has been read.
#[derive(Default)]
pub(in crate::source) struct Sources(RefCell<Scan>);

#[derive(Default)]
struct Scan {
    /// The lines at which the template changes.
    changes: Vec<(u64, Option<Text>)>,
    lines_ended: u64,
    line: Vec<u8>,
    follows_carriage_return: bool,
    /// The document's first key with its colon, once the comments above it have passed.
    first_key: Option<Vec<u8>>,
}

struct Scanning<'a, R>(R, &'a Sources);

impl Sources {
    /// Passes a text on, and takes note of its comments.
    pub(super) fn scanning<'a>(&'a self, text: impl Read + 'a) -> impl Read + 'a {
        Scanning(text, self)
    }

    /// The template behind a line, as Helm names it.
    pub(in crate::source) fn at(&self, line: u64) -> Option<Text> {
        let changes = &self.0.borrow().changes;
        let passed = changes.partition_point(|(start, _)| *start <= line);
        changes[..passed].last()?.1.clone()
    }
}

impl<R: Read> Read for Scanning<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(into)?;
        self.1.0.borrow_mut().take(&into[..count]);
        Ok(count)
    }
}

impl Scan {
    /// Lines end as they do for the parser, so that the numbers agree.
    fn take(&mut self, mut text: &[u8]) {
        while let Some(end) = memchr::memchr2(b'\n', b'\r', text) {
            if !(self.follows_carriage_return && text.starts_with(b"\n")) {
                self.extend_line(&text[..end]);
                self.end_line();
            }
            self.follows_carriage_return = text[end] == b'\r';
            text = &text[end + 1..];
        }
        self.follows_carriage_return &= text.is_empty();
        self.extend_line(text);
    }

    fn extend_line(&mut self, text: &[u8]) {
        let room = MOST_LINE_BYTES - self.line.len();
        self.line.extend(&text[..text.len().min(room)]);
    }

    /// Helm writes its comment above all that the template gives. A later one is the template's
    /// own text, or part of a value.
    fn end_line(&mut self) {
        self.lines_ended += 1;
        let line = self.line.as_slice();
        let has_template = matches!(self.changes.last(), Some((_, Some(_))));
        let after_dashes = line.strip_prefix(b"---");
        let is_separator =
            after_dashes.is_some_and(|rest| rest.first().is_none_or(u8::is_ascii_whitespace));
        // A document that was appended with no separator shows by its first key.
        let is_appended = |key: &Vec<u8>| key.ends_with(b":") && line.starts_with(key);
        if is_separator || self.first_key.as_ref().is_some_and(is_appended) {
            self.changes
                .extend(has_template.then_some((self.lines_ended, None)));
            self.first_key.take_if(|_| is_separator);
        } else if self.first_key.is_none() {
            if !matches!(line.trim_ascii_start(), [] | [b'#', ..]) {
                let key = line.split_inclusive(|&byte| byte == b':').next();
                self.first_key = key.map(<[u8]>::to_vec);
            } else if let Some(template) = template_in(line).filter(|_| !has_template) {
                self.changes.push((self.lines_ended, Some(template)));
            }
        }
        self.line.clear();
    }
}

/// Helm names `CHART/templates/FILE` or `CHART/crds/FILE`, with `charts/SUBCHART` between them for
/// each subchart. Any other path is not Helm's, and none may lead out of its chart.
fn template_in(line: &[u8]) -> Option<Text> {
    let whole = line.strip_prefix(COMMENT);
    let whole = whole.filter(|_| line.len() < MOST_LINE_BYTES)?;
    let path = str::from_utf8(whole).ok()?.trim();
    let parts = Vec::from_iter(path.split('/'));
    let mut within = parts.get(1..)?;
    while let ["charts", _, rest @ ..] = within {
        within = rest;
    }
    let is_plain = |part: &&str| {
        !matches!(*part, "" | "." | "..")
            && !part.contains(|letter: char| letter.is_control() || matches!(letter, '\\' | ':'))
    };
    let is_of_helm = matches!(within, ["templates" | "crds", _, ..]) && parts.iter().all(is_plain);
    is_of_helm.then(|| path.into())
}

#[cfg(test)]
mod tests {
    use super::Scan;

    #[test]
    fn a_text_reads_the_same_wherever_a_read_ends() {
        let text = b"a: 1\r\n---\r# Source: c/templates/x.yaml\r\n\r\nb: 2\n---\nc: 3\n";
        for size in 1..=text.len() {
            let mut scan = Scan::default();
            text.chunks(size).for_each(|chunk| scan.take(chunk));
            let expected = [(3, Some("c/templates/x.yaml".into())), (6, None)];
            assert_eq!(scan.changes, expected, "{size}");
        }
    }
}
