//! Places in a text, and what can be wrong there. No message quotes the text: it may hold secrets.

use std::{fmt, io};

use serde_json::error::Category;

use super::{MAX_OBJECT_BYTES, MAX_OBJECT_VALUES, scan};

/// A line and a column, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Place {
    pub(crate) line: u64,
    /// `None` where it is not known.
    pub(super) column: Option<u64>,
}

impl Place {
    /// A line and a column of a text that starts here.
    pub(crate) fn within(self, line: usize, column: usize) -> Self {
        let (lines, column) = (line.saturating_sub(1) as u64, column as u64);
        let shift = |start| if lines == 0 { start - 1 } else { 0 };
        Self {
            line: self.line + lines,
            column: self.column.map(|start| column + shift(start)),
        }
    }

    /// The place that follows `text`, which starts here.
    pub(super) fn after(self, text: &[u8]) -> Self {
        let last_line = memchr::memrchr(b'\n', text).map_or(0, |at| at + 1);
        let lines = memchr::memchr_iter(b'\n', &text[..last_line]).count();
        self.within(lines + 1, text.len() - last_line + 1)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}", self.line)?;
        self.column
            .map_or(Ok(()), |column| write!(f, ", column {column}"))
    }
}

/// Why a text could not be read to its end.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TextError {
    #[error("{0}: {1}")]
    Malformed(Place, String),
    #[error("{0}: the input is cut short")]
    CutShort(Place),
    #[error("it is empty")]
    Empty,
    #[error("it is kubectl's output for people, which leaves out most of what a forecast needs")]
    ForPeople,
    #[error("{0}: {SNAKE_CASE}")]
    SnakeCase(Place),
    #[error(
        "line {line}: a warning or an error of kubectl was saved with its output; \
         save it again without 2>&1, or delete that line"
    )]
    KubectlMessage { line: u64, is_among_objects: bool },
    /// An archive or a compressed file cannot be unpacked.
    #[error("{0}")]
    Packed(String),
    #[error("{0}")]
    Unusable(String),
    #[error(transparent)]
    Io(io::Error),
}

pub(crate) const SNAKE_CASE: &str = "its keys are in snake_case, as the Python client's to_dict() \
    writes them; save it with kubectl, or with ApiClient().sanitize_for_serialization()";

impl TextError {
    /// Whether objects of any kind may be behind it, though none was read.
    pub(crate) fn may_hide_objects(&self) -> bool {
        match self {
            Self::SnakeCase(_) | Self::Packed(_) => true,
            Self::KubectlMessage {
                is_among_objects, ..
            } => *is_among_objects,
            _ => false,
        }
    }

    pub(super) fn at(place: Place, problem: impl Into<String>) -> Self {
        Self::Malformed(place, problem.into())
    }

    /// Refuses an object that would take too much memory once it is parsed.
    pub(super) fn check_values(json: &[u8], place: Place) -> Result<(), Self> {
        if scan::has_more_values(json, MAX_OBJECT_VALUES) {
            let problem =
                format!("an object holds more than the limit of {MAX_OBJECT_VALUES} values");
            return Err(Self::at(place, problem));
        }
        Ok(())
    }

    pub(super) fn too_large(place: Place) -> Self {
        let limit = MAX_OBJECT_BYTES >> 20;
        Self::at(
            place,
            format!("an object is larger than the limit of {limit} MiB"),
        )
    }

    pub(super) fn cut_short(place: Place) -> Self {
        Self::CutShort(place)
    }

    /// The first syntax error in `json`, which starts at `start`.
    pub(crate) fn in_syntax(json: &[u8], start: Place) -> Option<Self> {
        let error = serde_json::from_slice::<serde::de::IgnoredAny>(json).err()?;
        let place = start.after(&json[..offset(&error, json)]);
        Some(Self::from_serde(&error, place))
    }

    pub(super) fn from_serde(error: &serde_json::Error, place: Place) -> Self {
        match error.classify() {
            Category::Eof => Self::cut_short(place),
            Category::Syntax => {
                let message = error.to_string();
                Self::at(place, message.split(" at line ").next().unwrap_or_default())
            }
            Category::Data | Category::Io => Self::at(place, "a field has the wrong type"),
        }
    }
}

/// Unwraps an error of ours that had to pass through `Read`.
impl From<io::Error> for TextError {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Io)
    }
}

/// The index of the byte in `json` at which serde gave up.
pub(super) fn offset(error: &serde_json::Error, json: &[u8]) -> usize {
    let lines = json.split_inclusive(|&byte| byte == b'\n');
    let before = lines.take(error.line().saturating_sub(1));
    let after = before.map(<[u8]>::len).sum::<usize>() + error.column();
    after.saturating_sub(1).min(json.len())
}
