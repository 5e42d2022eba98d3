//! What happened in a recorded drain or a roll, in order.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::document::Table;
use crate::api::{Drain, DrainReportStatus, Fate, PodReport, Reason, Verdict, Workload};
use crate::assess::row;
use crate::cli::emit::screen::{Cell, DIM, style_of};
use crate::cli::post_mortem::{Record, Story};
use crate::cli::teams::Teams;
use crate::wording::{at_most, duration};

const HEADER: &[&str] = &["UTC", "AFTER", "NODE", "EVENT", "DETAIL"];
const SHOWN_NAMES: usize = 3;

/// Events of the same second come in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
enum Step {
    Cordoned,
    Marked,
    Began,
    Evicted,
    Forced,
    Preempted,
    Killed,
    Lost,
    Stranded,
    Down,
    Stuck,
    Ready,
    Drained,
    Uncordoned,
    Deleted,
    Ended,
}

impl Step {
    fn severity(self) -> Verdict {
        match self {
            Self::Lost => Verdict::Lossy,
            Self::Stuck => Verdict::Blocked,
            Self::Forced | Self::Preempted | Self::Killed | Self::Stranded | Self::Down => {
                Verdict::Disruptive
            }
            _ => Verdict::Safe,
        }
    }
}

struct Event {
    second: i64,
    step: Step,
    detail: String,
}

/// Empty for a preview, which is of no one drain.
pub(super) fn of_report(status: &DrainReportStatus, teams: &Teams, all: bool) -> Table {
    let Some(drain) = &status.drain else {
        return Table::new(HEADER, []);
    };
    let mut events = of_record(status, drain, teams);
    let outages = drain.outages.iter().filter(|it| teams.shows(&it.namespace));
    events.extend(outages.map(|it| of_outage(&it.subject(), &it.since, it.until.as_ref())));
    let events = events.into_iter().map(|event| (0, event)).collect();
    table(events, &[&drain.node], drain.started_at.0, all).keeping_if("NODE", false)
}

pub(super) fn of_roll(story: &Story, teams: &Teams, all: bool) -> Table {
    let mut events = Vec::new();
    for (index, record) in story.records().iter().enumerate() {
        let own = of_record(record.status, record.drain, teams);
        events.extend(own.into_iter().map(|event| (index, event)));
    }
    for outage in (story.outages.iter()).filter(|it| teams.shows(&it.workload.namespace)) {
        let (since, until) = (Time(outage.period.since), outage.period.until.map(Time));
        let event = of_outage(&outage.workload, &since, until.as_ref());
        events.push((outage.record, event));
    }
    let nodes = Vec::from_iter(story.records().iter().map(Record::node));
    table(events, &nodes, story.period.since, all)
}

/// Each event comes with the index of its drain, whose node is that one of `nodes`.
fn table(mut events: Vec<(usize, Event)>, nodes: &[&str], start: Timestamp, all: bool) -> Table {
    let place = |(drain, event): &(usize, Event)| (event.second, *drain, event.step);
    events.sort_by(|a, b| (place(a), &a.1.detail).cmp(&(place(b), &b.1.detail)));
    let is_one_line =
        |a: &(usize, Event), b: &(usize, Event)| place(a) == place(b) && a.1.step == Step::Evicted;
    let row = |events: &[(usize, Event)]| {
        let (second, drain, step) = place(&events[0]);
        let time = Timestamp::from_second(second).unwrap_or_default();
        let limit = if all { usize::MAX } else { SHOWN_NAMES };
        vec![
            Cell(DIM, time.strftime("%T").to_string()),
            duration((second - start.as_second()).max(0)).into(),
            nodes[drain].into(),
            Cell(style_of(step.severity()), step.to_string()),
            at_most(limit, events.iter().map(|(_, each)| &each.detail)).into(),
        ]
    };
    Table::new(HEADER, events.chunk_by(is_one_line).map(row))
}

