//! Running pods' statuses differ in addresses and IDs, which no forecast reads, and in times, of
//! which only a few are read.

use jiff::Timestamp;
use memchr::memmem;

use super::TOKEN_VOLUME;
use super::pattern::{Pattern, word_len};
use crate::cluster::{Milestone, PodStatus, Time};

/// The ends of keys such as `lastTransitionTime` and `startedAt`.
const TIME_KEYS: [&str; 2] = ["Time\"", "At\""];
/// The ends of keys such as `containerID` and `podIP`.
const UNREAD_KEYS: [&str; 3] = ["ID\"", "IP\"", "\"ip\""];

pub(super) struct KnownStatus {
    pattern: Pattern,
    /// With the start of the blank that has its time.
    milestones: Vec<(usize, Milestone)>,
    pub(super) status: PodStatus,
}

impl KnownStatus {
    /// Each blank is filled with a time that names its place, which shows where the milestones
    /// are. `None` if that reads as another status, since some other blank matters then.
    pub(super) fn new(text: &[u8], status: &PodStatus) -> Option<Self> {
        let ends = |word: &'static str| memmem::find_iter(text, word).map(|at| at + word.len());
        let string_after = |key_end: usize| {
            let value = text[key_end..].trim_ascii_start().strip_prefix(b":")?;
            Some(text.len() - value.trim_ascii_start().strip_prefix(b"\"")?.len())
        };
        let times = Vec::from_iter(
            TIME_KEYS
                .into_iter()
                .flat_map(ends)
                .filter_map(string_after),
        );
        let is_one_word =
            |&start: &usize| text.get(start + word_len(&text[start..])) == Some(&b'"');
        if !times.iter().all(is_one_word) {
            return None;
        }
        let unread = (UNREAD_KEYS.into_iter().flat_map(ends)).filter_map(string_after);
        let blanks = times
            .iter()
            .copied()
            .chain(unread)
            .chain(ends(TOKEN_VOLUME));
        let pattern = Pattern::new(text, blanks);
        let marker = |start: usize| Timestamp::from_second(start as i64).unwrap_or_default();
        let mut marked: PodStatus = serde_json::from_slice(&pattern.filled(marker)).ok()?;
        let place = |(milestone, time): (Milestone, Time)| {
            let start = times.iter().find(|&&start| marker(start) == time.into())?;
            Some((*start, milestone))
        };
        let milestones = marked.take_milestones().into_iter().map(place);
        let milestones = milestones.collect::<Option<_>>()?;
        (*status == marked).then_some(Self {
            pattern,
            milestones,
            status: marked,
        })
    }

    /// The length of the status that `json` opens with, if it reads the same as this one but for
    /// its times, which are left in `found`.
    pub(super) fn len_in(&self, json: &[u8], found: &mut Vec<(Milestone, Time)>) -> Option<usize> {
        found.clear();
        self.pattern.len_in(json, |start, word| {
            if let Some(&(_, milestone)) = self.milestones.iter().find(|(at, _)| *at == start) {
                let time = str::from_utf8(word).ok().and_then(Time::parse);
                found.extend(time.map(|time| (milestone, time)));
            }
        })
    }
}
