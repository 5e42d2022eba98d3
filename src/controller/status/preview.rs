//! Reports that users make: a forecast that follows the cluster.
//!
//! A forecast sees only the pods that are still there, so a node that has just lost its last pod
//! looks `Safe`. For a node that is being drained, a preview therefore takes its record's rows.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::builder::StatusBuilder;
use super::records::{Headline, RecordStatuses};
use super::{conditions, message};
use crate::api::{DrainReportSpec, DrainReportStatus, Gap, Phase, Verdict};
use crate::cluster::{Cluster, Node, Selector, Uid};
use crate::controller::cache::{ClusterCache, ReportCache, Staleness, StoredReport, digest};
use crate::controller::clock::Now;
use crate::controller::drain::{Record, Tracker};
use crate::forecast::{Forecaster, Rules};
use crate::wording::some_of;

/// How long a `Safe` answer may be put off, where pods never stop leaving its nodes.
const LONGEST_DOUBT: Duration = Duration::from_secs(5);

/// The previews, with a copy of all that it takes to answer them on another thread.
pub(crate) struct Questions {
    each: Vec<(Subject, StatusBuilder)>,
    cluster: Cluster,
    staleness: Staleness,
    now: Timestamp,
}

/// Which preview an answer is for, and how its nodes stood when it was asked.
struct Subject {
    name: String,
    uid: Uid,
    generation: Option<i64>,
    /// Sorted.
    nodes: Vec<String>,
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
            let (nodes, gap) = select(&stored.spec, &cache.cluster);
            let records = Vec::from_iter(records_of(&nodes, tracker));
            let subject = Subject {
                name: name.clone(),
                uid: stored.uid.clone(),
                generation: stored.generation,
                drains: records.iter().map(|each| statuses.headline(each)).collect(),
                is_in_doubt: nodes.iter().any(|node| in_doubt.contains(node.as_str())),
                nodes: nodes.clone(),
            };
            (subject, begin(nodes, gap, &records))
        };
        Some(Self {
            each: previews.map(ask).collect(),
            cluster: cache.cluster.clone(),
            staleness: cache.staleness(),
            now: now.wall,
        })
    }

    pub(crate) fn answer(self, rules: &Rules) -> Vec<Answer> {
        let snapshot = self.cluster.snapshot();
        let mut forecaster = Forecaster::new(&snapshot, rules, self.now);
        let answer = |(subject, mut builder): (Subject, StatusBuilder)| {
            if builder.phase == Phase::Preview {
                let forecasts = forecaster.drain(&subject.nodes);
                (forecasts.into_iter()).for_each(|forecast| builder.add_forecast(forecast));
            }
            let mut status = builder.build(&snapshot, &self.staleness, self.now);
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

fn records_of<'a>(nodes: &[String], tracker: &'a Tracker) -> impl Iterator<Item = &'a Record> {
    (tracker.open()).filter(|record| nodes.binary_search(&record.drain().node).is_ok())
}

/// Once all its nodes are being drained, a preview follows their drains as one. So `kubectl wait`
/// works on a whole pool, and on a preview that has taken a node's name.
fn begin(nodes: Vec<String>, gap: Option<Gap>, records: &[&Record]) -> StatusBuilder {
    let names = some_of(&nodes);
    let has_evicted = |record: &&Record| record.pods().any(|pod| pod.evicted_at.is_some());
    let phase = if gap.is_some() || records.len() < nodes.len() {
        Phase::Preview
    } else if records.iter().all(|each| each.phase() == Phase::Drained) {
        Phase::Drained
    } else if records.iter().any(has_evicted) {
        Phase::Draining
    } else {
        Phase::Cordoned
    };
    let message = match (&gap, phase, records) {
        (Some(gap), ..) => gap.message.clone(),
        (_, Phase::Preview, []) => format!("This is what kubectl drain would do to {names}."),
        (_, Phase::Preview, _) => format!(
            "This is what kubectl drain would do to {names}, with what it has done so far to {}.",
            some_of(records.iter().map(|record| &record.drain().node))
        ),
        (.., [only]) => message::of(only),
        _ => format!("This follows the drains of {names}."),
    };
    let mut builder = StatusBuilder::new(nodes, phase, message);
    builder.gaps.extend(gap);
    records.iter().for_each(|each| builder.add_record(each));
    builder
}

/// The nodes that a spec names, sorted, and a gap if some do not exist or it selects none.
fn select(spec: &DrainReportSpec, cluster: &Cluster) -> (Vec<String>, Option<Gap>) {
    let gap = |message, effect: &str| Gap {
        kind: "Node".to_owned(),
        message,
        effect: format!("{effect}, so the verdict is not Safe."),
        affects_verdict: true,
    };
    if let Some(names) = &spec.node_names {
        let (known, unknown): (Vec<_>, Vec<_>) = (BTreeSet::from_iter(names.clone()).into_iter())
            .partition(|name| cluster.get::<Node>("", name).is_some());
        let message = format!("There is no node named {}.", some_of(&unknown));
        let gap = (!unknown.is_empty()).then(|| gap(message, "Its pods are not forecast"));
        return (known, gap);
    }
    let selector =
        serde_json::to_value(&spec.node_selector).and_then(serde_json::from_value::<Selector>);
    let selects = |node: &&Node| {
        selector
            .as_ref()
            .is_ok_and(|s| s.matches(&node.meta.labels))
    };
    let selected = cluster.all::<Node>().filter(selects);
    let nodes = Vec::from_iter(selected.map(|node| node.meta.name.to_string()));
    let message = "The nodeSelector selects no node.".to_owned();
    let gap = (nodes.is_empty()).then(|| gap(message, "Nothing is forecast"));
    (nodes, gap)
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
        answers.retain(
            |Answer {
                 subject, status, ..
             }| {
                let since = earlier.get(&subject.name).copied().unwrap_or(now);
                let must_wait = subject.is_in_doubt
                    && status.verdict == Verdict::Safe
                    && now - since < LONGEST_DOUBT;
                if must_wait {
                    self.doubted_since.insert(subject.name.clone(), since);
                }
                !must_wait
            },
        );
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
            let drains = records_of(&subject.nodes, tracker).map(|each| statuses.headline(each));
            is_due
                && (!conditions::opens_gate(&answer.status)
                    || Vec::from_iter(drains) == subject.drains)
        });
    }

    pub(crate) fn unwritten(&self) -> impl Iterator<Item = (&String, &DrainReportStatus)> {
        (self.answers.iter()).map(|answer| (&answer.subject.name, &answer.status))
    }
}
