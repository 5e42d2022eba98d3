//! The picture of a record, over time.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::chart::{Chart, Lane, Mark};
use super::document::Tone;
use crate::api::{Drain, DrainReportStatus, Effect, Fate, Verdict, Workload};
use crate::assess::level_of;
use crate::cli::answer::Answer;
use crate::wording::duration;

/// When the drain was stuck, and when each workload was short of pods or down.
pub(super) fn over_time(answer: &Answer, status: &DrainReportStatus, drain: &Drain) -> Chart {
    let second = |time: &Time| (time.0.as_second() - drain.started_at.0.as_second()).max(0) as f64;
    // What has not ended runs a little past the last thing that happened.
    let length = (times(status, drain).map(second).fold(0.0, f64::max) * 1.1)
        .ceil()
        .max(1.0);
    let mark = |since: &Time, until: Option<&Time>, tone, note: String| Mark {
        start: second(since),
        end: until.map_or(length, second),
        tone,
        note,
    };
    let problems = &answer.assessment.problems;
    let tone = |workload: &Workload, effect: Effect| {
        let problem = problems
            .iter()
            .find(|it| it.workload == *workload && it.effect == effect);
        problem.map_or(Tone::Of(level_of(effect)), Tone::of_problem)
    };

    let mut top = Lane::new(drain.node.clone());
    let end = drain.drained_at.as_ref().or(drain.ended_at.as_ref());
    top.marks.push(mark(
        &drain.started_at,
        end,
        Tone::Of(Verdict::Safe),
        "Draining".to_owned(),
    ));
    for stall in &drain.stalls {
        let note = format!("Stuck on {}. {}", stall.pod, stall.message);
        top.marks.push(mark(
            &stall.since,
            stall.until.as_ref(),
            Tone::Of(Verdict::Blocked),
            note,
        ));
    }
    let mut lanes = BTreeMap::new();
    let mut add = |workload: &Workload, mark, is_blocker| {
        if answer.teams.shows(&workload.namespace) {
            let lane = lanes.entry(workload.clone());
            let lane = lane.or_insert_with(|| Lane::new(workload.full_name()));
            lane.marks.push(mark);
            lane.is_blocker |= is_blocker;
        }
    };
    for problem in problems
        .iter()
        .filter(|problem| problem.effect == Effect::Stops)
    {
        let note = problem.finding.message.clone();
        add(
            &problem.workload,
            mark(&drain.started_at, None, Tone::of_problem(problem), note),
            true,
        );
    }
    for pod in &status.pods {
        let (Some(evicted_at), workload) = (&pod.evicted_at, pod.workload()) else {
            continue;
        };
        let ready_at = pod
            .replacement
            .as_ref()
            .and_then(|new| new.ready_at.as_ref());
        let (tone, until) = match pod.counted_fate() {
            _ if pod.is_lost() => (tone(&workload, Effect::Lost), None),
            Fate::Stranded => (tone(&workload, Effect::Stranded), ready_at),
            _ if pod.is_unsettled(drain.node_deleted) => (Tone::Of(Verdict::Unknown), ready_at),
            _ => (Tone::Of(Verdict::Safe), ready_at.or(Some(evicted_at))),
        };
        add(
            &workload,
            mark(
                evicted_at,
                until,
                tone,
                format!("{}: {}", pod.name, pod.outcome),
            ),
            false,
        );
    }
    for outage in &drain.outages {
        let (kind, name) = outage.workload.split_once('/').unwrap_or_default();
        let workload = Workload::new(kind, &outage.namespace, name);
        let (tone, note) = (tone(&workload, Effect::Down), "No Ready replica".to_owned());
        add(
            &workload,
            mark(&outage.since, outage.until.as_ref(), tone, note),
            false,
        );
    }
    let caption = if drain.without_cordon {
        "Time since the first eviction. A workload's mark runs from an eviction until its replacement is Ready."
    } else {
        "Time since the cordon. A workload's mark runs from an eviction until its replacement is Ready."
    };
    Chart::new(caption, length, top, lanes.into_values().collect())
        .with_ticks(|second| duration(second as i64))
}

fn times<'a>(status: &'a DrainReportStatus, drain: &'a Drain) -> impl Iterator<Item = &'a Time> {
    let of_pods = status.pods.iter().flat_map(|pod| {
        let ready_at = pod.replacement.iter().flat_map(|new| &new.ready_at);
        pod.evicted_at.iter().chain(ready_at)
    });
    let of_stalls = drain
        .stalls
        .iter()
        .map(|each| each.until.as_ref().unwrap_or(&each.since));
    let of_outages = drain.outages.iter().flat_map(|each| &each.until);
    of_pods
        .chain(of_stalls)
        .chain(of_outages)
        .chain(&drain.drained_at)
}
