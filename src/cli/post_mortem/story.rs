//! The records of a roll as one story: its drains, its outages and stalls, and its time.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::record::gap;
use super::selection::Selection;
use super::{Period, Record, Source};
use crate::api::{self, Verdict, Workload};
use crate::assess::{Evidence, retrospect};
use crate::wording::some_of;

pub(crate) struct Story<'a> {
    pub(crate) source: &'a Source,
    pub(crate) selection: Selection<'a>,
    /// One for each record, in the same order.
    pub(crate) drains: Vec<NodeDrain<'a>>,
    /// In order, and each once.
    pub(crate) outages: Vec<Outage<'a>>,
    /// In order.
    pub(crate) stalls: Vec<Stall<'a>>,
    /// From the first cordon until the last node was back or gone.
    pub(crate) period: Period,
}

pub(crate) struct NodeDrain<'a> {
    pub(crate) record: Record<'a>,
    /// From the cordon until the node was back or gone.
    pub(crate) period: Period,
    /// From the cordon until the last pod left, if all did.
    pub(crate) draining: Option<Period>,
    /// Whether no later record of the roll is of the same node.
    pub(crate) is_last: bool,
    /// What it has done.
    pub(super) happened: Evidence,
}

pub(crate) struct Outage<'a> {
    pub(crate) workload: Workload,
    pub(crate) period: Period,
    /// Those whose records have it.
    pub(crate) nodes: BTreeSet<&'a str>,
    /// The index of the record in which it began.
    pub(crate) record: usize,
}

pub(crate) struct Stall<'a> {
    pub(crate) node: &'a str,
    pub(crate) period: Period,
    pub(crate) cause: &'a api::Stall,
    /// That of the pod that held the drain up, or else the node.
    pub(crate) workload: Workload,
}

impl<'a> NodeDrain<'a> {
    fn new(record: Record<'a>, is_last: bool, now: Timestamp) -> Self {
        let is_held_up = if record.is_open() {
            record.status.stuck.is_some()
        } else {
            is_last
        };
        let (began, drained) = (record.began(), record.drained());
        Self {
            record,
            // A node may be left cordoned for good, so an open record counts until it is drained.
            period: Period::new(began, record.ended(), drained.unwrap_or(now)),
            draining: drained.map(|time| Period::new(began, Some(time), now)),
            is_last,
            happened: retrospect::what_happened(record.status, record.drain, is_held_up),
        }
    }

    /// What it has done and, while it is open, what it is still expected to do.
    fn evidence(&self) -> Evidence {
        let Record { status, drain, .. } = self.record;
        let mut evidence = self.happened.clone();
        if self.record.is_open() {
            let whole = Evidence::of_status(&drain.node, status);
            evidence.append(whole.with_stored_verdict(&drain.node, status));
        }
        evidence.gaps.extend(self.record.gaps());
        evidence
    }

    pub(crate) fn verdict(&self) -> Verdict {
        self.evidence().verdict()
    }

    /// Whether the roll got no further with this node.
    pub(super) fn is_stop(&self) -> bool {
        let mut harms = self.happened.harms.iter();
        self.draining.is_none() && harms.any(|harm| harm.effect == api::Effect::Stops)
    }
}

impl<'a> Story<'a> {
    pub(crate) fn of(selection: Selection<'a>, source: &'a Source) -> Self {
        let records = &selection.records;
        let last_change = records.iter().map(Record::last_change).max();
        let now = source.now.max(last_change).unwrap_or_default();
        let last = BTreeMap::from_iter(records.iter().map(Record::node).zip(0..));
        let drain = |(index, record): (usize, &Record<'a>)| {
            NodeDrain::new(*record, last[record.node()] == index, now)
        };
        let drains = Vec::from_iter(records.iter().enumerate().map(drain));
        let start = records[0].began();
        let end = drains
            .iter()
            .map(|it| it.period.end())
            .fold(start, Timestamp::max);
        let is_over = !records.iter().any(Record::is_open);
        Self {
            source,
            outages: outages(records, now),
            stalls: stalls(records, now),
            period: Period::new(start, is_over.then_some(end), end),
            drains,
            selection,
        }
    }

    pub(crate) fn records(&self) -> &[Record<'a>] {
        &self.selection.records
    }

