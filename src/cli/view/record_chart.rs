//! The picture of a record, or of the records of a roll, over time.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::chart::{Chart, Lane, Mark, SHOWN_LANES};
use super::document::Tone;
use crate::api::{Drain, DrainReportStatus, Effect, Fate, Verdict, Workload};
use crate::assess::{Problem, level_of};
use crate::cli::answer::Answer;
use crate::cli::post_mortem::Story;
use crate::wording::duration;

const MARKS: &str = "A workload's mark runs from an eviction until its replacement is Ready.";

/// When the drain was stuck, and when each workload was short of pods or down.
pub(super) fn over_time(answer: &Answer, status: &DrainReportStatus, drain: &Drain) -> Chart {
    let started_at = drain.started_at.0;
    let mut drawing = Drawing::new(answer, started_at, times(status, drain).map(|it| it.0));
    let mut top = Lane::new(drain.node.clone());
    let end = drain.drained_at.as_ref().or(drain.ended_at.as_ref());
    top.marks = drawing.of_node(drain, instant(end), "Draining".to_owned());
    drawing.add_blockers(|_| started_at);
    drawing.add_pods(status, drain);
    for outage in &drain.outages {
        let until = instant(outage.until.as_ref());
        drawing.add_outage(&outage.subject(), outage.since.0, until);
    }
    let start = if drain.without_cordon {
        "the first eviction"
    } else {
        "the cordon"
    };
    drawing.finish(&format!("Time since {start}. {MARKS}"), top)
}

/// The same for a roll. Each node has a lane, unless there are too many for a page.
pub(super) fn of_roll(answer: &Answer, story: &Story) -> Chart {
    let (records, start) = (story.records(), story.period.since);
    let times = records.iter().flat_map(|it| times(it.status, it.drain));
    let times = times.map(|time| time.0).chain([story.period.end()]);
    let mut drawing = Drawing::new(answer, start, times);
    drawing.add_blockers(|problem| {
        let mut latest_first = records.iter().rev();
        let record = latest_first.find(|it| problem.nodes.contains(it.node()));
        record.map_or(start, |record| record.began())
    });
    let mut nodes: Vec<Lane> = Vec::new();
    for record in records {
        let note = format!("{} was out of service", record.node());
        let marks = drawing.of_node(record.drain, record.ended(), note);
        match nodes.iter_mut().find(|lane| lane.label == record.node()) {
            Some(lane) => lane.marks.extend(marks),
            None => nodes.push(Lane {
                marks,
                ..Lane::new(record.node().to_owned())
            }),
        }
        drawing.add_pods(record.status, record.drain);
    }
    for outage in &story.outages {
        drawing.add_outage(&outage.workload, outage.period.since, outage.period.until);
    }
    let mut top = nodes.remove(0);
    if nodes.len() >= SHOWN_LANES {
        top.label = "All nodes".to_owned();
        top.marks
            .extend(nodes.drain(..).flat_map(|lane| lane.marks));
    }
    let caption =
        format!("Time since the roll began. A node's mark runs until it is back or gone. {MARKS}");
    let mut chart = drawing.finish(&caption, top);
    chart.lanes.splice(1..1, nodes);
    chart
}

fn instant(time: Option<&Time>) -> Option<Timestamp> {
    time.map(|time| time.0)
}

/// The workloads' lanes, along an axis of seconds.
struct Drawing<'a> {
    answer: &'a Answer<'a>,
    start: Timestamp,
    length: f64,
    lanes: BTreeMap<Workload, Lane>,
}

impl<'a> Drawing<'a> {
    fn new(answer: &'a Answer, start: Timestamp, times: impl Iterator<Item = Timestamp>) -> Self {
        let last = times.fold(start, Timestamp::max).as_second() - start.as_second();
        Self {
            answer,
            start,
            // What has not ended runs a little past the last thing that happened.
            length: (last as f64 * 1.1).ceil().max(1.0),
            lanes: BTreeMap::new(),
        }
    }

    fn mark(&self, since: Timestamp, until: Option<Timestamp>, tone: Tone, note: String) -> Mark {
        let second = |time: Timestamp| (time.as_second() - self.start.as_second()).max(0) as f64;
        Mark {
            start: second(since),
            end: until.map_or(self.length, second),
            tone,
            note,
        }
    }

    fn tone(&self, workload: &Workload, effect: Effect) -> Tone {
        let mut problems = self.answer.assessment.problems.iter();
        let problem = problems.find(|it| it.workload == *workload && it.effect == effect);
        problem.map_or(Tone::Of(level_of(effect)), Tone::of_problem)
    }

    fn of_node(&self, drain: &Drain, until: Option<Timestamp>, note: String) -> Vec<Mark> {
        let whole = self.mark(drain.started_at.0, until, Tone::Of(Verdict::Safe), note);
        let stalls = drain.stalls.iter().map(|stall| {
            let note = format!("Stuck on {}. {}", stall.pod, stall.message);
            let until = instant(stall.until.as_ref());
            self.mark(stall.since.0, until, Tone::Of(Verdict::Blocked), note)
        });
        [whole].into_iter().chain(stalls).collect()
    }

    fn add(&mut self, workload: &Workload, mark: Mark, is_blocker: bool) {
        if self.answer.teams.shows(&workload.namespace) {
            let lane = self.lanes.entry(workload.clone());
            let lane = lane.or_insert_with(|| Lane::new(workload.full_name()));
            lane.marks.push(mark);
            lane.is_blocker |= is_blocker;
        }
    }

    fn add_blockers(&mut self, since: impl Fn(&Problem) -> Timestamp) {
        let problems = self.answer.assessment.problems.iter();
        for problem in problems.filter(|problem| problem.effect == Effect::Stops) {
            let note = problem.finding.message.clone();
            let mark = self.mark(since(problem), None, Tone::of_problem(problem), note);
            self.add(&problem.workload, mark, true);
        }
    }

    fn add_pods(&mut self, status: &DrainReportStatus, drain: &Drain) {
        for pod in &status.pods {
            let (Some(evicted_at), workload) = (instant(pod.evicted_at.as_ref()), pod.workload())
            else {
                continue;
            };
            let ready_at = instant(
                pod.replacement
                    .as_ref()
                    .and_then(|new| new.ready_at.as_ref()),
            );
            let (tone, until) = match pod.counted_fate() {
                _ if pod.is_lost() => (self.tone(&workload, Effect::Lost), None),
                Fate::Stranded => (self.tone(&workload, Effect::Stranded), ready_at),
                _ if pod.is_unsettled(drain.node_deleted) => (Tone::Of(Verdict::Unknown), ready_at),
                _ => (Tone::Of(Verdict::Safe), ready_at.or(Some(evicted_at))),
            };
            let note = format!("{}: {}", pod.name, pod.outcome);
            self.add(&workload, self.mark(evicted_at, until, tone, note), false);
        }
    }

    fn add_outage(&mut self, workload: &Workload, since: Timestamp, until: Option<Timestamp>) {
        let (tone, note) = (
            self.tone(workload, Effect::Down),
            "No Ready replica".to_owned(),
        );
        self.add(workload, self.mark(since, until, tone, note), false);
    }

    fn finish(self, caption: &str, top: Lane) -> Chart {
        Chart::new(
            caption,
            self.length,
            top,
            self.lanes.into_values().collect(),
        )
        .with_ticks(|second| duration(second as i64))
    }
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
