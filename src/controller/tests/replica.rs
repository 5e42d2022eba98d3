//! A reconciler with a clock that the test moves. Its writes succeed at once, and are kept for the
//! test to read; `tests/e2e` checks them against a real API server.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use serde::Deserialize;

use super::*;
use crate::api::{DrainNotice, DrainNoticeSpec};
use crate::assess::Accepted;
use crate::controller::cache::{Decoded, RECORD_LABEL, StoredReport};
use crate::controller::clock::Now;
use crate::controller::election::{Candidate, Term};
use crate::controller::metrics::Metrics;
use crate::controller::notice::StoredNotice;
use crate::controller::publish::{Done, OwnerSecret, Retention, Target, Write};
use crate::controller::reconciler::{Effect, Input, Reconciler, Settings};
use crate::forecast::{DrainSigns, Rules};
use crate::source::watch::Meta;

static RULES: LazyLock<Arc<Rules>> = LazyLock::new(Arc::default);
/// Long enough for a routine write.
const SETTLING: Duration = Duration::from_millis(1300);

pub(super) struct Replica {
    pub(super) reconciler: Reconciler,
    pub(super) metrics: Arc<Metrics>,
    pub(super) now: Now,
    pub(super) is_leader: bool,
    pub(super) reports: BTreeMap<String, Value>,
    /// Every status that was written, with its report's name.
    pub(super) written: Vec<(String, DrainReportStatus)>,
    /// The reason of each Event.
    pub(super) events: Vec<&'static str>,
    /// The kind and the UID of what each Event regards.
    pub(super) event_subjects: Vec<(String, String)>,
    /// Every notice that was written.
    pub(super) notices: Vec<DrainNoticeSpec>,
    /// Each Secret's owners, by name.
    pub(super) secrets: BTreeMap<String, BTreeSet<String>>,
    /// While it is `Some`, background work is done but its results wait here.
    pub(super) delayed: Option<Vec<Input>>,
    report_version: u64,
}

/// A leader that has listed nodes `a` and `b`, two pods of a ReplicaSet, one on each, and `pods`.
pub(super) fn start(pods: &[Value]) -> (Replica, Etcd) {
    let pods = Vec::from_iter(pods.iter().map(|pod| (Kind::Pod, pod.clone())));
    start_with(&pods)
}

/// Shows a replica that has just started the cordon of node `a`.
pub(super) fn cordoned((mut replica, mut etcd): (Replica, Etcd)) -> (Replica, Etcd) {
    replica.see(etcd.cordon("a"));
    (replica, etcd)
}

/// Like `start`, with objects of any kind.
pub(super) fn start_with(objects: &[(Kind, Value)]) -> (Replica, Etcd) {
    list(Replica::new(""), objects, &[])
}

/// Like `start`, with some kinds forbidden.
pub(super) fn start_without(forbidden: &[Kind]) -> (Replica, Etcd) {
    list(Replica::new(""), &[], forbidden)
}

/// Like `start_with`, with the text of an accept file.
pub(super) fn start_accepting(objects: &[(Kind, Value)], accept: &str) -> (Replica, Etcd) {
    list(Replica::new(accept), objects, &[])
}

fn list(mut replica: Replica, objects: &[(Kind, Value)], forbidden: &[Kind]) -> (Replica, Etcd) {
    let mut etcd = Etcd(100);
    let usual = [
        (Kind::Node, node("a", false)),
        (Kind::Node, node("b", false)),
        (Kind::ReplicaSet, replica_set(2)),
        (Kind::Pod, web(1, "a")),
        (Kind::Pod, web(2, "b")),
    ];
    for &kind in Kind::ALL {
        if forbidden.contains(&kind) {
            replica.signal(kind, Event::Failed(Fault::Forbidden));
            continue;
        }
        replica.signal(kind, Event::Listing { since: 0 });
        let all = usual.iter().chain(objects);
        for (_, object) in all.filter(|(each, _)| *each == kind) {
            replica.receive(etcd.put(kind, object.clone()));
        }
        replica.signal(kind, Event::Listed(etcd.0));
    }
    replica.input(Input::Report(Event::Listed(0)));
    (replica, etcd)
}

/// Delivers each kind's changes in order, and the kinds at random paces.
pub(super) fn interleave(replica: &mut Replica, mut changes: Vec<Change>, seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let rarity = rng.u8(1..8);
    while let Some(kind) = rng.choice(&changes).map(|change| change.kind) {
        let next = changes.iter().position(|change| change.kind == kind);
        replica.receive(changes.remove(next.unwrap()));
        if rng.u8(..rarity) == 0 {
            replica.run_for(Duration::from_millis(100));
        }
    }
}

