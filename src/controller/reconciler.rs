//! The one loop: take in what changed, forecast, merge with what has happened, publish.
//!
//! It owns all state and has a thread to itself, so that a long forecast holds up neither the
//! watches, the probes nor the Lease.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};
use tracing::info;

use super::admin::Startup;
use super::agenda::{self, Agenda};
use super::lease::{Leadership, Term};
use super::metrics::{Metrics, labels};
use super::pace::Pace;
use super::publisher::Target;
use super::records::Records;
use super::reports::Reports;
use super::stored::Stored;
use super::view::{News, View};
use super::{Message, gauges, memory, preview};
use crate::cluster::Kind;
use crate::forecast::Rules;
use crate::source::watch::Event;

const TICK: Duration = Duration::from_secs(2);
/// A forecast depends on the time too, as when a grace period runs out.
const REFRESH: Duration = Duration::from_secs(60);
const PUBLISH_RETRY: Duration = Duration::from_millis(50);
const SURVEY_DELAY: Duration = Duration::from_millis(300);
const MESSAGES_AT_ONCE: usize = 1024;

/// The reconciler's ties to the rest of the process.
pub(super) struct Links {
    pub(super) runtime: Handle,
    pub(super) outbox: mpsc::Sender<Message>,
    pub(super) leadership: Leadership,
    pub(super) startup: watch::Sender<Startup>,
    pub(super) metrics: Arc<Metrics>,
}

pub(super) struct Reconciler {
    links: Links,
    rules: Arc<Rules>,
    view: View,
    reports: Reports,
    records: Records,
    agenda: Agenda,
    started: bool,
    leading: bool,
    steady: bool,
    drains: Pace,
    previews: Pace,
    survey: Pace,
    publish_at: Option<Instant>,
    tick_at: Instant,
    refresh_at: Instant,
}

impl Reconciler {
    pub(super) fn new(links: Links, rules: Rules, records: Records, agenda: Agenda) -> Self {
        Self {
            links,
            rules: Arc::new(rules),
            view: View::new(),
            reports: Reports::new(),
            records,
            agenda,
            started: false,
            leading: false,
            steady: false,
            drains: Pace::new(Duration::from_millis(100), 4),
            previews: Pace::new(Duration::from_millis(250), 9),
            survey: Pace::new(Duration::from_secs(1), 19),
            publish_at: None,
            tick_at: Instant::now(),
            refresh_at: Instant::now() + REFRESH,
        }
    }

    /// Returns when told to stop, once what is known has been written.
    pub(super) async fn run(mut self, mut inbox: mpsc::Receiver<Message>) {
        let mut stopping = false;
        loop {
            let first = tokio::time::timeout_at(self.next_wake().into(), inbox.recv()).await;
            let more = std::iter::from_fn(|| inbox.try_recv().ok()).take(MESSAGES_AT_ONCE);
            for message in first.ok().flatten().into_iter().chain(more) {
                stopping |= matches!(message, Message::Stop);
                self.receive(message);
            }
            self.step(Timestamp::now());
            if stopping && self.publish_at.is_none() && self.agenda.publisher.is_idle() {
                return;
            }
        }
    }

    fn next_wake(&self) -> Instant {
        let drains = self.drains.due().filter(|_| self.started);
        let leader = [self.previews.due(), self.survey.due(), self.publish_at];
        let leader = leader.into_iter().flatten().filter(|_| self.leading);
        leader.chain(drains).fold(self.tick_at, Instant::min)
    }

    fn receive(&mut self, message: Message) {
        match message {
            Message::Object(kind, event) => {
                for news in self.view.apply(kind, event, &self.links.metrics) {
                    self.hear(news);
                }
            }
            Message::Report(event) => self.report_changed(event),
            Message::Written(target, result) => {
                self.agenda
                    .publisher
                    .finished(&target, result.as_ref().err());
                let (Target::Report(name) | Target::Secret(name)) = &target;
                if let Ok(done) = result
                    && self
                        .agenda
                        .done(name, *done, &mut self.records, &mut self.reports)
                {
                    self.drains.want();
                }
                self.publish_at = Some(Instant::now());
            }
            Message::Answers(answers) => {
                self.previews.finish();
                self.agenda.answers = answers.into_iter().collect();
                self.publish_at = Some(Instant::now());
            }
            Message::Surveyed => drop(self.survey.finish()),
            Message::Leadership => {}
            Message::Stop => self.drains.hurry(),
        }
    }

