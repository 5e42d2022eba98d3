//! How long the parts of a drain take: as expected, which is reported, and at the limits, which
//! timeouts and schedules are held against.

use std::ops::{Add, AddAssign};

use serde::Serialize;

use super::observed::Observed;
use super::times::{NodeTime, Source};
use crate::cluster::{Container, PodSpec};
use crate::forecast::{Departure, LONGEST_WAIT_SECONDS, Terms};
use crate::wording::duration;

/// The quickest that a pod is taken to stop, or to turn Ready once its probes begin.
const QUICK_SECONDS: i64 = 5;
/// A start that was not observed is expected to be over in this long, after its probes' delay.
const USUAL_START_SECONDS: i64 = 30;
/// Most pods end at once when they are told to, and the drainer sees that within this long.
const USUAL_STOP_SECONDS: i64 = 2;
/// kubectl asks this often to evict a pod that was refused.
const RETRY_SECONDS: i64 = 5;
/// What may go wrong does not all go wrong, so it widens a range only to this many times its least.
const WIDEST_RATIO: i64 = 3;
/// No roll waits for a pod for longer than a year, and sums of this cannot overflow.
const LONGEST_SECONDS: i64 = 365 * 86_400;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Seconds {
    pub(crate) least: i64,
    pub(crate) most: i64,
}

impl Seconds {
    pub(crate) fn exactly(seconds: i64) -> Self {
        let seconds = seconds.clamp(0, LONGEST_SECONDS);
        Self {
            least: seconds,
            most: seconds,
        }
    }

    /// For two things that happen side by side.
    pub(super) fn max(self, other: Self) -> Self {
        Self {
            least: self.least.max(other.least),
            most: self.most.max(other.most),
        }
    }

    pub(super) fn at_most(self, limit: i64) -> Self {
        Self {
            least: self.least.min(limit),
            most: self.most.min(limit),
        }
    }

    fn times(self, factor: usize) -> Self {
        Self {
            least: self.least * factor as i64,
            most: self.most * factor as i64,
        }
    }
}

impl Add for Seconds {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            least: self.least + other.least,
            most: self.most + other.most,
        }
    }
}

impl AddAssign for Seconds {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// `4 min to 1 h 5 min`. Past two minutes, seconds would claim too much.
impl std::fmt::Display for Seconds {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let rounded = |seconds: i64, up| match seconds {
            ..120 => duration(seconds),
            _ => duration((seconds + up) / 60 * 60),
        };
        match (rounded(self.least, 0), rounded(self.most, 59)) {
            (least, most) if least == most => f.write_str(&least),
            (least, most) => write!(f, "{least} to {most}"),
        }
    }
}

/// A duration as it is expected.
#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    pub(super) least: i64,
    pub(super) most: i64,
    /// If starts are slower than those observed, and pods use their grace periods.
    pub(super) at_worst: i64,
}

impl Estimate {
    /// A time that is spent only at worst.
    pub(super) fn at_worst(seconds: i64) -> Self {
        Self {
            at_worst: seconds,
            ..Self::default()
        }
    }

    fn zip(self, other: Self, combine: impl Fn(i64, i64) -> i64) -> Self {
        Self {
            least: combine(self.least, other.least),
            most: combine(self.most, other.most),
            at_worst: combine(self.at_worst, other.at_worst),
        }
    }

    fn map(self, change: impl Fn(i64) -> i64) -> Self {
        self.zip(self, |seconds, _| change(seconds))
    }

    /// For two things that happen side by side.
    pub(super) fn max(self, other: Self) -> Self {
        self.zip(other, i64::max)
    }

    pub(super) fn at_most(self, limit: i64) -> Self {
        self.map(|seconds| seconds.min(limit))
    }

    pub(super) fn since(self, earlier: Self) -> Self {
        self.zip(earlier, |own, earlier| (own - earlier).max(0))
    }

    /// The range that is reported. `leeway` is how much of its width is the nodes' own work.
    pub(super) fn range(self, leeway: i64) -> Seconds {
        let widest = (WIDEST_RATIO * self.least + leeway).min(self.at_worst);
        Seconds {
            least: self.least,
            most: self.most.max(self.least).max(widest),
        }
    }
}

impl From<Seconds> for Estimate {
    fn from(Seconds { least, most }: Seconds) -> Self {
        Self {
            least,
            most,
            at_worst: most,
        }
    }
}

impl Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, i64::add)
    }
}

impl AddAssign for Estimate {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl NodeTime {
    /// To patch and reboot a node, or to bring a new one up.
    pub(super) const ASSUMED: Self = Self {
        source: Source::Assumed,
        seconds: Seconds {
            least: 120,
            most: 600,
        },
        drains: None,
    };

    pub(super) fn given(seconds: Seconds) -> Self {
        Self {
            source: Source::Given,
            seconds,
            drains: None,
        }
    }

