//! Reports that users make: a forecast that follows the cluster, and that we never delete.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::agenda::{self, Answer};
use super::records::Records;
use super::reports::Reports;
use super::status::{self, Setting, some_of};
use super::stored::{Stored, digest};
use crate::api::{
    DrainReportSpec, DrainReportStatus, Gap, Outcome, Phase, PodReport, Summary, Verdict,
};
use crate::cluster::{Cluster, Node, Selector, Snapshot, Uid};
use crate::forecast::{Forecaster, Rules};

/// What a user asked, with all that the answer takes besides a forecast.
pub(super) struct Question {
    name: String,
    uid: Uid,
    nodes: Vec<String>,
    /// The answer so far. Where every node is being drained, it holds the pods that have left.
    status: DrainReportStatus,
    previous: Vec<Condition>,
}

/// One for every report that is not a record.
pub(super) fn questions(reports: &Reports, records: &Records, cluster: &Cluster) -> Vec<Question> {
    let taken = agenda::named(records, reports);
    let asked = reports.by_name.iter().filter(|(name, stored)| {
        stored.drain().is_none() && !stored.deleting && taken.iter().all(|(own, _)| own != *name)
    });
    asked
        .map(|(name, stored)| Question::new(name, stored, cluster, records))
        .collect()
}

pub(super) fn answers(
    questions: Vec<Question>,
    cluster: &Cluster,
    rules: &Rules,
    stale: &[Gap],
) -> Vec<(String, Answer)> {
    let (snapshot, now) = (cluster.snapshot(), Timestamp::now());
    let mut forecaster = Forecaster::new(&snapshot, rules, now);
    let answer = |mut question: Question| {
        let status = question.answer(&mut forecaster, &snapshot, stale, now);
        (
            question.name,
            Answer {
                uid: question.uid,
                digest: digest(&status),
                status,
            },
        )
    };
    questions.into_iter().map(answer).collect()
}

impl Question {
    fn new(name: &str, stored: &Stored, cluster: &Cluster, records: &Records) -> Self {
        let (nodes, gap) = select(&stored.spec, cluster);
        let mut status = DrainReportStatus {
            observed_generation: stored.generation,
            message: match &gap {
                Some(gap) => gap.message.clone(),
                None => format!(
                    "This is what kubectl drain would do to {}.",
                    some_of(&nodes)
                ),
            },
            gaps: Vec::from_iter(gap),
            ..DrainReportStatus::default()
        };
        if status.gaps.is_empty() {
            follow_drains(&mut status, &nodes, records);
        }
        let previous = stored
            .status
            .as_ref()
            .map(|status| status.conditions.clone());
        let (name, uid) = (name.to_owned(), stored.uid.clone());
        Self {
            name,
            uid,
            nodes,
            status,
            previous: previous.unwrap_or_default(),
        }
    }

    fn answer(
        &mut self,
        forecaster: &mut Forecaster,
        snapshot: &Snapshot,
        stale: &[Gap],
        now: Timestamp,
    ) -> DrainReportStatus {
        let mut status = std::mem::take(&mut self.status);
        let left: BTreeSet<_> = status.pods.iter().map(|pod| pod.uid.clone()).collect();
        for forecast in forecaster.drain(&self.nodes) {
            status.pods.extend(
                forecast
                    .pods
                    .into_iter()
                    .filter(|pod| !left.contains(&pod.uid)),
            );
            status.required_flags.extend(forecast.required_flags);
            status.gaps.extend(forecast.gaps);
        }
        status.required_flags.sort();
        status.required_flags.dedup();
        status.gaps = status::with_stale(status.gaps, stale);
        PodReport::sort(&mut status.pods);
        status.summary = Summary::of(&status.pods);
        status.verdict = Verdict::of(&status.pods, &status.gaps);
        let (cluster, nodes, previous) = (&**snapshot, &self.nodes, &self.previous);
        status.conditions = status::conditions(
            &status,
            &Setting {
                cluster,
                nodes,
                stale,
                previous,
                now,
            },
        );
        status::fit(&mut status);
        status
    }
}

/// The nodes that a spec names, and a gap if some do not exist or it selects none.
fn select(spec: &DrainReportSpec, cluster: &Cluster) -> (Vec<String>, Option<Gap>) {
    let gap = |message, effect: &str| Gap {
        kind: "Node".to_owned(),
        message,
        effect: format!("{effect}, so the verdict is not Safe."),
        affects_verdict: true,
    };
    if let Some(names) = &spec.node_names {
        let names: BTreeSet<_> = names.iter().cloned().collect();
        let (known, unknown): (Vec<_>, Vec<_>) = names
            .into_iter()
            .partition(|name| cluster.get::<Node>("", name).is_some());
        let message = format!("There is no node named {}.", some_of(&unknown));
        return (
            known,
            (!unknown.is_empty()).then(|| gap(message, "Its pods are not forecast")),
        );
    }
    let selector =
        serde_json::to_value(&spec.node_selector).and_then(serde_json::from_value::<Selector>);
    let selects = |node: &&Node| {
        selector
            .as_ref()
            .is_ok_and(|s| s.matches(&node.meta.labels))
    };
    let nodes: Vec<_> = cluster
        .all::<Node>()
        .filter(selects)
        .map(|n| n.meta.name.to_string())
        .collect();
    let message = "The nodeSelector selects no node.".to_owned();
    let gap = nodes
        .is_empty()
        .then(|| gap(message, "Nothing is forecast"));
    (nodes, gap)
}

/// Once all its nodes are being drained, a user's report follows their drains as one. So
/// `kubectl wait` works on a whole pool, and on a preview that has taken a node's name.
fn follow_drains(status: &mut DrainReportStatus, nodes: &[String], records: &Records) {
    let open: BTreeMap<_, _> = records
        .open()
        .map(|record| (&record.drain.node, record))
        .collect();
    let Some(records) = nodes
        .iter()
        .map(|node| open.get(node))
        .collect::<Option<Vec<_>>>()
    else {
        return;
    };
    let rows = records.iter().flat_map(|record| record.rows.values());
    status.phase = match records
        .iter()
        .all(|record| record.head.phase == Phase::Drained)
    {
        true => Phase::Drained,
        false if rows.clone().any(|row| row.is_evicted()) => Phase::Draining,
        false => Phase::Cordoned,
    };
    let left = rows
        .map(|row| &row.report)
        .filter(|pod| pod.outcome != Outcome::Present);
    status.pods = left.cloned().collect();
    let stuck = records
        .iter()
        .filter_map(|record| record.head.stuck.as_ref());
    status.stuck = stuck.min_by_key(|stuck| &stuck.since).cloned();
    status.gaps.extend(
        records
            .iter()
            .flat_map(|record| record.unseen.gaps())
            .cloned(),
    );
    status.message = match records.as_slice() {
        [only] => only.head.message.clone(),
        _ => format!("This follows the drains of {}.", some_of(nodes)),
    };
}
