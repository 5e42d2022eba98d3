//! Reports that users make: a forecast that follows the cluster.
//!
//! A forecast sees only the pods that are still there, so a node that has just lost its last pod
//! looks `Safe`. For a node that is being drained, a preview therefore takes its record's rows.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::builder::{StatusBuilder, StatusSettings};
use super::records::{Headline, RecordStatuses};
use super::selection::Selection;
use super::{conditions, message};
use crate::api::{DrainReportStatus, Phase, Verdict};
use crate::assess::Remedies;
use crate::cluster::{Cluster, Node, Snapshot, Uid};
use crate::controller::cache::{ClusterCache, ReportCache, Staleness, StoredReport, digest, doubt};
use crate::controller::clock::Now;
use crate::controller::containment;
use crate::controller::drain::{Record, Tracker};
use crate::forecast::{Disruption, Forecaster, KUBECTL, Request, Rules};
use crate::wording::some_of;

/// How long a `Safe` answer may be put off, where pods never stop leaving its nodes.
const LONGEST_DOUBT: Duration = Duration::from_secs(5);

/// The previews, with a copy of all that it takes to answer them on another thread.
pub(crate) struct Questions {
    each: Vec<(Subject, StatusBuilder)>,
    cluster: Cluster,
    staleness: Staleness,
    settings: StatusSettings,
    now: Timestamp,
}

/// Which preview an answer is for, and how its nodes stood when it was asked.
struct Subject {
    name: String,
    uid: Uid,
    generation: Option<i64>,
    selection: Selection,
    drains: Vec<Option<Headline>>,
    /// Whether a pod has just left one of its nodes in what may be a drain.
    is_in_doubt: bool,
}

pub(crate) struct Answer {
    subject: Subject,
    digest: u64,
    status: DrainReportStatus,
}

impl Questions {
    /// The records must be up to date with the cache.
    pub(crate) fn new<'a>(
        previews: impl Iterator<Item = (&'a String, &'a StoredReport)>,
        tracker: &Tracker,
        statuses: &RecordStatuses,
        cache: &ClusterCache,
        now: Now,
    ) -> Option<Self> {
        let mut previews = previews.peekable();
        previews.peek()?;
        let in_doubt = Tracker::nodes_in_doubt(cache, now.instant);
        let ask = |(name, stored): (&String, &StoredReport)| {
            let selection = Selection::new(&stored.spec, &cache.cluster);
            let records = selection.records(tracker);
            let mut builder = begin(&selection, &records);
            // Whoever waits on `drainreport/NODE` means that node.
            if cache.cluster.get::<Node>("", name).is_some() && !selection.nodes.contains(name) {
                builder.misleading_name = Some(name.clone());
            }
            let subject = Subject {
                name: name.clone(),
                uid: stored.uid.clone(),
                generation: stored.generation,
                drains: records.iter().map(|each| statuses.headline(each)).collect(),
                is_in_doubt: (selection.nodes.iter()).any(|node| in_doubt.contains(node.as_str())),
                selection,
            };
            (subject, builder)
        };
        Some(Self {
            each: previews.map(ask).collect(),
            cluster: cache.cluster.clone(),
            staleness: statuses.staleness(cache),
            settings: statuses.settings.clone(),
            now: now.wall,
        })
    }

    pub(crate) fn answer(self, rules: &Rules) -> Vec<Answer> {
        let snapshot = self.cluster.snapshot();
        let mut forecaster = Forecaster::new(&snapshot, rules, self.now);
        let answer = |(subject, mut builder): (Subject, StatusBuilder)| {
            let facts = (&snapshot, rules, self.now);
            let work = || forecast(&subject.selection, &mut forecaster, facts, &mut builder);
            if let Err(gap) = containment::contain(work) {
                builder.gaps.insert(gap);
                forecaster.forget();
            }
            let mut status = builder.build(&snapshot, &self.staleness, &self.settings, self.now);
            status.observed_generation = subject.generation;
            Answer {
                subject,
                digest: digest(&status),
                status,
            }
        };
        self.each.into_iter().map(answer).collect()
    }
}

