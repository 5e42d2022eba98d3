//! A bounded view of a stream: the bytes from a mark onward, and a cursor among them.

use std::io::Read;

use serde::de::{Deserialize, IgnoredAny};

use super::error::offset;
use super::scan::{self, Open};
use super::{MAX_DEPTH, MAX_OBJECT_BYTES, Place, TextError};

/// Small enough to stay in the processor's cache between the read and the scan.
const READ_BYTES: usize = 128 << 10;

pub(super) struct Window<'a> {
    input: &'a mut dyn Read,
    buffer: Vec<u8>,
    mark: usize,
    cursor: usize,
    filled: usize,
    pub(super) mark_place: Place,
}

impl<'a> Window<'a> {
    pub(super) fn new(input: &'a mut dyn Read, start: Place) -> Self {
        Self {
            input,
            buffer: Vec::new(),
            mark: 0,
            cursor: 0,
            filled: 0,
            mark_place: start,
        }
    }

    /// Lets go of everything before the cursor.
    pub(super) fn mark(&mut self) {
        self.mark_place = self.place();
        self.mark = self.cursor;
    }

    /// The bytes from the mark to the cursor.
    pub(super) fn held(&self) -> &[u8] {
        &self.buffer[self.mark..self.cursor]
    }

    pub(super) fn place(&self) -> Place {
        self.mark_place.after(self.held())
    }

    /// Steps over a byte that `peek` gave.
    pub(super) fn step(&mut self) {
        self.cursor += 1;
    }

    /// Steps over white space, and gives the next byte.
    pub(super) fn peek(&mut self) -> Result<Option<u8>, TextError> {
        loop {
            let ahead = self.ahead();
            let rest = ahead.trim_ascii_start();
            let next = rest.first().copied();
            self.cursor += ahead.len() - rest.len();
            if next.is_some() || !self.fill()? {
                return Ok(next);
            }
        }
    }

    /// What comes next: at least `len` bytes, unless the input ends first.
    pub(super) fn look(&mut self, len: usize) -> Result<&[u8], TextError> {
        while self.ahead().len() < len && self.fill()? {}
        Ok(self.ahead())
    }

    /// Steps over `text` if it comes next.
    pub(super) fn take(&mut self, text: &[u8]) -> Result<bool, TextError> {
        let found = self.look(text.len())?.starts_with(text);
        if found {
            self.cursor += text.len();
        }
        Ok(found)
    }

    /// Steps over the rest of the line. False if the input ends first.
    pub(super) fn skip_line(&mut self) -> Result<bool, TextError> {
        loop {
            let end = memchr::memchr(b'\n', self.ahead());
            self.cursor = end.map_or(self.filled, |end| self.cursor + end + 1);
            self.mark();
            if end.is_some() || !self.fill()? {
                return Ok(end.is_some());
            }
        }
    }

    /// Steps over one JSON value, unchecked, and gives its bytes.
    pub(super) fn value(&mut self) -> Result<&[u8], TextError> {
        self.peek()?;
        loop {
            match scan::value_len(self.ahead()) {
                Ok(len) => {
                    self.cursor += len;
                    return Ok(&self.buffer[self.cursor - len..self.cursor]);
                }
                Err(Open::Unfinished) if self.fill()? => {}
                Err(Open::Unfinished) => {
                    self.cursor = self.filled;
                    return Err(TextError::cut_short(self.place()));
                }
                Err(Open::TooDeep) => {
                    let problem = format!("nested deeper than the limit of {MAX_DEPTH} levels");
                    return Err(TextError::at(self.place(), problem));
                }
            }
        }
    }

    /// The first syntax error in the value that starts at the mark, where the bytes read so far
    /// show one. A stray quote derails the scan far from its cause.
    pub(super) fn syntax_error(&self) -> Option<TextError> {
        let read = &self.buffer[self.mark..self.filled];
        let mut parser = serde_json::Deserializer::from_slice(read);
        let error = IgnoredAny::deserialize(&mut parser).err()?;
        let place = self.mark_place.after(&read[..offset(&error, read)]);
        error
            .is_syntax()
            .then(|| TextError::from_serde(&error, place))
    }

    fn ahead(&self) -> &[u8] {
        &self.buffer[self.cursor..self.filled]
    }

    /// Reads more, at least doubling what is held so that rescans stay linear. False at the end.
    fn fill(&mut self) -> Result<bool, TextError> {
        let held = self.filled - self.mark;
        if held >= MAX_OBJECT_BYTES {
            return Err(TextError::too_large(self.mark_place));
        }
        self.buffer.copy_within(self.mark..self.filled, 0);
        (self.mark, self.cursor, self.filled) = (0, self.cursor - self.mark, held);

        let wanted = (2 * held).clamp(1, MAX_OBJECT_BYTES);
        self.buffer.resize(wanted.max(READ_BYTES), 0);
        while self.filled < wanted {
            match self.input.read(&mut self.buffer[self.filled..])? {
                0 => break,
                count => self.filled += count,
            }
        }
        Ok(self.filled > held)
    }
}
