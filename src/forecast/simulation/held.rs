//! The slots whose pod cannot be created yet.

use std::ops::Range;

use super::slot::SlotId;

/// The slots in the order in which they were held. Consecutive vacancies of an OrderedReady set
/// share a line, in which none can be filled before the first, so only the first is retried.
#[derive(Default)]
pub(super) struct Held {
    lines: Vec<Range<SlotId>>,
    slots: usize,
}

impl Held {
    pub(super) fn len(&self) -> usize {
        self.slots
    }

    pub(super) fn last(&self) -> Option<SlotId> {
        self.lines.last().map(|line| line.end - 1)
    }

    /// Starts a line.
    pub(super) fn push(&mut self, slot: SlotId) {
        self.lines.push(slot..slot + 1);
        self.slots += 1;
    }

    /// Adds the slots that come right after the last one to its line.
    pub(super) fn extend_line(&mut self, slots: Range<SlotId>) {
        let line = self.lines.last_mut().expect("a slot is held");
        debug_assert_eq!(line.end, slots.start);
        line.end = slots.end;
        self.slots += slots.len();
    }

    pub(super) fn take_lines(&mut self) -> Vec<Range<SlotId>> {
        std::mem::take(self).lines
    }
}
