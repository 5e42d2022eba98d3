//! `--since`: a time, or how long ago that was.

use std::str::FromStr;

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

#[derive(Clone, Copy)]
pub(super) enum Since {
    Ago(SignedDuration),
    Time(Timestamp),
}

impl Since {
    pub(super) fn time(self, now: Timestamp) -> Timestamp {
        match self {
            Self::Ago(age) => now.checked_sub(age).unwrap_or_default(),
            Self::Time(time) => time,
        }
    }
}

impl FromStr for Since {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let in_hours = |span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours());
        match (text.parse(), text.parse().and_then(in_hours)) {
            (Ok(time), _) => Ok(Self::Time(time)),
            (_, Ok(age)) if age.is_positive() => Ok(Self::Ago(age)),
            _ => Err(
                "expected a duration such as 90m, 2h or 1d, or a time with its offset, such as \
                      2026-01-31T22:00:00Z",
            ),
        }
    }
}
