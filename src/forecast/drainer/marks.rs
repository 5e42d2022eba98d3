//! The labels and annotations by which pods and Nodes tell a drainer what to do.

use std::fmt;

use jiff::SignedDuration;

use super::{
    NodeDrain,
    policy::{Drainer, Mark, MarkEffect, Marked, value_of},
};
use crate::api::Reason;
use crate::cluster::{Meta, Pod, Text, Time};
use crate::forecast::{context::Context, notes::Notes};

/// A mark, with the value that an object has for it.
#[derive(Clone, Copy)]
pub(super) struct FoundMark<'a> {
    pub(super) mark: &'a Mark,
    value: &'a Text,
}

impl fmt::Display for FoundMark<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.mark.key, self.value)
    }
}

impl Drainer {
    pub(super) fn mark_on<'a>(
        &'a self,
        now: Time,
        of: Marked,
        meta: &'a Meta,
    ) -> Option<FoundMark<'a>> {
        let is_running = |value: &str| {
            let age = (meta.creation_timestamp).map_or(0, |time| now.seconds_since(time));
            (value.parse::<SignedDuration>()).is_ok_and(|duration| age < duration.as_secs())
        };
        let mut marks = self.marks.iter().filter(|mark| mark.of == of);
        marks.find_map(|mark| {
            let value = value_of(meta, &mark.key)?;
            let counts = mark.is_set_in(meta) || (mark.or_duration && is_running(value));
            counts.then_some(FoundMark { mark, value })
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
