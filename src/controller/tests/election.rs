//! The rules of the Lease.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;

use crate::controller::clock::Now;
use crate::controller::election::Candidate;

struct Times(Instant);

impl Times {
    fn at(&self, seconds: u64) -> Instant {
        self.0 + Duration::from_secs(seconds)
    }

    /// Has the candidate claim `found`, and gives the Lease as stored at that version.
    fn claim(&self, candidate: &mut Candidate, found: Lease, seconds: u64, version: u64) -> Lease {
        let wall = Timestamp::from_second(seconds as i64).unwrap();
        let instant = self.at(seconds);
        let mut written = candidate.claim(found.clone(), Now { wall, instant });
        written.metadata.resource_version = Some(version.to_string());
        (candidate.claimed(&found, written.clone(), instant, instant)).unwrap();
        written
    }
}

fn start() -> (Times, [Candidate; 2]) {
    let now = Instant::now();
    let candidates = ["a", "b"].map(|name| Candidate::new(name.to_owned(), now));
    (Times(now), candidates)
}

#[test]
fn a_leader_stops_writing_before_a_standby_may_take_over() {
    let (times, [mut leader, mut standby]) = start();
    let lease = times.claim(&mut leader, Lease::default(), 0, 1);
    let term = leader.term().unwrap();
    assert_eq!([9, 10].map(|s| term.holds_at(times.at(s))), [true, false]);

    let is_free = [0, 15, 16].map(|s| standby.read(lease.clone(), times.at(s)).unwrap().is_some());
    assert_eq!(is_free, [false, false, true]);
    times.claim(&mut standby, lease, 16, 2);
    assert_eq!(
        standby.term().unwrap().predecessor_seen,
        Some(Timestamp::UNIX_EPOCH)
    );
}

#[test]
fn a_released_lease_goes_to_the_standby_before_a_replica_that_has_just_started() {
    let (times, [mut leader, mut standby]) = start();
    let mut lease = times.claim(&mut leader, Lease::default(), 0, 1);
    standby.read(lease.clone(), times.at(0)).unwrap();
    lease.spec.as_mut().unwrap().holder_identity = None;

    let mut newcomer = Candidate::new("c".to_owned(), times.at(1));
    let is_free = |candidate: &mut Candidate, seconds| {
        let found = candidate.read(lease.clone(), times.at(seconds));
        found.unwrap().is_some()
    };
    assert!(!is_free(&mut newcomer, 1));
    assert!(is_free(&mut standby, 2));
    assert!(is_free(&mut newcomer, 3));
}

#[test]
fn a_late_renewal_gives_the_watches_time_to_catch_up() {
    let (times, [mut leader, _]) = start();
    let mut lease = Lease::default();
    let is_steady = [0, 2, 7, 9, 11, 13].map(|seconds| {
        lease = times.claim(&mut leader, lease.clone(), seconds, seconds);
        leader.term().unwrap().is_steady(times.at(seconds))
    });
    assert_eq!(is_steady, [true, true, false, false, false, true]);
}

#[test]
fn a_lease_with_an_older_version_shows_that_etcd_was_restored() {
    let (times, [mut leader, mut standby]) = start();
    let backup = times.claim(&mut leader, Lease::default(), 0, 298);
    let latest = times.claim(&mut leader, backup.clone(), 2, 1834);
    standby.read(latest, times.at(2)).unwrap();
    for candidate in [&mut leader, &mut standby] {
        assert!(candidate.read(backup.clone(), times.at(4)).is_err());
        assert!(candidate.term().is_none());
    }
}
