//! What differs between the records and answers in memory and what the API server holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tokio::sync::mpsc;
use tracing::{info, warn};

use super::events::Notice;
use super::metrics::Metrics;
use super::publisher::{Done, Job, Publisher, Target, Urgency};
use super::record::Record;
use super::records::Records;
use super::reports::Reports;
use super::stored::{Stored, dated_name, digest};
use crate::api::{DrainReportStatus, Phase, Verdict};
use crate::cluster::Uid;
use crate::manifest::rescue::secret_name;

/// By then a standby knows that the leader has not simply died before writing a record.
const STANDBY_KEEPS: SignedDuration = SignedDuration::from_mins(10);

/// A preview's status that has yet to be written.
pub(super) struct Answer {
    pub(super) uid: Uid,
    pub(super) digest: u64,
    pub(super) status: DrainReportStatus,
}

pub(super) struct Agenda {
    pub(super) publisher: Publisher,
    pub(super) notices: mpsc::Sender<Notice>,
    pub(super) metrics: Arc<Metrics>,
    pub(super) retention_age: SignedDuration,
    pub(super) retention_count: usize,
    pub(super) rescue: bool,
    pub(super) answers: BTreeMap<String, Answer>,
    /// The rescue Secrets of records that a user deleted.
    pub(super) orphans: BTreeSet<String>,
}

/// A write that is wanted. Its job is made only if it can start.
struct Item<'a> {
    urgency: Urgency,
    target: Target,
    job: Box<dyn FnOnce() -> Job + 'a>,
}

fn item<'a>(urgency: Urgency, target: Target, job: impl FnOnce() -> Job + 'a) -> Item<'a> {
    Item {
        urgency,
        target,
        job: Box::new(job),
    }
}

/// Each record with the name of its report, the latest first.
pub(super) fn named<'a>(records: &'a Records, reports: &Reports) -> Vec<(String, &'a Record)> {
    let mut nodes = BTreeSet::new();
    let name = |record: &'a Record| {
        (
            reports.name_for(&record.drain, nodes.insert(&record.drain.node)),
            record,
        )
    };
    records.all.iter().rev().map(name).collect()
}

fn urgency(stored: Option<&Stored>, status: &DrainReportStatus) -> Urgency {
    let Some(old) = stored.and_then(|stored| stored.status.as_ref()) else {
        return Urgency::First;
    };
    let no_longer_safe = old.verdict == Verdict::Safe && status.verdict != Verdict::Safe;
    match (old.phase, status.phase) {
        (Phase::Ended, new) if new != Phase::Ended => Urgency::First,
        (old, new) if old != new || no_longer_safe => Urgency::Gate,
        _ => Urgency::Routine,
    }
}

fn record_item<'a>(name: String, record: &'a Record, reports: &'a Reports) -> Option<Item<'a>> {
    let stored = reports.by_name.get(&name);
    let earlier = stored
        .filter(|stored| !stored.records(&record.drain))
        .and_then(Stored::drain);
    if let Some(earlier) = earlier.filter(|earlier| name == earlier.node) {
        let to = dated_name(earlier);
        let copy = reports.by_name.get(&to);
        if !copy.is_some_and(|copy| copy.records(earlier)) {
            let job = move || Job::Archive {
                to,
                stored: copy.cloned(),
            };
            return Some(item(Urgency::First, Target::Report(name), job));
        }
    }
    let intact = stored.is_some_and(|stored| stored.labelled && stored.shows(record.digest));
    let job = move || Job::Put {
        stored: stored.cloned(),
        status: Box::new(record.status()),
    };
    (!intact).then(|| item(urgency(stored, &record.head), Target::Report(name), job))
}

