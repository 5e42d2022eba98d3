//! The clusters' own JSON answers. They wait in a temporary file, so that memory does not grow with
//! their number.

use std::cell::RefCell;
use std::io::{self, BufReader, Read, Seek, Write};

use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_transcode::Transcoder;
use tempfile::SpooledTempFile;

/// A fleet with less JSON than this needs no file.
const BYTES_IN_MEMORY: usize = 2 << 20;

/// It serializes as the list of what was pushed.
pub(crate) struct Spool {
    file: RefCell<SpooledTempFile>,
    lengths: Vec<u64>,
}

impl Default for Spool {
    fn default() -> Self {
        Self {
            file: SpooledTempFile::new(BYTES_IN_MEMORY).into(),
            lengths: Vec::new(),
        }
    }
}

impl Spool {
    pub(super) fn push(&mut self, json: &[u8]) -> io::Result<()> {
        self.lengths.push(json.len() as u64);
        self.file.get_mut().write_all(json)
    }
}

impl Serialize for Spool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let file = &mut *self.file.borrow_mut();
        file.rewind().map_err(S::Error::custom)?;
        let mut list = serializer.serialize_seq(Some(self.lengths.len()))?;
        for &length in &self.lengths {
            let json = BufReader::new(file.take(length));
            let mut json = serde_json::Deserializer::from_reader(json);
            list.serialize_element(&Transcoder::new(&mut json))?;
        }
        list.end()
    }
}