impl Replica {
    fn new(accept: &str) -> Self {
        let now = Now {
            wall: "2026-06-01T12:00:00Z".parse().unwrap(),
            instant: Instant::now(),
        };
        let (age, count) = (SignedDuration::from_hours(168), 200);
        let settings = Settings {
            rules: RULES.clone(),
            accepted: Arc::new(Accepted::parse(accept).unwrap()),
            lease: LeaseReference {
                namespace: "drainsight".to_owned(),
                name: "drainsight".to_owned(),
            },
            signs: DrainSigns::default(),
            retention: Retention { age, count },
            rescue: true,
        };
        let metrics = Arc::new(Metrics::new(now.wall));
        Self {
            reconciler: Reconciler::new(settings, metrics.clone(), now.instant),
            metrics,
            now,
            is_leader: true,
            reports: BTreeMap::new(),
            written: Vec::new(),
            events: Vec::new(),
            event_subjects: Vec::new(),
            notices: Vec::new(),
            secrets: BTreeMap::new(),
            delayed: None,
            report_version: 0,
        }
    }

    pub(super) fn input(&mut self, input: Input) {
        self.reconciler.receive(input, self.now);
    }

    /// An event that is about the watch itself.
    pub(super) fn signal(&mut self, kind: Kind, event: Event<()>) {
        self.input(Input::Object(kind, event.map(|()| unreachable!())));
    }

    /// Takes a change in, with no step.
    pub(super) fn receive(&mut self, change: Change) {
        let (kind, mut object) = (change.kind, change.object);
        (object["apiVersion"], object["kind"]) = (kind.api_version().into(), kind.name().into());
        let decoded = Decoded::from_json(kind, object.to_string().as_bytes(), true);
        let event = if change.is_deletion {
            Event::Deleted(identity(&object), decoded)
        } else {
            Event::Put(identity(&object), decoded)
        };
        self.input(Input::Object(kind, event));
    }

    /// Takes a change in, and gives the record of node `a` once it is written.
    pub(super) fn see(&mut self, change: Change) -> DrainReportStatus {
        self.receive(change);
        self.after(0)
    }

    /// The record of node `a`, after that much time.
    pub(super) fn after(&mut self, seconds: u64) -> DrainReportStatus {
        self.run_for(Duration::from_secs(seconds) + SETTLING);
        self.status("a")
    }

    /// The default if there is no such report.
    pub(super) fn status(&self, name: &str) -> DrainReportStatus {
        let report = self.reports.get(name).unwrap_or_default();
        let status = Option::deserialize(&report["status"]).unwrap();
        status.unwrap_or_default()
    }

    /// The stored records, the earliest first.
    pub(super) fn records(&mut self) -> Vec<DrainReportStatus> {
        self.after(1);
        let mut records = Vec::from_iter(self.reports.keys().map(|name| self.status(name)));
        records.retain(|status| status.drain.is_some());
        records.sort_by_key(|status| status.drain.as_ref().unwrap().version());
        records
    }

    pub(super) fn verdicts(&mut self) -> Vec<Verdict> {
        self.records().iter().map(|each| each.verdict).collect()
    }

    /// Moves the clock, with no step.
    pub(super) fn skip(&mut self, duration: Duration) {
        self.now.instant += duration;
        self.now.wall += duration;
    }

    pub(super) fn in_seconds(&self, seconds: i64) -> Timestamp {
        self.now.wall + SignedDuration::from_secs(seconds)
    }

    /// Steps whenever the real loop would.
    pub(super) fn run_for(&mut self, duration: Duration) {
        let end = self.now.instant + duration;
        while self.now.instant < end {
            let (now, mut steps) = (self.now, 0..1000);
            while self.step(self.term(), || now)
                || self.reconciler.next_wake(now.instant) <= now.instant
            {
                assert!(steps.next().is_some(), "the loop spins");
            }
            self.skip(self.reconciler.next_wake(now.instant).min(end) - now.instant);
        }
    }

    /// One step, in the middle of which the process stands still.
    pub(super) fn step_with_pause(&mut self, pause: Duration) {
        let (before, term) = (self.now, self.term());
        self.skip(pause);
        // The clock jumps once the step has begun, with its first two readings.
        let (after, readings) = (self.now, RefCell::new([before; 2].into_iter()));
        self.step(term, || readings.borrow_mut().next().unwrap_or(after));
    }

