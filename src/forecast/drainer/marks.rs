//! The labels and annotations by which pods and Nodes tell a drainer what to do.

use std::fmt;

use jiff::SignedDuration;

use super::{
    NodeDrain, SOON_SECONDS,
    policy::{Drainer, Mark, MarkEffect, Marked, value_of},
};
use crate::api::Reason;
use crate::cluster::{Meta, Pod, Text, Time};
use crate::forecast::{context::Context, notes::Notes};
use crate::wording::clock;

/// A mark, with the value that an object has for it.
#[derive(Clone, Copy)]
pub(super) struct FoundMark<'a> {
    pub(super) mark: &'a Mark,
    value: &'a Text,
    /// When one that is a duration lapses.
    until: Option<Time>,
}

impl fmt::Display for FoundMark<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.mark.key, self.value)?;
        self.until
            .map_or(Ok(()), |end| write!(f, " until {}", clock(end)))
    }
}

impl Drainer {
    pub(super) fn mark_on<'a>(
        &'a self,
        now: Time,
        of: Marked,
        meta: &'a Meta,
    ) -> Option<FoundMark<'a>> {
        let end_of = |value: &str| {
            let seconds = usize::try_from(value.parse::<SignedDuration>().ok()?.as_secs()).ok()?;
            let end = meta.creation_timestamp.unwrap_or(now).later(seconds);
            (end.seconds_since(now) > SOON_SECONDS).then_some(end)
        };
        let mut marks = self.marks.iter().filter(|mark| mark.of == of);
        marks.find_map(|mark| {
            let value = value_of(meta, &mark.key)?;
            let until = end_of(value).filter(|_| mark.or_duration);
            (mark.is_set_in(meta) || until.is_some()).then_some(FoundMark { mark, value, until })
        })
    }
}

impl<'a> NodeDrain<'a> {
    pub(super) fn mark_of(self, pod: &'a Pod) -> Option<FoundMark<'a>> {
        (self.drainer).mark_on(self.terms.starts_at, Marked::Pod, &pod.meta)
    }

    /// Names the marks that protect the pod only from other drainers.
    pub(in crate::forecast) fn explain_ignored_marks(
        self,
        context: &Context,
        pod: &Pod,
        notes: &mut Notes,
    ) {
        let own = self.drainer;
        for other in context.rules.drainers.iter() {
            if let Some(FoundMark { mark, .. }) =
                other.mark_on(self.terms.starts_at, Marked::Pod, &pod.meta)
                && mark.effect != MarkEffect::Allows
                && own.marks.iter().all(|known| known.key != mark.key)
            {
                notes.add(
                    Reason::ProtectionIgnored,
                    format!(
                        "It is marked {}, which binds only {}; {} ignores it.",
                        mark.key, other.title, own.title
                    ),
                    format!(
                        "Ask its team before draining. Only a PodDisruptionBudget holds {} back.",
                        own.title
                    ),
                );
            }
        }
    }
}
