//! Which records make up the roll that was asked about.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::{Error, Result, anyhow, bail};
use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;

use super::record::gap;
use super::source::as_labels;
use super::{Record, Rehearsal, Source};
use crate::api::Gap;
use crate::cli::flags::selection::LabelQuery;
use crate::wording::{clock, nearest, some_of};

/// A roll that is broken off is often taken up again the next night. After longer, it is another.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(24);
const WHY_NO_RECORD: &str = "A drain has a record only if the operator was running, and only until \
                             its --retention-age or --retention-count is passed";

/// The names and the selector add up, and the time narrows them.
pub(crate) struct Query<'a> {
    pub(crate) names: &'a [String],
    pub(crate) selector: Option<&'a LabelQuery>,
    pub(crate) since: Option<Timestamp>,
    /// It chooses the nodes if nothing else does.
    pub(crate) rehearsal: Option<&'a Rehearsal>,
}

pub(crate) struct Selection<'a> {
    /// In the order in which they began. There is at least one.
    pub(crate) records: Vec<Record<'a>>,
    /// The nodes that were named or rehearsed, and have none of those records. That is a gap.
    pub(super) unrecorded: BTreeSet<&'a str>,
    /// The other nodes that the selector matches, and that have none.
    pub(crate) without_record: BTreeSet<&'a str>,
    /// The records from before the roll whose absence might mislead.
    pub(crate) earlier: Vec<Record<'a>>,
    /// The nodes that were not asked about, and were drained meanwhile or are of the rehearsal.
    pub(super) others: BTreeSet<&'a str>,
    /// Whether the rehearsal chose the nodes.
    pub(super) is_rehearsed: bool,
    pub(super) gaps: Vec<Gap>,
}

/// What the names stand for.
#[derive(Default)]
struct Named<'a> {
    nodes: BTreeSet<&'a str>,
    /// Those that were named by their reports' dated names.
    records: Vec<Record<'a>>,
}

impl Named<'_> {
    fn has(&self, record: &Record) -> bool {
        let is_same = |own: &Record| own.identity() == record.identity();
        self.nodes.contains(record.node()) || self.records.iter().any(is_same)
    }
}

impl<'a> Query<'a> {
    pub(crate) fn select(&self, source: &'a Source) -> Result<Selection<'a>> {
        let all = source.records();
        if all.is_empty() {
            let previews = match source.reports.len() {
                0 => "",
                _ => ", only previews, which are no part of a roll",
            };
            bail!(
                "there is no record of a drain in {}{previews}. {WHY_NO_RECORD}",
                source.origin
            );
        }
        let named = self.resolve_names(source, &all)?;
        let asks_for_all =
            named.nodes.is_empty() && self.names.is_empty() && self.selector.is_none();
        let (mut asked, mut unlabelled, mut rest) = (Vec::new(), Vec::new(), Vec::new());
        for record in all {
            match self.matches(&record, source) {
                _ if asks_for_all || named.has(&record) => asked.push(record),
                Some(true) => asked.push(record),
                Some(false) => rest.push(record),
                None => unlabelled.push(record),
            }
        }
        let from = self
            .since
            .unwrap_or_else(|| self.start_of_latest_roll(&asked, &named));
        let (records, mut earlier): (Vec<_>, Vec<_>) =
            asked.into_iter().partition(|it| it.reaches(from));
        let Some(start) = records.first().map(Record::began) else {
            return Err(self.nothing_matches(source, &earlier, &unlabelled, &rest));
        };
        let recorded = BTreeSet::from_iter(records.iter().map(Record::node));
        if self.since.is_some() {
            earlier.retain(|it| it.is_open() || self.names.iter().any(|name| name == it.name()));
        }

        let unrecorded = &named.nodes - &recorded;
        let mut gaps = Vec::new();
        if !unrecorded.is_empty() {
            let message = format!(
                "There is no record of {} in this roll.",
                some_of(&unrecorded)
            );
            gaps.push(gap(
                message,
                "Either no drain has begun there, or its cost is not known.",
            ));
        }
        unlabelled.retain(|record| record.reaches(from));
        if !unlabelled.is_empty() {
            let effect = "Those drains may be part of the roll, and are left out.";
            gaps.push(gap(format!("{}.", unknown_labels(&unlabelled)), effect));
        }
        gaps.extend(source.unreadable.iter().map(|problem| {
            gap(
                format!("A file cannot be read: {problem}."),
                "It may hold more records.",
            )
        }));
        // A node that has come since the roll began was not there to be drained.
        let matching = source.nodes.iter().filter(|(name, node)| {
            self.selector.is_some_and(|it| it.matches(&node.labels))
                && node.created_at.is_none_or(|time| time < start)
                && !recorded.contains(name.as_str())
                && !unrecorded.contains(name.as_str())
        });
        let without_record = matching.map(|(name, _)| name.as_str()).collect();
        let end = records
            .iter()
            .map(Record::last_change)
            .fold(start, Timestamp::max);
        // The rest of a rehearsed roll may have come at any time, and anything else only matters within it.
        let rehearsed = BTreeSet::from_iter(self.rehearsal.into_iter().flat_map(Rehearsal::nodes));
        let others = rest.iter().chain(&unlabelled).filter(|it| {
            let is_within = it.reaches(start) && it.began() <= end && it.first_sign().is_some();
            is_within || (rehearsed.contains(it.node()) && it.is_drained())
        });
        Ok(Selection {
            others: others.map(Record::node).collect(),
            is_rehearsed: self.chooser().is_some(),
            records,
            unrecorded,
            without_record,
            earlier,
            gaps,
        })
    }

    /// The rehearsal, if it chooses the nodes.
    fn chooser(&self) -> Option<&'a Rehearsal> {
        let is_alone = self.names.is_empty() && self.selector.is_none() && self.since.is_none();
        self.rehearsal.filter(|_| is_alone)
    }

