//! Every drain that is being followed. A standby keeps these too, so that it can take over with
//! nothing missed.

use std::time::Duration;

use foldhash::HashSet;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::boundary;
use super::handover::{is_recordoned, version};
use super::hindsight::Hindsight;
use super::journal::Departure;
use super::lease::Term;
use super::outcome::{self, Evicted};
use super::record::{Record, SETTLE_LIMIT};
use super::row::Row;
use super::view::{Missed, NodeNews, View};
use crate::api::{Drain, DrainReportStatus, Fate};
use crate::cluster::{Cluster, Kind, Node};
use crate::forecast::{DrainSigns, Forecaster, NodeForecast, Rules, Sign};

/// The scale-down that explains a deletion comes on another watch, and may come second.
const OWNER_DELAY: Duration = Duration::from_millis(100);

pub(super) struct Records {
    signs: DrainSigns,
    /// A node's later drain comes after its earlier one.
    pub(super) all: Vec<Record>,
}

impl Records {
    pub(super) fn new(signs: DrainSigns) -> Self {
        Self {
            signs,
            all: Vec::new(),
        }
    }

    pub(super) fn open(&self) -> impl Iterator<Item = &Record> {
        self.all.iter().filter(|record| record.is_open())
    }

    fn draining(&self) -> Vec<String> {
        self.open()
            .map(|record| record.drain.node.clone())
            .collect()
    }

    /// Returns whether a drain began or ended.
    pub(super) fn node_changed(&mut self, news: NodeNews, now: Timestamp) -> bool {
        let NodeNews {
            name,
            node,
            cordoned_at,
            span,
        } = news;
        let sign = node.as_ref().and_then(|node| self.signs.on(node));
        let open = self
            .all
            .iter_mut()
            .find(|r| r.is_open() && r.drain.node == name);
        let is_same_node = |record: &Record| {
            node.as_ref()
                .is_some_and(|node| node.meta.uid == record.drain.node_uid)
        };
        let was_open = open.is_some();
        let anew = open.as_deref().is_some_and(|record| {
            is_same_node(record)
                && !span.is_exact()
                && is_recordoned(&record.drain, cordoned_at.as_ref())
        });
        if let Some(record) = open {
            let same_node = is_same_node(record);
            if same_node && sign.is_some() && !anew {
                record.drain.cordoned_at = cordoned_at;
                return false;
            }
            record.end(span.by, !same_node, now);
            if anew {
                record.unseen.recordoned_unseen();
            }
        }
        let Some((node, sign)) = node.as_ref().zip(sign) else {
            return was_open;
        };
        let started_at = cordoned_at.clone().unwrap_or(Time(now));
        let drain = Drain {
            node: name.to_string(),
            node_uid: node.meta.uid.to_string(),
            node_resource_version: span.by.to_string(),
            taint: if let Sign::Taint(key) = sign {
                Some(key.to_owned())
            } else {
                None
            },
            phase_since: started_at.clone(),
            started_at,
            cordoned_at,
            last_progress_at: None,
            ended_at: None,
            node_deleted: false,
        };
        let mut record = Record::new(drain, span);
        if anew {
            record.unseen.recordoned_unseen();
        }
        self.all.push(record);
        true
    }

    pub(super) fn pods_missed(&mut self, missed: Missed) {
        let affected =
            |record: &&mut Record| record.is_forecast && record.until > missed.span.after;
        for record in self.all.iter_mut().filter(affected) {
            record
                .unseen
                .pods_missed(missed, version(&record.drain) > missed.span.after);
        }
    }

    /// Takes in a stored record. Gives it back if the nodes' watch has yet to catch up with it.
    pub(super) fn absorb(
        &mut self,
        stored: Box<DrainReportStatus>,
        view: &View,
        leading: bool,
        now: Timestamp,
    ) -> Option<Box<DrainReportStatus>> {
        let drain = stored.drain.as_ref()?;
        if let Some(record) = self
            .all
            .iter_mut()
            .find(|record| record.is_same_drain(drain))
        {
            if !record.is_written {
                note_start(record, view);
                let is_behind = drain.ended_at.is_none();
                record.absorb(*stored, &view.cluster, now);
                if is_behind {
                    boundary::give_up_later_pods(record, view);
                }
            }
            return None;
        }
        if !leading && version(drain) > view.nodes_version {
            return Some(stored);
        }
        if drain
            .ended_at
            .as_ref()
            .is_none_or(|end| now.duration_since(end.0) < SETTLE_LIMIT)
        {
            let node = view.cluster.get::<Node>("", &drain.node);
            let deleted = node.is_none_or(|node| node.meta.uid != drain.node_uid);
            let mut record = Record::adopt(drain, deleted, view.nodes_version, now);
            record.absorb(*stored, &view.cluster, now);
            self.all.push(record);
            self.all
                .sort_by_key(|record| (record.is_open(), version(&record.drain)));
        }
        None
    }

