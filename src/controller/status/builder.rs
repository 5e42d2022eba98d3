//! The one way to a status, for a record and for a preview alike.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::conditions::{self, Context};
use super::size;
use crate::api::{Drain, DrainReportStatus, Gap, Outcome, Phase, PodReport, Summary, Verdict};
use crate::cluster::Cluster;
use crate::controller::cache::Staleness;
use crate::controller::drain::{Holdup, Record};
use crate::forecast::NodeForecast;

#[derive(Default)]
pub(super) struct StatusBuilder {
    pub(super) nodes: Vec<String>,
    pub(super) phase: Phase,
    pub(super) message: String,
    pub(super) drain: Option<Drain>,
    pub(super) gaps: BTreeSet<Gap>,
    /// By UID.
    pods: BTreeMap<String, PodReport>,
    dropped_pods: Summary,
    flags: BTreeSet<String>,
    holdups: Vec<Holdup>,
}

impl StatusBuilder {
    pub(super) fn new(nodes: Vec<String>, phase: Phase, message: String) -> Self {
        Self {
            nodes,
            phase,
            message,
            ..Self::default()
        }
    }

    pub(super) fn add_record(&mut self, record: &Record) {
        (self.pods).extend(record.pods().map(|pod| (pod.uid.clone(), pod.clone())));
        self.dropped_pods = self.dropped_pods.plus(record.dropped_pods());
        self.flags.extend(record.required_flags().cloned());
        self.gaps.extend(record.gaps().cloned());
        self.holdups.extend(record.holdup().cloned());
    }

    /// Add records first. A record's row stands, unless its pod is yet to leave and fares worse here.
    pub(super) fn add_forecast(&mut self, forecast: NodeForecast) {
        for pod in forecast.pods {
            let is_worse =
                |row: &PodReport| row.outcome == Outcome::Present && pod.verdict() > row.verdict();
            if self.pods.get(&pod.uid).is_none_or(is_worse) {
                self.pods.insert(pod.uid.clone(), pod);
            }
        }
        self.flags.extend(forecast.required_flags);
        self.gaps.extend(forecast.gaps);
    }

    pub(super) fn build(
        mut self,
        cluster: &Cluster,
        staleness: &Staleness,
        now: Timestamp,
    ) -> DrainReportStatus {
        // A forecast's gap for a kind whose watch is broken says the same, less firmly.
        let outages = &staleness.outages;
        (self.gaps).retain(|gap| outages.iter().all(|outage| outage.kind != gap.kind));
        self.gaps.extend(outages.iter().cloned());
        let gaps = Vec::from_iter(self.gaps);
        let mut pods = Vec::from_iter(self.pods.into_values());
        PodReport::sort(&mut pods);

        let holdup = self.holdups.iter().max_by_key(|holdup| holdup.verdict);
        let stuck = self.holdups.iter().filter_map(Holdup::stuck);
        let mut status = DrainReportStatus {
            phase: self.phase,
            verdict: Verdict::of(&pods, &gaps).max(holdup.map_or(Verdict::Safe, |h| h.verdict)),
            message: self.message,
            drain: self.drain,
            stuck: stuck.min_by_key(|stuck| stuck.since.0),
            summary: Summary::of(&pods).plus(self.dropped_pods),
            required_flags: Vec::from_iter(self.flags),
            gaps,
            pods,
            ..DrainReportStatus::default()
        };
        let context = Context {
            cluster,
            staleness,
            nodes: &self.nodes,
            holdup,
        };
        status.conditions = conditions::all(&status, &context, now);
        size::fit(&mut status);
        status
    }
}
