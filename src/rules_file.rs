//! Reads the files that `--rules` and `--accept` name. It is outside `forecast`, which does no I/O.

use std::{fs::File, io, path::Path};

use anyhow::{Context, Error, Result};
use encoding_rs_io::DecodeReaderBytes;

use crate::assess::Accepted;
use crate::forecast::Rules;

impl Rules {
    /// The built-in rules, overridden by those in the file if there is one.
    pub(crate) fn load(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else {
            return Ok(Self::default());
        };
        let load = || anyhow::Ok(Self::with_overrides(&read(path)?)?);
        load().with_context(|| format!("cannot use the rules in {}", path.display()))
    }
}

impl Accepted {
    pub(crate) fn load(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else {
            return Ok(Self::default());
        };
        let load = || Self::parse(&read(path)?).map_err(Error::msg);
        load().with_context(|| format!("cannot use the accepted risks in {}", path.display()))
    }
}

fn read(path: &Path) -> io::Result<String> {
    io::read_to_string(DecodeReaderBytes::new(File::open(path)?))
}
