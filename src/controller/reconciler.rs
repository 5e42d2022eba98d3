//! The one loop's state and its step: take in what changed, update the records, and say what to
//! write. It does no I/O and reads no clock of its own, so a test can play any race.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tracing::{info, warn};

use super::cache::{ClusterCache, CustomWatches, Decoded, ReportCache, StoredReport, Update};
use super::clock::Now;
use super::drain::{RecordId, Resumed, Tracker};
use super::election::Term;
use super::metrics::{Metrics, gauges};
use super::notice::StoredNotice;
use super::publish::{self, Done, NewEvent, Publisher, Retention, Target, Write, WriteError};
use super::status::{
    Answer, LONGEST_PASS, Previews, Questions, Rebuilt, RecordStatuses, StatusSettings,
};
use super::survey::{Surveyed, Surveys};
use super::throttle::Throttle;
use crate::api::LeaseReference;
use crate::assess::Accepted;
use crate::cluster::{
    CustomKind, CustomObject, DecodeError, Kind, Params, PolicyNeeds, ServerVersion,
};
use crate::forecast::{DrainSigns, Rules};
use crate::source::watch::Event;

const TICK: Duration = Duration::from_secs(2);
/// A forecast depends on the time too, as when a grace period runs out.
const RESYNC: Duration = Duration::from_secs(60);
const PUBLISH_RETRY: Duration = Duration::from_millis(50);

pub(super) enum Input {
    Object(Kind, Event<Result<Decoded, DecodeError>>),
    Custom(Arc<CustomKind>, Event<Option<CustomObject>>),
    PolicyParams(Vec<Params>),
    ServerVersion(ServerVersion),
    Report(Event<Option<Box<StoredReport>>>),
    Notice(Event<Option<StoredNotice>>),
    Written(Target, Box<Result<Done, WriteError>>),
    Answers(Vec<Answer>),
    Surveyed(Surveyed),
    /// This replica has started or stopped leading.
    LeadershipChanged,
    /// The process is stopping: write what is known.
    Flush,
}

pub(super) enum Effect {
    /// Its result comes back as `Input::Written`.
    Write(Target, Box<Write>),
    Event(NewEvent),
    /// A forecast that may be large, and that a cordon must not wait behind.
    Background(Box<dyn FnOnce() -> Input + Send>),
}

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) rules: Arc<Rules>,
    pub(super) accepted: Arc<Accepted>,
    pub(super) lease: LeaseReference,
    pub(super) signs: DrainSigns,
    pub(super) retention: Retention,
    pub(super) rescue: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// The first lists are still on their way.
    Starting,
    /// etcd was restored, so nothing that it knows can be trusted.
    Void,
    Standby,
    /// Unless it is steady, watches may be delivering a backlog, and no gate is opened.
    Leader {
        is_steady: bool,
    },
}

pub(super) struct Reconciler {
    rules: Arc<Rules>,
    accepted: Arc<Accepted>,
    metrics: Arc<Metrics>,
    state: State,

    cache: ClusterCache,
    have_policies_changed: bool,
    custom: CustomWatches,
    reports: ReportCache,
    tracker: Tracker,
    statuses: RecordStatuses,
    previews: Previews,
    surveys: Surveys,
    publisher: Publisher,

    drain_pass: Throttle,
    preview_pass: Throttle,
    publish_at: Option<Instant>,
    tick_at: Instant,
    resync_at: Instant,
    effects: Vec<Effect>,
}