    fn hear(&mut self, news: News) {
        match news {
            News::Facts => {
                self.drains.want();
                self.previews.want();
                self.survey.want_after(SURVEY_DELAY);
            }
            News::Currency => {
                self.drains.hurry();
                self.previews.hurry();
                self.survey.want();
            }
            News::Node(node) => {
                if self.records.node_changed(node, Timestamp::now()) {
                    self.drains.hurry();
                }
            }
            News::PodsMissed(missed) => self.records.pods_missed(missed),
        }
    }

    fn report_changed(&mut self, event: Event<Option<Box<Stored>>>) {
        if let Event::Put(meta, Some(stored)) = &event
            && stored.drain().is_none()
        {
            let known = self.reports.by_name.get(meta.name.as_str());
            if known.is_none_or(|known| {
                (&known.uid, known.generation) != (&stored.uid, stored.generation)
            }) {
                // Our own records are created without a status too.
                if stored.labelled {
                    self.previews.want()
                } else {
                    self.previews.hurry()
                }
            } else if known.is_some_and(|known| known.version < stored.version) {
                self.previews.want();
            }
        }
        let connected = self.view.feed(Kind::Node).is_current();
        for deleted in self.reports.apply(event, connected, &self.links.metrics) {
            agenda::forget(&deleted, &mut self.records, &self.reports);
            if let Some(status) = deleted
                .status
                .filter(|_| self.agenda.rescue && self.leading)
            {
                self.agenda.orphans.extend(status.rescue_secrets);
            }
        }
        self.publish_at = Some(Instant::now());
    }

    fn step(&mut self, now: Timestamp) {
        self.follow_startup();
        let term = self.links.leadership.term().filter(|_| self.started);
        if self.leading != term.is_some() {
            self.leading = term.is_some();
            self.links.metrics.leader.set(self.leading.into());
            self.records
                .all
                .iter_mut()
                .for_each(|record| record.is_written = false);
            self.agenda.answers.clear();
            self.hear(News::Currency);
        }
        // What was held back predates the backlog, and must be worked out again before it goes.
        let was_steady = std::mem::replace(&mut self.steady, term.is_some_and(Term::is_steady));
        if self.steady && !was_steady {
            self.agenda.answers.clear();
            self.hear(News::Currency);
        }
        if self.started {
            self.absorb(now);
            if self.drains.start() {
                self.update_drains(term, now);
            }
        }
        if Instant::now() >= self.tick_at {
            self.tick(now);
        }
        if !self.leading {
            self.publish_at = None;
            return;
        }
        if self.publish_at.is_some_and(|at| at <= Instant::now()) {
            let waiting = self
                .agenda
                .publish(&self.records, &self.reports, self.steady, now);
            self.publish_at = waiting.then(|| Instant::now() + PUBLISH_RETRY);
        }
        if self.previews.start() {
            self.answer_previews();
        }
        if self.survey.start() {
            let (cluster, rules) = (self.view.cluster.clone(), self.rules.clone());
            let (metrics, is_current) = (
                self.links.metrics.clone(),
                self.view.stale_gaps().is_empty(),
            );
            self.in_background(move || {
                gauges::survey(&cluster, &rules, is_current, &metrics);
                Message::Surveyed
            });
        }
    }

