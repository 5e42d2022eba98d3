//! What a record remembers after a drain has moved on: when it began to evict, when it was done,
//! and each time that it was stuck.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::api::{Drain, Outage, Phase, Stall};

/// A stall or an outage.
pub(super) trait Period: Clone {
    /// How many a record keeps.
    const LIMIT: usize;

    fn bounds(&self) -> (&Time, Option<&Time>);

    fn has_subject_of(&self, other: &Self) -> bool;

    /// One that has not ended counts as the longest.
    fn length(&self) -> SignedDuration {
        let (since, until) = self.bounds();
        until.map_or(SignedDuration::MAX, |until| until.0.duration_since(since.0))
    }

    /// Whether two replicas, whose times differ a little, may have seen the same one.
    fn overlaps(&self, other: &Self) -> bool {
        let starts_by_end = |a: &Self, b: &Self| {
            (b.bounds().1).is_none_or(|end| a.bounds().0.0.as_second() <= end.0.as_second() + 1)
        };
        self.has_subject_of(other) && starts_by_end(self, other) && starts_by_end(other, self)
    }
}

impl Period for Stall {
    const LIMIT: usize = Drain::MAX_STALLS;

    fn bounds(&self) -> (&Time, Option<&Time>) {
        (&self.since, self.until.as_ref())
    }

    fn has_subject_of(&self, other: &Self) -> bool {
        (&self.pod, self.reason) == (&other.pod, other.reason)
    }
}

impl Period for Outage {
    const LIMIT: usize = Drain::MAX_OUTAGES;

    fn bounds(&self) -> (&Time, Option<&Time>) {
        (&self.since, self.until.as_ref())
    }

    fn has_subject_of(&self, other: &Self) -> bool {
        (&self.namespace, &self.workload) == (&other.namespace, &other.workload)
    }
}

/// Adds one in its place by time. Past the limit the shortest goes, and the latest among equals.
pub(super) fn add<P: Period>(periods: &mut Vec<P>, new: P) {
    let place = periods.partition_point(|old| old.bounds().0 <= new.bounds().0);
    periods.insert(place, new);
    let shortest = (0..periods.len())
        .rev()
        .min_by_key(|&i| periods[i].length());
    if let Some(index) = shortest.filter(|_| periods.len() > P::LIMIT) {
        periods.remove(index);
    }
}

pub(super) fn note_phase(drain: &mut Drain, phase: Phase, first: Option<Time>, now: Timestamp) {
    drain.first_eviction_at = drain.first_eviction_at.take().or(first);
    if phase == Phase::Drained && drain.first_eviction_at.is_some() {
        drain.drained_at.get_or_insert(Time(now));
    }
}

/// `current` is what the drain is stuck on now, if anything.
pub(super) fn note_stall(drain: &mut Drain, current: Option<&Stall>, now: Timestamp) {
    let mut continues = false;
    for stall in drain.stalls.iter_mut().filter(|each| each.until.is_none()) {
        match current.is_some_and(|current| current.has_subject_of(stall)) {
            true => continues = true,
            false => stall.until = Some(Time(now)),
        }
    }
    if let Some(mut stall) = current.filter(|_| !continues).cloned() {
        let ends = drain.stalls.iter().filter_map(|each| each.until.clone());
        stall.since = ends.fold(stall.since, Ord::max);
        add(&mut drain.stalls, stall);
    }
}

/// What was stored stands, and this replica adds what it alone has seen.
pub(super) fn merge(own: &mut Drain, stored: &Drain) {
    own.first_eviction_at = (stored.first_eviction_at.clone()).or(own.first_eviction_at.take());
    own.drained_at = stored.drained_at.clone().or(own.drained_at.take());
    merge_periods(&mut own.stalls, &stored.stalls);
    merge_periods(&mut own.outages, &stored.outages);
}

fn merge_periods<P: Period>(own: &mut Vec<P>, stored: &[P]) {
    for seen in std::mem::replace(own, stored.to_vec()) {
        match own.iter_mut().find(|known| known.overlaps(&seen)) {
            Some(known) if known.bounds().1.is_none() && seen.bounds().1.is_some() => *known = seen,
            Some(_) => {}
            None => add(own, seen),
        }
    }
}
