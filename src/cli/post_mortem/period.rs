//! A stretch of time, which may not have ended.

use std::fmt;

use jiff::Timestamp;
use serde::Serialize;

use crate::wording::duration;

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Period {
    pub(crate) since: Timestamp,
    pub(crate) until: Option<Timestamp>,
    /// For one that has not ended, as far as it was seen.
    pub(crate) seconds: i64,
}

impl Period {
    /// `seen` is how far one that has not ended is known to go.
    pub(super) fn new(since: Timestamp, until: Option<Timestamp>, seen: Timestamp) -> Self {
        let seconds = (until.unwrap_or(seen).as_second() - since.as_second()).max(0);
        Self {
            since,
            until,
            seconds,
        }
    }

    /// When it ended, or was last seen to go on.
    pub(crate) fn end(self) -> Timestamp {
        Timestamp::from_second(self.since.as_second() + self.seconds).unwrap_or(self.since)
    }

    /// How many seconds lie within any of them.
    pub(super) fn covered(periods: impl Iterator<Item = Self>) -> i64 {
        let mut periods = Vec::from_iter(periods);
        periods.sort_by_key(|period| period.since);
        let (mut seconds, mut reached) = (0, i64::MIN);
        for period in periods {
            let (start, end) = (period.since.as_second(), period.end().as_second());
            seconds += (end - start.max(reached)).max(0);
            reached = reached.max(end);
        }
        seconds
    }
}

/// Its length. Records keep whole seconds.
impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.until, self.seconds) {
            (Some(_), 0) => f.write_str("under 1 s"),
            (Some(_), seconds) => f.write_str(&duration(seconds)),
            (None, 0) => f.write_str("a time that has not ended"),
            (None, seconds) => write!(f, "{} or more", duration(seconds)),
        }
    }
}
