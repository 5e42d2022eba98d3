//! Everything in a run that is left to chance: the timing of events and the scheduler's choices.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;

use crate::forecast::{scenario::GroupId, scheduler::Life, workloads::Prospect};

/// Simulated milliseconds since the cordon.
pub(super) type Millis = u64;

/// From the cordon to the first eviction.
pub(super) const HEAD_START: Millis = 1_000;
/// From a pod's binding to its being Ready. Longer than any first eviction is put off.
pub(super) const STARTUP: Millis = 2_000;
/// How often kubectl asks again.
pub(super) const RETRY_INTERVAL: Millis = 5_000;

#[derive(Clone, Copy)]
pub(in crate::forecast) struct Style {
    seed: u64,
    pub(super) choice: Choice,
    pub(super) twist: Twist,
}

/// How the scheduler picks among the nodes that fit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Choice {
    /// By its scores, and with the usual timing. The others come with any timing.
    Scored,
    Random,
    Fullest,
    Emptiest,
    /// This workload goes last, and the others take the nodes that it could use.
    Against(GroupId),
    /// This workload goes first.
    For(GroupId),
}

/// An assumption that a run turns round, to see what hangs on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::forecast) enum Twist {
    None,
    UnsurePodsFail,
    UnsurePodsSucceed,
    /// Pods that were already terminating on other nodes all stay, or are all gone.
    Shutdowns(Life),
    /// Pods with an unknown controller or a scheduling gate are replaced, ahead of all others.
    StrangersFirst,
    /// Replacements are made to this alternative blueprint, where they have one.
    Blueprint(usize),
}

impl Style {
    pub(in crate::forecast) fn typical(seed: usize) -> Self {
        Self {
            seed: seed as u64,
            choice: Choice::Scored,
            twist: Twist::None,
        }
    }

    /// The `number`th attempt to get another result, taking the `suspects` in turn.
    pub(in crate::forecast) fn probe(number: usize, suspects: &[GroupId]) -> Self {
        let suspect = suspects.get(number / 8 % suspects.len().max(1)).copied();
        let choice = match (number % 8, suspect) {
            (0 | 3 | 6, Some(group)) => Choice::Against(group),
            (4, Some(group)) => Choice::For(group),
            (1, _) => Choice::Fullest,
            (2, _) => Choice::Emptiest,
            _ => Choice::Random,
        };
        Self {
            seed: !(number as u64),
            choice,
            twist: Twist::None,
        }
    }

    pub(in crate::forecast) fn with(self, twist: Twist) -> Self {
        Self { twist, ..self }
    }

    /// A draw that depends on its subject and not on the draws before it, so that a change
    /// elsewhere in the cluster leaves a report as it was.
    pub(super) fn draw(&self, subject: impl Hash) -> u64 {
        FixedState::with_seed(self.seed).hash_one(subject)
    }

    /// Within `usual`, or in half of the probes within `extreme`.
    fn delay(&self, what: u8, luck: u64, usual: (Millis, Millis), extreme: Millis) -> Millis {
        let stretched = self.choice != Choice::Scored && self.draw(what).is_multiple_of(2);
        let (least, most) = if stretched { (1, extreme) } else { usual };
        least + self.draw((what, luck)) % (most - least)
    }

    /// kubectl evicts concurrently, so the order is arbitrary.
    pub(super) fn eviction_delay(&self, luck: u64, group: GroupId) -> Millis {
        let turn = match self.choice {
            Choice::Scored => 0,
            Choice::Against(last) if last == group => 1_400,
            Choice::For(first) if first == group => 0,
            _ => 500 + self.delay(0, group as u64, (0, 1), 400),
        };
        turn + self.delay(1, luck, (0, 60), 500)
    }

    /// From a controller's cue to the scheduler's seeing the new pod.
    pub(super) fn creation_delay(&self, luck: u64) -> Millis {
        self.delay(2, luck, (10, 50), 600)
    }

    /// From a pod's deletion to its being gone.
    pub(super) fn shutdown_delay(&self, luck: u64) -> Millis {
        self.delay(3, luck, (250, 500), 30_000)
    }

    /// From a change to the scheduler's trying a waiting pod again.
    pub(super) fn backoff(&self, luck: u64) -> Millis {
        self.delay(4, luck, (1, 5), 1_000)
    }

    pub(super) fn turns_ready(&self, prospect: Prospect) -> bool {
        match prospect {
            Prospect::Ready => true,
            Prospect::ProbablyReady => self.twist != Twist::UnsurePodsFail,
            Prospect::ProbablyNot => self.twist == Twist::UnsurePodsSucceed,
        }
    }
}