    fn follow_startup(&mut self) {
        let feeds = || self.view.feeds().iter().chain([&self.reports.feed]);
        self.links
            .metrics
            .data_current
            .set(feeds().all(|feed| feed.is_current()).into());
        let usable = self.view.is_usable() && self.reports.feed.first_list.is_some();
        if usable && !std::mem::replace(&mut self.started, true) {
            let count = |kind| self.view.cluster.count(kind);
            info!(
                nodes = count(Kind::Node),
                pods = count(Kind::Pod),
                "Read the cluster"
            );
            self.tick_at = Instant::now();
        }
        let unlisted = feeds()
            .filter(|feed| feed.first_list.is_none())
            .map(|feed| feed.plural);
        let startup = Startup {
            unlisted: unlisted.collect(),
            usable: self.started,
        };
        self.links
            .startup
            .send_if_modified(|old| std::mem::replace(old, startup) != *old);
    }

    fn absorb(&mut self, now: Timestamp) {
        for (name, stored) in &mut self.reports.by_name {
            // The watch can show a write of ours before its answer comes.
            if stored.unabsorbed.is_none() || self.agenda.publisher.is_writing(name) {
                continue;
            }
            let Some(status) = stored.unabsorbed.take() else {
                continue;
            };
            let is_echo = self
                .records
                .all
                .iter()
                .any(|r| r.is_written && stored.records(&r.drain));
            if !is_echo {
                stored.unabsorbed = self.records.absorb(status, &self.view, self.leading, now);
                if stored.unabsorbed.is_none() {
                    if self.leading {
                        self.drains.hurry()
                    } else {
                        self.drains.want()
                    }
                }
            }
        }
    }

    fn update_drains(&mut self, term: Option<Term>, now: Timestamp) {
        let phases = |records: &Records| Vec::from_iter(records.all.iter().map(|r| r.head.phase));
        let before = phases(&self.records);
        if self.records.update(&mut self.view, &self.rules, term, now) {
            self.drains.want();
        }
        let took = self.drains.finish();
        if !self.records.all.is_empty() {
            self.links
                .metrics
                .forecast_duration
                .observe(took.as_secs_f64());
            // A preview of nodes that are being drained follows their records.
            if before == phases(&self.records) {
                self.previews.want()
            } else {
                self.previews.hurry()
            }
        }
        gauges::show_drains(&self.records, &self.reports, &self.links.metrics, now);
        self.publish_at = Some(Instant::now());
    }

    fn tick(&mut self, now: Timestamp) {
        self.tick_at = Instant::now() + TICK;
        self.links.metrics.last_sync.set(now.as_second());
        let counts = Kind::ALL
            .iter()
            .map(|&kind| (kind.name(), self.view.cluster.count(kind)));
        let counts = counts.chain([("DrainReport", self.reports.by_name.len())]);
        self.links.metrics.objects.replace(
            counts
                .map(|(kind, n)| (labels([&kind]), n as i64))
                .collect(),
        );
        if self.agenda.publisher.is_idle() {
            self.reports.deleted_at.clear();
        }
        self.view
            .journal
            .trim(!self.view.sees_drains() || !self.started);
        if !self.started {
            return;
        }
        if Instant::now() >= self.refresh_at {
            self.refresh_at = Instant::now() + REFRESH;
            self.drains.want();
            self.previews.want();
        }
        if !self.drains.is_wanted() && self.records.tick(&self.view, now) {
            self.previews.want();
        }
        if self.view.sees_drains() {
            agenda::drop_settled(&mut self.records, &self.reports, self.leading, now);
        }
        gauges::show_drains(&self.records, &self.reports, &self.links.metrics, now);
        self.publish_at = Some(Instant::now());
    }

    fn answer_previews(&mut self) {
        let questions = preview::questions(&self.reports, &self.records, &self.view.cluster);
        if questions.is_empty() {
            self.previews.finish();
            return;
        }
        let (cluster, rules) = (self.view.cluster.clone(), self.rules.clone());
        let stale = self.view.stale_gaps();
        self.in_background(move || {
            Message::Answers(preview::answers(questions, &cluster, &rules, &stale))
        });
    }

    /// For forecasts that may be large, and that a cordon must not wait behind.
    fn in_background(&self, work: impl FnOnce() -> Message + Send + 'static) {
        let outbox = self.links.outbox.clone();
        memory::release_spare();
        self.links.runtime.spawn_blocking(move || {
            let done = work();
            memory::release_spare();
            outbox.blocking_send(done).ok()
        });
    }
}