/// Records are of the drainer at work, so a preview that names one is forecast even during a drain.
fn forecast<'a>(
    selection: &Selection,
    forecaster: &mut Forecaster<'a>,
    facts @ (_, rules, _): (&'a Snapshot, &'a Rules, Timestamp),
    builder: &mut StatusBuilder,
) {
    let choice = (selection.drainer.as_deref()).map(|name| rules.drainers.choose(name));
    let disruption = match choice {
        _ if selection.is_failure => Disruption::Failure,
        None if builder.phase == Phase::Preview => Disruption::default(),
        None => return,
        Some(Ok(choice)) => Disruption::Drain(choice),
        Some(Err(unknown)) => {
            builder.message = format!("In spec.drainer: {unknown}.");
            let gap = doubt("Drainer", &builder.message, "Nothing is forecast");
            builder.gaps.insert(gap);
            return;
        }
    };
    let request = Request::new(&selection.nodes, disruption);
    let mut forecasts = forecaster.forecast(&request);
    Remedies::advise_reports(facts, disruption, &mut forecasts);
    for forecast in forecasts {
        builder.add_forecast(forecast);
    }
}

/// Once all its nodes are being drained, a preview follows their drains as one. So `kubectl wait`
/// works on a whole pool, and on a preview that has taken a node's name.
fn begin(selection: &Selection, records: &[&Record]) -> StatusBuilder {
    let Selection { nodes, gap, .. } = selection;
    let what = match selection.drainer.as_deref() {
        _ if selection.is_failure => "a failure".to_owned(),
        None if records.iter().any(|record| record.drainer() != KUBECTL) => "a drain".to_owned(),
        None | Some(KUBECTL) => "kubectl drain".to_owned(),
        Some(name) => format!("drainer {name}"),
    };
    let names = some_of(nodes);
    let open = records.iter().filter(|record| record.is_open());
    let phase = if gap.is_some() || open.count() < nodes.len() {
        Phase::Preview
    } else if !records.iter().any(|record| record.has_pods_to_leave()) {
        Phase::Drained
    } else if records.iter().any(|record| record.has_begun()) {
        Phase::Draining
    } else {
        Phase::Cordoned
    };
    let message = match (gap, phase, records) {
        (Some(gap), ..) => gap.message.clone(),
        (_, Phase::Preview, []) => format!("This is what {what} would do to {names}."),
        (_, Phase::Preview, _) => format!(
            "This is what {what} would do to {names}, with what has been done so far to {}.",
            some_of(records.iter().map(|record| &record.drain.node))
        ),
        (.., [only]) => message::of(only),
        _ => format!("This follows the drains of {names}."),
    };
    let mut builder = StatusBuilder::new(nodes.clone(), phase, message);
    builder.gaps.extend(gap.clone());
    records.iter().for_each(|each| builder.add_record(each));
    builder
}

/// The answers that have yet to be written.
#[derive(Default)]
pub(crate) struct Previews {
    answers: Vec<Answer>,
    /// By name: since when a `Safe` answer has been put off.
    doubted_since: BTreeMap<String, Instant>,
}

impl Previews {
    /// Takes a new round of answers. One that is `Safe` just after a pod left is put off, since the
    /// watch of pods may be ahead of the cordon.
    pub(crate) fn receive(&mut self, mut answers: Vec<Answer>, now: Instant) {
        let earlier = std::mem::take(&mut self.doubted_since);
        answers.retain(|answer| {
            let name = &answer.subject.name;
            let since = earlier.get(name).copied().unwrap_or(now);
            let is_doubted = answer.subject.is_in_doubt && answer.status.verdict == Verdict::Safe;
            let must_wait = is_doubted && now - since < LONGEST_DOUBT;
            if must_wait {
                self.doubted_since.insert(name.clone(), since);
            }
            !must_wait
        });
        self.answers = answers;
    }

    /// Whether an answer was put off, and must be asked for again.
    pub(crate) fn is_any_doubted(&self) -> bool {
        !self.doubted_since.is_empty()
    }

    pub(crate) fn clear(&mut self) {
        self.answers.clear();
    }

    /// Drops the answers that are stored already or that no longer apply. One that opens a gate
    /// no longer applies once a drain of its nodes has begun, ended or changed its verdict.
    pub(crate) fn prune(
        &mut self,
        reports: &ReportCache,
        tracker: &Tracker,
        statuses: &RecordStatuses,
    ) {
        self.answers.retain(|answer| {
            let subject = &answer.subject;
            let is_due = reports.get(&subject.name).is_some_and(|stored| {
                (&stored.uid, stored.generation) == (&subject.uid, subject.generation)
                    && stored.drain().is_none()
                    && !stored.has_status(answer.digest)
            });
            let records = subject.selection.records(tracker);
            let drains = records.iter().map(|each| statuses.headline(each));
            is_due
                && (!conditions::opens_gate(&answer.status)
                    || Vec::from_iter(drains) == subject.drains)
        });
    }

    pub(crate) fn unwritten(&self) -> impl Iterator<Item = (&String, &DrainReportStatus)> {
        (self.answers.iter()).map(|answer| (&answer.subject.name, &answer.status))
    }
}
