//! The fields of `show`, for a roll.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use crate::api::{DrainReport, Phase, Reason, Verdict, Workload};
use crate::cli::answer::Answer;
use crate::cli::post_mortem::{Comparison, Difference, Period, Record, Story, Timing};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PostMortem<'a> {
    cluster: Option<&'a str>,
    started_at: Timestamp,
    ended_at: Option<Timestamp>,
    seconds: i64,
    stalled_seconds: i64,
    idle_seconds: i64,
    stopped_at: Option<&'a str>,
    drains: Vec<Drain<'a>>,
    not_drained: BTreeSet<&'a str>,
    outages: Vec<Outage<'a>>,
    stalls: Vec<Stall<'a>>,
    left_out: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rehearsal: Option<Rehearsal<'a>>,
    // It is a List too, so that it can be read again with -f.
    api_version: &'static str,
    kind: &'static str,
    items: Vec<&'a DrainReport>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Drain<'a> {
    node: &'a str,
    report: &'a str,
    phase: Phase,
    verdict: Verdict,
    #[serde(flatten)]
    period: Period,
    drain_seconds: Option<i64>,
    evicted: usize,
    node_deleted: bool,
}

#[derive(Serialize)]
struct Outage<'a> {
    #[serde(flatten)]
    workload: &'a Workload,
    #[serde(skip_serializing_if = "Option::is_none")]
    team: Option<&'a str>,
    nodes: &'a BTreeSet<&'a str>,
    #[serde(flatten)]
    period: Period,
}

#[derive(Serialize)]
struct Stall<'a> {
    node: &'a str,
    pod: &'a str,
    reason: Option<Reason>,
    message: &'a str,
    #[serde(flatten)]
    period: Period,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Rehearsal<'a> {
    as_foreseen: bool,
    differences: &'a [Difference],
    time: &'a Option<Timing>,
}

impl<'a> PostMortem<'a> {
    pub(crate) fn new(
        answer: &'a Answer,
        story: &'a Story,
        comparison: Option<&'a Comparison>,
    ) -> Self {
        let drains = story.drains.iter().map(|drain| Drain {
            node: drain.record.node(),
            report: drain.record.name(),
            phase: drain.record.status.phase,
            verdict: drain.verdict(),
            period: drain.period,
            drain_seconds: drain.draining.map(|period| period.seconds),
            evicted: drain.record.evicted().count(),
            node_deleted: drain.record.drain.node_deleted,
        });
        let outages = story.outages.iter().map(|outage| Outage {
            workload: &outage.workload,
            team: answer.teams.team_of(&outage.workload),
            nodes: &outage.nodes,
            period: outage.period,
        });
        let stalls = story.stalls.iter().map(|stall| Stall {
            node: stall.node,
            pod: &stall.cause.pod,
            reason: stall.cause.reason,
            message: &stall.cause.message,
            period: stall.period,
        });
        Self {
            cluster: story.source.cluster.as_deref(),
            started_at: story.period.since,
            ended_at: story.period.until,
            seconds: story.period.seconds,
            stalled_seconds: story.stalled_seconds(),
            idle_seconds: story.idle_seconds(),
            stopped_at: story.stopped_at(),
            drains: drains.collect(),
            not_drained: story.not_drained(),
            outages: outages.collect(),
            stalls: stalls.collect(),
            left_out: story.selection.earlier.iter().map(Record::name).collect(),
            rehearsal: comparison.map(|comparison| Rehearsal {
                as_foreseen: comparison.differences.is_empty(),
                differences: &comparison.differences,
                time: &comparison.timing,
            }),
            api_version: "v1",
            kind: "List",
            items: story.records().iter().map(|it| it.report).collect(),
        }
    }
}
