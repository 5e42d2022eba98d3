//! Reads the file that `--rules` names. It is outside `forecast`, which does no I/O.

use std::{fs::File, io::read_to_string, path::Path};

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytes;

use crate::forecast::Rules;

impl Rules {
    /// The built-in rules, overridden by those in the file if there is one.
    pub(crate) fn load(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else {
            return Ok(Self::default());
        };
        let read = || {
            let yaml = read_to_string(DecodeReaderBytes::new(File::open(path)?))?;
            anyhow::Ok(Self::with_overrides(&yaml)?)
        };
        read().with_context(|| format!("cannot use the rules in {}", path.display()))
    }
}
