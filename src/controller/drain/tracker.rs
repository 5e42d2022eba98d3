//! Every drain that is being followed, and the pass that brings their records up to date. A standby
//! keeps these too, so that it can take over with nothing missed.

mod beginnings;
mod first_look;
mod stored;

use std::time::Instant;

use foldhash::{HashMap, HashSet};
use jiff::{SignedDuration, Timestamp};

use super::outcome::{self, Evicted};
use super::record::{Record, RecordId};
use super::reforecast::{Reforecast, forecast_nodes};
use super::row::Row;
use super::{attribution, outages, preemption, resume, trigger};
use crate::api::{Drain, Fate, Outcome, PodReport};
use crate::cluster::Kind;
use crate::controller::cache::{ClusterCache, Departure, Relist, StoredReport};
use crate::controller::clock::Now;
use crate::controller::election::Term;
use crate::forecast::{DrainSigns, Rules};

pub(crate) use stored::Resumed;

/// After the end, deletions from before it can still be on their way for this long.
const LINGER: SignedDuration = SignedDuration::from_secs(30);
/// How long a drain that looks over may turn out to go on: its taint comes back, or it had no cordon
/// and evicts another pod.
const MAY_GO_ON: SignedDuration = SignedDuration::from_mins(10);

pub(crate) struct Tracker {
    signs: DrainSigns,
    /// A node's later drain comes after its earlier one.
    records: Vec<Record>,
    last_id: u64,
}

impl Tracker {
    pub(crate) fn new(signs: DrainSigns) -> Self {
        Self {
            signs,
            records: Vec::new(),
            last_id: 0,
        }
    }

    pub(crate) fn records(&self) -> &[Record] {
        &self.records
    }

