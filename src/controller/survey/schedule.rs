//! When every node is surveyed, and when only those whose bare pods have changed.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::expiry;
use super::run::Survey;
use crate::assess::Accepted;
use crate::cluster::{Cluster, Text};
use crate::controller::clock::Now;
use crate::controller::metrics::{Metrics, SurveyReadings};
use crate::controller::notice::{NoticeKeeper, Round, Warnings};
use crate::controller::throttle::Throttle;
use crate::forecast::Rules;

/// The records that the same change bears on go first.
const DELAY: Duration = Duration::from_millis(300);
/// A broken watch is mostly followed by a list, whose memory should not add to a survey's.
const DELAY_IN_OUTAGE: Duration = Duration::from_secs(30);

pub(crate) enum Surveyed {
    AllNodes(Round, Warnings),
    /// These were forecast again for the notice alone.
    Nodes(Round, BTreeSet<Text>, Warnings),
}

pub(crate) struct Surveys {
    rules: Arc<Rules>,
    accepted: Arc<Accepted>,
    metrics: Arc<Metrics>,
    of_all_nodes: Throttle,
    of_changed_nodes: Throttle,
    changed_nodes: BTreeSet<Text>,
    has_outage: bool,
}

impl Surveys {
    pub(crate) fn new(
        rules: Arc<Rules>,
        accepted: Arc<Accepted>,
        metrics: Arc<Metrics>,
        now: Instant,
    ) -> Self {
        Self {
            rules,
            accepted,
            metrics,
            of_all_nodes: Throttle::new(Duration::from_secs(1), 19, now),
            of_changed_nodes: Throttle::new(Duration::from_secs(2), 9, now),
            changed_nodes: BTreeSet::new(),
            has_outage: false,
        }
    }

    pub(crate) fn due_at(&self, now: Instant) -> Option<Instant> {
        let throttles = [&self.of_all_nodes, &self.of_changed_nodes];
        throttles.iter().filter_map(|it| it.due_at(now)).min()
    }

    pub(crate) fn request(&mut self) {
        self.of_all_nodes.request();
    }

    pub(crate) fn facts_changed(&mut self, now: Instant) {
        self.of_all_nodes.request_from(now + DELAY);
    }

    /// An expiry draws nearer with no change in the cluster.
    pub(crate) fn time_passed(&mut self, cluster: &Cluster, now: Now) {
        if expiry::is_any_near(cluster, now.wall) {
            self.request();
        }
    }

    /// Has the node forecast again soon, however long the next survey of all nodes is in coming.
    pub(crate) fn recheck(&mut self, node: Text, now: Instant) {
        self.changed_nodes.insert(node);
        self.of_changed_nodes.request_from(now + DELAY);
    }

    pub(crate) fn set_outage(&mut self, has_outage: bool, has_started: bool, now: Instant) {
        let had_outage = std::mem::replace(&mut self.has_outage, has_outage);
        match (had_outage, has_outage) {
            (false, true) if has_started => {
                SurveyReadings::withdraw_safe(&self.metrics);
                self.of_all_nodes.postpone(now + DELAY_IN_OUTAGE);
            }
            (true, false) => self.of_all_nodes.request_now(),
            _ => {}
        }
    }

    /// Gives the work that is due. The result of each piece must go to `receive`.
    pub(crate) fn start(
        &mut self,
        cluster: &Cluster,
        notice: &mut NoticeKeeper,
        now: Now,
    ) -> Vec<Box<dyn FnOnce() -> Surveyed + Send>> {
        let survey = || Survey {
            cluster: cluster.clone(),
            rules: self.rules.clone(),
            accepted: self.accepted.clone(),
            now: now.wall,
        };
        let mut work: Vec<Box<dyn FnOnce() -> Surveyed + Send>> = Vec::new();
        if self.of_all_nodes.start(now.instant) {
            let (survey, round) = (survey(), notice.begin_round());
            let (has_outage, metrics) = (self.has_outage, self.metrics.clone());
            work.push(Box::new(move || {
                Surveyed::AllNodes(round, survey.of_all_nodes(has_outage, &metrics))
            }));
        }
        if self.of_changed_nodes.start(now.instant) {
            let nodes = std::mem::take(&mut self.changed_nodes);
            // A throttle starts out with a request.
            if nodes.is_empty() {
                self.of_changed_nodes.finish(now.instant);
                return work;
            }
            let (survey, round) = (survey(), notice.begin_round());
            work.push(Box::new(move || {
                let warnings = survey.of_nodes(&nodes);
                Surveyed::Nodes(round, nodes, warnings)
            }));
        }
        work
    }

    pub(crate) fn receive(&mut self, result: Surveyed, notice: &mut NoticeKeeper, now: Instant) {
        match result {
            Surveyed::AllNodes(round, warnings) => {
                self.of_all_nodes.finish(now);
                notice.receive_survey(round, warnings);
                // It may have begun before the outage.
                if self.has_outage {
                    SurveyReadings::withdraw_safe(&self.metrics);
                }
            }
            Surveyed::Nodes(round, nodes, warnings) => {
                self.of_changed_nodes.finish(now);
                notice.receive_recheck(round, nodes, warnings);
            }
        }
    }
}