impl Agenda {
    /// Starts what may start; unless `steady`, nothing that opens a gate. Returns whether anything
    /// is left waiting.
    pub(super) fn publish(
        &mut self,
        records: &Records,
        reports: &Reports,
        steady: bool,
        now: Timestamp,
    ) -> bool {
        let mut waiting = false;
        let mut may_say = |status: &DrainReportStatus| {
            let mut gates = status
                .conditions
                .iter()
                .filter(|each| each.type_ != "Current");
            let opens_gate = gates.any(|gate| gate.status == "True");
            let held = opens_gate && !steady;
            waiting |= held;
            !held
        };
        let named = named(records, reports);
        self.answers.retain(|name, answer| {
            let stored = reports
                .by_name
                .get(name)
                .filter(|stored| stored.uid == answer.uid);
            named.iter().all(|(taken, _)| taken != name)
                && stored.is_some_and(|stored| {
                    stored.generation == answer.status.observed_generation
                        && stored.drain().is_none()
                        && !stored.shows(answer.digest)
                })
        });
        let mut items = Vec::new();
        for (name, record) in named.iter().filter(|(_, record)| record.is_forecast) {
            items.extend(
                record_item(name.clone(), record, reports).filter(|_| may_say(&record.head)),
            );
            for row in record.rows.values() {
                if let Some((manifest, false)) = &row.manifest {
                    let (pod_uid, node) = (&row.report.uid, &row.report.node);
                    let job = move || Job::SaveSecret {
                        manifest: manifest.clone(),
                        pod_uid: pod_uid.clone(),
                        node: node.clone(),
                    };
                    items.push(item(
                        Urgency::Gate,
                        Target::Secret(secret_name(pod_uid)),
                        job,
                    ));
                }
            }
        }
        for (name, answer) in self
            .answers
            .iter()
            .filter(|(_, answer)| may_say(&answer.status))
        {
            let stored = reports.by_name.get(name);
            let job = move || Job::Put {
                stored: stored.cloned(),
                status: Box::new(answer.status.clone()),
            };
            let urgency = urgency(stored, &answer.status).max(Urgency::Gate);
            items.push(item(urgency, Target::Report(name.clone()), job));
        }

        // A pod that outlived one drain has one Secret, which the next drain's record names too.
        let is_needed = |secret: &String, except: &str| {
            let others = reports.by_name.iter().filter(|(name, _)| *name != except);
            let mut stored = others.filter_map(|(_, stored)| stored.status.as_ref());
            let mut rows = records.open().flat_map(|record| record.rows.values());
            stored.any(|status| status.rescue_secrets.contains(secret))
                || rows.any(|row| row.report.rescue_secret.as_ref() == Some(secret))
        };
        self.orphans.retain(|secret| !is_needed(secret, ""));
        for secret in &self.orphans {
            items.push(item(
                Urgency::Routine,
                Target::Secret(secret.clone()),
                || Job::DeleteSecret,
            ));
        }
        let rescue = self.rescue;
        for name in reports.expired(self.retention_age, self.retention_count, now) {
            let target = Target::Report(name.clone());
            let stored = &reports.by_name[name];
            let job = move || {
                let secrets = stored
                    .status
                    .iter()
                    .flat_map(|status| &status.rescue_secrets);
                let secrets = secrets.filter(|secret| rescue && !is_needed(secret, name));
                Job::Expire {
                    stored: stored.clone(),
                    secrets: secrets.cloned().collect(),
                }
            };
            if items.iter().all(|item| item.target != target) {
                items.push(item(Urgency::Routine, target, job));
            }
        }

        items.sort_by_cached_key(|item| {
            let routine = item.urgency == Urgency::Routine;
            (
                item.urgency,
                self.publisher
                    .last_attempt(&item.target)
                    .filter(|_| routine),
            )
        });
        for Item {
            urgency,
            target,
            job,
        } in items
        {
            match self.publisher.may_start(&target, urgency) {
                true => self.publisher.start(target, urgency, job()),
                false => waiting = true,
            }
        }
        waiting
    }

    /// Takes note of a write that succeeded. Returns whether a record must be summed up again.
    pub(super) fn done(
        &mut self,
        name: &str,
        done: Done,
        records: &mut Records,
        reports: &mut Reports,
    ) -> bool {
        match done {
            Done::Put { mut stored, status } => {
                // An older CRD prunes fields. Writing them again and again would not help.
                if let Some(outline) = &mut stored.status {
                    outline.digest = digest(&status);
                }
                if let Some(record) = records.all.iter_mut().find(|r| stored.records(&r.drain)) {
                    record.is_written = true;
                    let notices = record.told.update(name, &status, Some(&self.metrics));
                    if notices
                        .into_iter()
                        .any(|notice| self.notices.try_send(notice).is_err())
                    {
                        warn!("Dropped Events about {name}: too many are waiting to be sent");
                    }
                }
                reports.written(name, stored);
            }
            Done::Archived { to, stored } => {
                info!("Moved the earlier drain of {name} to {to}");
                reports.written(&to, stored);
            }
            Done::Expired => {
                info!("Deleted the old record {name}");
                if let Some(stored) = reports.by_name.remove(name) {
                    forget(&stored, records, reports);
                }
            }
            Done::SecretSaved { manifest, pod_uid } => {
                for row in records
                    .all
                    .iter_mut()
                    .filter_map(|record| record.rows.get_mut(&pod_uid))
                {
                    row.report.rescue_secret = Some(name.to_owned());
                    if let Some((latest, saved)) = &mut row.manifest {
                        *saved = *latest == manifest;
                    }
                }
                return true;
            }
            Done::SecretDeleted => drop(self.orphans.remove(name)),
        }
        false
    }
}

/// A record that was deleted after its end stays deleted. An open one is written again.
pub(super) fn forget(deleted: &Stored, records: &mut Records, reports: &Reports) {
    if let Some(drain) = deleted.drain().filter(|drain| drain.ended_at.is_some())
        && !reports.by_name.contains_key(&dated_name(drain))
    {
        records
            .all
            .retain(|record| record.is_open() || !deleted.records(&record.drain));
    }
}

/// Freezes the records that are settled and stored, by forgetting them.
pub(super) fn drop_settled(
    records: &mut Records,
    reports: &Reports,
    leading: bool,
    now: Timestamp,
) {
    let is_done = |(name, record): (String, &Record)| {
        let stored = reports
            .by_name
            .get(&name)
            .filter(|stored| stored.records(&record.drain));
        let ended = record
            .drain
            .ended_at
            .as_ref()
            .map(|end| now.duration_since(end.0));
        let is_stored = match leading {
            true => stored.is_some_and(|stored| stored.shows(record.digest)),
            false => ended > Some(STANDBY_KEEPS) || stored.is_some_and(Stored::is_settled),
        };
        is_stored && record.is_settled(leading, now)
    };
    let mut latest_first: Vec<_> = named(records, reports).into_iter().map(is_done).collect();
    records.all.retain(|_| latest_first.pop() != Some(true));
}
