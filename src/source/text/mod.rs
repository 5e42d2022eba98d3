//! Streams Kubernetes objects out of JSON or YAML, however it is wrapped, never holding it whole.

mod error;
mod format;
mod scan;
mod sources;
mod split;
mod whole;
mod window;
mod yaml;

use std::io::{BufReader, Read};
use std::ops::Range;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::{Map, Value};
use smol_str::SmolStr;

pub(super) use error::{Place, SNAKE_CASE, TextError};
use format::Format;
pub(super) use scan::members;
pub(super) use sources::Sources;
pub(super) use whole::whole_value;

const MAX_DEPTH: usize = 512;
/// etcd stores objects of up to 1.5 MiB.
const MAX_OBJECT_BYTES: usize = 64 << 20;
/// A value of three bytes can take hundreds in memory.
const MAX_OBJECT_VALUES: usize = 500_000;
/// How much of a text is looked at to tell its format.
pub(super) const OPENING_BYTES: u64 = 4096;

const FIRST_LINE: Place = Place {
    line: 1,
    column: None,
};

/// Takes what a text holds.
pub(super) trait Sink {
    fn item(&mut self, item: Item<'_>);

    /// The text is YAML, and its first line is a comment.
    fn opens_with_comment(&mut self) {}

    /// A list's members that come before its items.
    fn list_begins(&mut self, _head: ListHead<'_>) -> Result<(), TextError> {
        Ok(())
    }

    /// A whole list's own members, after its items.
    fn list(&mut self, _head: ListHead<'_>) -> Result<(), TextError> {
        Ok(())
    }
}

/// A function takes the items alone.
impl<F: FnMut(Item<'_>)> Sink for F {
    fn item(&mut self, item: Item<'_>) {
        self(item);
    }
}

/// One object. Its brackets match, but its syntax is otherwise unchecked.
pub(super) struct Item<'a> {
    /// Its own, or else its typed list's.
    pub(super) type_name: &'a TypeName,
    pub(super) json: &'a [u8],
    /// Where in `json` its metadata is. Empty if it has none.
    pub(super) metadata: Range<usize>,
    pub(super) place: Place,
    /// Whether it comes from a watch event that reports its deletion.
    pub(super) is_deleted: bool,
}

#[derive(Debug, Default)]
pub(super) struct TypeName {
    pub(super) api_version: Option<SmolStr>,
    pub(super) kind: Option<SmolStr>,
}

impl TypeName {
    /// For a list, the type of its items: `Pod` for `PodList`, and no kind for `List`.
    pub(super) fn of_items(&self) -> Option<Self> {
        let kind = self.kind.as_ref()?.strip_suffix("List")?;
        let api_version = self.api_version.clone().filter(|_| !kind.is_empty());
        let kind = (!kind.is_empty()).then(|| kind.into());
        Some(Self { api_version, kind })
    }
}

/// A list's members other than its items.
#[derive(Clone, Copy)]
pub(super) struct ListHead<'a>(pub(super) &'a Map<String, Value>);

impl<'a> ListHead<'a> {
    pub(super) fn type_name(self) -> TypeName {
        let text = |key| self.0.get(key).and_then(Value::as_str).map(SmolStr::from);
        TypeName {
            api_version: text("apiVersion"),
            kind: text("kind"),
        }
    }

    /// The token for the next page, if the list is not the last.
    pub(super) fn continues(self) -> Option<&'a str> {
        self.0.get("metadata")?["continue"]
            .as_str()
            .filter(|token| !token.is_empty())
    }
}

/// Reads a text as people save it.
pub(super) fn read(input: impl Read, sink: &mut dyn Sink) -> Result<(), TextError> {
    read_noting(input, sink, None)
}

/// With `sources`, it notes there which template Helm made each document from.
pub(super) fn read_noting(
    input: impl Read,
    sink: &mut dyn Sink,
    sources: Option<&Sources>,
) -> Result<(), TextError> {
    let (mut opening, rest) = open(input)?;
    format::comment_out_warnings(&mut opening);
    let mut text = opening.as_slice().chain(rest);
    match Format::of(&opening)? {
        Format::Json => read_json(&mut text, sink),
        Format::Yaml => {
            if opening.trim_ascii_start().starts_with(b"#") {
                sink.opens_with_comment();
            }
            let text: Box<dyn Read> = match sources {
                Some(sources) => Box::new(sources.scanning(text)),
                None => Box::new(text),
            };
            let mut json = yaml::as_json(BufReader::with_capacity(64 << 10, text));
            split::split(&mut json, FIRST_LINE, sink)
        }
    }
}

/// Reads JSON in UTF-8.
pub(super) fn read_json(input: &mut dyn Read, sink: &mut dyn Sink) -> Result<(), TextError> {
    let (line, column) = (1, Some(1));
    split::split(input, Place { line, column }, sink)
}

/// The length of the JSON object that `bytes` opens with.
pub(super) fn object_len(bytes: &[u8]) -> Option<usize> {
    bytes
        .starts_with(b"{")
        .then(|| scan::value_len(bytes).ok())?
}

/// Whether a text opens as kubectl's and the API server's output does.
pub(super) fn looks_like_objects(opening: &[u8]) -> bool {
    open(opening).is_ok_and(|(opening, _)| format::opens_with_objects(&opening))
}

/// The text's opening, and the rest of it, as UTF-8.
fn open(input: impl Read) -> std::io::Result<(Vec<u8>, impl Read)> {
    let mut text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input);
    let mut opening = Vec::new();
    text.by_ref()
        .take(OPENING_BYTES)
        .read_to_end(&mut opening)?;
    Ok((opening, text))
}

#[cfg(test)]
mod tests;