impl Reconciler {
    pub(super) fn new(settings: Settings, metrics: Arc<Metrics>, now: Instant) -> Self {
        let (rules, accepted) = (settings.rules.clone(), settings.accepted.clone());
        Self {
            surveys: Surveys::new(rules, accepted, metrics.clone(), now),
            rules: settings.rules,
            accepted: settings.accepted.clone(),
            metrics: metrics.clone(),
            state: State::Starting,
            cache: ClusterCache::new(),
            have_policies_changed: false,
            custom: CustomWatches::default(),
            reports: ReportCache::new(),
            tracker: Tracker::new(settings.signs),
            statuses: RecordStatuses::new(StatusSettings {
                lease: settings.lease,
                accepted: settings.accepted,
            }),
            previews: Previews::default(),
            publisher: Publisher::new(settings.retention, settings.rescue, metrics),
            drain_pass: Throttle::new(Duration::from_millis(100), 4, now),
            preview_pass: Throttle::new(Duration::from_millis(250), 9, now),
            publish_at: None,
            tick_at: now,
            resync_at: now + RESYNC,
            effects: Vec::new(),
        }
    }

    /// The kinds that the first report waits for. Once there are none, the replica is Ready.
    pub(super) fn awaited_kinds(&self) -> Vec<&'static str> {
        let reports = Some(&self.reports.health).filter(|health| !health.is_listed());
        let kinds = self.cache.awaited().map(Kind::plural);
        kinds.chain(reports.map(|health| health.plural)).collect()
    }

    /// What admission policies need to have read, if that may have changed since the last call.
    pub(super) fn new_policy_needs(&mut self) -> Option<PolicyNeeds> {
        std::mem::take(&mut self.have_policies_changed)
            .then(|| PolicyNeeds::of(&self.cache.cluster))
    }

    /// Whether it has found that etcd was restored, and must be replaced by a new one.
    pub(super) fn is_void(&self) -> bool {
        self.state == State::Void
    }

    pub(super) fn cannot_shut_gate(&self) -> bool {
        self.publisher.cannot_shut_gate
    }

    pub(super) fn has_unwritten(&self) -> bool {
        let is_behind = self.is_leader() && self.drain_pass.is_requested();
        is_behind || self.publish_at.is_some() || !self.publisher.is_idle()
    }

    /// When `step` must next run, if no input comes first.
    pub(super) fn next_wake(&self, now: Instant) -> Instant {
        let drains = (self.drain_pass.due_at(now)).filter(|_| self.state != State::Starting);
        let previews = self.preview_pass.due_at(now).filter(|_| drains.is_none());
        let as_leader = [previews, self.surveys.due_at(now), self.publish_at]
            .into_iter()
            .flatten();
        (as_leader.filter(|_| self.is_leader()).chain(drains)).fold(self.tick_at, Instant::min)
    }

    fn is_leader(&self) -> bool {
        matches!(self.state, State::Leader { .. })
    }

    pub(super) fn receive(&mut self, input: Input, now: Now) {
        match input {
            Input::Object(kind, event) => {
                let health = self.cache.health(kind);
                if !matches!(&event, Event::Failed(fault) if health.expects(fault)) {
                    self.count_failure(kind.name(), &event);
                }
                for update in self.cache.apply(kind, event, now) {
                    self.have_policies_changed |= kind.has_expressions();
                    self.on_update(kind, update, now);
                }
            }
            Input::Custom(kind, event) => {
                if self.custom.apply(&kind, event, &mut self.cache.cluster) {
                    self.facts_changed(now);
                }
            }
            Input::PolicyParams(params) => {
                if *self.cache.cluster.policy_params != params {
                    self.cache.cluster.policy_params = params.into();
                    self.facts_changed(now);
                }
            }
            Input::ServerVersion(version) => {
                if self.cache.cluster.server_version.replace(version) != Some(version) {
                    self.facts_changed(now);
                }
            }
            Input::Report(event) => {
                self.count_failure("DrainReport", &event);
                self.on_report(event, now);
            }
            Input::Notice(event) => {
                self.publisher.notice.follow(event);
                self.publish_at = Some(now.instant);
            }
            Input::Written(target, result) => self.on_written(&target, *result, now.instant),
            Input::Answers(answers) => {
                self.preview_pass.finish(now.instant);
                self.previews.receive(answers, now.instant);
                self.publish_at = Some(now.instant);
            }
            Input::Surveyed(result) => {
                self.surveys
                    .receive(result, &mut self.publisher.notice, now.instant);
                self.publish_at = Some(now.instant);
            }
            Input::LeadershipChanged => {}
            Input::Flush => self.drain_pass.request_now(),
        }
    }

    fn on_written(&mut self, target: &Target, result: Result<Done, WriteError>, now: Instant) {
        // The pod's row names its Secret now.
        if matches!(result, Ok(Done::RescueSecret(_))) {
            self.drain_pass.request();
        }
        let (tracker, reports) = (&mut self.tracker, &mut self.reports);
        let events = self
            .publisher
            .finish_write(target, result, tracker, reports, now);
        self.effects.extend(events.into_iter().map(Effect::Event));
        self.publish_at = Some(now);
    }

    fn count_failure<T>(&self, kind: &str, event: &Event<T>) {
        if matches!(event, Event::Failed(_)) {
            self.metrics.watch_errors.with_label_values(&[kind]).inc();
        }
    }

    fn facts_changed(&mut self, now: Now) {
        self.drain_pass.request();
        self.preview_pass.request();
        self.surveys.facts_changed(now.instant);
    }

    fn on_update(&mut self, kind: Kind, update: Update, now: Now) {
        match update {
            Update::FactsChanged => self.facts_changed(now),
            Update::HealthChanged => self.health_changed(now),
            Update::Node(node) => {
                if self.tracker.node_changed(node, &self.cache.cluster, now) {
                    self.drain_pass.request_now();
                }
            }
            Update::LosablePodChanged(node) => {
                if self.is_leader() && self.publisher.notice.is_watched() {
                    self.surveys.recheck(node, now.instant);
                }
            }
            Update::Restored => self.state = State::Void,
            Update::PodsRelisted(relist) => self.tracker.pods_relisted(relist),
            Update::Undecodable => {
                (self.metrics.watch_errors.with_label_values(&[kind.name()])).inc()
            }
        }
    }

    fn on_report(&mut self, event: Event<Option<Box<StoredReport>>>, now: Now) {
        if let Event::Put(meta, Some(new)) = &event
            && new.drain().is_none()
        {
            let known = self.reports.get(&meta.name);
            let is_new_question =
                known.is_none_or(|old| (&old.uid, old.generation) != (&new.uid, new.generation));
            // Our own records are created without a status too.
            if is_new_question && !new.is_labelled {
                self.preview_pass.request_now();
            } else if known.is_none_or(|old| old.version < new.version) {
                self.preview_pass.request();
            }
        }
        let is_connected = self.cache.health(Kind::Node).is_current();
        for deleted in self.reports.apply(event, is_connected, now.wall) {
            let (tracker, reports) = (&mut self.tracker, &self.reports);
            self.publisher
                .report_deleted(&deleted, tracker, reports, now.instant);
            self.drain_pass.request();
        }
        self.publish_at = Some(now.instant);
    }

    fn health_changed(&mut self, now: Now) {
        self.redo_everything();
        let has_outage = !self.cache.staleness().outages.is_empty();
        let has_started = self.state != State::Starting;
        self.surveys
            .set_outage(has_outage, has_started, now.instant);
    }

    fn redo_everything(&mut self) {
        self.drain_pass.request_now();
        self.preview_pass.request_now();
        self.surveys.request();
    }

    /// Does what is due. `term` is this replica's, while it leads.
    pub(super) fn step(&mut self, term: Option<Term>, clock: impl Fn() -> Now) -> Vec<Effect> {
        if self.is_void() {
            return Vec::new();
        }
        let now = clock();
        self.update_state(term, now);
        let mut has_passed = false;
        if self.state != State::Starting {
            self.resume_stored_records(now);
            has_passed = !self.take_first_look(now) && self.drain_pass.start(now.instant);
        }
        if has_passed {
            self.update_drains(term, clock);
        }
        // A preview takes rows from the records, which must have seen all that it sees.
        let are_records_current = has_passed || !self.drain_pass.is_requested();
        if now.instant >= self.tick_at {
            self.tick(now);
        }
        match self.state {
            State::Leader { is_steady } => {
                self.publish(is_steady, now);
                if are_records_current {
                    self.start_previews(now);
                }
                self.start_surveys(now);
            }
            _ => self.publish_at = None,
        }
        std::mem::take(&mut self.effects)
    }

    fn update_state(&mut self, term: Option<Term>, now: Now) {
        let is_current = self.cache.is_current() && self.reports.health.is_current();
        self.metrics.data_current.set(is_current.into());
        if self.state == State::Starting {
            if !self.awaited_kinds().is_empty() {
                return;
            }
            let [nodes, pods] = [Kind::Node, Kind::Pod].map(|kind| self.cache.cluster.count(kind));
            info!(nodes, pods, "Read the cluster");
            for warning in self.rules.misspellings(&self.cache.cluster) {
                warn!("Check the rules: {warning}");
            }
            self.tick_at = now.instant;
        }
        let state = term.map_or(State::Standby, |term| State::Leader {
            is_steady: term.is_steady(now.instant),
        });
        if term.is_some() != self.is_leader() {
            self.metrics.leader.set(term.is_some().into());
            self.publisher.set_leader(term.is_some());
        }
        // What was held back predates the change, and must be worked out again before it goes.
        if std::mem::replace(&mut self.state, state) != state {
            self.previews.clear();
            self.redo_everything();
        }
    }

    fn resume_stored_records(&mut self, now: Now) {
        let is_leader = self.is_leader();
        self.reports.offer_unmerged(|name, status, is_settled| {
            // The watch can show a write of ours before its answer comes.
            let is_writing = self.publisher.is_writing(name);
            let Some(drain) = status.drain.as_ref().filter(|_| !is_writing) else {
                return false;
            };
            if (self.tracker.find(drain)).is_some_and(|record| self.publisher.has_written(record)) {
                return true;
            }
            let cache = &self.cache;
            let resumed = if is_settled {
                self.tracker.resume_settled(name, drain, cache, now)
            } else {
                self.tracker.resume(drain, status, cache, is_leader, now)
            };
            match resumed {
                Resumed::NotYet => return false,
                Resumed::Frozen => return true,
                Resumed::Into(record) => self.publisher.resumed(record, status),
            }
            match is_leader {
                true => self.drain_pass.request_now(),
                false => self.drain_pass.request(),
            }
            true
        });
    }

    /// Returns whether a new cordon has a first report, which is to be written before the next pass.
    fn take_first_look(&mut self, now: Now) -> bool {
        let (is_leader, tracker) = (self.is_leader(), &mut self.tracker);
        let look = is_leader.then(|| tracker.take_first_look(&self.cache, &self.rules, now));
        let Some(record) = look.flatten() else {
            return false;
        };
        self.rebuild_statuses(|id| id == record, now);
        self.drain_pass.request_now();
        self.publish_at = Some(now.instant);
        true
    }

    fn update_drains(&mut self, term: Option<Term>, clock: impl Fn() -> Now) {
        let now = clock();
        if self.tracker.update(&mut self.cache, &self.rules, term, now) {
            self.drain_pass.request();
        }
        self.statuses.is_behind = clock().instant - now.instant >= LONGEST_PASS;
        self.rebuild_statuses(|_| true, now);
        let took = self.drain_pass.finish(clock().instant);
        if !self.tracker.records().is_empty() {
            self.metrics.forecast_duration.observe(took.as_secs_f64());
        }
        if self.statuses.is_behind {
            // By then the changes that queued up behind this pass have been taken in.
            self.tick_at = now.instant + took + TICK;
        }
        self.show_drains(now);
    }

    /// A preview of nodes that are being drained follows their records.
    fn rebuild_statuses(&mut self, which: impl Fn(RecordId) -> bool, now: Now) {
        match (self.statuses).rebuild(&self.tracker, which, &self.cache, now.wall) {
            Rebuilt::Same => {}
            Rebuilt::Details => self.preview_pass.request(),
            Rebuilt::Headline => self.preview_pass.request_now(),
        }
    }

    fn show_drains(&mut self, now: Now) {
        let (tracker, statuses, reports) = (&self.tracker, &self.statuses, &self.reports);
        let policy = self.accepted.in_cluster(&self.cache.cluster, now.wall);
        gauges::show_drains(tracker, statuses, reports, policy, &self.metrics, now.wall);
        self.publish_at = Some(now.instant);
    }

    /// Does what follows from the passing of time.
    fn tick(&mut self, now: Now) {
        self.tick_at = now.instant + TICK;
        self.metrics.last_sync.set(now.wall.as_second());
        gauges::show_objects(&self.cache.cluster, &self.reports, &self.metrics);
        if self.publisher.is_idle() {
            self.reports.clear_tombstones();
        }
        if self.state == State::Starting {
            return;
        }
        if self.tracker.find_drains_without_cordon(&self.cache, now) {
            self.drain_pass.request_now();
        }
        self.cache.trim(now.instant);
        if now.instant >= self.resync_at {
            self.resync_at = now.instant + RESYNC;
            self.drain_pass.request();
            self.preview_pass.request();
            self.surveys.time_passed(&self.cache.cluster, now);
        }
        if self.previews.is_any_doubted() {
            self.preview_pass.request();
        }
        if !self.drain_pass.is_requested() {
            let waiting = self.tracker.tick(&self.cache, now);
            // Nothing has changed since the last pass began, however long it took.
            let was_behind = std::mem::take(&mut self.statuses.is_behind);
            self.rebuild_statuses(|id| was_behind || waiting.contains(&id), now);
        }
        if self.cache.sees_drains() {
            let (tracker, statuses, reports) = (&mut self.tracker, &self.statuses, &self.reports);
            self.publisher
                .forget_settled(tracker, statuses, reports, now.wall);
        }
        self.show_drains(now);
    }

    fn publish(&mut self, is_steady: bool, now: Now) {
        if self.publish_at.is_none_or(|at| at > now.instant) {
            return;
        }
        let (tracker, statuses, reports) = (&self.tracker, &self.statuses, &self.reports);
        let (previews, publisher) = (&mut self.previews, &mut self.publisher);
        previews.prune(reports, tracker, statuses);
        let (writes, is_any_waiting) =
            publisher.start_writes(tracker, statuses, previews, reports, is_steady, now);
        let effect = |(target, write)| Effect::Write(target, Box::new(write));
        self.effects.extend(writes.into_iter().map(effect));
        self.publish_at = is_any_waiting.then(|| now.instant + PUBLISH_RETRY);
    }

    fn start_previews(&mut self, now: Now) {
        if self.preview_pass.start(now.instant) {
            let previews = publish::previews(&self.tracker, &self.reports);
            match Questions::new(previews, &self.tracker, &self.statuses, &self.cache, now) {
                Some(questions) => {
                    let rules = self.rules.clone();
                    let work = move || Input::Answers(questions.answer(&rules));
                    self.effects.push(Effect::Background(Box::new(work)));
                }
                None => self.receive(Input::Answers(Vec::new()), now),
            }
        }
    }

    fn start_surveys(&mut self, now: Now) {
        let notice = &mut self.publisher.notice;
        for survey in self.surveys.start(&self.cache.cluster, notice, now) {
            let work = move || Input::Surveyed(survey());
            self.effects.push(Effect::Background(Box::new(work)));
        }
    }
}
