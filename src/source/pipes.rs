//! Input that can be read only once, such as standard input, made readable a second time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::unpack::is_stdin;

/// Of a longer pipe no copy is kept, since that would take as much memory as the pipe is long.
pub(super) const MOST_BYTES: usize = 32 << 20;

/// What each pipe has given, unless that was too much.
#[derive(Default)]
pub(super) struct Pipes(BTreeMap<PathBuf, Option<Vec<u8>>>);

impl Pipes {
    pub(super) fn is_pipe(path: &Path) -> bool {
        is_stdin(path)
            || path
                .metadata()
                .is_ok_and(|it| !it.is_file() && !it.is_dir())
    }

    pub(super) fn can_be_read_again(&self) -> bool {
        self.0.values().all(Option::is_some)
    }

    pub(super) fn open(&mut self, path: &Path) -> io::Result<Box<dyn Read + '_>> {
        if self.0.contains_key(path) {
            return Ok(Box::new(self.0[path].as_deref().unwrap_or_default()));
        }
        let pipe: Box<dyn Read> = if is_stdin(path) {
            Box::new(io::stdin().lock())
        } else {
            Box::new(File::open(path)?)
        };
        let copy = self.0.entry(path.to_owned()).or_insert(Some(Vec::new()));
        Ok(Box::new(Copying { pipe, copy }))
    }
}

struct Copying<'c> {
    pipe: Box<dyn Read>,
    copy: &'c mut Option<Vec<u8>>,
}

impl Read for Copying<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.pipe.read(buffer)?;
        self.copy.take_if(|copy| copy.len() + length > MOST_BYTES);
        if let Some(copy) = self.copy {
            copy.extend_from_slice(&buffer[..length]);
        }
        Ok(length)
    }
}
