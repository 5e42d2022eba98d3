//! The durations that the cluster shows: those of its running pods, and of its past drains.

use foldhash::HashMap;

use super::times::{NodeTime, Source};
use super::timing::{self, Estimate};
use super::{ReplicaGroup, Seconds};
use crate::cluster::{Pod, Snapshot};
use crate::source::{EvictedPods, PastDrains};

/// A pod that turned Ready later than this had been Ready before, unless its probes allow as much.
const LONGEST_START_SECONDS: i64 = 1_800;
/// Times are whole seconds, so a shorter duration may be no more than a tick of the clock.
const LEAST_MEASURABLE_SECONDS: i64 = 2;
/// What scheduling, an image pull and init containers may add to the start of the containers.
const SETUP_SECONDS: i64 = 60;
/// A kubelet needs about this long to end a pod, after its grace period.
const KILL_SECONDS: i64 = 5;
const DEFAULT_GRACE_SECONDS: i64 = 30;
/// Fewer drains than this do not set the default of `--node-time`.
const CONVINCING_DRAINS: usize = 3;

pub(super) struct Observations {
    groups: HashMap<ReplicaGroup, Observed>,
    pub(super) node_time: NodeTime,
}

/// What is known of one group of replicas.
#[derive(Clone, Copy, Default)]
pub(super) struct Observed {
    /// From scheduling until Ready.
    pub(super) start: Option<Estimate>,
    /// From an eviction until the replacement is Ready.
    pub(super) replacement: Option<Estimate>,
    pub(super) stop: Option<Estimate>,
    /// The slowest of the starts and of the replacements that are not outliers.
    pub(super) slowest_start: i64,
    pub(super) slowest_replacement: i64,
}

#[derive(Default)]
struct Samples {
    since_scheduled: Vec<i64>,
    /// Of the pods whose first start is no longer to be seen.
    since_started: Vec<i64>,
    replacements: Vec<i64>,
    stops: Vec<i64>,
    /// Of drains that may have waited for this group, or for another.
    stop_limits: Vec<i64>,
    grace: Option<i64>,
}

impl Observations {
    /// `node_time` is what the user gave.
    pub(super) fn new(snapshot: &Snapshot, past: &PastDrains, node_time: Option<Seconds>) -> Self {
        let mut groups = HashMap::<ReplicaGroup, Samples>::default();
        for cohort in snapshot.cohorts() {
            let pods = &snapshot.pods()[snapshot.pods_of(cohort)];
            if let Some(first) = pods.first().filter(|pod| is_replica(pod)) {
                let samples = groups.entry(ReplicaGroup::of_pod(snapshot, first));
                samples.or_default().add_starts(pods);
            }
        }
        // A dump that was made up gives all of a pod's conditions one time.
        let mut starts = groups.values().flat_map(|it| &it.since_scheduled);
        if !starts.any(|&seconds| seconds >= LEAST_MEASURABLE_SECONDS) {
            (groups.values_mut()).for_each(|it| it.since_scheduled.clear());
        }
        for drain in past.iter() {
            add_drain(&mut groups, &drain.evicted);
        }
        let groups = groups.into_iter();
        Self {
            groups: groups.map(|(group, it)| (group, it.sum_up())).collect(),
            node_time: node_time.map_or_else(|| node_time_of(past), NodeTime::given),
        }
    }

    pub(super) fn of(&self, group: &ReplicaGroup) -> Observed {
        self.groups.get(group).copied().unwrap_or_default()
    }
}

fn is_replica(pod: &Pod) -> bool {
    pod.meta.controller().is_some() && !pod.belongs_to_node()
}

/// The drain waited for the one group whose grace period is long enough to explain its length. If
/// there are several, it only shows that none took longer.
fn add_drain(groups: &mut HashMap<ReplicaGroup, Samples>, evicted: &[EvictedPods]) {
    let mut suspects = Vec::new();
    for pods in evicted {
        let group = ReplicaGroup::of_owners(&pods.namespace, &pods.owners);
        let samples = groups.entry(group.clone()).or_default();
        let replacements = pods.replaced_in.iter().map(|&seconds| i64::from(seconds));
        (samples.replacements).extend(replacements.filter(|&it| it <= LONGEST_START_SECONDS));
        let longest = (samples.grace.unwrap_or(DEFAULT_GRACE_SECONDS)).saturating_add(KILL_SECONDS);
        let gone_within = pods.gone_within.map(i64::from).filter(|&it| it <= longest);
        suspects.extend(gone_within.map(|seconds| (group, seconds)));
    }
    let is_alone = suspects.len() == 1;
    for (group, seconds) in suspects {
        let samples = groups.entry(group).or_default();
        if is_alone {
            samples.stops.push(seconds);
        } else {
            samples.stop_limits.push(seconds);
        }
    }
}

