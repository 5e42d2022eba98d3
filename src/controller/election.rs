//! Leader election on a Lease, by client-go's rules: expiry is measured on our own clock from when
//! we saw the Lease change, and every write is conditional on its `resourceVersion`.
//! `runtime/lease.rs` sends the requests.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::clock::Now;
use crate::source::watch::Version;

pub(super) const RETRY_PERIOD: Duration = Duration::from_secs(2);
const LEASE_SECONDS: i32 = 15;
/// A leader stops writing this long after its last renewal began, well before another may start.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
/// A renewal that is this late shows that the connection, or this process, has been held up.
const LATE: Duration = Duration::from_millis(500);
/// By this long after a hold-up, every watch has either resumed or been found stalled.
const LONGEST_CATCH_UP: Duration = Duration::from_secs(6);

/// This replica's time as leader.
#[derive(Clone, Copy, Debug)]
pub(super) struct Term {
    until: Instant,
    renewed: Instant,
    steady_from: Instant,
    /// When the previous leader was last known to be alive. `None` if there never was one.
    pub(super) predecessor_seen: Option<Timestamp>,
}

impl Term {
    /// It lapses by the clock, so even a process that was frozen does not write late.
    pub(super) fn holds_at(self, now: Instant) -> bool {
        now < self.until
    }

    /// False after a hold-up, while each watch delivers its backlog at its own pace. Until they
    /// all have, a node can look emptier than it is.
    pub(super) fn is_steady(self, now: Instant) -> bool {
        now < self.renewed + RETRY_PERIOD + LATE && now >= self.steady_from
    }
}

/// The Lease has an older version than it had before, so etcd was restored from a backup.
#[derive(Debug)]
pub(super) struct Restored;

pub(super) struct Candidate {
    pub(super) identity: String,
    term: Option<Term>,
    /// The Lease as last seen, and since when it has looked so.
    seen: Option<(Lease, Instant)>,
    newest_version: Version,
    last_answer: Option<Instant>,
    steady_from: Instant,
}

impl Candidate {
    pub(super) fn new(identity: String, now: Instant) -> Self {
        Self {
            identity,
            term: None,
            seen: None,
            newest_version: 0,
            last_answer: None,
            steady_from: now,
        }
    }

    pub(super) fn term(&self) -> Option<Term> {
        self.term
    }

    pub(super) fn holds(&self, lease: &Lease) -> bool {
        holder(lease) == Some(&self.identity)
    }

    /// A leader renews without reading first: a conflict tells it all that a read would.
    pub(super) fn take_own_lease(&mut self) -> Option<Lease> {
        let is_own = |(lease, _): &mut (Lease, _)| holder(lease) == Some(&self.identity);
        self.seen.take_if(is_own).map(|(lease, _)| lease)
    }

    /// Takes note of a read. Gives the Lease to claim, unless another replica holds it.
    pub(super) fn read(&mut self, lease: Lease, now: Instant) -> Result<Option<Lease>, Restored> {
        self.note_answer(&lease, now)?;
        if self.holds(&lease) {
            return Ok(Some(lease));
        }
        self.term = None;
        // A leader's replacement can start before the standby looks again. It lets the standby go
        // first, which has seen what happened meanwhile.
        let is_newcomer = self.seen.is_none() && lease.spec.is_some();
        let unchanged = self.seen.take().filter(|(old, _)| old.spec == lease.spec);
        let since = unchanged.map_or(now, |(_, since)| since);
        self.seen = Some((lease.clone(), since));
        let seconds = lease.spec.as_ref().and_then(|s| s.lease_duration_seconds);
        let duration = Duration::from_secs(seconds.unwrap_or(0).unsigned_abs().into());
        let is_free = holder(&lease).is_none() || now - since > duration;
        Ok((is_free && !is_newcomer).then_some(lease))
    }

    /// The Lease as it is to be written.
    pub(super) fn claim(&self, mut lease: Lease, now: Now) -> Lease {
        let is_renewal = self.holds(&lease);
        let spec = lease.spec.get_or_insert_default();
        if !is_renewal {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(MicroTime(now.wall));
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count + 1));
        }
        spec.lease_duration_seconds = Some(LEASE_SECONDS);
        spec.renew_time = Some(MicroTime(now.wall));
        lease
    }

    /// Takes note that the claim on `found`, begun at `started`, was stored as `written`.
    pub(super) fn claimed(
        &mut self,
        found: &Lease,
        written: Lease,
        started: Instant,
        now: Instant,
    ) -> Result<(), Restored> {
        self.note_answer(&written, now)?;
        self.seen = Some((written, started));
        let last_renewal = || Some(found.spec.as_ref()?.renew_time.as_ref()?.0);
        self.term = Some(Term {
            until: started + RENEW_DEADLINE,
            renewed: now,
            steady_from: self.steady_from,
            predecessor_seen: (self.term).map_or_else(last_renewal, |term| term.predecessor_seen),
        });
        Ok(())
    }

    fn note_answer(&mut self, lease: &Lease, now: Instant) -> Result<(), Restored> {
        let version = lease.metadata.resource_version.as_ref();
        if let Some(version) = version.and_then(|text| text.parse().ok())
            && std::mem::replace(&mut self.newest_version, version) > version
        {
            self.term = None;
            return Err(Restored);
        }
        // The longer the hold-up, the longer the watches get to catch up.
        let interval = now - self.last_answer.replace(now).unwrap_or(now);
        let delay = interval.saturating_sub(RETRY_PERIOD);
        if delay > LATE {
            self.steady_from = self.steady_from.max(now + LONGEST_CATCH_UP.min(delay * 2));
        }
        Ok(())
    }
}

fn holder(lease: &Lease) -> Option<&String> {
    let holder = lease.spec.as_ref()?.holder_identity.as_ref();
    holder.filter(|holder| !holder.is_empty())
}