    /// Returns whether it had any effect.
    fn step(&mut self, term: Option<Term>, clock: impl Fn() -> Now) -> bool {
        let effects = self.reconciler.step(term, clock);
        let has_effects = !effects.is_empty();
        for effect in effects {
            match effect {
                Effect::Write(target, write) => {
                    let done = self.write(&target, *write);
                    self.input(Input::Written(target, Box::new(Ok(done))));
                }
                Effect::Event(event) => {
                    self.events.push(event.reason);
                    let subject = event.regarding.kind.zip(event.regarding.uid);
                    self.event_subjects.push(subject.unwrap());
                }
                Effect::Background(work) => match &mut self.delayed {
                    Some(delayed) => delayed.push(work()),
                    None => self.input(work()),
                },
            }
        }
        has_effects
    }

    /// Just renewed, after a leader that was alive until now.
    fn term(&self) -> Option<Term> {
        let mut candidate = Candidate::new("test".to_owned(), self.now.instant);
        let lease = candidate.claim(Lease::default(), self.now);
        (candidate.claimed(&lease, lease.clone(), self.now.instant, self.now.instant)).unwrap();
        candidate.term().filter(|_| self.is_leader)
    }

    fn write(&mut self, target: &Target, write: Write) -> Done {
        let name = target.name();
        match write {
            Write::Status { status, .. } => {
                self.written.push((name.to_owned(), (*status).clone()));
                let stored = self.store(name, &status);
                Done::Status { stored, status }
            }
            Write::Archive { to, .. } => {
                let stored = self.store(&to, &self.status(name));
                Done::Archived { to, stored }
            }
            Write::Expire(_) => self.reports.remove(name).map(|_| Done::Expired).unwrap(),
            Write::OwnerSecret { report, report_uid } => {
                self.secrets.insert(name.to_owned(), [report].into());
                let uid = name.to_owned();
                Done::OwnerSecret(OwnerSecret { report_uid, uid })
            }
            Write::RescueSecret { pod, owners, .. } => {
                let owners = owners.into_iter().map(|owner| owner.name);
                self.secrets.insert(name.to_owned(), owners.collect());
                Done::RescueSecret(pod)
            }
            Write::DeleteSecret => {
                self.secrets.remove(name);
                Done::SecretDeleted
            }
            Write::Notice { spec, .. } => {
                self.report_version += 1;
                self.notices.push(spec.clone());
                let mut notice = DrainNotice::new(name, spec);
                notice.metadata.resource_version = Some(self.report_version.to_string());
                Done::Notice(StoredNotice::of(notice))
            }
        }
    }

    fn store(&mut self, name: &str, status: &DrainReportStatus) -> StoredReport {
        self.report_version += 1;
        let version = self.report_version;
        let report = self.reports.entry(name.to_owned()).or_insert_with(|| {
            let (uid, labels) = (format!("{name} {version}"), json!({RECORD_LABEL: "true"}));
            json!({"metadata": {"name": name, "uid": uid, "labels": labels}})
        });
        report["metadata"]["resourceVersion"] = version.to_string().into();
        report["status"] = json!(status);
        StoredReport::of_own_write(report.to_string().as_bytes()).unwrap()
    }

    /// Shows it a report that somebody else has written.
    pub(super) fn receive_report(&mut self, mut report: Value) {
        self.report_version += 1;
        report["metadata"]["resourceVersion"] = self.report_version.to_string().into();
        let name = report["metadata"]["name"].as_str().unwrap().to_owned();
        let stored = StoredReport::from_json(report.to_string().as_bytes());
        let event = Event::Put(identity(&report), stored.map(Box::new));
        self.input(Input::Report(event));
        self.reports.insert(name, report);
    }

    pub(super) fn receive_record(&mut self, leader: &Self) {
        self.receive_report(leader.reports["a"].clone());
    }

    pub(super) fn create_preview(&mut self, name: &str, nodes: &[&str]) {
        let metadata = json!({"name": name, "uid": name});
        self.receive_report(json!({"metadata": metadata, "spec": {"nodeNames": nodes}}));
    }

    pub(super) fn delete_report(&mut self, name: &str) {
        let report = self.reports.remove(name).unwrap();
        self.input(Input::Report(Event::Deleted(identity(&report), None)));
    }
}

fn identity(object: &Value) -> Meta {
    serde_json::from_value(object["metadata"].clone()).unwrap()
}
