//! Reads a text that is one value, such as an earlier answer, and not a stream of objects.

use std::io::{BufReader, Read};

use serde_json::Value;

use super::{FIRST_LINE, Format, MAX_OBJECT_BYTES, TextError, open, yaml};

/// JSON or YAML, as people save it. An empty text is null.
pub(in crate::source) fn whole_value(input: impl Read) -> Result<Value, TextError> {
    let (opening, rest) = open(input)?;
    let text = opening.as_slice().chain(rest);
    let source: Box<dyn Read> = match Format::of(&opening)? {
        Format::Json => Box::new(text),
        Format::Yaml => Box::new(yaml::as_json(BufReader::new(text))),
    };
    let mut json = Vec::new();
    (source.take(MAX_OBJECT_BYTES as u64 + 1)).read_to_end(&mut json)?;
    if json.len() > MAX_OBJECT_BYTES {
        return Err(TextError::too_large(FIRST_LINE));
    }
    if json.trim_ascii().is_empty() {
        return Ok(Value::Null);
    }
    serde_json::from_slice(&json).map_err(|error| {
        TextError::from_serde(&error, FIRST_LINE.within(error.line(), error.column()))
    })
}
