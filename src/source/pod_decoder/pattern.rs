//! A JSON value's text, with the places where another's may differ.

use std::ops::Range;

pub(super) struct Pattern {
    text: Vec<u8>,
    /// In order, and each inside a string. Any word fits there.
    blanks: Vec<Range<usize>>,
}

impl Pattern {
    /// Leaves blank the word that begins at each of `starts`.
    pub(super) fn new(text: &[u8], starts: impl IntoIterator<Item = usize>) -> Self {
        let word = |start: usize| start..start + word_len(&text[start..]);
        let mut blanks = Vec::from_iter(starts.into_iter().map(word));
        blanks.sort_unstable_by_key(|blank| blank.start);
        // A start may be given twice, or lie inside another blank.
        blanks.dedup_by_key(|blank| blank.end);
        let text = text.to_vec();
        Self { text, blanks }
    }

    /// The length of the value that `json` opens with, if it fits. `filled` is told where each blank
    /// starts in the pattern, and what `json` has there.
    pub(super) fn len_in<'j>(
        &self,
        json: &'j [u8],
        mut filled: impl FnMut(usize, &'j [u8]),
    ) -> Option<usize> {
        let (mut rest, mut at) = (json, 0);
        for blank in &self.blanks {
            rest = rest.strip_prefix(&self.text[at..blank.start])?;
            filled(blank.start, rest.split_off(..word_len(rest))?);
            at = blank.end;
        }
        Some(json.len() - rest.strip_prefix(&self.text[at..])?.len())
    }

    /// The text with a word in each blank, which is made from where the blank starts.
    pub(super) fn filled<W: ToString>(&self, word: impl Fn(usize) -> W) -> Vec<u8> {
        let mut text = self.text.clone();
        for blank in self.blanks.iter().rev() {
            text.splice(blank.clone(), word(blank.start).to_string().into_bytes());
        }
        text
    }
}

/// A word is a name, an address or a time: nothing in it could end a string, or be escaped.
pub(super) fn word_len(text: &[u8]) -> usize {
    let is_of_word =
        |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'/' | b':');
    text.iter().take_while(is_of_word).count()
}