    /// All that the judge is to know of the roll.
    pub(crate) fn evidence(&self) -> Evidence {
        let mut evidence = Evidence::default();
        for drain in &self.drains {
            evidence.append(drain.evidence());
        }
        evidence.gaps.extend(self.selection.gaps.iter().cloned());
        let open = self.records().iter().filter(|record| record.is_open());
        let open = some_of(open.map(Record::node));
        if !open.is_empty() {
            let message = format!("The roll is not over: the record is still open for {open}.");
            evidence.gaps.insert(gap(message, "More may happen."));
        }
        evidence
    }

    /// The nodes that were drained, in any of their records.
    pub(crate) fn drained(&self) -> BTreeSet<&'a str> {
        let drained = self.drains.iter().filter(|it| it.draining.is_some());
        drained.map(|it| it.record.node()).collect()
    }

    /// The nodes that were asked about, and were not drained as far as any record shows.
    pub(crate) fn not_drained(&self) -> BTreeSet<&'a str> {
        let mut nodes = &self.selection.unrecorded | &self.selection.without_record;
        nodes.extend(self.records().iter().map(Record::node));
        &nodes - &self.drained()
    }

    /// The first node that is stuck, or whose last drain ended unfinished.
    pub(crate) fn stopped_at(&self) -> Option<&'a str> {
        let stop = self.drains.iter().find(|drain| drain.is_stop())?;
        Some(stop.record.node())
    }

    /// For how long any drain was stuck.
    pub(crate) fn stalled_seconds(&self) -> i64 {
        Period::covered(self.stalls.iter().map(|stall| stall.period))
    }

    /// For how long no node was out of service.
    pub(crate) fn idle_seconds(&self) -> i64 {
        let out = |it: &NodeDrain| Period::new(it.period.since, it.period.until, self.period.end());
        self.period.seconds - Period::covered(self.drains.iter().map(out))
    }

    /// `down for 40 s`, or `down for 40 s and 3 min`, if the workload had an outage.
    pub(crate) fn time_down(&self, workload: &Workload) -> Option<String> {
        let own = self.outages.iter().filter(|it| it.workload == *workload);
        let lengths = some_of(own.map(|outage| outage.period));
        (!lengths.is_empty()).then(|| format!("down for {lengths}"))
    }
}

/// Where records have outages of one workload that overlap, those are one outage.
fn outages<'a>(records: &[Record<'a>], now: Timestamp) -> Vec<Outage<'a>> {
    let mut recorded = Vec::new();
    for (index, record) in records.iter().enumerate() {
        recorded.extend(record.drain.outages.iter().map(|outage| Outage {
            workload: outage.subject(),
            period: record.period(&outage.since, outage.until.as_ref(), now),
            nodes: BTreeSet::from([record.node()]),
            record: index,
        }));
    }
    recorded.sort_by_cached_key(|outage| (outage.workload.clone(), outage.period.since));
    recorded.dedup_by(|later, first| {
        let (a, b) = (first.period, later.period);
        let is_same = first.workload == later.workload && (b.since < a.end() || b.since == a.since);
        if is_same {
            // Only the later record can tell that it is over.
            let until = b.until.max(a.until).filter(|_| b.until.is_some());
            first.period = Period::new(a.since, until, a.end().max(b.end()));
            first.nodes.append(&mut later.nodes);
        }
        is_same
    });
    recorded.sort_by_key(|outage| outage.period.since);
    recorded
}

fn stalls<'a>(records: &[Record<'a>], now: Timestamp) -> Vec<Stall<'a>> {
    let mut stalls = Vec::new();
    for record in records {
        stalls.extend(record.drain.stalls.iter().map(|cause| {
            let until = cause.until.as_ref().map(|time| time.0).or(record.ended());
            let pod = record
                .status
                .pods
                .iter()
                .find(|pod| pod.full_name() == cause.pod);
            Stall {
                node: record.node(),
                period: Period::new(cause.since.0, until, now),
                cause,
                workload: pod.map_or_else(|| Workload::node(record.node()), |pod| pod.workload()),
            }
        }));
    }
    stalls.sort_by_key(|stall| stall.period.since);
    stalls
}