    /// What was observed may widen the assumed limits, and never narrows them.
    pub(super) fn bounds(&self) -> Seconds {
        let assumed = Self::ASSUMED.seconds;
        match self.source {
            Source::Given => self.seconds,
            Source::Observed | Source::Assumed => Seconds {
                least: self.seconds.least.min(assumed.least),
                most: self.seconds.most.max(assumed.most),
            },
        }
    }
}

/// The expected times of one evicted pod.
#[derive(Clone, Copy)]
pub(super) struct Move {
    /// Until its budget lets it go.
    pub(super) wait: Estimate,
    pub(super) stop: Estimate,
    /// From its eviction until its replacement is Ready.
    pub(super) replacement: Estimate,
}

impl Move {
    pub(super) fn of(departure: &Departure, terms: Terms, observed: Observed) -> Self {
        let spec = &departure.pod.spec;
        let stop = stop(spec, observed).at_most(grace(spec, terms));
        let start = start(spec, observed);
        let replacement = match observed.replacement {
            _ if departure.is_lost => Estimate::default(),
            // The running pods may be of a newer and slower version than the records are.
            Some(recorded) => recorded.max(observed.start.unwrap_or_default()),
            None if departure.is_awaited => stop + start,
            None => start,
        };
        // The budget opens a moment after the replacement is Ready, and the next retry finds that.
        let next_retry = |seconds| (seconds / RETRY_SECONDS + 1) * RETRY_SECONDS;
        let round = Estimate {
            least: replacement.least.max(RETRY_SECONDS),
            ..replacement.map(next_retry)
        };
        Self {
            wait: round.map(|seconds| seconds * rounds_before(departure) as i64),
            stop,
            replacement,
        }
    }
}

/// The limits of one evicted pod's times. What was observed may raise the most, and nothing else.
pub(super) struct MoveBounds {
    /// Until its budget lets it go.
    pub(super) wait: Seconds,
    pub(super) shutdown: Seconds,
    /// Until its replacement is Ready.
    pub(super) startup: Seconds,
}

impl MoveBounds {
    pub(super) fn of(departure: &Departure, terms: Terms, observed: Observed) -> Self {
        let spec = &departure.pod.spec;
        let most = grace(spec, terms);
        let shutdown = Seconds {
            least: most.min(QUICK_SECONDS),
            most,
        };
        let awaited = if departure.is_awaited {
            shutdown
        } else {
            Seconds::default()
        };
        let mut startup = Seconds::default();
        if !departure.is_lost {
            let with_margin = |seconds: i64| seconds + seconds / 4;
            startup = startup_bounds(spec);
            startup.most = (startup.most)
                .max(with_margin(observed.slowest_start))
                .max(with_margin(observed.slowest_replacement) - awaited.most);
        }
        Self {
            wait: (awaited + startup).times(rounds_before(departure)),
            shutdown,
            startup,
        }
    }
}

fn rounds_before(departure: &Departure) -> usize {
    departure.turn.as_ref().map_or(0, |&(_, turn)| turn)
}

fn grace(spec: &PodSpec, terms: Terms) -> i64 {
    let cap = terms.max_grace_seconds.map_or(LONGEST_SECONDS, i64::from);
    spec.grace_seconds().min(cap)
}

/// Its grace period aside. A long one is seldom used up, whereas a preStop sleep always is.
fn stop(spec: &PodSpec, observed: Observed) -> Estimate {
    let sleeps = (spec.all_containers()).map(|it| it.lifecycle.pre_stop.sleep.seconds);
    let sleep = Estimate::from(Seconds::exactly(sleeps.max().unwrap_or(0).into()));
    let after_sleep = Estimate {
        least: 1,
        most: USUAL_STOP_SECONDS,
        at_worst: LONGEST_WAIT_SECONDS,
    };
    (observed.stop).map_or(sleep + after_sleep, |stop| stop.max(sleep))
}

/// From scheduling until Ready.
pub(super) fn start(spec: &PodSpec, observed: Observed) -> Estimate {
    let known = observed.start.or(observed.replacement);
    known.unwrap_or_else(|| {
        let bounds = startup_bounds(spec);
        Estimate {
            least: bounds.least,
            most: probe_delay(spec) + USUAL_START_SECONDS,
            at_worst: bounds.most,
        }
    })
}

fn own_probe_delay(container: &Container) -> i64 {
    let probes = (container.readiness_probe.iter()).chain(&container.startup_probe);
    let delays = probes.map(|probe| i64::from(probe.initial_delay_seconds));
    delays.max().unwrap_or(0).min(LONGEST_SECONDS)
}

pub(super) fn probe_delay(spec: &PodSpec) -> i64 {
    let delays = spec.containers.iter().map(own_probe_delay);
    delays.max().unwrap_or(0)
}

/// What its spec alone says of how long it takes to turn Ready.
pub(super) fn startup_bounds(spec: &PodSpec) -> Seconds {
    let of = |container: &Container| {
        // The kubelet restarts a container that takes longer than its startup probe allows.
        let allowed = container.startup_probe.as_ref().map_or(0, |probe| {
            let or_default = |own: u32, default| if own == 0 { default } else { i64::from(own) };
            or_default(probe.period_seconds, 10)
                .saturating_mul(or_default(probe.failure_threshold, 3))
        });
        let rest = Seconds {
            least: QUICK_SECONDS,
            most: allowed.clamp(LONGEST_WAIT_SECONDS, LONGEST_SECONDS),
        };
        Seconds::exactly(own_probe_delay(container)) + rest
    };
    (spec.containers.iter().map(of)).fold(Seconds::default(), Seconds::max)
}

pub(super) fn assumption(node_time: &NodeTime) -> String {
    format!(
        "A node's own work takes {} (--node-time). Pods start and stop as they were observed to. \
         Otherwise a pod is Ready {} to {} after its probes' delay, and few pods use up their grace \
         period. A step waits for the last one's replacements.",
        node_time.seconds,
        duration(QUICK_SECONDS),
        duration(USUAL_START_SECONDS),
    )
}
