//! How long a drain takes. The cluster holds no such times, only bounds on them.

use std::ops::{Add, AddAssign};

use serde::Serialize;

use crate::cluster::{Container, PodSpec};
use crate::forecast::{Departure, LONGEST_WAIT_SECONDS, Terms};
use crate::wording::duration;

/// The quickest that a pod is taken to stop, or to turn Ready once its probes begin.
const QUICK_SECONDS: i64 = 5;
/// No roll waits for a pod for longer than a year, and sums of this cannot overflow.
const LONGEST_SECONDS: i64 = 365 * 86_400;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Seconds {
    pub(crate) least: i64,
    pub(crate) most: i64,
}

impl Seconds {
    /// To patch and reboot a node, or to bring a new one up.
    pub(crate) const NODE_WORK: Self = Self {
        least: 120,
        most: 600,
    };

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

    /// What is left until that many seconds have passed.
    pub(super) fn until(self, seconds: i64) -> Self {
        Self {
            least: (seconds - self.least).max(0),
            most: (seconds - self.most).max(0),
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

/// The times of one evicted pod.
pub(super) struct Move {
    /// Until its budget lets it go.
    pub(super) wait: Seconds,
    pub(super) shutdown: Seconds,
    /// Until its replacement is Ready.
    pub(super) startup: Seconds,
}

impl Move {
    pub(super) fn of(departure: &Departure, terms: Terms) -> Self {
        let spec = &departure.pod.spec;
        let cap = terms.max_grace_seconds.map_or(LONGEST_SECONDS, i64::from);
        let most = spec.grace_seconds().min(cap);
        let shutdown = Seconds {
            least: most.min(QUICK_SECONDS),
            most,
        };
        let startup = if departure.is_lost {
            Seconds::default()
        } else {
            startup(spec)
        };
        let round = if departure.is_awaited {
            shutdown + startup
        } else {
            startup
        };
        Self {
            wait: round.times(departure.turn.as_ref().map_or(0, |&(_, turn)| turn)),
            shutdown,
            startup,
        }
    }
}

fn startup(spec: &PodSpec) -> Seconds {
    let of = |container: &Container| {
        let probes = container
            .readiness_probe
            .iter()
            .chain(&container.startup_probe);
        let delay = probes.map(|probe| probe.initial_delay_seconds).max();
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
        Seconds::exactly(delay.unwrap_or(0).into()) + rest
    };
    (spec.containers.iter().map(of)).fold(Seconds::default(), Seconds::max)
}

pub(super) fn assumption(node_work: Seconds) -> String {
    format!(
        "A node's own work takes {node_work} (--node-time). A pod stops in {} to its whole grace \
         period, and is Ready {} to {} after its probes' delay. A step waits for the last one's \
         replacements.",
        duration(QUICK_SECONDS),
        duration(QUICK_SECONDS),
        duration(LONGEST_WAIT_SECONDS),
    )
}