    pub(crate) fn open(&self) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(|record| record.is_open())
    }

    pub(crate) fn get(&self, id: RecordId) -> Option<&Record> {
        self.records.iter().find(|record| record.id == id)
    }

    /// The record that a report holds.
    pub(crate) fn record_in(&self, stored: &StoredReport) -> Option<&Record> {
        self.records
            .iter()
            .find(|it| stored.is_record_of(&it.drain))
    }

    /// The record that a stored drain belongs to.
    pub(crate) fn find(&self, stored: &Drain) -> Option<&Record> {
        (self.records.iter()).find(|record| resume::is_same_drain(record, stored))
    }

    /// Whether a record is no longer needed in memory. That of a deleted Node is still part of the
    /// previews of its pool, while the pool is being drained.
    pub(crate) fn is_settled(&self, record: &Record, now: Timestamp) -> bool {
        let is_in_pool =
            || record.drain.node_deleted && self.open().any(|open| record.overlaps(open));
        let may_go_on =
            record.is_false_start() || record.drain.without_cordon && record.has_pods_to_leave();
        let linger = if may_go_on { MAY_GO_ON } else { LINGER };
        record.drain.time_since_end(now).is_some_and(|age| {
            age > Drain::SETTLE_LIMIT || age > linger && !record.awaits_pods() && !is_in_pool()
        })
    }

    pub(crate) fn forget(&mut self, id: RecordId) {
        self.records.retain(|record| record.id != id);
    }

    /// The nodes that have just lost a pod to what may be a drain whose cordon is yet to be seen.
    pub(crate) fn nodes_in_doubt(cache: &ClusterCache, now: Instant) -> HashSet<&str> {
        (cache.departures.unclaimed.iter())
            .filter(|departure| attribution::may_precede_cordon(departure, cache, now))
            .map(|departure| departure.pod.node.as_str())
            .collect()
    }

    /// Notes the Secret that holds a pod's manifest.
    pub(crate) fn set_rescue_secret(&mut self, pod_uid: &str, secret: &str) {
        for row in (self.records.iter_mut()).filter_map(|record| record.rows.get_mut(pod_uid)) {
            row.report.rescue_secret = Some(secret.to_owned());
        }
    }

    /// For a record whose report was deleted, and its Secrets with it.
    pub(crate) fn clear_rescue_secrets(&mut self, id: RecordId) {
        for record in self.records.iter_mut().filter(|record| record.id == id) {
            (record.rows.values_mut()).for_each(|row| row.report.rescue_secret = None);
        }
    }

    fn next_id(&mut self) -> RecordId {
        self.last_id += 1;
        RecordId(self.last_id)
    }

    fn draining_nodes(&self) -> Vec<String> {
        Vec::from_iter(self.open().map(|record| record.drain.node.clone()))
    }

    /// For a drain that need not be its node's latest.
    fn insert(&mut self, record: Record) {
        self.records.push(record);
        self.records
            .sort_by_key(|record| (record.is_open(), record.drain.version()));
    }

    pub(crate) fn pods_relisted(&mut self, relist: Relist) {
        for record in &mut self.records {
            if record.is_forecast() && record.until() > relist.span.after {
                let covers_start = record.drain.version() > relist.span.after;
                record.history_gaps.note_relist(relist, covers_start);
            }
        }
    }

    /// One pass, which brings every record up to date with the cache. Returns whether a departure
    /// was deferred, so that another pass must follow.
    pub(crate) fn update(
        &mut self,
        cache: &mut ClusterCache,
        rules: &Rules,
        term: Option<Term>,
        now: Now,
    ) -> bool {
        for record in &mut self.records {
            record
                .history_gaps
                .check_start(&record.drain.node, record.began, cache);
            if record.stage.has_just_ended() {
                attribution::release_later_departures(record, cache);
            }
            trigger::follow_claim(record, cache, now.wall);
        }
        let deferred = self.enter_departures(cache, rules, now);

        for forecast in forecast_nodes(&cache.cluster, &self.draining_nodes(), rules, now.wall) {
            let mut open = self.records.iter_mut().filter(|record| record.is_open());
            if let Some(record) = open.find(|record| record.drain.node == forecast.node) {
                record.refresh(forecast, cache, &deferred, now.instant);
            }
        }
        let first_list = cache.health(Kind::Pod).first_list;
        let watching = first_list.map_or(now.wall, |(_, time)| time);
        for record in &mut self.records {
            if record.stage.has_just_ended() && record.drain.node_deleted {
                record.mark_orphans();
            }
            record.stage = record.stage.after_pass();
            if let Some(term) = term {
                let is_ahead = |pod: &PodReport| pod.remains() && pod.fate != Fate::Leaving;
                let is_drained = !record.pods().any(is_ahead);
                let gaps = &mut record.history_gaps;
                gaps.note_unwatched_time(term.predecessor_seen, watching, is_drained);
            }
        }
        self.follow_pods(cache, &deferred, now);
        if preemption::enter(&mut self.records, cache, now) {
            self.follow_pods(cache, &deferred, now);
        }
        !deferred.is_empty()
    }

    /// Enters the new departures in their records, each with the forecast of the moment at which
    /// it left. Gives the UIDs of the pods whose departures must wait.
    fn enter_departures(
        &mut self,
        cache: &mut ClusterCache,
        rules: &Rules,
        now: Now,
    ) -> HashSet<String> {
        let record_for =
            |each: &Departure| attribution::record_for(each, &self.records, &cache.history);
        let claimed: Vec<_> = (cache.departures.unclaimed)
            .extract_if(.., |departure| record_for(departure).is_some())
            .filter_map(|departure| Some((record_for(&departure)?, departure)))
            .collect();
        for (index, departure) in &claimed {
            (self.records[*index].rows.get_mut(&departure.uid())).map(Row::unblock);
        }
        let reforecast = Reforecast {
            records: &mut self.records,
            cache,
            rules,
            now: now.wall,
        };
        reforecast.run(&claimed);

        let mut deferred = HashSet::default();
        for (index, departure) in claimed {
            if attribution::must_wait(&departure, now.instant) {
                deferred.insert(departure.uid());
                cache.departures.unclaimed.push(departure);
                continue;
            }
            attribution::enter(&mut self.records[index], &departure, cache, now);
            cache.departures.claimed.push(departure.clone());
            for record in &mut self.records {
                attribution::correct(record, &departure, cache);
            }
        }
        // What is deferred must not expire, however late the next pass comes.
        let delay = (!deferred.is_empty()).then_some(attribution::OWNER_DELAY);
        let done_until = now.instant - delay.unwrap_or_default();
        cache.history.mark_read(done_until);
        deferred
    }

    /// Brings up to date what changes with time alone. The cache must not have changed since
    /// `update`. Gives the records that may be different for it.
    pub(crate) fn tick(&mut self, cache: &ClusterCache, now: Now) -> Vec<RecordId> {
        let has_timer = |row: &Row| {
            let is_pending = row.is_evicted() && outcome::is_pending(row, now.wall);
            is_pending || row.is_unblocking() || row.report.outcome == Outcome::Terminating
        };
        let waiting: Vec<_> = (self.records.iter())
            .filter(|record| record.has_timer() || record.rows.values().any(has_timer))
            .map(|record| record.id)
            .collect();
        if !waiting.is_empty() {
            self.follow_pods(cache, &HashSet::default(), now);
        }
        waiting
    }

    fn follow_pods(&mut self, cache: &ClusterCache, deferred: &HashSet<String>, now: Now) {
        let draining = self.draining_nodes();
        let mut evicted = Vec::new();
        for record in &mut self.records {
            record.follow_pods(&cache.cluster, deferred, now);
            let end = record.stage.end();
            let rows = record.rows.values_mut().filter(|row| row.is_evicted());
            evicted.extend(rows.map(|row| Evicted { row, end }));
        }
        outcome::track(evicted, cache, &draining, now.wall);
        if cache.sees_drains() {
            outages::track(&mut self.records, &cache.cluster, now.wall);
        }
        let mut awaited: HashMap<String, Vec<PodReport>> = HashMap::default();
        for record in &mut self.records {
            record.summarize(&cache.cluster, now);
            if record.is_open() {
                record.awaited_from_earlier =
                    awaited.remove(&record.drain.node_uid).unwrap_or_default();
            } else {
                let pods = record.pods().filter(|pod| pod.holds_power_off());
                let of_node = awaited.entry(record.drain.node_uid.clone()).or_default();
                of_node.extend(pods.cloned());
                record.awaited_from_earlier.clear();
            }
        }
    }
}