fn event(time: &Time, step: Step, detail: impl Into<String>) -> Event {
    Event {
        second: time.0.as_second(),
        step,
        detail: detail.into(),
    }
}

/// All but its outages, which a roll tells once for all of its records.
fn of_record(status: &DrainReportStatus, drain: &Drain, teams: &Teams) -> Vec<Event> {
    let mut events = of_drain(drain);
    let pods = status.pods.iter().filter(|pod| teams.shows(&pod.namespace));
    events.extend(pods.flat_map(of_pod));
    events
}

fn of_outage(workload: &Workload, since: &Time, until: Option<&Time>) -> Event {
    let detail = format!("{workload}: no Ready replica {}", lasting(since, until));
    event(since, Step::Down, detail)
}

fn between(since: &Time, until: &Time) -> String {
    duration((until.0.as_second() - since.0.as_second()).max(0))
}

fn lasting(since: &Time, until: Option<&Time>) -> String {
    until.map_or("since then".to_owned(), |until| {
        format!("for {}", between(since, until))
    })
}

fn of_drain(drain: &Drain) -> Vec<Event> {
    let (node, date) = (&drain.node, drain.started_at.0.strftime("%F"));
    let mut events = vec![match drain.mark() {
        None if drain.without_cordon => {
            let detail = format!("{node}, which was never cordoned, on {date}");
            event(&drain.started_at, Step::Began, detail)
        }
        None => event(
            &drain.started_at,
            Step::Cordoned,
            format!("{node}, on {date}"),
        ),
        Some(mark) => {
            let why = drain.trigger.map(|it| format!(". {}", it.cause()));
            let detail = format!("{node} with {mark}, on {date}{}", why.unwrap_or_default());
            event(&drain.started_at, Step::Marked, detail)
        }
    }];
    for stall in &drain.stalls {
        let lasting = lasting(&stall.since, stall.until.as_ref());
        let detail = format!("On {} {lasting}. {}", stall.pod, stall.message);
        events.push(event(&stall.since, Step::Stuck, detail));
    }
    if let (Some(first), Some(done)) = (&drain.first_eviction_at, &drain.drained_at) {
        let detail = format!("{} after the first eviction", between(first, done));
        events.push(event(done, Step::Drained, detail));
    }
    let end = if drain.node_deleted {
        Step::Deleted
    } else if drain.without_cordon {
        Step::Ended
    } else {
        Step::Uncordoned
    };
    events.extend(drain.ended_at.iter().map(|time| event(time, end, node)));
    events
}

fn of_pod(pod: &PodReport) -> Vec<Event> {
    let Some(evicted_at) = &pod.evicted_at else {
        return Vec::new();
    };
    let name = pod.full_name();
    let with_cause = |step| {
        let cause = row::main_finding(pod).map_or_else(String::new, |finding| finding.message);
        event(evicted_at, step, format!("{name}. {cause}").trim_end())
    };
    let (step, detail) = if let Some(preemptor) = &pod.preempted_by {
        let detail = format!("{name} on {}, by {preemptor}", pod.node);
        (Step::Preempted, detail)
    } else if pod.has_finding(Reason::KilledWithNode) {
        (Step::Killed, name.clone())
    } else if pod.has_finding(Reason::ForcedOut) {
        (Step::Forced, format!("{name}, through its budget"))
    } else {
        (Step::Evicted, name.clone())
    };
    let mut events = vec![event(evicted_at, step, detail)];
    if pod.is_lost() {
        events.push(with_cause(Step::Lost));
    } else if pod.observed_fate == Some(Fate::Stranded) {
        events.push(with_cause(Step::Stranded));
    }
    if let Some(new) = &pod.replacement
        && let Some(ready_at) = &new.ready_at
    {
        let place = new.node.as_ref().map(|node| format!(" on {node}"));
        let (place, took) = (place.unwrap_or_default(), between(evicted_at, ready_at));
        let detail = format!("{}{place}, {took} after {name} left", new.name);
        events.push(event(ready_at, Step::Ready, detail));
    }
    events
}
