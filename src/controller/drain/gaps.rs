//! A record's `History` gaps: stretches of its drain that no replica saw.

use jiff::Timestamp;

use super::attribution;
use crate::api::{Eviction, Gap, PodReport};
use crate::cluster::Kind;
use crate::controller::cache::{ClusterCache, Relist, Span, doubt};

pub(super) const KIND: &str = "History";
const MAX_GAPS: usize = 5;
/// The effects of the gaps in which a pod may have been evicted that has no row.
const MISSED_START: &str = "Pods that were evicted in that time may be missing";
const PARKED_BEFORE: &str = "Pods that left before then are not listed.";
const UNSEEN_UNCORDON: &str = "A pod that left in that time may be in the other drain's record";

#[derive(Default)]
pub(super) struct HistoryGaps {
    start: Start,
    /// The start was missed. Another replica's record of the drain makes up for that.
    at_start: Option<Gap>,
    later: Vec<Gap>,
    /// Whether a stored record has been merged that was written with current pods.
    has_predecessor: bool,
}

/// Whether this replica was watching pods when the drain began.
#[derive(Clone, Copy, Default, PartialEq)]
enum Start {
    #[default]
    Unchecked,
    /// It was not, and has yet to learn from the Lease whether another replica was.
    Inherited,
    Checked,
}

/// A gap that does not affect the verdict.
fn remark(message: String, effect: &str) -> Gap {
    Gap {
        kind: KIND.to_owned(),
        message,
        effect: effect.to_owned(),
        affects_verdict: false,
    }
}

fn missed_start(message: impl Into<String>) -> Gap {
    doubt(KIND, message, MISSED_START)
}

fn missed_middle(message: String) -> Gap {
    let effect = "Pods that left in that time count as evicted, at the time when that was noticed. \
                  A pod that both came and went is missing.";
    remark(message, effect)
}

/// Whether a list has just found a pod of the node missing, for no reason that shows. A drain whose
/// first cordon failed may have evicted it.
fn has_lost_pod_unseen(node: &str, cache: &ClusterCache) -> bool {
    cache.departures.unclaimed.iter().any(|departure| {
        departure.pod.node == node
            && !departure.span.is_exact()
            && !attribution::has_own_reason(departure, cache)
    })
}

