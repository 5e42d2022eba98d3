//! Saves bare pods' manifests in Secrets, and sees that none outlives its record.
//!
//! ```text
//! DrainReport ──owns──> drain-<node UID>-<version> ──owns──> rescue-<pod UID>
//! ```
//!
//! So the garbage collector removes them, even while no operator runs. The empty Secret in between
//! is there because a record moves to a new report when its node is drained again. The operator may
//! not read Secrets, so it could not give those that hold manifests a new owner.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use super::naming;
use super::queue::{Priority, Wanted};
use super::write::{OwnerSecret, RescuedPod, Target, Write};
use crate::api::{Drain, PodReport};
use crate::controller::cache::{ReportCache, StoredReport};
use crate::controller::drain::{Record, RecordId, Tracker};
use crate::manifest::rescue::secret_name;

/// When an open record's report is deleted, the garbage collector gets this long to remove its
/// Secrets. Saving them again any sooner would race with it.
const COLLECTION_TIME: Duration = Duration::from_secs(5);

/// What this replica has written during its present term.
#[derive(Default)]
pub(super) struct Rescue {
    /// By name.
    owners: BTreeMap<String, OwnerSecret>,
    /// By record and pod UID.
    saved: BTreeMap<(RecordId, String), Arc<[u8]>>,
    /// Secrets whose row has gone.
    unwanted: BTreeSet<String>,
    paused_until: BTreeMap<RecordId, Instant>,
}

fn owner_name(drain: &Drain) -> String {
    format!("drain-{}-{}", drain.node_uid, drain.node_resource_version)
}

impl Rescue {
    pub(super) fn has_unsaved(&self, record: &Record) -> bool {
        self.unsaved(record).next().is_some()
    }

    fn unsaved<'a>(
        &self,
        record: &'a Record,
    ) -> impl Iterator<Item = (&'a PodReport, &'a Arc<[u8]>)> {
        (record.manifests()).filter(|(pod, manifest)| {
            self.saved.get(&(record.id, pod.uid.clone())) != Some(manifest)
        })
    }

    pub(super) fn wanted<'a>(
        &mut self,
        tracker: &'a Tracker,
        reports: &'a ReportCache,
        now: Instant,
    ) -> Vec<Wanted<'a>> {
        self.forget_what_has_gone(tracker, reports, now);
        let mut wanted = Vec::new();
        for (name, stored) in reports.iter() {
            let Some(drain) = stored.drain() else {
                continue;
            };
            let record = tracker.record_in(stored);
            let is_paused = record.is_some_and(|each| self.paused_until.contains_key(&each.id));
            let unsaved = record.filter(|record| self.has_unsaved(record));
            let omits_pods = stored.status.as_ref().is_some_and(|it| it.omits_pods);
            let may_have_secrets =
                unsaved.is_some() || omits_pods || !stored.rescue_secrets().is_empty();
            if !may_have_secrets || is_paused || naming::is_superseded(name, drain, reports) {
                continue;
            }
            if self.owner_of(stored).is_none() {
                let priority = unsaved.map_or(Priority::Routine, |_| Priority::High);
                let write = || Write::OwnerSecret {
                    report: name.clone(),
                    report_uid: stored.uid.clone(),
                };
                let target = Target::Secret(owner_name(drain));
                wanted.push(Wanted::new(target, priority, write));
            } else if let Some(record) = unsaved {
                for (pod, manifest) in self.unsaved(record) {
                    wanted.extend(self.save(record, pod, manifest, reports));
                }
            }
        }
        for secret in self.unwanted.iter().filter(|it| !is_named(it, reports)) {
            let (target, write) = (Target::Secret(secret.clone()), || Write::DeleteSecret);
            wanted.push(Wanted::new(target, Priority::Routine, write));
        }
        wanted
    }

    /// A pod that outlives one drain has one Secret, which each of its records owns. `None` until
    /// all of those owners are known.
    fn save<'a>(
        &self,
        record: &'a Record,
        pod: &'a PodReport,
        manifest: &'a Arc<[u8]>,
        reports: &ReportCache,
    ) -> Option<Wanted<'a>> {
        let secret = secret_name(&pod.uid);
        let has_pod = |(name, stored): &(&String, &StoredReport)| {
            (stored.is_record_of(&record.drain) || stored.rescue_secrets().contains(&secret))
                && (stored.drain())
                    .is_some_and(|drain| !naming::is_superseded(name, drain, reports))
        };
        let holders = reports.iter().filter(has_pod);
        let owners = holders.map(|(_, stored)| self.owner_of(stored));
        let owners = owners.collect::<Option<_>>()?;
        let write = || Write::RescueSecret {
            pod: RescuedPod {
                record: record.id,
                uid: pod.uid.clone(),
                manifest: manifest.clone(),
            },
            node: pod.node.clone(),
            owners,
        };
        Some(Wanted::new(Target::Secret(secret), Priority::High, write))
    }

    /// A reference to the Secret that owns a report's rescue Secrets, once that report owns it.
    fn owner_of(&self, stored: &StoredReport) -> Option<OwnerReference> {
        let name = owner_name(stored.drain()?);
        let owner = self.owners.get(&name)?;
        (owner.report_uid == stored.uid).then(|| OwnerReference {
            api_version: "v1".to_owned(),
            kind: "Secret".to_owned(),
            name,
            uid: owner.uid.clone(),
            ..OwnerReference::default()
        })
    }

    fn forget_what_has_gone(&mut self, tracker: &Tracker, reports: &ReportCache, now: Instant) {
        self.paused_until.retain(|_, until| now < *until);
        (self.owners)
            .retain(|_, owner| reports.iter().any(|(_, each)| each.uid == owner.report_uid));
        self.saved.retain(|(id, pod_uid), _| {
            let record = tracker.get(*id);
            let has_lost_row = record.is_some_and(|record| !record.has_pod(pod_uid));
            if has_lost_row {
                self.unwanted.insert(secret_name(pod_uid));
            }
            record.is_some() && !has_lost_row
        });
        self.unwanted.retain(|secret| !is_tracked(secret, tracker));
    }

    pub(super) fn owner_written(&mut self, name: &str, owner: OwnerSecret) {
        self.owners.insert(name.to_owned(), owner);
    }

    pub(super) fn saved(&mut self, pod: RescuedPod) {
        self.saved.insert((pod.record, pod.uid), pod.manifest);
    }

    pub(super) fn deleted(&mut self, secret: &str) {
        self.unwanted.remove(secret);
    }

    /// The garbage collector removes a deleted report's Secrets, so a record that is written again
    /// has to save them again.
    pub(super) fn report_deleted(&mut self, record: RecordId, now: Instant) {
        self.saved.retain(|(id, _), _| *id != record);
        self.paused_until.insert(record, now + COLLECTION_TIME);
    }
}

fn is_named(secret: &String, reports: &ReportCache) -> bool {
    let mut reports = reports.iter();
    reports.any(|(_, report)| report.rescue_secrets().contains(secret))
}

fn is_tracked(secret: &String, tracker: &Tracker) -> bool {
    tracker.records().iter().any(|record| {
        let (mut pods, mut manifests) = (record.pods(), record.manifests());
        pods.any(|pod| pod.rescue_secret.as_ref() == Some(secret))
            || manifests.any(|(pod, _)| secret_name(&pod.uid) == *secret)
    })
}