fn node_time_of(past: &PastDrains) -> NodeTime {
    let mut samples = Vec::from_iter(past.iter().filter_map(|it| it.node_away).map(i64::from));
    // A node that was uncordoned at once was not worked on.
    samples.sort_unstable();
    let median = samples.get(samples.len().saturating_sub(1) / 2).copied();
    samples.retain(|&seconds| Some(3 * seconds) >= median);
    match Spread::of(samples).filter(|spread| spread.count >= CONVINCING_DRAINS) {
        Some(spread) => NodeTime {
            source: Source::Observed,
            seconds: Seconds {
                least: spread.low,
                most: spread.high,
            },
            drains: Some(spread.count),
        },
        None => NodeTime::ASSUMED,
    }
}

impl Samples {
    /// The pods have one spec.
    fn add_starts(&mut self, pods: &[std::sync::Arc<Pod>]) {
        let spec = &pods[0].spec;
        self.grace = self.grace.max(Some(spec.grace_seconds()));
        // No pod is Ready before its probes begin, so a shorter time is not of a start.
        let shortest = timing::probe_delay(spec) - 1;
        let longest = timing::startup_bounds(spec).most.max(LONGEST_START_SECONDS);
        let plausible = |seconds: Option<u32>| {
            let seconds = seconds.map(i64::from);
            seconds.filter(|seconds| (shortest..=longest).contains(seconds))
        };
        for pod in pods.iter().filter(|pod| pod.is_healthy()) {
            let time = pod.state.time_to_ready;
            match plausible(time.since_scheduled) {
                Some(seconds) => self.since_scheduled.push(seconds),
                None => self.since_started.extend(
                    plausible(time.since_started).filter(|&it| it >= LEAST_MEASURABLE_SECONDS),
                ),
            }
        }
    }

    fn sum_up(self) -> Observed {
        let (start, setup) = match Spread::of(self.since_scheduled) {
            Some(spread) => (Some(spread), 0),
            None => (Spread::of(self.since_started), SETUP_SECONDS),
        };
        let replacement = Spread::of(self.replacements);
        let stop_limit = Spread::of(self.stop_limits).map(|limits| Estimate {
            least: 0,
            most: limits.low,
            at_worst: limits.high,
        });
        Observed {
            start: start.map(|spread| spread.estimate() + Estimate::at_worst(setup)),
            replacement: replacement.map(Spread::estimate),
            stop: Spread::of(self.stops).map(Spread::estimate).or(stop_limit),
            slowest_start: start.map_or(0, |spread| spread.slowest),
            slowest_replacement: replacement.map_or(0, |spread| spread.slowest),
        }
    }
}

/// Some durations of one thing, without their outliers.
#[derive(Clone, Copy)]
struct Spread {
    count: usize,
    /// A tenth of them are shorter than `low`, and a tenth longer than `high`.
    low: i64,
    median: i64,
    high: i64,
    slowest: i64,
}

impl Spread {
    fn of(mut samples: Vec<i64>) -> Option<Self> {
        samples.sort_unstable();
        // Such a pod waited for something that is there by now, or was unready for a while.
        let usual = *samples.get(samples.len().checked_sub(1)? / 2)?;
        samples.retain(|&seconds| seconds <= 3 * usual + 30);
        let (count, last) = (samples.len(), samples.len() - 1);
        Some(Self {
            count,
            low: samples[count / 10],
            median: (samples[last / 2] + samples[count / 2]) / 2,
            high: samples[last - count / 10],
            slowest: samples[last],
        })
    }

    /// A roll has many starts, and they are neither all the quickest nor all the slowest. The next
    /// may be a fifth quicker than those seen, or half as slow again.
    fn estimate(self) -> Estimate {
        Estimate {
            least: (self.low + self.median) / 2 * 4 / 5,
            most: (self.median + self.high) / 2 + 1,
            at_worst: self.high * 3 / 2 + 5,
        }
    }
}
