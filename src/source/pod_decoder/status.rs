//! Running pods' statuses differ in times, addresses and IDs, which no forecast reads.

use memchr::memmem;

use super::TOKEN_VOLUME;
use super::pattern::Pattern;
use crate::cluster::PodStatus;

/// The ends of keys such as `lastTransitionTime`, `startedAt`, `containerID` and `podIP`.
const VARYING_KEYS: [&str; 5] = ["Time\"", "At\"", "ID\"", "IP\"", "\"ip\""];

pub(super) struct KnownStatus {
    pattern: Pattern,
    pub(super) status: PodStatus,
}

impl KnownStatus {
    /// `None` if junk in the blanks reads as another status, since one of them matters then.
    pub(super) fn new(text: &[u8], status: &PodStatus) -> Option<Self> {
        let ends = |word: &'static str| memmem::find_iter(text, word).map(|at| at + word.len());
        let string_after = |key_end: usize| {
            let value = text[key_end..].trim_ascii_start().strip_prefix(b":")?;
            Some(text.len() - value.trim_ascii_start().strip_prefix(b"\"")?.len())
        };
        let values = (VARYING_KEYS.into_iter().flat_map(ends)).filter_map(string_after);
        let pattern = Pattern::new(text, values.chain(ends(TOKEN_VOLUME)));
        let with_junk = serde_json::from_slice(&pattern.with_junk()).ok()?;
        (*status == with_junk).then_some(Self {
            pattern,
            status: with_junk,
        })
    }

    /// The length of the status that `json` opens with, if it reads the same as this one.
    pub(super) fn len_in(&self, json: &[u8]) -> Option<usize> {
        self.pattern.len_in(json, |_, _| {})
    }
}