impl HistoryGaps {
    /// For a drain that this replica knows only from its stored record.
    pub(super) fn inherited() -> Self {
        Self {
            start: Start::Inherited,
            ..Self::default()
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Gap> {
        self.at_start.iter().chain(&self.later)
    }

    /// Whether a pod may have been evicted that has no row.
    pub(super) fn may_hide_pods(&self) -> bool {
        let effects = [MISSED_START, PARKED_BEFORE, UNSEEN_UNCORDON];
        self.iter()
            .any(|gap| effects.iter().any(|effect| gap.effect.starts_with(effect)))
    }

    /// Whether every pod of the drain has a row already, or will get one from our own watch.
    pub(super) fn knows_every_pod(&self) -> bool {
        self.has_predecessor || self.start != Start::Inherited && self.at_start.is_none()
    }

    fn add(&mut self, gap: Gap) {
        if !self.later.contains(&gap) {
            self.later.push(gap);
            // The newest are kept, but never at the cost of one that affects the verdict.
            self.later.sort_by_key(|gap| gap.affects_verdict);
            let excess = self.later.len().saturating_sub(MAX_GAPS);
            self.later.drain(..excess);
        }
    }

    /// Notes, once, whether this replica saw the node's pods at the time when the drain `began`.
    pub(super) fn check_start(&mut self, node: &str, began: Span, cache: &ClusterCache) {
        if self.start != Start::Unchecked {
            return;
        }
        self.start = Start::Checked;
        let first_list = cache.health(Kind::Pod).first_list;
        let relist = cache.last_pod_relist;
        if first_list.is_some_and(|(version, _)| began.after < version) {
            self.start = Start::Inherited;
        } else if let Some(relist) = relist.filter(|relist| began.after < relist.span.by) {
            self.note_relist(relist, began.by > relist.span.after);
        } else if let Some(relist) = relist.filter(|_| has_lost_pod_unseen(node, cache)) {
            self.note_relist(relist, true);
        } else if cache.history.overflowed_after(began.after) {
            self.note_overflow();
        }
    }

    /// For a record that is reopened: what was seen of its first start says nothing of this one.
    pub(super) fn start_again(&mut self) {
        (self.start, self.has_predecessor) = (Start::Unchecked, false);
    }

    /// Takes over from a stored record of the same drain.
    pub(super) fn merge_stored(&mut self, gaps: &[Gap]) {
        // A record that was written without current pods may itself have missed the start.
        if !(gaps.iter()).any(|gap| gap.kind == Kind::Pod.name() && gap.affects_verdict) {
            (self.at_start, self.has_predecessor) = (None, true);
        }
        for gap in gaps.iter().filter(|gap| gap.kind == KIND) {
            self.add(gap.clone());
        }
    }

    /// For a stored drain that was seen to its end: it does not matter who watched afterwards.
    pub(super) fn note_complete(&mut self) {
        if self.has_predecessor {
            self.start = Start::Checked;
        }
    }

    pub(super) fn note_relist(&mut self, Relist { at, .. }: Relist, covers_start: bool) {
        let message =
            format!("The watch of pods broke off, and they were listed again at {at:.0}.");
        match covers_start && !self.has_predecessor {
            true => self.at_start = Some(missed_start(message)),
            false => self.add(missed_middle(message)),
        }
    }

    pub(super) fn note_overflow(&mut self) {
        let message = "Too much changed between the cordon and its reaching Drainsight.";
        self.at_start = Some(missed_start(message));
    }

    pub(super) fn note_outdated_forecast(&mut self) {
        let message = "A pod left before its forecast could take in a change that bears on it.";
        self.add(doubt(KIND, message, "That forecast may be wrong"));
    }

    pub(super) fn note_unseen_uncordon(&mut self) {
        let message =
            "The node was uncordoned and cordoned again while the watch of nodes was broken.";
        self.add(doubt(KIND, message, UNSEEN_UNCORDON));
    }

    /// For a deleted Node. In a time that was not seen, an eviction looks the same as a kill.
    pub(super) fn note_possible_kills(&mut self) {
        if self.iter().next().is_some() {
            let message = "The Node was deleted, and it was not seen how all of its pods left.";
            let effect = "A pod may have been killed in spite of its budget";
            self.add(doubt(KIND, message, effect));
        }
    }

    /// For a pod that left unseen. If it was `Blocked`, its budget may have opened meanwhile, or it
    /// may have been forced out.
    pub(super) fn note_unseen_departure(&mut self, pod: &PodReport) {
        if pod.eviction == Eviction::Blocked {
            let message = "A pod that was Blocked has left, and it was not seen how.";
            self.add(doubt(
                KIND,
                message,
                "It may have been forced past its budget",
            ));
        }
    }

    /// For a leader: states what nobody saw of an inherited drain. This replica has watched since
    /// `watching`, and the last leader was alive until `predecessor_seen`.
    pub(super) fn note_unwatched_time(
        &mut self,
        predecessor_seen: Option<Timestamp>,
        watching: Timestamp,
        is_drained: bool,
    ) {
        if self.start != Start::Inherited {
            return;
        }
        self.start = Start::Checked;
        let nobody = |from: Timestamp| {
            format!("No replica was watching between {from:.0} and {watching:.0}.")
        };
        let already =
            format!("The drain had begun when Drainsight started to watch, at {watching:.0}.");
        match (self.has_predecessor, predecessor_seen) {
            (true, Some(seen)) if seen >= watching => {}
            (true, Some(seen)) => self.add(missed_middle(nobody(seen))),
            (true, None) => self.add(missed_middle(already)),
            (false, Some(seen)) if seen < watching => {
                self.at_start = Some(missed_start(nobody(seen)));
            }
            // A node that was parked before Drainsight was installed has its drain still ahead.
            (false, None) if !is_drained => {
                self.at_start = Some(remark(already, PARKED_BEFORE));
            }
            (false, _) => self.at_start = Some(missed_start(already)),
        }
    }
}
