//! Everything in a run that is left to chance: the timing of events and the scheduler's choices.

use crate::forecast::{dice, scenario::GroupId, scheduler::Lifecycle, workloads::Readiness};

/// Simulated milliseconds since the cordon.
pub(super) type Millis = u64;

/// From the cordon to the first eviction.
pub(super) const HEAD_START: Millis = 1_000;
/// From a pod's binding to its being Ready. Longer than any first eviction is put off.
pub(super) const STARTUP: Millis = 2_000;
/// How often kubectl asks again.
pub(super) const RETRY_INTERVAL: Millis = 5_000;

#[derive(Clone, Copy)]
pub(in crate::forecast) struct Variation {
    seed: u64,
    pub(super) choice: NodeChoice,
    pub(super) assumption: Assumption,
}

/// How the scheduler picks among the nodes that fit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NodeChoice {
    /// By its scores, and with the usual timing. The others come with any timing.
    Scored,
    /// Among those that score nearly best, since our scores are not quite the scheduler's.
    NearBest,
    Random,
    Fullest,
    Emptiest,
    /// This workload goes last, and the others take the nodes that it could use.
    Against(GroupId),
    /// This workload goes first.
    For(GroupId),
}

/// The opposite of one usual assumption, played to see which results depend on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::forecast) enum Assumption {
    None,
    UnsurePodsFail,
    UnsurePodsSucceed,
    /// Pods that were already terminating on other nodes all stay, or are all gone.
    Shutdowns(Lifecycle),
    /// Pods with an unknown controller or a scheduling gate are replaced, ahead of all others.
    UnknownOwnersFirst,
    /// Replacements are created as this alternative in their `PodVariants`, where they have one.
    Variant(usize),
    /// The admission policies that cannot be evaluated refuse their replacements.
    PoliciesRefuse,
}

/// How one of several drains in a row is played.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StepVariation {
    pub(crate) seed: u64,
    /// With any timing, and with scheduler's choices that are only nearly the best.
    pub(crate) is_unusual: bool,
    pub(crate) probing: Probing,
}

/// Which other runs of a drain are played, to see what is in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Probing {
    /// None, and the rows are explained only as far as the verdict needs.
    None,
    Assumptions,
    /// For a caller that cannot afford to play the whole series in many orders itself.
    AssumptionsAndRaces,
    /// For a series of one drain, which is then played exactly as its forecast is.
    AsForecast,
}

impl From<StepVariation> for Variation {
    fn from(step_variation: StepVariation) -> Self {
        let choice = if step_variation.is_unusual {
            NodeChoice::NearBest
        } else {
            NodeChoice::Scored
        };
        Self {
            choice,
            seed: step_variation.seed,
            assumption: Assumption::None,
        }
    }
}

impl Variation {
    pub(in crate::forecast) fn typical(seed: usize) -> Self {
        Self {
            seed: seed as u64,
            choice: NodeChoice::Scored,
            assumption: Assumption::None,
        }
    }

    /// The `number`th attempt to get another result, taking the `suspects` in turn.
    pub(in crate::forecast) fn probe(number: usize, suspects: &[GroupId]) -> Self {
        let suspect = suspects.get(number / 8 % suspects.len().max(1)).copied();
        let choice = match (number % 8, suspect) {
            (0 | 3 | 6, Some(group)) => NodeChoice::Against(group),
            (4, Some(group)) => NodeChoice::For(group),
            (1, _) => NodeChoice::Fullest,
            (2, _) => NodeChoice::Emptiest,
            _ => NodeChoice::Random,
        };
        Self {
            seed: !(number as u64),
            choice,
            assumption: Assumption::None,
        }
    }

    pub(in crate::forecast) fn with(self, assumption: Assumption) -> Self {
        Self { assumption, ..self }
    }

    pub(super) fn draw(&self, key: impl dice::Key) -> u64 {
        dice::draw(self.seed, key)
    }

    /// Within `usual`, or in half of the probes within `extreme`.
    fn delay(&self, what: u64, seed: u64, usual: (Millis, Millis), extreme: Millis) -> Millis {
        let stretched = self.choice != NodeChoice::Scored && self.draw(what).is_multiple_of(2);
        let (least, most) = if stretched { (1, extreme) } else { usual };
        least + self.draw((what, seed)) % (most - least)
    }

    /// kubectl evicts concurrently, so the order is arbitrary.
    pub(super) fn eviction_delay(&self, seed: u64, group: GroupId) -> Millis {
        let turn = match self.choice {
            NodeChoice::Scored => 0,
            NodeChoice::Against(last) if last == group => 1_400,
            NodeChoice::For(first) if first == group => 0,
            _ => 500 + self.delay(0, group as u64, (0, 1), 400),
        };
        turn + self.delay(1, seed, (0, 60), 500)
    }

    /// From when a controller misses a pod until the scheduler sees the new one.
    pub(super) fn creation_delay(&self, seed: u64) -> Millis {
        self.delay(2, seed, (10, 50), 600)
    }

    /// From a pod's deletion to its being gone.
    pub(super) fn shutdown_delay(&self, seed: u64) -> Millis {
        self.delay(3, seed, (250, 500), 30_000)
    }

    /// From a change to the scheduler's trying a waiting pod again.
    pub(super) fn backoff(&self, seed: u64) -> Millis {
        self.delay(4, seed, (1, 5), 1_000)
    }

    pub(super) fn turns_ready(&self, readiness: Readiness) -> bool {
        match readiness {
            Readiness::Ready => true,
            Readiness::ProbablyReady => self.assumption != Assumption::UnsurePodsFail,
            Readiness::ProbablyNot => self.assumption == Assumption::UnsurePodsSucceed,
        }
    }
}