    /// A name is a node's before it is a report's, since a preview may have a node's name.
    fn resolve_names(&self, source: &'a Source, records: &[Record]) -> Result<Named<'a>> {
        let mut named = Named::default();
        named
            .nodes
            .extend(self.chooser().into_iter().flat_map(Rehearsal::nodes));
        let mut known = BTreeSet::from_iter(records.iter().map(Record::node));
        known.extend(source.nodes.keys().map(String::as_str));
        known.extend(self.rehearsal.into_iter().flat_map(Rehearsal::nodes));
        for name in self.names {
            if known.contains(name.as_str()) {
                named.nodes.insert(name);
                continue;
            }
            let Some(report) = source.reports.iter().rfind(|it| it.name_any() == *name) else {
                known.extend(source.report_names());
                let (origin, hint) = (&source.origin, nearest(name, known.into_iter()));
                bail!("there is no report {name} in {origin}{hint}. {WHY_NO_RECORD}");
            };
            match Record::of(report) {
                Some(record) => named.records.push(record),
                // The operator creates a record first, and gives it its status second.
                None if report.status.is_none() => _ = named.nodes.insert(name),
                None => {
                    bail!("report {name} is a preview, which is no part of a roll; show it alone")
                }
            }
        }
        Ok(named)
    }

    /// Whether the selector matches the node's labels, as they were or as they are. `None` if
    /// neither is known.
    fn matches(&self, record: &Record, source: &Source) -> Option<bool> {
        let Some(selector) = self.selector else {
            return Some(false);
        };
        let drain = record.drain;
        let then = (!drain.node_labels.is_empty()).then(|| as_labels(&drain.node_labels));
        let now = source.nodes.get(&drain.node);
        // Where the record has no labels, a new Node of the same name is the best that there is.
        let now = now.filter(|node| then.is_none() || node.uid.as_ref() == Some(&drain.node_uid));
        let labels = then.iter().chain(now.map(|node| &node.labels));
        labels.map(|labels| selector.matches(labels)).max()
    }

    /// Goes back from the last drain, and from the last of each name, until there is a long pause.
    fn start_of_latest_roll(&self, asked: &[Record], named: &Named) -> Timestamp {
        let mut latest_first = Vec::from_iter(asked);
        latest_first.sort_by_key(|record| Reverse(record.last_change()));
        let last_of = |name: &String| latest_first.iter().copied().find(|it| it.node() == name);
        let sure = self.names.iter().filter_map(last_of).chain(&named.records);
        let sure = sure.chain(latest_first.first().copied());
        let mut start = sure.map(Record::began).min().unwrap_or_default();
        for record in latest_first {
            if start.duration_since(record.last_change()) < LONGEST_PAUSE {
                start = start.min(record.began());
            }
        }
        start
    }

    fn nothing_matches(
        &self,
        source: &Source,
        earlier: &[Record],
        unlabelled: &[Record],
        rest: &[Record],
    ) -> Error {
        let origin = &source.origin;
        let mut asked = Vec::from_iter(self.names.iter().cloned());
        asked.extend(self.selector.map(|it| format!("the nodes that match {it}")));
        asked.extend(self.chooser().map(|it| {
            format!(
                "the nodes of the rehearsal in {} ({})",
                it.file,
                some_of(it.nodes())
            )
        }));
        let of = match asked.len() {
            0 => String::new(),
            _ => format!(" of {}", some_of(asked)),
        };
        let since = self.since.map(|time| format!(" since {}", clock(time)));
        let mut sentences = vec![format!(
            "there is no record{of}{} in {origin}",
            since.unwrap_or_default()
        )];
        match earlier.iter().map(Record::last_change).max() {
            Some(time) => sentences.push(format!("The latest is from {}", clock(time))),
            None if !unlabelled.is_empty() => sentences.push(unknown_labels(unlabelled)),
            None => sentences.push(format!("There are records of {}", some_of(nodes_of(rest)))),
        }
        sentences.push(WHY_NO_RECORD.to_owned());
        anyhow!(sentences.join(". "))
    }
}

fn nodes_of<'a>(records: &[Record<'a>]) -> BTreeSet<&'a str> {
    records.iter().map(Record::node).collect()
}

fn unknown_labels(records: &[Record]) -> String {
    format!(
        "The labels of {} are not known, since the record has none and no such Node was read. Name \
         those that belong to the roll, or use --since without -l",
        some_of(nodes_of(records))
    )
}
