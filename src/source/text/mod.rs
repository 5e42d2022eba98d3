//! Streams Kubernetes objects out of JSON or YAML, however it is wrapped, never holding it whole.

mod error;
mod scan;
mod split;
mod window;
mod yaml;

use std::io::{BufReader, Read};
use std::ops::Range;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::{Map, Value};
use smol_str::SmolStr;

pub(super) use error::{Place, TextError};

const MAX_DEPTH: usize = 512;
/// etcd stores objects of up to 1.5 MiB.
const MAX_OBJECT_BYTES: usize = 64 << 20;
/// How much of a text is looked at to tell its format.
const OPENING_BYTES: u64 = 4096;

/// Takes what a text holds.
pub(super) trait Sink {
    fn item(&mut self, item: Item<'_>);

    /// A list's members that come before its items.
    fn list_begins(&mut self, _head: ListHead<'_>) -> Result<(), TextError> {
        Ok(())
    }

    /// A whole list's own members, after its items.
    fn list(&mut self, head: ListHead<'_>) -> Result<(), TextError>;
}

/// One object. Its brackets match, but its syntax is otherwise unchecked.
pub(super) struct Item<'a> {
    /// Its own, or else its typed list's.
    pub(super) type_name: &'a TypeName,
    pub(super) json: &'a [u8],
    /// Where in `json` its metadata is. Empty if it has none.
    pub(super) metadata: Range<usize>,
    pub(super) place: Place,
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
        Some(match kind {
            "" => Self::default(),
            _ => Self {
                api_version: self.api_version.clone(),
                kind: Some(kind.into()),
            },
        })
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
    let (opening, rest) = open(input)?;
    let mut text = opening.as_slice().chain(rest);
    match Format::of(&opening) {
        Format::Json => read_json(&mut text, sink),
        Format::Yaml => {
            let mut json = yaml::as_json(BufReader::with_capacity(64 << 10, text));
            split::split(
                &mut json,
                Place {
                    line: 1,
                    column: None,
                },
                sink,
            )
        }
        Format::ForPeople => Err(TextError::ForPeople),
        Format::Archive => Err(TextError::Archive),
    }
}

/// Reads JSON in UTF-8.
pub(super) fn read_json(input: &mut dyn Read, sink: &mut dyn Sink) -> Result<(), TextError> {
    split::split(
        input,
        Place {
            line: 1,
            column: Some(1),
        },
        sink,
    )
}

/// Whether a text opens as kubectl's and the API server's output does.
pub(super) fn looks_like_objects(input: impl Read) -> bool {
    open(input).is_ok_and(|(opening, _)| {
        let first_word = opening
            .iter()
            .skip_while(|byte| b" \t\r\n{[\"-".contains(byte));
        let word: Vec<u8> = first_word
            .take_while(|byte| !b"\":".contains(byte))
            .copied()
            .collect();
        matches!(&word[..], b"apiVersion" | b"kind")
    })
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

enum Format {
    Json,
    Yaml,
    /// A table, or `kubectl describe`.
    ForPeople,
    Archive,
}

impl Format {
    fn of(opening: &[u8]) -> Self {
        let starts = |prefixes: &[&[u8]]| {
            prefixes
                .iter()
                .any(|p| opening.trim_ascii_start().starts_with(p))
        };
        if starts(&[b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ"])
            || opening.get(257..262) == Some(b"ustar")
        {
            Self::Archive
        } else if starts(&[
            b"NAME ",
            b"NAMESPACE ",
            b"NAME\t",
            b"NAMESPACE\t",
            b"Name:  ",
        ]) {
            Self::ForPeople
        } else if starts(&[b"{", b"["]) {
            // YAML's flow style opens with the same brackets, but leaves its keys unquoted.
            let first = opening.iter().find(|byte| !b" \t\r\n{[".contains(byte));
            if first.is_some_and(|byte| byte.is_ascii_alphabetic() || *byte == b'#') {
                Self::Yaml
            } else {
                Self::Json
            }
        } else {
            Self::Yaml
        }
    }
}

#[cfg(test)]
mod tests;
