//! The gaps in a record: stretches of its drain that no replica saw.

use jiff::Timestamp;

use super::view::Missed;
use crate::api::Gap;
use crate::cluster::Kind;

const KIND: &str = "History";
const MOST_GAPS: usize = 5;

#[derive(Default)]
pub(super) struct Unseen {
    /// The drain began unseen. Another replica's record of it makes up for that.
    start: Option<Gap>,
    later: Vec<Gap>,
    /// The drain began before this replica watched, and nobody has yet asked who did.
    pub(super) inherited: bool,
    pub(super) start_is_noted: bool,
    has_predecessor: bool,
}

fn gap(message: String, effect: &str, affects_verdict: bool) -> Gap {
    Gap {
        kind: KIND.to_owned(),
        message,
        effect: effect.to_owned(),
        affects_verdict,
    }
}

fn missed_start(message: String) -> Gap {
    gap(
        message,
        "Pods that were evicted in that time may be missing, so the verdict is not Safe.",
        true,
    )
}

fn missed_middle(message: String) -> Gap {
    let effect = "Pods that left in that time count as evicted, at the time when that was noticed. \
                  A pod that both came and went is missing.";
    gap(message, effect, false)
}

impl Unseen {
    pub(super) fn gaps(&self) -> impl Iterator<Item = &Gap> {
        self.start.iter().chain(&self.later)
    }

    /// Whether every pod of the drain has a row already, or will get one from our own watch.
    pub(super) fn knows_every_pod(&self) -> bool {
        self.has_predecessor || !self.inherited && self.start.is_none()
    }

    fn add(&mut self, gap: Gap) {
        if !self.later.contains(&gap) {
            self.later.push(gap);
            // The newest are kept, but never at the cost of one that bears on the verdict.
            self.later.sort_by_key(|gap| gap.affects_verdict);
            let excess = self.later.len().saturating_sub(MOST_GAPS);
            self.later.drain(..excess);
        }
    }

    /// Takes over from a stored record of the same drain.
    pub(super) fn absorb(&mut self, gaps: &[Gap]) {
        // A record that was written without current pods may itself have missed the start.
        if !gaps
            .iter()
            .any(|gap| gap.kind == Kind::Pod.name() && gap.affects_verdict)
        {
            self.start = None;
            self.has_predecessor = true;
        }
        for gap in gaps.iter().filter(|gap| gap.kind == KIND) {
            self.add(gap.clone());
        }
    }

    pub(super) fn pods_missed(&mut self, missed: Missed, at_start: bool) {
        let until = missed.until;
        let message =
            format!("The watch of pods broke off, and they were listed again at {until:.0}.");
        match at_start && !self.has_predecessor {
            true => self.start = Some(missed_start(message)),
            false => self.add(missed_middle(message)),
        }
    }

    pub(super) fn journal_overflowed(&mut self) {
        let message = "Too much changed between the cordon and its reaching Drainsight.";
        self.start = Some(missed_start(message.to_owned()));
    }

    pub(super) fn forecast_is_outdated(&mut self) {
        let message = "A pod left before its forecast could take in a change to its workload.";
        let effect = "That forecast may be wrong, so the verdict is not Safe.";
        self.add(gap(message.to_owned(), effect, true));
    }

    pub(super) fn recordoned_unseen(&mut self) {
        let message =
            "The node was uncordoned and cordoned again while the watch of nodes was broken.";
        let effect = "A pod that left in that time may be in the other drain's record, so the verdict is not Safe.";
        self.add(gap(message.to_owned(), effect, true));
    }

    /// On becoming leader, states what nobody saw of an inherited drain. This replica has watched
    /// since `watching`, and the last leader was alive until `predecessor_seen`.
    pub(super) fn vouch(
        &mut self,
        predecessor_seen: Option<Timestamp>,
        watching: Timestamp,
        is_drained: bool,
    ) {
        if !std::mem::take(&mut self.inherited) {
            return;
        }
        let nobody = |from: Timestamp| {
            format!("No replica was watching between {from:.0} and {watching:.0}.")
        };
        let already =
            format!("The drain had begun when Drainsight started to watch, at {watching:.0}.");
        match (self.has_predecessor, predecessor_seen) {
            (true, Some(seen)) if seen >= watching => {}
            (true, Some(seen)) => self.add(missed_middle(nobody(seen))),
            (true, None) => self.add(missed_middle(already)),
            (false, Some(seen)) if seen < watching => self.start = Some(missed_start(nobody(seen))),
            // A node that was parked before Drainsight was installed has its drain still ahead.
            (false, None) if !is_drained => {
                self.start = Some(gap(
                    already,
                    "Pods that left before then are not listed.",
                    false,
                ));
            }
            (false, _) => self.start = Some(missed_start(already)),
        }
    }
}