    /// Brings every record up to date. Returns whether a departure was put off until next time.
    pub(super) fn update(
        &mut self,
        view: &mut View,
        rules: &Rules,
        term: Option<Term>,
        now: Timestamp,
    ) -> bool {
        for record in &mut self.all {
            boundary::close(record, view);
        }
        let owner = |departure: &Departure| self.owner_of(departure);
        let claimed = view
            .journal
            .departures
            .extract_if(.., |departure| owner(departure).is_some());
        let claimed: Vec<_> = claimed
            .filter_map(|departure| Some((owner(&departure)?, departure)))
            .collect();
        for record in self.all.iter_mut().filter(|record| !record.is_forecast) {
            note_start(record, view);
        }
        let mut hindsight = Hindsight {
            records: &mut self.all,
            view,
            rules,
            now,
        };
        hindsight.forecast(&claimed);
        view.journal.mark_read();

        let mut put_off = Vec::new();
        for (index, departure) in claimed {
            let is_plain =
                !departure.by_eviction_api() && departure.pod.meta.controller().is_some();
            if is_plain && departure.seen.elapsed() < OWNER_DELAY {
                put_off.push(departure);
                continue;
            }
            self.all[index].depart(&departure, view, now);
            view.journal.claimed.push(departure.clone());
            for record in &mut self.all {
                boundary::correct(record, &departure, view);
            }
        }
        let draining = self.draining();
        let leaving = put_off.iter().map(Departure::uid).collect();
        for forecast in forecast(&view.cluster, &draining, rules, now) {
            let mut open = self.all.iter_mut().filter(|record| record.is_open());
            if let Some(record) = open.find(|record| record.drain.node == forecast.node) {
                record.refresh(forecast, view, &leaving);
            }
        }
        let watching = view
            .feed(Kind::Pod)
            .first_list
            .map_or(now, |(_, time)| time);
        for record in &mut self.all {
            record.is_forecast = true;
            if let Some(term) = term {
                let is_ahead = |row: &Row| row.remains() && row.report.fate != Fate::Leaving;
                let is_drained = !record.rows.values().any(is_ahead);
                record
                    .unseen
                    .vouch(term.predecessor_seen, watching, is_drained);
            }
        }
        self.track(view, &leaving, |_| true, now);
        let again = !put_off.is_empty();
        view.journal.departures.extend(put_off);
        again
    }

    /// Brings up to date what changes with time alone. Nothing may have changed since `update`.
    /// Returns whether any record is different for it.
    pub(super) fn tick(&mut self, view: &View, now: Timestamp) -> bool {
        let before: Vec<_> = self.all.iter().map(|record| record.digest).collect();
        if self.all.iter().any(|record| record.is_waiting(now)) {
            self.track(
                view,
                &HashSet::default(),
                |record| record.is_waiting(now),
                now,
            );
        }
        !self.all.iter().map(|record| record.digest).eq(before)
    }

    fn track(
        &mut self,
        view: &View,
        leaving: &HashSet<String>,
        wanted: impl Fn(&Record) -> bool,
        now: Timestamp,
    ) {
        let wanted: Vec<_> = self.all.iter().map(wanted).collect();
        let draining = self.draining();
        let mut evicted = Vec::new();
        for record in &mut self.all {
            record.follow_pods(&view.cluster, leaving, now);
            let ended = !record.is_open();
            let rows = record.rows.values_mut().filter(|row| row.is_evicted());
            evicted.extend(rows.map(|row| Evicted { row, ended }));
        }
        outcome::track(evicted, view, &draining, now);
        let stale = view.stale_gaps();
        for (record, _) in self
            .all
            .iter_mut()
            .zip(wanted)
            .filter(|(_, wanted)| *wanted)
        {
            record.sum_up(&view.cluster, &stale, now);
        }
    }

    /// The record that a departure belongs in: the drain during which it happened, the one that it
    /// came just before or, if it was only seen after the cordon, one that has a row to correct.
    fn owner_of(&self, departure: &Departure) -> Option<usize> {
        let pod = &departure.pod;
        let has_row = |record: &Record| {
            departure.span.after < record.until && record.rows.contains_key(&departure.uid())
        };
        let records = self.all.iter().enumerate();
        let of_node = records.filter(|(_, record)| record.drain.node == pod.node);
        let covering = of_node
            .clone()
            .filter(|(_, record)| record.covers(departure));
        (covering.clone())
            .rfind(|(_, record)| departure.span.by > record.began.after)
            .or_else(|| covering.clone().next())
            .or_else(|| of_node.clone().rfind(|(_, record)| has_row(record)))
            .map(|(index, _)| index)
    }
}

pub(super) fn forecast(
    cluster: &Cluster,
    nodes: &[String],
    rules: &Rules,
    now: Timestamp,
) -> Vec<NodeForecast> {
    match nodes {
        [] => Vec::new(),
        _ => Forecaster::new(&cluster.snapshot(), rules, now).drain(nodes),
    }
}

/// Notes whether this replica saw the pods at the time when a drain began.
fn note_start(record: &mut Record, view: &View) {
    if std::mem::replace(&mut record.unseen.start_is_noted, true) {
        return;
    }
    let began = record.began;
    if view
        .feed(Kind::Pod)
        .first_list
        .is_some_and(|(version, _)| began.after < version)
    {
        record.unseen.inherited = true;
    } else if let Some(missed) = view
        .pods_missed
        .filter(|missed| began.after < missed.span.by)
    {
        record
            .unseen
            .pods_missed(missed, began.by > missed.span.after);
    } else if began.after < view.journal.overflowed_at {
        record.unseen.journal_overflowed();
    }
}
