//! Reads a file that is one JSON or YAML document and no Kubernetes object, such as an earlier answer.

use std::{fs::File, io, path::Path};

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::text::{self, TextError};
use super::unpack::is_stdin;

/// `-` is standard input. An empty file is null.
pub(crate) fn read(path: &Path) -> Result<Value> {
    let document = if is_stdin(path) {
        text::whole_value(io::stdin().lock())
    } else {
        text::whole_value(File::open(path)?)
    };
    document.map_err(|error| match error {
        TextError::Io(error) => error.into(),
        error => anyhow!("it is not one whole JSON or YAML document: {error}"),
    })
}
